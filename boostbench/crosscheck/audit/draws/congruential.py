"""LightGBM's draws beyond the reference's: seeds of their own, and nodes' features."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from boostbench.crosscheck.audit.constraints import interacting
from boostbench.crosscheck.audit.draws.streams import Draws
from boostbench.crosscheck.audit.inputs import TreeInputs, rows_by_node
from boostbench.crosscheck.audit.rules import AuditParams
from reference_impl.model import Tree
from reference_impl.sampling import Congruential, CongruentialStream


class CongruentialDraws(Draws):
    """A node draws from its tree's features, with the generator that drew those."""

    stream: CongruentialStream

    def __init__(self, rules: AuditParams) -> None:
        super().__init__(rules)
        self.stream.bagging_seed = self.sampling.bagging_seed
        self.stream.for_drops = Congruential(self.sampling.drop_seed)
        self.stream.for_features = Congruential(self.sampling.feature_seed)

    def with_features(self, problem: TreeInputs, tree: Tree, index: int) -> TreeInputs:
        problem = super().with_features(problem, tree, index)
        if (share := self.rules.given.colsample_bynode) == 1:
            return problem
        n_wanted, by_node = max(1, int(len(problem.features) * share + 0.5)), {}
        for node, path in self._searched(problem, tree):
            allowed = interacting(self.rules, problem.features, path)
            drawn = self.stream.for_features.sample(len(allowed), min(n_wanted, len(allowed)))
            by_node[node] = allowed[drawn]
        return replace(problem, features_by_node=by_node)

    def _searched(self, problem: TreeInputs, tree: Tree) -> Iterator[tuple[int, list[int]]]:
        """The nodes that draw, in order, and their paths' features.

        Two siblings both draw unless neither may split, and the one with fewer rows draws first.
        The model numbers its nodes in the order of their parents' splits.
        """
        rules, sizes = self.rules, [*map(len, rows_by_node(tree, problem.table.X, problem.rows))]
        least, paths = 2 * rules.given.min_samples_leaf, {0: list[int]()}
        if sizes[0] >= least:
            yield 0, []
        splits = np.flatnonzero(~tree.is_leaf)
        for n_leaves, node in enumerate(splits[np.argsort(tree.left[splits])].tolist(), start=2):
            children = sorted([int(tree.right[node]), int(tree.left[node])], key=sizes.__getitem__)
            path = [*paths[node], int(tree.feature[node])]
            paths |= dict.fromkeys(children, path)
            has_room = n_leaves < rules.max_leaves and len(path) < rules.max_depth
            if has_room and sizes[children[1]] >= least:
                yield from ((child, path) for child in children)
