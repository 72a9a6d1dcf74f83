"""A Worker is a child process that runs trials, so that a crash or a hang costs one trial only."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from boostbench.data import Dataset
from boostbench.data.limits import free_memory_bytes
from boostbench.libraries.entrants import Release
from boostbench.trials.meters import MIB, resident_bytes
from boostbench.trials.record import Outcome, Status
from boostbench.trials.serve import kill_children
from boostbench.trials.trial import Trial

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS",
)  # fmt: skip
_SERVE = "from boostbench.trials.serve import serve; serve()"
_POLL_SECONDS = 0.5
_EXIT_SECONDS = 5
_LOG_CHARACTERS = 16_000  # from Python 3.14, a crash's C stack follows its Python one


@dataclass(frozen=True)
class Limits:
    """What one trial may take before its worker is ended."""

    seconds: float = 3600
    memory_mib: float | None = None  # None: nine tenths of what is free when the trial starts


class Worker:
    """Started anew, never forked: a fork after OpenMP has run hangs LightGBM and kills numba."""

    def __init__(self, threads: int, release: Release | None = None) -> None:
        self.provides = (threads, release)
        self._dataset: Dataset | None = None
        # Nameless, so that even a killed run leaves no file behind.
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._process = psutil.Popen(
            # -P: a user's file named xgboost.py in the working folder must not be imported.
            [sys.executable, "-P", "-X", "faulthandler", "-c", _SERVE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_environment(threads) | (release.environment() if release else {}),
        )
        self._replies: queue.SimpleQueue[Outcome | None] = queue.SimpleQueue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, trial: Trial, limits: Limits) -> Outcome:
        """The trial's outcome. After a crash, a time-out or too much memory, the worker is dead."""
        most_mib = limits.memory_mib
        if most_mib is None:
            most_mib = self._resident_mib() + 0.9 * free_memory_bytes() / MIB
        self._log.seek(0)
        self._log.truncate()
        self._send(trial)
        deadline = time.monotonic() + limits.seconds
        while True:
            with suppress(queue.Empty):
                outcome = self._replies.get(timeout=_POLL_SECONDS)
                return outcome or self._end("failed", _explain_exit(self._process.wait()))
            if time.monotonic() > deadline:
                return self._end("timed_out", f"no result after {limits.seconds:g} s")
            if self._resident_mib() > most_mib:
                return self._end("failed", f"out of memory: it needed over {most_mib:,.0f} MiB")

    def kill(self) -> None:
        kill_children(self._process)
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self._process.wait()

    def ask_to_exit(self) -> None:
        with suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        self.ask_to_exit()
        try:
            self._process.wait(_EXIT_SECONDS)
        except psutil.TimeoutExpired:
            self.kill()
        self._listener.join()
        self._process.stdout.close()
        self._log.close()

    def _send(self, trial: Trial) -> None:
        message = trial.without_data()
        if trial.dataset is not self._dataset:
            message["dataset"] = trial.dataset
        self._dataset = trial.dataset
        with suppress(OSError):  # a dead worker is reported through its replies
            pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()

    def _listen(self) -> None:
        try:
            with suppress(EOFError):
                while True:
                    self._replies.put(pickle.load(self._process.stdout))
        finally:
            self._replies.put(None)

    def _resident_mib(self) -> float:
        return resident_bytes(self._process, children=True) / MIB

    def _end(self, status: Status, reason: str) -> Outcome:
        self.kill()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")[-_LOG_CHARACTERS:]
        return Outcome(status=status, reason=reason, details={"log": log})


def _environment(threads: int) -> dict[str, str]:
    # Dask sets MALLOC_TRIM_THRESHOLD_ around itself, which changes both speed and memory.
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")
    }
    return inherited | dict.fromkeys(_THREAD_VARIABLES, str(threads))


def _explain_exit(code: int) -> str:
    if code >= 0:
        return f"the worker exited with status {code}"
    name = signal.Signals(-code).name
    if name == "SIGKILL":
        return "the worker was killed (SIGKILL), most likely for lack of memory"
    return f"the worker crashed ({name})"
