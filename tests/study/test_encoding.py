"""Target statistics, against a row-by-row statement of each method."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from boostbench.data import Dataset, Split
from boostbench.study.definition import Encode
from boostbench.study.encoding import encoded

METHODS = ["ordered", "greedy", "holdout", "leave_one_out"]
SPLIT = Split("split", np.random.default_rng(1).permutation(40)[:30], np.arange(40, 50))


def table(target):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "shop": [*rng.choice(["a", "b", "c", None], 49), "only tested"],
            "x": rng.normal(size=50),
            "day": rng.choice(["mon", "tue"], 50),
            "y": rng.normal(size=50) if target == "number" else rng.integers(target, size=50),
        }
    )
    return Dataset.from_frame(frame, "y")


def by_hand(dataset, plan, columns, y):
    """Each row's statistic, by its number in the table."""
    shuffled = list(SPLIT.train[np.random.RandomState(plan.seed).permutation(30)])
    weights = dataset.weights / dataset.weights[SPLIT.train].mean()
    levels = [str(row) for row in dataset.X[:, columns]]
    known = shuffled[:15] if plan.method == "holdout" else shuffled
    prior = np.average(y[known], weights=weights[known]) if plan.prior is None else plan.prior
    statistics = {}
    for row in [*SPLIT.train, *SPLIT.test]:
        sources = known
        if row in known and plan.method == "holdout":
            continue
        if row in known and plan.method == "ordered":
            sources = known[: known.index(row)]
        if plan.method == "leave_one_out":
            sources = [each for each in known if each != row]
        alike = [each for each in sources if levels[each] == levels[row]]
        total = weights[alike] @ y[alike] + plan.prior_weight * prior
        statistics[row] = total / (weights[alike].sum() + plan.prior_weight)
    return statistics


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("target", "prior"), [("number", None), (2, 0.5), (3, None)])
def test_each_method_follows_its_definition(method, target, prior):
    dataset = replace(table(target), weights=np.random.default_rng(2).uniform(1, 5, 50))
    plan = Encode(method=method, prior=prior, prior_weight=2, combine=2, seed=3)
    result, (split,) = encoded(dataset, [SPLIT], plan)
    features = dict(zip([each.name for each in result.columns], result.X.T, strict=True))
    suffix, y = (": 2", dataset.y == 2) if target == 3 else ("", dataset.y)
    for name, columns in {"shop": [0], "day": [2], "shop × day": [0, 2]}.items():
        expected = by_hand(dataset, plan, columns, y.astype(float))
        assert features[name + suffix] == pytest.approx(list(expected.values()))
    rows = list(expected)
    assert np.array_equal(features["x"], dataset.X[rows, 1])
    assert np.array_equal(result.y[split.train], dataset.y[rows[:-10]])
    assert np.array_equal(result.y[split.test], dataset.y[SPLIT.test])
    assert not result.categorical


@pytest.mark.parametrize("method", METHODS)
def test_no_split_sees_the_targets_of_its_test_rows(method):
    dataset, halves = table("number"), np.split(np.arange(50), 2)
    splits = [Split("one", *halves), Split("other", *halves[::-1])]
    changed = replace(dataset, y=dataset.y + 9 * (np.arange(50) >= 25))
    (before, moved), (after, _) = (
        encoded(each, splits, Encode(method=method)) for each in (dataset, changed)
    )
    first, second = (np.concatenate([each.train, each.test]) for each in moved)
    assert np.array_equal(before.X[first], after.X[first])
    assert not np.array_equal(before.X[second], after.X[second])


def test_ordered_statistics_follow_a_time():
    frame = pd.DataFrame({"shop": ["a"] * 5, "y": [8.5, 4.5, 2.5, 0.5, 0.0]})
    dataset = replace(Dataset.from_frame(frame, "y"), times=np.array([3, 2, 1, 0, 4.0]))
    split = Split("split", np.arange(4), np.array([4]))
    result, _ = encoded(dataset, [split], Encode(method="ordered", prior=0))
    assert result.X[:, 0] == pytest.approx([7.5 / 4, 3 / 3, 0.5 / 2, 0, 16 / 5])
