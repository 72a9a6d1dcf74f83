"""The folds of a cross-validation, as each publication's tools drew them."""

from dataclasses import replace

import numpy as np

from boostbench.data import Dataset, Split, folds
from boostbench.study.definition import Folds
from boostbench.study.r_random import RSession, Sampler, gbm_folds, xgb_folds


def folds_of(
    dataset: Dataset, split: Split, plan: Folds, seed: int, fold_seed: int, sampler: Sampler
) -> list[tuple[Split, int]]:
    """Folds of the training rows, each with the seed of its fit."""
    rows, seeds, session = split.train, [seed] * plan.count, RSession(fold_seed, sampler)
    if plan.scheme in ("shuffled", "h2o") or dataset.roles.keys() & {"time", "group"}:
        # As `compare` draws them: forward in time, or with each group in one fold. Only H2O
        # itself has H2O's folds, so these also stand in for them.
        by_row = {name: getattr(dataset, name) for name in ("X", "y", "groups", "times")}
        taken = {name: array[rows] for name, array in by_row.items() if array is not None}
        return [
            (Split(fold.name, rows[fold.train], rows[fold.test]), seed)
            for fold in folds(replace(dataset, **taken), plan.count, fold_seed)
        ]
    if plan.scheme == "gbm":
        fold_of = gbm_folds(session, len(rows), plan.count)
        seeds = [each % 2**32 for each in session.seeds(plan.count)]
    elif plan.scheme == "xgb.cv":
        fold_of = xgb_folds(session, len(rows), plan.count)
    else:
        fold_of = _in_order(dataset.y[rows], plan.count, is_classes=bool(dataset.classes))
    return [
        (Split(f"fold {fold + 1}", rows[fold_of != fold], rows[fold_of == fold]), seeds[fold])
        for fold in range(plan.count)
    ]


def held_out_ratio(parts: list[tuple[Split, int]]) -> float:
    """The ratio that corrects an interval for the training rows that folds share."""
    return sum(len(part.test) for part, _ in parts) / sum(len(part.train) for part, _ in parts)


def _in_order(y: np.ndarray, n_folds: int, *, is_classes: bool) -> np.ndarray:
    from sklearn.model_selection import check_cv

    fold_of = np.empty(len(y), np.intp)
    for fold, (_, test) in enumerate(check_cv(n_folds, y, classifier=is_classes).split(y, y)):
        fold_of[test] = fold
    return fold_of
