"""The memory that growing a tree needs, allocated once a fit. The kernels allocate nothing."""

import numpy as np

from reference_impl.arrays import Floats, Integers
from reference_impl.kernels.layout import (
    NODE,
    SPARSE,
    SPLIT,
    Bins,
    Gathering,
    Partition,
    Pool,
    Records,
    Rules,
    Sapling,
    Search,
)

KEPT_HISTOGRAM_BYTES = 256 * 2**20  # beyond this, a leaf's children are both built from their rows
MOST_CHUNKS = 16
CACHE_LINE = 64
RUN_CELLS = 256
THREADS_APART = 512  # numbers between two threads' scratch, so that neither prefetches the other's


def new_sapling(bins: Bins, rules: Rules, n_rows: int, n_lanes: int) -> Sapling:
    """Room for the largest tree that the rules allow. Pages that no node uses are never touched."""
    n_nodes, features = 2 * rules.max_leaves - 1, bins.features
    most_categories = features["n_bins"][features["is_categorical"]].max(initial=1)
    return Sapling(
        nodes=np.zeros(n_nodes, NODE),
        splits=np.zeros(n_nodes, SPLIT),
        sums=np.zeros((n_nodes, n_lanes)),
        left_sums=np.zeros((n_nodes, n_lanes)),
        members=np.zeros((n_nodes, most_categories), np.uint32),
        usable=np.zeros((n_nodes, len(features)), dtype=bool),
        waiting=np.zeros(rules.max_leaves, np.int64),
        rows=np.empty(0, np.uint32),
        spare_rows=np.empty(n_rows, np.uint32),
        single=np.empty((0, 0), np.float32),
        double=np.empty((0, 0), np.float64),
    )


def new_search(bins: Bins, rules: Rules, n_lanes: int) -> Search:
    """Room for a split search, with the features shared out evenly by their bins."""
    n_features, n_bins, n_threads = len(bins.features), bins.features["n_bins"], rules.n_threads
    n_candidates = 2 * int(n_bins.max()) + THREADS_APART
    # A categorical feature's levels are ranked as well as scanned.
    work = np.where(bins.features["is_categorical"], 10 * n_bins + 40, np.minimum(n_bins, 256) + 8)
    return Search(
        tried=np.zeros(n_features, dtype=bool),
        splits=np.zeros(n_features, SPLIT),
        left_sums=np.zeros((n_features, n_lanes)),
        members=np.zeros(len(bins.edges) + 1, np.uint32),
        blocks=_even_blocks(work + 60 * rules.is_exact, n_threads),
        sides=np.zeros((n_threads, n_candidates, n_lanes)),
        cuts=np.zeros((n_threads, n_candidates), np.int64),
        keys=np.zeros((n_threads, n_candidates)),
        ranking=np.zeros((n_threads, n_candidates), np.int64),
    )


def new_partition(bins: Bins, rules: Rules, n_rows: int) -> Partition:
    """Room for splitting a node's rows."""
    return Partition(
        goes_left=np.zeros(bins.features["n_bins"].max() + 1, np.uint8),
        column=_by_row_if_sparse(bins, n_rows),
        n_left=np.zeros(rules.n_threads, np.int64),
    )


def new_pool(bins: Bins, rules: Rules, n_slots: int, n_lanes: int, may_evict: bool = True) -> Pool:
    """Room for that many histograms, or for as many as are worth keeping, and two to lend."""
    features = bins.features
    n_cells = int((features["first_cell"] + features["n_bins"]).max()) + 1
    if may_evict:
        n_slots = min(n_slots, KEPT_HISTOGRAM_BYTES // (8 * n_cells * n_lanes))
    sparse = features[features["storage"] == SPARSE]
    offsets = np.column_stack([0 * sparse["n_bins"], sparse["n_bins"] + 1, sparse["common_bin"]])
    runs = _runs_of(features, sparse["first_cell"])
    return Pool(
        histograms=_aligned_cells(n_slots + 2, n_cells, n_lanes),
        taken=np.zeros(n_slots + 2, dtype=bool),
        partials=_aligned_cells(MOST_CHUNKS - 1, n_cells, n_lanes),
        runs=runs,
        blocks=_even_blocks(runs[:, 1] - runs[:, 0], rules.n_threads),
        sparse=sparse["first_cell"][:, None] + offsets,
        n_used_cells=int(features["n_bins"].sum()) + len(features),
        cells_per_row=len(features)
        - len(sparse)
        + len(bins.sparse_cells) / len(bins.narrow_by_row),
    )


def new_gathering(bins: Bins, rules: Rules, n_rows: int, n_lanes: int) -> Gathering:
    """Room for exact or adaptive splits."""
    n_threads, n_values = rules.n_threads, int(bins.features["n_bins"].max()) + THREADS_APART
    n_ranges = 2 * rules.max_leaves - 1 if rules.root_bins else 0
    return Gathering(
        by_value=_aligned_cells(n_threads, n_values, n_lanes),
        seen=np.zeros((n_threads, n_values // 64 + THREADS_APART), np.uint64),
        cells=_aligned_cells(n_threads, n_values, n_lanes),
        lowest=np.zeros((n_threads, n_values)),
        highest=np.zeros((n_threads, n_values)),
        copies=_by_row_if_sparse(bins, n_rows),
        ranges=np.zeros((n_ranges, len(bins.features), 3)),
    )


def _runs_of(features: Records, first_sparse_cells: Integers) -> Integers:
    """Features that lie side by side are cleared and subtracted together, some cells at a time."""
    features = features[np.argsort(features["first_cell"])]
    firsts, ends = features["first_cell"], features["first_cell"] + features["n_bins"] + 1
    breaks = (firsts[1:] != ends[:-1]) | (firsts[1:] // RUN_CELLS != firsts[:-1] // RUN_CELLS)
    cells = np.column_stack([firsts[np.append(True, breaks)], ends[np.append(breaks, True)]])
    return np.hstack([cells, first_sparse_cells.searchsorted(cells)])


def _even_blocks(work: Integers, n_threads: int) -> Integers:
    """Where to cut a list so that each thread has about the same work."""
    middles = np.cumsum(work) - work / 2
    return np.searchsorted(middles, np.linspace(0, work.sum(), n_threads + 1))


def _by_row_if_sparse(bins: Bins, n_rows: int) -> Integers:
    return np.zeros(n_rows if len(bins.sparse_column_starts) > 1 else 0, np.uint32)


def _aligned_cells(n_histograms: int, n_cells: int, n_lanes: int) -> Floats:
    """Zeros that begin on a cache line, so that no four-lane cell straddles two."""
    size = n_histograms * n_cells * n_lanes
    memory = np.zeros(size + CACHE_LINE // 8)
    start = -memory.ctypes.data % CACHE_LINE // 8
    return memory[start : start + size].reshape(n_histograms, n_cells, n_lanes)
