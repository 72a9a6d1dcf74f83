"""The tables of the matrix: small samples of known data, named `source+change+change`."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from boostbench.data import Column, Dataset, Split, generate, holdout, load_dataset

_ROWS = 1250
_ROWS_OF_WIDE_TABLES = {"ames": 625, "digits": 500}
_TRAINING_SHARE = 0.8
_LARGE = (280_000, 5)  # so that over 200,000 are left where early stopping holds some out
_GENERATED: dict[str, str] = {
    "generated": "regression",
    "generated-binary": "binary",
    "generated-multiclass": "multiclass",
}
_GENERATED_COLUMNS = 6


def _codes(table: Dataset) -> Dataset:
    return replace(table, columns=tuple(Column(column.name) for column in table.columns))


def _complete(table: Dataset) -> Dataset:
    kept = ~np.isnan(table.X).any(axis=1)
    return replace(table, X=table.X[kept], y=table.y[kept])


def _holes(table: Dataset) -> Dataset:
    return replace(table, X=np.where(_scattered(table, 0.2), np.nan, table.X))


def _zeros(table: Dataset) -> Dataset:
    return replace(table, X=np.where(_scattered(table, 0.5), 0.0, table.X))


def _positive(table: Dataset) -> Dataset:
    return replace(table, X=np.exp(table.X.astype(np.float64)))


def _whole(table: Dataset) -> Dataset:
    return replace(table, X=np.round(20 * table.X.astype(np.float64)))


def _levels(table: Dataset) -> Dataset:
    X, labels = table.X.copy(), np.random.default_rng(0).permutation(12)
    X[:, :2] = labels[np.digitize(X[:, :2], np.linspace(-1.5, 1.5, len(labels) - 1))]
    levels = tuple(map(str, range(len(labels))))
    coded = [replace(column, levels=levels) for column in table.columns[:2]]
    return replace(table, X=X, columns=(*coded, *table.columns[2:]))


def _large(table: Dataset) -> Dataset:
    return generate(*_LARGE, table.task.name)


def _scattered(table: Dataset, share: float) -> np.ndarray:
    draws = np.random.default_rng(0).random(table.X.shape)
    return (draws < share) & (np.arange(table.X.shape[1]) % 2 == 0)


CHANGES: dict[str, tuple[Callable[[Dataset], Dataset], str]] = {
    "codes": (_codes, "level codes count as numbers"),
    "complete": (_complete, "rows with a missing value are left out"),
    "holes": (_holes, "a fifth of the values in every other column are missing"),
    "zeros": (_zeros, "half of the values in every other column are zero"),
    "positive": (_positive, "features are exponentiated"),
    "whole": (_whole, "features are multiplied by 20 and rounded"),
    "levels": (_levels, "the first two features are cut into 12 levels, in random order"),
    "large": (_large, "280,000 rows of five features are generated, and all are used"),
}


@cache
def load_case_table(name: str) -> tuple[Dataset, Split]:
    """The table, shuffled, and its split into training and held-out rows."""
    source, *changes = name.split("+")
    table = _source(source)
    for change in changes:
        table = CHANGES[change][0](table)
    rows = np.random.default_rng(0).permutation(table.n_rows)
    rows = rows[: None if "large" in changes else _ROWS_OF_WIDE_TABLES.get(source, _ROWS)]
    table = replace(table, name=name, X=table.X[rows].astype(np.float64), y=table.y[rows])
    return table, holdout(table, int(_TRAINING_SHARE * table.n_rows))


def row_weights(n_rows: int) -> np.ndarray:
    """The weights of the weighted cases."""
    return np.random.default_rng(0).uniform(0.25, 3, n_rows)


@cache
def _source(name: str) -> Dataset:
    if name in _GENERATED:
        return generate(_ROWS, _GENERATED_COLUMNS, _GENERATED[name])
    return load_dataset(name)
