"""AdaBoost: each tree is fitted to weights that favour the rows which earlier trees got wrong.

The trees are CART, from the same exact grower as gradient boosting's: with a row's weight for its
hessian and its weighted target for its gradient, the gain of a split is the fall in squared error,
and with one target a class it is the fall in Gini impurity.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from reference_impl.arrays import EPSILON, Floats, Integers
from reference_impl.binning import TrainingSet, prepare_features
from reference_impl.conventions import convention_of
from reference_impl.growing import Grower, GrownTree
from reference_impl.leaf_values import newton_values
from reference_impl.model import Ensemble, Tree
from reference_impl.parameters import (
    NO_BOUND,
    AdaBoostParameters,
    BoostingParameters,
    Settings,
    TreeParams,
)
from reference_impl.prediction import predict_leaves
from reference_impl.sampling import stream_for

VOTE_TOLERANCE = 1e-12  # classes whose shares of a leaf are this close tie, and the first wins


def cart_settings(
    params: AdaBoostParameters, n_features: int, n_classes: int, n_threads: int, seed: int | None
) -> Settings:
    """The grower's settings under which it builds CART."""
    n_tried = params.max_features or 1.0
    if isinstance(n_tried, str):
        n_tried = int({"sqrt": math.sqrt, "log2": math.log2}[n_tried](n_features))
    elif not isinstance(n_tried, Integral):
        n_tried *= n_features
    # Ranking categories by their mean finds the best subset for one target only (Breiman, 1984).
    convention = replace(
        convention_of(params.convention),
        stopping="purity",
        leaf_counts="rows",
        category_order="mean",
        categorical_method="sorted",
        gain_floor=0.0,
        drops_features=False,
        root_score_is_zero=False,
    )
    parameters = BoostingParameters(
        convention=convention,
        learning_rate=params.learning_rate,
        grow_policy="depthwise",
        max_depth=params.max_depth or NO_BOUND,
        min_samples_leaf=params.min_samples_leaf,
        min_samples_split=params.min_samples_split,
        min_child_weight=0.0,
        split_method="exact",
        split_score="least_squares",
        max_one_hot=NO_BOUND if n_classes > 2 else 0,
        colsample_bynode=min(1.0, max(1, int(n_tried)) / n_features),
    )
    return Settings(parameters, 0, n_threads, seed)


class AdaBooster(ABC):
    """The state of one fit, with `Booster`'s two halves of a round."""

    ensemble_options: ClassVar[dict[str, Any]] = {"link": "softmax"}
    oob_improvement: Sequence[float] = ()

    def __init__(self, settings: Settings, data: TrainingSet, *, n_classes: int) -> None:
        labels, earlier = data.labels, data.earlier
        self.settings, self.y, self.n_classes = settings, labels.y, n_classes
        self.features = prepare_features(data, settings)
        # Two classes need one target between them: Gini impurity is twice its variance.
        classes = np.arange(1 if n_classes == 2 else 0, n_classes)
        self.targets = self.y[:, None] == classes if n_classes else self.y[:, None]
        params = TreeParams.of(settings, len(self.y), n_outputs=self.targets.shape[1])
        self.grower = Grower(self.features.binned, params)
        self.stream = stream_for(settings.convention, settings.seed)
        self.weighted_rows: Integers = np.flatnonzero(labels.all_weights).astype(np.uint32)
        self.weights = self._normalised(labels.all_weights)
        self.trees: list[Tree] = []
        self.errors: list[float] = []
        self.leaves_of: dict[Tree, Integers] = {}
        self.is_finished = False
        self.discarded: tuple[Tree, ...] = ()  # the last proposal, if it was no better than chance
        for tree in earlier.trees if earlier else ():
            self.accept([tree])

    def propose(self) -> tuple[Tree, ...]:
        """The next tree, with its weight in the vote; none if it is no better than chance."""
        seed, drawn_rows = self._draws
        if drawn_rows is None:
            rows, weights = self.weighted_rows.copy(), self.weights
        else:
            rows, weights = drawn_rows.copy(), np.ones(len(self.y))
        hessians, gradients = weights, -weights[:, None] * self.targets
        derivatives = np.column_stack([hessians, gradients])
        grown = self.grower.grow(derivatives, rows, self.features.usable, seed)
        tree = grown.to_tree(self._leaf_values(grown, weights))
        leaf_of_row = self._leaf_of_rows(tree, grown)
        estimator_weight = self._estimator_weight(self._error(tree.value[leaf_of_row]))
        if estimator_weight is None:
            self.discarded = (replace(tree, weight=0.0),)
            return ()
        tree = replace(tree, weight=estimator_weight)
        self.leaves_of = {tree: leaf_of_row}
        return (tree,)

    def accept(self, trees: Sequence[Tree]) -> None:
        """Add a tree and reweight the rows. No tree, or a perfect one, ends the fit."""
        _ = self._draws  # a tree that was not proposed uses up its draws too
        self.is_finished = not trees
        for tree in trees:
            leaf_of_row = self.leaves_of.get(tree)
            if leaf_of_row is None:
                leaf_of_row = predict_leaves(tree, self.features.X, self.settings.n_threads)
            values = tree.value[leaf_of_row]
            self.trees.append(tree)
            self.errors.append(self._error(values))
            self.is_finished = self.errors[-1] <= 0 or tree.weight == 0
            with np.errstate(divide="ignore"):
                logs = np.log(self.weights) + self._log_factors(values, tree.weight)
            self.weights = self._normalised(np.exp(logs - logs.max()))
        del self._draws

    def ensemble(self) -> Ensemble:
        """The model so far."""
        if self.is_finished and not self.trees:
            raise ValueError("The first tree is no better than chance, so AdaBoost cannot start.")
        base_score = np.zeros(self.n_classes or 1)
        return Ensemble(
            view=self.features.view,
            base_score=base_score,
            trees=tuple(self.trees),
            **self.ensemble_options,
        )

    @cached_property
    def _draws(self) -> tuple[int, Integers | None]:
        """The next tree's seed and, where rows are drawn by their weights, those rows."""
        seed = self.stream.tree_seed()
        if self.n_classes or self.settings.convention.regression_weights == "reweight":
            return seed, None
        shares = np.cumsum(self.weights)
        drawn = (shares / shares[-1]).searchsorted(self.stream.uniforms(len(shares)), side="right")
        return seed, np.sort(drawn).astype(np.uint32)

    def _normalised(self, weights: Floats) -> Floats:
        """Shares of the total. None falls to nothing, unless its row never had a weight."""
        shares = np.zeros(len(weights))
        shares[self.weighted_rows] = np.maximum(
            weights[self.weighted_rows] / weights.sum(), EPSILON
        )
        return shares

    def _leaf_of_rows(self, tree: Tree, grown: GrownTree) -> Integers:
        if self._draws[1] is not None or len(self.weighted_rows) < len(self.y):
            return predict_leaves(tree, self.features.X, self.settings.n_threads)
        leaf_of_row = np.empty(len(self.y), np.intp)
        leaf_of_row[grown.buffers.rows] = grown.leaves_of(grown.node_rows())
        return leaf_of_row

    def _class_shares(self, grown: GrownTree, weights: Floats) -> Floats:
        """Summed from the rows, since a small share would not survive a subtraction."""
        rows, k = grown.buffers.rows, self.n_classes
        leaf_and_class = grown.leaves_of(grown.node_rows()) * k + self.y[rows].astype(np.intp)
        totals = np.bincount(leaf_and_class, weights[rows], grown.n_nodes * k).reshape(-1, k)
        return totals / np.maximum(totals.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)

    def _error(self, values: Floats) -> float:
        """The weighted share of the rows that these leaf values get wrong."""
        return float(np.average(values.argmax(axis=1) != self.y, weights=self.weights))

    @abstractmethod
    def _leaf_values(self, grown: GrownTree, weights: Floats) -> Floats:
        """Each leaf's values."""

    @abstractmethod
    def _estimator_weight(self, error: float) -> float | None:
        """The weight of a tree with this error, or None if it is to be discarded."""

    @abstractmethod
    def _log_factors(self, values: Floats, estimator_weight: float) -> Floats:
        """The logarithm of what each row's weight is multiplied by."""


