"""The faults that one column shows by itself."""

import re

import numpy as np
import pandas as pd

from boostbench.data.columns import as_numbers
from boostbench.data.findings import Finding, counted, examples

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|key|unnamed: 0)$|^row_?(id|num|number|names)?$)"
    r"|[a-z](Id|ID)$"
)
_LEAST_ROWS = 10  # in fewer, any column may be all distinct
_NEARLY_ALL = 0.9
_GLANCE = 10_000
_KEEP = "Dropped; --keep keeps it."


def useless(name: str, values: pd.Series) -> Finding | None:
    """Why no model should see this column, if none should."""
    is_missing = values.isna()
    if is_missing.all():
        return Finding("constant", name, "It is empty.", "Dropped.")
    if not is_missing.any() and (values == values.iloc[0]).all():
        value = examples([str(values.iloc[0]).removesuffix(".0")])
        return Finding("constant", name, f"Every row holds {value}.", "Dropped.")

    present = values[~is_missing] if is_missing.any() else values
    if len(present) < _LEAST_ROWS or not _could_label_rows(present):
        return None
    if values.dtype.kind == "O":
        # Where few rows are filled, being filled may itself say something.
        if _nearly_all_distinct(present) and 2 * len(present) > len(values):
            return Finding("identifier", name, "Its text is new in nearly every row.", _KEEP)
    elif _ID_NAME.search(name) and _nearly_all_distinct(present):
        return Finding("identifier", name, "Its name and values are an identifier’s.", _KEEP)
    elif present.iloc[0] in (0, 1) and (np.diff(as_numbers(values)) == 1).all():
        return Finding("identifier", name, "It counts the rows.", _KEEP)
    return None


def repeated_identifier(name: str, values: pd.Series) -> Finding | None:
    """A patient or a customer with several rows: random folds test on those they trained on."""
    if not _ID_NAME.search(name) or not _could_label_rows(values.dropna()):
        return None
    n_distinct, n_rows = values.nunique(), values.count()
    if not 2 * _LEAST_ROWS <= n_distinct < _NEARLY_ALL * n_rows:
        return None
    return Finding(
        "repeated_identifier",
        name,
        f"It looks like an identifier, with {n_distinct:,} values in {n_rows:,} rows.",
        "Kept. If the model will meet new ones, the scores are too high: give it as --group.",
    )


def sentinel(name: str, values: pd.Series, *, is_target: bool) -> Finding | None:
    """A value such as -200 or 9999 that recurs far from all the others."""
    if values.dtype.kind not in "iuf":
        return None
    numbers = as_numbers(values)
    least, most = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    for code in (least, most):
        if not re.fullmatch(r"-([1-9]00+|9+)|999+", f"{code:.15g}"):
            continue
        rest = numbers[(numbers != code) & ~np.isnan(numbers)]
        n_coded = int((numbers == code).sum())
        if n_coded < 3 or len(np.unique(rest[:_GLANCE])) < _LEAST_ROWS:
            continue
        gap = np.abs(rest - code).min()
        if gap > 2 * np.ptp(rest) or code < 0 <= rest.min():
            return Finding(
                "sentinel_target" if is_target else "sentinel",
                name,
                f"{code:.0f} lies far from the other values, in {counted(n_coded, 'row')}.",
                f"Kept as a number; --missing={code:.0f} reads it as missing.",
            )
    return None


def _could_label_rows(present: pd.Series) -> bool:
    if present.dtype.kind in "iuf":
        return bool((present.iloc[:_GLANCE] % 1 == 0).all())
    return bool(present.dtype.kind == "O")


def _nearly_all_distinct(present: pd.Series) -> bool:
    return bool(present.nunique() >= _NEARLY_ALL * len(present))
