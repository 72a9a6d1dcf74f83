"""The free run tells identical trees from ties, and ties from differences."""

from dataclasses import replace

import numpy as np
import pytest

from boostbench.crosscheck.free_run import free_run
from boostbench.crosscheck.tables import load_case_table
from boostbench.data import Matrix, encode
from tests.fitting import fit_and_import


def run(subject, imported=None, y=None, held_out=None):
    y = subject.y if y is None else y
    return free_run(imported or subject.imported, subject.X, y, subject.weights, held_out)


def test_the_reference_builds_each_librarys_model(each_library):
    result = run(each_library)
    assert result.status in ("identical", "tie"), result.reason
    assert result.trees_compared == 5
    assert result.training_difference < 1e-6
    assert result.held_out_difference is None


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("xgboost", {"min_child_weight": 20}),
        ("lightgbm", {}),
        ("catboost", {}),
        ("sklearn-hist", {}),
    ],
)
def test_a_hundred_trees_on_continuous_features_need_no_tie(library, settings, small_model):
    subject = small_model(library, rounds=100, **settings)
    _, held_out = encode(*load_case_table("generated"))
    result = run(subject, held_out=subject.encode(held_out))
    assert (result.status, result.ties, result.trees_compared) == ("identical", 0, 100)
    assert result.first_divergence is None
    assert max(result.training_difference, result.held_out_difference) < 1e-5
    assert ("XGBoost's quantile cuts" in result.taken_from_library) == (library == "xgboost")


def test_a_changed_leaf_is_a_difference(each_library, with_tree):
    tree = each_library.imported.ensemble.trees[0]
    leaf = int(np.argmax(np.abs(tree.value[:, 0]) * tree.is_leaf))
    result = run(each_library, with_tree(each_library, 0, value={leaf: tree.value[leaf] * 1.0001}))
    assert (result.status, result.trees_compared) == ("different", 1)
    assert f"The library's tree fails the audit at its node {leaf}:" in result.reason


def test_a_moved_threshold_is_a_difference_at_that_node(each_library, with_tree):
    threshold = each_library.imported.ensemble.trees[3].threshold[0]
    result = run(each_library, with_tree(each_library, 3, threshold={0: threshold + 0.2}))
    assert result.status == "different"
    assert result.reason.startswith("Tree 3, node 0: the library has feature")
    first_divergence = result.first_divergence
    assert (
        first_divergence.tree,
        first_divergence.library_node,
        first_divergence.reference_node,
    ) == (3, 0, 0)


def test_other_labels_are_a_difference(each_library):
    result = run(each_library, y=each_library.y[::-1])
    assert (result.status, result.first_divergence.tree) == ("different", 0)


def test_another_first_score_is_a_difference(small_model):
    subject = small_model("sklearn-hist")
    assert run(subject, y=subject.y + 1e-6).reason.startswith("The base score is")


def test_a_wrong_reference_is_no_tie(small_model, monkeypatch):
    monkeypatch.setattr("reference_impl.parameters.l2_of", lambda *_: 0.01)
    result = run(small_model("sklearn-hist"))
    assert result.status == "different"
    assert "The reference's tree fails the audit" in result.reason


def test_twin_features_tie_and_the_librarys_trees_are_taken():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(200, 1)), 2, axis=1)
    train = Matrix(X, X[:, 0] ** 2 + rng.normal(size=200))
    subject = fit_and_import("sklearn-gb", train, {"n_estimators": 20, "max_depth": 1}, seed=0)
    on_second = [tree.feature[0] == 1 for tree in subject.imported.ensemble.trees]
    result = run(subject, held_out=rng.normal(size=(50, 2)))
    assert (result.status, result.ties, result.trees_compared) == ("tie", sum(on_second), 20)
    assert result.first_divergence.tree == on_second.index(True)
    assert result.first_divergence.library_gain == pytest.approx(
        result.first_divergence.reference_gain, rel=1e-12
    )
    assert result.held_out_difference < 1e-12


def test_adaboost_that_ends_without_cause_is_a_difference(small_model):
    subject = small_model("sklearn-adaboost", "generated-binary")
    cut = replace(subject.imported, ensemble=subject.imported.ensemble.first(3))
    assert run(subject, cut).reason.startswith("The library ends after 3 rounds")


def test_linear_models_are_compared_by_their_coefficients(small_model):
    settings = {"booster": "gblinear", "updater": "coord_descent", "reg_lambda": 1.01}
    subject = small_model("xgboost", base=False, **settings)
    assert run(subject).status == "identical"
    result = run(subject, subject.imported.with_parameters(reg_lambda=1.0))
    assert result.status == "different"
    assert result.reason.startswith("Coefficient 0 is")


def test_what_cannot_be_replayed_is_not_compared(small_model):
    result = run(small_model("xgboost", subsample=0.5))
    assert (result.status, result.trees_compared) == ("unsupported", 0)
