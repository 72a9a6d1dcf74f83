"""The replay of gradient boosting: a model's earlier trees, and its random draws, set the next."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.growth import check_growth
from boostbench.crosscheck.audit.inputs import TreeInputs, leaf_of_rows
from boostbench.crosscheck.audit.leaves import LeafValues, Leaves
from boostbench.crosscheck.audit.ordered import OrderedScores
from boostbench.crosscheck.audit.result import BrokenRuleError, Checker, relative_errors
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.crosscheck.audit.symmetric import Growth, check_levels
from boostbench.crosscheck.audit.targets import Targets
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import Ensemble, Tree
from reference_impl.sampling import CongruentialStream, Stream, stream_for

LAST_BITS = 4 * float(np.finfo(np.float64).eps)


def stream_of(rules: AuditParams) -> Stream:
    """A fit's random stream, before its first draw."""
    return stream_for(rules.convention, cast("int | None", rules.given.random_state), _select)


def _select(uniforms: Floats, needed: int) -> Flags:
    """Keep each item with the chance that those still needed have among those still to come."""
    kept = []
    for remaining, uniform in zip(range(len(uniforms), 0, -1), uniforms.tolist(), strict=True):
        kept.append(uniform * remaining < needed)
        needed -= kept[-1]
    return np.array(kept, dtype=bool)


def goss_block(n_rows: int, n_threads: int) -> int:
    """The rows that one thread samples: an even share, rounded up to whole generators' blocks."""
    return math.ceil(n_rows / n_threads / CongruentialStream.BLOCK) * CongruentialStream.BLOCK


def goss_factors(rules: AuditParams, stream: Stream, gradients: Floats, hessians: Floats) -> Floats:
    """One-side sampling (Ke et al., 2017): 1 for a large gradient, 0 for a row left out, and for
    a row drawn from the rest the factor that makes up for those left out."""
    assert rules.given.goss is not None
    n_rows, (top_share, other_share) = len(gradients), rules.given.goss
    sizes = sum(np.abs(gradients * hessians).T, np.zeros(n_rows, gradients.dtype))
    length = goss_block(n_rows, rules.details.goss_threads)
    blocks = np.split(np.arange(n_rows), range(length, n_rows, length))
    tops = [max(1, int(len(rows) * top_share)) for rows in blocks]
    is_top = np.zeros(n_rows, dtype=bool)
    for rows, n_top in zip(blocks, tops, strict=True):
        is_top[rows] = sizes[rows] >= np.sort(sizes[rows])[-n_top]

    factors, uniforms = is_top.astype(gradients.dtype), iter(stream.row_uniforms(~is_top))
    for rows, n_top in zip(blocks, tops, strict=True):
        needed = n_other = int(len(rows) * other_share)
        remaining = (len(rows) - np.arange(len(rows))) - (n_top - np.cumsum(is_top[rows]))
        for place in np.flatnonzero(~is_top[rows]):
            if next(uniforms) * remaining[place] < needed and needed > 0:
                factors[rows[place]], needed = (len(rows) - n_top) / n_other, needed - 1
    return factors


def dropped_rounds(rules: AuditParams, stream: Stream, weights: Floats) -> Integers:
    """The earlier rounds that DART leaves out of this one, given their weights."""
    given, dropped = rules.given, []
    if given.booster == "dart" and stream.drop_uniform() >= given.skip_drop and len(weights):
        chances = np.full(len(weights), given.drop_rate)
        if rules.convention.dropout == "by_weight":
            shrunk = weights * rules.rate
            cap = given.max_drop / shrunk.mean() / shrunk.sum() if given.max_drop > 0 else 1.0
            chances = min(given.drop_rate, cap) * shrunk / shrunk.mean()
        elif given.max_drop > 0:
            chances = np.minimum(chances, given.max_drop / len(weights))
        for index, chance in enumerate(chances):
            if stream.drop_uniform() < chance:
                dropped.append(index)
                if len(dropped) == given.max_drop:
                    break
    return np.array(dropped, dtype=np.intp)


def reweighted(rules: AuditParams, weights: Floats, dropped: Integers) -> Floats:
    """The rounds' weights after one more is added: Rashmi & Gilad-Bachrach (2015)."""
    share = len(dropped) + (1.0 if rules.convention.dropout_share == "one" else rules.rate)
    weights = np.append(weights, 1 / share if len(dropped) else 1.0)
    weights[dropped] *= len(dropped) / share
    return weights


