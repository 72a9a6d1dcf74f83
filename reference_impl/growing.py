"""Growing one tree: take the next splittable leaf's split, and look for its children's.

The order in which splittable leaves are taken is the only difference between leafwise and depthwise
growth. A grower finds splits, and `leaf_values` then sets the leaves.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reference_impl import jit, parameters
from reference_impl.arrays import NONE, Flags, Floats, Integers, Record, Records
from reference_impl.binning import BinnedMatrix
from reference_impl.constraints import Constraints, clipped, keep_interacting, part_bounds
from reference_impl.exact_splits import ExactBuffers, search_block_by_value, search_values, sum_rows
from reference_impl.fixed_point import round_share, round_to_fixed_point
from reference_impl.histograms import (
    BINS_WORTH_THREADS,
    COUNT,
    GRADIENT,
    HESSIAN,
    TOTAL,
    VECTOR_CHANNELS,
    HistogramPool,
    build_chunks,
    build_histogram,
    copy_into,
    finish_runs,
    subtract_sums,
    take_slot,
)
from reference_impl.jit import Struct, bind
from reference_impl.model import Tree
from reference_impl.parameters import TreeParams
from reference_impl.partitioning import assist_partition, partition, route
from reference_impl.sampling import FeatureDraws, sample_features
from reference_impl.splitting import (
    SPLIT,
    SplitBuffers,
    bounded_score,
    choose_feature,
    leaf_weight,
    node_score,
    search_block,
)
from reference_impl.team import (
    BUILD,
    FINISH,
    ROUND,
    SEARCH,
    falls_to_leader,
    hand_in,
    new_team,
    post,
    run_team,
    take_share,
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


@dataclass(eq=False)
class TreeBuffers(Struct):
    """A tree as it grows."""

    # By node.
    nodes: Records
    splits: Records  # the best one found, taken or not
    sums: Floats
    left_sums: Floats
    left_bins: Integers  # of a categorical split
    usable: Flags  # features that this node and those below it may use
    bounds: Floats  # on the values of this node and those below it, under monotone constraints

    splittable: Integers  # leaves with a split to take, oldest first
    rows: Integers
    n_nodes: Integers  # one number
    team: Integers

    # Scratch for partitions.
    spare_rows: Integers
    goes_left: Integers  # by bin
    dense_column: Integers  # a sparse feature's bin for every row
    n_left: Integers  # by thread

    @classmethod
    def allocate(cls, binned: BinnedMatrix, params: TreeParams, n_channels: int) -> "TreeBuffers":
        """Room for the largest tree allowed. Pages that no node uses are never touched."""
        n_nodes, features = params.max_nodes, binned.features
        max_categories = features["n_bins"][features["is_categorical"]].max(initial=1)
        return cls(
            nodes=np.zeros(n_nodes, NODE),
            splits=np.zeros(n_nodes, SPLIT),
            sums=np.zeros((n_nodes, n_channels)),
            left_sums=np.zeros((n_nodes, n_channels)),
            left_bins=np.zeros((n_nodes, max_categories), np.uint32),
            usable=np.zeros((n_nodes, len(features)), dtype=bool),
            bounds=np.zeros((n_nodes, 2)),
            splittable=np.zeros(params.max_leaves, np.int64),
            rows=np.empty(0, np.uint32),
            n_nodes=np.zeros(1, np.int64),
            team=new_team(params.n_threads),
            spare_rows=np.empty(binned.n_rows, np.uint32),
            goes_left=np.zeros(features["n_bins"].max() + 1, np.uint8),
            dense_column=binned.sparse_scratch(),
            n_left=np.zeros(params.n_threads, np.int64),
        )


class Grower:
    """Grows one tree after another on one binned matrix, in the same memory."""

    def __init__(
        self,
        binned: BinnedMatrix,
        params: TreeParams,
        n_channels: int = 0,
        constraints: Constraints | None = None,
    ) -> None:
        self.binned, self.params = binned, params
        self.constraints = constraints or Constraints.none(len(binned.features))
        n_channels = max(n_channels, GRADIENT + params.n_outputs)
        n_channels = VECTOR_CHANNELS * math.ceil(n_channels / VECTOR_CHANNELS)
        self.tree = TreeBuffers.allocate(binned, params, n_channels)
        self.buffers = SplitBuffers.allocate(binned, params, n_channels, self.constraints)
        self.pool: HistogramPool | None = None
        self.exact: ExactBuffers | None = None
        if params.is_exact:
            self.exact = ExactBuffers.allocate(binned, params, n_channels)
        else:
            self.pool = self._new_pool(n_channels)

    def grow(self, derivatives: Floats, rows: Integers, usable: Flags, seed: int) -> "GrownTree":
        """A tree on some rows and features. `rows` come ascending, and are left sorted by leaf.

        `derivatives` has shape (n_rows, 1 + n_outputs): each row's hessian, then its gradients.
        In fixed point they are rounded in place.
        """
        self.start_tree(derivatives, rows, usable)
        draws = FeatureDraws.of(self.params, len(usable), seed)
        tree, binned, params = self.tree, self.binned, self.params
        groups = self.constraints.groups
        grow(tree, binned, params, groups, draws, self.buffers, self.pool, self.exact)
        return GrownTree(tree, int(tree.n_nodes[0]), binned, params)

    def start_tree(self, derivatives: Floats, rows: Integers, usable: Flags) -> None:
        """Make the tree a root that holds these rows."""
        self.tree.nodes[0] = (0, len(rows), 0, NONE, NONE, NONE)
        self.tree.usable[0], self.tree.rows = usable & self.constraints.at_root, rows
        self.tree.bounds[0] = -math.inf, math.inf
        if self.pool:
            self.pool.set_derivatives(derivatives)
        if self.exact:
            self.exact.derivatives = derivatives.astype(np.float64, copy=False)

    def _new_pool(self, n_channels: int) -> HistogramPool:
        params = self.params
        n_slots = params.max_leaves
        if params.order == parameters.DEPTH_FIRST:
            n_slots = min(n_slots, params.max_depth + 1)
        return HistogramPool.allocate(self.binned, params, n_slots, n_channels, may_evict=True)


@jit.parallel_entry
def grow(
    tree: TreeBuffers,
    binned: BinnedMatrix,
    params: TreeParams,
    groups: Flags,
    draws: FeatureDraws,
    buffers: SplitBuffers,
    pool: HistogramPool | None,
    exact: ExactBuffers | None,
) -> None:
    """Grow a tree from its root, with a team of threads.

    One of `pool` and `exact` is None, and numba compiles only the other's branches.
    """
    run_team(
        tree.team,
        bind(lead, (tree, binned, params, groups, draws, buffers, pool, exact)),
        bind(assist, (tree, binned, params, buffers, pool, exact)),
    )


@jit.kernel
def assist(
    tree: TreeBuffers,
    binned: BinnedMatrix,
    params: TreeParams,
    buffers: SplitBuffers | None,
    pool: HistogramPool | None,
    exact: ExactBuffers | None,
    thread: int,
) -> None:
    """Do a thread's share of each step that the leader posts, until the team is dismissed."""
    while take_share(tree.team, thread):
        step, posted = tree.team[thread, 1], tree.team[thread, 2:]  # as `post` lays them
        assist_partition(tree, binned, tree.rows, thread)
        if pool is not None:
            if step <= ROUND and len(pool.derivatives32):
                round_share(pool.fixed, pool.derivatives32, step, thread)
            elif step <= ROUND:
                round_share(pool.fixed, pool.derivatives64, step, thread)
            elif step == BUILD:
                slot, start, stop, n_chunks, n_groups = posted[:5]
                build_chunks(pool, slot, binned, tree.rows[start:stop], n_chunks, n_groups, thread)
            elif step == FINISH:
                slot, parent_slot, n_chunks = posted[:3]
                finish_runs(pool, slot, parent_slot, n_chunks, thread)
            if buffers is not None and step == SEARCH:
                node = posted[0]
                histogram = pool.histograms[tree.nodes[node]["slot"]]
                search_block(histogram, binned, tree.sums[node], params, buffers, thread)
        if exact is not None and buffers is not None and step == SEARCH:
            search_block_by_value(tree, posted[0], binned, params, buffers, exact, thread)
        hand_in(tree.team, thread)


