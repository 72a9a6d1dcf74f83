"""boostbench.diff finds the first difference, and names a cause only where it can show one."""

import json

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
)
from xgboost import XGBClassifier, XGBRegressor

import boostbench
from reference_impl import BoostingRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(600, 4)), columns=["net pay", "b", "c", "d"])
y = 10 + 3 * X["net pay"] + np.sin(3 * X["b"]) + X["c"] * X["d"] + rng.normal(size=600)
TOWNS = X.assign(town=pd.Categorical(rng.choice(["Zug", "Bern", "Chur", "Sion", "Thun"], 600)))
BY_TOWN = y + 9 * TOWNS["town"].isin(["Bern", "Thun"])

MAKERS = {
    "xgboost": (XGBRegressor, {"n_estimators": 6, "max_depth": 3, "n_jobs": 1}),
    "lightgbm": (LGBMRegressor, {"n_estimators": 6, "num_leaves": 8, "n_jobs": 1, "verbose": -1}),
    "catboost": (
        CatBoostRegressor,
        {"n_estimators": 6, "depth": 3, "learning_rate": 0.1, "thread_count": 1}
        | {"verbose": False, "allow_writing_files": False},
    ),
    "hist": (HistGradientBoostingRegressor, {"max_iter": 6, "max_leaf_nodes": 8}),
    "gb": (GradientBoostingRegressor, {"n_estimators": 6, "random_state": 0}),
}


def fit(library, X=X, y=y, **parameters):
    kind, usual = MAKERS[library]
    return kind(**usual | parameters).fit(X, y)


def saved(model, path):
    if isinstance(model, CatBoostRegressor):
        model.save_model(str(path), format=path.suffix[1:])
    else:
        getattr(model, "booster_", model).save_model(path)
    return path


def place(result):
    return tuple(result.first_difference[key] for key in ("tree", "node", "what"))


@pytest.mark.parametrize(
    ("library", "suffixes"),
    [("xgboost", ["json", "ubj"]), ("lightgbm", ["txt"]), ("catboost", ["cbm", "json"])],
)
def test_a_model_is_identical_in_every_format(library, suffixes, tmp_path):
    levels = {"xgboost": {"enable_categorical": True}, "catboost": {"cat_features": ["town"]}}
    model = fit(library, TOWNS, BY_TOWN, **levels.get(library, {}))
    for suffix in suffixes:
        result = boostbench.diff(model, saved(model, tmp_path / f"model.{suffix}"), TOWNS)
        assert (result.identical, result.first_difference, result.cause) == (True, None, None)
        assert (result.parameters, result.rows_changed, result.largest_change) == ({}, 0, 0)


@pytest.mark.parametrize(
    ("library", "both", "second", "cause"),
    [
        ("xgboost", {}, {"base_score": 0.5}, "base score"),
        ("lightgbm", {}, {"boost_from_average": False}, "base score"),
        ("xgboost", {}, {"max_bin": 11}, "bin edges"),
        ("lightgbm", {}, {"max_bin": 11}, "bin edges"),
        ("hist", {}, {"max_bins": 11}, "bin edges"),
        ("xgboost", {"subsample": 0.7}, {"seed": 5}, "sampled rows"),
        ("lightgbm", {"subsample": 0.7, "subsample_freq": 1}, {"seed": 5}, "sampled rows"),
        ("gb", {"subsample": 0.7}, {"random_state": 5}, "sampled rows"),
        ("lightgbm", {"feature_fraction": 0.5}, {"seed": 5}, "sampled columns"),
        ("lightgbm", {"feature_fraction": 0.5}, {"seed": 5, "extra_trees": True}, None),
        ("lightgbm", {"boosting_type": "dart", "drop_rate": 0.5}, {"seed": 2}, "dropped trees"),
        ("xgboost", {"booster": "dart", "rate_drop": 0.5}, {"seed": 2}, "dropped trees"),
        ("catboost", {}, {"random_seed": 5}, "seed"),
        *((each, {}, {"learning_rate": 0.05}, "learning rate") for each in MAKERS),
        ("xgboost", {}, {"max_depth": 4}, "tree size"),
        ("lightgbm", {}, {"num_leaves": 9}, "tree size"),
        ("lightgbm", {}, {"objective": "poisson"}, "loss"),
        ("xgboost", {}, {"n_estimators": 8}, "number of rounds"),
        ("lightgbm", {}, {"lambda_l2": 3}, None),
        ("xgboost", {}, {"reg_lambda": 3}, None),
    ],
)
def test_one_changed_parameter_is_listed_and_its_cause_shown(library, both, second, cause):
    models = fit(library, **both), fit(library, **both | second)
    result = boostbench.diff(*models, X)
    assert (result.identical, result.cause) == (False, cause)
    assert second.keys() <= result.parameters.keys() or cause == "number of rounds"
    changes = models[1].predict(X).astype(float) - models[0].predict(X)
    assert result.largest_change == pytest.approx(np.abs(changes).max(), rel=1e-4)
    assert result.most_changed[0]["row"] == np.abs(changes).argmax()
    assert result.rows_changed == np.count_nonzero(changes)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"learning_rate": 0.05}, "learning rate"),
        ({"subsample": 0.7}, "sampled rows"),
        ({"max_bin": 11}, "bin edges"),
        ({"reg_lambda": 3}, None),
    ],
)
def test_files_that_keep_no_parameters_still_show_a_cause(second, cause, tmp_path):
    files = [
        saved(fit("xgboost", **own), tmp_path / f"{at}.ubj") for at, own in enumerate([{}, second])
    ]
    result = boostbench.diff(*files, X)
    assert (result.cause, result.parameters) == (cause, {})
    assert "Neither model stores all of its parameters" in result.notes[0]


