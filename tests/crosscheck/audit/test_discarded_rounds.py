"""LightGBM keeps no tree of a round whose sample allows no split, and goes on to the next."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor

import boostbench

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
y = 3 * X[:, 0] + rng.normal(size=300)  # no other feature gains enough


def fit(**parameters):
    usual = {"n_estimators": 16, "num_leaves": 3, "min_split_gain": 60, "n_jobs": 1, "verbose": -1}
    return LGBMRegressor(**usual | parameters).fit(X, y)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "sampling",
    [
        {"colsample_bytree": 0.5},
        {"colsample_bytree": 0.5, "subsample": 0.7, "subsample_freq": 2},
        {"feature_fraction_bynode": 0.5},
    ],
)
def test_the_draws_of_a_discarded_round_are_replayed(sampling, seed):
    model = fit(random_state=seed, **sampling)
    assert 1 < model.booster_.num_trees() < 16
    result = boostbench.audit(model, X, y)
    assert (result.status, result.assumed) == ("pass", ()), result.reason


def test_a_round_that_could_split_may_not_be_left_out(tmp_path):
    text = fit(colsample_bytree=0.5, random_state=1).booster_.model_to_string()
    parts = text.split("\nTree=")
    (tmp_path / "model.txt").write_text("\nTree=".join(parts[:3] + parts[4:]))
    result = boostbench.audit(tmp_path / "model.txt", X, y)
    assert (result.status, result.tree) == ("fail", 2)


def test_dart_fails_only_where_such_a_round_negated_a_tree():
    dart = {"boosting_type": "dart", "colsample_bytree": 0.5, "random_state": 1}
    result = boostbench.audit(fit(drop_rate=0.5, **dart), X, y)
    assert (result.status, "negated" in result.reason) == ("fail", True)
    models = [fit(drop_rate=0, **dart | {"random_state": seed}) for seed in range(4)]
    assert {boostbench.audit(each, X, y).status for each in models} - {"pass"} == {"unsupported"}
