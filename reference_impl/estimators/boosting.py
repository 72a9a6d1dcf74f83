"""The two gradient boosting estimators."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import train_test_split

from reference_impl.arrays import Integers, Matrix
from reference_impl.booster import Booster
from reference_impl.early_stopping import Validation
from reference_impl.ensemble import Ensemble
from reference_impl.estimators.base import Classifier, Estimator, Regressor
from reference_impl.estimators.constraints import BOOSTING, one_of
from reference_impl.kernels.jit import threads
from reference_impl.linear import LinearBooster
from reference_impl.parameters import BoostingParameters
from reference_impl.settings import CLASSIFICATION_LOSSES, REGRESSION_LOSSES, Settings
from reference_impl.training_set import Labels


class _Boosting(BoostingParameters, Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """Fit `n_estimators` rounds, or until the held-out loss has stopped falling.

        `eval_set` is `(X, y)` or `(X, y, sample_weight)`. Its loss after each round is kept in
        `validation_loss_`. Without it, early stopping holds out `validation_fraction` of X.
        """
        earlier = self._earlier()
        X, labels = self._read(X, y, sample_weight, earlier)
        X, labels, held_out = self._hold_out(X, labels, eval_set)
        n_threads, validation = self._n_threads, None
        with threads(n_threads):
            booster = self._booster(X, labels, earlier)
            if held_out:
                loss = booster.settings.loss
                validation = Validation(*held_out, loss, self.eval_metric, booster.ensemble())
            for _ in range(earlier.n_rounds if earlier else 0, self.n_estimators):
                booster.accept(booster.propose())  # type: ignore[arg-type]
                if validation:
                    validation.follow(booster.ensemble(), n_threads)
                    if validation.rounds_since_best == self.early_stopping_rounds:
                        break
        goes_back = self.keep_best and self.early_stopping_rounds is not None
        self.ensemble_ = validation.best if validation and goes_back else booster.ensemble()
        self.validation_loss_ = np.array(validation.curve if validation else [])
        self.oob_improvement_ = np.array(booster.oob_improvement[: self.ensemble_.n_rounds])
        return self

    def _booster(
        self, X: Matrix, labels: Labels, earlier: Ensemble | None
    ) -> Booster | LinearBooster:
        settings = Settings(self, len(getattr(self, "classes_", ())), self._n_threads, self._seed)
        if self.loss == "poisson" and not (labels.y.min() >= 0 and labels.y.any()):
            raise ValueError("loss='poisson' needs a y that is never negative, and not all zero.")
        if earlier is not None:
            self._check_goes_on(earlier, settings)
        kind = LinearBooster if self.booster == "linear" else Booster
        return kind(settings, X, labels, self._columns.categorical, earlier)

    def _check_goes_on(self, earlier: Ensemble, settings: Settings) -> None:
        is_linear = self.booster == "linear"
        changed = {
            "booster": bool(earlier.coefficients) != is_linear,
            "loss": earlier.link != settings.loss.link,
            "zero_as_missing": earlier.view.zero_as_missing != self.zero_as_missing,
            "convention": earlier.view.dtype != settings.convention.feature_dtype
            or (not is_linear and earlier.trees_per_round != len(settings.outputs_by_tree)),
        }
        for name in filter(changed.get, changed):
            raise ValueError(f"warm_start cannot go on from a model with another {name}.")

    def _hold_out(
        self, X: Matrix, labels: Labels, eval_set: Any
    ) -> tuple[Matrix, Labels, tuple[Matrix, Labels] | None]:
        """The rows to train on, and those to follow the loss on."""
        if eval_set is not None:
            if isinstance(eval_set, list) and len(eval_set) == 1:  # as XGBoost and LightGBM take it
                eval_set = eval_set[0]
            is_pair = isinstance(eval_set, tuple | list) and len(eval_set) in (2, 3)
            if not is_pair or isinstance(eval_set[0], tuple):
                raise ValueError("eval_set must be one (X, y) or (X, y, sample_weight).")
            features, y, weights = (*eval_set, None)[:3]
            features = self._matrix(features)
            return X, labels, (features, self._labels(features, y, weights))
        if self.early_stopping_rounds is None:
            if self.eval_metric is not None:
                raise ValueError("eval_metric needs an eval_set or early_stopping_rounds.")
            return X, labels, None
        kept, held = self._split_rows(labels)
        return X[kept], labels[kept], (X[held], labels[held])

    def _split_rows(self, labels: Labels) -> tuple[Integers, Integers]:
        """The same split at every fit, so that a warm start never trains on its held-out rows."""
        try:
            kept, held = train_test_split(
                np.arange(len(labels.y)),
                test_size=self.validation_fraction,
                stratify=labels.y if hasattr(self, "classes_") else None,
                random_state=self._seed or 0,
            )
        except ValueError as error:
            raise ValueError(f"validation_fraction cannot be held out: {error}") from error
        return np.sort(kept), np.sort(held)


class BoostingRegressor(_Boosting, Regressor):
    """Gradient boosting for a numeric target. `BoostingParameters` lists the parameters."""

    _parameter_constraints: ClassVar = BOOSTING | {
        "loss": [one_of(*REGRESSION_LOSSES), callable, None]
    }


class BoostingClassifier(_Boosting, Classifier):
    """Gradient boosting for classes. `BoostingParameters` lists the parameters."""

    _parameter_constraints: ClassVar = BOOSTING | {
        "loss": [one_of(*CLASSIFICATION_LOSSES), callable, None]
    }
