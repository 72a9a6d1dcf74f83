"""From a table and the user's choices to the splits and the metric that score every entrant."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from boostbench.analysis.results import Scheme
from boostbench.analysis.scorers import choose_scorer, is_scorer
from boostbench.data import Dataset, Source, TableOptions, plan_splits
from boostbench.data.dataset import ROLES, Original
from boostbench.data.options import as_list, find_column, find_columns
from boostbench.data.own import (
    are_own_folds,
    check_folds,
    column_splits,
    original_of,
    own_splits,
    under_own_splits,
)
from boostbench.data.scaling import TargetScale
from boostbench.data.sources import validate_source
from boostbench.data.splits import check_learnable, dated
from boostbench.errors import InputError
from boostbench.libraries import Entrant
from boostbench.tasks import METRICS


def plan_scheme(
    data: Source,
    target: str | None,
    table: TableOptions,
    folds: Any,
    fold_column: str | None,
    repeats: int,
    metric: Any,
    seed: int,
    max_rows: int | None = None,
) -> tuple[Scheme, Callable[[], Original]]:
    """The scheme, and a way to the table as a user's estimator gets it."""
    chosen = {"--folds": folds, "--fold-column": fold_column, "--test": table.get("test")}
    given = [flag for flag, value in chosen.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"{given[-1]} gives the test rows, so there are no {given[0]}")
    is_own = are_own_folds(folds, fold_column)
    if is_own and repeats != 1:
        raise InputError("--repeats shuffles the folds anew, which your own do not allow")
    check_folds(folds)
    if fold_column is not None:
        table = table | {"drop": [*as_list(table.get("drop")), fold_column]}

    checked = validate_source(data, target, table, needs_target=True)
    dataset, names = checked.dataset, list(checked.frame.columns)
    assert dataset is not None
    assert checked.is_used is not None
    used = np.flatnonzero(checked.is_used)
    if max_rows and dataset.n_rows > max_rows:
        rows = _sampled_rows(dataset, max_rows, seed)
        dataset, used = dataset.take(rows), used[rows]

    @cache
    def typed() -> pd.DataFrame:
        return checked.frame.iloc[used].reset_index(drop=True)

    @cache
    def original() -> Original:
        left_out = [
            name for name, role in checked.roles.items() if role in ROLES and role != "time"
        ]
        left_out += find_columns("--drop", table.get("drop"), names)
        sources = [each for each in (data, table.get("test")) if each is not None]
        return original_of(dataset, typed(), sources, left_out)

    scored = dataset
    if not is_own:
        splits = plan_splits(dataset, folds or 0, seed, repeats)
        time = checked.frame.get(dataset.roles.get("time"))
        if dataset.times is not None and time is not None and time.dtype.kind == "M":
            splits = [dated(split, dataset.times) for split in splits]
    else:
        if fold_column is None:
            splits = own_splits(folds, dataset, original())
        else:
            splits = column_splits(typed()[find_column("--fold-column", fold_column, names)])
        check_learnable(dataset, splits)
        scored, splits = under_own_splits(dataset, typed(), splits)

    if not is_scorer(metric, dataset.task):
        metric = dataset.task.choose_metric(metric)
        return Scheme(scored.scored_by(metric).naming_positive(metric), splits, metric), original
    seen = original()
    if query := dataset.roles.get("query"):  # which a scorer needs, and no model may see
        seen = replace(seen, X=seen.X.assign(**{query: typed()[query]}))
    scorer = choose_scorer(metric, dataset, seen)
    if table.get("positive") is not None and not METRICS[scorer.name].is_of_one_class:
        raise InputError(
            "--positive is for average_precision, f1, precision, recall and jaccard, not for "
            f"{scorer.name}. A scorer of your own takes its class from make_scorer's pos_label"
        )
    return Scheme(scored.naming_positive(scorer.name), splits, scorer.name, scorer), original


def _sampled_rows(dataset: Dataset, n_rows: int, seed: int) -> np.ndarray:
    """Drawn at random, but that no class is lost."""
    drawn = dataset.shuffled_rows(seed)
    if dataset.classes:
        is_repeat = pd.Series(dataset.y[drawn]).duplicated().to_numpy()
        drawn = drawn[np.argsort(is_repeat, kind="stable")]
    return np.sort(drawn[: max(n_rows, len(dataset.classes))])


def table_for(entrant: Entrant, dataset: Dataset, original: Original | None) -> Dataset:
    """A user's estimator gets the table untransformed."""
    if not entrant.is_estimator:
        return dataset
    assert original is not None
    if not entrant.native["estimator"].expects_text:
        original = original.with_categories()
    return replace(dataset, original=original, target_scale=TargetScale())
