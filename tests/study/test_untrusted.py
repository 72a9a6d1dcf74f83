"""A study file from a stranger names no file, address or code, and cannot exhaust the reader."""

import json
import sys
from pathlib import Path

import pytest

from boostbench.errors import InputError
from boostbench.libraries import LIBRARIES, get_adapter
from boostbench.study.loading import built_in_studies, load_study
from boostbench.workflows.study import study

HEAD = """
title = "Theirs"
data.sine = { source = "sine-wave", train_rows = 100 }
claims.fits = { text = "It fits", model = "m", measure = "runs", above = 0 }
"""


@pytest.fixture
def written(tmp_path):
    def write(library="constant", keys="", rest=""):
        model = f'[models.m]\ndata = "sine"\nlibrary = "{library}"\n{keys}\n'
        (tmp_path / "study.toml").write_text(HEAD + model + rest, encoding="utf-8")
        return tmp_path / "study.toml"

    return write


@pytest.mark.parametrize(
    ("library", "setting"),
    [
        ("catboost", "allow_writing_files = true"),
        ("catboost", 'output_borders = "notes"'),
        ("catboost", 'input_borders = "notes"'),
        ("catboost", "save_snapshot = true"),
        ("catboost", 'loss_function = "RMSE:hints=/notes"'),
        ("catboost", 'per_feature_ctr = [{ a = ["C:\\\\notes"] }]'),
        ("lightgbm", "fs = 7"),  # a file named 7, under an alias
        ("lightgbm", "forcedbins_filename = false"),
        ("lightgbm", 'workers = "127.0.0.1:1"'),
        ("lightgbm", "port = 1"),
        ("lightgbm", 'metric = ["l2", "l1 forced_splits=notes"]'),
        ("xgboost", 'callbacks = ["print"]'),
        ("xgboost", 'kwargs = { model_out = "notes" }'),
        ("h2o", 'export_checkpoints_dir = "notes"'),
        ("h2o", 'custom_metric_func = "python:notes=notes.Metric"'),
        ("r-gbm", 'formula = "y ~ print(1)"'),
        ("r-gbm", "shrinkage = 2020-01-01"),
        ("sklearn-gb", 'memory = "notes"'),
        ("reference", 'train_dir = "notes"'),
    ],
)
def test_a_parameter_that_could_name_a_file_is_refused(written, library, setting):
    name = setting.partition(" ")[0]
    with pytest.raises(InputError, match=f"model 'm', key 'params.{name}'"):
        load_study(written(library, f"params = {{ {setting} }}"))


@pytest.mark.parametrize(
    "keys",
    [
        'quick = { train_dir = "a" }',
        'reference = { train_dir = "a" }',
        'cause = { text = "", params = { train_dir = "a" } }',
        'folds = { count = 2 }\nspread_of = "m"\nsearch = '
        '{ method = "grid", metric = "rmse", trials = 2, vary = { train_dir = ["a", "b"] } }',
        'skip = "not run"\nparams = { train_dir = "a" }\n[models.heir]\nlike = "m"',
    ],
)
def test_it_is_refused_wherever_it_stands_before_anything_is_written(written, tmp_path, keys):
    path = written("catboost", keys)
    with pytest.raises(InputError, match="train_dir"):
        study(str(path), out=tmp_path / "out")
    assert list(tmp_path.iterdir()) == [path]


def test_a_parameter_that_a_new_release_adds_is_refused(written, monkeypatch):
    monkeypatch.setattr(type(get_adapter("xgboost")), "parameter_names", lambda _: ["cache_to"])
    with pytest.raises(InputError, match="only parameters that shape the model"):
        load_study(written("xgboost", "params = { cache_to = 1 }"))


@pytest.mark.parametrize(
    ("library", "settings"),
    [
        ("lightgbm", 'sub_row = 0.5, task = "train", metric = ["l1", "l2"], mc = [1]'),
        ("catboost", 'eta = 0.1, allow_writing_files = false, simple_ctr = "Borders:Prior=1/2"'),
        ("xgboost", 'objective = "reg:squarederror", interaction_constraints = "[[0, 1], [2]]"'),
        ("r-gbm", 'distribution = { name = "quantile", alpha = 0.9 }'),
    ],
)
def test_parameters_that_shape_the_model_pass(written, library, settings):
    assert load_study(written(library, f"params = {{ {settings} }}")).models["m"].params


def test_every_library_has_its_list(written):
    for library in LIBRARIES.keys() - {"constant"}:
        name = get_adapter(library).rounds_parameter or "max_depth"
        load_study(written(library, f'params = {{ "{name}" = 2 }}'))
    assert all(map(load_study, built_in_studies().values()))


DEEP = 200_000
NESTED = {
    "lists": f"x = {'[' * DEEP}{']' * DEEP}",
    "a few lists": f"params.x = {'[' * 200}{']' * 200}",
    "tables": f"x = {'{ a = ' * DEEP}1{' }' * DEEP}",
    "a dotted key": f"params{'.a' * DEEP} = 1",
    "a quoted header": "[x" + " . 'a'.\"b\"" * DEEP + "]",
}


@pytest.mark.parametrize("kind", NESTED)
def test_deep_nesting_is_a_plain_error(written, kind):
    with pytest.raises(InputError, match="nested more than 20 deep"):
        load_study(written(keys=NESTED[kind]))


PERIOD = '[period]\nlabel = "Then"\nscript = "old.py"\nrecorded = "{}"'


@pytest.mark.parametrize("content", ["[" * DEEP, '{"token": "a secret"}'], ids=["deep", "other"])
def test_a_recorded_run_must_be_one(written, tmp_path, content):
    (tmp_path / "then.json").write_text(content)
    with pytest.raises(InputError, match=r"then\.json is not what --period-python writes"):
        study(str(written(rest=PERIOD.format("then.json"))), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_script_runs_only_if_the_user_names_it(written, tmp_path, monkeypatch):
    monkeypatch.setenv("BOOSTBENCH_PERIOD_COMMAND", "")  # so that it is put back
    script, ran, notes = (tmp_path / name for name in ("old.py", "ran", "notes.txt"))
    script.write_text(f"open({str(ran)!r}, 'w').close(); print('{{\"python\": \"2.7\"}}')")
    notes.write_text("mine")
    path = str(written(keys='skip = "no fit"', rest=PERIOD.format("notes.txt")))
    flags = {"out": tmp_path, "period_python": Path(sys.executable), "progress": False}
    with pytest.raises(InputError, match="name it with --period-script"):
        study(path, **flags)
    assert not ran.exists()

    study(path, **flags, period_script=script)
    assert json.loads((tmp_path / "period.json").read_text())["versions"] == {"python": "2.7"}
    assert notes.read_text() == "mine"
