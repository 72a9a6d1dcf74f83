"""A study's trial: one model, scored once on its test rows, or by one whole cross-validation.

Its `details` are `values` by measure; `samples`, which a paired test sets against another model's;
and, for exhibits, a `curve`, a `confusion` matrix and `importances`.
"""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NoReturn

import numpy as np

from boostbench.analysis.intervals import pseudo_values
from boostbench.data import Matrix, Split, scoring_blocks
from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError, get_adapter
from boostbench.study.definition import Encode, Folds, Rounds
from boostbench.study.encoding import encoded
from boostbench.study.folds import folds_of, held_out_ratio
from boostbench.study.measures import ON_TRAINING_ROWS, scores_of
from boostbench.tasks import METRICS
from boostbench.trials import Kind, Outcome, Trial
from boostbench.trials.checking import fit_for_audit
from boostbench.trials.fit import Fit
from boostbench.trials.rounds import best_round, thinned_rounds

# The command travels outside the trials, so that no record holds a path of the user's machine.
COMMAND_VARIABLE = "BOOSTBENCH_PERIOD_COMMAND"


# Options: `folds`, `fold_seed`, `sampler`, `rounds` and `encode` as in the study file; `like`, the
# library whose parameters the reference is to follow; `period`, the old libraries' script and
# versions; and `only`, for a draw: which of `importances` and `train` it needs beside its scores.
MEASURE = Kind("study", f"{__name__}:measure")

_IMPORTANCES: tuple[Literal["gain", "cover", "frequency"], ...] = ("gain", "cover", "frequency")
_FIRST_TRY, _GROWTH = 8, 4  # rounds, in patiences; and their factor while the best is not yet past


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


def reference_parameters(trial: Trial, split: Split) -> dict[str, Any]:
    """A library tells the parameters in force only after a fit, so it fits one round first."""
    library, _ = trial.options["like"]
    fit = Fit(replace(trial, library=library), split)
    adapter, train, params = fit.adapter, fit.train, fit.params
    if (known := adapter.reference_params(params, train)) is not None:
        return known
    counted = adapter.rounds_parameter
    probe = {counted: 1} if counted in params and not adapter.decided_by_rounds else {}
    audited = fit_for_audit(fit, **probe)
    # What cannot be replayed draw for draw is still the same algorithm.
    imported = replace(audited.imported, unsupported=()).given(
        audited.X, audited.y, audited.weights
    )
    own = imported.estimator.get_params() | ({"n_estimators": params[counted]} if probe else {})
    is_r2 = type(imported.estimator).__name__ == "AdaBoostRegressor"
    return {name: own[name] for name in own.keys() - {"n_jobs"}} | (
        {"algorithm": "R2"} if is_r2 else {}
    )


def measure(trial: Trial) -> Outcome:
    if trial.options.get("folds") is None:
        return Outcome(details=_on_test_rows(trial))
    plan = Folds(**trial.options["folds"])
    if get_adapter(trial.library).fold_scheme == plan.scheme:
        return Outcome(details=_by_the_library(trial, plan))
    return Outcome(details=_cross_validated(trial, plan))


def with_encoding(trial: Trial, splits: Sequence[Split]) -> tuple[Trial, Sequence[Split]]:
    """The trial on the table that its library gets, and these splits of that table."""
    if "encode" not in trial.options:
        return trial, splits
    dataset, splits = encoded(trial.dataset, splits, Encode(**trial.options["encode"]))
    return replace(trial, dataset=dataset, split=splits[0]), splits


def _fit_of(trial: Trial, split: Split, seed: int) -> Fit:
    trial, (split,) = with_encoding(replace(trial, seed=seed), [split])
    if "period" in trial.options:
        return PeriodFit(trial, split)
    if "like" in trial.options:
        trial = replace(trial, native=reference_parameters(trial, split))
    return Fit(trial, split)


def _on_test_rows(trial: Trial) -> dict[str, Any]:
    if not len(trial.split.test):
        raise InputError("its data has no test rows; give a split, or score the model by folds")
    dataset, fit = trial.dataset, _fit_of(trial, trial.split, trial.seed)
    fit.run()
    values = scores_of(dataset, fit.test, fit.predictions)
    details: dict[str, Any] = {"values": values, "test_to_train": 0}
    wanted = trial.options.get("only", ("importances", "train", "by_test_row"))
    if "by_test_row" in wanted:
        details |= _by_test_row(trial, fit)
    if len(gains := getattr(fit.model, "oob_improvement_", ())):
        values["oob_rounds"] = int(np.cumsum(gains).argmax()) + 1
    if fit.model is None:  # it stays with the old libraries
        return details
    values["rounds"] = fit.n_rounds
    if "train" in wanted:
        trained = fit.in_table_units(fit.train, fit.scale.undo(fit.train.y))
        predictions = fit.adapter.predict(fit.model, fit.adapter.prepare(fit.train, training=False))
        scores = scores_of(dataset, trained, fit.in_users_units(predictions))
        values |= {ON_TRAINING_ROWS + name: score for name, score in scores.items()}
    if "importances" in wanted:
        with suppress(UnsupportedError):
            totals = {kind: fit.ensemble.importances(kind) for kind in _IMPORTANCES}
            details["importances"] = {k: each / (each.sum() or 1) for k, each in totals.items()}
    return details


