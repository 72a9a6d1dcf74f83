"""Saved models, in the libraries' own formats. A pickle runs code when opened, so none is read."""

import re
from pathlib import Path
from typing import Any

from boostbench.errors import InputError

_FORMATS = "XGBoost's .json or .ubj, LightGBM's text, or CatBoost's .cbm or .json"


def load_model(path: Path) -> Any:
    """An XGBoost Booster, a LightGBM Booster or a CatBoost model, whatever the file's suffix."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from error

    is_json = content.lstrip().startswith(b"{")
    if content.startswith(b"CBM1"):
        library, load = "CatBoost", lambda: _catboost(path, "cbm")
    elif is_json and b'"features_info"' in content:
        library, load = "CatBoost", lambda: _catboost(path, "json")
    elif is_json and b"learner" in content:
        library, load = "XGBoost", lambda: _xgboost(content)
    elif re.match(rb"tree\r?\n", content):
        library, load = "LightGBM", lambda: _lightgbm(content)
    elif content.startswith(b"\x80"):
        raise InputError(
            f"{str(path)!r} is a pickle, which can run code and is never opened; save the model "
            f"with save_model(), as {_FORMATS}"
        )
    else:
        raise InputError(f"{str(path)!r} is not a saved model; give {_FORMATS}")
    try:
        return load()
    except Exception as error:  # each library raises its own kinds
        raise InputError(f"{library} cannot read {str(path)!r}: is the file whole?") from error


def _xgboost(content: bytes) -> Any:
    import xgboost

    booster: Any = xgboost.Booster(model_file=bytearray(content.lstrip()))
    # Some rules depend on the version that trained the model, which a Booster forgets.
    if found := re.search(rb'"version":\s*\[\s*(\d+),\s*(\d+)', content):
        booster.saved_by = found.groups()
    elif found := re.search(rb"(?s)version\[#L.{8}i(.)i(.)", content):
        booster.saved_by = tuple(map(ord, found.groups()))
    return booster


def _lightgbm(content: bytes) -> Any:
    import lightgbm

    text = content.decode().replace("\r\n", "\n")
    if "end of trees" not in text:
        raise EOFError
    # With the trees' sizes LightGBM reads them in threads, where an error aborts the process.
    return lightgbm.Booster(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))


def _catboost(path: Path, model_format: str) -> Any:
    import catboost

    return catboost.CatBoost().load_model(str(path), format=model_format)
