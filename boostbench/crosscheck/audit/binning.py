"""The training data as splits see it: its columns, their kinds and their bins.

A value belongs to the first bin whose upper edge it does not exceed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from boostbench.crosscheck.audit.pcg import Pcg, row_orders
from boostbench.crosscheck.audit.result import BrokenRuleError
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.crosscheck.audit.statistics import (
    Statistic,
    check_stored,
    statistics_of,
    stored_statistic,
)
from boostbench.crosscheck.audit.targets import Targets
from boostbench.libraries.importing.sampling import PcgSampling
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import FeatureView

NEAR_ZERO = float(np.float32(1e-35))

MISSING = 0  # the bin of missing values; the others count from 1
DOMINANT_SHARE = 0.7  # of the rows, for a bin to become the base bin in place of zero's


def edges_of(rules: AuditParams, column: Floats, weights: Floats) -> Floats:
    """The upper edges of all bins but the last."""
    is_present = ~np.isnan(column)
    values, most = column[is_present].astype(np.float64), rules.given.max_bins
    match rules.convention.binning:
        case "zero_apart":
            has_own_bin = not is_present.all() and not rules.given.zero_as_missing
            values = np.nan_to_num(column) if rules.given.zero_as_missing else values
            return _zero_apart(values, most - has_own_bin, rules.given.min_samples_bin)
        case "greedy_log_sum":
            return _greedy_log_sum(np.sort(values), most - 1 - (not is_present.all()))
        case "value_cuts":
            return _value_cuts(values, weights[is_present], most)
        case "quantiles":
            return _quantiles(values, weights[is_present], most)
        case "capped_quantiles":
            return _capped_quantiles(values, weights[is_present], most)


def levels_of(rules: AuditParams, column: Floats) -> Floats:
    """The categories that get a bin, in the bins' order. The others count as missing."""
    levels, counts = np.unique(column[column >= 0], return_counts=True)
    match rules.convention.category_bins:
        case "every_code":
            return np.arange(levels.max(initial=-1) + 1)
        case "frequent":
            order = np.argsort(-counts, kind="stable")
            place, before = np.arange(len(order)), np.cumsum(counts[order]) - counts[order]
            most = min(rules.given.max_bins, len(levels) + (counts.sum() < len(column)))
            is_needed = (before < int(counts.sum() * 0.99 + 0.5)) | (place + 1 < most)
            is_common = (counts[order] >= rules.given.min_samples_bin) | (place < 2)
            return levels[order[is_needed & is_common]]
        case _:
            return levels


def midpoints(distinct: Floats) -> Floats:
    """Where one would not part its two values, the lower value stands for it."""
    with np.errstate(invalid="ignore"):
        middles = distinct[:-1] / 2 + distinct[1:] / 2
    return np.where(middles < distinct[1:], middles, distinct[:-1])


def _quantiles(values: Floats, weights: Floats, most: int) -> Floats:
    """Midpoints where each value can have a bin, and else cuts of equal weight."""
    distinct, which = np.unique(values[weights > 0], return_inverse=True)
    if len(distinct) <= most:
        return midpoints(distinct)
    below = np.cumsum(np.bincount(which, weights[weights > 0]))
    edges = []
    for share in np.linspace(0, 100, most + 1)[1:-1] / 100:
        at = int(np.argmax(below >= share * below[-1]))
        is_between = below[at] == share * below[-1]
        edges.append(midpoints(distinct[at : at + 2])[0] if is_between else distinct[at])
    return np.unique(edges)


