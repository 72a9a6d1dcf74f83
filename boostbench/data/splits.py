"""A Split says which rows train a model and which rows score it."""

import hashlib
import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from boostbench.data.dataset import Dataset
from boostbench.errors import InputError


@dataclass(frozen=True, eq=False)
class Split:
    """Row numbers, in the order in which a library gets them. Any scheme can be written so."""

    name: str
    train: NDArray[np.integer]
    test: NDArray[np.integer]

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{len(self.train)},{len(self.test)}".encode())
        for rows in (self.train, self.test):
            digest.update(np.ascontiguousarray(rows, dtype=np.int64).data)
        return digest.hexdigest()


def holdout(dataset: Dataset, n_train: int) -> Split:
    """The first `n_train` rows against the rest. Adult's standard split is at 32,561."""
    rows = np.arange(dataset.n_rows)
    return Split("holdout", rows[:n_train], rows[n_train:])


def folds(dataset: Dataset, n_folds: int, seed: int) -> list[Split]:
    """Shuffled folds, stratified by class where there are classes."""
    from sklearn.model_selection import KFold, StratifiedKFold

    _check_enough_rows(dataset, n_folds)
    scheme = StratifiedKFold if dataset.classes else KFold
    with warnings.catch_warnings():
        # A rare class may miss a fold: metrics are computed over the full list of classes.
        warnings.filterwarnings("ignore", "The least populated class")
        parts = list(scheme(n_folds, shuffle=True, random_state=seed).split(dataset.X, dataset.y))
    return [
        Split(f"fold {number}", train.astype(np.int32), test.astype(np.int32))
        for number, (train, test) in enumerate(parts, start=1)
    ]


def _check_enough_rows(dataset: Dataset, n_folds: int) -> None:
    if n_folds < 2:
        raise InputError(f"--folds must be 2 or more, not {n_folds}")
    if dataset.n_rows < 2 * n_folds:
        raise InputError(
            f"{n_folds} folds need {2 * n_folds} rows or more, and there are {dataset.n_rows}"
        )
    if dataset.classes:
        counts = np.bincount(dataset.y, minlength=len(dataset.classes))
        runner_up = np.argsort(counts, kind="stable")[-2]
        if counts[runner_up] < n_folds:
            raise InputError(
                f"{n_folds} folds need two classes of {n_folds} rows or more, but the second "
                f"largest class of {dataset.target!r}, {dataset.classes[runner_up]!r}, has "
                f"{counts[runner_up]}; check --target and --task, or lower --folds"
            )
