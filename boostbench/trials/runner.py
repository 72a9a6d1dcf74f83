"""The runner: the one way from trials to records. It serves what is stored, and runs the rest."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from boostbench.trials.executors import Executor
from boostbench.trials.forecast import Forecast, Planned, Search, n_fits
from boostbench.trials.record import Record, ResultTable, strict_json
from boostbench.trials.store import Store
from boostbench.trials.trial import Trial

_ALIKE_IN = ("cpu", "cores", "memory_gib", "system", "python", "packages")

_MOST_VAIN_REPEATS = 2  # in a row: then the machine is still busy, and no more fits are timed again


def poolable(records: Sequence[Record]) -> tuple[list[Record], list[str]]:
    """The records, with measurements from one kind of unshared machine only; and what was left out.

    The kind that made the most measurements is kept. Scores are never touched.
    """
    measured = [record for record in records if _is_measured_on_cluster(record)]
    kinds = Counter(_kind(record) for record in measured if not record.environment["shared"])
    kept = min(kinds, key=lambda kind: (-kinds[kind], kind), default=None)
    causes = {}
    for record in measured:
        if record.environment["shared"]:
            causes[record.key] = "shared their machine with another Dask worker"
        elif _kind(record) != kept:
            causes[record.key] = "ran on another kind of machine than the rest"
    warnings = [
        f"The times and memory of {count} of {len(measured)} trials are left out: they {cause}."
        for cause, count in Counter(
            causes[each.key] for each in measured if each.key in causes
        ).items()
    ]
    return [unmeasured(each) if each.key in causes else each for each in records], warnings


def ran_alike(records: Sequence[Record]) -> bool:
    """Whether all ran on one kind of machine, and had it to themselves."""
    is_shared = any(record.environment.get("shared") for record in records)
    return not is_shared and len({_kind(record) for record in records}) <= 1


def _is_measured_on_cluster(record: Record) -> bool:
    figures = (record.fit_seconds, record.fit_memory_mib, record.details.get("latency"))
    return "shared" in record.environment and any(each is not None for each in figures)


def _kind(record: Record) -> str:
    return strict_json([record.environment[name] for name in _ALIKE_IN], sort_keys=True)


def unmeasured(record: Record) -> Record:
    return replace(
        record,
        seconds=None,
        fit_seconds=None,
        fit_cpu_seconds=None,
        predict_seconds=None,
        fit_memory_mib=None,
        fit_gpu_memory_mib=None,
        busy_cores=None,
        disturbed=False,
        details={name: each for name, each in record.details.items() if name != "latency"},
    )


class Stage(NamedTuple):
    """A part of a command whose progress is counted from 0."""

    name: str  # says what is being done, as in "Auditing LightGBM"
    unit: str = "fits"


FITTING = Stage("Fitting")
_TIMING_AGAIN = Stage("Timing again the stored fits that a busy machine disturbed")


class Progress(Protocol):
    def plan(self, planned: Planned) -> None:
        """Told before the fits that a command expects."""

    def update(
        self,
        done: int,
        total: int,
        upcoming: Trial | None,
        stage: Stage,
        seconds_left: float | None,
    ) -> None:
        """Told before the first trial that needs running, and after each."""


class Runner:
    """Call `run` once for a fixed plan, or once a batch for a search. The counts add up."""

    def __init__(
        self,
        store: Store,
        executor: Executor,
        progress: Progress | None = None,
        fresh: bool = False,
        forecast: Forecast | None = None,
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
        self._forecast = forecast or Forecast()

    @property
    def width(self) -> int:
        """How many trials can run at once."""
        return self._executor.width

    def report(self, done: int, total: int, upcoming: Trial | None, stage: Stage) -> None:
        """Show progress. A caller that runs its trials with no `stage` counts for itself."""
        if self._progress:
            left = self._forecast.seconds_left(self.width)
            self._progress.update(done, total, upcoming, stage, left)

    def expect(self, trials: Iterable[Trial], searches: Sequence[Search] = ()) -> None:
        """Say how many of these fits are still to be made, and about how long they will take.

        No trial is held on to, so their tables need not all be in memory at once.
        """
        if not self._progress:
            return
        planned, keys = Planned(self.width, is_exact=not searches), set[str]()

        def add(trial: Trial, count: int) -> None:
            at_once = 1 if self._executor.runs_alone(trial) else planned.width
            planned.add(trial, count, self._forecast.add(trial, count) / at_once)

        for trial in trials:
            if trial.key not in keys and self._stored(trial):
                planned.stored += n_fits(trial)
            elif trial.key not in keys:
                add(trial, 1)
            keys.add(trial.key)
        for search in searches:
            add(search.like, search.fits)
        self._progress.plan(planned)

    @property
    def table(self) -> ResultTable:
        """All that it has been asked for so far."""
        return ResultTable(self._rows.values())

    def run(self, trials: Sequence[Trial], *, stage: Stage | None = FITTING) -> ResultTable:
        """A record for each trial, in order. Each is stored as it ends, so a rerun resumes."""
        wanted = {trial.key: trial for trial in trials}
        wanted |= {trial.key: trial for trial in trials if trial.timed}
        wanted |= {trial.key: trial for trial in trials if trial.metered}
        records = {key: found for key, trial in wanted.items() if (found := self._stored(trial))}
        pending = {key: trial for key, trial in wanted.items() if key not in records}
        self.trials_reused += len(reused := set(records))
        for trial in (wanted[key] for key in records if wanted[key].search_metric):
            self._forecast.spare(trial)

        total = sum(map(n_fits, wanted.values()))

        def report() -> None:
            if stage:
                done = total - sum(map(n_fits, pending.values()))
                self.report(done, total, next(iter(pending.values()), None), stage)

        report()
        self._forecast.start()
        for record in self._executor.run(list(pending.values())):
            records[record.key] = self._keep(record)
            self._forecast.finish(pending.pop(record.key), record)
            self.trials_run += 1
            report()
        for key, trial in wanted.items():
            if trial.timed and records[key].disturbed and self._vain_repeats < _MOST_VAIN_REPEATS:
                if stage and key in reused:
                    self.report(0, 1, trial, _TIMING_AGAIN)
                if again := self._timed_again(trial):
                    records[key] = again
                    self.trials_run += key in reused
                    self.trials_reused -= key in reused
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
