"""Where a model errs and what it leans on, from its predictions and its records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from boostbench.analysis.intervals import corrected_estimate, share_interval
from boostbench.analysis.scores import ScoredRows
from boostbench.data import Dataset
from boostbench.trials import Record

_CALIBRATION_BINS = 10
_RESIDUAL_BANDS = 5
_MOST_POINTS = 600


def pool_errors(scored: ScoredRows, classes: Sequence[str]) -> dict[str, Any]:
    """Every held-out row counts once, whatever its weight."""
    actual, predictions = scored.y, scored.predictions
    if not classes:
        return _residuals(actual, predictions)

    confusion = confusion_matrix(actual, scored.classes, labels=range(len(classes)))
    chance, happened = predictions.max(axis=1), actual == scored.classes
    if len(classes) == 2:
        chance, happened = predictions[:, 1], actual == 1
    bins = np.minimum(chance * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(np.intp)
    rows, predicted, observed = (np.bincount(bins, each) for each in (None, chance, happened))
    return {
        "confusion": confusion.tolist(),
        "recall": [
            {"class": name, **_share(hits, size)}
            for name, hits, size in zip(
                classes, confusion.diagonal(), confusion.sum(axis=1), strict=True
            )
            if size
        ],
        "calibration": [
            {
                "bin": int(at),
                "predicted": predicted[at] / rows[at],
                **_share(observed[at], rows[at]),
            }
            for at in np.flatnonzero(rows)
        ],
        "calibration_error": float(np.abs(predicted - observed).sum() / rows.sum()),
    }


def pool_importances(records: Sequence[Record], dataset: Dataset) -> dict[str, Any]:
    """Each column's share of the gain: its mean, and its range over the folds."""
    parts = [r.details["importances"] for r in records if "importances" in r.details]
    for kind in ("gain", "frequency"):  # H2O keeps no gains
        amounts = np.array([part[kind] for part in parts], dtype=float)
        if parts and (amounts.sum(axis=1) > 0).all():
            shares = amounts / amounts.sum(axis=1, keepdims=True)
            columns = {
                column.name: {"share": each.mean(), "range": (each.min(), each.max())}
                for column, each in zip(dataset.columns, shares.T, strict=True)
            }
            return {"kind": kind, "is_implied": parts[0]["is_implied"], "columns": columns}
    return {}


def learning_curve(record: Record, metric: str) -> dict[str, Any]:
    if "curve" not in record.details or "training_curve" not in record.details:
        return {}
    test, training = record.details["curve"], record.details["training_curve"]
    return {"rounds": test["rounds"], "test": test[metric], "training": training[metric]}


def _share(hits: float, rows: float) -> dict[str, Any]:
    return {"rows": int(rows), "share": hits / rows, "interval": share_interval(hits, rows)}


def _residuals(actual: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    residuals = actual - predicted
    bands = []
    n_bands = max(1, min(_RESIDUAL_BANDS, len(actual) // 2))
    for rows in np.array_split(np.argsort(predicted, kind="stable"), n_bands):
        bias = corrected_estimate(residuals[rows].tolist(), 0)
        bands.append(
            {
                "predicted": (predicted[rows].min(), predicted[rows].max()),
                "rows": len(rows),
                "mean_residual": bias.mean,
                "interval": (bias.low, bias.high),
                "mae": np.abs(residuals[rows]).mean(),
            }
        )
    shown = np.linspace(0, len(actual) - 1, min(len(actual), _MOST_POINTS)).astype(np.intp)
    points = {"predicted": predicted[shown].tolist(), "residual": residuals[shown].tolist()}
    return {"bands": bands, "points": points}
