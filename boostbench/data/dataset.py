"""A Dataset is a table made ready to learn from: one numeric matrix, a target, and a task."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from boostbench.errors import InputError, unknown

Task = Literal["binary", "multiclass", "regression"]
TASK_CHOICES = ("classification", *get_args(Task))

# A target of whole numbers with more distinct values than this is taken for a quantity.
MOST_INTEGER_CLASSES = 20


@dataclass(frozen=True)
class Column:
    """A feature under the user's name. A categorical one has levels, in the order of its codes."""

    name: str
    levels: tuple[str, ...] | None = None


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features as numbers or level codes with NaN for missing, and a target as values or codes."""

    name: str
    X: NDArray[np.floating]  # (rows, columns)
    y: NDArray[Any]  # (rows,): float64 values, or indices into `classes`
    columns: tuple[Column, ...]
    target: str
    classes: tuple[str, ...] = ()  # empty for regression
    about: str = ""
    credit: str = ""
    notes: tuple[str, ...] = ()  # what was guessed or changed on the way in

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, target: str, *, name: str = "table", task: str | None = None
    ) -> Self:
        """Text, boolean and category columns become categorical; dates count seconds."""
        frame = frame.rename(columns=str)
        _check_target_column(frame, target)
        labelled = frame[target].notna()
        notes = []
        if not labelled.all():
            notes.append(f"Rows with no target were left out: {(~labelled).sum():,}.")
            frame = frame[labelled]

        y, classes = _encode_target(frame[target], task)
        if task is None and len(classes) > 2 and types.is_numeric_dtype(frame[target]):
            notes.append(
                f"The target's {len(classes)} whole numbers were read as classes; "
                "--task regression reads them as amounts."
            )

        features = frame.drop(columns=target)
        X = np.empty(features.shape)
        columns = []
        for index, (column_name, values) in enumerate(features.items()):
            X[:, index], levels = _encode_feature(values)
            columns.append(Column(column_name, levels))
        return cls(name, X, y, tuple(columns), target, classes, notes=tuple(notes))

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def task(self) -> Task:
        return task_for(len(self.classes))

    @property
    def categorical(self) -> tuple[int, ...]:
        return tuple(i for i, column in enumerate(self.columns) if column.levels is not None)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a model can see. Names play no part."""
        layout = (self.X.shape, self.X.dtype.name, self.categorical, len(self.classes))
        digest = hashlib.sha256(repr(layout).encode())
        digest.update(np.ascontiguousarray(self.X).data)
        digest.update(np.ascontiguousarray(self.y).data)
        return digest.hexdigest()

    def describe(self) -> dict[str, Any]:
        """The data set as a run's summary shows it."""
        return {
            "name": self.name,
            "about": self.about,
            "credit": self.credit,
            "rows": self.n_rows,
            "features": len(self.columns),
            "categorical_features": len(self.categorical),
            "target": self.target,
            "task": self.task,
            "classes": list(self.classes),
            "fingerprint": self.fingerprint,
        }

    def sample(self, n_rows: int, seed: int = 0) -> Self:
        """At most `n_rows` rows drawn at random, in their present order."""
        rows = np.sort(np.random.default_rng(seed).permutation(self.n_rows)[:n_rows])
        return replace(self, X=self.X[rows], y=self.y[rows])


def task_for(n_classes: int) -> Task:
    return "regression" if n_classes == 0 else "binary" if n_classes == 2 else "multiclass"


def _check_target_column(frame: pd.DataFrame, target: str) -> None:
    names = list(frame.columns)
    if target not in names:
        raise unknown("target", target, names)
    if names.count(target) > 1:
        raise InputError(f"{names.count(target)} columns are named {target!r}; rename all but one")
    if len(names) == 1:
        raise InputError(f"the table has no column besides the target {target!r}")


def _encode_target(values: pd.Series, task: str | None) -> tuple[NDArray[Any], tuple[str, ...]]:
    if task is not None and task not in TASK_CHOICES:
        raise unknown("task", task, TASK_CHOICES)
    n_distinct = values.nunique()
    if n_distinct < 2:
        raise InputError(f"the target {values.name!r} needs two or more distinct values")
    if task == "binary" and n_distinct > 2:
        raise InputError(f"the target {values.name!r} has {n_distinct:,} values: it is not binary")

    is_numeric = types.is_numeric_dtype(values)
    if task is None and is_numeric and n_distinct > 2:
        is_labels = n_distinct <= MOST_INTEGER_CLASSES and (values % 1 == 0).all()
        task = "classification" if is_labels else "regression"
    if task != "regression":
        labels = values.astype("category").cat.remove_unused_categories().cat
        return labels.codes.to_numpy(np.int64), tuple(map(str, labels.categories))

    if not is_numeric or not np.isfinite(values).all():
        raise InputError(f"regression needs finite numbers, and {values.name!r} has other values")
    return values.to_numpy(np.float64), ()


def _encode_feature(values: pd.Series) -> tuple[NDArray[np.float64], tuple[str, ...] | None]:
    if types.is_datetime64_any_dtype(values):
        # Counted from the earliest: seconds since 1970 lose their last two digits in float32.
        values = values - values.min()
    if types.is_timedelta64_dtype(values):
        values = values.dt.total_seconds()
    if types.infer_dtype(values) in ("integer", "floating", "mixed-integer-float", "decimal"):
        return values.to_numpy(np.float64, na_value=np.nan), None
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype("string").astype("category")
    codes = values.cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes), tuple(map(str, values.cat.categories))
