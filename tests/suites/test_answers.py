"""What is read from a suite's cells, on times whose truth is known."""

import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import suites as asv_suites
from boostbench.analysis import answers, releases, timing
from boostbench.analysis.case_leads import time_leads
from boostbench.analysis.cells import Cell, with_ratios
from boostbench.analysis.wording import ratio_range
from boostbench.data import generate, holdout
from boostbench.suites import PROFILES, SUITES
from boostbench.trials import Trial
from boostbench.trials.serve import execute
from boostbench.trials.upgrade import upgraded

WOBBLE = np.array([1.02, 0.98, 1.0])


def cell(library, seconds, case="a", wobble=WOBBLE, **fields):
    return Cell(case=case, library=library, times=list(seconds * wobble), **fields)


def test_a_ratios_interval_holds_the_truth_whatever_slows_both_alike():
    rng = np.random.default_rng(0)
    times = rng.lognormal(0, 0.5, (1000, 1, 5)) * rng.lognormal(0, 0.05, (1000, 2, 5))
    estimates = [timing.ratio(1.2 * one, other) for one, other in times]
    assert np.mean([each.low <= 1.2 <= each.high for each in estimates]) == pytest.approx(
        0.95, 0.02
    )
    assert np.mean([each.low > 1 for each in estimates]) > 0.9


def test_the_reference_is_neither_the_base_of_a_ratio_nor_a_leader():
    cells = with_ratios([cell("reference", 1), cell("xgboost", 2), cell("lightgbm", 3)])
    assert [each.ratio.mean for each in cells] == pytest.approx([0.5, 1, 1.5])
    assert "XGBoost was fastest in 1" in answers.leaders(cells)["sentence"]
    assert answers.headroom(cells)["headroom"][0]["lead"].mean == pytest.approx(2)


def test_a_lead_within_noise_is_no_lead():
    cells = with_ratios([cell("xgboost", 2), cell("lightgbm", 2.01, wobble=WOBBLE[::-1])])
    assert "no library was clearly fastest" in answers.leaders(cells)["sentence"]


def test_a_batch_that_is_scored_as_fast_within_noise_names_both_libraries():
    latency = {"median_microseconds": 50, "batch_rows": 1000}
    rival = cell("catboost", 2.01, wobble=WOBBLE[::-1], latency=latency)
    cells = with_ratios([cell("xgboost", 2, latency=latency), rival])
    assert "XGBoost and CatBoost were fastest, at about" in answers.latencies(cells)["sentence"]


def test_a_variation_is_set_against_the_same_librarys_baseline():
    cells = [cell(name, seconds, loss=0.5) for name, seconds in [("xgboost", 2), ("lightgbm", 8)]]
    cells += [
        cell("xgboost", 0.5, "few bins", baseline="a", loss=0.5),
        cell("lightgbm", 12, "deep", baseline="a", loss=0.45),
        cell("catboost", 99, "deep", baseline="a", loss=9),
    ]
    found = answers.effects(cells)
    assert [row["time"].mean for row in found["effects"]] == pytest.approx([0.25, 1.5])
    assert found["sentence"] == (
        "Using “few bins” instead of “a” changed the fit time most: XGBoost ran 4.00 times as "
        "fast. No other library was timed both ways."
    )
    assert "“deep” instead of “a” changed the test loss most: by −10.0% in Li" in found["others"][1]


def test_the_change_that_counts_most_is_the_largest_clear_one_in_any_library():
    times = {"xgboost": (1.06, 1.49), "lightgbm": (0.8, 1), "catboost": (0.91, 1)}
    cells = [cell(name, 1) for name in times]
    for name, (sparser, denser) in times.items():
        cells += [cell(name, sparser, "99", baseline="a"), cell(name, denser, "90", baseline="a")]
    found = answers.effects(cells, {"99": "99% zeros", "90": "90% zeros"})
    assert "90% zeros changed the fit time most: XGBoost took 1.49 times" in found["sentence"]
    assert found["others"][0].endswith("using 99% zeros: LightGBM ran 1.25 times as fast.")


