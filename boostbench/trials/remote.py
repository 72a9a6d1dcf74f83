"""What runs on a Dask worker: a local executor that lasts from one trial to the next."""

import pickle
import threading
from dataclasses import replace

from boostbench.data import Dataset
from boostbench.trials.executors import LocalExecutor, record_of
from boostbench.trials.machine import package_versions
from boostbench.trials.record import Outcome, Record
from boostbench.trials.trial import Trial

# A client that was killed cannot say that it is done.
_IDLE_SECONDS = 30

_one_at_a_time = threading.Lock()
_executors: dict[str, LocalExecutor] = {}  # by run
_idle_timers: dict[str, threading.Timer] = {}


def run_trial(order: bytes, dataset: Dataset) -> Record:
    run, fields, expected, key, limits = pickle.loads(order)
    trial = Trial(dataset, **fields)
    # The client made the key, so a record from other software would be stored under a wrong one.
    for name, found in (trial.software() | package_versions() | trial.hardware()).items():
        if found != expected[name]:
            remedy = "use" if name == "gpu" else "install"
            reason = (
                f"the Dask worker has {name} {found or 'missing'}, and this machine has "
                f"{expected[name] or 'none'}; {remedy} the same on both"
            )
            return replace(record_of(trial, Outcome(status="failed", reason=reason)), key=key)

    with _one_at_a_time:
        if timer := _idle_timers.pop(run, None):
            timer.cancel()
        try:
            (record,) = _executors.setdefault(run, LocalExecutor(limits)).run([trial])
        finally:
            timer = _idle_timers[run] = threading.Timer(_IDLE_SECONDS, _expire, [run])
            timer.daemon = True
            timer.start()
    return record.as_stored()


def release(run: str) -> None:
    """End a run's processes now, with any trial that is under way."""
    if executor := _executors.get(run):
        executor.kill()
    threading.Thread(target=_expire, args=[run], daemon=True).start()


def _expire(run: str) -> None:
    with _one_at_a_time:
        if timer := _idle_timers.pop(run, None):
            timer.cancel()
        if executor := _executors.pop(run, None):
            executor.close()
