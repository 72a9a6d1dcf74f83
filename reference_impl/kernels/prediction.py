"""Prediction without branches: a block of rows takes each step down a tree together.

One row's walk is a chain of dependent loads with an unpredictable turn at each. Many rows side by
side keep the processor busy, and a leaf is its own child, so that early arrivals simply wait.

The block's values are first copied to *slots*. A numeric feature has one slot in which missing
values compare above every threshold and one in which they compare below. A categorical feature's
slot holds the position of each row's category in that feature's look-up tables.
"""

from dataclasses import dataclass

import numpy as np
from numba import prange

from reference_impl.arrays import Flags, Floats, Integers, Table
from reference_impl.kernels.bundle import Bundle
from reference_impl.kernels.jit import entry, index, kernel, parallel_entry, signed
from reference_impl.kernels.partition import share

BLOCK_ROWS = 128
MISSING_CATEGORY, OTHER_CATEGORY, FIRST_CATEGORY = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Forest(Bundle):
    """Trees in flat arrays: first by slot, then by node, then by tree."""

    slot_feature: Integers
    slot_missing: Floats  # what stands in for NaN
    slot_levels: Integers  # (n_slots, 2): a categorical slot's span of `levels`; else (0, -1)
    levels: Floats
    slot_start: Integers  # where the slot that a node tests begins in the block
    children: Integers  # node i's are at 2 i and 2 i + 1
    table_start: Integers  # 0 at a numeric node
    goes_right: Integers  # the look-up tables
    value: Floats  # (n_nodes, width), with the tree's weight
    root: Integers
    depth: Integers
    output: Integers
    has_categories: Flags


@entry
def measure_depths(forest: Forest, depths: Integers) -> None:
    """Write each tree's depth. `depths` is scratch, by node, and comes as zeros."""
    tree = 0
    for node in range(len(depths)):
        tree += tree + 1 < len(forest.root) and node == forest.root[tree + 1]
        forest.depth[tree] = max(forest.depth[tree], depths[node])
        for child in forest.children[2 * node : 2 * node + 2]:
            if child != node:
                depths[child] = depths[node] + 1


@kernel
def category_position(levels: Floats, value: float) -> int:
    """Where a category stands in its feature's tables."""
    if value != value:
        return MISSING_CATEGORY
    low, n_left = 0, len(levels)
    while n_left > 1:
        half = n_left // 2
        low += half * (levels[index(low + half)] <= value)
        n_left -= half
    return FIRST_CATEGORY + low if len(levels) and levels[low] == value else OTHER_CATEGORY


@kernel
def fill_slots(forest: Forest, X: Table, start: int, n_rows: int, block: Floats) -> None:
    """Copy a block of rows into the slots."""
    for slot in range(len(forest.slot_feature)):
        values = X.flat[start * X.row_step + forest.slot_feature[slot] * X.column_step :]
        out, step = block[slot * BLOCK_ROWS :], index(X.row_step)
        first, last = forest.slot_levels[slot, 0], forest.slot_levels[slot, 1]
        if last >= first:
            for row in range(index(n_rows)):
                out[row] = category_position(forest.levels[first:last], values[index(row) * step])
        else:
            missing = forest.slot_missing[slot]
            for row in range(index(n_rows)):
                value = values[index(row) * step]
                out[row] = value if value == value else missing


@kernel
def walk(forest: Forest, tree: int, thresholds: Floats, block: Floats, nodes: Integers) -> None:
    """Take a block's rows from a tree's root to their leaves."""
    slot_start, children = forest.slot_start, forest.children
    for row in range(len(nodes)):
        nodes[row] = forest.root[tree]
    for _ in range(forest.depth[tree]):
        if forest.has_categories[tree]:
            for row in range(index(len(nodes))):
                node = index(nodes[row])
                value, table = block[slot_start[node] + index(row)], forest.table_start[node]
                listed = forest.goes_right[table + index(np.int32(value if table else 0))]
                right = listed | (not value <= thresholds[node])
                nodes[row] = children[index(2) * node + index(right)]
        else:
            for row in range(index(len(nodes))):
                node = index(nodes[row])
                right = not block[slot_start[node] + index(row)] <= thresholds[node]
                nodes[row] = children[index(2) * node + index(right)]


@kernel
def predict_rows(
    forest: Forest,
    thresholds: Floats,
    X: Table,
    scores: Floats,
    first: int,
    last: int,
    block: Floats,
    nodes: Integers,
) -> None:
    """Add every tree, in order, to the scores of the rows from `first` up to `last`."""
    for start in range(first, last, BLOCK_ROWS):
        own_scores = scores[start : min(start + BLOCK_ROWS, last)]
        leaves = nodes[: len(own_scores)]
        fill_slots(forest, X, start, len(leaves), block)
        for tree in range(len(forest.root)):
            walk(forest, tree, thresholds, block, leaves)
            for lane in range(index(forest.value.shape[1])):
                output = index(forest.output[tree]) + index(lane)
                for row in range(index(len(leaves))):
                    own_scores[row, output] += forest.value[leaves[row], lane]


@parallel_entry
def predict(
    forest: Forest, thresholds: Floats, X: Table, scores: Floats, blocks: Floats, nodes: Integers
) -> None:
    """Each thread takes a share of the rows, and one row of `blocks` and of `nodes` as scratch."""
    for thread in prange(len(blocks)):
        first, last = share(len(scores), signed(thread), len(blocks))
        predict_rows(forest, thresholds, X, scores, first, last, blocks[thread], nodes[thread])
