"""What a user's own estimator, scorer and folds see of a table."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from boostbench.data.columns import as_numbers
from boostbench.data.dataset import Dataset, Original
from boostbench.data.messages import DataWarning, flag
from boostbench.data.splits import Rows, Split, dated
from boostbench.data.validation.targets import with_whole_queries
from boostbench.errors import InputError

_MOST_COPIED = 0.05  # of the test rows
_KINDS_OF_FOLDS = "folds must be a number, a splitter, or a list of (train, test) row numbers"


def original_of(
    dataset: Dataset, typed: pd.DataFrame, sources: Sequence[Any], left_out: Collection[str]
) -> Original:
    """`typed` has the data set's rows. Of `sources` that are frames, the own values are taken."""
    frame = typed
    if is_as_given := all(
        isinstance(each, pd.DataFrame) and each.columns.is_unique for each in sources
    ):
        frame = pd.concat(sources, ignore_index=True).iloc[dataset.table_rows]
    frame = frame.reset_index(drop=True)
    names = {str(name).strip(): name for name in frame.columns}
    X = frame.drop(columns=[names.get(name, name) for name in {dataset.target, *left_out}])
    if not is_as_given:
        X = X.apply(_as_read_csv)
    if not dataset.classes:
        return Original(X, dataset.y, dataset.weights, is_as_given)
    # One label for each class, however it is spelt in other rows.
    labels = frame[names.get(dataset.target, dataset.target)].iloc[
        np.unique(dataset.y, return_index=True)[1]
    ]
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    return Original(X, np.array(labels.tolist())[dataset.y], dataset.weights, is_as_given)


def _as_read_csv(values: pd.Series) -> pd.Series:
    """With the dtype that pandas gives a clean file's column, which estimators are written for."""
    if values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**53)).all():
        return values.astype(np.int64)
    if values.dtype.kind != "O":
        return values
    truth = values.astype("string").str.lower().map({"true": True, "false": False})
    if truth.notna().all():
        return truth.astype(bool)
    return values.astype(object).where(values.notna(), np.nan).infer_objects()


def are_own_folds(folds: Any, fold_column: str | None) -> bool:
    return fold_column is not None or not isinstance(folds, Integral | None)


def check_folds(folds: Any) -> None:
    is_known = isinstance(folds, Integral | Iterable | None) or hasattr(folds, "split")
    if isinstance(folds, str | bool) or not is_known:
        raise InputError(_KINDS_OF_FOLDS)


def own_splits(folds: Any, dataset: Dataset, original: Original) -> list[Split]:
    """From a scikit-learn splitter, or from pairs of the table's row numbers, counted from 0."""
    if hasattr(folds, "split"):
        groups = dataset.groups if dataset.roles.keys() & {"group", "query"} else None
        try:
            pairs = list(folds.split(original.X, original.y, groups))
        except ValueError as error:
            remedy = "; name the column with group=" if "groups" in str(error) else ""
            raise InputError(
                f"{type(folds).__name__} cannot split this data set: {error}{remedy}"
            ) from error
    else:
        pairs = [tuple(_places(dataset, rows) for rows in _pair(pair)) for pair in folds]
    splits = [Split(f"fold {at}", *map(np.asarray, pair)) for at, pair in enumerate(pairs, start=1)]
    if not splits:
        raise InputError("folds holds no split; a generator can be read only once")
    for split in splits:
        if not (len(split.train) and len(split.test)):
            raise InputError(f"{split.name} has no training rows, or no test rows")
        if n_shared := len(np.intersect1d(split.train, split.test)):
            raise InputError(f"{split.name} tests on {n_shared:,} of its own training rows")
    return splits


def column_splits(values: pd.Series) -> list[Split]:
    """Each value is a fold. A row with none, or with -1, always trains."""
    fold_of, labels = pd.factorize(
        values.mask(values.astype("string").isin(["-1", "-1.0"])), sort=True
    )
    rows, names = np.arange(len(values)), [str(label).removesuffix(".0") for label in labels]
    if not names or len(names) + (fold_of < 0).any() < 2 or len(names) > len(values) / 2:
        raise InputError(
            f"--fold-column needs a few values, and {values.name!r} has {len(names):,}"
        )
    return [
        Split(f"fold {name}", rows[fold_of != at], rows[fold_of == at])
        for at, name in enumerate(names)
    ]


def under_own_splits(
    dataset: Dataset, typed: pd.DataFrame, splits: Sequence[Split]
) -> tuple[Dataset, list[Split]]:
    """Only folds that keep to a time, or to groups, settle the warning about it."""

    def go_forward(times: Any) -> bool:
        return all(times[each.train].max() <= times[each.test].min() for each in splits)

    def share_in_training(groups: Any) -> float:
        codes = pd.factorize(groups)[0]
        return float(
            np.concatenate([np.isin(codes[s.test], codes[s.train]) for s in splits]).mean()
        )

    warnings = []
    for each in dataset.warnings:
        values = typed.get(each.column)
        if each.kind == "group" and values is not None and not share_in_training(values):
            continue
        if each.kind in ("time", "time_folds") and values is not None:
            if go_forward(as_numbers(values)):
                continue
            keep = flag("keep", str(each.column))
            action = f"Give folds that go forward in it, or {keep} if no later ones will come."
            each = replace(each, kind="time", action=action)
        if each.action.endswith("in one fold.") and (share := share_in_training(dataset.groups)):
            action = (
                f"Your folds train on a copy of {share:.1%} of their test rows. Give --duplicates "
                "drop to keep only the first of each, or --duplicates keep if they are no copies."
            )
            each = DataWarning(
                "copies" if share > _MOST_COPIED else "overlap", None, each.message, action
            )
        warnings.append(each)

    is_stopped = any(each.kind == "time" for each in warnings)
    if dataset.times is not None and not is_stopped and not go_forward(dataset.times):
        raise InputError(
            f"your folds train on later rows than they test, by {dataset.roles['time']!r}"
        )
    for role, units in ("query", dataset.queries), ("group", dataset.groups):
        if role in dataset.roles and share_in_training(units):
            what = "queries" if role == "query" else "groups"
            raise InputError(
                f"your folds test on {what} of {dataset.roles[role]!r} that they train on"
            )
    dataset = replace(dataset, warnings=tuple(warnings))
    for _, values in typed.items():
        if (
            values.dtype.kind == "M"
            and values.notna().all()
            and go_forward(times := as_numbers(values))
        ):
            return with_whole_queries(replace(dataset, times=times)), [
                dated(split, times) for split in splits
            ]
    return dataset, list(splits)


def _pair(pair: Any) -> Iterable[Any]:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise InputError(_KINDS_OF_FOLDS)
    return pair


def _places(dataset: Dataset, numbers: Any) -> Rows:
    """In the data set, which lacks the table's rows that have no target."""
    assert dataset.table_rows is not None
    numbers = np.asarray(numbers)
    numbers = np.flatnonzero(numbers) if numbers.dtype == bool else numbers
    if numbers.size and (numbers.dtype.kind not in "iu" or numbers.ndim != 1):
        raise InputError("the rows of a fold must be whole numbers")
    if numbers.size and not 0 <= numbers.min() <= numbers.max() < dataset.n_table_rows:
        raise InputError(f"the rows of a fold must be from 0 to {dataset.n_table_rows - 1:,}")
    return np.searchsorted(dataset.table_rows, numbers[np.isin(numbers, dataset.table_rows)])
