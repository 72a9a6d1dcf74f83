"""A Split says which rows train a model and which rows score it."""

import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.data.dataset import Dataset
from boostbench.errors import InputError

Rows = NDArray[np.integer]

FOLDS = 10
_SCORING_BLOCKS = 20


@dataclass(frozen=True, eq=False)
class Split:
    """Row numbers, in the order in which a library gets them. Any scheme can be written so."""

    name: str
    train: Rows
    test: Rows

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(f"{len(self.train)},{len(self.test)}".encode())
        for rows in (self.train, self.test):
            digest.update(np.ascontiguousarray(rows, dtype=np.int64).data)
        return digest.hexdigest()


def plan_splits(dataset: Dataset, n_folds: int, seed: int, repeats: int = 1) -> list[Split]:
    """The splits that the user asked for: the --test rows if there are any, or else folds."""
    if repeats < 1:
        raise InputError(f"--repeats must be 1 or more, not {repeats}")
    if repeats > 1 and (dataset.n_test or dataset.times is not None):
        fixed = "--test" if dataset.n_test else f"the time in {_role(dataset, 'time')}"
        raise InputError(f"--repeats shuffles the folds anew, which {fixed} does not allow")
    if dataset.n_test:
        splits = [holdout(dataset, dataset.n_rows - dataset.n_test)]
    else:
        splits = folds(dataset, n_folds, seed, repeats)
    check_learnable(dataset, splits)
    return splits


def check_learnable(dataset: Dataset, splits: Sequence[Split]) -> None:
    for split in splits:
        if np.ptp(dataset.y[split.train]) == 0:
            raise InputError(
                f"the training rows of {split.name} hold one value of {dataset.target!r}, so "
                "there is nothing to learn; split the rows in another way"
            )


def dated(split: Split, seconds: NDArray[Any]) -> Split:
    """Named after the first and the last date of its test rows."""
    ends = pd.to_datetime([seconds[split.test].min(), seconds[split.test].max()], unit="s")
    spelling = "%Y-%m-%d" if (ends[1] - ends[0]).days or not ends.hour.any() else "%Y-%m-%d %H:%M"
    return replace(
        split, name=f"{split.name}: {' to '.join(dict.fromkeys(ends.strftime(spelling)))}"
    )


def holdout(dataset: Dataset, n_train: int) -> Split:
    """The first `n_train` rows against the rest. Adult's standard split is at 32,561."""
    rows = np.arange(dataset.n_rows)
    return Split("holdout", rows[:n_train], rows[n_train:])


def folds(dataset: Dataset, n_folds: int, seed: int, repeats: int = 1) -> list[Split]:
    """Shuffled and stratified by class, with each group in one fold; or forward in time."""
    _check_enough_rows(dataset, n_folds)
    rows = np.arange(dataset.n_rows, dtype=np.int32)
    if dataset.times is not None:
        periods = time_periods(dataset.times, n_folds + 1)
        _check_enough(periods.max() + 1, n_folds + 1, n_folds, f"times in {_role(dataset, 'time')}")
        splits = _forward(dataset, rows, periods, "fold")
        _check_enough(len(splits), n_folds, n_folds, "periods with a group to hold out")
        return splits

    splits = []
    shuffler = np.random.RandomState(seed)  # as scikit-learn's repeated folds draw
    for repeat in range(1, repeats + 1):
        if dataset.groups is None:
            fold_of = _shuffle_rows(dataset, n_folds, shuffler)
        else:
            fold_of = _deal_groups(dataset, rows, n_folds, shuffler)
            _check_enough(fold_of.max() + 1, n_folds, n_folds, _groups(dataset))
        splits += _each_against_rest(
            rows, fold_of, f"repeat {repeat}, fold" if repeats > 1 else "fold"
        )
    return splits


def inner_folds(dataset: Dataset, split: Split, n_folds: int, seed: int) -> list[Split]:
    """Folds of a split's training rows alone, for a search or early stopping.

    There are fewer than asked where groups, times or a rare class allow no more.
    """
    rows, name = split.train, f"{split.name}, inner fold"
    if dataset.times is not None:
        periods = time_periods(dataset.times[rows], n_folds + 1)
        if splits := _forward(dataset, rows, periods, name):
            return splits
    if dataset.classes:
        n_folds = int(np.clip(np.sort(np.bincount(dataset.y[rows], minlength=2))[-2], 2, n_folds))
    fold_of = _deal_groups(dataset, rows, n_folds, np.random.RandomState(seed))
    return _each_against_rest(rows, fold_of, name)


def scoring_blocks(dataset: Dataset, split: Split) -> Rows:
    """A block for each test row. Leaving each out in turn shows how sure a score is.

    They are dealt without regard to class, since the mix of classes is part of the rows' luck.
    """
    if dataset.times is not None and (
        dataset.groups is None or np.ptp(dataset.groups[split.test]) == 0
    ):
        periods = time_periods(dataset.times[split.test], _SCORING_BLOCKS)
        if periods.any():
            return periods
    classless = replace(dataset, classes=())
    return _deal_groups(classless, split.test, _SCORING_BLOCKS, np.random.RandomState(0))


