"""How time and memory grow: with threads, with rows, and with columns."""

from collections.abc import Iterator

from boostbench.analysis import answers
from boostbench.libraries import Spec
from boostbench.suites import tables
from boostbench.suites.suite import Profile, Suite, SuiteCase
from boostbench.trials.machine import available_cores


def leafwise(profile: Profile) -> Spec:
    """CatBoost keeps its symmetric trees, at 64 leaves."""
    return Spec(n_estimators=profile.trees, max_depth=None, max_leaves=63)


def _threads(profile: Profile) -> Iterator[SuiteCase]:
    table = tables.numeric(profile.many_rows // 2)
    for threads in (2**power for power in range(available_cores().bit_length())):
        name = f"{threads} thread{'s' * (threads > 1)}"
        yield SuiteCase(name, table, leafwise(profile), x=threads, trial={"threads": threads})


def _rows(profile: Profile) -> Iterator[SuiteCase]:
    for n_rows in profile.row_axis:
        yield SuiteCase(f"{n_rows:,} rows", tables.numeric(n_rows), leafwise(profile), x=n_rows)


def _columns(profile: Profile) -> Iterator[SuiteCase]:
    spec = Spec(n_estimators=profile.trees, max_depth=4)
    for n_columns in profile.column_axis:
        table = tables.numeric(profile.rows // 5, n_columns, held_out=profile.rows // 5)
        yield SuiteCase(f"{n_columns:,} columns", table, spec, x=n_columns)


SUITES = (
    Suite(
        name="threads",
        question="How much do more threads help?",
        axis="Threads",
        cases=_threads,
        analysis=answers.speed_ups,
    ),
    Suite(
        name="rows",
        question="How do time and memory grow with the rows?",
        axis="Rows",
        cases=_rows,
        analysis=answers.exponents,
    ),
    Suite(
        name="columns",
        question="How do time and memory grow with the columns?",
        axis="Columns",
        cases=_columns,
        analysis=answers.exponents,
    ),
)
