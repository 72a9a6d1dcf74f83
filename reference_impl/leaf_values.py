"""The values of a tree's leaves, before the learning rate shrinks them.

The common case is one Newton step, -G / (H + λ), from the sums that growing left in each node. The
other methods go back to the leaves' rows. Values have shape (n_nodes, leaf_width).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from reference_impl import jit
from reference_impl.arrays import NONE, Floats, Integers
from reference_impl.constraints import clipped
from reference_impl.growing import GrownTree, NodeRows, TreeBuffers
from reference_impl.histograms import COUNT, GRADIENT, HESSIAN
from reference_impl.losses import Labels, Loss, Squared, weighted_derivatives
from reference_impl.parameters import Settings, TreeParams
from reference_impl.splitting import leaf_weight


def leaf_values(
    settings: Settings,
    grown: GrownTree,
    node_rows: Sequence[NodeRows],
    loss: Loss,
    labels: Labels,
    scores: Floats,
    outputs: slice,
) -> Floats:
    """By the method that the settings name.

    `node_rows` has the rows that the tree was grown on, and then any that sampling left out.
    """
    if grown.n_nodes == 1 and settings.convention.unsplit_tree == "zero":
        return np.zeros((1, settings.leaf_width))
    if not settings.convention.leaves_use_all_rows:
        node_rows = node_rows[:1]
    if len(node_rows) == 1 and not _needs_rows(settings):
        return newton_values(grown)
    rows = np.concatenate([each.rows for each in node_rows])
    parents = grown.nodes["parent"]
    extra_l2 = np.where(parents == NONE, 0.0, grown.buffers.splits["extra_l2"][parents])
    return LeafRows(
        settings=settings,
        loss=loss,
        labels=labels[rows],
        raw=scores.T[rows],
        outputs=outputs,
        leaf_of_row=np.concatenate([grown.leaves_of(each) for each in node_rows]),
        l2=grown.params.l2 + extra_l2,
    ).values()


def shrink(values: Floats, settings: Settings) -> Floats:
    """Leaf values times the learning rate, in the precision of the scores."""
    return values.astype(settings.convention.score_dtype, copy=False) * settings.learning_rate


def _needs_rows(settings: Settings) -> bool:
    """Whether the sums that splits were scored on are not enough."""
    method, has_hessians = settings.leaf_method, settings.split_score == "newton"
    if "search" in method or settings.params.leaf_steps > 1 or settings.leaf_width > 1:
        return True
    return (method == "newton") != has_hessians and not isinstance(settings.loss, Squared)


def newton_values(grown: GrownTree) -> Floats:
    """Each node's Newton step, from the sums that its split was scored on."""
    values = np.empty((grown.n_nodes, grown.params.n_outputs))
    fill_newton_values(grown.buffers, grown.params, values)
    return values


@jit.entry
def fill_newton_values(tree: TreeBuffers, params: TreeParams, values: Floats) -> None:
    """Write the steps of `newton_values`. An empty node's is zero."""
    for node in range(len(values)):
        parent, sums, l2 = tree.nodes[node]["parent"], tree.sums[node], params.l2
        if parent != NONE:
            l2 += tree.splits[parent]["extra_l2"]
        for output in range(params.n_outputs):
            step = leaf_weight(sums[GRADIENT + output], sums[HESSIAN] + l2, params)
            if params.is_monotone:
                step = clipped(step, tree.bounds[node])
            values[node, output] = step if sums[COUNT] else 0.0


