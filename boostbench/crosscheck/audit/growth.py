"""The check of a tree's growth: the right splits, in the right order and number."""

from dataclasses import dataclass, replace

import numpy as np

from boostbench.crosscheck.audit.adaptive import AdaptiveBins
from boostbench.crosscheck.audit.constraints import interacting
from boostbench.crosscheck.audit.inputs import TreeInputs, describe_split
from boostbench.crosscheck.audit.result import RECORDED, BrokenRuleError, Checker
from boostbench.crosscheck.audit.splits import (
    Node,
    SplitFinder,
    check_split,
    children_of,
    describe_candidate,
    parts_values,
    search,
)
from reference_impl.arrays import Flags
from reference_impl.model import Tree


@dataclass(frozen=True)
class Choice:
    """The split that a node took or, at a leaf, the best that it surely could have taken."""

    node: Node
    found: SplitFinder
    candidate: int

    @property
    def gain(self) -> float:
        """The split's gain."""
        return float(self.found.gain[self.candidate])

    @property
    def scale(self) -> float:
        """What errors in the gain are shares of."""
        return float(self.found.scale[self.candidate])


def check_growth(problem: TreeInputs, tree: Tree, checker: Checker) -> None:
    """Check a tree that was grown node by node."""
    rules = problem.rules
    nodes, choices = {0: root_of(problem)}, {}
    for index in range(len(tree.feature)):
        inherited = nodes.pop(index)
        node = _as_drawn(problem, inherited, index)
        stop_reason = _stop_reason(problem, node)
        if tree.feature[index] < 0:
            if not stop_reason and (choice := _best_choice(problem, node)):
                choices[index] = choice
            continue
        if stop_reason:
            raise BrokenRuleError(index, f"a leaf, as {stop_reason}", describe_split(tree, index))
        left = tree.goes_left(index, problem.table.X[node.rows, tree.feature[index]])
        # A feature that was not drawn may still be dropped for having no split.
        searched = inherited if rules.convention.drops_features else node
        whole = search(problem, searched, taken=(int(tree.feature[index]), left))
        found = whole if searched is node else whole.among(node.features)
        taken = check_split(problem, node, found, tree, index, left, checker)
        choices[index] = Choice(node, found, taken)
        nodes[tree.left[index]], nodes[tree.right[index]] = _children(
            problem, Choice(inherited, whole, taken), tree, index, left
        )

    if tree.n_leaves > rules.max_leaves:
        raise BrokenRuleError(0, f"at most {rules.max_leaves} leaves", str(tree.n_leaves))
    if rules.given.prune:
        _check_pruning(problem, tree, choices)
    elif tree.n_leaves < rules.max_leaves:
        for index in choices:
            if tree.feature[index] < 0:
                raise _split_expected(problem, index, choices[index], "a leaf")
    else:
        _check_order(problem, tree, choices)


def root_of(problem: TreeInputs) -> Node:
    """The node that holds all the rows of a tree."""
    adaptive, X = None, problem.table.X
    if problem.rules.split_method == "adaptive":
        given = problem.rules.given
        is_whole = (np.isnan(X) | (np.rint(X) == X)).all(axis=0)
        adaptive = AdaptiveBins.over(X, np.full(X.shape[1], given.root_bins), is_whole)
    features = interacting(problem.rules, problem.features, ())
    return Node(
        rows=problem.rows, depth=0, features=features, sure_features=features, adaptive=adaptive
    )


def _as_drawn(problem: TreeInputs, node: Node, index: int) -> Node:
    """A node with no more than the features that were drawn for it."""
    if (drawn := problem.features_by_node.get(index)) is None:
        return node
    features, sure = (np.intersect1d(each, drawn) for each in (node.features, node.sure_features))
    return replace(node, features=features, sure_features=sure)


def _stop_reason(problem: TreeInputs, node: Node) -> str | None:
    """Why a node may not split, whatever its gradients."""
    rules, least = problem.rules, max(problem.rules.given.min_samples_split, 2)
    if node.depth >= rules.max_depth:
        return f"the depth is {node.depth}"
    match rules.convention.leaf_counts:
        case "parent_only":  # a child may be empty, so one row is enough for a split
            least = max(least if least > 2 else 1, rules.given.min_samples_leaf)
        case "rows" | "from_hessians":
            least = max(least, 2 * rules.given.min_samples_leaf)
    if len(node.rows) < least:
        return f"it has {len(node.rows)} rows and a split takes {least}"
    return None if len(node.features) else "no feature is left to it"


def _best_choice(problem: TreeInputs, node: Node) -> Choice | None:
    found = search(problem, node)
    best = found.best(found.sure)
    return None if best is None else Choice(node, found, best)


