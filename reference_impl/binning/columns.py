"""One feature's values, read alike from a dense or a sparse matrix."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from reference_impl.arrays import Floats, Integers, Matrix, Numbers, ZerosMissing, as_table
from reference_impl.kernels.binning import count_nonzero, gather_nonzero

WIDE_COLUMNS, MOSTLY_ZERO = 100, 0.9


def by_column_if_mostly_zero(X: Matrix) -> Matrix:
    """A wide table of mostly zeros, made sparse. Stored by row, each column is slow to read."""
    if not isinstance(X, np.ndarray) or X.shape[1] < WIDE_COLUMNS or not X.flags.c_contiguous:
        return X
    if np.mean(X[:: max(1, len(X) // 100)] == 0) < MOSTLY_ZERO:
        return X
    starts = np.zeros(X.shape[1] + 1, np.int64)
    count_nonzero(as_table(X), starts[1:], len(X))
    starts = starts.cumsum()
    rows, values = np.empty(starts[-1], np.int64), np.empty(starts[-1], X.dtype)
    gather_nonzero(as_table(X), starts[:-1].copy(), rows, values, len(X))
    return sparse.csc_array((values, rows, starts), X.shape)


@dataclass(frozen=True)
class Column:
    """The stored values of one feature. In a sparse column, all other rows hold `background`."""

    values: Floats
    n_rows: int
    rows: Integers | None = None
    background: float = 0.0

    @classmethod
    def of(cls, X: Matrix, feature: int) -> "Column":
        """A column of X, which if sparse is in canonical column format."""
        if isinstance(X, np.ndarray):
            return cls(X[:, feature], len(X))
        stored = slice(X.indptr[feature], X.indptr[feature + 1])
        values, rows = X.data[stored], X.indices[stored]
        background = np.nan if isinstance(X, ZerosMissing) else 0.0
        if not values.all():
            values, rows = values[values != 0], rows[values != 0]
        return cls(values, X.shape[0], rows, background)

    def dense(self) -> Floats:
        """A value for every row."""
        if self.rows is None:
            return self.values
        values = np.full(self.n_rows, self.background, self.values.dtype)
        values[self.rows] = self.values
        return values

    def tally(self, weights: Floats | None = None) -> "Tally":
        """The distinct values, and how many rows hold each."""
        n_absent = self.n_rows - len(self.values)
        # One value stands in for all the rows that are not stored.
        listed = np.concatenate([self.values, [self.background]]) if n_absent else self.values
        values, counts = _count(listed)
        if n_absent:
            counts[values.searchsorted(self.background)] += n_absent - 1
        masses = counts
        if weights is not None:
            masses = np.bincount(values.searchsorted(self.dense()), weights, len(values))
        n_known = len(values) - int(len(values) > 0 and values[-1] != values[-1])
        known = np.add(values[:n_known], 0.0, dtype=np.float64)  # -0.0 becomes 0.0
        return Tally(known, counts[:n_known], masses[:n_known], int(counts[n_known:].sum()))


@dataclass(frozen=True)
class Tally:
    """A feature's distinct values in order, with their rows' number and weight."""

    values: Floats
    counts: Integers
    masses: Numbers
    n_missing: int


def _count(values: Floats) -> tuple[Floats, Integers]:
    """`np.unique` with counts, in half its time on a short column."""
    ordered = np.sort(values)
    begins = np.empty(len(ordered) + 1, dtype=bool)
    begins[0] = begins[-1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:-1])
    begins[ordered.searchsorted(ordered.dtype.type(np.nan)) + 1 : -1] = False
    starts = begins.nonzero()[0]
    return ordered[begins[:-1]], np.subtract(starts[1:], starts[:-1], dtype=np.int32)
