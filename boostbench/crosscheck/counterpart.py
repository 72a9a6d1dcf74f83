"""The reference estimator that stands for a library's estimator."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from packaging.version import Version

from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError, get_adapter
from boostbench.libraries.importers import ImportedModel, import_model, is_fitted
from reference_impl import BoostingClassifier, BoostingRegressor
from reference_impl.conventions import convention_of
from reference_impl.estimators import Columns

_ROUNDS = ("n_estimators", "max_iter", "iterations", "num_boost_round", "num_trees")
_PROBE_SHAPE = (200, 4)
_OTHER_START = "before 3.2, XGBoost finds the first score by another rule; set base_score"
# CatBoost chooses these from the data, unless they are set.
_CHOSEN_BY_CATBOOST = {
    "CatBoostRegressor": ("learning_rate",),
    "CatBoostClassifier": ("learning_rate", "leaf_estimation_iterations"),
}


def reference_for(estimator: Any) -> Any:
    """An unfitted reference estimator that should build the same model as a library's.

    That one may be fitted or not. Raises ValueError, with the reasons, where the reference cannot
    follow it, as with XGBoost's sampling.
    """
    try:
        imported = import_model(estimator) if is_fitted(estimator) else _probe(estimator)
        if imported.unsupported:
            raise UnsupportedError("; ".join(imported.unsupported))
    except UnsupportedError as error:
        raise InputError(f"the reference cannot build this model: {error}") from error
    if imported.missing:
        raise InputError(f"this model does not keep {', '.join(imported.missing)}")
    if imported.taken:
        raise InputError(_OTHER_START)
    reference = imported.estimator
    if _library_cuts(reference) or _starts_from_mean(reference):
        kind = ClassifierWithLibraryInputs if imported.n_classes else RegressorWithLibraryInputs
        return kind(**reference.get_params())
    return reference


class _WithLibraryInputs:
    """Its fit first takes from the data what the library would, and the reference would not."""

    bin_edges: Any

    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Any:
        stated = self.get_params()
        if quantile_cuts := _library_cuts(self):
            columns = Columns.learn(X, self.categorical_features)
            matrix = columns.matrix(X, self)
            matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            self.bin_edges = quantile_cuts(
                matrix, sample_weight, columns.categorical, self.max_bins
            )
        if _starts_from_mean(self):
            self.start_score = np.average(np.float32(y).astype(float), weights=sample_weight).item()
        try:
            return super().fit(X, y, sample_weight, eval_set)  # type: ignore[misc]
        finally:
            self.set_params(**stated)


class RegressorWithLibraryInputs(_WithLibraryInputs, BoostingRegressor):
    """A BoostingRegressor that takes a library's cuts, or LightGBM's start for Huber's loss."""


class ClassifierWithLibraryInputs(_WithLibraryInputs, BoostingClassifier):
    """A BoostingClassifier that takes a library's cuts."""


def _library_cuts(reference: Any) -> Callable[..., Any] | None:
    """How to get the library's bin edges, where the reference would not find the same."""
    library = convention_of(reference.convention).name
    if getattr(reference, "bin_edges", None) is not None:  # AdaBoost has no bins
        return None
    if library == "xgboost" and reference.split_method == "histogram":
        from boostbench.libraries.importers.xgboost import quantile_cuts

        return quantile_cuts
    if library == "sklearn-hist":
        from boostbench.libraries.importers import sklearn_hist

        return sklearn_hist.quantile_cuts if sklearn_hist.HAS_OTHER_CUTS else None
    return None


def _starts_from_mean(reference: Any) -> bool:
    is_lightgbm = convention_of(reference.convention).name == "lightgbm"
    return is_lightgbm and reference.loss == "huber" and reference.start_score is None


def _is_early_xgboost() -> bool:
    return Version(get_adapter("xgboost").version()).release < (3, 2)


def _probe(estimator: Any) -> ImportedModel:
    """A library tells the parameters in force only after a fit, so a copy fits a few rows."""
    stated = {name: value for name, value in estimator.get_params().items() if value is not None}
    for name in _CHOSEN_BY_CATBOOST.get(type(estimator).__name__, ()):
        if name not in stated:
            raise InputError(
                f"CatBoost chooses {name} from the data; set it, or fit the model first"
            )
    copy, passed_on = deepcopy(estimator), {}
    if not isinstance(listed := stated.get("categorical_features", ""), str):
        copy.set_params(categorical_features=None)
        is_mask = np.asarray(listed).dtype == bool
        passed_on["categorical_features"] = np.flatnonzero(listed).tolist() if is_mask else listed

    objective = str(stated.get("objective") or stated.get("loss_function")).lower()
    n_classes = stated.get("num_class", 3 if "multi" in objective else 2)
    X = np.random.default_rng(0).random(_PROBE_SHAPE)
    try:
        copy.fit(X, (n_classes * X[:, 0] * X[:, 1] ** 0.1).astype(int))
    except Exception as error:  # each library raises its own kinds
        cause = "".join(str(error).strip().splitlines()[:1])
        raise InputError(f"fit the model first; its settings need your data ({cause})") from error

    imported = import_model(copy)
    for name in stated.keys() & _ROUNDS:  # the copy may have run out of splits
        passed_on["n_estimators"] = stated[name]
    if getattr(imported.estimator, "loss", None) == "logistic":
        passed_on["loss"] = None  # the user's data may have more classes
        if imported.library == "xgboost" and "base_score" not in stated and _is_early_xgboost():
            raise InputError(_OTHER_START)
    return imported.with_parameters(**passed_on)