@jit.kernel
def lead(
    tree: TreeBuffers,
    binned: BinnedMatrix,
    params: TreeParams,
    groups: Flags,
    draws: FeatureDraws,
    buffers: SplitBuffers,
    pool: HistogramPool | None,
    exact: ExactBuffers | None,
    thread: int,
) -> None:
    """Take the tree's splits one by one."""
    if pool is not None:
        build_root(tree, binned, pool)
    first_new, n_nodes, n_splittable = 0, 1, 0
    while True:
        is_full = n_nodes >= params.max_nodes
        for node in range(first_new, n_nodes):
            if exact is not None:
                # Summed afresh: AdaBoost's weights span too many digits to survive a subtraction.
                sum_rows(tree.sums[node], exact.derivatives, rows_of(tree, node))
            if not is_full and find_split(tree, node, binned, params, draws, buffers, pool, exact):
                tree.splittable[n_splittable] = node
                n_splittable += 1
        if is_full or n_splittable == 0:
            tree.n_nodes[0] = n_nodes
            return
        while (
            n_splittable > (params.max_nodes - n_nodes) // 2
            and params.order == parameters.BEST_FIRST
        ):
            # No split is left for the weakest leaf, so its histogram's memory can serve another.
            weakest = take_weakest(tree, n_splittable)
            n_splittable -= 1
            if pool is not None:
                free_slot(tree, weakest, pool)
        node = take_next(tree, n_splittable, params)
        n_splittable -= 1
        first_new = n_nodes
        n_nodes += 2
        split_node(tree, node, first_new, binned)
        if params.is_monotone or len(groups):
            constrain_children(tree, node, params, groups, buffers)
        if pool is not None:
            goes_on = may_split(tree, first_new, params) or may_split(tree, first_new + 1, params)
            if goes_on and n_nodes < params.max_nodes:
                build_children(tree, node, binned, pool)
            free_slot(tree, node, pool)


