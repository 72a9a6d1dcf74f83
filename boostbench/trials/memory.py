"""The memory meter: how far resident memory rose, at its peak, while a block of code ran.

It sees native allocations, which Python's own tracing does not. A process that has already done
similar work holds memory for reuse and reads low, so metered trials get a fresh worker.
"""

import ctypes
import gc
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_CLEAR_REFS = Path("/proc/self/clear_refs")
_SAMPLING_SECONDS = 0.005
MIB = 2**20


@dataclass
class Reading:
    mib: float | None = None  # set when the block ends


@contextmanager
def peak_memory(*, children: bool = False) -> Iterator[Reading]:
    """Exact on Linux. Elsewhere, or with child processes, it samples and can miss a brief peak."""
    release_free_memory()
    is_exact = not children and os.access(_CLEAR_REFS, os.W_OK)
    with _high_water_mark() if is_exact else _sampled_peak(children) as reading:
        yield reading


def resident_bytes(process: psutil.Process, *, children: bool) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in [process, *(process.children(recursive=True) if children else [])]:
            with suppress(psutil.NoSuchProcess):
                total += member.memory_info().rss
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
def _sampled_peak(children: bool) -> Iterator[Reading]:
    reading, process, done = Reading(), psutil.Process(), threading.Event()
    start = peak = resident_bytes(process, children=children)

    def sample() -> None:
        nonlocal peak
        is_last = False
        while not is_last:
            is_last = done.wait(_SAMPLING_SECONDS)
            peak = max(peak, resident_bytes(process, children=children))

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield reading
    finally:
        done.set()
        sampler.join()
    reading.mib = (peak - start) / MIB
