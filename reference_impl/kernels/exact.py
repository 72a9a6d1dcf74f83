"""Exact splits: every boundary between two of a node's distinct values is a candidate.

Each distinct value is a bin of its own. A node's rows are summed into those bins, and a bitmap of
the bins that they touched gives them back in order, so nothing is sorted and nothing is spent on
values that the node lacks. The histogram's scans then run over these cells unchanged.
"""

import math

import numpy as np
from numba import prange

from reference_impl.arrays import Floats, Integers
from reference_impl.jit import (
    add_to_cell,
    inlined,
    kernel,
    lowest_bit,
    parallel_kernel,
    signed,
    spliced,
)
from reference_impl.kernels import cells
from reference_impl.kernels.adaptive import adaptive_threshold, merge_equal_widths
from reference_impl.kernels.gain import node_score
from reference_impl.kernels.layout import (
    COUNT,
    GRADIENT,
    HESSIAN,
    PURITY,
    RELATIVE_GAIN,
    SPARSE,
    Bins,
    Gathering,
    Record,
    Rules,
    Sapling,
    Search,
)
from reference_impl.kernels.search import split_feature

EPSILON = float(np.finfo(np.float64).eps)
VALUES_WORTH_THREADS = 5000


@inlined
def mark(seen: Integers, bin_: np.uint64) -> None:
    """Set one bit of a bitmap."""
    seen[bin_ >> np.uint64(6)] |= np.uint64(1) << (bin_ & np.uint64(63))


@kernel
def add_by_value(
    by_value: Floats, seen: Integers, column: Integers, derivatives: Floats, rows: Integers
) -> None:
    """Sum rows into the cells of their values, and mark those cells."""
    for row in rows:
        bin_ = np.uint64(column[row])
        mark(seen, bin_)
        if derivatives.shape[1] == 2:
            add_to_cell(by_value, bin_, derivatives[row, 0], derivatives[row, 1])
        else:
            cells.add_row(by_value[bin_], derivatives[row])


@kernel
def add_sparse_by_value(
    bins: Bins, at: int, derivatives: Floats, total: Floats, gathering: Gathering, thread: int
) -> None:
    """The same for a sparse feature, whose common value has what the stored ones leave."""
    by_value, seen, feature = gathering.by_value[thread], gathering.seen[thread], bins.features[at]
    common, starts = by_value[feature["common_bin"]], bins.sparse_column_starts
    for entry in range(starts[feature["column"]], starts[feature["column"] + 1]):
        row, bin_ = bins.sparse_rows[entry], bins.sparse_bins[entry]
        for _ in range(gathering.copies[row]):
            mark(seen, np.uint64(bin_))
            cells.add_row(by_value[bin_], derivatives[row])
            cells.add_row(common, derivatives[row])
    cells.subtract(common, total, common)
    if common[COUNT]:
        mark(seen, np.uint64(feature["common_bin"]))
    else:
        cells.clear(common)


