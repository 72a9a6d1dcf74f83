"""What a claim can be about, and how each is computed from a model's predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from boostbench.analysis.intervals import Range
from boostbench.data import Dataset, Matrix
from boostbench.tasks import METRICS
from boostbench.tasks.metrics import NDCG

OF_PREDICTIONS = (*METRICS, "ndcg@K", "error", "mse", "rmsle", "recall:CLASS")
OF_FITS = ("rounds", "oob_rounds", "rank:COLUMN", "importance:COLUMN", "recall_rank:CLASS")
COSTS = {"seconds": "fit_seconds", "memory": "fit_memory_mib"}  # → the field of a Record
ON_TRAINING_ROWS, DEVIATION = "train:", "sd:"  # each goes before another measure
MEASURES = (*OF_PREDICTIONS, *OF_FITS, "runs", "grid_fits", *COSTS, "train:MEASURE", "sd:MEASURE")


def is_metric(name: str) -> bool:
    return name in METRICS or bool(NDCG.fullmatch(name))


def is_measure(name: str) -> bool:
    def is_among(name: str, known: Sequence[str]) -> bool:
        prefixes = tuple(each.partition(":")[0] + ":" for each in known if ":" in each)
        return is_metric(name) or (name in known and "@" not in name) or name.startswith(prefixes)

    drawn = name.removeprefix(DEVIATION)
    if drawn.startswith(ON_TRAINING_ROWS):
        return is_among(drawn.removeprefix(ON_TRAINING_ROWS), OF_PREDICTIONS)
    return name in ("runs", "grid_fits") or is_among(drawn, [*OF_PREDICTIONS, *OF_FITS, *COSTS])


def range_of(measure: str, minus: str | None = None) -> Range:
    """The values that a measure can take, or that measure less another."""
    if minus:
        (low, high), (least, most) = range_of(measure), range_of(minus)
        return low - most, high - least
    measure = measure.removeprefix(ON_TRAINING_ROWS)
    if is_metric(measure):
        return METRICS[measure].bounds
    if measure == "error" or measure.startswith(("recall:", "importance:")):
        return 0, 1
    return int(measure.startswith(("rank:", "recall_rank:"))), np.inf


def values_of(details: Mapping[str, Any], features: Sequence[str]) -> dict[str, float | None]:
    """All that a fitted model can be asked. No name is part of a trial, so they are added here."""
    values = details["values"] | {"runs": 1}
    recalls = {
        name.removeprefix("recall:"): value
        for name, value in values.items()
        if name.startswith("recall:") and value is not None
    }
    # Ties share their mean place, or the columns' order would rank those that no tree uses.
    for name, rank in zip(recalls, rankdata([-each for each in recalls.values()]), strict=True):
        values[f"recall_rank:{name}"] = float(rank)
    if "importances" in details:
        gains = np.maximum(details["importances"]["gain"], 0)
        for at, rank in enumerate(rankdata(-gains).tolist()):
            values[f"rank:{features[at]}"] = rank
            values[f"importance:{features[at]}"] = float(np.sqrt(gains[at] / (gains.max() or 1)))
    return values


def scores_of(
    dataset: Dataset, rows: Matrix, predictions: NDArray[np.floating]
) -> dict[str, float]:
    scores = dataset.task.score(rows.y, predictions, rows.weights, queries=rows.queries)
    if "accuracy" in scores:
        scores["error"] = 1 - scores["accuracy"]
    if "rmse" in scores:
        scores["mse"] = scores["rmse"] * scores["rmse"]  # `**` raises where it overflows
        if min(rows.y.min(), predictions.min()) > -1:
            logs = np.log1p(rows.y), np.log1p(predictions)
            scores["rmsle"] = dataset.task.score(*logs, rows.weights, ["rmse"])["rmse"]
    elif dataset.classes and rows.n_classes == len(dataset.classes):
        is_right = predictions.argmax(axis=1) == rows.y
        for code, name in enumerate(dataset.classes):
            if (own := rows.y == code).any():
                weights = None if rows.weights is None else rows.weights[own]
                scores[f"recall:{name}"] = float(np.average(is_right[own], weights=weights))
    return scores
