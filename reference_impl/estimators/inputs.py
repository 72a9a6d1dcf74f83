"""A user's table as the matrix of numbers and category codes that the boosters take."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from reference_impl.arrays import Matrix, column_of


@dataclass(frozen=True)
class Columns:
    """Which features are categorical and, for those of a DataFrame, the level behind each code."""

    categorical: tuple[int, ...] = ()
    levels: dict[int, pd.Index] = field(default_factory=dict)

    @classmethod
    def learn(cls, X: Any, listed: Sequence[int | str] | None) -> "Columns":
        """The listed features, and a DataFrame's columns of categories or text."""
        listed = [] if listed is None else list(listed)
        if not isinstance(X, pd.DataFrame):
            n_features = np.shape(X)[-1] if listed else 0
            return cls(tuple(sorted({_position(each, [], n_features) for each in listed})))
        positions = {_position(each, list(X.columns), X.shape[1]) for each in listed}
        positions |= {at for at in range(X.shape[1]) if _holds_categories(X.iloc[:, at])}
        levels = {at: _levels_of(X.iloc[:, at]) for at in sorted(positions)}
        return cls(tuple(levels), levels)

    def matrix(self, X: Any, estimator: Any) -> Matrix:
        """X in float32 or float64. A level is coded by its value, and an unknown one is missing."""
        if self.levels or isinstance(X, pd.DataFrame):
            X = self._coded(X if isinstance(X, pd.DataFrame) else pd.DataFrame(X))
        matrix = check_array(
            X,
            accept_sparse=["csc", "csr"],
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
        return sparse.csc_array(matrix) if sparse.issparse(matrix) else matrix

    def check_codes(self, X: Matrix) -> None:
        """Refuse a listed feature that does not hold codes: it was probably listed by mistake."""
        for at in set(self.categorical) - set(self.levels):
            codes = column_of(X, at)
            is_wrong = (codes < 0) | (np.floor(codes) < codes) | np.isinf(codes)
            if is_wrong.any():
                raise ValueError(
                    f"categorical_features lists feature {at}, which holds {codes[is_wrong][0]}; "
                    "categories must be whole numbers from 0, or NaN."
                )

    def _coded(self, X: pd.DataFrame) -> pd.DataFrame:
        coded = X.copy(deep=False)
        for at, dtype in enumerate(X.dtypes):
            if at in self.levels:
                codes = _codes_of(X.iloc[:, at], self.levels[at])
                coded.isetitem(at, np.where(codes < 0, np.nan, codes).astype(np.float32))
            elif dtype.kind not in "biuf":
                if dtype.kind in "mM" or _holds_categories(X.iloc[:, at]):
                    raise ValueError(f"Column {X.columns[at]!r} must hold numbers; it is {dtype}.")
                coded.isetitem(at, pd.to_numeric(X.iloc[:, at]))
        return coded


def _position(feature: int | str, names: list[Any], n_features: int) -> int:
    if isinstance(feature, str) and feature in names:
        return names.index(feature)
    if (
        isinstance(feature, Integral)
        and not isinstance(feature, bool)
        and 0 <= feature < n_features
    ):
        return int(feature)
    raise ValueError(
        f"categorical_features lists {feature!r}, which is neither a column's name nor a position "
        f"from 0 to {n_features - 1}."
    )


def _holds_categories(column: pd.Series) -> bool:
    if column.dtype.kind in "biufmM":
        return False
    kind = pd.api.types.infer_dtype(column)
    return kind in ("categorical", "string", "mixed", "mixed-integer")


def _levels_of(column: pd.Series) -> pd.Index:
    """Those that occur, sorted, so that the model does not depend on how a dtype lists them."""
    return pd.Index(sorted(column.dropna().unique().tolist(), key=_sort_key), dtype=object)


def _sort_key(level: Any) -> tuple[bool, Any]:
    is_number = isinstance(level, int | float)
    return not is_number, level if is_number else str(level)


def _codes_of(column: pd.Series, levels: pd.Index) -> Any:
    own_codes, own_levels = pd.factorize(column)
    return np.append(levels.get_indexer(pd.Index(own_levels.tolist(), dtype=object)), -1)[own_codes]