@jit.kernel
def take_next(tree: TreeBuffers, n_splittable: int, params: TreeParams) -> int:
    """Remove the next leaf from the splittable ones. The oldest wins ties."""
    leaves = tree.splittable
    chosen = 0 if params.order == parameters.BREADTH_FIRST else n_splittable - 1
    if params.order == parameters.BEST_FIRST:
        for other in range(n_splittable - 2, -1, -1):
            if tree.splits[leaves[other]]["gain"] >= tree.splits[leaves[chosen]]["gain"]:
                chosen = other
    return remove(leaves[:n_splittable], chosen)


@jit.kernel
def take_weakest(tree: TreeBuffers, n_splittable: int) -> int:
    """Remove the leaf that leafwise growth would split last."""
    leaves, chosen = tree.splittable, 0
    for other in range(1, n_splittable):
        if tree.splits[leaves[other]]["gain"] <= tree.splits[leaves[chosen]]["gain"]:
            chosen = other
    return remove(leaves[:n_splittable], chosen)


@jit.inlined
def remove(leaves: Integers, position: int) -> int:
    """Take one out, and close the gap."""
    leaf = leaves[position]
    for later in range(position + 1, len(leaves)):
        leaves[later - 1] = leaves[later]
    return leaf


@jit.spliced
def rows_of(tree: TreeBuffers, node: int) -> Integers:
    """The rows that reach a node."""
    return tree.rows[tree.nodes[node]["start"] : tree.nodes[node]["stop"]]


@jit.inlined
def may_split(tree: TreeBuffers, node: int, params: TreeParams) -> bool:
    """Whether a node is shallow and large enough to be worth a search."""
    n_rows = tree.nodes[node]["stop"] - tree.nodes[node]["start"]
    return tree.nodes[node]["depth"] < params.max_depth and n_rows >= params.min_samples_split


