"""A model file of any size or damage gets an answer or a clear refusal.

FUZZ_CASES=2000 tries more damage than the few that each run has time for.
"""

import json
import os
import random
import re
import shutil
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

import boostbench
from boostbench.errors import InputError
from boostbench.libraries.importing import saved
from boostbench.libraries.importing.saved import load_model
from reference_impl import BoostingClassifier

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=90), "b": rng.normal(size=90)})
X["town"] = pd.Categorical(rng.choice(list("pqrstu"), 90))
y = (X["a"] + 2 * X["town"].isin(["p", "s", "t"]) + rng.normal(size=90) > 1).astype(int)

NUMBER = rb"-?\d+(\.\d+)?([eE][-+]?\d+)?"
NUMBERS = b"0 1 2 -1 -7 0.5 1e308 1e-320 NaN Infinity 65536 2000000000 4294967297".split()
NUMBERS += [b"9" * 30]
VALUES = [b"null", b"true", b"[]", b"{}", b'""', b'"x"', b"[[1]]", b"[" * 2000]
MOST_BYTES = 2**27  # of Python's and numpy's memory, for a file of a few thousand


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    xgboost = XGBClassifier(n_estimators=2, max_depth=2, enable_categorical=True, n_jobs=1)
    for suffix in ("json", "ubj"):
        xgboost.fit(X, y).save_model(folder / f"xgboost.{suffix}")
    shutil.copy(Path(__file__).parents[1] / "fixtures/old-releases/xgboost-1.6.2.bin", folder)
    small = {"num_leaves": 4, "min_data_per_group": 5, "min_child_samples": 5, "cat_smooth": 1}
    lightgbm = LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1, **small)
    lightgbm.fit(X, y).booster_.save_model(folder / "lightgbm.txt")
    catboost = CatBoostClassifier(2, 0.5, 2, cat_features=["town"], allow_writing_files=False)
    catboost.fit(X, y, verbose=False)
    for suffix in ("cbm", "json"):
        catboost.save_model(str(folder / f"catboost.{suffix}"), format=suffix)
    BoostingClassifier(n_estimators=2, max_leaves=4).fit(X, y).save(folder / "reference.json")
    return folder


def damaged(content, draw):
    """Mostly with one value replaced, since a file that no longer parses tests little."""

    def replaced(pattern, choices):
        start, end = draw.choice([each.span() for each in re.finditer(pattern, content, re.S)])
        return content[:start] + draw.choice(choices) + content[end:]

    at = draw.randrange(len(content))
    damage = [
        *[lambda: replaced(NUMBER, NUMBERS)] * 8,
        *[lambda: replaced(NUMBER + rb'|"\w*"|\[[^][]*\]', VALUES + NUMBERS[:2])] * 3,
        lambda: replaced(rb"[^\n,]*[\n,]", [b""]),
        lambda: content[:at] + content[at : at + 40] + content[at:],
        lambda: content[:at],
    ]
    if b"\0" in content:
        damage[2:11] = [lambda: replaced(rb".", [b"\0", b"\1", b"\x7f", b"\x80", b"\xff"])] * 9
    return draw.choice(damage)()


def outcome(path, whole):
    """Whatever is read must also be fit to audit, to compare and to predict with."""
    try:
        model = load_model(path)
    except InputError as error:
        return str(error)
    with suppress(InputError):
        assert boostbench.audit(model, X, y).status in ("pass", "fail", "unsupported")
    for rows in (None, X):
        with suppress(InputError):
            assert boostbench.diff(model, whole, rows).sentence
    return "read"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "n_cases"),
    [
        *[
            ("xgboost.json", 20),
            ("xgboost-1.6.2.bin", 20),
            ("xgboost.ubj", 20),
            ("lightgbm.txt", 60),
            ("reference.json", 60),
        ],
        *[("catboost.cbm", 2), ("catboost.json", 2)],  # each takes a process
    ],
)
def test_seeded_damage_gets_an_answer_or_a_refusal(name, n_cases, folder, tmp_path):
    content, whole, outcomes = (folder / name).read_bytes(), load_model(folder / name), set()
    for seed in range(int(os.environ.get("FUZZ_CASES", n_cases))):
        (path := tmp_path / f"{seed}-{name}").write_bytes(damaged(content, random.Random(seed)))
        found = outcome(path, whole)
        assert found == "read" or (path.name in found and "\n" not in found)
        outcomes.add(found == "read")
    assert len(outcomes) == 2 or n_cases < 10


def in_first_tree(**changes):
    def edit(text):
        stored = json.loads(text)
        stored["learner"]["gradient_booster"]["model"]["trees"][0] |= changes
        return json.dumps(stored)

    return edit


def swap(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text, count=1)


def shared_bitset(text, n=3000):
    """Each of many splits lists the same long set of categories."""
    rows = {
        "num_leaves": [n + 1],
        "left_child": [~at for at in range(n)],
        "right_child": [*range(1, n), ~n],
        "cat_boundaries": [0, n],
        "cat_threshold": [2**32 - 1] * n,
    }
    rows |= dict.fromkeys(("split_feature", "threshold", "split_gain", "internal_weight"), [0] * n)
    rows |= {"decision_type": [1] * n, "leaf_value": [0] * (n + 1)}
    tree = "".join(f"{name}={' '.join(map(str, row))}\n" for name, row in rows.items())
    return re.sub(r"(?s)Tree=0\n.*?\n\n", f"Tree=0\n{tree}\n", text, count=1)


OVERLAPPING = {"categories": [1] * 20_000, "categories_sizes": [20_000] * 2000}
OVERLAPPING |= {"categories_nodes": [0] * 2000, "categories_segments": [0] * 2000}


@pytest.mark.parametrize(
    ("name", "edit", "reason"),
    [
        ("xgboost.json", swap(r'"left_children":\[1,3', '"left_children":[1,0'), "form a tree"),
        ("xgboost.json", swap(r'"num_class":"0"', '"num_class":"2000000000"'), "has no tree"),
        ("xgboost.json", lambda text: text.replace('ure":"3"', 'ure":"2000000000"'), "features"),
        ("xgboost.json", swap(r'"attributes":', '"attributes":' + "[" * 200_000), "too deeply"),
        ("xgboost.json", in_first_tree(**OVERLAPPING), "categories"),
        ("lightgbm.txt", swap(r"left_child=\S+", "left_child=0"), "form a tree"),
        ("lightgbm.txt", swap(r"per_iteration=1", "per_iteration=2000000000"), "has no tree"),
        ("lightgbm.txt", swap(r"max_bin: 255", "max_bin: 2000000000"), "max_bins"),
        ("lightgbm.txt", shared_bitset, "categories"),
        ("reference.json", swap(r'"n_features":3', '"n_features":2000000000'), "feature"),
    ],
)
def test_a_small_file_cannot_ask_for_much_memory(name, edit, reason, folder, tmp_path):
    (tmp_path / name).write_text(edit((folder / name).read_text()))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=reason):
            load_model(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()


def test_a_file_too_large_for_the_memory_is_not_read(folder, monkeypatch):
    monkeypatch.setattr(saved, "free_memory_bytes", lambda: 1000)
    with pytest.raises(InputError, match="use a larger machine"):
        load_model(folder / "lightgbm.txt")


def test_a_pipe_that_never_ends_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "model.txt")
    with pytest.raises(InputError, match="is a pipe"):
        load_model(tmp_path / "model.txt")
