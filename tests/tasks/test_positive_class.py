"""Which of two classes is the positive one, and the figures that depend on it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, make_scorer

from boostbench import compare
from boostbench.data.sources import validate_source
from boostbench.tuning.plan import Plan
from boostbench.workflows.tune import tune


def frame_of(rare, common):
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    is_rare = x + 2 * random.normal(size=400) > 2.5
    return pd.DataFrame({"x": x, "y": np.where(is_rare, rare, common)})


def dataset_of(frame, **options):
    return validate_source(frame, "y", options, needs_target=True).dataset


@pytest.mark.parametrize(
    ("rare", "common", "positive"),
    [
        ("fraud", "ok", "fraud"),
        ("spam", "ham", "spam"),
        (1, 2, "1"),
        (2, 1, "2"),
        (0, 1, "1"),
        (-1, 1, "1"),
        (False, True, "True"),
        ("No", "Yes", "Yes"),
    ],
)
def test_it_is_the_class_that_its_label_affirms_or_else_the_rarer(rare, common, positive):
    assert dataset_of(frame_of(rare, common)).describe()["positive"] == positive


def test_the_rarer_class_is_the_one_with_less_weight():
    frame = frame_of("fraud", "ok")
    frame["count"] = np.where(frame["y"] == "fraud", 100, 1)
    assert dataset_of(frame, weight="count").describe()["positive"] == "ok"


def test_a_scorer_of_ones_own_would_ignore_it_and_is_refused():
    with pytest.raises(ValueError, match="pos_label"):
        compare(frame_of(0, 1), "y", metric=make_scorer(f1_score), positive=0)


def test_a_search_says_which_class_it_tuned_for():
    options = {"metric": "average_precision", "folds": 2, "threads": 1}
    found = tune(frame_of("fraud", "ok"), "y", "lightgbm", Plan("random", 1), **options)
    assert "is that of the class 'fraud'" in str(found["findings"])


def test_a_label_that_is_no_class_is_refused():
    with pytest.raises(ValueError, match="--positive class 'frud'"):
        dataset_of(frame_of("fraud", "ok"), positive="frud")


@pytest.mark.parametrize("metric", ["average_precision", "f1"])
def test_the_scores_are_of_that_class_and_the_run_says_so(metric, tmp_path):
    frame = frame_of("fraud", "ok")
    train, test = np.arange(200), np.arange(200, 400)
    model = LogisticRegression(class_weight="balanced").fit(
        frame[["x"]].iloc[train], frame["y"][train]
    )
    chances = model.predict_proba(frame[["x"]].iloc[test])
    for positive, label, column in (None, "fraud", 0), ("ok", "ok", 1):
        run = compare(
            frame,
            "y",
            libraries=[],
            entrants={"linear": model},
            metric=metric,
            positive=positive,
            folds=[(train, test)],
            baselines=False,
            out=tmp_path,
            progress=False,
        )
        is_label, chance = frame["y"][test] == label, chances[:, column]
        expected = average_precision_score(is_label, chance)
        if metric == "f1":
            expected = f1_score(is_label, chance > 0.5)
        (result,) = run.results
        assert result.fold_scores == pytest.approx([expected])
        assert result.interval[0] < expected < result.interval[1]
        assert f"is that of the class {label!r}" in " ".join(map(str, run.warnings))
        bins = pd.DataFrame(result.errors["calibration"])
        assert np.average(bins["share"], weights=bins["rows"]) == pytest.approx(is_label.mean())
        assert np.average(bins["predicted"], weights=bins["rows"]) == pytest.approx(chance.mean())
