"""The kernels that search, split and grow, held to the audit's plain statement of the rules."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boostbench import audit
from reference_impl import AdaBoostClassifier, AdaBoostRegressor
from reference_impl.conventions import Convention

few = settings(max_examples=2 if numba.config.DISABLE_JIT else 20)
TASKS = st.sampled_from(["regression", "binary", "multiclass"])
LIMITS = st.fixed_dictionaries(
    {
        "max_depth": st.integers(1, 4),
        "max_bins": st.sampled_from([2, 5, 16]),
        "min_samples_leaf": st.sampled_from([1, 4, 15]),
        "min_child_weight": st.sampled_from([1e-3, 2.0]),
        "reg_lambda": st.sampled_from([0.0, 3.0]),
        "reg_alpha": st.sampled_from([0.0, 0.5]),
        "min_split_gain": st.sampled_from([0.0, 1.0]),
        "max_delta_step": st.sampled_from([0.0, 0.7]),
        "subsample": st.sampled_from([1.0, 0.7]),
    }
)
CATEGORIES = {"categorical_features": [4], "category_smoothing": 2.0}
GROWERS = {
    "leafwise": {"max_leaves": 5},
    "depthwise": {"grow_policy": "depthwise", "max_leaves": 6},
    "pruned": {"grow_policy": "depthwise", "prune": True},
    "symmetric": {"grow_policy": "symmetric"},
    "exact": {"split_method": "exact"},
    "sorted categories": CATEGORIES,
    "one-hot": CATEGORIES | {"max_one_hot": 8},
    "exact categories": CATEGORIES | {"split_method": "exact"},
    "least squares": {"split_score": "least_squares"},
    "lightgbm": CATEGORIES | {"convention": "lightgbm"},
    "xgboost": CATEGORIES | {"convention": "xgboost", "grow_policy": "depthwise"},
}


def rows_for(table, task, seed):
    X, y = table(task, n_rows=70, seed=seed)
    rng = np.random.default_rng(seed)
    if seed % 3 == 0:  # enough rare columns for sparse storage
        X = np.hstack([X, (rng.random((len(y), 10)) < 0.1) * rng.integers(-1, 3, (len(y), 10))])
    return X, y, rng.uniform(0.3, 2, len(y)) if seed % 2 else None


def assert_passes(model, X, y, weights):
    result = audit(model.fit(X, y, weights), X, y, weights)
    assert (result.status, result.reason) == ("pass", "")


@pytest.mark.parametrize("grower", GROWERS)
@few
@given(task=TASKS, limits=LIMITS, seed=st.integers(0, 10**6))
def test_every_split_is_the_best_and_every_leaf_right(booster, table, grower, task, limits, seed):
    model = booster(task, n_estimators=2, **limits, **GROWERS[grower])
    assert_passes(model, *rows_for(table, task, seed))


@pytest.mark.parametrize(
    "parameters",
    [
        {"convention": "h2o", "grow_policy": "depthwise", "root_bins": 32, "min_child_weight": 0.0},
        {"convention": "catboost", "grow_policy": "symmetric", "reg_lambda": 3.0},
        {"grow_policy": "symmetric", "ordered_boosting": True, "shuffle": False, "max_depth": 2},
        {"grow_policy": "symmetric", "categorical_features": [4], "shuffle": False},
        {"goss": (0.3, 0.3), "learning_rate": 0.9},
        {"booster": "dart", "skip_drop": 0.0, "drop_rate": 0.5},
        {"booster": "linear", "reg_alpha": 0.01, "reg_lambda": 0.1},
    ],
    ids=["adaptive", "cosine", "ordered", "statistics", "goss", "dart", "linear"],
)
@few
@given(task=st.sampled_from(["regression", "binary"]), seed=st.integers(0, 10**6))
def test_the_other_methods(booster, table, parameters, task, seed):
    assert_passes(booster(task, **parameters), *rows_for(table, task, seed))


@pytest.mark.parametrize("algorithm", ["SAMME", "SAMME.R", "R2"])
@few
@given(depth=st.integers(1, 3), is_binary=st.booleans(), seed=st.integers(0, 10**6))
def test_adaboost(table, algorithm, depth, is_binary, seed):
    parameters = {"n_estimators": 3, "max_depth": depth, "learning_rate": 0.5}
    model, task = AdaBoostRegressor(**parameters), "regression"
    if algorithm != "R2":
        model = AdaBoostClassifier(algorithm=algorithm, **parameters)
        task = "binary" if is_binary else "multiclass"
    assert_passes(model, *rows_for(table, task, seed))


@pytest.mark.slow
def test_a_table_large_enough_for_chunks_and_threads(booster, table):
    X, y = table("binary", n_rows=60_000)
    assert_passes(booster("binary", max_bins=255, n_jobs=2, n_estimators=2), X, y, None)


def test_a_tree_without_room_to_keep_its_histograms_is_the_same(booster, table, monkeypatch):
    X, y = table()
    model = booster(max_depth=None, max_leaves=12)
    expected = model.fit(X, y).predict(X)
    monkeypatch.setattr("reference_impl.histograms.KEPT_HISTOGRAM_BYTES", 0)
    np.testing.assert_allclose(model.fit(X, y).predict(X), expected, rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "parameters"),
    [
        ("regression", {"loss": "poisson", "subsample": 0.7}),
        ("regression", {"goss": (0.5, 0.3), "learning_rate": 0.6}),
        ("binary", {"booster": "dart"} | CATEGORIES),
        ("binary", {"grow_policy": "symmetric"}),
        ("multiclass", {"max_leaves": 6, "grow_policy": "leafwise"}),
    ],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_audit_rounds_to_fixed_point_alike(booster, table, task, parameters, is_weighted):
    X, y = table(task, n_rows=4000)
    weights = np.random.default_rng(0).choice([0, 0.8, 1, 1.3], len(y)) if is_weighted else None
    model = booster(task, **parameters)
    assert_passes(model, X, y, weights)
    doubles = booster(task, **parameters, convention=Convention(fixed_point=False))
    trees = zip(model.ensemble_.trees, doubles.fit(X, y, weights).ensemble_.trees, strict=True)
    assert not all(np.array_equal(tree.value, other.value) for tree, other in trees)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["low rate", "light", "positives weighted"])
def test_rows_with_small_hessians_are_learned_as_in_doubles(booster, raw, kind):
    rng, is_small = np.random.default_rng(0), np.arange(6000) < 2400
    X, weights = is_small[:, None] * 1.0, None
    if kind == "low rate":
        model, y = booster(loss="poisson"), rng.poisson(np.where(is_small, 0.05, 1000))
    elif kind == "light":
        model, y, weights = booster(), 3 * is_small + rng.normal(size=6000), 1e5 ** (1 - is_small)
    else:
        model, y = booster("binary", scale_pos_weight=1e3), rng.random(6000) < 0.6 * ~is_small
    assert_passes(model.set_params(n_estimators=60), X, y, weights)
    found = raw(model, [[1.0]])
    model.set_params(convention=Convention(fixed_point=False)).fit(X, y, weights)
    assert found == pytest.approx(raw(model, [[1.0]]), rel=0.004)  # what rounding up may cost


@pytest.mark.parametrize("convention", [None, "sklearn-hist", Convention(split_method="exact")])
@pytest.mark.parametrize(
    "values",
    [
        [-np.inf, 0, 1, np.inf],
        [-np.inf, np.inf],
        [0.1 * 6, 0.6, 0.1 * 3, 0.3],
        1 + np.arange(4) * 2.0**-52,
        [-1.7e308, -1.6e308, 1.6e308, 1.7e308],
    ],
)
def test_values_with_no_plain_midpoint_pass_the_audit(booster, convention, values):
    X = np.repeat(values, 10)[:, None]
    model = booster(convention=convention, n_estimators=1)
    assert_passes(model, X, np.arange(len(X)) // 10 * 1.0, None)


def test_minus_infinity_beside_missing_values_is_refused_under_a_monotone_constraint(booster):
    X = np.repeat([np.nan, -np.inf, 1, 2], 10)[:, None]
    with pytest.raises(ValueError, match="Feature 0 holds both -inf and missing"):
        booster(monotone_constraints=[1]).fit(X, np.arange(40.0))
