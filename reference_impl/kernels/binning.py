"""Turning values into bin numbers."""

from numba import prange

from reference_impl.arrays import Flags, Floats, Integers, Table
from reference_impl.jit import entry, index, kernel, parallel_entry, signed
from reference_impl.kernels.layout import Bins

BLOCK_ROWS = 256
NARROW_EDGES = 256


@kernel
def bin_values(
    values: Floats,
    step: int,
    edges: Floats,
    bin_of_rank: Integers,
    is_categorical: bool,
    missing_bin: int,
    out: Integers,
) -> bool:
    """Bin every `step`th value, and say whether any was missing."""
    any_missing = False
    for row in range(index(len(out))):
        value, rank = values[index(row) * index(step)], index(0)
        # A binary search of fixed length, which compiles to no branch at all.
        for level in range(8):
            half = index(128 >> level)
            rank += half * index(edges[rank + half - index(1)] < value)
        is_missing = (value != value) | (is_categorical & (edges[rank] != value))
        out[row] = missing_bin if is_missing else bin_of_rank[rank]
        any_missing |= is_missing
    return any_missing


@kernel
def bin_block(
    X: Table,
    bins: Bins,
    narrow: Integers,
    edges: Floats,
    bin_of_rank: Integers,
    has_missing: Flags,
    start: int,
) -> None:
    """Bin a block of rows, small enough to stay in the cache, for all the narrow features."""
    stop = min(start + BLOCK_ROWS, len(bins.narrow_by_row))
    for column in range(len(narrow)):
        feature, values = (
            bins.features[narrow[column]],
            X.flat[start * X.row_step + narrow[column] * X.column_step :],
        )
        if bin_values(
            values,
            X.row_step,
            edges[column],
            bin_of_rank[column],
            feature["is_categorical"],
            feature["missing_bin"],
            bins.narrow_by_column[column, start:stop],
        ):
            has_missing[column] = True
    for row in range(index(start), index(stop)):
        for column in range(index(len(narrow))):
            bins.narrow_by_row[row, column] = bins.narrow_by_column[column, row]


@parallel_entry
def bin_narrow(
    X: Table,
    bins: Bins,
    narrow: Integers,
    edges: Floats,
    bin_of_rank: Integers,
    has_missing: Flags,
) -> None:
    """Fill both layouts of the narrow features. `edges` has 256 a feature, padded with infinity."""
    for block in prange((len(bins.narrow_by_row) + BLOCK_ROWS - 1) // BLOCK_ROWS):
        start = signed(block) * BLOCK_ROWS
        bin_block(X, bins, narrow, edges, bin_of_rank, has_missing, start)


@entry
def count_nonzero(X: Table, counts: Integers, n_rows: int) -> None:
    """Count each column's values other than zero, in a table that is stored by row."""
    for row in range(n_rows):
        values = X.flat[row * X.row_step :]
        for column in range(len(counts)):
            counts[column] += values[column] != 0


@entry
def gather_nonzero(X: Table, ends: Integers, rows: Integers, stored: Floats, n_rows: int) -> None:
    """Copy those values column by column. `ends` comes as where each column starts."""
    for row in range(n_rows):
        values = X.flat[row * X.row_step :]
        for column in range(len(ends)):
            if values[column] != 0:
                rows[ends[column]], stored[ends[column]] = row, values[column]
                ends[column] += 1
