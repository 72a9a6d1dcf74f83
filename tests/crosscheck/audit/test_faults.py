"""The audit can fail, and says where."""

from dataclasses import replace

import numpy as np
import pytest

from boostbench.crosscheck.audit import audit_model
from boostbench.errors import InputError

LAMBDA = {
    "xgboost": "reg_lambda",
    "lightgbm": "reg_lambda",
    "catboost": "l2_leaf_reg",
    "sklearn-hist": "l2_regularization",
    "reference": "reg_lambda",
}
STATISTICS = {"has_time": True, "max_ctr_complexity": 1}


def audit(subject, imported=None, y=None):
    y = subject.y if y is None else y
    return audit_model(imported or subject.imported, subject.X, y, subject.weights)


def assert_fails_at(result, tree, node):
    assert (result.status, result.tree, result.node) == ("fail", tree, node), result.reason
    assert result.reason.startswith(f"Tree {tree}, node {node}: expected ")


def test_an_untouched_model_passes_with_every_node_counted(each_library):
    result, trees = audit(each_library), each_library.imported.ensemble.trees
    assert result.status == "pass", result.reason
    assert result.epsilon == (1e-6 if each_library.library in ("xgboost", "h2o") else 1e-9)
    assert max(result.worst_split_error, result.worst_leaf_error) <= result.epsilon
    assert result.leaves_checked == sum(tree.n_leaves for tree in trees)
    is_symmetric = each_library.library == "catboost"
    splits = sum(tree.depth if is_symmetric else tree.n_leaves - 1 for tree in trees)
    assert result.splits_checked == splits


def test_a_changed_leaf_is_located(each_library, with_tree):
    tree = each_library.imported.ensemble.trees[3]
    leaf = int(np.argmax(np.abs(tree.value[:, 0]) * tree.is_leaf))
    changed = tree.value[leaf, 0] * (1 + 1e-5)
    result = audit(each_library, with_tree(each_library, 3, value={leaf: changed}))
    assert_fails_at(result, 3, leaf)
    assert f"found {changed:.12g}" in result.reason


def test_a_moved_threshold_is_located(each_library, with_tree):
    tree = each_library.imported.ensemble.trees[3]
    moved = with_tree(each_library, 3, threshold={1: tree.threshold[1] + 0.2})
    assert tree.feature[1] >= 0
    assert_fails_at(audit(each_library, moved), 3, 1)


def test_a_threshold_moved_past_no_training_row_is_located(each_library, with_tree):
    tree = each_library.imported.ensemble.trees[3]
    values, threshold = each_library.X[:, tree.feature[0]], tree.threshold[0]
    below, above = values[values <= threshold].max(), values[values > threshold].min()
    farther = below if threshold - below > above - threshold else above
    moved = with_tree(each_library, 3, threshold={0: (3 * farther + threshold) / 4})
    assert_fails_at(audit(each_library, moved), 3, 0)


def test_labels_in_another_order_fail_at_the_first_split(each_library):
    assert_fails_at(audit(each_library, y=each_library.y[::-1]), 0, 0)


def test_two_labels_exchanged_fail_in_the_first_tree(each_library):
    y = each_library.y.copy()
    ends = [y.argmin(), y.argmax()]
    y[ends] = y[ends[::-1]]
    result = audit(each_library, y=y)
    assert (result.status, result.tree) == ("fail", 0)


@pytest.mark.parametrize("library", LAMBDA)
def test_lambda_of_1_01_for_1_fails_at_the_first_leaf(library, small_model):
    subject = small_model(library, **{LAMBDA[library]: 1.01})
    assert audit(subject).status == "pass"
    first_leaf = int(np.argmax(subject.imported.ensemble.trees[0].is_leaf))
    assert_fails_at(audit(subject, subject.imported.with_parameters(reg_lambda=1.0)), 0, first_leaf)


def test_growth_that_stops_early_or_late_fails(each_library):
    imported = each_library.imported
    bound = "max_leaves" if getattr(imported.estimator, "max_leaves", None) else "max_depth"
    for step, found in (1, "found a leaf"), (-1, "expected a"):
        claimed = imported.with_parameters(**{bound: getattr(imported.estimator, bound) + step})
        result = audit(each_library, claimed)
        assert (result.status, result.tree) == ("fail", 0)
        assert found in result.reason


def test_leaves_spent_in_the_wrong_order_fail(small_model):
    subject = small_model("xgboost", max_depth=6, max_leaves=8)
    result = audit(subject, subject.imported.with_parameters(grow_policy="leafwise"))
    assert "found a leaf, while node" in result.reason


