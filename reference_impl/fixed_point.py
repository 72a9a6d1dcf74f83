"""Fixed-point histograms: derivatives are whole multiples of a unit, so every sum of them is exact.

Before a tree grows, its hessians and its gradients each get a *unit*: a power of two, as small as
lets the sum over all rows fit in a set number of bits. Rounded to that, they add up without error
in float64 and in integers alike, in any order. So a sibling's subtraction loses nothing, and
threads may share out rows as they like.

A large node is summed in *packed* bins of two integers, half the size of a histogram's own. The
first holds the sum of hessians above the count of rows, and the second the sum of gradients. Rows
are copied a block at a time, and the block is then added for a few columns at a time, so that the
bins being added to stay in the processor's first cache.
"""

import math
from dataclasses import dataclass

import numpy as np

from reference_impl import jit
from reference_impl.arrays import CACHE_LINE_BYTES, Floats, Integers, aligned_zeros
from reference_impl.binning import FIRST_NARROW_OFFSET, NARROW_STRIDE, BinnedMatrix
from reference_impl.jit import (
    Struct,
    add_to_packed_bin,
    flat,
    index,
    load_word,
    prefetch,
    thread_span,
)
from reference_impl.team import MEASURE, ROUND, falls_to_leader, post

# Magnitudes add up to at most 2**(bits - 0.5) units, and rounding adds at most a unit a row. Row
# numbers have 32 bits, so no sum reaches 2**bits.
COUNT_BITS = 16
HESSIAN_BITS, GRADIENT_BITS = 63 - COUNT_BITS, 52
MAX_PACKED_ROWS = 2**COUNT_BITS - 1  # then the bins are unpacked, before a count overflows
SMALLEST_EXPONENT = -1000  # of a unit whose inverse is still finite
SUMMED_ROWS = 4096  # magnitudes are added in blocks, so that no thread count changes the total

BLOCK_ROWS = 1024
WORD_COLUMNS = 8  # bin numbers that are copied as one word. Their packed bins take 32 KiB
COPIED_ROWS, PREFETCH_ROWS = 16, 16


@dataclass(frozen=True, eq=False)
class PackedBins(Struct):
    """The units of one tree, and each thread's memory for summing in them."""

    units: Floats  # of the hessians and of the gradients; 0 where sums are not exact
    magnitudes: Floats  # (n_blocks, 2)
    bins: Integers  # (n_threads, n_bins, 2), all zero between two uses
    rows: Integers  # (n_threads, some more than BLOCK_ROWS): of the next block; then any at all
    # Two blocks of rows: one is added while the next is copied.
    words: Integers  # (n_threads, 2, n_words, BLOCK_ROWS): bin numbers
    terms: Integers  # (n_threads, 2, BLOCK_ROWS, 2): what each row adds to a packed bin

    @classmethod
    def allocate(cls, binned: BinnedMatrix, n_bins: int, n_threads: int) -> "PackedBins":
        """With no threads, there is no memory either."""
        n_words = max(1, math.ceil(len(binned.narrow_by_column) / WORD_COLUMNS))
        return cls(
            units=np.zeros(2),
            magnitudes=np.zeros((math.ceil(binned.n_rows / SUMMED_ROWS), 2)),
            bins=aligned_zeros((n_threads, n_bins + jit.THREAD_PADDING, 2), np.int64),
            rows=np.zeros((n_threads, BLOCK_ROWS + 2 * PREFETCH_ROWS), np.uint32),
            # A little over a power of two, or all words of a row would compete for one cache set.
            words=np.empty((n_threads, 2, n_words, BLOCK_ROWS + 8), np.uint64),
            terms=aligned_zeros((n_threads, 2, BLOCK_ROWS + 8, 2), np.int64),
        )


# Rounding. `derivatives` has shape (n_rows, 2): each row's hessian, then its gradient.


@jit.reordered
def add_magnitudes(derivatives: Floats, magnitudes: Floats) -> None:
    """Sum the absolute hessians, and the absolute gradients."""
    numbers, hessians, gradients = flat(derivatives), 0.0, 0.0
    for row in range(index(len(derivatives))):
        hessians += abs(numbers[index(2) * row])
        gradients += abs(numbers[index(2) * row + index(1)])
    magnitudes[0], magnitudes[1] = hessians, gradients


@jit.inlined
def unit_of(magnitude: float, bits: int) -> float:
    """Steps fall at odd powers of √2, so that no total such as 1 lies within rounding of one."""
    exponent = math.frexp(magnitude * math.sqrt(2))[1]
    return math.ldexp(1.0, max(exponent - bits, SMALLEST_EXPONENT))


