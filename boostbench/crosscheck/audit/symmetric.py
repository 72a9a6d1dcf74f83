"""The check of a symmetric tree: each level has one split, the best over all of its leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.levels import LevelSearch, search_level, stays_whole
from boostbench.crosscheck.audit.ordered import Segment
from boostbench.crosscheck.audit.problem import Problem, describe_split, rows_by_node
from boostbench.crosscheck.audit.splits import check_threshold
from boostbench.crosscheck.audit.table import MISSING
from boostbench.crosscheck.audit.tally import BrokenRuleError, Tally
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import Tree


@dataclass(frozen=True, kw_only=True)
class Growth:
    """A symmetric tree after some levels."""

    problem: Problem
    segments: list[Segment] | None
    used: frozenset[tuple[int, bool]]  # the kinds of statistic that have lost their handicap
    leaf_of: Integers
    sides: tuple[Flags, ...] = ()  # the rows that each level's split sends left

    @cached_property
    def found(self) -> LevelSearch:
        """The next level's candidates."""
        found = search_level(self.problem, self.segments, self.leaf_of)
        return replace(found, score=found.score * self._handicaps()[found.feature])

    @property
    def best(self) -> Integers:
        """The candidates that are within epsilon of the best."""
        score = self.found.score
        top = score.max(initial=-np.inf)
        return np.flatnonzero(score >= top - self.problem.rules.epsilon * abs(top))

    def after(self, candidate: int) -> "Growth":
        """The tree with one more level."""
        problem, left = self.problem, self.found.goes_left(self.problem, candidate)
        leaves, leaf_of = np.unique(self.leaf_of, return_inverse=True)
        sums: list[Floats] = [
            np.array(
                [np.bincount(leaf_of[rows], term[rows], len(leaves)) for term in problem.terms]
            )
            for rows in (problem.rows[left[problem.rows]], problem.rows)
        ]
        moves = left & ~stays_whole(problem, *sums)[leaf_of]
        statistic = problem.table.statistics.get(self.found.feature[candidate])
        used = self.used | {statistic.kind} if statistic else self.used
        return replace(self, used=used, leaf_of=2 * leaf_of + moves, sides=(*self.sides, left))

    def redundant_level(self) -> int | None:
        """The first level that parts no rows which the other levels leave together."""
        bits = np.array(self.sides)[:, self.problem.rows] << np.arange(len(self.sides))[:, None]
        leaves = np.unique(bits.sum(axis=0))
        idle = (at for at in range(len(bits)) if not np.isin(leaves ^ (1 << at), leaves).any())
        return next(idle, None)

    def _handicaps(self) -> Floats:
        """A statistic that is not yet in the model scores less, the more categories it has."""
        statistics = self.problem.table.statistics
        factors = np.ones(self.problem.table.n_features)
        most = max((each.n_levels for each in statistics.values()), default=1)
        for column, statistic in statistics.items():
            if statistic.kind not in self.used:
                size = 1 + statistic.n_levels / most
                factors[column] = size**-self.problem.rules.given.statistic_penalty
        return factors


def check_levels(start: Growth, tree: Tree, tally: Tally) -> Growth:
    """Check a tree level by level, and return its growth.

    A short tree may have lost a redundant level, and nothing in it says which.
    """
    rules, levels = start.problem.rules, _levels_of(tree, start.problem.table.has_missing)
    reaching = rows_by_node(tree, start.problem.table.X, start.problem.rows)
    is_short_and_full = len(levels) < rules.max_levels and tree.n_leaves == 2 ** len(levels)
    may_have_lost_one = rules.convention.drops_redundant_level and is_short_and_full
    growths = [start]
    try:
        for depth, nodes in enumerate(levels):
            if depth == rules.max_levels:
                found = describe_split(tree, nodes[0])
                raise BrokenRuleError(nodes[0], f"a leaf, after {depth} levels", found)
            growths.append(_check_choice(growths[-1], tree, nodes, tally))
            _check_members(growths[-2], growths[-1], tree, nodes, reaching)
            _check_use(growths[-2], growths[-1], tree, nodes[0])
        return _check_end(growths[-1], tree, len(levels))
    except BrokenRuleError:
        for lost, growth in enumerate(growths if may_have_lost_one else ()):
            for whole, own in _with_lost_level(growth, tree, levels[lost:]):
                tally.worst_split_error = own.worst_split_error
                tally.gains |= own.gains
                return whole
        raise


def _levels_of(tree: Tree, has_missing: Flags) -> list[list[int]]:
    """The nodes that share each split. A leaf that stays whole may join a later level."""
    levels, waiting = [], [0]
    while waiting := [node for node in waiting if tree.feature[node] >= 0]:
        waiting.sort(key=lambda node: tree.left[node])
        splits = [_split_of(tree, node, has_missing) for node in waiting]
        level = [node for node, split in zip(waiting, splits, strict=True) if split == splits[0]]
        children = [*tree.left[level].tolist(), *tree.right[level].tolist()]
        waiting = [node for node in waiting if node not in level] + children
        levels.append(level)
    return levels


def _split_of(tree: Tree, node: int, has_missing: Flags) -> tuple[object, ...]:
    cut = tuple(tree.categories[node]) if node in tree.categories else tree.threshold[node]
    return tree.feature[node], tree.missing_left[node] & has_missing[tree.feature[node]], cut


