"""A table is the training data as splits see it: its columns, their kinds and their bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.edges import edges_of, levels_of
from boostbench.crosscheck.audit.rules import Rules
from boostbench.crosscheck.audit.statistics import Statistic, statistics_of
from boostbench.crosscheck.audit.tally import BrokenRuleError
from boostbench.crosscheck.audit.targets import Targets
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import FeatureView

MISSING = 0  # the bin of missing values; the others count from 1
DOMINANT_SHARE = 0.7  # of the rows, for a bin to become the base bin in place of zero's


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """The user's features and, after them, a column for each statistic of a category."""

    rules: Rules
    X: Floats  # (n_rows, n_features)
    edges: list[Floats]  # of each feature's bins; its values, if it is categorical or exact
    is_categorical: Flags
    statistics: dict[int, Statistic]  # by column
    order: Integers  # in which statistics and ordered boosting take the rows

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return len(self.edges)

    @cached_property
    def bins(self) -> Integers:
        """Each value's bin, of shape (n_features, n_rows)."""
        bins = np.empty(self.X.T.shape, dtype=np.intp)
        for feature, (values, edges) in enumerate(zip(self.X.T, self.edges, strict=True)):
            if self.is_categorical[feature]:
                bin_of = {level: place for place, level in enumerate(edges.tolist(), start=1)}
                bins[feature] = [bin_of.get(value, MISSING) for value in values.tolist()]
            else:
                bins[feature] = np.where(np.isnan(values), MISSING, 1 + edges.searchsorted(values))
        return bins

    @cached_property
    def bin_values(self) -> Floats:
        """In an exact search, the value in each bin, of shape (n_features, n_bins)."""
        values = np.full((self.n_features, self.bins.max() + 1), np.nan, self.X.dtype)
        values[np.arange(self.n_features)[:, None], self.bins] = self.X.T
        return values

    @cached_property
    def n_levels(self) -> Integers:
        """The number of categories with a bin; 0 for a numeric feature."""
        return self.is_categorical * np.array([len(edges) for edges in self.edges])

    @cached_property
    def is_one_hot(self) -> Flags:
        """Which features are split by one category against the rest."""
        most = self.rules.given.max_one_hot if self.rules.categorical_method == "sorted" else np.inf
        return self.is_categorical & (self.n_levels <= most)

    @cached_property
    def is_sorted(self) -> Flags:
        """Which features are split by ranking their categories."""
        return self.is_categorical & ~self.is_one_hot

    @cached_property
    def has_missing(self) -> Flags:
        """Which features have a missing value."""
        return (self.bins == MISSING).any(axis=1)

    @cached_property
    def first_bin_is_base(self) -> Flags:
        """Whether a feature's first bin is the one that is never summed, but left over.

        That is the bin of zero, unless another holds most of the rows.
        """
        is_base = np.zeros(self.n_features, dtype=bool)
        for feature in np.flatnonzero(~self.is_categorical):
            counts = np.bincount(self.bins[feature])
            is_dominated = counts.max() / counts.sum() >= DOMINANT_SHARE
            base = counts.argmax() if is_dominated else 1 + self.edges[feature].searchsorted(0)
            is_base[feature] = base == 1 and not self.rules.given.zero_as_missing
        return is_base

    @cached_property
    def usable(self) -> Integers:
        """The features that trees may split on, and that samples of features are drawn from."""
        encoded = {statistic.feature for statistic in self.statistics.values()}
        features = [index for index in range(self.n_features) if index not in encoded]
        if self.rules.convention.prefilters_features:
            features = list(filter(self._can_make_two_leaves, features))
        return np.array(features, dtype=np.intp)

    @cached_property
    def tags(self) -> Floats:
        """A random whole number for each row. Their sums are exact, and tell sets of rows apart."""
        n_rows = len(self.X)
        return np.random.default_rng(0).integers(1, 2**52 // n_rows, n_rows).astype(np.float64)

    def columns_of(self, view: FeatureView) -> Integers:
        """The column here for each of a model's. It may hold only some statistics, in any order."""
        columns = list(range(view.n_features))
        for encoding in view.encodings:
            values = encoding.apply(self.X[:, encoding.feature])
            same = (
                column
                for column, each in self.statistics.items()
                if each.feature == encoding.feature and np.allclose(values, each.final, 1e-6, 0)
            )
            if (column := next(same, None)) is None:
                expected = f"the statistics of feature {encoding.feature} that these labels give"
                raise BrokenRuleError(None, expected, "others")
            columns.append(column)
        return np.array(columns)

    def _can_make_two_leaves(self, feature: int) -> bool:
        edges, least = self.edges[feature], self.rules.given.min_samples_leaf
        if self.is_categorical[feature] and len(edges) > 1:
            return True
        counts = np.bincount(self.bins[feature], minlength=len(edges) + 2)
        if self.rules.given.zero_as_missing:
            counts[1 + edges.searchsorted(0)] += counts[MISSING]
        below = np.cumsum(counts[1:])
        has_two_bins = len(edges) or 0 < below[-1] < len(self.X)
        return bool(has_two_bins and (np.minimum(below, len(self.X) - below) >= least).any())


def table_of(
    targets: Targets,
    X: Floats,
    categorical: Sequence[int],
    given_edges: Sequence[Floats | None] | None,
) -> Table:
    """The table that these rules make of the training data. Given edges stand in for their own."""
    rules = targets.rules
    X = X.astype(rules.convention.feature_dtype)
    if rules.given.zero_as_missing:
        X[X == 0] = np.nan
    edges, order = [], np.arange(len(X))
    if rules.given.shuffle:
        order = np.random.default_rng(rules.given.random_state).permutation(len(X))
    statistics: list[Statistic] = []
    for feature, column in enumerate(X.T):
        if feature in categorical:
            edges.append(levels_of(rules, column))
            has_many = len(np.unique(column)) > rules.given.max_one_hot
            if has_many and rules.categorical_method == "target_statistics":
                statistics += statistics_of(rules, feature, column, targets.y, order)
        elif rules.split_method != "histogram":
            edges.append(np.unique(column[~np.isnan(column)]))
        elif given_edges is not None and given_edges[feature] is not None:
            edges.append(np.asarray(given_edges[feature], np.float64))
        else:
            edges.append(edges_of(rules, column, targets.weights))
    whole_numbers = np.arange(rules.given.statistic_borders, dtype=np.float32)
    between_whole_numbers = (whole_numbers + np.float32(1 - 1e-6)).astype(np.float64)
    return Table(
        rules=rules,
        X=np.vstack([X.T, *(each.ordered.astype(X.dtype) for each in statistics)]).T,
        edges=edges + [between_whole_numbers] * len(statistics),
        is_categorical=np.isin(np.arange(len(edges) + len(statistics)), categorical),
        statistics=dict(enumerate(statistics, start=len(edges))),
        order=order,
    )
