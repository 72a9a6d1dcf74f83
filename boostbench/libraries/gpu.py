"""The GPU that `--device cuda` uses: the first that CUDA sees. CUDA_VISIBLE_DEVICES chooses it.

CuPy moves arrays and synchronises. It shares the device's primary context with the libraries, so
it waits for their work too. NVML names the GPU and reads its memory.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from boostbench.libraries.adapter import UnsupportedError


@cache
def _handle() -> Any:
    try:
        import cupy
        import pynvml
    except ImportError as error:
        raise UnsupportedError(
            "no GPU can be used without CuPy and NVML; on a machine with an NVIDIA GPU, run: "
            "pip install 'boostbench[cuda]'"
        ) from error
    try:
        pynvml.nvmlInit()
        # NVML numbers the devices in another order than CUDA, and ignores CUDA_VISIBLE_DEVICES.
        return pynvml.nvmlDeviceGetHandleByPciBusId(cupy.cuda.Device(0).pci_bus_id)
    except (pynvml.NVMLError, cupy.cuda.runtime.CUDARuntimeError) as error:
        raise UnsupportedError(
            f"no GPU was found ({error}); check that nvidia-smi lists one, and that "
            "CUDA_VISIBLE_DEVICES does not hide it"
        ) from error


@cache
def describe_gpu() -> str | None:
    """Its model and its driver, or None if there is none. This makes no context on it."""
    with suppress(UnsupportedError):
        handle = _handle()
        import pynvml

        return f"{pynvml.nvmlDeviceGetName(handle)}, driver {pynvml.nvmlSystemGetDriverVersion()}"
    return None


def synchronise() -> None:
    """Wait until the GPU is idle. The first call makes the context, or raises UnsupportedError."""
    _handle()
    import cupy

    cupy.cuda.Device(0).synchronize()


def to_gpu(values: np.ndarray) -> Any:
    """`cupy.asarray` would first copy them into pinned memory, which counts as the fit's."""
    import cupy

    copied = cupy.empty(values.shape, values.dtype)
    copied.set(values)
    return copied


def memory_reader() -> Callable[[], int] | None:
    """A function that gives the bytes in use. None if the driver tells none, as under MIG.

    They are this process's own, where NVML lists it. In a container it may list the host's process
    ids, and on Windows no amounts; then they are the whole GPU's.
    """
    import pynvml

    def own() -> int:
        processes = pynvml.nvmlDeviceGetComputeRunningProcesses(_handle())
        return sum(each.usedGpuMemory or 0 for each in processes if each.pid == os.getpid())

    def everyones() -> int:
        return pynvml.nvmlDeviceGetMemoryInfo(_handle()).used

    for read in own, everyones:
        with suppress(pynvml.NVMLError):
            if read():  # the context alone takes some
                return read
    return None
