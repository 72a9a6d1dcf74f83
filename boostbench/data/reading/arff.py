"""Weka's ARFF, dense or sparse. scipy's reader refuses files that Weka itself ships."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from boostbench.data.limits import check_size
from boostbench.data.messages import examples
from boostbench.data.options import TableOptions
from boostbench.data.reading.raw import Raw, in_memory, open_text
from boostbench.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.I)
_VALUE = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)\s*")
_ENTRY = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]+)")


def open_arff(path: Path, options: TableOptions) -> Raw:
    """The last attribute is the target, as in Weka."""
    with open_text(path, options.get("encoding")) as text:
        stripped = enumerate((line.strip().removeprefix("\ufeff") for line in text), start=1)
        lines = ((number, line) for number, line in stripped if line and line[0] != "%")
        names, levels = _read_declarations(lines)
        data = list(lines)
    if not names or not data:
        raise InputError(f"{path.name!r} is not ARFF: it needs @attribute lines, @data and rows")
    check_size(len(data), len(names))

    zeros = [declared[0] if declared else "0" for declared in levels]
    rows = [_read_row(line, zeros, f"line {number:,} of {path.name!r}") for number, line in data]
    columns = [
        pd.Series(cells, dtype="string") if declared is None else _nominal(cells)
        for cells, declared in zip(zip(*rows, strict=True), levels, strict=True)
    ]
    return Raw(names, in_memory(columns), target=names[-1])


def _read_declarations(
    lines: Iterator[tuple[int, str]],
) -> tuple[list[str], list[list[str] | None]]:
    """Each attribute's name, and its levels if it is nominal."""
    names, levels = [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            name, kind = attribute.groups()
            names.append(_unquoted(name))
            levels.append(_values(kind[1 : kind.rfind("}")]) if kind[0] == "{" else None)
    return names, levels


def _read_row(line: str, zeros: Sequence[str], place: str) -> list[str]:
    if line[0] == "{":
        entries = {int(index): _unquoted(value) for index, value in _ENTRY.findall(line)}
        cells = list((dict(enumerate(zeros)) | entries).values())
    else:
        cells = _values(line)
    if len(cells) != len(zeros):
        raise InputError(
            f"{place} has {len(cells):,} values for {len(zeros):,} attributes: {examples(cells, 5)}"
        )
    return cells


def _nominal(cells: Sequence[str]) -> pd.Series:
    return pd.Series([None if cell == "?" else cell for cell in cells], dtype="category")


def _values(text: str) -> list[str]:
    return [_unquoted(value) for value in _VALUE.findall(text)]


def _unquoted(value: str) -> str:
    value = value.strip()
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if re.fullmatch(_QUOTED, value) else value
