"""One column of a frame as numbers: a feature's values or level codes, and a target's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from boostbench.data.findings import examples
from boostbench.errors import InputError

# A target of whole numbers with more distinct values than this is taken for a quantity.
MOST_INTEGER_CLASSES = 20
# XGBoost, CatBoost and scikit-learn's trees work in float32, where anything larger is infinite.
LARGEST = float(np.finfo(np.float32).max) / 8

_LEAST_FLOAT32_STEPS = 1024  # across the middle half of a column: a few for each of 255 bins
_SAMPLE = 10_000


@dataclass(frozen=True)
class Column:
    """A feature under the user's name. A categorical one has levels, in the order of its codes."""

    name: str
    levels: tuple[str, ...] | None = None
    is_recentred: bool = False  # float32 would merge its values, so `encode` moves them to zero
    has_infinities: bool = False


def matrix_dtype(features: pd.DataFrame) -> type[np.floating]:
    """A float32 table stays float32, which halves its memory."""
    numeric = [dtype for dtype in features.dtypes if dtype.kind in "iufmM"]
    is_narrow = all(dtype.itemsize <= (4 if dtype.kind == "f" else 2) for dtype in numeric)
    return np.float32 if is_narrow and any(dtype.kind == "f" for dtype in numeric) else np.float64


def as_numbers(values: pd.Series) -> NDArray[np.float64]:
    """Numbers as they are, durations in seconds, and dates in seconds since 1970."""
    if values.dtype.kind == "M":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    return values.to_numpy(np.float64, na_value=np.nan)


def code_feature(name: str, values: pd.Series) -> tuple[NDArray[np.floating], Column]:
    numeric_kinds = ("integer", "floating", "mixed-integer-float", "decimal")
    if values.dtype.kind in "mM" or types.infer_dtype(values) in numeric_kinds:
        numbers = as_numbers(values)
        return numbers, Column(
            name,
            is_recentred=_blurs_in_float32(numbers),
            has_infinities=bool((np.abs(numbers) > LARGEST).any()),
        )
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype("string").astype("category")
    codes = values.cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes), Column(name, tuple(map(str, values.cat.categories)))


def code_target(values: pd.Series, task: str | None) -> tuple[NDArray[Any], tuple[str, ...]]:
    """Values with no classes, or codes with the names of the classes."""
    name, n_distinct = values.name, values.nunique()
    if n_distinct < 2:
        held = f"holds only {examples(values[:1])}" if n_distinct else "is empty"
        raise InputError(f"the target {name!r} {held}; it needs two or more distinct values")
    if task == "binary" and n_distinct > 2:
        raise InputError(f"the target {name!r} has {n_distinct:,} values: it is not binary")
    if values.dtype.kind == "M":
        raise InputError(f"the target {name!r} holds dates; predict a duration or a number")

    is_numeric = values.dtype.kind in "iufm"
    if task is None and is_numeric and n_distinct > 2:
        is_few = n_distinct <= min(MOST_INTEGER_CLASSES, len(values) / 2)
        is_labels = is_few and values.dtype.kind != "m" and (values % 1 == 0).all()
        task = "classification" if is_labels else "regression"
    if task != "regression":
        labels = values.astype("category").cat.remove_unused_categories().cat
        names = [str(label).removesuffix(".0" * is_numeric) for label in labels.categories]
        return labels.codes.to_numpy(np.int64), tuple(names)

    if not is_numeric:
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
        if numbers.isna().any():
            raise InputError(
                f"regression needs numbers, and the target {name!r} holds "
                f"{examples(values[numbers.isna()].unique())}; --missing names codes for missing"
            )
        values = numbers
    return as_numbers(values), ()


def _blurs_in_float32(numbers: NDArray[np.float64]) -> bool:
    sample = numbers[:: 1 + len(numbers) // _SAMPLE]
    distinct = np.unique(sample[np.abs(sample) <= LARGEST])
    if len(np.unique(distinct.astype(np.float32))) == len(distinct):
        return False
    low, middle, high = np.quantile(distinct, [0.25, 0.5, 0.75])
    return bool(high - low < _LEAST_FLOAT32_STEPS * np.spacing(np.float32(abs(middle))))
