"""Bins, restated: the edges of a numeric feature, and the categories that get a bin.

A value belongs to the first bin whose upper edge it does not exceed.
"""

import math
from itertools import pairwise

import numpy as np

from boostbench.crosscheck.audit.rules import Rules
from reference_impl.arrays import Floats, Integers

NEAR_ZERO = float(np.float32(1e-35))


def edges_of(rules: Rules, column: Floats, weights: Floats) -> Floats:
    """The upper edges of all bins but the last."""
    is_present = ~np.isnan(column)
    values, most = column[is_present].astype(np.float64), rules.given.max_bins
    match rules.convention.binning:
        case "zero_apart":
            has_own_bin = not is_present.all() and not rules.given.zero_as_missing
            values = np.nan_to_num(column) if rules.given.zero_as_missing else values
            return _zero_apart(values, most - has_own_bin, rules.given.min_samples_bin)
        case "greedy_log_sum":
            return _greedy_log_sum(np.sort(values), most - 1 - (not is_present.all()))
        case "value_cuts":
            return _value_cuts(values, weights[is_present], most)
        case "quantiles":
            return _quantiles(values, weights[is_present], most)
        case "capped_quantiles":
            return _capped_quantiles(values, weights[is_present], most)


def levels_of(rules: Rules, column: Floats) -> Floats:
    """The categories that get a bin, in the bins' order. The others count as missing."""
    levels, counts = np.unique(column[column >= 0], return_counts=True)
    match rules.convention.category_bins:
        case "every_code":
            return np.arange(levels.max(initial=-1) + 1)
        case "frequent":
            order = np.argsort(-counts, kind="stable")
            place, before = np.arange(len(order)), np.cumsum(counts[order]) - counts[order]
            most = min(rules.given.max_bins, len(levels) + (counts.sum() < len(column)))
            is_needed = (before < int(counts.sum() * 0.99 + 0.5)) | (place + 1 < most)
            is_common = (counts[order] >= rules.given.min_samples_bin) | (place < 2)
            return levels[order[is_needed & is_common]]
        case _:
            return levels


def _quantiles(values: Floats, weights: Floats, most: int) -> Floats:
    """Midpoints where each value can have a bin, and else cuts of equal weight."""
    distinct, which = np.unique(values[weights > 0], return_inverse=True)
    if len(distinct) <= most:
        return (distinct[:-1] + distinct[1:]) / 2
    below = np.cumsum(np.bincount(which, weights[weights > 0]))
    edges = []
    for share in np.linspace(0, 100, most + 1)[1:-1] / 100:
        at = int(np.argmax(below >= share * below[-1]))
        is_between = below[at] == share * below[-1]
        edges.append((distinct[at] + distinct[at + 1]) / 2 if is_between else distinct[at])
    return np.unique(edges)


