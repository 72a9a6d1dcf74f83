"""A Suite is a list of cases, and a case is one table and one model, for every library to fit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from boostbench.analysis.cells import Cell
from boostbench.data import Dataset, Split
from boostbench.libraries import DEFAULT_LIBRARIES, Spec, in_group

Table = Callable[[], tuple[Dataset, Split]]  # called late, so that listing the cases costs nothing

# These take minutes where the others take seconds, or start a server for each reading of memory.
SLOW_LIBRARIES = in_group("slow")


@dataclass(frozen=True, kw_only=True)
class Profile:
    """How large a run is."""

    name: str
    repeats: int
    trees: int
    rows: int  # wherever rows are not the axis
    many_rows: int  # of the tables that show threads and top speed
    row_axis: tuple[int, ...]
    column_axis: tuple[int, ...]
    libraries: tuple[str, ...] = DEFAULT_LIBRARIES + SLOW_LIBRARIES
    slow_limit: float  # values × trees, above which a slow library is skipped
    release_step: int = 1  # 2 takes every second release, since each is a download
    # Of the run, for a suite that needs a cluster: its address, and `describe_workers` of it.
    scheduler: str | None = None
    workers: Sequence[Mapping[str, Any]] = ()


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            name="quick",
            repeats=3,
            trees=30,
            rows=20_000,
            many_rows=100_000,
            row_axis=(10_000, 30_000, 100_000),
            column_axis=(10, 50, 250),
            libraries=DEFAULT_LIBRARIES,
            slow_limit=2e7,
            release_step=2,
        ),
        Profile(
            name="standard",
            repeats=5,
            trees=50,
            rows=50_000,
            many_rows=1_000_000,
            row_axis=(10_000, 100_000, 1_000_000),
            column_axis=(10, 50, 300, 2_000),
            slow_limit=2e7,
        ),
        Profile(
            name="large",
            repeats=5,
            trees=200,
            rows=500_000,
            many_rows=10_000_000,
            row_axis=(10_000, 100_000, 1_000_000, 10_000_000),
            column_axis=(10, 50, 300, 2_000),
            slow_limit=3e9,
        ),
    )
}


@dataclass(frozen=True)
class SuiteCase:
    name: str
    table: Table
    spec: Spec | None  # None: each library's defaults
    x: float | None = None  # its place on the suite's axis
    series: str = ""  # the line that it lies on there, if a library has several
    skip: str | None = None  # why it cannot be run here
    baseline: str | None = None  # the case that this one is a variation of
    libraries: Sequence[str] | None = None  # those that take part, if not the profile's
    trial: Mapping[str, Any] = field(default_factory=dict)  # other fields of its Trials
    figure: str = "fit_seconds"  # the time that it is a race for
    rotates: bool = False  # each repeat holds out another fold, since one alone is a noisy judge
    # By library: the versions that race each other, in place of the libraries.
    releases: Mapping[str, Sequence[str]] = field(default_factory=dict)


# From a suite's cells: the sentence that answers its question, and what else it adds to a summary.
Analysis = Callable[[Sequence[Cell]], dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    question: str
    varies: str = ""  # for the front page: what its cases differ in
    about: str = ""  # for its page: what the cases vary, and what their names mean
    absences: str = ""  # for its page: why its cases leave some libraries out
    cases: Callable[[Profile], Iterable[SuiteCase]]
    analysis: Analysis
    axis: str | None = None  # what a case's `x` counts
    # What its page needs to know of the hardware, as more keys of the summary.
    facts: Callable[[Profile], dict[str, Any]] = lambda _: {}
    is_race: bool = True  # if not, a library is set against itself, and no lead counts elsewhere
    needs_cluster: bool = False  # its trials are the clients of one, and are not sent to it

    def read(self, cells: Sequence[Cell]) -> dict[str, Any]:
        if any(cell.times for cell in cells):
            return self.analysis(cells)
        is_skipped = all(cell.status == "skipped" for cell in cells)
        return {"sentence": "Nothing could be run here." if is_skipped else "No library finished."}
