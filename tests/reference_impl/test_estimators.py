"""The four estimators as scikit-learn and its users expect them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from reference_impl import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BoostingClassifier,
    BoostingRegressor,
)

# A least leaf size counts rows, so only at 1 does a weight equal repeated rows, as one check asks.
CHECKED = [
    BoostingClassifier(n_estimators=15, learning_rate=0.3, min_samples_leaf=1, max_leaves=4),
    BoostingRegressor(n_estimators=15, learning_rate=0.3, min_samples_leaf=1, max_leaves=4),
    AdaBoostClassifier(n_estimators=8, max_depth=2),
    AdaBoostClassifier(n_estimators=8, max_depth=2, algorithm="SAMME.R", learning_rate=0.1),
    AdaBoostRegressor(n_estimators=8),
]


@pytest.mark.slow
@parametrize_with_checks(CHECKED)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=CHECKED, ids=lambda each: type(each).__name__)
def problem(request, table):
    estimator = clone(request.param).set_params(n_estimators=3, n_jobs=1)
    return estimator, *table("multiclass" if is_classifier(estimator) else "regression")


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, np.asfortranarray, sparse.csr_array, sparse.coo_matrix, np.ndarray.tolist],
)
def test_every_form_of_input_gives_one_model(problem, raw, form):
    estimator, X, y = problem
    expected = raw(clone(estimator).fit(X, y), X)
    np.testing.assert_array_equal(raw(estimator.fit(form(X), y), form(X)), expected)


def test_a_pickled_model_predicts_the_same(problem, raw):
    estimator, X, y = problem
    expected = raw(estimator.fit(X, y), X)
    np.testing.assert_array_equal(raw(pickle.loads(pickle.dumps(estimator)), X), expected)


def test_it_is_tuned_inside_a_pipeline(problem):
    estimator, X, y = problem
    name = f"{type(estimator).__name__.lower()}__n_estimators"
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), {name: [1, 4]}, cv=2)
    assert search.fit(X, y).best_estimator_[-1].n_estimators_ == search.best_params_[name]
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_each_stage_is_the_model_of_that_many_rounds(problem):
    estimator, X, y = problem
    name = "predict_proba" if is_classifier(estimator) else "predict"
    stages = list(getattr(estimator.fit(X, y), f"staged_{name}")(X))
    assert len(stages) == 3
    for n_rounds, stage in enumerate(stages, start=1):
        shorter = clone(estimator).set_params(n_estimators=n_rounds).fit(X, y)
        np.testing.assert_allclose(stage, getattr(shorter, name)(X), rtol=1e-12)


def test_scikit_learns_tools_find_the_one_feature_that_matters(booster):
    X = np.random.default_rng(0).normal(size=(100, 3))
    model = booster(n_estimators=5, learning_rate=0.5).fit(X, y := 3 * X[:, 1])
    assert permutation_importance(model, X, y, n_repeats=1).importances_mean.argmax() == 1
    (curve,) = partial_dependence(model, X, [1], grid_resolution=4)["average"]
    assert (np.diff(curve) > 0).all()


def test_the_three_importances_of_a_known_tree():
    X = np.array([[0, 0], [0, 0], [1, 0], [1, 1]])
    model = BoostingRegressor(n_estimators=1, min_samples_leaf=1).fit(X, [0, 0, 9, 11])
    # The root gains 4 * 5**2 on four rows, and its right child 2 * 1**2 on two.
    assert model.importances("gain") == pytest.approx([100 / 102, 2 / 102])
    assert model.importances("cover") == pytest.approx([4 / 6, 2 / 6])
    assert model.importances("frequency") == pytest.approx([1 / 2, 1 / 2])


def test_levels_count_by_their_text_and_an_unknown_one_is_missing(booster):
    frame = pd.DataFrame({"city": ["é1", "é2", "東京", None] * 10})
    y = np.tile([10.0, 20, 30, 40], 10)
    model = booster(n_estimators=1, learning_rate=1.0).fit(frame, y)
    later = pd.DataFrame({"city": pd.Categorical(["東京", "é1", "new"], ["new", "東京", "é1"])})
    assert model.predict(later) == pytest.approx([30, 10, 40])


def test_columns_in_another_order_are_refused(booster, table):
    X, y = table()
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="same order"):
        booster().fit(frame, y).predict(frame[list("badce")])


@pytest.mark.parametrize(
    ("parameters", "leaves", "depth"),
    [
        ({}, 31, None),
        ({"grow_policy": "depthwise"}, None, 6),
        ({"grow_policy": "symmetric"}, None, 6),
        ({"max_depth": 7}, None, 7),
        ({"grow_policy": "depthwise", "max_leaves": 100}, 100, None),
    ],
)
def test_one_bound_leaves_no_hidden_other(table, parameters, leaves, depth):
    model = BoostingRegressor(n_estimators=1, min_samples_leaf=1, max_bins=16, **parameters)
    (tree,) = model.fit(*table(n_rows=250)).ensemble_.trees
    assert tree.n_leaves == leaves if leaves else tree.depth == depth and tree.n_leaves > 31


class TestEarlyStopping:
    @pytest.fixture
    def fit(self, booster, table):
        def run(**parameters):
            model = booster(n_estimators=30, learning_rate=0.9, **parameters)
            return model.fit(*table(), eval_set=table(seed=1))

        return run

    def test_it_keeps_the_best_round(self, fit):
        model = fit(early_stopping_rounds=3)
        assert model.n_estimators_ == model.validation_loss_.argmin() + 1
        assert len(model.validation_loss_) == model.n_estimators_ + 3 < 30

    def test_the_curve_is_the_held_out_loss(self, fit, table):
        model, (X, y) = fit(), table(seed=1)
        expected = [np.mean((stage - y) ** 2) / 2 for stage in model.staged_predict(X)]
        assert model.validation_loss_ == pytest.approx(expected)

    def test_a_users_metric_stands_in_for_the_loss(self, fit, table):
        model = fit(eval_metric=lambda y, predicted: np.abs(y - predicted).max())
        X, y = table(seed=1)
        assert model.validation_loss_[-1] == pytest.approx(np.abs(y - model.predict(X)).max())

    def test_it_follows_darts_shrinking_trees(self, fit, table):
        model, (X, y) = fit(booster="dart", skip_drop=0.0, drop_rate=0.5), table(seed=1)
        assert model.validation_loss_[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2)
