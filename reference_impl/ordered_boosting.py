"""Ordered boosting: Prokhorenkova et al. (2018), sections 4 and 5.

A model has already fitted the rows that its gradients are taken on, so those gradients are too
small. Here each *fold* is a model of its own, trained on a first part of the rows, its *body*.
Splits are scored by how well the body's steps suit its *tail*, the next rows, which it never saw.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reference_impl.arrays import Floats, Integers
from reference_impl.boosting import Booster
from reference_impl.growing import Grower
from reference_impl.leaf_values import LeafRows, newton_vectors, softmax_hessians
from reference_impl.losses import Labels, tree_derivatives, weighted_derivatives
from reference_impl.model import Tree
from reference_impl.parameters import TreeParams, l2_of
from reference_impl.prediction import predict_leaves
from reference_impl.symmetric import SymmetricGrower


@dataclass(frozen=True)
class Fold:
    """A body and its tail, in that order, with scores that only the body has trained."""

    rows: Integers
    n_body: int
    labels: Labels
    raw: Floats
    l2: float


class OrderedBooster(Booster):
    """Gradient boosting whose symmetric trees take their splits from the folds."""

    @cached_property
    def folds(self) -> list[Fold]:
        """Bodies double in length, until the last one's tail takes in the last row."""
        order, n_rows = self.features.order, len(self.labels.y)
        n_body = min(100, n_rows // 50) if n_rows > 500 else 1
        folds: list[Fold] = []
        while not folds or n_body < n_rows:
            rows = order[: 2 * n_body]
            raw = self.labels[rows].with_offsets(np.tile(self.base_score, (len(rows), 1)))
            l2 = l2_of(self.settings, self.labels[rows[:n_body]].mean_weight)
            folds.append(Fold(rows, n_body, self.labels[rows], raw, l2))
            n_body *= 2
        return folds

    def _new_grower(self, params: TreeParams) -> Grower:
        return SymmetricGrower(self.features, params, [fold.l2 for fold in self.folds])

    def _tree_derivatives(self, position: int) -> Floats:
        """The plain derivatives, and then those of each body and each tail; zero outside them."""
        settings, plain = self.settings, super()._tree_derivatives(position)
        outputs = settings.loss.outputs_by_tree[position]
        groups = np.zeros((len(plain), 1 + 2 * len(self.folds), plain.shape[1]), plain.dtype)
        groups[:, 0] = plain
        for number, fold in enumerate(self.folds):
            gradients, hessians = weighted_derivatives(settings.loss, fold.labels, fold.raw)
            derivatives = tree_derivatives(
                gradients[:, outputs], hessians[:, outputs], fold.labels, settings.split_score
            )
            groups[fold.rows[: fold.n_body], 1 + 2 * number] = derivatives[: fold.n_body]
            groups[fold.rows[fold.n_body :], 2 + 2 * number] = derivatives[fold.n_body :]
        return groups.reshape(len(plain), -1)

    def _update_scores(self, trees: Sequence[Tree]) -> None:
        """Also add the trees to every fold, with values fitted to that fold's body."""
        super()._update_scores(trees)
        settings = self.settings
        leaves = [predict_leaves(tree, self.features.X, settings.n_threads) for tree in trees]
        for fold in self.folds:
            raw_before, body, tail = fold.raw.copy(), slice(fold.n_body), slice(fold.n_body, None)
            for tree, leaf_of_every_row in zip(trees, leaves, strict=True):
                leaf_of_row = leaf_of_every_row[fold.rows]
                values = LeafRows(
                    settings=settings,
                    loss=settings.loss,
                    labels=fold.labels[body],
                    raw=raw_before[body],
                    outputs=tree.outputs,
                    leaf_of_row=leaf_of_row[body],
                    l2=np.full(len(tree.feature), fold.l2),
                ).values()
                steps = values[leaf_of_row]
                if settings.has_full_hessian:
                    steps[tail] = self._running_steps(fold, leaf_of_row)[tail]
                fold.raw[:, tree.outputs] += settings.learning_rate * steps

    def _running_steps(self, fold: Fold, leaf_of_row: Integers) -> Floats:
        """For each row, the Newton step of its leaf's rows up to and including itself."""
        gradients, _ = weighted_derivatives(self.settings.loss, fold.labels, fold.raw)
        hessians = softmax_hessians(fold.raw, fold.labels.all_weights)
        for leaf in np.unique(leaf_of_row):
            in_leaf = leaf_of_row == leaf
            gradients[in_leaf] = gradients[in_leaf].cumsum(axis=0)
            hessians[in_leaf] = hessians[in_leaf].cumsum(axis=0)
        return newton_vectors(gradients, hessians, self.settings.rounded(fold.l2))
