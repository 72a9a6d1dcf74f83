"""A Spec costs no library its kind of tree, its guards on categories, or a copy of its input."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from boostbench.data import Matrix
from boostbench.libraries import Spec, configure, get_adapter
from boostbench.libraries.adapter import as_predictions
from boostbench.libraries.importing import import_ensemble
from boostbench.suites import PROFILES, SUITES
from boostbench.tasks import BINARY

SMALL = Spec(n_estimators=3, max_depth=2)
PLAIN = {
    "sampling": "uniform",
    "drop_rate": 0,
    "split_method": "histogram",
}  # all that CatBoost has


def numbers(n_columns=5, n_classes=0, n_rows=300):
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    y = X.sum(axis=1)
    return Matrix(X, np.argsort(y).argsort() * n_classes // n_rows if n_classes else y, n_classes)


def with_levels(n_levels, n_rows, seed=0):
    """A number holds the signal. The levels are noise."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n_rows), rng.integers(n_levels, size=n_rows)])
    return Matrix(X, (X[:, 0] + rng.logistic(size=n_rows) > 1).astype(int), 2, (1,))


def translated(library, train, spec=SMALL):
    return configure(get_adapter(library), train, spec, {})


def fitted(library, train, spec=SMALL):
    adapter, params = get_adapter(library), translated(library, train, spec).params
    return adapter.fit(adapter.prepare(train, training=True), train, params, threads=1, seed=0)


def predicted(library, model, rows):
    adapter = get_adapter(library)
    predictions = adapter.predict(model, adapter.prepare(rows, training=False))
    return as_predictions(predictions, is_classifier=rows.n_classes > 0)


@pytest.mark.parametrize(
    ("settings", "policy"),
    [
        ({}, "SymmetricTree"),
        ({"max_depth": 3}, "SymmetricTree"),
        ({"grow_policy": "depthwise"}, "Depthwise"),
        ({"max_leaves": 12}, "Lossguide"),
    ],
)
def test_catboost_keeps_its_symmetric_trees_unless_others_are_asked_for(settings, policy):
    spec = Spec.from_settings({"n_estimators": 1, **settings})
    assert fitted("catboost", numbers(), spec).get_all_params()["grow_policy"] == policy
    is_listed = "grow_policy" in translated("catboost", numbers(), spec).unmatched
    assert is_listed == (policy == "SymmetricTree")


@pytest.mark.parametrize(("library", "name"), [("catboost", "depth"), ("h2o", "max_depth")])
@pytest.mark.parametrize(("max_leaves", "depth"), [(62, 5), (63, 6), (64, 6)])
def test_a_library_with_no_bound_on_leaves_takes_63_for_64(library, name, max_leaves, depth):
    spec = Spec(max_depth=None, max_leaves=max_leaves)
    assert translated(library, numbers(), spec).params[name] == depth


def test_only_the_suite_on_growth_gives_catboost_other_trees():
    for name, suite in SUITES.items():
        for case in suite.cases(PROFILES["standard"]):
            if case.spec and name != "growth":
                params = translated("catboost", numbers(), replace(case.spec, **PLAIN)).params
                assert params["grow_policy"] == "SymmetricTree", (name, case.name)
    (case, *_) = SUITES["rows"].cases(PROFILES["quick"])
    assert translated("catboost", numbers(), case.spec).params["depth"] == 6


def test_xgboost_keeps_its_guard_against_rare_levels_unless_the_user_sets_it():
    train, test = with_levels(300, 1000), with_levels(300, 2000, seed=1)

    def loss(**settings):
        model = fitted("xgboost", train, Spec(n_estimators=30, learning_rate=0.3, **settings))
        return BINARY.score(test.y, predicted("xgboost", model, test))["log_loss"]

    assert loss() < 0.9 * loss(min_child_weight=1e-3)
    assert "min_child_weight" in translated("xgboost", train).unmatched
    assert translated("xgboost", with_levels(3, 100)).params["min_child_weight"] == 1e-3


@pytest.mark.parametrize(("n_rows", "least_rows"), [(2000, 100), (200, 10)])
def test_lightgbm_keeps_its_guards_on_sets_of_levels(n_rows, least_rows):
    train = with_levels(8, n_rows)
    in_force = get_adapter("lightgbm").read_back(fitted("lightgbm", train))
    assert (in_force["cat_l2"], in_force["min_data_per_group"]) == (10, least_rows)
    assert "cat_l2" in " ".join(translated("lightgbm", train).unmatched.values())


def test_l2_means_the_same_in_catboost_whatever_the_mean_weight():
    X = np.repeat([0.0, 1.0], 10)[:, None]
    train = Matrix(X, 8 * X[:, 0] - 4, weights=np.tile([1.0, 1, 1, 1, 46], 4))
    spec = Spec(n_estimators=1, learning_rate=1, max_depth=1, reg_lambda=100)
    for library in ("catboost", "xgboost"):  # each leaf weighs 100, so L2 halves it
        values = predicted(library, fitted(library, train, spec), train)
        assert values[[0, -1]] == pytest.approx([-2, 2], rel=1e-5)


@pytest.mark.parametrize(("n_columns", "share", "drawn"), [(5, 0.5, 3), (4, 0.9, 4), (4, 0.5, 2)])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_share_of_columns_is_rounded_alike(library, n_columns, share, drawn):
    model = fitted(library, numbers(n_columns), Spec(n_estimators=3, colsample_bytree=share))
    trees = import_ensemble(model).trees
    assert {len(set(tree.feature[~tree.is_leaf])) for tree in trees} == {drawn}


@pytest.mark.parametrize(
    ("library", "train", "settings", "topic", "words"),
    [
        ("lightgbm", numbers(), {"sampling": "goss", "subsample": 0.3}, "sampling", "here 10"),
        ("reference", numbers(), {"sampling": "goss", "subsample": 0.3}, "sampling", "here 10"),
        ("xgboost", numbers(n_classes=3), {"drop_rate": 0.1}, "drop_rate", "not whole rounds"),
        ("catboost", with_levels(4, 50), {}, "one_hot_max_size", "up to 4"),
        ("catboost", numbers(), {"subsample": 0.5}, "subsample", "leaves use them all"),
        ("catboost", Matrix(np.array([[0], [np.nan]]), np.arange(2)), {}, "missing", "below"),
    ],
)
def test_a_difference_that_remains_is_listed(library, train, settings, topic, words):
    assert words in translated(library, train, Spec(**settings)).unmatched[topic]


@pytest.mark.parametrize("training", [True, False])
def test_each_library_gets_the_layout_that_it_reads_quickest(training):
    def prepared(library, rows):
        return get_adapter(library).prepare(rows, training=training)

    dense = numbers()
    for library in ("catboost", "sklearn-hist"):
        assert prepared(library, dense).flags.f_contiguous
    assert prepared("catboost", with_levels(4, 50))[0].to_numpy().flags.contiguous
    assert prepared("xgboost", dense).flags.c_contiguous
    compressed = replace(dense, X=sparse.csr_matrix(dense.X))
    assert [prepared(name, compressed).format for name in ("catboost", "lightgbm")] == [
        "csc",
        "csr",
    ]
