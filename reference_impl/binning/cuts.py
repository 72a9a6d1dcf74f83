"""A feature's cuts say what its bins are: upper edges if it is numeric, else its categories."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from reference_impl.arrays import Floats, Integers
from reference_impl.binning import edges as rules
from reference_impl.binning.columns import Column, Tally
from reference_impl.conventions import Convention, SplitMethod

COVERED_SHARE = 0.99  # rarer categories get no bin, once the commoner ones hold this share of rows
BASE_BIN_SHARE = 0.7
_INFINITY = np.array([np.inf])


@dataclass(frozen=True)
class Cuts:
    """The bins of one feature, and how its rows fall into them."""

    edges: Floats
    is_categorical: bool
    missing_bin: int
    counts: Integers  # of each bin, and last of the missing values
    first_count_is_rest: bool = False

    def bins_of(self, values: Floats) -> Integers:
        """The bin of each value."""
        return _bins_of(values, self.edges, self.is_categorical, self.missing_bin)


@dataclass(frozen=True, kw_only=True)
class Binning:
    """How a table's features are to be cut."""

    convention: Convention
    method: SplitMethod = "exact"
    categorical: Collection[int] = ()
    max_bins: int = 255
    min_samples_bin: int = 3
    given_edges: dict[int, Sequence[float] | Floats] = field(default_factory=dict)

    def needs_every_row(self, feature: int) -> bool:
        """Whether a sample of the rows will not do."""
        return (
            self.method != "histogram" or feature in self.categorical or feature in self.given_edges
        )

    def cuts_of(self, column: Column, feature: int, weights: Floats | None) -> Cuts:
        """The cuts of one feature, from its column or a sample of that."""
        uses_weights = self.convention.binning in ("capped_quantiles", "quantiles", "value_cuts")
        tally = column.tally(weights if uses_weights and self.method == "histogram" else None)
        is_categorical = feature in self.categorical
        if is_categorical:
            edges = self._categories(tally)
        elif self.method != "histogram":
            edges = tally.values
        else:
            edges = self._edges(tally, feature)
        missing_bin = len(edges)
        if tally.n_missing and not is_categorical and self.method == "histogram":
            if self.convention.missing_values == "lowest":
                edges, missing_bin = np.append(-np.inf, edges), 0
            elif self.convention.missing_values == "highest":
                edges = np.append(edges, np.inf)
        if is_categorical:
            bins = _bins_of(tally.values, edges, True, missing_bin)
            counts = np.bincount(bins, tally.counts, len(edges) + 1).astype(np.intp)
        else:
            up_to = np.zeros(len(tally.counts) + 1, tally.counts.dtype)
            tally.counts.cumsum(out=up_to[1:])
            bounds = up_to[np.concatenate([[0], tally.values.searchsorted(edges, "right"), [-1]])]
            counts = np.subtract(bounds[1:], bounds[:-1], dtype=np.intp)
        counts[missing_bin] += tally.n_missing
        estimates = self.convention.leaf_counts == "from_hessians" and not is_categorical
        return Cuts(
            edges, is_categorical, missing_bin, counts, estimates and _base_bin(edges, counts) == 0
        )

    def _edges(self, tally: Tally, feature: int) -> Floats:
        values, rule = tally.values, self.convention.binning
        max_bins = self.max_bins
        if tally.n_missing and rule in ("zero_apart", "greedy_log_sum"):
            max_bins -= 1
        edges: Floats
        if feature in self.given_edges:
            edges = np.asarray(self.given_edges[feature], dtype=np.float64)
        elif not len(values):
            edges = values
        elif rule == "zero_apart":
            edges = rules.zero_apart(values, tally.counts, max_bins, self.min_samples_bin)
        elif rule == "greedy_log_sum":
            edges = rules.greedy_log_sum(values, tally.counts, max_bins)
        elif rule == "value_cuts":
            edges = rules.value_cuts(values, tally.masses, max_bins)
        elif rule == "quantiles":
            edges = rules.quantiles(values, tally.masses, max_bins)
        else:
            edges = rules.capped_quantiles(values, tally.masses, max_bins)
        # A finite last edge is the threshold that parts missing values from all the others.
        has_last = rule == "value_cuts" and len(edges) and len(values) and edges[-1] >= values[-1]
        return edges if has_last else np.concatenate([edges[edges < np.inf], _INFINITY])

    def _categories(self, tally: Tally) -> Floats:
        values, counts = tally.values, tally.counts
        if self.convention.category_bins == "every_code":
            return np.arange(values[-1] + 1 if len(values) else 0.0)
        if self.convention.category_bins == "seen":
            return values
        commonest = np.argsort(-counts, kind="stable")
        before, place = np.cumsum(counts[commonest]) - counts[commonest], np.arange(len(values))
        most = min(len(values) + bool(tally.n_missing), self.max_bins)
        is_wanted = (before < int(counts.sum() * np.float32(COVERED_SHARE))) | (place + 1 < most)
        is_too_rare = (counts[commonest] < self.min_samples_bin) & (place > 1)
        return values[commonest[is_wanted & ~is_too_rare]]


def _bins_of(values: Floats, edges: Floats, is_categorical: bool, missing_bin: int) -> Integers:
    if not len(edges):
        return np.full(len(values), missing_bin)
    if not is_categorical:
        bins = np.minimum(edges.searchsorted(values), len(edges) - 1)
        return np.where(np.isnan(values), missing_bin, bins)
    order = np.argsort(edges)
    bins = order[np.minimum(edges[order].searchsorted(values), len(edges) - 1)]
    return np.where(edges[bins] == values, bins, missing_bin)


def _base_bin(edges: Floats, counts: Integers) -> int:
    """The bin that LightGBM leaves out of its histograms: a dominant one, or else zero's."""
    commonest = int(counts.argmax())
    is_dominant = counts[commonest] >= BASE_BIN_SHARE * counts.sum()
    return commonest if is_dominant else int(edges.searchsorted(0.0))
