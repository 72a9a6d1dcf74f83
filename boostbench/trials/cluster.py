"""The Dask executor: the same trials, one at a time on each of a cluster's workers.

A Dask worker only hands a trial to a process of its own, as the local executor does, so a trial
that crashes takes no Dask worker with it. A trial whose worker is lost goes to another.
"""

import hashlib
import pickle
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self
from uuid import uuid4

from boostbench.errors import InputError
from boostbench.trials import remote
from boostbench.trials.executors import Executor, record_of
from boostbench.trials.record import Outcome, Record
from boostbench.trials.trial import Trial
from boostbench.trials.worker import Limits

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 120
_POLL_SECONDS = 0.5
_MOST_ATTEMPTS = 3


class DaskExecutor(Executor):
    def __init__(self, address: str, limits: Limits | None = None) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask: pip install 'boostbench[dask]'") from error
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address!r}; give the address that "
                "`dask scheduler` printed, such as tcp://127.0.0.1:8786"
            ) from error
        self._limits = limits or Limits()
        self._run = uuid4().hex
        self._sent: dict[tuple[str, int], tuple[Any, Any]] = {}  # → the data set, and its future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # the cluster may be gone; idle processes also end by themselves
            self._client.run(remote.release, self._run, on_error="ignore")
        self._client.close()

    @property
    def width(self) -> int:
        return len(self._workers())

    def key(self, trial: Trial) -> str:
        """A measurement made on a cluster is never served as this machine's."""
        if not trial.is_measured:
            return trial.key
        return hashlib.sha256(f"{trial.key} on a cluster".encode()).hexdigest()

    def run(self, trials: Sequence[Trial]) -> Iterator[Record]:
        waiting, attempts = deque(trials), Counter[str]()
        any_done = threading.Event()
        running: dict[str, tuple[Trial, Any, bool]] = {}  # by the worker's address
        while waiting or running:
            hosts = self._workers()
            for address in hosts.keys() - running.keys():
                if waiting and (future := self._submit(waiting[0], address)):
                    future.add_done_callback(lambda _: any_done.set())
                    is_shared = list(hosts.values()).count(hosts[address]) > 1
                    running[address] = (waiting.popleft(), future, is_shared)
            any_done.wait(_POLL_SECONDS)
            any_done.clear()

            for address, (trial, future, is_shared) in list(running.items()):
                if not future.done() and address in hosts:
                    continue
                del running[address]
                result = self._result(future, address)
                attempts[trial.key] += 1
                if isinstance(result, Record):
                    environment = result.environment | {"shared": is_shared}
                    yield replace(result, key=self.key(trial), environment=environment)
                elif attempts[trial.key] < _MOST_ATTEMPTS:
                    waiting.appendleft(trial)
                else:
                    failure = record_of(trial, Outcome(status="failed", reason=result))
                    yield replace(failure, key=self.key(trial))

    def _workers(self) -> dict[str, str]:
        """Each worker's address, and its host."""
        from distributed.comm import get_address_host

        deadline = time.monotonic() + _WAIT_FOR_WORKERS_SECONDS
        try:
            while not (addresses := self._client.nthreads()):
                if time.monotonic() > deadline:
                    raise InputError(
                        f"the scheduler has had no worker for {_WAIT_FOR_WORKERS_SECONDS} s; start "
                        "one with `dask worker ADDRESS`, and repeat the command to resume"
                    )
                time.sleep(_POLL_SECONDS)
        except (OSError, AttributeError, RuntimeError) as error:  # a closed client raises these
            raise InputError("the scheduler was lost; repeat the command to resume") from error
        return {address: get_address_host(address) for address in addresses}

    def _submit(self, trial: Trial, address: str) -> Any:
        """The trial's future, or None if the worker went away meanwhile."""
        place = (address, id(trial.dataset))
        if place not in self._sent:
            try:
                (data,) = self._client.scatter([trial.dataset], [address], hash=False, timeout=2)
            except (OSError, KeyError):
                if address in self._workers():
                    raise
                return None
            self._sent[place] = (trial.dataset, data)
        # As bytes, since Dask would look through the fields for futures.
        order = pickle.dumps((self._run, trial.without_data(), trial.software(), self._limits))
        data = self._sent[place][1]
        return self._client.submit(remote.run_trial, order, data, workers=[address], pure=False)

    def _result(self, future: Any, address: str) -> Record | str:
        """The record, or why there is none."""
        if future.status == "finished":
            with suppress(OSError):  # the worker can die before its result is fetched
                return Record.from_json(future.result(timeout=_CONNECT_SECONDS))
        error = future.exception() if future.status == "error" else None
        future.cancel()
        self._sent = {place: sent for place, sent in self._sent.items() if place[0] != address}
        if error is None:
            return f"its Dask worker was lost, {_MOST_ATTEMPTS} times"
        return f"the Dask worker raised {type(error).__name__}: {str(error).partition(chr(10))[0]}"
