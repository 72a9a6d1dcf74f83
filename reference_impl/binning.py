"""Binning replaces each value by a small whole number, once, before any tree is grown.

A feature's *cuts* tell what its bins are. A numeric value belongs to the first bin whose upper edge
is not below it, and a category has a bin of its own. Missing values take the bin after the last.
For exact splits, every distinct value has a bin.

Bin numbers are stored in one of three ways: *narrow*, a byte a row; *wide*, four bytes a row, for
more than 255 bins and for exact splits; or *sparse*, only the rows outside one dominant bin. The
choice depends on a feature's values and never on the format that they came in, so that sparse and
dense input give one model.
"""

import math
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from numba import prange
from scipy import sparse

from reference_impl import jit
from reference_impl.arrays import (
    Flags,
    Floats,
    Integers,
    Matrix,
    Numbers,
    Record,
    Records,
    ZerosMissing,
    aligned_zeros,
    column_of,
)
from reference_impl.conventions import Convention, SplitMethod
from reference_impl.jit import (
    StridedMatrix,
    Struct,
    count_at_most,
    even_blocks,
    index,
    signed,
    strided,
)
from reference_impl.losses import Labels
from reference_impl.model import Ensemble, FeatureView
from reference_impl.parameters import Settings
from reference_impl.quantiles import sorted_quantiles
from reference_impl.target_statistics import (
    ModelSizePenalty,
    Statistic,
    positives_of,
    statistic_edges,
    statistics_of,
)

SAMPLE_ROWS = 200_000  # bin edges are found on at most this many
ROWS_WORTH_THREADS = 20_000
DOMINANT_SHARE = 0.8  # a feature with this share of its rows in one bin may be stored sparse
# Each row pays for a loop of unpredictable length over its sparse features, so a few are no gain.
FEWEST_SPARSE = 10
MANY_COLUMNS, MOSTLY_ZERO = 100, 0.9  # a dense matrix with both is made sparse to be binned
COVERED_SHARE = 0.99  # rarer categories get no bin, once the commoner ones hold this share of rows
DEFAULT_BIN_SHARE = 0.7  # LightGBM's bound for a dominant bin
LARGEST_FLOAT = float(np.finfo(np.float64).max)
_INFINITY = np.array([np.inf])
ZERO_WIDTH = float(np.float32(1e-35))  # what lies within this of zero shares zero's bin
BLOCK_ROWS = 512
GRID_CELLS = 1024
NARROW_EDGES = 256
ROW_PADDING = 8  # bytes. Padded to a multiple of this, fewer rows straddle two cache lines

NARROW, WIDE, SPARSE = 0, 1, 2
# Narrow features lie a fixed number of histogram bins apart, which spares the hottest loop a
# look-up. It is not a power of two, or equal bins of all features would compete for one cache set.
NARROW_STRIDE = 258
FIRST_NARROW_OFFSET = 2

