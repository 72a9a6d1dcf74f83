"""The two AdaBoost estimators."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from reference_impl.adaboost import R2, AdaBooster, Samme, SammeReal, cart_settings
from reference_impl.arrays import Floats, Matrix
from reference_impl.ensemble import Ensemble
from reference_impl.estimators.base import Classifier, Estimator, Regressor
from reference_impl.estimators.constraints import ADABOOST, one_of
from reference_impl.kernels.jit import threads
from reference_impl.parameters import AdaBoostParameters
from reference_impl.training_set import Labels


class _AdaBoost(AdaBoostParameters, Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit `n_estimators` trees, or until one is perfect or no better than chance."""
        earlier = self._earlier()
        with threads(self._n_threads):
            booster = self._booster(*self._read(X, y, sample_weight, earlier), earlier)
            while len(booster.trees) < self.n_estimators and not booster.is_finished:
                booster.accept(booster.propose())
        self.ensemble_ = booster.ensemble()
        self.estimator_errors_ = np.array(booster.errors)
        return self

    @property
    def estimator_weights_(self) -> Floats:
        """Each tree's say in the vote."""
        return np.array([tree.weight for tree in self.ensemble_.trees[: self.n_estimators_]])

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of a tree's gain, averaged over the trees by their say."""
        weights = self.estimator_weights_
        gains = [
            replace(self.ensemble_, trees=(tree,)).importances() for tree in self.ensemble_.trees
        ]
        totals = weights @ [each / (each.sum() or 1.0) for each in gains]
        return totals / (totals.sum() or 1.0)

    def _booster(self, X: Matrix, labels: Labels, earlier: Ensemble | None) -> AdaBooster:
        if isinstance(self.max_features, int) and self.max_features > X.shape[1]:
            raise ValueError(f"max_features is {self.max_features}; X has {X.shape[1]} features.")
        n_classes = len(getattr(self, "classes_", ()))
        settings = cart_settings(self, X.shape[1], n_classes, self._n_threads, self._seed)
        return self._of_algorithm(settings, X, labels, self._columns.categorical, earlier)

    @abstractmethod
    def _of_algorithm(self, *arguments: Any) -> AdaBooster:
        """The booster that the parameters name."""


@dataclass(repr=False, eq=False, kw_only=True)
class AdaBoostClassifier(_AdaBoost, Classifier):
    """SAMME, whose trees vote, or SAMME.R, whose trees add their leaves' log shares."""

    algorithm: Literal["SAMME", "SAMME.R"] = "SAMME"

    _parameter_constraints: ClassVar = ADABOOST | {"algorithm": [one_of("SAMME", "SAMME.R")]}

    def _of_algorithm(self, *arguments: Any) -> AdaBooster:
        kind = Samme if self.algorithm == "SAMME" else SammeReal
        return kind(*arguments, n_classes=len(self.classes_))


@dataclass(repr=False, eq=False, kw_only=True)
class AdaBoostRegressor(_AdaBoost, Regressor):
    """AdaBoost.R2, which predicts the weighted median of its trees."""

    max_depth: int | None = 3
    loss: Literal["linear", "square", "exponential"] = "linear"

    _parameter_constraints: ClassVar = ADABOOST | {
        "loss": [one_of("linear", "square", "exponential")]
    }

    def _of_algorithm(self, *arguments: Any) -> AdaBooster:
        return R2(*arguments, loss=self.loss)
