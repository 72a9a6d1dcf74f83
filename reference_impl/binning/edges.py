"""Five ways to cut a numeric feature into bins.

Each takes the feature's distinct values, in order, with their counts, and returns the upper edges
of all the bins but the last. A value belongs to the first bin whose edge is not below it.
"""

import math

import numpy as np

from reference_impl.arrays import Floats, Numbers
from reference_impl.quantiles import sorted_quantiles

ZERO_WIDTH = float(np.float32(1e-35))  # what lies within this of zero shares zero's bin


def midpoints(values: Floats) -> Floats:
    """A threshold between each two neighbours: halfway, or the lower where nothing lies between."""
    below, above = values[:-1], values[1:]
    if len(values) == 2 and below[0] == -above[0] == -math.inf:
        return below
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


def quantiles(values: Floats, counts: Numbers, max_bins: int) -> Floats:
    """Bins of equal weight, or one bin a value where that is few enough."""
    if len(values) <= max_bins:
        return midpoints(values)
    levels = np.linspace(0, 100, max_bins + 1)[1:-1] / 100
    edges = np.unique(sorted_quantiles(values, counts, levels, averaged=True))
    return edges[edges < np.inf]


def capped_quantiles(values: Floats, counts: Numbers, max_bins: int) -> Floats:
    """Bins of equal weight, where no value counts for more than one bin.

    Plain quantiles lose a bin for each one that falls on the same heavy value, such as zero.
    """
    if len(values) <= max_bins:
        return midpoints(values)
    heaviest = np.sort(counts)[::-1].astype(np.float64)
    rest, bins_left = np.cumsum(heaviest[::-1])[::-1][:max_bins], np.arange(max_bins, 0, -1)
    n_heavy = np.argmax(heaviest[:max_bins] * bins_left <= rest)
    # In units in which a bin holds `rest`, so that whole counts need no rounding.
    sizes = np.minimum(counts * np.float64(bins_left[n_heavy]), rest[n_heavy])
    bins = np.minimum((np.cumsum(sizes) - sizes / 2) // rest[n_heavy], max_bins - 1)
    return midpoints(values)[bins[1:] != bins[:-1]]


def value_cuts(values: Floats, counts: Numbers, max_bins: int) -> Floats:
    """Each bin begins at a value of the data, and the last ends well above the greatest.

    With more values than bins XGBoost sketches the quantiles, which are exact here.
    """
    cuts = values[1:]
    if len(values) > max_bins:
        levels = np.arange(1, max_bins) / max_bins
        cuts = np.unique(sorted_quantiles(values, counts, levels, averaged=False))
        cuts = cuts[cuts > values[0]]
    greatest = np.float32(values[-1])
    cuts = np.append(cuts, greatest + (abs(greatest) + np.float32(1e-5))).astype(np.float32)
    return np.nextafter(cuts, np.float32(-np.inf)).astype(np.float64)


def zero_apart(values: Floats, counts: Numbers, max_bins: int, least_rows: int) -> Floats:
    """Zero has a bin of its own, and the two signs share the others by their counts."""
    negative, positive = values <= -ZERO_WIDTH, values > ZERO_WIDTH
    edges: list[float] = []
    if negative.any():
        share = counts[negative].sum() / counts[negative | positive].sum()
        n_bins = max(1, int(share * (max_bins - 1)))
        edges += [*_fill_bins(values[negative], counts[negative], n_bins, least_rows), -ZERO_WIDTH]
    if positive.any() and (n_bins := max_bins - 1 - len(edges)) > 0:
        edges += [ZERO_WIDTH, *_fill_bins(values[positive], counts[positive], n_bins, least_rows)]
    return np.array(edges)


def _fill_bins(values: Floats, counts: Numbers, max_bins: int, least_rows: int) -> list[float]:
    """Fill bins from below. A value that would fill one by itself, a heavy one, closes its bin."""
    n_rows, sizes = int(counts.sum()), counts.tolist()
    is_heavy, target, n_light_bins, n_light_rows = [False] * len(sizes), float(least_rows), 0, 0
    if is_crowded := len(values) > max_bins:
        max_bins = max(1, min(max_bins, n_rows // least_rows))
        heavy = counts >= n_rows / max_bins
        is_heavy, n_light_bins = heavy.tolist(), max_bins - int(heavy.sum())
        n_light_rows = int(counts[~heavy].sum())
        target = n_light_rows / n_light_bins if n_light_bins else math.inf
    closed: list[int] = []
    held = 0
    for at, size in enumerate(sizes[:-1]):
        held += size
        n_light_rows -= 0 if is_heavy[at] else size
        if is_heavy[at] or held >= target or (is_heavy[at + 1] and held >= max(1, target / 2)):
            closed.append(at)
            held = 0
            if len(closed) >= max_bins - 1:
                break
            if is_crowded and not is_heavy[at]:
                n_light_bins -= 1
                target = n_light_rows / n_light_bins if n_light_bins else math.inf
    return list(np.nextafter(midpoints(values)[closed], np.inf))


def greedy_log_sum(values: Floats, counts: Numbers, max_bins: int) -> Floats:
    """Halve, again and again, the bin whose halving most raises the sum of the bins' log sizes."""
    starts = np.concatenate([[0], np.cumsum(counts)])

    def best_cut(first: int, stop: int) -> _Cut:
        """The bin of `values[first:stop]`, cut at either end of the run at its middle."""
        middle = starts[first] + (starts[stop] - starts[first]) // 2
        run = int(np.searchsorted(starts, middle, side="right")) - 1
        cuts = [(score(first, at, stop), first, at, stop) for at in (run, run + 1)]
        return max(cuts, key=lambda cut: cut[0])

    def score(first: int, at: int, stop: int) -> float:
        if not first < at < stop:
            return -math.inf
        left, right = starts[at] - starts[first], starts[stop] - starts[at]
        return math.log(left + 1e-8) + math.log(right + 1e-8) - math.log(left + right + 1e-8)

    heap, taken = [best_cut(0, len(values))], []
    while len(heap) < max_bins and heap[0][0] > -math.inf:
        _, first, at, stop = _pop(heap)
        taken.append(at)
        _push(heap, best_cut(first, at))
        _push(heap, best_cut(at, stop))
    halves, above = values.astype(np.float32) / 2, np.array(taken, dtype=np.intp)
    return np.unique(halves[above - 1] + halves[above]).astype(np.float64)


_Cut = tuple[float, int, int, int]  # its score, then the bin's first value, the cut, the bin's end

# Bins of equal size tie all the time, so which are halved depends on the heap's exact moves.
# `heapq` makes other ones than CatBoost's heap does.


def _push(heap: list[_Cut], cut: _Cut) -> None:
    at = len(heap)
    heap.append(cut)
    while at and heap[parent := (at - 1) // 2][0] < cut[0]:
        heap[at], at = heap[parent], parent
    heap[at] = cut


def _pop(heap: list[_Cut]) -> _Cut:
    best, moved, at = heap[0], heap.pop(), 0
    while (child := 2 * at + 1) < len(heap):
        if child + 1 < len(heap) and heap[child][0] < heap[child + 1][0]:
            child += 1
        if heap[child][0] < moved[0]:
            break
        heap[at], at = heap[child], child
    if heap:
        heap[at] = moved
    return best
