"""Monotone and interaction constraints: what they leave to a node, and to a finished tree."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from boostbench.crosscheck.audit.inputs import GRADIENTS, MASS, TreeInputs, rows_by_node
from boostbench.crosscheck.audit.result import BrokenRuleError, Checker
from boostbench.crosscheck.audit.rules import AuditParams, epsilon_of
from boostbench.libraries.importing import ImportedModel
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.conventions import convention_of
from reference_impl.model import Tree

_LEAVES_AT_ONCE = 512


class Bounds(NamedTuple):
    """What the values of a node, and of all those below it, lie between."""

    lower: float = -np.inf
    upper: float = np.inf


def directions_of(given: Any, n_columns: int) -> Integers:
    """For each column, 1 if the score may only rise with it, -1 if it may only fall, or 0."""
    listed = getattr(given, "monotone_constraints", None)
    directions = np.array([] if listed is None else listed, np.intp)
    return np.pad(directions, (0, max(n_columns - len(directions), 0)))


def interacting(rules: AuditParams, features: Integers, path: Iterable[int]) -> Integers:
    """Those of the features that a node may split on, given the features on the path to it."""
    if rules.given.interaction_constraints is None:
        return features
    groups, above = [set(group) for group in rules.given.interaction_constraints], set(path)
    ungrouped = {*features.tolist(), *above}.difference(*groups)
    match rules.convention.ungrouped_features:
        case "one_group":
            groups.append(ungrouped)
        case "alone":
            groups += [{feature} for feature in ungrouped]
    return features[np.isin(features, [f for group in groups if above <= group for f in group])]


def bounded_value(
    rules: AuditParams, sums: Floats, bounds: Bounds, extra_l2: Floats | float = 0.0
) -> Floats:
    """The value of a leaf with these sums."""
    return np.clip(rules.step(sums[GRADIENTS][0], sums[MASS], extra_l2), *bounds)


def bounded_score(
    rules: AuditParams, sums: Floats, bounds: Bounds, extra_l2: Floats | float = 0.0
) -> Floats:
    """What that leaf scores."""
    gradient, value = sums[GRADIENTS][0], bounded_value(rules, sums, bounds, extra_l2)
    quadratic = (sums[MASS] + rules.l2 + extra_l2) * value**2
    match rules.convention.bounded_score:
        case "objective":
            return -(2 * gradient * value + quadratic + 2 * rules.l1 * np.abs(value))
        case "without_l1":
            return -(2 * gradient * value + quadratic)
        case "shrunk_gradient":
            return -(2 * (gradient - np.clip(gradient, -rules.l1, rules.l1)) * value + quadratic)
        case "linear":
            return -gradient * value


def bounds_below(
    problem: TreeInputs, bounds: Bounds, feature: int, left: Integers, right: Integers
) -> tuple[Bounds, Bounds]:
    """Those of two children with these rows. The mean of their values comes between them."""
    rules = problem.rules
    if not (direction := directions_of(rules.given, problem.table.n_features)[feature]):
        return bounds, bounds
    steps = [
        rules.step(problem.gradients[r].sum(), problem.hessians[r].sum()) for r in (left, right)
    ]
    middle = float(np.clip(steps, *bounds).astype(rules.convention.leaf_dtype).mean())
    low, high = bounds._replace(upper=middle), bounds._replace(lower=middle)
    return (low, high) if direction > 0 else (high, low)


def bounds_by_node(problem: TreeInputs, tree: Tree) -> Floats | None:
    """Every node's bounds, of shape (n_nodes, 2); None without monotone constraints."""
    if problem.rules.given.monotone_constraints is None:
        return None
    bounds, rows = [Bounds()] * len(tree.feature), rows_by_node(tree, problem.table.X, problem.rows)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        left, right = tree.left[node], tree.right[node]
        below = bounds_below(problem, bounds[node], tree.feature[node], rows[left], rows[right])
        bounds[left], bounds[right] = below
    return np.array(bounds)


def check_monotonicity(model: ImportedModel) -> tuple[str, ...]:
    """It must hold of the finished trees, however they were grown, and needs no data."""
    ensemble, given = model.ensemble, model.estimator
    directions = directions_of(given, len(ensemble.view.sources))
    directions[list(model.schema.categorical)] = 0
    if not directions.any():
        return ()
    checker = Checker(epsilon_of(convention_of(given.convention)))
    for index, tree in enumerate(ensemble.trees):
        with checker.in_tree(index):
            _check_tree(tree, directions, checker.epsilon)
    return ("monotonicity",)


def _check_tree(tree: Tree, directions: Integers, epsilon: float) -> None:
    """No change of one feature alone may move a tree's value against that feature's direction."""
    leaves, features = np.flatnonzero(tree.is_leaf), np.unique(tree.feature[~tree.is_leaf])
    if not directions[features].any():
        return
    values = tree.value[leaves] * tree.weight
    tolerance = epsilon * np.abs(values).max()
    reach = {feature: _reach(tree, feature)[leaves] for feature in features.tolist()}
    for start in range(0, len(leaves), _LEAVES_AT_ONCE):
        some = slice(start, start + _LEAVES_AT_ONCE)
        n_parting = sum(~(each[some] @ each.T) * 1 for each in reach.values())
        for feature in features[directions[features] != 0].tolist():
            present = reach[feature][:, :-1]
            has_values, first = present.sum(axis=1) > 0, present.argmax(axis=1)
            is_next = (n_parting == 1) & ~(reach[feature][some] @ reach[feature].T)
            is_next &= (first[some, None] < first) & has_values[some, None] & has_values
            falls = (directions[feature] * (values[some, None] - values)).max(axis=2) > tolerance
            for low, high in np.argwhere(is_next & falls)[:1] + np.array([start, 0]):
                bound = "at least" if directions[feature] > 0 else "at most"
                raise BrokenRuleError(
                    int(leaves[high]),
                    f"{bound} {values[low, 0]:.12g}, as in node {leaves[low]}, by the monotone "
                    f"constraint on feature {feature}",
                    f"{values[high, 0]:.12g}",
                )


def _reach(tree: Tree, feature: int) -> Flags:
    """Which nodes each kind of value of one feature can reach: upward, and then a missing one."""
    splits = np.flatnonzero(tree.feature == feature).tolist()
    marks = [tree.categories.get(node, tree.threshold[[node]]) for node in splits]
    values = np.append(np.unique(np.concatenate([*marks, [np.inf]])), np.nan)
    reach = np.ones((len(tree.feature), len(values)), dtype=bool)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        reach[[tree.left[node], tree.right[node]]] = reach[node]
        if tree.feature[node] == feature:
            left = tree.goes_left(node, values)
            reach[tree.left[node]] &= left
            reach[tree.right[node]] &= ~left
    return reach
