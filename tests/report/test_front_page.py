"""The front page's answers: which library is most accurate, fastest and leanest."""

import copy
import re
import shutil
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest

from boostbench.analysis.overall import CaseCosts, Overall
from boostbench.report.pages import render
from boostbench.report.site import site_summary
from boostbench.report.site_answers import answers, headline
from boostbench.trials import Store

STORES = Path(__file__).parents[1] / "fixtures" / "release-f1a3deb" / "stores"


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    def summary(name):
        with Store(shutil.copytree(STORES / name, tmp_path_factory.mktemp("run") / "s")) as store:
            return store.latest_run()[1]

    return {name: summary(name) for name in ("bench/same_model", "compare")}


@pytest.fixture
def suite(stored):
    """CatBoost takes twice XGBoost's time, and a third of its memory."""
    run = copy.deepcopy(stored["bench/same_model"])
    first = run["cells"][0] | {"library": "xgboost", "disturbed": 0, "fit_memory_mib": 30}
    times = [2 * time for time in first["times"]]
    second = first | {"library": "catboost", "times": times, "fit_memory_mib": 10}
    return run | {"cells": [first, second]}


def by_name(**runs):
    return {answer.name: answer for answer in answers(runs)}


def test_the_fastest_and_the_leanest_are_named_with_their_margins(suite):
    found = by_name(suite={"a": suite})
    assert found["time"].sentence == "XGBoost fits fastest."
    assert found["time"].evidence.endswith("as a multiple of XGBoost’s: CatBoost 2.00.")
    assert found["memory"].sentence == "CatBoost needs the least memory."
    assert found["memory"].evidence.endswith("as a multiple of CatBoost’s: XGBoost 3.00.")


def test_a_doubt_that_holds_for_every_answer_is_said_once(suite):
    found = answers({"suite": {"a": suite}})
    assert headline(found) == "XGBoost fits fastest. CatBoost needs the least memory."
    tied = [replace(each, libraries=[*each.libraries, "lightgbm"]) for each in found]
    assert headline(tied) == (
        "XGBoost fits fastest; CatBoost needs the least memory. In each, a rival is within noise."
    )
    one_leader = [replace(each, libraries=["lightgbm", "xgboost"]) for each in found]
    assert headline(one_leader).startswith("LightGBM fits fastest and needs the least memory. ")


def test_a_leader_that_learns_less_is_said_to(suite):
    suite["cells"][1]["loss"] *= 1.1
    found = by_name(suite={"a": suite | {"handicaps": []}})
    assert not any("test loss" in each for each in found["time"].caveats)
    assert "CatBoost’s test loss was 10% higher than XGBoost’s" in found["memory"].caveats[0]


def test_another_order_on_the_largest_data_is_named(suite):
    xgboost, catboost = suite["cells"]
    cells = [xgboost, catboost | {"times": [0.8 * time for time in xgboost["times"]]}]
    large = suite | {"cases": [suite["cases"][0] | {"rows": 10**7}], "cells": cells}
    assert by_name(suite={"a": suite, "b": large})["time"].caveats == [
        "The order may differ on larger data. On 10,000,000 rows, the mean fit time as a multiple "
        "of XGBoost’s was 0.80 for CatBoost (1 benchmark)."
    ]
    assert "from one suite" in by_name(suite={"a": suite})["time"].caveats[-1]


def test_an_unranked_library_that_is_ahead_where_it_ran_is_named(suite):
    slow = suite["cells"][0] | {"library": "sklearn-gb", "fit_memory_mib": 5}
    runs = {"a": suite, "b": suite, "c": suite | {"cells": [*suite["cells"], slow]}}
    assert (
        "scikit-learn GB ran only 1 benchmark, and is not ranked. There, its fit memory was 0.50 "
        "times CatBoost’s."
    ) in by_name(suite=runs)["memory"].caveats


def test_trees_that_a_library_was_made_to_grow_do_not_count(suite):
    assert by_name(suite={"a": suite | {"suite": "growth"}}) == {}


def test_disturbed_fits_name_no_fastest_library(suite):
    suite["cells"][1]["disturbed"] = 1
    assert list(by_name(suite={"a": suite})) == ["memory"]


