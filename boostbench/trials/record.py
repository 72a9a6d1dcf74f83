"""A Record is how a trial ended, and a ResultTable is a run's records: all that analysis reads."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from operator import attrgetter
from typing import Any, Literal, Self

import numpy as np

Status = Literal["ok", "skipped", "failed", "timed_out"]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a kind of trial returns. It fills in what it measured, and leaves the rest."""

    status: Status = "ok"
    reason: str | None = None  # one line, for every status but ok
    version: str | None = None  # of the library, as its worker found it
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    seconds: float | None = None  # of a search's trial: all that counts against the budget
    fit_seconds: float | None = None
    fit_cpu_seconds: float | None = None
    predict_seconds: float | None = None  # for all the test rows
    fit_memory_mib: float | None = None
    fit_gpu_memory_mib: float | None = None
    device: str = "cpu"  # cuda only if the fitted model says so
    busy_cores: float | None = None  # what other work took, on average, while this was timed
    disturbed: bool = False  # the fit lacked cores for its threads, so its times mislead
    model_bytes: int | None = None
    model_format: str | None = None
    n_rounds: int | None = None  # really built
    n_trees: int | None = None
    n_leaves: int | None = None  # over all trees
    depth: int | None = None  # of the deepest tree
    requested_params: dict[str, Any] = field(default_factory=dict)
    effective_params: dict[str, Any] = field(default_factory=dict)  # read back from the model
    unmatched: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)  # what the trial asked to collect
    # For the test rows, if collected: values, or a probability for each class that training saw.
    predictions: np.ndarray | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Record(Outcome):
    """An outcome, with its place in the table, and the trial and environment it came from."""

    entrant: str
    table: str
    case: str
    split: str
    repeat: int
    key: str
    trial: dict[str, Any]
    environment: dict[str, Any]
    finished: str  # ISO 8601, UTC
    id: int | None = field(default=None, compare=False)  # in its store

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "timed_out")

    def stored_fields(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name not in ("predictions", "id")}

    def as_stored(self) -> Self:
        """With the plain types that a store gives back."""
        return replace(self, **json.loads(strict_json(self.stored_fields())))


class ResultTable(list[Record]):
    """A row for each trial, in the order in which they were planned."""

    def by(self, *places: str) -> dict[Any, "ResultTable"]:
        """The rows of each entrant, case, or any of a record's other places."""
        groups: dict[Any, ResultTable] = {}
        for record in self:
            groups.setdefault(attrgetter(*places)(record), ResultTable()).append(record)
        return groups

    def column(self, name: str) -> list[Any]:
        """A field of the records, or one of their metrics."""
        return [record.metrics.get(name, getattr(record, name, None)) for record in self]

    @property
    def unfinished(self) -> "ResultTable":
        """Those without an outcome; failures before skips."""
        return ResultTable(
            sorted((r for r in self if r.status != "ok"), key=lambda r: not r.is_failure)
        )


def gpu_behind(records: Iterable[Record]) -> dict[str, str]:
    """For a run's environment: the GPU, if any of these fits ran on one."""
    return next(({"gpu": r.environment["gpu"]} for r in records if r.device == "cuda"), {})


def strict_json(value: Any, **layout: Any) -> str:
    """JSON that any parser reads: numpy's types become plain ones, NaN and infinities null."""
    return json.dumps(_plain(value), allow_nan=False, default=repr, **layout)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
