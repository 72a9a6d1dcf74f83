"""A user's own estimator, metric and folds; and the winner to take home."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC

import boostbench
from boostbench.data import holdout, load_dataset
from boostbench.libraries import Spec, get_adapter
from boostbench.report.files import save_export
from boostbench.trials import Trial
from boostbench.trials.serve import execute

ROWS = 400
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": rng.normal(size=ROWS),
        "amount": rng.uniform(1, 9, ROWS),
        "city": rng.choice(["Oslo", "OSLO", "Rome", "007"], ROWS),
        "day": pd.date_range("2024-01-01", periods=ROWS),
    },
    index=rng.permutation(ROWS) + 1000,
)
NUMBER = 3 * np.sin(2 * FRAME["x"]) + FRAME["city"].eq("Rome") + 0.5 * rng.normal(size=ROWS)
LABEL = pd.Series(np.where(NUMBER + 2 * rng.normal(size=ROWS) > 1, "good", "Bad"), FRAME.index)
QUIET = {"baselines": False, "audit": False, "threads": 1, "progress": False}


def pipeline(model):
    coding = (OneHotEncoder(handle_unknown="ignore"), ["city"]), ("passthrough", ["x", "amount"])
    return make_pipeline(make_column_transformer(*coding), model)


def compare(y, libraries=(), **arguments):
    return boostbench.compare(FRAME.assign(y=y), "y", libraries=libraries, **QUIET | arguments)


def profit(estimator, X, y):
    return float((X["amount"] * np.where(y == "good", 1, -2))[estimator.predict(X) == "good"].sum())


def test_a_pipeline_gets_the_scores_of_cross_val_score_under_any_scorer(tmp_path):
    entrants = {
        "cautious": pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.7)),
        "margin": pipeline(LinearSVC(random_state=0)),
    }
    folds, n_run = ShuffleSplit(3, test_size=0.3, random_state=0), []
    for metric in (make_scorer(f1_score, pos_label="Bad"), "accuracy", "roc_auc", profit):
        found = compare(LABEL, entrants=entrants, metric=metric, folds=folds, out=tmp_path)
        n_run.append(found.trials_run)
        for result, model in zip(found.results, entrants.values(), strict=True):
            expected = cross_val_score(model, FRAME, LABEL, cv=folds, scoring=metric)
            assert result.fold_scores == pytest.approx(expected, abs=1e-9)
            assert result.interval[0] < result.score < result.interval[1]
    assert n_run == [9, 0, 0, 0]
    assert "profit" in (tmp_path / "index.html").read_text(encoding="utf-8")
    _, margin = compare(
        LABEL, entrants=entrants, metric="log_loss", folds=folds, out=tmp_path
    ).results
    assert (margin.status, margin.reason) == (
        "failed",
        "it has no predict_proba, which log loss needs",
    )


def one_hot_by(dtypes):
    levels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    steps = [(levels, make_column_selector(dtype_include=dtypes))]
    steps += [("passthrough", make_column_selector(dtype_include=["int64", "bool"]))]
    return make_pipeline(make_column_transformer(*steps), Ridge())


@pytest.mark.parametrize("is_file", [False, True])
def test_a_pipeline_that_picks_columns_by_dtype_finds_them(is_file, tmp_path):
    X = pd.DataFrame({"city": FRAME["city"].replace({"OSLO": np.nan, "007": "Lima"})})
    X = X.assign(count=FRAME["amount"].astype(int), is_low=FRAME["x"] < 0)
    X.assign(y=NUMBER).to_csv(tmp_path / "t.csv", index=False)
    fill = FunctionTransformer(lambda X: X.fillna({"city": "none"}))
    text, levels = one_hot_by(["object", "string"]), one_hot_by("category")
    entrants = {"text": text, "levels": levels, "filled": make_pipeline(fill, text)}
    data, folds = tmp_path / "t.csv" if is_file else X.assign(y=NUMBER), KFold(3)
    flags = {"metric": "r2", "folds": folds, "incumbent": "text", "export": tmp_path / "model"}
    found = boostbench.compare(data, "y", libraries=[], entrants=entrants, **flags, **QUIET)
    for result, model in zip(found.results, (text, text, entrants["filled"]), strict=True):
        assert result.fold_scores == pytest.approx(cross_val_score(model, X, NUMBER, cv=folds))
    exported = predicted(tmp_path / "model", X)["prediction"].astype(float)
    np.testing.assert_allclose(exported, entrants[found.export].fit(X, NUMBER).predict(X))


def test_a_scorer_that_gives_no_number_is_blamed():
    (result,) = compare(
        NUMBER, entrants={"flat": DummyRegressor()}, metric=lambda *_: np.nan, folds=2
    ).results
    assert "your scorer" in result.reason


MODEL = """
import os
from sklearn.dummy import DummyRegressor
from sklearn.metrics import make_scorer

