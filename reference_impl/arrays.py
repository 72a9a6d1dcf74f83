"""Names for the array types that pass between the stages."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Numbers: TypeAlias = Floats | Integers
Flags: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Floats | sparse.csr_array | sparse.csc_array


def column_of(X: Matrix, feature: int) -> Floats:
    """One feature's values, dense. A sparse X should be in column format."""
    if isinstance(X, np.ndarray):
        return X[:, feature]
    return X[:, [feature]].toarray().ravel()


class Table(NamedTuple):
    """A dense matrix as its memory, with the steps from row to row and from column to column.

    numba compiles a kernel anew for every layout of an array, and this one serves for them all.
    """

    flat: Floats
    row_step: int
    column_step: int


def as_table(X: Floats) -> Table:
    """X itself where it is contiguous either way; else a copy."""
    by_column = X.flags.f_contiguous and not X.flags.c_contiguous
    flat = X.ravel("F" if by_column else "C").view()
    flat.flags.writeable = False
    return Table(flat, 1, X.shape[0]) if by_column else Table(flat, X.shape[1], 1)


class ZerosMissing(sparse.csc_array):
    """A sparse matrix whose zeros turn into NaN when a part of it is made dense."""

    def toarray(self, order: str | None = None, out: Floats | None = None) -> Floats:
        """The dense values, with NaN for every zero."""
        dense = super().toarray(order, out)
        dense[dense == 0] = np.nan
        return dense