@jit.kernel
def choose_units(packed: PackedBins) -> bool:
    """Set the units from the blocks' magnitudes, and return whether those are finite."""
    hessians = gradients = 0.0
    for block in packed.magnitudes:
        hessians += block[0]
        gradients += block[1]
    is_finite = math.isfinite(2 * (hessians + gradients))
    packed.units[0] = unit_of(hessians, HESSIAN_BITS) if is_finite else 0.0
    packed.units[1] = unit_of(gradients, GRADIENT_BITS) if is_finite else 0.0
    return is_finite


@jit.kernel
def round_rows(derivatives: Floats, units: Floats) -> None:
    """Hessians round up, so that none vanishes and no Newton step grows."""
    numbers, hessian_unit, gradient_unit = flat(derivatives), units[0], units[1]
    hessian_scale, gradient_scale = 1 / hessian_unit, 1 / gradient_unit
    for row in range(index(len(derivatives))):
        hessian, gradient = index(2) * row, index(2) * row + index(1)
        numbers[hessian] = np.ceil(numbers[hessian] * hessian_scale) * hessian_unit
        numbers[gradient] = np.rint(numbers[gradient] * gradient_scale) * gradient_unit


@jit.kernel
def visit_blocks(
    packed: PackedBins, derivatives32: Floats, derivatives64: Floats, step: int, thread: int
) -> None:
    """Sum the magnitudes of a thread's blocks, or round them. One of the two arrays is empty."""
    first, last = thread_span(len(packed.magnitudes), thread, len(packed.bins))
    for block in range(first, last):
        start, stop = block * SUMMED_ROWS, (block + 1) * SUMMED_ROWS
        if step == ROUND:
            round_rows(derivatives32[start:stop], packed.units)
            round_rows(derivatives64[start:stop], packed.units)
        elif len(derivatives32):
            add_magnitudes(derivatives32[start:stop], packed.magnitudes[block])
        else:
            add_magnitudes(derivatives64[start:stop], packed.magnitudes[block])


@jit.spliced
def round_to_fixed_point(
    packed: PackedBins, derivatives32: Floats, derivatives64: Floats, team: Integers
) -> None:
    """Choose a tree's units, and round its derivatives to them in place."""
    for step in (MEASURE, ROUND):
        if step == ROUND and not choose_units(packed):
            break
        if len(packed.magnitudes) > 1:
            post(team, step, (0,))
        for thread in range(len(team)):
            if falls_to_leader(team, thread):
                visit_blocks(packed, derivatives32, derivatives64, step, thread)


# Summing in packed bins.


@jit.inlined
def copy_rows(
    by_row: Integers,
    derivatives: Floats,
    rows: Integers,
    columns: range,
    scales: tuple[float, float],
    words: Integers,
    terms: Integers,
    place: int,
) -> None:
    """Copy the first few rows to a block from `place` on, and start fetching later ones.

    `columns` gives the first of each word. The loops over rows have a fixed length, so that they
    are unrolled: `rows` must reach far enough.
    """
    row_bytes, numbers, flat_terms = index(by_row.shape[1]), flat(derivatives), flat(terms)
    for line in range(columns.stop - 1, columns.start - CACHE_LINE_BYTES, -CACHE_LINE_BYTES):
        for each in range(COPIED_ROWS):
            ahead = rows[PREFETCH_ROWS + each] * row_bytes
            prefetch(by_row, ahead + index(max(line, columns.start)))
    for each in range(COPIED_ROWS):
        prefetch(numbers, index(2) * rows[PREFETCH_ROWS + each])
        row, at = index(2) * rows[each], index(2 * (place + each))
        flat_terms[at] = (np.int64(numbers[row] * scales[0]) << COUNT_BITS) + 1
        flat_terms[at + index(1)] = np.int64(numbers[row + index(1)] * scales[1])
    for word, column in enumerate(columns):
        for each in range(COPIED_ROWS):
            loaded = load_word(by_row, rows[each] * row_bytes + index(column))
            words[index(word), index(place + each)] = loaded


@jit.spliced
def add_columns(bins: Integers, words: Integers, terms: Integers, width: int) -> None:
    """Add rows for the first columns of one word. Most of a fit is spent here."""
    flat_terms = flat(terms)
    for row in range(index(len(words))):
        word, at = words[row], index(2) * row
        hessian, gradient = flat_terms[at], flat_terms[at + index(1)]
        for column in range(width):
            bin_ = word >> index(8 * column) & index(255)
            add_to_packed_bin(bins, index(column * NARROW_STRIDE) + bin_, hessian, gradient)


