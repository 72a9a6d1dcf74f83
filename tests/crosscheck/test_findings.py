"""A failed audit is laid at a finding's door only where that is proven."""

from dataclasses import replace

import numpy as np
import pytest

from boostbench.crosscheck.tables import load_case_table
from boostbench.data import Column, Dataset, holdout
from boostbench.data.scaling import choose_target_scale
from boostbench.libraries import Spec
from boostbench.trials import Trial, checking

PLAIN = {"iterations": 4, "depth": 5, "bootstrap_type": "No", "random_strength": 0}
DEPTHWISE = PLAIN | {"grow_policy": "Depthwise", "score_function": "L2"}
IDLE, LEAST_ROWS = "catboost-multiclass-idle-splits", "catboost-depthwise-least-rows"


def audited(table, native):
    trial = Trial(*load_case_table(table), "catboost", native=native, kind=checking.AUDIT)
    return checking.audit_trial(trial).details["audit"]


@pytest.mark.parametrize(
    ("table", "native", "finding"),
    [
        ("wine", DEPTHWISE, IDLE),
        ("wine", DEPTHWISE | {"score_function": "Cosine"}, IDLE),
        ("wine", DEPTHWISE | {"grow_policy": "Lossguide", "max_leaves": 12}, IDLE),
        ("diabetes", DEPTHWISE | {"min_data_in_leaf": 40}, LEAST_ROWS),
        (
            "wine",
            DEPTHWISE | {"iterations": 1, "bootstrap_type": "Bayesian", "score_function": "Cosine"},
            IDLE,
        ),
        ("wine", PLAIN, None),
    ],
)
def test_a_known_finding_is_named(table, native, finding):
    audit = audited(table, native)
    assert (audit["status"], audit["known_finding"]) == ("fail" if finding else "pass", finding)


def test_another_fault_in_a_model_that_a_finding_touches_is_not_excused(monkeypatch):
    fit = checking.AuditedModel.of

    def with_wrong_penalty(*arguments, **options):
        subject = fit(*arguments, **options)
        return replace(subject, imported=subject.imported.with_parameters(reg_lambda=3.1))

    monkeypatch.setattr(checking.AuditedModel, "of", with_wrong_penalty)
    audit = audited("wine", DEPTHWISE | {"min_data_in_leaf": 20})
    assert (audit["status"], audit["known_finding"]) == ("fail", None)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn-hist"])
def test_a_trial_is_audited_in_the_units_and_with_the_columns_that_it_is_fitted_with(library):
    rng = np.random.default_rng(3)
    X = np.column_stack([rng.normal(size=(200, 2)), np.full(200, np.nan)])
    y = 4e11 + 20 * X[:, 0] + rng.normal(size=200)
    columns = tuple(map(Column, "abc"))
    table = Dataset(
        name="far", X=X, y=y, columns=columns, target="y", target_scale=choose_target_scale(y)
    )
    trial = Trial(table, holdout(table, 200), library, Spec(n_estimators=3), kind=checking.AUDIT)
    audit = checking.audit_trial(trial).details["audit"]
    assert (audit["status"], audit["reason"]) == ("pass", "")
    assert audit["splits_checked"] > 10  # float32 would leave the target a constant
