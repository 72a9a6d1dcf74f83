"""Ordered boosting: Prokhorenkova et al. (2018), sections 4 and 5.

A model has already fitted the rows that its gradients are taken on, so those gradients are too
small. Here each *fold* is a model of its own, trained on a first part of the rows, its *body*.
Splits are scored by how well the body's steps suit its *tail*, the next rows, which it never saw.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference_impl.arrays import Floats, Integers
from reference_impl.derivatives import as_lines, weighted_derivatives
from reference_impl.growers.rules import l2_of
from reference_impl.leaves import Leaves, newton_vectors, softmax_hessians
from reference_impl.model import Tree
from reference_impl.settings import Settings
from reference_impl.training_set import Labels


@dataclass(frozen=True)
class Fold:
    """A body and its tail, in that order, with scores that only the body has trained."""

    rows: Integers
    n_body: int
    labels: Labels
    raw: Floats
    l2: float


class Folds:
    """Folds whose bodies double in length, until the last one's tail takes in the last row."""

    def __init__(self, settings: Settings, labels: Labels, order: Integers, start: Floats) -> None:
        self.settings, self.n_rows = settings, len(order)
        self.folds: list[Fold] = []
        n_body = min(100, self.n_rows // 50) if self.n_rows > 500 else 1
        while not self.folds or n_body < self.n_rows:
            rows = order[: 2 * n_body]
            l2 = l2_of(settings, labels[rows[:n_body]].mean_weight)
            self.folds.append(Fold(rows, n_body, labels[rows], np.tile(start, (len(rows), 1)), l2))
            n_body *= 2

    def widened(self, lines: Floats, outputs: slice) -> Floats:
        """One tree's lines, followed by those of each body and each tail; zero outside them."""
        groups = np.zeros((self.n_rows, 1 + 2 * len(self.folds), lines.shape[1]), lines.dtype)
        groups[:, 0] = lines
        for index, fold in enumerate(self.folds):
            gradients, hessians = weighted_derivatives(self.settings.loss, fold.labels, fold.raw)
            own = as_lines(
                gradients[:, outputs], hessians[:, outputs], fold.labels.all_weights, self.settings
            )
            groups[fold.rows[: fold.n_body], 1 + 2 * index] = own[: fold.n_body]
            groups[fold.rows[fold.n_body :], 2 + 2 * index] = own[fold.n_body :]
        return groups.reshape(self.n_rows, -1)

    def advance(self, trees: Sequence[Tree], leaves_of: Sequence[Integers]) -> None:
        """Add a round's trees to every fold, with values fitted to that fold's body."""
        for fold in self.folds:
            before, body = fold.raw.copy(), slice(fold.n_body)
            for tree, leaf_of_all in zip(trees, leaves_of, strict=True):
                leaf_of = leaf_of_all[fold.rows]
                steps = Leaves(
                    settings=self.settings,
                    loss=self.settings.loss,
                    labels=fold.labels[body],
                    raw=before[body],
                    outputs=tree.outputs,
                    leaf_of=leaf_of[body],
                    l2=np.full(len(tree.feature), fold.l2),
                ).values()[leaf_of]
                if self.settings.has_full_hessian:
                    steps[fold.n_body :] = self._running_steps(fold, leaf_of)[fold.n_body :]
                fold.raw[:, tree.outputs] += self.settings.rate * steps

    def _running_steps(self, fold: Fold, leaf_of: Integers) -> Floats:
        """For each row, the Newton step of its leaf's rows up to and including itself."""
        gradients, _ = weighted_derivatives(self.settings.loss, fold.labels, fold.raw)
        hessians = softmax_hessians(fold.raw, fold.labels.all_weights)
        for leaf in np.unique(leaf_of):
            for terms in (gradients, hessians):
                terms[leaf_of == leaf] = terms[leaf_of == leaf].cumsum(axis=0)
        return newton_vectors(gradients, hessians, self.settings.rounded(fold.l2))
