"""What --loss, --exposure and --query make of the target, and the checks that each task needs."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from boostbench.data.columns import are_whole_numbers, as_numbers
from boostbench.data.dataset import Dataset
from boostbench.data.messages import DataWarning, counted, flag
from boostbench.data.options import TableOptions, loosely
from boostbench.data.scaling import TargetScale, choose_mean_scale, weight_unit
from boostbench.data.validation.sample import Array
from boostbench.errors import InputError, unknown
from boostbench.tasks import RANKING, Task, task_of_loss

_HIGHEST_GRADE = 30  # LightGBM has gains for no more
_OTHER_UNIT = 8  # months against years differ by more
_FEW_DECIDE = "The scores depend mostly on those rows, so they are noisy."
_AFFIRMATIVE = ("1", "true", "t", "yes", "y", "positive")
_FEW_EVENTS = 100  # so that each of ten folds is scored on ten


def stated_task(options: TableOptions, target: pd.Series) -> Task | None:
    """The task that the flags ask for, where that is not the usual one."""
    kind, loss, exposure, query = map(options.get, ("task", "loss", "exposure", "query"))
    flags = [f"--{name}" for name in ("loss", "exposure", "query") if options.get(name) is not None]
    if kind == "ranking" and query is None:
        raise InputError("--task ranking needs --query, the column that says which rows compete")
    if not flags:
        return None
    if query is not None and len(flags) > 1:
        raise InputError(f"--query asks for a ranking, which takes no {flags[0]}")
    if kind not in (None, needed := "regression" if query is None else "ranking"):
        raise InputError(f"{flags[0]} is for {needed}, not for --task {kind}")
    if query is not None:
        return RANKING
    if loss is None and target.dtype.kind in "iuf" and not are_whole_numbers(target):
        raise InputError(
            f"--exposure needs a loss, since {target.name!r} holds no counts; give --loss "
            "tweedie:1.5 for amounts, or --loss gamma if none of them is 0"
        )
    task = task_of_loss("poisson" if loss is None else options["loss"] or "")
    if exposure is not None and not task.has_log_link:
        raise InputError(
            f"--exposure is for --loss poisson, gamma or tweedie, not {loss}; --weight weighs rows "
            "under any loss"
        )
    return task if task.objective else None


def positive_class(dataset: Dataset, label: object) -> int:
    """The class that the user names, or that its label affirms, or else the rarer one."""
    labels = [loosely(name) for name in dataset.classes]
    if label is not None:
        if len(labels) != 2:
            raise InputError(f"--positive needs two classes, which {dataset.target!r} has not")
        if str(label) in dataset.classes:
            return dataset.classes.index(str(label))
        if (name := loosely(str(label)).removesuffix(".0")) not in labels:
            raise unknown("--positive class", str(label), dataset.classes)
        return labels.index(name)
    if len(labels) != 2:
        return 1
    affirmed = [at for at, name in enumerate(labels) if name in _AFFIRMATIVE]
    if len(affirmed) == 1 and "2" not in labels:  # 1 and 2 only number the classes
        return affirmed[0]
    weights = None if dataset.weights is None else dataset.weights / dataset.weights.max()
    return int(np.average(dataset.y, weights=weights) <= 0.5)


def for_task(dataset: Dataset, task: Task, by_role: Mapping[str, pd.Series]) -> Dataset:
    """`by_role` has the data set's rows of the columns that have a role."""
    if task.is_ranking:
        return _for_ranking(dataset, by_role["query"])
    if (is_refused := task.refuses(dataset.y)).any():
        is_zero = task.target == "above 0" and dataset.y.min() == 0
        remedy = "; --loss tweedie:1.5 takes zeros" if is_zero else "; --missing names a code"
        raise _fault(
            dataset, is_refused, f"--loss {task.objective} needs a target {task.target}", remedy
        )
    exposures = as_numbers(by_role["exposure"]) if "exposure" in by_role else None
    if task.has_log_link and task.shape != 1:  # a count's is 1, and an amount's has a unit
        task = replace(task, event_size=float(np.median(dataset.y[dataset.y > 0])))
    if exposures is not None:
        task = replace(task, event_size=task.event_size / weight_unit(exposures))
        weights = exposures if dataset.weights is None else exposures * dataset.weights
        dataset = replace(dataset, y=dataset.y / exposures, weights=weights)
        # The shortest exposures would decide an error that is not relative to the mean.
        task = replace(task, metrics=tuple(m for m in task.metrics if m not in ("rmse", "mae")))
    if task.has_log_link:
        dataset = replace(dataset, target_scale=choose_mean_scale(dataset.y, exposures))
    return replace(dataset, stated_task=task.for_target(dataset.y, dataset.weights))


def queries_of_two_tables(names: pd.Series, n_test: int, kept: Collection[str]) -> pd.Series:
    """A name in both tables is a query that was parted, or a numbering that began anew."""
    shared = set(names[:-n_test].dropna()) & set(names[-n_test:].dropna())
    if not shared:
        return names
    if names.name not in kept:
        raise InputError(
            f"{len(shared):,} of the values of {names.name!r} are in both the training and the "
            f"test set. If each numbers its own queries, give {flag('keep', str(names.name))}; "
            "if not, move each query's rows into one of them"
        )
    codes = pd.factorize(names, sort=True)[0]
    is_test = np.arange(len(names)) >= len(names) - n_test
    return pd.Series(codes + is_test * len(names), names.index, name=names.name).mask(codes < 0)


