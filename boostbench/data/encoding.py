"""A Matrix is what a library is given: numbers only, coded from the training rows alone."""

from collections.abc import Iterable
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
    queries: NDArray[np.integer] | None = None  # (rows,); in rows to fit, they never fall
    offsets: NDArray[np.float64] | None = None  # (rows,): added to the raw scores in `fit`

    @property
    def task(self) -> Task:
        return self.stated_task or task_for(self.n_classes)

    @property
    def query_sizes(self) -> NDArray[np.intp] | None:
        return None if self.queries is None else np.unique(self.queries, return_counts=True)[1]

    def take(self, rows: NDArray[np.integer]) -> Self:
        names = ("X", "y", "weights", "queries", "offsets")
        taken = {name: array[rows] for name in names if (array := getattr(self, name)) is not None}
        return replace(self, **taken, original=self.original and self.original.take(rows))

    def spread_rows(self, most: int) -> NDArray[np.intp]:
        """About so many rows, from all over the matrix; or whole queries."""
        units = np.arange(len(self.y)) if self.queries is None else self.queries
        distinct = np.unique(units)
        count = min(max(most * len(distinct) // len(units), 1), len(distinct))
        chosen = distinct[np.linspace(0, len(distinct) - 1, count).astype(np.intp)]
        return np.flatnonzero(np.isin(units, chosen))

    def by_query(self) -> Self:
        """Sorted by query, as libraries need, and then by the features and the grade.

        A ranker's first round takes the rows' order for its ranking, so the table's has no say.
        """
        if self.queries is None:
            return self
        keys = self.queries.astype(np.int64)
        for values in (*self.X.T, self.y):
            codes = np.unique(values, return_inverse=True)[1]
            distinct, keys = np.unique(keys * len(keys) + codes, return_inverse=True)
            if len(distinct) == len(keys):
                break
        return self.take(np.argsort(keys, kind="stable"))

    def score(
        self, predictions: NDArray[Any], metrics: Iterable[str] | None = None
    ) -> dict[str, float]:
        return self.task.score(self.y, predictions, self.weights, metrics, self.queries)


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
        original = dataset.original and dataset.original.take(rows)
        task = dataset.task if len(dataset.classes) == 2 else dataset.stated_task
        queries, offsets = (
            None if each is None else each[rows] for each in (dataset.queries, dataset.offsets)
        )
        categorical = dataset.categorical
        return Matrix(X, y, n_classes, categorical, weights(rows), task, original, queries, offsets)

    return matrix(X_train, y_train, split.train).by_query(), matrix(X_test, y_test, split.test)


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
