"""Which tables a board has: the built-in ones, or a user's files, frames or TOML file."""

import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from boostbench.data import BUILT_IN, Source
from boostbench.data.fetched import FETCHED
from boostbench.errors import InputError, check_type, unknown

_KEYS = {"source": str, "target": str, "test": str, "options": dict}


@dataclass(frozen=True)
class BoardTable:
    source: Source
    target: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # compare's, for this table alone


def choose_tables(data: Any) -> dict[str, BoardTable]:
    """From a source, a list of them, or a mapping from names to (source, target, options)."""
    named = list(_named(data))
    if not named:
        raise InputError("no data set was given; leave `data` out for the built-in board")
    # A file goes by its name alone, unless that would not tell two apart.
    short = Counter(name for name, _, _ in named)
    tables: dict[str, BoardTable] = {}
    for name, whole_name, table in named:
        if (name := name if short[name] == 1 else whole_name) in tables:
            raise InputError(f"{name!r} is given twice, and would count twice")
        tables[name] = table
    return tables


def _named(data: Any) -> Iterator[tuple[str, str, BoardTable]]:
    if isinstance(data, Mapping):
        for name, given in data.items():
            check_type("a data set's name", name, str, "text")
            parts = given if isinstance(given, tuple | list) else (given,)
            if not 1 <= len(parts) <= 3 or not all(isinstance(each, dict) for each in parts[2:]):
                raise InputError(f"give {name!r} as (data, target) or (data, target, options)")
            yield name, name, BoardTable(*parts)
        return
    for number, source in enumerate(data if isinstance(data, list | tuple) else [data], start=1):
        check_type("a data set", source, str | Path | pd.DataFrame, "a path, a name or a DataFrame")
        if isinstance(source, pd.DataFrame):
            yield f"data set {number}", f"data set {number}", BoardTable(source)
        elif Path(source).suffix.lower() == ".toml":
            yield from _listed_in(Path(source).expanduser())
        else:
            yield Path(source).stem, str(source), BoardTable(source)


def _listed_in(path: Path) -> Iterator[tuple[str, str, BoardTable]]:
    """Its `[data.NAME]` sections, which are written as a study's."""
    try:
        sections = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("data")
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if not sections or not isinstance(sections, dict):
        raise InputError(f"{path} lists no data set; give each a [data.NAME] with its source")
    for name, section in sections.items():
        try:
            yield name, name, _table_of(section, path.parent)
        except InputError as error:
            raise InputError(f"{path}: data {name!r}: {error}") from error


def _table_of(section: Any, folder: Path) -> BoardTable:
    if not isinstance(section, dict) or "source" not in section:
        raise InputError("it needs a source")
    for key, value in section.items():
        if key not in _KEYS:
            raise unknown("key", key, _KEYS)
        check_type(key, value, _KEYS[key], "a table" if key == "options" else "text")
    source, options = section["source"], dict(section.get("options", {}))
    if ":" in str(options.get("metric")):
        raise InputError("a file cannot name code to run; give your scorer as --metric")
    if test := section.get("test", options.get("test")):
        options["test"] = folder / str(test)
    is_named = source in BUILT_IN or source in FETCHED or source.startswith("openml:")
    is_file = not is_named or (folder / source).is_file()
    return BoardTable(folder / source if is_file else source, section.get("target"), options)
