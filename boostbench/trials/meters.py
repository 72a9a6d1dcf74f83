"""The meters: how far resident memory rose in a block of code, and how busy the machine was.

It sees native allocations, which Python's own tracing does not. A process that has already done
similar work holds memory for reuse and reads low, so metered trials get a fresh worker.
"""

import ctypes
import gc
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from boostbench.data.cgroups import cpu_quotas
from boostbench.libraries import gpu
from boostbench.trials.machine import available_cores

_CLEAR_REFS = Path("/proc/self/clear_refs")
_SAMPLING_SECONDS = 0.005
MIB = 2**20

# The system counts CPU time in hundredths of a second, so a shorter span shows only noise.
_TICK_SECONDS = 0.01
_LEAST_SECONDS = 0.1
_TOLERATED_CORES = 0.25


@dataclass
class Reading:
    mib: float | None = None  # set when the block ends


@contextmanager
def peak_memory(*, children: bool = False) -> Iterator[Reading]:
    """Exact on Linux. Elsewhere, or with child processes, it samples and can miss a brief peak."""
    release_free_memory()
    is_exact = not children and os.access(_CLEAR_REFS, os.W_OK)
    resident = partial(resident_bytes, psutil.Process(), children=children)
    with _high_water_mark() if is_exact else _sampled_peak(resident) as reading:
        yield reading


def peak_gpu_memory() -> AbstractContextManager[Reading]:
    """The driver keeps no peak, so it is sampled."""
    read = gpu.memory_reader()
    return _sampled_peak(read) if read else nullcontext(Reading())


def resident_bytes(process: psutil.Process, *, children: bool) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in [process, *(process.children(recursive=True) if children else [])]:
            with suppress(psutil.NoSuchProcess):
                total += member.memory_info().rss
    return total


def children_cpu_seconds() -> float:
    """Of this process's descendants, running or finished."""
    this = psutil.Process()
    total = sum(this.cpu_times()[2:4])
    for child in this.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def release_free_memory() -> None:
    """Pages that are free but still resident would be reused unseen."""
    gc.collect()
    if psutil.LINUX and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def _high_water_mark() -> Iterator[Reading]:
    reading = Reading()
    _CLEAR_REFS.write_text("5")  # resets the kernel's peak to the present
    start = _status_mib("VmRSS")
    yield reading
    reading.mib = max(_status_mib("VmHWM") - start, 0)


def _status_mib(name: str) -> float:
    (kib,) = re.findall(rf"{name}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(kib) / 1024


@contextmanager
def _sampled_peak(read_bytes: Callable[[], int]) -> Iterator[Reading]:
    reading, done = Reading(), threading.Event()
    start = peak = read_bytes()

    def sample() -> None:
        nonlocal peak
        is_last = False
        while not is_last:
            is_last = done.wait(_SAMPLING_SECONDS)
            peak = max(peak, read_bytes())

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield reading
    finally:
        done.set()
        sampler.join()
    reading.mib = (peak - start) / MIB


class LoadMeter:
    """Starts when made."""

    def __init__(self) -> None:
        self._others, self._started = _others_cpu_seconds(), time.perf_counter()

    def busy_cores(self) -> float | None:
        """The mean number of our cores that other processes took. None if too brief to tell.

        Under a quota, work outside the container counts only once the machine has too little left.
        """
        others, seconds = _others_cpu_seconds(), time.perf_counter() - self._started
        if seconds < _LEAST_SECONDS:
            return None
        # Each core's count is rounded to ticks. About two standard deviations of that are excused.
        rounding = _TICK_SECONDS * math.sqrt(2 * len(_usable_cores()))
        cores_left = min(
            cores - max(after - before - rounding, 0) / seconds
            for (_, before), (cores, after) in zip(self._others, others, strict=False)
        )
        return round(max(available_cores() - cores_left, 0.0), 2)


def is_disturbed(threads: int, busy_cores: float | None) -> bool:
    """Whether the threads outnumbered the cores that were left to them."""
    return (busy_cores or 0) > available_cores() - threads + _TOLERATED_CORES


def _usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(psutil.cpu_count()))


def _others_cpu_seconds() -> list[tuple[float, float]]:
    """For the machine and for each quota: its cores, and the time that others have taken of them.

    Time that a hypervisor gave to another machine (steal) counts as other work.
    """
    this, own = psutil.Process(), 0.0
    for process in [*this.children(recursive=True), this]:
        with suppress(psutil.NoSuchProcess):
            own += sum(process.cpu_times()[:4])  # its own, and its finished children's
    cores = psutil.cpu_times(percpu=True)
    ours = [cores[index] for index in _usable_cores() if index < len(cores)] or cores
    kinds = ("user", "nice", "system", "irq", "softirq", "steal")
    busy = sum(getattr(core, kind, 0) for core in ours for kind in kinds)
    quotas = [(share, 0 if used is None else used - own) for share, used in cpu_quotas()]
    return [(len(_usable_cores()), busy - own), *quotas]
