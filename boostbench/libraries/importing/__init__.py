"""An importer restates a library's fitted model in the reference's terms.

A library's importer module has these functions:

- `ensemble_of` converts the trees, and is cheap.
- `import_model` adds the parameters, and whatever else a replay of the training needs.
- `load` reads a saved model, if the library names a `model_file`.
- `data_parameters` and `check_unfitted`, where `reference_for` needs them.
"""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from boostbench.errors import InputError, listed
from boostbench.libraries.adapter import UnsupportedError
from boostbench.libraries.importing.imported import ImportedModel
from boostbench.libraries.registry import LIBRARIES
from reference_impl.model import Ensemble


def import_ensemble(fitted: Any) -> Ensemble:
    """The trees alone. Raises UnsupportedError for a model that an Ensemble cannot hold."""
    if library_of(fitted) is None:
        raise UnsupportedError(f"boostbench cannot read the trees of a {type(fitted).__name__}")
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
    imported = _importer_of(fitted).import_model(fitted, X, dict(settings or {}))
    if not imported.parameters and hasattr(fitted, "get_params"):
        return replace(imported, parameters=fitted.get_params())
    return imported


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


def importer_of(library: str) -> ModuleType:
    return import_module(f"{LIBRARIES[library].package}.{LIBRARIES[library].importer}")


def library_of(model: Any) -> str | None:
    """By the module that defines the model's class, or one of its bases."""
    for base in type(model).__mro__:
        for name, library in LIBRARIES.items():
            if f"{base.__module__}.".startswith(tuple(library.model_classes)):
                return name
    return None


def _importer_of(model: Any) -> ModuleType:
    if (library := library_of(model)) is None:
        choices = listed(each.label for each in LIBRARIES.values() if each.importer)
        raise InputError(f"cannot import a {type(model).__name__}; give a model of: {choices}")
    return importer_of(library)
