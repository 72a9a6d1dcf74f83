"""Where a grid's rows are: below a header, if it has one, and above a row of totals.

A cell fits its column if it is a number among numbers, or a word that comes again. Data rows mostly
fit; a title and a header do not. Of the rows just above the data, the header is the fullest.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise

import pandas as pd
from pandas.api import types

from boostbench.data.messages import DataWarning, counted, examples
from boostbench.data.reading.cells import MISSING_AMONG_NUMBERS
from boostbench.data.reading.raw import Raw
from boostbench.errors import InputError

TOP_ROWS = 200
_NUMBER_OR_DATE = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d([-+\d.,:/'’() %$€eTZ]|[AP]M)*", re.I)

Row = Sequence[str]
_LABELS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "合计", "合計")
_LAST_ROWS = 200  # empty ones may follow it


@dataclass(frozen=True)
class Layout:
    names: list[str]
    first_row: int
    warnings: list[DataWarning]
    is_data: Callable[[Row], bool]  # whether a row is like those under the header


def find_layout(rows: Sequence[Row], width: int, header: bool | None) -> Layout:
    """`rows` are the grid's first. `header` says whether there is one, where the user said so."""
    top = {at: row for at, row in enumerate(rows) if _filled(row)}
    if not top:
        raise InputError("the data set is empty")
    columns = [
        _Column(cells) for cells in zip(*(r for r in top.values() if len(r) == width), strict=True)
    ]
    most_filled = max(_filled(row[:width]) for row in top.values())
    wide = [at for at, row in top.items() if _is_wide(row, width, most_filled)] or list(top)
    is_data = partial(_is_data, columns=columns)
    first_data = next((at for at in top if is_data(top[at])), None)

    above = [at for at in wide if first_data is None or at < first_data]
    # A comment, or a title with more cells than the table has, is the header only as a last resort.
    above = [at for at in above if not _is_remark(rows[at], width)] or above[-1:]
    # A blank line parts a block of notes from the header.
    starts = [at for before, at in pairwise(above) if not all(map(_filled, rows[before:at]))]
    if starts and first_data is not None:
        above = above[above.index(starts[-1]) :]
    at = max(above, key=lambda at: _filled(rows[at][:width]), default=first_data or 0)
    if header is None:
        header = bool(above) or _names_by_number(rows[at], columns)

    warnings = []
    if titles := [" ".join(filter(None, row)) for before, row in top.items() if before < at]:
        message = f"Above the data: {counted(len(titles), 'line')}, {examples(titles, 1)}."
        warnings.append(DataWarning("layout", None, message, "Left out."))
    if not header:
        action = "Columns are named by their numbers; --header takes that row for their names."
        warnings.append(DataWarning("layout", None, "The first row is data, not a header.", action))
        return Layout([""] * width, at, warnings, is_data)
    return Layout(_aligned(rows[at], width, columns), at + 1, warnings, is_data)


class _Column:
    def __init__(self, cells: Sequence[str]) -> None:
        self.counts = Counter(key for key in map(_key, cells) if key not in MISSING_AMONG_NUMBERS)
        n_numbers = sum(n for key, n in self.counts.items() if _NUMBER_OR_DATE.fullmatch(key))
        self.is_numeric = 2 * n_numbers >= self.counts.total() and n_numbers > 0
        self.repeats = 2 * len(self.counts) <= self.counts.total()

    def fit(self, cell: str) -> int:
        """1 if the cell is like the others, -1 if it is not, and 0 if there is no telling."""
        key = _key(cell)
        if key in MISSING_AMONG_NUMBERS:
            return 0
        if self.is_numeric:
            return 1 if _NUMBER_OR_DATE.fullmatch(key) else -1
        return 1 if self.counts[key] > 1 else -1 if self.repeats else 0


def _key(cell: str) -> str:
    return cell.strip().strip('"').casefold()


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_wide(row: Row, width: int, most_filled: int) -> bool:
    return len(row) >= width - 1 and _filled(row) > max(1, most_filled / 2)


def _is_remark(row: Row, width: int) -> bool:
    return (row[0].startswith("#") and row[0] != "#") or _filled(row[width:]) > 0


def _is_data(row: Row, columns: Sequence[_Column]) -> bool:
    fits = (column.fit(cell) for column, cell in zip(columns, row, strict=True))
    return len(row) == len(columns) and _filled(row) > 1 and sum(fits) > 0


def _names_by_number(row: Row, columns: Sequence[_Column]) -> bool:
    """Whether a row that is mostly numbers is a header all the same: 0, 1, 2, label."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(set(cells)) < len(cells):
        return False
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    counts_up = len(numbers) > 2 and all(b == a + 1 for a, b in pairwise(numbers))
    misfits = (c.is_numeric and c.fit(cell) < 0 for c, cell in zip(columns, row, strict=False))
    return (counts_up and 2 * len(numbers) > len(cells)) or any(misfits)


def _aligned(header: Row, width: int, columns: Sequence[_Column]) -> list[str]:
    names = [name.strip() for name in header]
    if names[0] == "#" and len(names) == width + 1:  # as numpy.savetxt writes it
        return names[1:]
    if _filled(names[width:]):
        raise InputError(
            f"the header has {_filled(names):,} names and the rows have {width:,} cells; "
            "mend the header, or check --separator"
        )
    if len(names) < width and columns[-1].counts:
        return ["", *names]  # R gives its row names no heading
    return [*names, ""][:width]


def without_totals(raw: Raw) -> Raw:
    def columns(positions: Sequence[int]) -> Iterator[pd.Series]:
        wanted = raw.columns(positions)
        first = next(wanted if positions[0] == 0 else raw.columns([0]))
        row = _row_of_totals(first)
        if row is not None:
            raw.totals.append(first.iloc[row].strip())
            message = f"The last row is headed {first.iloc[row].strip()!r}."
            raw.warnings.append(
                DataWarning("layout", None, message, "Left out, as a row of totals.")
            )
        for values in chain([first] if positions[0] == 0 else [], wanted):
            yield values if row is None else values.reset_index(drop=True).drop(index=row)

    return replace(raw, columns=columns)


def _row_of_totals(first: pd.Series) -> int | None:
    """The label must come nowhere else, or it is a level."""
    if not types.is_string_dtype(first.dtype):
        return None
    for row in reversed(range(max(0, len(first) - _LAST_ROWS), len(first))):
        label = first.iloc[row]
        if isinstance(label, str) and label.strip():
            is_total = label.strip(": ").casefold() in _LABELS and (first == label).sum() == 1
            return row if is_total else None
    return None
