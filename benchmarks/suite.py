"""A suite shows asv what boostbench's own trials measured.

asv's timers and its memory benchmarks would count set-up and imports, and fit once for each figure.
Here one fit gives time, memory and loss. Lower is better in every figure, as asv assumes.
"""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from boostbench.trials import Record, Trial
from boostbench.workflows.running import open_runner

Cells = dict[tuple[Any, ...], list[Record]]
Method = TypeVar("Method", bound=Callable[..., float])


def unit(name: str) -> Callable[[Method], Method]:
    """Give a `track_` benchmark the unit that asv prints."""

    def attach(method: Method) -> Method:
        vars(method).update(unit=name)
        return method

    return attach


class Suite(ABC):
    """Subclasses give `params`, `param_names`, `trial`, and a `setup_cache` that calls `measure`.

    asv shares one cache among all classes that inherit a `setup_cache`, so each needs its own.
    """

    params: list[list[Any]]
    repeats = 3
    timeout = 3600

    @abstractmethod
    def trial(self, *cell: Any) -> Trial:
        """The trial for one value of each axis."""

    def measure(self) -> Cells:
        """Every cell once, then every cell again, so that a busy spell slows all alike."""
        trials = {cell: self.trial(*cell) for cell in product(*self.params)}
        cells: Cells = {cell: [] for cell in trials}
        with open_runner(None) as runner:
            for repeat in range(self.repeats):
                batch = [
                    replace(trial, timed=True, metered=repeat == 0, repeat=repeat)
                    for trial in trials.values()
                ]
                for cell, record in zip(trials, runner.run(batch, reuse=False), strict=True):
                    cells[cell].append(record)
        return cells

    def setup(self, cells: Cells, *cell: Any) -> None:
        for record in cells[cell]:
            if record.status == "skipped":
                raise NotImplementedError(record.reason)  # asv's word for a skip
            if record.is_failure:
                raise RuntimeError(record.reason)

    @unit("seconds")
    def track_fit_time(self, cells: Cells, *cell: Any) -> float:
        return _median(record.fit_seconds for record in cells[cell])

    @unit("seconds")
    def track_predict_time(self, cells: Cells, *cell: Any) -> float:
        return _median(record.predict_seconds for record in cells[cell])

    @unit("MiB")
    def track_fit_memory(self, cells: Cells, *cell: Any) -> float:
        return _median(record.fit_memory_mib for record in cells[cell])

    @unit("log loss or RMSE")
    def track_held_out_loss(self, cells: Cells, *cell: Any) -> float:
        metrics = (record.metrics for record in cells[cell])
        return _median(each.get("log_loss", each.get("rmse")) for each in metrics)

    @unit("leaves")
    def track_leaves(self, cells: Cells, *cell: Any) -> float:
        return _median(record.n_leaves for record in cells[cell])


def _median(values: Iterable[float | None]) -> float:
    return statistics.median([value for value in values if value is not None] or [math.nan])