def with_whole_queries(dataset: Dataset) -> Dataset:
    """A query has the time of its last row, so that no period ends within it."""
    if dataset.queries is None or dataset.times is None:
        return dataset
    last = pd.Series(dataset.times).groupby(dataset.queries).transform("max")
    return replace(dataset, times=last.to_numpy())


def _for_ranking(dataset: Dataset, names: pd.Series) -> Dataset:
    y, queries = dataset.y, pd.factorize(names, sort=True)[0]
    if (is_wrong := (y < 0) | (y > _HIGHEST_GRADE) | (y % 1 != 0)).any():
        needs = f"a ranking needs whole grades from 0 to {_HIGHEST_GRADE}, the best row's highest"
        raise _fault(dataset, is_wrong, needs, "; number the grades so")
    for role, values in ("weight", dataset.weights), ("group", dataset.groups):
        if values is not None and (varies := _varies(values, queries)).any():
            raise InputError(
                f"in a ranking, --{role} needs one value for each query, and "
                f"{dataset.roles[role]!r} has several in query {str(names[varies].iloc[0])!r}"
            )
    if (n_ordered := len(np.unique(queries[_varies(y, queries)]))) < 2:
        raise InputError(
            f"a ranking needs two or more queries whose rows differ in {dataset.target!r}, and "
            f"{names.name!r} has {n_ordered}; check --query"
        )
    groups = queries if dataset.groups is None else dataset.groups
    dataset = replace(dataset, stated_task=RANKING, target_scale=TargetScale())
    return with_whole_queries(replace(dataset, queries=queries, groups=groups))


def _varies(values: Array, queries: Array) -> Array:
    """For each row, whether its query has several of these values."""
    return np.asarray(pd.Series(values).groupby(queries).transform("nunique") > 1)


def _fault(dataset: Dataset, is_wrong: Array, needs: str, remedy: str) -> InputError:
    assert dataset.table_rows is not None
    first = is_wrong.argmax()
    others = f" (one of {is_wrong.sum():,} such rows)" * bool(is_wrong.sum() > 1)
    return InputError(
        f"{needs}, but {dataset.target!r} is {dataset.y[first]:g} in row "
        f"{dataset.table_rows[first] + 1:,}{others}{remedy}"
    )


def task_warnings(
    dataset: Dataset, used: pd.DataFrame, target: pd.Series, kept: Collection[str]
) -> Iterator[DataWarning]:
    """`used` has the data set's rows of the table, and `target` all of the table's."""
    task, y, name = dataset.task, dataset.y, dataset.target
    if (
        task.target == "of 0 or more"
        and y.all()
        and target.isna().mean() > 0.05
        and name not in kept
    ):
        yield DataWarning(
            "sentinel_target",
            name,
            f"It is never 0, and blank in {target.isna().mean():.0%} of the rows.",
            f"If a blank means no claim, write 0; if it is unknown, give {flag('keep', name)}.",
        )
    if (exposure := dataset.roles.get("exposure")) and dataset.n_test:
        train, test = map(np.median, np.split(as_numbers(used[exposure]), [-dataset.n_test]))
        if not 1 / _OTHER_UNIT < test / train < _OTHER_UNIT:
            message = f"Its median is {train:.3g} in training, and {test:.3g} in the test set."
            yield DataWarning("rate", exposure, message, "Check that both are in one unit.")
    if dataset.queries is not None:
        is_level, sizes = ~_varies(y, dataset.queries), np.bincount(dataset.queries)
        if len(level := np.unique(dataset.queries[is_level])):
            yield DataWarning(
                "unscored_queries",
                dataset.roles["query"],
                f"In {len(level):,} of {len(sizes):,} queries all rows have one grade "
                f"({(sizes[level] == 1).sum():,} have one row), so any order is right.",
                "They stay among the training rows, and are left out of the scores.",
            )
    if task.shape == 1 and "exposure" in dataset.roles and not are_whole_numbers(used[name]):
        yield DataWarning(
            "rate",
            name,
            "It holds fractions, so it may be a rate already. --exposure divides it once more.",
            "If it is a rate, name the exposure with --weight instead.",
        )
    if task.has_log_link and (n_events := int((y > 0).sum())) < min(_FEW_EVENTS, len(y) / 2):
        message = f"It is above 0 in only {counted(n_events, 'row')}."
        yield DataWarning("few_events", name, message, _FEW_DECIDE)
    if task.estimates == "quantile" and task.shape:
        if (n_beyond := len(y) * min(task.shape, 1 - task.shape)) < _FEW_EVENTS / 2:
            tail = f"the tail beyond its {task.shape:g} quantile"
            message = f"Only about {n_beyond:.2g} rows are in {tail}."
            yield DataWarning("few_events", name, message, _FEW_DECIDE)
        constant = task.constant(y, dataset.weights)
        if (tied := np.average(y == constant, weights=dataset.weights)) > max(0.05, 5 / len(y)):
            yield DataWarning(
                "tied_quantile",
                name,
                f"{tied:.0%} of the rows are exactly at its {task.shape:g} quantile, {constant:g}.",
                f"So even a perfect model’s coverage may be far from {task.shape:g}.",
            )
