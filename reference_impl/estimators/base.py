"""What all four estimators share: reading input, the loop over rounds, predicting and saving."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from os import PathLike
from typing import Any, Protocol

import joblib
import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, _check_y, check_is_fitted, validate_data

from reference_impl import model_file
from reference_impl.arrays import Floats, Matrix
from reference_impl.conventions import Convention, convention_of
from reference_impl.ensemble import Ensemble, Importance, inverse_link
from reference_impl.estimators.inputs import Columns
from reference_impl.training_set import Labels


class Rounds(Protocol):
    """A booster: one fit, a round at a time."""

    is_finished: bool

    def propose(self) -> Any:
        """Fit the next round."""

    def accept(self, proposal: Any, /) -> None:
        """Add a round to the model."""

    def ensemble(self) -> Ensemble:
        """The model so far."""


class Estimator(BaseEstimator, ABC):
    """After `fit`, the model is `ensemble_`, and `convention_` holds the rules that built it."""

    n_estimators: int
    convention: str | Convention | None
    categorical_features: Sequence[int | str] | None
    warm_start: bool
    n_jobs: int | None
    random_state: int | np.random.RandomState | None

    ensemble_: Ensemble
    convention_: Convention
    classes_: Any

    def booster_for(self, X: Any, y: Any, sample_weight: Any = None) -> Rounds:
        """The state of a fit before its first round, to be stepped by hand."""
        earlier = self._earlier()
        return self._booster(*self._read(X, y, sample_weight, earlier), earlier)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON. `reference_impl.load` reads it back."""
        check_is_fitted(self)
        model_file.save(self, path)

    def importances(self, kind: Importance = "gain") -> Floats:
        """Each feature's share of the splits' total gain, total cover or number."""
        check_is_fitted(self)
        if self.ensemble_.coefficients:
            raise AttributeError("The linear booster has no splits; see ensemble_.coefficients.")
        totals = self.ensemble_.importances(kind)
        return totals / (totals.sum() or 1.0)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the total gain."""
        return self.importances()

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model: fewer than asked for if the fit stopped early."""
        check_is_fitted(self)
        return self.ensemble_.n_rounds

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _booster(self, X: Matrix, labels: Labels, earlier: Ensemble | None) -> Rounds:
        """The booster of this estimator's parameters."""

    def _earlier(self) -> Ensemble | None:
        """The model to go on from, if any."""
        self._validate_params()
        if not (self.warm_start and hasattr(self, "ensemble_")):
            return None
        if self.n_estimators < self.ensemble_.n_rounds:
            raise ValueError(
                f"With warm_start, n_estimators counts all rounds, and must be at least the "
                f"{self.ensemble_.n_rounds} already fitted; got {self.n_estimators}."
            )
        return self.ensemble_

    def _read(
        self, X: Any, y: Any, weights: Any, earlier: Ensemble | None
    ) -> tuple[Matrix, Labels]:
        """The training rows. A fresh fit also learns the columns, the classes and its seed."""
        if earlier is None:
            if hasattr(self, "ensemble_"):  # if this fit fails, no model of other columns is left
                del self.ensemble_
            self._columns = Columns.learn(X, self.categorical_features)
            self._seed = _seed_of(self.random_state)
        self.convention_ = convention_of(self.convention)
        matrix = self._matrix(X, reset=earlier is None)
        self._columns.check_codes(matrix)
        labels = self._labels(matrix, y, weights, reset=earlier is None)
        rules = self.convention_
        keeps_all = rules.keeps_weightless_rows or rules.draws_weightless_rows
        if labels.weights is None or labels.weights.all() or keeps_all:
            return matrix, labels
        rows = np.flatnonzero(labels.weights)
        return matrix[rows], labels[rows]

    def _matrix(self, X: Any, reset: bool = False) -> Matrix:
        if isinstance(X, pd.DataFrame):  # its names are checked before its columns are coded
            return self._columns.matrix(
                validate_data(self, X, reset=reset, skip_check_array=True), self
            )
        matrix = self._columns.matrix(X, self)
        return validate_data(self, matrix, reset=reset, skip_check_array=True)

    def _labels(self, X: Matrix, y: Any, weights: Any, reset: bool = False) -> Labels:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = _check_y(y, y_numeric=not is_classifier(self), estimator=self)
        check_consistent_length(X, y)
        if weights is not None:
            weights = _check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)
            if not weights.any():
                raise ValueError("Every sample_weight is zero.")
        return Labels(self._targets(y, reset), weights)

    def _targets(self, y: Any, reset: bool) -> Floats:
        return y.astype(np.float64, copy=False)

    @property
    def _n_threads(self) -> int:
        n_jobs = -1 if self.n_jobs is None else int(self.n_jobs)
        return n_jobs if n_jobs > 0 else max(1, _n_cores() + 1 + n_jobs)

    def _raw(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.ensemble_.predict_raw(self._matrix(X), self._n_threads)

    def _staged_raw(self, X: Any) -> Iterator[Floats]:
        check_is_fitted(self)
        return self.ensemble_.staged_raw(self._matrix(X))


class Regressor(RegressorMixin, Estimator):
    """Predicts a number."""

    def predict(self, X: Any) -> Floats:
        """The prediction for each row."""
        return self._means(self._raw(X))

    def staged_predict(self, X: Any) -> Iterator[Floats]:
        """The predictions after each round."""
        return map(self._means, self._staged_raw(X))

    def _means(self, raw: Floats) -> Floats:
        return inverse_link(self.ensemble_.link, raw)[:, 0]


class Classifier(ClassifierMixin, Estimator):
    """Predicts one of `classes_`."""

    def decision_function(self, X: Any) -> Floats:
        """Raw scores: one a class, or that of the second of two classes against the first."""
        return _decisions(self._raw(X))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class."""
        return self._probabilities(self._raw(X))

    def predict(self, X: Any) -> Any:
        """The likeliest class."""
        return self._likeliest(self._raw(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """The raw scores after each round."""
        return map(_decisions, self._staged_raw(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """The probabilities after each round."""
        return map(self._probabilities, self._staged_raw(X))

    def staged_predict(self, X: Any) -> Iterator[Any]:
        """The classes after each round."""
        return map(self._likeliest, self._staged_raw(X))

    def _targets(self, y: Any, reset: bool) -> Floats:
        # Hashing finds the few distinct labels much sooner than sorting them all.
        codes, found = pd.factorize(y, use_na_sentinel=False)
        check_classification_targets(found if len(found) <= 20 else y)
        if reset:
            if len(found) < 2:
                raise ValueError("y has 1 class, and a classifier needs at least two.")
            self.classes_ = np.unique(found).astype(y.dtype)
        indices = pd.Index(self.classes_).get_indexer(found)
        if indices.min() < 0:
            unknown = found.tolist()[indices.argmin()]
            raise ValueError(f"y holds {unknown!r}, which is not among {self.classes_.tolist()}.")
        return indices.astype(np.float64)[codes]

    def _probabilities(self, raw: Floats) -> Floats:
        if raw.shape[1] > 1:
            return special.softmax(raw, axis=1)
        positive = inverse_link(self.ensemble_.link, raw)
        return np.hstack([1 - positive, positive])

    def _likeliest(self, raw: Floats) -> Any:
        return self.classes_[
            raw.argmax(axis=1) if raw.shape[1] > 1 else (raw[:, 0] > 0).astype(int)
        ]


def _decisions(raw: Floats) -> Floats:
    if raw.shape[1] == 2:
        return raw[:, 1] - raw[:, 0]
    return raw[:, 0] if raw.shape[1] == 1 else raw


def _seed_of(random_state: int | np.random.RandomState | None) -> int | None:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return None if random_state is None else int(random_state)


@cache
def _n_cores() -> int:
    """Those that this process may use, within a container's quota."""
    return int(joblib.cpu_count())
