"""Prediction walks a block of rows down each tree together, without branches.

One row's walk is a chain of dependent loads with an unpredictable turn at each. Many rows side by
side keep the processor busy, and a leaf is its own child, so that early arrivals simply wait.
A tree with few nodes for its depth is *swept* instead: each split in turn is tested on all the
rows, and moves those that stand at it. That is more tests, but they fill vector registers.

The block's values are first copied to *slots*. A numeric feature has one slot in which missing
values compare above every threshold and one in which they compare below. A categorical feature's
slot holds the position of each row's category in that feature's look-up tables.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numba import prange
from scipy import sparse

from reference_impl import jit
from reference_impl.arrays import Flags, Floats, Integers, Matrix, ZerosMissing
from reference_impl.jit import StridedMatrix, Struct, index, signed, strided, thread_span, threads

if TYPE_CHECKING:
    from reference_impl.model import Tree

BLOCK_ROWS = 256
MISSING_CATEGORY, OTHER_CATEGORY, FIRST_CATEGORY = 0, 1, 2
# The three slots that a feature can have.
MISSING_RIGHT, MISSING_LEFT, CATEGORICAL = 0, 1, 2
DENSE_VALUES = 2**20  # a sparse matrix is made dense this many values at a time
STEPS_WORTH_THREADS = 50_000
# One step of a walk takes about as long as sweeping this many bytes of values.
BYTES_A_STEP, ROWS_WORTH_SWEEPING = 64, 32
PADDING = 2048  # numbers between two threads' scratch, so that neither prefetches the other's


@dataclass(frozen=True, eq=False)
class PackedTrees(Struct):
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
    root: Integers  # and last, the number of nodes
    depth: Integers
    output: Integers
    has_categories: Flags


class Predictor:
    """Trees, ready to be applied to rows. Categories outside `known_levels` count as missing."""

    def __init__(
        self, trees: Sequence["Tree"], known_levels: Mapping[int, Floats] | None = None
    ) -> None:
        sizes = np.array([len(tree.feature) for tree in trees])
        roots = np.cumsum(sizes) - sizes

        def joined(name: str) -> Floats:
            return np.concatenate([getattr(tree, name) for tree in trees])

        feature, missing_left = joined("feature").astype(np.int64), joined("missing_left")
        sets = {
            int(root + node): codes
            for root, tree in zip(roots, trees, strict=True)
            for node, codes in tree.categories.items()
        }
        is_split, kind = feature >= 0, missing_left.astype(np.int64)
        kind[list(sets)] = CATEGORICAL
        slots, slot_of = np.unique((3 * feature + kind)[is_split], return_inverse=True)
        slot_start = np.zeros(len(feature), np.uint32)
        slot_start[is_split] = slot_of * BLOCK_ROWS
        children = np.column_stack([joined("left"), joined("right")])
        children = children + np.repeat(roots, sizes)[:, None]
        children[~is_split] = np.flatnonzero(~is_split)[:, None]
        tables = _CategoryTables(sets, feature, missing_left.astype(bool), known_levels or {})
        spans = [tables.spans[slot // 3] if slot % 3 == CATEGORICAL else (0, -1) for slot in slots]
        weights = np.repeat([tree.weight for tree in trees], sizes)[:, None]

        self.packed = PackedTrees(
            slot_feature=slots // 3,
            slot_missing=np.where(slots % 3 == MISSING_LEFT, -np.inf, np.nan),
            slot_levels=np.array(spans, np.int64).reshape(-1, 2),
            levels=tables.levels,
            slot_start=slot_start,
            children=children.astype(np.uint32).ravel(),
            table_start=tables.start,
            goes_right=tables.goes_right,
            value=np.ascontiguousarray(joined("value") * weights, np.float64),
            root=np.append(roots, len(feature)).astype(np.uint32),
            depth=np.zeros(len(trees), np.int64),
            output=np.array([tree.output for tree in trees], np.int64),
            has_categories=np.array([bool(tree.categories) for tree in trees]),
        )
        measure_depths(self.packed, np.zeros(len(feature), np.int64))
        self.n_steps = int(self.packed.depth.sum())
        exact = np.where(kind == CATEGORICAL, np.inf, joined("threshold").astype(np.float64))
        self.thresholds = {"float64": exact, "float32": _rounded_down(exact)}

    def add_scores(self, X: Matrix, scores: Floats, n_threads: int = 1) -> None:
        """Add every tree's output, in order, to `scores`, of shape (n_rows, n_outputs)."""
        if not sparse.issparse(X):
            self._add_dense(self.packed, X, scores, n_threads)
            return
        used, slot_feature = np.unique(self.packed.slot_feature, return_inverse=True)
        packed = replace(self.packed, slot_feature=slot_feature)
        by_row = sparse.csr_array(X[:, used])
        n_rows = max(BLOCK_ROWS, DENSE_VALUES // max(1, len(used)))
        for start in range(0, X.shape[0], n_rows):
            dense = by_row[start : start + n_rows].toarray()
            if isinstance(X, ZerosMissing):
                dense[dense == 0] = np.nan
            self._add_dense(packed, dense, scores[start : start + n_rows], n_threads)

    def _add_dense(self, packed: PackedTrees, X: Floats, scores: Floats, n_threads: int) -> None:
        if len(X) * self.n_steps < STEPS_WORTH_THREADS:
            n_threads = 1
        blocks = np.empty((n_threads, len(packed.slot_feature) * BLOCK_ROWS + PADDING), X.dtype)
        nodes = np.empty((n_threads, 2 * BLOCK_ROWS + PADDING), np.uint32)
        with threads(n_threads):
            predict(packed, self.thresholds[X.dtype.name], strided(X), scores, blocks, nodes)


def predict_leaves(tree: "Tree", X: Matrix, n_threads: int = 1) -> Integers:
    """The leaf that each row ends in."""
    node_numbers = np.arange(len(tree.feature), dtype=np.float64)[:, None]
    leaves = np.zeros((X.shape[0], 1))
    numbered = replace(tree, value=node_numbers, output=0, weight=1.0)
    Predictor([numbered]).add_scores(X, leaves, n_threads)
    return leaves[:, 0].astype(np.intp)


class _CategoryTables:
    """For each categorical node, the way that each of its feature's categories goes."""

    def __init__(
        self,
        sets: Mapping[int, Floats],
        feature: Integers,
        missing_left: Flags,
        known_levels: Mapping[int, Floats],
    ) -> None:
        nodes_of: dict[int, list[int]] = defaultdict(list)
        for node in sets:
            nodes_of[int(feature[node])].append(node)
        self.spans: dict[int, tuple[int, int]] = {}
        self.start = np.zeros(len(feature), np.uint32)
        all_levels, tables, n_levels, n_entries = [np.empty(0)], [np.zeros(1, np.uint8)], 0, 1
        for column, nodes in nodes_of.items():
            listed = np.concatenate([sets[node] for node in nodes]).astype(np.float64)
            levels = np.unique(known_levels.get(column, listed)).astype(np.float64)
            table = np.ones((len(nodes), FIRST_CATEGORY + len(levels)), np.uint8)
            owner = np.repeat(np.arange(len(nodes)), [len(sets[node]) for node in nodes])
            is_known = np.isin(listed, levels)
            table[owner[is_known], FIRST_CATEGORY + levels.searchsorted(listed[is_known])] = 0
            table[:, MISSING_CATEGORY] = ~missing_left[nodes]
            if column in known_levels:
                table[:, OTHER_CATEGORY] = table[:, MISSING_CATEGORY]
            self.spans[column] = (n_levels, n_levels + len(levels))
            self.start[nodes] = n_entries + table.shape[1] * np.arange(len(nodes))
            n_levels, n_entries = n_levels + len(levels), n_entries + table.size
            all_levels.append(levels)
            tables.append(table.ravel())
        self.levels, self.goes_right = np.concatenate(all_levels), np.concatenate(tables)


def _rounded_down(thresholds: Floats) -> Floats:
    """The float32 thresholds that part float32 values as these do."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


@jit.entry
def measure_depths(packed: PackedTrees, depths: Integers) -> None:
    """Write each tree's depth. `depths` is scratch, by node, and comes as zeros."""
    tree = 0
    for node in range(len(depths)):
        tree += node == packed.root[tree + 1]
        packed.depth[tree] = max(packed.depth[tree], depths[node])
        for child in packed.children[2 * node : 2 * node + 2]:
            if child != node:
                depths[child] = depths[node] + 1


@jit.kernel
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


@jit.kernel
def fill_slots(
    packed: PackedTrees, X: StridedMatrix, start: int, n_rows: int, block: Floats
) -> None:
    """Copy a block of rows into the slots."""
    for slot in range(len(packed.slot_feature)):
        values = X.flat[start * X.row_step + packed.slot_feature[slot] * X.column_step :]
        out, step = block[slot * BLOCK_ROWS :], index(X.row_step)
        first, last = packed.slot_levels[slot, 0], packed.slot_levels[slot, 1]
        if last >= first:
            for row in range(index(n_rows)):
                out[row] = category_position(packed.levels[first:last], values[index(row) * step])
        else:
            missing = packed.slot_missing[slot]
            for row in range(index(n_rows)):
                value = values[index(row) * step]
                out[row] = value if value == value else missing


@jit.kernel
def walk(
    packed: PackedTrees, tree: int, thresholds: Floats, block: Floats, nodes: Integers
) -> None:
    """Take a block's rows from a tree's root to their leaves."""
    slot_start, children = packed.slot_start, packed.children
    for _ in range(packed.depth[tree]):
        if packed.has_categories[tree]:
            for row in range(index(len(nodes))):
                node = index(nodes[row])
                value, table = block[slot_start[node] + index(row)], packed.table_start[node]
                listed = packed.goes_right[table + index(np.int32(value if table else 0))]
                right = listed | (not value <= thresholds[node])
                nodes[row] = children[index(2) * node + index(right)]
        else:
            for row in range(index(len(nodes))):
                node = index(nodes[row])
                right = not block[slot_start[node] + index(row)] <= thresholds[node]
                nodes[row] = children[index(2) * node + index(right)]


@jit.inlined
def next_split(children: Integers, node: int, stop: int) -> int:
    """The first node from this one on that is no leaf, if there is one before `stop`."""
    while node < stop and children[2 * node] == node:
        node += 1
    return node


@jit.kernel
def sweep(
    packed: PackedTrees, tree: int, thresholds: Floats, block: Floats, nodes: Integers, n_rows: int
) -> None:
    """What `walk` does, for a tree without categories. A child comes after its parent.

    Rows move between the two halves of `nodes`. In place, the loop would compile to masked stores,
    which are slow on AMD's processors.
    """
    children, stop, source = packed.children, signed(packed.root[tree + 1]), 0
    first = next_split(children, signed(packed.root[tree]), stop)
    while first < stop:
        # Two splits a pass. The last may be taken twice, which changes nothing.
        later = next_split(children, first + 1, stop)
        second = later if later < stop else first
        left, right, threshold = children[2 * first], children[2 * first + 1], thresholds[first]
        left2, right2, threshold2 = (
            children[2 * second],
            children[2 * second + 1],
            thresholds[second],
        )
        values, values2 = block[packed.slot_start[first] :], block[packed.slot_start[second] :]
        before, after = nodes[source:], nodes[BLOCK_ROWS - source :]
        for row in range(index(n_rows)):
            child = left if values[row] <= threshold else right
            child2 = left2 if values2[row] <= threshold2 else right2
            node = child if before[row] == np.uint32(first) else before[row]
            after[row] = child2 if node == np.uint32(second) else node
        first = next_split(children, later + 1, stop)
        source = BLOCK_ROWS - source
    for row in range(index(n_rows if source else 0)):
        nodes[row] = nodes[index(BLOCK_ROWS) + row]


@jit.inlined
def is_worth_sweeping(packed: PackedTrees, tree: int, n_rows: int, value_bytes: int) -> bool:
    """Whether `sweep` applies, and is the quicker."""
    n_splits = (packed.root[tree + 1] - packed.root[tree]) // 2
    is_quicker = n_splits * value_bytes <= BYTES_A_STEP * packed.depth[tree]
    return is_quicker and n_rows >= ROWS_WORTH_SWEEPING and not packed.has_categories[tree]


@jit.kernel
def predict_rows(
    packed: PackedTrees,
    thresholds: Floats,
    X: StridedMatrix,
    scores: Floats,
    first: int,
    last: int,
    block: Floats,
    nodes: Integers,
) -> None:
    """Add every tree, in order, to the scores of the rows from `first` up to `last`."""
    value = packed.value
    for start in range(first, last, BLOCK_ROWS):
        block_scores = scores[start : min(start + BLOCK_ROWS, last)]
        leaves = nodes[: len(block_scores)]
        fill_slots(packed, X, start, len(leaves), block)
        for tree in range(len(packed.depth)):
            root = packed.root[tree]
            for row in range(len(leaves)):
                leaves[row] = root
            if is_worth_sweeping(packed, tree, len(leaves), block.itemsize):
                sweep(packed, tree, thresholds, block, nodes, len(leaves))
            else:
                walk(packed, tree, thresholds, block, leaves)
            for column in range(index(value.shape[1])):
                output = index(packed.output[tree]) + index(column)
                for row in range(index(len(leaves))):
                    block_scores[row, output] += value[leaves[row], column]


@jit.parallel_entry
def predict(
    packed: PackedTrees,
    thresholds: Floats,
    X: StridedMatrix,
    scores: Floats,
    blocks: Floats,
    nodes: Integers,
) -> None:
    """Each thread takes a share of the rows, and one row of `blocks` and of `nodes` as scratch."""
    for thread in prange(len(blocks)):
        first, last = thread_span(len(scores), signed(thread), len(blocks))
        predict_rows(packed, thresholds, X, scores, first, last, blocks[thread], nodes[thread])
