"""Target statistics: a categorical column becomes the mean target of each row's level.

A test row's statistic comes from the training rows. The methods differ in which rows give a
training row its own (Prokhorenkova et al. 2018, section 3.2):

    greedy          all of them, so its own target leaks in
    leave_one_out   all the others, which leaks too: of two rows of a level, the higher gets less
    holdout         a share that is set aside, and that the model is not fitted to
    ordered         those before it in a shuffle or, where the table has a time, in time
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.data import Column, Dataset, Split
from boostbench.data.limits import check_size
from boostbench.data.scaling import needs_ranks
from boostbench.errors import InputError
from boostbench.study.definition import Encode

_BY_ROW = ("y", "weights", "groups", "times", "queries", "table_rows")


def check_encodable(dataset: Dataset, plan: Encode) -> None:
    if not (n_categorical := len(dataset.categorical)):
        raise InputError("its data has no categorical column; name them in `options.categorical`")
    n_sets = sum(math.comb(n_categorical, size) for size in range(1, plan.combine + 1))
    n_statistics = n_sets * (len(dataset.classes) if len(dataset.classes) > 2 else 1)
    check_size(dataset.n_rows, len(dataset.columns) - n_categorical + n_statistics)


def feature_names(dataset: Dataset, plan: Encode | None) -> list[str]:
    """Of the columns that a model gets. With over two classes, each has its own statistic."""
    if plan is None:
        return [column.name for column in dataset.columns]
    of_classes = [f": {name}" for name in dataset.classes] if len(dataset.classes) > 2 else [""]
    return [
        " × ".join(dataset.columns[at].name for at in sources) + suffix
        for sources in _sources(dataset, plan)
        for suffix in (of_classes if sources[0] in dataset.categorical else [""])
    ]


def encoded(dataset: Dataset, splits: Sequence[Split], plan: Encode) -> tuple[Dataset, list[Split]]:
    """A table in which each split has rows of its own, encoded from its training rows alone."""
    blocks, taken, moved, start = [], [], [], 0
    for split in splits:
        X, rows = _encoded_rows(dataset, split, plan)
        places = np.split(start + np.arange(len(rows)), [len(rows) - len(split.test)])
        blocks.append(X)
        taken.append(rows)
        moved.append(Split(split.name, *places))
        start += len(rows)
    X, rows = np.concatenate(blocks), np.concatenate(taken)
    columns = tuple(
        Column(name, is_ranked=needs_ranks(values))
        for name, values in zip(feature_names(dataset, plan), X.T, strict=True)
    )
    by_row = {
        name: array[rows] for name in _BY_ROW if (array := getattr(dataset, name)) is not None
    }
    return replace(dataset, X=X, columns=columns, n_test=0, **by_row), moved


def _sources(dataset: Dataset, plan: Encode) -> list[tuple[int, ...]]:
    """Each column in its place, and then the combinations of categorical ones."""
    sizes = range(2, plan.combine + 1)
    combined = [each for size in sizes for each in combinations(dataset.categorical, size)]
    return [(at,) for at in range(len(dataset.columns))] + combined


def _encoded_rows(
    dataset: Dataset, split: Split, plan: Encode
) -> tuple[NDArray[np.floating], NDArray[np.integer]]:
    """The features of the rows to fit and then of the test rows, and their row numbers."""
    n_train, rows = len(split.train), np.concatenate([split.train, split.test])
    # numpy's legacy generator, with which CatBoost's benchmark shuffled.
    order = np.random.RandomState(plan.seed).permutation(n_train)
    if dataset.times is not None:
        order = order[np.argsort(dataset.times[split.train][order], kind="stable")]
    summed = order[: math.ceil(plan.share * n_train)] if plan.method == "holdout" else order

    targets = dataset.y[split.train, None].astype(np.float64)
    if len(dataset.classes) > 2:
        targets = (targets == np.arange(len(dataset.classes))).astype(np.float64)
    weights = np.ones(n_train) if dataset.weights is None else dataset.weights[split.train]
    # What each row adds to its level: to the sum of each target and, last, to the count.
    terms = np.column_stack([targets, np.ones(n_train)]) * (weights / weights.mean())[:, None]
    terms = terms[summed]
    prior = terms[:, :-1].sum(axis=0) / terms[:, -1].sum() if plan.prior is None else plan.prior

    features = []
    for sources in _sources(dataset, plan):
        values = dataset.X[:, sources][rows]
        if sources[0] not in dataset.categorical:
            features.append(values)
            continue
        # A missing value is a level like any other.
        levels = pd.DataFrame(values).groupby(list(range(len(sources))), dropna=False).ngroup()
        level_of = levels.to_numpy()
        totals = np.zeros((level_of.max() + 1, terms.shape[1]))
        np.add.at(totals, level_of[summed], terms)
        sums = totals[level_of]
        if plan.method == "leave_one_out":
            sums[summed] -= terms
        elif plan.method == "ordered":
            sums[summed] = pd.DataFrame(terms).groupby(level_of[summed]).cumsum() - terms
        features.append(
            (sums[:, :-1] + plan.prior_weight * prior) / (sums[:, -1:] + plan.prior_weight)
        )
    kept = np.delete(np.arange(len(rows)), summed if plan.method == "holdout" else [])
    return np.hstack(features)[kept], rows[kept]
