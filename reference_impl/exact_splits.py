"""Exact and adaptive splits, whose candidates come from a node's own values.

Each distinct value of a feature is a bin of its own. A node's rows are summed into those bins, and
a bitmap of the bins that they touched gives them back in order, so nothing is sorted and nothing is
spent on values that the node lacks. The scans of `splitting` then run over these bins unchanged.

For *exact* splits, every boundary between two of the node's values is a candidate. For *adaptive*
ones, as in H2O, the values are first merged into bins of equal width over the range that the node's
parent saw. The root has many such bins, and each level half as many, down to a least number. An
integer feature whose range fits gets one bin a value.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from reference_impl import jit
from reference_impl.arrays import EPSILON, NONE, Floats, Integers, Record, aligned_zeros
from reference_impl.binning import SPARSE, BinnedMatrix
from reference_impl.histograms import (
    COUNT,
    GRADIENT,
    HESSIAN,
    add_row,
    add_sums,
    clear_sums,
    copy_into,
    subtract_sums,
)
from reference_impl.jit import THREAD_PADDING, Struct, add_to_bin, count_at_most, lowest_bit
from reference_impl.parameters import PURITY, RELATIVE_GAIN, TreeParams
from reference_impl.splitting import SplitBuffers, features_of, node_score, split_feature
from reference_impl.team import SEARCH, falls_to_leader, post

if TYPE_CHECKING:
    from reference_impl.growing import TreeBuffers

VALUES_WORTH_THREADS = 2000
LEAST, GREATEST, N_BINS = 0, 1, 2  # the columns of `ExactBuffers.ranges`


@dataclass(eq=False)
class ExactBuffers(Struct):
    """The tree's derivatives, scratch for each thread, and the nodes' ranges of values."""

    derivatives: Floats
    by_value: Floats  # sums for each distinct value of a feature; all zero between uses
    is_filled: Integers  # a bit for each of those
    histograms: Floats  # the bins that the node's rows fill, in order
    lowest: Floats  # the least and greatest value in each of those
    highest: Floats
    row_copies: Integers  # how often each row is in the node, while sparse features are searched
    node_error: Floats  # one number: the squared error of the node being searched
    ranges: Floats  # (n_nodes, n_features, 3); adaptive splits only

    @classmethod
    def allocate(cls, binned: BinnedMatrix, params: TreeParams, n_channels: int) -> "ExactBuffers":
        """Room for the feature with the most values."""
        n_threads = params.n_threads
        n_values = int(binned.features["n_bins"].max()) + THREAD_PADDING
        n_ranges = params.max_nodes if params.is_adaptive else 0
        return cls(
            derivatives=np.empty((0, 0)),
            by_value=aligned_zeros((n_threads, n_values, n_channels)),
            is_filled=np.zeros((n_threads, n_values // 64 + THREAD_PADDING), np.uint64),
            histograms=aligned_zeros((n_threads, n_values, n_channels)),
            lowest=np.zeros((n_threads, n_values)),
            highest=np.zeros((n_threads, n_values)),
            row_copies=binned.sparse_scratch(),
            node_error=np.zeros(1),
            ranges=np.zeros((n_ranges, len(binned.features), 3)),
        )


# Summing a node's rows by value.


@jit.kernel
def sum_rows(sums: Floats, derivatives: Floats, rows: Integers) -> None:
    """Write the sums over these rows."""
    clear_sums(sums)
    for row in rows:
        add_row(sums, derivatives[row])


@jit.inlined
def set_bit(bitmap: Integers, bin_: np.uint64) -> None:
    """Mark one bin."""
    bitmap[bin_ >> np.uint64(6)] |= np.uint64(1) << (bin_ & np.uint64(63))


@jit.kernel
def add_by_value(
    by_value: Floats, is_filled: Integers, column: Integers, derivatives: Floats, rows: Integers
) -> None:
    """Sum rows into the bins of their values, and mark those bins."""
    for row in rows:
        bin_ = np.uint64(column[row])
        set_bit(is_filled, bin_)
        if derivatives.shape[1] == 2:
            add_to_bin(by_value, bin_, derivatives[row, 0], derivatives[row, 1])
        else:
            add_row(by_value[bin_], derivatives[row])


@jit.kernel
def add_sparse_by_value(
    binned: BinnedMatrix, info: Record, total: Floats, exact: ExactBuffers, thread: int
) -> None:
    """The same for a sparse feature, whose common value has what the stored ones leave."""
    by_value, is_filled = exact.by_value[thread], exact.is_filled[thread]
    common, starts = by_value[info["common_bin"]], binned.sparse_column_starts
    for stored in range(starts[info["column"]], starts[info["column"] + 1]):
        row, bin_ = binned.sparse_rows[stored], binned.sparse_bins[stored]
        for _ in range(exact.row_copies[row]):
            set_bit(is_filled, np.uint64(bin_))
            add_row(by_value[bin_], exact.derivatives[row])
            add_row(common, exact.derivatives[row])
    subtract_sums(common, total, common)
    if common[COUNT]:
        set_bit(is_filled, np.uint64(info["common_bin"]))
    else:
        clear_sums(common)


@jit.kernel
def collect_bins(values: Floats, tolerance: float, exact: ExactBuffers, thread: int) -> int:
    """Move the marked bins to `histograms`, the missing values' last, and count those before it."""
    by_value, is_filled = exact.by_value[thread], exact.is_filled[thread]
    histogram = exact.histograms[thread]
    lowest, highest = exact.lowest[thread], exact.highest[thread]
    n_bins = 0
    for word_number in range(len(values) // 64 + 1):
        word, is_filled[word_number] = is_filled[word_number], 0
        while word:
            bin_ = 64 * word_number + lowest_bit(word)
            word &= word - np.uint64(1)
            if bin_ == len(values):
                break
            if n_bins and values[bin_] <= highest[n_bins - 1] + tolerance:
                add_sums(histogram[n_bins - 1], by_value[bin_])
            else:
                copy_into(histogram[n_bins], by_value[bin_])
                lowest[n_bins] = values[bin_]
                n_bins += 1
            highest[n_bins - 1] = values[bin_]
            clear_sums(by_value[bin_])
    copy_into(histogram[n_bins], by_value[len(values)])
    clear_sums(by_value[len(values)])
    return n_bins


# Adaptive bins.


@jit.kernel
def adaptive_range(
    tree: "TreeBuffers",
    node: int,
    feature: int,
    is_integer: bool,
    params: TreeParams,
    exact: ExactBuffers,
) -> tuple[float, float, float]:
    """The start, exclusive end and number of this node's bins."""
    parent = tree.nodes[node]["parent"]
    known = exact.ranges[node if parent == NONE else parent, feature]
    start = known[LEAST]
    end = known[GREATEST] + 1 if is_integer else np.nextafter(known[GREATEST], np.inf)
    n_bins = float(params.root_bins)
    if parent != NONE:
        n_bins = max(known[N_BINS] // 2, float(params.min_adaptive_bins))
        split = tree.splits[parent]
        if split["feature"] == feature and split["threshold"] < math.inf:
            boundary = np.nextafter(split["threshold"], np.inf)
            if is_integer:
                boundary = np.ceil(boundary)
            if node == tree.nodes[parent]["left"]:
                end = boundary
            else:
                start = boundary
    if is_integer:
        n_bins = min(n_bins, end - start)
    return start, end, n_bins


@jit.kernel
def merge_equal_widths(
    tree: "TreeBuffers",
    node: int,
    feature: int,
    is_integer: bool,
    n_values: int,
    params: TreeParams,
    exact: ExactBuffers,
    thread: int,
) -> int:
    """Merge the bins of distinct values into those of equal width that they fill, and count those.

    Afterwards `lowest` and `highest` hold the bins' edges, rounded outwards of the gap between two
    bins for an integer feature.
    """
    histogram = exact.histograms[thread]
    lowest, highest = exact.lowest[thread], exact.highest[thread]
    node_range = exact.ranges[node, feature]
    clear_sums(node_range)
    if n_values == 0:
        return 0
    node_range[LEAST], node_range[GREATEST] = lowest[0], highest[n_values - 1]
    start, end, n_bins = adaptive_range(tree, node, feature, is_integer, params, exact)
    node_range[N_BINS] = n_bins
    bins_per_unit = n_bins / (end - start)
    n_filled, last_bin = 0, -1.0
    for position in range(n_values):
        bin_ = min(np.floor((lowest[position] - start) * bins_per_unit), n_bins - 1)
        if n_filled and not bin_ > last_bin:
            add_sums(histogram[n_filled - 1], histogram[position])
            continue
        copy_into(histogram[n_filled], histogram[position])
        low, high = start + bin_ / bins_per_unit, start + (bin_ + 1) / bins_per_unit
        if is_integer:
            low = np.ceil(low)
            high = high - 1 if bins_per_unit == 1 else np.floor(high)
        lowest[n_filled], highest[n_filled] = low, high
        n_filled, last_bin = n_filled + 1, bin_
    copy_into(histogram[n_filled], histogram[n_values])
    return n_filled


# Searching.


@jit.kernel
def threshold_between(below: float, above: float, params: TreeParams) -> float:
    """The threshold between two neighbouring values or bins, as a bound for `x <= threshold`."""
    if params.is_adaptive:  # values under the float32 midpoint go left
        return np.nextafter(np.float64(np.float32((below + above) / 2)), -np.inf)
    middle = below / 2 + above / 2
    if params.float32_thresholds:
        middle = np.float64(np.float32(middle))
    if not params.midpoint_goes_left:
        middle = np.nextafter(middle, -np.inf)
    return middle if below <= middle < above else below


@jit.kernel
def squared_error(derivatives: Floats, rows: Integers, total: Floats, params: TreeParams) -> float:
    """The rows' weighted squared error about their mean, over all outputs."""
    error = 0.0
    for column in range(1, 1 + params.n_outputs):
        mean = total[HESSIAN + column] / total[HESSIAN]
        for row in rows:
            weight, gradient = derivatives[row, 0], derivatives[row, column]
            if weight > 0:
                error += weight * (gradient / weight - mean) ** 2
    return error


@jit.kernel
def required_score(
    binned: BinnedMatrix,
    info: Record,
    missing: Floats,
    derivatives: Floats,
    rows: Integers,
    total: Floats,
    error: float,
    params: TreeParams,
) -> float:
    """The score that removes the share `min_relative_gain` of the node's squared error.

    Missing values that are too few for a leaf of their own are left out of the error before.
    """
    sum_squares = error + node_score(total, params)
    if 0 < missing[HESSIAN] < params.min_samples_leaf:
        sum_gradients = total[GRADIENT] - missing[GRADIENT]
        sum_weights = total[HESSIAN] - missing[HESSIAN]
        error = sum_squares - sum_gradients**2 / sum_weights
        for row in rows:
            if binned.wide_by_column[info["column"], row] == info["missing_bin"]:
                error -= derivatives[row, 1] ** 2 / derivatives[row, 0]
    return sum_squares - error * (1 - params.min_relative_gain)


@jit.kernel
def search_block_by_value(
    tree: "TreeBuffers",
    node: int,
    binned: BinnedMatrix,
    params: TreeParams,
    buffers: SplitBuffers,
    exact: ExactBuffers,
    thread: int,
) -> None:
    """Find the best split of each of one thread's features."""
    rows = tree.rows[tree.nodes[node]["start"] : tree.nodes[node]["stop"]]
    total, by_value, derivatives = tree.sums[node], exact.by_value[thread], exact.derivatives
    scores = buffers.scores
    for feature in features_of(buffers, thread):
        # Adaptive bins need the range of a feature that this node does not try, for its children.
        if not (buffers.is_tried[feature] or (params.is_adaptive and tree.usable[node, feature])):
            continue
        info, split = binned.features[feature], buffers.splits[feature]
        values = binned.edges[info["first_edge"] : info["first_edge"] + info["n_bins"]]
        if info["storage"] == SPARSE:
            add_sparse_by_value(binned, info, total, exact, thread)
        else:
            column = binned.wide_by_column[info["column"]]
            add_by_value(by_value, exact.is_filled[thread], column, derivatives, rows)
        if info["is_categorical"]:
            histogram = by_value[: len(values) + 1]
            scores[feature] = split_feature(
                histogram, info, feature, total, params, buffers, thread
            )
            collect_bins(values, 0.0, exact, thread)  # which clears them
            continue
        n_bins = collect_bins(values, params.value_tolerance, exact, thread)
        if params.is_adaptive:
            is_integer = info["is_integer"]
            n_bins = merge_equal_widths(
                tree, node, feature, is_integer, n_bins, params, exact, thread
            )
        histogram = exact.histograms[thread, : n_bins + 1]
        scores[feature] = split_feature(histogram, info, feature, total, params, buffers, thread)
        if params.stopping == RELATIVE_GAIN:
            missing, error = histogram[-1], exact.node_error[0]
            needed = required_score(binned, info, missing, derivatives, rows, total, error, params)
            if scores[feature] <= needed:
                scores[feature] = -math.inf
        if scores[feature] == -math.inf:
            continue
        split["threshold"] = math.inf if split["bin"] >= 0 else -math.inf
        if 0 <= split["bin"] < n_bins - 1:
            below = exact.highest[thread, split["bin"]]
            above = exact.lowest[thread, split["bin"] + 1]
            split["threshold"] = threshold_between(below, above, params)
        split["bin"] = count_at_most(values, split["threshold"]) - 1


@jit.spliced
def search_values(
    tree: "TreeBuffers",
    node: int,
    binned: BinnedMatrix,
    params: TreeParams,
    buffers: SplitBuffers,
    exact: ExactBuffers,
) -> bool:
    """Find each tried feature's best split in the node's rows. False if the node is pure."""
    rows = tree.rows[tree.nodes[node]["start"] : tree.nodes[node]["stop"]]
    total, error = tree.sums[node], math.inf
    if params.stopping in (PURITY, RELATIVE_GAIN):
        error = squared_error(exact.derivatives, rows, total, params)
    if error <= (EPSILON * total[HESSIAN] if params.stopping == PURITY else 0.0):
        return False
    marked_rows = rows if len(exact.row_copies) else rows[:0]
    for row in marked_rows:
        exact.row_copies[row] += 1
    exact.node_error[0] = error
    if len(rows) * len(binned.features) >= VALUES_WORTH_THREADS:
        post(tree.team, SEARCH, (node,))
    for thread in range(params.n_threads):
        if falls_to_leader(tree.team, thread):
            search_block_by_value(tree, node, binned, params, buffers, exact, thread)
    for row in marked_rows:
        exact.row_copies[row] = 0
    return True