class Fixed(DummyRegressor):
    def predict(self, X):
        return super().predict(X) + {shift}

class Aborts(DummyRegressor):
    def fit(self, X, y):
        os.abort()

def absent():
    import no_such_package

scorer = make_scorer(lambda y, guess: {weight} * abs(y - guess).mean(), greater_is_better=False)
"""


def test_an_edit_is_never_stale_and_a_broken_entrant_is_a_row(command, tmp_path):
    FRAME.assign(y=NUMBER, part=np.arange(ROWS) % 3 - 1).to_csv(tmp_path / "t.csv", index=False)

    def run(shift, weight, *more, status=0):
        (tmp_path / "own.py").write_text(MODEL.format(shift=shift, weight=weight))
        flags = ["--libraries", "", "--no-baselines", "--threads", "1", "--fold-column", "part"]
        flags += ["--enter", "prod=own.py:Fixed", "--metric", "own.py:scorer", "--json", *more]
        return command(
            "compare", "t.csv", "--target", "y", *flags, cwd=tmp_path, status=status
        ).json()

    first = run(0, 1, "--enter", "a=own.py:Aborts", "--enter", "b=own.py:absent", status=1)
    own, aborts, absent = first["results"]
    assert (first["splits"], first["metric"]) == (["fold 0", "fold 1"], "scorer")
    assert ("SIGABRT" in aborts["reason"], "no_such_package" in absent["reason"]) == (True, True)
    assert run(50, 2)["results"][0]["score"] == pytest.approx(-100, rel=0.01)
    assert -3 < own["score"] < -1


@pytest.fixture(scope="module")
def challenged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("challenged")
    settings = {"n_estimators": 30, "stumps.max_depth": 1, "prod.ridge__alpha": 2.0}
    entrants = {"prod": pipeline(Ridge()), "stumps": "lightgbm"}
    flags = {"incumbent": "prod", "folds": TimeSeriesSplit(5), "export": folder / "model"}
    return compare(
        NUMBER, "lightgbm", entrants=entrants, settings=settings, out=folder, **flags
    ), folder


def test_the_first_sentence_says_what_beats_the_incumbent_and_at_what_cost(challenged):
    comparison, folder = challenged
    verdict, (deep, prod, stumps) = comparison.verdicts["matched"], comparison.results
    assert verdict.beats_incumbent[0] == verdict.recommended == comparison.export == "lightgbm"
    assert repr(comparison).startswith("Use LightGBM in place of prod: its RMSE is clearly better")
    assert verdict.sentence.startswith("LightGBM")
    for words in (" prod on your data", " to −", "× the memory", "one-row latency", "× the size"):
        assert words in verdict.sentence
    assert verdict.incumbent_gaps[0].difference == pytest.approx(deep.score - prod.score)
    assert (stumps.library, stumps.depth, prod.effective_params["ridge__alpha"]) == (
        "lightgbm",
        1,
        2,
    )
    assert min(each.latency_microseconds for each in comparison.results) > 0
    assert comparison.splits[-1] == "fold 5: 2024-11-30 to 2025-02-03"
    assert "Difference from prod" in (folder / "index.html").read_text(encoding="utf-8")


def predicted(folder, frame):
    """By the export's own script, where boostbench cannot be imported."""
    frame.to_csv(folder / "new.csv", index=False)
    (folder / "boostbench.py").write_text("raise ImportError")
    printed = subprocess.check_output([sys.executable, folder / "predict.py", folder / "new.csv"])
    return pd.read_csv(io.BytesIO(printed), dtype={"prediction": object})


