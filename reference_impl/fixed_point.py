"""Fixed point: derivatives are whole multiples of a unit, so a histogram's bin is one integer.

Before a tree grows, its hessians and its gradients each get a *unit*: a power of two, as small as
lets the largest of them fit in a set number of bits. A row's gradient, its hessian and a count of
one are then *packed* side by side in 64 bits, and one addition enters the row in a bin. Such sums
are exact, as are those of doubles that hold whole units. So a sibling's subtraction loses nothing,
and threads may share out rows as they like.

A tree whose derivatives would lose too much by that rounding keeps them, and is summed in doubles.
"""

import math
from dataclasses import dataclass

import numpy as np

from reference_impl import jit
from reference_impl.arrays import Floats, Integers, aligned_zeros
from reference_impl.binning import FIRST_NARROW_OFFSET, NARROW_STRIDE, BinnedMatrix
from reference_impl.jit import (
    THREAD_PADDING,
    Struct,
    flat,
    index,
    load_word,
    prefetch,
    signed,
    thread_span,
)
from reference_impl.parameters import TreeParams
from reference_impl.team import COUNT_SMALL, FIND_LARGEST, ROUND, falls_to_leader, post

# From the lowest bit up, a bin holds its count, its hessians and its gradients, which have a sign.
# Each sum has as many bits more than one row as the count has, so the count would overflow first.
COUNT_BITS, HESSIAN_BITS, GRADIENT_BITS = 12, 12, 15
GRADIENT_SHIFT = COUNT_BITS + (HESSIAN_BITS + COUNT_BITS)
BLOCK_ROWS = 2 ** (COUNT_BITS - 1)  # they fit in any bin that is under half full

# A derivative is small beside this share of what its bits can hold. Most must be larger.
SMALL_SHARE = 2.0**-8
# A leaf of rows with small hessians would take the wrong step, so none may be under this share.
# Plain log loss is let off: there such rows are all but certain, and their loss is as small.
LEAST_HESSIAN_SHARE = 2.0**-4
FEWEST_ROWS = 2000  # of such larger ones. Fewer are too few for rounding errors to average out
SMALLEST_UNIT = 2.0**-100  # in float32 too, its multiples are exact and its inverse is finite
ROWS_WORTH_THREADS = 8000

PREFETCH_ROWS = 16
FIRST_CACHE_COLUMNS = 16  # whose packed bins fit in any processor's first cache
SECOND_CACHE_COLUMNS = 64
DENSE_SHARE = 0.2  # of the table's rows: with this many, reading a column wastes little


@dataclass(frozen=True, eq=False)
class FixedPoint(Struct):
    """One tree's derivatives in units, and each thread's memory for summing them."""

    units: Floats  # of the hessians and of the gradients; 0 where the tree is summed in doubles
    allows_small_hessians: bool
    in_units: Integers  # (n_rows, 2) int16
    packed_rows: Integers  # (n_threads, BLOCK_ROWS)
    bins: Integers  # (n_threads, n_bins), all zero between two uses
    # What each thread has found in its share of the hessians, and of the gradients.
    largest: Floats
    n_large: Integers
    n_small: Integers

    @classmethod
    def allocate(cls, n_rows: int, n_bins: int, params: TreeParams) -> "FixedPoint":
        """For no thread, unless the trees may be rounded."""
        n_threads = params.n_threads if params.is_fixed_point else 0
        return cls(
            units=np.zeros(2),
            allows_small_hessians=params.is_plain_log_loss,
            in_units=np.empty((n_rows if n_threads else 0, 2), np.int16),
            packed_rows=aligned_zeros((n_threads, BLOCK_ROWS), np.int64),
            bins=aligned_zeros((n_threads, n_bins + THREAD_PADDING), np.int64),
            largest=np.zeros((n_threads, 2)),
            n_large=np.zeros((n_threads, 2), np.int64),
            n_small=np.zeros((n_threads, 2), np.int64),
        )


