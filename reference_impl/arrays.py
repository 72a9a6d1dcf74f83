"""Names for the array types that pass between the stages, and two helps for sparse matrices."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Numbers: TypeAlias = Floats | Integers
Flags: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Floats | sparse.csr_array | sparse.csc_array
Records: TypeAlias = NDArray[Any]  # of a structured dtype
Record: TypeAlias = Any

NONE = -1  # in place of an index
EPSILON = float(np.finfo(np.float64).eps)


def column_of(X: Matrix, feature: int) -> Floats:
    """One feature's values, dense. A sparse X should be in column format."""
    if isinstance(X, np.ndarray):
        return X[:, feature]
    return X[:, [feature]].toarray().ravel()


class ZerosMissing(sparse.csc_array):
    """A sparse matrix whose zeros turn into NaN when a part of it is made dense."""

    def toarray(self, order: str | None = None, out: Floats | None = None) -> Floats:
        """The dense values, with NaN for every zero."""
        dense = super().toarray(order, out)
        dense[dense == 0] = np.nan
        return dense
