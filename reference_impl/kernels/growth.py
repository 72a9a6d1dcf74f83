"""Growing one tree: take the next waiting leaf's split, and look for its children's.

The order in which waiting leaves are taken is the only difference between leafwise and depthwise
growth. Splits come from histograms where there is a `pool`, and are exact where there is a
`gathering`; numba compiles only the one that is not None.
"""

from reference_impl.arrays import Floats, Integers
from reference_impl.jit import entry, inlined, kernel, spliced
from reference_impl.kernels import cells
from reference_impl.kernels.exact import search_exactly
from reference_impl.kernels.gain import leaf_weight
from reference_impl.kernels.histogram import build_histogram
from reference_impl.kernels.layout import (
    BEST_FIRST,
    BREADTH_FIRST,
    COUNT,
    GRADIENT,
    HESSIAN,
    NONE,
    TOTAL,
    Bins,
    Draws,
    Gathering,
    Partition,
    Pool,
    Rules,
    Sapling,
    Search,
)
from reference_impl.kernels.partition import partition
from reference_impl.kernels.search import choose_split, sample_features, search_histogram


@spliced
def rows_of(tree: Sapling, node: int) -> Integers:
    """The rows that reach a node."""
    return tree.rows[tree.nodes[node]["start"] : tree.nodes[node]["stop"]]


@kernel
def divide(tree: Sapling, node: int, left: int, bins: Bins, scratch: Partition) -> None:
    """Take a node's split. Its children become the nodes `left` and `left + 1`."""
    parent, rows = tree.nodes[node], rows_of(tree, node)
    n_left = partition(bins, tree.splits[node], tree.members[node], scratch, rows, tree.spare_rows)
    parent["left"], middle = left, parent["start"] + n_left
    cells.copy(tree.sums[left], tree.left_sums[node])
    cells.subtract(tree.sums[left + 1], tree.sums[node], tree.left_sums[node])
    for at in range(left, left + 2):
        child = tree.nodes[at]
        child["start"] = parent["start"] if at == left else middle
        child["stop"] = middle if at == left else parent["stop"]
        child["depth"], child["parent"] = parent["depth"] + 1, node
        child["left"] = child["slot"] = NONE
        tree.sums[at, COUNT] = child["stop"] - child["start"]  # the search may have estimated it
        cells.copy(tree.usable[at], tree.usable[node])


@inlined
def may_split(tree: Sapling, node: int, rules: Rules) -> bool:
    """Whether a node is shallow and large enough to be worth a search."""
    own = tree.nodes[node]
    return own["depth"] < rules.max_depth and own["stop"] - own["start"] >= rules.min_split_rows


@kernel
def take_slot(pool: Pool) -> int:
    """The first free histogram, which is the likeliest to be in the cache."""
    slot = 0
    while pool.taken[slot]:
        slot += 1
    pool.taken[slot] = True
    return slot


@inlined
def free_slot(tree: Sapling, node: int, pool: Pool) -> None:
    """Give up a node's histogram, if it has one."""
    if tree.nodes[node]["slot"] != NONE:
        pool.taken[tree.nodes[node]["slot"]] = False
        tree.nodes[node]["slot"] = NONE


@entry
def build_root(tree: Sapling, bins: Bins, pool: Pool) -> None:
    """The root's histogram and sums."""
    for slot in range(len(pool.taken)):
        pool.taken[slot] = False
    tree.nodes[0]["slot"] = slot = take_slot(pool)
    build_histogram(pool, slot, NONE, bins, tree, rows_of(tree, 0))
    cells.copy(tree.sums[0], pool.histograms[slot, TOTAL])


@kernel
def build_children(tree: Sapling, node: int, bins: Bins, pool: Pool) -> None:
    """The smaller child's histogram from its rows, and the larger's by subtraction if possible."""
    left, inherited = tree.nodes[node]["left"], tree.nodes[node]["slot"]
    is_left_smaller = tree.sums[left, COUNT] <= tree.sums[left + 1, COUNT]
    smaller, larger = (left, left + 1) if is_left_smaller else (left + 1, left)
    tree.nodes[smaller]["slot"] = slot = take_slot(pool)
    build_histogram(pool, slot, inherited, bins, tree, rows_of(tree, smaller))
    tree.nodes[larger]["slot"], tree.nodes[node]["slot"] = inherited, NONE
    if inherited == NONE:
        tree.nodes[larger]["slot"] = slot = take_slot(pool)
        build_histogram(pool, slot, inherited, bins, tree, rows_of(tree, larger))


