"""Leaks: columns that predict the target too well by themselves.

Each column is cut into bins. The bins' means are learnt on half of the rows and scored on the other
half, so that a column of many levels earns nothing by memorising.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostbench.data.dataset import Dataset
from boostbench.data.findings import Finding

LEAKING_AUC = 0.98
LEAKING_R2 = 0.95  # of the target's ranks, so that a few large values decide nothing

_SAMPLE = 20_000
_LEAST_ROWS = 20
_LEAST_SHARE = 0.05  # of rows, for a gap or a class to be worth a warning
_MOST_BINS = 256
_ACTION = "Kept. If it is not known when the prediction is made, leave it out with --drop."

Array = NDArray[Any]


def find_leaks(dataset: Dataset) -> Iterator[Finding]:
    if dataset.n_rows < _LEAST_ROWS:
        return
    rows = _sample(dataset)
    y = dataset.y[rows] if dataset.classes else _ranks(dataset.y[rows])
    for index, column in enumerate(dataset.columns):
        values = dataset.X[rows, index]
        is_missing, is_ordered = np.isnan(values), column.levels is None
        message = _missingness(is_missing, y, dataset.classes)
        if message is None and dataset.classes:
            auc = _auc_of_bins(_bins(values, is_ordered), y)
            if is_ordered and len(dataset.classes) == 2 and not is_missing.any():
                auc = max(auc, _auc_of_order(values, y == 1))
            if auc >= LEAKING_AUC:
                message = f"It predicts the target by itself, with an AUC of {auc:.3f}."
        elif message is None:
            r2 = _r2_of_bins(_bins(values, is_ordered), y)
            if is_ordered and not is_missing.any() and values.min() < values.max():
                r2 = max(r2, np.corrcoef(_ranks(values), y)[0, 1] ** 2)
            if r2 >= LEAKING_R2:
                message = f"It predicts the target’s rank by itself, with an R² of {r2:.3f}."
        if message:
            yield Finding("leak", column.name, message, _ACTION)


def _sample(dataset: Dataset) -> Array:
    """Shuffled rows. Classes are thinned one by one, so that a rare one stays whole."""
    rows = np.random.default_rng(0).permutation(dataset.n_rows)
    if not dataset.classes:
        return rows[:_SAMPLE]
    rows = rows[np.argsort(dataset.y[rows], kind="stable")]
    y = dataset.y[rows]
    return rows[np.arange(len(y)) - np.searchsorted(y, y) < _SAMPLE // len(dataset.classes)]


def _missingness(is_missing: Array, y: Array, classes: tuple[str, ...]) -> str | None:
    if not _LEAST_SHARE <= is_missing.mean() <= 1 - _LEAST_SHARE:
        return None
    if not classes:
        if _auc_of_order(y, is_missing) < LEAKING_AUC:
            return None
        return "It is missing for the targets at one end of their range, and for hardly any other."
    sizes = np.bincount(y)
    gaps = np.bincount(y, is_missing)
    contrast = gaps / sizes - (gaps.sum() - gaps) / (len(y) - sizes)
    strength = np.where(sizes >= _LEAST_SHARE * len(y), np.abs(contrast), 0)
    best = int(strength.argmax())
    if (1 + strength[best]) / 2 < LEAKING_AUC:
        return None
    state = "missing" if contrast[best] > 0 else "filled"
    return f"It is {state} where the target is {classes[best]!r}, and hardly anywhere else."


def _ranks(values: Array) -> Array:
    """Tied values share their mean rank."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[position]


def _bins(values: Array, is_ordered: bool) -> Array:
    """A bin for each value, or for each quantile where numbers are many. Missing has its own."""
    distinct, bins = np.unique(values, return_inverse=True)
    n_bins = min(_MOST_BINS, int(np.sqrt(len(values))))
    if not is_ordered or len(distinct) <= n_bins:
        return bins
    quantiles = (_ranks(values) * n_bins / (len(values) + 1)).astype(np.intp)
    return np.where(np.isnan(values), n_bins, quantiles)


def _auc_of_order(values: Array, is_positive: Array) -> float:
    """Whichever way round is better."""
    n_positive, n_negative = is_positive.sum(), (~is_positive).sum()
    if min(n_positive, n_negative) < _LEAST_ROWS / 4:
        return 0.5
    auc = (_ranks(values)[is_positive].mean() - (n_positive + 1) / 2) / n_negative
    return float(max(auc, 1 - auc))


def _auc_of_bins(bins: Array, y: Array) -> float:
    """Each class against the rest, weighted by its size."""
    shape = (bins.max() + 1, y.max() + 1)
    cells = np.ravel_multi_index((bins, y), shape)
    learnt, scored = (
        np.bincount(cells[half::2], minlength=np.prod(shape)).reshape(shape) for half in (0, 1)
    )
    prior = learnt.sum(axis=0) / learnt.sum()
    order = np.argsort((learnt + prior) / (learnt.sum(axis=1, keepdims=True) + 1), axis=0)
    positives = np.take_along_axis(scored, order, axis=0)
    negatives = scored.sum(axis=1)[order] - positives
    wins = (positives * (negatives.cumsum(axis=0) - negatives / 2)).sum(axis=0)
    if np.sort(positives.sum(axis=0))[-2] < _LEAST_ROWS / 4:
        return 0.5
    return float((wins / negatives.sum(axis=0)).sum() / positives.sum())


def _r2_of_bins(bins: Array, y: Array) -> float:
    centred = y - y.mean()
    sizes = np.bincount(bins[::2], minlength=bins.max() + 1)
    means = np.bincount(bins[::2], centred[::2], len(sizes)) / np.maximum(sizes, 1)
    errors = centred[1::2] - means[bins[1::2]]
    return float(1 - np.mean(errors**2) / centred.var()) if centred.any() else 0.0
