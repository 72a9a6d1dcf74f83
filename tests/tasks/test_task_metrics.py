"""The metrics of other losses and of rankings, against scikit-learn's or a naive statement."""

from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics

from boostbench.analysis.diagnostics import pool_errors
from boostbench.analysis.scores import ScoredRows
from boostbench.data import Split
from boostbench.tasks import RANKING, task_of_loss
from boostbench.trials import Outcome
from tests.tasks.known_tables import known_dataset


@pytest.mark.parametrize(
    ("loss", "function", "options", "power"),
    [
        ("quantile:0.9", metrics.mean_pinball_loss, {"alpha": 0.9}, 1),
        ("poisson", metrics.mean_poisson_deviance, {}, 1),
        ("gamma", metrics.mean_gamma_deviance, {}, 0),
        ("tweedie:1.25", metrics.mean_tweedie_deviance, {"power": 1.25}, 0.75),
    ],
)
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_a_loss_is_scikit_learns_in_any_unit(loss, function, options, power, unit):
    y, predictions, weights = np.random.default_rng(0).exponential(size=(3, 50))
    y[:10] *= loss == "gamma"
    task = task_of_loss(loss)
    found = task.score(y * unit, predictions * unit, weights / unit)[task.loss] / unit**power
    assert found == pytest.approx(function(y, predictions, sample_weight=weights, **options))


def test_huber_loss_and_coverage():
    y, predictions, weights = np.array([0, 1, 5.0]), np.ones(3), np.array([1, 1, 2])
    assert task_of_loss("huber:2").score(y, predictions, weights)["huber_loss"] == (0.5 + 12) / 4
    assert task_of_loss("quantile:0.2").score(y, predictions, weights)["coverage"] == 0.5


def test_gini_is_the_excess_of_claims_in_the_riskier_row_of_a_pair():
    rng = np.random.default_rng(0)
    y, predictions, weights = rng.poisson(1, 40), rng.integers(1, 6, 40), rng.random(40)
    order = np.sign(predictions[:, None] - predictions)
    naive = (weights * y) @ order @ weights / (weights @ y * weights.sum())
    assert task_of_loss("poisson").score(y, predictions, weights)["gini"] == pytest.approx(naive)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie", "quantile:0.8", "huber:0.5"])
def test_no_constant_scores_better_than_the_baseline(loss):
    y, weights = np.random.default_rng(0).exponential(size=(2, 60))
    task = task_of_loss(loss)

    def score(constant):
        return task.score(y, np.full(60, constant), weights)[task.loss]

    assert score(task.constant(y, weights)) <= min(map(score, np.linspace(0.1, 3, 300))) + 1e-12


@pytest.mark.parametrize("seed", range(5))
def test_ranking_metrics_are_scikit_learns_query_by_query(seed):
    rng = np.random.default_rng(seed)
    queries, y, predictions = rng.integers(0, [[30], [4], [6]], (3, 150))
    weights = rng.random(30)[queries]
    found = RANKING.score(y, predictions, weights, [*RANKING.metrics, "ndcg@3"], queries)
    scored = [rows for at in range(30) if len(set(y[rows := queries == at])) > 1]
    oracles = {
        "ndcg@10": lambda y, p: metrics.ndcg_score([2**y - 1], [p], k=10),
        "ndcg@3": lambda y, p: metrics.ndcg_score([2**y - 1], [p], k=3),
        "linear_ndcg@10": lambda y, p: metrics.ndcg_score([y], [p], k=10),
        "map": lambda y, p: metrics.average_precision_score(y > 0, p),
    }
    for name, oracle in oracles.items():
        each = [oracle(y[rows], predictions[rows]) for rows in scored]
        assert found[name] == pytest.approx(
            np.average(each, weights=[weights[r][0] for r in scored])
        )


def test_a_constant_ranks_as_well_as_chance_though_the_rows_are_sorted():
    y, one_query = np.array([3, 1, 0, 0]), np.zeros(4, int)

    def ndcg(predictions):
        return RANKING.score(y, np.array(predictions), queries=one_query)["ndcg@10"]

    assert ndcg([7] * 4) == pytest.approx(np.mean(list(map(ndcg, permutations(range(4))))))


def scored(kind, n_rows, seed):
    dataset, best = known_dataset(kind, n_rows, seed)
    rows = np.arange(n_rows)
    return ScoredRows.pool(dataset, [Split("", rows[:0], rows)], [Outcome(predictions=best)])


def test_no_block_of_the_jackknife_parts_a_query():
    rows = scored("ranking", 900, 0)
    assert len(set(zip(rows.queries, rows.blocks, strict=True))) == len(set(rows.queries)) > 50


@pytest.mark.parametrize(
    ("kind", "picture", "truth"), [("tweedie", "lift", 1), ("quantile", "coverage", 0.9)]
)
def test_the_best_model_is_calibrated_in_every_band(kind, picture, truth):
    bands = [
        band for seed in range(4) for band in pool_errors(scored(kind, 3000, seed), ())[picture]
    ]
    assert np.mean([low <= truth <= high for low, high in (b["interval"] for b in bands)]) >= 0.9
    assert np.ptp(bands[10]["interval"]) < 0.25 * truth
