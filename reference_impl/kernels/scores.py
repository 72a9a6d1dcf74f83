"""Adding a new tree to the training scores, from the rows that growth left in its leaves."""

from numba import prange

from reference_impl.arrays import Floats, Integers
from reference_impl.jit import kernel, parallel_entry, signed
from reference_impl.kernels.layout import NONE

# The leaves' rows interleave, so all leaves visit one block of scores while it is in the cache.
BLOCK_ROWS = 32768


@kernel
def first_at_least(rows: Integers, row: int) -> int:
    """The position of the first of the ascending rows that is not below `row`."""
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rows[middle] < row else (low, middle)
    return low


@kernel
def add_to_block(
    scores: Floats, rows: Integers, spans: Integers, left: Integers, values: Floats, first: int
) -> None:
    """Add each leaf's value to those of its rows that lie in the block beginning at `first`."""
    for node in range(len(spans)):
        if left[node] == NONE:
            own, value = rows[spans[node, 0] : spans[node, 1]], values[node]
            for row in own[first_at_least(own, first) : first_at_least(own, first + BLOCK_ROWS)]:
                scores[row] += value


@parallel_entry
def add_leaf_values(
    scores: Floats, rows: Integers, spans: Integers, left: Integers, values: Floats
) -> None:
    """For each leaf i, add `values[i]` to the scores of `rows[spans[i, 0]:spans[i, 1]]`."""
    for block in prange((len(scores) + BLOCK_ROWS - 1) // BLOCK_ROWS):
        add_to_block(scores, rows, spans, left, values, signed(block) * BLOCK_ROWS)
