"""`boostbench tune`, as a user runs it."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections import Counter

import psutil
import pytest
from typer.testing import CliRunner

from boostbench.cli import app
from boostbench.data import load_table
from boostbench.errors import InputError
from boostbench.trials import Store

TARGET = "<script>alert(1)</script> 東京"
RESULTS = ("best_params", "cv_score", "test_score", "test_interval", "importances")


@pytest.fixture(scope="module")
def finished(command, tmp_path_factory):
    """An uninterrupted run: its summary and its folder."""
    folder = tmp_path_factory.mktemp("tune")
    load_table("diabetes").rename(columns={"target": TARGET}).to_csv(folder / "t.csv", index=False)
    run = command(
        *("tune", folder / "t.csv", "--target", TARGET, "--library", "LightGBM", "--trials", 11),
        *("--vary", "num_leaves=2..40", "--vary", "min_child_samples=5,20,60"),
        *("--set", "subsample=0.5", "--threads", 1, "--out", folder, "--json"),
    )
    assert run.stderr.startswith("Planned: about 36 fits, in ")
    return run.json(), folder


def test_it_reports_the_best_candidate_and_a_score_on_unseen_rows(finished):
    summary, _ = finished
    best = min(summary["candidates"], key=lambda each: each["score"])
    fixed = {"subsample": 0.5, "n_estimators": best["rounds"]}
    assert summary["best_params"] == best["params"] | fixed
    assert summary["cv_score"] == best["score"]
    low, high = summary["test_interval"]
    assert 40 < low < summary["test_score"] < high < 75
    assert summary["search_rows"] + summary["test_rows"] == 442
    assert len(summary["candidates"]) == 11
    assert summary["warnings"][0].startswith("subsample=0.5 has no effect in LightGBM")


def test_the_page_shows_the_stores_figures(finished, browser):
    summary, folder = finished
    page = browser.open(folder / "index.html", width=390)
    for name in ("test_score", "default_score", "cv_score"):
        shown = page.locator(f"[data-figure={name}] b").first.inner_text()
        assert float(shown) == pytest.approx(summary[name], abs=0.005)
    assert page.locator("[data-candidate]").count() == 11
    n_clear = sum(each["share"] > 0 for each in summary["importances"])
    assert page.locator(".chart .narrow svg").count() == 2 + min(n_clear, 2) > 2
    assert TARGET in page.locator(".lede").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_it_resumes_after_ctrl_c_and_after_kill_9(finished, command, tmp_path):
    """With the command that the page gives, which this checks too."""
    summary, _ = finished
    arguments = [*shlex.split(summary["command"])[1:], "--out", str(tmp_path), "--json"]

    def stored():
        with Store(tmp_path) as store:
            return [record.key for record in store.records()]

    for stop, after in ((signal.SIGINT, 2), (signal.SIGKILL, 17)):
        with psutil.Popen(
            [sys.executable, "-m", "boostbench", *arguments],
            stderr=subprocess.PIPE,
            start_new_session=True,
            # A shell's background job, which the tests may be, ignores Ctrl-C and hands that down.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run:
            while len(stored()) < after:
                assert run.poll() is None
                time.sleep(0.01)
            workers = run.children(recursive=True)
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)
            assert b"Traceback" not in run.communicate()[1]
        assert run.returncode in (130, -signal.SIGKILL)
        _, alive = psutil.wait_procs(workers, timeout=10)
        assert workers
        assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)

    before = len(stored())
    resumed = command(*arguments).json()
    assert {name: resumed[name] for name in RESULTS} == {name: summary[name] for name in RESULTS}
    assert 17 <= before == summary["trials_run"] - resumed["trials_run"] < summary["trials_run"]
    assert set(Counter(stored()).values()) == {1}


def test_candidates_that_all_fail_give_status_1_and_the_reason(command, tmp_path):
    arguments = ("tune", "wine", "--library", "lightgbm", "--set", "max_bin=1", "--out", tmp_path)
    output = command(*arguments, status=1).stdout
    assert "No candidate of LightGBM finished on wine." in output
    assert "Candidates 1, 2, 3 failed" in output
    assert "max_bin" in (tmp_path / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--library xgb", "choose from reference, xgboost"),
        ("--search bayes", "choose from grid, random, genetic, tpe, staged"),
        ("--trials 0", "--trials must be 1 or more"),
        ("--budget nan", "--budget must be a number of seconds above 0"),
        ("--folds 1", "--folds must be 2 or more"),
        ("--metric rmse", "log_loss"),
        ("--population 20", "--population belongs to --search genetic"),
        ("--search genetic --mutation 10", "--mutation must be from 0 to 1"),
        ("--vary max_depth", "--vary takes name=low..high or name=a,b,c"),
        ("--vary max_depth=2..", "--vary takes name=low..high or name=a,b,c"),
        ("--vary max_depth=1,2 --vary max_depth=3,4", "names max_depth twice"),
        ("--set num_leavs=4", "did you mean 'num_leaves'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(flags, message, tmp_path):
    arguments = ["tune", "wine", "--library", "lightgbm", "--out", str(tmp_path), *flags.split()]
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert list(tmp_path.iterdir()) == []
