"""Growing a tree in which every node takes its own best split: leafwise or depthwise."""

import math

import numpy as np

from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.growers import workspace
from reference_impl.growers.grown import Grown
from reference_impl.kernels import growth
from reference_impl.kernels.layout import (
    DEPTH_FIRST,
    GRADIENT,
    NARROW_CELL,
    NONE,
    Bins,
    Draws,
    Gathering,
    Pool,
    Rules,
    Sapling,
)


class Grower:
    """Grows one tree after another on one binned table, in the same memory."""

    def __init__(self, bins: Bins, rules: Rules, n_lanes: int = 0) -> None:
        self.bins, self.rules, self.n_rows = bins, rules, len(bins.narrow_by_row)
        n_lanes = max(n_lanes, GRADIENT + rules.n_outputs)
        self.n_lanes = NARROW_CELL * math.ceil(n_lanes / NARROW_CELL)
        self.sapling = workspace.new_sapling(bins, rules, self.n_rows, self.n_lanes)
        self.search = workspace.new_search(bins, rules, self.n_lanes)
        self.partition = workspace.new_partition(bins, rules, self.n_rows)
        self.pool: Pool | None = None
        self.gathering: Gathering | None = None
        if rules.is_exact:
            self.gathering = workspace.new_gathering(bins, rules, self.n_rows, self.n_lanes)
        else:
            self.pool = self._new_pool()
        self.no_draws = Draws(np.empty((0, 0)), np.empty((0, 0)))

    def grow(self, derivatives: Floats, rows: Integers, usable: Flags, seed: int) -> Grown:
        """A tree on some rows and features. `rows` come ascending, and are left sorted by leaf.

        `derivatives` has a line for every row of the table: its hessian, then its gradients.
        """
        sapling = self._planted(derivatives, rows, usable)
        n_nodes = growth.grow(
            sapling,
            self.bins,
            self.rules,
            self._draws(seed),
            self.search,
            self.partition,
            self.pool,
            self.gathering,
        )
        return Grown(sapling, n_nodes, self.bins)

    def newton_values(self, grown: Grown) -> Floats:
        """Each node's step -G / (H + λ), from the sums that its split was scored on."""
        values = np.empty((grown.n_nodes, self.rules.n_outputs))
        growth.newton_values(grown.sapling, self.rules, values)
        return values

    def route(self, grown: Grown, rows: Integers) -> Integers:
        """Sort other rows by leaf, in place, and return each node's span of them."""
        spans = np.empty((grown.n_nodes, 2), np.int64)
        growth.route(grown.sapling, self.bins, self.partition, rows, spans)
        return spans

    def _new_pool(self) -> Pool:
        rules = self.rules
        n_waiting = min(
            rules.max_leaves, rules.max_depth + 1 if rules.order == DEPTH_FIRST else 2**31
        )
        return workspace.new_pool(self.bins, rules, n_waiting, self.n_lanes)

    def _planted(self, derivatives: Floats, rows: Integers, usable: Flags) -> Sapling:
        """A sapling that is only a root."""
        sapling = self.sapling
        sapling.nodes[0] = (0, len(rows), 0, NONE, NONE, NONE)
        sapling.usable[0], sapling.rows = usable, rows
        if self.pool and derivatives.dtype == np.float32 and derivatives.shape[1] == 2:
            sapling.single = derivatives
        else:
            sapling.double = derivatives.astype(np.float64, copy=False)
        return sapling

    def _draws(self, seed: int) -> Draws:
        rules, (n_nodes, n_features) = self.rules, self.sapling.usable.shape
        if rules.level_share == rules.node_share == 1:
            return self.no_draws
        generator = np.random.default_rng(seed)
        n_levels = min(rules.max_depth, rules.max_leaves) if rules.level_share < 1 else 0
        by_level = generator.random((n_levels, n_features))
        return Draws(
            by_level, generator.random((n_nodes if rules.node_share < 1 else 0, n_features))
        )