def test_the_interval_beside_a_lead_agrees_with_its_verdict():
    rng = np.random.default_rng(0)
    cells = [
        cell(name, seconds, str(case), rng.lognormal(0, 0.1, 5))
        for case in range(40)
        for name, seconds in [("xgboost", 1), ("lightgbm", 1.2), ("catboost", 1.25)]
    ]
    for lead in time_leads(cells):
        assert (lead.multiple.low > 1) == (lead.runner_up not in lead.too_close)
    assert [ratio_range(low, 1.07) for low in (1.002, 0.9996, 0.9)] == [
        "1.002 to 1.070", "0.9996 to 1.0700", "0.90 to 1.07",
    ]  # fmt: skip


def test_wins_are_counted_against_the_cases_that_were_run():
    cells = [cell("xgboost", 2, case) for case in "abc"]
    cells += [cell("lightgbm", 3, "a"), cell("lightgbm", 3, "b"), cell("catboost", 1, "b")]
    assert answers.who_is_fastest(cells).startswith(
        "Of the 2 cases that two or more libraries ran, XGBoost was fastest in 1 and CatBoost in 1 "
        "of the 1 that it ran."
    )


def test_an_effect_is_quoted_only_where_it_is_clear_and_no_fit_was_disturbed():
    cells = [cell(name, 1) for name in ("xgboost", "lightgbm", "catboost")]
    cells += [
        cell("xgboost", 50, "exact", baseline="a", disturbed=1),
        cell("xgboost", 9, "dart", baseline="a", disturbed=1),
        cell("lightgbm", 2, "dart", baseline="a"),
        cell("catboost", 1.01, "dart", WOBBLE[::-1], baseline="a"),
    ]
    found = answers.effects(cells, {"dart": "DART"})
    assert found["sentence"] == (
        "Using DART changed the fit time most: LightGBM took 2.00 times as long, with no clear "
        "change in CatBoost."
    )
    assert found["others"][0] == "That leaves out XGBoost, whose fits were disturbed."


def test_effects_in_opposite_directions_are_told_apart():
    cells = [cell(name, 1) for name in ("xgboost", "lightgbm")]
    cells += [cell("xgboost", 2, "b", baseline="a"), cell("lightgbm", 0.25, "b", baseline="a")]
    assert answers.effects(cells)["sentence"].endswith(
        ": LightGBM ran 4.00 times as fast, but XGBoost took 2.00 times as long."
    )


def test_a_lead_that_comes_with_a_higher_loss_says_so():
    quick, slow = cell("catboost", 1, loss=0.56), cell("xgboost", 2, loss=0.5)
    said = "In 1 case that CatBoost led, its test loss was 12% above the lowest."
    assert answers.who_is_fastest([quick, slow]).endswith(said)
    assert "loss" not in answers.who_is_fastest([quick, cell("xgboost", 2, loss=0.555)])


@pytest.mark.parametrize("name", ["growth", "sampling", "categoricals", "sparse"])
def test_each_variation_has_words_of_its_own(name):
    cases = list(SUITES[name].cases(PROFILES["quick"]))
    found = SUITES[name].read([cell("xgboost", 1, c.name, baseline=c.baseline) for c in cases])
    changes = {row["change"] for row in found["effects"] if "“" not in row["change"]}
    assert len(changes) == sum(bool(case.baseline) for case in cases)


