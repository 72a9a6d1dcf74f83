"""An export is a fitted model in its library's own format, and a script that predicts with it.

The script reads a table with the snippet's own code. What the snippet learns from the training rows
is kept beside it, as `coding.json`.
"""

from typing import Any

import numpy as np

from boostbench.data import Dataset, Matrix
from boostbench.data.scaling import TargetScale
from boostbench.libraries import snippet
from boostbench.libraries.adapter import Adapter, Construction, UnsupportedError
from boostbench.libraries.estimator import UserEstimator

SCRIPT_NAME, CODING_NAME = "predict.py", "coding.json"

_OPENING = '''"""Predict with a model that boostbench exported: python predict.py FILE

FILE has the columns of the training data, in any order. From Python, call `predictions(frame)`.
coding.json says which release of the library fitted the model.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
coding = json.loads((HERE / "coding.json").read_text(encoding="utf-8"))
columns, levels, distinct = coding["columns"], coding["levels"], coding["distinct"]
categorical, ranked = list(levels), list(distinct)'''
_UNPICKLING = """
def load(path):
    import pickle

    return pickle.loads(path.read_bytes())


def predict(model, X):
    return getattr(model, "predict_proba", model.predict)(X)"""
_CODES = """
def codes_of(column, known):
    # A new level is -1. Whole numbers match with or without their .0.
    places = {str(level).removesuffix(".0"): at for at, level in enumerate(known)}
    places |= {str(level): at for at, level in enumerate(known)}
    text = column.astype("string")
    tidied = text.str.strip().str.removesuffix(".0")
    return text.map(places).fillna(tidied.map(places)).fillna(-1)"""
_LEVELS = """\
for name in categorical:  # a new level is missing
    X[name] = codes_of(X[name], levels[name]).astype(float).replace(-1, np.nan)"""
_WARN_OF_LOSSES = """\
for name in columns:
    text = given[name].astype("string").str.strip().str.lower().fillna("")
    lost = text[X[name].isna() & ~text.isin(["", "?", "na", "n/a", "nan", "null", "none"])]
    if len(lost):
        note = f"{len(lost)} of the values of {name!r}, such as {given[name][lost.index[0]]!r},"
        print(f"warning: {note} are taken as missing", file=sys.stderr)"""
_AS_IN_TRAINING = """\
for name, dtype in coding["dtypes"].items():
    if name in levels:  # a new level stays one
        known = pd.Series(levels[name], dtype=object)
        codes = codes_of(X[name], known).astype(int)
        values = X[name].astype(object).mask(codes >= 0, known[codes.clip(0)].to_numpy())
        values = values.mask(values.isin(["", "NA"]) & (codes < 0))
        new = values[codes < 0].dropna().unique()
        X[name] = pd.Categorical(values, [*known, *new], ordered=dtype == "ordered")
        X[name] = X[name].astype("category" if dtype == "ordered" else dtype)
    elif dtype == "bool":
        X[name] = X[name].astype(str).str.lower().map({"true": True, "false": False})
    elif "datetime" in dtype or "timedelta" in dtype:
        read = pd.to_datetime if "datetime" in dtype else pd.to_timedelta
        X[name] = read(X[name], unit="s") if X[name].dtype.kind in "if" else read(X[name])
X.columns = coding["labels"]"""
_CLOSING = '''
def predictions(frame):
    """A row for each of the frame's: the prediction and, of classes, each one's probability."""
    frame = frame.rename(columns=lambda name: str(name).strip())
    if absent := [name for name in columns if name not in frame]:
        raise ValueError(f"the data set lacks these columns: {absent}")
    if frame.empty:
        raise ValueError("the data set has no rows")
    model, X = load(HERE / coding["model"]), features(frame)
    if (classes := coding["classes"]) and not coding["has_probabilities"]:
        return pd.DataFrame({"prediction": model.predict(X)})
    values = np.asarray(predict(model, X), float).reshape(len(frame), -1)
    if not classes:
        values = values @ model.classes_ if values.shape[1] > 1 else values[:, 0]
        values = (values + coding["shift"]) * coding["unit"]
        if (exposure := coding["exposure"]) is None:
            return pd.DataFrame({"prediction": values})
        if exposure not in frame:
            raise ValueError(f"the data set lacks {exposure!r}; fill it with 1 to predict rates")
        exposures = pd.to_numeric(typed(frame)[exposure]).to_numpy(float, na_value=np.nan)
        return pd.DataFrame({"prediction": values * exposures, "rate": values})
    values = np.hstack([1 - values, values]) if values.shape[1] == 1 else values
    chosen = model.predict(X) if coding["dtypes"] else np.array(classes)[values.argmax(axis=1)]
    table = pd.DataFrame(values, columns=[f"probability_{name}" for name in classes])
    table.insert(0, "prediction", np.ravel(chosen))
    return table


def read_any(path):
    if Path(path).suffix in (".parquet", ".pq"):
        return pd.read_parquet(path)
    if Path(path).suffix in (".xlsx", ".xls", ".ods"):
        return pd.read_excel(path)
    # As text, since a few rows of a column of levels may all look like numbers.
    rows = pd.read_csv(path, **coding["read_csv"])
    text = pd.read_csv(path, dtype=str, keep_default_na=False, **coding["read_csv"])
    as_text = {*categorical, *coding["text_columns"]}
    for name in text.columns:
        if str(name).strip() in as_text:
            rows[name] = text[name]
    return rows


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python predict.py TABLE")
    try:
        predictions(read_any(sys.argv[1])).to_csv(sys.stdout, index=False)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")'''


