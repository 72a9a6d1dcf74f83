"""The verdict's error rates, in seeded simulations, and what it says."""

import numpy as np
import pytest
from scipy import stats

from boostbench.analysis.intervals import corrected_estimate
from boostbench.analysis.results import Result
from boostbench.analysis.verdict import judge

CONTENDERS = ("xgboost", "lightgbm", "catboost", "sklearn-hist", "sklearn-gb", "r-gbm", "h2o")
FOLDS, CORRELATION, NOISE = 10, 0.1, 0.01


def verdict_on(scores, seconds=None, disturbed=()):
    results = [
        Result(
            entrant=library,
            library=library,
            contest="matched",
            status="ok",
            score=float(np.mean(own)),
            fold_scores=list(own),
            fit_seconds=(seconds or {}).get(library, 1.0),
            disturbed=library in disturbed,
        )
        for library, own in ({"constant": [0.5] * FOLDS} | scores).items()
    ]
    return judge(results, "auc", 1 / (FOLDS - 1), "data")


def verdicts(leads, n_runs=1000):
    """A lead is in standard deviations of one fold's paired difference."""
    rng = np.random.default_rng(0)
    covariance = NOISE**2 * (CORRELATION + (1 - CORRELATION) * np.eye(FOLDS))
    noise = rng.multivariate_normal(np.zeros(FOLDS), covariance, (n_runs, len(leads)))
    scores = 0.8 + noise + np.array(leads)[:, None] * NOISE * np.sqrt(2)
    return [verdict_on(dict(zip(CONTENDERS, run, strict=False))) for run in scores]


def test_two_equal_contenders_seldom_give_a_winner():
    assert 0.02 < np.mean([each.winner is not None for each in verdicts([0, 0])]) <= 0.07


def test_among_five_a_lead_of_two_deviations_is_found():
    assert np.mean([each.winner == "catboost" for each in verdicts([0, 0, 2, 0, 0], 300)]) >= 0.8


def test_of_seven_equal_contenders_seldom_any_is_beaten():
    assert 0.005 < np.mean([len(each.unbeaten) < 7 for each in verdicts([0] * 7, 500)]) <= 0.08


def test_the_interval_is_nadeau_and_bengios():
    estimate = corrected_estimate([1.0, 2, 3, 6], 1 / 3)
    margin = stats.t.ppf(0.975, 3) * np.sqrt(14 / 3 * (1 / 4 + 1 / 3))
    assert (estimate.low, estimate.high) == pytest.approx((3 - margin, 3 + margin))


WOBBLE = np.tile([0.01, -0.01], FOLDS // 2)


def test_without_a_winner_it_names_the_cheapest_that_was_not_beaten():
    scores = {"xgboost": 0.901 + WOBBLE, "lightgbm": 0.9 - WOBBLE, "catboost": 0.7 + WOBBLE}
    verdict = verdict_on(scores, {"xgboost": 3.0, "lightgbm": 2.0, "catboost": 0.1})
    assert (verdict.leader, verdict.winner, verdict.recommended) == ("xgboost", None, "lightgbm")
    assert verdict.sentence.startswith("No clear winner")


def test_the_reference_never_wins():
    scores = {"reference": 0.99 + WOBBLE / 2, "xgboost": 0.9 + WOBBLE, "lightgbm": 0.8 - WOBBLE}
    assert verdict_on(scores).winner == "xgboost"


def test_a_leader_that_has_learnt_nothing_does_not_win():
    verdict = verdict_on({"xgboost": 0.501 + WOBBLE, "lightgbm": 0.3 + WOBBLE})
    assert verdict.winner is verdict.recommended is None


def test_a_contender_no_better_than_the_constant_is_never_recommended():
    scores = {"xgboost": 0.55 + WOBBLE / 10, "lightgbm": 0.49 + 20 * WOBBLE}
    verdict = verdict_on(scores, {"xgboost": 9.0, "lightgbm": 0.1})
    assert (verdict.unbeaten, verdict.recommended) == (["xgboost", "lightgbm"], "xgboost")
    assert "Only XGBoost clearly beats a constant" in verdict.sentence


def test_nobody_is_fastest_by_disturbed_times():
    scores = {"xgboost": 0.901 + WOBBLE, "lightgbm": 0.9 - WOBBLE}
    seconds = {"xgboost": 3.0, "lightgbm": 2.0}
    assert "LightGBM fitted fastest" in verdict_on(scores, seconds).sentence
    verdict = verdict_on(scores, seconds, disturbed=["xgboost"])
    assert ("fitted" in verdict.sentence, verdict.recommended) == (False, "xgboost")