def _check_choice(growth: Growth, tree: Tree, nodes: list[int], tally: Tally) -> Growth:
    problem, found, node = growth.problem, growth.found, nodes[0]
    feature = tree.feature[node]
    left = tree.goes_left(node, problem.table.X[:, feature])
    taken = _candidate_of(growth, feature, left)
    if taken is None:
        raise BrokenRuleError(node, _best_of(growth), f"{describe_split(tree, node)}, not on offer")
    top = found.score.max()
    tally.gains |= dict.fromkeys(nodes, float(found.score[taken]))
    error = (top - found.score[taken]) / max(abs(top), np.finfo(np.float64).tiny)
    if tally.split(error, is_tie=len(growth.best) > 1):
        split = f"{describe_split(tree, node)} with score {found.score[taken]:.12g}"
        raise BrokenRuleError(node, _best_of(growth), split)
    present = left[~np.isnan(problem.table.X[:, feature])]
    if not problem.table.is_categorical[feature] and present.any() and not present.all():
        check_threshold(problem, tree, node, 0.0, 0.0)
    return growth.after(taken)


def _check_use(before: Growth, after: Growth, tree: Tree, node: int) -> None:
    """A level that is of no use ends the tree."""
    rules = before.problem.rules
    if rules.convention.drops_redundant_level:
        is_idle = after.redundant_level() is not None
    else:
        is_idle = _surplus(before) < -rules.epsilon * abs(before.found.score.max())
    if is_idle:
        split = f"{describe_split(tree, node)}, with which a level gains too little"
        raise BrokenRuleError(node, "a leaf", split)


def _candidate_of(growth: Growth, feature: int, left: Flags) -> int | None:
    """The candidate that parts the rows as a tree's split does."""
    found, bins = growth.found, growth.problem.table.bins[feature]
    for side in (left, ~left):
        same = (found.feature == feature) & (found.last_bin == bins[side].max(initial=MISSING))
        for candidate in np.flatnonzero(same).tolist():
            if (found.goes_left(growth.problem, candidate) == side).all():
                return candidate
    return None


def _check_members(
    before: Growth, after: Growth, tree: Tree, nodes: list[int], reaching: list[Integers]
) -> None:
    """The level's split is at every leaf whose rows it should part, and at no other."""
    is_parted = np.zeros(len(before.leaf_of), dtype=bool)
    for node in nodes:
        is_parted[reaching[node]] = 0 < len(reaching[tree.left[node]]) < len(reaching[node])
    rows = before.problem.rows
    leaves = after.leaf_of[rows]
    for row in rows[np.isin(leaves ^ 1, leaves) != is_parted[rows]][:1]:
        path = [node for node, here in enumerate(reaching) if row in here]
        split = describe_split(tree, nodes[0])
        if is_parted[row]:
            node = next(node for node in path if node in nodes)
            raise BrokenRuleError(node, "a leaf, as a child would be too small", split)
        together = np.count_nonzero(before.leaf_of[rows] == before.leaf_of[row])
        node = next(node for node in path if len(reaching[node]) <= together)
        found = "a leaf" if tree.feature[node] < 0 else describe_split(tree, node)
        raise BrokenRuleError(node, f"its level's split, {split}", found)


def _check_end(growth: Growth, tree: Tree, n_levels: int) -> Growth:
    """A tree ends early only where its next level would have been of no use."""
    rules = growth.problem.rules
    if n_levels == rules.max_levels or not len(growth.best):
        return growth
    if rules.convention.drops_redundant_level:
        for longer in map(growth.after, growth.best):
            if longer.redundant_level() == n_levels:
                return longer
    elif _surplus(growth) <= rules.epsilon * abs(growth.found.score.max()):
        return growth
    raise BrokenRuleError(int(np.argmax(tree.is_leaf)), _best_of(growth), "a leaf")


def _with_lost_level(
    growth: Growth, tree: Tree, later: list[list[int]]
) -> Iterator[tuple[Growth, Tally]]:
    """The ways to grow a tree whose next level here was made redundant by its `later` ones."""
    for whole in map(growth.after, growth.best if later else ()):
        tally = Tally(growth.problem.rules.epsilon)
        try:
            for nodes in later:
                whole = _check_choice(whole, tree, nodes, tally)
        except BrokenRuleError:
            continue
        if whole.redundant_level() == len(growth.sides):
            yield whole, tally


def _surplus(growth: Growth) -> float:
    """How far the best split's gain lies above the least that is asked.

    An ordered score is only an estimate, and ends no tree.
    """
    if growth.segments and len(growth.segments) > 1:
        return np.inf
    return growth.found.score.max() - growth.found.unsplit_score - growth.problem.rules.least_gain


def _best_of(growth: Growth) -> str:
    """The best candidate and its score, in words."""
    found, table = growth.found, growth.problem.table
    if not len(found.score):
        return "a leaf"
    best = int(np.argmax(found.score))
    feature, last = found.feature[best], found.last_bin[best]
    split = "missing or not"
    if MISSING < last <= len(table.edges[feature]):
        relation = "==" if table.is_categorical[feature] else "<="
        split = f"{relation} {table.edges[feature][last - 1]:.10g}"
    return f"feature {feature} {split} with score {found.score[best]:.12g}"
