"""An importer restates a library's fitted model in the reference's terms.

Each importer module has two functions. `ensemble_of` converts the trees, and is cheap.
`import_model` adds the parameters, and whatever else a replay of the training needs.
"""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from boostbench.errors import InputError
from boostbench.libraries.importers.imported import ImportedModel
from reference_impl.model import Ensemble

__all__ = ["ImportedModel", "import_ensemble", "import_model", "is_fitted"]

# By the module that defines a model's class, or one of its bases.
_IMPORTERS = {
    "xgboost.": "xgboost",
    "lightgbm.": "lightgbm",
    "catboost.": "catboost",
    **{f"{__name__}.{name}.": name for name in ("xgboost", "lightgbm", "catboost")},  # their files
    "sklearn.ensemble._hist_gradient_boosting.": "sklearn_hist",
    "sklearn.ensemble._gb.": "sklearn_gb",
    "sklearn.ensemble._weight_boosting.": "sklearn_adaboost",
    "boostbench.libraries.r_gbm.": "r_gbm",
    "h2o.estimators.gbm.": "h2o",
    "reference_impl.": "reference",
}


def import_ensemble(fitted: Any) -> Ensemble:
    """The trees alone. Raises UnsupportedError for a model that an Ensemble cannot hold."""
    return _importer_of(fitted).ensemble_of(fitted)


def import_model(
    fitted: Any, X: Any = None, settings: Mapping[str, Any] | None = None
) -> ImportedModel:
    """A fitted model, with all that it tells of its own training.

    `X` supplies the labels of categories where the model has lost them: CatBoost keeps hashes, and
    without `X` its categories are taken to be whole codes. `settings` gives parameters that the
    model does not keep, under the library's names.
    """
    if not is_fitted(fitted):
        raise InputError(f"this {type(fitted).__name__} has not been fitted")
    return _importer_of(fitted).import_model(fitted, X, dict(settings or {}))


def is_fitted(model: Any) -> bool:
    """Whether one of the libraries' estimators holds a model. Raises InputError for all else."""
    _importer_of(model)
    if hasattr(model, "is_fitted"):  # CatBoost
        return bool(model.is_fitted())
    if hasattr(model, "model_id"):  # H2O
        return model._model_json is not None
    try:
        if hasattr(model, "fit"):
            check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _importer_of(model: Any) -> ModuleType:
    for base in type(model).__mro__:
        for prefix, name in _IMPORTERS.items():
            if f"{base.__module__}.".startswith(prefix):
                return import_module(f"{__name__}.{name}")
    raise InputError(
        f"cannot import a {type(model).__name__}; give a boosted model from XGBoost, LightGBM, "
        "CatBoost, scikit-learn, H2O or reference_impl"
    )
