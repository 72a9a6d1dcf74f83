"""What a claim can be about, and how each is computed from a model's predictions."""

import numpy as np
from numpy.typing import NDArray

from boostbench.analysis.intervals import Range
from boostbench.data import Dataset, Matrix
from boostbench.tasks import METRICS

OF_PREDICTIONS = (*METRICS, "mse", "rmsle", "recall:CLASS")
OF_FITS = ("rounds", "oob_rounds", "rank:COLUMN", "runs", "grid_fits")
COSTS = {"seconds": "fit_seconds", "memory": "fit_memory_mib"}  # → the field of a Record
MEASURES = (*OF_PREDICTIONS, *OF_FITS, *COSTS)


def is_measure(name: str) -> bool:
    return name in MEASURES or name.startswith(("recall:", "rank:"))


def range_of(measure: str, minus: str | None = None) -> Range:
    """The values that a measure can take, or that measure less another."""
    if minus:
        (low, high), (least, most) = range_of(measure), range_of(minus)
        return low - most, high - least
    if measure in METRICS:
        return METRICS[measure].bounds
    if measure.startswith("recall:"):
        return 0, 1
    return int(measure.startswith("rank:")), np.inf


def scores_of(
    dataset: Dataset, rows: Matrix, predictions: NDArray[np.floating]
) -> dict[str, float]:
    scores = dataset.task.score(rows.y, predictions, rows.weights)
    if not dataset.classes:
        scores["mse"] = scores["rmse"] * scores["rmse"]  # `**` raises where it overflows
        if min(rows.y.min(), predictions.min()) > -1:
            logs = np.log1p(rows.y), np.log1p(predictions)
            scores["rmsle"] = dataset.task.score(*logs, rows.weights)["rmse"]
    elif rows.n_classes == len(dataset.classes):
        is_right = predictions.argmax(axis=1) == rows.y
        for code, name in enumerate(dataset.classes):
            if (own := rows.y == code).any():
                weights = None if rows.weights is None else rows.weights[own]
                scores[f"recall:{name}"] = float(np.average(is_right[own], weights=weights))
    return scores
