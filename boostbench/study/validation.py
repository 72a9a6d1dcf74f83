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
    if plan.scheme == "gbm":
        fold_of = gbm_folds(session, len(rows), plan.count)
        seeds = [each % 2**32 for each in session.seeds(plan.count)]
    elif plan.scheme == "xgb.cv":
        fold_of = xgb_folds(session, len(rows), plan.count)
    else:
        fold_of = np.empty(len(rows), np.intp)
        for fold, held_out in enumerate(_held_out(dataset, rows, plan, fold_seed)):
            fold_of[held_out] = fold
    return [
        (Split(f"fold {fold + 1}", rows[fold_of != fold], rows[fold_of == fold]), seeds[fold])
        for fold in range(plan.count)
    ]


def _held_out(dataset: Dataset, rows: np.ndarray, plan: Folds, seed: int) -> list[np.ndarray]:
    X, y = dataset.X[rows], dataset.y[rows]
    if plan.scheme == "in_order":
        from sklearn.model_selection import check_cv

        return [
            test
            for _, test in check_cv(plan.count, y, classifier=bool(dataset.classes)).split(X, y)
        ]
    # A publication's folds keep neither copies of a row together, nor to the order of time.
    training = replace(dataset, X=X, y=y, groups=None, times=None)
    return [fold.test for fold in folds(training, plan.count, seed)]