def test_the_export_warns_of_what_it_takes_as_missing(challenged, capfd):
    predicted(challenged[1] / "model", FRAME[:3].assign(city=["Lima", "", "Rome"]))
    assert "1 of the values of 'city', such as 'Lima', are taken" in capfd.readouterr().err


def test_the_export_is_refitted_on_all_rows(challenged):
    found = predicted(challenged[1] / "model", FRAME)["prediction"].astype(float)
    assert np.abs(found[-60:] - NUMBER[-60:].to_numpy()).mean() < 0.45


def test_the_export_is_not_fitted_on_a_given_test_set(tmp_path):
    frame = FRAME.drop(columns="day").assign(y=NUMBER)
    flags = {"test": frame[300:], "libraries": "xgboost", "export": tmp_path}
    (result,) = boostbench.compare(frame[:300], "y", **QUIET | flags).results
    errors = predicted(tmp_path, frame[300:])["prediction"].astype(float) - NUMBER[300:].to_numpy()
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(result.score, rel=1e-5)


def test_nothing_beats_an_incumbent_that_is_as_good_and_it_can_be_exported(tmp_path):
    entrants = {"prod": pipeline(Ridge()), "flat": DummyRegressor()}
    found = compare(NUMBER, entrants=entrants, incumbent="prod", folds=5, export=tmp_path)
    verdict = found.verdicts["matched"]
    assert verdict.sentence.startswith("Nothing clearly beats prod on your data: at best, flat")
    assert (verdict.beats_incumbent, found.export) == ([], "prod")
    new = FRAME[:3].assign(city=["007", "Lima", "OSLO"]).iloc[:, ::-1]
    expected = pipeline(Ridge()).fit(FRAME, NUMBER).predict(new)
    np.testing.assert_allclose(predicted(tmp_path, new)["prediction"].astype(float), expected)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn-hist"])
@pytest.mark.parametrize("y", [1e9 + NUMBER, LABEL], ids=["numbers", "classes"])
def test_an_export_predicts_later_dates_and_other_levels_in_any_order(library, y, tmp_path):
    frame = FRAME.assign(
        day=FRAME["day"].dt.strftime("%d/%m/%Y"), tiny=10.0 ** (-99 * FRAME["amount"] / 9), y=y
    )
    frame.iloc[-3:, frame.columns.get_loc("city")] = "007"
    frame.to_csv(tmp_path / "t.csv", index=False)
    dataset, spec = load_dataset(tmp_path / "t.csv", "y"), Spec(n_estimators=10, learning_rate=0.5)
    split = holdout(dataset, ROWS)
    split = type(split)("all", split.train, split.train[-3:])
    outcome = execute(Trial(dataset, split, library, spec, collect=("export", "predictions")))
    save_export(tmp_path / "model", outcome.details["export"])

    last = frame[-3:].drop(columns="y").iloc[:, ::-1]
    later, unseen, missing = (
        last.assign(**change) for change in ({"day": "01/02/2030"}, {"city": "Lima"}, {"city": ""})
    )
    table = predicted(
        tmp_path / "model",
        pd.concat([last, later, last.assign(day=frame["day"].iloc[-1]), unseen, missing]),
    )
    found = table.iloc[:, -1].astype(float).to_numpy().reshape(5, 3)
    np.testing.assert_allclose(
        found[0], outcome.predictions.reshape(3, -1)[:, -1], rtol=0, atol=1e-5
    )
    assert (found[1].tolist(), found[3].tolist()) == (found[2].tolist(), found[4].tolist())
    assert dataset.classes == () or set(table["prediction"]) <= {"good", "Bad"}


def test_an_export_replaces_no_file_of_the_users(tmp_path):
    (tmp_path / "model.txt").write_text("mine")
    with pytest.raises(ValueError, match="not of an earlier export"):
        compare(NUMBER, "lightgbm", export=tmp_path)


