"""A Cell sums up one library's repeats in one case of a benchmark suite."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from boostbench.analysis import timing
from boostbench.analysis.intervals import Estimate
from boostbench.analysis.leads import Race
from boostbench.libraries import LIBRARIES
from boostbench.trials import Record, ResultTable

CLEARLY_MORE_MEMORY = 1.1  # it is read once, so it has no interval
NOTABLY_HIGHER_LOSS = 0.02  # from which a lead in time or memory is said to cost accuracy
LEAST_MIB = 0.1  # a smaller reading counts as this, so that it has a logarithm and can divide

# Stores and asv's history know cases by their names, so those stay, and a reader is shown these.
_SHOWN = {
    " levels": " categories",
    "label codes": "ordinal encoding",
    "one machine": "without Dask",
    "the flights table": "the flights data",
}


@dataclass(frozen=True, kw_only=True)
class Cell:
    """Times are geometric means with 95% intervals, and scores are means over the repeats."""

    case: str
    library: str
    release: str | None = None  # where the library's releases race each other
    x: float | None = None
    series: str = ""  # the line that it lies on, if a library has several
    baseline: str | None = None  # the case that this one is a variation of
    figure: str = "fit_seconds"  # the time that `times` holds and `ratio` compares
    status: str = "ok"
    reason: str | None = None
    times: list[float] = field(default_factory=list)
    fit_seconds: Estimate | None = None
    predict_seconds: Estimate | None = None
    ratio: Estimate | None = None  # to the case's fastest contender, or to its oldest release
    fit_memory_mib: float | None = None
    fit_gpu_memory_mib: float | None = None
    device: str = "cpu"
    # The `mean` and the `largest` change of a held-out prediction from its baseline's.
    distance: dict[str, float] = field(default_factory=dict)
    loss: float | None = None  # held out: log loss, or RMSE
    error: float | None = None  # the share of wrong classes, or RMSE
    n_trees: int | None = None
    n_leaves: int | None = None
    model_bytes: int | None = None
    latency: dict[str, float] = field(default_factory=dict)  # medians over the repeats
    row_seconds: list[float] = field(default_factory=list)  # each repeat's median for one row
    partitions: list[str] = field(default_factory=list)
    disturbed: int = 0  # repeats that lacked a free core for each thread
    unmatched: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)  # in force, where none was set

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        estimates = ("fit_seconds", "predict_seconds", "ratio")
        return cls(**{**stored, **{n: stored[n] and Estimate(**stored[n]) for n in estimates}})

    @property
    def entrant(self) -> str:
        return f"{self.library}@{self.release}" if self.release else self.library

    @property
    def seconds(self) -> float:
        return timing.typical(self.times).mean

    @property
    def is_contender(self) -> bool:
        return LIBRARIES[self.library].role == "contender"


def as_shown(name: str) -> str:
    """The name of a suite's case, series or data set, for a reader."""
    for stored, shown in _SHOWN.items():
        name = name.replace(stored, shown)
    return name


def filled(cell: Cell, records: ResultTable, baseline: ResultTable | None = None) -> Cell:
    """An empty cell with its records' figures or, if a repeat did not finish, with the reason."""
    if unfinished := records.unfinished:
        return replace(cell, status=unfinished[0].status, reason=unfinished[0].reason)
    times = {name: records.column(name) for name in ("fit_seconds", "predict_seconds")}
    if None in times["fit_seconds"]:
        reason = "it ran on a shared or unlike Dask worker, so its times are left out"
        return replace(cell, status="skipped", reason=reason)
    first = records[0]
    metrics = {
        name: statistics.fmean(records.column(name))
        for name in first.metrics.keys() & {"accuracy", "log_loss", "rmse"}
    }
    accuracy = metrics.get("accuracy")
    latencies = [record.details["latency"] for record in records if "latency" in record.details]
    return replace(
        cell,
        times=times[cell.figure],
        fit_seconds=timing.typical(times["fit_seconds"]),
        predict_seconds=timing.typical(times["predict_seconds"]),
        fit_memory_mib=first.fit_memory_mib,
        fit_gpu_memory_mib=first.fit_gpu_memory_mib,
        device=first.device,
        distance=_distance(first, baseline[0]) if baseline else {},
        loss=metrics.get("log_loss", metrics.get("rmse")),
        error=metrics["rmse"] if accuracy is None else 1 - accuracy,
        n_trees=first.n_trees,
        n_leaves=first.n_leaves,
        model_bytes=first.model_bytes,
        latency={
            name: statistics.median(each[name] for each in latencies)
            for name in first.details.get("latency", ())
        },
        row_seconds=[each["median_microseconds"] / 1e6 for each in latencies],
        partitions=first.details.get("partitions", []),
        disturbed=sum(records.column("disturbed")),
        unmatched=first.unmatched,
        defaults=first.details.get("defaults", {}),
    )


def _distance(record: Record, other: Record) -> dict[str, float]:
    if record.predictions is None or other.predictions is None:
        return {}
    changes = np.abs(np.asarray(record.predictions, np.float64) - other.predictions)
    by_row = changes.reshape(len(changes), -1).max(axis=1)
    return {"mean": float(by_row.mean()), "largest": float(by_row.max())}


def grouped(cells: Iterable[Cell], by: str) -> dict[str, list[Cell]]:
    """The cells that have figures, by `case`, `library` or `series`."""
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        if cell.status == "ok":
            groups.setdefault(getattr(cell, by), []).append(cell)
    return groups


def fastest(cells: Iterable[Cell]) -> Cell:
    """The fastest contender; the reference only where it ran alone."""
    return min(cells, key=lambda cell: (not cell.is_contender, cell.seconds))


def is_disturbed(race: Iterable[Cell]) -> bool:
    return any(cell.disturbed for cell in race)


def quickest(race: Sequence[Cell]) -> list[Cell]:
    """Those within noise of the best time. Where a fit was disturbed, none is: that is no race."""
    if is_disturbed(race):
        return []
    unbeaten, _ = log_times(race).unbeaten()
    return [cell for cell in race if cell.library in unbeaten]


def log_times(race: Sequence[Cell]) -> Race:
    return Race({cell.library: np.log(cell.times).tolist() for cell in race})


def memory_multiples(race: Sequence[Cell]) -> dict[str, float]:
    """Each library's memory, as a multiple of the least."""
    mibs = {cell.library: max(cell.fit_memory_mib or 0, LEAST_MIB) for cell in race}
    return {library: mib / min(mibs.values()) for library, mib in mibs.items()}


def leanest(race: Sequence[Cell]) -> list[Cell]:
    """Those that did not take clearly more memory than the least."""
    multiples = {library: [multiple] for library, multiple in memory_multiples(race).items()}
    unbeaten, _ = Race(multiples, resolution=CLEARLY_MORE_MEMORY - 1).unbeaten()
    return [cell for cell in race if cell.library in unbeaten]


def with_ratios(cells: Sequence[Cell]) -> list[Cell]:
    """Each against a cell that it took turns with."""
    by_case = grouped(cells, "case")

    def with_ratio(cell: Cell) -> Cell:
        race = by_case[cell.case]
        other = grouped(race, "library")[cell.library][0] if cell.release else fastest(race)
        return replace(cell, ratio=timing.ratio(cell.times, other.times))

    return [with_ratio(cell) if cell.times else cell for cell in cells]
