"""CSV and its kin, read by DuckDB from a copy in which each line starts with its number.

The numbers account for every line: DuckDB lets a quote that is never closed take the rest of the
file, with no error. Its sniffer is off, since it takes decimal commas for separators and
apostrophes for quotes, and loses the rows between them.
"""

import csv
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from boostbench.data.limits import check_size
from boostbench.data.messages import DataWarning, counted, examples
from boostbench.data.options import TableOptions
from boostbench.data.reading.layout import TOP_ROWS, Layout, find_layout
from boostbench.data.reading.raw import Raw, in_memory, is_gzipped, open_text
from boostbench.errors import InputError

_SEPARATORS = "\t;|,"  # the comma last, since it may be a decimal mark
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SPARE_COLUMNS = 16  # room for a row that is too long, so that a message can show it
_LONGEST_ROW_BYTES = 2**24
_ESCAPED_QUOTE = "\uffff"  # not a character, so it can stand in for \" while DuckDB reads


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str = '"'
    is_aligned: bool = False  # any run of spaces and tabs is one separator
    has_escapes: bool = False  # \" and \\ stand for " and \

    def plain(self, line: str) -> str:
        """The line without the two habits that DuckDB misreads: it drops the \\ of C:\\new."""
        if self.has_escapes:
            parts = line.split("\\\\")
            line = "\\".join(part.replace(f"\\{self.quote}", _ESCAPED_QUOTE) for part in parts)
        if self.is_aligned:
            quoted = f"(?:{self.quote}[^{self.quote}]*{self.quote})+|" if self.quote else ""
            line = " ".join(re.findall(rf"(?:{quoted}[^ \t\n])[^ \t\n]*", line))
        return line.removesuffix("\n")

    def widths(self, lines: Sequence[str]) -> Counter[int]:
        """How many of these lines have each number of cells above one."""
        text, mark = (
            "\n".join(map(self.plain, lines)),
            f"[{re.escape(self.separator)}{_SEPARATORS}]",
        )
        for quote in dict.fromkeys(['"', self.quote] if self.quote else []):
            # The last line may end inside a cell.
            cell = rf"{quote}(?:{quote}{quote}|[^{quote}])*+(?:{quote}(?= *(?:{mark}|$))|\Z)"
            text = re.sub(rf"(^|{mark}) ?{cell}", r"\1", text, flags=re.MULTILINE)
        rows = text.split("\n")
        return Counter(row.count(self.separator) + 1 for row in rows if self.separator in row)


@dataclass(frozen=True)
class _Grid:
    """Every row of a file, its titles and blank lines among them."""

    path: Path
    separator: str
    cells: pa.Table  # null beyond a row's last cell
    n_cells: NDArray[np.intp]
    lines: NDArray[np.int64]  # where each row starts, and then the line after the last

    def rows(self, at: NDArray[np.intp]) -> list[list[str]]:
        padded = zip(*(column.take(at).to_pylist() for column in self.cells.columns), strict=True)
        return [list(row[:n]) for row, n in zip(padded, self.n_cells[at], strict=True)]


class _LineError(InputError):
    def __init__(self, path: Path, line: int, fault: str) -> None:
        super().__init__(f"line {line:,} of {path.name!r} {fault}")
        self.line = line


class _QuoteError(_LineError):
    def __init__(self, path: Path, line: int) -> None:
        fault = "opens a quote that does not close at the end of its cell; mend the line"
        super().__init__(path, line, fault)


def open_delimited(path: Path, top: Sequence[str], options: TableOptions) -> Raw:
    """`top` has the file's first lines, but for the blank ones."""
    dialect = _choose_dialect(_without_comments(top), options.get("separator"))
    if not replace(dialect, quote="").widths(_without_comments(top)):
        raise InputError(
            f"{path.name!r} reads as one column, starting {examples([top[0].strip()])}; "
            "name what parts its cells with --separator"
        )
    # The first \" may come on any line, and so may the first empty cell between single spaces.
    variants = [dialect, replace(dialect, has_escapes=True), replace(dialect, is_aligned=False)]
    faults = []
    for variant in dict.fromkeys(variants):
        try:
            return _read(path, top, variant, options)
        except _LineError as fault:
            faults.append(fault.with_traceback(None))  # which would hold on to the table
    furthest = max(faults, key=lambda fault: fault.line)
    if isinstance(furthest, _QuoteError):
        with suppress(_LineError):
            raw = _read(path, top, replace(dialect, quote=""), options)
            if not any(name.startswith(dialect.quote) for name in raw.names):
                message = f"Line {furthest.line:,} opens a quote that does not close in its cell."
                action = "Every line is a whole row, so quotes are read as text."
                raw.warnings.append(DataWarning("layout", None, message, action))
                return raw
    raise furthest


