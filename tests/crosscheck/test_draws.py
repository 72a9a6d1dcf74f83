"""Draws that only the audit replays: the right seed passes, and another seed or a fault fails."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

import boostbench
from boostbench.crosscheck.audit import audit_model
from boostbench.crosscheck.audit.inputs import leaf_of_rows
from boostbench.crosscheck.cases import cases_of
from boostbench.crosscheck.free_run import free_run
from boostbench.libraries.importing import import_model

DRAWN = {
    (case.library, case.name): case
    for case in reversed(cases_of())
    if case.supported and not case.free_run
}


@pytest.fixture(scope="module")
def table():
    """Some features are constant in many nodes, and one in all."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(400, 3)), rng.integers(0, [2, 5, 1], (400, 3))]
    return X, X[:, 0] * X[:, 1] + X[:, 3] + X[:, 4] % 2 + 0.3 * rng.normal(size=400)


def with_leaf_raised(imported, X):
    *earlier, last = imported.ensemble.trees
    value = last.value.copy()
    value[np.bincount(leaf_of_rows(last, imported.ensemble.view.apply(X))).argmax()] += 1e-3
    trees = (*earlier, replace(last, value=value))
    return replace(imported, ensemble=replace(imported.ensemble, trees=trees))


@pytest.mark.parametrize("case", DRAWN.values(), ids=[*map("-".join, DRAWN)])
def test_another_seed_or_a_planted_fault_fails(small_model, case):
    subject = small_model(case.library, case.table, 4, base=False, **case.settings)
    imported, data = subject.imported, (subject.X, subject.y)
    faulty = audit_model(with_leaf_raised(imported, subject.X), *data)
    last = len(imported.ensemble.trees) - 1
    assert (faulty.status, faulty.tree, faulty.checked) == ("fail", last, ())
    if sampling := imported.details.sampling:
        reseeded = imported.with_details(sampling=replace(sampling, seed=sampling.seed + 1))
        assert audit_model(reseeded, *data).status == "fail"
    assert "the reference" in free_run(imported, *data).reason


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor(max_features=0.5, max_leaf_nodes=6, categorical_features=[4]),
        HistGradientBoostingRegressor(max_features=0.3, max_depth=3, loss="absolute_error"),
        GradientBoostingRegressor(max_features=1, max_depth=6, random_state=2),
        GradientBoostingRegressor(max_features=2, max_depth=6, max_leaf_nodes=12, random_state=2),
    ],
)
def test_scikit_learns_features_at_each_node(table, model):
    model.set_params(**{"max_iter" if hasattr(model, "max_iter") else "n_estimators": 4})
    result = boostbench.audit(model.fit(*table), *table)
    assert (result.status, result.checked) == ("pass", ("splits", "leaves"))
    with pytest.raises(ValueError, match="the audit replays this library's random draws"):
        boostbench.reference_for(model)


def test_without_a_seed_thresholds_and_leaves_are_proved_and_a_fault_in_them_fails(table):
    model = GradientBoostingRegressor(n_estimators=3, max_features=2).fit(*table)
    result = boostbench.audit(model, *table)
    assert (result.status, result.checked) == ("unsupported", ("thresholds", "leaves"))
    assert "without a whole number for random_state" in result.reason
    assert result.summary.startswith(f"{result.splits_checked} thresholds, each the best on its")
    assert audit_model(with_leaf_raised(import_model(model), table[0]), *table).status == "fail"

    stored = model.estimators_[2, 0].tree_
    node = np.flatnonzero(np.isin(stored.feature, [0, 1, 2]))[0]
    stored.threshold[node] += 0.2
    result = boostbench.audit(model, *table)
    assert (result.status, result.tree, result.node) == ("fail", 2, node)


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(max_iter=3, early_stopping=True),
        GradientBoostingClassifier(n_estimators=3, n_iter_no_change=2, random_state=1),
    ],
)
def test_early_stopping_holds_out_the_rows_of_its_seed(table, model):
    X, y, weights = table[0], table[1] > 1, np.linspace(0, 2, 400)
    assert boostbench.audit(model.fit(X, y, weights), X, y, weights).status == "pass"
    with pytest.raises(ValueError, match="early stopping"):
        boostbench.reference_for(model)
    model._random_seed = model.random_state = 2
    assert boostbench.audit(model, X, y, weights).status == "fail"


def test_no_row_is_held_out_where_others_were_given_to_validate_on(table):
    X, y = table
    model = HistGradientBoostingRegressor(max_iter=2, early_stopping=True)
    assert boostbench.audit(model.fit(X, y, X_val=X[:50], y_val=y[:50]), X, y).status == "pass"


def test_a_large_tables_bins_come_from_the_sample_of_its_seed():
    X = np.random.default_rng(0).normal(size=(200_500, 1))
    model = HistGradientBoostingRegressor(max_iter=1, max_leaf_nodes=4, early_stopping=False)
    assert boostbench.audit(model.fit(X, X[:, 0]), X, X[:, 0]).status == "pass"
    model._random_seed += 1
    assert boostbench.audit(model, X, X[:, 0]).status == "fail"
