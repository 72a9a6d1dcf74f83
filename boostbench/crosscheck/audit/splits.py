"""The check of one split: the rules offer it, allow it, and allow no better one.

Where a sum lies within epsilon of a limit, the library's own rounding decides, and the audit
cannot. Such a candidate is *possible* but not *sure*: a tree may take it, and may pass it over.
"""

import sys
from dataclasses import dataclass, field, replace

import numpy as np

from boostbench.crosscheck.audit.adaptive import AdaptiveBins
from boostbench.crosscheck.audit.binning import MISSING, midpoints
from boostbench.crosscheck.audit.candidates import (
    Candidates,
    Histogram,
    histogram_of,
    numeric_candidates,
    one_hot_candidates,
    sorted_candidates,
    with_estimated_sizes,
)
from boostbench.crosscheck.audit.constraints import (
    Bounds,
    bounded_score,
    bounded_value,
    bounds_below,
    directions_of,
    interacting,
)
from boostbench.crosscheck.audit.inputs import (
    DOUBT,
    GRADIENTS,
    MASS,
    SIZE,
    TAG,
    TreeInputs,
    describe_split,
    list_levels,
)
from boostbench.crosscheck.audit.result import BrokenRuleError, Checker
from boostbench.crosscheck.audit.rules import AuditParams, divide
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import Tree

# Scores below this share of the score that a node would have, were no gradients to cancel, are
# made of the rounding errors of float64 sums.
NOISE = 1e-12
PURE = float(np.finfo(np.float64).eps)
LAST_BITS = 16 * PURE


@dataclass(frozen=True, kw_only=True)
class Node:
    """A node's rows, and what it inherits from the nodes above it."""

    rows: Integers
    depth: int
    features: Integers  # those that it may split on
    sure_features: Integers  # those that it cannot have dropped
    adaptive: AdaptiveBins | None = None
    path: tuple[int, ...] = ()  # the features of the splits above it
    bounds: Bounds = field(default_factory=Bounds)

    def bins(self, problem: TreeInputs, features: Integers) -> Integers:
        """The rows' bins, of shape (n_features, n_rows)."""
        bins = problem.table.bins[features[:, None], self.rows]
        if self.adaptive is not None:
            numeric = ~problem.table.is_categorical[features]
            values = problem.table.X[self.rows[:, None], features[numeric]].T
            bins[numeric] = self.adaptive.bins_of(features[numeric], values)
        return bins


@dataclass(frozen=True, kw_only=True)
class SplitFinder:
    """All of a node's candidates, scored."""

    kinds: list[Candidates]
    feature: Integers
    side_is_left: Flags
    tags: Floats  # (2, n_candidates): of the left side and of the right
    gain: Floats
    scale: Floats  # the children's scores, which errors are shares of
    sure: Flags
    possible: Flags

    def best(self, among: Flags) -> int | None:
        """The candidate with the largest gain."""
        return int(np.argmax(np.where(among, self.gain, -np.inf))) if among.any() else None

    def among(self, features: Integers) -> "SplitFinder":
        """Without the candidates of any other feature."""
        is_kept = np.isin(self.feature, features)
        return replace(self, sure=self.sure & is_kept, possible=self.possible & is_kept)

    def bins_of(self, candidate: int) -> Integers:
        """The bins on one side of a candidate."""
        for kind in self.kinds:
            if candidate < len(kind.feature):
                return kind.bins_of(candidate)
            candidate -= len(kind.feature)
        raise IndexError(candidate)