def without_shared_groups(split: Split, groups: Rows | None, seed: int = 0) -> Split:
    """A group on both sides loses its training rows or, once half of those are gone, its test rows.

    Either alone could leave nothing, where every group is on both sides.
    """
    if groups is None:
        return split
    train, test = groups[split.train], groups[split.test]
    shared = np.random.default_rng(seed).permutation(np.intersect1d(train, test))
    n_lost = np.cumsum(np.bincount(train)[shared])
    n_held = max(np.sum(n_lost <= len(train) / 2), np.sum(n_lost[:1] < len(train)))
    is_trained, is_tested = ~np.isin(train, shared[:n_held]), ~np.isin(test, shared[n_held:])
    return Split(split.name, split.train[is_trained], split.test[is_tested])


def _shuffle_rows(dataset: Dataset, n_folds: int, shuffler: np.random.RandomState) -> Rows:
    from sklearn.model_selection import KFold, StratifiedKFold

    scheme = (StratifiedKFold if dataset.classes else KFold)(
        n_folds, shuffle=True, random_state=shuffler
    )
    fold_of = np.empty(dataset.n_rows, np.int32)
    with warnings.catch_warnings():
        # A rare class may miss a fold: metrics are computed over the full list of classes.
        warnings.filterwarnings("ignore", "The least populated class")
        for fold, (_, test) in enumerate(scheme.split(dataset.y, dataset.y)):
            fold_of[test] = fold
    return fold_of


def _deal_groups(
    dataset: Dataset, rows: Rows, n_folds: int, shuffler: np.random.RandomState
) -> Rows:
    """Deal whole groups out like cards, by their rarest class and then by size.

    scikit-learn's grouped folds take minutes on a million groups.
    """
    has_groups = dataset.groups is not None and np.ptp(dataset.groups[rows]) > 0
    labels = dataset.groups[rows] if has_groups and dataset.groups is not None else rows
    _, group_of, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rarest = np.zeros(len(sizes), np.intp)
    if dataset.classes:
        y = dataset.y[rows]
        np.maximum.at(rarest, group_of, np.argsort(np.argsort(-np.bincount(y)))[y])

    order = np.lexsort((shuffler.permutation(len(sizes)), -sizes, -rarest))
    n_folds = min(n_folds, len(sizes))
    rounds = shuffler.random_sample((-(-len(sizes) // n_folds), n_folds)).argsort(axis=1)
    fold_of = np.empty(len(sizes), np.int32)
    fold_of[order] = rounds.ravel()[: len(sizes)]
    return fold_of[group_of]


def time_periods(times: NDArray[Any], n_periods: int) -> Rows:
    """Spans of time with about as many rows each. Rows of one instant are never parted."""
    _, instant_of, sizes = np.unique(times, return_inverse=True, return_counts=True)
    n_periods = min(n_periods, len(sizes))
    steps = np.arange(1, n_periods)
    starts = np.searchsorted(np.cumsum(sizes) - sizes / 2, steps * len(times) / n_periods)
    # However crowded an instant is, every period keeps one of its own.
    starts = steps + np.clip(np.maximum.accumulate(starts - steps), 0, len(sizes) - n_periods)
    return np.searchsorted(starts, instant_of, side="right")


def _forward(dataset: Dataset, rows: Rows, periods: Rows, name: str) -> list[Split]:
    splits = []
    for period in range(1, periods.max() + 1):
        split = Split(f"{name} {period}", rows[periods < period], rows[periods == period])
        splits.append(without_shared_groups(split, dataset.groups, seed=period))
    return [split for split in splits if len(split.test)]


def _each_against_rest(rows: Rows, fold_of: Rows, name: str) -> list[Split]:
    return [
        Split(f"{name} {fold + 1}", rows[fold_of != fold], rows[fold_of == fold])
        for fold in range(fold_of.max() + 1)
    ]


def _groups(dataset: Dataset) -> str:
    if "query" in dataset.roles and "group" not in dataset.roles:
        return f"queries in {_role(dataset, 'query')}"
    return f"groups in {_role(dataset, 'group')}"


def _role(dataset: Dataset, role: str) -> str:
    return repr(dataset.roles[role]) if role in dataset.roles else "the data set"


def _check_enough(found: int, needed: int, n_folds: int, what: str) -> None:
    if found < needed:
        raise InputError(
            f"{n_folds} folds need {needed} or more {what}, and there are {found}; lower --folds"
        )


def _check_enough_rows(dataset: Dataset, n_folds: int) -> None:
    if n_folds < 2:
        raise InputError(f"--folds must be 2 or more, not {n_folds}")
    _check_enough(dataset.n_rows, 2 * n_folds, n_folds, "rows")
    if dataset.classes:
        counts = np.bincount(dataset.y, minlength=len(dataset.classes))
        runner_up = np.argsort(counts, kind="stable")[-2]
        if counts[runner_up] < n_folds:
            raise InputError(
                f"{n_folds} folds need two classes of {n_folds} rows or more, but the second "
                f"largest class of {dataset.target!r}, {dataset.classes[runner_up]!r}, has "
                f"{counts[runner_up]}; check --target and --task, or lower --folds"
            )
