"""A correct model never fails, whatever it has lost of its training. A faulty one never hides."""

import json
import re

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.ensemble import HistGradientBoostingClassifier

import boostbench
from boostbench.workflows.audit import audit_files

rng = np.random.default_rng(5)
X = rng.normal(size=(300, 3))
y = 3 + X[:, 0] + X[:, 1] ** 2 + rng.normal(size=300)
OFFSET, WEIGHTS = rng.normal(size=300), rng.uniform(0.5, 3, 300)
RATES = [0.3, 0.2, 0.15, 0.1]
XGBOOST = {"max_depth": 3, "eta": 0.3}
CATBOOST = {"bootstrap_type": "No", "random_strength": 0, "allow_writing_files": False}


def lightgbm(data=None, start=None, callbacks=None, rounds=4, **params):
    params = {"verbosity": -1, "num_threads": 1, "num_leaves": 6} | params
    data = lgb.Dataset(X, y) if data is None else data
    return lgb.train(params, data, rounds, init_model=start, callbacks=callbacks)


def xgboost(data=None, params=None, **arguments):
    data = xgb.DMatrix(X, y) if data is None else data
    return xgb.train(XGBOOST | {"nthread": 1} | (params or {}), data, 4, **arguments)


def catboost(pool, **params):
    return CatBoostRegressor(4, 0.3, 3, thread_count=1, **CATBOOST, **params).fit(pool, silent=True)


def outcome(*arguments, **keywords):
    result = boostbench.audit(*arguments, **keywords)
    return f"{result.status}: {result.reason}"


@pytest.fixture
def saved(tmp_path):
    """The path of a model's file, after an edit to its text."""

    def save(model, edit=lambda text: text):
        path = tmp_path / "model"
        is_xgboost = isinstance(model, xgb.Booster)
        path.write_text(
            edit(model.save_raw("json").decode() if is_xgboost else model.model_to_string())
        )
        return path

    return save


def replacing(pattern, new):
    def edit(text):
        edited, count = re.subn(pattern, new, text, count=1, flags=re.MULTILINE)
        assert count
        return edited

    return edit


def in_trees(change):
    def edit(text):
        stored = json.loads(text)
        change(stored["learner"]["gradient_booster"]["model"]["trees"])
        return json.dumps(stored)

    return edit


class TestPasses:
    @pytest.mark.parametrize("method", ["exact", "hist"])
    def test_a_file_of_xgboost_1(self, method, saved):
        model = xgboost(params={"tree_method": method, "base_score": 0.5})
        path = saved(model, replacing(r'"version":\[.*?\]', '"version":[1,7,4]'))
        assert outcome(path, X, y, settings=XGBOOST) == "pass: "

    @pytest.mark.parametrize("forgets_strategy", [False, True])
    def test_goss_in_two_threads(self, forgets_strategy, saved):
        many = np.random.default_rng(1).normal(size=(2500, 2))
        labels = np.sin(many[:, 0] * 3) + many[:, 1]
        settings = {"data_sample_strategy": "goss", "num_threads": 2, "learning_rate": 0.5}
        model = lightgbm(lgb.Dataset(many, labels), **settings)
        edit = replacing(r"^\[data_sample_strategy.*\n", "") if forgets_strategy else str
        assert outcome(saved(model, edit), many, labels) == "pass: "

    @pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 3.3}])
    @pytest.mark.parametrize("weights", [None, WEIGHTS])
    def test_an_estimators_class_weight(self, class_weight, weights):
        labels = (y > 5).astype(int)
        for model in (
            lgb.LGBMClassifier(n_estimators=3, verbosity=-1, n_jobs=1),
            HistGradientBoostingClassifier(max_iter=3, early_stopping=True, random_state=0),
        ):
            model.set_params(class_weight=class_weight).fit(X, labels, weights)
            result = boostbench.audit(model, X, labels, weights)
            assert (result.status, result.assumed) == ("pass", ())
            with pytest.raises(ValueError, match="class weights"):
                boostbench.reference_for(model)

    def test_a_file_saved_with_balanced_class_weights(self, saved):
        model = lgb.LGBMClassifier(n_estimators=3, class_weight="balanced", verbosity=-1, n_jobs=1)
        result = boostbench.audit(saved(model.fit(X, y > 5).booster_), X, y > 5)
        assert (result.status, result.assumed) == ("pass", ("class_weight=balanced",))

    @pytest.mark.parametrize(
        "sampling", [{"feature_fraction": 0.6}, {"bagging_fraction": 0.7, "bagging_freq": 1}]
    )
    def test_a_continued_model_that_samples(self, sampling, saved):
        model = lightgbm(start=lightgbm(**sampling), **sampling)
        assert outcome(saved(model), X, y) == "pass: "

    @pytest.mark.parametrize("marker", [0.0, -999.9])
    def test_a_number_for_missing(self, marker):
        marked = np.where(X[:, ::-1] > 0.8, marker, X).astype(np.float32)
        assert outcome(xgboost(xgb.DMatrix(marked, y, missing=marker)), marked, y) == "pass: "
        model = xgb.XGBRegressor(n_estimators=3, missing=marker, n_jobs=1).fit(marked, y)
        assert outcome(model, marked, y) == "pass: "

    def test_integers_that_lightgbm_casts(self):
        stamps = (1.7e9 + 500 * X).astype(np.int64)
        assert outcome(lightgbm(lgb.Dataset(stamps, y)), stamps, y) == "pass: "

    def test_categories_that_lightgbm_casts(self):
        halves = np.floor(np.abs(X) * 2) + 0.5
        model = lightgbm(lgb.Dataset(halves, y, categorical_feature=[1]))
        assert outcome(model, halves, y) == "pass: "

    @pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
    def test_a_target_far_from_zero(self, library):
        far = 1.7e9 + 30 * y
        model = {
            "xgboost": lambda: xgboost(xgb.DMatrix(X, far)),
            "lightgbm": lambda: lightgbm(lgb.Dataset(X, far)),
            "catboost": lambda: catboost(Pool(X, far)),
        }[library]()
        assert outcome(model, X, far) == "pass: "


