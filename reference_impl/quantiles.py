"""Weighted quantiles, in which a whole weight counts as that many copies of its row."""

import numpy as np

from reference_impl.arrays import Floats
from reference_impl.conventions.rules import QuantileMethod


def quantile(values: Floats, level: float, weights: Floats | None, method: QuantileMethod) -> float:
    """One quantile. The interpolating methods have no weighted form and then average instead."""
    if weights is None:
        return float(np.quantile(values, level, method=method))
    order = np.argsort(values, kind="stable")
    order = order[weights[order] > 0]
    averaged = method != "inverted_cdf"
    return float(sorted_quantiles(values[order], weights[order], np.array([level]), averaged)[0])


def sorted_quantiles(values: Floats, weights: Floats, levels: Floats, averaged: bool) -> Floats:
    """The first sorted values at which the cumulative weight reaches each level.

    Where it reaches a level exactly, `averaged` takes the midpoint to the next value.
    """
    cumulative = np.cumsum(weights, dtype=np.float64)
    targets, last = levels * cumulative[-1], len(values) - 1
    lower = np.minimum(np.searchsorted(cumulative, targets, side="left"), last)
    upper = np.minimum(np.searchsorted(cumulative, targets, side="right"), last)
    if not averaged:
        return values[lower]
    return np.where(lower == upper, values[lower], values[lower] / 2 + values[upper] / 2)


def weighted_row_medians(votes: Floats, weights: Floats) -> Floats:
    """In each row, the lowest vote with half of the weight at or below it: Drucker (1997)."""
    order = np.argsort(votes, axis=1)
    cumulative = np.cumsum(weights[order], axis=1)
    median = np.argmax(cumulative >= cumulative[:, -1:] / 2, axis=1)
    rows = np.arange(len(votes))
    return votes[rows, order[rows, median]]
