"""A Record is how a trial ended: all that analysis and pages may know of it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal, Self

import numpy as np

Status = Literal["ok", "skipped", "failed", "timed_out"]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a kind of trial returns. It fills in what it measured, and leaves the rest."""

    status: Status = "ok"
    reason: str | None = None  # one line, for every status but ok
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    fit_seconds: float | None = None
    fit_cpu_seconds: float | None = None
    predict_seconds: float | None = None  # for all the test rows
    fit_memory_mib: float | None = None
    busy_cores: float | None = None  # what other work took, on average, while this was timed
    disturbed: bool = False  # the fit lacked cores for its threads, so its times mislead
    model_bytes: int | None = None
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
    """An outcome, with the trial and the environment that it came from."""

    key: str
    trial: dict[str, Any]
    environment: dict[str, Any]
    finished: str  # ISO 8601, UTC

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "timed_out")

    def to_json(self) -> str:
        """All but the predictions."""
        return strict_json({name: v for name, v in vars(self).items() if name != "predictions"})

    def as_stored(self) -> Self:
        """With the plain types that a store gives back."""
        return type(self)(**json.loads(self.to_json()), predictions=self.predictions)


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
