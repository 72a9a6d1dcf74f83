"""Through real fits: neither copies of rows nor the order of rows can change a score."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from boostbench.data import check_dataset, encode, load_dataset, plan_splits
from boostbench.errors import InputError

ROWS, POSITIVES = 1200, 150
MEMORISER = {"learning_rate": 0.5, "min_data_in_leaf": 2, "num_threads": 1, "verbose": -1}
NOISE = 0.1  # about three standard errors of an AUC on 150 positives


def auc(frame, **options):
    dataset = load_dataset(frame, "y", **options)
    splits = plan_splits(dataset, 3, seed=0)
    check_dataset(dataset, splits)
    scores = []
    for train, test in (encode(dataset, split) for split in splits):
        rows = lightgbm.Dataset(train.X, train.y, categorical_feature=list(train.categorical))
        scores.append(roc_auc_score(test.y, lightgbm.train(MEMORISER, rows, 20).predict(test.X)))
    return np.mean(scores)


def noise(n_columns, n_values=None):
    rng, shape = np.random.default_rng(n_columns), (ROWS, n_columns)
    X = rng.integers(n_values, size=shape) if n_values else rng.normal(size=shape)
    return pd.DataFrame(X).add_prefix("x").assign(y=(rng.permutation(ROWS) < POSITIVES) * 1)


def with_repeats(frame, how):
    positives = frame[frame["y"] == 1]
    if how == "alike":
        return pd.concat([frame, *[positives] * 7], ignore_index=True)
    frame = pd.concat([frame, positives.sample(1050, replace=True, random_state=0)])
    serials = 7 * np.random.default_rng(0).permutation(len(frame))
    return frame.assign(record=serials) if how == "numbered" else frame


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    shop = rng.integers(100, size=6000)
    y = rng.random(len(shop)) < rng.random(100)[shop]
    return pd.DataFrame({"shop": [f"s{each}" for each in shop], "y": y * 1})


@pytest.mark.parametrize("how", ["alike", "at random", "numbered"])
@pytest.mark.parametrize("shape", [(4, None), (7, 4), (5, 4), (4, 4), (1, 200)], ids=str)
def test_repeating_one_class_does_not_raise_the_score_of_noise(shape, how):
    assert auc(with_repeats(noise(*shape), how)) == pytest.approx(0.5, abs=NOISE)


@pytest.mark.parametrize("jitter", [1e-9, 3e-4])
def test_jitter_hides_no_copy(jitter):
    frame = with_repeats(noise(4), "alike")
    frame.iloc[:, :4] += jitter * np.random.default_rng(0).normal(size=(len(frame), 4))
    assert auc(frame.assign(x0=frame["x0"] * 1e200)) == pytest.approx(0.5, abs=NOISE)
    assert len(load_dataset(frame, "y", duplicates="drop").y) == ROWS


@pytest.mark.parametrize("n_columns", [1, 2])
def test_rows_that_are_close_by_chance_are_no_copies(n_columns):
    frame = noise(n_columns)
    assert load_dataset(frame.assign(y=frame["x0"] > 0), "y").groups is None


def test_the_model_would_memorise_the_copies():
    assert auc(with_repeats(noise(5, 4), "alike"), duplicates="keep") > 0.5 + 2 * NOISE


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.sort_values("shop"),
        lambda frame: frame.sort_values("y"),
        lambda frame: with_repeats(frame, "alike"),
        lambda frame: frame.assign(area=np.sin(pd.factorize(frame["shop"])[0])),
    ],
    ids=["sorted by shop", "sorted by target", "positives repeated", "with a shop's trait"],
)
def test_a_shops_own_rate_is_learnt(shops, change):
    assert auc(shops) > 0.78
    assert auc(change(shops)) == pytest.approx(auc(shops), abs=0.02)


@pytest.mark.parametrize("flag", ["time", "group", "test"])
def test_copies_that_a_flag_would_part_stop_the_run_until_they_are_dropped(flag):
    frame = noise(4).sample(3 * ROWS, replace=True, random_state=0)
    if flag == "test":
        frame, options = frame[:ROWS], {"test": frame[ROWS:]}
    else:
        frame, options = frame.assign(part=np.arange(len(frame)) // 10), {flag: "part"}
    with pytest.raises(InputError, match="--duplicates drop"):
        auc(frame, **options)
    assert auc(frame, **options, duplicates="drop") == pytest.approx(0.5, abs=1.5 * NOISE)
    assert auc(frame, **options, duplicates="keep") > 0.8


def test_a_shop_that_recurs_in_time_is_no_copy(shops):
    days = np.arange(len(shops)) // 20
    assert auc(shops.assign(day=days, weekday=days % 7), time="day") > 0.7


def test_targets_that_recur_with_coarse_features_are_copies():
    frame = noise(2, 3).assign(y=np.random.default_rng(0).normal(size=ROWS))
    dataset = load_dataset(frame.sample(ROWS, replace=True, random_state=0), "y")
    for split in plan_splits(dataset, 3, seed=0):
        assert not set(dataset.y[split.train]) & set(dataset.y[split.test])


def test_duplicates_are_counted_in_the_test_set_and_in_all():
    frame = noise(5)
    train, test = pd.concat([frame[:900], frame[:30]]), pd.concat([frame[900:], frame[50:55]])

    def said(**options):
        warnings = load_dataset(train, "y", test=test, **options).warnings
        return [each.message for each in warnings if "duplicate" in each.message]

    assert said() == ["Test rows that duplicate a training row: 5. Duplicate rows in all: 35."]
    assert said(duplicates="drop") == [
        "Rows that duplicate another row: 35, of which 5 in the test set."
    ]
