"""boostbench.audit and `boostbench audit`, on models trained as a user would: on a DataFrame."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier
from xgboost import XGBClassifier, XGBRegressor

import boostbench

TRAINED_WITH = {"eta": 0.2, "max_depth": 3}  # what XGBoost's files do not keep


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 400
    towns = rng.choice(["Zug", "Aarau", "Bern", "Chur", "Sion", "Thun"], n)
    frame = pd.DataFrame({"net pay": rng.normal(size=n), "age": rng.integers(18, 70, n)})
    risk = frame["net pay"] + (towns > "C") + frame["age"] / 40 + rng.normal(size=n)
    frame.loc[::9, "net pay"] = np.nan
    return frame.assign(
        town=pd.Categorical(towns), w=rng.integers(1, 4, n), repaid=np.where(risk > 2, "no", "yes")
    )


@pytest.fixture(scope="module", name="X")
def features(frame):
    return frame[["net pay", "age", "town"]]


@pytest.fixture(scope="module")
def models(frame, X):
    y = frame["repaid"]
    catboost = CatBoostClassifier(
        iterations=5,
        depth=3,
        cat_features=["town"],
        has_time=True,
        max_ctr_complexity=1,
        bootstrap_type="No",
        random_strength=0,
        leaf_estimation_iterations=1,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    )
    xgboost = XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1, **TRAINED_WITH)
    return {
        "xgboost": xgboost.fit(X, y == "yes"),
        "lightgbm": LGBMClassifier(n_estimators=5, n_jobs=1, verbosity=-1).fit(X, y),
        "catboost": catboost.fit(X, y),
        "sklearn-hist": HistGradientBoostingClassifier(max_iter=5).fit(X, y),
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory, frame, models):
    folder = tmp_path_factory.mktemp("models")
    frame.drop(columns="w").iloc[:, ::-1].to_csv(folder / "loans.csv", index=False)
    for name in ("xgboost.json", "xgboost.ubj"):
        models["xgboost"].save_model(folder / name)
    models["lightgbm"].booster_.save_model(folder / "lightgbm.txt")
    for suffix in ("cbm", "json"):
        models["catboost"].save_model(str(folder / f"catboost.{suffix}"), format=suffix)
    return folder


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "sklearn-hist"])
def test_a_fitted_model_passes_on_its_rows_and_not_on_others(library, models, frame, X):
    result = boostbench.audit(models[library], X.iloc[:, ::-1], frame["repaid"])
    assert (result.status, result.reason) == ("pass", "")
    assert result.leaves_checked > 20
    result = boostbench.audit(models[library], X[1:], frame["repaid"][1:])
    if library in ("lightgbm", "sklearn-hist"):  # they count their rows
        assert result.status == "unsupported"
        assert f"the data have {len(X) - 1:,}" in result.reason
    else:
        assert result.status == "fail"


@pytest.mark.parametrize(
    "name", ["xgboost.json", "xgboost.ubj", "lightgbm.txt", "catboost.cbm", "catboost.json"]
)
def test_a_saved_model_passes_with_its_levels_as_plain_text(name, folder, frame, X):
    settings = TRAINED_WITH if "xgboost" in name else None
    result = boostbench.audit(
        folder / name, X.astype({"town": str}), frame["repaid"], settings=settings
    )
    assert (result.status, result.reason) == ("pass", "")


@pytest.mark.parametrize("name", ["xgboost.json", "xgboost.ubj"])
def test_the_version_that_saved_a_model_is_kept(name, folder):
    from xgboost import __version__

    from boostbench.libraries.importing.saved import load_model

    assert "{}.{}.".format(*load_model(folder / name).saved_by) == __version__[:4]


@pytest.mark.filterwarnings("ignore:.*is now deprecated")
def test_xgboosts_old_name_for_the_squared_error_is_known(frame):
    model = XGBRegressor(n_estimators=2, objective="reg:linear").fit(frame[["age"]], frame["w"])
    assert boostbench.audit(model, frame[["age"]], frame["w"]).status == "pass"


def test_weights_count(frame, X):
    model = LGBMClassifier(n_estimators=3, verbosity=-1).fit(X, frame["repaid"], frame["w"])
    assert boostbench.audit(model, X, frame["repaid"], frame["w"]).status == "pass"
    assert "--weight" in boostbench.audit(model, X, frame["repaid"]).reason


def test_what_is_not_replayed_is_unsupported_and_never_a_pass(frame):
    model = LGBMRegressor(n_estimators=2, extra_trees=True, verbosity=-1)
    result = boostbench.audit(model.fit(frame[["age"]], frame["w"]), frame[["age"]], frame["w"])
    assert (result.status, result.checked) == ("unsupported", ())
    assert "extra_trees" in result.reason


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.drop(columns="age"), y), "lacks the model's columns age"),
        (lambda X, y: (X, y[1:]), "400 rows of features and 399 labels"),
        (lambda X, y: (X, y.replace("no", "maybe")), "holds 'maybe'"),
        (lambda X, y: (X, y, [1, 2]), "400 numbers"),
        (lambda X, y: (X, y, -np.ones(400)), "none below zero"),
    ],
)
def test_bad_data_is_named(change, message, models, frame, X):
    with pytest.raises(ValueError, match=message):
        boostbench.audit(models["lightgbm"], *change(X, frame["repaid"]))


def test_an_unfitted_model_is_refused(frame, X):
    with pytest.raises(ValueError, match="has not been fitted"):
        boostbench.audit(LGBMClassifier(), X, frame["repaid"])


@pytest.mark.parametrize("name", ["xgboost.json", "xgboost.ubj", "lightgbm.txt", "catboost.cbm"])
def test_half_a_file_is_refused(name, folder, frame, X, tmp_path):
    content = (folder / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ValueError, match="is the file whole"):
        boostbench.audit(tmp_path / name, X, frame["repaid"])


def test_a_pickle_is_never_opened(models, frame, X, tmp_path):
    (tmp_path / "model.json").write_bytes(pickle.dumps(models["lightgbm"]))
    with pytest.raises(ValueError, match="is a pickle"):
        boostbench.audit(tmp_path / "model.json", X, frame["repaid"])


class TestCommand:
    DATA = ("loans.csv", "--target", "repaid")
    SET = ("--set", "eta=0.2", "--set", "max_depth=3")

    def test_it_passes(self, command, folder):
        assert command("audit", "lightgbm.txt", *self.DATA, cwd=folder).stdout.startswith("pass: ")

    def test_it_asks_for_what_the_file_lacks(self, command_here, folder):
        error = command_here("audit", "xgboost.ubj", *self.DATA, cwd=folder, status=2).error
        assert "--set learning_rate=" in error

    def test_it_locates_an_edited_leaf(self, command_here, folder):
        stored = json.loads((folder / "xgboost.json").read_text())
        tree = stored["learner"]["gradient_booster"]["model"]["trees"][3]
        leaf = tree["left_children"].index(-1)
        tree["split_conditions"][leaf] += 0.001
        (folder / "edited.json").write_text(json.dumps(stored))
        run = command_here(
            "audit", "edited.json", *self.DATA, *self.SET, "--json", cwd=folder, status=1
        )
        assert run.json().items() >= {"status": "fail", "tree": 3, "node": leaf}.items()


def test_catboosts_idle_split_is_a_tie_where_only_rounding_made_it_gain():
    """On a large target, a pure node's score has last bits above CatBoost's least gain of 1e-9."""
    from catboost import CatBoostRegressor

    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = 1e4 * (np.sign(X[:, 0]) + (X[:, 1] > 1) * rng.normal(size=300))
    plain = {"bootstrap_type": "No", "random_strength": 0, "allow_writing_files": False}
    model = CatBoostRegressor(8, 0.1, 5, grow_policy="Depthwise", score_function="L2", **plain)
    result = boostbench.audit(model.fit(X, y, verbose=False), X, y)
    assert result.status == "pass", result.reason
    assert 0 in model.get_leaf_weights()
