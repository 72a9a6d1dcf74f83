"""Saved models, in the libraries' own formats. A pickle runs code when opened, so none is read.

The libraries trust a model file, and a damaged one can crash them. So XGBoost's and LightGBM's
trees are read here, and CatBoost opens its files in a process of its own.
"""

import io
import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import reference_impl
from boostbench.errors import InputError
from boostbench.libraries.adapter import UnsupportedError
from boostbench.libraries.importers import import_model
from reference_impl.model import check_tree, require
from reference_impl.model_file import FORMAT

_FORMATS = "XGBoost's .json or .ubj, LightGBM's text, or CatBoost's .cbm or .json"
_UBJSON_NUMBERS = {b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8"}
_UBJSON_NUMBERS |= {b"d": ">f4", b"D": ">f8"}
_CATBOOST_SECONDS = 120
_CATBOOST_PROGRAM = """
import json, sys, catboost, numpy
path, model_format = sys.argv[1:]
model = catboost.CatBoost().load_model(path, format=model_format)
model.save_model("model.json", format="json")
classes = numpy.asarray([] if model.classes_ is None else model.classes_).tolist()
facts = model.get_all_params(), model.feature_names_, model.get_cat_feature_indices(), classes
with open("facts.json", "w") as file:
    json.dump(facts, file)
"""


def load_model(path: Path) -> Any:
    """A model that `import_model` takes, whatever the file's suffix."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from error

    is_object = content.lstrip().startswith(b"{")
    if content.startswith(b"CBM1"):
        library, load = "CatBoost", lambda: _catboost(path, "cbm")
    elif is_object and b'"features_info"' in content:
        library, load = "CatBoost", lambda: _catboost(path, "json")
    elif is_object and FORMAT.encode() in content:
        library, load = "reference_impl", lambda: reference_impl.load(path)
    elif is_object and b"learner" in content:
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
        model = load()
        _check(model)
    except Exception as error:  # a file can hold anything in any place
        cause = str(error).partition("\n")[0][:200]
        causes: dict[type, str] = {
            KeyError: f"{cause} is missing",
            IndexError: "an index is out of range",
            RecursionError: "it is nested too deeply",
        }
        cause = causes.get(type(error), cause)
        message = f"cannot read {str(path)!r} as a model of {library} ({cause}); is the file whole?"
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


def _xgboost(content: bytes) -> Any:
    from boostbench.libraries.importers.xgboost import SavedModel

    if re.match(rb'\s*\{\s*"', content):
        stored = json.loads(content)
    else:
        stream = io.BytesIO(content)
        stored = _ubjson(stream, stream.read(1))
    return SavedModel(stored["learner"], tuple(map(int, stored["version"])))


def _ubjson(stream: io.BytesIO, kind: bytes) -> Any:
    """The next value, of the part of Universal Binary JSON that XGBoost writes."""

    def numbers(kind: bytes, count: int) -> list[Any]:
        dtype = np.dtype(_UBJSON_NUMBERS[kind])
        return np.frombuffer(stream.read(count * dtype.itemsize), dtype, count).tolist()

    def text(kind: bytes) -> str:
        return stream.read(numbers(kind, 1)[0]).decode()

    match kind:
        case b"{":
            marks = iter(lambda: stream.read(1), b"}")
            return {text(mark): _ubjson(stream, stream.read(1)) for mark in marks}
        case b"[":
            each = stream.read(1) if (mark := stream.read(1)) == b"$" else None
            require((stream.read(1) if each else mark) == b"#", "a list has no length")
            (count,) = numbers(stream.read(1), 1)
            if each:
                return numbers(each, count)
            return [_ubjson(stream, stream.read(1)) for _ in range(count)]
        case b"S":
            return text(stream.read(1))
        case b"T" | b"F" | b"Z":
            return {b"T": True, b"F": False}.get(kind)
    require(kind in _UBJSON_NUMBERS, "it ends too soon, or is damaged")
    return numbers(kind, 1)[0]


def _lightgbm(content: bytes) -> Any:
    from boostbench.libraries.importers.lightgbm import SavedModel

    text = content.decode().replace("\r\n", "\n")
    last = "\nend of parameters" if "\nparameters:" in text else "\nend of trees"
    require(last in text, "it ends too soon")
    return SavedModel(text)


def _catboost(path: Path, model_format: str) -> Any:
    from boostbench.libraries.importers.catboost import SavedModel

    if model_format == "json":
        json.loads(path.read_bytes())  # this names a fault better than a crash does
    command = [sys.executable, "-c", _CATBOOST_PROGRAM, str(path.resolve()), model_format]
    with TemporaryDirectory() as folder:
        try:
            subprocess.run(
                command, cwd=folder, capture_output=True, timeout=_CATBOOST_SECONDS, check=True
            )
        except subprocess.SubprocessError as error:
            raise ValueError("CatBoost cannot open it") from error
        stored, facts = (
            json.loads(Path(folder, f"{name}.json").read_bytes()) for name in ("model", "facts")
        )
    return SavedModel(stored, *facts)
