"""A model keeps the parameters that were set last. Others before them are no fault."""

from functools import partial

import lightgbm as lgb
import numpy as np
import pytest
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
)
from xgboost import XGBClassifier, XGBRegressor

import boostbench

rng = np.random.default_rng(1)
X = rng.normal(size=(300, 6))
y = X[:, 0] + X[:, 1] ** 2 + X[:, 2] * X[:, 3] + rng.normal(size=300)
RATES = [0.3, 0.2, 0.2, 0.1]


def xgboost(kind=XGBRegressor, labels=y, **parameters):
    return kind(**{"n_estimators": 3, "max_depth": 3, "n_jobs": 1} | parameters).fit(X, labels)


def lightgbm(schedules, labels=y, **parameters):
    parameters |= {"num_leaves": 6, "verbosity": -1, "num_threads": 1}
    callbacks = [lgb.reset_parameter(**schedules)]
    return lgb.train(parameters, lgb.Dataset(X, labels), 4, callbacks=callbacks)


@pytest.mark.parametrize(
    ("trained", "set_later", "named"),
    [
        ({}, {"max_depth": 6}, "limit on its growth"),
        ({}, {"learning_rate": 0.05}, "learning rate"),
        ({}, {"reg_lambda": 9, "reg_alpha": 1, "learning_rate": 0.1, "max_depth": 2}, "L1 penalty"),
        ({"gamma": 3, "min_child_weight": 8}, {"gamma": 0, "min_child_weight": 1}, "limit"),
        ({"colsample_bytree": 0.5}, {"colsample_bytree": 1}, "sample of the features"),
        ({"max_bin": 16}, {"max_bin": 256}, "bins"),
        ({}, {"tree_method": "exact"}, "bins"),
    ],
)
def test_set_params_after_the_fit(trained, set_later, named):
    model = xgboost(XGBClassifier, y > 1, **trained).set_params(**set_later)
    result = boostbench.audit(model, X, y > 1)
    assert result.status == "unsupported"
    assert named in result.reason
    assert "set_params" in result.reason


HIST = partial(HistGradientBoostingRegressor, max_iter=3, max_depth=3)
CLASSIC = partial(GradientBoostingRegressor, n_estimators=3, random_state=0)
ADABOOST = partial(AdaBoostRegressor, n_estimators=3, random_state=0)


@pytest.mark.parametrize(
    ("kind", "set_later", "named"),
    [
        (HIST, {"learning_rate": 0.3}, "learning rate"),
        (HIST, {"max_leaf_nodes": 4}, "limit on its growth"),
        (HIST, {"l2_regularization": 4}, "L2 penalty"),
        (HIST, {"loss": "poisson"}, "fitted with loss=squared_error"),
        (CLASSIC, {"max_depth": 2}, "limit on its growth"),
        (CLASSIC, {"min_samples_leaf": 60}, "limit on its growth"),
        (CLASSIC, {"loss": "huber"}, "fitted with loss=squared_error"),
        (CLASSIC, {"subsample": 0.5}, "grown on 300 rows"),
        (ADABOOST, {"learning_rate": 0.3}, "fitted with learning_rate=1.0"),
    ],
)
def test_set_params_after_scikit_learns_fit(kind, set_later, named):
    result = boostbench.audit(kind().fit(X, y).set_params(**set_later), X, y)
    assert result.status == "unsupported"
    assert named in result.reason


def test_a_learning_rate_that_changes_the_predictions_fails():
    model = CLASSIC().fit(X, y)
    before = model.predict(X)
    assert (model.set_params(learning_rate=0.3).predict(X) != before).all()
    assert boostbench.audit(model, X, y).status == "fail"


def test_set_params_hides_no_edit_to_adaboost():
    labels = np.digitize(y, [0, 2])
    model = AdaBoostClassifier(n_estimators=3).fit(X, labels).set_params(learning_rate=0.5)
    assert boostbench.audit(model, X, labels).checked == ("splits", "leaves")
    model.estimators_[1].tree_.threshold[0] += 0.3
    assert boostbench.audit(model, X, labels).status == "fail"


def test_stated_settings_count_as_right():
    model = xgboost().set_params(max_depth=6)
    assert boostbench.audit(model, X, y, settings={"max_depth": 3}).status == "pass"
    assert boostbench.audit(model, X, y, settings={"max_depth": 4}).status == "fail"


def test_other_labels_still_fail_after_set_params():
    model = xgboost().set_params(max_depth=6)
    assert boostbench.audit(model, X, y[::-1]).status == "fail"


@pytest.mark.parametrize(
    ("parameters", "schedules"),
    [
        ({}, {"num_leaves": [6, 3, 6, 6]}),
        (
            {"objective": "binary", "feature_pre_filter": False},
            {"min_data_in_leaf": [20, 70, 20, 20]},
        ),
        ({}, {"lambda_l2": [0, 0, 5, 0]}),
        ({}, {"learning_rate": RATES, "num_leaves": [4, 4, 6, 6]}),
        ({"feature_fraction": 0.5}, {"lambda_l2": [9, 5, 5, 0]}),
        ({}, {"feature_fraction": [0.9, 0.9, 0.5, 0.3]}),
        ({"bagging_freq": 1}, {"bagging_fraction": [0.7, 0.7, 0.6, 0.6]}),
        ({"bagging_freq": 1}, {"bagging_fraction": [0.8, 0.6, 0.8, 0.8]}),  # 0.5 can crash it
        ({"data_sample_strategy": "goss"}, {"learning_rate": [0.9, 0.8, 0.7, 0.6]}),
        ({"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}, {"learning_rate": RATES}),
    ],
    ids=str,
)
def test_reset_parameter_between_rounds(parameters, schedules, tmp_path):
    labels = y > 1 if "objective" in parameters else y
    lightgbm(schedules, labels, **parameters).save_model(tmp_path / "model.txt")
    assert boostbench.audit(tmp_path / "model.txt", X, labels).status == "unsupported"


@pytest.mark.parametrize("first_rate", [0.1, RATES[0]])
def test_each_new_learning_rate_takes_a_draw_of_features(first_rate):
    model = lightgbm({"learning_rate": RATES}, feature_fraction=0.5, learning_rate=first_rate)
    assert "schedule" in boostbench.audit(model, X, y).reason
    assert boostbench.audit(model, X, y, settings={"learning_rate": RATES}).status == "pass"


@pytest.mark.parametrize("seed", ["bagging_seed", "feature_fraction_seed"])
def test_a_file_that_names_another_seed_fails(seed, tmp_path):
    shares = {"feature_fraction": 0.5, "bagging_fraction": 0.7, "bagging_freq": 1}
    text = lightgbm({}, **shares, **{seed: 7}).model_to_string()
    (tmp_path / "model.txt").write_text(text.replace(f"[{seed}: 7]", f"[{seed}: 8]"))
    assert boostbench.audit(tmp_path / "model.txt", X, y).status == "fail"


@pytest.mark.parametrize("tree", [0, 1, 2])
def test_a_warm_start_with_other_parameters_hides_no_edit(tree):
    model = HistGradientBoostingRegressor(max_iter=2, max_depth=2, warm_start=True).fit(X, y)
    model.set_params(max_iter=3, max_depth=3).fit(X, y)
    assert boostbench.audit(model, X, y).status == "unsupported"
    nodes = model._predictors[tree][0].nodes
    nodes["value"][-1] += 0.01
    assert boostbench.audit(model, X, y).status == "fail"