def search(problem: TreeInputs, node: Node, taken: tuple[int, Flags] | None = None) -> SplitFinder:
    """Score every split of a node. `taken` is a tree's own: its feature and which rows go left."""
    rules, terms = problem.rules, problem.terms[:, node.rows]
    total = terms.sum(axis=1)
    kinds = _candidates(problem, node, terms, total, taken)
    feature = np.concatenate([kind.feature for kind in kinds])
    side = np.hstack([kind.side for kind in kinds])
    rest = total[:, None] - side
    counts = [len(kind.feature) for kind in kinds]
    extra_l2 = np.repeat([kind.extra_l2 for kind in kinds], counts)
    side_is_left = np.repeat([kind.side_is_left for kind in kinds], counts)

    sure, possible = _children_are_large_enough(rules, side, rest)
    unsplit = score_of(rules, [total[:, None]])
    if rules.given.monotone_constraints is None:
        children = score_of(rules, [side, rest], extra_l2)
        size = np.abs(children)
    else:
        scores = [bounded_score(rules, sums, node.bounds, extra_l2) for sums in (side, rest)]
        children, size = scores[0] + scores[1], np.abs(scores).sum(axis=0)
        if rules.convention.bounds_unsplit_score:
            unsplit = bounded_score(rules, total[:, None], node.bounds)
        own, other = (bounded_value(rules, sums, node.bounds) for sums in (side, rest))
        direction = directions_of(rules.given, problem.table.n_features)[feature]
        rise = direction * np.where(side_is_left, other - own, own - other)
        doubt = rules.epsilon * np.abs(direction) * (np.abs(own) + np.abs(other))
        sure, possible = sure & (rise >= doubt), possible & (rise >= -doubt)
    is_scored = node.depth > 0 or not rules.convention.root_score_is_zero
    is_scored &= rules.details.scores_unsplit_nodes
    gain = children - is_scored * unsplit
    uncancelled = divide(np.abs(terms[GRADIENTS]).sum() ** 2, total[MASS] + rules.l2)
    scale = np.maximum(size, max(float(NOISE * uncancelled), sys.float_info.min))
    surplus: Floats = gain - rules.least_gain
    if rules.convention.leaf_counts == "parent_only":
        # Only the least gain bars an empty child, and a large score's last bits can exceed that.
        is_idle = np.minimum(side[TAG], rest[TAG]) == 0
        may_gain = LAST_BITS * scale > rules.least_gain
        possible |= is_idle & (may_gain | (not rules.details.scores_unsplit_nodes))
    if rules.convention.stopping == "purity":
        impurity, mean_square = _impurity(terms, total)
        sure &= impurity > rules.epsilon * mean_square
        possible &= impurity >= -rules.epsilon * mean_square
    elif rules.convention.stopping == "relative_gain":
        surplus = _relative_surplus(problem, node, terms, children, feature)
    slack = rules.epsilon * scale

    is_sure_feature = np.zeros(problem.table.n_features, dtype=bool)
    is_sure_feature[node.sure_features] = True
    sure &= np.concatenate([kind.certain for kind in kinds]) & is_sure_feature[feature]
    return SplitFinder(
        kinds=kinds,
        feature=feature,
        side_is_left=side_is_left,
        tags=np.where(side_is_left, [side[TAG], rest[TAG]], [rest[TAG], side[TAG]]),
        gain=gain,
        scale=scale,
        sure=sure & (surplus > slack),
        possible=possible & (surplus >= -slack),
    )


def score_of(rules: AuditParams, leaves: list[Floats], extra_l2: Floats | float = 0.0) -> Floats:
    """The score of some leaves together, each given by sums of shape (n_sums, n_candidates)."""
    fit = sum(rules.score(leaf[GRADIENTS], leaf[MASS], extra_l2).sum(axis=0) for leaf in leaves)
    if rules.split_score != "cosine":
        return np.asarray(fit)
    steps = [rules.step(leaf[GRADIENTS], leaf[MASS], extra_l2) for leaf in leaves]
    length = sum((step**2 * leaf[MASS]).sum(0) for step, leaf in zip(steps, leaves, strict=True))
    return divide(np.asarray(fit), np.sqrt(np.maximum(length, 0)))


def children_of(
    problem: TreeInputs, node: Node, found: SplitFinder, feature: int, left: Flags
) -> tuple[Node, Node]:
    """The two nodes below a split."""
    features, sure, path = node.features, node.sure_features, (*node.path, feature)
    if problem.rules.convention.drops_features:
        features, sure = (np.unique(found.feature[each]) for each in (found.possible, found.sure))
    features = interacting(problem.rules, features, path)
    below = replace(node, depth=node.depth + 1, path=path, features=features, sure_features=sure)
    rows = node.rows[left], node.rows[~left]
    bounds = bounds_below(problem, node.bounds, feature, *rows)
    first, second = (replace(below, rows=r, bounds=b) for r, b in zip(rows, bounds, strict=True))
    return first, second


