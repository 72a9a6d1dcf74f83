"""The estimators: scikit-learn's interface over the boosters.

They turn a user's table into a matrix and labels, run a booster's rounds, and predict from the
`Ensemble` that it leaves.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from os import PathLike
from typing import Any, ClassVar, Literal, Protocol, Self, TypeVar

import joblib
import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import GroupShuffleSplit, train_test_split
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, _check_y, check_is_fitted, validate_data

from reference_impl.adaboost import R2, AdaBooster, Samme, SammeReal, cart_settings
from reference_impl.arrays import Floats, Integers, Matrix, column_of
from reference_impl.binning import TrainingSet
from reference_impl.boosting import Booster
from reference_impl.conventions import Convention, convention_of
from reference_impl.dart import DartBooster
from reference_impl.early_stopping import EvalSet
from reference_impl.jit import threads
from reference_impl.linear import LinearBooster
from reference_impl.losses import LOSSES, REGRESSION_LINKS, Labels
from reference_impl.model import Ensemble, Importance, inverse_link
from reference_impl.ordered_boosting import OrderedBooster
from reference_impl.parameters import (
    ADABOOST_CONSTRAINTS,
    BOOSTING_CONSTRAINTS,
    RANKING_CONSTRAINTS,
    AdaBoostParameters,
    BoostingParameters,
    RankingParameters,
    Settings,
    one_of,
)


@dataclass(frozen=True)
class Columns:
    """Which features are categorical and, for those of a DataFrame, the level behind each code."""

    categorical: tuple[int, ...] = ()
    levels: dict[int, pd.Index] = field(default_factory=dict)

    @classmethod
    def learn(cls, X: Any, listed: Sequence[int | str] | None) -> "Columns":
        """The listed features, and a DataFrame's columns of categories or text."""
        listed = [] if listed is None else list(listed)
        if not isinstance(X, pd.DataFrame):
            n_features = np.shape(X)[-1] if listed else 0
            return cls(tuple(sorted({_position(each, [], n_features) for each in listed})))
        positions = {_position(each, list(X.columns), X.shape[1]) for each in listed}
        positions |= {each for each in range(X.shape[1]) if _holds_categories(X.iloc[:, each])}
        levels = {feature: _levels_of(X.iloc[:, feature]) for feature in sorted(positions)}
        return cls(tuple(levels), levels)

    def matrix(self, X: Any, estimator: Any) -> Matrix:
        """X in float32 or float64. A level is coded by its value, and an unknown one is missing."""
        if self.levels or isinstance(X, pd.DataFrame):
            X = self._coded(X if isinstance(X, pd.DataFrame) else pd.DataFrame(X))
        matrix = check_array(
            X,
            accept_sparse=["csc", "csr"],
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
        return sparse.csc_array(matrix) if sparse.issparse(matrix) else matrix

    def check_codes(self, X: Matrix) -> None:
        """Refuse a listed feature that does not hold codes: it was probably listed by mistake."""
        for feature in set(self.categorical) - set(self.levels):
            codes = column_of(X, feature)
            is_wrong = (codes < 0) | (np.floor(codes) < codes) | np.isinf(codes)
            if is_wrong.any():
                raise ValueError(
                    f"categorical_features lists feature {feature}, which holds "
                    f"{codes[is_wrong][0]}; categories must be whole numbers from 0, or NaN."
                )

    def _coded(self, X: pd.DataFrame) -> pd.DataFrame:
        coded = X.copy(deep=False)
        for feature, dtype in enumerate(X.dtypes):
            if feature in self.levels:
                codes = _codes_of(X.iloc[:, feature], self.levels[feature])
                coded.isetitem(feature, np.where(codes < 0, np.nan, codes).astype(np.float32))
            elif dtype.kind not in "biuf":
                if dtype.kind in "mM" or _holds_categories(X.iloc[:, feature]):
                    raise ValueError(
                        f"Column {X.columns[feature]!r} must hold numbers; it is {dtype}."
                    )
                coded.isetitem(feature, pd.to_numeric(X.iloc[:, feature]))
        return coded


def _position(feature: int | str, names: list[Any], n_features: int) -> int:
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    is_position = isinstance(feature, Integral) and not isinstance(feature, bool)
    if is_position and 0 <= int(feature) < n_features:
        return int(feature)
    raise ValueError(
        f"categorical_features lists {feature!r}, which is neither a column's name nor a position "
        f"from 0 to {n_features - 1}."
    )


def _holds_categories(column: pd.Series) -> bool:
    if column.dtype.kind in "biufmM":
        return False
    kind = pd.api.types.infer_dtype(column)
    return kind in ("categorical", "string", "mixed", "mixed-integer")


def _levels_of(column: pd.Series) -> pd.Index:
    """Those that occur, sorted, so that the model does not depend on how a dtype lists them."""
    return pd.Index(sorted(column.dropna().unique().tolist(), key=_sort_key), dtype=object)


def _sort_key(level: Any) -> tuple[bool, Any]:
    is_number = isinstance(level, int | float)
    return not is_number, level if is_number else str(level)


def _codes_of(column: pd.Series, levels: pd.Index) -> Any:
    column_codes, column_levels = pd.factorize(column)
    return np.append(levels.get_indexer(pd.Index(column_levels.tolist(), dtype=object)), -1)[
        column_codes
    ]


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

    def booster_for(self, X: Any, y: Any, sample_weight: Any = None, **by_row: Any) -> Rounds:
        """The state of a fit before its first round, to be stepped by hand.

        `by_row` is the `offset` and the `query` of `fit`.
        """
        earlier = self._earlier()
        return self._booster(*self._read(X, y, sample_weight, earlier, **by_row), earlier)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON. `reference_impl.load` reads it back."""
        from reference_impl import model_file  # which imports the estimators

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
        self, X: Any, y: Any, weights: Any, earlier: Ensemble | None, **by_row: Any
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
        labels = self._labels(matrix, y, weights, reset=earlier is None, **by_row)
        convention = self.convention_
        keeps_all = convention.keeps_weightless_rows or convention.draws_weightless_rows
        if labels.weights is None or labels.weights.all() or keeps_all:
            return matrix, labels
        rows = np.flatnonzero(labels.weights)
        return matrix[rows], labels[rows]

    def _matrix(self, X: Any, reset: bool = False) -> Matrix:
        if isinstance(X, pd.DataFrame):  # its names are checked before its columns are coded
            X = validate_data(self, X, reset=reset, skip_check_array=True)
            return self._columns.matrix(X, self)
        matrix = self._columns.matrix(X, self)
        return validate_data(self, matrix, reset=reset, skip_check_array=True)

    def _labels(
        self,
        X: Matrix,
        y: Any,
        weights: Any,
        offset: Any = None,
        query: Any = None,
        reset: bool = False,
    ) -> Labels:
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
        targets = self._targets(y, reset)
        offsets = None if offset is None else _offsets(offset, len(y))
        return Labels(targets, weights, offsets, None if query is None else _queries(query, len(y)))

    def _targets(self, y: Any, reset: bool) -> Floats:
        return y.astype(np.float64, copy=False)

    @property
    def _n_threads(self) -> int:
        n_jobs = -1 if self.n_jobs is None else int(self.n_jobs)
        return n_jobs if n_jobs > 0 else max(1, _n_cores() + 1 + n_jobs)

    def _raw(self, X: Any, offset: Any) -> Floats:
        check_is_fitted(self)
        return _plus(self.ensemble_.predict_raw(self._matrix(X), self._n_threads), offset)

    def _staged_raw(self, X: Any, offset: Any) -> Iterator[Floats]:
        check_is_fitted(self)
        return (_plus(raw, offset) for raw in self.ensemble_.staged_raw(self._matrix(X)))


def _offsets(offset: Any, n_rows: int) -> Floats:
    offsets = check_array(offset, ensure_2d=False, dtype=np.float64, input_name="offset")
    if len(offsets) != n_rows:
        raise ValueError(f"offset has {len(offsets):,} rows; X has {n_rows:,}.")
    return offsets.reshape(n_rows, -1)


def _check_width(offsets: Floats, n_outputs: int) -> None:
    if offsets.shape[1] != n_outputs:
        raise ValueError(
            f"offset needs a column for each raw score, which is {n_outputs}; "
            f"it has {offsets.shape[1]}."
        )


def _plus(raw: Floats, offset: Any) -> Floats:
    if offset is None:
        return raw
    _check_width(offsets := _offsets(offset, len(raw)), raw.shape[1])
    return raw + offsets


def _queries(query: Any, n_rows: int) -> Integers:
    if np.shape(query) != (n_rows,):
        raise ValueError(
            f"query must hold one id for each of {n_rows:,} rows; its shape is {np.shape(query)}. "
            "From the sizes of groups, make it by np.repeat(np.arange(len(sizes)), sizes)."
        )
    codes, _ = pd.factorize(pd.Series(query), sort=True)
    if codes.min() < 0:
        raise ValueError(f"query is missing in row {codes.argmin()}; drop the row, or name one.")
    return codes


class NumberPredictor(Estimator):
    """Predicts a number. An `offset` is added to the raw score, so before a log link."""

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The prediction for each row."""
        return self._means(self._raw(X, offset))

    def staged_predict(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        """The predictions after each round."""
        return map(self._means, self._staged_raw(X, offset))

    def _means(self, raw: Floats) -> Floats:
        return inverse_link(self.ensemble_.link, raw)[:, 0]


class Regressor(RegressorMixin, NumberPredictor):
    """Predicts the target itself."""


class Classifier(ClassifierMixin, Estimator):
    """Predicts one of `classes_`. An `offset` is added to the raw scores."""

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """Raw scores: one a class, or that of the second of two classes against the first."""
        return _decisions(self._raw(X, offset))

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """The probability of each class."""
        return self._probabilities(self._raw(X, offset))

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The likeliest class."""
        return self._likeliest_class(self._raw(X, offset))

    def staged_decision_function(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        """The raw scores after each round."""
        return map(_decisions, self._staged_raw(X, offset))

    def staged_predict_proba(self, X: Any, offset: Any = None) -> Iterator[Floats]:
        """The probabilities after each round."""
        return map(self._probabilities, self._staged_raw(X, offset))

    def staged_predict(self, X: Any, offset: Any = None) -> Iterator[Any]:
        """The classes after each round."""
        return map(self._likeliest_class, self._staged_raw(X, offset))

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

    def _likeliest_class(self, raw: Floats) -> Any:
        if raw.shape[1] > 1:
            return self.classes_[raw.argmax(axis=1)]
        return self.classes_[(raw[:, 0] > 0).astype(int)]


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


BOOSTERS: dict[str, Callable[..., Booster | LinearBooster]] = {
    "trees": Booster,
    "dart": DartBooster,
    "linear": LinearBooster,
}
LARGEST_LOG_OFFSET = 80.0  # a little further, its exponential overflows float32
REGRESSION_LOSSES = [name for name, loss in LOSSES.items() if loss.link in REGRESSION_LINKS]
CLASSIFICATION_LOSSES = [name for name in LOSSES if name not in REGRESSION_LOSSES]

Class = TypeVar("Class", bound=type)


def documented_by(parameters: type) -> Callable[[Class], Class]:
    """Put the entries of a class of shared parameters where an estimator's docstring marks it."""

    def document(estimator: Class) -> Class:
        entries = inspect.cleandoc(parameters.__doc__ or "").partition("----------\n")[2]
        docstring = inspect.cleandoc(estimator.__doc__ or "")
        estimator.__doc__ = docstring.replace("{shared parameters}", entries)
        return estimator

    return document


class _Boosting(BoostingParameters, Estimator):
    _eval_set_items: ClassVar[tuple[str, ...]] = ("X", "y", "sample_weight", "offset")

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None, offset: Any = None
    ) -> Self:
        """Fit `n_estimators` rounds, or until the held-out loss has stopped falling.

        `offset` is a known part of each row's raw score, such as the log of its exposure. The
        model does not keep it, so `predict` takes that of the new rows.

        `eval_set` is `(X, y, sample_weight, offset)`, or its first two or three. Its loss after
        each round is kept in `validation_loss_`. Without it, early stopping holds out
        `validation_fraction` of X.
        """
        return self._fit(X, y, sample_weight, eval_set, offset=offset)

    def _fit(self, X: Any, y: Any, weights: Any, eval_set: Any, **by_row: Any) -> Self:
        earlier = self._earlier()
        X, labels = self._read(X, y, weights, earlier, **by_row)
        X, labels, held_out = self._hold_out(X, labels, eval_set)
        n_threads, validation = self._n_threads, None
        with threads(n_threads):
            booster = self._booster(X, labels, earlier)
            if held_out:
                loss = booster.settings.loss
                validation = EvalSet(*held_out, loss, self.eval_metric, booster.ensemble())
            for _ in range(earlier.n_rounds if earlier else 0, self.n_estimators):
                booster.accept(booster.propose())  # type: ignore[arg-type]
                if validation:
                    validation.evaluate(booster.ensemble(), n_threads)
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
        settings.loss.check_labels(labels.y)
        if labels.offsets is not None:
            _check_width(labels.offsets, settings.loss.n_outputs)
            largest = np.abs(labels.offsets).max()
            if settings.loss.link == "log" and largest > LARGEST_LOG_OFFSET:
                raise ValueError(
                    f"offset is added to the log of the mean, where {largest:g} is out of range. "
                    "For an exposure, pass offset=np.log(exposure)."
                )
        if earlier is not None:
            self._check_warm_start(earlier, settings)
        kind = OrderedBooster if self.ordered_boosting else BOOSTERS[self.booster]
        return kind(settings, TrainingSet(X, labels, self._columns.categorical, earlier))

    def _check_warm_start(self, earlier: Ensemble, settings: Settings) -> None:
        is_linear = self.booster == "linear"
        changed = {
            "booster": bool(earlier.coefficients) != is_linear,
            "loss": earlier.link != settings.loss.link,
            "zero_as_missing": earlier.view.zero_as_missing != self.zero_as_missing,
            "convention": earlier.view.dtype != settings.convention.feature_dtype
            or (not is_linear and earlier.trees_per_round != len(settings.loss.outputs_by_tree)),
        }
        for name in filter(changed.get, changed):
            raise ValueError(f"warm_start cannot go on from a model with another {name}.")

    def _hold_out(
        self, X: Matrix, labels: Labels, eval_set: Any
    ) -> tuple[Matrix, Labels, tuple[Matrix, Labels] | None]:
        """The rows to train on, and the held-out ones."""
        if eval_set is not None:
            return X, labels, self._read_eval_set(eval_set, labels)
        if self.early_stopping_rounds is None:
            if self.eval_metric is not None:
                raise ValueError("eval_metric needs an eval_set or early_stopping_rounds.")
            return X, labels, None
        kept, held = self._split_rows(labels)
        return X[kept], labels[kept], (X[held], labels[held])

    def _read_eval_set(self, eval_set: Any, training: Labels) -> tuple[Matrix, Labels]:
        if isinstance(eval_set, list) and len(eval_set) == 1:  # as XGBoost and LightGBM take it
            eval_set = eval_set[0]
        names = self._eval_set_items
        form = f"({', '.join(names)})"
        is_whole = isinstance(eval_set, tuple | list) and 2 <= len(eval_set) <= len(names)
        if not is_whole or isinstance(eval_set[0], tuple):
            raise ValueError(f"eval_set must be one (X, y), or a longer part of {form}.")
        items = dict(zip(names, eval_set, strict=False))
        for name, trained_with in ("offset", training.offsets), ("query", training.queries):
            if (items.get(name) is None) != (trained_with is None):
                raise ValueError(f"Give {name} both to fit and in eval_set, which is {form}.")
        X = self._matrix(items.pop("X"))
        labels = self._labels(X, items.pop("y"), items.pop("sample_weight", None), **items)
        if labels.offsets is not None and training.offsets is not None:
            _check_width(labels.offsets, training.offsets.shape[1])
        return X, labels

    def _split_rows(self, labels: Labels) -> tuple[Integers, Integers]:
        """The same split at every fit, so that a warm start never trains on its held-out rows."""
        rows = np.arange(len(labels.y))
        how = {"test_size": self.validation_fraction, "random_state": self._seed or 0}
        try:
            if labels.queries is not None:
                kept, held = next(GroupShuffleSplit(1, **how).split(rows, groups=labels.queries))
            else:
                classes = labels.y if hasattr(self, "classes_") else None
                kept, held = train_test_split(rows, stratify=classes, **how)
        except ValueError as error:
            raise ValueError(f"validation_fraction cannot be held out: {error}") from error
        return np.sort(kept), np.sort(held)


@documented_by(BoostingParameters)
class BoostingRegressor(_Boosting, Regressor):
    """Gradient boosting for a numeric target.

    Parameters
    ----------
    loss : str, callable or None, default=None
        The loss to minimise: 'squared', 'absolute', 'huber', 'pseudo_huber' or 'quantile'; or,
        with a log link, 'poisson', 'gamma' or 'tweedie'. None is 'squared'. A callable
        `loss(y, raw_scores)` returns the gradients and the hessians.
    {shared parameters}
    """

    _parameter_constraints: ClassVar = BOOSTING_CONSTRAINTS | {
        "loss": [one_of(*REGRESSION_LOSSES), callable, None]
    }


@documented_by(BoostingParameters)
class BoostingClassifier(_Boosting, Classifier):
    """Gradient boosting for classes.

    Parameters
    ----------
    loss : {'logistic', 'exponential', 'softmax'}, callable or None, default=None
        The loss to minimise. None is 'logistic' for two classes, and 'softmax' for more. A
        callable `loss(class_indices, raw_scores)` returns the gradients and the hessians.
    {shared parameters}
    """

    _parameter_constraints: ClassVar = BOOSTING_CONSTRAINTS | {
        "loss": [one_of(*CLASSIFICATION_LOSSES), callable, None]
    }


@documented_by(BoostingParameters)
class BoostingRanker(RankingParameters, _Boosting, NumberPredictor):
    """Gradient boosting for the order of the rows within each query. It predicts scores.

    Parameters
    ----------
    loss : {'lambdarank', 'pairwise'} or None, default=None
        Whether a pair of rows counts by the change in NDCG if they changed places, or all pairs
        alike. None is 'lambdarank'.
    truncation_level : int, default=30
        A pair counts only if one of its rows is among this many of the highest scores. It is
        also the cut-off of the NDCG that weighs pairs, and that early stopping follows.
    label_gain : array-like of float or None, default=None
        The gain of each label from 0 up. None is 2 ** label - 1.
    normalize_pairs : bool, default=True
        Whether a pair's weight is divided by the distance of its scores, plus 0.01.
    normalize_queries : bool, default=True
        Whether a query's derivatives are scaled so that their total T becomes log2(1 + T).
    {shared parameters}
    """

    _parameter_constraints: ClassVar = RANKING_CONSTRAINTS
    _eval_set_items = ("X", "y", "sample_weight", "query", "offset")

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        eval_set: Any = None,
        offset: Any = None,
        query: Any = None,
    ) -> Self:
        """Fit `n_estimators` rounds, or until the held-out NDCG has stopped rising.

        `y` is each row's relevance, from 0. `query` is one id a row, and a query's rows need not
        be together. Rows of equal score are ranked in the order given.

        `eval_set` is `(X, y, sample_weight, query)`, and then its offset if `fit` has one.
        Without it, early stopping holds out `validation_fraction` of the queries.
        """
        if query is None:
            raise ValueError("A ranker needs each row's query: fit(X, y, query=ids).")
        return self._fit(X, y, sample_weight, eval_set, offset=offset, query=query)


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
        """Each tree's weight in the vote."""
        return np.array([tree.weight for tree in self.ensemble_.trees[: self.n_estimators_]])

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of a tree's gain, averaged over the trees by their weights."""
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
        return self._of_algorithm(
            settings, TrainingSet(X, labels, self._columns.categorical, earlier)
        )

    @abstractmethod
    def _of_algorithm(self, settings: Settings, data: TrainingSet) -> AdaBooster:
        """The booster that the parameters name."""