@jit.kernel
def find_split(
    tree: TreeBuffers,
    node: int,
    binned: BinnedMatrix,
    params: TreeParams,
    draws: FeatureDraws,
    buffers: SplitBuffers,
    pool: HistogramPool | None,
    exact: ExactBuffers | None,
) -> bool:
    """Look for a node's best split, and return whether it has one worth taking."""
    found = may_split(tree, node, params)
    if found:
        depth = tree.nodes[node]["depth"]
        sample_features(buffers.is_tried, tree.usable[node], depth, node, params, draws)
        copy_into(buffers.bounds, tree.bounds[node])
        if pool is not None:
            histogram = pool.histograms[tree.nodes[node]["slot"]]
            if pool.n_used_bins >= BINS_WORTH_THREADS:
                post(tree.team, SEARCH, (node,))
            for thread in range(params.n_threads):
                if falls_to_leader(tree.team, thread):
                    search_block(histogram, binned, tree.sums[node], params, buffers, thread)
        if exact is not None:
            found = search_values(tree, node, binned, params, buffers, exact)
        found = found and keep_best_split(tree, node, binned, params, buffers)
    if pool is not None:
        # The last two slots are only ever lent, so that any split can build both its children.
        is_lent = tree.nodes[node]["slot"] >= len(pool.is_taken) - 2
        if is_lent or not found:
            free_slot(tree, node, pool)
    return found


@jit.kernel
def keep_best_split(
    tree: TreeBuffers, node: int, binned: BinnedMatrix, params: TreeParams, buffers: SplitBuffers
) -> bool:
    """Give the node the best of its features' splits, if that gains enough."""
    unsplit_score = node_score(tree.sums[node], params)
    if params.is_monotone and params.bounds_unsplit_score:
        sums, value = tree.sums[node], node_value(tree, node, params.l2, params)
        unsplit_score = bounded_score(sums[GRADIENT], sums[HESSIAN] + params.l2, value, params)
    if node == 0 and params.root_score_is_zero:
        unsplit_score = 0.0
    feature = choose_feature(binned, unsplit_score, tree.usable[node], params, buffers)
    if feature == NONE:
        return False
    tree.splits[node] = buffers.splits[feature]
    split, info = tree.splits[node], binned.features[feature]
    split["feature"] = feature
    split["gain"] = buffers.scores[feature] - unsplit_score
    copy_into(tree.left_sums[node], buffers.left_sums[feature])
    if info["is_categorical"]:
        for position in range(split["bin"]):
            tree.left_bins[node, position] = buffers.left_bins[info["first_edge"] + position]
    elif not params.is_exact:
        edge = info["first_edge"] + split["bin"]
        split["threshold"] = binned.edges[edge] if split["bin"] >= 0 else -math.inf
    return True


@jit.kernel
def split_node(tree: TreeBuffers, node: int, left: int, binned: BinnedMatrix) -> None:
    """Take a node's split. Its children become the nodes `left` and `left + 1`."""
    parent, right = tree.nodes[node], left + 1
    middle = partition(tree, node, binned, tree.rows, parent["start"], parent["stop"])
    parent["left"] = left
    tree.nodes[left]["start"], tree.nodes[left]["stop"] = parent["start"], middle
    tree.nodes[right]["start"], tree.nodes[right]["stop"] = middle, parent["stop"]
    copy_into(tree.sums[left], tree.left_sums[node])
    subtract_sums(tree.sums[right], tree.sums[node], tree.left_sums[node])
    for number in range(left, right + 1):
        child = tree.nodes[number]
        child["depth"], child["parent"] = parent["depth"] + 1, node
        child["left"] = child["slot"] = NONE
        tree.sums[number, COUNT] = child["stop"] - child["start"]  # the search may estimate it
        copy_into(tree.usable[number], tree.usable[node])


@jit.inlined
def node_value(tree: TreeBuffers, node: int, l2: float, params: TreeParams) -> float:
    """A node's Newton step, within its bounds."""
    sums = tree.sums[node]
    return clipped(leaf_weight(sums[GRADIENT], sums[HESSIAN] + l2, params), tree.bounds[node])


@jit.kernel
def constrain_children(
    tree: TreeBuffers, node: int, params: TreeParams, groups: Flags, buffers: SplitBuffers
) -> None:
    """Hand a node's bounds down, and narrow its children's bounds and features by its split."""
    left, direction = tree.nodes[node]["left"], buffers.directions[tree.splits[node]["feature"]]
    for child in range(left, left + 2):
        copy_into(tree.bounds[child], tree.bounds[node])
        if len(groups):  # `is_tried` is free between two searches
            usable, scratch = tree.usable[child], buffers.is_tried
            keep_interacting(usable, tree.nodes, tree.splits, node, groups, scratch)
    if direction:
        low, high = (left, left + 1) if direction > 0 else (left + 1, left)
        low_value = node_value(tree, low, params.l2, params)
        high_value = node_value(tree, high, params.l2, params)
        part_bounds(tree.bounds, low, high, low_value, high_value, params.float32_leaves)


