"""The flags that say how to read a table and what its columns are for, declared once."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer

Command = Callable[..., None]

_READING, _COLUMNS, _TASK = "Reading the file", "Columns and splits", "Task and loss"


def _flag(kind: Any, metavar: str, text: str, panel: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text, rich_help_panel=panel)]


_READING_FLAGS = {
    "encoding": _flag(str, "NAME", "The text's encoding, if it is not UTF-8.", _READING),
    "separator": _flag(str, "CHAR", "What parts the cells: a character, tab or space.", _READING),
    "decimal": _flag(str, ".|,", "The decimal mark, where 1,234 is ambiguous.", _READING),
    "dates": _flag(str, "dmy|mdy|ymd", "The order of dates, where it is ambiguous.", _READING),
    "header": Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header",
            help="Whether a row names the columns.",
            rich_help_panel=_READING,
        ),
    ],
    "sheet": _flag(str, "NAME", "A workbook's sheet, if not the largest.", _READING),
    "missing": _flag(list[str], "VALUE", "A code that means missing: --missing=-200.", _READING),
}
_COLUMN_FLAGS = {
    "task": _flag(
        str, "KIND", "ranking; or classification or regression, if the guess is wrong.", _TASK
    ),
    "loss": _flag(
        str, "NAME", "poisson, gamma, tweedie:POWER, quantile:LEVEL, absolute or huber.", _TASK
    ),
    "exposure": _flag(
        str, "COLUMN", "The time or volume over which each row's target added up.", _TASK
    ),
    "query": _flag(str, "COLUMN", "Rows of one query are ranked against each other.", _TASK),
    "drop": _flag(list[str], "A,B", "Columns to leave out.", _COLUMNS),
    "keep": _flag(list[str], "A,B", "Columns to take as they are, despite a check.", _COLUMNS),
    "categorical": _flag(list[str], "A,B", "Columns whose values are levels, as typed.", _COLUMNS),
    "weight": _flag(str, "COLUMN", "Weighs the rows, in fits and in scores.", _COLUMNS),
    "group": _flag(str, "A,B", "Rows of one group stay in one fold.", _COLUMNS),
    "time": _flag(str, "A,B", "Every fold trains on earlier rows only.", _COLUMNS),
    "duplicates": _flag(str, "drop|keep", "Drop copies of rows, or shuffle them in.", _COLUMNS),
    "test": _flag(str, "FILE", "Train on DATA and score on this, with no folds.", _COLUMNS),
}


def with_reading_options(command: Command) -> Command:
    """Give a command the reading flags. Those that the user gave arrive in its `**table`."""
    return _with_flags(command, _READING_FLAGS)


def with_table_options(command: Command) -> Command:
    """Give a command a flag for every key of TableOptions, likewise."""
    return _with_flags(command, _COLUMN_FLAGS | _READING_FLAGS)


def _with_flags(command: Command, flags: Mapping[str, Any]) -> Command:
    @wraps(command)
    def call(**arguments: Any) -> None:
        unset = {name for name in flags if arguments.get(name) in (None, [])}
        command(**{name: value for name, value in arguments.items() if name not in unset})

    *own, _ = inspect.signature(command).parameters.values()
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in flags.items()
    ]
    # Typer reads both of these.
    vars(call)["__signature__"] = inspect.Signature([*own, *added])
    call.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return call
