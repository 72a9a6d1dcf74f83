"""The rules of a verdict, and R's draws."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from boostbench.analysis.intervals import Estimate, corrected_estimate
from boostbench.study import rules
from boostbench.study.folds import RSession
from boostbench.study.verdicts import Row, _share_explained


@pytest.mark.parametrize(
    ("text", "met_by", "missed_by"),
    [
        ("87.06%", 0.870649, 0.870651),
        ("65%", 0.6451, 0.6449),
        ("23,240", 23240.38, 23240.51),
        ("0.90", 0.904, 0.906),
        ("0.81e6", 814_000, 816_000),
        ("3.4 ± 0.1", 3.449, 3.451),
        ("3.4 +/- 0.1%", 0.03449, 0.03451),
        ("0.138114 (±0.0004)", 0.1381144, 0.1381146),
        ("−0.6%", -0.0064, -0.0066),
        (".83 ± .01", 0.834, 0.836),
    ],
)
def test_a_figure_claims_its_printed_digits_and_no_more(text, met_by, missed_by):
    printed = rules.Printed.of(text)
    assert rules.of_figure(printed, met_by, None) == "exact"
    assert rules.of_figure(printed, missed_by, None) == "differs"


@pytest.mark.parametrize(("n_draws", "is_borrowed"), [(10, False), (5, False), (5, True)])
def test_the_interval_holds_one_more_draw_19_times_in_20(n_draws, is_borrowed):
    held = []
    for *draws, single, published in np.random.default_rng(0).normal(size=(3000, n_draws + 2)):
        low, high = rules.prediction_interval(draws, single if is_borrowed else None)
        held.append(low <= published <= high)
    assert np.mean(held) == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize(
    ("low", "high", "above", "below"),
    [
        (1, 2, "supported", "contradicted"),
        (-2, -1, "contradicted", "supported"),
        (-1, 1, *["inconclusive"] * 2),
    ],
)
def test_a_statement_needs_its_whole_interval(low, high, above, below):
    estimate = Estimate((low + high) / 2, low, high)
    assert (rules.of_statement(estimate, 0, None), rules.of_statement(estimate, None, 0)) == (
        above,
        below,
    )


@pytest.mark.requires("r-gbm")
@pytest.mark.parametrize("sampler", ["rounding", "rejection"])
def test_the_samplers_draw_what_r_does(sampler):
    code = f'set.seed(123, sample.kind = "{sampler.title()}"); cat(sample(9, 9), sample(70000, 5))'
    drawn = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True, check=True)
    session = RSession(123, sampler)
    own = np.concatenate([session.sample(9, 9), session.sample(70_000, 5)]) + 1
    assert own.tolist() == list(map(int, drawn.stdout.split()))


@pytest.mark.parametrize(
    ("verdict", "measured", "share"),
    [
        ("supported", 5, "all"),
        ("inconclusive", 10, "part"),
        ("inconclusive", 15, "little"),
        ("contradicted", 11, "most"),
        ("contradicted", 13, "little"),
    ],
)
def test_the_share_of_a_failed_statement_that_a_cause_explains(verdict, measured, share):
    claim = {"above": None, "below": 10}
    failed = Row(id="fast", library="lightgbm", kind="statement", claim=claim, measured=14)
    assert _share_explained(failed, replace(failed, verdict=verdict, measured=measured)) == share


@pytest.mark.parametrize(("measured", "share"), [(20_900, "all"), (21_910, "little")])
def test_a_cause_explains_a_figure_only_if_it_brings_it_nearer(measured, share):
    claim = {"above": None, "below": None}
    found = Row(
        id="rmse", library="xgboost", kind="figure", claim=claim, published=20_488, measured=21_344
    )
    tried = replace(found, verdict="within_noise", measured=measured)
    assert _share_explained(found, tried) == share


def test_the_intervals_of_a_deviation_and_of_a_ratio_hold_19_times_in_20():
    held = []
    for shared, own in np.random.default_rng(0).normal(size=(2000, 2, 10)):
        ratios = rules.relative_differences(12 + shared + own, 10 + shared)
        estimates = {1: rules.deviation_estimate(own), 0.2: corrected_estimate(ratios, 0)}
        held.append([each.low <= truth <= each.high for truth, each in estimates.items()])
    assert np.mean(held, axis=0) == pytest.approx([0.95, 0.95], abs=0.015)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (4.1, 5.9, "supported"),
        (3, 5, "inconclusive"),
        (3, 7, "inconclusive"),
        (6, 7, "contradicted"),
    ],
)
def test_a_statement_with_two_bounds(low, high, verdict):
    assert rules.of_statement(Estimate((low + high) / 2, low, high), 4, 6) == verdict
