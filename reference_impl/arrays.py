"""Names for the array types that pass between the stages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Floats | sparse.csr_array | sparse.csc_array


def column_of(X: Matrix, feature: int) -> Floats:
    """One feature's values, dense. A sparse X should be in column format."""
    if isinstance(X, np.ndarray):
        return X[:, feature]
    return X[:, [feature]].toarray().ravel()
