"""A spreadsheet's closing row of totals, which would be the table's largest outlier."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import pandas as pd
from pandas.api import types

from boostbench.data.findings import Finding
from boostbench.data.reading.raw import Raw

_LABELS = ("total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "合计", "合計")
_LAST_ROWS = 200  # empty ones may follow it


def without_totals(raw: Raw) -> Raw:
    def columns(positions: Sequence[int]) -> Iterator[pd.Series]:
        wanted = raw.columns(positions)
        first = next(wanted if positions[0] == 0 else raw.columns([0]))
        row = _row_of_totals(first)
        if row is not None:
            raw.totals.append(first.iloc[row].strip())
            message = f"The last row is headed {first.iloc[row].strip()!r}."
            raw.findings.append(Finding("layout", None, message, "Left out, as a row of totals."))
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
