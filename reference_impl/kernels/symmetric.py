"""Symmetric trees: all the leaves of a level share one split, scored over all of them.

A *fold* names two groups of lanes: one that a leaf's value is estimated from, and one that the
value is then scored on. Plain boosting has one fold with the same lanes in both roles; ordered
boosting has one for each prefix of the rows (Prokhorenkova et al., 2018, algorithm 2).
"""

import math

from numba import prange

from reference_impl.arrays import Floats, Integers
from reference_impl.jit import entry, inlined, kernel, parallel_entry, signed
from reference_impl.kernels import cells
from reference_impl.kernels.gain import (
    cosine,
    is_allowed,
    is_plain,
    leaf_score,
    leaf_weight,
    node_score,
    split_score,
)
from reference_impl.kernels.growth import build_children, divide
from reference_impl.kernels.layout import (
    COUNT,
    GRADIENT,
    HESSIAN,
    Bins,
    Level,
    Partition,
    Pool,
    Record,
    Rules,
    Sapling,
    Search,
)
from reference_impl.kernels.partition import tabulate

EMPTY = 1e-13  # a side with this share of a fold's hessians holds only a subtraction's rounding


@kernel
def fold_scores(left: Floats, total: Floats, level: Level, rules: Rules) -> tuple[float, float]:
    """The score of the leaves `left` and `total - left`, and their squared length."""
    score = squared_length = 0.0
    for fold in range(len(level.fold_l2)):
        body, tail = level.folds[fold, 0], level.folds[fold, 1]
        for side in range(2):
            own, sign = float(side), 1.0 - 2.0 * side  # left, then total - left
            curvature = own * total[body] + sign * left[body] + level.fold_l2[fold]
            if curvature <= EMPTY * total[body]:
                continue
            for output in range(1, 1 + rules.n_outputs):
                gradient = own * total[body + output] + sign * left[body + output]
                value = leaf_weight(gradient, curvature, rules)
                if body == tail:
                    score += leaf_score(gradient, curvature, rules)
                else:
                    score -= value * (own * total[tail + output] + sign * left[tail + output])
                squared_length += value**2 * (own * total[tail] + sign * left[tail])
    return score, squared_length


@inlined
def takes_split(left: Floats, total: Floats, rules: Rules) -> bool:
    """Whether a leaf takes its level's split. One that it would leave too small stays whole."""
    return total[COUNT] >= rules.min_split_rows and is_allowed(
        left[COUNT], left[HESSIAN], total, rules
    )


@kernel
def add_leaf_scores(
    histogram: Floats,
    total: Floats,
    one_hot: bool,
    missing_left: bool,
    level: Level,
    rules: Rules,
    left: Floats,
    scores: Floats,
) -> None:
    """Add one leaf's part to the score and squared length of every cut of one feature."""
    plain = is_plain(rules) and level.folds[0, 0] == level.folds[0, 1]
    score, squared_length = whole = fold_scores(total, total, level, rules)
    for bin_ in range(len(histogram) - 1):
        if bin_ == 0 or one_hot:
            cells.clear(left)
            if missing_left and histogram[-1, COUNT]:
                cells.copy(left, histogram[-1])
        if histogram[bin_, COUNT]:
            cells.add(left, left, histogram[bin_])
        if histogram[bin_, COUNT] or bin_ == 0 or one_hot:
            curvature = left[HESSIAN] + rules.l2
            other_curvature = total[HESSIAN] - left[HESSIAN] + rules.l2
            if (
                left[COUNT] == 0
                or left[COUNT] == total[COUNT]
                or not takes_split(left, total, rules)
            ):
                score, squared_length = whole
            elif plain and min(curvature, other_curvature) > 0:
                gradient, other_gradient = left[GRADIENT], total[GRADIENT] - left[GRADIENT]
                score = gradient**2 / curvature + other_gradient**2 / other_curvature
            else:
                score, squared_length = fold_scores(left, total, level, rules)
        scores[bin_, 0] += score
        scores[bin_, 1] += squared_length


