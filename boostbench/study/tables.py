"""A study's tables: read, generated or prepared, then cut into training and test rows."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boostbench.data import (
    BUILT_IN,
    Column,
    Dataset,
    Split,
    generate,
    holdout,
    load_dataset,
    load_table,
)
from boostbench.data.fetched import FETCHED
from boostbench.data.limits import check_size
from boostbench.data.scaling import choose_target_scale
from boostbench.data.splits import Rows, without_shared_groups
from boostbench.errors import InputError, unknown
from boostbench.study.definition import Data, RSample
from boostbench.study.folds import RSession, rsample_test_rows


def singh_adult() -> Dataset:
    """Adult as Sadanand Singh's posts prepare it: eleven columns, levels coded in string order."""
    adult = load_table("adult")

    def bands(values: pd.Series, width: int) -> pd.Series:
        return (values // width * width).map(lambda low: f"{low:.0f}-{low + width - 1:.0f}")

    levels = {"age_group": bands(adult["age"], 10), "education": bands(adult["education_num"], 5)}
    for name in ("workclass", "marital_status", "occupation", "relationship", "race", "sex"):
        levels[name] = adult[name].astype("string").fillna("Unknown")
    coded = pd.DataFrame({name: pd.factorize(text, sort=True)[0] for name, text in levels.items()})
    others = adult[["capital_gain", "capital_loss", "hours_per_week", "income"]]
    entry = BUILT_IN["adult"]
    dataset = Dataset.from_frame(coded.join(others), "income", name="adult")
    return replace(dataset, credit=f"{entry.credit}; {entry.licence}")


def sine_wave() -> Dataset:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2 * np.pi, 1000)
    frame = pd.DataFrame({"x": x, "y": np.sin(x) + rng.normal(0, 0.3, len(x))})
    return Dataset.from_frame(frame, "y", name="a noisy sine wave")


def waves() -> Dataset:
    """Continuous float64 features, which float32 cannot hold."""
    dataset = generate(6_300, 8, "regression")
    return replace(dataset, X=np.pi * dataset.X.astype(np.float64), name="generated")


PREPARED = {"singh-adult": singh_adult, "sine-wave": sine_wave, "waves": waves}


def load_data(data: Data, folder: Path) -> tuple[Dataset, Split]:
    """Without a split, all rows train, and only models with folds can be scored."""
    dataset = _dataset(data, folder)
    return dataset, _split(dataset, data, folder)


def redrawn(
    dataset: Dataset, split: Split, data: Data, folder: Path, offset: int
) -> tuple[Dataset, Split]:
    """Other generated rows or, of a real table, another split."""
    if data.generator:
        return load_data(data.model_copy(update={"seed": data.seed + offset}), folder)
    return dataset, resplit(dataset, split, data, (data.rsample or data).seed + offset)


def _dataset(data: Data, folder: Path) -> Dataset:
    if data.generator:
        dataset = _generated(data)
    else:
        dataset = PREPARED[data.source]() if data.source in PREPARED else _read(data, folder)
    if data.codes:
        dataset = replace(dataset, columns=tuple(Column(each.name) for each in dataset.columns))
    if data.log_target:
        if dataset.classes or dataset.y.min() <= 0:
            raise InputError(f"log_target needs numbers above 0 in {dataset.target!r}")
        logs = np.log(dataset.y)
        dataset = replace(dataset, y=logs, target_scale=choose_target_scale(logs))
    return replace(dataset, credit=data.credit or dataset.credit)


def _generated(data: Data) -> Dataset:
    from sklearn import datasets

    generator = getattr(datasets, data.generator or "")
    signature = inspect.signature(generator).parameters
    defaults = {
        name: each.default
        for name, each in signature.items()
        if name not in ("random_state", "n_targets") and not isinstance(each.default, bool)
    }
    for name in data.params.keys() - defaults.keys():
        raise unknown(f"parameter of {data.generator}", name, defaults)
    # Beside its rows, a generator holds the centres of its clusters, and the features' covariance.
    sizes = defaults | data.params
    n_clusters = sizes.get("n_classes", 1) * sizes.get("n_clusters_per_class", 1)
    n_features = sizes.get("n_features", 10)
    n_rows = max(sizes["n_samples"], sizes.get("centers") or 0, n_clusters, n_features)
    check_size(int(n_rows), int(n_features))
    try:
        X, y = generator(**data.params, random_state=data.seed)
    except ValueError as error:
        raise InputError(str(error)) from error
    frame = pd.DataFrame(X).rename(columns=lambda at: f"x{at + 1}").assign(y=y)
    dataset = load_dataset(frame, data.target or "y", **data.options)
    return replace(dataset, name=f"scikit-learn's {data.generator}")


def _read(data: Data, folder: Path) -> Dataset:
    name = data.source or ""
    is_fetched = name in FETCHED and not (folder / name).is_file()
    is_named = name in BUILT_IN or is_fetched or name.startswith("openml:")
    options: dict[str, Any] = data.options | ({"test": folder / data.test} if data.test else {})
    dataset = load_dataset(name if is_named else folder / name, data.target, **options)
    if "time" in options:
        return dataset
    # A study repeats a published split, so a date that it does not name decides nothing.
    roles = {role: name for role, name in dataset.roles.items() if role != "time"}
    return replace(dataset, times=None, roles=roles)


