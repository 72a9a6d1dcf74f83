"""The code on a page builds the model that was scored, from the table as pandas reads it."""

import numpy as np
import pandas as pd
import pytest

from boostbench.data import holdout, load_dataset
from boostbench.libraries import DEFAULT_LIBRARIES, Spec
from boostbench.trials import Trial
from boostbench.trials.serve import execute

ROWS, TRAINING_ROWS = 700, 600
SPEC = Spec(n_estimators=8, learning_rate=0.4, max_depth=3)
rng = np.random.default_rng(0)
a, b = rng.normal(size=ROWS), rng.random(ROWS)
AMOUNT = 2 * a + 3 * b + 0.3 * rng.normal(size=ROWS)
DAYS = pd.Timestamp("2021-03-01") + pd.to_timedelta((b * 300).astype(int), "D")


def agree(library, columns, folder, edit=str, **options):
    """Through a file, with the last rows as new ones that lack the target."""
    text = pd.DataFrame({"a": a, "b": b, "y": AMOUNT} | columns).to_csv(index=False)
    (folder / "t.csv").write_text(edit(text))
    dataset = load_dataset(folder / "t.csv", "y", **options)
    split = holdout(dataset, dataset.n_rows - (ROWS - TRAINING_ROWS))
    outcome = execute(Trial(dataset, split, library, SPEC, collect=("snippet", "predictions")))
    if dataset.parsing.path:
        exec(outcome.details["snippet"], built := {})
        assert len(built["y"]) == dataset.n_rows
        frame = built["read_table"](folder / "t.csv")[:ROWS]
    else:
        frame = pd.read_csv(folder / "t.csv")
    built = {"frame": frame[:TRAINING_ROWS]}
    exec(outcome.details["snippet"], built)
    predict = getattr(built["model"], "predict_proba", built["model"].predict)
    found = predict(built["features"](frame[TRAINING_ROWS:].drop(columns="y")))
    spread = np.ptp(outcome.predictions)
    np.testing.assert_allclose(found, outcome.predictions, rtol=0, atol=1e-5 * spread)
    return outcome.details["snippet"]


@pytest.mark.parametrize("library", DEFAULT_LIBRARIES)
@pytest.mark.parametrize("y", [AMOUNT * 1e-200, AMOUNT + 1.7e9], ids=["tiny", "far"])
def test_it_predicts_in_the_users_units(library, y, tmp_path):
    columns = {"b": 10.0 ** (-200 * b), "level": np.where(a > 1, "p", "q"), "y": y}
    agree(library, columns | {"w": 1e-9 * np.ceil(3 * b)}, tmp_path, weight="w")


@pytest.mark.parametrize(
    "written",
    [
        DAYS.strftime("%d/%m/%Y"),
        DAYS.strftime("%m/%d/%Y"),
        DAYS.strftime("%Y-%m-%d"),
        DAYS.strftime("%d %b %Y"),
        (DAYS - pd.Timedelta(days=17_500)).strftime("%d.%m.%y"),
        np.where(b < 0.02, "5-10", DAYS.strftime("%Y/%m/%d")),
        np.select([b < 0.03, b > 0.97], ["90+", "5-10"], (90 * b).astype(int).astype(str)),
        np.where(a > 0, [f"{each:.0%}" for each in b], b.round(2).astype(str)),
        [f"CHF {each:.2f}" if each < 60 else "" for each in 90 * b - 20],
        np.array(["1", "2", "3", "more", ""])[(5 * b).astype(int)],
        pd.to_datetime(b * 86399, unit="s").strftime("%I:%M %p"),
        pd.to_datetime(b * 86399, unit="s").strftime("%H.%M.%S"),
        [f"${each:,.2f}" if each > 0 else f"(${-each:,.2f})" for each in 9000 * b - 2000],
        [f"{each:.2f} kg".replace(".", ",") for each in 90 * b - 20],
        np.where(b < 0.1, "?", b.round(4).astype(str)),
        np.select([b < 0.2, b < 0.3, b < 0.5, b < 0.6], ["Oslo", "OSLO", "?", "Rome"], "Bern"),
    ],
    ids=lambda written: str(written[0]),
)
def test_new_rows_are_read_as_the_training_rows_were(written, tmp_path):
    agree("lightgbm", {"b": written}, tmp_path, keep="b")


def test_codes_and_rows_without_a_target_stay_out(tmp_path):
    y = np.where(np.arange(ROWS) < 30, -999, AMOUNT)
    agree("xgboost", {"b": np.where(b < 0.3, -999, b), "y": y}, tmp_path, missing="-999")


def test_the_spellings_of_a_class_are_one_class(tmp_path):
    y = np.where(AMOUNT > 1, np.where(b > 0.8, "Y", "yes"), np.where(b > 0.8, "no.", "no"))
    agree("lightgbm", {"y": y}, tmp_path)


def test_the_commonest_levels_are_those_of_the_training_rows(tmp_path):
    shops = [f"s{each:03}" for each in (400 * b**2).astype(int)]
    agree("sklearn-hist", {"b": shops}, tmp_path, keep="b")


def test_a_short_year_may_come_first(tmp_path):
    agree("lightgbm", {"b": DAYS.strftime("%y-%m-%d")}, tmp_path, keep="b", dates="ymd")


@pytest.mark.parametrize("name", ["b", "y"])
@pytest.mark.parametrize(
    ("texts", "options"),
    [
        (["Low", "None", "High"], {}),
        (["OC", "NA", "SA"], {}),
        (["7", "07", "007"], {}),
        (["2.500", "12.125", "900"], {"decimal": ",", "task": "regression"}),
    ],
)
def test_text_that_pandas_would_change_is_read_by_the_snippet(name, texts, options, tmp_path):
    columns = {"a": (100 * a).astype(int), "b": (100 * b).astype(int), "y": (99 * AMOUNT) // 1}
    columns["y"] = columns["y"].astype(int)
    columns[name] = np.array(texts)[np.digitize(AMOUNT, [0.5, 2.5])]
    snippet = agree("lightgbm", columns, tmp_path, **options)
    with pytest.raises(ValueError, match=f"changed the text of '{name}'; use read_table"):
        exec(snippet, {"frame": pd.read_csv(tmp_path / "t.csv")})


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(",", ", "),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "   "),
        lambda text: f"Weights of 2024\n\n{text}\nFrom the depot\n",
        lambda text: text.replace(",", "\t") + "Total\t1\t9000\tq\n",
    ],
    ids=["spaces after commas", "semicolons", "lined up", "a title and a footer", "totals"],
)
def test_the_snippet_finds_the_rows_that_the_run_found(edit, tmp_path):
    level = np.select([b < 0.2, b < 0.6], ["NA", "low"], "high")
    snippet = agree("lightgbm", {"level": level}, tmp_path, edit)
    if ", " in edit("a,b"):
        exec(snippet, built := {"frame": pd.read_csv(tmp_path / "t.csv")})
        assert built["levels"]["level"].tolist() == ["high", "low"]
