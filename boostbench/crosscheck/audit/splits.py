"""The check of one split: the rules offer it, allow it, and allow no better one."""

import numpy as np

from boostbench.crosscheck.audit.problem import Problem, describe_split, list_levels
from boostbench.crosscheck.audit.search import Node, Search
from boostbench.crosscheck.audit.table import MISSING
from boostbench.crosscheck.audit.tally import BrokenRuleError, Tally
from reference_impl.arrays import Flags, Floats
from reference_impl.model import Tree


def check_split(
    problem: Problem, node: Node, found: Search, tree: Tree, index: int, left: Flags, tally: Tally
) -> int:
    """Hold the split at `index`, which sends the `left` rows left, against a node's search.

    Returns the candidate that the tree took.
    """
    feature, best = int(tree.feature[index]), found.best(found.sure)
    if node.adaptive is not None and parts_values(problem, node, tree, index, left):
        left = _left_by_adaptive_bins(problem, node, tree, index)
    tags = problem.table.tags[node.rows]
    same = (found.feature == feature) & (found.tag == min(tags[left].sum(), tags[~left].sum()))
    taken = found.best(same & found.possible)
    if taken is None:
        fault = "gains too little or leaves a child too small" if same.any() else "is not on offer"
        raise BrokenRuleError(
            index,
            "a leaf" if best is None else describe_candidate(problem, node, found, best),
            f"{describe_split(tree, index)}, which {fault}",
        )
    tally.gains[index] = float(found.gain[taken])
    error = 0.0 if best is None else (found.gain[best] - found.gain[taken]) / found.scale[best]
    as_good = found.gain >= found.gain[taken] - tally.epsilon * found.scale[taken]
    if tally.split(error, is_tie=bool((as_good & found.possible & ~same).any())):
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


def parts_values(problem: Problem, node: Node, tree: Tree, index: int, left: Flags) -> bool:
    """Whether a split is numeric, and has values other than missing ones on both sides."""
    feature = tree.feature[index]
    sides = left[~np.isnan(problem.table.X[node.rows, feature])]
    return not problem.table.is_categorical[feature] and sides.any() and not sides.all()


def check_threshold(problem: Problem, tree: Tree, index: int, low: float, high: float) -> None:
    """Between the same two training values, a threshold may still be in the wrong place."""
    if problem.rules.split_method == "exact":
        allowed, rule = np.array([float(low) / 2 + float(high) / 2]), "the midpoint"
    else:
        allowed, rule = problem.table.edges[tree.feature[index]], "the bin edge"
    _nearest(problem.rules.convention.feature_dtype, tree, index, allowed, rule, max(-low, high))


def describe_candidate(problem: Problem, node: Node, found: Search, candidate: int) -> str:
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


def _left_by_adaptive_bins(problem: Problem, node: Node, tree: Tree, index: int) -> Flags:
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
    nearest = int(np.argmin(np.abs(allowed - threshold)))
    last_bit = np.spacing(np.dtype(dtype).type(max(abs(allowed[nearest]), size)))
    if not abs(allowed[nearest] - threshold) <= 2 * last_bit:
        raise BrokenRuleError(index, f"{rule} {allowed[nearest]:.10g}", describe_split(tree, index))
    return nearest
