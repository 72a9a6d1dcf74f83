"""Progress on stderr: a bar in a terminal, and a line for every tenth of the run in a log."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from boostbench.analysis.wording import printable
from boostbench.data.messages import SEVERE, DataWarning
from boostbench.trials import Progress, Trial

_MOST_ANNOUNCED = 10


def announce(warnings: Sequence[DataWarning]) -> None:
    """Name the faults that could void a run before it starts, while stopping it is cheap."""
    for warning in [each for each in warnings if each.kind in SEVERE][:_MOST_ANNOUNCED]:
        print(printable(f"warning: {warning}"), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True, force_jupyter=False, markup=False, highlight=False)
    bar = bars.Progress(
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=2,  # drawing takes a core from the fit that is being timed
        disable=not console.is_terminal,
    )
    task = bar.add_task("", total=None)
    last_tenth = None

    def report(done: int, total: int, upcoming: Trial | None, unit: str = "trials") -> None:
        nonlocal last_tenth
        doing = (
            printable(f"{upcoming.entrant or upcoming.library}, {upcoming.split.name}")
            if upcoming
            else ""
        )
        bar.update(task, completed=done, total=total, description=f"{unit}  {doing}")
        tenth = 10 * done // max(total, 1)
        if bar.disable and tenth != last_tenth:
            console.print(f"{done} of {total} {unit} done")
        last_tenth = tenth

    with bar:
        yield report
