"""The splits and folds that each publication's tools drew, R's among them. None needs R."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from boostbench.data import Dataset, Split, folds
from boostbench.study.definition import Folds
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


def folds_of(
    dataset: Dataset, split: Split, plan: Folds, seed: int, fold_seed: int, sampler: Sampler
) -> list[tuple[Split, int]]:
    """Folds of the training rows, each with the seed of its fit."""
    rows, seeds, session = split.train, [seed] * plan.count, RSession(fold_seed, sampler)
    if plan.scheme in ("shuffled", "h2o") or dataset.roles.keys() & {"time", "group", "query"}:
        # As `compare` draws them: forward in time, or with each group in one fold. Only H2O
        # itself has H2O's folds, so these also stand in for them.
        by_row = {name: getattr(dataset, name) for name in ("X", "y", "groups", "times")}
        taken = {name: array[rows] for name, array in by_row.items() if array is not None}
        return [
            (Split(fold.name, rows[fold.train], rows[fold.test]), seed)
            for fold in folds(replace(dataset, **taken), plan.count, fold_seed)
        ]
    if plan.scheme == "gbm":
        fold_of = gbm_folds(session, len(rows), plan.count)
        seeds = [each % 2**32 for each in session.seeds(plan.count)]
    elif plan.scheme == "xgb.cv":
        fold_of = xgb_folds(session, len(rows), plan.count)
    else:
        fold_of = _in_order(dataset.y[rows], plan.count, is_classes=bool(dataset.classes))
    return [
        (Split(f"fold {fold + 1}", rows[fold_of != fold], rows[fold_of == fold]), seeds[fold])
        for fold in range(plan.count)
    ]


def held_out_ratio(parts: list[tuple[Split, int]]) -> float:
    """The ratio that corrects an interval for the training rows that folds share."""
    return sum(len(part.test) for part, _ in parts) / sum(len(part.train) for part, _ in parts)


def _in_order(y: np.ndarray, n_folds: int, *, is_classes: bool) -> np.ndarray:
    from sklearn.model_selection import check_cv

    fold_of = np.empty(len(y), np.intp)
    for fold, (_, test) in enumerate(check_cv(n_folds, y, classifier=is_classes).split(y, y)):
        fold_of[test] = fold
    return fold_of
