"""Limits from control groups, on folders that are laid out as Linux lays out its own."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from boostbench.data import cgroups
from boostbench.data.limits import check_size, free_memory_bytes, memory_bytes
from boostbench.errors import InputError
from boostbench.trials import Limits, machine, meters
from boostbench.trials.executors import LocalExecutor

MIB = 2**20
V2 = {
    "proc/self/cgroup": "0::/pods/job/step\n",
    "proc/self/mountinfo": "1 0 8:1 / / rw - ext4 /dev/sda rw\n"
    "2 1 0:2 / /cg rw shared:4 - cgroup2 cgroup2 rw\n",
    "cg/pods/job/step/memory.max": "max\n",
    "cg/pods/job/step/cpu.max": "max 100000\n",
    "cg/pods/job/memory.max": 400 * MIB,
    "cg/pods/job/memory.current": 100 * MIB,
    "cg/pods/memory.max": 500 * MIB,
    "cg/pods/memory.current": 450 * MIB,
    "cg/pods/memory.stat": f"active_file {20 * MIB}\ninactive_file {30 * MIB}\n",
    "cg/pods/cpu.max": "250000 100000\n",
    "cg/pods/cpu.stat": "usage_usec 3000000\n",
}
# As in Docker, where the container's own group is the top of each mount.
V1 = {
    "proc/self/cgroup": "4:memory:/docker/a/step\n2:cpu,cpuacct:/docker/a/step\n0::/\n",
    "proc/self/mountinfo": "2 1 0:2 / /cg/unified rw - cgroup2 cgroup2 rw\n"
    "3 1 0:3 /docker/a /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
    "4 1 0:4 /docker/a /cg/memory ro - cgroup cgroup rw,memory\n",
    "cg/memory/step/memory.limit_in_bytes": 2**63 - 4096,
    "cg/memory/memory.limit_in_bytes": 900 * MIB,
    "cg/memory/memory.usage_in_bytes": 350 * MIB,
    "cg/memory/memory.stat": f"hierarchical_memory_limit {400 * MIB}\n"
    f"inactive_file 0\ntotal_inactive_file {50 * MIB}\n",
    "cg/cpu,cpuacct/step/cpu.cfs_quota_us": -1,
    "cg/cpu,cpuacct/step/cpu.cfs_period_us": 100_000,
    "cg/cpu,cpuacct/cpu.cfs_quota_us": 125_000,
    "cg/cpu,cpuacct/cpu.cfs_period_us": 50_000,
    "cg/cpu,cpuacct/cpuacct.usage": 3 * 10**9,
}


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    """On a machine of 16 cores."""
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setattr(meters, "_usable_cores", lambda: list(range(16)))
    monkeypatch.setattr(meters, "available_cores", machine.available_cores.__wrapped__)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content))

    return write


@pytest.mark.parametrize("files", [V1, V2], ids=["version 1", "version 2"])
def test_the_tightest_limit_of_any_level_holds(lay_out, files):
    lay_out(files)
    assert (memory_bytes(), free_memory_bytes()) == (400 * MIB, 100 * MIB)
    assert list(cgroups.cpu_quotas()) == [(2.5, 3)]
    assert meters.available_cores() == 2
    with pytest.raises(InputError, match=r"this machine has 0\.4"):
        check_size(1_000_000, 20)


def test_without_groups_the_machine_is_the_limit(lay_out):
    assert (memory_bytes(), meters.available_cores()) == (psutil.virtual_memory().total, 16)


def test_a_trial_is_ended_at_its_groups_limit(lay_out, faulty):
    machine.describe_machine()  # which is kept, so it must not see these folders
    lay_out(V2 | {"cg/pods/memory.current": 549 * MIB})
    with LocalExecutor(Limits(seconds=30)) as executor:
        (record,) = executor.run([faulty("outgrow_the_limit")])
    assert record.reason.startswith("out of memory")


@pytest.fixture
def busy_cores(monkeypatch):
    """What the meter reads over a span in which these things happen, and we take no time."""
    now = SimpleNamespace(clock=0, cores=np.zeros(16))
    idle = SimpleNamespace(children=lambda recursive: [], cpu_times=lambda: [0] * 4)
    monkeypatch.setattr(meters, "time", SimpleNamespace(perf_counter=lambda: now.clock))
    monkeypatch.setattr(psutil, "Process", lambda: idle)
    monkeypatch.setattr(
        psutil,
        "cpu_times",
        lambda percpu: [SimpleNamespace(user=each) for each in now.cores.tolist()],
    )

    def over(seconds, on_each_core, meanwhile=lambda: None):
        meter = meters.LoadMeter()
        now.clock += seconds
        now.cores += on_each_core
        meanwhile()
        return meter.busy_cores()

    return over


@pytest.mark.parametrize(
    ("in_container", "on_machine", "expected"), [(0, 10, False), (1.5, 1.5, True), (0, 15, True)]
)
def test_under_a_quota_a_fit_is_disturbed_by_what_takes_its_cores(
    lay_out, busy_cores, in_container, on_machine, expected
):
    lay_out(V2)
    used = {"cg/pods/cpu.stat": f"usage_usec {(3 + in_container) * 1e6:.0f}"}
    assert meters.is_disturbed(2, busy_cores(1, on_machine / 16, lambda: lay_out(used))) is expected


def test_the_rounding_of_ticks_disturbs_no_brief_fit(lay_out, busy_cores):
    assert not meters.is_disturbed(16, busy_cores(0.1, [0.01] * 4 + [0] * 12))
    assert meters.is_disturbed(16, busy_cores(0.1, [0.1] + [0] * 15))
