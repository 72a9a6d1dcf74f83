"""`boostbench check`, on builds of LightGBM that share a version string."""

import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import lightgbm
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import boostbench
from boostbench.libraries import entrants
from boostbench.libraries.entrants import releases_between
from boostbench.libraries.registry import resolve
from boostbench.report.check_files import junit
from boostbench.trials import Store

HOSTILE = "``` <img src=x onerror=alert(1)> | @all [a](b) ]]> &amp; \x07"
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({HOSTILE: RNG.normal(size=600), "other": RNG.normal(size=600)})
FRAME["y"] = 3 * FRAME[HOSTILE] + RNG.normal(size=600)
SMALL = {"folds": 3, "settings": {"n_estimators": 5}, "max_slower": "9999%", "progress": False}
FEWER_BINS = """
def train(params, *arguments, _train=train):
    return _train(params | {"max_bin": 2}, *arguments)
"""


def build(folder, addition):
    package = shutil.copytree(Path(lightgbm.__file__).parent, folder / "lightgbm")
    with (package / "__init__.py").open("a") as file:
        file.write(addition)
    return f"lightgbm@{folder}"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def regressed(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    FRAME.to_parquet(table := folder / "`@team` <b>|#1.parquet")
    sides = ("--base", "lightgbm", "--head", build(folder / "**b** <i>", FEWER_BINS))
    flags = ("--target", "y", "--folds", 4, "--set", "n_estimators=20", "--same-model", "--json")
    flags += ("--max-slower", "10000%")
    env = {"XDG_CACHE_HOME": str(folder / "cache")}
    summary = command("check", table, *sides, *flags, status=1, cwd=folder, env=env).json()
    return summary, folder / "boostbench-results" / "check"


def test_a_worse_build_has_regressed_and_its_model_comes_with_a_cause(regressed):
    summary, _ = regressed
    statuses = {each["name"]: each["status"] for each in summary["measures"]}
    assert list(statuses) == ["fit_seconds", "predict_seconds", "fit_memory_mib", "score"]
    assert (summary["status"], statuses["score"]) == ("regressed", "regressed")
    assert summary["same_model"] is False
    change = summary["model_change"]
    assert (change["first_difference"]["tree"], change["cause"]) == (0, "bin edges")
    assert change["first_difference"]["first"].startswith(HOSTILE[:20])
    assert change["parameters"] == {"max_bin": [255, 2]}
    assert summary["versions"]["head"].startswith(f"{lightgbm.__version__}, build ")


def test_the_sides_take_turns_on_the_same_folds(regressed):
    summary, out = regressed
    with Store(out) as store:
        table = store.results()
    assert table.column("entrant")[:4] == ["base", "head", "head", "base"]
    base, head = (
        own.column("fit_seconds") for own in map(table.by("entrant").get, ("base", "head"))
    )
    assert summary["measures"][0]["ratio"] == pytest.approx(np.median(np.divide(head, base)))
    assert all(len(set(pair.column("split"))) == 1 for pair in table.by("repeat").values())


def test_a_users_text_stays_text(regressed, browser):
    _, out = regressed
    tokens = MarkdownIt("commonmark").enable("table").parse((out / "summary.md").read_text("utf-8"))
    tokens += [child for token in tokens for child in token.children or ()]
    outside = "".join(each.content for each in tokens if each.type in ("text", "html_inline"))
    assert not {"@", "<", "`"} & set(outside)
    assert not {"html_block", "link_open", "image"} & {each.type for each in tokens}
    assert any(each.type == "fence" and HOSTILE[:20] in each.content for each in tokens)
    assert sum(each.type == "tr_open" for each in tokens) == 5

    suites = ElementTree.parse(out / "junit.xml").getroot()
    failures = {test.get("name"): test.find("failure") for test in suites.iter("testcase")}
    assert HOSTILE[:-1] in failures["same_model"].get("message")
    assert int(suites.get("failures")) == sum(each is not None for each in failures.values())

    page = browser.open(out / "index.html", width=390)
    assert HOSTILE[:20] in page.locator("#model").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_one_library_against_itself_is_fitted_twice_and_inconclusive_without_time(tmp_path):
    sides = {"base": "lightgbm", "head": "lightgbm", "budget": 1e-9, "out": tmp_path}
    found = boostbench.check(FRAME, "y", **sides, **SMALL, same_model=True, bisect=True)
    assert (found.status, found.passed, found.same_model) == ("inconclusive", True, None)
    assert (found.first_changed, found.trials_run, found.trials_reused) == (None, 2, 0)
    assert "larger --budget" in repr(found)
    assert "<failure" not in (tmp_path / "junit.xml").read_text()
    assert "<failure" in junit(found.to_dict() | {"strict": True})


def test_a_head_that_fails_has_regressed(tmp_path):
    head = build(tmp_path, "\ndef train(*_): raise RuntimeError('broken')")
    found = boostbench.check(FRAME, "y", base="lightgbm", head=head, **SMALL, out=tmp_path / "o")
    assert (found.status, found.same_model) == ("regressed", None)
    assert "the new version failed: RuntimeError: broken" in repr(found)
    assert '<failure message="RuntimeError: broken"' in (tmp_path / "o" / "junit.xml").read_text()


def test_a_head_that_needs_a_missing_gpu_is_bad_input_and_leaves_no_old_verdict(
    regressed, tmp_path, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    earlier = [
        Path(shutil.copy(regressed[1] / name, tmp_path)) for name in ("junit.xml", "summary.md")
    ]
    flags = SMALL | {"settings": {"n_estimators": 1, "head.device": "cuda"}, "out": tmp_path}
    with pytest.raises(ValueError, match=r"the head cannot be run as asked: .*(GPU|CUDA)"):
        boostbench.check(FRAME, "y", base="xgboost", head="xgboost", **flags)
    assert not any(path.exists() for path in earlier)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_worse": "0.5"}, "--max-worse takes a percentage"),
        ({"max_slower": -0.1}, "--max-slower takes a percentage"),
        ({"max_slower": 10}, "max_slower=10 would allow 1000%"),
        ({"base": "lightgbm@"}, "needs a version, a wheel or a folder"),
        ({"base": "lightgbm==4.6.0"}, "write LIBRARY@VERSION"),
        ({"budget": 0}, "--budget must be above 0"),
        ({"head": "lightgmb"}, "did you mean 'lightgbm'"),
        ({"head": "xgboost", "bisect": True}, "two releases of one library"),
        ({"settings": {"head.max_bin": 3}, "bisect": True}, "the same settings"),
        ({"settings": {"haed.max_bin": 3}}, "did you mean 'head'"),
        ({"data": None}, "--target needs DATA"),
        ({"data": None, "target": None, "head": DummyRegressor()}, "give DATA"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    usual = {"data": FRAME, "target": "y", "base": "lightgbm", "head": "lightgbm"}
    with pytest.raises(ValueError, match=message):
        boostbench.check(**usual | arguments)


def test_two_checkouts_each_import_their_own_modules(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path / "b"), *sys.path])
    for side, constant in ("a", 1), ("b", 2):
        (tmp_path / side).mkdir()
        (tmp_path / side / "checked_value.py").write_text(f"CONSTANT = {constant}")
        (tmp_path / side / "model.py").write_text(
            "from checked_value import CONSTANT\nfrom sklearn.dummy import DummyRegressor\n"
            "model = DummyRegressor(constant=CONSTANT)"
        )
    monkeypatch.chdir(tmp_path / "b")
    models = [resolve(f"{tmp_path / side}/model.py:model") for side in "abab"]
    assert [model.constant for model in models] == [1, 2, 1, 2]


def test_two_checkouts_that_import_one_copy_of_their_package_are_refused(tmp_path, monkeypatch):
    for side in "ab":
        (package := tmp_path / side / "shared_package").mkdir(parents=True)
        (package / "__init__.py").write_text("class Model:\n    fit = predict = print")
        (package / "entry.py").write_text("from shared_package import Model")
    monkeypatch.syspath_prepend(tmp_path / "b")
    base, head = (f"{tmp_path}/{side}/shared_package/entry.py:Model" for side in "ab")
    with pytest.raises(ValueError, match=r"both import .*/b/shared_.* compared with .*/a/shared_"):
        boostbench.check(FRAME, "y", base=base, head=head)
    del sys.modules["shared_package"]


def test_a_worker_prefers_the_package_of_its_own_checkout(tmp_path, monkeypatch):
    for side, constant in ("a", 1), ("b", 2):
        (package := tmp_path / side / "checked_package").mkdir(parents=True)
        (package / "__init__.py").write_text(f"class Model:\n    fit = {constant}")
        (tmp_path / side / "model.py").write_text("from checked_package import Model")
    as_installed = [str(tmp_path / "b"), *sys.path]
    monkeypatch.setattr(sys, "path", list(as_installed))
    monkeypatch.chdir(tmp_path / "b")
    (base,) = entrants.choose_entrants([], {"base": "../a/model.py:Model"}, {})
    sys.path[:] = as_installed
    del sys.modules["checked_package"]
    assert base.native["estimator"].load().fit == 1
    del sys.modules["checked_package"]


def test_a_python_package_is_built_anew_when_the_sources_beside_it_change(tmp_path, monkeypatch):
    monkeypatch.setattr(entrants, "_install_with_uv", lambda _, target: target.mkdir())
    (package := tmp_path / "checkout" / "python-package").mkdir(parents=True)
    (package / "pyproject.toml").touch()
    before = entrants.install("xgboost", str(package))
    (package.parent / "tree.cc").touch()
    assert entrants.install("xgboost", str(package)).folder != before.folder


def test_a_file_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "junit.xml").write_text("<testsuites/>")
    with pytest.raises(ValueError, match="did not write it"):
        boostbench.check(base="lightgbm", head="lightgbm", out=tmp_path)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder that stands in for the package index. What is put there is a damaged wheel."""
    monkeypatch.setenv("UV_CONFIG_FILE", str(config := tmp_path / "uv.toml"))
    config.write_text(f"no-index = true\nno-cache = true\nfind-links = ['{tmp_path}']\n")

    def publish(version):
        (wheel := tmp_path / f"lightgbm-{version}-py3-none-any.whl").touch()
        return wheel

    return publish


def test_releases_are_listed_in_order_without_the_ends(index):
    for version in ("1.2", "1.9", "1.10", "2.0rc1", "2.0", "3.0"):
        index(version)
    assert releases_between("lightgbm", "1.2", "3.0") == ["1.9", "1.10", "2.0"]
    assert releases_between("lightgbm", "1.10", "4.0.dev0") == ["2.0", "3.0"]
    with pytest.raises(ValueError, match="cannot list the releases of xgboost"):
        releases_between("xgboost", "1", "2")


matrix_only = pytest.mark.skipif("BOOSTBENCH_FETCH" not in os.environ, reason="slow, or a download")


@matrix_only
def test_bisection_steps_over_a_release_that_cannot_be_installed(index):
    package = Path(lightgbm.__file__).parent
    for version, addition in {"9.1": "", "9.2": "", "9.4": FEWER_BINS, "9.5": FEWER_BINS}.items():
        info = f"lightgbm-{version}.dist-info"
        with ZipFile(index(version), "w") as wheel:
            for path in [*package.rglob("*.so"), *package.glob("[!_]*.*")]:
                wheel.write(path, path.relative_to(package.parent))
            wheel.writestr("lightgbm/__init__.py", (package / "__init__.py").read_text() + addition)
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: lightgbm\nVersion: {version}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
            wheel.writestr(f"{info}/RECORD", "")
    index("9.3")
    sides = {"base": "lightgbm@9.1", "head": "lightgbm@9.5"}
    found = boostbench.check(FRAME, "y", **sides, **SMALL, same_model=True, bisect=True)
    assert (found.first_changed, found.bisection.untested) == ("9.4", ["9.3"])
    assert "came in 9.4, or in 9.3, which could not be tested." in found.sentence


@matrix_only
@pytest.mark.parametrize(("seed", "same_model"), [(0, False), (None, None)])
def test_a_pipelines_booster_is_compared_if_the_base_repeats_itself(seed, same_model):
    def pipeline(rate):
        settings = {"n_estimators": 3, "subsample": 0.5, "random_state": seed}
        return make_pipeline(
            StandardScaler(), GradientBoostingRegressor(learning_rate=rate, **settings)
        )

    sides = {"base": pipeline(0.1), "head": pipeline(0.2), "budget": 1e-9}
    found = boostbench.check(FRAME, "y", **sides, folds=3, same_model=True)
    assert found.same_model is same_model
    assert seed is None or found.model_change["cause"] == "learning rate"


@matrix_only
def test_another_threshold_is_another_model():
    base, head = (FixedThresholdClassifier(LogisticRegression(), threshold=t) for t in (0.5, 0.9))
    frame = FRAME.assign(y=FRAME["y"] > 0)
    found = boostbench.check(frame, "y", base=base, head=head, budget=1e-9, same_model=True)
    assert (found.status, found.model_change["largest_change"]) == ("regressed", 0)


@matrix_only
def test_a_head_that_cannot_be_scored_has_regressed():
    sides = {"base": LogisticRegression(), "head": RidgeClassifier(), "metric": "log_loss"}
    found = boostbench.check(FRAME.assign(y=FRAME["y"] > 0), "y", **sides, folds=2)
    assert "the new version failed: it has no predict_proba" in repr(found)
    assert not found.passed


@matrix_only
def test_lightgbm_3_can_be_the_base():
    sides = {"base": "lightgbm@3.3.5", "head": "lightgbm@4.1.0", "loss": "quantile:0.9"}
    found = boostbench.check("diabetes", **sides, **SMALL, same_model=True, bisect=True)
    assert (found.first_changed, found.model_change["not_compared"]) == ("4.1.0", None)