class Samme(AdaBooster):
    """Zhu, Zou, Rosset & Hastie (2009), algorithm 2: each tree votes for one class."""

    def _leaf_values(self, grown: GrownTree, weights: Floats) -> Floats:
        shares = self._class_shares(grown, weights)
        winners = np.argmax(shares >= shares.max(axis=1, keepdims=True) - VOTE_TOLERANCE, axis=1)
        return np.eye(self.n_classes)[winners]

    def _estimator_weight(self, error: float) -> float | None:
        if error <= 0:
            return 1.0
        if error >= 1 - 1 / self.n_classes:
            return None
        return self.settings.learning_rate * (
            math.log((1 - error) / error) + math.log(self.n_classes - 1)
        )

    def _log_factors(self, values: Floats, estimator_weight: float) -> Floats:
        return estimator_weight * (values.argmax(axis=1) != self.y)


class SammeReal(AdaBooster):
    """Zhu, Rosset, Zou & Hastie (2006), algorithm 4: each tree adds its leaves' log shares.

    The paper's scores are K - 1 times these, which are such that their softmax is a probability.
    """

    def _leaf_values(self, grown: GrownTree, weights: Floats) -> Floats:
        logs = np.log(np.maximum(self._class_shares(grown, weights), EPSILON))
        return logs - logs.mean(axis=1, keepdims=True)

    def _estimator_weight(self, error: float) -> float | None:
        return self.settings.learning_rate

    def _log_factors(self, values: Floats, estimator_weight: float) -> Floats:
        return -estimator_weight * values[np.arange(len(values)), self.y.astype(np.intp)]


class R2(AdaBooster):
    """Drucker (1997): errors are measured against the largest, and the median tree predicts."""

    ensemble_options: ClassVar[dict[str, Any]] = {"combine": "weighted_median"}

    def __init__(self, settings: Settings, data: TrainingSet, *, loss: str) -> None:
        self.loss = loss
        super().__init__(settings, data, n_classes=0)

    def _leaf_values(self, grown: GrownTree, weights: Floats) -> Floats:
        return newton_values(grown)

    def _losses(self, values: Floats) -> Floats:
        errors = np.abs(values[:, 0] - self.y) * (self.weights > 0)
        if errors.max() <= 4 * EPSILON * np.abs(self.y).max():  # the rounding of a leaf's mean
            return np.zeros(len(errors))
        shares = errors / errors.max()
        return {"linear": shares, "square": shares**2, "exponential": -np.expm1(-shares)}[self.loss]

    def _error(self, values: Floats) -> float:
        return float(np.average(self._losses(values), weights=self.weights))

    def _estimator_weight(self, error: float) -> float | None:
        if error <= 0:
            return 1.0
        if error >= 0.5:
            return None if self.trees else 0.0  # a first tree is kept, since a model needs one
        return self.settings.learning_rate * math.log((1 - error) / error)

    def _log_factors(self, values: Floats, estimator_weight: float) -> Floats:
        return -estimator_weight * (1 - self._losses(values))
