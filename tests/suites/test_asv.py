"""asv keeps one result for each benchmark's name and commit, so two sizes never share a name."""

import runpy

import benchmarks.suites
from boostbench.suites import PROFILES


def test_each_size_has_names_of_its_own(monkeypatch):
    names = []
    for profile in PROFILES:
        monkeypatch.setenv("BOOSTBENCH_PROFILE", profile)
        suite = runpy.run_path(benchmarks.suites.__file__)["predict"]
        names += [name for name in dir(suite) if name.startswith("track_")]
    assert len(set(names)) == len(names) == len(PROFILES) * len(suite.figures)


def test_each_release_is_a_parameter_of_the_versions_suite():
    assert {"lightgbm@4.0.0", "lightgbm@4.2.0"} <= set(benchmarks.suites.versions.params[1])
