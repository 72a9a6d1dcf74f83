"""An offset is a known part of each row's raw score."""

import numpy as np
import pytest

WAYS = [
    {},
    {"booster": "dart", "skip_drop": 0.0, "drop_rate": 0.5},
    {"booster": "linear"},
    {"grow_policy": "symmetric", "ordered_boosting": True},
    {"n_estimators": 9, "learning_rate": 1.0, "early_stopping_rounds": 2},
    *({"loss": loss} for loss in ("absolute", "quantile", "huber", "pseudo_huber")),
]


@pytest.fixture
def offset():
    return np.random.default_rng(1).normal(size=120)


@pytest.mark.parametrize("parameters", WAYS, ids=str)
def test_without_a_link_it_is_taken_off_the_target(booster, table, offset, parameters):
    X, y = table()
    model, expected = booster(**parameters), booster(**parameters).fit(X, y - offset)
    model.fit(X, y, offset=offset)
    np.testing.assert_allclose(model.predict(X, offset), expected.predict(X) + offset, atol=1e-6)
    np.testing.assert_allclose(model.validation_loss_, expected.validation_loss_, atol=1e-6)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_a_log_exposure_is_the_same_as_a_weighted_rate(booster, table, offset, loss, power):
    (X, y), exposure = table(), np.exp(offset)
    totals, edges = y + 0.1, [[-1.0, 0.0, 1.0]] * 5  # weights would move the bins
    model = booster(loss=loss, bin_edges=edges).fit(X, totals, offset=offset)
    rates = booster(loss=loss, bin_edges=edges).fit(X, totals / exposure, exposure ** (2 - power))
    np.testing.assert_allclose(model.predict(X), rates.predict(X), rtol=1e-6)
    *_, last = model.staged_predict(X, offset=offset)
    np.testing.assert_allclose(last, exposure * rates.predict(X), rtol=1e-6)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_classifier_goes_on_from_anothers_scores(booster, table, task):
    X, y = table(task)
    scores = booster(task).fit(X, y).decision_function(X)
    later = booster(task, start_score=0.0).fit(X, y, offset=scores)
    whole = booster(task, n_estimators=6).fit(X, y)
    np.testing.assert_allclose(later.predict_proba(X, scores), whole.predict_proba(X), rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"offset": np.zeros(7)}, "offset has 7 rows"),
        ({"offset": np.zeros((120, 2))}, "a column for each raw score"),
        ({"offset": np.full(120, -np.inf)}, "offset contains infinity"),
        ({"offset": np.zeros(120), "eval_set": (np.zeros((2, 5)), [1, 2])}, "Give offset both"),
    ],
)
def test_a_bad_offset_is_refused(booster, table, arguments, message):
    with pytest.raises(ValueError, match=message):
        booster().fit(*table(), **arguments)


def test_an_exposure_in_place_of_its_logarithm_is_refused(booster, table):
    with pytest.raises(ValueError, match=r"pass offset=np\.log\(exposure\)"):
        booster(loss="poisson").fit(*table(), offset=np.linspace(1, 365, 120))