def _without_comments(top: Sequence[str]) -> Sequence[str]:
    lines = [line for line in top if not line.startswith("#")]
    return lines if len(lines) > 1 else top  # each row may start with a colour, such as #ff0000


def _choose_dialect(top: Sequence[str], separator: str | None) -> _Dialect:
    """The one that cuts the most lines into the same number of cells."""

    def n_even(dialect: _Dialect) -> int:
        ways = [replace(dialect, has_escapes=escapes) for escapes in (False, True)]
        counts = [n for way in ways for n in way.widths(top).values()]
        return max(counts, default=int(dialect.separator in top[0]))

    def most_lines_hold(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in top) > len(top)

    quotes = "'\"" if most_lines_hold(r"""^[^"]*(?<!\w)'[^'"]*'(?!\w)[^"]*$""") else "\"'"
    spaced = [_Dialect(" ", quote, aligned) for quote in quotes for aligned in (True, False)]
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator.encode()) != 1 or separator in '"\r\n0123456789':
            raise InputError(f"--separator takes one character, tab or space, not {separator!r}")
        marked = [_Dialect(separator, quote) for quote in quotes if quote != separator]
        return max(spaced if separator == " " else marked, key=n_even)

    best = max((_Dialect(mark, quote) for quote in quotes for mark in _SEPARATORS), key=n_even)
    by_spaces = max(spaced, key=n_even)
    # Most text has spaces. They part cells where numbers are lined up, or nothing else does well.
    margin = 1 if most_lines_hold(r"\d {2,}[-+.]?\d") else 2
    return by_spaces if n_even(by_spaces) >= max(margin * n_even(best), 2) else best


