"""A search under another loss than the usual: its metric, its rounds and its rival."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from boostbench.data import Dataset, generate, holdout
from boostbench.errors import InputError
from boostbench.trials import Trial
from boostbench.trials.serve import execute
from boostbench.tuning.losses import for_search, losses_in
from boostbench.tuning.plan import Plan
from boostbench.tuning.search import run_search
from boostbench.tuning.space import space_for

RNG = np.random.default_rng(0)
X = RNG.uniform(size=1000)
# Its mean is the same everywhere, so a model that learns an upper quantile only gets a worse RMSE.
SKEWED = Dataset.from_frame(pd.DataFrame({"x": X, "y": 5 + 4 * X * RNG.uniform(-1, 1, 1000)}), "y")
QUANTILE = {"objective": "quantile"}


def metric_for(library, settings, vary=None, named=None, dataset=SKEWED):
    losses = losses_in(library, dataset.task, space_for(library, settings, vary))
    dataset, metric = for_search(library, dataset, losses, named)
    return metric + f":{dataset.task.shape}" * (metric in ("pinball", "tweedie_deviance"))


@pytest.mark.parametrize(
    ("library", "settings", "vary", "named", "expected"),
    [
        ("lightgbm", {}, {}, None, "rmse"),
        ("lightgbm", {"application": "quantile"}, {}, None, "pinball:0.9"),
        ("lightgbm", QUANTILE | {"alpha": 0.2}, {}, "Pinball", "pinball:0.2"),
        ("lightgbm", {"objective": "l1"}, {}, "rmse", "rmse"),
        ("lightgbm", {"objective": "mape"}, {}, "mae", "mae"),
        ("lightgbm", {}, {"objective": ["l1", "huber"]}, None, "mae"),
        ("lightgbm", {}, {"objective": ["l2", "poisson"]}, None, "rmse"),
        ("lightgbm", {}, {"objective": ["l2", "l1"]}, "mae", "mae"),
        ("lightgbm", {"objective": "huber"}, {"alpha": (0.5, 5.0)}, None, "mae"),
        ("xgboost", {"objective": "reg:tweedie"}, {}, None, "tweedie_deviance:1.5"),
        ("catboost", {"objective": "Quantile:alpha=0.7;delta=0.001"}, {}, None, "pinball:0.7"),
        ("sklearn-hist", {"loss": "gamma"}, {}, None, "gamma_deviance"),
        ("reference", {"loss": "quantile", "quantile": 0.1}, {}, None, "pinball:0.1"),
    ],
)
def test_the_metric_suits_the_loss(library, settings, vary, named, expected):
    assert metric_for(library, settings, vary, named) == expected


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        (QUANTILE, {"named": "rmse"}, "--metric rmse does not suit objective=quantile"),
        (QUANTILE, {"vary": {"alpha": (0.1, 0.9)}}, "tune each by itself"),
        (QUANTILE | {"alpha": 90}, {}, "one alpha between 0 and 1"),
        (QUANTILE, {"dataset": generate(40, 2)}, "is read as classes.*--task"),
        ({}, {"vary": {"objective": ["l2", "l1"]}}, "a mean and a median.*--metric"),
        ({"objective": "mape"}, {}, "no metric is known.*--metric"),
        ({"objective": "poisson"}, {"dataset": generate(40, 2, "regression")}, "0 or more"),
    ],
)
def test_it_stops_where_no_metric_suits(settings, options, message):
    with pytest.raises(InputError, match=message):
        metric_for("lightgbm", settings, **options)


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("lightgbm", QUANTILE),
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": 0.9}),
        ("catboost", {"loss_function": "Quantile:alpha=0.9"}),
        ("catboost", {"loss_function": "Poisson"}),
    ],
)
def test_a_fit_goes_on_past_the_best_round_of_its_own_metric(make_runner, library, settings):
    settings = settings | {"learning_rate": 0.01, "max_depth": 2}
    space = space_for(library, settings)
    dataset, metric = for_search(library, SKEWED, losses_in(library, SKEWED.task, space), None)
    runner, trial = make_runner(), Trial(dataset, holdout(dataset, 500), library)
    best = run_search(runner, trial, [trial.split], space, Plan(candidates=1), metric).best
    (fold,) = runner.store.records()
    assert best.rounds + 50 <= fold.n_rounds

    (refit,) = runner.run([replace(trial, native=best.model_params, collect=("predictions",))])
    y, predictions = SKEWED.y[500:], refit.predictions
    assert dataset.task.score(y, predictions)[metric] == pytest.approx(best.score, 1e-5)
    if metric == "pinball":
        assert best.rounds > 100
        assert np.mean(y <= predictions) == pytest.approx(0.9, abs=0.04)


def test_a_loss_of_the_errors_alone_is_the_same_at_any_origin():
    def mae(offset):
        frame = pd.DataFrame(SKEWED.X).assign(y=SKEWED.y + offset)
        table, native = Dataset.from_frame(frame, "y"), {"objective": "l1", "n_estimators": 20}
        return execute(Trial(table, holdout(table, 500), "lightgbm", native=native)).metrics["mae"]

    assert mae(1.7e9) == pytest.approx(mae(0), rel=0.02)
