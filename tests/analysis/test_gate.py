"""The rule of `check`, and bisection, on figures whose truth is known."""

from itertools import product

import numpy as np
import pytest

from boostbench.analysis.gate import Gate
from boostbench.analysis.intervals import sequential_mean, sequential_median
from boostbench.workflows.bisection import Step, bisect_releases

GATE = Gate(max_slower=0.1, max_memory=0.1, max_worse=0.005)


def settled(rng, slowdown, noise, most=200):
    """Times under a load that comes and goes, looked at after every pair."""
    times = rng.lognormal(0, 0.5, most) * rng.lognormal(0, noise, (2, most))
    for n in range(1, most + 1):
        measure = GATE.time("fit_seconds", "", times[0, :n], slowdown * times[1, :n])
        if measure.is_settled:
            break
    return measure


@pytest.mark.parametrize("estimate", [sequential_mean, sequential_median])
def test_an_interval_holds_however_often_it_is_looked_at(estimate):
    runs = np.random.default_rng(0).standard_normal((200, 40))

    def ever_misses(values):
        looks = (estimate(values[:n], 0.8) for n in range(1, len(values) + 1))
        return any(not each.low <= 0 <= each.high for each in looks)

    assert 0.03 < np.mean(list(map(ever_misses, runs))) <= 0.2


@pytest.mark.parametrize(
    ("slowdown", "status"), [(0.5, "pass"), (1, "pass"), (1.04, "pass"), (1.25, "regressed")]
)
def test_a_regression_needs_size_and_significance(slowdown, status):
    rng = np.random.default_rng(0)
    assert {settled(rng, slowdown, 0.05).status for _ in range(30)} == {status}


def test_a_few_interrupted_fits_decide_nothing():
    assert GATE.time("fit_seconds", "", [1] * 30, [1] * 27 + [50] * 3).status == "pass"


def test_a_large_gap_in_much_noise_is_inconclusive():
    measure = GATE.time("fit_seconds", "", [1] * 12, [3, 0.8, 2, 0.7, 2.5, 1] * 2)
    assert (measure.ratio > 1.4, measure.status) == (True, "inconclusive")


def test_a_gap_at_the_limit_is_judged_by_its_estimate_only_once_the_time_is_up():
    measure = GATE.time("fit_seconds", "", [1] * 20, [1.08, 1.14] * 10)
    assert (measure.is_settled, measure.status) == (False, "regressed")


def test_more_measures_need_more_evidence():
    many = Gate(max_slower=0.1, max_memory=0.1, max_worse=0.005, n_measures=400)
    times = "fit_seconds", "", [1] * 30, np.linspace(1.1, 1.3, 30)
    few_low, many_low = (gate.time(*times).interval[0] for gate in (GATE, many))
    assert many_low < few_low


@pytest.mark.parametrize(
    ("base", "head", "status"),
    [
        ([100], [105], "pass"),
        ([100], [200], "inconclusive"),
        ([100] * 5, [120, 120.2, 119.9, 120, 120.1], "regressed"),
        ([0.0], [0.5], "pass"),
        ([3] * 5, [4.5] * 5, "pass"),
        ([0.0] * 5, [50] * 5, "regressed"),
    ],
)
def test_one_reading_of_memory_can_pass_but_not_fail(base, head, status):
    assert GATE.memory("", base, head).status == status


@pytest.mark.parametrize(
    ("score", "change", "higher_is_better", "status"),
    [
        (0.9, -0.02, True, "regressed"),
        (0.9, 0.02, True, "pass"),
        (0.9, -0.002, True, "pass"),
        (3, 0.1, False, "regressed"),
        (3, -0.1, False, "pass"),
        (-3, -0.1, True, "regressed"),
        (-3, 0.1, True, "pass"),
        (0, 0, False, "pass"),
        (0, 0.1, False, "regressed"),
    ],
)
def test_a_score_is_worse_in_its_own_direction(score, change, higher_is_better, status):
    head = score + change * np.linspace(0.9, 1.1, 10)
    assert GATE.score("", [score] * 10, head, 1 / 9, higher_is_better).status == status


def test_a_loss_that_explodes_has_regressed_however_much_it_varies():
    measure = GATE.score("", [1] * 10, np.geomspace(1e3, 1e8, 10), 1 / 9, False)
    assert measure.status == "regressed"
    assert 1 < measure.interval[0] < measure.ratio


def test_bisection_brackets_the_change_whatever_is_skipped():
    releases = list("abcdefgh")
    for first, mask in product(range(1, 8), product([False, True], repeat=6)):
        skipped = {release for release, skips in zip(releases[1:], mask, strict=False) if skips}

        def test(release, changed=releases[first:], skipped=skipped):
            outcome = "changed" if release in changed else "unchanged"
            return Step(release, "skipped" if release in skipped else outcome)

        found = bisect_releases("a", releases[1:-1], Step("h", "changed"), test)
        assert found.first_changed.release == min(set(releases[first:]) - skipped)
        assert found.last_unchanged == max(set(releases[:first]) - skipped)
        span = found.last_unchanged, found.first_changed.release
        assert found.untested == [each for each in releases if span[0] < each < span[1]]
        assert len(found.steps) <= 3 + len(skipped)
