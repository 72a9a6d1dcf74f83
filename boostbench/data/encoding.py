"""A Matrix is what a library is given: numbers only, coded from the training rows alone."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boostbench.data.dataset import Dataset, Original
from boostbench.data.scaling import weight_unit
from boostbench.data.splits import Split
from boostbench.tasks import Task, task_for


@dataclass(frozen=True, eq=False)
class Matrix:
    """Rows to fit or to predict. Categorical columns hold codes from 0 up; NaN is missing."""

    X: NDArray[np.floating]  # (rows, columns), C order
    y: NDArray[Any]  # (rows,): values, or class codes from 0 to n_classes - 1
    n_classes: int = 0  # 0 for regression
    categorical: tuple[int, ...] = ()
    weights: NDArray[np.float64] | None = None
    stated_task: Task | None = None
    original: Original | None = None

    @property
    def task(self) -> Task:
        return self.stated_task or task_for(self.n_classes)

    def take(self, rows: NDArray[np.integer]) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        original = self.original and self.original.take(rows)
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights, original=original)


def encode(dataset: Dataset, split: Split) -> tuple[Matrix, Matrix]:
    """The training and the test matrix of a split.

    Levels and classes are numbered without gaps, in their order, among those that the training
    rows hold. So for every library alike an unseen level is missing; an unseen class is -1.
    """
    X_train, X_test = dataset.X[split.train], dataset.X[split.test]
    for index, column in enumerate(dataset.columns):
        if column.levels is not None:
            _renumber_levels(X_train[:, index], X_test[:, index])
        elif column.is_ranked:
            _rank(X_train[:, index], X_test[:, index])

    y_train, y_test = dataset.y[split.train], dataset.y[split.test]
    n_classes = 0
    if dataset.classes:
        classes, y_train = np.unique(y_train, return_inverse=True)
        y_test, n_classes = _positions(y_test, classes, absent=-1), len(classes)

    def weights(rows: NDArray[np.integer]) -> NDArray[np.float64] | None:
        given = dataset.weights
        return None if given is None else given[rows] / weight_unit(given[split.train])

    def matrix(X: NDArray[Any], y: NDArray[Any], rows: NDArray[np.integer]) -> Matrix:
        original, task = dataset.original and dataset.original.take(rows), dataset.stated_task
        return Matrix(X, y, n_classes, dataset.categorical, weights(rows), task, original)

    return matrix(X_train, y_train, split.train), matrix(X_test, y_test, split.test)


def _renumber_levels(train: NDArray[Any], test: NDArray[Any]) -> None:
    levels = np.unique(train[~np.isnan(train)])
    for codes in (train, test):
        codes[:] = _positions(codes, levels, absent=np.nan)


def _rank(train: NDArray[Any], test: NDArray[Any]) -> None:
    """The order of the values is all that a tree sees."""
    distinct = np.unique(train[~np.isnan(train)])
    for values in (train, test):
        values[:] = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))


def _positions(values: NDArray[Any], known: NDArray[Any], absent: float) -> NDArray[Any]:
    return np.where(np.isin(values, known), np.searchsorted(known, values), absent)
