"""An executor turns trials into records. The local one runs them singly, so that times are fair."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Protocol, Self

from boostbench.trials.machine import describe_machine
from boostbench.trials.record import Outcome, Record
from boostbench.trials.trial import Trial, library_version
from boostbench.trials.worker import Limits, Worker


class Executor(Protocol):
    @property
    def width(self) -> int:
        """How many trials it can run at once."""
        return 1

    def key(self, trial: Trial) -> str:
        """Where the store keeps this trial's record, when it runs here."""
        return trial.key

    def run(self, trials: Sequence[Trial]) -> Iterator[Record]:
        """One record for each trial, under its key, in any order, as each one ends."""


class LocalExecutor(Executor):
    """Keeps one worker a library, since an import takes seconds and libraries disturb each other.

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
            yield record_of(trial, self._worker_for(trial).run(trial, self.limits))

    def _worker_for(self, trial: Trial) -> Worker:
        worker = self._workers.get(trial.library)
        if worker and worker.is_alive and worker.threads == trial.threads and not trial.metered:
            return worker
        if worker:
            self._workers.pop(trial.library).close()
        self._workers[trial.library] = Worker(trial.threads)
        return self._workers[trial.library]


def record_of(trial: Trial, outcome: Outcome) -> Record:
    return Record(
        **vars(outcome),
        key=trial.key,
        trial=trial.describe(),
        environment=describe_machine() | {"library_version": library_version(trial.library)},
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