@documented_by(AdaBoostParameters)
@dataclass(repr=False, eq=False, kw_only=True)
class AdaBoostClassifier(_AdaBoost, Classifier):
    """AdaBoost for classes, over CART trees.

    Parameters
    ----------
    algorithm : {'SAMME', 'SAMME.R'}, default='SAMME'
        Whether a tree votes for one class, or adds the logarithms of its leaf's class shares.
    max_depth : int or None, default=1
        The most splits on a path from root to leaf. None is no limit.
    {shared parameters}
    """

    algorithm: Literal["SAMME", "SAMME.R"] = "SAMME"

    _parameter_constraints: ClassVar = ADABOOST_CONSTRAINTS | {
        "algorithm": [one_of("SAMME", "SAMME.R")]
    }

    def _of_algorithm(self, settings: Settings, data: TrainingSet) -> AdaBooster:
        kind = Samme if self.algorithm == "SAMME" else SammeReal
        return kind(settings, data, n_classes=len(self.classes_))


@documented_by(AdaBoostParameters)
@dataclass(repr=False, eq=False, kw_only=True)
class AdaBoostRegressor(_AdaBoost, Regressor):
    """AdaBoost.R2, which predicts the weighted median of its CART trees.

    Parameters
    ----------
    loss : {'linear', 'square', 'exponential'}, default='linear'
        How a row's error, as a share of the largest, turns into the loss that reweights it.
    max_depth : int or None, default=3
        The most splits on a path from root to leaf. None is no limit.
    {shared parameters}
    """

    max_depth: int | None = 3
    loss: Literal["linear", "square", "exponential"] = "linear"

    _parameter_constraints: ClassVar = ADABOOST_CONSTRAINTS | {
        "loss": [one_of("linear", "square", "exponential")]
    }

    def _of_algorithm(self, settings: Settings, data: TrainingSet) -> AdaBooster:
        return R2(settings, data, loss=self.loss)
