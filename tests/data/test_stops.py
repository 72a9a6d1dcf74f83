"""A table that would give a misleading score stops before any fit, and an honest one runs."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import boostbench
from boostbench.data import check_dataset, load_dataset, plan_splits
from boostbench.data.validation.sample import shuffle_rows
from boostbench.errors import InputError
from boostbench.tuning.plan import Plan
from boostbench.workflows.inspect import inspect
from boostbench.workflows.tune import tune
from tests.data.generated_tables import FLAWED, HONEST, Draw, expected, faults

ROWS = 600


def table(name):
    return FLAWED[name][2](Draw(0, ROWS))


@pytest.mark.parametrize("name", FLAWED)
def test_a_fault_is_found(name):
    assert faults(table(name)) == expected(name)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_table_needs_no_flag(name):
    assert faults(HONEST[name](Draw(0, ROWS))) == set()


@pytest.mark.parametrize("name", ["adult", "ames", "credit", "wine", "digits", "breast_cancer"])
def test_a_bundled_table_needs_no_flag(name):
    check_dataset(load_dataset(name), [])


def test_a_strong_column_is_no_leak_where_the_others_do_nearly_as_well():
    iris = load_iris(as_frame=True).frame.rename(columns={"target": "y"})
    assert faults(iris) == set()
    assert faults(iris.assign(species=iris["y"].map("abc".__getitem__))) == {("leak", "species")}


@pytest.mark.parametrize(
    "name",
    [
        *("leak", "patients", "walk by count", "two codes", "counts"),
        *("cows numbered by farm", "walk by calendar"),
    ],
)
def test_each_flag_that_a_fault_names_settles_it(name):
    frame = table(name).rename(columns={"a": "a b"})
    with pytest.raises(InputError) as stop:
        check_dataset(load_dataset(frame, "y"), [])
    offered = {}
    for flag, value in re.findall(r"--(\w+)[ =]('.*?'|[-\w.,]*\w)", str(stop.value)):
        offered.setdefault(flag, []).extend(shlex.split(value))
    choices = [{"missing": offered.pop("missing")}] if "missing" in offered else []
    choices += [{flag: value} for flag, values in offered.items() for value in values]
    assert len(choices) >= 2
    assert all(faults(frame, **choice) == set() for choice in choices)


def test_a_date_that_matters_decides_the_folds_unless_it_is_kept():
    frame = table("walk by date")
    default, asked = load_dataset(frame, "y"), load_dataset(frame, "y", time="at")
    assert default.describe() == asked.describe()
    check_dataset(default, splits := plan_splits(default, 5, 0))
    assert all(frame["at"][each.train].max() < frame["at"][each.test].min() for each in splits)
    assert faults(frame, time="at") == faults(frame, keep="at") == set()
    assert load_dataset(frame, "y", keep="at").times is None


def test_two_measurements_that_settle_all_else_are_no_group():
    rng = np.random.default_rng(0)
    inlet, outlet = rng.integers(-7, 7, size=(2, 1500))
    frame = pd.DataFrame({"inlet": inlet, "outlet": outlet, "drop": inlet - outlet})
    assert faults(frame.assign(y=rng.integers(2, size=(14, 14))[inlet, outlet])) == set()


def test_a_calendar_is_in_order_however_its_columns_are_named():
    frame = table("walk by calendar")
    dates = pd.to_datetime(frame.filter(like="sale").rename(columns=lambda name: name[4:]))
    dataset = load_dataset(frame, "y", time="saleDay,saleMonth,saleYear")
    np.testing.assert_array_equal(dataset.times, dates.rank() - 1)


@pytest.mark.parametrize("flag", ["time", "test"])
def test_groups_are_found_and_kept_apart_where_another_flag_splits_the_rows(flag):
    def split_by(frame):
        if flag == "time":
            return {"frame": frame.assign(at=np.arange(ROWS) // 3), "time": "at"}
        return {"frame": frame[:400], "test": frame[400:]}

    options = split_by(table("patients"))
    assert faults(**options) == {("group", "who")}
    assert faults(**options, group="who") == faults(**options, keep="who") == set()
    assert faults(**split_by(table("pairs").sort_values("who").reset_index(drop=True))) == set()

    dataset = load_dataset(options.pop("frame"), "y", **options, group="who")
    for split in plan_splits(dataset, 5, 0):
        assert min(len(split.train), len(split.test)) > 30
        assert set(dataset.groups[split.train]).isdisjoint(dataset.groups[split.test])
        assert flag == "test" or dataset.times[split.train].max() < dataset.times[split.test].min()


def test_a_time_is_found_where_groups_split_the_rows():
    frame = table("walk by date").assign(shop=np.arange(ROWS) % 7)
    assert faults(frame, group="shop") == {("time", "at")}
    assert len(plan_splits(load_dataset(frame, "y", group="shop", time="at"), 10, 0)) == 10


def test_in_an_easy_table_only_a_column_that_restates_the_targets_stops_the_run():
    draw = Draw(0, ROWS)
    y = draw.X["x0"] + 0.6 * draw.X["x1"]
    sensors = {f"sensor{at}": y + 0.35 * draw.noise() for at in range(4)}
    (note,) = load_dataset(draw.table(y, **sensors, a=y + 0.01 * draw.noise()), "y").warnings
    assert (note.kind, note.column) == ("strong", "a")
    assert faults(draw.table(y, **sensors, a=-3 * y)) == {("leak", "a")}


def test_the_rows_that_are_sampled_owe_nothing_to_order_or_units():
    def sampled(frame):
        return frame.index[np.argsort(shuffle_rows(load_dataset(frame, "y")))].tolist()

    frame = table("patients")
    moved = frame.sort_values("x3").assign(x0=frame["x0"] * 1e300, who=frame["who"] - 1e9)
    assert sampled(moved) == sampled(frame) != frame.sort_values(["y", "x0"]).index.tolist()


def test_dropping_a_patients_number_does_not_hide_the_patient():
    assert faults(table("patients"), drop="who") == {("group", "who")}
    assert faults(table("patients"), drop="who", keep="who") == set()


@pytest.mark.parametrize("name", ["noisy leak", "patients, regression", "walk by seconds", "-9999"])
def test_a_fault_is_the_same_in_any_order_and_unit(name):
    frame = table(name)
    assert faults(frame.sort_values("y")) == expected(name)
    assert faults(frame * 1e250) == expected(name)
    assert faults(frame * 1e-3 + 1e6) == expected(name)


def test_every_command_lists_all_faults_at_once_and_only_inspect_goes_on(tmp_path):
    frame = table("patients, regression")
    frame["refund"] = frame["y"] * 2
    frame.loc[:9, "y"] = -999
    flags = r"--drop refund.*--group who.*--missing=-999"
    with pytest.raises(InputError, match=flags):
        boostbench.compare(frame, "y", out=tmp_path)
    with pytest.raises(InputError, match=flags):
        tune(frame, "y", "lightgbm", Plan(), out=tmp_path)
    assert list(tmp_path.iterdir()) == []
    assert "compare would stop" in inspect(frame, "y")["warnings"][-1]["message"]


@pytest.mark.parametrize("change", [lambda y: y * 1e300, lambda y: y + 1e16])
def test_only_an_infinite_target_is_left_out_and_a_huge_one_is_regression(change):
    draw = Draw(0, 100)
    frame = draw.table(change(draw.target))
    frame.loc[0, "y"] = np.inf
    summary = inspect(frame, "y")
    assert (summary["rows_used"], summary["task"]) == (99, "regression")
    assert np.isfinite(summary["columns"][-1]["mean"])


def test_a_row_number_is_dropped_in_any_order_but_ranks_are_features():
    draw = Draw(0, 100)
    assert "n" not in [c.name for c in load_dataset(HONEST["a row number"](draw), "y").columns]
    ranked = pd.DataFrame(draw.X.rank()).assign(y=draw.target, index=1e20 * draw.noise())
    assert len(load_dataset(ranked, "y").columns) == 6
    assert faults(ranked) == set()
