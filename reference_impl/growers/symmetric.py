"""Growing a symmetric tree, level by level: Prokhorenkova et al. (2018), algorithm 2."""

from collections.abc import Sequence

import numpy as np

from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.growers import workspace
from reference_impl.growers.greedy import Grower
from reference_impl.growers.grown import Grown
from reference_impl.kernels import growth, symmetric
from reference_impl.kernels.gain import TIE
from reference_impl.kernels.layout import (
    COUNT,
    HESSIAN,
    NONE,
    Bins,
    Level,
    Pool,
    Record,
    Rules,
    Sapling,
)
from reference_impl.kernels.search import ROUNDING, sample_features
from reference_impl.target_statistics import Novelty


class SymmetricGrower(Grower):
    """Gives all the leaves of a level the one split that is best over all of them.

    With `fold_l2`, derivatives come with a body's and a tail's lanes for each of those folds,
    after the plain lanes, and splits are scored on the folds.
    """

    pool: Pool

    def __init__(
        self,
        bins: Bins,
        rules: Rules,
        novelty: Novelty,
        drops_redundant_level: bool,
        fold_l2: Sequence[float] = (),
    ) -> None:
        group = 1 + rules.n_outputs
        super().__init__(bins, rules, HESSIAN + group * (1 + 2 * len(fold_l2)))
        self.novelty, self.drops_redundant_level = novelty, drops_redundant_level
        groups = np.arange(1, 1 + 2 * len(fold_l2)) if fold_l2 else np.zeros(2, np.int64)
        self.folds = HESSIAN + group * groups.reshape(-1, 2)
        self.fold_l2 = np.array(fold_l2 or [rules.l2])

    def grow(self, derivatives: Floats, rows: Integers, usable: Flags, seed: int) -> Grown:
        draws, rules, novelty = self._draws(seed), self.rules, self.novelty.copy()
        sapling, n_nodes, leaves = self._root(derivatives, rows, usable)
        chosen: list[Record] = []
        for depth in range(rules.max_depth):
            sample_features(self.search.tried, usable, depth, 0, rules, draws)
            split = self._best_split(sapling, leaves, novelty.factors())
            if split is None:
                break
            chosen.append(split)
            novelty.note([split["feature"]])
            n_nodes, leaves = self._split(sapling, n_nodes, leaves, split, depth)
            if self.drops_redundant_level and (level := _redundant(sapling, leaves)) is not None:
                del chosen[level]
                rows.sort()
                sapling, n_nodes, leaves = self._root(derivatives, rows, usable)
                for level, split in enumerate(chosen):
                    n_nodes, leaves = self._split(sapling, n_nodes, leaves, split, level)
                break
        return Grown(sapling, n_nodes, self.bins)

    def _new_pool(self) -> Pool:
        n_slots = self.rules.max_leaves // 2
        return workspace.new_pool(self.bins, self.rules, n_slots, self.n_lanes, may_evict=False)

    def _root(
        self, derivatives: Floats, rows: Integers, usable: Flags
    ) -> tuple[Sapling, int, Integers]:
        sapling = self._planted(derivatives, rows, usable)
        growth.build_root(sapling, self.bins, self.pool)
        return sapling, 1, np.zeros(1, np.int64)

    def _best_split(self, sapling: Sapling, leaves: Integers, factors: Floats) -> Record | None:
        level = Level(leaves, self.folds, self.fold_l2)
        symmetric.score_level(sapling, self.bins, self.pool, level, self.rules, self.search)
        scores = self.search.splits["gain"] * factors
        if (highest := scores.max()) == -np.inf:
            return None
        best = self.search.splits[np.argmax(scores >= highest - TIE * abs(highest))].copy()
        # An ordered score is an estimate, and may fall at a level that the next makes up for.
        if self.drops_redundant_level or len(self.folds) > 1:
            return best
        unsplit = symmetric.unsplit_score(sapling, level, self.rules)
        return (
            best if best["gain"] - unsplit > max(self.rules.min_gain, ROUNDING * unsplit) else None
        )

    def _split(
        self,
        sapling: Sapling,
        n_nodes: int,
        leaves: Integers,
        split: Record,
        depth: int,
    ) -> tuple[int, Integers]:
        """The number of nodes, and the leaves, once the level has taken a split."""
        n_nodes = symmetric.split_level(
            sapling,
            leaves,
            n_nodes,
            split,
            depth + 1 == self.rules.max_depth,
            self.bins,
            self.rules,
            self.partition,
            self.pool,
        )
        return n_nodes, np.flatnonzero(sapling.nodes["left"][:n_nodes] == NONE)


def _redundant(sapling: Sapling, leaves: Integers) -> int | None:
    """The first level of a full tree whose split parts no two leaves that both hold rows."""
    depth = len(leaves).bit_length() - 1
    holds_rows = (sapling.sums[leaves, COUNT] > 0).reshape((2,) * depth)
    return next((level for level in range(depth) if not holds_rows.all(axis=level).any()), None)
