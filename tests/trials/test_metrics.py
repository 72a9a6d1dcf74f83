from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from boostbench.analysis.diagnostics import pool_errors
from boostbench.analysis.scores import ScoredRows
from boostbench.data import holdout, load_dataset
from boostbench.tasks import BINARY, REGRESSION
from boostbench.trials import Trial
from boostbench.trials.fit import matrices
from boostbench.trials.rounds import best_round, thinned_rounds
from boostbench.trials.serve import execute


@given(st.integers(0, 10**6))
def test_weighted_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    y, weights = np.r_[0, 1, rng.integers(2, size=28)], rng.exponential(size=30)
    chance = rng.choice([0.1, 0.3, 0.45, 0.8, 0.9], 30)  # with many ties
    weighted = {"sample_weight": weights}
    assert BINARY.score(y, np.c_[1 - chance, chance], weights) == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, chance, **weighted),
            "average_precision": metrics.average_precision_score(y, chance, **weighted),
            "log_loss": metrics.log_loss(y, chance, **weighted),
            "accuracy": metrics.accuracy_score(y, chance > 0.5, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, chance > 0.5, **weighted),
        }
    )
    assert REGRESSION.score(y, chance, weights) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, chance, **weighted),
            "mae": metrics.mean_absolute_error(y, chance, **weighted),
            "r2": metrics.r2_score(y, chance, **weighted),
        }
    )


def test_an_undefined_metric_is_nan_and_a_nan_prediction_is_an_error():
    assert np.isnan(BINARY.score(np.zeros(3, int), np.full((3, 2), 0.5))["auc"])
    assert np.isnan(REGRESSION.score(np.ones(3), np.zeros(3))["r2"])
    with pytest.raises(ValueError, match="predicted NaN"):
        REGRESSION.score(np.ones(2), np.array([1, np.nan]))


@pytest.mark.parametrize(
    ("losses", "patience", "expected"),
    [([3, 2, 2, 1], 1, 2), ([3, 2, 2, 1], 2, 4), ([1, 2, 3], 5, 1), ([3, 4, 5, 1, 1], None, 4)],
)
def test_the_best_round_counts_from_one_and_ties_go_to_the_fewest(losses, patience, expected):
    assert best_round(losses, patience) == expected


@given(st.integers(1, 5000))
def test_thinned_curves_of_any_length_share_their_rounds(n_rounds):
    *shared, last = thinned_rounds(n_rounds)
    assert last == n_rounds
    assert shared == thinned_rounds(5000)[: len(shared)]


def test_the_confusion_matrix_keeps_a_class_that_training_lacks():
    frame = pd.DataFrame({"x": np.arange(10.0) % 4, "y": list("acccdc" + "abcc")})
    dataset = load_dataset(frame, "y")
    trial = Trial(dataset, holdout(dataset, 6), "constant", collect=("predictions",))
    scored = ScoredRows.pool(dataset, [trial.split], [execute(trial)])
    errors = pool_errors(scored, dataset.classes)
    assert errors["confusion"] == [[0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 2, 0], [0] * 4]
    (only,) = errors["calibration"]
    assert [only[key] for key in ("bin", "rows", "predicted", "share")] == pytest.approx(
        [6, 4, 4 / 6, 0.5]
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_one_hot_columns_are_learned_on_the_training_rows(sparse):
    frame = pd.DataFrame({"level": [*"bdbdda", None], "x": [0, 1, 2, 0, 0, np.nan, 1]})
    dataset = load_dataset(frame.assign(y=[0, 1, 0, 1, 0, 1, 0]), "y")
    trial = Trial(dataset, holdout(dataset, 4), "constant", encoding="one_hot", sparse=sparse)
    train, test, sources = matrices(trial, trial.split)
    expected = [[0, 1, 0], [0, 0, np.nan], [0, 0, 1]]
    np.testing.assert_array_equal(test.X.toarray() if sparse else test.X, expected)
    assert (train.categorical, sources) == ((), [0, 0, 1])
    assert matrices(replace(trial, encoding="codes"), trial.split)[0].X.shape == (4, 2)
