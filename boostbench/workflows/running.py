"""What every workflow shares: a runner on a folder's store, its page, and its command to replay."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from boostbench.data import Source
from boostbench.data.options import as_list
from boostbench.errors import InputError
from boostbench.report.files import check_outputs, write_whole
from boostbench.report.pages import render
from boostbench.report.progress import progress_bar
from boostbench.report.site import site_summary
from boostbench.report.suites import refreshed
from boostbench.trials import Limits, LocalExecutor, Record, Runner, Store
from boostbench.trials.cluster import DaskExecutor
from boostbench.trials.executors import SideBySide
from boostbench.trials.machine import available_cores
from boostbench.trials.store import FILE_NAME

PAGE_NAME = "index.html"
_MOST_SEED = 2**31 - 1  # LightGBM's seed is a 32-bit integer


@contextmanager
def open_runner(
    out: Path | None,
    *,
    timeout: float = Limits.seconds,
    progress: bool = False,
    scheduler: str | None = None,
    fresh: bool = False,
    threads_each: int | None = None,
) -> Iterator[Runner]:
    """A runner whose workers end with the block. Without a folder, nothing is kept.

    With `threads_each`, trials of that many threads that measure nothing share the machine.
    """
    if not timeout > 0:
        raise InputError(f"--timeout must be above 0, not {timeout:g}")
    check_outputs(out, [PAGE_NAME])
    limits = Limits(seconds=timeout)
    local = SideBySide(limits, threads_each) if threads_each else LocalExecutor(limits)
    with (
        DaskExecutor(scheduler, limits) if scheduler else local as executor,
        Store(out) as store,
        progress_bar() if progress else nullcontext() as report,
    ):
        yield Runner(store, executor, report, fresh)


def check_folders(folders: Iterable[Path]) -> None:
    """For a command that writes to several folders: refuse any of them before the first fit."""
    for folder in folders:
        check_outputs(folder, [PAGE_NAME])
        if (folder / FILE_NAME).exists() or folder.is_file():
            Store(folder).close()


def choose_threads(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"--threads must be 1 or more, not {threads}")
    return threads or available_cores()


def check_seed(seed: int) -> None:
    if not 0 <= seed <= _MOST_SEED:
        raise InputError(f"--seed must be from 0 to {_MOST_SEED}, not {seed}")


def publish(out: Path, kind: str, summary: Mapping[str, Any], table: Sequence[Record] = ()) -> None:
    """Store a finished run, and draw the folder's page from the store."""
    with Store(out) as store:
        store.add_run(kind, summary, table)
        run = store.latest_run()  # as stored, so that `report` draws the same page
    assert run is not None
    write_whole(out / PAGE_NAME, render(*run))


def rebuild_pages(folder: Path) -> list[Path]:
    """Draw again the page of every store in or under the folder. Nothing is fitted.

    A folder of runs, with no store of its own, also gets a front page.
    """
    stores = sorted(folder.rglob(FILE_NAME))
    if not stores:
        raise InputError(f"no {FILE_NAME} in or under {str(folder)!r}; name a run's --out folder")
    check_folders([folder, *(store.parent for store in stores)])
    runs = {store.parent: run for store in stores if (run := _latest_run(store.parent))}
    if not runs:
        raise InputError(f"no run in {str(folder)!r} has finished; repeat its command to resume it")
    for place, (kind, summary) in runs.items():
        suites = [run for at, (of, run) in runs.items() if of == "suite" and at.parent == place]
        # A list of suites repeats their headlines, which are worked out as their pages are drawn.
        shown = refreshed(summary, suites) if kind == "bench" else summary
        write_whole(place / PAGE_NAME, render(kind, shown))
    if folder not in runs:
        linked = {place.relative_to(folder).as_posix(): run for place, run in runs.items()}
        write_whole(folder / PAGE_NAME, render("site", site_summary(linked, folder.name)))
    return [place / PAGE_NAME for place in dict.fromkeys([*runs, folder])]


def _latest_run(folder: Path) -> tuple[str, dict[str, Any]] | None:
    with Store(folder) as store:
        return store.latest_run()


def replay_command(command: str, data: Source, arguments: Mapping[str, Any]) -> str:
    """A shell command or, for a frame, a call. An argument of None was not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if any(isinstance(table, pd.DataFrame) for table in (data, given.get("test"))):
        shown = [f"{name}={_in_python(value, name)}" for name, value in given.items()]
        return f"boostbench.{command}({', '.join([_in_python(data, 'frame'), *shown])})"
    words = [word for name, value in given.items() for word in _flag(name, value)]
    return shlex.join(["boostbench", command, str(data), *words])


def _in_python(value: Any, variable: str) -> str:
    if isinstance(value, pd.DataFrame):
        return variable
    return repr(str(value) if isinstance(value, Path) else value)


def _flag(name: str, value: Any) -> Iterator[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        yield f"--{flag}" if value else f"--no-{flag}"
    elif isinstance(value, Mapping):
        for setting, each in value.items():
            yield from ("--enter" if name == "entrants" else "--set", f"{setting}={each}")
    else:
        for each in map(str, as_list(value)):
            yield from [f"--{flag}={each}"] if each.startswith("-") else [f"--{flag}", each]
