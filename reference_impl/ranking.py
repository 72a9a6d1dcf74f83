"""LambdaRank: Burges (2010), "From RankNet to LambdaRank to LambdaMART".

Only the order of the rows within a query matters. Each pair of rows with unlike labels has a
logistic loss on the difference of their scores, weighted by how much NDCG would change if the two
changed places. A row's gradient and hessian are the sums over its pairs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numba import prange

from reference_impl import jit
from reference_impl.arrays import Floats, Integers
from reference_impl.jit import Struct, signed
from reference_impl.losses import Labels, Loss

MAX_EXPONENTIAL_LABEL = 31
TABLE_STEPS, TABLE_REACH = 2**20, 25.0  # of the differences that a table of sigmoids holds
LONGEST_EXPONENT = 88.7  # float32 overflows beyond it


@dataclass(frozen=True)
class LambdaRank(Loss):
    """Pairs weighted by their change in NDCG. It is used through `on`, which gives the queries."""

    truncation_level: int = 30
    label_gain: Sequence[float] | None = None
    normalize_pairs: bool = True
    normalize_queries: bool = True
    labels: Labels = field(default=Labels(np.empty(0)), repr=False)

    parameters: ClassVar = {
        name: name
        for name in ("truncation_level", "label_gain", "normalize_pairs", "normalize_queries")
    }
    weighs_pairs: ClassVar[bool] = True

    def on(self, labels: Labels) -> Loss:
        self.check_labels(labels.y)  # held-out labels need their gains too
        return replace(self, labels=labels)

    def check_labels(self, y: Floats) -> None:
        most = MAX_EXPONENTIAL_LABEL if self.label_gain is None else len(self.label_gain) - 1
        if (is_wrong := (y < 0) | (y > most) | (y % 1 != 0)).any():
            raise ValueError(
                f"A ranker needs a y of whole numbers from 0 to {most}; got {y[is_wrong][0]:g}. "
                "Grade the labels, or give label_gain an entry for each."
            )

    def value(self, y: Floats, raw: Floats) -> Floats:
        """1 - NDCG of the row's query, at the truncation level."""
        return 1 - self._ndcg(raw)[self._queries]

    def mean_value(self, labels: Labels, raw: Floats) -> float:
        """Each query counts by its rows' mean weight, however many they are."""
        return float(np.average(1 - self._ndcg(raw), weights=self._query_weights))

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        return np.zeros(1)

    def base_score_with(self, y: Floats, weights: Floats | None, offsets: Floats) -> Floats:
        return np.zeros(1)

    @property
    def weight_factor(self) -> float:
        return 1 / self._query_weights.mean() if self.convention.normalizes_query_weights else 1.0

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        convention, order = self.convention, self._ranked(raw[:, 0])
        lists = RankedLists(
            starts=self._starts,
            scores=raw[order, 0],
            labels=self.labels.y[order],
            gains=self._gains[order],
            discounts=self._discounts,
            inverse_ideal_dcg=self._inverse_ideal_dcg,
            gradients=np.zeros(len(y), convention.derivative_dtype),
            hessians=np.zeros(len(y), convention.derivative_dtype),
            truncation_level=int(self.truncation_level),
            weighs_pairs=self.weighs_pairs,
            normalize_pairs=bool(self.normalize_pairs),
            normalize_queries=bool(self.normalize_queries),
            has_table=convention.pair_sigmoid == "table",
            distance_floor=float(convention.pair_distance_floor),
            hessian_floor=float(convention.hessian_floor),
            hessian_factor=float(convention.pair_hessian_factor),
        )
        add_all_pairs(lists)
        gradients, hessians = np.empty_like(raw), np.empty_like(raw)
        gradients[order, 0], hessians[order, 0] = lists.gradients, lists.hessians
        return gradients, hessians

    @cached_property
    def _queries(self) -> Integers:
        """Each row's query, numbered from 0 without gaps."""
        assert self.labels.queries is not None
        return np.unique(self.labels.queries, return_inverse=True)[1]

    @cached_property
    def _starts(self) -> Integers:
        return np.append(0, np.bincount(self._queries).cumsum())

    @cached_property
    def _query_weights(self) -> Floats:
        return np.bincount(self._queries, self.labels.all_weights) / np.diff(self._starts)

    @cached_property
    def _gains(self) -> Floats:
        if self.label_gain is None:
            return np.exp2(np.minimum(self.labels.y, MAX_EXPONENTIAL_LABEL)) - 1
        return np.asarray(self.label_gain, np.float64)[self.labels.y.astype(np.intp)]

    @cached_property
    def _discounts(self) -> Floats:
        return 1 / np.log2(np.arange(np.diff(self._starts).max()) + 2.0)

    @cached_property
    def _inverse_ideal_dcg(self) -> Floats:
        ideal = self._dcg(self._ranked(self.labels.y))
        return 1 / np.where(ideal > 0, ideal, np.inf)

    def _ranked(self, scores: Floats) -> Integers:
        """The rows query by query, each from its highest score down. Ties keep their order."""
        return np.lexsort((-scores, self._queries))

    def _dcg(self, order: Integers) -> Floats:
        queries = self._queries[order]
        ranks = np.arange(len(order)) - self._starts[queries]
        terms = self._gains[order] * self._discounts[ranks] * (ranks < self.truncation_level)
        return np.bincount(queries, terms).astype(np.float64)

    def _ndcg(self, raw: Floats) -> Floats:
        """Every order is ideal for a query that has nothing to gain."""
        inverse_ideal = self._inverse_ideal_dcg
        return np.where(inverse_ideal > 0, self._dcg(self._ranked(raw[:, 0])) * inverse_ideal, 1.0)


