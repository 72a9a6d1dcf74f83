from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from boostbench.data import holdout, load_dataset
from boostbench.trials import Trial
from boostbench.trials.inputs import matrices
from boostbench.trials.metrics import score
from boostbench.trials.rounds import best_round, thinned_rounds
from boostbench.trials.serve import execute


@given(st.integers(0, 10**6))
def test_weighted_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    y, weights = np.r_[0, 1, rng.integers(2, size=28)], rng.exponential(size=30)
    chance = rng.choice([0.1, 0.3, 0.45, 0.8, 0.9], 30)  # with many ties
    weighted = {"sample_weight": weights}
    assert score("binary", y, np.c_[1 - chance, chance], weights) == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, chance, **weighted),
            "average_precision": metrics.average_precision_score(y, chance, **weighted),
            "log_loss": metrics.log_loss(y, chance, **weighted),
            "accuracy": metrics.accuracy_score(y, chance > 0.5, **weighted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, chance > 0.5, **weighted),
        }
    )
    assert score("regression", y, chance, weights) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, chance, **weighted),
            "mae": metrics.mean_absolute_error(y, chance, **weighted),
            "r2": metrics.r2_score(y, chance, **weighted),
        }
    )


def test_an_undefined_metric_is_nan_and_a_nan_prediction_is_an_error():
    assert np.isnan(score("binary", np.zeros(3, int), np.full((3, 2), 0.5))["auc"])
    assert np.isnan(score("regression", np.ones(3), np.zeros(3))["r2"])
    with pytest.raises(ValueError, match="predicted NaN"):
        score("regression", np.ones(2), np.array([1, np.nan]))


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
    trial = Trial(dataset, holdout(dataset, 6), "constant", collect=("diagnostics",))
    diagnostics = execute(trial).details["diagnostics"]
    assert diagnostics["confusion"].tolist() == [[0, 0, 1, 0], [0, 0, 1, 0], [0, 0, 2, 0], [0] * 4]
    in_seventh_bin = {name: sums[6] for name, sums in diagnostics["calibration"].items()}
    assert in_seventh_bin == pytest.approx({"rows": 4, "predicted": 4 * 4 / 6, "observed": 2})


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
