"""Kinds of trial that go wrong on purpose. Workers import this through PYTHONPATH."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from boostbench.trials import Outcome


def act(trial):
    return globals()[trial.options["action"]](trial)


def succeed(trial):
    print("a library that talks")
    return Outcome(details={"pid": os.getpid(), "threads": os.environ["OMP_NUM_THREADS"]})


def raise_an_error(trial):
    raise ValueError("first line\nsecond line")


def crash(trial):
    ctypes.string_at(0)


def exit_early(trial):
    os._exit(3)


def be_killed(trial):
    os.kill(os.getpid(), signal.SIGKILL)


def ask_for_too_much(trial):
    np.empty(2**60, np.uint8)


def outgrow_the_limit(trial):
    held = np.ones(400 * 2**20, np.uint8)
    time.sleep(600)
    return held


def hang(trial):
    """With a child process, as R and H2O have."""
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    draft = Path(trial.options["note"] + ".draft")
    draft.write_text(f"{os.getpid()} {child.pid}")
    draft.replace(trial.options["note"])
    time.sleep(600)


def hang_once(trial):
    return succeed(trial) if Path(trial.options["note"]).exists() else hang(trial)


def compile_once(trial):
    note = Path(trial.options["note"])
    is_first = not note.exists()
    note.touch()
    return (
        Outcome(fit_seconds=9, details={"compiled": True}) if is_first else Outcome(fit_seconds=1)
    )


def meet(trial):
    """Ends only once a second such trial is running too."""
    folder = Path(trial.options["folder"])
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < 2:
        time.sleep(0.02)
    return Outcome()
