"""The target column: whether it holds classes or amounts, and its values as numbers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.data.columns import as_numbers
from boostbench.data.findings import examples
from boostbench.errors import InputError

# A target of whole numbers with more distinct values than this is taken for a quantity.
MOST_INTEGER_CLASSES = 20
# From about here on, float64 has no room for a fraction, so that being whole says nothing.
_LARGEST_WHOLE = 1e15


def are_whole_numbers(values: pd.Series) -> bool:
    if values.dtype.kind != "f":
        return values.dtype.kind in "iu"
    numbers = as_numbers(values.dropna())
    return bool(((np.abs(numbers) < _LARGEST_WHOLE) & (numbers == np.round(numbers))).all())


def code_target(values: pd.Series, task: str | None) -> tuple[NDArray[Any], tuple[str, ...]]:
    """Values with no classes, or codes with the names of the classes."""
    name, n_distinct = values.name, values.nunique()
    if n_distinct < 2:
        held = f"holds only {examples(values[:1])}" if n_distinct else "is empty"
        raise InputError(f"the target {name!r} {held}; it needs two or more distinct values")
    if task == "binary" and n_distinct > 2:
        raise InputError(f"the target {name!r} has {n_distinct:,} values: it is not binary")
    if values.dtype.kind == "M":
        raise InputError(f"the target {name!r} holds dates; predict a duration or a number")

    is_numeric = values.dtype.kind in "iufm"
    if task is None and is_numeric and n_distinct > 2:
        is_few = n_distinct <= min(MOST_INTEGER_CLASSES, len(values) / 2)
        is_labels = is_few and are_whole_numbers(values)
        task = "classification" if is_labels else "regression"
    if task != "regression":
        labels = values.astype("category").cat.remove_unused_categories().cat
        names = [str(label).removesuffix(".0" * is_numeric) for label in labels.categories]
        return labels.codes.to_numpy(np.int64), tuple(names)

    if not is_numeric:
        numbers = pd.to_numeric(values.astype(object), errors="coerce")
        if numbers.isna().any():
            raise InputError(
                f"regression needs numbers, and the target {name!r} holds "
                f"{examples(values[numbers.isna()].unique())}; --missing names codes for missing"
            )
        values = numbers
    return as_numbers(values), ()