def test_a_build_is_known_by_its_files_and_a_record_names_what_was_imported(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    build = shutil.copytree(Path(lightgbm.__file__).parent, tmp_path / "build" / "lightgbm")
    (tmp_path / "broken-1.0-py3-none-any.whl").write_text("no archive")

    def run(version, **more):
        with (build / "__init__.py").open("a") as file:
            file.write(f"\n__version__ = {version!r}\n")
        entrants = {"head": f"lightgbm@{build.parent}", **more}
        return compare(NUMBER, entrants=entrants, folds=2, out=tmp_path / "out").results

    head, broken = run("9.1", broken=f"xgboost@{tmp_path}/broken-1.0-py3-none-any.whl")
    assert (head.status, head.library, head.version) == ("ok", "lightgbm", "9.1")
    assert (broken.status, broken.reason[:25]) == ("failed", "it could not be installed")
    assert run("9.2")[0].version == "9.2"


@pytest.mark.skipif("BOOSTBENCH_FETCH" not in os.environ, reason="it downloads a release")
def test_a_pinned_release_meets_the_installed_one():
    new, old = compare(NUMBER, "lightgbm", entrants={"old": "lightgbm@4.5.0"}, folds=2).results
    assert (old.version, new.version) == ("4.5.0", lightgbm.__version__)
    assert old.score == pytest.approx(new.score, rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": f1_score}, "make_scorer"),
        ({"metric": "neg_rmse"}, "unknown regression metric"),
        ({"folds": GroupKFold(3)}, "name the column with group="),
        ({"folds": KFold(3), "time": "day"}, "train on later rows"),
        ({"folds": KFold(3), "group": "city"}, "groups of 'city'"),
        ({"folds": [(range(300), range(299, 400))]}, "1 of its own training rows"),
        ({"folds": [([0, 1], [400])]}, "from 0 to 399"),
        ({"folds": 3, "fold_column": "city"}, "no --folds"),
        ({"incumbent": "prod"}, "unknown incumbent"),
        ({"settings": {"lgbm.num_leaves": 3}}, "unknown entrant 'lgbm'"),
        ({"settings": {"lightgbm.num_leafs": 3}}, "did you mean 'num_leaf"),
        ({"entrants": {"prod": "nowhere.py:make"}}, "no such file"),
        ({"entrants": {"prod": "sklearn.dummy:DumyRegressor"}}, "did you mean 'DummyRegressor'"),
        ({"entrants": {"prod": 3}}, "no estimator"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(NUMBER, "lightgbm", **arguments)


def test_row_numbers_count_the_rows_that_lack_a_target():
    y, folds = NUMBER.mask(np.arange(ROWS) < 50), [(np.arange(200), np.arange(300, 400))]
    (result,) = compare(y, entrants={"flat": DummyRegressor()}, folds=folds, metric="mae").results
    assert result.score == pytest.approx((y[300:] - y[50:200].mean()).abs().mean())


def test_the_notebook_runs(tmp_path):
    notebook = json.loads((Path(__file__).parents[2] / "docs/own-model.ipynb").read_bytes())
    cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    # With -c, as in a notebook, what the cells define lies in no file.
    printed = subprocess.check_output(
        [sys.executable, "-c", "\n".join(cells)], cwd=tmp_path, text=True
    )
    assert " prod on your data" in printed
    assert "probability_good" in printed


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn-hist"])
def test_the_code_and_the_export_take_the_median_rounds_of_early_stopping(library, tmp_path):
    flags = {"contest": "defaults", "folds": 5, "patience": 2, "export": tmp_path}
    (result,) = compare(NUMBER, library, **flags).results
    assert len(set(result.fold_rounds)) > 1
    names = {"frame": FRAME.assign(y=NUMBER)}
    exec(result.snippet, names)
    n_rounds = names["model"].get_params()[get_adapter(library).rounds_parameter]
    assert n_rounds == np.median(result.fold_rounds)
    exported = predicted(tmp_path, FRAME)["prediction"].astype(float)
    by_code = names["model"].predict(names["features"](FRAME))
    np.testing.assert_allclose(exported, by_code, atol=1e-5)


@pytest.mark.parametrize(("learning_rate", "is_at_limit"), [(0.01, True), (0.9, False)])
def test_the_page_says_if_early_stopping_ran_out_of_rounds(learning_rate, is_at_limit, tmp_path):
    settings = {"learning_rate": learning_rate, "n_estimators": 30}
    compare(NUMBER, "lightgbm", folds=3, patience=5, settings=settings, out=tmp_path)
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert ("LightGBM reached the limit of 30 boosting rounds" in page) == is_at_limit
