"""The check of a symmetric tree: each level has one split, the best over all of its leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.binning import MISSING
from boostbench.crosscheck.audit.candidates import sums_by_cell
from boostbench.crosscheck.audit.inputs import (
    GRADIENTS,
    MASS,
    SIZE,
    Noise,
    TreeInputs,
    describe_split,
    rows_by_node,
)
from boostbench.crosscheck.audit.ordered import Segment
from boostbench.crosscheck.audit.result import BrokenRuleError, Checker
from boostbench.crosscheck.audit.rules import divide
from boostbench.crosscheck.audit.splits import check_threshold
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import Tree


@dataclass(frozen=True, kw_only=True)
class LevelSearch:
    """All of a level's candidates. Each sends left one category, or the bins up to `last_bin`."""

    feature: Integers
    last_bin: Integers
    missing_left: Flags
    score: Floats
    unsplit_score: float

    def goes_left(self, problem: TreeInputs, candidate: int) -> Flags:
        """A candidate, applied to every row of the table."""
        feature, last = self.feature[candidate], self.last_bin[candidate]
        bins = problem.table.bins[feature]
        left = bins == last if problem.table.is_categorical[feature] else bins <= last
        return np.where(bins == MISSING, self.missing_left[candidate], left)


def search_level(
    problem: TreeInputs, segments: list[Segment] | None, leaf_of: Integers
) -> LevelSearch:
    """Score every split of the leaves that `leaf_of` puts the table's rows in."""
    leaf_of = np.unique(leaf_of, return_inverse=True)[1]
    parts = []
    for features, missing_left in _groups(problem):
        offered = _offered(problem, features, missing_left)
        scores = _scores(problem, segments, leaf_of, features, missing_left, offered.shape[1])
        at, last_bin = np.nonzero(offered)
        parts.append((features[at], last_bin, np.full(len(at), missing_left), scores[at, last_bin]))
    feature, last_bin, missing_sides, score = map(np.concatenate, zip(*parts, strict=True))
    return LevelSearch(
        feature=feature,
        last_bin=last_bin,
        missing_left=missing_sides,
        score=score,
        unsplit_score=float(scores[0, -1]),
    )


def _with_noise(found: LevelSearch, noise: Noise, epsilon: float) -> LevelSearch:
    """The best split of each group of features, with the noisy score by which they compete."""
    last_bin = max(found.last_bin.max(initial=0), noise.last_bin.max(initial=0))
    places = np.full((1 + max(found.feature.max(), noise.feature.max(initial=0)), last_bin + 2), -1)
    places[found.feature, found.last_bin] = np.arange(len(found.score))
    at = places[noise.feature, noise.last_bin]
    noisy = np.where(at < 0, 0.0, found.score[at]) + noise.within
    tops = np.full(len(noise.between), -np.inf)
    np.maximum.at(tops, noise.group, noisy)
    is_kept = (at >= 0) & (noisy >= (tops - epsilon * np.abs(tops))[noise.group])
    at = at[is_kept]
    return replace(
        found,
        feature=found.feature[at],
        last_bin=found.last_bin[at],
        missing_left=found.missing_left[at],
        score=found.score[at] + noise.between[noise.group[is_kept]],
    )


def stays_whole(problem: TreeInputs, left: Floats, total: Floats) -> Flags:
    """Whether leaves sit a split out, as it would make too small a child. Sums come first."""
    given = problem.rules.given
    if problem.rules.convention.leaf_counts == "parent_only":
        return np.zeros(left.shape[1:], dtype=bool)
    smaller = np.minimum(left, total - left)
    is_small = (smaller[SIZE] < given.min_samples_leaf) | (smaller[MASS] < given.min_child_weight)
    return is_small | (total[SIZE] < given.min_samples_split)


