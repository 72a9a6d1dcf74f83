"""The arguments that several commands share, declared once."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from boostbench.errors import InputError

RESULTS_FOLDER = Path("boostbench-results")
_RUNNING = "Running"
_OUTPUT = "Output"

DATA_HELP = (
    "A file (CSV, TSV, Parquet, workbook, ARFF, LibSVM), openml:ID, or a bundled data set: adult, "
    "ames, credit, flights, grants, breast_cancer, diabetes, digits, wine."
)

Data = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]
Target = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="What to predict: a name, a number, or last.")
]
Libraries = Annotated[
    str | None, typer.Option(metavar="A,B", help="The libraries to run, with commas between.")
]
Enter = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=WHAT",
        help="Enter an estimator or an adapter (prod=file.py:make), a library under another name, "
        "or another release (old=xgboost@2.1.4).",
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(help="Threads for each fit.", show_default="all cores", rich_help_panel=_RUNNING),
]
Device = Annotated[
    str,
    typer.Option(
        metavar="cpu|cuda",
        help="Where the libraries train. One that cannot use the GPU is skipped.",
        rich_help_panel=_RUNNING,
    ),
]
Seed = Annotated[int, typer.Option(help="Seeds the folds and the fits.", rich_help_panel=_RUNNING)]
Timeout = Annotated[
    float,
    typer.Option(metavar="SECONDS", help="The most for one trial.", rich_help_panel=_RUNNING),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Run the trials on this Dask cluster.", rich_help_panel=_RUNNING
    ),
]
Fresh = Annotated[
    bool,
    typer.Option("--fresh", help="Run stored trials again.", rich_help_panel=_RUNNING),
]
Out = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="Where the store and index.html go.",
        show_default=f"a folder in {RESULTS_FOLDER}",
        rich_help_panel=_OUTPUT,
    ),
]
Json = Annotated[
    bool,
    typer.Option("--json", help="Print one JSON object, not a table.", rich_help_panel=_OUTPUT),
]


def parse_entrants(assignments: Iterable[str] | None) -> dict[str, str]:
    entrants = {}
    for assignment in assignments or ():
        name, _, what = (part.strip() for part in assignment.partition("="))
        if not what or name in entrants:
            raise InputError(f"--enter takes NAME=WHAT, with a new name each, not {assignment!r}")
        entrants[name] = what
    return entrants


def parse_settings(assignments: Iterable[str] | None) -> dict[str, Any]:
    """`name=value` pairs. A value is a number, true, false or none if it reads as one."""
    settings = {}
    for assignment in assignments or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes name=value, not {assignment!r}")
        settings[name] = _parse_value(text)
    return settings


def _parse_value(text: str) -> Any:
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return {"true": True, "false": False, "none": None, "null": None}.get(text.lower(), text)
