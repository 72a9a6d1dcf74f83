"""Ranks and their tests, against Demšar (2006), JMLR 7, table 6, and against scipy."""

import numpy as np
import pytest
from scipy import stats

from boostbench.analysis.board import BoardContest
from boostbench.analysis.ranks import (
    Standings,
    critical_difference,
    friedman,
    rank_interval,
    rank_scores,
)

# The AUCs of four kinds of C4.5 on 14 tables. On the 13th, two are printed as 0.975, and the paper
# ranks them apart.
AUCS = {
    "C4.5": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
    "C4.5+m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
    "C4.5+cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
    "C4.5+m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
}


def standings_of(scores):
    tables = [dict(zip(scores, each, strict=True)) for each in zip(*scores.values(), strict=True)]
    ranks = [rank_scores(each, higher_is_better=True) for each in tables]
    return Standings({name: [each[name] for each in ranks] for name in scores})


def test_the_papers_worked_example():
    standings = standings_of(AUCS)
    assert [round(standings.means[name], 3) for name in AUCS] == [3.143, 2.0, 2.893, 1.964]
    test = friedman(np.transpose([*standings.ranks.values()]))
    assert round(test.statistic, 2) == 9.28
    assert (test.corrected, test.p) == pytest.approx(stats.friedmanchisquare(*AUCS.values()))
    assert standings.friedman_p == test.p < 0.05
    assert round(standings.critical_difference, 2) == 1.25
    assert round(critical_difference(4, 14, confidence=0.9), 2) == 1.12
    # As the paper finds, the post-hoc test at 5% is too weak to part any two.
    assert standings.groups() == [["C4.5+m+cf", "C4.5+m", "C4.5+cf", "C4.5"]]


@pytest.mark.parametrize(("n_entrants", "q"), [(2, 1.960), (3, 2.343), (4, 2.569), (10, 3.164)])
def test_the_papers_critical_values(n_entrants, q):
    error = np.sqrt(n_entrants * (n_entrants + 1) / 6)
    assert critical_difference(n_entrants, 1) / error == pytest.approx(q, abs=1e-3)


@pytest.mark.parametrize(("won", "lost", "tied"), [(4, 0, 0), (6, 0, 0), (1, 7, 2), (3, 3, 0)])
def test_two_entrants_get_the_exact_sign_test(won, lost, tied):
    ranks = np.repeat([1, 2, 1.5], [won, lost, tied]).tolist()
    standings = Standings({"a": ranks, "b": [3 - rank for rank in ranks]})
    assert standings.friedman_p == pytest.approx(stats.binomtest(won, won + lost).pvalue)
    assert ("is clearly ahead" in standings.sentence("here")) == (won == 6)
    assert friedman([[1.5, 1.5]] * 3).p == 1


def test_failures_share_the_last_places_and_rounding_is_no_lead():
    scores = {"a": 0.3, "b": None, "c": 0.3 + 1e-9, "d": 0.1, "e": None}
    assert rank_scores(scores, False) == {"a": 2.5, "b": 4.5, "c": 2.5, "d": 1, "e": 4.5}
    assert rank_scores(scores, True) == {"a": 1.5, "b": 4.5, "c": 1.5, "d": 3, "e": 4.5}
    assert rank_scores({"a": None, "b": None}, True) == {"a": 1.5, "b": 1.5}


@pytest.mark.parametrize("n_tables", [3, 10, 40])
@pytest.mark.parametrize("chances", [[0.9, 0.05, 0, 0, 0.05], [0.2] * 5, [0, 0.1, 0.8, 0.1, 0]])
def test_an_interval_holds_the_true_mean_rank(n_tables, chances):
    draws = np.random.default_rng(0).choice(np.arange(1, 6), (500, n_tables), p=chances)
    low, high = np.transpose([rank_interval(each, 5) for each in draws])
    truth = np.dot(chances, np.arange(1, 6))
    assert np.mean((low <= truth) & (truth <= high)) > 0.93
    assert n_tables < 40 or np.median(high - low) < 1


@pytest.mark.parametrize(
    ("n_tables", "sentence", "groups"),
    [
        (2, "Here, no order is clear from 2 data sets: a comes first (mean rank 1.00 among 3 "
            "models), but that could be chance.", [["a", "b", "c"]]),
        (6, "Here, a predicts best on average over 6 data sets (mean rank 1.00 among 3 models), "
            "but is not clearly ahead of b.", [["a", "b"], ["b", "c"]]),
        (12, "Here, a predicts best on average over 12 data sets (mean rank 1.00 among 3 models), "
            "and is clearly ahead of all the others.", []),
    ],
)  # fmt: skip
def test_a_steady_order_takes_enough_tables_to_count(n_tables, sentence, groups):
    standings = Standings({name: [rank] * n_tables for rank, name in enumerate("abc", start=1)})
    assert (standings.sentence("here"), standings.groups()) == (sentence, groups)


def test_the_reference_is_ranked_but_never_leads():
    standings = Standings({"reference": [1] * 20, "lightgbm": [2] * 20, "xgboost": [3] * 20})
    assert "leaving the reference aside, LightGBM predicts best" in standings.sentence("here")


def test_a_model_with_its_own_settings_does_not_lead_the_matched_contest():
    versions = {"mine": None, "catboost": "1", "xgboost": "1"}
    tables = {str(at): {"metric": "rmse", "constant": {"score": 9}} for at in range(20)}
    rows = {
        (table, name): {"table": table, "entrant": name, "status": "ok", "version": version}
        | {"score": score, "fold_scores": [score]}
        for table in tables
        for score, (name, version) in enumerate(versions.items(), start=1)
    }
    assert BoardContest("matched", tables, rows).sentence == (
        "Of the libraries with matched settings, CatBoost predicts best on average over 20 data "
        "sets (mean rank 2.00 among 3 models), and is clearly ahead of the rest of them. The "
        "settings of mine were not matched. CatBoost’s mean rank is behind that of mine (1.00)."
    )