@dataclass(frozen=True, kw_only=True)
class LeafRows:
    """The rows that one tree's leaf values are fitted to."""

    settings: Settings
    loss: Loss
    labels: Labels
    raw: Floats  # (n_rows, n_outputs): every output's scores before this round
    outputs: slice  # those that the tree adds to
    leaf_of_row: Integers
    l2: Floats  # (n_nodes,)

    def values(self) -> Floats:
        """By the method that the settings name."""
        match self.settings.leaf_method:
            case "line_search":
                return self.search_each_leaf()
            case "tree_line_search":
                return self.search_whole_tree()
        return self.descend()

    def step(self, raw: Floats) -> Floats:
        """A Newton step -G / (H + λ), or a gradient step -G / (W + λ), from these scores."""
        settings, weights = self.settings, self.labels.all_weights
        gradients, hessians = weighted_derivatives(self.loss, self.labels, raw)
        sum_gradients = self._sum_by_leaf(gradients[:, self.outputs])
        if settings.has_full_hessian:
            by_row = softmax_hessians(raw, weights).reshape(len(raw), -1)
            matrices = self._sum_by_leaf(by_row).reshape(*sum_gradients.shape, -1)
            return newton_vectors(sum_gradients, matrices, settings.rounded(self.l2[0]))
        if settings.leaf_method == "gradient":
            denominators = self._denominators(weights[:, None])
        else:
            denominators = self._denominators(hessians[:, self.outputs])
        l1 = settings.rounded(settings.params.reg_alpha)
        max_step = settings.rounded(settings.params.max_delta_step) or np.inf
        return np.clip(-soft_threshold(sum_gradients, l1) / denominators, -max_step, max_step)

    def descend(self) -> Floats:
        """Steps from fresh derivatives. Backtracking halves one that would not lower the loss."""
        params, step = self.settings.params, self.step(self.raw)
        values = np.zeros(step.shape)
        lowest_loss = self._loss_at(values) if params.leaf_backtracking else np.inf
        for steps_left in reversed(range(params.leaf_steps)):
            if params.leaf_backtracking:
                loss = self._loss_at(values + step)
                if not loss < lowest_loss:
                    step = step / 2
                    continue
                lowest_loss = loss
            values = values + step
            if steps_left:
                step = self.step(self._scores_with(values))
        return values

    def search_each_leaf(self) -> Floats:
        """The constant that minimises each leaf's loss: Friedman (2001), eq. 18."""
        outputs = range(self.outputs.start, self.outputs.stop)
        values = np.zeros((len(self.l2), len(outputs)))
        by_leaf = np.argsort(self.leaf_of_row, kind="stable")
        leaves, starts = np.unique(self.leaf_of_row[by_leaf], return_index=True)
        for leaf, rows in zip(leaves, np.split(by_leaf, starts[1:]), strict=False):
            labels, raw = self.labels[rows], self.raw[rows]
            if labels.mean_weight > 0:
                values[leaf] = [
                    self.loss.leaf_value(labels.y, raw, labels.weights, output)
                    for output in outputs
                ]
        return values

    def search_whole_tree(self) -> Floats:
        """The least-squares fit to the gradients, times one step: Friedman (2001), algorithm 1."""
        labels = self.labels
        gradients, _ = weighted_derivatives(self.loss, labels, self.raw)
        sum_gradients = self._sum_by_leaf(gradients[:, self.outputs])
        values = -sum_gradients / self._denominators(labels.all_weights[:, None])
        direction = np.zeros(self.raw.shape)
        direction[:, self.outputs] = values[self.leaf_of_row]
        return values * self.loss.line_search(labels.y, self.raw, labels.weights, direction)

    def _sum_by_leaf(self, terms: Floats) -> Floats:
        n_nodes = len(self.l2)
        return np.column_stack([np.bincount(self.leaf_of_row, term, n_nodes) for term in terms.T])

    def _denominators(self, hessians: Floats) -> Floats:
        """H + λ, or infinity where that is not positive, so that the leaf takes no step."""
        denominators = self._sum_by_leaf(hessians) + self.l2[:, None]
        return np.where(denominators > 0, denominators, np.inf)

    def _scores_with(self, values: Floats) -> Floats:
        raw = self.raw.copy()
        raw[:, self.outputs] += values[self.leaf_of_row]
        return raw

    def _loss_at(self, values: Floats) -> float:
        losses = self.loss.value(self.labels.y, self._scores_with(values))
        return float(losses @ self.labels.all_weights)


def soft_threshold(values: Floats, l1: float) -> Floats:
    """Values moved towards zero by `l1`, and no further than zero."""
    return np.sign(values) * np.maximum(np.abs(values) - l1, 0)


def softmax_hessians(raw: Floats, weights: Floats) -> Floats:
    """Each row's whole hessian, w (diag p - p pᵀ)."""
    p = special.softmax(raw, axis=1)
    return (weights[:, None] * p)[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :])


def newton_vectors(gradients: Floats, hessians: Floats, l2: float) -> Floats:
    """Solve (H + λ I) v = -G for each G. H alone is singular, so λ is at least a last bit of it."""
    last_bits = np.finfo(np.float32).eps * hessians.max(axis=(1, 2)).astype(np.float32)
    ridges = np.maximum(l2, last_bits, dtype=np.float64)
    ridges[ridges == 0] = 1  # an empty leaf, which has no gradient either
    matrices = hessians + ridges[:, None, None] * np.eye(gradients.shape[1])
    return -np.linalg.solve(matrices, gradients[:, :, None])[:, :, 0]
