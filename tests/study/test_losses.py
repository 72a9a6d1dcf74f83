"""Studies under the losses of `compare`, against LightGBM called by itself."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRanker, LGBMRegressor
from sklearn import metrics

from boostbench.workflows.study import study

STUDY = """
title = "Losses"
[data]
counts = { source = "t.csv", target = "n", train_rows = 300, options = { loss = "poisson", exposure = "years", drop = "query,size,grade" } }
sizes = { source = "t.csv", target = "size", train_rows = 300, options = { loss = "quantile:0.9", drop = "query,n,years,grade" } }
grades = { source = "t.csv", target = "grade", train_rows = 305, options = { task = "ranking", query = "query", drop = "n,years,size" } }
[models]
counts = { data = "counts", library = "lightgbm", params = { n_estimators = 8, num_leaves = 4 } }
sizes = { like = "counts", data = "sizes" }
grades = { like = "counts", data = "grades" }
pooled = { like = "grades", folds = { count = 3, pooled = true }, rounds = { metric = "ndcg@2" } }
[claims]
counts = { text = "", model = "counts", measure = "poisson_deviance", above = 0 }
sizes = { text = "", model = "sizes", measure = "pinball", above = 0 }
grades = { text = "", model = "grades", measure = "linear_ndcg@3", above = 0 }
trained = { text = "", model = "grades", measure = "train:linear_ndcg@3", above = 0 }
pooled = { text = "", model = "pooled", measure = "ndcg@2", above = 0 }
"""  # noqa: E501


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("losses"), np.random.default_rng(0)
    a, b, years = rng.normal(size=400), rng.normal(size=400), rng.uniform(0.5, 1.5, 400)
    table = pd.DataFrame({"a": a, "b": b, "years": years, "query": np.arange(400) // 10})
    table["n"], table["size"] = rng.poisson(np.exp(a / 2) * years), a + rng.normal(size=400)
    table["grade"] = (a + rng.normal(size=400)).reshape(40, 10).argsort().argsort().ravel() // 3
    table.to_csv(folder / "t.csv", index=False)
    (folder / "study.toml").write_text(STUDY, encoding="utf-8")
    summary = study(str(folder), out=None)
    assert summary["passed"], [row["reason"] for row in summary["claims"]]
    measured = {(row["id"], row["library"]): row["measured"] for row in summary["claims"]}
    return measured, table[:300], table[300:]


PARAMS = {"n_estimators": 8, "num_leaves": 4, "verbose": -1, "n_jobs": 1}


def test_counts_with_an_exposure(finished):
    measured, train, test = finished
    model = LGBMRegressor(objective="poisson", **PARAMS)
    model.fit(train[["a", "b"]], train.n / train.years, train.years)
    rates = model.predict(test[["a", "b"]])
    deviance = metrics.mean_poisson_deviance(test.n / test.years, rates, sample_weight=test.years)
    for library in ("lightgbm", "reference"):
        assert measured["counts", library] == pytest.approx(deviance, rel=1e-5)


def test_a_quantile(finished):
    measured, train, test = finished
    model = LGBMRegressor(objective="quantile", alpha=0.9, **PARAMS)
    predictions = model.fit(train[["a", "b"]], train["size"]).predict(test[["a", "b"]])
    loss = metrics.mean_pinball_loss(test["size"], predictions, alpha=0.9)
    for library in ("lightgbm", "reference"):
        assert measured["sizes", library] == pytest.approx(loss, rel=1e-5)


def test_a_ranker_keeps_its_queries_whole_and_is_scored_at_any_cut_off(finished):
    measured, train, test = finished
    train = train.sort_values(["query", "a"])
    model = LGBMRanker(**PARAMS).fit(train[["a", "b"]], train.grade, group=[10] * 30)
    for name, rows in {"grades": test, "trained": train}.items():
        scores = model.predict(rows[["a", "b"]]).reshape(-1, 10)
        ndcg = metrics.ndcg_score(rows.grade.to_numpy().reshape(-1, 10), scores, k=3)
        assert measured[name, "lightgbm"] == pytest.approx(ndcg)
    assert 0.5 < measured["pooled", "lightgbm"] < 1
