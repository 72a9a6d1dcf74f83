"""Each of boostbench's suites, as asv benchmarks named `suites.NAME.track_FIGURE`.

asv's own timers and `peakmem_` would count set-up and imports, and fit once for each figure. Here
`setup_cache` runs a suite's interleaved trials, and one fit gives time, memory and loss. Lower is
better in every figure, as asv assumes. BOOSTBENCH_PROFILE chooses the size. asv keeps one result
for each name and commit, so any size but `quick` ends the names: `track_fit_time_standard`.

asv starts a process for every figure. Its configuration says `forkserver`, so that these share one
import of this module, which takes seconds.
"""

import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from boostbench.suites import PROFILES, SUITES
from boostbench.workflows.bench import Bench

Cells = dict[tuple[str, str], dict[str, Any]]

_PROFILE = os.environ.get("BOOSTBENCH_PROFILE", "quick")
_ENDING = "" if _PROFILE == "quick" else f"_{_PROFILE}"

# A figure's unit, and its keys in a cell.
_FIGURES = {
    "fit_time": ("seconds", "fit_seconds", "mean"),
    "fit_memory": ("MiB", "fit_memory_mib"),
    "gpu_memory": ("MiB", "fit_gpu_memory_mib"),
    "loss": ("log loss or RMSE", "loss"),
    "error": ("error rate or RMSE", "error"),
    "leaves": ("leaves", "n_leaves"),
    "row_latency": ("microseconds", "latency", "median_microseconds"),
    "row_latency_p99": ("microseconds", "latency", "p99_microseconds"),
    "model_size": ("bytes", "model_bytes"),
    "batch_time": ("seconds", "predict_seconds", "mean"),
}


def _cells(name: str) -> Cells:
    out = Path(os.environ.get("ASV_CONF_DIR", "."), "boostbench-results", "asv")
    (summary,) = Bench(out=out, profile=_PROFILE).run([name])["suites"]
    return {
        (_label(cell["case"]), _entrant(cell["library"], cell.get("release"))): cell
        for cell in summary["cells"]
    }


def _entrant(library: str, release: str | None) -> str:
    return f"{library}@{release}" if release else library


def _label(case: str) -> str:
    """With capitals, or `--bench threads` would also run each suite that has a "two threads"."""
    return re.sub(r"\b[a-z]", lambda initial: initial[0].upper(), case)


def _track(unit: str, *keys: str) -> Callable[..., float]:
    def track(self: object, cells: Cells, case: str, library: str) -> float:
        value: Any = cells[case, library]
        for key in keys:
            value = value.get(key)
        return math.nan if value is None else value

    vars(track).update(unit=unit, version=_PROFILE)
    return track


class _Suite:
    param_names = ["case", "library"]
    timeout = 24 * 3600  # each trial has a limit of its own

    params: list[list[str]]
    figures: tuple[str, ...] = ("fit_time", "fit_memory", "loss", "error", "leaves")

    def __init_subclass__(cls) -> None:
        profile = PROFILES[_PROFILE]
        cases = list(SUITES[cls.__name__].cases(profile))
        entrants = dict.fromkeys(
            _entrant(library, release)
            for case in cases
            for library in case.libraries or profile.libraries
            for release in case.releases.get(library, [None])
        )
        cls.params = [[_label(case.name) for case in cases], list(entrants)]
        for figure in cls.figures:
            setattr(cls, f"track_{figure}{_ENDING}", _track(*_FIGURES[figure]))

    def setup(self, cells: Cells, case: str, library: str) -> None:
        cell = cells.get((case, library), {"status": "skipped", "reason": "it is not in this case"})
        if cell["status"] == "skipped":
            raise NotImplementedError(cell["reason"])  # asv's word for a skip
        if cell["status"] != "ok":
            raise RuntimeError(cell["reason"])


# asv tells caches apart by where `setup_cache` is written, so each suite needs its own.


class threads(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("threads")


class rows(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("rows")


class columns(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("columns")


class growth(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("growth")


class sampling(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("sampling")


class categoricals(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("categoricals")


class sparse(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("sparse")


class predict(_Suite):
    figures = (*_Suite.figures, "row_latency", "row_latency_p99", "model_size", "batch_time")

    def setup_cache(self) -> Cells:
        return _cells("predict")


class time_to_quality(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("time_to_quality")


class same_model(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("same_model")


class speed(_Suite):
    figures = (*_Suite.figures, "batch_time")

    def setup_cache(self) -> Cells:
        return _cells("speed")


class device(_Suite):
    figures = (*_Suite.figures, "gpu_memory")

    def setup_cache(self) -> Cells:
        return _cells("device")


class workers(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("workers")


class versions(_Suite):
    def setup_cache(self) -> Cells:
        return _cells("versions")
