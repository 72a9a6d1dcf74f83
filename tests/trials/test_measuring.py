import os
import subprocess
import sys
import time
from dataclasses import replace

import numba
import numpy as np
import psutil
import pytest

from boostbench.data import Split, encode, generate
from boostbench.libraries import Spec
from boostbench.trials import meters
from boostbench.trials.executors import LocalExecutor
from boostbench.trials.fit import Fit
from boostbench.trials.machine import available_cores
from boostbench.trials.meters import MIB, peak_memory
from boostbench.trials.serve import execute, spooled
from boostbench.workflows.running import RunOptions

on_linux = pytest.mark.skipif(not psutil.LINUX, reason="the exact meter needs Linux")


NATIVE_ALLOCATION = """
import ctypes
from boostbench.trials.meters import MIB, peak_memory

def touch(size):  # allocate, write and free, all out of Python's sight
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    block = ctypes.c_void_p(libc.malloc(ctypes.c_size_t(size)))
    ctypes.memset(block, 1, size)
    libc.free(block)

touch(200 * MIB)  # an earlier, higher peak must not count
with peak_memory() as reading:
    touch(100 * MIB)
print(reading.mib)
"""


@on_linux
def test_the_meter_reads_a_native_allocation_of_100_mib_within_2_percent():
    # In a new process, as for a fit: this one holds the threads and the heap of earlier tests.
    mib = float(subprocess.check_output([sys.executable, "-c", NATIVE_ALLOCATION]))
    assert mib == pytest.approx(100, rel=0.02)


def test_the_sampling_meter_counts_child_processes():
    script = "input(); held = b'1' * (100 * 2**20); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", f"print(flush=True); {script}"], **pipes) as child:
        child.stdout.readline()
        with peak_memory(children=True) as reading:
            child.stdin.write(b"\n")
            child.stdout.readline()
        child.kill()
    assert reading.mib == pytest.approx(100, rel=0.05)


def test_only_a_timed_trial_reports_times(trial):
    plain = replace(trial, library="sklearn-hist", spec=Spec(n_estimators=2))
    untimed, timed = execute(plain), execute(replace(plain, timed=True, collect=("latency",)))
    assert (untimed.fit_seconds, untimed.predict_seconds, untimed.fit_memory_mib) == (None,) * 3
    assert min(timed.fit_seconds, timed.fit_cpu_seconds, timed.predict_seconds) > 0
    assert timed.metrics == untimed.metrics
    latency = timed.details["latency"]
    assert 0 < latency["median_microseconds"] <= latency["p99_microseconds"]
    assert latency["batch_rows"] == 50


def test_compiling_on_the_clock_is_noticed(trial, monkeypatch):
    timed, run = replace(trial, library="reference", spec=Spec(n_estimators=2), timed=True), Fit.run
    assert "compiled" not in execute(timed).details
    monkeypatch.setattr(Fit, "run", lambda fit: (numba.njit(lambda: 1)(), run(fit)))
    assert execute(timed).details["compiled"]


def test_a_fit_that_compiled_is_measured_again(faulty, tmp_path):
    with LocalExecutor() as executor:
        (record,) = executor.run([faulty("compile_once", note=str(tmp_path / "note"))])
    assert (record.fit_seconds, record.details) == (1, {})


def test_load_is_the_cpu_time_of_others_not_our_own(monkeypatch):
    """On a pretended machine where only this process and one steady neighbour run."""

    def cpu_times(percpu):
        ours = sum(psutil.Process().cpu_times()[:4]) + sum(
            sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True)
        )
        return [type("Core", (), {"user": ours, "steal": 0.5 * time.perf_counter()})]

    monkeypatch.setattr(psutil, "cpu_times", cpu_times)
    monkeypatch.setattr(meters, "cpu_quotas", list)
    monkeypatch.setattr(meters, "available_cores", lambda: 1)
    monkeypatch.setattr(meters, "_usable_cores", lambda: [0])
    meter, until = meters.LoadMeter(), time.process_time() + 0.4
    while time.process_time() < until:
        pass
    assert meter.busy_cores() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("threads", "busy_cores", "expected"),
    [(4, 0.1, False), (4, 0.6, True), (2, 1.9, False), (2, 2.5, True), (5, None, True)],
)
def test_a_fit_is_disturbed_when_its_threads_lack_cores(monkeypatch, threads, busy_cores, expected):
    monkeypatch.setattr(meters, "available_cores", lambda: 4)
    assert meters.is_disturbed(threads, busy_cores) is expected


@on_linux
def test_the_default_threads_respect_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    available_cores.cache_clear()
    try:
        assert RunOptions().n_threads == 1
    finally:
        os.sched_setaffinity(0, allowed)
        available_cores.cache_clear()


@on_linux
def test_a_large_table_costs_a_worker_one_copy():
    dataset = generate(200_000, 100)
    on_disk = spooled(dataset)
    rows = np.random.default_rng(0).permutation(dataset.n_rows)
    split = Split("shuffled", rows[:150_000], rows[150_000:])
    with peak_memory() as reading:
        parts = encode(on_disk, split)

    assert isinstance(on_disk.X, np.memmap)
    assert reading.mib < 1.5 * dataset.X.nbytes / MIB
    for part, expected in zip(parts, encode(dataset, split), strict=True):
        assert type(part.X) is np.ndarray
        np.testing.assert_array_equal(part.X, expected.X)
