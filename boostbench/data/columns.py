"""Columns of a frame as numbers: a feature's values or level codes, and the target's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from boostbench.data.messages import examples
from boostbench.data.scaling import needs_ranks
from boostbench.errors import InputError

_CALENDAR_UNITS = (
    "year|yr|yy|yyyy|jahr|año|ano|annee|année",
    "quarter|qtr",
    "month|mnth|mon|mo|mm|monat|mes|mois",
    "week|wk|week ?(of ?year|number)",
    "day ?of ?(month|year)|day|doy|dd|tag|dia|día|jour",
    "hour|hr|hh",
    "minute",
    "second",
)
# A target of whole numbers with more distinct values than this is taken for a quantity.
MOST_INTEGER_CLASSES = 20
# From about here on, float64 has no room for a fraction, so that being whole says nothing.
_LARGEST_WHOLE = 1e15


@dataclass(frozen=True)
class Spelling:
    """How a column's text was read, where that took more than a cast."""

    kind: str  # levels, numbers, dates or durations
    arguments: tuple[Any, ...] = ()  # the decimal mark and the unit, or the order of dates
    replaced: dict[str, str | None] = field(default_factory=dict)  # by a level, or as missing
    needs_text: bool = False  # whether pandas.read_csv would misread it beyond repair


@dataclass(frozen=True)
class Parsing:
    """How a table was read, so that a snippet can read it and new rows alike."""

    spellings: dict[str, Spelling] = field(default_factory=dict)
    missing_codes: tuple[str | float, ...] = ()  # the user's, as text and as numbers
    path: str | None = None  # of a delimited file that a plain pandas.read_csv would misread
    read_csv: dict[str, Any] = field(default_factory=dict)  # the arguments that it needs
    total: str | None = None  # the first cell of a row of totals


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


def joined(frame: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """Several columns as one: the rows' ranks by the first, then by the second, and so on."""
    if len(names) == 1:
        return frame[names[0]]
    keys, is_missing = np.zeros(len(frame), np.int64), np.zeros(len(frame), bool)
    for name in names:
        codes, distinct = pd.factorize(frame[name], sort=True)
        keys = pd.factorize(keys * (len(distinct) + 1) + codes, sort=True)[0]
        is_missing |= codes < 0
    return pd.Series(np.where(is_missing, np.nan, keys), frame.index, name=",".join(names))


def group_codes(values: pd.Series) -> NDArray[np.intp]:
    """A row with no group is a group of its own."""
    codes = pd.factorize(values)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def calendar_unit(name: str) -> tuple[int, str] | None:
    """The unit that a name holds, from 0 for a year, and the rest: (2, "sold") for `MoSold`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    found = [
        (unit, " ".join((words[: match.start()] + words[match.end() :]).split()))
        for unit, pattern in enumerate(_CALENDAR_UNITS)
        if (match := re.search(rf"\b({pattern})\b", words))
    ]
    return min(found, key=lambda each: len(each[1]), default=None)


def code_feature(name: str, values: pd.Series) -> tuple[NDArray[np.floating], Column]:
    numeric_kinds = ("integer", "floating", "mixed-integer-float", "decimal")
    if values.dtype.kind in "mM" or types.infer_dtype(values) in numeric_kinds:
        numbers = as_numbers(values)
        return numbers, Column(name, is_ranked=needs_ranks(numbers))
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype("string").astype("category")
    codes = values.cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes), Column(name, tuple(map(str, values.cat.categories)))


def are_whole_numbers(values: pd.Series) -> bool:
    if values.dtype.kind != "f":
        return values.dtype.kind in "iu"
    numbers = as_numbers(values.dropna())
    return bool(((np.abs(numbers) < _LARGEST_WHOLE) & (numbers == np.round(numbers))).all())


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
        is_labels = is_few and are_whole_numbers(values)
        task = "classification" if is_labels else "regression"
    if task != "regression":
        labels = values.astype("category").cat.remove_unused_categories().cat
        names = [str(label).removesuffix(".0" * is_numeric) for label in labels.categories]
        return labels.codes.to_numpy(np.int64), tuple(names)

    if not is_numeric:
        text = values.astype("string").str.lower().replace({"true": "1", "false": "0"})
        numbers = pd.to_numeric(text.astype(object), errors="coerce")
        if numbers.isna().any():
            raise InputError(
                f"this task needs numbers, and the target {name!r} holds "
                f"{examples(values[numbers.isna()].unique())}; write them as numbers, or name "
                "codes for missing with --missing"
            )
        values = numbers
    return as_numbers(values), ()
