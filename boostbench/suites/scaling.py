"""How time and memory grow: with threads, with rows, and with columns."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import psutil

from boostbench.analysis import answers
from boostbench.libraries import Spec
from boostbench.suites import tables
from boostbench.suites.suite import Profile, Suite, SuiteCase
from boostbench.trials.machine import available_cores

_GENERATED, _REAL = "generated data", "the flights table"
_REAL_SIZES = (10_000, 30_000, 100_000, tables.MOST_FLIGHTS)
_CPUS = Path("/sys/devices/system/cpu")


def leafwise(profile: Profile) -> Spec:
    """CatBoost keeps its symmetric trees, at 64 leaves."""
    return Spec(n_estimators=profile.trees, max_depth=None, max_leaves=63)


def doublings(most: int) -> list[int]:
    """The powers of two below it, and itself."""
    return sorted({most, *(2**power for power in range(most.bit_length()))})


def physical_cores() -> int:
    """How many of the available cores are no second hardware thread of another."""
    siblings = [_CPUS / f"cpu{at}/topology/thread_siblings_list" for at in _usable_cpus()]
    if siblings and all(map(Path.exists, siblings)):
        return min(len({path.read_text() for path in siblings}), available_cores())
    return min(psutil.cpu_count(logical=False) or available_cores(), available_cores())


def _usable_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()


def _threads(profile: Profile) -> Iterator[SuiteCase]:
    n_rows, spec = profile.many_rows // 2, leafwise(profile)
    real = tables.flights(min(n_rows, tables.MOST_FLIGHTS))
    for start, series, table in (
        ("", _GENERATED, tables.numeric(n_rows)),
        ("flights, ", _REAL, real),
    ):
        for threads in sorted({*doublings(available_cores()), physical_cores()}):
            name, trial = f"{start}{threads} thread{'s' * (threads > 1)}", {"threads": threads}
            yield SuiteCase(name, table, spec, x=threads, series=series, trial=trial)


def _rows(profile: Profile) -> Iterator[SuiteCase]:
    spec = leafwise(profile)
    for n_rows in profile.row_axis:
        yield SuiteCase(
            f"{n_rows:,} rows", tables.numeric(n_rows), spec, x=n_rows, series=_GENERATED
        )
    for n_rows in (size for size in _REAL_SIZES if size <= profile.row_axis[-1]):
        name = f"flights, {n_rows:,} rows"
        yield SuiteCase(name, tables.flights(n_rows), spec, x=n_rows, series=_REAL)


def _columns(profile: Profile) -> Iterator[SuiteCase]:
    spec = Spec(n_estimators=profile.trees, max_depth=4)
    for n_columns in profile.column_axis:
        table = tables.numeric(profile.rows // 5, n_columns, held_out=profile.rows // 5)
        yield SuiteCase(f"{n_columns:,} columns", table, spec, x=n_columns)


SUITES = (
    Suite(
        name="threads",
        varies="Number of threads",
        question="How much faster is a fit with more threads?",
        about="Each library is fitted with matched settings, and more and more threads.",
        axis="Threads",
        cases=_threads,
        analysis=answers.by_series(answers.speed_ups),
        facts=lambda _: {"physical_cores": physical_cores()},
    ),
    Suite(
        name="rows",
        varies="Number of rows",
        question="How do fit time and memory grow with the number of rows?",
        about="Each library is fitted with matched settings, on more and more training rows.",
        axis="Rows",
        cases=_rows,
        analysis=answers.by_series(partial(answers.exponents, unit="rows")),
    ),
    Suite(
        name="columns",
        varies="Number of columns",
        question="How do fit time and memory grow with the number of columns?",
        about="Each library is fitted with matched settings, on generated data with more and "
        "more feature columns.",
        axis="Columns",
        cases=_columns,
        analysis=partial(answers.exponents, unit="columns"),
    ),
)