@jit.kernel
def add_words(bins: Integers, words: Integers, terms: Integers, width: int) -> None:
    """`add_columns`, compiled for each usual width so that its inner loop is unrolled."""
    if width == 8:
        add_columns(bins, words, terms, 8)
    elif width == 7:
        add_columns(bins, words, terms, 7)
    elif width == 6:
        add_columns(bins, words, terms, 6)
    elif width == 5:
        add_columns(bins, words, terms, 5)
    elif width == 4:
        add_columns(bins, words, terms, 4)
    else:
        add_columns(bins, words, terms, width)


@jit.kernel
def add_rest(bins: Integers, binned: BinnedMatrix, rows: Integers, terms: Integers) -> None:
    """Add a block's rows to the first bin, the total, and for the wide and sparse features."""
    flat_terms, hessians, gradients = flat(terms), 0, 0
    for place in range(index(len(rows))):
        hessians += flat_terms[index(2) * place]
        gradients += flat_terms[index(2) * place + index(1)]
    add_to_packed_bin(bins, 0, hessians, gradients)
    for wide in range(len(binned.wide_offsets)):
        own_bins, column = bins[binned.wide_offsets[wide] :], binned.wide_by_column[wide]
        for place in range(index(len(rows))):
            add_to_packed_bin(own_bins, column[rows[place]], terms[place, 0], terms[place, 1])
    row_starts, stored_bins = binned.sparse_row_starts, binned.sparse_by_row
    for place in range(index(len(rows) if len(stored_bins) else 0)):
        row, hessian, gradient = index(rows[place]), terms[place, 0], terms[place, 1]
        for stored in range(row_starts[row], row_starts[row + index(1)]):
            add_to_packed_bin(bins, stored_bins[stored], hessian, gradient)


@jit.kernel
def add_packed_rows(
    packed: PackedBins,
    thread: int,
    binned: BinnedMatrix,
    derivatives: Floats,
    rows: Integers,
    start: int,
    stop: int,
    has_rest: bool,
) -> None:
    """Add rows to a thread's packed bins, for the narrow columns from `start` up to `stop`.

    Copying waits on memory and adding does not, so the two take turns every few rows.
    """
    bins, by_row, coming = packed.bins[thread], binned.narrow_by_row, packed.rows[thread]
    n_passes = max(1, (stop - start + WORD_COLUMNS - 1) // WORD_COLUMNS)
    width = max(1, (stop - start + n_passes - 1) // n_passes)
    columns, scales = range(start, stop, width), (1 / packed.units[0], 1 / packed.units[1])
    n_ready = side = 0
    for first in range(0, len(rows) + BLOCK_ROWS, BLOCK_ROWS):
        words, next_words = packed.words[thread, side], packed.words[thread, 1 - side]
        terms, next_terms = packed.terms[thread, side], packed.terms[thread, 1 - side]
        later = rows[first : first + len(coming)]
        n_next, n_copied = min(BLOCK_ROWS, len(later)), 0
        for place in range(len(later)):
            coming[place] = later[place]
        for word in range(n_passes):
            column = start + word * width
            own_bins = bins[FIRST_NARROW_OFFSET + column * NARROW_STRIDE :]
            own_words, own_width = words[word, :n_ready], min(width, stop - column)
            for done in range(0, max(n_ready, n_next), COPIED_ROWS * n_passes):
                if n_copied < n_next:
                    next_rows = coming[index(n_copied) :]
                    copy_rows(
                        by_row,
                        derivatives,
                        next_rows,
                        columns,
                        scales,
                        next_words,
                        next_terms,
                        n_copied,
                    )
                    n_copied += COPIED_ROWS
                some = own_words[done : done + COPIED_ROWS * n_passes]
                add_words(own_bins, some, terms[done:], own_width)
        if has_rest and n_next:
            add_rest(bins, binned, later[:n_next], next_terms)
        n_ready, side = n_next, 1 - side


@jit.inlined
def unpack(bins: Integers, histogram: Floats, units: Floats) -> None:
    """Add packed bins to a histogram's counts, hessians and gradients, and clear them."""
    hessian_unit, gradient_unit = units[0], units[1]
    for bin_ in range(index(len(bins))):
        hessians, gradients = bins[bin_, 0], bins[bin_, 1]
        histogram[bin_, 0] += hessians & MAX_PACKED_ROWS
        histogram[bin_, 1] += (hessians >> COUNT_BITS) * hessian_unit
        histogram[bin_, 2] += gradients * gradient_unit
        bins[bin_, 0] = bins[bin_, 1] = 0
