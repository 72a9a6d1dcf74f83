"""A fit by the libraries of a publication's day, through a script under an old Python."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import numpy as np

from boostbench.data import Matrix
from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError
from boostbench.trials.fit import Fit

# The command travels outside the trials, so that no record holds a path of the user's machine.
COMMAND_VARIABLE = "BOOSTBENCH_PERIOD_COMMAND"


def period_versions(python: Path, script: Path) -> dict[str, str]:
    """Ask the script what it would run, and let workers that start from now on call it."""
    command = [str(python.expanduser()), str(script)]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = (getattr(error, "stderr", "") or str(error)).strip().splitlines()[-1]
        raise InputError(f"{python} cannot run {script.name}: {cause}") from error
    os.environ[COMMAND_VARIABLE] = json.dumps(command)
    return json.loads(answer.stdout)


class PeriodFit(Fit):
    """The script reads request.json and rows.npz in a folder, and writes answer.npz there."""

    model = None

    def run(self, patience: int | None = None) -> None:
        rule = self.trial.options.get("rounds")
        request = {
            "library": self.trial.library,
            "params": self.params,
            "seed": self.trial.seed,
            "curve": rule and rule["metric"],
        }
        with TemporaryDirectory() as name:
            folder, train, test = Path(name), self.train, self.test
            (folder / "request.json").write_text(json.dumps(request), encoding="utf-8")
            np.savez(folder / "rows.npz", X=train.X, y=train.y, X_test=test.X, y_test=test.y)
            command = [*json.loads(os.environ[COMMAND_VARIABLE]), name]
            finished = subprocess.run(command, capture_output=True, text=True)
            if finished.returncode:
                raise RuntimeError(finished.stderr.strip().rpartition("\n")[2])
            with np.load(folder / "answer.npz") as answer:
                self.predictions, self._curve = answer["predictions"], answer["curve"].tolist()
        self.n_rounds = len(self._curve)

    def curve(
        self, rows: Matrix, rounds: Sequence[int], names: Sequence[str] | None = None
    ) -> Mapping[str, list[float]]:
        return dict.fromkeys(names or (), self._curve)

    def predictions_after(self, n_rounds: int) -> Any:
        self.params = self.with_rounds(n_rounds)
        self.run()
        return self.predictions

    @property
    def ensemble(self) -> NoReturn:
        raise UnsupportedError("the old libraries' models stay in their own process")
