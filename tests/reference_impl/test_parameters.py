"""Every parameter does something, and one that cannot is refused by name."""

import re

import numpy as np
import pytest

from reference_impl import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BoostingClassifier,
    BoostingRanker,
    BoostingRegressor,
)

CATEGORIES = {"categorical_features": [4], "category_smoothing": 1.0}
STATISTICS = {"categorical_features": [4], "categorical_method": "target_statistics"}
DART = {"booster": "dart", "n_estimators": 6, "skip_drop": 0.0, "drop_rate": 0.5}
STEPS = {"task": "binary", "leaf_steps": 4}
STOPPING = {"n_estimators": 12, "learning_rate": 1.0, "early_stopping_rounds": 2}

# A parameter: a value, and the other parameters that it needs in order to act.
BOOSTING = {
    "n_estimators": (2, {}),
    "learning_rate": (0.2, {}),
    "booster": ("dart", DART | {"booster": "trees"}),
    "convention": ("lightgbm", {}),
    "loss": ("exponential", {"task": "binary"}),
    "quantile": (0.8, {"loss": "quantile"}),
    "huber_delta": (0.2, {"loss": "huber"}),
    "huber_quantile": (0.3, {"loss": "huber"}),
    "tweedie_power": (1.2, {"loss": "tweedie"}),
    "scale_pos_weight": (3.0, {"task": "binary"}),
    "start_score": (0.0, {}),
    "grow_policy": ("depthwise", {"max_leaves": 6, "max_depth": None}),
    "max_depth": (2, {}),
    "max_leaves": (3, {}),
    "min_samples_leaf": (25, {}),
    "min_samples_split": (50, {}),
    "min_child_weight": (25.0, {}),
    "split_method": ("exact", {}),
    "split_score": ("cosine", {"reg_lambda": 30.0}),
    "min_split_gain": (10.0, {}),
    "prune": (True, {"min_split_gain": 10.0, "max_depth": 6}),
    "reg_lambda": (1.0, {}),
    "reg_alpha": (1.0, {}),
    "max_delta_step": (0.5, {}),
    "monotone_constraints": ([-1, 0, 0, 0, 0], {}),
    "interaction_constraints": ([[0], [1]], {}),
    "leaf_method": ("tree_line_search", {"loss": "absolute"}),
    "leaf_steps": (2, {"task": "binary"}),
    "leaf_backtracking": (True, STEPS | {"start_score": 4.0}),
    "max_bins": (4, {}),
    "root_bins": (20, {"split_method": "adaptive"}),
    "min_samples_bin": (30, {"convention": "lightgbm"}),
    "bin_edges": ([[0.0], None, None, None, None], {}),
    "zero_as_missing": (True, {}),
    "categorical_features": ([4], {"category_smoothing": 1.0}),
    "categorical_method": ("target_statistics", CATEGORIES),
    "max_one_hot": (8, CATEGORIES),
    "max_category_set": (1, CATEGORIES),
    "category_smoothing": (14.0, CATEGORIES),
    "category_l2": (5.0, CATEGORIES),
    "min_samples_category_step": (40, CATEGORIES),
    "statistic_priors": ((5.0,), STATISTICS),
    "statistic_borders": (1, STATISTICS),
    "statistic_counter": (False, STATISTICS | {"statistic_priors": (50.0,)}),
    "statistic_penalty": (0.0, STATISTICS | {"grow_policy": "symmetric"}),
    "ordered_boosting": (True, {"grow_policy": "symmetric"}),
    "shuffle": (False, STATISTICS),
    "subsample": (0.5, {}),
    "subsample_every": (2, {"subsample": 0.5}),
    "goss": ((0.3, 0.3), {"learning_rate": 0.9}),
    "colsample_bytree": (0.4, {}),
    "colsample_bylevel": (0.4, {}),
    "colsample_bynode": (0.4, {}),
    "drop_rate": (0.9, DART),
    "skip_drop": (0.9, DART),
    "max_drop": (1, DART),
    "early_stopping_rounds": (2, STOPPING | {"early_stopping_rounds": None}),
    "keep_best": (False, STOPPING),
    "validation_fraction": (0.4, STOPPING),
    "eval_metric": (lambda y, predicted: -np.abs(y - predicted).mean(), STOPPING),
    "random_state": (1, {"subsample": 0.5}),
}
ADABOOST = {
    "n_estimators": 2,
    "learning_rate": 0.5,
    "max_depth": 1,
    "min_samples_leaf": 25,
    "min_samples_split": 70,
    "max_features": 1,
    "categorical_features": [4],
    "random_state": 1,
}
# These have tests of their own, as the model must not change.
OF_THE_FIT = {"n_jobs", "warm_start", "oob_score"}


def test_no_parameter_is_left_out():
    assert set(BoostingRegressor().get_params()) - OF_THE_FIT == set(BOOSTING)
    assert set(AdaBoostClassifier().get_params()) - OF_THE_FIT - set(ADABOOST) == {
        "algorithm",
        "convention",
    }


@pytest.mark.parametrize(
    "kind",
    [BoostingClassifier, BoostingRegressor, BoostingRanker, AdaBoostClassifier, AdaBoostRegressor],
)
def test_the_docstring_gives_each_parameters_type_default_and_effect(kind):
    section = kind.__doc__.split("Parameters\n----------\n")[1]
    entry = r"^(\w+) : .+, default=(.+)\n(?:    \S.*\n)+"
    documented = re.findall(entry, section + "\n", re.MULTILINE)
    defaults = [(name, repr(value)) for name, value in kind().get_params().items()]
    assert sorted(documented) == sorted(defaults)
    assert re.sub(entry, "", section + "\n", flags=re.MULTILINE) == ""


