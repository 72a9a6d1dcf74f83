"""Ordered target statistics: each row's category, encoded from the rows that came before it.

Prokhorenkova et al. (2018), section 3.2. Prediction looks up the statistic of all the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boostbench.crosscheck.audit.rules import AuditParams
from reference_impl.arrays import Flags, Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Statistic:
    """One column that stands for a categorical feature, on a scale from 0 to its borders."""

    feature: int
    is_counter: bool
    n_levels: int
    ordered: Floats  # what training saw: a whole number for each row
    final: Floats  # what prediction sees for the same rows

    @property
    def kind(self) -> tuple[int, bool]:
        """What the columns that differ only in their prior have in common."""
        return self.feature, self.is_counter


def statistics_of(
    rules: AuditParams, feature: int, codes: Floats, y: Floats, order: Integers
) -> Iterator[Statistic]:
    """A feature's columns: one for each prior and each border of the target, then the counter."""
    given = rules.given
    levels, level_of, counts = np.unique(codes, return_inverse=True, return_counts=True)

    def statistic(earlier: Floats, final: Floats, prior: float | None) -> Statistic:
        low, high = np.float32(min(prior or 0, 0)), np.float32(max(prior or 0, 1))
        ordered, scaled = (
            (share - low) / (high - low) * np.float32(given.statistic_borders)
            for share in (earlier, final)
        )
        return Statistic(
            feature=feature,
            is_counter=prior is None,
            n_levels=len(levels),
            ordered=np.floor(ordered).astype(np.float64),
            final=scaled.astype(np.float64),
        )

    for positive in _positives(rules, y):
        earlier_rows, earlier_positives = np.zeros((2, len(y)), np.float32)
        seen, seen_positive = np.zeros((2, len(levels)), np.float32)
        for row, level in zip(order.tolist(), level_of[order].tolist(), strict=True):
            earlier_rows[row], earlier_positives[row] = seen[level], seen_positive[level]
            seen[level] += 1
            seen_positive[level] += positive[row]
        for prior in given.statistic_priors:
            earlier = (earlier_positives + np.float32(prior)) / (earlier_rows + 1)
            final = (seen_positive + np.float32(prior)) / (seen + 1)
            yield statistic(earlier, final[level_of], prior)
    if given.statistic_counter:
        shares = counts.astype(np.float32)[level_of] / np.float32(counts.max() + 1)
        yield statistic(shares, shares, None)


def _positives(rules: AuditParams, y: Floats) -> list[Flags]:
    """The rows that count as positive: above each class, or above the most even cut of a target."""
    if rules.n_classes:
        return [y > index for index in range(rules.n_classes - 1)]
    values, counts = np.unique(y, return_counts=True)
    below = np.cumsum(counts)
    return [y > values[np.argmax(below * (len(y) - below))]]