def _by_test_row(trial: Trial, fit: Fit) -> dict[str, Any]:
    """Each score over blocks of the test rows, and the confusion matrix."""
    dataset, blocks = trial.dataset, scoring_blocks(trial.dataset, trial.split)
    kept = [np.flatnonzero(blocks != block) for block in np.unique(blocks)]
    without = [scores_of(dataset, fit.test.take(rows), fit.predictions[rows]) for rows in kept]
    details: dict[str, Any] = {
        "samples": {
            name: pseudo_values(value, [each.get(name, np.nan) for each in without])
            for name, value in scores_of(dataset, fit.test, fit.predictions).items()
        }
    }
    if dataset.classes:
        details["confusion"] = np.zeros((len(dataset.classes),) * 2, np.int64)
        classes = np.unique(fit.trial.dataset.y[fit.split.train])
        predicted = classes[fit.predictions.argmax(axis=1)]
        np.add.at(details["confusion"], (dataset.y[trial.split.test], predicted), 1)
    return details


def _cross_validated(trial: Trial, plan: Folds) -> dict[str, Any]:
    dataset, options = trial.dataset, trial.options
    parts = folds_of(
        dataset, trial.split, plan, trial.seed, options["fold_seed"], options["sampler"]
    )
    details: dict[str, Any] = {"values": {}, "test_to_train": held_out_ratio(parts)}
    if options["rounds"]:
        rule = Rounds(**options["rounds"])
        fits, curve, best = _with_best_round(trial, parts, rule, plan.pooled)
        details |= {"curve": _thinned(rule.metric, curve), "values": {"rounds": best}}
        predictions = [fit.predictions_after(best) for fit in fits]
        tests = [fit.test for fit in fits]
    else:
        predictions, tests = [], []
        for part in parts:  # one model at a time, since a forest is large
            (fit := _fit_of(trial, *part)).run()
            predictions.append(fit.predictions)
            tests.append(fit.test)

    by_fold = [scores_of(dataset, *pair) for pair in zip(tests, predictions, strict=True)]
    samples = {name: [each.get(name, np.nan) for each in by_fold] for name in by_fold[0]}
    values = {name: float(np.mean(own)) for name, own in samples.items()}
    if plan.pooled:
        y = np.concatenate([each.y for each in tests])
        rows = np.concatenate([split.test for split, _ in parts])
        weights = None if dataset.weights is None else dataset.weights[rows]
        queries = None if dataset.queries is None else dataset.queries[rows]
        pooled = replace(tests[0], y=y, weights=weights, queries=queries)
        values = scores_of(dataset, pooled, np.concatenate(predictions))
    return details | {"values": details["values"] | values, "samples": samples}


def _with_best_round(
    trial: Trial, parts: Sequence[tuple[Split, int]], rule: Rounds, pooled: bool
) -> tuple[list[Fit], np.ndarray, int]:
    """The folds' fits, their joint curve, and its best round. Patience applies to that curve."""
    counted = get_adapter(trial.options.get("like", [trial.library])[0]).rounds_parameter
    if (most := trial.native.get(counted)) is None:
        raise InputError(f"`rounds` needs {counted} among the params, as the most to try")
    n_rounds = min(most, rule.at_least + _FIRST_TRY * (rule.patience or most))
    sign = -1 if METRICS[rule.metric].higher_is_better else 1
    while True:
        fits, curves = [_fit_of(trial, *part) for part in parts], []
        for fit in fits:
            fit.params = fit.with_rounds(n_rounds)
            fit.run()
            own = fit.curve(fit.test, range(1, fit.n_rounds + 1), [rule.metric])[rule.metric]
            curves.append(np.pad(own, (0, n_rounds - len(own)), "edge"))  # it ran out of splits
        curve = np.mean(curves, axis=0)
        if pooled:
            power, sizes = 1 + (rule.metric == "rmse"), [len(fit.test.y) for fit in fits]
            curve = np.average(np.power(curves, power), axis=0, weights=sizes) ** (1 / power)
        skipped = min(rule.at_least, n_rounds) - 1
        best = skipped + best_round((sign * curve[skipped:]).tolist(), rule.patience)
        if n_rounds == most or best + (rule.patience or most) <= n_rounds:
            return fits, curve[: best + (rule.patience or most)], best
        n_rounds = min(most, _GROWTH * n_rounds)


def _by_the_library(trial: Trial, plan: Folds) -> dict[str, Any]:
    """gbm and H2O draw their folds themselves, and report only the pooled result."""
    if trial.dataset.classes or trial.dataset.task.objective:
        raise UnsupportedError(f"the {plan.scheme} scheme is for the squared error")
    own = get_adapter(trial.library).fold_params(plan.count, trial.options["sampler"])
    (fit := Fit(replace(trial, native={**trial.native, **own}), trial.split)).run()
    reported = fit.adapter.fold_scores(fit.model)
    if (curve := reported.get("curve")) is None:
        return {"values": reported | {"rounds": fit.n_rounds}}
    best = int(curve.argmin()) + 1 if trial.options["rounds"] else len(curve)
    values = {"rmse": curve[best - 1], "mse": curve[best - 1] ** 2, "rounds": best}
    return {"values": values, "curve": _thinned("rmse", curve)}


def _thinned(metric: str, curve: np.ndarray) -> dict[str, Any]:
    rounds = thinned_rounds(len(curve))
    return {"metric": metric, "rounds": rounds, "values": curve[np.subtract(rounds, 1)]}