def test_other_rows_are_not_called_a_sample_nor_bins():
    assert (
        boostbench.diff(fit("xgboost"), fit("xgboost", X[:500], y[:500])).cause == "training data"
    )
    assert boostbench.diff(fit("lightgbm"), fit("lightgbm", X, y[::-1]), X, y).cause is None


def test_one_seed_on_two_tables_is_not_called_a_sample():
    bagged = {"subsample": 0.7, "subsample_freq": 1}
    models = fit("lightgbm", **bagged), fit("lightgbm", X[:500], y[:500], **bagged)
    assert boostbench.diff(*models).cause == "training data"


@pytest.mark.parametrize("weighted", [{"scale_pos_weight": 3}, {"class_weight": "balanced"}])
def test_class_weights_are_not_called_other_data(weighted):
    usual = MAKERS["lightgbm"][1]
    models = [LGBMClassifier(**usual, **each).fit(X, y > 12) for each in ({}, weighted)]
    result = boostbench.diff(*models)
    assert (result.cause, result.parameters.keys()) == ("class weights", weighted.keys())


def test_early_stopping_holds_out_other_rows():
    models = [fit("hist", early_stopping=True, random_state=seed) for seed in (0, 1)]
    assert boostbench.diff(*models, X, y).cause == "held-out rows"
    assert "Early stopping" in boostbench.diff(*models).evidence


def test_a_file_ends_at_the_best_round_if_an_estimator_saved_it(tmp_path):
    model = XGBRegressor(**MAKERS["xgboost"][1], early_stopping_rounds=2)
    model.fit(X, y, eval_set=[(X, y[::-1])], verbose=False)
    assert boostbench.diff(model, saved(model, tmp_path / "estimator.json")).identical
    result = boostbench.diff(model, saved(model.get_booster(), tmp_path / "booster.json"))
    assert result.cause == "number of rounds"
    assert any("Early stopping chose 1 of the second's" in note for note in result.notes)


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_other_units_are_not_called_bins(library):
    result = boostbench.diff(fit(library), fit(library, X.assign(**{"net pay": X["net pay"] + 50})))
    assert result.cause == "training data"
    assert "other units" in result.evidence


def test_an_edited_threshold_is_not_called_a_bin_edge(tmp_path):
    first = saved(fit("xgboost"), tmp_path / "first.json")
    stored = json.loads(first.read_text())
    stored["learner"]["gradient_booster"]["model"]["trees"][3]["split_conditions"][0] += 0.1
    (tmp_path / "second.json").write_text(json.dumps(stored))
    result = boostbench.diff(first, tmp_path / "second.json", X)
    assert (place(result), result.cause) == ((3, 0, "threshold"), None)
    assert f"{result.rows_changed} of these training rows" in result.notes[-1]


def test_a_renamed_feature_is_not_called_a_tie():
    renamed = X.rename(columns={"net pay": "pay"})
    assert boostbench.diff(fit("hist"), fit("hist", renamed)).cause == "features"


def test_catboosts_order_of_columns_is_not_called_a_parameter():
    result = boostbench.diff(fit("catboost"), fit("catboost", X.iloc[:, ::-1]), X, y)
    assert (result.cause, result.parameters) == ("order of columns", {})


def test_the_tree_that_does_not_follow_from_the_rows_is_named():
    result = boostbench.diff(fit("lightgbm"), fit("lightgbm", X, y[::-1]), X, y)
    assert "passes the first's tree, and not the second's" in result.notes[-1]