@kernel
def collect(values: Floats, tolerance: float, gathering: Gathering, thread: int) -> int:
    """Move the marked cells together, the missing values' last, and count those before it."""
    by_value, seen, out = (
        gathering.by_value[thread],
        gathering.seen[thread],
        gathering.cells[thread],
    )
    lowest, highest = gathering.lowest[thread], gathering.highest[thread]
    n_cells = 0
    for word_at in range(len(values) // 64 + 1):
        word, seen[word_at] = seen[word_at], 0
        while word:
            bin_ = 64 * word_at + lowest_bit(word)
            word &= word - np.uint64(1)
            if bin_ == len(values):
                break
            if n_cells and values[bin_] <= highest[n_cells - 1] + tolerance:
                cells.add(out[n_cells - 1], out[n_cells - 1], by_value[bin_])
            else:
                cells.copy(out[n_cells], by_value[bin_])
                lowest[n_cells] = values[bin_]
                n_cells += 1
            highest[n_cells - 1] = values[bin_]
            cells.clear(by_value[bin_])
    cells.copy(out[n_cells], by_value[len(values)])
    cells.clear(by_value[len(values)])
    return n_cells


@kernel
def midpoint(below: float, above: float, rules: Rules) -> float:
    """The threshold between two neighbouring values, as a bound for `x <= threshold`."""
    middle = below / 2 + above / 2
    if rules.float32_thresholds:
        middle = np.float64(np.float32(middle))
    if not rules.midpoint_goes_left:
        middle = np.nextafter(middle, -np.inf)
    return middle if below <= middle < above else below


@kernel
def last_bin_within(values: Floats, threshold: float) -> int:
    """The last of the sorted values that is at most the threshold."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] <= threshold else (low, middle)
    return low - 1


@kernel
def squared_error(derivatives: Floats, rows: Integers, total: Floats, rules: Rules) -> float:
    """The rows' weighted squared error about their mean, over all outputs."""
    error = 0.0
    for output in range(1, 1 + rules.n_outputs):
        mean = total[HESSIAN + output] / total[HESSIAN]
        for row in rows:
            if derivatives[row, 0] > 0:
                error += (
                    derivatives[row, 0]
                    * (derivatives[row, output] / derivatives[row, 0] - mean) ** 2
                )
    return error


@kernel
def required_score(
    bins: Bins,
    feature: Record,
    missing: Floats,
    derivatives: Floats,
    rows: Integers,
    total: Floats,
    error: float,
    rules: Rules,
) -> float:
    """The score that leaves less than (1 - share) of the node's squared error.

    Missing values that are too few for a leaf of their own are left out of the error before.
    """
    sum_squares = error + node_score(total, rules)
    if 0 < missing[HESSIAN] < rules.min_leaf_rows:
        error = sum_squares - (total[GRADIENT] - missing[GRADIENT]) ** 2 / (
            total[HESSIAN] - missing[HESSIAN]
        )
        for row in rows:
            if bins.wide_by_column[feature["column"], row] == feature["missing_bin"]:
                error -= derivatives[row, 1] ** 2 / derivatives[row, 0]
    return sum_squares - error * (1 - rules.min_error_share)


@kernel
def search_block(
    tree: Sapling,
    node: int,
    bins: Bins,
    error: float,
    rules: Rules,
    search: Search,
    gathering: Gathering,
    thread: int,
) -> None:
    """One thread's features."""
    rows = tree.rows[tree.nodes[node]["start"] : tree.nodes[node]["stop"]]
    total, by_value, derivatives = tree.sums[node], gathering.by_value[thread], tree.double
    for at in range(search.blocks[thread], search.blocks[thread + 1]):
        feature, split = bins.features[at], search.splits[at]
        # Adaptive bins need the range of a feature that this node does not try, for its children.
        if not (search.tried[at] or (rules.root_bins and tree.usable[node, at])):
            continue
        values = bins.edges[feature["first_edge"] : feature["first_edge"] + feature["n_bins"]]
        if feature["storage"] == SPARSE:
            add_sparse_by_value(bins, at, derivatives, total, gathering, thread)
        else:
            column = bins.wide_by_column[feature["column"]]
            add_by_value(by_value, gathering.seen[thread], column, derivatives, rows)
        if feature["is_categorical"]:
            own = by_value[: len(values) + 1]
            split["gain"] = split_feature(own, feature, at, total, rules, search, thread)
            collect(values, 0.0, gathering, thread)
            continue
        n_cells = collect(values, rules.value_tolerance, gathering, thread)
        if rules.root_bins:
            n_cells = merge_equal_widths(tree, node, at, feature, n_cells, rules, gathering, thread)
        own = gathering.cells[thread, : n_cells + 1]
        score = split_feature(own, feature, at, total, rules, search, thread)
        if rules.stopping == RELATIVE_GAIN and score <= required_score(
            bins, feature, own[-1], derivatives, rows, total, error, rules
        ):
            score = -math.inf
        split["gain"] = score
        if score == -math.inf:
            continue
        if split["bin"] == n_cells - 1:
            split["threshold"] = math.inf
        else:
            below = gathering.highest[thread, split["bin"]]
            above = gathering.lowest[thread, split["bin"] + 1]
            if rules.root_bins:
                split["threshold"] = adaptive_threshold(below, above)
            else:
                split["threshold"] = midpoint(below, above, rules)
        split["bin"] = last_bin_within(values, split["threshold"])


@parallel_kernel
def search_in_parallel(
    tree: Sapling,
    node: int,
    bins: Bins,
    error: float,
    rules: Rules,
    search: Search,
    gathering: Gathering,
) -> None:
    """Each thread takes its block of features."""
    for thread in prange(rules.n_threads):
        search_block(tree, node, bins, error, rules, search, gathering, signed(thread))


@spliced
def search_exactly(
    tree: Sapling,
    node: int,
    bins: Bins,
    rules: Rules,
    search: Search,
    gathering: Gathering,
) -> bool:
    """Find each tried feature's best split in the node's rows. False if the node is pure."""
    rows = tree.rows[tree.nodes[node]["start"] : tree.nodes[node]["stop"]]
    total, error = tree.sums[node], math.inf
    if rules.stopping in (PURITY, RELATIVE_GAIN):
        error = squared_error(tree.double, rows, total, rules)
    if error <= (EPSILON * total[HESSIAN] if rules.stopping == PURITY else 0.0):
        return False
    marked = rows if len(gathering.copies) else rows[:0]
    for row in marked:
        gathering.copies[row] += 1
    if rules.n_threads > 1 and len(rows) * len(bins.features) >= VALUES_WORTH_THREADS:
        search_in_parallel(tree, node, bins, error, rules, search, gathering)
    else:
        for thread in range(rules.n_threads):
            search_block(tree, node, bins, error, rules, search, gathering, thread)
    for row in marked:
        gathering.copies[row] = 0
    return True