# Rounding. `numbers` has each row's hessian, and then its gradient.


@jit.reordered
def find_largest(numbers: Floats, largest: Floats) -> None:
    """The largest magnitudes of the hessians and of the gradients."""
    hessian = gradient = numbers.dtype.type(0)
    for row in range(index(len(numbers) // 2)):
        hessian = max(hessian, abs(numbers[index(2) * row]))
        gradient = max(gradient, abs(numbers[index(2) * row + index(1)]))
    largest[0], largest[1] = hessian, gradient


@jit.inlined
def unit_of(largest: float, bits: int) -> float:
    """Steps fall at odd powers of √2, so that no usual bound such as 1/4 lies within rounding."""
    return math.ldexp(1.0, math.frexp(largest * math.sqrt(2))[1] - bits)


@jit.kernel
def count_small(numbers: Floats, fixed: FixedPoint, thread: int) -> bool:
    """Count the derivatives other than zero by their size, and return whether all can be packed."""
    units, n_large, n_small = fixed.units, fixed.n_large[thread], fixed.n_small[thread]
    hessian_share = SMALL_SHARE if fixed.allows_small_hessians else LEAST_HESSIAN_SHARE
    real = numbers.dtype.type
    hessian_bound = real(2**HESSIAN_BITS * units[0])
    gradient_bound = real(2**GRADIENT_BITS * units[1])
    least_hessian = real(hessian_share * hessian_bound)
    least_gradient = real(SMALL_SHARE * gradient_bound)
    large_hessians = large_gradients = any_hessians = any_gradients = 0
    all_fit = True
    for row in range(index(len(numbers) // 2)):
        hessian, size = numbers[index(2) * row], abs(numbers[index(2) * row + index(1)])
        large_hessians += hessian >= least_hessian
        large_gradients += size >= least_gradient
        any_hessians += hessian != 0
        any_gradients += size != 0
        all_fit &= (hessian >= 0) & (hessian < hessian_bound) & (size < gradient_bound)
    n_large[0], n_small[0] = large_hessians, any_hessians - large_hessians
    n_large[1], n_small[1] = large_gradients, any_gradients - large_gradients
    return all_fit and (fixed.allows_small_hessians or n_small[0] == 0)


@jit.kernel
def round_rows(numbers: Floats, units: Floats, in_units: Integers) -> None:
    """Hessians round up, so that none vanishes and no Newton step grows."""
    real = numbers.dtype.type
    hessian_unit, gradient_unit = real(units[0]), real(units[1])
    hessian_scale, gradient_scale = real(1 / units[0]), real(1 / units[1])
    for row in range(index(len(numbers) // 2)):
        first, second = index(2) * row, index(2) * row + index(1)
        hessian = np.ceil(numbers[first] * hessian_scale)
        gradient = np.rint(numbers[second] * gradient_scale)
        numbers[first], numbers[second] = hessian * hessian_unit, gradient * gradient_unit
        in_units[first], in_units[second] = np.int32(hessian), np.int32(gradient)


@jit.kernel
def round_share(fixed: FixedPoint, derivatives: Floats, step: int, thread: int) -> None:
    """One step of `round_to_fixed_point`, on a thread's share of the rows."""
    start, stop = thread_span(len(derivatives), thread, len(fixed.bins))
    numbers = flat(derivatives[start:stop])
    if step == FIND_LARGEST:
        find_largest(numbers, fixed.largest[thread])
    elif step == ROUND:
        round_rows(numbers, fixed.units, flat(fixed.in_units[start:stop]))
    elif not count_small(numbers, fixed, thread):
        fixed.n_small[thread, 0] = len(derivatives) + 1  # more than can be outnumbered


@jit.kernel
def choose_units(fixed: FixedPoint) -> bool:
    """Set the units from the largest derivatives, and return whether they are in range."""
    hessian = gradient = 0.0
    for largest in fixed.largest:
        hessian, gradient = max(hessian, largest[0]), max(gradient, largest[1])
    fixed.units[0], fixed.units[1] = (
        unit_of(hessian, HESSIAN_BITS),
        unit_of(gradient, GRADIENT_BITS),
    )
    smaller, larger = min(fixed.units[0], fixed.units[1]), max(fixed.units[0], fixed.units[1])
    return smaller >= SMALLEST_UNIT and larger <= 1 / SMALLEST_UNIT


@jit.kernel
def loses_little(fixed: FixedPoint) -> bool:
    """Whether most hessians, and most gradients, are large beside their unit."""
    for kind in range(2):
        n_large = n_small = 0
        for thread in range(len(fixed.bins)):
            n_large += fixed.n_large[thread, kind]
            n_small += fixed.n_small[thread, kind]
        if n_large < max(n_small, FEWEST_ROWS):
            return False
    return True


@jit.kernel
def round_to_fixed_point(fixed: FixedPoint, derivatives: Floats, team: Integers) -> None:
    """Choose a tree's units, and round its derivatives in place, unless too much would be lost."""
    for step in (FIND_LARGEST, COUNT_SMALL, ROUND):
        if (step == COUNT_SMALL and not choose_units(fixed)) or (
            step == ROUND and not loses_little(fixed)
        ):
            fixed.units[0] = fixed.units[1] = 0.0
            return
        if len(derivatives) >= ROWS_WORTH_THREADS:
            post(team, step, (0,))
        for thread in range(len(team)):
            if falls_to_leader(team, thread):
                round_share(fixed, derivatives, step, thread)


# Summing packed rows. Most of a fit is spent here. A loop of a fixed length is unrolled, so columns
# are taken eight at a time, and the last ones by four, two and one.


@jit.spliced
def add_word(bins: Integers, column: int, word: np.uint64, n_bytes: int, packed: int) -> None:
    """Add one row for some columns, whose bin numbers are the bytes of one word."""
    for byte in range(n_bytes):
        offset = (column + index(byte)) * index(NARROW_STRIDE)
        bins[offset + (word >> index(8 * byte) & index(255))] += packed


@jit.inlined
def pack(in_units: Integers, row: int) -> int:
    """What a row adds to a bin. `in_units` is flat."""
    hessian, gradient = in_units[index(2) * row], in_units[index(2) * row + index(1)]
    return (signed(gradient) << GRADIENT_SHIFT) + (signed(hessian) << COUNT_BITS) + 1


@jit.kernel
def add_by_row(
    bins: Integers,
    by_row: Integers,
    in_units: Integers,
    rows: Integers,
    packed_rows: Integers,
    start: int,
    stop: int,
) -> None:
    """Pack the first rows and add each for all the columns, while later rows are fetched."""
    row_bytes, width, last = index(by_row.shape[1]), index(stop - start), index(len(rows) - 1)
    for position in range(index(len(packed_rows))):
        ahead = index(rows[min(position + index(PREFETCH_ROWS), last)])
        prefetch(by_row, ahead * row_bytes + index(start))
        prefetch(by_row, ahead * row_bytes + index(stop - 1))
        prefetch(in_units, index(2) * ahead)
        row, column = index(rows[position]), index(start)
        packed_rows[position] = packed = pack(in_units, row)
        first_byte = row * row_bytes
        for _ in range(width // index(8)):
            add_word(bins, column, load_word(by_row, first_byte + column), 8, packed)
            column += index(8)
        if width & index(4):
            add_word(bins, column, load_word(by_row, first_byte + column), 4, packed)
            column += index(4)
        if width & index(2):
            add_word(bins, column, load_word(by_row, first_byte + column), 2, packed)
            column += index(2)
        if width & index(1):
            add_word(bins, column, load_word(by_row, first_byte + column), 1, packed)


@jit.spliced
def add_columns(
    bins: Integers, columns: Integers, packed_rows: Integers, rows: Integers, n_columns: int
) -> None:
    """Add rows for the first few of these columns."""
    for position in range(index(len(packed_rows))):
        row, packed = rows[position], packed_rows[position]
        for column in range(n_columns):
            bins[index(column * NARROW_STRIDE) + columns[column, row]] += packed


@jit.kernel
def add_by_column(
    bins: Integers, columns: Integers, packed_rows: Integers, rows: Integers, start: int, stop: int
) -> None:
    """Add rows that lie close together, for a few columns at a time, whose bins stay in cache."""
    while start < stop:
        own_bins, own_columns = bins[start * NARROW_STRIDE :], columns[start:]
        if stop - start >= 8:
            add_columns(own_bins, own_columns, packed_rows, rows, 8)
            start += 8
        elif stop - start >= 4:
            add_columns(own_bins, own_columns, packed_rows, rows, 4)
            start += 4
        else:
            add_columns(own_bins, own_columns, packed_rows, rows, stop - start)
            break


@jit.kernel
def add_block(
    fixed: FixedPoint, thread: int, binned: BinnedMatrix, rows: Integers, start: int, stop: int
) -> None:
    """Pack the first block of rows, and add it for a range of the narrow columns."""
    bins, in_units = fixed.bins[thread][FIRST_NARROW_OFFSET:], flat(fixed.in_units)
    packed_rows = fixed.packed_rows[thread][: len(rows)]
    is_dense = len(packed_rows) >= DENSE_SHARE * (rows[len(packed_rows) - 1] - rows[0])
    if is_dense and stop - start > FIRST_CACHE_COLUMNS:
        for position in range(index(len(packed_rows))):
            packed_rows[position] = pack(in_units, index(rows[position]))
        add_by_column(bins, binned.narrow_by_column, packed_rows, rows, start, stop)
        return
    for first in range(start, max(stop, start + 1), SECOND_CACHE_COLUMNS):
        last = min(first + SECOND_CACHE_COLUMNS, stop)
        add_by_row(bins, binned.narrow_by_row, in_units, rows, packed_rows, first, last)


@jit.kernel
def add_rest(bins: Integers, binned: BinnedMatrix, packed_rows: Integers, rows: Integers) -> None:
    """Add a packed block to the first bin, which is the total, and for wide and sparse features."""
    total = 0
    for position in range(index(len(rows))):
        total += packed_rows[position]
    bins[0] += total
    for wide in range(len(binned.wide_offsets)):
        own_bins, column = bins[binned.wide_offsets[wide] :], binned.wide_by_column[wide]
        for position in range(index(len(rows))):
            own_bins[column[rows[position]]] += packed_rows[position]
    row_starts, stored_bins = binned.sparse_row_starts, binned.sparse_by_row
    for position in range(index(len(rows) if len(stored_bins) else 0)):
        row, packed = index(rows[position]), packed_rows[position]
        for stored in range(row_starts[row], row_starts[row + index(1)]):
            bins[stored_bins[stored]] += packed


@jit.inlined
def is_half_full(bins: Integers) -> bool:
    """Whether any of these bins is, and so must be unpacked before the next block of rows."""
    any_bits = 0
    for bin_ in range(index(len(bins))):
        any_bits |= bins[bin_]
    return any_bits & BLOCK_ROWS != 0


@jit.kernel
def unpack(bins: Integers, histogram: Floats, units: Floats) -> None:
    """Add packed bins to a histogram's counts, hessians and gradients, and clear them."""
    hessian_unit, gradient_unit, channels = units[0], units[1], flat(histogram)
    for bin_ in range(index(len(bins))):
        packed, count = bins[bin_], index(4) * bin_
        channels[count] += np.int32(packed & (2**COUNT_BITS - 1))
        hessians = np.int32((packed & (2**GRADIENT_SHIFT - 1)) >> COUNT_BITS)
        channels[count + index(1)] += hessians * hessian_unit
        channels[count + index(2)] += np.int32(packed >> GRADIENT_SHIFT) * gradient_unit
        channels[count + index(3)] = 0.0  # with no gap between them, the stores are vectorised
        bins[bin_] = 0