@pytest.mark.parametrize("name", BOOSTING)
def test_a_parameter_changes_the_model(booster, table, raw, name):
    value, others = BOOSTING[name]
    X, y = table(others.get("task", "regression"))
    before, after = (booster(**others | change).fit(X, y) for change in ({}, {name: value}))
    assert np.abs(raw(before, X) - raw(after, X)).max() > 1e-4


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *(
            (kind, *each)
            for kind in (AdaBoostClassifier, AdaBoostRegressor)
            for each in ADABOOST.items()
        ),
        (AdaBoostClassifier, "algorithm", "SAMME.R"),
        (AdaBoostRegressor, "loss", "square"),
        (AdaBoostRegressor, "convention", "sklearn-adaboost"),
    ],
)
def test_a_parameter_changes_adaboost(table, raw, kind, name, value):
    X, y = table("binary" if kind is AdaBoostClassifier else "regression")
    others = {"n_estimators": 4, "max_depth": 3, "random_state": 0, "max_features": 4}
    before, after = (kind(**others | change).fit(X, y) for change in ({}, {name: value}))
    assert np.abs(raw(before, X) - raw(after, X)).max() > 1e-4


def test_the_out_of_bag_estimate_is_the_fall_in_loss_outside_the_bag(booster, table):
    X, y = table()
    model = booster(subsample=0.5, oob_score=True, n_estimators=1)
    outside = model.booster_for(X, y).sampler.bag(0).outside
    before, after = (y - y.mean())[outside], (y - model.fit(X, y).predict(X))[outside]
    assert len(outside) == 60
    assert model.oob_improvement_ == pytest.approx([np.mean(before**2 - after**2) / 2])


def test_a_users_objective_gives_the_model_of_the_loss_that_it_states(booster, table):
    X, y = table()
    own = booster(loss=lambda y, raw: (raw - y, np.ones(len(y)))).fit(X, y)
    np.testing.assert_allclose(own.predict(X), booster().fit(X, y).predict(X))


@pytest.mark.parametrize("name", BoostingRegressor().get_params())
def test_a_bad_value_is_named(table, name):
    with pytest.raises(ValueError, match=f"'{name}'"):
        BoostingRegressor(**{name: "nonsense"}).fit(*table())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": np.nan}, "learning_rate"),
        ({"loss": "logistic"}, "loss"),
        ({"loss": "logistic", "task": "multiclass"}, "for two classes; y has 3"),
        ({"quantile": 0.9}, "quantile needs loss='quantile'"),
        ({"huber_delta": 2.0}, "huber_delta needs loss='huber' or 'pseudo_huber'"),
        ({"tweedie_power": 1.2}, "tweedie_power needs loss='tweedie'"),
        ({"loss": "tweedie", "tweedie_power": 2.0}, "tweedie_power"),
        ({"loss": "gamma"}, "needs a y above zero"),
        ({"scale_pos_weight": 2.0}, "scale_pos_weight needs"),
        ({"start_score": [0.0, 1.0]}, "start_score must be one number"),
        ({"goss": (0.7, 0.7)}, "goss must be two positive shares"),
        ({"goss": (0.2, 0.2), "subsample": 0.5}, "goss and subsample"),
        ({"oob_score": True}, "oob_score needs"),
        ({"ordered_boosting": True}, "ordered_boosting needs grow_policy='symmetric'"),
        ({"grow_policy": "symmetric", "split_method": "exact"}, "no split_method='exact'"),
        ({"grow_policy": "symmetric", "prune": True}, "prune would break"),
        ({"grow_policy": "symmetric", "colsample_bynode": 0.5}, "colsample_bylevel"),
        ({"grow_policy": "symmetric", "max_depth": 30}, "at most 16"),
        ({"booster": "linear", "max_leaves": 4}, "max_leaves has no meaning"),
        ({"booster": "linear", "categorical_features": [4]}, "no categorical_features"),
        ({"monotone_constraints": [1, 0]}, "for each of 5 features"),
        ({"monotone_constraints": [2, 0, 0, 0, 0]}, "must hold -1, 0 or 1"),
        ({"monotone_constraints": [1] * 5, "categorical_features": [4]}, "have no order"),
        ({"monotone_constraints": [1] * 5, "loss": "quantile"}, "set leaf_method='newton'"),
        ({"monotone_constraints": [1] * 5, "grow_policy": "symmetric"}, "rule out symmetric"),
        ({"monotone_constraints": [1] * 5, "booster": "linear"}, "has no meaning"),
        ({"interaction_constraints": [0, 1]}, "lists of positions from 0 to 4"),
        ({"interaction_constraints": [[0, 5]]}, "lists of positions from 0 to 4"),
        ({"interaction_constraints": [[0]], "grow_policy": "symmetric"}, "rule out symmetric"),
        ({"leaf_backtracking": True}, "leaf_steps"),
        ({"bin_edges": [[0.0]]}, "bin_edges has 1 entries"),
        ({"bin_edges": [[1.0, 0.0]] * 5}, r"bin_edges\[0\]"),
        ({"categorical_features": [0]}, "lists feature 0"),
        ({"categorical_features": ["age"]}, "lists 'age'"),
        ({"eval_metric": max}, "eval_metric needs"),
        ({"loss": lambda y, raw: (raw[:1], raw[:1])}, "loss must return"),
    ],
)
def test_what_has_no_meaning_is_refused(booster, table, parameters, message):
    with pytest.raises(ValueError, match=message):
        booster(**parameters).fit(*table(parameters.get("task", "regression")))
