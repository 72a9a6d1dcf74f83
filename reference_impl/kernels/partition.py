"""A partition moves a node's rows to its children: the left child's first, each side in order."""

from numba import prange

from reference_impl.arrays import Integers
from reference_impl.jit import index, inlined, kernel, parallel_kernel, signed
from reference_impl.kernels.layout import NARROW, SPARSE, WIDE, Bins, Partition, Record

ROWS_WORTH_THREADS = 4000


@inlined
def share(n_rows: int, thread: int, n_threads: int) -> tuple[int, int]:
    """The positions that one thread takes."""
    return n_rows * thread // n_threads, n_rows * (thread + 1) // n_threads


@kernel
def sort_out(column: Integers, goes_left: Integers, rows: Integers, spare: Integers) -> int:
    """Fill `spare` with left rows from its front and right rows from its back; count the left.

    Each row is written to both ends and only one end advances, so there is no branch to mispredict.
    """
    n_left, last = index(0), index(max(len(rows), 1) - 1)
    for position in range(index(len(rows))):
        row = rows[position]
        spare[n_left] = row
        spare[last - (index(position) - n_left)] = row
        n_left += index(goes_left[column[row]])
    return int(n_left)


@kernel
def put_back(rows: Integers, spare: Integers, n_left: Integers, thread: int) -> None:
    """Copy one thread's sorted share to its two places among all the rows."""
    start, stop = share(len(rows), thread, len(n_left))
    left_before = left_in_all = 0
    for other in range(len(n_left)):
        left_before += n_left[other] if other < thread else 0
        left_in_all += n_left[other]
    left, right = rows[left_before:], rows[left_in_all + start - left_before :]
    own = spare[start:stop]
    for position in range(index(n_left[thread])):
        left[position] = own[position]
    last = index(max(len(own), 1) - 1)
    for position in range(index(len(own) - n_left[thread])):
        right[position] = own[last - index(position)]


@kernel
def sort_out_share(
    bins: Bins, feature: Record, scratch: Partition, rows: Integers, spare: Integers
) -> int:
    """`sort_out` on the feature's own column, wherever that is stored."""
    if feature["storage"] == NARROW:
        return sort_out(bins.narrow_by_column[feature["column"]], scratch.goes_left, rows, spare)
    is_wide = feature["storage"] == WIDE
    column = bins.wide_by_column[feature["column"]] if is_wide else scratch.column
    return sort_out(column, scratch.goes_left, rows, spare)


@parallel_kernel
def partition_in_parallel(
    bins: Bins, at: int, scratch: Partition, rows: Integers, spare: Integers
) -> None:
    """Each thread sorts out its share, and then puts it back."""
    n_threads = len(scratch.n_left)
    for thread in prange(n_threads):
        start, stop = share(len(rows), signed(thread), n_threads)
        scratch.n_left[thread] = sort_out_share(
            bins, bins.features[at], scratch, rows[start:stop], spare[start:stop]
        )
    for thread in prange(n_threads):
        put_back(rows, spare, scratch.n_left, signed(thread))


@kernel
def tabulate(split: Record, members: Integers, feature: Record, goes_left: Integers) -> None:
    """Write down which way each bin goes."""
    last_left = -1 if feature["is_categorical"] else split["bin"]
    for bin_ in range(feature["n_bins"]):
        goes_left[bin_] = bin_ <= last_left
    if feature["is_categorical"]:
        for bin_ in members[: split["bin"]]:
            goes_left[bin_] = 1
    goes_left[feature["n_bins"]] = split["missing_left"]


@kernel
def spell_out(bins: Bins, feature: Record, rows: Integers, column: Integers) -> None:
    """Write down a sparse feature's bin for each of these rows."""
    common_bin, starts = feature["common_bin"], bins.sparse_column_starts
    for row in rows:
        column[row] = common_bin
    for entry in range(starts[feature["column"]], starts[feature["column"] + 1]):
        column[bins.sparse_rows[entry]] = bins.sparse_bins[entry]


@kernel
def partition(
    bins: Bins,
    split: Record,
    members: Integers,
    scratch: Partition,
    rows: Integers,
    spare: Integers,
) -> int:
    """Reorder `rows` by a split, and return how many go left."""
    feature = bins.features[split["feature"]]
    tabulate(split, members, feature, scratch.goes_left)
    if feature["storage"] == SPARSE:
        spell_out(bins, feature, rows, scratch.column)
    n_left = scratch.n_left
    if len(n_left) > 1 and len(rows) >= ROWS_WORTH_THREADS:
        partition_in_parallel(bins, split["feature"], scratch, rows, spare)
    else:
        n_left = n_left[:1]
        n_left[0] = sort_out_share(bins, feature, scratch, rows, spare[: len(rows)])
        put_back(rows, spare, n_left, 0)
    left_in_all = 0
    for count in n_left:
        left_in_all += count
    return left_in_all