def test_speed_up():
    cells = [cell("xgboost", x**-0.5, str(x), x=x) for x in (1, 2, 4)]
    assert answers.speed_ups(cells)["speed_ups"][-1]["efficiency"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("seconds", "words"), [(0.51, "1.96 to 2.00 times"), (0.9, "1.11 (LightGBM)")]
)
def test_speed_ups_rank_libraries_only_beyond_noise(seconds, words):
    cells = [cell(library, 1, "1", x=1) for library in ("xgboost", "lightgbm")]
    cells += [
        cell(library, time, "2", WOBBLE[::-1], x=2)
        for library, time in [("xgboost", 0.5), ("lightgbm", seconds)]
    ]
    assert words in answers.speed_ups(cells)["sentence"]


def test_an_exponent_leaves_the_fixed_cost_out():
    cells = [
        cell(library, fixed + x / 1e5, str(x), x=x, fit_memory_mib=20 + x**0.5)
        for library, fixed in [("xgboost", 0.6), ("lightgbm", 0)]
        for x in (1e4, 1e5, 1e6)
    ]
    found = answers.exponents(cells, "rows")
    assert found["sentence"] == (
        "With ten times as many rows, XGBoost and LightGBM took 10.0 times as long, estimated "
        "without overhead. On 1,000,000 rows, LightGBM took 10.0 seconds and XGBoost 10.6."
    )
    row = found["exponents"][0]
    assert (row["fixed_seconds"], row["memory"]) == pytest.approx((0.6, 0.5), abs=0.01)
    assert answers.exponents(cells[:2], "rows")["exponents"] == []


def test_a_disturbed_size_does_not_bend_an_exponent():
    cells = [cell("xgboost", x, str(x), x=x) for x in (1, 10, 100)]
    cells.append(cell("xgboost", 9000, "1000", x=1000, disturbed=1))
    assert "XGBoost took 10.0 times as long" in answers.exponents(cells, "rows")["sentence"]


def test_an_exponents_interval_holds_the_truth():
    rng, sizes = np.random.default_rng(0), np.array([1e4, 1e5, 1e6])
    runs = (0.5 + (sizes[:, None] / 1e5) ** 1.2) * rng.lognormal(0, 0.05, (60, 3, 5))
    estimates = [timing.growth(sizes, times)[0] for times in runs]
    assert np.mean([each.low <= 1.2 <= each.high for each in estimates]) >= 0.9
    assert max(each.high - each.low for each in estimates) < 0.2


def test_times_that_hardly_grow_give_no_exponent_in_the_headline():
    cells = [cell(name, 1, str(x), x=x) for name in ("xgboost", "lightgbm") for x in (1, 2, 4)]
    assert "too noisy" in answers.exponents(cells, "rows")["sentence"]


@pytest.mark.parametrize(("mib", "words"), [(101, "no library clearly"), (120, "XGBoost")])
def test_a_lead_in_memory_needs_a_margin(mib, words):
    cells = [cell("xgboost", 1, fit_memory_mib=100), cell("lightgbm", 2, fit_memory_mib=mib)]
    assert f"{words} used the least memory" in answers.leaders(cells)["sentence"]


def test_a_lead_is_given_with_its_margin_over_the_next_library():
    figures = [("reference", 1, 5), ("catboost", 9, 30), ("xgboost", 2, 90), ("lightgbm", 3, 60)]
    cells = [cell(name, seconds, fit_memory_mib=mib) for name, seconds, mib in figures]
    cells[-1] = cell("lightgbm", 3, wobble=WOBBLE[::-1], fit_memory_mib=60)
    assert answers.who_is_fastest(cells) == (
        "XGBoost was fastest. The next, LightGBM, took 1.50 times as long "
        "(95% interval 1.43 to 1.58)."
    )
    assert answers.who_is_leanest(cells) == (
        "CatBoost used the least memory. The next, LightGBM, used 2.00 times as much."
    )


