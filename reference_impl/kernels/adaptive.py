"""Adaptive bins, as in H2O: equal widths over the range that a node's parent saw.

The root has many bins, and each level half as many, down to a least number. An integer feature
whose range fits gets one bin a value.
"""

import math

import numpy as np

from reference_impl.jit import kernel
from reference_impl.kernels import cells
from reference_impl.kernels.layout import NONE, Gathering, Record, Rules, Sapling

LEAST, GREATEST, N_BINS = 0, 1, 2


@kernel
def node_range(
    tree: Sapling, node: int, at: int, is_integer: bool, rules: Rules, gathering: Gathering
) -> tuple[float, float, float]:
    """The start, exclusive end and number of this node's bins for the feature numbered `at`."""
    parent = tree.nodes[node]["parent"]
    seen = gathering.ranges[node if parent == NONE else parent, at]
    start = seen[LEAST]
    end = seen[GREATEST] + 1 if is_integer else np.nextafter(seen[GREATEST], np.inf)
    n_bins = float(rules.root_bins)
    if parent != NONE:
        n_bins = max(seen[N_BINS] // 2, float(rules.least_bins))
        split = tree.splits[parent]
        if split["feature"] == at and split["threshold"] < math.inf:
            boundary = np.nextafter(split["threshold"], np.inf)
            boundary = np.ceil(boundary) if is_integer else boundary
            start, end = (
                (start, boundary) if node == tree.nodes[parent]["left"] else (boundary, end)
            )
    return start, end, min(n_bins, end - start) if is_integer else n_bins


@kernel
def merge_equal_widths(
    tree: Sapling,
    node: int,
    at: int,
    feature: Record,
    n_values: int,
    rules: Rules,
    gathering: Gathering,
    thread: int,
) -> int:
    """Merge the cells of distinct values into the bins that they fill, and count those.

    Afterwards `lowest` and `highest` hold the bins' edges, rounded outwards of the gap between two
    bins for an integer feature.
    """
    out, lowest, highest = (
        gathering.cells[thread],
        gathering.lowest[thread],
        gathering.highest[thread],
    )
    own, is_integer = gathering.ranges[node, at], feature["is_integer"]
    own[LEAST], own[GREATEST], own[N_BINS] = 0.0, 0.0, 0.0
    if n_values == 0:
        return 0
    own[LEAST], own[GREATEST] = lowest[0], highest[n_values - 1]
    start, end, n_bins = node_range(tree, node, at, is_integer, rules, gathering)
    own[N_BINS], per_unit = n_bins, n_bins / (end - start)
    n_cells, last_bin = 0, -1.0
    for value_at in range(n_values):
        bin_ = min(np.floor((lowest[value_at] - start) * per_unit), n_bins - 1)
        if n_cells and not bin_ > last_bin:
            cells.add(out[n_cells - 1], out[n_cells - 1], out[value_at])
            continue
        cells.copy(out[n_cells], out[value_at])
        low, high = start + bin_ / per_unit, start + (bin_ + 1) / per_unit
        if is_integer:
            low, high = np.ceil(low), high - 1 if per_unit == 1 else np.floor(high)
        lowest[n_cells], highest[n_cells] = low, high
        n_cells, last_bin = n_cells + 1, bin_
    cells.copy(out[n_cells], out[n_values])
    return n_cells


@kernel
def adaptive_threshold(below: float, above: float) -> float:
    """Values under the float32 midpoint of two bins' facing edges go left."""
    return np.nextafter(np.float64(np.float32((below + above) / 2)), -np.inf)
