"""Saved models, in the libraries' own formats. A pickle runs code when opened, so none is read.

The libraries trust a model file, and a damaged one can crash them. So each importer reads its own.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np

from boostbench.errors import InputError
from boostbench.libraries.adapter import UnsupportedError
from boostbench.libraries.importing import import_model, importer_of
from boostbench.libraries.registry import LIBRARIES
from reference_impl.model import check_tree, require

_FORMATS = "XGBoost's .json or .ubj, LightGBM's text, or CatBoost's .cbm or .json"


def load_model(path: Path) -> Any:
    """A model that `import_model` takes, whatever the file's suffix."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from error

    for library in LIBRARIES.values():
        if library.model_file and re.search(library.model_file.encode(), content, re.DOTALL):
            break
    else:
        if content.startswith(b"\x80"):
            raise InputError(
                f"{str(path)!r} is a pickle, which could run any code, so it is not opened; "
                f"save the model with save_model, as {_FORMATS}"
            )
        raise InputError(f"{str(path)!r} is not a saved model; give {_FORMATS}")
    try:
        model = importer_of(library.name).load(path, content)
        _check(model)
    except Exception as error:  # a file can hold anything in any place
        cause = str(error).partition("\n")[0][:200]
        causes: dict[type, str] = {
            KeyError: f"{cause} is missing",
            IndexError: "an index is out of range",
            RecursionError: "it is nested too deeply",
        }
        cause = causes.get(type(error), cause)
        message = (
            f"cannot read {str(path)!r} as a model of {library.label} ({cause}); is the file whole?"
        )
        raise InputError(message) from error
    return model


def _check(model: Any) -> None:
    """Raise unless the audit can walk the trees, and the parameters are in their ranges."""
    try:
        imported = import_model(model)
    except UnsupportedError:  # the audit reports that
        return
    ensemble, schema = imported.ensemble, imported.schema
    require(ensemble.n_rounds and np.isfinite(ensemble.base_score).all(), "it predicts no number")
    require(len(schema.names) in (0, schema.n_features), "its features are miscounted")
    require(
        all(0 <= at < schema.n_features for at in schema.categorical), "a category has no column"
    )
    for number, tree in enumerate(ensemble.trees):
        try:
            check_tree(
                tree, schema.n_features + len(ensemble.view.encodings), len(ensemble.base_score)
            )
        except ValueError as error:
            raise ValueError(f"tree {number}: {error}") from error
    if not imported.contradiction:
        require(len(ensemble.trees) % ensemble.trees_per_round == 0, "a round lacks a tree")
        imported.check_parameters()
