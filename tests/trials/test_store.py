import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from boostbench.data import Split
from boostbench.errors import InputError
from boostbench.libraries import Spec, get_adapter
from boostbench.trials import Executor, Outcome, Runner, Store, executors
from boostbench.trials.executors import record_of
from boostbench.trials.serve import execute
from boostbench.trials.store import FILE_NAME, FORMAT_VERSION


class InProcess(Executor):
    def __init__(self, outcome_of=execute):
        self.outcome_of = outcome_of

    def run(self, trials):
        return (record_of(trial, self.outcome_of(trial)) for trial in trials)


def counts(folder, trials, executor=None, **options):
    with Store(folder) as store:
        runner = Runner(store, executor or InProcess(), **options)
        runner.run(trials)
    return runner.trials_run, runner.trials_reused


def sql(folder, script):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        database.executescript(script)


def test_a_success_is_reused_unless_it_is_measured_anew(trial, tmp_path):
    assert counts(tmp_path, [trial, trial]) == (1, 0)
    assert counts(tmp_path, [trial, replace(trial, seed=1)]) == (1, 1)
    assert counts(tmp_path, [trial], fresh=True) == (1, 0)


@pytest.mark.parametrize("status", ["failed", "timed_out", "skipped"])
def test_a_failure_is_kept_but_never_served(trial, tmp_path, status):
    counts(tmp_path, [trial], InProcess(lambda _: Outcome(status=status, reason="why")))
    assert counts(tmp_path, [trial]) == (1, 0)
    with Store(tmp_path) as store:
        assert [record.status for record in store.records()] == [status, "ok"]


