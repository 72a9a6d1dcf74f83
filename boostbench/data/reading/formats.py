"""Which reader a file needs, and the formats that a library reads whole."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from boostbench.data.limits import check_size
from boostbench.data.messages import DataWarning, examples
from boostbench.data.options import TableOptions, find_column
from boostbench.data.reading.arff import open_arff
from boostbench.data.reading.delimited import open_delimited
from boostbench.data.reading.layout import TOP_ROWS, find_layout, without_totals
from boostbench.data.reading.raw import Raw, in_memory, is_gzipped, open_text, undecodable
from boostbench.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OTHER_FORMATS = (".json", ".jsonl", ".zip", ".pkl", ".pickle", ".feather", ".npy", ".npz", ".h5")
_LIBSVM_LINE = re.compile(r"[-+.\deE]+(\s+(qid|\d+):[-+.\w]+)+\s*(#.*)?")
_ARFF_START = re.compile(r"@(relation|attribute)\s", re.IGNORECASE)
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TOP_CHARACTERS = 2**20

READ_ERRORS = (OSError, EOFError, zlib.error, pa.ArrowException)


def open_file(path: Path, options: TableOptions) -> Raw:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"cannot read a {suffix} file; give CSV, TSV, Parquet, a workbook, ARFF or LibSVM"
        )
    try:
        with path.open("rb") as file:
            signature = file.read(4)
        if suffix in (".parquet", ".pq") or signature == b"PAR1":
            return open_parquet(path)
        if suffix in _WORKBOOKS or signature in _WORKBOOK_SIGNATURES:
            return without_totals(open_workbook(path, options))
        top = _top_lines(path, options.get("encoding"))
        statements = [line.strip() for line in top if not line.lstrip().startswith(("%", "#"))]
        if suffix == ".arff" or _ARFF_START.match("".join(statements[:1])):
            return open_arff(path, options)
        if _is_libsvm(statements):
            return _open_libsvm(path)
        return without_totals(open_delimited(path, top, options))
    except READ_ERRORS as error:
        raise unreadable(path.name, error) from error


def _top_lines(path: Path, encoding: str | None) -> list[str]:
    """The first lines that are not blank: enough to tell the format by, beyond any comments."""
    top: list[str] = []
    n_statements = n_characters = 0
    with open_text(path, encoding) as text:
        for line in filter(str.strip, (line.removeprefix("\ufeff") for line in text)):
            if not top and "\0" in line:  # UTF-16 with no byte-order mark, or not text at all
                raise undecodable(path, encoding)
            top.append(line)
            n_statements += not line.lstrip().startswith(("%", "#"))
            n_characters += len(line)
            if n_statements == TOP_ROWS or (n_characters > _TOP_CHARACTERS and len(top) > 10):
                break
    if not top:
        raise InputError(f"{path.name!r} is empty")
    return top


def unreadable(name: str, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return InputError(f"cannot read {name!r}: {cause}")


def open_frame(frame: pd.DataFrame) -> Raw:
    """The index is not a column. `attrs["credit"]` says whose data they are."""
    check_size(*frame.shape)
    names = [
        " ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns
    ]
    columns = in_memory([values for _, values in frame.items()])
    return Raw(names, columns, credit=str(frame.attrs.get("credit", "")))


def open_parquet(path: Path) -> Raw:
    with parquet.ParquetFile(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
    # An index that pandas saved without a name holds only row labels.
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    check_size(n_rows, len(names))

    def columns(positions: Sequence[int]) -> Iterator[pd.Series]:
        with parquet.ParquetFile(path) as file:
            for position in positions:
                name = names[position]
                table = file.read([name])
                at = table.schema.get_all_field_indices(name)[names[:position].count(name)]
                yield table.column(at).to_pandas(date_as_object=False)

    attrs = json.loads((schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return Raw(names, columns, credit=str(attrs.get("credit", "")))


def _is_libsvm(lines: Sequence[str]) -> bool:
    # A row of zeros is its label alone.
    return any(":" in line for line in lines) and all(
        _LIBSVM_LINE.fullmatch(line) or re.fullmatch(r"[-+.\d]+", line) for line in lines
    )


def _open_libsvm(path: Path) -> Raw:
    """Columns are named by the file's own indices, and an absent entry is zero."""
    from sklearn.datasets import load_svmlight_file

    try:
        with (gzip.open if is_gzipped(path) else open)(path, "rb") as file:
            X, y, queries = load_svmlight_file(file, zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise unreadable(path.name, error) from error
    first = 0 if (X.indices == 0).any() else 1
    check_size(len(y), X.shape[1] - first + 1)
    X, named = X.tocsc(), {"label": y} | ({"qid": queries} if len(queries) == len(y) else {})
    names = [*named, *map(str, range(first, X.shape[1]))]

    def columns(positions: Sequence[int]) -> Iterator[pd.Series]:
        for at in positions:
            name = names[at]
            yield pd.Series(named[name] if name in named else X[:, int(name)].toarray().ravel())

    return Raw(names, columns, target="label", is_sparse=True)


def open_workbook(path: Path, options: TableOptions) -> Raw:
    """The sheet that --sheet names or, without it, the visible one with the most cells."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if (wanted := options.get("sheet")) is not None:
                names = [find_column("sheet", wanted, book.sheet_names)]
            sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    except CalamineError as error:
        raise InputError(f"cannot read {path.name!r} as a workbook: {error}") from error
    if not sheets:
        raise InputError(f"{path.name!r} is empty")
    sheet = max(sheets, key=lambda each: each.height * each.width)
    check_size(sheet.height, sheet.width)

    rows = sheet.to_python()
    top = [list(map(_as_text, row)) for row in rows[: 2 * TOP_ROWS]]
    layout = find_layout(top, len(top[0]), options.get("header"))
    if others := [each.name for each in sheets if each is not sheet]:
        message = f"The workbook has other sheets: {examples(others)}."
        action = f"Read {sheet.name!r}, the largest; --sheet names another."
        layout.warnings.append(DataWarning("layout", None, message, action))
    body = rows[layout.first_row :]
    columns = [_column([row[at] for row in body]) for at in range(len(layout.names))]
    return Raw(layout.names, in_memory(columns), warnings=layout.warnings)


def _column(cells: Sequence[Any]) -> pd.Series:
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pd.Series([None if cell == "" else cell for cell in cells], dtype=float)
    return pd.Series(map(_as_text, cells), dtype="string")


def _as_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def open_openml(identifier: str) -> Raw:
    from sklearn.datasets import fetch_openml

    if not identifier.strip().isdecimal():
        raise InputError(f"openml: takes a data set's number, as in openml:31, not {identifier!r}")
    try:
        found = fetch_openml(data_id=int(identifier), as_frame=True, parser="pandas", n_retries=1)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot fetch OpenML data set {identifier}: {str(error).partition(chr(10))[0]}; "
            "download its ARFF or Parquet file, and give that"
        ) from error
    credit = [f"{found.details['name']}, from OpenML", found.details.get("licence")]
    return replace(
        open_frame(found.frame),
        target=found.target_names[0] if len(found.target_names) == 1 else None,
        credit="; ".join(filter(None, credit)),
    )