def test_an_answer_says_which_of_its_models_were_trained_on_a_gpu(suite):
    cells = [each | {"device": "cuda"} for each in suite["cells"]]
    found = by_name(suite={"a": suite, "b": suite | {"suite": "rows", "cells": cells}})
    assert "In the suite “rows”, the models were trained on a GPU." in found["time"].caveats
    assert "In the suite “rows”, the models were trained on a GPU." in found["memory"].caveats


def test_each_machine_is_named_with_its_runs(suite):
    runs = {
        name: ("suite", suite | {"environment": suite["environment"] | {"cpu": cpu}})
        for name, cpu in [("a", "Abacus"), ("b", "Slide rule"), ("c", "Abacus")]
    }
    page = re.sub(r"<[^>]+>", "", unescape(render("site", site_summary(runs, "runs"))))
    assert re.search("Abacus.*: a and c\n", page)
    assert re.search("Slide rule.*: b\n", page)


def cases(suite, n_cases, **costs):
    return [CaseCosts(suite, costs, [min(costs, key=costs.get)])] * n_cases


def test_a_suite_counts_once_however_many_cases_it_has():
    overall = Overall(cases("many", 9, a=1, b=2) + cases("few", 1, a=8, b=1))
    assert overall.ranked == ["b", "a"]
    assert overall.multiple("a").mean == pytest.approx(2)
    assert overall.unbeaten == ["b", "a"]
    assert overall.n_won == {"a": 9, "b": 1}


def test_a_lead_that_holds_in_every_suite_is_clear():
    overall = Overall(
        [cases(name, 1, a=1, b=b)[0] for name, b in zip("xyz", (1.9, 2, 2.1), strict=True)]
    )
    assert overall.unbeaten == ["a"]
    assert 1 < overall.multiple("b").low < 2 < overall.multiple("b").high


def test_a_library_that_ran_only_the_small_cases_is_not_ranked():
    overall = Overall(cases("rows", 1, a=2, b=4, slow=1) + cases("rows", 3, a=10, b=20))
    assert overall.ranked == ["a", "b"]
    assert len(overall.shared) == 4
    assert overall.multiple_in("slow") == pytest.approx(0.5)


def comparison(stored, constant=0.5, **scores):
    """Each library's AUC in ten folds: one number, or two that alternate."""

    def result(library, contest, score):
        folds = (list(score) if isinstance(score, tuple) else [score] * 2) * 5
        named = {"entrant": library, "library": library, "contest": contest, "status": "ok"}
        return named | {"score": sum(folds) / 10, "fold_scores": folds, "fit_seconds": 1.0}

    return stored["compare"] | {
        "metric": "auc",
        "higher_is_better": True,
        "handicaps": [],
        "verdicts": {"matched": {}},
        "results": [result(name, "matched", score) for name, score in scores.items()],
        "baselines": [result("constant", None, constant)],
    }


def test_without_a_board_the_comparisons_say_which_is_most_accurate(stored):
    runs = {
        "tied": comparison(stored, xgboost=0.9, lightgbm=0.7, catboost=(0.88, 0.91)),
        "won": comparison(stored, xgboost=0.8, lightgbm=0.7, catboost=0.9),
    }
    answer = by_name(compare=runs)["accuracy"]
    assert answer.sentence == "CatBoost is the most accurate."
    assert answer.evidence.endswith("2 data sets: CatBoost in 2 of 2 and XGBoost in 1 of 2.")


@pytest.mark.parametrize(
    ("constant", "evidence"),
    [
        (0.5, "1 data set: XGBoost in 1 of 1 and LightGBM in 1 of 1."),
        (0.75, "1 data set: XGBoost in 1 of 1."),
        (0.95, "No library clearly beat a constant prediction."),
    ],
)
def test_none_counts_as_best_that_did_not_beat_the_constant(stored, constant, evidence):
    run = comparison(stored, constant, xgboost=0.8, lightgbm=(0.45, 0.95))
    assert by_name(compare={"a": run})["accuracy"].evidence.endswith(evidence)
