"""What the front page makes of several contests."""

import pytest

from boostbench.analysis.cells import Cell
from boostbench.report.charts import in_half_widths
from boostbench.report.site import Link, _where, page_variables
from boostbench.trials.machine import describe_machine


def contest(*unbeaten, winner=None):
    differences = dict.fromkeys(["xgboost", "lightgbm", "catboost"], 0) | {"constant": -2}
    gaps = [{"entrant": n, "difference": d, "interval": (-1, 1)} for n, d in differences.items()]
    verdict = {"sentence": "", "winner": winner, "unbeaten": unbeaten, "gaps": gaps}
    return {
        "dataset": {"name": "loans"},
        "verdicts": {"matched": verdict | {"recommended": next(iter(unbeaten), None)}},
        "higher_is_better": True,
        "handicaps": [],
        "environment": describe_machine(),
    }


@pytest.mark.parametrize(
    ("runs", "sentence"),
    [
        (
            [contest("xgboost", "catboost"), contest("catboost", winner="catboost")],
            "Of 2 contests, CatBoost was best or within noise of it in 2 and XGBoost in 1. "
            "CatBoost won 1 outright.",
        ),
        (
            [contest("lightgbm")],
            "Of 1 contest, LightGBM was best or within noise of it in 1. None won outright.",
        ),
        (
            [contest("lightgbm"), contest()],
            "Of 2 contests, LightGBM was best or within noise of it in 1. None won outright. "
            "In 1, no contender clearly beat a constant prediction.",
        ),
    ],
)
def test_the_sentence_counts_who_stood_and_who_won(runs, sentence):
    summary = {"runs": {"compare": {str(at): run for at, run in enumerate(runs)}}}
    (headline,) = page_variables(summary)["headlines"]
    assert headline.sentence == sentence


@pytest.mark.parametrize(
    ("low", "high", "origin", "distance"), [(0, 4, 0, 1), (-5, -3, 0, -4), (9, 13, 10, 0.5)]
)
def test_an_interval_that_ends_at_the_origin_lies_at_the_edge(low, high, origin, distance):
    assert in_half_widths((low, high), origin) == distance


def test_a_lead_is_placed_in_its_suite_and_a_tie_is_not():
    rows, sparse = Link("rows", "bench/rows"), Link("sparse", "bench/sparse")
    xgboost, lightgbm = (Cell(case="", library=name) for name in ("xgboost", "lightgbm"))
    unbeaten = [[xgboost], [xgboost, lightgbm], [xgboost], [lightgbm]]
    assert _where([rows, rows, rows, sparse], unbeaten) == {
        "XGBoost": [Link("rows", "bench/rows", "2 of 3")],
        "LightGBM": [Link("sparse", "bench/sparse", "1 of 1")],
    }
