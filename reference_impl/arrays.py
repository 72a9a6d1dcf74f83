"""Names for the array types that pass between the stages, and a few helps with their memory."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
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
CACHE_LINE_BYTES = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Zeros that begin on a cache line, with a line's room after their end."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + 2 * CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + n_bytes].view(dtype).reshape(shape)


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
