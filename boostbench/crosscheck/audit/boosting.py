"""The replay of gradient boosting: a model's earlier trees, and its random draws, set the next."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.constraints import bounds_by_node
from boostbench.crosscheck.audit.draws import Draws, draws_of
from boostbench.crosscheck.audit.growth import check_growth
from boostbench.crosscheck.audit.inputs import TreeInputs, leaf_of_rows, with_known_features
from boostbench.crosscheck.audit.leaves import LeafValues, Leaves
from boostbench.crosscheck.audit.ordered import OrderedScores
from boostbench.crosscheck.audit.result import BrokenRuleError, Checker, relative_errors
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.crosscheck.audit.symmetric import Growth, check_levels, check_noisy_nodes
from boostbench.crosscheck.audit.targets import Targets, first_scores
from boostbench.libraries.importing.translation import TreeWriter
from reference_impl.arrays import Floats
from reference_impl.model import Ensemble, Tree

LAST_BITS = 4 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True, kw_only=True)
class Round:
    """What the trees of one round were given."""

    raw: Floats
    targets: Targets
    problems: list[TreeInputs]  # one a tree
    weights: Floats  # of every tree, once this round's are added
    leaves: dict[Tree, Leaves] = field(default_factory=dict)  # those worked out so far


class BoostingReplay:
    """The state of a training run, round after round. `check` leaves it as it is."""

    def __init__(
        self,
        rules: AuditParams,
        table: Table,
        targets: Targets,
        ensemble: Ensemble,
        start_in_leaves: Floats,
    ) -> None:
        self.rules, self.table, self.targets = rules, table, targets
        self.ensemble, self.draws = ensemble, draws_of(rules)
        self.start_in_leaves = start_in_leaves
        self.base = first_scores(rules, ensemble.base_score, len(targets.y))
        self.raw = self.base + start_in_leaves.astype(self.base.dtype)
        self.n_rounds = self.n_discarded = 0
        self.draws.begin(table, targets, self.raw)
        self.outputs_by_tree = [
            each for each in rules.outputs_by_tree for _ in range(rules.details.parallel_trees)
        ]
        self.sketched: Table | None = None
        self.weights: Floats = np.ones(0)
        self.additions: list[tuple[slice, Floats]] = []  # DART: each tree's, at a weight of 1
        self.used: frozenset[tuple[int, bool]] = frozenset()  # kinds of statistic
        self.used_by_checked = self.used  # a lost level counts, and only a check finds it
        self.ordered = (
            OrderedScores(table, targets, self.raw) if rules.given.ordered_boosting else None
        )

    def as_grown(self, ensemble: Ensemble) -> Iterator[tuple[Tree, ...]]:
        """A finished model's rounds as they were when new: DART shrinks them afterwards."""
        rounds = [ensemble.round(index) for index in range(ensemble.n_rounds)]
        weights: Floats = np.ones(len(ensemble.trees))
        first_weights = list(weights)
        if self.rules.given.booster == "dart":
            draws, weights, first_weights = draws_of(self.rules), np.ones(0), []
            problems = self.tree_inputs(*self.targets.derivatives(self.raw))
            for index, trees in enumerate(rounds):
                weights = draws.dropout(weights, len(trees))[1]
                first_weights += list(weights[-len(trees) :])
                draws.pass_over(problems, trees, index)
        both = zip(first_weights, weights, strict=True)
        for trees in rounds:
            yield tuple(
                replace(tree, value=tree.value * (tree.weight / last), weight=float(first))
                for tree, (first, last) in zip(trees, both, strict=False)
            )

    def check(self, position: int, tree: Tree, checker: Checker) -> None:
        """Hold one tree of the coming round against the rules."""
        problem = self.problem(position)
        provable = self.rules.details.provable
        if "splits" in provable and self.rules.given.grow_policy == "symmetric":
            problem = problem.searched or problem
            segments = self.ordered.segments(problem, tree.outputs) if self.ordered else None
            one_leaf = np.zeros(len(self.raw), dtype=np.intp)
            start = Growth(problem=problem, segments=segments, used=self.used, leaf_of=one_leaf)
            self.used_by_checked = check_levels(start, tree, checker).used
        elif "splits" in provable and problem.searched:
            check_noisy_nodes(problem.searched, tree, checker)
        elif "splits" in provable:
            check_growth(problem, tree, checker)
        elif "thresholds" in provable:
            check_growth(with_known_features(problem, tree), tree, checker)
        if "leaves" in provable:
            checker.leaves(*self.leaf_values(self.leaves(position, tree), tree))

    def leaves(self, position: int, tree: Tree) -> Leaves:
        """The rows and derivatives behind the leaves of one tree of the coming round."""
        problem, outputs = self._round.problems[position], self.outputs_by_tree[position]
        if tree in self._round.leaves:
            return self._round.leaves[tree]
        if tree.outputs != outputs:
            raise BrokenRuleError(0, f"a tree of class {outputs.start}", f"class {tree.output}")
        extra_l2 = np.zeros((len(tree.feature), 1))
        for node in tree.categories:
            if self.table.is_sorted[tree.feature[node]]:
                extra_l2[[tree.left[node], tree.right[node]]] = self.rules.given.category_l2
        uses_all = self.rules.convention.leaves_use_all_rows
        rows = np.arange(len(self.raw)) if uses_all else problem.rows
        leaves = Leaves(
            rules=self.rules,
            targets=replace(self._round.targets, weights=problem.weights).of(rows),
            raw=self._round.raw[rows],
            gradients=problem.gradients[rows],
            hessians=problem.hessians[rows],
            outputs=outputs,
            leaf_of=leaf_of_rows(tree, self.table.X)[rows],
            extra_l2=extra_l2,
            bounds=bounds_by_node(problem, tree),
        )
        self._round.leaves[tree] = leaves = self.draws.fitting(leaves, self.table.order)
        return leaves

    def leaf_values(self, leaves: Leaves, tree: Tree) -> LeafValues:
        """What a tree's leaves should hold, beside what they hold."""
        rules, nodes = leaves.rules, np.flatnonzero(tree.is_leaf)
        rate = rules.rounded(rules.rate_in(self.n_rounds) / rules.details.parallel_trees)
        start = 0 if self.n_rounds else self.start_in_leaves[tree.outputs]
        found = tree.value[nodes] * (tree.weight / self._round.weights[-1]) - start
        # A leaf that also holds a large base score has lost its own last bits to it.
        scale = np.maximum(rate * leaves.scale()[nodes], LAST_BITS * np.abs(start) / rules.epsilon)
        takes_step = leaves.weights()[nodes] > rules.details.least_leaf_weight
        if len(nodes) == 1 and rules.leaf_method == "newton":
            takes_step &= leaves.hessians.sum() >= rules.rounded(rules.details.least_leaf_hessian)
        takes_step &= len(nodes) > 1 or rules.convention.unsplit_tree != "zero"
        answers = []  # a search through the later ones may be long
        for values in leaves.values():
            answers.append(values[nodes] * rate * takes_step)
            if relative_errors(answers[-1], found, scale).max() <= rules.epsilon / 100:
                break
        expected = min(answers, key=lambda each: relative_errors(each, found, scale).max())
        return LeafValues(nodes, expected, found, scale)

    def problem(self, position: int) -> TreeInputs:
        """What one tree of the coming round is asked to fit."""
        return self._round.problems[position]

    def accept(self, trees: Sequence[Tree]) -> None:
        """Add a round, and move on to the next."""
        current = self._round
        leaves_of = [leaf_of_rows(tree, self.table.X) for tree in trees]
        if self.rules.details.sampling:
            for position, tree in enumerate(trees):
                self.draws.after(self.leaves(position, tree), tree)
        self.raw = (self.raw if self.n_rounds else self.base).copy()
        for tree, leaf_of in zip(trees, leaves_of, strict=True):
            values = tree.value[leaf_of].astype(self.raw.dtype)
            self.raw[:, tree.outputs] += values
            if self.rules.given.booster == "dart":
                self.additions.append((tree.outputs, values))
        if self.ordered:
            self.ordered.advance(list(trees), leaves_of)
        self.raw[:] = self.raw.astype(self.rules.convention.kept_score_dtype)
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
            self.draws = draws_of(rules)
            self.draws.begin(self.table, targets, self.raw)
        trees = self.ensemble.round(self.n_rounds)
        dropped, weights = self.draws.dropout(self.weights, len(trees))
        raw = self.base.copy() if self.additions else self.raw
        for index in np.setdiff1d(np.arange(len(self.additions)), dropped):
            outputs, values = self.additions[index]
            raw[:, outputs] += values * raw.dtype.type(self.weights[index])
        targets = replace(targets, loss=rules.loss.for_round(targets.y, raw, targets.given_weights))
        whole = self.tree_inputs(*targets.derivatives(raw))
        if len(whole) != len(trees):
            raise BrokenRuleError(None, f"{len(whole)} trees a round", str(len(trees)))
        self._pass_discarded_rounds(whole)
        problems = self._drawn(self.draws, whole, trees)
        if rules.details.discarded_rounds and all(tree.n_leaves == 1 for tree in trees):
            self.draws.n_rounds -= 1  # it is kept for its base score, but does not count either
        return Round(raw=raw, targets=targets, problems=problems, weights=weights)

    def _drawn(
        self, draws: Draws, whole: list[TreeInputs], trees: Sequence[Tree]
    ) -> list[TreeInputs]:
        problems = []
        for each in draws.sampled(whole, trees, self.n_rounds):
            gradients, hessians = self.rules.as_summed(each.gradients, each.hessians, each.weights)
            table = self._binned(each)
            problems.append(replace(each, table=table, gradients=gradients, hessians=hessians))
        return problems

    def _pass_discarded_rounds(self, whole: list[TreeInputs]) -> None:
        """A round after the first that allows no split leaves no trees, yet it took its draws."""
        stump = TreeWriter().finish()
        while self.n_rounds and self.n_discarded < self.rules.details.discarded_rounds:
            draws = deepcopy(self.draws, {id(self.rules): self.rules})
            try:
                for problem in self._drawn(draws, whole, [stump] * len(whole)):
                    check_growth(problem, stump, Checker(self.rules.epsilon))
            except BrokenRuleError:
                return
            draws.n_rounds -= 1
            self.draws, self.n_discarded = draws, self.n_discarded + 1

    def _binned(self, problem: TreeInputs) -> Table:
        """The table with the bins of one tree."""
        details = self.rules.details
        if details.sketch and (details.sketches_all or self.sketched is None):
            hessians = np.zeros(len(problem.hessians))
            hessians[problem.rows] = problem.hessians[problem.rows, 0]
            pairs = zip(details.sketch(hessians), self.table.edges, strict=True)
            edges = [levels if cuts is None else cuts for cuts, levels in pairs]
            self.sketched = replace(self.table, edges=edges)
        return self.sketched or self.table

    def tree_inputs(self, gradients: Floats, hessians: Floats) -> list[TreeInputs]:
        """The problems of a round's trees, before anything is drawn."""
        weights = self.targets.weights
        rows = np.flatnonzero((weights > 0) | self.rules.convention.keeps_weightless_rows)
        return [
            TreeInputs(
                rules=self.rules,
                table=self.table,
                rows=rows,
                features=self.table.usable,
                gradients=gradients[:, outputs],
                hessians=hessians[:, outputs],
                weights=weights,
            )
            for outputs in self.outputs_by_tree
        ]