def _read(path: Path, top: Sequence[str], dialect: _Dialect, options: TableOptions) -> Raw:
    widths = dialect.widths(_without_comments(top))
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    check_size(path.stat().st_size * len(top) // len("".join(top).encode()), width)
    n_columns = max([width, *dialect.widths(top)]) + _SPARE_COLUMNS
    grid = _read_grid(path, options.get("encoding"), dialect, n_columns)

    first_rows = grid.rows(np.flatnonzero(np.cumsum(grid.n_cells > 1) <= len(top)))
    layout = find_layout(first_rows, width, options.get("header"))
    warnings = [*layout.warnings, *_check_line_breaks(grid, layout), *_check_widths(grid, layout)]
    body = grid.cells.select(range(width)).slice(layout.first_row)
    if not (is_row := grid.n_cells[layout.first_row :] == width).all():
        body = body.filter(is_row)
    columns = [pd.Series(pd.arrays.ArrowExtensionArray(column)) for column in body.columns]
    usual_decimal = None if dialect.separator == ";" else "."
    return Raw(
        layout.names,
        in_memory(columns),
        warnings=warnings,
        usual_decimal=usual_decimal,
        path=str(path),
        read_csv=_pandas_arguments(grid, layout, dialect, options.get("encoding")),
    )


def _pandas_arguments(
    grid: _Grid, layout: Layout, dialect: _Dialect, encoding: str | None
) -> dict[str, Any]:
    """Those that differ from pandas.read_csv's defaults."""
    ragged = np.flatnonzero(grid.n_cells != len(layout.names))
    remarks = [
        at for at, row in zip(ragged, grid.rows(ragged), strict=True) if "".join(row).strip()
    ]
    skipped = sorted({*range(layout.first_row), *map(int, remarks)})
    header = grid.rows(np.arange(1))[0]
    is_plain = skipped == [0] and header == layout.names and len({"", *header}) > len(header)
    arguments = {
        "sep": r"\s+" if dialect.is_aligned else dialect.separator.strip(","),
        "quotechar": dialect.quote.strip('"'),
        "quoting": None if dialect.quote else csv.QUOTE_NONE,
        "escapechar": "\\" * dialect.has_escapes,
        "encoding": encoding,
        "compression": "gzip" * (is_gzipped(grid.path) and grid.path.suffix != ".gz"),
        "skiprows": None if is_plain else skipped,
        "names": None if is_plain else layout.names,
    }
    return {name: value for name, value in arguments.items() if value}


def _read_grid(path: Path, encoding: str | None, dialect: _Dialect, n_columns: int) -> _Grid:
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        copy, n_lines = Path(folder, "numbered.csv"), 0
        with open_text(path, encoding) as text, copy.open("w", encoding="utf-8") as numbered:
            first = text.readline().removeprefix("\ufeff")
            for n_lines, line in enumerate(chain([first], text, [""]), start=1):
                numbered.write(f"{n_lines}{dialect.separator}{dialect.plain(line)}\n")
        database.execute("SET enable_progress_bar = false")
        try:
            table = database.read_csv(
                str(copy),
                auto_detect=False,
                header=False,
                columns={"line": "BIGINT"} | {str(at): "VARCHAR" for at in range(n_columns)},
                sep=dialect.separator,
                quotechar=dialect.quote,
                escapechar=dialect.quote,
                strict_mode=True,
                null_padding=True,
                na_values="\n",  # which no unquoted cell can be, so that an empty cell is not null
                allow_quoted_nulls=False,
                parallel=False,
                max_line_size=_LONGEST_ROW_BYTES,
                buffer_size=2 * _LONGEST_ROW_BYTES,
            ).to_arrow_table()
        except duckdb.Error as error:
            raise _explained(error, path) from error

    # The copy ends with one more line, which only an open quote can keep from being a row.
    lines, cells = table["line"].to_numpy(), table.drop_columns("line")[:-1]
    if lines[-1] != n_lines:
        raise _QuoteError(path, lines[-1])
    undone = {_ESCAPED_QUOTE: dialect.quote} if dialect.has_escapes else {}
    if len(lines) < n_lines:
        undone[rf"\n\d+\x{ord(dialect.separator):02x}"] = "\n"
    for pattern, original in undone.items():
        columns = [compute.replace_substring_regex(c, pattern, original) for c in cells.columns]
        cells = pa.table(columns, cells.column_names)
    n_cells = np.zeros(len(cells), np.intp)
    for column in cells.columns:
        n_cells += column.is_valid().to_numpy()
    return _Grid(path, dialect.separator, cells, n_cells, lines)


def _explained(error: Exception, path: Path) -> InputError:
    found = re.search(r"Original Line:\s*(\d+)", str(error))
    if found is None:
        return InputError(f"cannot read {path.name!r}: {str(error).splitlines()[0]}")
    if "Expected Number of Columns" in str(error):
        return _LineError(path, int(found[1]), "has more cells than the others; mend the line")
    return _QuoteError(path, int(found[1]))


def _check_line_breaks(grid: _Grid, layout: Layout) -> Iterator[DataWarning]:
    """A row of several lines may be several rows, caught between two stray quotes."""
    long = np.flatnonzero(np.diff(grid.lines) > 1)
    for at, cells in zip(long, grid.rows(long[:TOP_ROWS]), strict=False):
        lines = list(filter(str.strip, grid.separator.join(cells).split("\n")))
        n_like_rows = sum(layout.is_data(line.split(grid.separator)) for line in lines)
        is_ragged = at > layout.first_row and len(cells) != len(layout.names)
        if is_ragged or n_like_rows > max(1, len(lines) / 2):
            raise _QuoteError(grid.path, grid.lines[at])
    if len(long):
        where = f"{counted(len(long), 'row')}, from line {grid.lines[long[0]]:,}"
        yield DataWarning(
            "layout", None, f"Quotes hold a line break in {where}.", "Kept in its cell."
        )


def _check_widths(grid: _Grid, layout: Layout) -> Iterator[DataWarning]:
    """Only a blank line, a comment or a footer may have more or fewer cells than the others."""
    width, remarks = len(layout.names), []
    ragged = layout.first_row + np.flatnonzero(grid.n_cells[layout.first_row :] != width)
    for at, cells in zip(ragged, grid.rows(ragged), strict=True):
        if not any(map(str.strip, cells)):
            continue
        if len(cells) > 1 and not cells[0].startswith("#"):
            fault = f"has {len(cells):,} cells and the others {width:,}: {examples(cells, 5)}"
            remedy = f"mend the line, or give --separator if it is not {grid.separator!r}"
            raise _LineError(grid.path, grid.lines[at], f"{fault}; {remedy}")
        remarks.append(grid.separator.join(cells))
    if remarks:
        message = f"{counted(len(remarks), 'line')} held no row: {examples(remarks)}."
        yield DataWarning("layout", None, message, "Left out.")