# The nodes' histograms.


@jit.spliced
def build_root(tree: TreeBuffers, binned: BinnedMatrix, pool: HistogramPool) -> None:
    """The root's histogram and sums."""
    for slot in range(len(pool.is_taken)):
        pool.is_taken[slot] = False
    if len(pool.fixed.bins) and len(pool.derivatives32):
        round_to_fixed_point(pool.fixed, pool.derivatives32, tree.team)
    elif len(pool.fixed.bins):
        round_to_fixed_point(pool.fixed, pool.derivatives64, tree.team)
    tree.nodes[0]["slot"] = slot = take_slot(pool)
    build_histogram(pool, tree.nodes[0], NONE, binned, tree.rows, tree.team)
    copy_into(tree.sums[0], pool.histograms[slot, TOTAL])


@jit.spliced
def build_children(tree: TreeBuffers, node: int, binned: BinnedMatrix, pool: HistogramPool) -> None:
    """The smaller child's histogram from its rows, and the larger's by subtraction if possible."""
    smaller, parent_slot = tree.nodes[node]["left"], tree.nodes[node]["slot"]
    larger = smaller + 1
    if tree.sums[smaller, COUNT] > tree.sums[larger, COUNT]:
        smaller, larger = larger, smaller
    tree.nodes[smaller]["slot"] = take_slot(pool)
    build_histogram(pool, tree.nodes[smaller], parent_slot, binned, tree.rows, tree.team)
    tree.nodes[larger]["slot"], tree.nodes[node]["slot"] = parent_slot, NONE
    if parent_slot == NONE:
        tree.nodes[larger]["slot"] = take_slot(pool)
        build_histogram(pool, tree.nodes[larger], parent_slot, binned, tree.rows, tree.team)


@jit.inlined
def free_slot(tree: TreeBuffers, node: int, pool: HistogramPool) -> None:
    """Give up a node's histogram, if it has one."""
    if tree.nodes[node]["slot"] != NONE:
        pool.is_taken[tree.nodes[node]["slot"]] = False
        tree.nodes[node]["slot"] = NONE


# The result.


class NodeRows(NamedTuple):
    """Rows that are sorted by leaf: node i has `rows[spans[i, 0]:spans[i, 1]]`, ascending."""

    rows: Integers
    spans: Integers


