"""A feature view is the table as a model's trees see it.

Before any split is tried, a model may round values to float32, count zeros or unknown categories
as missing, and append columns that stand for categories, such as target statistics.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from reference_impl.arrays import Floats, Integers, Matrix, column_of
from reference_impl.conventions.rules import Precision


@dataclass(frozen=True, kw_only=True, eq=False)
class Encoding:
    """A numeric column looked up from a categorical feature."""

    feature: int
    levels: Floats  # sorted; NaN, last, where missing values are a level of their own
    values: Floats  # one a level
    unseen: float

    def apply(self, codes: Floats) -> Floats:
        """The value of each code."""
        at = np.minimum(np.searchsorted(self.levels, codes), len(self.levels) - 1)
        found = (self.levels[at] == codes) | (np.isnan(self.levels[at]) & np.isnan(codes))
        return np.where(found, self.values[at], self.unseen)


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureView:
    """The steps from a user's matrix to the one that is split. Encoding i is column n + i."""

    n_features: int
    dtype: Precision = "float64"
    zero_as_missing: bool = False
    known_levels: dict[int, Floats] = field(default_factory=dict)  # other codes count as missing
    encodings: tuple[Encoding, ...] = ()

    @property
    def sources(self) -> Integers:
        """The user's feature behind each column."""
        return np.array([*range(self.n_features), *(each.feature for each in self.encodings)])

    def apply(self, X: Matrix, encoded: Floats | None = None) -> Matrix:
        """X as the trees see it; X itself where no step applies.

        Training passes `encoded`, the ordered statistics, to stand in for the looked-up columns.
        A sparse X stays sparse. Where zeros are missing, it comes back as a `ZerosMissing`.
        """
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} features; the model has {self.n_features}.")
        if self.dtype == "float32" or X.dtype not in (np.float32, np.float64):
            X = X.astype(self.dtype, copy=False)
        if sparse.issparse(X):
            return self._apply_sparse(_canonical(X), encoded)
        if self.zero_as_missing or self.known_levels:
            X = X.copy()
        if self.zero_as_missing:
            X[X == 0] = np.nan
        for feature, levels in self.known_levels.items():
            X[~np.isin(X[:, feature], levels), feature] = np.nan
        return np.hstack([X, self._encoded(X, encoded)]) if self.encodings else X

    def _apply_sparse(self, X: sparse.csc_array, encoded: Floats | None) -> sparse.csc_array:
        kind = ZerosMissing if self.zero_as_missing else sparse.csc_array
        for feature, levels in self.known_levels.items():
            rows = np.flatnonzero(~np.isin(column_of(X, feature), levels))
            unknown = (np.full(len(rows), np.nan, X.dtype), (rows, np.full(len(rows), feature)))
            X = X + sparse.csc_array(unknown, X.shape) if len(rows) else X
        if self.encodings:
            X = sparse.hstack([X, sparse.csc_array(self._encoded(kind(X), encoded))], format="csc")
        return kind(X)

    def _encoded(self, X: Matrix, encoded: Floats | None) -> Floats:
        if encoded is None:
            columns = [each.apply(column_of(X, each.feature)) for each in self.encodings]
            encoded = np.column_stack(columns)
        return encoded.astype(X.dtype)


def _canonical(X: Matrix) -> sparse.csc_array:
    """By column, with each entry once and in order. The caller's matrix is left as it is."""
    X = sparse.csc_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


class ZerosMissing(sparse.csc_array):
    """A sparse matrix whose zeros turn into NaN when a part of it is made dense."""

    def toarray(self, order: str | None = None, out: Floats | None = None) -> Floats:
        """The dense values, with NaN for every zero."""
        dense = super().toarray(order, out)
        dense[dense == 0] = np.nan
        return dense