@kernel
def find_split(
    tree: Sapling,
    node: int,
    bins: Bins,
    rules: Rules,
    draws: Draws,
    search: Search,
    pool: Pool | None,
    gathering: Gathering | None,
) -> bool:
    """Look for a node's best split, and say whether it has one worth taking."""
    found = may_split(tree, node, rules)
    if found:
        depth = tree.nodes[node]["depth"]
        sample_features(search.tried, tree.usable[node], depth, node, rules, draws)
        if pool is not None:
            histogram = pool.histograms[tree.nodes[node]["slot"]]
            search_histogram(histogram, bins, tree.sums[node], rules, search)
        if gathering is not None:
            found = search_exactly(tree, node, bins, rules, search, gathering)
        found = found and choose_split(tree, node, bins, rules, search)
    if pool is not None:
        # The last two slots are only ever lent, so that any split can build both its children.
        is_lent = tree.nodes[node]["slot"] >= len(pool.taken) - 2
        if is_lent or not found:
            free_slot(tree, node, pool)
    return found


@kernel
def take_next(tree: Sapling, n_waiting: int, rules: Rules) -> int:
    """Remove the next leaf from those waiting, which are in order of age. The oldest wins ties."""
    waiting, place = tree.waiting, 0 if rules.order == BREADTH_FIRST else n_waiting - 1
    if rules.order == BEST_FIRST:
        for other in range(n_waiting - 2, -1, -1):
            if tree.splits[waiting[other]]["gain"] >= tree.splits[waiting[place]]["gain"]:
                place = other
    node = waiting[place]
    for later in range(place + 1, n_waiting):
        waiting[later - 1] = waiting[later]
    return node


@entry
def grow(
    tree: Sapling,
    bins: Bins,
    rules: Rules,
    draws: Draws,
    search: Search,
    scratch: Partition,
    pool: Pool | None,
    gathering: Gathering | None,
) -> int:
    """Grow a tree from its root, and return the number of nodes."""
    if pool is not None:
        build_root(tree, bins, pool)
    first_new, n_nodes, n_waiting = 0, 1, 0
    while True:
        is_full = n_nodes >= 2 * rules.max_leaves - 1
        for node in range(first_new, n_nodes):
            if gathering is not None:
                # Summed afresh: AdaBoost's weights span too many digits to survive a subtraction.
                cells.sum_rows(tree.sums[node], tree.double, rows_of(tree, node))
            if not is_full and find_split(tree, node, bins, rules, draws, search, pool, gathering):
                tree.waiting[n_waiting] = node
                n_waiting += 1
        if is_full or n_waiting == 0:
            return n_nodes
        node = take_next(tree, n_waiting, rules)
        first_new, n_nodes, n_waiting = n_nodes, n_nodes + 2, n_waiting - 1
        divide(tree, node, first_new, bins, scratch)
        if pool is not None:
            goes_on = may_split(tree, first_new, rules) or may_split(tree, first_new + 1, rules)
            if goes_on and n_nodes < 2 * rules.max_leaves - 1:
                build_children(tree, node, bins, pool)
            free_slot(tree, node, pool)


@entry
def newton_values(tree: Sapling, rules: Rules, values: Floats) -> None:
    """Each node's Newton step, from the sums that its growth left."""
    for node in range(len(values)):
        parent, sums = tree.nodes[node]["parent"], tree.sums[node]
        l2 = rules.l2 + (0.0 if parent == NONE else tree.splits[parent]["extra_l2"])
        for output in range(rules.n_outputs):
            step = leaf_weight(sums[GRADIENT + output], sums[HESSIAN] + l2, rules)
            values[node, output] = step if sums[COUNT] else 0.0


@entry
def route(tree: Sapling, bins: Bins, scratch: Partition, rows: Integers, spans: Integers) -> None:
    """Send other rows down a grown tree: node i's become `rows[spans[i, 0]:spans[i, 1]]`."""
    spans[0, 0], spans[0, 1] = 0, len(rows)
    for node in range(len(spans)):
        left, start, stop = tree.nodes[node]["left"], spans[node, 0], spans[node, 1]
        if left != NONE:
            split, members = tree.splits[node], tree.members[node]
            middle = start + partition(
                bins, split, members, scratch, rows[start:stop], tree.spare_rows
            )
            spans[left, 0], spans[left, 1] = start, middle
            spans[left + 1, 0], spans[left + 1, 1] = middle, stop
