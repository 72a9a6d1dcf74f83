"""Storing a table's bin numbers in the layouts that the kernels read.

How a feature is stored depends on its values and never on the format that they came in, so that
sparse and dense input give one model.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

from reference_impl.arrays import Flags, Floats, Integers, Matrix, as_table
from reference_impl.binning.columns import Column, by_column_if_mostly_zero
from reference_impl.binning.cuts import Binning, Cuts
from reference_impl.kernels.binning import NARROW_EDGES, bin_narrow
from reference_impl.kernels.layout import (
    FEATURE,
    FIRST_NARROW_CELL,
    NARROW,
    NARROW_STRIDE,
    SPARSE,
    WIDE,
    Bins,
    Records,
)

SAMPLE_ROWS = 200_000
ROWS_WORTH_THREADS = 20_000
DOMINANT_SHARE = 0.8
# Each row pays for a loop of unpredictable length over its sparse features, so a few are no gain.
FEWEST_SPARSE = 10


def bin_table(
    X: Matrix, binning: Binning, weights: Floats | None = None, n_threads: int = 1
) -> tuple[Bins, list[Cuts]]:
    """X as bin numbers, and each feature's cuts. A sparse X must be in canonical column format."""
    X = by_column_if_mostly_zero(X)
    cuts = _find_cuts(X, binning, weights, n_threads)
    features, n_rows = _lay_out(cuts, binning), X.shape[0]
    narrow, wide, sparse_ = (
        np.flatnonzero(features["storage"] == s) for s in (NARROW, WIDE, SPARSE)
    )
    bins = Bins(
        features,
        np.concatenate([each.edges for each in cuts]),
        np.empty((n_rows, len(narrow)), np.uint8),
        np.empty((len(narrow), n_rows), np.uint8),
        np.empty((len(wide), n_rows), np.uint32),
        features["first_cell"][wide].astype(np.uint32),
        *_store_sparse(X, cuts, features, sparse_),
    )
    _store_narrow(X, cuts, bins, narrow)
    for at, column in zip(wide.tolist(), bins.wide_by_column, strict=True):
        column[:] = cuts[at].bins_of(Column.of(X, at).dense())
        features["has_missing"][at] = np.any(column == len(cuts[at].edges))
    features["missing_alone"] = features["has_missing"]
    features["first_count_is_rest"] &= features["has_missing"]
    return bins, cuts


def _find_cuts(X: Matrix, binning: Binning, weights: Floats | None, n_threads: int) -> list[Cuts]:
    (n_rows, n_features), sample, sample_weights = X.shape, X, weights
    if n_rows > SAMPLE_ROWS and binning.method == "histogram":
        rows = np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE_ROWS, replace=False))
        sample, sample_weights = X[rows], None if weights is None else weights[rows]

    def cuts_of(feature: int) -> Cuts:
        if binning.needs_every_row(feature):
            return binning.cuts_of(Column.of(X, feature), feature, weights)
        return binning.cuts_of(Column.of(sample, feature), feature, sample_weights)

    if n_threads == 1 or n_rows < ROWS_WORTH_THREADS:
        return list(map(cuts_of, range(n_features)))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(cuts_of, range(n_features)))


def _lay_out(cuts: Sequence[Cuts], binning: Binning) -> Records:
    """Choose each feature's storage, and its place among a histogram's cells."""
    features = np.zeros(len(cuts), FEATURE)
    features["n_bins"] = n_bins = np.array([len(each.edges) for each in cuts])
    features["first_edge"] = np.cumsum(n_bins) - n_bins
    features["common_bin"] = [each.counts.argmax() for each in cuts]
    for name in ("missing_bin", "is_categorical", "first_count_is_rest"):
        features[name] = [getattr(each, name) for each in cuts]
    counts, firsts = (
        np.concatenate([each.counts for each in cuts]),
        np.cumsum(n_bins + 1) - n_bins - 1,
    )
    is_sparse = counts[firsts + features["common_bin"]] >= DOMINANT_SHARE * np.add.reduceat(
        counts, firsts
    )
    is_sparse &= is_sparse.sum() >= FEWEST_SPARSE and binning.method != "adaptive"
    is_narrow = ~is_sparse & (n_bins < NARROW_EDGES) & (binning.method == "histogram")
    features["storage"] = np.where(is_sparse, SPARSE, np.where(is_narrow, NARROW, WIDE))
    if binning.method == "adaptive":
        features["is_integer"] = [np.all(each.edges == np.floor(each.edges)) for each in cuts]
    for storage in (NARROW, WIDE, SPARSE):
        stored = features["storage"] == storage
        features["column"][stored] = np.arange(stored.sum())
    by_storage = np.argsort(features["storage"], kind="stable")
    sizes = np.where(is_narrow, NARROW_STRIDE, n_bins + 1)[by_storage]
    features["first_cell"][by_storage] = FIRST_NARROW_CELL + np.cumsum(sizes) - sizes
    return features


