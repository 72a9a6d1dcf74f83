"""A saved model opens whole, or not at all."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from reference_impl import load

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "model-1.json"


@pytest.fixture
def saved(tmp_path):
    """`saved(edit)` is the path of the fixture after `edit(content)`."""

    def write(edit):
        content = json.loads(FORMAT_1.read_text(encoding="utf-8"))
        edit(content)
        (path := tmp_path / "edited.json").write_text(json.dumps(content), encoding="utf-8")
        return path

    return write


def test_a_model_of_format_1_predicts_what_it_did():
    rows = pd.DataFrame({"size": [0.0, 9, np.nan], "city": ["東京", "Oslo", "elsewhere"]})
    model = load(FORMAT_1)
    assert model.predict(rows).tolist() == ["no", "yes", "no"]
    assert model.predict_proba(rows)[:, 1] == pytest.approx(
        [0.18825260831174, 0.78008429252318, 0.40108110481825], rel=1e-12
    )


def test_a_model_is_written_under_the_keys_that_format_1_had(tmp_path):
    """Renaming a parameter or a rule changes the format, and needs an upgrade on reading."""
    load(FORMAT_1).save(tmp_path / "again.json")
    old, new = (json.loads(path.read_bytes()) for path in (FORMAT_1, tmp_path / "again.json"))
    assert new.pop("rules").keys() >= old.pop("rules").keys()
    assert new.pop("parameters").keys() >= old.pop("parameters").keys()
    assert new == old | {"version": 2}


def test_a_newer_format_is_refused(saved):
    with pytest.raises(ValueError, match=r"format version 3, and this boostbench reads up to 2"):
        load(saved(lambda content: content.update(version=3)))


def test_parameters_names_and_curves_come_back(booster, table, tmp_path):
    X, y = table("binary")
    frame, labels = pd.DataFrame(X, columns=[*"abcd", "é"]), np.array(["no", "yes"])[y]
    model = booster("binary", convention="lightgbm", goss=(0.2, 0.3), categorical_features=["é"])
    model.fit(frame, labels, eval_set=(frame, labels)).save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))
    np.testing.assert_array_equal(loaded.validation_loss_, model.validation_loss_)


def test_a_model_keeps_the_rules_that_built_it(saved):
    model = load(saved(lambda content: content["rules"].update(gain_floor=0.5)))
    assert model.convention_.gain_floor == model.convention.gain_floor == 0.5


def test_a_callable_must_be_given_again_to_go_on(booster, table, tmp_path):
    def squared(y, raw):
        return raw - y, np.ones(len(y))

    booster(loss=squared).fit(*table()).save(tmp_path / "model.json")
    with pytest.raises(ValueError, match="set loss=squared again"):
        load(tmp_path / "model.json").set_params(warm_start=True, n_estimators=9).fit(*table())


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("left", 0, "tree 1: its nodes do not form a tree"),
        ("right", 99, "tree 1: its nodes do not form a tree"),
        ("feature", 7, "tree 1: a split has no column"),
        ("feature", 0.5, "tree 1"),
        ("threshold", "nan", "tree 1: a threshold is no number"),
        ("value", "text", "tree 1"),
    ],
)
def test_a_damaged_tree_is_named(saved, field, value, message):
    with pytest.raises(ValueError, match=f"edited.json is not a whole boostbench model: {message}"):
        load(saved(lambda content: content["ensemble"]["trees"][1][field].__setitem__(0, value)))


def test_any_missing_part_is_named(saved):
    for name in json.loads(FORMAT_1.read_text(encoding="utf-8")).keys() - {"format"}:
        with pytest.raises(ValueError, match=f"'{name}' is missing"):
            load(saved(lambda content, name=name: content.pop(name)))


@pytest.mark.parametrize("content", [b"", b"[]", b"\x80\x04pickle", FORMAT_1.read_bytes()[:900]])
def test_another_file_is_refused(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match="other is not a whole boostbench model"):
        load(tmp_path / "other")