class TestRequests:
    """Each model is first asked for an input, and passes once it has it."""

    @pytest.mark.parametrize(
        "train",
        [
            lambda: xgboost(xgb.DMatrix(X, y, base_margin=OFFSET)),
            lambda: lightgbm(lgb.Dataset(X, y, init_score=OFFSET)),
            lambda: catboost(Pool(X, y, baseline=OFFSET)),
        ],
        ids=["xgboost", "lightgbm", "catboost"],
    )
    def test_an_offset(self, train):
        model = train()
        assert re.match("unsupported: .*--offset", outcome(model, X, y))
        assert outcome(model, X, y, offset=OFFSET) == "pass: "
        assert outcome(model, X, y, offset=OFFSET[::-1]) != "pass: "

    def test_weights(self):
        model = lightgbm(lgb.Dataset(X, y, weight=WEIGHTS))
        assert re.match("unsupported: .*--weight", outcome(model, X, y))
        assert outcome(model, X, y, WEIGHTS) == "pass: "

    @pytest.mark.parametrize(
        "train",
        [
            lambda: xgboost(callbacks=[xgb.callback.LearningRateScheduler([*RATES[1:], 0.1])]),
            lambda: lightgbm(callbacks=[lgb.reset_parameter(learning_rate=RATES)]),
        ],
        ids=["xgboost", "lightgbm"],
    )
    def test_a_schedule(self, train):
        model = train()
        assert re.match("unsupported: .*learning_rate=0.3,0.2,0.15,0.1 ", outcome(model, X, y))
        assert outcome(model, X, y, settings={"learning_rate": RATES}) == "pass: "

    def test_a_pool_with_its_own_borders(self):
        pool = Pool(X, y)
        pool.quantize(border_count=8)
        model = catboost(pool)
        assert re.match("unsupported: .*border_count", outcome(model, X, y))
        assert outcome(model, X, y, settings={"border_count": 8}) == "pass: "

    @pytest.mark.parametrize(
        "train",
        [
            lambda: xgboost(params={"max_depth": 2}, xgb_model=xgboost()),
            lambda: xgboost(params={"lambda": 30}, xgb_model=xgboost()),
            lambda: xgboost(xgb.DMatrix(X[:200], y[:200]), xgb_model=xgboost()),
            lambda: lightgbm(callbacks=[lgb.reset_parameter(lambda_l2=[40, 20, 10, 0])]),
            lambda: lightgbm(callbacks=[lgb.reset_parameter(num_leaves=[3, 3, 6, 6])]),
        ],
    )
    def test_an_earlier_fit_with_other_parameters_or_rows(self, train):
        assert re.match("unsupported: .*each fit on its own", outcome(train(), X, y))

    def test_probabilities_as_labels(self):
        chances = 1 / (1 + np.exp(3 - y))
        model = lightgbm(lgb.Dataset(X, chances), objective="cross_entropy")
        assert re.match("unsupported: .*probabilities", outcome(model, X, chances))

    def test_a_custom_objective(self):
        model = xgboost(obj=lambda raw, _: (np.tanh(raw - y), np.ones(len(y))))
        assert re.match("unsupported: .*custom objective", outcome(model, X, y))

    def test_a_subset_with_the_bins_of_all_rows(self):
        model = lightgbm(lgb.Dataset(X, y).subset(list(range(200))))
        assert re.match("unsupported: .*other bins", outcome(model, X[:200], y[:200]))


