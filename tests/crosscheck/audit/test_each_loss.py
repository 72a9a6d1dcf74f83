"""Each loss is proved with weights and with offsets, and a fault under it is found."""

from dataclasses import replace

import numpy as np
import pytest
from xgboost import XGBRegressor

import boostbench
from boostbench.crosscheck.audit import audit_model
from boostbench.crosscheck.audit.losses import FORMULAS
from boostbench.crosscheck.cases import cases_of
from boostbench.crosscheck.free_run import free_run
from reference_impl.losses import LOSSES
from reference_impl.ranking import RANKING_LOSSES

CASES = [
    case
    for case in cases_of()
    if case.table.endswith(("+weights", "+offsets")) and case.name.replace("-", "_") in FORMULAS
]
# A parameter of each loss, a little off.
NEAR_MISSES = {
    "quantile": {"quantile": 0.79},
    "huber": {"huber_delta": 0.7001},
    "pseudo-huber": {"huber_delta": 1.501},
    "gamma": {"loss": "tweedie", "tweedie_power": 1.999},
    "tweedie": {"tweedie_power": 1.301},
    "lambdarank": {"truncation_level": 31},
    "pairwise": {"loss": "lambdarank"},
}


def test_the_audit_states_every_loss_itself():
    assert FORMULAS.keys() == LOSSES.keys() | RANKING_LOSSES.keys()


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.library}-{case.name}-{case.table}")
def test_a_case_passes_and_its_faults_fail(case, small_model, with_tree):
    subject = small_model(case.library, case.table, 2, base=False, **case.settings)
    imported, X, y, weights = subject.imported, subject.X, subject.y, subject.weights
    if any("smooth stand-in" in reason for reason in imported.unsupported):
        pytest.skip(imported.unsupported[0])
    result = audit_model(imported, X, y, weights)
    assert (result.status, result.reason) == ("pass", "")
    assert free_run(imported, X, y, weights).status in ("identical", "tie")

    tree = imported.ensemble.trees[1]
    leaf = int(np.argmax(np.abs(tree.value[:, 0]) * tree.is_leaf))
    edited = with_tree(subject, 1, value={leaf: tree.value[leaf] * (1 + 1e-4)})
    result = audit_model(edited, X, y, weights)
    assert (result.status, result.tree, result.node) == ("fail", 1, leaf)

    faults = (
        [imported.with_parameters(**NEAR_MISSES[case.name])] if case.name in NEAR_MISSES else []
    )
    if imported.details.offset is None:
        assert audit_model(imported, X, y, np.ones(len(y))).status == "fail"
    else:
        faults.append(imported.with_details(offset=imported.details.offset[::-1]))
    if imported.details.queries is not None:
        faults.append(imported.with_details(queries=np.roll(imported.details.queries, 1)))
    assert {audit_model(each, X, y, weights).status for each in faults} <= {"fail"}


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("xgboost", {"objective": "reg:absoluteerror", "tree_method": "exact"}),
        ("xgboost", {"objective": "reg:pseudohubererror", "min_child_weight": 5000}),
        ("reference", {"booster": "dart", "drop_rate": 0.5, "skip_drop": 0.2, "subsample": 0.7}),
        ("reference", {"monotone_constraints": [1, -1, 1, 0, 0, -1]}),
    ],
    ids=str,
)
def test_rare_combinations_do_not_fail(library, settings, small_model):
    subject = small_model(library, "generated+weights", 8, **settings)
    result = audit_model(subject.imported, subject.X, subject.y, subject.weights)
    assert result.status == "pass" or "smooth stand-in" in result.reason, result.reason


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("name", ["poisson", "tweedie"])
def test_an_exposure_in_place_of_its_logarithm_is_recognised(library, name, small_model):
    (case,) = (c for c in CASES if (c.library, c.name) == (library, name) and "offsets" in c.table)
    subject = small_model(library, case.table, 2, base=False, **case.settings)
    exposure = np.exp(subject.imported.details.offset)
    result = boostbench.audit(subject.model, subject.X, subject.y, offset=exposure)
    assert result.status == "unsupported"
    assert "give the log of the exposure" in result.reason


@pytest.mark.parametrize("loss", ["pseudo_huber", "tweedie", "quantile"])
def test_a_base_score_that_is_not_the_best_beside_the_offsets_fails(loss, small_model):
    subject = small_model("reference", "generated+claims+offsets", 1, loss=loss)
    ensemble = subject.imported.ensemble
    assert audit_model(subject.imported, subject.X, subject.y).status == "pass"
    moved = replace(ensemble, base_score=ensemble.base_score + 1e-7)
    reason = audit_model(replace(subject.imported, ensemble=moved), subject.X, subject.y).reason
    assert reason.startswith("Before the first tree: expected the base score")


@pytest.mark.parametrize("unit", [100, 100_000])
def test_pseudo_huber_passes_on_a_target_so_large_that_its_hessians_vanish(unit):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = unit * np.exp(X[:, 0] / 4)
    model = XGBRegressor(objective="reg:pseudohubererror", n_estimators=3, n_jobs=1).fit(X, y)
    result = boostbench.audit(model, X, y)
    assert result.status == "pass", result.reason
