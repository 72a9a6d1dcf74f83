"""Ordered target statistics: Prokhorenkova et al. (2018), section 3.2.

A category stands for the mean target of its rows. Taken over all of them, that would leak each
row's own label into its features, so in training a row sees only the rows before it. Prediction
looks up the statistic of all the training rows.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reference_impl.arrays import Flags, Floats, Integers, Numbers
from reference_impl.model import Encoding
from reference_impl.parameters import BoostingParameters

# A statistic is scaled so that its whole part is its bin, and an edge lies just under the next.
JUST_UNDER_ONE = np.float32(0.999999)


@dataclass(frozen=True)
class Statistic:
    """One numeric column that stands for a categorical feature."""

    encoding: Encoding
    ordered: Floats  # each training row's value
    is_counter: bool


def earlier_sums(level_of: Integers, terms: Floats, order: Integers) -> Floats:
    """For each row, the sum of `terms` over the rows of its category that come before it."""
    grouped = order[np.argsort(level_of[order], kind="stable")]
    before = np.cumsum(terms[grouped]) - terms[grouped]
    sizes = np.bincount(level_of)
    sums = np.empty(len(terms))
    sums[grouped] = before - np.repeat(before[np.cumsum(sizes) - sizes], sizes)
    return sums


def statistics_of(
    feature: int,
    codes: Floats,
    positives: Sequence[Flags],
    order: Integers,
    params: BoostingParameters,
) -> Iterator[Statistic]:
    """(positives + prior) / (rows + 1) for each prior, and then the category's frequency."""
    levels, level_of, counts = np.unique(codes, return_inverse=True, return_counts=True)
    earlier_rows = earlier_sums(level_of, np.ones(len(codes)), order)

    def scaled(part: Numbers, whole: Numbers, prior: float) -> Floats:
        low, high = np.float32(min(prior, 0)), np.float32(max(prior, 1))
        share = (part.astype(np.float32) + np.float32(prior)) / (whole.astype(np.float32) + 1)
        in_unit_range = (share - low) / (high - low)
        return (in_unit_range * np.float32(params.statistic_borders)).astype(np.float64)

    def encoding(part: Numbers, whole: Numbers, prior: float) -> Encoding:
        *values, unseen = scaled(np.append(part, 0), np.append(whole, 0), prior).tolist()
        known = levels.astype(np.float64)
        return Encoding(feature=feature, levels=known, values=np.array(values), unseen=unseen)

    for positive in positives:
        earlier = earlier_sums(level_of, positive.astype(np.float64), order)
        for prior in params.statistic_priors:
            final = encoding(np.bincount(level_of, positive), counts, prior)
            yield Statistic(final, np.floor(scaled(earlier, earlier_rows, prior)), False)
    if params.statistic_counter:
        final = encoding(counts, np.full(len(counts), counts.max()), 0.0)
        yield Statistic(final, np.floor(final.values[level_of]), True)


def positives_of(y: Floats, n_classes: int) -> list[Flags]:
    """The target as yes or no: above each class in turn, or above its most even cut."""
    if n_classes:
        return [y > index for index in range(n_classes - 1)]
    values, counts = np.unique(y, return_counts=True)
    below = np.cumsum(counts)
    return [y > values[np.argmax(below * (len(y) - below))]]


def statistic_edges(n_borders: int) -> Floats:
    """The edges of a statistic's bins."""
    return (np.arange(n_borders, dtype=np.float32) + JUST_UNDER_ONE).astype(np.float64)


@dataclass
class ModelSizePenalty:
    """CatBoost's `model_size_reg`: a statistic not used yet scores less, as it adds a table."""

    groups: Integers  # by column: a number for each feature's statistics of one kind, or -1
    n_levels: Integers  # by column
    strength: float
    is_unused: Flags

    @classmethod
    def of(
        cls, n_features: int, statistics: Sequence[Statistic], strength: float
    ) -> "ModelSizePenalty":
        """Before the first tree."""
        groups = [2 * each.encoding.feature + each.is_counter for each in statistics]
        n_levels = [len(each.encoding.levels) for each in statistics]
        by_column = np.array([-1] * n_features + groups)
        return cls(by_column, np.array([0] * n_features + n_levels), strength, by_column >= 0)

    def factors(self) -> Floats:
        """What each column's score is multiplied by."""
        shares = self.is_unused * self.n_levels / max(1, self.n_levels.max())
        return (1 + shares) ** -self.strength

    def mark_used(self, columns: Iterable[int]) -> None:
        """These columns have been split on."""
        for column in columns:  # never in place, since a grower works on a shallow copy
            self.is_unused = self.is_unused & (self.groups != self.groups[column])
