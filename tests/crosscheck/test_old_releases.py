"""Files that old releases saved are read, and their real bugs fail where the fixes pass."""

import runpy
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from xgboost import XGBRegressor

import boostbench
from boostbench.libraries.importing import import_model
from boostbench.libraries.importing.saved import load_model

FOLDER = Path(__file__).parents[1] / "fixtures" / "old-releases"
MAKE = runpy.run_path(str(FOLDER / "make.py"))
X, y = MAKE["rows"]()
XGBOOST = ["xgboost-1.6.2", "xgboost-1.7.6", "xgboost-2.0.3"]
LIGHTGBM = ["lightgbm-3.3.5", "lightgbm-4.0.0", "lightgbm-4.1.0"]


def audit(name, target):
    settings = MAKE["XGBOOST"] if "xgboost" in name else None
    return boostbench.audit(FOLDER / name, X, target, settings=settings)


@pytest.mark.parametrize(
    ("release", "suffix"),
    [*product(XGBOOST, [".json", ".ubj", ".bin"]), *product(LIGHTGBM, [".txt"])],
)
def test_a_file_predicts_what_its_release_did_and_passes(release, suffix):
    imported = import_model(load_model(FOLDER / f"{release}{suffix}"))
    theirs = np.load(FOLDER / f"{release}.npz")[suffix]
    ours = imported.ensemble.predict(imported.encode(X[: len(theirs)]))[:, 0]
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    assert audit(f"{release}{suffix}", y > 1).status == "pass"


@pytest.mark.parametrize("release", XGBOOST)
def test_the_old_binary_format_holds_the_same_model(release):
    result = boostbench.diff(FOLDER / f"{release}.bin", FOLDER / f"{release}.json")
    assert (result.identical, result.parameters) == (True, {})


@pytest.mark.parametrize(
    ("broken", "fixed", "bug"),
    [
        ("xgboost-1.7.6-absolute.json", "xgboost-2.0.3-absolute.json", "left the learning rate"),
        ("lightgbm-3.3.5-quantile.txt", "lightgbm-4.1.0-quantile.txt", "from the wrong place"),
        ("lightgbm-4.0.0-quantile.txt", "lightgbm-4.1.0-quantile.txt", "from the wrong place"),
    ],
)
def test_a_real_bug_fails_and_its_fix_passes(broken, fixed, bug):
    result = audit(broken, y)
    assert (result.status, result.tree) == ("fail", 0)
    assert bug in result.reason
    assert audit(fixed, y).status == "pass"


def test_an_upgrade_that_changed_the_base_score_is_explained():
    result = boostbench.diff(FOLDER / "xgboost-1.7.6.json", FOLDER / "xgboost-2.0.3.json")
    assert result.cause == "base score"
    assert [model["release"] for model in result.models] == ["1.7.6", "2.0.3"]


def test_a_saved_linear_model_passes(tmp_path):
    settings = {"updater": "coord_descent", "learning_rate": 0.5}
    model = XGBRegressor(n_estimators=1, booster="gblinear", n_jobs=1, **settings).fit(X, y)
    model.save_model(tmp_path / "linear.json")
    result = boostbench.audit(tmp_path / "linear.json", X, y, settings=settings)
    assert result.status == "pass", result.reason
