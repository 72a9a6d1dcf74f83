"""How busy the machine was with other work while something was timed."""

import math
import os
import time
from contextlib import suppress

import psutil

from boostbench.data.cgroups import cpu_quotas
from boostbench.trials.machine import available_cores

# The system counts CPU time in hundredths of a second, so a shorter span shows only noise.
_TICK_SECONDS = 0.01
_LEAST_SECONDS = 0.1
_TOLERATED_CORES = 0.25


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
