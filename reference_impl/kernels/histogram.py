"""A histogram sums a node's derivatives by feature and bin, so that a split search reads no rows.

Only the smaller child of a split is built from its rows; its sibling is the parent less it. A
large node is built in chunks whose number depends on the data alone, so that the order of the
additions, and with it the model, is the same for any number of threads.
"""

import numpy as np
from numba import prange

from reference_impl.arrays import Floats, Integers
from reference_impl.kernels import cells
from reference_impl.kernels.intrinsics import add_to_cell, flat, prefetch
from reference_impl.kernels.jit import index, kernel, parallel_kernel, signed, spliced
from reference_impl.kernels.layout import (
    COUNT,
    FIRST_NARROW_CELL,
    GRADIENT,
    HESSIAN,
    NARROW_STRIDE,
    NONE,
    SPARSE,
    TOTAL,
    Bins,
    Pool,
    Records,
    Sapling,
)

PREFETCH_ROWS = 16
# Each chunk costs a histogram to clear and to merge, so chunks double only as the work grows
# eightfold.
WORK_FOR_TWO_CHUNKS, WORK_GROWTH = 6.0, 8.0


@kernel
def add_rows(histogram: Floats, bins: Bins, derivatives: Floats, rows: Integers) -> None:
    """Add rows with one output to a histogram. Most of a fit's time is spent here."""
    by_row, n_narrow = bins.narrow_by_row, index(bins.narrow_by_row.shape[1])
    has_sparse = len(bins.sparse_cells) > 0
    sum_hessians = sum_gradients = 0.0
    for position in range(len(rows)):
        ahead = index(rows[index(min(position + PREFETCH_ROWS, len(rows) - 1))])
        prefetch(by_row, ahead * n_narrow)
        prefetch(by_row, ahead * n_narrow + n_narrow)
        prefetch(derivatives, ahead * index(2))
        row = index(rows[index(position)])
        hessian, gradient = np.float64(derivatives[row, 0]), np.float64(derivatives[row, 1])
        sum_hessians += hessian
        sum_gradients += gradient
        for column in range(n_narrow):
            first_cell = index(FIRST_NARROW_CELL) + index(column) * index(NARROW_STRIDE)
            add_to_cell(histogram, first_cell + by_row[row, column], hessian, gradient)
        for column in range(len(bins.wide_first_cells)):
            cell = bins.wide_first_cells[column] + bins.wide_by_column[column, row]
            add_to_cell(histogram, cell, hessian, gradient)
        if has_sparse:
            for entry in range(bins.sparse_row_starts[row], bins.sparse_row_starts[row + index(1)]):
                add_to_cell(histogram, bins.sparse_cells[entry], hessian, gradient)
    histogram[TOTAL, COUNT] += len(rows)
    histogram[TOTAL, HESSIAN] += sum_hessians
    histogram[TOTAL, GRADIENT] += sum_gradients


@kernel
def add_vector_rows(histogram: Floats, bins: Bins, derivatives: Floats, rows: Integers) -> None:
    """Add rows with any number of lanes to a histogram."""
    for row in rows:
        lanes = derivatives[row]
        cells.add_row(histogram[TOTAL], lanes)
        for column in range(bins.narrow_by_row.shape[1]):
            first_cell = FIRST_NARROW_CELL + column * NARROW_STRIDE
            cells.add_row(histogram[first_cell + int(bins.narrow_by_row[row, column])], lanes)
        for column in range(len(bins.wide_first_cells)):
            cell = bins.wide_first_cells[column] + bins.wide_by_column[column, row]
            cells.add_row(histogram[cell], lanes)
        if len(bins.sparse_cells) > 0:
            for entry in range(bins.sparse_row_starts[row], bins.sparse_row_starts[row + 1]):
                cells.add_row(histogram[bins.sparse_cells[entry]], lanes)


@spliced
def lanes_of(histogram: Floats, first_cell: int, n_cells: int) -> Floats:
    """Consecutive cells as one flat run of numbers."""
    return flat(histogram[first_cell : first_cell + n_cells])


@kernel
def build_chunk(
    pool: Pool, slot: int, bins: Bins, tree: Sapling, rows: Integers, chunk: int, of: int
) -> None:
    """The histogram of one chunk of a node's rows. The first goes straight to the node's slot."""
    histogram = pool.histograms[slot] if chunk == 0 else pool.partials[chunk - 1]
    cells.clear(histogram[TOTAL])
    for feature in bins.features:
        cells.clear(lanes_of(histogram, feature["first_cell"], feature["n_bins"] + 1))
    own_rows = rows[len(rows) * chunk // of : len(rows) * (chunk + 1) // of]
    if len(tree.single):
        add_rows(histogram, bins, tree.single, own_rows)
    elif tree.double.shape[1] == 2:
        add_rows(histogram, bins, tree.double, own_rows)
    else:
        add_vector_rows(histogram, bins, tree.double, own_rows)


@kernel
def finish_features(pool: Pool, slot: int, parent: int, features: Records, n_chunks: int) -> None:
    """Merge the chunks, fill in what sparse storage left out, and subtract from the parent."""
    histogram = pool.histograms[slot]
    for feature in features:
        first, n_cells = feature["first_cell"], feature["n_bins"] + 1
        own = lanes_of(histogram, first, n_cells)
        for chunk in range(n_chunks - 1):
            cells.add(own, own, lanes_of(pool.partials[chunk], first, n_cells))
        if feature["storage"] == SPARSE:
            for lane in range(histogram.shape[1]):
                rest = histogram[TOTAL, lane]
                for cell in range(first, first + n_cells):
                    rest -= histogram[cell, lane]
                histogram[first + feature["common_bin"], lane] = rest
        if parent != NONE:
            sibling = lanes_of(pool.histograms[parent], first, n_cells)
            cells.subtract(sibling, sibling, own)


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
    blocks: Integers,
) -> None:
    """Threads share out first the chunks of rows, then the features."""
    for chunk in prange(n_chunks):
        build_chunk(pool, slot, bins, tree, rows, signed(chunk), n_chunks)
    finish_total(pool, slot, n_chunks)
    for block in prange(len(blocks) - 1):
        features = bins.features[blocks[block] : blocks[block + 1]]
        finish_features(pool, slot, parent, features, n_chunks)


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
    blocks: Integers,
) -> None:
    """Build these rows' histogram in `slot`. The one in `parent`, if any, becomes the sibling's."""
    n_chunks = count_chunks(
        len(rows), pool.cells_per_row, pool.n_used_cells, len(pool.partials) + 1
    )
    if n_chunks > 1 and len(blocks) > 2:
        build_in_parallel(pool, slot, parent, bins, tree, rows, n_chunks, blocks)
        return
    for chunk in range(n_chunks):
        build_chunk(pool, slot, bins, tree, rows, chunk, n_chunks)
    finish_total(pool, slot, n_chunks)
    finish_features(pool, slot, parent, bins.features, n_chunks)
