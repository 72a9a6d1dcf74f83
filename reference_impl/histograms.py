"""A histogram sums a node's derivatives by feature and bin, so that a split search reads no rows.

A histogram has shape (n_bins, n_channels), with the bins of all features end to end. The float64
*channels* of a bin are its count of rows, its sum of hessians, and a sum of gradients for each
output. An array called `sums` holds those channels for one bin, or for any other set of rows. Where
splits are scored on weights, the hessian channel holds the weights.

Only the smaller child of a split is built from its rows; its sibling is the parent less it. A
large node is built in chunks of rows. In `fixed_point` their sums are exact, and a thread has one.
Otherwise their number depends on the data alone, so that the order of the additions, and with it
the model, is the same for any number of threads. Where there are more threads than chunks, they
also share out the features, which changes no sum.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reference_impl import jit
from reference_impl.arrays import NONE, Flags, Floats, Integers, Record, Records, aligned_zeros
from reference_impl.binning import FIRST_NARROW_OFFSET, NARROW_STRIDE, SPARSE, BinnedMatrix
from reference_impl.fixed_point import (
    BLOCK_ROWS,
    PREFETCH_ROWS,
    FixedPoint,
    add_block,
    add_rest,
    is_half_full,
    unpack,
)
from reference_impl.jit import Struct, add_to_bin, flat, index, prefetch, thread_span
from reference_impl.parameters import TreeParams
from reference_impl.team import BUILD, FINISH, falls_to_leader, post

COUNT, HESSIAN, GRADIENT = 0, 1, 2  # the channels
VECTOR_CHANNELS = 4  # channels are padded to a multiple of this, to fill a vector register
TOTAL = 0  # a histogram's first bin sums all its rows

KEPT_HISTOGRAM_BYTES = 256 * 2**20  # beyond this, a leaf's children are both built from their rows
RUN_BINS = 256
BINS_WORTH_THREADS = 600
ADDITIONS_WORTH_THREADS = 6000
WORK_WORTH_PACKING = 3.0  # *work* is the mean number of rows in a bin
# Each chunk costs a histogram to clear and to merge, so chunks double only as the work grows
# eightfold.
WORK_FOR_TWO_CHUNKS, WORK_GROWTH, MAX_CHUNKS = 24.0, 8.0, 16


# Arithmetic on sums, channel by channel.


@jit.inlined
def clear_sums(sums: Floats) -> None:
    """sums = 0"""
    for channel in range(len(sums)):
        sums[channel] = 0.0


@jit.inlined
def copy_into(target: Floats | Flags, source: Floats | Flags) -> None:
    """target = source"""
    for position in range(len(target)):
        target[position] = source[position]


@jit.inlined
def add_sums(sums: Floats, other: Floats) -> None:
    """sums += other"""
    for channel in range(len(sums)):
        sums[channel] += other[channel]


@jit.inlined
def subtract_sums(difference: Floats, whole: Floats, part: Floats) -> None:
    """difference = whole - part"""
    for channel in range(len(difference)):
        difference[channel] = whole[channel] - part[channel]


@jit.inlined
def add_row(sums: Floats, row_derivatives: Floats) -> None:
    """Count one row, with any number of gradients."""
    sums[COUNT] += 1.0
    for column in range(len(row_derivatives)):
        sums[HESSIAN + column] += row_derivatives[column]


# The memory, which is allocated once a fit.


@dataclass(eq=False)
class HistogramPool(Struct):
    """The histograms of one tree's nodes, and the derivatives that they sum.

    A *run* is a range of consecutive bins in use, which is cleared or subtracted in one loop.
    """

    histograms: Floats  # (n_slots, n_bins, n_channels)
    is_taken: Flags  # by slot
    chunk_histograms: Floats  # of all of a large node's chunks but the first
    runs: Integers  # (n_runs, 4): start and stop of the bins, and of the sparse features in them
    blocks: Integers  # thread t finishes runs[blocks[t]:blocks[t + 1]]
    sparse_features: Integers  # (n_sparse, 3): start and stop of the bins, and the common bin
    n_used_bins: int
    bins_per_row: float
    # The derivatives are in one of these, and the other is empty, so that one compiled grower
    # serves both precisions.
    derivatives32: Floats
    derivatives64: Floats
    fixed: FixedPoint

    @classmethod
    def allocate(
        cls,
        binned: BinnedMatrix,
        params: TreeParams,
        n_slots: int,
        n_channels: int,
        may_evict: bool,
    ) -> "HistogramPool":
        """Room for that many histograms, or for as many as are worth keeping, and two to lend."""
        features, n_threads = binned.features, params.n_threads
        n_bins = int((features["offset"] + features["n_bins"]).max()) + 1
        if may_evict:
            n_slots = min(n_slots, KEPT_HISTOGRAM_BYTES // (8 * n_bins * n_channels))
        sparse = features[features["storage"] == SPARSE]
        starts = sparse["offset"]
        stops = starts + sparse["n_bins"] + 1
        order, blocks = binned.shares(n_threads)
        runs, blocks = _runs_of(features[order], blocks, starts)
        return cls(
            histograms=aligned_zeros((n_slots + 2, n_bins, n_channels)),
            is_taken=np.zeros(n_slots + 2, dtype=bool),
            chunk_histograms=aligned_zeros((MAX_CHUNKS - 1, n_bins, n_channels)),
            runs=runs,
            blocks=blocks,
            sparse_features=np.column_stack([starts, stops, starts + sparse["common_bin"]]),
            n_used_bins=int(features["n_bins"].sum()) + len(features),
            bins_per_row=len(features) - len(sparse) + len(binned.sparse_bins) / binned.n_rows,
            derivatives32=np.empty((0, 0), np.float32),
            derivatives64=np.empty((0, 0), np.float64),
            fixed=FixedPoint.allocate(binned.n_rows, n_bins, params),
        )

    def set_derivatives(self, derivatives: Floats) -> None:
        """Take the next tree's derivatives. Only those of one output are read as float32."""
        if derivatives.dtype == np.float32 and derivatives.shape[1] == 2:
            self.derivatives32 = derivatives
        else:
            self.derivatives64 = derivatives.astype(np.float64, copy=False)


