"""One column of a frame as numbers: a feature's values, or the codes of its levels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from boostbench.data.scaling import needs_ranks

# How a column's text was read, where that took more than a cast: the decimal mark ("." or ","), the
# order of dates ("date" if there is no doubt, "dmy", "mdy"), "time_of_day", or for levels the texts
# that stand for another level or for a missing value.
Spelling = str | dict[str, str | None]


@dataclass(frozen=True)
class Column:
    """A feature under the user's name. A categorical one has levels, in the order of its codes."""

    name: str
    levels: tuple[str, ...] | None = None
    is_ranked: bool = False  # some library could not hold its values, so all get their ranks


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
        return numbers, Column(name, is_ranked=needs_ranks(numbers))
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype("string").astype("category")
    codes = values.cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes), Column(name, tuple(map(str, values.cat.categories)))
