"""asv keeps one result for each benchmark's name and commit, so two sizes never share a name."""

import re
import runpy

import pytest

import benchmarks.suites
from boostbench.suites import PROFILES
from boostbench.workflows.asv_history import benchmarks_of


def discovered(monkeypatch, profile):
    """Each benchmark of one suite, and the size that it measures."""
    monkeypatch.setenv("BOOSTBENCH_PROFILE", profile)
    suite = runpy.run_path(benchmarks.suites.__file__)["predict"]
    tracks = filter(lambda name: name.startswith("track_"), dir(suite))
    return {f"suites.predict.{name}": getattr(suite, name).version for name in tracks}


@pytest.mark.parametrize("profile", PROFILES)
def test_a_run_writes_only_the_figures_of_its_own_size(monkeypatch, profile):
    by_plain_asv = discovered(monkeypatch, profile)
    assert set(by_plain_asv.values()) == {profile}

    monkeypatch.setenv("BOOSTBENCH_MEASURED", "folder")
    published = discovered(monkeypatch, profile)
    assert len(published) == len(PROFILES) * len(by_plain_asv)
    pattern = benchmarks_of(["rows", "predict"], profile)
    chosen = [name for name in published if re.search(pattern, f"{name}('A Case', 'xgboost')")]
    assert chosen == list(by_plain_asv)
