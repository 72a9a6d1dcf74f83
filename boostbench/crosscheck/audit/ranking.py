"""LambdaRank's derivatives for one query, from the whole table of its pairs: Burges (2010)."""

from typing import Any

import numpy as np
from scipy import special

from reference_impl.arrays import Floats
from reference_impl.conventions import Convention

TABLE_STEPS, TABLE_WIDTH = 2**20, 50.0  # LightGBM looks its sigmoid up, from -25 to 25


def pair_sums(
    given: Any, convention: Convention, y: Floats, raw: Floats, by_ndcg: bool
) -> tuple[Floats, Floats]:
    """Each row's gradient and hessian. Entry (i, j) of a table is the pair of ranks i and j."""
    order = np.argsort(-raw[:, 0], kind="stable")
    labels, scores = y[order, 0].astype(np.float64), raw[order, 0]
    top = slice(given.truncation_level)
    sign = np.sign(labels[top, None] - labels)  # 1 where i should come first, 0 for no pair
    lead = sign.astype(scores.dtype) * (scores[top, None] - scores)

    weights = np.abs(sign) * (_changes_in_ndcg(given, labels, top) if by_ndcg else 1)
    if given.normalize_pairs and scores[0] != scores[-1]:
        weights /= convention.pair_distance_floor + np.abs(lead).astype(np.float64)
    p = _chances_of_disorder(convention, lead)
    pulls = p * weights
    curvatures = np.maximum(p * (1 - p), convention.hessian_floor) * weights

    def by_row(of_first: Floats, of_second: Floats) -> Floats:
        """A row's pairs are added in the order of its partners' ranks, and rounded each time."""
        dtype = convention.derivative_dtype
        of_top = of_first.astype(dtype).cumsum(axis=1)[:, -1]
        of_rest = of_second[:, len(of_top) :].astype(dtype).cumsum(axis=0)[-1]
        return np.append(of_top, of_rest).astype(raw.dtype)[np.argsort(order), None]

    gradients = by_row(-sign * pulls, sign * pulls)
    hessians = by_row(curvatures, curvatures) * convention.pair_hessian_factor
    total = 2 * np.triu(pulls).astype(raw.dtype).sum(dtype=np.float64)
    factor = float(np.log2(1 + total) / total) if given.normalize_queries and total > 0 else 1.0
    return (
        (gradients * factor).astype(convention.derivative_dtype),
        (hessians * factor).astype(convention.derivative_dtype),
    )


def _changes_in_ndcg(given: Any, labels: Floats, top: slice) -> Floats:
    listed = given.label_gain
    gains = 2**labels - 1 if listed is None else np.array(listed, float)[labels.astype(int)]
    discounts = 1 / np.log2(2 + np.arange(len(labels)))
    ideal = np.sort(gains)[::-1][top] @ discounts[top]
    changes = np.abs(gains[top, None] - gains) * np.abs(discounts[top, None] - discounts)
    return changes * (1 / ideal if ideal > 0 else 0)


def _chances_of_disorder(convention: Convention, lead: Floats) -> Floats:
    if convention.pair_sigmoid == "exact":
        return 1 - special.expit(lead).astype(np.float64)
    per_unit = TABLE_STEPS / TABLE_WIDTH
    steps = np.floor((lead.astype(np.float64) + TABLE_WIDTH / 2) * per_unit)
    return special.expit(TABLE_WIDTH / 2 - np.clip(steps, 0, TABLE_STEPS - 1) / per_unit)