@dataclass(frozen=True, kw_only=True)
class Round:
    """What the trees of one round were given."""

    raw: Floats
    targets: Targets
    problems: list[TreeInputs]  # one a tree
    weights: Floats  # of every round, this one included, once it is added


class BoostingReplay:
    """The state of a training run, round after round. `check` leaves it as it is."""

    def __init__(
        self,
        rules: AuditParams,
        table: Table,
        targets: Targets,
        start: Floats,
        start_in_leaves: Floats,
    ) -> None:
        self.rules, self.table, self.targets = rules, table, targets
        self.stream = stream_of(rules)
        self.start_in_leaves = start_in_leaves
        self.base = np.tile(start.astype(rules.convention.score_dtype), (len(targets.y), 1))
        if rules.details.offset is not None:
            self.base = rules.details.offset.astype(self.base.dtype)
        self.raw = self.base + start_in_leaves.astype(self.base.dtype)
        self.n_rounds = 0
        self.fit_began = 0  # the round at which the latest fit took over
        self.bag = np.arange(len(targets.y))
        self.weights: Floats = np.ones(0)
        self.additions: list[Floats] = []  # DART: what each round adds, at a weight of 1
        self.used: frozenset[tuple[int, bool]] = frozenset()  # kinds of statistic
        self.used_by_checked = self.used  # a lost level counts, and only a check finds it
        self.ordered = (
            OrderedScores(table, targets, self.raw) if rules.given.ordered_boosting else None
        )

    def as_grown(self, ensemble: Ensemble) -> Iterator[tuple[Tree, ...]]:
        """A finished model's rounds as they were when new: DART shrinks them afterwards."""
        stream = stream_of(self.rules)
        weights: Floats = np.ones(0)
        first_weights = []
        for _ in range(ensemble.n_rounds):
            weights = reweighted(self.rules, weights, dropped_rounds(self.rules, stream, weights))
            first_weights.append(weights[-1])
        for index, (first, last) in enumerate(zip(first_weights, weights, strict=True)):
            yield tuple(
                replace(tree, value=tree.value * (tree.weight / last), weight=first)
                for tree in ensemble.round(index)
            )

    def check(self, position: int, tree: Tree, checker: Checker) -> None:
        """Hold one tree of the coming round against the rules."""
        problem = self.problem(position)
        if self.rules.given.grow_policy == "symmetric":
            segments = self.ordered.segments(problem, tree.outputs) if self.ordered else None
            one_leaf = np.zeros(len(self.raw), dtype=np.intp)
            start = Growth(problem=problem, segments=segments, used=self.used, leaf_of=one_leaf)
            self.used_by_checked = check_levels(start, tree, checker).used
        else:
            check_growth(problem, tree, checker)
        checker.leaves(*self.leaf_values(self.leaves(position, tree), tree))

    def leaves(self, position: int, tree: Tree) -> Leaves:
        """The rows and derivatives behind the leaves of one tree of the coming round."""
        problem, outputs = self._round.problems[position], self.rules.outputs_by_tree[position]
        if tree.outputs != outputs:
            raise BrokenRuleError(0, f"a tree of class {outputs.start}", f"class {tree.output}")
        extra_l2 = np.zeros((len(tree.feature), 1))
        for node in tree.categories:
            if self.table.is_sorted[tree.feature[node]]:
                extra_l2[[tree.left[node], tree.right[node]]] = self.rules.given.category_l2
        uses_all = self.rules.convention.leaves_use_all_rows
        rows = np.arange(len(self.raw)) if uses_all else problem.rows
        return Leaves(
            rules=self.rules,
            targets=replace(self._round.targets, weights=problem.weights).of(rows),
            raw=self._round.raw[rows],
            gradients=problem.gradients[rows],
            hessians=problem.hessians[rows],
            outputs=outputs,
            leaf_of=leaf_of_rows(tree, self.table.X)[rows],
            extra_l2=extra_l2,
        )

    def leaf_values(self, leaves: Leaves, tree: Tree) -> LeafValues:
        """What a tree's leaves should hold, beside what they hold."""
        rules, nodes = leaves.rules, np.flatnonzero(tree.is_leaf)
        rate = rules.rate_in(self.n_rounds)
        start = 0 if self.n_rounds else self.start_in_leaves[tree.outputs]
        found = tree.value[nodes] * (tree.weight / self._round.weights[-1]) - start
        # A leaf that also holds a large base score has lost its own last bits to it.
        scale = np.maximum(rate * leaves.scale()[nodes], LAST_BITS * np.abs(start) / rules.epsilon)
        takes_step = leaves.weights()[nodes] > rules.details.least_leaf_weight
        takes_step &= len(nodes) > 1 or rules.convention.unsplit_tree != "zero"
        answers = (values[nodes] * rate * takes_step for values in leaves.values())
        expected = min(answers, key=lambda each: relative_errors(each, found, scale).max())
        return LeafValues(nodes, expected, found, scale)

    def problem(self, position: int) -> TreeInputs:
        """What one tree of the coming round is asked to fit."""
        return self._round.problems[position]

    def accept(self, trees: Sequence[Tree]) -> None:
        """Add a round, and move on to the next."""
        current = self._round
        addition = np.zeros(self.raw.shape, self.raw.dtype)
        leaves_of = [leaf_of_rows(tree, self.table.X) for tree in trees]
        for tree, leaf_of in zip(trees, leaves_of, strict=True):
            addition[:, tree.outputs] += tree.value[leaf_of].astype(addition.dtype)
        if self.ordered:
            self.ordered.advance(list(trees), leaves_of)
        self.raw = (self.raw if self.n_rounds else self.base) + addition
        self.raw[:] = self.raw.astype(self.rules.convention.kept_score_dtype)
        if self.rules.given.booster == "dart":
            self.additions.append(addition)
        self.weights, self.n_rounds = current.weights, self.n_rounds + 1
        columns = {feature for tree in trees for feature in tree.feature.tolist()}
        kinds = {each.kind for column, each in self.table.statistics.items() if column in columns}
        self.used |= self.used_by_checked | kinds
        del self._round

    @cached_property
    def _round(self) -> Round:
        """The coming round's inputs. Working them out takes its draws, so it happens once."""
        rules, targets = self.rules, self.targets
        if self.n_rounds in rules.details.restarts:
            self.stream, self.fit_began = stream_of(rules), self.n_rounds
        dropped = dropped_rounds(rules, self.stream, self.weights)
        raw = self.raw
        if self.additions:
            kept = np.setdiff1d(np.arange(self.n_rounds), dropped)
            terms = (self.additions[i] * raw.dtype.type(self.weights[i]) for i in kept)
            raw = sum(terms, self.base)
        rows = self._rows()
        targets = replace(targets, loss=rules.loss.for_round(targets.y, raw, targets.given_weights))
        gradients, hessians = targets.derivatives(raw)
        weights = targets.weights
        if rules.given.goss and self.n_rounds - self.fit_began >= int(
            1 / rules.rate_in(self.n_rounds)
        ):
            factors = goss_factors(rules, self.stream, gradients, hessians)
            gradients, hessians = gradients * factors[:, None], hessians * factors[:, None]
            rows, weights = np.flatnonzero(factors), weights * factors
        if not rules.convention.keeps_weightless_rows:
            rows = rows[weights[rows] > 0]
        problems = [
            TreeInputs(
                rules=rules,
                table=self.table,
                rows=rows,
                features=self._features(),
                gradients=gradients[:, outputs].astype(np.float64),
                hessians=hessians[:, outputs].astype(np.float64),
                weights=weights,
            )
            for outputs in rules.outputs_by_tree
        ]
        weights = reweighted(rules, self.weights, dropped)
        return Round(raw=raw, targets=targets, problems=problems, weights=weights)

    def _rows(self) -> Integers:
        given = self.rules.given
        if given.subsample < 1 and (self.n_rounds - self.fit_began) % given.subsample_every == 0:
            self.bag = np.flatnonzero(self.stream.bag(len(self.raw), given.subsample))
        return self.bag

    def _features(self) -> Integers:
        features, share = self.table.usable, self.rules.given.colsample_bytree
        if share < 1:
            features = features[self.stream.features(len(features), share)]
        self.stream.tree_seed()
        return features
