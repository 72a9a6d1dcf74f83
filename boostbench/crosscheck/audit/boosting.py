"""The replay of gradient boosting: a model's own earlier trees set the problem for its next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.draws import dropped_rounds, goss_factors, reweighted, stream_of
from boostbench.crosscheck.audit.growth import check_growth
from boostbench.crosscheck.audit.leaves import LeafValues, Leaves
from boostbench.crosscheck.audit.ordered import OrderedScores
from boostbench.crosscheck.audit.problem import Problem, leaf_of_rows
from boostbench.crosscheck.audit.rules import Rules
from boostbench.crosscheck.audit.symmetric import Growth, check_levels
from boostbench.crosscheck.audit.table import Table
from boostbench.crosscheck.audit.tally import BrokenRuleError, Tally, relative_errors
from boostbench.crosscheck.audit.targets import Targets
from reference_impl.arrays import Floats, Integers
from reference_impl.model import Ensemble, Tree

LAST_BITS = 4 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True, kw_only=True)
class Round:
    """What the trees of one round were given."""

    raw: Floats
    targets: Targets
    problems: list[Problem]  # one a tree
    weights: Floats  # of every round, this one included, once it is added


class BoostingReplay:
    """The state of a training run, round after round. `check` leaves it as it is."""

    def __init__(
        self, rules: Rules, table: Table, targets: Targets, start: Floats, start_in_leaves: Floats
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

    def check(self, position: int, tree: Tree, tally: Tally) -> None:
        """Hold one tree of the coming round against the rules."""
        problem = self.problem(position)
        if self.rules.given.grow_policy == "symmetric":
            segments = self.ordered.segments(problem, tree.outputs) if self.ordered else None
            one_leaf = np.zeros(len(self.raw), dtype=np.intp)
            start = Growth(problem=problem, segments=segments, used=self.used, leaf_of=one_leaf)
            self.used_by_checked = check_levels(start, tree, tally).used
        else:
            check_growth(problem, tree, tally)
        tally.leaves(*self.leaf_values(self.leaves(position, tree), tree))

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
        # A leaf that also holds a large first score has lost its own last bits to it.
        scale = np.maximum(rate * leaves.scale()[nodes], LAST_BITS * np.abs(start) / rules.epsilon)
        takes_step = leaves.weights()[nodes] > rules.details.least_leaf_weight
        takes_step &= len(nodes) > 1 or rules.convention.unsplit_tree != "zero"
        answers = (values[nodes] * rate * takes_step for values in leaves.values())
        expected = min(answers, key=lambda each: relative_errors(each, found, scale).max())
        return LeafValues(nodes, expected, found, scale)

    def problem(self, position: int) -> Problem:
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
            Problem(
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