class TestFaultsStillFail:
    @pytest.mark.parametrize(
        ("pattern", "new"),
        [
            ("^objective=regression", "objective=poisson"),
            ("^objective=regression", "objective=regression sqrt"),
            ("^objective=regression", "objective=cross_entropy"),
            ("^objective=regression", "objective=regression\naverage_output"),
        ],
    )
    def test_a_header_that_predicts_by_another_rule(self, pattern, new, saved):
        assert outcome(saved(lightgbm(), replacing(pattern, new)), X, y).startswith("fail: ")

    def test_xgboosts_objective_renamed(self, saved):
        edit = replacing("binary:logistic", "reg:squarederror")
        path = saved(xgboost(xgb.DMatrix(X, y > 4), {"objective": "binary:logistic"}), edit)
        assert outcome(path, X, 1.0 * (y > 4), settings=XGBOOST).startswith("fail: ")

    @pytest.mark.parametrize("tree", [0, 1, 3])
    @pytest.mark.parametrize("fault", ["leaf", "threshold", "feature", "all leaves"])
    def test_an_edited_tree_of_lightgbm(self, fault, tree, saved):
        name, change = {
            "leaf": ("leaf_value", lambda v: [v[0] + 0.01, *v[1:]]),
            "threshold": ("threshold", lambda v: [v[0] + 0.3, *v[1:]]),
            "feature": ("split_feature", lambda v: [2, *map(int, v[1:])]),
            "all leaves": ("leaf_value", lambda v: [1.1 * each for each in v]),
        }[fault]

        def changed(found):
            return found[1] + " ".join(map(str, change([*map(float, found[2].split())])))

        edit = replacing(rf"(^Tree={tree}\n(?:.*\n)*?{name}=)(.*)", changed)
        assert outcome(saved(lightgbm(), edit), X, y).startswith("fail: ")

    @pytest.mark.parametrize("tree", [0, 1, 3])
    @pytest.mark.parametrize("fault", ["leaf", "threshold", "all leaves"])
    def test_an_edited_tree_of_xgboost(self, fault, tree, saved):
        def change(trees):
            values = trees[tree]["split_conditions"]
            leaves = [at for at, child in enumerate(trees[tree]["left_children"]) if child < 0]
            for node in {"leaf": leaves[:1], "threshold": [0], "all leaves": leaves}[fault]:
                values[node] = 1.3 * values[node] + 0.3 * (fault == "threshold")

        path = saved(xgboost(), in_trees(change))
        assert outcome(path, X, y, settings=XGBOOST).startswith("fail: ")

    def test_a_fault_beside_an_offset(self, saved):
        model = lightgbm(lgb.Dataset(X, y, init_score=OFFSET))
        path = saved(model, replacing(r"^leaf_value=\S+", "leaf_value=0.5"))
        assert outcome(path, X, y, offset=OFFSET).startswith("fail: ")

    @pytest.mark.parametrize("train", [lightgbm, xgboost, lambda: catboost(Pool(X, y))])
    def test_shuffled_labels(self, train):
        assert outcome(train(), X, y[::-1]).startswith("fail: ")


