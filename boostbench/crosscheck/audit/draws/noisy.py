"""CatBoost's draws for a tree: an order of the rows, their weights, and noise in every score."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.draws.bootstrap import bootstrap
from boostbench.crosscheck.audit.draws.feature_groups import FeatureGroup, FeatureStorage
from boostbench.crosscheck.audit.draws.streams import Draws
from boostbench.crosscheck.audit.fast_log import FastLogLeaves, fast_log
from boostbench.crosscheck.audit.inputs import Noise, TreeInputs, leaf_of_rows, rows_by_node
from boostbench.crosscheck.audit.leaves import Leaves
from boostbench.crosscheck.audit.pcg import Pcg, row_orders
from boostbench.crosscheck.audit.symmetric import Growth
from boostbench.crosscheck.audit.targets import Targets
from boostbench.libraries.importing.sampling import PcgSampling
from reference_impl.arrays import Floats, Integers
from reference_impl.model import Tree

# A larger table is sampled first: for its own features, and twice for any made from texts.
_SAMPLES_FOR_BORDERS = (200_000, 100_000, 100_000)


@dataclass
class _Fold:
    """An order of the rows that splits are searched in, with its own statistics and scores."""

    table: Table
    raw: Floats


class PcgDraws(Draws):
    """Leaves use every row and no noise, so without the splits nothing is drawn."""

    sampling: PcgSampling

    def begin(self, table: Table, targets: Targets, raw: Floats) -> None:
        self.has_splits = "splits" in self.rules.details.provable
        if not self.has_splits:
            return
        self.main, self.targets = Pcg([self.sampling.seed]), targets
        orders = row_orders(self.main, self.sampling, len(raw))
        self.folds = [_Fold(table.reordered(order, targets.y), raw) for order in orders[:-1]]
        if not self.sampling.shuffles_rows:
            self.main.words(sum(size for size in _SAMPLES_FOR_BORDERS if len(raw) > size))
        self.groups = FeatureStorage(table, orders[0]).groups()
        # A feature's statistics draw from one generator, and each puts a split forward.
        columns = groupby(table.statistics, lambda column: table.statistics[column].feature)
        last_bins: Integers = np.arange(self.rules.given.statistic_borders) + 1
        self.statistics = [[{column: last_bins} for column in own] for _, own in columns]
        self.used: frozenset[tuple[int, bool]] = frozenset()
        self.leaf_size: float | None = None  # the mean over the last tree's leaves

    def sampled(
        self, problems: Sequence[TreeInputs], trees: Sequence[Tree], round_: int
    ) -> list[TreeInputs]:
        (problem,), (tree,) = problems, trees
        if not self.has_splits:
            return [problem]
        table, gradients, word = problem.table, problem.gradients, int(self.main.words(2)[0, 0])
        if self.folds:
            fold = self.folds[word % len(self.folds)]
            table, gradients = fold.table, self.targets.derivatives(fold.raw)[0]
        share = self.rules.rounded(self.rules.given.subsample)
        sizes, factors = np.linalg.norm(gradients, axis=1), np.empty(len(gradients), np.float32)
        factors[table.order] = bootstrap(
            self.main, self.sampling, share, sizes[table.order], self.leaf_size
        )
        searched = replace(
            problem,
            table=table,
            gradients=gradients * factors[:, None],
            weights=(factors * problem.weights.astype(np.float32)).astype(np.float64),
        )
        left = len(sizes) * math.exp(-round_ * self.rules.rate)  # the noise fades with the rounds
        scale = self.sampling.noise * math.sqrt((sizes**2).mean()) * left / (1 + left)
        if self.rules.given.grow_policy == "depthwise":
            noise = dict(self._by_node(searched, tree, np.flatnonzero(factors), scale))
        elif self.statistics:
            noise = self._by_growing(searched, scale)
        else:  # a short tree drew for one more level, which it then dropped as redundant
            levels = range(min(tree.depth + 1, self.rules.max_levels))
            noise = {level: self._noise(self._drawn(), scale) for level in levels}
        return [replace(problem, searched=replace(searched, noise=noise))]

    def fitting(self, leaves: Leaves, order: Integers) -> Leaves:
        if not (self.sampling.keeps_exponentials and self.rules.given.leaf_backtracking):
            return leaves
        given = {each.name: getattr(leaves, each.name) for each in fields(Leaves)}
        return FastLogLeaves(**given, sampling=self.sampling, order=order)

    def after(self, leaves: Leaves, tree: Tree) -> None:
        if not self.has_splits:
            return
        n_steps = self.rules.given.leaf_steps if tree.value.shape[1] == 1 else 0
        self.main.words(1 + (leaves.walked[1] if isinstance(leaves, FastLogLeaves) else n_steps))
        self.leaf_size = float(np.linalg.norm(tree.value[tree.is_leaf], axis=1).mean())
        for fold in self.folds:
            gradients, hessians = self.targets.derivatives(fold.raw)
            leaf_of = leaf_of_rows(tree, fold.table.X)
            own = replace(
                leaves, raw=fold.raw, gradients=gradients, hessians=hessians, leaf_of=leaf_of
            )
            if isinstance(own, FastLogLeaves):
                own = replace(own, order=fold.table.order, from_start=True)
            steps = next(own.values())
            if self.sampling.keeps_exponentials:
                steps = fast_log(np.exp(steps)).astype(np.float64)
            fold.raw = fold.raw + self.rules.rate * steps[leaf_of]

    def _by_growing(self, problem: TreeInputs, scale: float) -> dict[int, Noise]:
        """A level's draws depend on the splits above it, of which the model may have lost one."""
        noise: dict[int, Noise] = {}
        problem, one_leaf = replace(problem, noise=noise), np.zeros(len(problem.weights), np.intp)
        growth = Growth(problem=problem, segments=None, used=self.used, leaf_of=one_leaf)
        bases: set[int | None] = set()  # the features of its statistics, and None for all others
        for level in range(self.rules.max_levels):
            drawn = self._drawn()
            self.main.words(len(bases) * len(self.statistics))  # for combinations, though barred
            noise[level] = self._noise(drawn, scale)
            if not len(growth.best):
                break
            statistic = problem.table.statistics.get(growth.found.feature[growth.best[0]])
            bases.add(statistic.feature if statistic else None)
            growth = growth.after(growth.best[0])
            if growth.redundant_level() is not None:
                break
        self.used = growth.used
        return noise

    def _by_node(
        self, problem: TreeInputs, tree: Tree, rows: Integers, scale: float
    ) -> Iterator[tuple[int, Noise]]:
        """Every level draws its features, even an empty one. Each node then has its own noise."""
        sizes = [len(each) for each in rows_by_node(tree, problem.table.X, rows)]
        siblings = [[0]]
        for _ in range(self.rules.max_levels):
            drawn = self._drawn()
            for nodes in siblings:
                for node in (
                    sorted(nodes, key=sizes.__getitem__) if self.sampling.subtracts else nodes
                ):
                    if sizes[node] >= self.rules.given.min_samples_leaf:
                        yield node, self._noise(drawn, scale)
            siblings = [
                [int(tree.left[node]), int(tree.right[node])][
                    :: -1 if node in tree.categories else 1
                ]
                for nodes in siblings
                for node in nodes
                if not tree.is_leaf[node]
            ]

    def _drawn(self) -> list[list[FeatureGroup]]:
        """The groups that `rsm` leaves, by generator. Each feature draws, even if all must stay."""
        n_features = sum(map(len, self.groups)) + len(self.statistics)
        uniforms = self.main.uniforms(n_features)[0]
        stays = iter((uniforms <= self.rules.given.colsample_bylevel).tolist())
        groups = [{at: bins for at, bins in each.items() if next(stays)} for each in self.groups]
        return [[each] for each in groups if each] + [own for own in self.statistics if next(stays)]

    def _noise(self, drawn: list[list[FeatureGroup]], scale: float) -> Noise:
        word, groups = self.main.word(), [group for own in drawn for group in own]
        if not groups:
            return Noise(*np.zeros((3, 0), np.intp), *np.zeros((2, 0)))
        parts = [(at, *part) for at, group in enumerate(groups) for part in group.items()]
        owners, features, last_bins = zip(*parts, strict=True)
        lengths = [len(bins) for bins in last_bins]
        counts = np.array([sum(len(b) for each in own for b in each.values()) for own in drawn])
        within = Pcg.children(word, len(drawn)).normals(int(counts.max()))
        return Noise(
            feature=np.repeat(features, lengths),
            last_bin=np.concatenate(last_bins),
            group=np.repeat(owners, lengths),
            within=scale * within[np.arange(counts.max()) < counts[:, None]],
            between=scale * self.main.normals(len(groups))[0],
        )
