"""Each import predicts what its library predicts, above all on rows that sit on a threshold."""

from dataclasses import replace

import numpy as np
import pytest

from boostbench.crosscheck.audit.inputs import rows_by_node
from boostbench.crosscheck.tables import load_case_table
from boostbench.data import Matrix, encode
from boostbench.libraries import get_adapter
from boostbench.libraries.adapter import as_predictions
from boostbench.libraries.importing import import_ensemble
from tests.fitting import fit_and_import

MIXED = "generated+holes+levels"
MODELS = [
    ("xgboost", MIXED, {}),
    ("xgboost", "wine", {}),
    ("xgboost", "generated-binary+holes", {"tree_method": "exact", "gamma": 4}),
    ("xgboost", "diabetes", {"objective": "count:poisson"}),
    ("xgboost", "generated", {"booster": "dart", "rate_drop": 0.5}),
    ("xgboost", "generated+holes", {"booster": "gblinear"}),
    ("lightgbm", MIXED, {}),
    ("lightgbm", "wine", {}),
    ("lightgbm", "generated-binary+zeros", {"zero_as_missing": True}),
    ("lightgbm", "credit", {"boosting_type": "dart", "drop_rate": 0.5}),
    ("catboost", MIXED, {}),
    ("catboost", "wine", {"grow_policy": "Depthwise"}),
    ("catboost", "credit", {"one_hot_max_size": 10, "nan_mode": "Max"}),
    ("catboost", "adult", {"max_ctr_complexity": 3}),
    ("sklearn-hist", "credit", {}),
    ("sklearn-hist", "wine", {}),
    ("sklearn-gb", "generated", {}),
    ("sklearn-gb", "wine", {}),
    ("sklearn-gb", "generated-binary", {"loss": "exponential"}),
    ("sklearn-adaboost", "generated", {}),
    ("sklearn-adaboost", "wine", {"max_depth": 2}),
    ("r-gbm", MIXED, {"interaction.depth": 8}),
    ("r-gbm", "credit+complete", {"interaction.depth": 4, "distribution": "adaboost"}),
    ("h2o", MIXED, {}),
    ("h2o", "credit", {}),
    ("h2o", "wine", {}),
    ("reference", MIXED, {}),
    ("reference", "wine", {}),
]
IN_FLOAT32 = ("xgboost",)  # H2O's leaves are float32, but it sums them in float64


@pytest.fixture(scope="module", params=MODELS, ids=lambda model: f"{model[0]}-{model[1]}")
def fitted(request, require):
    library, table, settings = request.param
    if library in ("r-gbm", "h2o"):
        require(library)
    train, test = encode(*load_case_table(table))
    rounds = {get_adapter(library).rounds_parameter: 4}
    return fit_and_import(library, train, rounds | settings, seed=0), train, test


def tolerance(subject):
    return 1e-6 if subject.library in IN_FLOAT32 else 1e-12


def rows_on_thresholds(subject, train):
    """For each numeric split, a row that reaches it, set on and just beside the threshold."""
    ensemble, rows = subject.imported.ensemble, []
    seen = ensemble.view.apply(subject.X)
    for tree in ensemble.trees:
        reaching = rows_by_node(tree, seen, np.arange(len(seen)))
        for node in np.flatnonzero(~tree.is_leaf):
            feature, threshold = tree.feature[node], tree.threshold[node]
            is_numeric = feature < train.X.shape[1] and feature not in train.categorical
            if not (is_numeric and len(reaching[node]) and abs(threshold) < 1e30):
                continue
            for exact in (threshold, np.float32(threshold)):
                for value in (np.nextafter(exact, -np.inf), exact, np.nextafter(exact, np.inf)):
                    rows.append(train.X[reaching[node][0]].copy())
                    rows[-1][feature] = value
    return replace(train, X=np.array(rows), y=np.zeros(len(rows)))


def test_held_out_rows(fitted):
    subject, _, test = fitted
    assert subject.import_error(test) <= tolerance(subject)


def test_rows_on_a_threshold(fitted):
    subject, train, _ = fitted
    if subject.imported.ensemble.trees:
        assert subject.import_error(rows_on_thresholds(subject, train)) <= tolerance(subject)
    else:
        assert subject.imported.estimator.booster == "linear"


def test_missing_values_that_training_never_saw(fitted):
    subject, _, test = fitted
    holes = np.random.default_rng(0).random(test.X.shape) < 0.3
    assert subject.import_error(replace(test, X=np.where(holes, np.nan, test.X))) <= tolerance(
        subject
    )


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn-hist"])
def test_the_trees_alone_read_the_harness_codes(library):
    train, test = encode(*load_case_table("adult"))
    adapter = get_adapter(library)
    model = fit_and_import(library, train, {adapter.rounds_parameter: 4}, seed=0).model
    ours = as_predictions(import_ensemble(model).predict(test.X), is_classifier=True)
    theirs = adapter.predict(model, adapter.prepare(test, training=False))
    np.testing.assert_allclose(ours, as_predictions(theirs, is_classifier=True), atol=1e-6)


def test_the_threshold_rows_catch_a_threshold_that_is_one_float_off():
    train, _ = encode(*load_case_table("generated"))
    subject = fit_and_import("lightgbm", train, {"n_estimators": 1}, seed=0)
    rows, ensemble = rows_on_thresholds(subject, train), subject.imported.ensemble
    tree = replace(ensemble.trees[0], threshold=np.nextafter(ensemble.trees[0].threshold, -np.inf))
    imported = replace(subject.imported, ensemble=replace(ensemble, trees=(tree,)))
    assert replace(subject, imported=imported).import_error(rows) > 1e-3


@pytest.mark.requires("r-gbm")
def test_a_gbm_split_counts_once_in_depth():
    X = np.arange(100.0)[:, None]
    model = fit_and_import("r-gbm", Matrix(X, X[:, 0]), {"n.trees": 1}, seed=0).model
    (stump,) = import_ensemble(model).trees
    assert (stump.depth, stump.n_leaves) == (1, 3)
