"""A check's sentence and table, from made-up figures."""

from dataclasses import asdict

from boostbench.analysis.gate import Gate
from boostbench.report.check_wording import sentence, tables

GATE = Gate(max_slower=0.1, max_memory=0.1, max_worse=0.005)
CASE = {"name": "data", "metric": "log loss", "pairs": 20, "unfinished": None}


def summary(*measures, base="xgboost@2.1.4", metric="log loss"):
    return {
        "status": "regressed",
        "same_model": False,
        "needs_same_model": True,
        "bisection": None,
        "base": base,
        "head": "xgboost@3.2.0",
        "cases": [CASE | {"metric": metric}],
        "measures": list(map(asdict, measures)),
    }


def test_a_different_model_is_not_called_a_regression():
    same, slower = (GATE.time("fit_seconds", "data", [1] * 20, [t] * 20) for t in (1, 2))
    assert sentence(summary(same)).startswith("Changed: XGBoost 3.2.0 builds a different model")
    assert sentence(summary(slower)).startswith("Regressed: the new version takes 100% longer")
    assert "<" not in sentence(summary(same, base="xgboost@<b>", metric="<b>"))


def test_small_figures_have_small_units_and_the_limit_that_holds():
    measures = [GATE.time("predict_seconds", "data", [1.2e-4] * 20, [1.08e-4] * 20)]
    measures += [GATE.memory("data", [mib], [mib]) for mib in (0.93, 100)]
    ((_, (time, small, large)),) = tables(summary(*measures))
    assert time[1:4] == ["120 µs", "108 µs", "−10%"]
    assert (small[5], large[5]) == ("+2 MiB", "+10%")
