"""A Raw is a table as its format gives it: names, and columns that may still be text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from gzip import open as open_gzip
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from boostbench.data.messages import DataWarning
from boostbench.errors import InputError


@dataclass(frozen=True)
class Raw:
    names: list[str]  # "" where a column has none
    # The columns at these positions, one by one, so that a format may read them as asked.
    columns: Callable[[Sequence[int]], Iterator[pd.Series]]
    target: str | None = None  # where the format names one
    warnings: list[DataWarning] = field(default_factory=list)
    usual_decimal: str | None = "."  # what 1.234 is read by, where nothing else settles it
    is_sparse: bool = False  # if so, a column that is absent is all zeros
    credit: str = ""
    path: str | None = None  # of a delimited file
    read_csv: dict[str, Any] = field(default_factory=dict)  # what pandas needs to find its rows
    totals: list[str] = field(default_factory=list)  # the label of such a row, once it is met


def in_memory(columns: Sequence[pd.Series]) -> Callable[[Sequence[int]], Iterator[pd.Series]]:
    return lambda positions: (columns[position] for position in positions)


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    opener = open_gzip if is_gzipped(path) else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8") as text:
            yield text
    except UnicodeError as error:
        raise undecodable(path, encoding) from error
    except LookupError as error:
        if isinstance(error, KeyError | IndexError):
            raise
        raise InputError(f"unknown --encoding {encoding!r}; try utf-8, cp1252 or utf-16") from error


def undecodable(path: Path, encoding: str | None) -> InputError:
    return InputError(
        f"{path.name!r} is not {encoding or 'UTF-8'} text; name its encoding with --encoding "
        "(Excel on Windows often writes cp1252 or utf-16)"
    )
