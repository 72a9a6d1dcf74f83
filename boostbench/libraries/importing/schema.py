"""A schema is how a model reads a table: which columns, in what order, and with which codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boostbench.errors import InputError, listed
from reference_impl.arrays import Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Schema:
    """The features of one model."""

    n_features: int
    names: tuple[str, ...] = ()  # empty if the model was trained without names
    categorical: tuple[int, ...] = ()
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)  # labels, in order of code
    # LightGBM keeps the levels of a frame's category columns, but not which columns those were.
    unplaced_levels: Sequence[Sequence[Any]] = ()
    missing_value: float = np.nan  # a number that stands for missing, compared in float32
    zero_within: float = 0.0  # a value no farther from zero is read as zero
    absent_is_missing: bool = False  # what an entry left out of a sparse matrix means

    def encode(self, X: Any) -> Floats:
        """A dense float64 matrix. A category that the model does not know becomes missing."""
        frame = self.select(X)
        is_text = [not pd.api.types.is_numeric_dtype(_plain(values)) for _, values in frame.items()]
        levels = dict(self.levels)
        if self.unplaced_levels:
            coded = np.flatnonzero((frame.dtypes == "category").to_numpy() | is_text)
            levels |= dict(zip(coded.tolist(), self.unplaced_levels, strict=False))

        matrix = np.empty(frame.shape)
        for index, (name, values) in enumerate(frame.items()):
            is_category = isinstance(values.dtype, pd.CategoricalDtype)
            if index in levels and not _holds_codes(values, levels[index]):
                matrix[:, index] = positions_of(values, levels[index])
            elif index in self.categorical and (is_category or is_text[index]):
                matrix[:, index] = positions_of(values, values.astype("category").cat.categories)
            elif is_text[index]:
                raise InputError(
                    f"column {name!r} is not numeric, but the model was trained on numbers there; "
                    "give the data as the model saw it"
                )
            else:
                matrix[:, index] = _plain(values).to_numpy(np.float64, na_value=np.nan)
        with np.errstate(over="ignore"):
            matrix[matrix.astype(np.float32) == np.float32(self.missing_value)] = np.nan
        # The libraries cast a category's code to a whole number.
        matrix[:, self.categorical] = np.trunc(matrix[:, self.categorical])
        matrix[np.abs(matrix) <= self.zero_within] = 0
        return matrix

    def select(self, X: Any) -> pd.DataFrame:
        """The model's columns: by name where both sides have names, else by position."""
        if sparse.issparse(X):
            entries = sparse.coo_array(X.tocsr())
            X = np.full(X.shape, np.nan if self.absent_is_missing else 0.0)
            X[entries.row, entries.col] = entries.data
        if np.ndim(X) != 2:
            raise InputError(f"the features must be two-dimensional, not of shape {np.shape(X)}")
        frame = pd.DataFrame(X).infer_objects()
        if self.names and isinstance(X, pd.DataFrame):
            # LightGBM writes a space in a name as an underscore.
            places = {str(name).replace(" ", "_"): at for at, name in enumerate(frame.columns)}
            places |= {str(name): at for at, name in enumerate(frame.columns)}
            if absent := [name for name in self.names if name not in places]:
                raise InputError(f"the data lacks the model's columns {listed(absent)}")
            return frame.iloc[:, [places[name] for name in self.names]]
        if frame.shape[1] != self.n_features:
            raise InputError(
                f"the data has {frame.shape[1]} features, and the model has {self.n_features}"
            )
        return frame


def positions_of(values: pd.Series, labels: Sequence[Any]) -> Floats:
    """Where each value stands among the labels; NaN if it is missing or not there."""
    places = {label_text(label): place for place, label in enumerate(labels)}
    codes, distinct = pd.factorize(values)
    return np.array([*(places.get(label_text(each), np.nan) for each in distinct), np.nan])[codes]


def label_text(label: Any) -> str:
    """One spelling of a label, since a file does not keep 1, 1.0 and "1" apart."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def _plain(values: pd.Series) -> pd.Series:
    """The values with no category type around them."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.astype(object).infer_objects()
    return values


def _holds_codes(values: pd.Series, labels: Sequence[Any]) -> bool:
    """Whether a column of numbers stands where the model knows words: it is coded already."""
    return (
        pd.api.types.is_any_real_numeric_dtype(values)
        and pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").isna().all()
    )
