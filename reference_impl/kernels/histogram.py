"""A histogram sums a node's derivatives by feature and bin, so that a split search reads no rows.

Only the smaller child of a split is built from its rows; its sibling is the parent less it. A
large node is built in chunks whose number depends on the data alone, so that the order of the
additions, and with it the model, is the same for any number of threads. Where there are more
threads than chunks, they also share out the features, which changes no sum.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from reference_impl.arrays import Floats, Integers
from reference_impl.jit import (
    add_to_cell,
    flat,
    index,
    inlined,
    kernel,
    parallel_kernel,
    prefetch,
    signed,
    spliced,
)
from reference_impl.kernels import cells
from reference_impl.kernels.layout import (
    COUNT,
    FIRST_NARROW_CELL,
    GRADIENT,
    HESSIAN,
    NARROW_CELL,
    NARROW_STRIDE,
    NONE,
    TOTAL,
    Bins,
    Pool,
    Sapling,
)

PREFETCH_ROWS = 16
# Each chunk costs a histogram to clear and to merge, so chunks double only as the work grows
# eightfold.
WORK_FOR_TWO_CHUNKS, WORK_GROWTH = 24.0, 8.0
CELLS_WORTH_THREADS = 3000


class Part(NamedTuple):
    """Some of the narrow features. The last part also has the rest: wide, sparse and the total."""

    first_column: int
    end_column: int
    has_rest: bool


@kernel
def add_rows(
    histogram: Floats, bins: Bins, derivatives: Floats, rows: Integers, part: Part
) -> None:
    """Add rows with one output to a histogram. Most of a fit's time is spent here."""
    by_row, n_narrow = bins.narrow_by_row, index(bins.narrow_by_row.shape[1])
    first, end = index(part.first_column), index(part.end_column)
    n_wide = len(bins.wide_first_cells) if part.has_rest else 0
    has_sparse = part.has_rest and len(bins.sparse_cells) > 0
    sum_hessians = sum_gradients = 0.0
    for position in range(len(rows)):
        ahead = index(rows[index(min(position + PREFETCH_ROWS, len(rows) - 1))])
        prefetch(by_row, ahead * n_narrow + first)
        prefetch(by_row, ahead * n_narrow + end)
        prefetch(derivatives, ahead * index(2))
        row = index(rows[index(position)])
        hessian, gradient = np.float64(derivatives[row, 0]), np.float64(derivatives[row, 1])
        sum_hessians += hessian
        sum_gradients += gradient
        for column in range(first, end):
            first_cell = index(FIRST_NARROW_CELL) + index(column) * index(NARROW_STRIDE)
            add_to_cell(histogram, first_cell + by_row[row, column], hessian, gradient)
        for column in range(n_wide):
            cell = bins.wide_first_cells[column] + bins.wide_by_column[column, row]
            add_to_cell(histogram, cell, hessian, gradient)
        if has_sparse:
            for entry in range(bins.sparse_row_starts[row], bins.sparse_row_starts[row + index(1)]):
                add_to_cell(histogram, bins.sparse_cells[entry], hessian, gradient)
    if part.has_rest:
        histogram[TOTAL, COUNT] += len(rows)
        histogram[TOTAL, HESSIAN] += sum_hessians
        histogram[TOTAL, GRADIENT] += sum_gradients


@kernel
def add_vector_rows(
    histogram: Floats, bins: Bins, derivatives: Floats, rows: Integers, part: Part
) -> None:
    """Add rows with any number of lanes to a histogram."""
    for row in rows:
        lanes = derivatives[row]
        for column in range(part.first_column, part.end_column):
            first_cell = FIRST_NARROW_CELL + column * NARROW_STRIDE
            cells.add_row(histogram[first_cell + int(bins.narrow_by_row[row, column])], lanes)
        if not part.has_rest:
            continue
        cells.add_row(histogram[TOTAL], lanes)
        for column in range(len(bins.wide_first_cells)):
            cell = bins.wide_first_cells[column] + bins.wide_by_column[column, row]
            cells.add_row(histogram[cell], lanes)
        if len(bins.sparse_cells) > 0:
            for entry in range(bins.sparse_row_starts[row], bins.sparse_row_starts[row + 1]):
                cells.add_row(histogram[bins.sparse_cells[entry]], lanes)


@spliced
def lanes_of(histogram: Floats, run: Integers) -> Floats:
    """A run of cells as flat numbers."""
    return flat(histogram[run[0] : run[1]])


