"""A constrained model passes under its own constraints, and under no others."""

import lightgbm
import numpy as np
import pytest
from xgboost import XGBRegressor

import boostbench
from boostbench.crosscheck.audit import audit_model
from boostbench.crosscheck.cases import cases_of

CASES = {(case.library, case.name): case for case in reversed(cases_of())}
LIBRARIES = ("xgboost", "lightgbm", "sklearn-hist", "reference")


@pytest.fixture
def fitted(small_model):
    def fit(library, name, **changes):
        case = CASES[library, name]
        return small_model(library, case.table, 4, base=False, **case.settings | changes)

    return fit


def audit(subject, imported=None, **claimed):
    imported = (imported or subject.imported).with_parameters(**claimed)
    return audit_model(imported, subject.X, subject.y)


@pytest.mark.parametrize("library", LIBRARIES)
def test_other_directions_fail(library, fitted):
    subject = fitted(library, "monotone")
    directions = np.array(subject.imported.estimator.monotone_constraints)
    assert audit(subject).checked == ("splits", "leaves", "monotonicity")
    assert audit(subject, monotone_constraints=None).status == "fail"
    assert "breaks a monotone constraint" in audit(subject, monotone_constraints=-directions).reason


@pytest.mark.parametrize("library", LIBRARIES)
def test_other_groups_fail(library, fitted):
    subject = fitted(library, "interactions")
    assert audit(subject).status == "pass"
    assert audit(subject, interaction_constraints=None).status == "fail"
    apart = [[0], [1], [2], [3]]
    assert "breaks an interaction" in audit(subject, interaction_constraints=apart).reason


@pytest.mark.parametrize(
    ("library", "changes", "checked"),
    [
        ("lightgbm", {"monotone_constraints_method": "intermediate"}, ()),
        ("lightgbm", {"monotone_constraints_method": "advanced"}, ()),
        ("lightgbm", {"monotone_penalty": 1.5}, ("leaves",)),
        ("lightgbm", {"objective": "fair"}, ()),
        ("catboost", {}, ()),
    ],
    ids=str,
)
def test_where_the_method_is_not_replayed_the_order_is_checked(
    library, changes, checked, fitted, with_tree
):
    subject = fitted(library, "monotone", **changes)
    result = audit(subject)
    assert (result.status, result.checked) == ("unsupported", (*checked, "monotonicity"))

    tree = subject.imported.ensemble.trees[3]
    directions = np.array(subject.imported.estimator.monotone_constraints)[tree.feature]
    node = np.flatnonzero(~tree.is_leaf & (directions != 0))[-1]
    leaf = tree.left[node]
    while not tree.is_leaf[leaf]:
        leaf = tree.right[leaf]
    result = audit(subject, with_tree(subject, 3, value={leaf: 9.0 * directions[node]}))
    assert (result.status, result.tree, result.checked) == ("fail", 3, ())


def test_catboosts_constraints_are_placed_among_all_columns(small_model):
    directions = (0, 0, -1, 1, 0, 0)
    subject = small_model("catboost", "generated+levels", monotone_constraints=list(directions))
    assert subject.imported.estimator.monotone_constraints == directions
    assert audit(subject).checked == ("monotonicity",)


def test_a_broken_constraint_fails_whatever_else_the_model_has_lost():
    X, y = [[0], [1], [1], [2]], [5, 1, 8, 7]
    model = XGBRegressor(n_estimators=1, reg_lambda=0, monotone_constraints=(1,), n_jobs=1)
    model.set_params(objective="reg:absoluteerror").fit(X, y)
    if np.diff(model.predict(X)).min() >= 0:
        pytest.skip("this release keeps the constraint")
    result = boostbench.audit(model, np.array(X), np.zeros(4))
    assert result.status == "fail"
    assert "by the monotone constraint on feature 0" in result.reason
    assert "known finding" in result.reason


def test_a_saved_xgboost_model_asks_for_its_constraints(fitted, tmp_path):
    subject = fitted("xgboost", "monotone")
    rows, path = (subject.X, subject.y), tmp_path / "model.json"
    XGBRegressor(n_estimators=2, monotone_constraints=(-1, 1), n_jobs=1).fit(*rows).save_model(path)
    with pytest.raises(ValueError, match=r"monotone_constraints=\(\)"):
        boostbench.audit(path, *rows)
    settings = {"monotone_constraints": "(-1,1)"}
    assert boostbench.audit(path, *rows, settings=settings).status == "pass"


@pytest.mark.parametrize(
    "changes",
    [{}, {"max_depth": 3, "interaction_constraints": [[0, 1, 2], [2, 3]]}, {"reg_lambda": 50.0}],
    ids=str,
)
def test_lightgbms_columns_of_each_node_follow_from_its_seed_alone(changes, fitted):
    subject = fitted("lightgbm", "node-columns", **changes)
    assert audit(subject).status == "pass"
    settings = {"feature_fraction_seed": 7}
    assert boostbench.audit(subject.model, subject.X, subject.y, settings=settings).status == "fail"


@pytest.mark.parametrize("seed", ["bagging_seed", "drop_seed", "feature_fraction_seed"])
def test_each_of_lightgbms_own_seeds_counts(seed, fitted):
    subject = fitted("lightgbm", "own-seeds", skip_drop=0.0, drop_rate=0.5)
    assert audit(subject).status == "pass"
    assert (
        boostbench.audit(subject.model, subject.X, subject.y, settings={seed: 7}).status != "pass"
    )


@pytest.mark.parametrize("sample_size", [40, 900])
def test_lightgbms_bins_come_from_its_sample_of_the_rows(sample_size):
    """Missing values, and a level, that the sample lacks get no bin."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(3000, 2)), rng.zipf(1.6, 3000) % 40])
    y = X[:, 0] + np.abs(X[:, 1]) + X[:, 2] % 3
    X[[5, 1500], 0] = np.nan
    params = {"bin_construct_sample_cnt": sample_size, "num_leaves": 8, "verbosity": -1}
    rows = lightgbm.Dataset(X, y, categorical_feature=[2])
    model = lightgbm.train(params | {"num_threads": 1}, rows, 3)
    assert boostbench.audit(model, X, y).status == "pass"
    assert boostbench.audit(model, X, y, settings={"data_random_seed": 2}).status != "pass"