@dataclass(frozen=True)
class GrownTree:
    """A tree that has its splits but no values yet. It is valid until its grower's next tree."""

    buffers: TreeBuffers
    n_nodes: int
    binned: BinnedMatrix
    params: TreeParams

    @property
    def nodes(self) -> Records:
        """The nodes in use."""
        return self.buffers.nodes[: self.n_nodes]

    def node_rows(self) -> NodeRows:
        """The rows that the tree was grown on."""
        node_fields = self.nodes.view(np.int64).reshape(self.n_nodes, -1)
        return NodeRows(self.buffers.rows, node_fields[:, :2].copy())

    def route(self, rows: Integers) -> NodeRows:
        """Send other rows down the tree, which sorts them by leaf in place."""
        spans = np.empty((self.n_nodes, 2), np.int64)
        route(self.buffers, self.binned, rows, spans)
        return NodeRows(rows, spans)

    def leaves_of(self, node_rows: NodeRows) -> Integers:
        """The leaf of each of these rows."""
        starts, stops = node_rows.spans.T
        leaves = np.flatnonzero(self.nodes["left"] == NONE)
        leaves = leaves[np.argsort(starts[leaves])]
        return np.repeat(leaves, stops[leaves] - starts[leaves])

    def pruned(self, min_gain: float) -> "GrownTree":
        """Without the splits that gain less and have none below them that is kept.

        Chen & Guestrin (2016) grow first, since a weak split may open the way to a strong one.
        """
        tree, nodes = self.buffers, self.nodes
        left, is_kept = nodes["left"], np.ones(self.n_nodes, dtype=bool)
        for node in np.flatnonzero(left != NONE)[::-1]:
            children = slice(left[node], left[node] + 2)
            if (left[children] == NONE).all() and tree.splits["gain"][node] < min_gain:
                is_kept[children], left[node] = False, NONE
                tree.rows[nodes["start"][node] : nodes["stop"][node]].sort()
        new_number = np.append(np.cumsum(is_kept) - 1, NONE)
        nodes["left"], nodes["parent"] = new_number[left], new_number[nodes["parent"]]
        kept = np.flatnonzero(is_kept)
        for by_node in (tree.nodes, tree.splits, tree.sums, tree.left_bins, tree.bounds):
            by_node[: len(kept)] = by_node[kept]
        return GrownTree(tree, len(kept), self.binned, self.params)

    def to_tree(self, values: Floats, output: int = 0, weight: float = 1.0) -> Tree:
        """The finished tree, with thresholds and categories in place of bins."""
        n_nodes = self.n_nodes
        feature, left, right, n_categories = integers = np.empty((4, n_nodes), np.int64)
        threshold, gain = floats = np.empty((2, n_nodes))
        missing_left = np.empty(n_nodes, dtype=bool)
        codes = np.empty((n_nodes, self.buffers.left_bins.shape[1]))
        unseen = self.params.unseen_missing
        read_splits(self.buffers, self.binned, unseen, integers, floats, missing_left, codes)
        sizes = enumerate(n_categories.tolist())
        return Tree(
            feature=feature,
            threshold=threshold,
            missing_left=missing_left,
            left=left,
            right=right,
            value=values,
            gain=gain,
            cover=self.buffers.sums[:n_nodes, HESSIAN].copy(),
            categories={node: codes[node, :size].copy() for node, size in sizes if size != NONE},
            output=output,
            weight=weight,
        )


@jit.entry
def read_splits(
    tree: TreeBuffers,
    binned: BinnedMatrix,
    unseen_missing: int,
    integers: Integers,
    floats: Floats,
    missing_left: Flags,
    codes: Floats,
) -> None:
    """Fill the arrays of `GrownTree.to_tree`. `n_categories` is NONE but at a categorical split."""
    features, lefts, rights, n_categories = integers[0], integers[1], integers[2], integers[3]
    thresholds, gains = floats[0], floats[1]
    for node in range(len(features)):
        split, left = tree.splits[node], tree.nodes[node]["left"]
        features[node] = lefts[node] = rights[node] = n_categories[node] = NONE
        thresholds[node] = gains[node] = 0.0
        missing_left[node] = False
        if left == NONE:
            continue
        info = binned.features[split["feature"]]
        features[node], lefts[node], rights[node] = split["feature"], left, left + 1
        gains[node] = split["gain"]
        missing_left[node] = sends_missing_left(tree, node, info, unseen_missing)
        if info["is_categorical"]:
            n_categories[node] = split["bin"]
            category_of_bin = binned.edges[info["first_edge"] :]
            list_categories(tree.left_bins[node, : split["bin"]], category_of_bin, codes[node])
        else:
            thresholds[node] = split["threshold"]


@jit.inlined
def sends_missing_left(tree: TreeBuffers, node: int, info: Record, unseen_missing: int) -> bool:
    """As learned, or by the convention's rule for a feature that had no missing value."""
    split, left = tree.splits[node], tree.nodes[node]["left"]
    if info["has_missing"] or unseen_missing == parameters.AS_SCANNED:
        return split["missing_left"]
    if unseen_missing == parameters.LARGER_CHILD:
        return tree.sums[left, COUNT] > tree.sums[left + 1, COUNT]
    if info["is_categorical"]:
        return split["missing_left"] and unseen_missing != parameters.AS_ZERO
    if unseen_missing == parameters.AS_ZERO:
        return split["threshold"] >= 0
    return unseen_missing == parameters.LOWEST


@jit.inlined
def list_categories(bins: Integers, category_of_bin: Floats, codes: Floats) -> None:
    """Write the categories of these bins, in ascending order."""
    for n_listed in range(len(bins)):
        code, position = category_of_bin[bins[n_listed]], n_listed
        while position > 0 and code < codes[position - 1]:
            codes[position] = codes[position - 1]
            position -= 1
        codes[position] = code
