"""A study's tables: read or prepared, then cut into training and test rows."""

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
from boostbench.data.splits import without_shared_groups
from boostbench.errors import InputError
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
    if sum(each is not None for each in (data.test, data.train_rows, data.rsample)) > 1:
        raise InputError("give one of test, train_rows and rsample")
    dataset = PREPARED[data.source]() if data.source in PREPARED else _read(data, folder)
    if data.codes:
        dataset = replace(dataset, columns=tuple(Column(each.name) for each in dataset.columns))
    if data.rsample:
        return dataset, _rsample_split(dataset, data.rsample)
    if (data.train_rows or 0) >= dataset.n_rows:
        raise InputError(f"train_rows leaves no test row of {dataset.n_rows:,}")
    if data.train_rows:
        return dataset, _cut(dataset, np.arange(dataset.n_rows), data.train_rows, "holdout")
    return dataset, holdout(dataset, dataset.n_rows - dataset.n_test)


def _cut(dataset: Dataset, order: np.ndarray, n_train: int, name: str) -> Split:
    """The first rows of this order train, or the earliest. A named group is never parted."""
    if dataset.times is not None:
        order = np.argsort(dataset.times, kind="stable")
    elif dataset.groups is not None and "group" in dataset.roles:
        by_first_row = pd.factorize(dataset.groups[order])[0]
        order = order[np.argsort(by_first_row, kind="stable")]
        n_train = int(np.sum(by_first_row < np.sort(by_first_row)[n_train]))
        if not n_train:
            raise InputError("train_rows is less than the rows of one group")
    split = Split(name, np.sort(order[:n_train]), np.sort(order[n_train:]))
    return without_shared_groups(split, dataset.groups if "group" in dataset.roles else None)


def _read(data: Data, folder: Path) -> Dataset:
    is_named = data.source in BUILT_IN or data.source.startswith("openml:")
    options: dict[str, Any] = data.options | ({"test": folder / data.test} if data.test else {})
    source = data.source if is_named else folder / data.source
    dataset = load_dataset(source, data.target, **options)
    if "time" in options:
        return dataset
    # A study repeats a published split, so a date that it does not name decides nothing.
    roles = {role: name for role, name in dataset.roles.items() if role != "time"}
    return replace(dataset, times=None, roles=roles)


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
