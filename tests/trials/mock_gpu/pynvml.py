"""Stands in for NVML. MOCK_GPU is the GPU's name; without it there is no driver."""

import os
from types import SimpleNamespace

import cupy

OTHERS_BYTES = 2**30


class NVMLError(Exception):
    pass


def nvmlInit():
    if not os.environ.get("MOCK_GPU"):
        raise NVMLError("NVML Shared Library Not Found")


def nvmlDeviceGetHandleByPciBusId(bus):
    return {cupy.cuda.Device(0).pci_bus_id: "handle"}[bus]


def nvmlDeviceGetName(handle):
    return os.environ["MOCK_GPU"]


def nvmlSystemGetDriverVersion():
    return os.environ.get("MOCK_DRIVER", "1.0")


def nvmlDeviceGetComputeRunningProcesses(handle):
    own = SimpleNamespace(pid=os.getpid(), usedGpuMemory=cupy.GPU.used)
    return [SimpleNamespace(pid=0, usedGpuMemory=OTHERS_BYTES), own]


def nvmlDeviceGetMemoryInfo(handle):
    return SimpleNamespace(used=OTHERS_BYTES + cupy.GPU.used)
