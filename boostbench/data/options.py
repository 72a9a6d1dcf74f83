"""What a user can say about a table: how to read it, and what its columns are for."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

from boostbench.errors import InputError, unknown

Names = str | Iterable[str]


class TableOptions(TypedDict, total=False):
    """Each key is a flag of the same name. None means that it was not given."""

    task: str | None
    positive: Any  # a class's label
    loss: str | None
    exposure: str | None
    query: str | None
    drop: Names | None
    keep: Names | None  # as they are, though validation would drop them or stop
    categorical: Names | None
    group: Names | None
    time: Names | None
    weight: str | None
    duplicates: str | None
    test: Any  # a second table, which holds the test rows
    encoding: str | None
    separator: str | None
    decimal: str | None
    dates: str | None
    header: bool | None
    sheet: str | None
    missing: Any  # a value, or several


_CHOICES = {
    "task": ("classification", "binary", "multiclass", "regression", "ranking"),
    "duplicates": ("drop", "keep"),
    "decimal": (".", ","),
    "dates": ("dmy", "mdy", "ymd"),
}


def check_options(options: TableOptions) -> None:
    for name, value in options.items():
        if name not in TableOptions.__annotations__:
            raise unknown("option", name, TableOptions.__annotations__)
        if name in _CHOICES and value not in (None, *_CHOICES[name]):
            choices = " or ".join(map(repr, _CHOICES[name]))
            raise InputError(f"--{name} takes {choices}, not {value!r}")


def kind_of_target(options: TableOptions) -> str | None:
    """What --task says or, where another flag makes the target a number, `regression`."""
    is_number = any(options.get(name) is not None for name in ("loss", "exposure", "query"))
    return "regression" if is_number or options.get("task") == "ranking" else options.get("task")


def as_list(values: Any) -> list[Any]:
    if values is None:
        return []
    is_single = isinstance(values, str | os.PathLike) or not isinstance(values, Iterable)
    return [values] if is_single else list(values)


def find_column(what: str, wanted: object, names: Sequence[str]) -> str:
    """A column by its name, in any letter case; by its number from 1; or as `first` or `last`."""
    found = _matches(str(wanted), names)
    if not found:
        raise unknown(what, str(wanted), names)
    if len(found) > 1:
        raise InputError(f"the {what} {wanted!r} could be {found[0]!r} or {found[1]!r}")
    return found[0]


def find_columns(flag: str, wanted: Names | None, names: Sequence[str]) -> list[str]:
    """Several columns. Commas part them, unless the whole is a column's name."""
    parts = [
        part
        for each in map(str, as_list(wanted))
        for part in ([each] if _matches(each, names) else each.split(","))
    ]
    return [find_column(f"{flag} column", part, names) for part in parts if part.strip()]


def loosely(name: str) -> str:
    """A name without the differences that a reader would not notice."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _matches(wanted: str, names: Sequence[str]) -> list[str]:
    if wanted in names:
        return [wanted]
    # Columns that share a name were numbered, as in "y (1)". That name still means them.
    unnumbered = [re.sub(r" \(\d+\)$", "", name) for name in names]
    for plain in str, loosely:
        alike = [name for name in names if plain(name) == plain(wanted)]
        repeated = [n for n, u in zip(names, unnumbered, strict=True) if plain(u) == plain(wanted)]
        if len(repeated) > 1 or alike:
            return repeated if len(repeated) > 1 else alike
    key = loosely(wanted)
    number = int(key) if key.isdecimal() else {"first": 1, "last": len(names)}.get(key, 0)
    return [names[number - 1]] if 1 <= number <= len(names) else []
