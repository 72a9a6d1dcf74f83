"""Whether a model stays the same after a change that ought not to matter."""

from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from boostbench.study.definition import Change, Model
from boostbench.study.rules import CLOSE
from boostbench.study.runs import NotRunError, Runs
from boostbench.trials import Trial
from boostbench.trials.trial import FIT, Detail

_COLLECTED: tuple[Detail, ...] = ("fingerprint", "predictions", "reloaded")


def repeated(runs: Runs, model: Model, change: Change) -> dict[str, Any]:
    """Identical, close or different, with the largest change in a held-out prediction."""
    plain = runs.trial(model, model.library)
    plain = replace(plain, kind=FIT, options={}, threads=1, collect=_COLLECTED)
    first = runs.record(plain)
    before, predictions = first.details, np.asarray(first.predictions, np.float64)
    first_tree = None
    if change == "reload":
        if "reloaded" not in before:
            raise NotRunError(before["not_collected"]["reloaded"])
        largest = before["reloaded"]["largest_difference"]
    else:
        second = runs.record(_changed(plain, change))
        after = second.details
        largest = float(np.abs(predictions - np.asarray(second.predictions)).max())
        trees = zip_longest(*(each["fingerprint"].get("trees", []) for each in (before, after)))
        first_tree = next((at for at, (one, other) in enumerate(trees) if one != other), None)
    share = largest / (float(np.std(predictions)) or 1)
    state = (
        "different"
        if share > CLOSE
        else "close"
        if largest or first_tree is not None
        else "identical"
    )
    return {
        "measured": share,
        "verdict": "contradicted" if state == "different" else "supported",
        "notes": {"state": state, "first_tree": first_tree},
    }


def _changed(trial: Trial, change: Change) -> Trial:
    dataset, shuffled = trial.dataset, np.random.default_rng(0).permutation
    match change:
        case "threads":
            return replace(trial, threads=2)
        case "row_order":
            return replace(trial, split=replace(trial.split, train=shuffled(trial.split.train)))
        case "column_order":
            X, columns = np.ascontiguousarray(dataset.X[:, ::-1]), dataset.columns[::-1]
            return replace(trial, dataset=replace(dataset, X=X, columns=columns))
        case "float32":
            return replace(trial, dataset=replace(dataset, X=dataset.X.astype(np.float32)))
    return replace(trial, repeat=1)
