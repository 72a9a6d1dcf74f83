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

from reference_impl.arrays import Floats, Integers, Matrix
from reference_impl.conventions import convention_of
from reference_impl.growers import Grower, Grown, rules_of
from reference_impl.model import Ensemble, Tree
from reference_impl.parameters import AdaBoostParameters, BoostingParameters
from reference_impl.sampling import stream_for
from reference_impl.scores import Scores
from reference_impl.settings import NO_BOUND, Settings
from reference_impl.training_set import Labels, features_of

EPSILON = float(np.finfo(np.float64).eps)
TIED_VOTES = 1e-12  # classes whose shares of a leaf are this close tie, and the first wins


def cart_settings(
    given: AdaBoostParameters, n_features: int, n_classes: int, n_threads: int, seed: int | None
) -> Settings:
    """The grower's settings under which it builds CART."""
    n_tried = given.max_features or 1.0
    if isinstance(n_tried, str):
        n_tried = int(math.sqrt(n_features) if n_tried == "sqrt" else math.log2(n_features))
    elif not isinstance(n_tried, Integral):
        n_tried *= n_features
    # Ranking categories by their mean finds the best subset for one target only (Breiman, 1984).
    convention = replace(
        convention_of(given.convention),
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
        learning_rate=given.learning_rate,
        grow_policy="depthwise",
        max_depth=given.max_depth or NO_BOUND,
        min_samples_leaf=given.min_samples_leaf,
        min_samples_split=given.min_samples_split,
        min_child_weight=0.0,
        split_method="exact",
        split_score="least_squares",
        max_one_hot=NO_BOUND if n_classes > 2 else 0,
        colsample_bynode=min(1.0, max(1, int(n_tried)) / n_features),
    )
    return Settings(parameters, 0, n_threads, seed)


