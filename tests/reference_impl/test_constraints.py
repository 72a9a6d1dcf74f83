"""Constraints hold in the predictions, on rows that training never saw."""

import numpy as np
import pytest

WAYS = [
    {},
    {"split_method": "exact", "grow_policy": "depthwise", "prune": True, "min_split_gain": 0.3},
    {"reg_alpha": 1.0, "reg_lambda": 2.0, "max_delta_step": 1.0, "subsample": 0.7},
    {"booster": "dart", "skip_drop": 0.0, "drop_rate": 0.5, "colsample_bynode": 0.6},
    {"categorical_features": [4], "category_smoothing": 1.0, "category_l2": 3.0},
    {"loss": "quantile", "leaf_method": "newton"},
]


def along(model, X, feature):
    """Each row's predictions as one feature rises."""
    grid = np.linspace(-3, 3, 25)
    rows = np.repeat(X, len(grid), axis=0)
    rows[:, feature] = np.tile(grid, len(X))
    return model.predict(rows).reshape(len(X), -1)


@pytest.mark.parametrize("parameters", WAYS, ids=str)
def test_predictions_move_only_as_the_monotone_constraints_allow(booster, table, parameters):
    directions, unseen = [0, 1, 0, -1, 0], table(seed=1)[0]
    model = booster(**{"n_estimators": 8, "max_depth": 6, "learning_rate": 0.5} | parameters)
    for is_constrained in False, True:
        model.set_params(monotone_constraints=directions if is_constrained else None).fit(*table())
        for feature in 1, 3:
            steps = directions[feature] * np.diff(along(model, unseen, feature))
            assert (steps.min() >= -1e-12) == is_constrained
            assert steps.max() > 0


def test_features_of_different_groups_add_up(booster, table):
    X, y = table()
    model = booster(n_estimators=8, max_depth=5, interaction_constraints=[[0, 1], [1, 2]]).fit(X, y)

    def interaction(feature, other):
        rows = np.tile(X[0], (len(X), 1))
        rows[:, other] = X[:, other]
        return np.ptp(np.diff(along(model, rows, feature)), axis=0).max()

    assert interaction(0, 1) > 0.01
    assert max(interaction(0, 2), interaction(0, 4), interaction(1, 3)) < 1e-12