@kernel
def build_piece(
    pool: Pool,
    slot: int,
    bins: Bins,
    tree: Sapling,
    rows: Integers,
    piece: int,
    n_chunks: int,
    n_parts: int,
) -> None:
    """One part of the histogram of one chunk of rows. The first chunk's goes to the node's slot."""
    chunk, place, n_blocks = piece % n_chunks, piece // n_chunks, len(pool.blocks) - 1
    n_narrow, is_last = bins.narrow_by_row.shape[1], place == n_parts - 1
    # Each narrow feature is a run of its own, and these come first.
    first = min(pool.blocks[place * n_blocks // n_parts], n_narrow)
    end = min(pool.blocks[(place + 1) * n_blocks // n_parts], n_narrow)
    histogram = pool.histograms[slot] if chunk == 0 else pool.partials[chunk - 1]
    for run in pool.runs[first : len(pool.runs) if is_last else end]:
        cells.clear(lanes_of(histogram, run))
    if is_last:
        cells.clear(histogram[TOTAL])
    part = Part(first, end, is_last)
    own_rows = rows[len(rows) * chunk // n_chunks : len(rows) * (chunk + 1) // n_chunks]
    if len(tree.single):
        add_rows(histogram, bins, tree.single, own_rows, part)
    elif tree.double.shape[1] == 2:
        add_rows(histogram, bins, tree.double, own_rows, part)
    else:
        add_vector_rows(histogram, bins, tree.double, own_rows, part)


@inlined
def fill_in(histogram: Floats, sparse: Integers) -> None:
    """Give each sparse feature's common bin what its other bins leave of the total."""
    for place in range(len(sparse)):
        first, end, common = (
            index(sparse[place, 0]),
            index(sparse[place, 1]),
            index(sparse[place, 2]),
        )
        for lane in range(index(0), index(histogram.shape[1]), index(NARROW_CELL)):
            rest = histogram[TOTAL, lane:]
            a, b, c, d = rest[0], rest[1], rest[2], rest[3]
            for cell in range(first, end):
                own = histogram[cell, lane:]
                a, b, c, d = a - own[0], b - own[1], c - own[2], d - own[3]
            rest = histogram[common, lane:]
            rest[0], rest[1], rest[2], rest[3] = a, b, c, d


@kernel
def finish_runs(pool: Pool, slot: int, parent: int, runs: Integers, n_chunks: int) -> None:
    """Merge the chunks, fill in what sparse storage left out, and subtract from the parent."""
    histogram = pool.histograms[slot]
    for run in runs:
        own = lanes_of(histogram, run)
        for chunk in range(n_chunks - 1):
            cells.accumulate(own, lanes_of(pool.partials[chunk], run), 1.0)
        fill_in(histogram, pool.sparse[run[2] : run[3]])
        if parent != NONE:
            cells.accumulate(lanes_of(pool.histograms[parent], run), own, -1.0)


@kernel
def finish_total(pool: Pool, slot: int, n_chunks: int) -> None:
    """Merge the chunks' totals."""
    total = pool.histograms[slot, TOTAL]
    for chunk in range(n_chunks - 1):
        cells.add(total, total, pool.partials[chunk, TOTAL])


@parallel_kernel
def build_in_parallel(
    pool: Pool,
    slot: int,
    parent: int,
    bins: Bins,
    tree: Sapling,
    rows: Integers,
    n_chunks: int,
) -> None:
    """Threads share out first the pieces, then the runs of cells."""
    n_parts = max(1, (len(pool.blocks) - 1) // n_chunks)
    for piece in prange(n_chunks * n_parts):
        build_piece(pool, slot, bins, tree, rows, signed(piece), n_chunks, n_parts)
    finish_total(pool, slot, n_chunks)
    for block in prange(len(pool.blocks) - 1):
        runs = pool.runs[pool.blocks[block] : pool.blocks[block + 1]]
        finish_runs(pool, slot, parent, runs, n_chunks)


@kernel
def count_chunks(n_rows: int, cells_per_row: float, n_cells: int, most: int) -> int:
    """How many chunks a node's rows are built in."""
    work, n_chunks = n_rows * cells_per_row / n_cells, 1
    while work >= WORK_FOR_TWO_CHUNKS and 2 * n_chunks <= most:
        work, n_chunks = work / WORK_GROWTH, 2 * n_chunks
    return n_chunks


@kernel
def build_histogram(
    pool: Pool,
    slot: int,
    parent: int,
    bins: Bins,
    tree: Sapling,
    rows: Integers,
) -> None:
    """Build these rows' histogram in `slot`. The one in `parent`, if any, becomes the sibling's."""
    n_chunks = count_chunks(
        len(rows), pool.cells_per_row, pool.n_used_cells, len(pool.partials) + 1
    )
    is_large = n_chunks > 1 or pool.n_used_cells >= CELLS_WORTH_THREADS
    if is_large and len(pool.blocks) > 2:
        build_in_parallel(pool, slot, parent, bins, tree, rows, n_chunks)
        return
    for chunk in range(n_chunks):
        build_piece(pool, slot, bins, tree, rows, chunk, n_chunks, 1)
    finish_total(pool, slot, n_chunks)
    finish_runs(pool, slot, parent, pool.runs, n_chunks)
