"""Partitioning sends a node's rows to its children.

A node's rows are a range of one array, which its split reorders in place: the left child's first,
and each side still ascending. So every leaf ends with its rows side by side.
"""

from typing import TYPE_CHECKING

from reference_impl import jit
from reference_impl.arrays import NONE, Integers, Record
from reference_impl.binning import NARROW, SPARSE, WIDE, BinnedMatrix
from reference_impl.jit import bind, index, prefetch, signed, thread_span
from reference_impl.team import (
    COPY_BACK,
    SEPARATE,
    falls_to_leader,
    hand_in,
    post,
    run_team,
    take_share,
)

if TYPE_CHECKING:
    from reference_impl.growing import TreeBuffers

ROWS_WORTH_THREADS, SCATTERED_WORTH_THREADS = 8000, 2000
SCATTERED_ROWS, PREFETCH_ROWS = 32, 64  # rows that lie this far apart are fetched this far ahead


@jit.kernel
def partition(
    tree: "TreeBuffers", node: int, binned: BinnedMatrix, all_rows: Integers, start: int, stop: int
) -> int:
    """Reorder a range of the rows by a node's split, and return where the right ones begin.

    Each thread separates its share of them, and then copies it back.
    """
    feature, rows, team = tree.splits[node]["feature"], all_rows[start:stop], tree.team
    is_slow = is_scattered(len(rows), binned.narrow_by_row)
    least_rows = SCATTERED_WORTH_THREADS if is_slow else ROWS_WORTH_THREADS
    info, n_threads = binned.features[feature], len(team) if len(rows) >= least_rows else 1
    mark_left_bins(tree, node, info)
    if info["storage"] == SPARSE:
        make_dense(binned, info, rows, tree.dense_column)
    post(team[:n_threads], SEPARATE, (feature, start, stop))
    for thread in range(n_threads):
        if falls_to_leader(team, thread):
            separate_share(tree, binned, feature, rows, n_threads, thread)
    post(team[:n_threads], COPY_BACK, (feature, start, stop))
    middle = start
    for thread in range(n_threads):
        middle += tree.n_left[thread]
        if falls_to_leader(team, thread):
            copy_back(rows, tree.spare_rows, tree.n_left[:n_threads], thread)
    return middle


@jit.inlined
def is_scattered(n_rows: int, table: Integers) -> bool:
    """Whether so few of a table's rows would each have to wait for memory."""
    return n_rows * SCATTERED_ROWS < len(table)


@jit.kernel
def mark_left_bins(tree: "TreeBuffers", node: int, info: Record) -> None:
    """Write to `tree.goes_left` which way a node's split sends each bin."""
    split, goes_left = tree.splits[node], tree.goes_left
    last_left = -1 if info["is_categorical"] else split["bin"]
    for bin_ in range(info["n_bins"]):
        goes_left[bin_] = bin_ <= last_left
    if info["is_categorical"]:
        for bin_ in tree.left_bins[node, : split["bin"]]:
            goes_left[bin_] = 1
    goes_left[info["n_bins"]] = split["missing_left"]


@jit.kernel
def make_dense(binned: BinnedMatrix, info: Record, rows: Integers, column: Integers) -> None:
    """Write a sparse feature's bin for each of these rows."""
    common_bin, starts = info["common_bin"], binned.sparse_column_starts
    for row in rows:
        column[row] = common_bin
    for stored in range(starts[info["column"]], starts[info["column"] + 1]):
        column[binned.sparse_rows[stored]] = binned.sparse_bins[stored]


@jit.kernel
def separate_share(
    tree: "TreeBuffers",
    binned: BinnedMatrix,
    feature: int,
    rows: Integers,
    n_threads: int,
    thread: int,
) -> None:
    """`separate` a thread's share of the rows, on the feature's column wherever that is stored."""
    start, stop = thread_span(len(rows), thread, n_threads)
    info, share, spare = binned.features[feature], rows[start:stop], tree.spare_rows[start:stop]
    if info["storage"] == NARROW:
        n_left = separate(binned.narrow_by_column[info["column"]], tree.goes_left, share, spare)
    elif info["storage"] == WIDE:
        n_left = separate(binned.wide_by_column[info["column"]], tree.goes_left, share, spare)
    else:
        n_left = separate(tree.dense_column, tree.goes_left, share, spare)
    tree.n_left[thread] = n_left


@jit.kernel
def separate(column: Integers, goes_left: Integers, rows: Integers, spare: Integers) -> int:
    """Fill `spare` with left rows from its front and right rows from its back; count the left.

    A side only chooses an address, so there is no branch to mispredict.
    """
    n_left, last = 0, len(rows) - 1
    prefetches = is_scattered(len(rows), column)
    for position in range(index(len(rows))):
        if prefetches:
            prefetch(column, rows[min(position + index(PREFETCH_ROWS), index(len(rows) - 1))])
        row = rows[position]
        is_left = signed(goes_left[column[row]])
        spare[index(n_left if is_left else last)] = row
        n_left += is_left
        last += is_left - 1
    return n_left


@jit.kernel
def copy_back(rows: Integers, spare: Integers, n_left: Integers, thread: int) -> None:
    """Copy one thread's separated share to its two places among all the rows."""
    start, stop = thread_span(len(rows), thread, len(n_left))
    left_before = total_left = 0
    for other in range(len(n_left)):
        total_left += n_left[other]
        if other < thread:
            left_before += n_left[other]
    left, right = rows[left_before:], rows[total_left + start - left_before :]
    share = spare[start:stop]
    for position in range(index(n_left[thread])):
        left[position] = share[position]
    last = index(max(len(share), 1) - 1)
    for position in range(index(len(share) - n_left[thread])):
        right[position] = share[last - index(position)]


@jit.kernel
def assist_partition(
    tree: "TreeBuffers", binned: BinnedMatrix, rows: Integers, thread: int
) -> None:
    """Do a thread's share of the posted step, if that is one of `partition`'s."""
    step, feature, start, stop = tree.team[thread, 1:5]
    if step == SEPARATE:
        separate_share(tree, binned, feature, rows[start:stop], len(tree.team), thread)
    elif step == COPY_BACK:
        copy_back(rows[start:stop], tree.spare_rows, tree.n_left, thread)


# Sending other rows down a tree that has grown.


@jit.parallel_entry
def route(tree: "TreeBuffers", binned: BinnedMatrix, rows: Integers, spans: Integers) -> None:
    """Partition rows at every split, and write each node's span of them."""
    run_team(
        tree.team,
        bind(lead_route, (tree, binned, rows, spans)),
        bind(assist_route, (tree, binned, rows)),
    )


@jit.kernel
def assist_route(tree: "TreeBuffers", binned: BinnedMatrix, rows: Integers, thread: int) -> None:
    """Share in each partition, until the team is dismissed."""
    while take_share(tree.team, thread):
        assist_partition(tree, binned, rows, thread)
        hand_in(tree.team, thread)


@jit.kernel
def lead_route(
    tree: "TreeBuffers", binned: BinnedMatrix, rows: Integers, spans: Integers, thread: int
) -> None:
    """Take the splits in order."""
    spans[0, 0], spans[0, 1] = 0, len(rows)
    for node in range(len(spans)):
        left, start, stop = tree.nodes[node]["left"], spans[node, 0], spans[node, 1]
        if left != NONE:
            middle = partition(tree, node, binned, rows, start, stop)
            spans[left, 0], spans[left, 1] = start, middle
            spans[left + 1, 0], spans[left + 1, 1] = middle, stop
