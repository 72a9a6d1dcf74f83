"""The best threshold of one feature: Chen & Guestrin (2016), algorithm 3.

A scan runs over the feature's cells and moves them, one by one, to one side. Missing values stay
on the other, so scanning both ways learns where they belong.
"""

import math

from reference_impl.arrays import Floats, Integers
from reference_impl.jit import index, inlined, kernel
from reference_impl.kernels import cells
from reference_impl.kernels.gain import TIE, beats, best_candidate
from reference_impl.kernels.layout import (
    COUNT,
    FROM_HESSIANS,
    GRADIENT,
    HESSIAN,
    NONE,
    Record,
    Rules,
)


@inlined
def scan_plainly(
    histogram: Floats,
    feature: Record,
    total: Floats,
    upward: bool,
    best_score: float,
    rules: Rules,
    split: Record,
    left_sums: Floats,
) -> float:
    """One scan under the score G² / (H + λ). Write its best split, if that beats `best_score`.

    Return the higher of the two scores, or -inf if no split leaves enough rows on both sides.
    """
    n_rows, sum_hessians, sum_gradients = total[COUNT], total[HESSIAN], total[GRADIENT]
    l2, least_rows, least_hessian = rules.l2, rules.min_leaf_rows, rules.min_leaf_hessian
    last_bin = len(histogram) - 2
    count = hessian = gradient = 0.0
    any_allowed = False
    bar, best = best_score * (1 + TIE), (NONE, count, hessian, gradient)
    for step in range(last_bin + (upward and feature["missing_alone"])):
        cell = histogram[index(step if upward else last_bin - step)]
        is_filled = cell[COUNT] > 0  # an empty cell may hold a subtraction's rounding
        count += cell[COUNT]
        hessian += cell[HESSIAN] * is_filled
        gradient += cell[GRADIENT] * is_filled
        if min(count, n_rows - count) < least_rows:
            continue
        any_allowed = True
        other_hessian, other_gradient = sum_hessians - hessian, sum_gradients - gradient
        own, other = hessian + l2, other_hessian + l2
        # Most candidates lose, which shows without the divisions.
        if gradient**2 * other + other_gradient**2 * own < best_score * (own * other):
            continue
        score = gradient**2 / own + other_gradient**2 / other
        if score > bar and min(hessian, other_hessian) >= least_hessian:
            best_score, bar, best = score, score * (1 + TIE), (step, count, hessian, gradient)
    step, count, hessian, gradient = best
    if step != NONE:
        split["bin"] = step if upward else last_bin - step - 1
        split["missing_left"], split["extra_l2"] = not upward, 0.0
        left_sums[COUNT] = count if upward else n_rows - count
        left_sums[HESSIAN] = hessian if upward else sum_hessians - hessian
        left_sums[GRADIENT] = gradient if upward else sum_gradients - gradient
    return best_score if any_allowed else -math.inf


@inlined
def split_plainly(
    histogram: Floats,
    feature: Record,
    total: Floats,
    floor: float,
    rules: Rules,
    split: Record,
    left_sums: Floats,
) -> float:
    """A quick `split_numeric` for the commonest rules. Any score under `floor` reads as that."""
    score = scan_plainly(histogram, feature, total, True, floor, rules, split, left_sums)
    if histogram[-1, COUNT] > 0:
        floor = max(floor, score)
        down = scan_plainly(histogram, feature, total, False, floor, rules, split, left_sums)
        score = max(score, down)
    return score


@inlined
def estimated_count(cell: Floats, total: Floats) -> float:
    """The rows that a cell would hold if all the node's rows had the same hessian."""
    if total[HESSIAN] <= 0:
        return cell[COUNT]
    return float(math.floor(cell[HESSIAN] * (total[COUNT] / total[HESSIAN]) + 0.5))


@inlined
def counted(cell: Floats, total: Floats, rules: Rules) -> float:
    """A cell's rows, as the convention counts them."""
    return estimated_count(cell, total) if rules.counts == FROM_HESSIANS else cell[COUNT]


@kernel
def scan(
    histogram: Floats,
    feature: Record,
    total: Floats,
    upward: bool,
    rules: Rules,
    sides: Floats,
    cuts: Integers,
) -> int:
    """List the candidates of one scan: the moved side's sums, and the last bin that goes left."""
    n_bins = len(histogram) - 1
    if upward:
        first, stop, step = 0, n_bins if feature["missing_alone"] else n_bins - 1, 1
    else:
        first, stop, step = n_bins - 1, 0, -1
    count = hessian = 0.0
    if upward and rules.counts == FROM_HESSIANS and feature["first_count_is_rest"]:
        count = total[COUNT]
        for cell in histogram:
            count -= estimated_count(cell, total)
    n_candidates = 0
    for bin_ in range(first, stop, step):
        cell = histogram[bin_]
        # An empty bin makes no new partition.
        if cell[COUNT] == 0:
            continue
        count += counted(cell, total, rules)
        hessian += cell[HESSIAN]
        side = sides[n_candidates]
        side[COUNT], side[HESSIAN] = count, hessian
        for lane in range(HESSIAN + 1, HESSIAN + 1 + rules.n_outputs):
            side[lane] = cell[lane] + (sides[n_candidates - 1, lane] if n_candidates else 0.0)
        cuts[n_candidates] = bin_ if upward else bin_ - 1
        n_candidates += 1
    return n_candidates


@kernel
def split_numeric(
    histogram: Floats,
    feature: Record,
    total: Floats,
    rules: Rules,
    sides: Floats,
    cuts: Integers,
    split: Record,
    left_sums: Floats,
) -> float:
    """Write the best split of this feature's cells, missing last, and return its score."""
    has_missing = histogram[-1, COUNT] > 0
    # Estimated counts make the two scans differ even where this node has no missing value.
    both_ways = has_missing or (rules.counts == FROM_HESSIANS and feature["has_missing"])
    best_score = -math.inf
    for attempt in range(2 if both_ways else 1):
        upward = rules.scans_down_first == (attempt == 1)
        n_candidates = scan(histogram, feature, total, upward, rules, sides, cuts)
        best, score = best_candidate(sides, n_candidates, total, rules.l2, rules)
        if best == NONE or not beats(score, best_score):
            continue
        best_score = score
        split["bin"], split["missing_left"], split["extra_l2"] = cuts[best], not upward, 0.0
        if upward:
            cells.copy(left_sums, sides[best])
        else:
            cells.subtract(left_sums, total, sides[best])
    return best_score
