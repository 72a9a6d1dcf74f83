"""The values that a tree's leaves should hold, before the learning rate shrinks them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from boostbench.crosscheck.audit.result import relative_errors
from boostbench.crosscheck.audit.rules import AuditParams, divide
from boostbench.crosscheck.audit.targets import Targets
from reference_impl.arrays import Floats, Integers

# Two mean losses this close, as a share of their size, may compare either way in float64.
LOSS_ROUNDING = 1e-14


class LeafValues(NamedTuple):
    """One tree's leaves, after the learning rate. Values have shape (n_leaves, width)."""

    nodes: Integers
    expected: Floats
    found: Floats
    scale: Floats

    @property
    def errors(self) -> Floats:
        """Each leaf's worst relative error."""
        return relative_errors(self.expected, self.found, self.scale).max(axis=1)


@dataclass(frozen=True, kw_only=True)
class Leaves:
    """A tree's leaves, with the rows that were fitted. Values have shape (n_nodes, width)."""

    rules: AuditParams
    targets: Targets
    raw: Floats  # every output's scores, before this round
    gradients: Floats  # of the tree's own outputs
    hessians: Floats
    outputs: slice
    leaf_of: Integers
    extra_l2: Floats  # (n_nodes, 1)
    bounds: Floats | None = None  # (n_nodes, 2), under monotone constraints

    def values(self) -> Iterator[Floats]:
        """What the rules give. There are several answers only where rounding chooses."""
        match self.rules.leaf_method:
            case "line_search":
                yield self._line_searches()
            case "tree_line_search":
                yield self._one_line_search()
            case _:
                start = np.zeros((len(self.extra_l2), self.gradients.shape[1]))
                first = self._step(self.raw, self.gradients, self.hessians)
                yield from self._walk(start, first, self.rules.given.leaf_steps)

    def scale(self) -> Floats:
        """How large each value would be, were no gradients to cancel."""
        if self.rules.leaf_method == "line_search" and not self.targets.loss.is_smooth:
            weights = self.targets.weights[:, None]
            residuals = np.abs(self.targets.y[:, None] - self.raw)
            return divide(self._sums(weights * residuals), self._sums(weights))
        curvature = self._sums(self._denominators(self.hessians)) + self.rules.l2 + self.extra_l2
        return divide(self._sums(np.abs(self.gradients)), curvature)

    def weights(self) -> Floats:
        """What each leaf's rows weigh together."""
        return self._sums(self.targets.weights[:, None])

    def _sums(self, terms: Floats) -> Floats:
        n_nodes = len(self.extra_l2)
        return np.column_stack([np.bincount(self.leaf_of, term, n_nodes) for term in terms.T])

    def _denominators(self, hessians: Floats) -> Floats:
        return hessians if self.rules.leaf_method == "newton" else self.targets.weights[:, None]

    def _step(self, raw: Floats, gradients: Floats, hessians: Floats) -> Floats:
        """One Newton or gradient step. A leaf shared by all classes has a full hessian."""
        if self.rules.leaf_method == "newton" and self.rules.has_full_hessian:
            full = softmax_hessians(raw, self.targets.weights)
            sums = self._sums(full.reshape(len(raw), -1)).reshape(-1, *full.shape[1:])
            return newton_vectors(self._sums(gradients), sums, self.rules)
        denominators = self._sums(self._denominators(hessians))
        steps = self.rules.step(self._sums(gradients), denominators, self.extra_l2)
        return steps if self.bounds is None else np.clip(steps, *self.bounds.T[:, :, None])

    def _moved(self, values: Floats) -> Floats:
        raw = self.raw.copy()
        raw[:, self.outputs] += values[self.leaf_of]
        return raw

    def _walk(self, values: Floats, step: Floats, trials: int) -> Iterator[Floats]:
        """Try a step. If the loss falls, go on from there; else try half of it."""
        given = self.rules.given
        may_fall, may_not = True, False
        if given.leaf_backtracking and given.leaf_steps > 1:
            before, after = (self.targets.mean_loss(self._moved(values + s)) for s in (0, step))
            doubt = LOSS_ROUNDING * abs(before)
            may_fall, may_not = after < before + doubt, after >= before - doubt
            if may_fall and may_not and np.abs(step).max() < 1e-12 * np.abs(values).max():
                trials = 1  # nothing that follows can be seen
        if may_fall and trials == 1:
            yield values + step
        elif may_fall:
            raw = self._moved(values + step)
            gradients, hessians = (each[:, self.outputs] for each in self.targets.derivatives(raw))
            yield from self._walk(values + step, self._step(raw, gradients, hessians), trials - 1)
        if may_not:
            yield from [values] if trials == 1 else self._walk(values, step / 2, trials - 1)

    def _line_searches(self) -> Floats:
        values = np.zeros((len(self.extra_l2), self.gradients.shape[1]))
        for leaf in np.flatnonzero(np.bincount(self.leaf_of, self.targets.weights)):
            rows = np.flatnonzero(self.leaf_of == leaf)
            targets = self.targets.of(rows)
            values[leaf] = [
                targets.loss.leaf_value(targets.y, self.raw[rows], targets.given_weights, output)
                for output in range(self.outputs.start, self.outputs.stop)
            ]
        return values

    def _one_line_search(self) -> Floats:
        steps, targets = self._step(self.raw, self.gradients, self.hessians), self.targets
        direction = np.zeros(self.raw.shape)
        direction[:, self.outputs] = steps[self.leaf_of]
        return steps * targets.loss.line_search(
            targets.y, self.raw, targets.given_weights, direction
        )


def softmax_hessians(raw: Floats, weights: Floats) -> Floats:
    """Each row's w (diag p - p pᵀ)."""
    p = np.exp(raw - raw.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    return weights[:, None, None] * p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :])


def newton_vectors(gradients: Floats, hessians: Floats, rules: AuditParams) -> Floats:
    """Solve (H + λ I) v = -G for each G. H is singular, so λ is at least a float32 bit of it."""
    largest = hessians.max(axis=(1, 2)).astype(np.float32)
    l2 = np.maximum(rules.rounded(rules.l2), np.finfo(np.float32).eps * largest.astype(np.float64))
    matrices = hessians + np.where(l2 > 0, l2, 1)[:, None, None] * np.eye(gradients.shape[1])
    return -np.linalg.solve(matrices, gradients[:, :, None])[:, :, 0]
