"""A stored result is reused exactly when it would come out the same."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import boostbench
from boostbench.analysis.results import Scheme, summarise
from boostbench.data import load_dataset, plan_splits
from boostbench.libraries.digest import code_digest
from boostbench.trials import Store, executors

ROOT = Path(__file__).parents[2]
# A change to a file → the libraries whose stored fits it should throw away.
EDITS = {
    ("libraries/sklearn/cart.py", "-2e30", "2e30"): ["sklearn-gb"],
    ("libraries/r_gbm/r_gbm.R", "library(", "require("): ["r-gbm"],
    ("libraries/r_gbm/session.py", "SCRIPT = ", "SCRIPT = OTHER = "): ["r-gbm"],
    ("libraries/xgboost/importer.py", "2**31 - 1", "2**31"): ["xgboost"],
    ("trials/rounds.py", "0.06", "0.07"): ["sklearn-gb", "r-gbm", "xgboost"],
    ("data/encoding.py", "absent=-1", "absent=-2"): ["sklearn-gb", "r-gbm", "xgboost"],
    ("trials/evaluate.py", '"""The one way', '# A comment.\n"""The only way'): [],
    ("trials/cluster.py", "_MOST_ATTEMPTS = 3", "_MOST_ATTEMPTS = 4"): [],
    ("data/reading/cells.py", "_GLANCE = ", "_GLANCE = 1 + "): [],
}
CHANGED_DIGESTS = """
import ast, pathlib, sys
from boostbench.libraries import digest, registry

def digests():
    for each in (digest.code_digest, digest._parsed, digest._code):
        each.cache_clear()
    start = "boostbench.trials.evaluate"
    return {name: digest.code_digest(start, *registry.modules_of(name)) for name in sys.argv[2:]}

before = digests()
for name, old, new in ast.literal_eval(sys.argv[1]):
    text = (path := pathlib.Path("boostbench", name)).read_text()
    assert old in text, name
    path.write_text(text.replace(old, new))
    print(*(library for library, found in digests().items() if found != before[library]))
    path.write_text(text)
"""


def test_only_a_change_of_behaviour_on_its_path_changes_a_trials_digest(tmp_path):
    skipped = shutil.ignore_patterns("__pycache__", "*.parquet")
    shutil.copytree(ROOT / "boostbench", tmp_path / "boostbench", ignore=skipped)
    command = [
        sys.executable,
        "-c",
        CHANGED_DIGESTS,
        repr([*EDITS]),
        "sklearn-gb",
        "r-gbm",
        "xgboost",
    ]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert [line.split() for line in printed.splitlines()] == list(EDITS.values())


def test_a_users_file_counts_with_those_that_it_imports(tmp_path):
    def digest(folder, helper, unused):
        (folder := tmp_path / folder).mkdir()
        for name, code in {
            "mine": "from helper import x",
            "helper": helper,
            "other": unused,
        }.items():
            (folder / f"{name}.py").write_text(code)
        return code_digest(str(folder / "mine.py"))

    assert (
        digest("a", "x = 1", "") == digest("b", "x = 1  # one", "y = 2") != digest("c", "x = 2", "")
    )


@pytest.fixture
def compare(tmp_path):
    def run(**flags):
        flags = {"libraries": "lightgbm", "folds": 2, "baselines": False, "threads": 1} | flags
        return boostbench.compare("wine", out=tmp_path, progress=False, **flags)

    return run


def test_another_metric_needs_no_refit_and_the_stored_table_gives_the_result(compare, tmp_path):
    first, second = compare(audit=False), compare(audit=False, metric="accuracy")
    assert (second.trials_run, second.results[0].score) == (0, first.results[0].metrics["accuracy"])
    dataset = load_dataset("wine")
    scheme = Scheme(dataset, plan_splits(dataset, 2, 0), "accuracy")
    with Store(tmp_path) as store:
        rows = store.results().by("case", "entrant")["matched", "lightgbm"]
    assert summarise(rows, scheme) == second.results[0]


def test_fresh_repeats_searches_and_audits_and_another_machine_only_the_timed_fits(
    compare, monkeypatch
):
    tuned = {"contest": "tuned", "trials": 1}
    first, again = compare(**tuned), compare(**tuned, fresh=True)
    assert (again.trials_run, again.trials_reused) == (first.trials_run, 0) == (11, 0)
    machine = executors.describe_machine() | {"cpu": "another"}
    monkeypatch.setattr(executors, "describe_machine", lambda: machine)
    elsewhere = compare(**tuned)
    assert (elsewhere.trials_run, elsewhere.results[0].score) == (2, first.results[0].score)
    assert elsewhere.results[0].search["seconds"] is None
    assert compare(**tuned, budget=1e4).trials_run == 6
