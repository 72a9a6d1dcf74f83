"""The ranker learns the order within each query."""

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from reference_impl import BoostingRanker, load
from reference_impl.conventions import Convention
from reference_impl.losses import Labels
from reference_impl.ranking import LambdaRank

SMALL = {"n_estimators": 3, "max_depth": 3, "min_samples_leaf": 3, "max_bins": 16, "n_jobs": 1}


@pytest.fixture
def lists(table):
    X, y = table()
    return X, np.floor(y / 2), np.arange(120) // 12


def mean_ndcg(y, scores, query, k=None):
    parts = (query == each for each in np.unique(query))
    return np.mean([ndcg_score([2 ** y[rows] - 1], [scores[rows]], k=k) for rows in parts])


def test_a_pair_pulls_by_the_change_in_ndcg_if_its_rows_changed_places():
    y, scores, query = np.array([0.0, 2, 1, 1]), np.array([0.5, -1.0, 0.2, 2.0]), np.zeros(4, int)
    loss = LambdaRank(Convention(), normalize_pairs=False, normalize_queries=False)
    gradients, hessians = np.zeros(4), np.zeros(4)
    for high, low in np.argwhere(y[:, None] > y):
        swapped = scores.copy()
        swapped[[high, low]] = scores[[low, high]]
        change = abs(mean_ndcg(y, swapped, query) - mean_ndcg(y, scores, query))
        p = 1 / (1 + np.exp(scores[high] - scores[low]))
        gradients[[high, low]] += [-change * p, change * p]
        hessians[[high, low]] += change * p * (1 - p)
    found = loss.on(Labels(y, queries=query)).derivatives(y, scores[:, None])
    np.testing.assert_allclose(np.hstack(found).T, [gradients, hessians], rtol=1e-6)


def test_queries_may_have_any_names_and_be_interleaved(lists):
    X, y, query = lists
    expected = BoostingRanker(**SMALL).fit(X, y, query=query).predict(X)
    rows, names = np.arange(120).reshape(10, 12).T.ravel(), np.array(list("qwertyuiop"))
    model = BoostingRanker(**SMALL).fit(X[rows], y[rows], query=names[query[rows]])
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-9)
    assert mean_ndcg(y, expected, query) > 0.9 > mean_ndcg(y, 0 * y, query)


def test_the_held_out_loss_is_one_less_ndcg(lists):
    X, y, query = lists
    offset = np.random.default_rng(0).normal(0, 0.01, 120)  # so that no scores tie
    model = BoostingRanker(**SMALL, truncation_level=5)
    model.fit(X, y, query=query, offset=offset, eval_set=(X, y, None, query, offset))
    expected = [1 - mean_ndcg(y, each, query, 5) for each in model.staged_predict(X, offset)]
    assert model.validation_loss_ == pytest.approx(expected)


def test_early_stopping_holds_out_whole_queries(lists):
    X, y, query = lists
    sizes = []
    model = BoostingRanker(**SMALL, early_stopping_rounds=1, validation_fraction=0.25)
    model.set_params(eval_metric=lambda y, scores: sizes.append(len(y)) or 0).fit(X, y, query=query)
    assert set(sizes) == {3 * 12}


def test_a_saved_ranker_goes_on_as_if_it_had_not_stopped(lists, tmp_path):
    X, y, query = lists
    BoostingRanker(**SMALL).fit(X, y, query=query).save(tmp_path / "ranker.json")
    model = load(tmp_path / "ranker.json").set_params(warm_start=True, n_estimators=5)
    whole = BoostingRanker(**SMALL | {"n_estimators": 5}).fit(X, y, query=query)
    np.testing.assert_array_equal(model.fit(X, y, query=query).predict(X), whole.predict(X))


@pytest.mark.parametrize(
    "change",
    [
        {"loss": "pairwise"},
        {"truncation_level": 2},
        {"label_gain": range(9)},
        {"normalize_pairs": False},
        {"normalize_queries": False},
    ],
    ids=str,
)
def test_a_parameter_changes_the_ranker(lists, change):
    X, y, query = lists
    before, after = (
        BoostingRanker(**SMALL, **each).fit(X, y, query=query) for each in ({}, change)
    )
    assert np.abs(before.predict(X) - after.predict(X)).max() > 1e-4


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({}, {"query": None}, "needs each row's query"),
        ({}, {"query": [60, 60]}, "one id for each of 120 rows"),
        ({}, {"query": [None, *range(119)]}, "missing in row 0"),
        ({}, {"y": np.full(120, 0.5)}, "whole numbers from 0 to 31"),
        ({}, {"eval_set": (np.zeros((2, 5)), [0, 1])}, "Give query both"),
        ({}, {"eval_set": (np.zeros((2, 5)), [0, -1], None, [0, 0])}, "whole numbers"),
        ({"label_gain": [0, 1]}, {}, "whole numbers from 0 to 1"),
        ({"label_gain": [0, 2, 1]}, {}, "never fall"),
        ({"leaf_steps": 2}, {}, "leaf_steps does not apply"),
        ({"convention": "r-gbm"}, {}, "split_score='newton'"),
    ],
)
def test_what_has_no_meaning_is_refused(lists, parameters, arguments, message):
    X, y, query = lists
    with pytest.raises(ValueError, match=message):
        BoostingRanker(**SMALL, **parameters).fit(X, **{"y": y, "query": query} | arguments)
