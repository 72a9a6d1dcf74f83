"""How busy the machine was with other work while something was timed."""

import os
import time
from contextlib import suppress

import psutil

from boostbench.trials.machine import available_cores

# The system counts CPU time in hundredths of a second, so a shorter span shows only noise.
_LEAST_SECONDS = 0.1
_TOLERATED_CORES = 0.25


class LoadMeter:
    """Starts when made."""

    def __init__(self) -> None:
        self._started, self._others = time.perf_counter(), _others_cpu_seconds()

    def busy_cores(self) -> float | None:
        """The mean number of our cores that other processes took. None if too brief to tell."""
        seconds = time.perf_counter() - self._started
        if seconds < _LEAST_SECONDS:
            return None
        return round(max(_others_cpu_seconds() - self._others, 0) / seconds, 2)


def is_disturbed(threads: int, busy_cores: float | None) -> bool:
    """Whether the threads outnumbered the cores that were left to them."""
    spare = len(_usable_cores()) - threads
    return threads > available_cores() or (busy_cores or 0) > spare + _TOLERATED_CORES


def _usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(psutil.cpu_count()))


def _others_cpu_seconds() -> float:
    """Time that a hypervisor gave to another machine (steal) counts as other work."""
    cores = psutil.cpu_times(percpu=True)
    ours = [cores[index] for index in _usable_cores() if index < len(cores)] or cores
    kinds = ("user", "nice", "system", "irq", "softirq", "steal")
    busy = sum(getattr(core, kind, 0) for core in ours for kind in kinds)
    this = psutil.Process()
    for process in [this, *this.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            busy -= sum(process.cpu_times()[:4])  # its own, and its finished children's
    return busy