def _groups(problem: TreeInputs) -> Iterator[tuple[Integers, bool]]:
    """Features of one kind and about one width, with a side for their missing values."""
    table, features = problem.table, problem.features
    widths = np.array([len(table.edges[feature]).bit_length() // 2 for feature in features])
    kinds = 2 * widths + table.is_categorical[features]
    rule = problem.rules.convention.missing_values
    for kind in np.unique(kinds):
        group = features[kinds == kind]
        yield group, rule == "lowest" and not table.is_categorical[group[0]]
        if rule == "learned" and table.has_missing[group].any():
            yield group[table.has_missing[group]], True


def _offered(problem: TreeInputs, features: Integers, missing_left: bool) -> Flags:
    """Which last bins part the table's values. A spare one at the end never does."""
    table = problem.table
    n_bins = np.array([len(table.edges[feature]) for feature in features])[:, None]
    has_missing, last_bin = table.has_missing[features, None], np.arange(n_bins.max() + 3)
    if table.is_categorical[features[0]]:
        return (last_bin <= n_bins) & ((last_bin != MISSING) | missing_left)
    alone = last_bin == (MISSING if missing_left else n_bins + 1)
    return ((last_bin != MISSING) & (last_bin <= n_bins)) | (alone & has_missing)


def _scores(
    problem: TreeInputs,
    segments: list[Segment] | None,
    leaf_of: Integers,
    features: Integers,
    missing_left: bool,
    width: int,
) -> Floats:
    """The level's score for each feature and last bin."""

    def sides_of(part: TreeInputs) -> tuple[Floats, Floats]:
        """Sums that go left, and all sums, by leaf, feature and last bin."""
        shape = (int(leaf_of.max()) + 1, len(features), width)
        owner = leaf_of[part.rows] * len(features) + np.arange(len(features))[:, None]
        cells = owner * width + part.table.bins[features[:, None], part.rows]
        sums = sums_by_cell(cells, part.terms[:, part.rows], shape)
        missing = sums[..., [MISSING]]
        sums[..., MISSING] = 0
        left = np.cumsum(sums, axis=3)
        total = left[..., -1:] + missing
        if part.table.is_categorical[features[0]]:
            left = sums
        return left + missing if missing_left else left, total

    left, total = sides_of(problem)
    takes_split = ~stays_whole(problem, left, total)
    takes_split[..., -1] = False
    fit, length = np.zeros((2, len(features), width))
    for segment in segments or [Segment(problem, problem)]:
        rules = segment.body.rules
        body, body_total = sides_of(segment.body) if segments else (left, total)
        tail, tail_total = sides_of(segment.tail) if segments else (left, total)
        body = body * takes_split
        tail = tail * takes_split if segments else body
        for fitted, judged in (body, tail), (body_total - body, tail_total - tail):
            step = rules.step(fitted[GRADIENTS], fitted[MASS])
            if segments:
                fit -= (step * judged[GRADIENTS]).sum(axis=(0, 1))
            else:
                fit += rules.score(fitted[GRADIENTS], fitted[MASS]).sum(axis=(0, 1))
            length += (step**2 * judged[MASS]).sum(axis=(0, 1))
    is_cosine = problem.rules.split_score == "cosine"
    return divide(fit, np.sqrt(np.maximum(length, 0))) if is_cosine else fit


@dataclass(frozen=True, kw_only=True)
class Growth:
    """A symmetric tree after some levels."""

    problem: TreeInputs
    segments: list[Segment] | None
    used: frozenset[tuple[int, bool]]  # the kinds of statistic that model_size_reg now spares
    leaf_of: Integers
    sides: tuple[Flags, ...] = ()  # the rows that each level's split sends left

    @cached_property
    def found(self) -> LevelSearch:
        """The next level's candidates."""
        found = search_level(self.problem, self.segments, self.leaf_of)
        if (noise := self.problem.noise) is not None:
            if len(self.sides) not in noise:
                raise BrokenRuleError(0, f"at most {len(noise)} levels", "more")
            found = _with_noise(found, noise[len(self.sides)], self.problem.rules.epsilon)
        return replace(found, score=found.score * self._size_penalties(found.feature))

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

    def _size_penalties(self, features: Integers) -> Floats:
        """A statistic that is not yet in the model scores less, the more categories it has."""
        statistics = self.problem.table.statistics
        factors = np.ones(self.problem.table.n_features)
        most = max((each.n_levels for at, each in statistics.items() if at in features), default=1)
        for column, statistic in statistics.items():
            if statistic.kind not in self.used:
                size = 1 + statistic.n_levels / most
                factors[column] = size**-self.problem.rules.given.statistic_penalty
        return factors[features]


def check_levels(start: Growth, tree: Tree, checker: Checker) -> Growth:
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
            growths.append(_check_choice(growths[-1], tree, nodes, checker))
            _check_members(growths[-2], growths[-1], tree, nodes, reaching)
            _check_use(growths[-2], growths[-1], tree, nodes[0])
        return _check_end(growths[-1], tree, len(levels))
    except BrokenRuleError:
        for lost, growth in enumerate(growths if may_have_lost_one else ()):
            for whole, own in _with_lost_level(growth, tree, levels[lost:]):
                checker.worst_split_error = own.worst_split_error
                checker.gains |= own.gains
                return whole
        raise


def check_noisy_nodes(problem: TreeInputs, tree: Tree, checker: Checker) -> None:
    """Check a depthwise tree with noise in its scores. Each node is a level of one leaf."""
    assert problem.noise is not None
    rules, one_leaf = problem.rules, np.zeros(len(problem.weights), np.intp)
    for node, rows in enumerate(rows_by_node(tree, problem.table.X, problem.rows)):
        if node not in problem.noise:
            if not tree.is_leaf[node]:
                expected = "a leaf, as it is too deep or has too few rows"
                raise BrokenRuleError(node, expected, describe_split(tree, node))
            continue
        own = replace(problem, rows=rows, noise={0: problem.noise[node]})
        growth = Growth(problem=own, segments=None, used=frozenset(), leaf_of=one_leaf)
        top = growth.found.score.max(initial=-np.inf)
        gain = top - growth.found.unsplit_score * rules.details.scores_unsplit_nodes
        surplus, slack = gain - rules.least_gain, rules.epsilon * abs(growth.found.unsplit_score)
        if tree.is_leaf[node]:
            if surplus > slack:
                raise BrokenRuleError(node, _best_of(growth), "a leaf")
        elif surplus < -slack:
            raise BrokenRuleError(
                node, "a leaf", f"{describe_split(tree, node)}, which gains too little"
            )
        else:
            _check_choice(growth, tree, [node], checker)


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


def _check_choice(growth: Growth, tree: Tree, nodes: list[int], checker: Checker) -> Growth:
    problem, found, node = growth.problem, growth.found, nodes[0]
    feature = tree.feature[node]
    left = tree.goes_left(node, problem.table.X[:, feature])
    taken = _candidate_of(growth, feature, left, tree.threshold[node])
    if taken is None:
        raise BrokenRuleError(node, _best_of(growth), f"{describe_split(tree, node)}, not on offer")
    top = found.score.max()
    checker.gains |= dict.fromkeys(nodes, float(found.score[taken]))
    error = (top - found.score[taken]) / max(abs(top), np.finfo(np.float64).tiny)
    if checker.split(error, is_tie=len(growth.best) > 1):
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


def _candidate_of(growth: Growth, feature: int, left: Flags, threshold: float) -> int | None:
    """The candidate that parts the rows as a tree's split does."""
    found, bins = growth.found, growth.problem.table.bins[feature]
    for side in (left, ~left):
        last_bin = bins[side].max(initial=MISSING)
        if growth.problem.noise is not None and feature in growth.problem.table.statistics:
            # Its bins may be empty, and the noise tells apart the borders that part rows alike.
            last_bin = 1 + np.abs(growth.problem.table.edges[feature] - threshold).argmin()
        same = (found.feature == feature) & (found.last_bin == last_bin)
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
) -> Iterator[tuple[Growth, Checker]]:
    """The ways to grow a tree whose next level here was made redundant by its `later` ones."""
    for whole in map(growth.after, growth.best if later else ()):
        checker = Checker(growth.problem.rules.epsilon)
        try:
            for nodes in later:
                whole = _check_choice(whole, tree, nodes, checker)
        except BrokenRuleError:
            continue
        if whole.redundant_level() == len(growth.sides):
            yield whole, checker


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
