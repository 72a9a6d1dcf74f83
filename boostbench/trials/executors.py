"""An executor turns trials into records. A trial that is measured has its machine to itself."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import filterfalse
from typing import Any, Protocol, Self

from boostbench.data.limits import free_memory_bytes, memory_bytes
from boostbench.libraries import library_version
from boostbench.trials.machine import available_cores, describe_machine
from boostbench.trials.record import Outcome, Record
from boostbench.trials.trial import Trial
from boostbench.trials.worker import Limits, Worker

_LEAST_FREE = 0.15  # of the machine's memory


class Executor(Protocol):
    @property
    def width(self) -> int:
        """How many trials it can run at once."""
        return 1

    def runs_alone(self, trial: Trial) -> bool:
        """Whether no other trial runs beside it, however wide the executor is."""
        return False

    def could_have_measured(self, record: Record) -> bool:
        """Whether a stored record's seconds and memory stand for those of a trial run here."""
        is_local = "shared" not in record.environment
        return is_local and describe_machine().items() <= record.environment.items()

    def run(self, trials: Sequence[Trial]) -> Iterator[Record]:
        """One record for each trial, under its key, in any order, as each one ends."""


class LocalExecutor(Executor):
    """Keeps one worker an entrant, since an import takes seconds and libraries disturb each other.

    Workers live until the executor's `with` block ends, across any number of `run` calls.
    """

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self._workers: dict[str, Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self.kill()
        self.close()

    def kill(self) -> None:
        for worker in list(self._workers.values()):
            worker.kill()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.ask_to_exit()
        while self._workers:
            self._workers.popitem()[1].close()

    def run(self, trials: Sequence[Trial]) -> Iterator[Record]:
        for trial in trials:
            outcome = self._worker_for(trial).run(trial, self.limits)
            # A fit can reach code that its small warm-up did not. By now that is in the disk cache.
            if outcome.details.get("compiled"):
                outcome = self._worker_for(trial).run(trial, self.limits)
            yield record_of(trial, outcome)

    def _worker_for(self, trial: Trial) -> Worker:
        name, needs = trial.entrant or trial.library, (trial.threads, trial.release)
        worker = self._workers.get(name)
        if worker and worker.is_alive and worker.provides == needs and not trial.metered:
            return worker
        if worker:
            self._workers.pop(name).close()
        # Side by side, every core has a worker for every entrant. Idle ones give way.
        while self._workers and free_memory_bytes() < _LEAST_FREE * memory_bytes():
            self._workers.pop(next(iter(self._workers))).close()
        self._workers[name] = Worker(*needs)
        return self._workers[name]


class SideBySide(Executor):
    """As many local executors as the cores have room for, at `threads` threads each."""

    def __init__(self, limits: Limits, threads: int) -> None:
        self._threads, self._stack = threads, ExitStack()
        self._executors = [
            LocalExecutor(limits) for _ in range(max(1, available_cores() // threads))
        ]

    @property
    def width(self) -> int:
        return len(self._executors)

    def __enter__(self) -> Self:
        # Left last, since its threads end only with the executors' workers.
        self._pool = self._stack.enter_context(ThreadPoolExecutor(self.width))
        for executor in self._executors:
            self._stack.enter_context(executor)
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def runs_alone(self, trial: Trial) -> bool:
        # CatBoost reserves nearly all of a GPU's memory.
        return trial.is_measured or trial.uses_gpu or trial.threads > self._threads

    def run(self, trials: Sequence[Trial]) -> Iterator[Record]:
        alone = list(filter(self.runs_alone, trials))
        waiting, free = list(filterfalse(self.runs_alone, trials))[::-1], self._executors[::-1]
        running: dict[Future[Record], LocalExecutor] = {}
        while waiting or running:
            while waiting and free:
                executor = free.pop()
                running[self._pool.submit(next, executor.run([waiting.pop()]))] = executor
            for ended in wait(running, return_when=FIRST_COMPLETED).done:
                free.append(running.pop(ended))
                yield ended.result()
        yield from self._executors[0].run(alone)


def record_of(trial: Trial, outcome: Outcome) -> Record:
    version = outcome.version if trial.release else library_version(trial.library)
    return Record(
        **vars(outcome),
        **trial.place(),
        key=trial.key,
        trial=trial.describe(),
        environment=describe_machine() | trial.hardware() | {"library_version": version},
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
