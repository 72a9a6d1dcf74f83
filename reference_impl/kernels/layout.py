"""The arrays that the kernels share.

A *cell* holds sums over a set of rows, in float64 lanes: their count, their hessians, and their
gradients, one lane an output. A *histogram* has one cell for each bin of each feature. A row's
*derivatives* are its own lanes without the count. Where splits are scored on weights, the
hessian lane holds the weight.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.jit import Bundle

Records = NDArray[Any]
Record = Any

COUNT, HESSIAN, GRADIENT = 0, 1, 2
NARROW_CELL = 4  # lanes for one output, padded to fill a vector register
TOTAL = 0  # a histogram's first cell sums all its rows
NONE = -1

# How a feature's bins are stored.
NARROW, WIDE, SPARSE = 0, 1, 2
# Narrow features lie a fixed number of cells apart, which spares the hottest loop a look-up. It
# is not a power of two, or equal bins of all features would compete for one cache set.
NARROW_STRIDE = 258
FIRST_NARROW_CELL = 2

FEATURE = np.dtype(
    [
        ("n_bins", np.int64),  # of values; the cell after them holds the missing ones
        ("first_cell", np.int64),
        ("first_edge", np.int64),
        ("storage", np.int64),
        ("column", np.int64),  # within its storage
        ("common_bin", np.int64),  # the bin that sparse storage leaves out
        ("missing_bin", np.int64),  # n_bins, unless missing values sort with the others
        ("is_categorical", np.bool_),
        ("is_integer", np.bool_),
        ("has_missing", np.bool_),
        ("missing_alone", np.bool_),  # whether missing against all the rest is a candidate
        ("first_count_is_rest", np.bool_),  # estimated counts: bin 0 has what the others leave
    ],
    align=True,
)

SPLIT = np.dtype(
    [
        ("gain", np.float64),
        ("threshold", np.float64),
        ("extra_l2", np.float64),  # added to the children's penalty
        ("feature", np.int64),
        ("bin", np.int64),  # the last to go left; for a categorical split, how many go left
        ("missing_left", np.bool_),
    ],
    align=True,
)

NODE = np.dtype(
    [
        ("start", np.int64),  # its rows are rows[start:stop], ascending
        ("stop", np.int64),
        ("depth", np.int64),
        ("parent", np.int64),
        ("left", np.int64),  # NONE at a leaf; the right child is the next node
        ("slot", np.int64),  # of its histogram, or NONE
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Bins(Bundle):
    """A table as bin numbers. Histograms read it by row, and partitions by column."""

    features: Records
    edges: Floats  # each bin's upper edge; its only value if splits are exact; or its category
    narrow_by_row: Integers  # (n_rows, n_narrow) uint8
    narrow_by_column: Integers
    wide_by_column: Integers  # (n_wide, n_rows) uint32: features with more than 256 bins
    wide_first_cells: Integers
    sparse_row_starts: Integers  # features with one dominant bin, as CSR of cell numbers
    sparse_cells: Integers
    sparse_column_starts: Integers  # and as CSC of bins
    sparse_rows: Integers
    sparse_bins: Integers


# Rules.counts
ROWS, FROM_HESSIANS, WEIGHTS = 0, 1, 2
# Rules.stopping
NO_GAIN, PURITY, RELATIVE_GAIN = 0, 1, 2
# Rules.category_order
SMOOTHED, SMOOTHED_WITH_MISSING, LEAF_VALUE, MEAN = 0, 1, 2, 3
# Rules.order
BEST_FIRST, DEPTH_FIRST, BREADTH_FIRST = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Rules(Bundle):
    """The parameters and the convention's choices that bear on one tree, as plain numbers."""

    n_outputs: int
    order: int
    max_depth: int
    max_leaves: int
    min_split_rows: float
    min_leaf_rows: float
    min_leaf_hessian: float
    counts: int
    l2: float
    l1: float
    max_step: float
    clipped_score_has_l1: bool
    cosine: bool
    stopping: int
    min_gain: float
    min_error_share: float
    root_score_is_zero: bool
    drops_features: bool
    scans_down_first: bool
    category_order: int
    ranks_light_categories: bool
    max_one_hot: int
    max_category_set: int
    category_smoothing: float
    category_l2: float
    min_category_step: float
    level_share: float
    node_share: float
    is_exact: bool  # or adaptive: in both, a node sums its rows by value
    value_tolerance: float
    midpoint_goes_left: bool
    float32_thresholds: bool
    root_bins: int  # 0 unless bins are adaptive
    least_bins: int
    n_threads: int


@dataclass(eq=False)
class Sapling(Bundle):
    """A tree as it grows. The arrays before `rows` have one entry a node."""

    nodes: Records
    splits: Records  # the best one found, taken or not
    sums: Floats  # cells
    left_sums: Floats
    members: Integers  # the bins that a categorical split sends left
    usable: Flags  # features that this node and those below it may use
    waiting: Integers  # leaves with a split to take
    rows: Integers
    spare_rows: Integers
    # Every row's derivatives are in one of these, and the other is empty. Only histograms of one
    # output take float32.
    single: Floats
    double: Floats


@dataclass(frozen=True, eq=False)
class Search(Bundle):
    """Room for finding one node's best split: results by feature, and scratch by thread."""

    tried: Flags
    splits: Records
    left_sums: Floats
    members: Integers
    blocks: Integers  # thread t takes features blocks[t]:blocks[t + 1]
    sides: Floats  # (n_threads, n_candidates, lanes): one side of each candidate split
    cuts: Integers  # (n_threads, n_candidates): where each candidate cuts
    keys: Floats
    ranking: Integers


@dataclass(frozen=True, eq=False)
class Partition(Bundle):
    """Scratch for splitting a node's rows."""

    goes_left: Integers  # by bin
    column: Integers  # a sparse feature, spelt out
    n_left: Integers  # by thread


@dataclass(frozen=True, eq=False)
class Pool(Bundle):
    """Histograms that are kept for subtraction, and those of a large node's chunks of rows."""

    histograms: Floats  # (n_slots, n_cells, lanes)
    taken: Flags
    partials: Floats
    # (n_runs, 4): the first and the end of consecutive cells in use, and of the sparse features
    # among them. Thread t finishes the runs blocks[t]:blocks[t + 1].
    runs: Integers
    blocks: Integers
    sparse: Integers  # (n_sparse, 3): a feature's first cell, its end, and its common bin's cell
    n_used_cells: int
    cells_per_row: float


@dataclass(frozen=True, eq=False)
class Gathering(Bundle):
    """Scratch for exact and adaptive splits, by thread, and the nodes' ranges."""

    by_value: Floats  # a cell for each distinct value of a feature; all zero between uses
    seen: Integers  # a bit for each of those cells
    cells: Floats  # the cells that the node's rows fill, in order
    lowest: Floats  # the least and greatest value in each of those
    highest: Floats
    copies: Integers  # of each row in the node, while its sparse features are searched
    ranges: Floats  # (n_nodes, n_features, 3): least value, greatest value, number of bins


@dataclass(frozen=True, eq=False)
class Draws(Bundle):
    """Uniform numbers for sampling features: one row a level, and one a node."""

    by_level: Floats
    by_node: Floats


class Level(NamedTuple):
    """The leaves of a symmetric tree's last level, and the folds that it is scored on."""

    leaves: Integers
    folds: Integers  # (n_folds, 2): the hessian lanes that begin each fold's body and tail
    fold_l2: Floats
