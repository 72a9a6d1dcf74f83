"""The limits that Linux's control groups, of version 1 or 2, put on this process.

Containers, systemd and batch schedulers all set their limits so. A limit may stand on the process's
own group or on any group above it, and holds for all the processes under that group together.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path("/")
# For each version: the limit, the use, and the prefix of the statistics that count subgroups too.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


class MemoryLimit(NamedTuple):
    total_bytes: int
    free_bytes: int


class CpuQuota(NamedTuple):
    cores: float
    used_seconds: float | None  # by the whole group so far, if it keeps count


def memory_limits() -> Iterator[MemoryLimit]:
    """Cached files count as free, since the kernel gives them up before it kills."""
    for folder in _folders("memory").values():
        stats = _statistics(folder / "memory.stat")
        for limit_file, use_file, prefix in _MEMORY_FILES:
            if limit := _numbers(folder / limit_file):
                # Version 1 also tells of limits on groups above those that a container can see.
                total = min(limit[0], stats.get("hierarchical_memory_limit", limit[0]))
                cached = sum(stats.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                used = max(sum(_numbers(folder / use_file)) - cached, 0)
                yield MemoryLimit(total, max(total - used, 0))


def cpu_quotas() -> Iterator[CpuQuota]:
    accounts = _folders("cpuacct")
    for group, folder in _folders("cpu").items():
        if quota := _numbers(folder / "cpu.max"):
            microseconds = _statistics(folder / "cpu.stat").get("usage_usec")
            used = None if microseconds is None else microseconds / 1e6
        else:
            quota = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
            nanoseconds = _numbers(accounts[group] / "cpuacct.usage") if group in accounts else []
            used = nanoseconds[0] / 1e9 if nanoseconds else None
        if len(quota) == 2 and quota[0] > 0:  # version 1 writes -1 for no quota
            yield CpuQuota(quota[0] / quota[1], used)


def _folders(controller: str) -> dict[Path, Path]:
    """This process's group and each above it that is in sight, with the folder of each."""
    groups = {
        name: Path(group)
        for _, names, group in (line.split(":", 2) for line in _lines(ROOT / "proc/self/cgroup"))
        for name in names.split(",")
    }
    is_version_1 = controller in groups
    if (group := groups.get(controller if is_version_1 else "")) is None:
        return {}
    for line in _lines(ROOT / "proc/self/mountinfo"):
        _, _, _, top, mount_point, *_, kind, _, options = line.split(" ")
        holds_it = kind == "cgroup" and controller in options.split(",")
        if (holds_it if is_version_1 else kind == "cgroup2") and group.is_relative_to(top):
            folder = ROOT / mount_point.lstrip("/")
            in_sight = (each for each in (group, *group.parents) if each.is_relative_to(top))
            return {each: folder / each.relative_to(top) for each in in_sight}
    return {}


def _lines(path: Path) -> list[str]:
    with suppress(OSError):  # not Linux, or the group has no such controller
        return path.read_text(errors="replace").splitlines()
    return []


def _numbers(path: Path) -> list[int]:
    """None at all where the file is absent, or says "max"."""
    with suppress(ValueError):
        return [int(word) for line in _lines(path) for word in line.split()]
    return []


def _statistics(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, _lines(path))}
