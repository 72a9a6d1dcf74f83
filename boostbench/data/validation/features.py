"""The faults that one column shows by itself."""

import re
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.data.columns import are_whole_numbers, as_numbers
from boostbench.data.messages import DataWarning, counted, examples

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|key|unnamed: 0)$|^row_?(id|num|number|names)?$)"
    r"|[a-z](Id|ID)$"
)
_LEAST_ROWS = 10  # in fewer, any column may be all distinct
_NEARLY_ALL = 0.9
_CODE = re.compile(r"-(1|[1-9]00+|[789])|-?(99+\.?9*|99+[78]|777+|888+|32767|32768|65535)")
_LEAST_CODED = 3
_MOST_CODES = 3  # at each end
_KEEP = "Dropped; --keep keeps it."


def useless(name: str, values: pd.Series) -> DataWarning | None:
    """Why no model should see this column, if none should."""
    is_missing = values.isna()
    if is_missing.all():
        return DataWarning("constant", name, "It is empty.", "Dropped.")
    if not is_missing.any() and (values == values.iloc[0]).all():
        value = examples([str(values.iloc[0]).removesuffix(".0")])
        return DataWarning("constant", name, f"Every row holds {value}.", "Dropped.")

    present = values[~is_missing] if is_missing.any() else values
    if len(present) < _LEAST_ROWS or not _could_label_rows(present):
        return None
    if values.dtype.kind == "O":
        # Where few rows are filled, being filled may itself say something.
        if _nearly_all_distinct(present) and 2 * len(present) > len(values):
            return DataWarning("identifier", name, "Its text is new in nearly every row.", _KEEP)
    elif _ID_NAME.search(name) and _nearly_all_distinct(present):
        return DataWarning("identifier", name, "Its name and values are an identifier’s.", _KEEP)
    return None


def row_numbers(frame: pd.DataFrame) -> list[DataWarning]:
    """Columns that count the rows, in any order. Several that disagree are features, as ranks."""
    counters = {}
    for name, values in frame.items():
        is_number = values.dtype.kind in "iuf" and len(values) >= _LEAST_ROWS
        if is_number and not is_named_as_identifier(name) and values.min() in (0, 1):
            numbers = as_numbers(values) - values.min()
            if numbers.max() == len(values) - 1 and (np.diff(np.sort(numbers)) == 1).all():
                counters[name] = numbers
    if len({numbers.tobytes() for numbers in counters.values()}) > 1:
        return []
    return [DataWarning("identifier", name, "It counts the rows.", _KEEP) for name in counters]


def is_named_as_identifier(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def share_of_even_steps(column: pd.Series) -> float:
    numbers = as_numbers(column)
    steps = np.diff(np.unique(numbers[np.isfinite(numbers)]) / 2)
    if not len(steps):
        return 0.0
    return float(np.isclose(steps, np.median(steps), rtol=0.01, atol=0).mean())


def looks_like_labels(column: pd.Series) -> bool:
    is_named = is_named_as_identifier(str(column.name))
    return is_named or column.dtype.kind not in "iuf" or share_of_even_steps(column) > 0.5


def could_hide_copies(values: pd.Series) -> bool:
    """A date or a serial number, which a copy of a row may have been given anew."""
    if values.dtype.kind == "M":
        return True
    if not values.iloc[:1000].is_unique:
        return False
    return (are_whole_numbers(values) or looks_like_labels(values)) and values.is_unique


def repeated_identifier(name: str, values: pd.Series) -> DataWarning | None:
    """Worth a note by its name alone. `dependence` decides whether it is worth a stop."""
    if not _ID_NAME.search(name) or not _could_label_rows(values.dropna()):
        return None
    n_distinct, n_rows = values.nunique(), values.count()
    if not 2 * _LEAST_ROWS <= n_distinct < _NEARLY_ALL * n_rows:
        return None
    return DataWarning(
        "repeated_identifier",
        name,
        f"It looks like an identifier, with {n_distinct:,} values in {n_rows:,} rows.",
        "Kept as a feature. If the model will meet new ones, give it as --group.",
    )


def sentinel(name: str, values: pd.Series) -> DataWarning | None:
    """In a feature a code does little harm, since a tree can split it off."""
    codes = {code: n for code, n in codes_for_missing(values).items() if n >= _LEAST_CODED}
    if not any(map(is_spelt_as_code, codes)) or values.nunique() <= _LEAST_ROWS:
        return None
    message, flags = describe_codes(codes)
    return DataWarning("sentinel", name, message, f"Kept as a number; {flags} reads it as missing.")


def codes_for_missing(values: pd.Series) -> dict[float, int]:
    """Values such as -200 or 9999 that lie apart from all the others, and how often each occurs."""
    if values.dtype.kind not in "iuf":
        return {}
    numbers = as_numbers(values)
    distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    # A table may have several codes, and each would hide the others among the ordinary values.
    for n_low, n_high in sorted(product(range(_MOST_CODES + 1), repeat=2), key=sum, reverse=True):
        end = len(distinct) - n_high
        outer = [*range(n_low), *range(end, len(distinct))]
        if end - n_low < 2 or not outer or counts[outer].sum() > 0.9 * counts.sum():
            continue
        ordinary = distinct[n_low:end], counts[n_low:end]
        if all(_is_code(float(distinct[at]), counts[at], *ordinary) for at in outer):
            return {float(distinct[at]): int(counts[at]) for at in outer}
    return {}


def describe_codes(codes: dict[float, int]) -> tuple[str, str]:
    """A sentence, and the flags that read the codes as missing."""
    texts = [repr(code).removesuffix(".0") for code in codes]
    verb, rows = "lie" if len(texts) > 1 else "lies", counted(sum(codes.values()), "row")
    message = f"{' and '.join(texts)} {verb} far from the other values, in {rows}."
    return message, " ".join(f"--missing={text}" for text in texts)


def is_spelt_as_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}" if abs(value) < 1e6 else f"{value:.0f}"))


def _is_code(value: float, count: int, ordinary: NDArray[Any], counts: NDArray[Any]) -> bool:
    # In halves, which cannot overflow.
    least, most = float(ordinary[0]) / 2, float(ordinary[-1]) / 2
    gap, span = max(least - value / 2, value / 2 - most), most - least
    nearest = slice(_LEAST_ROWS) if value / 2 < least else slice(-_LEAST_ROWS, None)
    is_varied = len(ordinary) >= _LEAST_ROWS / 2
    is_spike = count >= _LEAST_CODED * np.median(counts[nearest])
    if is_varied and count >= _LEAST_CODED and gap > (2 if is_spike else 20) * span:
        return True
    if not is_spelt_as_code(value):
        return False
    step = float(np.median(np.diff(ordinary[nearest] / 2)))
    is_apart = gap > span / 4 and gap > 5 * step
    if value < 0 <= least:  # the only negative: it skips a step, or towers over its neighbour
        is_apart = gap > 1.5 * step or count >= _LEAST_CODED * max(counts[0], _LEAST_CODED)
    return gap > 5 * span or (is_varied and count >= _LEAST_CODED and is_apart)


def _could_label_rows(present: pd.Series) -> bool:
    return present.dtype.kind == "O" or are_whole_numbers(present)


def _nearly_all_distinct(present: pd.Series) -> bool:
    return bool(present.nunique() >= _NEARLY_ALL * len(present))
