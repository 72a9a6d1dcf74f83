"""The search for a node's best split: every feature's best, then the best of those."""

import math

from numba import prange

from reference_impl.arrays import Flags, Floats
from reference_impl.jit import entry, index, kernel, parallel_kernel, signed, spliced
from reference_impl.kernels import cells
from reference_impl.kernels.category_splits import split_one_hot, split_sorted
from reference_impl.kernels.gain import beats, node_score, scans_plainly
from reference_impl.kernels.histogram import CELLS_WORTH_THREADS
from reference_impl.kernels.layout import (
    NONE,
    PURITY,
    ROWS,
    Bins,
    Draws,
    Record,
    Rules,
    Sapling,
    Search,
)
from reference_impl.kernels.numeric_splits import split_numeric, split_plainly
from reference_impl.sampling import thin

# A gain this small beside the node's own score is rounding error, as in a pure node.
ROUNDING = 1e-14
# A score under this share of an earlier feature's can neither win nor tie. Passing such candidates
# over spares a scan its mispredicted branches.
HOPELESS = 1 - 1e-6


@entry
def sample_features(
    tried: Flags, usable: Flags, depth: int, node: int, rules: Rules, draws: Draws
) -> None:
    """The features that a node tries: a share of its level's share of the tree's."""
    n_tried = 0
    for feature in range(len(tried)):
        tried[feature] = is_usable = usable[feature]
        n_tried += 1 if is_usable else 0
    if rules.level_share < 1:
        n_tried = max(1, int(n_tried * rules.level_share + 0.5))
        thin(tried, n_tried, draws.by_level[depth])
    if rules.node_share < 1:
        thin(tried, max(1, int(n_tried * rules.node_share + 0.5)), draws.by_node[node])


@kernel
def split_feature(
    histogram: Floats,
    feature: Record,
    at: int,
    total: Floats,
    rules: Rules,
    search: Search,
    thread: int,
) -> float:
    """Write the best split of the feature numbered `at` to `search`, and return its score."""
    sides, cuts = search.sides[thread], search.cuts[thread]
    split, left_sums = search.splits[at], search.left_sums[at]
    if not feature["is_categorical"]:
        return split_numeric(histogram, feature, total, rules, sides, cuts, split, left_sums)
    members = search.members[feature["first_edge"] :]
    if feature["n_bins"] <= rules.max_one_hot:
        return split_one_hot(histogram, total, rules, sides, cuts, split, left_sums, members)
    keys, ranking = search.keys[thread], search.ranking[thread]
    return split_sorted(
        histogram, total, rules, sides, cuts, keys, ranking, split, left_sums, members
    )


@kernel
def search_block(
    histogram: Floats, bins: Bins, total: Floats, rules: Rules, search: Search, thread: int
) -> None:
    """One thread's features. A split's `gain` holds its score until `choose_split` has run."""
    plainly, floor = scans_plainly(rules), -math.inf
    for at in range(index(search.blocks[thread]), index(search.blocks[thread + 1])):
        if not search.tried[at]:
            continue
        feature, split = bins.features[at], search.splits[at]
        own = histogram[feature["first_cell"] : feature["first_cell"] + feature["n_bins"] + 1]
        if plainly and not feature["is_categorical"]:
            score = split_plainly(own, feature, total, floor, rules, split, search.left_sums[at])
        else:
            score = split_feature(own, feature, signed(at), total, rules, search, thread)
        split["gain"], floor = score, max(floor, HOPELESS * score)


@parallel_kernel
def search_in_parallel(
    histogram: Floats, bins: Bins, total: Floats, rules: Rules, search: Search
) -> None:
    """Each thread takes its block of features."""
    for thread in prange(rules.n_threads):
        search_block(histogram, bins, total, rules, search, signed(thread))


@spliced
def search_histogram(
    histogram: Floats, bins: Bins, total: Floats, rules: Rules, search: Search
) -> None:
    """Find each tried feature's best split in a node's histogram."""
    if rules.n_threads > 1 and len(bins.edges) >= CELLS_WORTH_THREADS:
        search_in_parallel(histogram, bins, total, rules, search)
    else:
        for thread in range(rules.n_threads):
            search_block(histogram, bins, total, rules, search, thread)


@kernel
def choose_split(tree: Sapling, node: int, bins: Bins, rules: Rules, search: Search) -> bool:
    """Give the node its features' best split, the lowest feature's on a tie, if any gains."""
    own_score = node_score(tree.sums[node], rules)
    if node == 0 and rules.root_score_is_zero:
        own_score = 0.0
    least_gain = max(rules.min_gain, ROUNDING * own_score)
    if rules.stopping == PURITY and rules.min_gain == 0:
        least_gain = -math.inf
    best, best_score = NONE, -math.inf
    # Where a numeric feature has no allowed split, it has none in any node below either. Leaving
    # it out changes nothing, unless features are drawn from those that are left.
    drops_spent = rules.level_share == rules.node_share == 1
    drops_spent &= rules.counts == ROWS and not rules.is_exact
    tried, splits, usable = search.tried, search.splits, tree.usable[node]
    for at in range(len(tried)):
        if not tried[at]:
            continue
        score = splits[at]["gain"]
        if not score - own_score > least_gain:
            is_spent = score == -math.inf and not bins.features[at]["is_categorical"]
            if rules.drops_features or (is_spent and drops_spent):
                usable[at] = False
        elif beats(score, best_score):
            best, best_score = at, score
    if best == NONE:
        return False
    tree.splits[node] = search.splits[best]
    split, feature = tree.splits[node], bins.features[best]
    split["feature"], split["gain"] = best, best_score - own_score
    cells.copy(tree.left_sums[node], search.left_sums[best])
    if not (feature["is_categorical"] or rules.is_exact):
        split["threshold"] = bins.edges[feature["first_edge"] + split["bin"]]
    if feature["is_categorical"]:
        for place in range(split["bin"]):
            tree.members[node, place] = search.members[feature["first_edge"] + place]
    return True
