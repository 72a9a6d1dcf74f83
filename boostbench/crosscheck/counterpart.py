"""The reference estimator that stands for a library's estimator."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from boostbench.errors import InputError, listed
from boostbench.libraries import LIBRARIES, UnsupportedError
from boostbench.libraries.importing import (
    ImportedModel,
    import_model,
    importer_of,
    is_fitted,
    library_of,
)
from reference_impl import BoostingClassifier, BoostingRanker, BoostingRegressor
from reference_impl.conventions import convention_of
from reference_impl.estimators import Columns

_ROUNDS = ("n_estimators", "max_iter", "iterations", "num_boost_round", "num_trees")
_PROBE_SHAPE = (200, 4)


def reference_for(estimator: Any) -> Any:
    """An unfitted reference estimator that should build the same model as a library's.

    That one may be fitted or not. Raises ValueError, with the reasons, where the reference cannot
    follow it, as with XGBoost's sampling.
    """
    try:
        imported = import_model(estimator) if is_fitted(estimator) else _probe(estimator)
        if imported.beyond_reference:
            raise UnsupportedError("; ".join(imported.beyond_reference))
        if imported.class_weights or imported.class_weight is not None:
            raise UnsupportedError("it has no class weights; give them as sample_weight")
        if imported.fitted_rows:
            raise UnsupportedError("early stopping held out random rows; turn it off")
    except UnsupportedError as error:
        raise InputError(f"the reference cannot build this model: {error}") from error
    if imported.missing:
        raise InputError(f"this model does not keep {', '.join(imported.missing)}")
    if imported.taken:
        raise InputError(f"the reference cannot work out {listed(imported.taken)}; set it")
    reference = imported.estimator
    if _data_parameters(reference):
        kinds = (ClassifierWithLibraryInputs, RankerWithLibraryInputs, RegressorWithLibraryInputs)
        kind = next(each for each in kinds if issubclass(each, type(reference)))
        return kind(**reference.get_params())
    return reference


class _WithLibraryInputs:
    """Its fit first takes from the data what the library would, and the reference would not."""

    def fit(self: Any, X: Any, y: Any, sample_weight: Any = None, *more: Any, **named: Any) -> Any:
        stated = self.get_params()
        if from_data := _data_parameters(self):
            columns = Columns.learn(X, self.categorical_features)
            matrix = columns.matrix(X, self)
            matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            query = named.get("query")
            self.set_params(**from_data(matrix, y, sample_weight, columns.categorical, query))
        try:
            return super().fit(X, y, sample_weight, *more, **named)  # type: ignore[misc]
        finally:
            self.set_params(**stated)


class RegressorWithLibraryInputs(_WithLibraryInputs, BoostingRegressor):
    """A BoostingRegressor that takes a library's cuts, or LightGBM's start for Huber's loss."""


class ClassifierWithLibraryInputs(_WithLibraryInputs, BoostingClassifier):
    """A BoostingClassifier that takes a library's cuts."""


class RankerWithLibraryInputs(_WithLibraryInputs, BoostingRanker):
    """A BoostingRanker that takes a library's cuts."""


def _data_parameters(reference: Any) -> Callable[..., dict[str, Any]] | None:
    """How to get what the library takes from the data, where the reference would find another."""
    library = convention_of(reference.convention).name
    if library not in LIBRARIES or getattr(reference, "bin_edges", True) is not None:
        return None
    return getattr(importer_of(library), "data_parameters", lambda _: None)(reference)


def _probe(estimator: Any) -> ImportedModel:
    """A library tells the parameters in force only after a fit, so a copy fits a few rows."""
    stated = {name: value for name, value in estimator.get_params().items() if value is not None}
    if check := getattr(importer_of(str(library_of(estimator))), "check_unfitted", None):
        check(estimator, stated)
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
    return imported.with_parameters(**passed_on)
