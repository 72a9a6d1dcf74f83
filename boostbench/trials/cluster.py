"""The Dask executor: the same trials, one at a time on each of a cluster's workers.

A Dask worker only hands a trial to a process of its own, as the local executor does, so a trial
that crashes takes no Dask worker with it. A trial whose worker is lost, has paused for lack
of memory or has fallen silent goes to another.
"""

import math
import pickle
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self
from uuid import uuid4

from boostbench.errors import InputError
from boostbench.trials import remote
from boostbench.trials.executors import Executor, record_of
from boostbench.trials.machine import package_versions
from boostbench.trials.record import Outcome, Record
from boostbench.trials.trial import Trial
from boostbench.trials.worker import Limits

_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 120
_POLL_SECONDS = 0.5
_MOST_ATTEMPTS = 3
_GRACE_SECONDS = 30  # for a worker to start its process, and to send the record


@dataclass(frozen=True)
class _Running:
    trial: Trial
    future: Any
    is_shared: bool  # another worker is on the same machine
    deadline: float


def connect(address: str) -> Any:
    """A client of that scheduler."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'boostbench[dask]'") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address!r}; give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786"
        ) from error


class DaskExecutor(Executor):
    def __init__(self, address: str, limits: Limits | None = None) -> None:
        self._client = connect(address)
        self._limits = limits or Limits()
        self._run = uuid4().hex
        self._sent: dict[tuple[str, int], tuple[Any, Any]] = {}  # → the data set, and its future
        self._silent: set[str] = set()  # workers that gave no answer, and are not asked again

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # the cluster may be gone; idle processes also end by themselves
            self._ask(self._client.run, remote.release, self._run, on_error="ignore")
        self._client.close()

    @property
    def width(self) -> int:
        return len(self._workers()[1]) or 1

    def could_have_measured(self, record: Record) -> bool:
        return "shared" in record.environment

    def run(self, trials: Sequence[Trial]) -> Iterator[Record]:
        waiting, attempts = deque(trials), Counter[str]()
        any_done = threading.Event()
        running: dict[str, _Running] = {}  # by the worker's address
        # A worker keeps the time limit itself, and fits twice if the first fit compiled.
        most_seconds = 2 * self._limits.seconds + _GRACE_SECONDS
        while waiting or running:
            hosts, ready = self._workers(needs_one_ready=not running)
            for address in ready - running.keys():
                if waiting and (future := self._submit(waiting[0], address)):
                    future.add_done_callback(lambda _: any_done.set())
                    is_shared = list(hosts.values()).count(hosts[address]) > 1
                    deadline = time.monotonic() + most_seconds
                    running[address] = _Running(waiting.popleft(), future, is_shared, deadline)
            any_done.wait(_POLL_SECONDS)
            any_done.clear()

            for address, each in list(running.items()):
                trial, future = each.trial, each.future
                if not future.done() and address in hosts:
                    if time.monotonic() > each.deadline:
                        self._silent.add(address)
                    elif address in ready or self._has_started(future):
                        continue
                del running[address]
                result = self._result(future, address)
                attempts[trial.key] += 1
                if isinstance(result, Record):
                    environment = result.environment | {"shared": each.is_shared}
                    yield replace(result, environment=environment)
                elif attempts[trial.key] < _MOST_ATTEMPTS:
                    waiting.appendleft(trial)
                else:
                    yield record_of(trial, Outcome(status="failed", reason=result))

    def _ask(
        self, call: Any, *arguments: Any, seconds: float = _CONNECT_SECONDS, **named: Any
    ) -> Any:
        """A call to the cluster that raises TimeoutError, where Dask's own would wait for ever."""
        return self._client.sync(call, *arguments, callback_timeout=seconds, **named)

    def _workers(self, *, needs_one_ready: bool = False) -> tuple[dict[str, str], set[str]]:
        """Each worker's host by its address, and the addresses of those that will start a trial."""
        from distributed.comm import get_address_host

        started = time.monotonic()
        while True:
            try:
                hosts = {address: get_address_host(address) for address in self._client.nthreads()}
                scheduler: Any = self._client.scheduler
                unpaused = self._client.sync(scheduler.ncores_running)
            except (OSError, AttributeError, RuntimeError) as error:  # a closed client raises these
                raise InputError("the scheduler was lost; repeat the command to resume") from error
            ready = (hosts.keys() & unpaused) - self._silent
            if ready or (hosts and not needs_one_ready):
                return hosts, ready
            waited = time.monotonic() - started
            if waited > min(_WAIT_FOR_WORKERS_SECONDS, self._limits.seconds if hosts else math.inf):
                raise InputError(
                    f"{self._why_none_is_ready(hosts, waited)}, and repeat the command to resume"
                )
            time.sleep(_POLL_SECONDS)

    def _why_none_is_ready(self, hosts: dict[str, str], waited: float) -> str:
        if not hosts:
            return (
                f"the scheduler has had no worker for {waited:.0f} s; start one with "
                "`dask worker ADDRESS`"
            )
        if hosts.keys() <= self._silent:
            return "no Dask worker answers in time: each is stuck or has other work; restart them"
        return "the Dask workers have paused for lack of memory; start them with --memory-limit 0"

    def _has_started(self, future: Any) -> bool:
        """A paused worker finishes what it has started, and starts nothing."""
        with suppress(OSError, KeyError):  # the scheduler may not have heard of it yet
            return bool(self._ask(self._client.call_stack, [future]))
        return False

    def _submit(self, trial: Trial, address: str) -> Any:
        """The trial's future, or None if the worker went away or paused meanwhile."""
        place = (address, id(trial.dataset))
        if place not in self._sent:
            try:
                (data,) = self._ask(
                    self._client.scatter,
                    [trial.dataset],
                    [address],
                    hash=False,
                    timeout=2,
                    seconds=self._limits.seconds + _GRACE_SECONDS,
                )
            except (OSError, KeyError):
                if address in self._workers()[1]:
                    self._silent.add(address)
                return None
            self._sent[place] = (trial.dataset, data)
        software = trial.software() | package_versions() | trial.hardware()
        # As bytes, since Dask would look through the fields for futures.
        order = pickle.dumps((self._run, trial.without_data(), software, trial.key, self._limits))
        data = self._sent[place][1]
        return self._client.submit(remote.run_trial, order, data, workers=[address], pure=False)

    def _result(self, future: Any, address: str) -> Record | str:
        """The record, or why there is none."""
        if future.status == "finished":
            with suppress(OSError):  # the worker can die before its result is fetched
                return future.result(timeout=_CONNECT_SECONDS)
        error = future.exception() if future.status == "error" else None
        future.cancel()
        # Dropping its data sets may also let a paused worker go on.
        self._sent = {place: sent for place, sent in self._sent.items() if place[0] != address}
        if error is None:
            return f"its Dask worker was lost or paused, {_MOST_ATTEMPTS} times"
        return f"the Dask worker raised {type(error).__name__}: {str(error).partition(chr(10))[0]}"
