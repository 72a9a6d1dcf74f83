"""The runner: the one way from trials to records. It serves what is stored, and runs the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

from boostbench.trials.executors import Executor
from boostbench.trials.pooling import poolable, unmeasured
from boostbench.trials.record import Record, ResultTable
from boostbench.trials.store import Store
from boostbench.trials.trial import Trial

_MOST_VAIN_REPEATS = 2  # in a row: then the machine is still busy, and no more fits are timed again


class Progress(Protocol):
    def __call__(self, done: int, total: int, upcoming: Trial | None, unit: str = "trials") -> None:
        """Told before the first trial that needs running, and after each."""


class Runner:
    """Call `run` once for a fixed plan, or once a batch for a search. The counts add up."""

    def __init__(
        self,
        store: Store,
        executor: Executor,
        progress: Progress | None = None,
        fresh: bool = False,
    ) -> None:
        """With `fresh`, it reuses only what it has run itself."""
        self.store = store
        self._rows: dict[tuple[Any, ...], Record] = {}
        self._own_ids: set[int | None] | None = set() if fresh else None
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

    @property
    def table(self) -> ResultTable:
        """All that it has been asked for so far."""
        return ResultTable(self._rows.values())

    def run(self, trials: Sequence[Trial], *, quietly: bool = False) -> ResultTable:
        """A record for each trial, in order. Each is stored as it ends, so a rerun resumes."""
        wanted = {trial.key: trial for trial in trials}
        wanted |= {trial.key: trial for trial in trials if trial.timed}
        wanted |= {trial.key: trial for trial in trials if trial.metered}
        records = {key: found for key, trial in wanted.items() if (found := self._stored(trial))}
        pending = {key: trial for key, trial in wanted.items() if key not in records}
        self.trials_reused += len(records)

        def report() -> None:
            if not quietly:
                self.report(len(records), len(wanted), next(iter(pending.values()), None))

        report()
        for record in self._executor.run(list(pending.values())):
            records[record.key] = self._keep(record)
            del pending[record.key]
            self.trials_run += 1
            report()
        for key, trial in wanted.items():
            if trial.timed and records[key].disturbed and self._vain_repeats < _MOST_VAIN_REPEATS:
                records[key] = self._timed_again(trial) or records[key]
        rows, warnings = poolable([replace(records[each.key], **each.place()) for each in trials])
        self.warnings += warnings
        for trial, row in zip(trials, rows, strict=True):
            self._rows[row.key, *trial.place().values()] = replace(row, predictions=None)
        return ResultTable(rows)

    def _stored(self, trial: Trial) -> Record | None:
        """Scores outlive a change of machine. Seconds and memory do not."""
        is_measured_here = self._executor.could_have_measured

        def serves(record: Record) -> bool:
            if self._own_ids is not None and record.id not in self._own_ids:
                return False
            if any(getattr(trial, how) and not record.trial[how] for how in ("timed", "metered")):
                return False
            return is_measured_here(record) or not (trial.is_measured or trial.budgeted)

        record = self.store.find(trial.key, serves)
        return record if record is None or is_measured_here(record) else unmeasured(record)

    def _keep(self, record: Record) -> Record:
        kept = self.store.add(record)
        if self._own_ids is not None:
            self._own_ids.add(kept.id)
        return kept

    def _timed_again(self, trial: Trial) -> Record | None:
        """A new record, if this time the fit had its cores."""
        (record,) = self._executor.run([trial])
        if record.status != "ok" or record.disturbed:
            self._vain_repeats += 1
            return None
        self._vain_repeats = 0
        return self._keep(record)