@kernel
def score_block(
    tree: Sapling, bins: Bins, pool: Pool, level: Level, rules: Rules, search: Search, thread: int
) -> None:
    """The best cut of each of one thread's features, with the level's score for a gain."""
    scores, left = search.sides[thread], search.sides[thread, -1]
    for at in range(search.blocks[thread], search.blocks[thread + 1]):
        feature, split = bins.features[at], search.splits[at]
        split["gain"] = -math.inf
        if not search.tried[at]:
            continue
        first, n_bins, one_hot = feature["first_cell"], feature["n_bins"], feature["is_categorical"]
        for missing_left in range(2 if feature["has_missing"] else 1):
            for bin_ in range(n_bins):
                scores[bin_, 0] = scores[bin_, 1] = 0.0
            for leaf in level.leaves:
                own = pool.histograms[tree.nodes[leaf]["slot"], first : first + n_bins + 1]
                add_leaf_scores(
                    own, tree.sums[leaf], one_hot, missing_left == 1, level, rules, left, scores
                )
            # The last cut sends every value left, which parts the rows only if missing go right.
            last_parts = one_hot or (feature["has_missing"] and not missing_left)
            for bin_ in range(n_bins if last_parts else n_bins - 1):
                score = (
                    cosine(scores[bin_, 0], scores[bin_, 1]) if rules.cosine else scores[bin_, 0]
                )
                if score > split["gain"]:
                    split["gain"], split["feature"], split["extra_l2"] = score, at, 0.0
                    split["bin"], split["missing_left"] = bin_, missing_left == 1
                    split["threshold"] = bins.edges[feature["first_edge"] + bin_]


@parallel_entry
def score_level(
    tree: Sapling, bins: Bins, pool: Pool, level: Level, rules: Rules, search: Search
) -> None:
    """Find each tried feature's best split for a level."""
    for thread in prange(rules.n_threads):
        score_block(tree, bins, pool, level, rules, search, signed(thread))


@entry
def unsplit_score(tree: Sapling, level: Level, rules: Rules) -> float:
    """The score of a level whose leaves all stay whole."""
    score = squared_length = 0.0
    for leaf in level.leaves:
        leaf_part, length_part = fold_scores(tree.sums[leaf], tree.sums[leaf], level, rules)
        score, squared_length = score + leaf_part, squared_length + length_part
    return cosine(score, squared_length) if rules.cosine else score


@entry
def split_level(
    tree: Sapling,
    leaves: Integers,
    n_nodes: int,
    chosen: Record,
    is_last: bool,
    bins: Bins,
    rules: Rules,
    scratch: Partition,
    pool: Pool,
) -> int:
    """Apply one split to every leaf that takes it, and return the new number of nodes."""
    feature = bins.features[chosen["feature"]]
    for leaf in leaves:
        tree.splits[leaf] = chosen
        split, left, total = tree.splits[leaf], tree.left_sums[leaf], tree.sums[leaf]
        if feature["is_categorical"]:
            tree.members[leaf, 0], split["bin"] = chosen["bin"], 1
        tabulate(split, tree.members[leaf], feature, scratch.goes_left)
        histogram = pool.histograms[tree.nodes[leaf]["slot"], feature["first_cell"] :]
        cells.clear(left)
        for bin_ in range(feature["n_bins"] + 1):
            if scratch.goes_left[bin_] and histogram[bin_, COUNT]:
                cells.add(left, left, histogram[bin_])
        if left[COUNT] == total[COUNT]:
            cells.copy(left, total)  # so that the empty side is exactly zero
        if takes_split(left, total, rules):
            split["gain"] = split_score(left, total, rules.l2, rules) - node_score(total, rules)
            divide(tree, leaf, n_nodes, bins, scratch)
            n_nodes += 2
            if not is_last:
                build_children(tree, leaf, bins, pool)
    return n_nodes