def test_whatever_can_change_an_outcome_changes_the_key(trial):
    dataset, split = trial.dataset, trial.split
    X = dataset.X.copy()
    X[7, 1] += 1
    changes = [
        {},
        {"dataset": replace(dataset, X=X)},
        {"dataset": replace(dataset, y=1 - dataset.y)},
        {"dataset": replace(dataset, weights=np.arange(1.0, 201))},
        {"dataset": replace(dataset, groups=np.arange(200) // 2)},
        {"split": Split(split.name, split.train[::-1], split.test)},
        {"library": "lightgbm"},
        {"spec": Spec()},
        {"native": {"max_depth": 1}},
        {"native": {"max_depth": 1.0}},
        {"native": {"max_depth": np.inf}},
        {"native": {"max_depth": None}},
        *({name: 2} for name in ("threads", "seed", "repeat", "patience")),
        {"sparse": True},
        {"search_metric": "auc"},
        {"encoding": "codes"},
        {"device": "cuda"},
        {"collect": ("curve",)},
        {"options": {"metric": "auc"}},
    ]
    assert len({replace(trial, **change).key for change in changes}) == len(changes)
    assert replace(trial, dataset=replace(dataset, name="a copy")).key == trial.key


def test_another_version_of_a_library_is_never_served(trial, tmp_path, monkeypatch):
    counts(tmp_path, [trial])
    monkeypatch.setattr(type(get_adapter("constant")), "version", lambda _: "99.0")
    assert counts(tmp_path, [replace(trial)]) == (1, 0)


def test_another_machine_reuses_scores_but_no_times(trial, tmp_path, monkeypatch):
    counts(tmp_path, [trial, replace(trial, timed=True, seed=1)])
    monkeypatch.setattr(executors, "describe_machine", lambda: {"cpu": "another"})
    assert counts(tmp_path, [replace(trial), replace(trial, timed=True, seed=1)]) == (1, 1)


def test_a_store_of_format_1_still_reads(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "store-1.sqlite", tmp_path / FILE_NAME)
    with Store(tmp_path) as store:
        fitted, failed = store.records()
        assert store.find(fitted.key) == fitted
        assert store.find(failed.key) is None
        assert store.latest_run() == ("example", {"libraries": ["lightgbm"]})
    assert (fitted.trial["library"], fitted.n_trees, fitted.depth) == ("lightgbm", 2, 2)
    assert fitted.details["curve"]["auc"][-1] == fitted.metrics["auc"]
    assert failed.reason.startswith("unknown parameter")


def test_a_store_of_format_1_takes_predictions_and_keeps_its_records(trial, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "store-1.sqlite", tmp_path / FILE_NAME)
    trial = replace(trial, collect=("predictions",))
    assert (counts(tmp_path, [trial]), counts(tmp_path, [trial])) == ((1, 0), (0, 1))
    with Store(tmp_path) as store:
        assert [each.trial["library"] for each in store.records()][::2] == ["lightgbm", "constant"]
        np.testing.assert_array_equal(store.find(trial.key).predictions, execute(trial).predictions)


@pytest.mark.parametrize(("n_busy", "n_fits", "n_left"), [(3, 8, 0), (99, 7, 5)])
def test_a_disturbed_fit_is_timed_again_unless_the_machine_stays_busy(
    trial, n_busy, n_fits, n_left
):
    fits = []

    def timed(trial):
        fits.append(trial)
        return Outcome(fit_seconds=1.0, disturbed=len(fits) <= n_busy)

    with Store() as store:
        trials = [replace(trial, timed=True, repeat=n) for n in range(5)]
        records = Runner(store, InProcess(timed)).run(trials)
    assert (len(fits), sum(each.disturbed for each in records)) == (n_fits, n_left)


def test_a_stored_fit_that_is_timed_again_is_announced_and_counts_as_run(trial):
    trials = [replace(trial, timed=True, repeat=n) for n in range(2)]
    busy = InProcess(lambda trial: Outcome(fit_seconds=2.0, disturbed=trial.repeat == 0))
    quiet = InProcess(lambda trial: Outcome(fit_seconds=1.0))
    progress = Mock()
    with Store() as store:
        Runner(store, busy).run(trials)
        runner = Runner(store, quiet, progress)
        assert runner.run(trials).column("fit_seconds") == [1.0, 2.0]
    assert (runner.trials_run, runner.trials_reused) == (1, 1)
    assert progress.update.call_args.args[3].name.startswith("Timing again")


@pytest.mark.parametrize("name", ["store-1.sqlite", "release-f1a3deb/stores/tune/store.sqlite"])
def test_a_compacted_store_keeps_every_record_and_takes_more(trial, tmp_path, name):
    def contents():
        with Store(tmp_path) as store:
            return store.records(), store.latest_run()

    def compact():
        with Store(tmp_path) as store:
            store.compact()

    shutil.copy(Path(__file__).parents[1] / "fixtures" / name, tmp_path / FILE_NAME)
    for seed in range(2):
        before = contents()
        compact()
        assert contents() == before
        assert counts(tmp_path, [replace(trial, seed=each) for each in range(seed + 1)]) == (
            1,
            seed,
        )
    sql(tmp_path, "UPDATE archive SET records = substr(records, 1, 100)")
    with pytest.raises(InputError, match="cannot use the store"):
        compact()


def test_compacting_drops_predictions_so_their_trials_are_fitted_again(trial, tmp_path):
    trials = [replace(trial, collect=("predictions",), seed=seed) for seed in range(20)]
    counts(tmp_path, trials)
    size = (tmp_path / FILE_NAME).stat().st_size
    with Store(tmp_path) as store:
        store.compact()
    assert (tmp_path / FILE_NAME).stat().st_size < size / 3
    assert counts(tmp_path, trials) == (20, 0)


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    sql(tmp_path, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(InputError, match=f"store format {FORMAT_VERSION + 1}.*upgrade boostbench"):
        Store(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_a_damaged_record_is_an_error_that_names_the_store(trial, tmp_path):
    counts(tmp_path, [trial])
    sql(tmp_path, "UPDATE records SET record = substr(record, 1, 100)")
    with pytest.raises(InputError, match=f"cannot use the store .*{FILE_NAME}"):
        counts(tmp_path, [trial])


def test_another_kind_of_file_is_refused_and_left_alone(tmp_path):
    (path := tmp_path / FILE_NAME).write_text("my notes")
    with pytest.raises(InputError, match="not a database"):
        Store(tmp_path)
    with pytest.raises(InputError, match="cannot use the store"):
        Store(path)  # a file, where a folder is needed
    assert path.read_text() == "my notes"


def test_runs_that_share_a_new_folder_lose_nothing(trial, tmp_path):
    plans = [[replace(trial, seed=run, repeat=n) for n in range(15)] for run in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(counts, [tmp_path / "new"] * 3, plans)) == [(15, 0)] * 3
    assert counts(tmp_path / "new", [each for plan in plans for each in plan]) == (0, 45)


FILL_THE_DISK = """
import itertools, pathlib, resource, sys
from boostbench.errors import InputError
from boostbench.trials import Store

with Store(pathlib.Path(sys.argv[1])) as store:
    (record,) = store.records()
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
    try:
        for written in itertools.count(1):
            store.add(record)
    except InputError:
        print(written)
"""


def test_a_full_disk_is_an_error_and_leaves_the_store_whole(trial, tmp_path):
    counts(tmp_path, [trial])
    written = int(subprocess.check_output([sys.executable, "-c", FILL_THE_DISK, tmp_path]))
    with Store(tmp_path) as store:
        assert len(store.records()) == written > 1
    assert counts(tmp_path, [trial, replace(trial, seed=1)]) == (1, 1)
