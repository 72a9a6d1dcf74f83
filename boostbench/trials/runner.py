"""The runner: the one way from trials to records. It serves what is stored, and runs the rest."""

from collections.abc import Sequence
from typing import Protocol

from boostbench.trials.executors import Executor
from boostbench.trials.pooling import poolable
from boostbench.trials.record import Record
from boostbench.trials.store import Store
from boostbench.trials.trial import Trial

_MOST_VAIN_REPEATS = 2  # in a row: then the machine is still busy, and no more fits are timed again


class Progress(Protocol):
    def __call__(self, done: int, total: int, upcoming: Trial | None, unit: str = "trials") -> None:
        """Told before the first trial that needs running, and after each."""


class Runner:
    """Call `run` once for a fixed plan, or once a batch for a search. The counts add up."""

    def __init__(self, store: Store, executor: Executor, progress: Progress | None = None) -> None:
        self.store = store
        self.trials_run = 0
        self.trials_reused = 0
        self.warnings: list[str] = []  # of measurements that were left out
        self._executor = executor
        self._progress = progress
        self._vain_repeats = 0

    @property
    def width(self) -> int:
        """How many trials can run at once."""
        return self._executor.width

    def report(self, done: int, total: int, upcoming: Trial | None, unit: str = "trials") -> None:
        """Show progress. A caller that runs its trials `quietly` counts in units of its own."""
        if self._progress:
            self._progress(done, total, upcoming, unit)

    def run(
        self, trials: Sequence[Trial], *, reuse: bool = True, quietly: bool = False
    ) -> list[Record]:
        """A record for each trial, in order. Each is stored as it ends, so a rerun resumes."""
        keys = [self._executor.key(trial) for trial in trials]
        pending = dict(zip(keys, trials, strict=True))
        total = len(pending)
        records = {key: found for key in pending if reuse and (found := self.store.find(key))}
        pending = {key: trial for key, trial in pending.items() if key not in records}
        self.trials_reused += len(records)

        def report() -> None:
            if not quietly:
                self.report(len(records), total, next(iter(pending.values()), None))

        report()
        for record in self._executor.run(list(pending.values())):
            self.store.add(record)
            records[record.key] = record.as_stored()  # a resumed run sums up the very same values
            del pending[record.key]
            self.trials_run += 1
            report()
        for key, trial in dict(zip(keys, trials, strict=True)).items():
            if records[key].disturbed and self._vain_repeats < _MOST_VAIN_REPEATS:
                records[key] = self._timed_again(trial) or records[key]
        pooled, warnings = poolable([records[key] for key in keys])
        self.warnings += warnings
        return pooled

    def _timed_again(self, trial: Trial) -> Record | None:
        """A new record, if this time the fit had its cores."""
        (record,) = self._executor.run([trial])
        if record.status != "ok" or record.disturbed:
            self._vain_repeats += 1
            return None
        self._vain_repeats = 0
        self.store.add(record)
        return record.as_stored()
