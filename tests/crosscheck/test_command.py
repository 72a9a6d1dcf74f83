"""`boostbench crosscheck`, and its page."""

import sys
from copy import deepcopy
from pathlib import Path

import pytest

from boostbench.report.pages import render

ARGUMENTS = ("--libraries", "sklearn-gb,r-gbm", "--cases", "logistic,columns", "--quick")
WITHOUT_R = {"PATH": str(Path(sys.executable).parent)}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("crosscheck")


@pytest.fixture(scope="module")
def summary(command, out):
    return command("crosscheck", *ARGUMENTS, "--out", out, "--json", env=WITHOUT_R).json()


def test_each_case_has_a_row(summary):
    rows = [(row["case"], row["dataset"], row["audit"]) for row in summary["cases"][:3]]
    assert rows == [
        ("logistic", "breast_cancer", "pass"),
        ("logistic", "adult+complete+codes", "pass"),
        ("columns", "generated", "pass"),
    ]
    assert summary["libraries"][0]["ties"] == sum(row["ties"] for row in summary["cases"])
    assert len(summary["cases"][2]["seeds"]["library"]) == 5


def test_an_absent_library_is_a_recorded_skip(summary):
    skipped = [row for row in summary["cases"] if row["library"] == "r-gbm"]
    assert {(row["status"], row["audit"]) for row in skipped} == {("skipped", "unsupported")}
    assert "install R" in skipped[0]["reason"]
    assert summary["sentence"].startswith("Every split and leaf of scikit-learn GB matches")


def test_a_second_run_reuses_the_store(summary, command, out):
    shown = command("crosscheck", *ARGUMENTS, "--out", out, env=WITHOUT_R).stdout
    assert "r-gbm skipped: Rscript is not on the PATH" in shown
    assert "2 models run, 4 reused" in shown


def test_an_unknown_case_is_named(command_here):
    assert "did you mean 'dart'" in command_here("crosscheck", "--cases", "dartt", status=2).error


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_shows_the_matrix_and_both_trees(summary, out, browser, width):
    page = browser.open(out / "index.html", width=width)
    assert page.inner_text("h1") == summary["sentence"]
    assert (
        page.locator(".matrix td.pass")
        .first.inner_text()
        .endswith(f"{summary['libraries'][0]['ties']} ties")
    )
    assert page.locator("nav a", has_text="The reference").count() == 0
    page.click(".divergences summary")
    assert page.locator(".pair").first.locator("mark").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_headline_links_a_bug_and_says_that_the_defaults_are_not_affected(summary):
    bug = {"name": "catboost-depthwise-least-rows", "library": "catboost", "reproduced": True}
    bug |= {"X": [[0]], "y": [0], "settings": {}, "control": {}, "reason": ""}
    page = render("crosscheck", summary | {"findings": [bug]})
    assert "reproduce 1 bug in CatBoost, though not at default settings.</a>" in page
    assert "It needs grow_policy=Depthwise" in page


@pytest.mark.parametrize("fault", [{"audit": "fail"}, {"free_run": "different"}])
def test_a_fault_leads_the_page(summary, fault):
    broken = deepcopy(summary)
    broken["cases"][0] |= fault | {"reason": "Tree 7: expected <b>."}
    page = render("crosscheck", broken)
    assert "<h1>1 of 4 cases fails the check.</h1>" in page
    assert "Tree 7: expected &lt;b&gt;." in page
    assert '<td class="fail"' in page
