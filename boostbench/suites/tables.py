"""The tables that the suites fit. Each function gives a Table, which is made when first used."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial, wraps
from typing import ParamSpec

import numpy as np

from boostbench.data import Column, Dataset, Split, folds, generate, holdout, load_dataset
from boostbench.suites.suite import Table

Arguments = ParamSpec("Arguments")
Made = tuple[Dataset, Split]

COLUMNS = 28
HELD_OUT = 20_000
MOST_FLIGHTS = 300_000
_CODED_COLUMNS = 4
_BINS = 64
_FOLDS = 5


def deferred(make: Callable[Arguments, Made]) -> Callable[Arguments, Table]:
    @wraps(make)
    def table(*given: Arguments.args, **named: Arguments.kwargs) -> Table:
        return cache(partial(make, *given, **named))

    return table


def _named(dataset: Dataset, n_rows: int, name: str) -> Made:
    return replace(dataset, name=name), holdout(dataset, n_rows)


@deferred
def numeric(n_rows: int, n_columns: int = COLUMNS, held_out: int = HELD_OUT) -> Made:
    return _named(generate(n_rows + held_out, n_columns), n_rows, "generated, two classes")


@deferred
def bundled(name: str) -> Made:
    dataset = load_dataset(name)
    return dataset, fold_of(dataset, 0)


@deferred
def flights(n_rows: int) -> Made:
    """So many rows drawn at random. Every size holds out the same, and contains the smaller."""
    dataset = _whole_table("flights")
    rows = np.random.default_rng(0).permutation(dataset.n_rows)
    return dataset, Split("holdout", np.sort(rows[HELD_OUT:][:n_rows]), np.sort(rows[:HELD_OUT]))


@cache
def _whole_table(name: str) -> Dataset:
    """One object for all its cases, since a worker is sent a data set whenever it is another."""
    return load_dataset(name)


def fold_of(dataset: Dataset, repeat: int) -> Split:
    return folds(dataset, _FOLDS, seed=0)[repeat % _FOLDS]


@deferred
def many_classes(n_rows: int, n_classes: int) -> Made:
    dataset = generate(n_rows + HELD_OUT, COLUMNS, "regression")
    y = np.searchsorted(np.quantile(dataset.y, np.arange(1, n_classes) / n_classes), dataset.y)
    banded = replace(dataset, y=y, classes=tuple(map(str, range(n_classes))))
    return _named(banded, n_rows, f"generated, {n_classes} classes")


@deferred
def with_levels(n_rows: int, n_levels: int) -> Made:
    """Four of ten columns have equally common levels, each with an effect drawn at random.

    The levels carry as much of the signal as the numbers do, and their codes carry no order.
    """
    numbers = generate(n_rows + HELD_OUT, 10 - _CODED_COLUMNS, "regression")
    rng = np.random.default_rng(1)
    codes = rng.integers(n_levels, size=(len(numbers.y), _CODED_COLUMNS))
    effects = sum(rng.standard_normal(n_levels)[column] for column in codes.T)
    y = numbers.y / numbers.y.std() + effects / np.std(effects)
    levels = tuple(map(str, range(n_levels)))
    dataset = replace(
        numbers,
        X=np.hstack([numbers.X, codes], dtype=np.float32),
        y=(y > np.median(y)).astype(np.intp),
        columns=(*numbers.columns, *(Column(f"c{at}", levels) for at in range(_CODED_COLUMNS))),
        classes=("0", "1"),
    )
    return _named(dataset, n_rows, f"generated, {n_levels:,} levels")


@deferred
def mostly_zero(n_rows: int, n_columns: int, density: float) -> Made:
    """A noisy linear target, to which every column adds."""
    rng, shape = np.random.default_rng(0), (n_rows + HELD_OUT // 4, n_columns)
    X = rng.standard_exponential(shape, np.float32) * (rng.random(shape, np.float32) < density)
    signal = X @ (rng.standard_normal(n_columns) / np.arange(1, n_columns + 1) ** 0.5)
    y = signal + 0.3 * signal.std() * rng.standard_normal(len(X))
    dataset = Dataset(
        name="",
        X=X,
        y=(y > np.median(y)).astype(np.intp),
        columns=tuple(Column(f"x{at}") for at in range(n_columns)),
        target="y",
        classes=("0", "1"),
    )
    return _named(dataset, n_rows, f"generated, {density:.0%} filled")


@deferred
def binned(n_rows: int) -> Made:
    """So few distinct values that every library gives each a bin of its own."""
    dataset = generate(n_rows + HELD_OUT, COLUMNS, "regression")
    for column in dataset.X.T:
        column[:] = 1 + _equal_bins(column, _BINS)
    return _named(dataset, n_rows, f"generated, {_BINS} values a column")


def _equal_bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    return np.searchsorted(np.quantile(values, np.arange(1, n_bins) / n_bins), values)