FEATURE_INFO = np.dtype(
    [
        ("n_bins", np.int64),  # of values; the bin after them holds the missing ones
        ("offset", np.int64),  # of its bins in a histogram
        ("first_edge", np.int64),
        ("storage", np.int64),
        ("column", np.int64),  # within its storage
        ("common_bin", np.int64),  # the bin that sparse storage leaves out
        ("missing_bin", np.int64),  # n_bins, unless missing values sort with the others
        ("is_categorical", np.bool_),
        ("is_integer", np.bool_),
        ("has_missing", np.bool_),
        ("first_count_is_rest", np.bool_),  # estimated counts: bin 0 has what the others leave
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class BinnedMatrix(Struct):
    """A matrix as bin numbers. Histograms read it by row, and partitions by column."""

    features: Records  # of FEATURE_INFO
    edges: Floats  # each bin's upper edge; its only value if splits are exact; or its category
    narrow_by_row: Integers  # (n_rows, n_narrow and some padding) uint8
    narrow_by_column: Integers
    wide_by_column: Integers  # (n_wide, n_rows) uint32
    wide_offsets: Integers
    sparse_row_starts: Integers  # CSR, of bins with their feature's offset added
    sparse_by_row: Integers
    sparse_column_starts: Integers  # CSC
    sparse_rows: Integers
    sparse_bins: Integers

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.narrow_by_row)

    def shares(self, n_threads: int) -> tuple[Integers, Integers]:
        """The features in a histogram's order, and where to cut that list among the threads.

        A thread keeps its features through every step, so that their bins stay in its cache.
        """
        order = np.argsort(self.features["offset"])
        features = self.features[order]
        n_bins = features["n_bins"]
        searching = np.where(features["is_categorical"], 4 * n_bins + 40, np.minimum(n_bins, 256))
        summing = np.where(features["storage"] == SPARSE, 10, 100)
        return order, even_blocks(searching + summing, n_threads)

    def sparse_scratch(self) -> Integers:
        """A zero for every row, or none if no feature is stored sparse."""
        has_sparse = len(self.sparse_column_starts) > 1
        return np.zeros(self.n_rows if has_sparse else 0, np.uint32)


@dataclass(frozen=True)
class TrainingSet:
    """What a booster is given to fit."""

    X: Matrix
    labels: Labels
    categorical: Sequence[int]
    earlier: Ensemble | None  # the model that a warm start goes on from


@dataclass(frozen=True, kw_only=True)
class TrainingFeatures:
    """The training rows' features, ready to be split."""

    view: FeatureView
    X: Matrix  # as the trees see it in training
    binned: BinnedMatrix
    usable: Flags  # the columns that may be split on
    order: Integers  # of the rows, for target statistics and ordered boosting
    size_penalty: ModelSizePenalty | None  # where there are target statistics


def prepare_features(data: TrainingSet, settings: Settings) -> TrainingFeatures:
    """Encode and bin X. A model that goes on training keeps the view that it has."""
    X, labels, categorical, earlier = data.X, data.labels, data.categorical, data.earlier
    params, convention = settings.params, settings.convention
    n_rows, n_features = X.shape
    dtype = convention.feature_dtype
    view = FeatureView(n_features=n_features, dtype=dtype, zero_as_missing=params.zero_as_missing)
    if earlier is not None:
        view = replace(earlier.view, encodings=())
    X_viewed = view.apply(X)

    encoded = _encoded_features(X_viewed, categorical, settings)
    order = _row_order(n_rows if encoded or params.ordered_boosting else 0, settings)
    size_penalty = None
    if statistics := _statistics(X_viewed, labels, encoded, order, settings):
        view = replace(view, encodings=tuple(each.encoding for each in statistics))
        X_viewed = view.apply(X, np.column_stack([each.ordered for each in statistics]))
        size_penalty = ModelSizePenalty.of(n_features, statistics, params.statistic_penalty)

    finder = BinFinder(
        convention=convention,
        method=settings.split_method,
        # An encoded feature is never split on, so it is given one numeric bin.
        categorical=frozenset(categorical) - set(encoded),
        max_bins=params.max_bins,
        min_samples_bin=params.min_samples_bin,
        given_edges=_given_edges(view, encoded, settings),
    )
    binned, cuts = bin_matrix(X_viewed, finder, labels.weights, settings.n_threads)
    usable = np.array([_can_split(each, settings) for each in cuts])
    usable[encoded] = False
    if earlier is not None:
        _check_same_statistics(earlier.view, view)
    elif convention.category_bins == "seen" and settings.categorical_method == "sorted":
        view = replace(view, known_levels={feature: cuts[feature].edges for feature in categorical})
    return TrainingFeatures(
        view=view, X=X_viewed, binned=binned, usable=usable, order=order, size_penalty=size_penalty
    )


def _encoded_features(X: Matrix, categorical: Sequence[int], settings: Settings) -> list[int]:
    if settings.categorical_method != "target_statistics":
        return []
    max_one_hot = settings.params.max_one_hot
    return [
        feature for feature in categorical if len(np.unique(column_of(X, feature))) > max_one_hot
    ]


def _row_order(n_rows: int, settings: Settings) -> Integers:
    if settings.params.shuffle and n_rows:
        return np.random.default_rng(settings.seed).permutation(n_rows)
    return np.arange(n_rows)


def _statistics(
    X: Matrix, labels: Labels, encoded: Sequence[int], order: Integers, settings: Settings
) -> list[Statistic]:
    positives = positives_of(labels.y, settings.n_classes) if encoded else []
    return [
        statistic
        for feature in encoded
        for statistic in statistics_of(
            feature, column_of(X, feature), positives, order, settings.params
        )
    ]


def _given_edges(
    view: FeatureView, encoded: Sequence[int], settings: Settings
) -> dict[int, Sequence[float] | Floats]:
    """The user's `bin_edges`, and those of the target statistics."""
    listed = settings.params.bin_edges
    if listed is not None and len(listed) != view.n_features:
        raise ValueError(f"bin_edges has {len(listed)} entries; X has {view.n_features} features.")
    by_feature: dict[int, Sequence[float] | Floats] = {}
    for feature, edges in enumerate([] if listed is None else listed):
        if edges is None:
            continue
        if np.ndim(edges) != 1 or np.isnan(edges).any() or (np.diff(edges) <= 0).any():
            raise ValueError(f"bin_edges[{feature}] must be a list of increasing numbers.")
        by_feature[feature] = edges
    by_feature |= dict.fromkeys(encoded, ())
    for column in range(view.n_features, len(view.sources)):
        by_feature[column] = statistic_edges(settings.params.statistic_borders)
    return by_feature


def _can_split(cuts: "Cuts", settings: Settings) -> bool:
    """Whether a feature is worth trying. Sampling draws from those that are."""
    if not settings.convention.prefilters_features:
        return True
    if cuts.is_categorical and np.count_nonzero(cuts.counts) > 1 and len(cuts.edges) > 1:
        return True
    n_left = cuts.counts if cuts.is_categorical else np.cumsum(cuts.counts)
    n_right = cuts.counts.sum() - n_left
    return bool((np.minimum(n_left, n_right) >= max(1, settings.params.min_samples_leaf)).any())


def _check_same_statistics(earlier: FeatureView, view: FeatureView) -> None:
    is_same = len(earlier.encodings) == len(view.encodings) and all(
        np.array_equal(old.values, new.values)
        for old, new in zip(earlier.encodings, view.encodings, strict=True)
    )
    if not is_same:
        raise ValueError(
            "warm_start cannot change the model's target statistics: pass the same rows, and the "
            "same settings for categories, as before."
        )


# Finding each feature's bins.


@dataclass(frozen=True)
class Cuts:
    """The bins of one feature, and how its rows fall into them."""

    edges: Floats  # upper edges if the feature is numeric, else its categories
    is_categorical: bool
    missing_bin: int
    counts: Integers  # of each bin, and last of the missing values
    first_count_is_rest: bool = False

    def bins_of(self, values: Floats) -> Integers:
        """The bin of each value."""
        return _bins_of(values, self.edges, self.is_categorical, self.missing_bin)


@dataclass(frozen=True, kw_only=True)
class BinFinder:
    """Finds each feature's cuts by the convention's rule."""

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

    def cuts_of(self, column: "Column", feature: int, weights: Floats | None) -> Cuts:
        """The cuts of one feature, from its column or a sample of that."""
        convention, is_histogram = self.convention, self.method == "histogram"
        uses_weights = convention.bins_use_weights and is_histogram
        distinct = column.value_counts(weights if uses_weights else None)
        if feature in self.categorical:
            return self._categorical_cuts(distinct)
        edges = self._edges(distinct, feature) if is_histogram else distinct.values
        missing_bin = len(edges)
        if distinct.n_missing and is_histogram:
            if convention.missing_values == "lowest":
                edges, missing_bin = np.append(-np.inf, edges), 0
            elif convention.missing_values == "highest":
                edges = np.append(edges, np.inf)
        cumulative = np.zeros(len(distinct.counts) + 1, distinct.counts.dtype)
        distinct.counts.cumsum(out=cumulative[1:])
        bin_stops = distinct.values.searchsorted(edges, "right")
        bounds = cumulative[np.concatenate([[0], bin_stops, [-1]])]
        counts = np.subtract(bounds[1:], bounds[:-1], dtype=np.intp)
        counts[missing_bin] += distinct.n_missing
        is_rest = convention.leaf_counts == "from_hessians" and _default_bin(edges, counts) == 0
        return Cuts(edges, False, missing_bin, counts, first_count_is_rest=is_rest)

    def _categorical_cuts(self, distinct: "ValueCounts") -> Cuts:
        categories = self._categories(distinct)
        missing_bin = len(categories)
        bins = _bins_of(distinct.values, categories, True, missing_bin)
        counts = np.bincount(bins, distinct.counts, missing_bin + 1).astype(np.intp)
        counts[missing_bin] += distinct.n_missing
        return Cuts(categories, True, missing_bin, counts)

    def _edges(self, distinct: "ValueCounts", feature: int) -> Floats:
        values, rule = distinct.values, self.convention.binning
        max_bins = self.max_bins
        if distinct.n_missing and self.convention.missing_costs_a_bin:
            max_bins -= 1
        edges: Floats
        if feature in self.given_edges:
            edges = np.asarray(self.given_edges[feature], dtype=np.float64)
        elif not len(values):
            edges = values
        elif rule == "zero_apart":
            edges = zero_apart(values, distinct.counts, max_bins, self.min_samples_bin)
        elif rule == "greedy_log_sum":
            edges = greedy_log_sum(values, distinct.counts, max_bins)
        elif rule == "value_cuts":
            edges = value_cuts(values, distinct.weights, max_bins)
        elif rule == "quantiles":
            edges = quantiles(values, distinct.weights, max_bins)
        else:
            edges = capped_quantiles(values, distinct.weights, max_bins)
        # A finite last edge is the threshold that parts missing values from all the others.
        has_last = rule == "value_cuts" and len(edges) and len(values) and edges[-1] >= values[-1]
        return edges if has_last else np.concatenate([edges[edges < np.inf], _INFINITY])

    def _categories(self, distinct: "ValueCounts") -> Floats:
        values, counts = distinct.values, distinct.counts
        if self.convention.category_bins == "every_code":
            return np.arange(values[-1] + 1 if len(values) else 0.0)
        if self.convention.category_bins == "seen":
            return values
        commonest = np.argsort(-counts, kind="stable")
        before, rank = np.cumsum(counts[commonest]) - counts[commonest], np.arange(len(values))
        max_bins = min(len(values) + bool(distinct.n_missing), self.max_bins)
        is_wanted = (before < int(counts.sum() * np.float32(COVERED_SHARE))) | (rank + 1 < max_bins)
        is_too_rare = (counts[commonest] < self.min_samples_bin) & (rank > 1)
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


def _default_bin(edges: Floats, counts: Integers) -> int:
    """The bin that LightGBM leaves out of its histograms: a dominant one, or else zero's."""
    commonest = int(counts.argmax())
    is_dominant = counts[commonest] >= DEFAULT_BIN_SHARE * counts.sum()
    return commonest if is_dominant else int(edges.searchsorted(0.0))


# Five ways to cut a numeric feature. Each takes the feature's distinct values, in order, with their
# counts, and returns the upper edges of all the bins but the last.


def midpoints(values: Floats) -> Floats:
    """A threshold between each two neighbours: halfway, or the lower where nothing lies between."""
    if len(values) == 2 and values[0] == -values[1] == -math.inf:
        return values[:1]
    return _between(values[:-1], values[1:])


def _between(below: Floats, above: Floats) -> Floats:
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


def quantiles(values: Floats, counts: Numbers, max_bins: int) -> Floats:
    """Bins of equal weight, or one bin a value where that is few enough."""
    if len(values) <= max_bins:
        return midpoints(values)
    levels = np.linspace(0, 100, max_bins + 1)[1:-1] / 100
    edges = np.unique(sorted_quantiles(values, counts, levels, averaged=True))
    return edges[edges < np.inf]


def capped_quantiles(values: Floats, counts: Numbers, max_bins: int) -> Floats:
    """Bins of equal weight, where no value counts for more than one bin.

    Plain quantiles lose a bin for each one that falls on the same heavy value, such as zero.
    """
    if len(values) <= max_bins:
        return midpoints(values)
    ascending = np.sort(counts)
    heaviest = ascending[::-1][:max_bins].astype(np.float64)
    rest = np.cumsum(ascending, out=ascending)[::-1][:max_bins].astype(np.float64)
    bins_left = np.arange(max_bins, 0, -1)
    n_heavy = np.argmax(heaviest * bins_left <= rest)
    firsts = np.empty(max_bins, np.int64)
    firsts = firsts[: find_firsts(counts, float(bins_left[n_heavy]), rest[n_heavy], firsts)]
    return _between(values[firsts - 1], values[firsts])


@jit.entry
def find_firsts(counts: Numbers, scale: float, bin_size: float, firsts: Integers) -> int:
    """List the first value of each bin after the first. A value is in the bin of its middle.

    Counts are multiplied by `scale` and the bin's size is not divided, so that none is rounded.
    """
    n_listed, bin_, end = 0, 0.0, 0.0
    for value in range(len(counts)):
        size = min(counts[value] * scale, bin_size)
        end += size
        middle = end - size / 2
        is_near = middle >= (bin_ + 1) * bin_size * (1 - 1e-12)  # dividing is slow
        if is_near and bin_ < min(middle // bin_size, len(firsts) - 1):
            firsts[n_listed], bin_ = value, middle // bin_size
            n_listed += 1
    return n_listed


def value_cuts(values: Floats, counts: Numbers, max_bins: int) -> Floats:
    """Each bin begins at a value of the data, and the last ends well above the greatest.

    With more values than bins XGBoost sketches the quantiles, which are exact here.
    """
    cuts = values[1:]
    if len(values) > max_bins:
        levels = np.arange(1, max_bins) / max_bins
        cuts = np.unique(sorted_quantiles(values, counts, levels, averaged=False))
        cuts = cuts[cuts > values[0]]
    greatest = np.float32(values[-1])
    cuts = np.append(cuts, greatest + (abs(greatest) + np.float32(1e-5))).astype(np.float32)
    return np.nextafter(cuts, np.float32(-np.inf)).astype(np.float64)


def zero_apart(values: Floats, counts: Numbers, max_bins: int, min_rows: int) -> Floats:
    """Zero has a bin of its own, and the two signs share the others by their counts."""
    negative, positive = values <= -ZERO_WIDTH, values > ZERO_WIDTH
    edges: list[float] = []
    if negative.any():
        share = counts[negative].sum() / counts[negative | positive].sum()
        n_bins = max(1, int(share * (max_bins - 1)))
        edges += [*_fill_bins(values[negative], counts[negative], n_bins, min_rows), -ZERO_WIDTH]
    if positive.any() and (n_bins := max_bins - 1 - len(edges)) > 0:
        edges += [ZERO_WIDTH, *_fill_bins(values[positive], counts[positive], n_bins, min_rows)]
    return np.array(edges)


def _fill_bins(values: Floats, counts: Numbers, max_bins: int, min_rows: int) -> list[float]:
    """Fill bins from below. A value that would fill one by itself, a heavy one, closes its bin."""
    n_rows, sizes = int(counts.sum()), counts.tolist()
    is_heavy, target = [False] * len(sizes), float(min_rows)
    n_light_bins = n_light_rows = 0
    if is_crowded := len(values) > max_bins:
        max_bins = max(1, min(max_bins, n_rows // min_rows))
        heavy = counts >= n_rows / max_bins
        is_heavy, n_light_bins = heavy.tolist(), max_bins - int(heavy.sum())
        n_light_rows = int(counts[~heavy].sum())
        target = n_light_rows / n_light_bins if n_light_bins else math.inf
    closed: list[int] = []
    n_held = 0
    for position, size in enumerate(sizes[:-1]):
        n_held += size
        if not is_heavy[position]:
            n_light_rows -= size
        closes_early = is_heavy[position + 1] and n_held >= max(1, target / 2)
        if is_heavy[position] or n_held >= target or closes_early:
            closed.append(position)
            n_held = 0
            if len(closed) >= max_bins - 1:
                break
            if is_crowded and not is_heavy[position]:
                n_light_bins -= 1
                target = n_light_rows / n_light_bins if n_light_bins else math.inf
    return list(np.nextafter(midpoints(values)[closed], np.inf))


def greedy_log_sum(values: Floats, counts: Numbers, max_bins: int) -> Floats:
    """Halve, again and again, the bin whose halving most raises the sum of the bins' log sizes."""
    starts = np.concatenate([[0], np.cumsum(counts)])

    def best_cut(first: int, stop: int) -> _Cut:
        """The bin of `values[first:stop]`, cut at either end of the run at its middle."""
        middle = starts[first] + (starts[stop] - starts[first]) // 2
        run = int(np.searchsorted(starts, middle, side="right")) - 1
        cuts = [(score(first, split, stop), first, split, stop) for split in (run, run + 1)]
        return max(cuts, key=lambda cut: cut[0])

    def score(first: int, split: int, stop: int) -> float:
        if not first < split < stop:
            return -math.inf
        left, right = starts[split] - starts[first], starts[stop] - starts[split]
        return math.log(left + 1e-8) + math.log(right + 1e-8) - math.log(left + right + 1e-8)

    heap, taken = [best_cut(0, len(values))], []
    while len(heap) < max_bins and heap[0][0] > -math.inf:
        _, first, split, stop = _pop(heap)
        taken.append(split)
        _push(heap, best_cut(first, split))
        _push(heap, best_cut(split, stop))
    halves, above = values.astype(np.float32) / 2, np.array(taken, dtype=np.intp)
    return np.unique(halves[above - 1] + halves[above]).astype(np.float64)


_Cut = tuple[float, int, int, int]  # its score, then the bin's first value, the cut, the bin's end

# Bins of equal size tie all the time, so which are halved depends on the heap's exact moves.
# `heapq` makes other ones than CatBoost's heap does.


def _push(heap: list[_Cut], cut: _Cut) -> None:
    position = len(heap)
    heap.append(cut)
    while position and heap[parent := (position - 1) // 2][0] < cut[0]:
        heap[position], position = heap[parent], parent
    heap[position] = cut


def _pop(heap: list[_Cut]) -> _Cut:
    best, moved, position = heap[0], heap.pop(), 0
    while (child := 2 * position + 1) < len(heap):
        if child + 1 < len(heap) and heap[child][0] < heap[child + 1][0]:
            child += 1
        if heap[child][0] < moved[0]:
            break
        heap[position], position = heap[child], child
    if heap:
        heap[position] = moved
    return best


# Reading one feature's values, alike from a dense or a sparse matrix.


def sparse_if_mostly_zero(X: Matrix) -> Matrix:
    """A wide table of mostly zeros, made sparse. Stored by row, each column is slow to read."""
    if not isinstance(X, np.ndarray) or X.shape[1] < MANY_COLUMNS or not X.flags.c_contiguous:
        return X
    if np.mean(X[:: max(1, len(X) // 100)] == 0) < MOSTLY_ZERO:
        return X
    starts = np.zeros(X.shape[1] + 1, np.int64)
    count_nonzero(strided(X), starts[1:], len(X))
    starts = starts.cumsum()
    rows, values = np.empty(starts[-1], np.int64), np.empty(starts[-1], X.dtype)
    gather_nonzero(strided(X), starts[:-1].copy(), rows, values, len(X))
    return sparse.csc_array((values, rows, starts), X.shape)


@dataclass(frozen=True)
class Column:
    """The stored values of one feature. In a sparse column, all other rows hold `background`."""

    values: Floats
    n_rows: int
    rows: Integers | None = None
    background: float = 0.0

    @classmethod
    def of(cls, X: Matrix, feature: int) -> "Column":
        """A column of X, which if sparse is in canonical column format."""
        if isinstance(X, np.ndarray):
            return cls(X[:, feature], len(X))
        stored = slice(X.indptr[feature], X.indptr[feature + 1])
        values, rows = X.data[stored], X.indices[stored]
        background = np.nan if isinstance(X, ZerosMissing) else 0.0
        if not values.all():
            values, rows = values[values != 0], rows[values != 0]
        return cls(values, X.shape[0], rows, background)

    def dense(self) -> Floats:
        """A value for every row."""
        if self.rows is None:
            return self.values
        values = np.full(self.n_rows, self.background, self.values.dtype)
        values[self.rows] = self.values
        return values

    def value_counts(self, row_weights: Floats | None = None) -> "ValueCounts":
        """The distinct values, and how many rows hold each."""
        n_absent = self.n_rows - len(self.values)
        if n_absent:  # one value stands in for all the rows that are not stored
            values, counts = _count(np.concatenate([self.values, [self.background]]))
            counts[values.searchsorted(self.background)] += n_absent - 1
        else:
            values, counts = _count(self.values)
        weights: Numbers = counts
        if row_weights is not None:
            weights = np.bincount(values.searchsorted(self.dense()), row_weights, len(values))
        has_missing = len(values) > 0 and values[-1] != values[-1]
        n_known = len(values) - int(has_missing)
        known = np.add(values[:n_known], 0.0, dtype=np.float64)  # -0.0 becomes 0.0
        return ValueCounts(known, counts[:n_known], weights[:n_known], int(counts[n_known:].sum()))


@dataclass(frozen=True)
class ValueCounts:
    """A feature's distinct values in order, with their rows' number and weight."""

    values: Floats
    counts: Integers
    weights: Numbers
    n_missing: int


def _count(values: Floats) -> tuple[Floats, Integers]:
    """`np.unique` with counts, in half its time on a short column."""
    ordered = np.sort(values)
    begins = np.empty(len(ordered) + 1, dtype=bool)
    begins[0] = begins[-1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:-1])
    begins[ordered.searchsorted(ordered.dtype.type(np.nan)) + 1 : -1] = False
    starts = begins.nonzero()[0]
    return ordered[begins[:-1]], np.subtract(starts[1:], starts[:-1], dtype=np.int32)


# Storing the bin numbers.


def bin_matrix(
    X: Matrix, finder: BinFinder, weights: Floats | None = None, n_threads: int = 1
) -> tuple[BinnedMatrix, list[Cuts]]:
    """X as bin numbers, and each feature's cuts. A sparse X must be in canonical column format."""
    X = sparse_if_mostly_zero(X)
    cuts = _find_cuts(X, finder, weights, n_threads)
    features, n_rows = _lay_out(cuts, finder), X.shape[0]
    narrow = np.flatnonzero(features["storage"] == NARROW)
    wide = np.flatnonzero(features["storage"] == WIDE)
    binned = BinnedMatrix(
        features,
        np.concatenate([each.edges for each in cuts]),
        aligned_zeros((n_rows, ROW_PADDING * math.ceil(len(narrow) / ROW_PADDING)), np.uint8),
        np.empty((len(narrow), n_rows), np.uint8),
        np.empty((len(wide), n_rows), np.uint32),
        features["offset"][wide].astype(np.uint32),
        *_store_sparse(X, cuts, features),
    )
    _store_narrow(X, cuts, binned, narrow)
    for feature, column in zip(wide.tolist(), binned.wide_by_column, strict=True):
        column[:] = cuts[feature].bins_of(Column.of(X, feature).dense())
        features["has_missing"][feature] = np.any(column == len(cuts[feature].edges))
    features["first_count_is_rest"] &= features["has_missing"]
    return binned, cuts


def _find_cuts(X: Matrix, finder: BinFinder, weights: Floats | None, n_threads: int) -> list[Cuts]:
    n_rows, n_features = X.shape
    sample, sample_weights = X, weights
    if n_rows > SAMPLE_ROWS and finder.method == "histogram":
        rows = np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE_ROWS, replace=False))
        sample, sample_weights = X[rows], None if weights is None else weights[rows]

    def cuts_of(feature: int) -> Cuts:
        if finder.needs_every_row(feature):
            return finder.cuts_of(Column.of(X, feature), feature, weights)
        return finder.cuts_of(Column.of(sample, feature), feature, sample_weights)

    if n_threads == 1 or n_rows < ROWS_WORTH_THREADS:
        return list(map(cuts_of, range(n_features)))
    # This thread takes a share too, since each new one keeps the memory that it has used.
    n_own = n_features // n_threads
    with ThreadPoolExecutor(n_threads - 1) as pool:
        others = pool.map(cuts_of, range(n_own, n_features))
        return [*map(cuts_of, range(n_own)), *others]


def _lay_out(cuts: Sequence[Cuts], finder: BinFinder) -> Records:
    """Choose each feature's storage, and its place in a histogram."""
    features = np.zeros(len(cuts), FEATURE_INFO)
    features["n_bins"] = n_bins = np.array([len(each.edges) for each in cuts])
    features["first_edge"] = np.cumsum(n_bins) - n_bins
    features["common_bin"] = [each.counts.argmax() for each in cuts]
    for name in ("missing_bin", "is_categorical", "first_count_is_rest"):
        features[name] = [getattr(each, name) for each in cuts]
    counts = np.concatenate([each.counts for each in cuts])
    starts = np.cumsum(n_bins + 1) - n_bins - 1
    n_rows = np.add.reduceat(counts, starts)
    is_sparse = counts[starts + features["common_bin"]] >= DOMINANT_SHARE * n_rows
    is_sparse &= is_sparse.sum() >= FEWEST_SPARSE and finder.method != "adaptive"
    is_narrow = ~is_sparse & (n_bins < NARROW_EDGES) & (finder.method == "histogram")
    features["storage"] = np.where(is_sparse, SPARSE, np.where(is_narrow, NARROW, WIDE))
    if finder.method == "adaptive":
        features["is_integer"] = [np.all(each.edges == np.floor(each.edges)) for each in cuts]
    for storage in (NARROW, WIDE, SPARSE):
        stored = features["storage"] == storage
        features["column"][stored] = np.arange(stored.sum())
    by_storage = np.argsort(features["storage"], kind="stable")
    sizes = np.where(is_narrow, NARROW_STRIDE, n_bins + 1)[by_storage]
    features["offset"][by_storage] = FIRST_NARROW_OFFSET + np.cumsum(sizes) - sizes
    return features


def _store_narrow(X: Matrix, cuts: Sequence[Cuts], binned: BinnedMatrix, narrow: Integers) -> None:
    has_missing: Flags = np.zeros(len(narrow), dtype=bool)
    if isinstance(X, np.ndarray):
        bin_narrow(strided(X), binned, EdgeSearch.of(cuts, narrow), has_missing)
    else:
        for column, feature in enumerate(narrow):
            binned.narrow_by_column[column] = cuts[feature].bins_of(Column.of(X, feature).dense())
            has_missing[column] = np.any(
                binned.narrow_by_column[column] == len(cuts[feature].edges)
            )
        binned.narrow_by_row[:, : len(narrow)] = binned.narrow_by_column.T
    sorts_missing = binned.features["missing_bin"] < binned.features["n_bins"]
    binned.features["has_missing"][narrow] = has_missing & ~sorts_missing[narrow]


def _store_sparse(
    X: Matrix, cuts: Sequence[Cuts], features: Records
) -> tuple[Integers, Integers, Integers, Integers, Integers]:
    """The rows outside their feature's common bin: first by row, and then by column."""
    stored = np.flatnonzero(features["storage"] == SPARSE)
    all_rows: list[Integers] = [np.empty(0, np.uint32)]
    all_bins = all_rows.copy()
    common_bins = features["common_bin"][stored]
    for feature, common_bin in zip(stored.tolist(), common_bins.tolist(), strict=True):
        rows, bins = _uncommon(Column.of(X, feature), cuts[feature], common_bin)
        all_rows.append(rows)
        all_bins.append(bins)
    rows, bins = (np.concatenate(each).astype(np.uint32) for each in (all_rows, all_bins))
    starts = np.cumsum([len(each) for each in all_rows])
    owners, n_bins = np.repeat(stored, np.diff(starts)), features["n_bins"]
    features["has_missing"][stored] = common_bins == n_bins[stored]
    features["has_missing"][owners[bins == n_bins[owners]]] = True
    histogram_bins = bins + features["offset"][owners].astype(np.uint32)
    n_rows = X.shape[0] if len(stored) else 0
    by_row = sparse.csc_array((histogram_bins, rows, starts), shape=(n_rows, len(stored))).tocsr()
    return by_row.indptr.astype(np.uint64), by_row.data, starts.astype(np.uint64), rows, bins


def _uncommon(column: Column, cuts: Cuts, common_bin: int) -> tuple[Integers, Integers]:
    """The rows whose bin is not the common one, and their bins."""
    rows, values = column.rows, column.values
    if rows is None:
        rows = np.flatnonzero(values != 0)
        values = values[rows]
    bins = cuts.bins_of(np.concatenate([values, [column.background]]))
    if bins[-1] != common_bin:
        rows, bins = np.arange(column.n_rows), cuts.bins_of(column.dense())
    (kept,) = (bins != common_bin).nonzero()
    return rows[kept], bins[kept]


@dataclass(frozen=True, eq=False)
class EdgeSearch(Struct):
    """What finds the bins of the narrow features' values. Each array has a row a feature.

    A value's *rank* is the number of edges below it. An even grid over the edges gives the least
    rank in each of its cells, which leaves only the edges in one cell to be searched.
    """

    features: Integers
    edges: Floats  # sorted, and padded with infinity
    bin_of_rank: Integers
    grids: Floats  # the first edge, and the cells to a unit
    least_ranks: Integers
    most_in_cell: Integers

    @classmethod
    def of(cls, cuts: Sequence[Cuts], narrow: Integers) -> "EdgeSearch":
        """For these features."""
        edges = np.full((len(narrow), 2 * NARROW_EDGES), np.inf)
        bin_of_rank = np.zeros((len(narrow), NARROW_EDGES), np.uint8)
        for column, feature in enumerate(narrow):
            order = np.argsort(cuts[feature].edges, kind="stable")
            edges[column, : len(order)] = cuts[feature].edges[order]
            bin_of_rank[column] = len(order) - (not cuts[feature].is_categorical)
            bin_of_rank[column, : len(order)] = order
        least_ranks = np.empty((len(narrow), GRID_CELLS), np.uint8)
        grids, most_in_cell = np.zeros((len(narrow), 2)), np.zeros(len(narrow), np.int64)
        search = cls(narrow, edges, bin_of_rank, grids, least_ranks, most_in_cell)
        lay_grids(search)
        return search


@jit.inlined
def cell_of(value: float, origin: float, density: float) -> int:
    """It never falls as the value rises. NaN is in the first cell."""
    place = (float(value) - float(origin)) * float(density)
    place = place if place > 0 else 0.0
    return index(np.int32(place if place < GRID_CELLS - 1 else GRID_CELLS - 1))


@jit.entry
def lay_grids(search: EdgeSearch) -> None:
    """Fill in the grids, and what their cells hold."""
    for column in range(len(search.features)):
        edges = search.edges[column]
        n_edges = count_at_most(edges, LARGEST_FLOAT)
        origin, density = 0.0, 0.0
        if n_edges > 1 and edges[0] > -LARGEST_FLOAT:
            origin, density = edges[0], GRID_CELLS / (edges[n_edges - 1] - edges[0])
        search.grids[column, 0], search.grids[column, 1] = origin, density
        rank = 0
        for cell in range(GRID_CELLS):
            search.least_ranks[column, cell] = least = rank
            while rank < n_edges and cell_of(edges[rank], origin, density) == cell:
                rank += 1
            search.most_in_cell[column] = max(search.most_in_cell[column], rank - least)


@jit.kernel
def bin_values(
    values: Floats, step: int, search: EdgeSearch, column: int, info: Record, out: Integers
) -> bool:
    """Bin every `step`th value, and return whether any was missing."""
    edges, least_ranks = search.edges[column], search.least_ranks[column]
    origin, density = search.grids[column, 0], search.grids[column, 1]
    for row in range(index(len(out))):
        out[row] = least_ranks[cell_of(values[row * index(step)], origin, density)]
    # A search of two bits a pass, so that no row waits for its own last step.
    quarter = NARROW_EDGES // 4
    while quarter:
        if quarter <= search.most_in_cell[column]:
            low, middle, high = (
                edges[quarter - 1 :],
                edges[2 * quarter - 1 :],
                edges[3 * quarter - 1 :],
            )
            for row in range(index(len(out))):
                value, rank = values[row * index(step)], out[row]
                n_below = signed(low[rank] < value) + (middle[rank] < value) + (high[rank] < value)
                out[row] = rank + quarter * n_below
        quarter //= 4
    bin_of_rank, any_missing = search.bin_of_rank[column], False
    is_categorical, missing_bin = info["is_categorical"], info["missing_bin"]
    for row in range(index(len(out))):
        value, rank = values[row * index(step)], out[row]
        is_missing = (value != value) | (is_categorical & (edges[rank] != value))
        out[row] = missing_bin if is_missing else bin_of_rank[rank]
        any_missing |= is_missing
    return any_missing


@jit.kernel
def bin_block(
    X: StridedMatrix, binned: BinnedMatrix, search: EdgeSearch, has_missing: Flags, start: int
) -> None:
    """Bin a block of rows, small enough to stay in the cache, for all the narrow features."""
    stop = min(start + BLOCK_ROWS, len(binned.narrow_by_row))
    for column, feature in enumerate(search.features):
        values = X.flat[start * X.row_step + feature * X.column_step :]
        out, by_row = binned.narrow_by_column[column, start:stop], binned.narrow_by_row[start:stop]
        if bin_values(values, X.row_step, search, column, binned.features[feature], out):
            has_missing[column] = True
        for row in range(index(len(out))):
            by_row[row, index(column)] = out[row]


@jit.parallel_entry
def bin_narrow(
    X: StridedMatrix, binned: BinnedMatrix, search: EdgeSearch, has_missing: Flags
) -> None:
    """Fill both layouts of the narrow features."""
    for block in prange((len(binned.narrow_by_row) + BLOCK_ROWS - 1) // BLOCK_ROWS):
        bin_block(X, binned, search, has_missing, signed(block) * BLOCK_ROWS)


@jit.entry
def count_nonzero(X: StridedMatrix, counts: Integers, n_rows: int) -> None:
    """Count each column's values other than zero, in a table that is stored by row."""
    for row in range(n_rows):
        values = X.flat[row * X.row_step :]
        for column in range(len(counts)):
            counts[column] += values[column] != 0


@jit.entry
def gather_nonzero(
    X: StridedMatrix, ends: Integers, rows: Integers, stored: Floats, n_rows: int
) -> None:
    """Copy those values column by column. `ends` comes as where each column starts."""
    for row in range(n_rows):
        values = X.flat[row * X.row_step :]
        for column in range(len(ends)):
            if values[column] != 0:
                rows[ends[column]], stored[ends[column]] = row, values[column]
                ends[column] += 1
