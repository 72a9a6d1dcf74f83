import time
from pathlib import Path

import psutil
import pytest

from boostbench.data import generate, holdout
from boostbench.trials import Kind, Trial

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def trial():
    dataset = generate(200, 3)
    return Trial(dataset, holdout(dataset, 150), "constant")


@pytest.fixture
def faulty(trial, monkeypatch):
    """`faulty("crash")` is a trial that does what that function of faults.py does."""
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=":")

    def make(action, **options):
        kind, options = Kind("fault", "faults:act"), {"action": action, **options}
        return Trial(trial.dataset, trial.split, "constant", kind=kind, options=options)

    return make


@pytest.fixture(scope="session")
def eventually():
    """Wait for a condition. The limit only keeps a failing test from hanging."""

    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait


@pytest.fixture(scope="session")
def have_ended():
    def has_ended(pid):
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return lambda pids: all(map(has_ended, pids))