def _capped_quantiles(values: Floats, weights: Floats, most: int) -> Floats:
    """Heavy values are cut down to a bin each. A value then joins the bin that its middle is in."""
    distinct, which = np.unique(values[weights > 0], return_inverse=True)
    between = (distinct[:-1] + distinct[1:]) / 2
    if len(distinct) <= most:
        return between
    masses, is_heavy = np.bincount(which, weights[weights > 0]), np.zeros(len(distinct), bool)
    while True:
        n_bins, light = most - is_heavy.sum(), masses[~is_heavy].sum()
        if not (newly := ~is_heavy & (masses * n_bins > light)).any():
            break
        is_heavy |= newly
    widths = np.where(is_heavy, light, masses * n_bins)
    return between[np.diff((np.cumsum(widths) - widths / 2) // light) > 0]


def _value_cuts(values: Floats, weights: Floats, most: int) -> Floats:
    """Each bin begins at a value of the data: at every one, or at those of equal weight apart."""
    firsts = np.unique(values)
    if len(firsts) > most:
        shares = np.arange(1, most) / most
        firsts = np.unique(np.quantile(values, shares, method="inverted_cdf", weights=weights))
    firsts = firsts[firsts > values.min(initial=np.inf)].astype(np.float32)
    return np.nextafter(firsts, np.float32(-np.inf)).astype(np.float64)


def _zero_apart(values: Floats, most: int, least_rows: int) -> Floats:
    """Zero has a bin, and the two signs share the others by their rows."""
    negative, positive = values[values <= -NEAR_ZERO], values[values > NEAR_ZERO]
    edges: list[float] = []
    if len(negative):
        share = int(len(negative) / (len(negative) + len(positive)) * (most - 1))
        edges += [*_equal_counts(negative, max(share, 1), least_rows), -NEAR_ZERO]
    if len(positive) and (spare := most - 1 - len(edges)) > 0:
        edges += [NEAR_ZERO, *_equal_counts(positive, spare, least_rows)]
    return np.array(edges)


def _equal_counts(values: Floats, most: int, least_rows: int) -> list[float]:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= most:
        ends = _ends_of_small_bins(counts, least_rows)
    else:
        most = max(min(most, len(values) // least_rows), 1) if least_rows else most
        ends = _ends_of_full_bins(counts, most)
    return [math.nextafter((distinct[end] + distinct[end + 1]) / 2, math.inf) for end in ends]


def _ends_of_small_bins(counts: Integers, least_rows: int) -> list[int]:
    ends, held = [], 0
    for index, count in enumerate(counts[:-1].tolist()):
        if (held := held + count) >= least_rows:
            ends.append(index)
            held = 0
    return ends


def _ends_of_full_bins(counts: Integers, most: int) -> list[int]:
    """A heavy value, which would fill a bin, closes one. The others share the remaining bins."""
    is_heavy = counts >= counts.sum() / most
    light_rows, light_bins = int(counts[~is_heavy].sum()), most - int(is_heavy.sum())
    target = light_rows / light_bins if light_bins else math.inf
    ends: list[int] = []
    held = 0
    for index, (heavy, next_is_heavy) in enumerate(pairwise(is_heavy.tolist())):
        held += int(counts[index])
        light_rows -= 0 if heavy else int(counts[index])
        if heavy or held >= target or (next_is_heavy and held >= max(1, target / 2)):
            ends.append(index)
            held = 0
            if not heavy:
                light_bins -= 1
                target = light_rows / light_bins if light_bins else math.inf
    return ends[: max(most - 1, 1)]


def _greedy_log_sum(values: Floats, n_borders: int) -> Floats:
    """Cut the bin that most raises the sum of the logarithms of the bins' sizes, again and again.

    Many bins tie, and then their order in a binary heap decides.
    """

    def with_best_cut(start: int, stop: int) -> tuple[float, int, int, int]:
        middle = values[(start + stop) // 2]
        best = (-math.inf, start, start, stop)
        for cut in np.searchsorted(values, middle), np.searchsorted(values, middle, "right"):
            if start < cut < stop:
                left, right, whole = (
                    math.log(n + 1e-8) for n in (cut - start, stop - cut, stop - start)
                )
                if left + right - whole > best[0]:
                    best = (left + right - whole, start, int(cut), stop)
        return best

    def rise(item: tuple[float, int, int, int], place: int) -> None:
        while place and heap[(place - 1) // 2][0] < item[0]:
            heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
        heap[place] = item

    def sink(item: tuple[float, int, int, int]) -> None:
        place = 0
        while (child := 2 * place + 1) < len(heap):
            child += child + 1 < len(heap) and heap[child][0] < heap[child + 1][0]
            if heap[child][0] < item[0]:
                break
            heap[place], place = heap[child], child
        heap[place] = item

    heap = [with_best_cut(0, len(values))] if len(values) else []
    cuts: list[int] = []
    while heap and heap[0][0] > -math.inf and len(cuts) < n_borders:
        (_, start, cut, stop), last = heap[0], heap.pop()
        if heap:
            sink(last)
        cuts.append(cut)
        for part in with_best_cut(start, cut), with_best_cut(cut, stop):
            heap.append(part)
            rise(part, len(heap) - 1)
    halves, at = values.astype(np.float32) / 2, np.array(cuts, dtype=np.intp)
    return np.unique(halves[at - 1] + halves[at]).astype(np.float64)
