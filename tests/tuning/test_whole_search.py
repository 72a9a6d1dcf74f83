"""A whole search, from a table to its summary, without worker processes."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from boostbench.tuning.plan import Plan
from boostbench.workflows import tune as workflow
from boostbench.workflows.running import RunOptions

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(400, 3))).add_prefix("x").assign(w=RNG.uniform(1, 2, 400))
NOISE = RNG.normal(size=400)
Y = TABLE.x0 + TABLE.x1 * TABLE.x2 + NOISE


@pytest.fixture
def tune(make_runner, monkeypatch):
    monkeypatch.setattr(RunOptions, "runner", lambda *_, **__: nullcontext(make_runner()))

    def run(y, library="lightgbm", plan=None, table=TABLE, **options):
        plan, options = plan or Plan("grid"), {"threads": 1, "folds": 2} | options
        return workflow.tune(table.assign(y=y), "y", library, plan, **options)

    return run


def test_catboost_and_its_defaults_keep_their_rate_beside_a_named_penalty(tune):
    rounds = {"iterations": 30}
    varied = tune(Y, "catboost", settings=rounds, vary={"l2_leaf_reg": [3, 3.001]})
    assert varied["test_score"] == pytest.approx(varied["default_score"], 0.02)
    fixed = tune(Y, "catboost", settings=rounds | {"reg_lambda": 3}, vary={"depth": [2, 3]})
    assert fixed["default_score"] == pytest.approx(varied["default_score"])


def test_on_a_table_of_noise_no_parameter_is_credited(tune):
    summary = tune(NOISE, plan=Plan("random", 12), vary={"n_estimators": (1, 30)})
    assert [(each["share"], each["interval"][0]) for each in summary["importances"]] == [(0, 0)]
    assert "does not clearly beat a constant" in summary["warnings"][0]
    assert summary["trials_reused"] == 0


@pytest.mark.parametrize(
    "options",
    [
        {"library": object()},
        {"plan": "tpe"},
        {"metric": len},
        {"folds": [([0], [1])]},
        {"seed": "0"},
        {"settings": ["max_depth=3"]},
        {"settings": {3: 3}},
        {"vary": {"max_depth": 3}},
        {"vary": {"boosting_type": "dart"}},
    ],
)
def test_an_argument_of_the_wrong_type_is_a_value_error(tune, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}.* must be"):
        tune(Y, **options)
