"""Where a model errs and what it leans on, from its predictions and its records."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from boostbench.analysis.intervals import corrected_estimate, share_interval
from boostbench.analysis.scores import ScoredRows
from boostbench.data import Dataset
from boostbench.tasks.metrics import Array, weighted_mean
from boostbench.trials import Record

_CALIBRATION_BINS = 10
_RESIDUAL_BANDS = 5
_MOST_POINTS = 600
_BANDS = 10
_CUT_OFFS = (1, 2, 3, 5, 10, 20, 50)


def pool_errors(scored: ScoredRows, classes: Sequence[str]) -> dict[str, Any]:
    """What the task's picture shows. In residuals and classes, every row counts once."""
    actual, predictions, task = scored.y, scored.predictions, scored.task
    if task.is_ranking:
        return {"ndcg": _ndcg_by_cut_off(scored)}
    if task.has_log_link:
        return {"lift": [_lift(scored, weights) for weights in _bands(scored)]}
    if task.estimates == "quantile":
        covered = (actual <= predictions).astype(float)
        return {"coverage": [scored.estimate((covered, each), (0, 1)) for each in _bands(scored)]}
    if not classes:
        return _residuals(actual, predictions)

    confusion = confusion_matrix(actual, scored.classes, labels=range(len(classes)))
    chance, happened = predictions.max(axis=1), actual == scored.classes
    if len(classes) == 2:
        chance, happened = predictions[:, task.positive], actual == task.positive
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


def _bands(scored: ScoredRows) -> list[Array]:
    """The rows' weights in each tenth of the total weight, by rising prediction; then in all.

    A row that lies across an edge is shared out, so that every band holds its tenth.
    """
    order = np.argsort(scored.predictions, kind="stable")
    ends = np.empty(len(order))
    ends[order] = np.cumsum(scored.weights[order])
    edges = np.linspace(0, ends.max(), _BANDS + 1)
    starts = ends - scored.weights
    bands = [np.clip(ends, *each) - np.clip(starts, *each) for each in pairwise(edges)]
    return [*bands, scored.weights]


def _lift(scored: ScoredRows, weights: Array) -> dict[str, Any]:
    """The actual mean of a band, its expected one, and their ratio."""
    actual = scored.estimate((scored.y, weights), (0, np.inf))
    expected = weighted_mean(scored.predictions, weights)
    if expected <= 0:  # as a user's estimator may predict
        return {"actual": actual, "expected": expected, "mean": None, "interval": None}
    interval = actual["interval"] and [end / expected for end in actual["interval"]]
    ratio = {"mean": actual["mean"] / expected, "interval": interval}
    return {"actual": actual, "expected": expected, **ratio}


def _ndcg_by_cut_off(scored: ScoredRows) -> list[dict[str, Any]]:
    assert scored.queries is not None
    n_needed = np.searchsorted(_CUT_OFFS, np.bincount(scored.queries).max()) + 1
    by_chance = replace(scored, predictions=np.zeros(len(scored.y)))
    return [
        {
            "cut_off": at,
            "by_chance": by_chance.score(f"ndcg@{at}"),
            **scored.estimate(terms, (0, 1)),
        }
        for at in _CUT_OFFS[:n_needed]
        if (terms := scored.terms(f"ndcg@{at}"))
    ]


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
