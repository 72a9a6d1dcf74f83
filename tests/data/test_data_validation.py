"""Each fault of a table is found, by its column, and a sound table has none."""

import numpy as np
import pandas as pd
import pytest

from boostbench.data import encode, folds, inner_folds, load_dataset, plan_splits
from boostbench.data.limits import check_size
from boostbench.data.validation import all_warnings
from boostbench.errors import InputError
from boostbench.trials.rounds import validation_split

ROWS = 400


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    y = np.where(x + rng.normal(size=ROWS) > 0, "yes", "no")
    return pd.DataFrame({"x": x, "level": rng.choice(list("abc"), ROWS), "y": y})


def faults(frame, **options):
    dataset = load_dataset(frame, "y", **options)
    return {(each.kind, each.column) for each in all_warnings(dataset, plan_splits(dataset, 5, 0))}


def test_a_sound_table_has_no_warning(frame):
    assert faults(frame) == set()


def test_every_fault_is_found_at_once(frame):
    rng, is_yes = np.random.default_rng(1), frame["y"] == "yes"
    frame = frame.assign(
        noisy_copy=is_yes + rng.normal(0, 0.15, ROWS),
        gaps=np.where(is_yes, np.nan, rng.normal(size=ROWS)),
        serial=is_yes.rank(method="first") * 7 + 1000,
        customer_id=rng.permutation(ROWS),
        same=3,
        empty=np.nan,
        reading=np.where(rng.random(ROWS) < 0.1, -999, rng.random(ROWS)),
    )
    frame.loc[:2, "y"] = [None, None, "maybe"]
    assert faults(pd.concat([frame, frame[100:130]])) >= {
        *(("leak", name) for name in ("noisy_copy", "gaps", "serial")),
        ("identifier", "customer_id"),
        ("constant", "same"),
        ("constant", "empty"),
        ("sentinel", "reading"),
        ("missing_target", "y"),
        ("rare_class", "y"),
        ("duplicate_rows", None),
    }


def test_many_levels_are_no_leak(frame):
    assert ("leak", "town") not in faults(frame.assign(town=[f"t{i // 2}" for i in range(ROWS)]))


def test_a_value_first_missing_in_the_test_rows_is_named(frame):
    test = frame[300:].assign(x=np.nan, level="new")
    assert faults(frame[:300], test=test) >= {("unseen_missing", "x"), ("unseen_level", "level")}


def test_the_test_tables_columns_go_by_name(frame):
    one, other = (
        load_dataset(frame[:300], "y", test=frame[300:][order])
        for order in (["x", "level", "y"], ["y", "level", "x"])
    )
    assert one.fingerprint == other.fingerprint
    with pytest.raises(InputError, match="lacks these columns: level"):
        load_dataset(frame[:300], "y", test=frame[300:][["x", "y"]])


def test_levels_are_coded_from_the_training_rows_alone():
    train = pd.DataFrame({"level": list("bdfh") * 3, "y": np.arange(12) / 7})
    test = pd.DataFrame({"level": list("aceh"), "y": np.arange(4) / 3})
    dataset = load_dataset(train, "y", test=test)
    fitted, scored = encode(dataset, *plan_splits(dataset, 2, 0))
    np.testing.assert_array_equal(fitted.X[:4, 0], [0, 1, 2, 3])
    np.testing.assert_array_equal(scored.X[:, 0], [np.nan, np.nan, np.nan, 3])


def test_repeated_folds_are_stratified_and_score_each_row_once_a_repeat(frame):
    dataset = load_dataset(frame, "y")
    splits = folds(dataset, 5, seed=0, repeats=2)
    assert np.bincount(np.concatenate([each.test for each in splits])).tolist() == [2] * ROWS
    assert np.ptp([dataset.y[each.test].sum() for each in splits]) <= 1
    assert set(splits[0].test) != set(splits[5].test)


@pytest.mark.parametrize("role", ["group", "time", "copies"])
def test_no_split_lets_a_model_see_what_it_is_scored_on(frame, role):
    """Nor do the inner splits, which tuning and early stopping use."""
    labels = np.random.default_rng(0).integers(40, size=ROWS)
    if role == "copies":
        labels = np.arange(ROWS) // 2
        dataset = load_dataset(frame.iloc[labels], "y")
    else:
        dataset = load_dataset(frame.assign(label=labels), "y", **{role: "label"})
    for outer in folds(dataset, 4, seed=0):
        inner = [*inner_folds(dataset, outer, 3, 0), validation_split(dataset, outer, 0)]
        assert all({*each.train, *each.test} <= set(outer.train) for each in inner)
        for split in [outer, *inner]:
            assert not set(labels[split.train]) & set(labels[split.test])
            assert role != "time" or labels[split.train].max() < labels[split.test].min()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "y"}, "--drop names the target"),
        ({"drop": "leval"}, "did you mean 'level'"),
        ({"weight": "x"}, "--weight needs numbers of 0 or more"),
        ({"time": "level"}, "--time needs dates or numbers"),
        ({"group": "y"}, "already has another role"),
        ({"task": "regression"}, "this task needs numbers"),
    ],
)
def test_a_flag_that_cannot_hold_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(frame, "y", **options)


@pytest.mark.parametrize(
    ("size", "message"),
    [
        ((10, 50_001), "the limit is 50,000"),
        ((5_000, 3, 1_001), "the limit is 1,000"),
        ((10**11, 100), "use a sample of under"),
    ],
)
def test_a_table_beyond_a_limit_is_refused(size, message):
    with pytest.raises(InputError, match=message):
        check_size(*size)