@pytest.mark.parametrize("name", SUITES)
def test_no_headline_quotes_a_time_from_disturbed_fits(name):
    def sentence(disturbed):
        shared = {"latency": {"median_microseconds": 9, "batch_rows": 9}, "disturbed": disturbed}
        cells = [
            cell(library, x * seconds, str(x), x=x, loss=1 / x, row_seconds=[seconds] * 3, **shared)
            for library, seconds in [("reference", 1), ("xgboost", 2), ("lightgbm", 5)]
            for x in (1, 2, 4)
        ]
        cells = [replace(each, baseline="1" if each.x > 1 else None) for each in cells]
        return SUITES[name].read(with_ratios(cells))["sentence"]

    findings = "XGBoost|LightGBM|clearly faster|times as"
    assert re.search(findings, sentence(0))
    assert "busy" in sentence(1)
    assert not re.search(findings, sentence(1))


def test_one_rows_latency_has_no_leader_within_noise():
    shared = {"latency": {"median_microseconds": 50, "batch_rows": 1000}}
    cells = [
        cell("xgboost", 1, row_seconds=list(5e-5 * WOBBLE), **shared),
        cell("lightgbm", 2, row_seconds=list(5.05e-5 * WOBBLE[::-1]), **shared),
    ]
    sentence = answers.latencies(cells)["sentence"]
    tie = "XGBoost and LightGBM were fastest, at about 50.0 µs for XGBoost, and too close"
    assert tie in sentence


def test_the_time_to_a_loss_is_interpolated_to_the_one_that_all_reach():
    curves = {"xgboost": [(1, 0.6), (4, 0.4)], "lightgbm": [(1, 0.7), (3, 0.5)]}
    cells = [cell(name, t, str(t), loss=loss) for name in curves for t, loss in curves[name]]
    found = answers.time_to_quality([*cells, cell("h2o", 9, "1", loss=0.65)])
    assert found["goal"] == 0.5
    assert [row["seconds"] for row in found["times_to_goal"]] == pytest.approx([2, 3], rel=1e-3)


@pytest.mark.parametrize(
    ("slower", "words"),
    [(1.015, "XGBoost and LightGBM were fastest"), (1.5, "XGBoost was the fastest")],
)
def test_the_time_to_a_loss_has_a_leader_only_beyond_noise(slower, words):
    cells = [
        cell(library, factor * seconds, str(seconds), wobble, loss=1 / seconds)
        for library, factor, wobble in [("xgboost", 1, WOBBLE), ("lightgbm", slower, WOBBLE[::-1])]
        for seconds in (1, 2)
    ]
    sentence = answers.time_to_quality(cells)["sentence"]
    assert words in sentence
    assert "2.00 s (95% interval 1.90 to 2.10)" in sentence


@pytest.mark.parametrize(
    ("read_back", "changed"),
    [
        ([0.31, [0.29]], {}),
        ([0.5, [0.5]], {}),
        ([0.5, 0.31], {"base_score": [0.5, "estimated"]}),
    ],
)
def test_an_estimated_intercept_is_no_default(read_back, changed):
    pair = {"library": "xgboost", "versions": ["1", "2"], "p_value": 1}
    pair |= {
        "time": {"mean": 1, "low": 0.9, "high": 1.1},
        "fit_memory_mib": [9, 9],
        "loss": [1, 1],
        "changed_defaults": {"base_score": read_back},
    }
    stored = upgraded("suite", {"cases": [], "cells": [], "releases": [pair]})
    found = releases.read_pairs(stored["releases"])
    assert found["releases"][0]["changed_defaults"] == changed
    assert ("no default parameters changed" in found["others"][0]) == (not changed)


def test_a_library_that_builds_other_trees_is_not_timed():
    trees = {"reference": "abc", "xgboost": "abc", "lightgbm": "abd"}
    cells = answers.only_same_models([cell(n, 1, partitions=list(own)) for n, own in trees.items()])
    assert [bool(each.times) for each in cells] == [True, True, False]
    assert cells[2].reason == "its tree 2 splits the training rows differently from reference’s"