def _runs_of(
    features: Records, blocks: Integers, sparse_offsets: Integers
) -> tuple[Integers, Integers]:
    """The runs of features that come in a histogram's order, and the threads' blocks of those."""
    starts = features["offset"]
    stops = starts + features["n_bins"] + 1
    begins = np.append(True, starts[1:] != stops[:-1]) | np.isin(np.arange(len(starts)), blocks)
    begins[1:] |= starts[1:] // RUN_BINS != starts[:-1] // RUN_BINS
    bounds = np.column_stack([starts[begins], stops[np.append(begins[1:], True)]])
    runs = np.hstack([bounds, sparse_offsets.searchsorted(bounds)])
    return runs, np.flatnonzero(begins).searchsorted(blocks)


@jit.kernel
def take_slot(pool: HistogramPool) -> int:
    """The first free histogram, which is the likeliest to be in the cache."""
    slot = 0
    while pool.is_taken[slot]:
        slot += 1
    pool.is_taken[slot] = True
    return slot


# Building a histogram.


class FeatureGroup(NamedTuple):
    """Some narrow columns. The last group also has the wide and sparse features, and the total."""

    start: int
    stop: int
    is_last: bool


@jit.kernel
def add_rows(
    histogram: Floats,
    binned: BinnedMatrix,
    derivatives: Floats,
    rows: Integers,
    group: FeatureGroup,
) -> None:
    """Add rows with one output to a histogram."""
    by_row, row_bytes = binned.narrow_by_row, index(binned.narrow_by_row.shape[1])
    start, stop = index(group.start), index(group.stop)
    n_wide = len(binned.wide_offsets) if group.is_last else 0
    has_sparse = group.is_last and len(binned.sparse_by_row) > 0
    sum_hessians = sum_gradients = 0.0
    for position in range(len(rows)):
        ahead = index(rows[index(min(position + PREFETCH_ROWS, len(rows) - 1))])
        prefetch(by_row, ahead * row_bytes + start)
        prefetch(by_row, ahead * row_bytes + stop)
        prefetch(derivatives, ahead * index(2))
        row = index(rows[index(position)])
        hessian, gradient = np.float64(derivatives[row, 0]), np.float64(derivatives[row, 1])
        sum_hessians += hessian
        sum_gradients += gradient
        for column in range(start, stop):
            offset = index(FIRST_NARROW_OFFSET) + index(column) * index(NARROW_STRIDE)
            add_to_bin(histogram, offset + by_row[row, column], hessian, gradient)
        for column in range(n_wide):
            bin_ = binned.wide_offsets[column] + binned.wide_by_column[column, row]
            add_to_bin(histogram, bin_, hessian, gradient)
        if has_sparse:
            row_starts = binned.sparse_row_starts
            for stored in range(row_starts[row], row_starts[row + index(1)]):
                add_to_bin(histogram, binned.sparse_by_row[stored], hessian, gradient)
    if group.is_last:
        histogram[TOTAL, COUNT] += len(rows)
        histogram[TOTAL, HESSIAN] += sum_hessians
        histogram[TOTAL, GRADIENT] += sum_gradients


