"""The machine and the software that a measurement belongs to."""

import hashlib
import platform
import socket
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from boostbench.data.cgroups import cpu_quotas
from boostbench.data.limits import memory_bytes


@cache
def available_cores() -> int:
    """The cores that this process may use, after affinity and a container's quota.

    A quota of 1.5 cores gives one, since two threads would be stopped for a quarter of the time.
    """
    from joblib import cpu_count

    return max(int(min([cpu_count(), *(quota.cores for quota in cpu_quotas())])), 1)


@cache
def describe_machine() -> dict[str, Any]:
    """Timings are reused only where all of this is the same. The host's name is not given away."""
    return {
        "host": hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8],
        "cpu": _cpu_model(),
        "cores": available_cores(),
        "memory_gib": round(memory_bytes() / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "packages": {"boostbench": metadata.version("boostbench"), **package_versions()},
    }


@cache
def package_versions() -> dict[str, str]:
    """Those that every trial computes with."""
    return {name: metadata.version(name) for name in ("numba", "numpy", "scikit-learn", "scipy")}


def _cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
