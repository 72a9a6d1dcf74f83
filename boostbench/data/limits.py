"""The largest table that boostbench takes. One beyond it is refused before any work is done."""

import psutil

from boostbench.data.cgroups import memory_limits
from boostbench.errors import InputError

MOST_COLUMNS = 50_000
MOST_CLASSES = 1_000

_BYTES_A_CELL = 3 * 8  # the table, one fold's copy, and the library's own
_BYTES_A_SCORE = 3 * 8  # a score, a gradient and a hessian, for each row and class
_GIB = 2**30


def check_size(n_rows: int, n_columns: int, n_classes: int = 0) -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"the data set has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}; "
            "select features first"
        )
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"the target has {n_classes:,} classes, and the limit is {MOST_CLASSES:,}; "
            "check --target, or give --task regression if it is a quantity"
        )
    needed = n_rows * (n_columns * _BYTES_A_CELL + n_classes * _BYTES_A_SCORE)
    if needed > (memory := memory_bytes()):
        classes = f" and {n_classes:,} classes" if n_classes else ""
        raise InputError(
            f"about {n_rows:,} rows of {n_columns:,} columns{classes} need an estimated "
            f"{needed / _GIB:,.1f} GiB, and this machine has {memory / _GIB:,.1f}; "
            f"use a sample of under {n_rows * memory // needed:,} rows"
        )


def memory_bytes() -> int:
    """The machine's memory, or the container's if that is less."""
    return min([psutil.virtual_memory().total, *(each.total_bytes for each in memory_limits())])


def free_memory_bytes() -> int:
    """What is left of it now."""
    return min([psutil.virtual_memory().available, *(each.free_bytes for each in memory_limits())])