class TestTheTableAsTheModelSawIt:
    @pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
    @pytest.mark.parametrize(
        "levels",
        [
            ["?", " a", "a", "A"],
            ["12 months", "36 months", "60 months"],
            ["Köln", "Paris", "Zürich"],
            [True, False],
        ],
        ids=str,
    )
    def test_levels_are_not_tidied(self, levels, library, saved, tmp_path):
        codes = np.arange(300) % len(levels)
        frame = pd.DataFrame({"x": X[:, 0], "level": np.array(levels)[codes], "y": y + 3 * codes})
        frame.to_csv(tmp_path / "train.csv", index=False)
        frame = pd.read_csv(tmp_path / "train.csv")
        features = frame[["x", "level"]].astype({"level": "category"} if levels[0] != 1 else {})
        if library == "xgboost":
            model = xgboost(xgb.DMatrix(features, frame["y"], enable_categorical=True))
        else:
            model = lightgbm(lgb.Dataset(features, frame["y"]))
        settings = XGBOOST if library == "xgboost" else {}
        result = audit_files(saved(model), str(tmp_path / "train.csv"), "y", None, settings)
        assert (result.status, result.reason) == ("pass", "")

    @pytest.mark.parametrize("flags", [{}, {"missing": "0"}])
    def test_an_absent_libsvm_cell_is_missing_to_xgboost(self, flags, saved, tmp_path):
        data = str(tmp_path / "train.libsvm")
        dump_svmlight_file(np.where(np.abs(X) > 0.7, X, 0), 1 * (y > 4), data, zero_based=False)
        model = xgboost(xgb.DMatrix(*load_svmlight_file(data)), {"objective": "binary:logistic"})
        result = audit_files(saved(model), data, "label", None, XGBOOST, **flags)
        assert (result.status, result.reason) == ("pass", "")


class TestDamagedFiles:
    @pytest.mark.parametrize(
        "key", ["learner", "features_info", "boostbench-model"], ids=["xgboost", "catboost", "ours"]
    )
    def test_deep_nesting(self, key, tmp_path):
        (tmp_path / "deep.json").write_text(f'{{"{key}":{"[" * 200_000}{"]" * 200_000}}}')
        with pytest.raises(ValueError, match="nested too deeply"):
            boostbench.audit(tmp_path / "deep.json", X, y)

    @pytest.mark.parametrize(
        ("name", "value"),
        [
            ("left_children", 0),
            ("left_children", 9999),
            ("right_children", 1),
            ("split_indices", 7),
        ],
    )
    def test_a_bad_index_of_xgboost(self, name, value, saved):
        def change(trees):
            trees[1][name][1] = value

        with pytest.raises(ValueError, match=r"cannot read .* as a model of XGBoost"):
            boostbench.audit(saved(xgboost(), in_trees(change)), X, y, settings=XGBOOST)

    @pytest.mark.parametrize("line", ["left_child=0", "left_child=99", "split_feature=7"])
    def test_a_bad_index_of_lightgbm(self, line, saved):
        path = saved(lightgbm(), replacing(rf"^{line.partition('=')[0]}=\S+", line))
        with pytest.raises(ValueError, match=r"cannot read .* as a model of LightGBM"):
            boostbench.audit(path, X, y)

    def test_the_command_exits_with_2(self, command_here, saved, tmp_path):
        saved(lightgbm(), replacing(r"^left_child=\S+", "left_child=0"))
        run = command_here("audit", "model", "wine", cwd=tmp_path, status=2)
        assert "do not form a tree" in run.error


def test_another_number_of_rows_is_named():
    assert "trained on 300 rows, and the data have 200" in outcome(lightgbm(), X[:200], y[:200])
    bagged = lightgbm(lgb.Dataset(X[:150], y[:150]), bagging_fraction=0.8, bagging_freq=1)
    assert outcome(bagged, X, y).startswith("unsupported")
    frame = pd.DataFrame({"x": X[:, 2], "town": (2 * X[:, 1]).astype(int).astype(str)})
    pool = Pool(frame[:200], 1 * (y[:200] > 4), cat_features=["town"])
    model = CatBoostClassifier(4, 0.3, 3, thread_count=1, **CATBOOST).fit(pool, silent=True)
    assert "trained on 200 rows, and the data have 300" in outcome(model, frame, 1 * (y > 4))


def test_a_regressions_target_is_not_taken_for_probabilities():
    with pytest.raises(ValueError, match="the model's classes are 0, 1"):
        boostbench.audit(lightgbm(lgb.Dataset(X, y > 5), objective="binary"), X, y)


@pytest.mark.parametrize("node", [0, -1])
def test_an_edit_to_a_sampled_classifiers_first_tree_fails(node, saved):
    def edit(trees):
        trees[0]["split_conditions"][node] *= 1.2

    settings = XGBOOST | {"subsample": 0.7, "seed": 7}
    model = xgboost(xgb.DMatrix(X, y > 4), settings | {"objective": "binary:logistic"})
    result = boostbench.audit(saved(model, in_trees(edit)), X, y > 4, settings=settings)
    assert (result.status, result.tree) == ("fail", 0)
