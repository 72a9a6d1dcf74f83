"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from boostbench.data.findings import Finding, examples
from boostbench.data.limits import check_size
from boostbench.data.options import TableOptions, find_column
from boostbench.data.reading.header import TOP_ROWS, find_layout
from boostbench.data.reading.raw import Raw, in_memory
from boostbench.errors import InputError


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
        layout.findings.append(Finding("layout", None, message, action))
    body = rows[layout.first_row :]
    columns = [_column([row[at] for row in body]) for at in range(len(layout.names))]
    return Raw(layout.names, in_memory(columns), findings=layout.findings)


def _column(cells: Sequence[Any]) -> pd.Series:
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pd.Series([None if cell == "" else cell for cell in cells], dtype=float)
    return pd.Series(map(_as_text, cells), dtype="string")


def _as_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