@pytest.mark.parametrize("gamma", [0.5, 8.0])
def test_pruning_by_another_gamma_fails(gamma, small_model):
    subject = small_model("xgboost", tree_method="exact", max_depth=5, gamma=2)
    assert audit(subject).status == "pass"
    assert "prun" in audit(subject, subject.imported.with_parameters(min_split_gain=gamma)).reason


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn-hist"])
def test_missing_values_sent_the_other_way_are_located(library, small_model, with_tree):
    subject = small_model(library, "generated+holes", 10)
    index, tree = next(
        (index, tree)
        for index, tree in enumerate(subject.imported.ensemble.trees)
        if np.isnan(subject.X[:, tree.feature[0]]).any()
    )
    flipped = with_tree(subject, index, missing_left={0: not tree.missing_left[0]})
    assert_fails_at(audit(subject, flipped), index, 0)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "sklearn-hist", "r-gbm"])
def test_a_category_sent_the_other_way_is_located(library, small_model, with_tree):
    subject = small_model(library, "generated+levels")
    categories = subject.imported.ensemble.trees[0].categories
    node = min(categories)
    changed = with_tree(subject, 0, categories=categories | {node: categories[node][1:]})
    assert_fails_at(audit(subject, changed), 0, node)


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("lightgbm", {"subsample": 0.7, "subsample_freq": 1}),
        ("lightgbm", {"colsample_bytree": 0.5}),
        ("lightgbm", {"data_sample_strategy": "goss", "learning_rate": 0.5}),
        ("lightgbm", {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0.1}),
        ("sklearn-gb", {"subsample": 0.5}),
        ("sklearn-adaboost", {}),
        ("r-gbm", {"bag.fraction": 0.5}),
    ],
    ids=str,
)
def test_draws_from_another_seed_fail(library, settings, small_model):
    subject = small_model(library, **settings)
    assert audit(subject).status == "pass"
    assert audit(subject, subject.imported.with_parameters(random_state=12345)).status == "fail"


def test_ordered_boosting_is_told_from_plain(small_model):
    subject = small_model("catboost", boosting_type="Ordered", has_time=True)
    assert audit(subject).status == "pass"
    assert audit(subject, subject.imported.with_parameters(ordered_boosting=False)).status == "fail"


def test_statistics_of_other_labels_fail_before_the_first_tree(small_model):
    subject = small_model("catboost", "generated+levels", **STATISTICS)
    assert audit(subject).status == "pass"
    reason = audit(subject, y=subject.y[::-1]).reason
    assert reason.startswith("Before the first tree: expected the statistics of feature")


def test_another_first_score_fails(small_model):
    subject = small_model("sklearn-hist")
    reason = audit(subject, y=subject.y + 1e-6).reason
    assert reason.startswith("Before the first tree: expected the base score")


def test_a_changed_vote_or_say_is_located(small_model, with_tree):
    subject = small_model("sklearn-adaboost", "generated-binary")
    tree = subject.imported.ensemble.trees[2]
    assert_fails_at(audit(subject, with_tree(subject, 2, value={1: 1 - tree.value[1]})), 2, 1)
    assert_fails_at(audit(subject, with_tree(subject, 2, weight=tree.weight + 1e-8)), 2, 0)


def test_a_changed_coefficient_is_located(small_model):
    settings = {"booster": "gblinear", "updater": "coord_descent", "reg_lambda": 1.01}
    subject = small_model("xgboost", base=False, **settings)
    ensemble = subject.imported.ensemble
    assert audit(subject).status == "pass"
    changed = ensemble.coefficients[-1] + 1e-5 * (np.arange(7) == 2)[:, None]
    imported = replace(subject.imported, ensemble=replace(ensemble, coefficients=(changed,)))
    assert audit(subject, imported).reason.startswith("Round 4, coefficient 2: expected")
    assert audit(subject, subject.imported.with_parameters(reg_lambda=1.0)).status == "fail"


@pytest.mark.parametrize(
    ("library", "settings", "cause"),
    [
        ("lightgbm", {"extra_trees": True}, "extra_trees"),
        ("reference", {"colsample_bynode": 0.5}, "node"),
    ],
)
def test_what_cannot_be_replayed_never_passes(library, settings, cause, small_model):
    result = audit(small_model(library, **settings))
    assert (result.status, result.splits_checked) == ("unsupported", 0)
    assert cause in result.reason


def test_data_of_the_wrong_shape_are_refused(small_model):
    subject = small_model("sklearn-hist")
    imported, X, y = subject.imported, subject.X, subject.y
    for arguments, cause in [
        ((X[:, 1:], y), "6 features"),
        ((X[:0], y[:0]), "at least one row"),
        ((X, y[1:]), "the target"),
        ((X, y * np.nan), "the target"),
        ((X, y, -np.ones(len(y))), "the weights"),
    ]:
        with pytest.raises(InputError, match=cause):
            audit_model(imported, *arguments)


@pytest.mark.parametrize("convention", ["reference", "xgboost"])
@pytest.mark.parametrize("rule", [{"category_l2": 5.0}, {"min_samples_category_step": 120}])
def test_the_rules_of_sorted_categories_hold_in_every_convention(convention, rule, small_model):
    subject = small_model("reference", "generated+levels", convention=convention, **rule)
    assert audit(subject).status == "pass"
    assert (
        audit(subject, subject.imported.with_parameters(**dict.fromkeys(rule, 1))).status == "fail"
    )