@jit.kernel
def add_vector_rows(
    histogram: Floats,
    binned: BinnedMatrix,
    derivatives: Floats,
    rows: Integers,
    group: FeatureGroup,
) -> None:
    """Add rows with any number of gradients to a histogram."""
    for row in rows:
        row_derivatives = derivatives[row]
        for column in range(group.start, group.stop):
            offset = FIRST_NARROW_OFFSET + column * NARROW_STRIDE
            add_row(histogram[offset + int(binned.narrow_by_row[row, column])], row_derivatives)
        if not group.is_last:
            continue
        add_row(histogram[TOTAL], row_derivatives)
        for column in range(len(binned.wide_offsets)):
            bin_ = binned.wide_offsets[column] + binned.wide_by_column[column, row]
            add_row(histogram[bin_], row_derivatives)
        if len(binned.sparse_by_row) > 0:
            for stored in range(binned.sparse_row_starts[row], binned.sparse_row_starts[row + 1]):
                add_row(histogram[binned.sparse_by_row[stored]], row_derivatives)


@jit.spliced
def add_in_fixed_point(
    histogram: Floats,
    pool: HistogramPool,
    thread: int,
    binned: BinnedMatrix,
    rows: Integers,
    group: FeatureGroup,
    runs: Integers,
) -> None:
    """What `add_rows` does, by way of a thread's packed bins."""
    fixed, bins = pool.fixed, pool.fixed.bins[thread]
    for first in range(0, len(rows), BLOCK_ROWS):
        add_block(fixed, thread, binned, rows[first:], group.start, group.stop)
        if group.is_last:
            add_rest(bins, binned, fixed.packed_rows[thread], rows[first : first + BLOCK_ROWS])
            unpack(bins[: TOTAL + 1], histogram, fixed.units)
        is_done = first + BLOCK_ROWS >= len(rows)
        for run in runs:
            if is_done or is_half_full(bins[run[0] : run[1]]):
                unpack(bins[run[0] : run[1]], histogram[run[0] : run[1]], fixed.units)


@jit.inlined
def work_of(pool: HistogramPool, n_rows: int) -> float:
    """How many of a node's rows a bin gets, on average."""
    return n_rows * pool.bins_per_row / pool.n_used_bins


@jit.spliced
def flat_run(histogram: Floats, run: Integers) -> Floats:
    """The channels of a run's bins, as one flat array."""
    return flat(histogram[run[0] : run[1]])


@jit.kernel
def build_chunk(
    pool: HistogramPool,
    slot: int,
    binned: BinnedMatrix,
    rows: Integers,
    task: int,
    n_chunks: int,
    n_groups: int,
) -> None:
    """Sum one chunk of rows for one group of features. The first chunk goes to the node's slot."""
    chunk, group_number = task % n_chunks, task // n_chunks
    n_narrow, is_last = len(binned.narrow_by_column), group_number == n_groups - 1
    # Each narrow feature is a run of its own, and these come first.
    first_block, last_block = thread_span(len(pool.blocks) - 1, group_number, n_groups)
    start = min(pool.blocks[first_block], n_narrow)
    stop = min(pool.blocks[last_block], n_narrow)
    histogram = pool.histograms[slot] if chunk == 0 else pool.chunk_histograms[chunk - 1]
    runs = pool.runs[start : len(pool.runs) if is_last else stop]
    for run in runs:
        clear_sums(flat_run(histogram, run))
    if is_last:
        clear_sums(histogram[TOTAL])
    group = FeatureGroup(start, stop, is_last)
    first_row, last_row = thread_span(len(rows), chunk, n_chunks)
    chunk_rows = rows[first_row:last_row]
    if pool.fixed.units[0] and work_of(pool, len(chunk_rows)) >= WORK_WORTH_PACKING:
        add_in_fixed_point(histogram, pool, task, binned, chunk_rows, group, runs)
    elif len(pool.derivatives32):
        add_rows(histogram, binned, pool.derivatives32, chunk_rows, group)
    elif pool.derivatives64.shape[1] == 2:
        add_rows(histogram, binned, pool.derivatives64, chunk_rows, group)
    else:
        add_vector_rows(histogram, binned, pool.derivatives64, chunk_rows, group)