def write_export(
    adapter: Adapter,
    model: Any,
    construction: Construction | None,
    dataset: Dataset,
    train: Matrix,
    scale: TargetScale,
) -> tuple[str, dict[str, Any]]:
    """The script, and the content of coding.json. The model was fitted on all rows."""
    is_estimator = isinstance(adapter, UserEstimator)
    overrides = [
        getattr(type(adapter), name) is not getattr(Adapter, name)
        for name in ("prepare", "predict")
    ]
    is_plain = (
        adapter.model_format == "pickle" and not overrides[1] and (construction or not overrides[0])
    )
    if not (adapter.exported or is_plain or is_estimator):
        raise UnsupportedError("its models cannot be used without its adapter")
    name, loading = adapter.exported or ("model.pkl", _UNPICKLING)

    coding = _of_estimator(model, train) if is_estimator else _of_library(dataset)
    steps = [_WARN_OF_LOSSES, _AS_IN_TRAINING]
    if not is_estimator:
        steps = [
            _LEVELS,
            _WARN_OF_LOSSES,
            *[snippet.RANK] * bool(coding["distinct"]),
            "X = X.replace('?', np.nan).to_numpy(float, na_value=np.nan)",
        ]
        steps += [construction.preparation] if construction and construction.preparation else []
    is_as_given = is_estimator and train.original is not None and train.original.is_as_given
    reading = (
        []
        if is_as_given
        else [each for each in snippet.reading(dataset) if not each.startswith("def read_table")]
    )
    if not any(each.startswith("def typed") for each in reading):
        reading.append(snippet.function("typed", "return rows"))
    features = snippet.function(
        "features",
        "rows = rows.reset_index(drop=True)",
        "given, X = rows[columns].copy(), typed(rows)[columns].copy()",
        *steps,
        "return X",
    )
    parts = [_OPENING, *reading, _CODES, features, loading, _CLOSING]
    return "\n\n\n".join(part.strip("\n") for part in parts) + "\n", coding | {
        "model": name,
        "version": adapter.version(),
        "has_probabilities": adapter.gives_probabilities(model),
        "shift": scale.shift / scale.unit,
        "unit": scale.unit,
        "exposure": dataset.roles.get("exposure"),
        "read_csv": dataset.parsing.read_csv,
        "text_columns": [name for name, how in dataset.parsing.spellings.items() if how.needs_text],
    }


def _of_library(dataset: Dataset) -> dict[str, Any]:
    """As `encode` numbers the levels and ranks the values."""
    levels, distinct = {}, {}
    for at, column in enumerate(dataset.columns):
        if column.levels is not None or column.is_ranked:
            present = np.unique((values := dataset.X[:, at])[~np.isnan(values)])
            if column.levels is not None:
                levels[column.name] = [column.levels[int(code)] for code in present]
            else:
                distinct[column.name] = present.tolist()
    names = [column.name for column in dataset.columns]
    return {
        "columns": names,
        "levels": levels,
        "distinct": distinct,
        "dtypes": {},
        "classes": dataset.classes,
    }


def _of_estimator(model: Any, train: Matrix) -> dict[str, Any]:
    assert train.original is not None
    X = train.original.X.rename(columns=lambda name: str(name).strip())
    categories = train.original.with_categories().X.set_axis(X.columns, axis=1)
    categories = categories.select_dtypes("category")
    ordered = {name: "ordered" for name, values in categories.items() if values.cat.ordered}
    return {
        "columns": list(X.columns),
        "labels": train.original.X.columns.tolist(),
        "levels": {name: values.cat.categories.tolist() for name, values in categories.items()},
        "distinct": {},
        "dtypes": X.dtypes.astype(str).to_dict() | ordered,
        "classes": np.asarray(getattr(model.estimator, "classes_", ()))[: train.n_classes].tolist(),
    }
