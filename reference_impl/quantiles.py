"""Weighted quantiles, in which a whole weight counts as that many copies of its row."""

import numpy as np

from reference_impl.arrays import Floats, Numbers
from reference_impl.conventions import QuantileMethod, WeightedQuantileMethod


def quantile(
    values: Floats,
    level: float,
    weights: Floats | None,
    method: QuantileMethod,
    weighted_method: WeightedQuantileMethod = "averaged_inverted_cdf",
) -> float:
    """One quantile: by `method`, or by `weighted_method` where there are weights."""
    if weights is None:
        return float(np.quantile(values, level, method=method))
    order = np.argsort(values, kind="stable")
    if weighted_method == "interpolated":
        return interpolated_quantile(values[order], weights[order], level)
    order = order[weights[order] > 0]
    averaged = weighted_method == "averaged_inverted_cdf"
    return float(sorted_quantiles(values[order], weights[order], np.array([level]), averaged)[0])


def interpolated_quantile(values: Floats, weights: Floats, level: float) -> float:
    """LightGBM's: between the two sorted values around the level, if the upper weighs 1 or more."""
    cumulative = np.cumsum(weights, dtype=np.float64)
    target, last = level * cumulative[-1], len(values) - 1
    upper = min(int(np.searchsorted(cumulative, target, side="right")), last)
    if upper in (0, last):
        return float(values[upper])
    weight = cumulative[upper] - cumulative[upper - 1]
    share = (target - cumulative[upper - 1]) / weight if weight >= 1 else 0.0
    return float(values[upper - 1] + share * (values[upper] - values[upper - 1]))


def sorted_quantiles(values: Floats, weights: Numbers, levels: Floats, averaged: bool) -> Floats:
    """The first sorted values at which the cumulative weight reaches each level.

    Where it reaches a level exactly, `averaged` takes the midpoint to the next value.
    """
    cumulative = weights.astype(np.float64)
    cumulative.cumsum(out=cumulative)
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
