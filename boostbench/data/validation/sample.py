"""The rows on which validation weighs its evidence, and a small forest to weigh it with.

Rows are chosen by their contents, and features and a regression target are replaced by their ranks.
So neither the order of the rows nor the unit of a column has a say.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.data.dataset import Dataset

Array = NDArray[Any]
Fold = tuple[Array, Array]  # masks of the training and the test rows

SAMPLE_ROWS = 20_000
FOREST_ROWS = 3_000

_FOREST_COLUMNS = 30
_FOLDS = 3
_MOST_CLASSES = 30  # the largest; the others count as none of these
_MOST_BINS = 256
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows of a data set, shuffled."""

    rows: Array  # (rows,): their places in the data set
    X: Array  # (rows, columns): ranks between 0 and 1, and -1 for missing
    Y: Array  # (rows, outputs): the target's rank, or an indicator for each class
    groups: Array  # (rows,): rows of one group share a fold
    is_categorical: Array  # (columns,)

    @classmethod
    def of(cls, dataset: Dataset, rows: Array) -> Self:
        X = np.empty((len(rows), len(dataset.columns)), np.float32, order="F")
        for index in range(X.shape[1]):
            X[:, index] = ranks(dataset.X[rows, index])
        y = dataset.y[rows]
        if dataset.classes:
            sizes = np.bincount(y)
            largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
            Y = (y[:, None] == np.sort(largest[sizes[largest] > 0])).astype(float)
        else:
            Y = ranks(y)[:, None]
        groups = np.arange(len(rows)) if dataset.groups is None else dataset.groups[rows]
        is_categorical = np.array([column.levels is not None for column in dataset.columns])
        return cls(rows, X, Y, groups, is_categorical)

    def take(self, at: Array | slice) -> Self:
        return replace(self, rows=self.rows[at], X=self.X[at], Y=self.Y[at], groups=self.groups[at])

    def out_of_fold(self, features: Array, folds: Iterable[Fold]) -> Array:
        """What extremely randomized trees predict for each row, trained on the rest of its fold."""
        from sklearn.ensemble import ExtraTreesRegressor

        Y = self.Y
        predictions = np.tile(Y.mean(axis=0), (len(Y), 1))
        for train, test in folds:
            if train.any() and test.any() and features.size:
                chosen = np.flatnonzero(train)[:FOREST_ROWS]
                forest = ExtraTreesRegressor(25, min_samples_leaf=2, random_state=0)
                forest.fit(features[chosen], Y[chosen] if Y.shape[1] > 1 else Y[chosen, 0])
                predictions[test] = forest.predict(features[test]).reshape(test.sum(), -1)
        return predictions

    def best_features(self, columns: Array, scores: Array) -> Array:
        """Of these columns, as many as a forest can take quickly: those that predict best alone."""
        return self.X[:, columns[np.argsort(-scores[columns], kind="stable")[:_FOREST_COLUMNS]]]


def shuffle_rows(dataset: Dataset) -> Array:
    """A new place for each row. The rows are sorted first, so their given order has no say."""
    keys = np.zeros(dataset.n_rows, np.int64)
    for values in (dataset.y, *dataset.X.T):
        codes = pd.factorize(values, sort=True)[0] + 1
        keys, distinct = pd.factorize(keys * (dataset.n_rows + 1) + codes, sort=True)
        if len(distinct) == dataset.n_rows:
            break
    shuffled = np.random.default_rng(0).permutation(np.argsort(keys, kind="stable"))
    return np.asarray(np.argsort(shuffled))


def draw_rows(dataset: Dataset, rows: Array) -> Array:
    """The first of these rows. Classes are thinned one by one, so that a rare one stays whole."""
    if len(rows) <= SAMPLE_ROWS or not dataset.classes:
        return rows[:SAMPLE_ROWS]
    rows = rows[places(dataset.y[rows]) < SAMPLE_ROWS // len(dataset.classes)]
    return np.random.default_rng(0).permutation(rows)  # else a rare class would come last


def hash_rows(columns: Iterable[Array], n_rows: int) -> NDArray[np.uint64]:
    hashes = np.zeros(n_rows, np.uint64)
    for values in columns:
        # Every NaN must have the same bits, and so must both zeros.
        plain = np.where(np.isnan(values), np.nan, np.add(values, 0.0, dtype=np.float64))
        hashes = (hashes ^ pd.util.hash_array(plain)) * _MIX + np.uint64(1)
    return hashes


def places(labels: Array) -> Array:
    """How many rows with its label come before each row."""
    return np.asarray(pd.Series(labels).groupby(labels, sort=False).cumcount())


def ranks(values: Array) -> Array:
    """Between 0 and 1, with ties at their mean rank. Missing is -1."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    mean_ranks = (np.cumsum(counts) - counts / 2)[position] / len(values)
    return np.where(np.isnan(values), -1, mean_ranks)


def grouped_folds(groups: Array) -> Iterator[Fold]:
    """Of a sample's rows, which are shuffled already."""
    fold_of = pd.factorize(groups)[0] % _FOLDS
    return ((fold_of != fold, fold_of == fold) for fold in range(_FOLDS))


def bins_of(ranked: Array, is_categorical: bool) -> Array:
    """A bin for each value, or for each quantile where numbers are many. Missing has its own."""
    bins, distinct = pd.factorize(ranked)
    n_bins = min(_MOST_BINS, int(np.sqrt(len(ranked))))
    if is_categorical or len(distinct) <= n_bins:
        return np.asarray(bins)
    return np.where(ranked < 0, n_bins, ranked * n_bins).astype(np.intp)


def sums_by(labels: Array, values: Array) -> Array:
    """(labels, columns) from (rows,) and (rows, columns)."""
    sums = np.empty((labels.max(initial=-1) + 1, values.shape[1]))
    for index, column in enumerate(values.T):
        sums[:, index] = np.bincount(labels, column)
    return sums
