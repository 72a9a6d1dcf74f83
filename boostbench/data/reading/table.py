"""A Table has unique names, and columns of numbers, dates, durations or categories."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from boostbench.data.columns import MOST_INTEGER_CLASSES, Parsing
from boostbench.data.messages import DataWarning, counted, examples, flag
from boostbench.data.options import (
    TableOptions,
    as_list,
    find_column,
    find_columns,
    kind_of_target,
    loosely,
)
from boostbench.data.reading.cells import Cells, read_cells, read_levels
from boostbench.data.reading.raw import Raw
from boostbench.errors import InputError, listed

_PADDING = ",; \t"  # what a spreadsheet leaves in the columns beside a table


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    warnings: list[DataWarning]
    n_test: int = 0  # so many rows at the end came from --test
    parsing: Parsing = field(default_factory=Parsing)
    numbers: NDArray[np.intp] | None = None  # of its rows in the source, where empty ones count


def read_raw(
    raw: Raw, options: TableOptions, test: Raw | None = None, target: str | None = None
) -> Table:
    """The test rows are read with the others, so that one text has one meaning in both."""
    names, warnings = _unique_names(raw.names)
    dropped = set(find_columns("--drop", options.get("drop"), names))
    as_levels = {
        *find_columns("--categorical", options.get("categorical"), names),
        *find_columns("--group", options.get("group"), names),
    }
    missing = [str(code).strip() for code in as_list(options.get("missing"))]
    given = {
        convention for convention in (options.get("decimal"), options.get("dates")) if convention
    }
    if options.get("time") is not None:
        dropped -= set(find_columns("--time", options.get("time"), names))  # its order is needed

    columns, n_train = {}, 0
    test_columns = _matching_columns(test, raw, names, dropped) if test else None
    for name, label, values in zip(names, raw.names, raw.columns(range(len(names))), strict=True):
        n_train = len(values)
        values = _stack(values, next(test_columns)) if test_columns else values
        cells = _read(name, values, missing, given, as_levels, dropped)
        if label.strip(_PADDING) or not _is_padding(cells):
            columns[name] = cells
    warnings = [*raw.warnings, *warnings, *(f for c in columns.values() for f in c.warnings)]
    for each in dict.fromkeys(test.warnings if test else []):
        warnings.append(replace(each, message=f"In the test set: {each.message}"))

    chosen = _settle(columns, raw.usual_decimal)
    typed = {name: cells.readings[chosen[name]] for name, cells in columns.items()}
    spellings = {
        name: cells.spellings[chosen[name]]
        for name, cells in columns.items()
        if chosen[name] in cells.spellings
    }
    if target is not None and kind_of_target(options) != "regression":
        name = find_column("target", target, list(columns))
        _check_no_class_is_lost(name, typed[name], columns[name].unparsed, options.get("task"))
    columns.clear()
    is_used = np.logical_or.reduce([values.notna().to_numpy() for values in typed.values()])
    if not typed or not is_used[:n_train].any():
        raise InputError("the data set has no rows")
    if test and not is_used[n_train:].any():
        raise InputError("the test set has no rows")
    if not is_used.all():
        message = f"{counted(int((~is_used).sum()), 'row')} held no value in any column."
        warnings.append(DataWarning("layout", None, message, "Left out."))
        for name, values in typed.items():
            typed[name] = values[is_used].reset_index(drop=True)
    frame, n_test = pd.DataFrame(typed, copy=False), int(is_used[n_train:].sum())
    is_misread = raw.read_csv or any(each.needs_text for each in spellings.values())
    parsing = Parsing(
        spellings,
        missing_codes=(*missing, *_numbers_among(missing)),
        path=raw.path if is_misread else None,
        read_csv=raw.read_csv | ({"names": names} if "names" in raw.read_csv else {}),
        total=next(iter(raw.totals), None),
    )
    return Table(frame, warnings, n_test, parsing, np.flatnonzero(is_used))


def _check_no_class_is_lost(
    name: str, values: pd.Series, unparsed: Sequence[str], task: str | None
) -> None:
    if unparsed and (task or values.nunique() <= MOST_INTEGER_CLASSES):
        codes = " ".join(flag("missing", text) for text in unparsed[:5])
        raise InputError(
            f"the target {name!r} holds {examples(unparsed)} among its numbers; give "
            f"{flag('categorical', name)} if that is a class, or {codes} if it means missing"
        )


def _unique_names(labels: Sequence[str]) -> tuple[list[str], list[DataWarning]]:
    names = [
        label if label.strip(_PADDING) else f"column {number}"
        for number, label in enumerate(labels, start=1)
    ]
    repeated = [name for name, times in Counter(names).items() if times > 1]
    if not repeated:
        return names, []
    # Every one of them is numbered, so that a flag can never pick one of them by chance.
    taken, numbered = set(names), {name: count(1) for name in repeated}
    for at, name in enumerate(names):
        if name in numbered:
            names[at] = next(new for n in numbered[name] if (new := f"{name} ({n})") not in taken)
    message = f"Several columns share a name: {examples(repeated)}."
    action = f"Numbered, as in {repeated[0] + ' (1)'!r}."
    return names, [DataWarning("duplicate_name", None, message, action)]


def _matching_columns(
    test: Raw, train: Raw, names: Sequence[str], dropped: Collection[str]
) -> Iterator[pd.Series]:
    """The test table's columns in the training table's order. Without a header, by position."""
    by_position = not any(test.names) or not any(train.names)
    if by_position and len(test.names) != len(names):
        raise InputError(f"the test set has {len(test.names):,} columns, not {len(names):,}")
    theirs = names if by_position else _unique_names(test.names)[0]
    # A name that is exactly another column's is taken: Y does not stand in for y.
    ours = set(names)
    places = {loosely(name): at for at, name in enumerate(theirs) if name not in ours}
    places |= {name: at for at, name in enumerate(theirs)}
    found = {name: places.get(name, places.get(loosely(name))) for name in names}
    labelled = [
        name for name, label in zip(names, train.names, strict=True) if label.strip(_PADDING)
    ]
    absent = [name for name in labelled if found[name] is None and name not in dropped]
    if absent and not test.is_sparse:
        raise InputError(f"the test set lacks these columns: {listed(absent)}")

    n_rows = len(next(test.columns([0])))
    present = test.columns([at for at in found.values() if at is not None])
    for at in found.values():
        yield (
            pd.Series(np.full(n_rows, 0 if test.is_sparse else np.nan))
            if at is None
            else next(present)
        )


def _stack(train: pd.Series, test: pd.Series) -> pd.Series:
    if train.dtype == test.dtype or (_is_number(train) and _is_number(test)):
        return pd.concat([train, test], ignore_index=True)
    both = pd.concat([_as_text(train), _as_text(test)], ignore_index=True)
    return both.astype("category") if isinstance(train.dtype, pd.CategoricalDtype) else both


def _read(
    name: str,
    values: pd.Series,
    missing: Sequence[str],
    given: set[str],
    as_levels: Collection[str],
    dropped: Collection[str],
) -> Cells:
    values = values.reset_index(drop=True)
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if isinstance(values.dtype, pd.CategoricalDtype):
        coded = [level for level in values.cat.categories if str(level) in missing]
        return Cells({"": values.cat.remove_categories(coded)})
    if name in as_levels:
        return read_levels(name, _as_text(values), missing)
    if values.dtype.kind in "mM":
        return Cells({"": values})
    if _is_number(values):
        cells = Cells({"": values})
    elif name in dropped:
        return Cells(read_levels(name, _as_text(values), missing).readings)
    else:
        cells = read_cells(name, _as_text(values), missing, given)

    codes = list(_numbers_among(missing))
    for convention, reading in cells.readings.items():
        if codes and _is_number(reading):
            cells.readings[convention] = reading.mask(reading.isin(codes))
    return cells


def _numbers_among(texts: Sequence[str]) -> Iterator[float]:
    for text in texts:
        with suppress(ValueError):
            yield float(text)  # pandas' own parser can miss the last digit


def _is_number(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def _as_text(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "f":
        return values.astype("string").str.removesuffix(".0")
    if values.dtype == object:
        return values.map(str, na_action="ignore").astype("string")
    is_text = types.is_string_dtype(values.dtype)
    return values if is_text else values.astype("string")


def _is_padding(cells: Cells) -> bool:
    values = next(iter(cells.readings.values()))
    if isinstance(values.dtype, pd.CategoricalDtype):
        return not any(str(level).strip(_PADDING) for level in values.cat.categories)
    return bool(values.isna().all())


def _settle(columns: dict[str, Cells], usual_decimal: str | None) -> dict[str, str]:
    """Each column's convention. One that two read differently follows those that only one reads."""
    shown = {
        key for cells in columns.values() if len(cells.readings) == 1 for key in cells.readings
    }
    settled = {}
    for name, cells in columns.items():
        choices = list(cells.readings)
        if len(choices) > 1:
            choices = [key for key in choices if key in shown] or choices
        if len(choices) > 1 and usual_decimal in choices and "," not in cells.ambiguous:
            choices = [usual_decimal]
        if len(choices) > 1:
            raise _ambiguous(name, cells)
        settled[name] = choices[0]
    return settled


def _ambiguous(name: str, cells: Cells) -> InputError:
    if "." not in cells.readings:
        firsts = [{"d": "day", "m": "month", "y": "year"}[order[0]] for order in cells.readings]
        question = f"the {' or the '.join(firsts)} may come first"
        flags = " or ".join(f"--dates {order}" for order in cells.readings)
    else:
        question, flags = "the mark may part decimals or thousands", "--decimal . or --decimal ,"
    return InputError(
        f"column {name!r} is ambiguous: in {cells.ambiguous!r} {question}; give {flags}"
    )
