"""The same trials on a real Dask cluster: a scheduler and two worker processes, on loopback."""

import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from boostbench.data import folds
from boostbench.errors import InputError
from boostbench.libraries import Spec, get_adapter
from boostbench.trials import Limits, Outcome, cluster
from boostbench.trials.executors import record_of
from boostbench.trials.runner import poolable, ran_alike
from boostbench.trials.serve import execute
from boostbench.workflows.running import RunOptions

MANUAL = (Path(__file__).parents[2] / "docs" / "cluster.md").read_text(encoding="utf-8")


@pytest.fixture
def scheduler(require, faulty, tmp_path, eventually):
    """Its address. It follows `faulty`, so that the workers can import those trials."""
    require("dask")
    from distributed import Client

    with ExitStack() as stack:

        def start(what, *flags):
            (manuals,) = re.findall(rf"^\$ dask {what} .*?(--.*) &$", MANUAL, re.MULTILINE)
            assert "--dashboard-address 127.0.0.1:" in manuals
            command = [sys.executable, "-m", "dask", what, *manuals.split(), *flags]
            command += ["--scheduler-file", file]
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)

        file = tmp_path / "scheduler.json"
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--local-directory", tmp_path)
        eventually(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address


def test_a_cluster_gives_the_local_scores_though_a_worker_is_killed_midway(
    scheduler, trial, faulty, tmp_path, monkeypatch, eventually, have_ended
):
    from distributed import Client

    sent, scatter = [], Client.scatter
    monkeypatch.setattr(Client, "scatter", lambda *a, **k: sent.append(a[2]) or scatter(*a, **k))
    fit = replace(trial, library="lightgbm", spec=Spec(n_estimators=10, subsample=0.8))
    fits = [replace(fit, split=split) for split in folds(trial.dataset, 8, seed=0)]
    note = tmp_path / "pids"

    def kill_the_dask_worker():
        eventually(note.exists)
        psutil.Process(int(note.read_text().split()[0])).parent().kill()

    with (
        RunOptions(out=tmp_path, scheduler=scheduler).runner() as runner,
        ThreadPoolExecutor() as pool,
    ):
        timed, crashed = runner.run([replace(trial, timed=True), faulty("crash")])
        killing = pool.submit(kill_the_dask_worker)
        records = runner.run([*fits[:4], faulty("hang_once", note=str(note)), *fits[4:]])
        killing.result()
        (alone,) = runner.run([replace(trial, timed=True, repeat=1)])
        assert runner.width == 1
        with monkeypatch.context() as patch:
            patch.setattr(type(get_adapter("constant")), "version", lambda _: "99.0")
            (mismatched,) = runner.run([replace(trial, seed=1)])

    retried = records.pop(4)
    assert retried.status == "ok"
    assert [record.metrics for record in records] == [execute(each).metrics for each in fits]
    assert len(sent) == len({address for (address,) in sent}) == 2
    assert crashed.reason == "the worker crashed (SIGSEGV)"
    assert "this machine has 99.0" in mismatched.reason
    eventually(lambda: have_ended([*note.read_text().split(), retried.details["pid"]]))

    # The two workers shared a machine, until one was left.
    assert timed.fit_seconds is None
    assert alone.fit_seconds > 0
    assert "shared their machine" in runner.warnings[0]
    with RunOptions(out=tmp_path).runner() as local:
        local.run([*fits, replace(trial, timed=True, repeat=1)])
    assert (local.trials_run, local.trials_reused) == (1, 8)


def test_a_worker_that_pauses_or_is_stuck_hangs_no_run(scheduler, trial, monkeypatch, eventually):
    from distributed import Client
    from distributed.core import Status

    def set_status(status, dask_worker):
        dask_worker.status = status

    with Client(scheduler, set_as_default=False) as client:
        addresses = client.nthreads()
        limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
        assert not any(limits.values())
        listening = [
            connection.laddr.ip
            for process in psutil.Process().children()
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        assert set(listening) == {"127.0.0.1"}

        # The worst moment: it pauses once it holds the table, and never starts the trial.
        def pause_and_submit(self, *arguments, workers, **named):
            if not paused:
                paused.extend(workers)
                client.run(set_status, Status.paused, workers=workers)
            return submit(self, *arguments, workers=workers, **named)

        paused, submit = [], Client.submit
        monkeypatch.setattr(Client, "submit", pause_and_submit)
        with cluster.DaskExecutor(scheduler) as executor:
            assert [record.status for record in executor.run([trial])] == ["ok"]

        client.run(set_status, Status.paused)
        with cluster.DaskExecutor(scheduler, Limits(seconds=0.1)) as executor:
            with pytest.raises(InputError, match=r"paused for lack of memory.*--memory-limit 0"):
                list(executor.run([trial]))

            client.run(set_status, Status.running)
            held = [client.submit(time.sleep, 600, workers=[a], pure=False) for a in addresses]
            eventually(lambda: len(client.call_stack()) == len(held))
            monkeypatch.setattr(cluster, "_GRACE_SECONDS", 0.3)
            with pytest.raises(InputError, match="no Dask worker answers in time"):
                list(executor.run([trial]))


def test_times_from_unlike_machines_are_never_pooled(trial):
    def record(repeat, **place):
        made = record_of(replace(trial, repeat=repeat), Outcome(fit_seconds=1, metrics={"auc": 1}))
        return replace(made, environment=made.environment | {"shared": False} | place)

    records = [record(0, cpu="fast"), record(1, host="a"), record(2, host="b")]
    pooled, warnings = poolable(records)
    assert [each.fit_seconds for each in pooled] == [None, 1, 1]
    assert [each.metrics for each in pooled] == [{"auc": 1}] * 3
    assert warnings == [
        "The times and memory of 1 of 3 trials are left out: they ran on another kind of machine "
        "than the rest."
    ]
    assert (ran_alike(records), ran_alike(records[1:])) == (False, True)


@pytest.mark.requires("dask")
def test_an_address_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unused.getsockname()[1]}", "nonsense://"):
            with pytest.raises(InputError, match="no Dask scheduler answers at"):
                cluster.DaskExecutor(address)