def _candidates(
    problem: TreeInputs, node: Node, terms: Floats, total: Floats, taken: tuple[int, Flags] | None
) -> list[Candidates]:
    table = problem.table

    def histogram(among: Flags, packed: bool) -> Histogram:
        features = node.features[among[node.features]]
        bins = node.bins(problem, features)
        last_bin = 0 if packed else int(table.n_levels[features].max())
        counted = histogram_of(features, bins, terms, packed, last_bin)
        if problem.rules.convention.leaf_counts == "from_hessians":
            return with_estimated_sizes(counted, total)
        return counted

    kinds = [*numeric_candidates(problem, histogram(~table.is_categorical, True), total)]
    if table.is_one_hot[node.features].any():
        kinds += one_hot_candidates(problem, histogram(table.is_one_hot, False))
    if table.is_sorted[node.features].any():
        counted, favoured = histogram(table.is_sorted, False), None
        if taken is not None and table.is_sorted[taken[0]]:
            favoured = np.zeros(counted.bins.shape, dtype=bool)
            left_bins = table.bins[taken[0], node.rows[taken[1]]]
            favoured[np.flatnonzero(counted.features == taken[0])[:, None], left_bins] = True
        kinds += sorted_candidates(problem, counted, total, favoured)
    return kinds


def _children_are_large_enough(
    rules: AuditParams, side: Floats, rest: Floats
) -> tuple[Flags, Flags]:
    """Whether both children surely, and possibly, have the least size and mass."""
    counts = rules.convention.leaf_counts
    least_size = 0 if counts == "parent_only" else rules.given.min_samples_leaf
    least_mass = rules.rounded(rules.given.min_child_weight)
    spare_size = np.minimum(side[SIZE], rest[SIZE]) - least_size
    spare_mass = np.minimum(side[MASS], rest[MASS]) - least_mass
    has_rows = (side[TAG] > 0) & (rest[TAG] > 0)
    size_doubt = _rounding_of(side[SIZE], rest[SIZE], rules.epsilon) + side[DOUBT]
    mass_doubt = _rounding_of(side[MASS], rest[MASS], rules.epsilon, least_mass)
    return (
        has_rows & (spare_size >= size_doubt) & (spare_mass >= mass_doubt),
        has_rows & (spare_size >= -size_doubt) & (spare_mass >= -mass_doubt),
    )


def _rounding_of(side: Floats, rest: Floats, epsilon: float, limit: float = 0.0) -> Floats:
    """How far rounding may have moved a child's sum. Sums of whole numbers are exact."""
    is_whole = (side == np.rint(side)) & (rest == np.rint(rest))
    return np.where(is_whole, 0.0, np.maximum(epsilon * limit, NOISE * (side + rest)))


def _impurity(terms: Floats, total: Floats) -> tuple[Floats, Floats]:
    """How far the variance of a node's targets lies above nothing, and their mean square."""
    mean_square = divide(terms[GRADIENTS] ** 2, terms[MASS]).sum() / total[MASS]
    return mean_square - ((total[GRADIENTS] / total[MASS]) ** 2).sum() - PURE, mean_square


def _relative_surplus(
    problem: TreeInputs, node: Node, terms: Floats, children: Floats, feature: Integers
) -> Floats:
    """How far the squared error after each split lies below the share that may remain.

    The error before leaves out a feature's missing rows when they are too few for a leaf.
    """
    given = problem.rules.given
    squares = divide(terms[GRADIENTS] ** 2, terms[MASS]).sum(axis=0)
    missing = problem.table.bins[:, node.rows] == MISSING
    counted = ~missing | (missing @ terms[SIZE] >= given.min_samples_leaf)[:, None]
    sums = terms @ counted.T
    before = counted @ squares - score_of(problem.rules, [sums])
    return before[feature] * (1 - given.min_split_gain) - (squares.sum() - children)


