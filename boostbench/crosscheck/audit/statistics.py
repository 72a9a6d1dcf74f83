"""Ordered target statistics: each row's category, encoded from the rows that came before it.

Prokhorenkova et al. (2018), section 3.2. Prediction looks up the statistic of all the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from boostbench.crosscheck.audit.result import BrokenRuleError
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.libraries.importing.sampling import StoredStatistic
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import FeatureView


@dataclass(frozen=True, kw_only=True)
class Statistic:
    """One column that stands for a categorical feature, on a scale from 0 to its borders."""

    feature: int  # -1 for one that a model describes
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
        earlier_rows, earlier_positives = _earlier(level_of, positive, order)
        seen, seen_positive = counts.astype(np.float32), _totals(level_of, positive)
        for prior in given.statistic_priors:
            earlier = (earlier_positives + np.float32(prior)) / (earlier_rows + 1)
            final = (seen_positive + np.float32(prior)) / (seen + 1)
            yield statistic(earlier, final[level_of], prior)
    if given.statistic_counter:
        shares = counts.astype(np.float32)[level_of] / np.float32(counts.max() + 1)
        yield statistic(shares, shares, None)


def stored_statistic(
    rules: AuditParams, stored: StoredStatistic, X: Floats, y: Floats, order: Integers
) -> Statistic:
    """The column of a statistic that a model describes, which may combine several features."""
    group = np.zeros(len(X), np.intp)
    for key in stored.keys_of(X).T:
        level_of = np.unique(key, return_inverse=True)[1]
        group = np.unique(group * (level_of.max() + 1) + level_of, return_inverse=True)[1]
    sizes = _totals(group, np.ones(len(X), dtype=bool))
    if stored.counts == "rows":
        earlier = final = sizes.max(), sizes[group]
    else:
        rank = np.sum(_positives(rules, y), axis=0)
        positive = rank > stored.label if stored.counts == "above" else rank == stored.label
        earlier = _earlier(group, positive, order)
        final = sizes[group], _totals(group, positive)[group]
    ordered, scaled = (
        ((count + stored.prior[0]) / (total + stored.prior[1]) + stored.shift) * stored.scale
        for total, count in (earlier, final)
    )
    return Statistic(
        feature=-1,
        is_counter=stored.counts == "rows",
        n_levels=len(sizes),
        ordered=np.floor(ordered).astype(np.float64),
        final=scaled.astype(np.float64),
    )


def check_stored(statistics: Sequence[Statistic], view: FeatureView, X: Floats) -> None:
    """Hold the tables that a model predicts by against the statistics of all rows."""
    columns = np.asarray(view.apply(X)).T[view.n_features :]
    for index, (statistic, values) in enumerate(zip(statistics, columns, strict=True)):
        if not np.allclose(values, statistic.final, 1e-6, 1e-6):
            raise BrokenRuleError(None, f"the statistic {index} that these labels give", "another")


def _earlier(group: Integers, positive: Flags, order: Integers) -> tuple[Floats, Floats]:
    """For each row, the rows of its group that come before it, and the positive ones of them."""
    rows = order[np.argsort(group[order], kind="stable")]
    first = np.searchsorted(group[rows], group[rows])
    positives: Integers = np.cumsum(positive[rows]) - positive[rows]
    earlier = np.empty((2, len(rows)), np.float32)
    earlier[:, rows] = np.arange(len(rows)) - first, positives - positives[first]
    return earlier[0], earlier[1]


def _totals(group: Integers, positive: Flags) -> Floats:
    return np.bincount(group, positive).astype(np.float32)


def _positives(rules: AuditParams, y: Floats) -> list[Flags]:
    """The rows that count as positive: above each class, or above the most even cut of a target."""
    if rules.n_classes:
        return [y > index for index in range(rules.n_classes - 1)]
    values, counts = np.unique(y, return_counts=True)
    below = np.cumsum(counts)
    return [y > values[np.argmax(below * (len(y) - below))]]
