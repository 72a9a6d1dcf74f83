"""R's `sample`, and the splits and folds that R packages draw with it. None of this needs R."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from reference_impl.sampling import RStream

# R 3.6 changed `sample` from the first to the second; `set.seed` calls this `sample.kind`.
Sampler = Literal["rounding", "rejection"]
Rows = NDArray[np.intp]

_MOST_INTEGER = 2**31 - 1


class RSession:
    """R's generator after `set.seed(seed, sample.kind = sampler)`."""

    def __init__(self, seed: int, sampler: Sampler) -> None:
        self._stream, self._sampler = RStream(seed), sampler

    def sample(self, n: int, size: int) -> Rows:
        """`sample(n, size)`, counted from 0."""
        remaining, drawn = list(range(n)), []
        for _ in range(size):
            place = self._index_below(len(remaining))
            drawn.append(remaining[place])
            remaining[place] = remaining[-1]
            remaining.pop()
        return np.array(drawn, np.intp)

    def seeds(self, n: int) -> list[int]:
        """The seeds that gbm draws for its folds: `as.integer(runif(n, -(2^31 - 1), 2^31))`."""
        return [int(-_MOST_INTEGER + (2**32 - 1) * each) for each in self._stream.uniforms(n)]

    def _index_below(self, n: int) -> int:
        if self._sampler == "rounding":
            return int(n * self._stream.uniforms(1)[0])
        bits = (n - 1).bit_length()
        while True:
            value = 0
            for uniform in self._stream.uniforms(bits // 16 + 1):
                value = value << 16 | int(uniform * 2**16)
            if (value := value % 2**bits) < n:
                return value


def rsample_test_rows(
    session: RSession, y: NDArray[np.floating], train_share: float, n_strata: int
) -> Rows:
    """The rows that `rsample::initial_split` held out up to version 0.0.5, by quantiles of y."""
    inner_edges = np.unique(np.quantile(y, np.linspace(0, 1, n_strata + 1)))[1:-1]
    stratum_of = np.searchsorted(inner_edges, y, side="left")
    held_out = []
    for stratum in np.unique(stratum_of):
        rows = np.flatnonzero(stratum_of == stratum)
        held_out.append(rows[session.sample(len(rows), math.floor(len(rows) * (1 - train_share)))])
    return np.sort(np.concatenate(held_out))


def gbm_folds(session: RSession, n_rows: int, n_folds: int) -> Rows:
    """Each row's fold in an unstratified `gbm(cv.folds = n_folds)`."""
    return session.sample(n_rows, n_rows) % n_folds


def xgb_folds(session: RSession, n_rows: int, n_folds: int) -> Rows:
    """Each row's fold in R's unstratified `xgb.cv`. The last fold takes the rows left over."""
    fold_of = np.empty(n_rows, np.intp)
    places = np.arange(n_rows) // (n_rows // n_folds)
    fold_of[session.sample(n_rows, n_rows)] = np.minimum(places, n_folds - 1)
    return fold_of