def _capped_quantiles(values: Floats, weights: Floats, most: int) -> Floats:
    """Heavy values are cut down to a bin each. A value then joins the bin that its middle is in."""
    distinct, which = np.unique(values[weights > 0], return_inverse=True)
    between = midpoints(distinct)
    if len(distinct) <= most:
        return between
    denominators, is_heavy = np.bincount(which, weights[weights > 0]), np.zeros(len(distinct), bool)
    while True:
        n_bins, light = most - is_heavy.sum(), denominators[~is_heavy].sum()
        if not (newly := ~is_heavy & (denominators * n_bins > light)).any():
            break
        is_heavy |= newly
    widths = np.where(is_heavy, light, denominators * n_bins)
    return between[np.diff((np.cumsum(widths) - widths / 2) // light) > 0]


def _value_cuts(values: Floats, weights: Floats, most: int) -> Floats:
    """Each bin begins at a value of the data: at every one, or at those of equal weight apart."""
    firsts = np.unique(values)
    if len(firsts) > most:
        shares = np.arange(1, most) / most
        firsts = np.unique(np.quantile(values, shares, method="inverted_cdf", weights=weights))
    firsts = firsts[firsts > values.min(initial=np.inf)].astype(np.float32)
    return np.nextafter(firsts, np.float32(-np.inf)).astype(np.float64)


def _zero_apart(values: Floats, most: int, least_rows: int) -> Floats:
    """Zero has a bin, and the two signs share the others by their rows."""
    negative, positive = values[values <= -NEAR_ZERO], values[values > NEAR_ZERO]
    edges: list[float] = []
    if len(negative):
        share = int(len(negative) / (len(negative) + len(positive)) * (most - 1))
        edges += [*_equal_counts(negative, max(share, 1), least_rows), -NEAR_ZERO]
    if len(positive) and (spare := most - 1 - len(edges)) > 0:
        edges += [NEAR_ZERO, *_equal_counts(positive, spare, least_rows)]
    return np.array(edges)


def _equal_counts(values: Floats, most: int, least_rows: int) -> list[float]:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= most:
        ends = _ends_of_small_bins(counts, least_rows)
    else:
        most = max(min(most, len(values) // least_rows), 1) if least_rows else most
        ends = _ends_of_full_bins(counts, most)
    return [math.nextafter(midpoints(distinct[end : end + 2])[0], math.inf) for end in ends]


def _ends_of_small_bins(counts: Integers, least_rows: int) -> list[int]:
    ends, held = [], 0
    for index, count in enumerate(counts[:-1].tolist()):
        if (held := held + count) >= least_rows:
            ends.append(index)
            held = 0
    return ends


def _ends_of_full_bins(counts: Integers, most: int) -> list[int]:
    """A heavy value, which would fill a bin, closes one. The others share the remaining bins."""
    is_heavy = counts >= counts.sum() / most
    light_rows, light_bins = int(counts[~is_heavy].sum()), most - int(is_heavy.sum())
    target = light_rows / light_bins if light_bins else math.inf
    ends: list[int] = []
    held = 0
    for index, (heavy, next_is_heavy) in enumerate(pairwise(is_heavy.tolist())):
        held += int(counts[index])
        light_rows -= 0 if heavy else int(counts[index])
        if heavy or held >= target or (next_is_heavy and held >= max(1, target / 2)):
            ends.append(index)
            held = 0
            if not heavy:
                light_bins -= 1
                target = light_rows / light_bins if light_bins else math.inf
    return ends[: max(most - 1, 1)]


def _greedy_log_sum(values: Floats, n_borders: int) -> Floats:
    """Cut the bin that most raises the sum of the logarithms of the bins' sizes, again and again.

    Many bins tie, and then their order in a binary heap decides.
    """

    def with_best_cut(start: int, stop: int) -> tuple[float, int, int, int]:
        middle = values[(start + stop) // 2]
        best = (-math.inf, start, start, stop)
        for cut in np.searchsorted(values, middle), np.searchsorted(values, middle, "right"):
            if start < cut < stop:
                left, right, whole = (
                    math.log(n + 1e-8) for n in (cut - start, stop - cut, stop - start)
                )
                if left + right - whole > best[0]:
                    best = (left + right - whole, start, int(cut), stop)
        return best

    def rise(item: tuple[float, int, int, int], place: int) -> None:
        while place and heap[(place - 1) // 2][0] < item[0]:
            heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
        heap[place] = item

    def sink(item: tuple[float, int, int, int]) -> None:
        place = 0
        while (child := 2 * place + 1) < len(heap):
            child += child + 1 < len(heap) and heap[child][0] < heap[child + 1][0]
            if heap[child][0] < item[0]:
                break
            heap[place], place = heap[child], child
        heap[place] = item

    heap = [with_best_cut(0, len(values))] if len(values) else []
    cuts: list[int] = []
    while heap and heap[0][0] > -math.inf and len(cuts) < n_borders:
        (_, start, cut, stop), last = heap[0], heap.pop()
        if heap:
            sink(last)
        cuts.append(cut)
        for part in with_best_cut(start, cut), with_best_cut(cut, stop):
            heap.append(part)
            rise(part, len(heap) - 1)
    halves, at = values.astype(np.float32) / 2, np.array(cuts, dtype=np.intp)
    return np.unique(halves[at - 1] + halves[at]).astype(np.float64)


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """The user's features and, after them, a column for each statistic of a category."""

    rules: AuditParams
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
    def sampled_bins(self) -> Integers:
        """The bins of the rows that the edges come from."""
        rows = self.rules.details.binned_rows
        return self.bins if rows is None else self.bins[:, rows]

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
            counts = np.bincount(self.sampled_bins[feature])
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

    def reordered(self, order: Integers, y: Floats) -> "Table":
        """The same features, with the statistics of another order of the rows."""
        X, first = self.X.copy(), self.n_features - len(self.statistics)
        features = dict.fromkeys(each.feature for each in self.statistics.values())
        made = (new for at in features for new in statistics_of(self.rules, at, X[:, at], y, order))
        statistics = dict(enumerate(made, start=first))
        for column, statistic in statistics.items():
            X[:, column] = statistic.ordered
        return replace(self, X=X, statistics=statistics, order=order)

    def columns_of(self, view: FeatureView) -> Integers:
        """The column here for each of a model's. It may hold only some statistics, in any order."""
        columns = list(range(view.n_features))
        if self.rules.details.statistics is not None:
            check_stored(list(self.statistics.values()), view, self.X[:, columns])
            return np.arange(self.n_features)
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
        edges, bins = self.edges[feature], self.sampled_bins[feature]
        least = self.rules.given.min_samples_leaf * len(bins) // len(self.X)
        if self.is_categorical[feature] and len(edges) > 1:
            return True
        counts = np.bincount(bins, minlength=len(edges) + 2)
        if self.rules.given.zero_as_missing:
            counts[1 + edges.searchsorted(0)] += counts[MISSING]
        below = np.cumsum(counts[1:])
        has_two_bins = len(edges) or 0 < below[-1] < len(bins)
        return bool(has_two_bins and (np.minimum(below, len(bins) - below) >= least).any())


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
    edges = []
    order: Integers = np.arange(len(X))
    if isinstance(sampling := rules.details.sampling, PcgSampling):
        order = row_orders(Pcg([sampling.seed]), sampling, len(X))[-1]
    elif rules.given.shuffle:
        order = np.random.default_rng(rules.given.random_state).permutation(len(X))
    stored = rules.details.statistics
    statistics = [stored_statistic(rules, each, X, targets.y, order) for each in stored or ()]
    sample = slice(None) if rules.details.binned_rows is None else rules.details.binned_rows
    for feature, column in enumerate(X.T):
        has_missing_bin = rules.given.zero_as_missing or np.isnan(column[sample]).any()
        if feature not in categorical and not has_missing_bin:
            column[np.isnan(column)] = 0  # only rows outside the sample can be missing
        if feature in categorical:
            edges.append(levels_of(rules, column[sample]))
            has_many = len(np.unique(column)) > rules.given.max_one_hot
            if has_many and stored is None and rules.categorical_method == "target_statistics":
                statistics += statistics_of(rules, feature, column, targets.y, order)
        elif rules.split_method != "histogram":
            edges.append(np.unique(column[~np.isnan(column)]))
        elif given_edges is not None and given_edges[feature] is not None:
            edges.append(np.asarray(given_edges[feature], np.float64))
        else:
            edges.append(edges_of(rules, column[sample], targets.weights[sample]))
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
