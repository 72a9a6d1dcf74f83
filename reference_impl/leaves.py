"""The values of a tree's leaves, before the learning rate shrinks them.

One Newton step from the sums that growth left is the common case, and the grower takes that
itself. Here are the methods that go back to the rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from reference_impl.arrays import Floats, Integers
from reference_impl.derivatives import weighted_derivatives
from reference_impl.losses import Loss, Squared
from reference_impl.settings import Settings
from reference_impl.training_set import Labels


def needs_rows(settings: Settings) -> bool:
    """Whether the sums that splits were scored on are not enough."""
    method, has_hessians = settings.leaf_method, settings.split_score == "newton"
    if "search" in method or settings.given.leaf_steps > 1 or settings.width > 1:
        return True
    return (method == "newton") != has_hessians and not isinstance(settings.loss, Squared)


@dataclass(frozen=True, kw_only=True)
class Leaves:
    """The rows that one tree was grown on. Values have shape (n_nodes, width)."""

    settings: Settings
    loss: Loss
    labels: Labels
    raw: Floats  # every output's scores before this round
    outputs: slice
    leaf_of: Integers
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
        sums = self._sums(gradients[:, self.outputs])
        if settings.has_full_hessian:
            by_row = softmax_hessians(raw, weights).reshape(len(raw), -1)
            matrices = self._sums(by_row).reshape(*sums.shape, -1)
            return newton_vectors(sums, matrices, settings.rounded(self.l2[0]))
        masses = (
            hessians[:, self.outputs] if settings.leaf_method != "gradient" else weights[:, None]
        )
        curvature = self._sums(masses) + self.l2[:, None]
        pull = np.sign(sums) * np.maximum(
            np.abs(sums) - settings.rounded(settings.given.reg_alpha), 0
        )
        step = -pull / np.where(curvature > 0, curvature, np.inf)
        limit = settings.rounded(settings.given.max_delta_step) or np.inf
        return np.clip(step, -limit, limit)

    def descend(self) -> Floats:
        """Steps from fresh derivatives. Backtracking halves one that would not lower the loss."""
        given, step = self.settings.given, self.step(self.raw)
        values = np.zeros(step.shape)
        lowest = self._loss_at(values) if given.leaf_backtracking else np.inf
        for trials_left in reversed(range(given.leaf_steps)):
            if given.leaf_backtracking:
                if not (loss := self._loss_at(values + step)) < lowest:
                    step = step / 2
                    continue
                lowest = loss
            values = values + step
            if trials_left:
                step = self.step(self._moved(values))
        return values

    def search_each_leaf(self) -> Floats:
        """The constant that minimises each leaf's loss: Friedman (2001), eq. 18."""
        values = np.zeros((len(self.l2), self.outputs.stop - self.outputs.start))
        by_leaf = np.argsort(self.leaf_of, kind="stable")
        leaves, starts = np.unique(self.leaf_of[by_leaf], return_index=True)
        for leaf, rows in zip(leaves, np.split(by_leaf, starts[1:]), strict=False):
            own = self.labels[rows]
            if own.mean_weight > 0:
                values[leaf] = [
                    self.loss.leaf_value(own.y, self.raw[rows], own.weights, output)
                    for output in range(self.outputs.start, self.outputs.stop)
                ]
        return values

    def search_whole_tree(self) -> Floats:
        """The least-squares fit to the gradients, times one step: Friedman (2001), algorithm 1."""
        gradients, _ = weighted_derivatives(self.loss, self.labels, self.raw)
        masses = self._sums(self.labels.all_weights[:, None]) + self.l2[:, None]
        fit = -self._sums(gradients[:, self.outputs]) / np.where(masses > 0, masses, np.inf)
        direction = np.zeros(self.raw.shape)
        direction[:, self.outputs] = fit[self.leaf_of]
        return fit * self.loss.line_search(self.labels.y, self.raw, self.labels.weights, direction)

    def _sums(self, terms: Floats) -> Floats:
        return np.column_stack([np.bincount(self.leaf_of, term, len(self.l2)) for term in terms.T])

    def _moved(self, values: Floats) -> Floats:
        raw = self.raw.copy()
        raw[:, self.outputs] += values[self.leaf_of]
        return raw

    def _loss_at(self, values: Floats) -> float:
        return float(self.loss.value(self.labels.y, self._moved(values)) @ self.labels.all_weights)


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