def test_the_training_rows_show_which_parameter_it_was():
    result = boostbench.diff(fit("lightgbm"), fit("lightgbm", lambda_l2=3, max_depth=30), X, y)
    assert result.cause == "parameters"
    assert "lambda_l2 changed from 0 to 3" in result.evidence


def test_twin_features_tie():
    twins = X.assign(twin=X["net pay"])
    result = boostbench.diff(fit("lightgbm", twins), fit("lightgbm", twins.iloc[:, ::-1]), twins)
    assert (place(result), result.cause) == ((0, 0, "feature"), "tie")


def test_a_tie_without_recorded_gains_is_proved_by_the_audit():
    twins = X.assign(twin=X["net pay"])
    model = fit("catboost", twins, bootstrap_type="No", random_strength=0)
    other = boostbench.reference_for(model).fit(twins, y)
    tree = other.ensemble_.trees[0]
    tree.feature[0] = 4 - tree.feature[0]
    assert boostbench.diff(model, other, twins).cause is None
    assert boostbench.diff(model, other, twins, y).cause == "tie"


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "hist"])
def test_the_reference_differs_from_a_library_by_rounding_at_most(library):
    model = fit(library)
    result = boostbench.diff(model, boostbench.reference_for(model).fit(X, y), X)
    assert result.identical or result.cause == "rounding", result.first_difference
    assert result.largest_change < 1e-5


def test_libraries_are_compared_in_the_references_names():
    result = boostbench.diff(fit("lightgbm"), fit("hist", max_leaf_nodes=9), X)
    assert (result.first_difference["tree"], result.cause) == (0, "bin edges")
    assert result.parameters["max_leaves"] == [8, 9]


def test_the_order_of_columns_and_of_categories_does_not_count():
    turned = TOWNS.iloc[:, ::-1].copy()
    turned["town"] = turned["town"].cat.reorder_categories(["Zug", "Thun", "Sion", "Chur", "Bern"])
    result = boostbench.diff(
        fit("lightgbm", TOWNS, BY_TOWN), fit("lightgbm", turned, BY_TOWN), TOWNS
    )
    assert result.identical or result.cause == "rounding", result.first_difference
    assert result.largest_change < 1e-12


def test_a_split_that_lists_the_other_categories_is_the_same_split():
    first, second = (BoostingRegressor(n_estimators=1).fit(TOWNS, BY_TOWN) for _ in range(2))
    tree = second.ensemble_.trees[0]
    tree.categories[0] = np.setdiff1d(np.arange(5.0), tree.categories[0])
    tree.left[0], tree.right[0] = tree.right[0], tree.left[0]
    assert place(boostbench.diff(first, second)) == (0, 0, "missing values")
    tree.missing_left[0] ^= True
    assert boostbench.diff(first, second).identical


@pytest.mark.parametrize("one_hot_max_size", [2, 10])
def test_catboosts_hashed_categories_differ_without_data(one_hot_max_size):
    renamed = TOWNS.assign(town=TOWNS["town"].cat.rename_categories(str.upper))
    models = [
        fit("catboost", each, BY_TOWN, cat_features=["town"], one_hot_max_size=one_hot_max_size)
        for each in (TOWNS, renamed)
    ]
    assert boostbench.diff(*models).first_difference["what"] in ("categories", "target statistic")


def test_an_edited_leaf_is_located_past_an_earlier_rounding(tmp_path):
    first = saved(model := fit("xgboost"), tmp_path / "first.json")
    stored = json.loads(first.read_text())
    trees = stored["learner"]["gradient_booster"]["model"]["trees"]

    def edited(tree, factor):
        trees[tree]["split_conditions"][9] *= factor
        (tmp_path / "second.json").write_text(json.dumps(stored))
        return boostbench.diff(first, tmp_path / "second.json", X)

    result = edited(1, 1 + 2e-7)
    assert (place(result), result.cause) == ((1, 9, "leaf value"), "rounding")
    assert result.first_difference["first"] != result.first_difference["second"]
    result = edited(4, 1.5)
    assert (place(result), result.cause) == ((4, 9, "leaf value"), None)
    clearly = result.changes["row"][result.changes["change"].abs() > 1e-4]
    assert list(clearly) == list(np.flatnonzero(model.apply(X)[:, 4] == 9))


def test_a_base_score_in_the_first_leaves_is_recognised():
    assert boostbench.diff(fit("lightgbm"), fit("lightgbm", y=y + 5)).cause == "base score"