@pytest.mark.parametrize("stops_early", [True, False])
def test_the_round_at_which_a_fit_stopped_is_no_default(stops_early):
    table, native = generate(200, 2), {"early_stopping": stops_early, "max_iter": 3}
    trial = Trial(table, holdout(table, 150), "sklearn-hist", native=native, collect=("defaults",))
    defaults = execute(trial).details["defaults"]
    assert ("max_iter" in defaults) != stops_early


def test_unchanged_releases_seldom_read_as_changed_however_many_they_are():
    rng = np.random.default_rng(0)

    def sentence():
        wobbles = enumerate(rng.lognormal(0, 0.1, (13, 5)))
        cells = [cell("xgboost", 1, wobble=own, release=str(at), loss=1) for at, own in wobbles]
        return releases.history(cells)["sentence"]

    unchanged = "Of 12 upgrades between the releases tested, none changed the fit time"
    assert sum(sentence().startswith(unchanged) for _ in range(50)) >= 45


def test_an_interval_that_excludes_one_by_chance_is_explained():
    cells = [cell("xgboost", 1, release=str(at), loss=1) for at in range(12)]
    cells.append(cell("xgboost", 1.06, wobble=WOBBLE[::-1], release="12", loss=1))
    found = releases.history(cells)
    assert (found["releases"][-1]["time"]["low"] > 1, found["releases"][-1]["changed"]) == (
        True,
        [],
    )
    assert found["others"][-1].startswith("In 1 of the 12 comparisons of time")


def test_a_release_is_set_against_its_own_librarys_last_and_oldest():
    old = {"fit_memory_mib": 100, "loss": 0.3, "defaults": {"start": 0.5, "depth": 6}}
    new = {"fit_memory_mib": 50, "loss": 0.31, "defaults": {"start": "mean", "depth": 6}}
    cells = [
        cell("lightgbm", 0.1, release="4.0", **old),
        cell("xgboost", 4, release="1.7", **old),
        replace(cell("xgboost", 1, release="2.0"), times=[], status="skipped"),
        cell("xgboost", 1, release="2.1", **new),
        cell("xgboost", 1, release="10.0", **new),
    ]
    ratios = [each.ratio and each.ratio.mean for each in with_ratios(cells)]
    assert ratios == pytest.approx([1, 1, None, 0.25, 0.25])
    found = releases.history(cells)
    assert [(pair["versions"], pair["changed"]) for pair in found["releases"]] == [
        (["1.7", "2.1"], ["time", "memory", "loss"]),
        (["2.1", "10.0"], []),
    ]
    assert found["releases"][0]["changed_defaults"] == {"start": [0.5, "mean"]}
    assert "XGBoost 2.1 ran 4.00 times as fast as 1.7," in found["sentence"]


@pytest.mark.parametrize("name", SUITES)
def test_every_suite_has_distinct_cases_and_its_asv_class(name):
    for profile in PROFILES.values():
        cases = [case.name for case in SUITES[name].cases(profile)]
        assert len(set(cases)) == len(cases) > 0
        assert {case.baseline for case in SUITES[name].cases(profile)} <= {None, *cases}
    assert [label.lower() for label in getattr(asv_suites, name).params[0]] == [
        case.name.lower() for case in SUITES[name].cases(PROFILES["quick"])
    ]


@pytest.mark.parametrize("name", SUITES)
def test_asv_picks_no_other_suite_by_a_suites_name(name):
    """`asv run --bench` searches the names of benchmarks, and their parameters too."""
    suite = getattr(asv_suites, name)
    searched = repr([suite.params, [each for each in dir(suite) if each.startswith("track_")]])
    assert [other for other in [*SUITES, "Reference"] if other != name and other in searched] == []


def test_a_base_score_that_xgboost_estimates_is_no_default():
    table = generate(200, 2, "regression")
    trial = Trial(table, holdout(table, 150), "xgboost", collect=("defaults",))
    assert execute(trial).details["defaults"]["base_score"] == "estimated"