def _store_narrow(X: Matrix, cuts: Sequence[Cuts], bins: Bins, narrow: Integers) -> None:
    has_missing: Flags = np.zeros(len(narrow), dtype=bool)
    if isinstance(X, np.ndarray):
        # The kernel finds a value's rank among the sorted edges, and looks its bin up from that.
        edges = np.full((len(narrow), NARROW_EDGES), np.inf)
        bin_of_rank = np.zeros((len(narrow), NARROW_EDGES), np.uint8)
        for column, at in enumerate(narrow):
            order = np.argsort(cuts[at].edges, kind="stable")
            edges[column, : len(order)] = cuts[at].edges[order]
            bin_of_rank[column] = len(order) - (not cuts[at].is_categorical)
            bin_of_rank[column, : len(order)] = order
        bin_narrow(as_table(X), bins, narrow, edges, bin_of_rank, has_missing)
    else:
        for column, at in enumerate(narrow):
            bins.narrow_by_column[column] = cuts[at].bins_of(Column.of(X, at).dense())
            has_missing[column] = np.any(bins.narrow_by_column[column] == len(cuts[at].edges))
        bins.narrow_by_row[:] = bins.narrow_by_column.T
    sorts_missing = bins.features["missing_bin"] < bins.features["n_bins"]
    bins.features["has_missing"][narrow] = has_missing & ~sorts_missing[narrow]


def _store_sparse(
    X: Matrix, cuts: Sequence[Cuts], features: Records, stored: Integers
) -> tuple[Integers, Integers, Integers, Integers, Integers]:
    """The rows outside their feature's common bin: by row as cells, and by column as bins."""
    all_rows: list[Integers] = [np.empty(0, np.uint32)]
    all_bins = all_rows.copy()
    for at, common_bin in zip(
        stored.tolist(), features["common_bin"][stored].tolist(), strict=True
    ):
        rows, bins = _uncommon(Column.of(X, at), cuts[at], common_bin)
        all_rows.append(rows)
        all_bins.append(bins)
    rows, bins = (np.concatenate(each).astype(np.uint32) for each in (all_rows, all_bins))
    starts = np.cumsum([len(each) for each in all_rows])
    owners, n_bins = np.repeat(stored, np.diff(starts)), features["n_bins"]
    features["has_missing"][stored] = features["common_bin"][stored] == n_bins[stored]
    features["has_missing"][owners[bins == n_bins[owners]]] = True
    cells = bins + features["first_cell"][owners].astype(np.uint32)
    n_rows = X.shape[0] if len(stored) else 0
    by_row = sparse.csc_array((cells, rows, starts), shape=(n_rows, len(stored))).tocsr()
    return by_row.indptr.astype(np.uint64), by_row.data, starts.astype(np.uint64), rows, bins


def _uncommon(column: Column, cuts: Cuts, common_bin: int) -> tuple[Integers, Integers]:
    """The rows whose bin is not the common one, and their bins."""
    rows = np.flatnonzero(column.values != 0) if column.rows is None else column.rows
    values = column.values[rows] if column.rows is None else column.values
    bins = cuts.bins_of(np.concatenate([values, [column.background]]))
    if bins[-1] != common_bin:
        rows, bins = np.arange(column.n_rows), cuts.bins_of(column.dense())
    (kept,) = (bins != common_bin).nonzero()
    return rows[kept], bins[kept]