def test_probabilities_are_matched_by_class():
    labels, usual = pd.qcut(y, 3, labels=["a", "b", "c"]).astype(str), MAKERS["catboost"][1]
    models = [CatBoostClassifier(**usual, class_names=list(each)) for each in ("abc", "bca")]
    result = boostbench.diff(*(model.fit(X, labels) for model in models), X)
    assert result.first_difference["what"] == "classes"
    assert result.largest_change < 1e-9


def test_a_base_score_alone_is_a_difference(tmp_path):
    first = saved(fit("xgboost"), tmp_path / "first.json")
    stored = json.loads(first.read_text())
    stored["learner"]["learner_model_param"]["base_score"] = "[3E0]"
    (tmp_path / "second.json").write_text(json.dumps(stored))
    result = boostbench.diff(first, tmp_path / "second.json")
    assert (place(result), result.cause) == ((None, None, "base score"), "base score")


def test_linear_models_differ_in_a_coefficient():
    models = [
        XGBRegressor(booster="gblinear", n_jobs=1, reg_lambda=each).fit(X, y) for each in (0, 1)
    ]
    assert boostbench.diff(*models).first_difference["first"].endswith("for net pay")
    assert boostbench.diff(models[0], fit("xgboost")).first_difference["what"] == "booster"


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_are_compared_by_their_probabilities(n_classes):
    labels = pd.qcut(y, n_classes, labels=False)
    first = XGBClassifier(n_estimators=3, n_jobs=1).fit(X, labels)
    for second in LGBMClassifier(n_estimators=3, verbose=-1), AdaBoostClassifier(n_estimators=3):
        result = boostbench.diff(first, second.fit(X, labels), X)
        gaps = np.abs(first.predict_proba(X) - second.predict_proba(X))
        assert result.largest_change == pytest.approx(gaps.max(), rel=1e-5)
        assert result.classes_changed == (first.predict(X) != second.predict(X)).sum()
    assert boostbench.diff(first, fit("xgboost"), X).rows_changed is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X.drop(columns="b"),), "lacks the model's columns b"),
        ((X[:0],), "no rows"),
        ((X, y[1:]), "a row for each"),
    ],
)
def test_bad_data_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        boostbench.diff(fit("hist"), fit("hist"), *arguments)


class TestCommand:
    NAME = "<i>a very long name for a column, in 漢字 too"

    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, tmp_path_factory):
        """Two deep models that part at depth 9, and their rows with the columns reversed."""
        folder, frame = tmp_path_factory.mktemp("diff"), TOWNS.rename(columns={"b": "&" + "b" * 40})
        for depth in (9, 12):
            model = fit("xgboost", frame, BY_TOWN, max_depth=depth, enable_categorical=True)
            stored = json.loads(saved(model, folder / f"{depth}.json").read_text())
            stored["learner"]["feature_names"][0] = cls.NAME
            (folder / f"{depth}.json").write_text(json.dumps(stored))
        frame = frame.rename(columns={"net pay": cls.NAME}).assign(y=BY_TOWN)
        frame.iloc[:, ::-1].to_csv(folder / "rows.csv", index=False)
        return folder

    def test_identical_models_exit_with_0(self, command, folder):
        run = command("diff", "9.json", "9.json", "--out", "same", cwd=folder)
        assert run.stdout.startswith("The models are identical.")

    def test_it_gives_json_rows_and_a_page_that_fits_a_phone(self, command_here, folder, browser):
        arguments = ("9.json", "12.json", "rows.csv", "--target", "y", "--json", "--out", "out")
        summary = command_here("diff", *arguments, cwd=folder, status=1).json()
        assert summary["first_difference"].items() >= {"tree": 0, "what": "split or leaf"}.items()
        assert summary["command"] == "boostbench diff 9.json 12.json rows.csv --target y"
        changes = pd.read_csv(folder / "out/changes.csv")
        assert len(changes) == summary["rows_changed"] > 0
        assert changes["change"].abs().max() == pytest.approx(summary["largest_change"])

        for width in (390, 1280):
            page = browser.open(folder / "out/index.html", width)
            assert page.locator("h1").inner_text() == summary["sentence"]
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert self.NAME in page.locator("#trees").text_content()
            assert page.locator("#trees i").count() == 0
            left, right = (
                each.bounding_box() for each in page.locator("g.first rect:visible").all()
            )
            assert left["y"] == right["y"]
            assert page.evaluate("""[...document.querySelectorAll("svg text")].every(text =>
                text.getBoundingClientRect().right
                <= text.parentNode.querySelector("rect").getBoundingClientRect().right)""")