class Pairwise(LambdaRank):
    """RankNet: all pairs weigh the same, and labels are only compared."""

    weighs_pairs = False

    def check_labels(self, y: Floats) -> None:
        if self.label_gain is not None:
            super().check_labels(y)


RANKING_LOSSES: dict[str, type[Loss]] = {"lambdarank": LambdaRank, "pairwise": Pairwise}


@dataclass(frozen=True, eq=False)
class RankedLists(Struct):
    """All queries, one after another, each from its highest score down."""

    starts: Integers  # (n_queries + 1,)
    scores: Floats
    labels: Floats
    gains: Floats
    discounts: Floats  # by rank
    inverse_ideal_dcg: Floats  # by query
    gradients: Floats
    hessians: Floats

    truncation_level: int
    weighs_pairs: bool
    normalize_pairs: bool
    normalize_queries: bool
    has_table: bool
    distance_floor: float
    hessian_floor: float
    hessian_factor: float


@jit.parallel_entry
def add_all_pairs(lists: RankedLists) -> None:
    """Fill in every row's gradient and hessian."""
    for query in prange(len(lists.starts) - 1):
        add_pairs(lists, signed(query))


@jit.kernel
def add_pairs(lists: RankedLists, query: int) -> None:
    """One query's pairs: those with a row above the truncation level."""
    scores, gradients, hessians = lists.scores, lists.gradients, lists.hessians
    real, rounded = scores.dtype.type, gradients.dtype.type
    start, stop = lists.starts[query], lists.starts[query + 1]
    total = 0.0
    for first in range(start, min(start + lists.truncation_level, stop)):
        for second in range(first + 1, stop):
            if lists.labels[first] == lists.labels[second]:
                continue
            is_in_order = lists.labels[first] > lists.labels[second]
            high, low = (first, second) if is_in_order else (second, first)
            weight = pair_weight(lists, query, high, low)
            p = chance_of_disorder(lists, high, low)
            hessian = max(p * (1 - p), lists.hessian_floor) * weight * lists.hessian_factor
            gradients[high] -= rounded(p * weight)
            gradients[low] += rounded(p * weight)
            hessians[high] += rounded(hessian)
            hessians[low] += rounded(hessian)
            total += 2 * np.float64(real(p * weight))
    if lists.normalize_queries and total > 0:
        factor = real(math.log2(1 + total) / total)
        for row in range(start, stop):
            gradients[row] = real(gradients[row]) * factor
            hessians[row] = real(hessians[row]) * factor


@jit.inlined
def pair_weight(lists: RankedLists, query: int, high: int, low: int) -> float:
    """The change in NDCG if the rows changed places, over the distance of their scores."""
    scores, start, stop = lists.scores, lists.starts[query], lists.starts[query + 1]
    weight = 1.0
    if lists.weighs_pairs:
        discount = abs(lists.discounts[high - start] - lists.discounts[low - start])
        weight = (lists.gains[high] - lists.gains[low]) * discount * lists.inverse_ideal_dcg[query]
    if lists.normalize_pairs and scores[start] != scores[stop - 1]:
        weight /= lists.distance_floor + np.float64(abs(scores[high] - scores[low]))
    return weight


@jit.inlined
def chance_of_disorder(lists: RankedLists, high: int, low: int) -> float:
    """1 / (1 + exp d), where the row of the higher label leads by d."""
    real, lead = lists.scores.dtype.type, lists.scores[high] - lists.scores[low]
    if lists.has_table:
        steps_per_unit = TABLE_STEPS / (2 * TABLE_REACH)
        step = math.floor((np.float64(lead) + TABLE_REACH) * steps_per_unit)
        rounded_lead = min(max(step, 0), TABLE_STEPS - 1) / steps_per_unit - TABLE_REACH
        return 1 / (1 + math.exp(rounded_lead))
    power = real(math.exp(min(-lead, real(LONGEST_EXPONENT))))
    return 1 - np.float64(real(1) / (real(1) + power))