class AdaBooster(ABC):
    """The state of one fit, with `Booster`'s two halves of a round."""

    form: ClassVar[dict[str, Any]] = {"link": "softmax"}
    oob_improvement: Sequence[float] = ()

    def __init__(
        self,
        settings: Settings,
        X: Matrix,
        labels: Labels,
        categorical: Sequence[int],
        earlier: Ensemble | None,
        *,
        n_classes: int,
    ) -> None:
        self.settings, self.y, self.n_classes = settings, labels.y, n_classes
        self.features = features_of(X, labels, categorical, settings, earlier)
        self.scores = Scores(self.features.seen, np.zeros(0), "float64", settings.n_threads)
        # Two classes need one target between them: Gini impurity is twice its variance.
        classes = np.arange(1 if n_classes == 2 else 0, n_classes)
        self.targets = self.y[:, None] == classes if n_classes else self.y[:, None]
        rules = replace(rules_of(settings, len(self.y)), n_outputs=self.targets.shape[1])
        self.grower = Grower(self.features.bins, rules)
        self.stream = stream_for(settings.convention, settings.seed)
        self.counted = np.flatnonzero(labels.all_weights).astype(np.uint32)
        self.weights = self._normalised(labels.all_weights)
        self.trees: list[Tree] = []
        self.errors: list[float] = []
        self.leaves_of: dict[Tree, Integers] = {}
        self.is_finished = False
        self.discarded: tuple[Tree, ...] = ()  # the last proposal, if it was no better than chance
        for tree in earlier.trees if earlier else ():
            self.accept([tree])

    def propose(self) -> tuple[Tree, ...]:
        """The next tree, with its say in the vote; none if it is no better than chance."""
        (seed, drawn), n_rows = self._draws, len(self.y)
        rows = (self.counted if drawn is None else drawn).copy()
        weights = self.weights if drawn is None else np.ones(n_rows)
        lines = np.column_stack([weights, -weights[:, None] * self.targets])
        grown = self.grower.grow(lines, rows, self.features.usable, seed)
        tree = grown.tree(self._leaf_values(grown, weights), 0, self.settings.convention)
        leaf_of = self._leaf_of_rows(tree, grown)
        say = self._say(self._error(tree.value[leaf_of]))
        if say is None:
            self.discarded = (replace(tree, weight=0.0),)
            return ()
        tree = replace(tree, weight=say)
        self.leaves_of = {tree: leaf_of}
        return (tree,)

    def accept(self, trees: Sequence[Tree]) -> None:
        """Add a tree and reweight the rows. No tree, or a perfect one, ends the fit."""
        self.is_finished, _ = not trees, self._draws
        for tree in trees:
            leaf_of = self.leaves_of.get(tree)
            values = tree.value[self.scores.leaf_of_rows(tree) if leaf_of is None else leaf_of]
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
        start = np.zeros(self.n_classes or 1)
        return Ensemble(
            view=self.features.view, base_score=start, trees=tuple(self.trees), **self.form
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
        shares[self.counted] = np.maximum(weights[self.counted] / weights.sum(), EPSILON)
        return shares

    def _leaf_of_rows(self, tree: Tree, grown: Grown) -> Integers:
        if self._draws[1] is not None or len(self.counted) < len(self.y):
            return self.scores.leaf_of_rows(tree)
        leaf_of = np.empty(len(self.y), np.intp)
        leaf_of[grown.sapling.rows] = grown.leaf_of_rows()
        return leaf_of

    def _class_shares(self, grown: Grown, weights: Floats) -> Floats:
        """Summed from the rows, since a small share would not survive a subtraction."""
        rows, k = grown.sapling.rows, self.n_classes
        cells = grown.leaf_of_rows() * k + self.y[rows].astype(np.intp)
        totals = np.bincount(cells, weights[rows], grown.n_nodes * k).reshape(-1, k)
        return totals / np.maximum(totals.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)

    def _error(self, values: Floats) -> float:
        """The weighted share of the rows that these leaf values get wrong."""
        return float(np.average(values.argmax(axis=1) != self.y, weights=self.weights))

    @abstractmethod
    def _leaf_values(self, grown: Grown, weights: Floats) -> Floats:
        """What each leaf says."""

    @abstractmethod
    def _say(self, error: float) -> float | None:
        """The weight of a tree with this error, or None if it is to be discarded."""

    @abstractmethod
    def _log_factors(self, values: Floats, say: float) -> Floats:
        """The logarithm of what each row's weight is multiplied by."""


class Samme(AdaBooster):
    """Zhu, Zou, Rosset & Hastie (2009), algorithm 2: each tree votes for one class."""

    def _leaf_values(self, grown: Grown, weights: Floats) -> Floats:
        shares = self._class_shares(grown, weights)
        winners = np.argmax(shares >= shares.max(axis=1, keepdims=True) - TIED_VOTES, axis=1)
        return np.eye(self.n_classes)[winners]

    def _say(self, error: float) -> float | None:
        if error <= 0:
            return 1.0
        if error >= 1 - 1 / self.n_classes:
            return None
        return self.settings.rate * (math.log((1 - error) / error) + math.log(self.n_classes - 1))

    def _log_factors(self, values: Floats, say: float) -> Floats:
        return say * (values.argmax(axis=1) != self.y)


class SammeReal(AdaBooster):
    """Zhu, Rosset, Zou & Hastie (2006), algorithm 4: each tree adds its leaves' log shares.

    The paper's scores are K - 1 times these, which are such that their softmax is a probability.
    """

    def _leaf_values(self, grown: Grown, weights: Floats) -> Floats:
        logs = np.log(np.maximum(self._class_shares(grown, weights), EPSILON))
        return logs - logs.mean(axis=1, keepdims=True)

    def _say(self, error: float) -> float | None:
        return self.settings.rate

    def _log_factors(self, values: Floats, say: float) -> Floats:
        return -say * values[np.arange(len(values)), self.y.astype(np.intp)]


class R2(AdaBooster):
    """Drucker (1997): errors are measured against the largest, and the median tree predicts."""

    form: ClassVar[dict[str, Any]] = {"combine": "weighted_median"}

    def __init__(self, *arguments: Any, loss: str) -> None:
        self.loss = loss
        super().__init__(*arguments, n_classes=0)

    def _leaf_values(self, grown: Grown, weights: Floats) -> Floats:
        return self.grower.newton_values(grown)

    def _losses(self, values: Floats) -> Floats:
        errors = np.abs(values[:, 0] - self.y) * (self.weights > 0)
        if errors.max() <= 4 * EPSILON * np.abs(self.y).max():  # the rounding of a leaf's mean
            return np.zeros(len(errors))
        shares = errors / errors.max()
        return {"linear": shares, "square": shares**2, "exponential": -np.expm1(-shares)}[self.loss]

    def _error(self, values: Floats) -> float:
        return float(np.average(self._losses(values), weights=self.weights))

    def _say(self, error: float) -> float | None:
        if error <= 0:
            return 1.0
        if error >= 0.5:
            return None if self.trees else 0.0  # a first tree is kept, since a model needs one
        return self.settings.rate * math.log((1 - error) / error)

    def _log_factors(self, values: Floats, say: float) -> Floats:
        return -say * (1 - self._losses(values))
