"""Progress on stderr: a bar in a terminal, and a line for every tenth of the run in a log."""

import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

from boostbench.analysis.wording import about, in_words, printable
from boostbench.data.messages import SEVERE, DataWarning, counted
from boostbench.trials import Progress, Stage, Trial
from boostbench.trials.forecast import Planned

Item = TypeVar("Item")

_MOST_ANNOUNCED = 10
_SILENT_SECONDS = 5
_LONG_SECONDS = 30  # a later, shorter part of a run gets no line of its own


def announce(warnings: Sequence[DataWarning]) -> None:
    """Name the faults that could void a run before it starts, while stopping it is cheap."""
    for warning in [each for each in warnings if each.kind in SEVERE][:_MOST_ANNOUNCED]:
        tell(f"warning: {warning}")


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr)


def tracked(items: Collection[Item], what: str) -> Iterator[Item]:
    """For work that comes before the fits. While it is brief, nothing is said."""
    said = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - said > _SILENT_SECONDS:
            tell(f"{done} of {len(items)} {what}")
            said = time.monotonic()
        yield item


@contextmanager
def progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True, force_jupyter=False, markup=False, highlight=False)
    bar = bars.Progress(
        bars.TextColumn("{task.fields[stage]}", markup=False),
        bars.BarColumn(bar_width=20),
        bars.TimeElapsedColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=2,  # drawing takes a core from the fit that is being timed
        disable=not console.is_terminal,
    )
    with bar:
        yield _Bar(bar)


def plan_line(planned: Planned) -> str:
    stored = counted(planned.stored, "fit")
    if not planned.fits:
        reused = f"; {stored} reused from an earlier run" * bool(planned.stored)
        return f"Planned: no new fits{reused}."
    line = f"Planned: {'about ' * (not planned.is_exact)}{counted(planned.fits, 'fit')}"
    line += f" ({planned.stored:,} more reused from an earlier run)" * bool(planned.stored)
    line += f", {planned.width} at a time" * (planned.width > 1)
    line += f", in {about(planned.seconds)}."
    if planned.unknown:
        names = in_words(sorted(planned.unknown))
        line += f" The speed of {names} is a guess until the first fits end."
    return line


class _Bar(Progress):
    def __init__(self, bar: bars.Progress) -> None:
        self._bar, self._task = bar, bar.add_task("", total=None, stage="")
        self._last_said: tuple[Stage, int] | None = None
        self._has_planned = False

    def plan(self, planned: Planned) -> None:
        line = plan_line(planned)
        if self._has_planned:
            line = line.replace("Planned:", "Planned next:", 1)
        if not self._has_planned or planned.seconds > _LONG_SECONDS:
            self._bar.console.print(printable(line), soft_wrap=True)
        self._has_planned = True

    def update(
        self,
        done: int,
        total: int,
        upcoming: Trial | None,
        stage: Stage,
        seconds_left: float | None,
    ) -> None:
        left = "" if seconds_left is None else f", {about(seconds_left)} left"
        doing = f"{upcoming.entrant or upcoming.library}, {upcoming.split.name}" if upcoming else ""
        description = printable(f"{stage.unit}{left}  {doing}")
        name = printable(stage.name)
        self._bar.update(
            self._task, completed=done, total=total, description=description, stage=name
        )
        is_counted = total > 1  # a stage of one step is only named
        reached = stage, 10 * done // total if is_counted else 0
        if self._bar.disable and reached != self._last_said:
            line = f"{name}: {done:,} of {total:,} {stage.unit} done{left}"
            self._bar.console.print(line if is_counted else name, soft_wrap=True)
        self._last_said = reached