@jit.inlined
def fill_common_bins(histogram: Floats, sparse_features: Integers) -> None:
    """Give each sparse feature's common bin what its other bins leave of the total."""
    for feature in range(len(sparse_features)):
        start, stop = index(sparse_features[feature, 0]), index(sparse_features[feature, 1])
        common_bin = index(sparse_features[feature, 2])
        # Four channels at a time, which stay in registers.
        for channel in range(index(0), index(histogram.shape[1]), index(VECTOR_CHANNELS)):
            total = histogram[TOTAL, channel:]
            a, b, c, d = total[0], total[1], total[2], total[3]
            for bin_ in range(start, stop):
                sums = histogram[bin_, channel:]
                a, b, c, d = a - sums[0], b - sums[1], c - sums[2], d - sums[3]
            common = histogram[common_bin, channel:]
            common[0], common[1], common[2], common[3] = a, b, c, d


@jit.inlined
def add_run(target: Floats, source: Floats, sign: float) -> None:
    """target += sign * source, in a form that is vectorised."""
    for position in range(len(target)):
        target[position] += sign * source[position]


@jit.kernel
def finish_runs(
    pool: HistogramPool, slot: int, parent_slot: int, n_chunks: int, thread: int
) -> None:
    """Merge the chunks, fill in what sparse storage left out, and subtract from the parent."""
    runs = pool.runs[pool.blocks[thread] : pool.blocks[thread + 1]]
    histogram = pool.histograms[slot]
    for run in runs:
        channels = flat_run(histogram, run)
        for chunk in range(n_chunks - 1):
            add_run(channels, flat_run(pool.chunk_histograms[chunk], run), 1.0)
        fill_common_bins(histogram, pool.sparse_features[run[2] : run[3]])
        if parent_slot != NONE:
            add_run(flat_run(pool.histograms[parent_slot], run), channels, -1.0)


@jit.spliced
def build_chunks(
    pool: HistogramPool,
    slot: int,
    binned: BinnedMatrix,
    rows: Integers,
    n_chunks: int,
    n_groups: int,
    thread: int,
) -> None:
    """One thread's share of the chunks and groups."""
    first, last = thread_span(n_chunks * n_groups, thread, len(pool.blocks) - 1)
    for task in range(first, last):
        build_chunk(pool, slot, binned, rows, task, n_chunks, n_groups)


@jit.kernel
def count_chunks(pool: HistogramPool, n_rows: int) -> int:
    """How many chunks a node's rows are built in."""
    work, n_chunks = work_of(pool, n_rows), 1
    while work >= WORK_FOR_TWO_CHUNKS and 2 * n_chunks <= MAX_CHUNKS:
        work /= WORK_GROWTH
        n_chunks *= 2
    return min(n_chunks, len(pool.blocks) - 1) if pool.fixed.units[0] else n_chunks


@jit.kernel
def build_histogram(
    pool: HistogramPool,
    node: Record,
    parent_slot: int,
    binned: BinnedMatrix,
    rows: Integers,
    team: Integers,
) -> None:
    """Build a node's histogram in its slot. The parent's, unless NONE, becomes the sibling's."""
    slot, start, stop = node["slot"], node["start"], node["stop"]
    n_chunks, n_groups = count_chunks(pool, stop - start), 1
    if n_chunks > 1 or (stop - start) * len(binned.narrow_by_column) >= ADDITIONS_WORTH_THREADS:
        n_groups = max(1, len(team) // n_chunks)
        post(team, BUILD, (slot, start, stop, n_chunks, n_groups))
    for thread in range(len(team)):
        if falls_to_leader(team, thread):
            build_chunks(pool, slot, binned, rows[start:stop], n_chunks, n_groups, thread)
    for chunk in range(n_chunks - 1):
        add_sums(pool.histograms[slot, TOTAL], pool.chunk_histograms[chunk, TOTAL])
    if pool.n_used_bins >= BINS_WORTH_THREADS:
        post(team, FINISH, (slot, parent_slot, n_chunks))
    for thread in range(len(team)):
        if falls_to_leader(team, thread):
            finish_runs(pool, slot, parent_slot, n_chunks, thread)