def _split(dataset: Dataset, data: Data, folder: Path) -> Split:
    if data.rsample:
        return _rsample_split(dataset, data.rsample)
    if data.train_share:
        n_train = round(data.train_share * dataset.n_rows)
        if not 0 < n_train < dataset.n_rows:
            raise InputError(f"train_share leaves {n_train:,} of {dataset.n_rows:,} rows to train")
        order = np.random.default_rng(data.seed).permutation(dataset.n_rows)
        return _cut(dataset, order, n_train, "holdout")
    if isinstance(data.train_rows, int):
        if data.train_rows >= dataset.n_rows:
            raise InputError(f"train_rows leaves no test row of {dataset.n_rows:,}")
        return _cut(dataset, np.arange(dataset.n_rows), data.train_rows, "holdout")
    if data.train_rows is not None or data.test_rows is not None:
        train = _listed_rows(dataset, "train_rows", data.train_rows, folder)
        return _listed_split(
            dataset, train, _listed_rows(dataset, "test_rows", data.test_rows, folder)
        )
    return holdout(dataset, dataset.n_rows - dataset.n_test)


def _listed_rows(
    dataset: Dataset, key: str, listed: list[int] | str | None, folder: Path
) -> Rows | None:
    """Numbers count the table's rows, and the data set lacks those that have no target."""
    if listed is None:
        return None
    if isinstance(listed, str):
        path = folder / listed
        try:
            text = path.read_text(encoding="utf-8-sig").strip().strip("[]")  # as Python prints
            read = [float(word) for word in text.replace(",", " ").split()]  # as numpy saves
            if not all(map(float.is_integer, read)):
                raise ValueError
            listed = list(map(int, read))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except ValueError:  # whose message would quote a file that may be none of the study's
            raise InputError(f"{key}: {path} must hold only whole numbers") from None
    in_table = np.arange(dataset.n_rows) if dataset.table_rows is None else dataset.table_rows
    n_rows = dataset.n_table_rows or dataset.n_rows
    if not all(0 <= number < n_rows for number in listed):
        raise InputError(f"{key} count from 0, and must be {n_rows - 1:,} at most")
    numbers = pd.Index(listed, np.int64)
    if numbers.has_duplicates:
        raise InputError(f"{key} holds row {numbers[numbers.duplicated()][0]} twice")
    return np.searchsorted(in_table, numbers[numbers.isin(in_table)])


def _listed_split(dataset: Dataset, train: Rows | None, test: Rows | None) -> Split:
    """The side that is not listed has all the other rows."""
    every = np.arange(dataset.n_rows)
    train = np.delete(every, [] if test is None else test) if train is None else train
    test = np.delete(every, train) if test is None else np.sort(test)
    if not (len(train) and len(test)):
        raise InputError(f"the listed rows leave none to {'test' if len(train) else 'train'}")
    if n_shared := len(np.intersect1d(train, test)):
        raise InputError(f"train_rows and test_rows share {n_shared:,} of their rows")
    if dataset.times is not None and dataset.times[train].max() > dataset.times[test].min():
        raise InputError("the listed rows train on the future; change them, or remove `time`")
    groups = _named_groups(dataset)
    if groups is not None and np.isin(groups[test], groups[train]).any():
        raise InputError("the listed rows part a group or a query; keep each on one side")
    return Split("listed", train, test)


def _named_groups(dataset: Dataset) -> Rows | None:
    """Copies of a row are a group too, but a published split takes no notice of those."""
    return dataset.groups if dataset.roles.keys() & {"group", "query"} else None


def _cut(dataset: Dataset, order: np.ndarray, n_train: int, name: str) -> Split:
    """The first rows of this order train, or the earliest. A named group is never parted."""
    groups = _named_groups(dataset)
    if dataset.times is not None:
        order = np.argsort(dataset.times, kind="stable")
    elif groups is not None:
        by_first_row = pd.factorize(groups[order])[0]
        order = order[np.argsort(by_first_row, kind="stable")]
        n_train = int(np.sum(by_first_row < np.sort(by_first_row)[n_train]))
        if not n_train:
            raise InputError("the training rows would be fewer than those of one group")
    split = Split(name, np.sort(order[:n_train]), np.sort(order[n_train:]))
    return without_shared_groups(split, groups)


def resplit(dataset: Dataset, split: Split, data: Data, seed: int) -> Split:
    """Another split of the same kind and size."""
    if data.rsample:
        return _rsample_split(dataset, data.rsample.model_copy(update={"seed": seed}))
    if not len(split.test):
        return replace(split, name="redrawn")
    rows = np.random.default_rng(seed).permutation(dataset.n_rows)
    return _cut(dataset, rows, len(split.train), "redrawn")


def _rsample_split(dataset: Dataset, plan: RSample) -> Split:
    session = RSession(plan.seed, plan.sampler)
    test = rsample_test_rows(session, dataset.y, plan.train_share, plan.strata)
    return Split("rsample", np.setdiff1d(np.arange(dataset.n_rows), test), test)
