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
    "encoding": _flag(str, "NAME", "The file's encoding if not UTF-8, such as cp1252.", _READING),
    "separator": _flag(
        str, "CHAR", "The separator between cells: a character, or the word tab or space.", _READING
    ),
    "decimal": _flag(
        str, ".|,", "The decimal mark, if a number like 1,234 could be read two ways.", _READING
    ),
    "dates": _flag(
        str,
        "dmy|mdy|ymd",
        "The order of day, month and year, if the dates leave it open.",
        _READING,
    ),
    "header": Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header",
            help="Whether the file has a row of column names, if the guess is wrong.",
            rich_help_panel=_READING,
        ),
    ],
    "sheet": _flag(str, "NAME", "The sheet of an Excel file. By default, the largest.", _READING),
    "missing": _flag(
        list[str], "VALUE", "A value that means missing, as in --missing=-200.", _READING
    ),
}
_COLUMN_FLAGS = {
    "task": _flag(
        str,
        "KIND",
        "classification, binary, multiclass, regression or ranking. By default it is guessed from "
        "the target.",
        _TASK,
    ),
    "positive": _flag(
        str,
        "LABEL",
        "Of two classes, the one that average precision, f1, precision and recall are about. "
        "By default it is the one that says yes, as 1 or true does, or else the rarer.",
        _TASK,
    ),
    "loss": _flag(
        str,
        "NAME",
        "The loss of a regression: squared (the default), absolute, huber, poisson, gamma, "
        "tweedie:POWER or quantile:LEVEL, as in quantile:0.9.",
        _TASK,
    ),
    "exposure": _flag(
        str,
        "COLUMN",
        "The time or volume over which each row's target was counted, such as years insured.",
        _TASK,
    ),
    "query": _flag(
        str, "COLUMN", "For ranking: the query ID. Rows that share one are ranked together.", _TASK
    ),
    "drop": _flag(list[str], "A,B", "Columns to leave out.", _COLUMNS),
    "keep": _flag(
        list[str],
        "A,B",
        "Use these columns as features, even if they look like a target leak, a group key, a "
        "timestamp or an ID. Otherwise the first three stop the run, and an ID is dropped.",
        _COLUMNS,
    ),
    "categorical": _flag(
        list[str], "A,B", "Columns to read as categories, even if they hold numbers.", _COLUMNS
    ),
    "weight": _flag(str, "COLUMN", "Sample weights, for both fitting and scoring.", _COLUMNS),
    "group": _flag(
        str,
        "A,B",
        "Keep rows that agree in these columns in one fold, as GroupKFold does.",
        _COLUMNS,
    ),
    "time": _flag(
        str,
        "A,B",
        "Order the rows by these columns, and train each fold on earlier rows only.",
        _COLUMNS,
    ),
    "duplicates": _flag(
        str,
        "drop|keep",
        "Drop duplicate rows, or keep them as ordinary rows. By default, all copies of a row go to "
        "one fold.",
        _COLUMNS,
    ),
    "test": _flag(
        str, "FILE", "Train on DATA and score on this file, with no cross-validation.", _COLUMNS
    ),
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
