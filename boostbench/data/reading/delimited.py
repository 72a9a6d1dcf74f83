"""CSV and its kin. DuckDB sniffs the dialect from the file's head, and Arrow reads the rest."""

import csv
import io
import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from boostbench.data.findings import Finding, counted, examples
from boostbench.data.limits import check_size
from boostbench.data.options import TableOptions
from boostbench.data.reading.header import TOP_ROWS, find_layout
from boostbench.data.reading.raw import Raw, is_gzipped, open_text, undecodable
from boostbench.errors import InputError

_SEPARATORS = "\t;|,"  # the comma last, since it may be a decimal mark
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_PASS_BYTES = 2**28  # about so much text is held at once
_MOST_PASSES = 8
_BLOCK_BYTES = 2**23  # no row may be longer


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str = '"'
    escape: str | None = None

    def reader(self, lines: Any) -> Any:
        return csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, escapechar=self.escape
        )

    def shape(self, sample: str) -> tuple[int, int]:
        """The usual number of cells in a row that is cut at all, and how many rows have it."""
        widths = Counter(len(row) for row in self.reader(io.StringIO(sample)) if len(row) > 1)
        return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def open_delimited(path: Path, head: str, options: TableOptions) -> Raw:
    if "\0" in head.partition("\n")[0]:  # UTF-16 with no byte-order mark, or not text at all
        raise undecodable(path, options.get("encoding"))
    lines = io.StringIO(head).readlines()
    sample = "".join([line for line in lines if line.strip()][:TOP_ROWS])
    if not sample:
        raise InputError(f"{path.name!r} is empty")
    dialect = _sniff(sample, options.get("separator"))
    width = dialect.shape(sample)[0]
    if width < 2:
        raise InputError(
            f"{path.name!r} reads as one column, starting {examples(sample.splitlines()[:1])}; "
            "name what parts its cells with --separator"
        )
    size = path.stat().st_size
    check_size(max(len(lines), size * len(lines) // len(head.encode())), width)

    reader, rows, line_numbers = dialect.reader(lines), [], [0]
    for row in reader:
        rows.append(row)
        line_numbers.append(reader.line_num)
    layout = find_layout(rows, width, options.get("header"))
    body = _Body(path, options.get("encoding"), dialect, width, line_numbers[layout.first_row])
    return Raw(
        layout.names,
        lambda positions: body.columns(positions, layout.findings),
        findings=layout.findings,
        usual_decimal=None if dialect.separator == ";" else ".",
    )


def _sniff(sample: str, separator: str | None) -> _Dialect:
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise InputError(f"--separator takes one character, tab or space, not {separator!r}")
    sniffed = _ask_duckdb(sample)
    plain = [_Dialect(each) for each in separator or _SEPARATORS]
    rivals = [replace(sniffed, separator=each.separator) for each in plain]
    # The sniffer can take a decimal comma for the separator, or an apostrophe for a quote. So its
    # dialect must cut more rows evenly than the plain ones do; its escape only needs to do as well.
    ranked = rivals + plain if sniffed.escape else plain + rivals
    return max(ranked, key=lambda dialect: dialect.shape(sample)[1])


def _ask_duckdb(sample: str) -> _Dialect:
    import duckdb

    offline: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    query = (
        "SELECT Delimiter, Quote, Escape "
        "FROM sniff_csv(?, all_varchar = true, ignore_errors = true)"
    )
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as database:
        path = Path(folder, "sample.csv")
        path.write_text(sample, encoding="utf-8")
        try:
            ((separator, quote, escape),) = database.execute(query, [str(path)]).fetchall()
        except duckdb.Error:
            return _Dialect(",")
    return _Dialect(separator, "'" if quote == "'" else '"', "\\" if escape == "\\" else None)


@dataclass(frozen=True)
class _Body:
    """The rows below the header."""

    path: Path
    encoding: str | None
    dialect: _Dialect
    width: int
    lines_above: int

    def columns(self, positions: Sequence[int], findings: list[Finding]) -> Iterator[pd.Series]:
        size = self.path.stat().st_size * (3 if is_gzipped(self.path) else 1)
        step = math.ceil(len(positions) / min(_MOST_PASSES, 1 + size // _PASS_BYTES))
        for start in range(0, len(positions), step):
            columns, remarks = self._read(positions[start : start + step])
            if remarks and not start:
                message = f"{counted(len(remarks), 'line')} held no row: {examples(remarks)}."
                findings.append(Finding("layout", None, message, "Left out."))
            while columns:
                yield pd.Series(pd.arrays.ArrowExtensionArray(columns.pop(0)))
            pa.default_memory_pool().release_unused()

    def _read(self, positions: Sequence[int]) -> tuple[list[pa.ChunkedArray], list[str]]:
        remarks = []

        def on_ragged_row(row: Any) -> str:
            cells = next(self.dialect.reader([row.text]))
            if not self._is_remark(cells):
                return "error"
            if any(map(str.strip, cells)):
                remarks.append(row.text)
            return "skip"

        names = [str(position) for position in range(self.width)]
        wanted = [names[position] for position in positions]
        try:
            table = arrow_csv.read_csv(
                pa.input_stream(self.path, compression="gzip" if is_gzipped(self.path) else None),
                arrow_csv.ReadOptions(
                    column_names=names,
                    skip_rows=self.lines_above,
                    encoding=self.encoding or "utf8",
                    block_size=_BLOCK_BYTES,
                    use_threads=False,
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    quote_char=self.dialect.quote,
                    escape_char=self.dialect.escape or False,
                    newlines_in_values=True,
                    invalid_row_handler=on_ragged_row,
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted
                ),
            )
        except (pa.ArrowInvalid, UnicodeError):
            self._blame_a_line()
            raise
        return table.columns, remarks

    def _is_remark(self, cells: Sequence[str]) -> bool:
        """A blank line, a comment or a footer. Any other ragged row has lost or gained a cell."""
        n_filled = sum(bool(cell.strip()) for cell in cells)
        is_prose = len(cells) == 1 and not any(mark in cells[0] for mark in '"\n')
        return n_filled == 0 or is_prose or cells[0].startswith("#")

    def _blame_a_line(self) -> None:
        """Arrow counts rows, not lines, so the file is read again to name the faulty one."""
        with open_text(self.path, self.encoding) as text:
            reader, line = self.dialect.reader(text), 1
            for cells in reader:
                is_ragged = len(cells) != self.width and not self._is_remark(cells)
                if is_ragged and line > self.lines_above:
                    raise InputError(
                        f"line {line:,} of {self.path.name!r} has {counted(len(cells), 'cell')} "
                        f"and the others {self.width:,}: {examples(cells, 5)}; mend the line, or "
                        f"give --separator if it is not {self.dialect.separator!r}"
                    )
                line = reader.line_num + 1
