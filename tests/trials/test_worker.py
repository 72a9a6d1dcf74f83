"""A trial that goes wrong becomes a record with its reason, and the run goes on."""

import pickle
import subprocess
import sys
from dataclasses import replace

import pytest

from boostbench.trials import Limits, LocalExecutor, Runner, Store
from boostbench.trials.executors import SideBySide


def run(trials, limits=None):
    with Store() as store, LocalExecutor(limits) as executor:
        records = Runner(store, executor).run(trials)
        assert store.records() == records
    return records


def test_the_run_goes_on_after_every_kind_of_failure(faulty):
    reasons = {
        "raise_an_error": "ValueError: first line",
        "ask_for_too_much": "out of memory: Unable to allocate",
        "crash": "the worker crashed (SIGSEGV)",
        "exit_early": "the worker exited with status 3",
        "be_killed": "the worker was killed (SIGKILL), most likely for lack of memory",
        "outgrow_the_limit": "out of memory: it needed over 400 MiB",
    }
    *failures, last = run([*map(faulty, reasons), faulty("succeed")], Limits(memory_mib=400))

    for record, reason in zip(failures, reasons.values(), strict=True):
        assert record.status == "failed"
        assert record.reason.startswith(reason)
    assert "second line" in failures[0].details["log"]
    assert "in crash" in failures[2].details["log"]
    assert last.status == "ok"


def test_a_hang_is_ended_with_its_children(faulty, tmp_path, eventually, have_ended):
    note = tmp_path / "pids"
    with LocalExecutor() as executor:
        list(executor.run([faulty("succeed")]))  # so that starting takes none of the second
        executor.limits = Limits(seconds=1)
        (hung,) = executor.run([faulty("hang", note=str(note))])
        executor.limits = Limits()
        (after,) = executor.run([faulty("succeed")])
    assert (hung.status, hung.reason) == ("timed_out", "no result after 1 s")
    assert after.status == "ok"
    eventually(lambda: have_ended(note.read_text().split()))


def test_a_worker_is_reused_unless_memory_is_measured_or_threads_change(faulty, have_ended):
    first = faulty("succeed")
    changes = [{}, {"repeat": 1}, {"metered": True, "repeat": 2}, {"threads": 2}]
    details = [record.details for record in run([replace(first, **each) for each in changes])]
    pids = [each["pid"] for each in details]
    assert pids[0] == pids[1]
    assert len(set(pids)) == 3
    assert [each["threads"] for each in details] == ["1", "1", "1", "2"]
    assert have_ended(pids)


def test_a_killed_run_leaves_no_process_and_no_file(faulty, tmp_path, eventually, have_ended):
    note, scratch = tmp_path / "pids", tmp_path / "scratch"
    scratch.mkdir()
    script = (
        f"import os, pickle, sys; os.environ['TMPDIR'] = {str(scratch)!r}\n"
        "from boostbench.trials import LocalExecutor\n"
        "list(LocalExecutor().run([pickle.load(sys.stdin.buffer)]))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as parent:
        pickle.dump(faulty("hang", note=str(note)), parent.stdin)
        parent.stdin.flush()
        eventually(note.exists)
        parent.kill()
    eventually(lambda: have_ended(note.read_text().split()))
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("field", [{"encoding": "onehot"}, {"collect": ("curves",)}])
def test_a_misspelt_choice_is_refused_before_any_work(trial, field):
    with pytest.raises(ValueError, match="did you mean"):
        replace(trial, **field)


def test_side_by_side_only_what_measures_nothing_shares_the_machine(faulty, tmp_path, monkeypatch):
    monkeypatch.setattr("boostbench.trials.executors.available_cores", lambda: 2)
    meeting = faulty("meet", folder=str(tmp_path))
    timed = replace(faulty("succeed"), timed=True)
    with SideBySide(Limits(seconds=120), threads=1) as executor:
        records = list(executor.run([timed, meeting, replace(meeting, repeat=1)]))

    assert [record.status for record in records] == ["ok"] * 3
    assert records[-1].key == timed.key


def test_an_interrupt_ends_all_that_run_side_by_side(
    faulty, tmp_path, monkeypatch, eventually, have_ended
):
    monkeypatch.setattr("boostbench.trials.executors.available_cores", lambda: 2)
    note = tmp_path / "pids"

    def interrupted():
        with SideBySide(Limits(), threads=1) as executor:
            next(executor.run([faulty("hang", note=str(note)), faulty("succeed")]))
            eventually(note.exists)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    eventually(lambda: have_ended(note.read_text().split()))