def _children(
    problem: TreeInputs, choice: Choice, tree: Tree, index: int, left: Flags
) -> tuple[Node, Node]:
    node, feature = choice.node, int(tree.feature[index])
    first, second = children_of(problem, node, choice.found, feature, left)
    if node.adaptive is None:
        return first, second
    is_cut = parts_values(problem, node, tree, index, left)
    # The threshold is a float32 number, or the float64 just below one.
    threshold = float(np.float32(tree.threshold[index])) if is_cut else None
    least = problem.rules.given.max_bins
    bins = node.adaptive.below(problem.table.X[node.rows], least, feature, threshold)
    children = [replace(first, adaptive=bins[0]), replace(second, adaptive=bins[1])]
    if not is_cut and not problem.table.is_categorical[feature]:
        # Missing values that were parted from all others get no bins, and so stay a leaf.
        missing, none = 0 if tree.missing_left[index] else 1, node.features[:0]
        children[missing] = replace(children[missing], features=none, sure_features=none)
    return children[0], children[1]


def _split_expected(problem: TreeInputs, index: int, choice: Choice, found: str) -> BrokenRuleError:
    expected = describe_candidate(problem, choice.node, choice.found, choice.candidate)
    return BrokenRuleError(index, expected, found)


def _check_order(problem: TreeInputs, tree: Tree, choices: dict[int, Choice]) -> None:
    """A tree that ran out of leaves spent them by gain if leafwise, else level by level."""
    epsilon, by_gain = problem.rules.epsilon, problem.rules.given.grow_policy == "leafwise"
    waiting_below = np.full(len(tree.feature), -np.inf)  # the best gain left at a leaf below
    for index in sorted(choices, reverse=True):
        below = waiting_below[[tree.left[index], tree.right[index]]].max()
        waiting_below[index] = choices[index].gain if tree.feature[index] < 0 else below

    frontier = [0]
    while splits := [index for index in frontier if tree.feature[index] >= 0]:
        split = splits[0]
        waiting = [index for index in frontier if tree.feature[index] < 0]
        if by_gain:
            top = max((choices[index] for index in splits), key=lambda choice: choice.gain)
            tied = [index for index in splits if not _beats(top, choices[index], epsilon)]
            split = min(tied, key=lambda index: waiting_below[index])
            passed_over = [index for index in waiting if _beats(choices[index], top, epsilon)]
        else:
            passed_over = frontier[: frontier.index(split)]
        for index in passed_over[:1]:
            found = f"a leaf, while node {split} was split with gain {choices[split].gain:.12g}"
            raise _split_expected(problem, index, choices[index], found)
        frontier.remove(split)
        frontier += sorted({int(tree.left[split]), int(tree.right[split])} & choices.keys())


def _beats(one: Choice, other: Choice, epsilon: float) -> bool:
    return one.gain - other.gain > epsilon * max(one.scale, other.scale)


def _check_pruning(problem: TreeInputs, tree: Tree, choices: dict[int, Choice]) -> None:
    """Pruning keeps a split if it, or any split that growth put below it, gains gamma."""
    gamma, epsilon = (
        problem.rules.rounded(problem.rules.given.min_split_gain),
        problem.rules.epsilon,
    )

    def survives(choice: Choice | None) -> bool:
        if choice is None or choice.gain - epsilon * choice.scale > gamma:
            return choice is not None
        found, at = choice.found, choice.candidate
        inside = np.isin(choice.node.bins(problem, found.feature[[at]])[0], found.bins_of(at))
        left = inside == found.side_is_left[at]
        children = children_of(problem, choice.node, found, int(found.feature[at]), left)
        growing = [child for child in children if not _stop_reason(problem, child)]
        return any(survives(_best_choice(problem, child)) for child in growing)

    for index, choice in choices.items():
        if tree.feature[index] < 0:
            if survives(choice):
                raise _split_expected(problem, index, choice, "a leaf, which pruning cannot leave")
            continue
        is_last = tree.is_leaf[[tree.left[index], tree.right[index]]].all()
        if is_last and choice.gain + epsilon * choice.scale < gamma:
            found = f"{describe_split(tree, index)} with gain {choice.gain:.12g}"
            raise BrokenRuleError(index, f"a leaf, pruned below a gain of {gamma:g}", found)


def records_best_gain(problem: TreeInputs, tree: Tree) -> bool:
    """Whether the root does. That shows the tree to be grown on these rows, even after an edit."""
    if not tree.gain[0] or problem.rules.given.grow_policy == "symmetric":
        return False
    found = search(problem, root_of(problem))
    best = found.best(found.possible)
    return best is not None and abs(found.gain[best] / tree.gain[0] - 1) <= RECORDED
