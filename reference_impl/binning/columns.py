"""One feature's values, read alike from a dense or a sparse matrix."""

from dataclasses import dataclass

import numpy as np

from reference_impl.arrays import Floats, Integers, Matrix, Numbers
from reference_impl.feature_view import ZerosMissing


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
        return cls(values[values != 0], X.shape[0], rows[values != 0], background)

    def dense(self) -> Floats:
        """A value for every row."""
        if self.rows is None:
            return self.values
        values = np.full(self.n_rows, self.background, self.values.dtype)
        values[self.rows] = self.values
        return values

    def tally(self, weights: Floats | None = None) -> "Tally":
        """The distinct values, and how many rows hold each."""
        values, counts = _count(self.values)
        masses = counts
        if weights is not None:
            own = weights if self.rows is None else weights[self.rows]
            masses = np.bincount(np.searchsorted(values, self.values), own, len(values))
        if self.rows is not None and (n_absent := self.n_rows - len(self.rows)):
            absent_mass = n_absent
            if weights is not None:
                absent_mass = np.delete(weights, self.rows).cumsum()[-1]  # as `bincount` adds
            values, place = np.unique(np.append(values, self.background), return_inverse=True)
            counts = np.bincount(place, np.append(counts, n_absent)).astype(np.intp)
            masses = np.bincount(place, np.append(masses, absent_mass))
        n_known = len(values) - int(len(values) > 0 and np.isnan(values[-1]))
        known = values[:n_known].astype(np.float64) + 0.0  # -0.0 becomes 0.0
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
    begins = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:-1])
    begins[np.searchsorted(ordered, np.nan) + 1 : -1] = False
    starts = begins.nonzero()[0]
    return ordered[starts[:-1]], starts[1:] - starts[:-1]
