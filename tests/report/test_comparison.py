"""A comparison's page and terminal text agree with its recommendation, in every stored run."""

import io
import re
import shutil
from html import unescape
from pathlib import Path

import pytest
from rich.console import Console

from boostbench.libraries import LIBRARIES
from boostbench.report.contests import Scores, contests, recommendation
from boostbench.report.pages import render
from boostbench.report.terminal import show_comparison
from boostbench.report.training_code import training_code
from boostbench.trials import Store

ROOT = Path(__file__).parents[2]
RECORDED = ROOT / "reports" / "compare"
RELEASED = ROOT / "tests" / "fixtures" / "release-f1a3deb" / "stores"
FOLDERS = [*sorted(RECORDED.iterdir()), *sorted(RELEASED.glob("compare*"))]


@pytest.fixture
def stored(tmp_path):
    def summary(folder):
        shutil.copy(folder / "store.sqlite", tmp_path)
        with Store(tmp_path) as store:
            return store.latest_run()[1]

    return summary


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_the_recommended_model_is_first_marked_and_beaten_nowhere(folder, stored):
    summary = stored(folder)
    advice, held = recommendation(summary), contests(summary)
    assert advice.sentence.startswith(f"Use {advice.chosen.name}: ")
    (home,) = (each for each in held if each.name == advice.contest)
    for scores in Scores.of(advice, advice), home.scores:
        first, *others = scores.rows
        assert (first.result.entrant, first.role) == (advice.entrant, "contender")
        assert first.outcome in ("best mean", "best eligible mean", "within noise")
        assert first.is_recommended
        assert not any(row.is_recommended for row in others)
        assert {row.role for row in scores.groups[0]} == {"contender"}
    assert held[1:] or advice.entrant == home.verdict.recommended

    show_comparison(Console(file=(text := io.StringIO()), width=300), summary)
    assert text.getvalue().startswith(advice.sentence)


@pytest.mark.parametrize(("run", "ratio"), [("compare", 1), ("compare-test", 0)])
def test_an_old_run_gets_back_its_ratio_of_test_to_training_rows(run, ratio, stored):
    assert stored(RELEASED / run)["test_to_train"] == pytest.approx(ratio)


def test_the_page_of_two_contests_shows_one_model_and_code_that_trains_it(stored):
    summary = stored(RECORDED / "credit")
    advice, page = recommendation(summary), unescape(render("compare", summary))
    assert f"<h1>{advice.sentence}</h1>" in page
    assert set(re.findall(r'data-library="([^"]+)" class="\w+ recommended', page)) == {
        advice.entrant
    }
    assert f"{advice.chosen.name} (recommended)" in " ".join(re.sub("<[^>]*>", " ", page).split())
    sections = ["recommendation", "code", "contest-matched", "contest-defaults"]
    assert re.findall(r'<section id="([^"]+)"', page)[:4] == sections
    assert re.findall(r'href="(\w+\.csv)"', page) == ["results.csv", "folds.csv", "importances.csv"]

    code = re.search(r'(?s)<section id="code">.*?<pre[^>]*><code>(.*?)</code>', page)[1]
    assert code == training_code(advice.chosen.result.snippet, summary)
    exec(code.partition("\nmodel.fit(")[0], built := {})
    assert len(built["X"]) == summary["dataset"]["rows"]


def test_training_code_loads_the_users_file(tmp_path):
    (path := tmp_path / "it's.csv").write_text("a,y\n1,2\n")
    command = f'boostbench compare "{path}" --target y'
    exec(training_code("import math\n\nn = frame.size", {"command": command}), built := {})
    assert built["n"] == 2


def test_entered_names_never_share_a_colour_on_one_page():
    names = [*LIBRARIES, *(f"model-{number}" for number in range(30))]
    with LIBRARIES.distinct_looks():
        colours = [LIBRARIES[name].colour for name in names]
        assert colours == [LIBRARIES[name].colour for name in names]
    assert len(set(colours)) == len(names)
