"""Tables that break or mislead at least one library when they are handed over as they are."""

import numpy as np
import pandas as pd
import pytest

from boostbench.data import Split, load_dataset
from boostbench.libraries import LIBRARIES, Spec
from boostbench.trials import Trial
from boostbench.trials.serve import execute

SPEC = Spec(n_estimators=12, learning_rate=0.5, max_depth=3, reg_lambda=0)
MODELS = [
    pytest.param(name, marks=[pytest.mark.requires(name)] * (name in ("r-gbm", "h2o")))
    for name in LIBRARIES
    if name != "constant"
]
pytestmark = pytest.mark.parametrize("library", MODELS)


def fit(library, frame, train, test, **options):
    dataset = load_dataset(frame, "y", **options)
    split = Split("given", np.asarray(train), np.asarray(test))
    outcome = execute(Trial(dataset, split, library, SPEC, collect=("predictions",)))
    assert outcome.status == "ok", outcome.details.get("log", outcome.reason)
    return outcome


def test_levels_keep_their_meaning_and_unseen_ones_count_as_missing(library):
    """Small levels, accented names, and test rows that hold other levels than training did."""
    seen = {"é2": 10.0, "é4": 20.0, "é6": 30.0, "é8": 40.0}
    levels = [*seen] * 30 + ["é8", "é4", "é1", "é5", "é9", None]
    frame = pd.DataFrame({"level": levels, "y": [seen.get(level, 0.0) for level in levels]})

    outcome = fit(library, frame, range(120), range(116, 126), task="regression")

    known, unseen = np.split(outcome.predictions, [6])
    np.testing.assert_allclose(known, [10, 20, 30, 40, 40, 20], atol=0.1)
    assert len(set(unseen)) == 1


def test_epoch_seconds_stay_apart_and_labels_need_not_start_at_zero(library):
    seconds = np.tile(np.arange(60), 4)
    frame = pd.DataFrame({"when": 1.7e9 + seconds, "y": np.where(seconds < 30, 1, 2)})
    assert fit(library, frame, range(180), range(180, 240)).metrics["auc"] == 1


def test_every_awkward_column_runs(library):
    rng, n_rows = np.random.default_rng(0), 1500
    signal = rng.normal(size=n_rows)
    columns = {
        '{x}[0]<:,"': signal,
        "a b": rng.choice(["p", "q", None], n_rows),
        "a_b": rng.random(n_rows) < 0.5,
        "float levels": pd.Categorical(rng.choice([0.5, 1.5, np.nan], n_rows)),
        "infinite": rng.choice([-np.inf, 0, 1, 1e300, np.inf], n_rows),
        "empty": np.full(n_rows, np.nan),
        "empty in training": np.where(np.arange(n_rows) < 1300, np.nan, signal),
        "levels in the test rows": np.where(
            np.arange(n_rows) < 1300, None, np.where(signal > 1, "p", "q")
        ),
        "missing in the test rows": np.where(np.arange(n_rows) < 1400, rng.random(n_rows), np.nan),
        "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, n_rows), "D"),
        "600 levels": [f"level {row % 600}" for row in range(n_rows)],
        "y": np.where(signal > 0, "yes", "no"),
    }
    frame = pd.DataFrame(columns)
    frame.insert(0, "a b", rng.random(n_rows), allow_duplicates=True)
    assert fit(library, frame, range(1200), range(1200, n_rows)).metrics["auc"] > 0.95


def test_a_class_that_training_lacks_leaves_the_loss_finite(library):
    x = np.arange(121.0) % 40
    frame = pd.DataFrame({"x": x, "y": [*np.where(x[:-1] < 20, "a", "c"), "b"]})
    metrics = fit(library, frame, range(80), range(80, 121)).metrics
    assert metrics["accuracy"] == pytest.approx(40 / 41)
    assert 0 < metrics["log_loss"] < 1
