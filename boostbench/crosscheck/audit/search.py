"""The search at one node: every candidate split, with its gain and whether the rules allow it.

Where a sum lies within epsilon of a limit, the library's own rounding decides, and the audit
cannot. Such a candidate is *possible* but not *sure*: a tree may take it, and may pass it over.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from boostbench.crosscheck.audit.adaptive import AdaptiveBins
from boostbench.crosscheck.audit.candidates import Candidates, numeric_candidates
from boostbench.crosscheck.audit.categories import one_hot_candidates, sorted_candidates
from boostbench.crosscheck.audit.histogram import Histogram, histogram_of, with_estimated_sizes
from boostbench.crosscheck.audit.problem import DOUBT, GRADIENTS, MASS, SIZE, TAG, Problem
from boostbench.crosscheck.audit.rules import Rules, divide
from boostbench.crosscheck.audit.table import MISSING
from reference_impl.arrays import Flags, Floats, Integers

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

    def bins(self, problem: Problem, features: Integers) -> Integers:
        """The rows' bins, of shape (n_features, n_rows)."""
        bins = problem.table.bins[features[:, None], self.rows]
        if self.adaptive is not None:
            numeric = ~problem.table.is_categorical[features]
            values = problem.table.X[self.rows[:, None], features[numeric]].T
            bins[numeric] = self.adaptive.bins_of(features[numeric], values)
        return bins


@dataclass(frozen=True, kw_only=True)
class Search:
    """All of a node's candidates, scored."""

    kinds: list[Candidates]
    feature: Integers
    tag: Floats  # of the side with the smaller tag, so that a split has one name
    gain: Floats
    scale: Floats  # the children's scores, which errors are shares of
    sure: Flags
    possible: Flags

    def best(self, among: Flags) -> int | None:
        """The candidate with the largest gain."""
        return int(np.argmax(np.where(among, self.gain, -np.inf))) if among.any() else None

    def bins_of(self, candidate: int) -> Integers:
        """The bins on one side of a candidate."""
        for kind in self.kinds:
            if candidate < len(kind.feature):
                return kind.bins_of(candidate)
            candidate -= len(kind.feature)
        raise IndexError(candidate)


def search(problem: Problem, node: Node, taken: tuple[int, Flags] | None = None) -> Search:
    """Score every split of a node. `taken` is a tree's own: its feature and which rows go left."""
    rules, terms = problem.rules, problem.terms[:, node.rows]
    total = terms.sum(axis=1)
    kinds = _candidates(problem, node, terms, total, taken)
    feature = np.concatenate([kind.feature for kind in kinds])
    side = np.hstack([kind.side for kind in kinds])
    rest = total[:, None] - side
    extra_l2 = np.repeat([kind.extra_l2 for kind in kinds], [len(kind.feature) for kind in kinds])

    children = score_of(rules, [side, rest], extra_l2)
    is_scored = node.depth > 0 or not rules.convention.root_score_is_zero
    is_scored &= rules.details.scores_unsplit_nodes
    gain = children - is_scored * score_of(rules, [total[:, None]])
    uncancelled = divide(np.abs(terms[GRADIENTS]).sum() ** 2, total[MASS] + rules.l2)
    scale = np.maximum(np.abs(children), max(float(NOISE * uncancelled), sys.float_info.min))
    surplus: Floats = gain - rules.least_gain
    sure, possible = _children_are_large_enough(rules, side, rest)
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
    return Search(
        kinds=kinds,
        feature=feature,
        tag=np.minimum(side[TAG], rest[TAG]),
        gain=gain,
        scale=scale,
        sure=sure & (surplus > slack),
        possible=possible & (surplus >= -slack),
    )


def score_of(rules: Rules, leaves: list[Floats], extra_l2: Floats | float = 0.0) -> Floats:
    """The score of some leaves together, each given by sums of shape (n_sums, n_candidates)."""
    fit = sum(rules.score(leaf[GRADIENTS], leaf[MASS], extra_l2).sum(axis=0) for leaf in leaves)
    if rules.split_score != "cosine":
        return np.asarray(fit)
    steps = [rules.step(leaf[GRADIENTS], leaf[MASS], extra_l2) for leaf in leaves]
    length = sum((step**2 * leaf[MASS]).sum(0) for step, leaf in zip(steps, leaves, strict=True))
    return divide(np.asarray(fit), np.sqrt(np.maximum(length, 0)))


def children_of(problem: Problem, node: Node, found: Search, left: Flags) -> tuple[Node, Node]:
    """The two nodes below a split."""
    below = replace(node, depth=node.depth + 1)
    if problem.rules.convention.drops_features:
        below = replace(
            below,
            features=np.unique(found.feature[found.possible]),
            sure_features=np.unique(found.feature[found.sure]),
        )
    return replace(below, rows=node.rows[left]), replace(below, rows=node.rows[~left])


def _candidates(
    problem: Problem, node: Node, terms: Floats, total: Floats, taken: tuple[int, Flags] | None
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


def _children_are_large_enough(rules: Rules, side: Floats, rest: Floats) -> tuple[Flags, Flags]:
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
    problem: Problem, node: Node, terms: Floats, children: Floats, feature: Integers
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