def check_split(
    problem: TreeInputs,
    node: Node,
    found: SplitFinder,
    tree: Tree,
    index: int,
    left: Flags,
    checker: Checker,
) -> int:
    """Hold the split at `index`, which sends the `left` rows left, against a node's search.

    Returns the candidate that the tree took.
    """
    feature, best = int(tree.feature[index]), found.best(found.sure)
    if node.adaptive is not None and parts_values(problem, node, tree, index, left):
        left = _left_by_adaptive_bins(problem, node, tree, index)
    tags = problem.table.tags[node.rows]
    same = found.tags[0] == tags[left].sum()
    if not directions_of(problem.rules.given, problem.table.n_features)[feature]:
        same |= found.tags[1] == tags[left].sum()  # either side may be the left one
    same &= found.feature == feature
    taken = found.best(same & found.possible)
    if taken is None:
        fault = "gains too little or leaves a child too small" if same.any() else "is not on offer"
        if same.any() and problem.rules.given.monotone_constraints is not None:
            fault = f"breaks a monotone constraint, {fault}"
        if not len(interacting(problem.rules, tree.feature[[index]], node.path)):
            fault = "breaks an interaction constraint"
        raise BrokenRuleError(
            index,
            "a leaf" if best is None else describe_candidate(problem, node, found, best),
            f"{describe_split(tree, index)}, which {fault}",
        )
    checker.gains[index] = float(found.gain[taken])
    error = 0.0 if best is None else (found.gain[best] - found.gain[taken]) / found.scale[best]
    as_good = found.gain >= found.gain[taken] - checker.epsilon * found.scale[taken]
    if checker.split(error, is_tie=bool((as_good & found.possible & ~same).any())):
        assert best is not None
        raise BrokenRuleError(
            index,
            describe_candidate(problem, node, found, best),
            f"{describe_split(tree, index)} with gain {found.gain[taken]:.12g}",
        )
    if node.adaptive is None and parts_values(problem, node, tree, index, left):
        values = problem.table.X[node.rows, feature]
        check_threshold(problem, tree, index, np.nanmax(values[left]), np.nanmin(values[~left]))
    return taken


def parts_values(problem: TreeInputs, node: Node, tree: Tree, index: int, left: Flags) -> bool:
    """Whether a split is numeric, and has values other than missing ones on both sides."""
    feature = tree.feature[index]
    sides = left[~np.isnan(problem.table.X[node.rows, feature])]
    return not problem.table.is_categorical[feature] and sides.any() and not sides.all()


def check_threshold(problem: TreeInputs, tree: Tree, index: int, low: float, high: float) -> None:
    """Between the same two training values, a threshold may still be in the wrong place."""
    if problem.rules.split_method == "exact":
        allowed, rule = midpoints(np.array([low, high], np.float64)), "the midpoint"
    else:
        allowed, rule = problem.table.edges[tree.feature[index]], "the bin edge"
    _nearest(problem.rules.convention.feature_dtype, tree, index, allowed, rule, max(-low, high))


def describe_candidate(problem: TreeInputs, node: Node, found: SplitFinder, candidate: int) -> str:
    """A candidate and its gain, in words."""
    feature, table = found.feature[candidate], problem.table
    values = table.X[node.rows, feature]
    bins = node.bins(problem, found.feature[[candidate]])[0]
    inside, present = np.isin(bins, found.bins_of(candidate)), bins != MISSING
    sides = [values[inside & present], values[~inside & present]]
    if not all(map(len, sides)):
        split = "missing or not"
    elif table.is_categorical[feature]:
        split = f"in {list_levels(np.unique(sides[0]))}"
    else:
        lower, upper = sorted(sides, key=np.max)
        split = f"cut between {lower.max():.10g} and {upper.min():.10g}"
        if not present.all():
            goes_left = inside[~present][0] == (lower is sides[0])
            split += f", missing {'left' if goes_left else 'right'},"
    return f"feature {feature} {split} with gain {found.gain[candidate]:.12g}"


def _left_by_adaptive_bins(problem: TreeInputs, node: Node, tree: Tree, index: int) -> Flags:
    """The rows that a split was scored as sending left.

    Its threshold is rounded afterwards, which can move the rows that sit on a bin's edge.
    """
    assert node.adaptive is not None
    bins = node.bins(problem, tree.feature[[index]])[0]
    used = np.setdiff1d(bins, MISSING)
    allowed = node.adaptive.thresholds(int(tree.feature[index]), used[:-1], used[1:])
    cut = _nearest("float32", tree, index, allowed, "the threshold between two bins", 0.0)
    return np.where(bins == MISSING, tree.missing_left[index], bins <= used[cut])


def _nearest(dtype: str, tree: Tree, index: int, allowed: Floats, rule: str, size: float) -> int:
    """Which allowed threshold a tree has. Turning x < t into x <= t may move it by a last bit."""
    threshold = float(tree.threshold[index])
    if not len(allowed):
        raise BrokenRuleError(index, "another feature", describe_split(tree, index))
    if threshold in allowed:  # an infinite one too
        return int(np.argmax(allowed == threshold))
    nearest = int(np.argmin(np.abs(allowed - threshold)))
    last_bit = np.spacing(np.dtype(dtype).type(max(abs(allowed[nearest]), size)))
    if not abs(allowed[nearest] - threshold) <= 2 * last_bit:
        raise BrokenRuleError(index, f"{rule} {allowed[nearest]:.10g}", describe_split(tree, index))
    return nearest
