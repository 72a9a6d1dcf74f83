"""Scores of each query's order. Rows with tied predictions share their ranks, so that the order of
the table's rows earns nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Ranked:
    """Rows query by query, each query's in the order of falling prediction."""

    def __init__(self, grades: Array, predictions: Array, queries: Array) -> None:
        order = np.lexsort((-predictions, queries))
        queries, predictions = queries[order], predictions[order]
        starts_query = np.append(True, queries[1:] != queries[:-1])
        starts_tie = starts_query | np.append(True, predictions[1:] != predictions[:-1])
        self.query, self.tie = np.cumsum(starts_query) - 1, np.cumsum(starts_tie) - 1
        starts = np.flatnonzero(starts_query)
        self.rank = np.arange(len(order)) - starts[self.query] + 1
        self.grades = grades[order]
        self.ideal_grades = self.grades[np.lexsort((-self.grades, self.query))]
        self.first_rows = order[starts]  # (queries,): a row of each
        # Where all of a query's grades are equal, every order is as good as any other.
        self.has_order = self.ideal_grades[starts] > np.minimum.reduceat(self.grades, starts)

    def ndcg(self, cut_off: int, *, is_linear: bool = False) -> Array:
        """Of each query. The gain is 2^grade − 1, as in lambdarank, or else the grade itself."""
        gains, ideal = (g if is_linear else 2.0**g - 1 for g in (self.grades, self.ideal_grades))
        discounts = (self.rank <= cut_off) / np.log2(self.rank + 1)
        shared = (np.bincount(self.tie, gains) / np.bincount(self.tie))[self.tie]
        return self._ratio(shared * discounts, ideal * discounts)

    def average_precision(self) -> Array:
        """Of each query. A row is relevant if its grade is above 0."""
        is_relevant = self.grades > 0
        found: Array = np.cumsum(is_relevant)
        found -= (found - is_relevant)[self.rank == 1][self.query]
        last_of_tie = (np.cumsum(np.bincount(self.tie)) - 1)[self.tie]
        return self._ratio(is_relevant * (found / self.rank)[last_of_tie], is_relevant)

    def _ratio(self, numerators: Array, denominators: Array) -> Array:
        totals = np.bincount(self.query, denominators)
        return np.asarray(np.bincount(self.query, numerators) / np.where(totals > 0, totals, 1))
