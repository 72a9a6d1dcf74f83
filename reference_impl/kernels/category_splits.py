"""The best set of categories to send left.

With few categories, each is tried against the rest. With many, they are ranked by their mean
gradient, and only the ends of the ranking are tried: Fisher (1958) shows that, without
regularisation, the best of all subsets is among those.
"""

import math

from reference_impl.arrays import Floats, Integers
from reference_impl.jit import index, inlined, kernel
from reference_impl.kernels import cells
from reference_impl.kernels.gain import beats, best_candidate, is_allowed, leaf_weight, size_of
from reference_impl.kernels.layout import (
    COUNT,
    GRADIENT,
    HESSIAN,
    LEAF_VALUE,
    MEAN,
    NONE,
    SMOOTHED,
    SMOOTHED_WITH_MISSING,
    Record,
    Rules,
)
from reference_impl.kernels.numeric_splits import counted, estimated_count

FEW_CATEGORIES = 48  # up to here, ranking them all is quicker than ranking each end


@kernel
def split_one_hot(
    histogram: Floats,
    total: Floats,
    rules: Rules,
    sides: Floats,
    cuts: Integers,
    split: Record,
    left_sums: Floats,
    members: Integers,
) -> float:
    """Try each category alone and, where the convention does, together with missing values."""
    missing = histogram[-1]
    joins_missing = missing[COUNT] > 0 and rules.category_order != SMOOTHED
    n_candidates = 0
    for bin_ in range(len(histogram) - 1):
        for with_missing in range(2 if joins_missing else 1):
            if histogram[bin_, COUNT] == 0 and not with_missing:
                continue
            side = sides[n_candidates]
            cells.copy(side, histogram[bin_])
            if with_missing:
                cells.add(side, side, missing)
            side[COUNT] = counted(side, total, rules)
            cuts[n_candidates] = 2 * bin_ + with_missing
            n_candidates += 1
    best, score = best_candidate(sides, n_candidates, total, rules.l2, rules)
    if best != NONE:
        members[0] = cuts[best] // 2
        split["bin"], split["missing_left"], split["extra_l2"] = 1, cuts[best] % 2 == 1, 0.0
        cells.copy(left_sums, sides[best])
    return score


@inlined
def ranking_key(cell: Floats, total: Floats, rules: Rules) -> float:
    """What a category is ranked by; NaN leaves it with the rest."""
    if rules.category_order == LEAF_VALUE:
        is_light = cell[HESSIAN] < rules.min_leaf_hessian
        if cell[COUNT] == 0 or (is_light and not rules.ranks_light_categories):
            return 0.0
        return leaf_weight(cell[GRADIENT], cell[HESSIAN] + rules.l2, rules)
    if cell[COUNT] == 0:
        return math.nan
    if rules.category_order == MEAN:
        return -cell[GRADIENT] / cell[HESSIAN]
    if rules.category_order == SMOOTHED:
        support = estimated_count(cell, total)
    else:
        support = cell[HESSIAN] * (total[COUNT] / total[HESSIAN])
    if support < rules.category_smoothing:
        return math.nan
    return cell[GRADIENT] / (cell[HESSIAN] + rules.category_smoothing)


@inlined
def largest_set(n_ranked: int, from_low_end: bool, rules: Rules) -> int:
    """How many categories may be taken from one end of the ranking."""
    if rules.category_order == LEAF_VALUE:
        return min(rules.max_category_set, n_ranked - 1)
    if rules.category_order == MEAN:
        return n_ranked if from_low_end else 0
    half = (n_ranked + 1) // 2
    if rules.category_order == SMOOTHED_WITH_MISSING:
        if n_ranked < 2:
            return 0
        half -= 0 if from_low_end else 1
    return min(rules.max_category_set, half)


@inlined
def rank_all(keys: Floats, ranking: Integers) -> None:
    """Fill `ranking` with the keys' stable order. Counting leaves no branch to mispredict."""
    for bin_ in range(index(len(keys))):
        key, place = keys[bin_], index(0)
        for other in range(index(len(keys))):
            place += index((keys[other] < key) | ((keys[other] == key) & (other < bin_)))
        ranking[index(len(keys)) if math.isnan(key) else place] = bin_


@kernel
def rank_end(keys: Floats, from_low_end: bool, ranking: Integers) -> None:
    """Fill `ranking` from one end of the keys' stable order, without sorting the middle."""
    sign, n_placed = 1.0 if from_low_end else -1.0, 0
    for position in range(len(keys) if len(ranking) else 0):
        bin_ = position if from_low_end else len(keys) - 1 - position
        key = sign * keys[bin_]
        if math.isnan(key) or (n_placed == len(ranking) and key >= sign * keys[ranking[-1]]):
            continue
        n_placed = min(n_placed + 1, len(ranking))
        place = n_placed - 1
        while place > 0 and key < sign * keys[ranking[place - 1]]:
            ranking[place] = ranking[place - 1]
            place -= 1
        ranking[place] = bin_


@inlined
def reverse(ranking: Integers) -> None:
    """Turn a ranking round, in place."""
    for place in range(len(ranking) // 2):
        ranking[place], ranking[-1 - place] = ranking[-1 - place], ranking[place]


@inlined
def scan_ranking(
    histogram: Floats, ranking: Integers, total: Floats, rules: Rules, sides: Floats, cuts: Integers
) -> int:
    """List the ranking's beginnings that add enough rows to the last one listed."""
    running = sides[-1]
    cells.clear(running)
    n_candidates, count, listed_count = 0, 0.0, 0.0
    for place in range(len(ranking)):
        cell = histogram[ranking[place]]
        if cell[COUNT] == 0:
            continue
        cells.add(running, running, cell)
        count += counted(cell, total, rules)
        running[COUNT] = count
        step = min(count - listed_count, total[COUNT] - count)
        if step >= rules.min_category_step and is_allowed(
            size_of(running, rules), running[HESSIAN], total, rules
        ):
            cells.copy(sides[n_candidates], running)
            cuts[n_candidates] = place + 1
            n_candidates, listed_count = n_candidates + 1, count
    return n_candidates


@kernel
def split_sorted(
    histogram: Floats,
    total: Floats,
    rules: Rules,
    sides: Floats,
    cuts: Integers,
    keys: Floats,
    ranking: Integers,
    split: Record,
    left_sums: Floats,
    members: Integers,
) -> float:
    """Try both ends of the ranking. The set goes left, and every other category right."""
    missing_bin = len(histogram) - 1
    ranks_missing = rules.category_order in (SMOOTHED_WITH_MISSING, MEAN)
    n_keys, n_ranked = missing_bin + ranks_missing, 0
    for bin_ in range(n_keys):
        keys[bin_] = ranking_key(histogram[bin_], total, rules)
        n_ranked += not math.isnan(keys[bin_])
    best_score, l2 = -math.inf, rules.l2 + rules.category_l2
    for end in range(2):
        taken = ranking[: max(0, largest_set(n_ranked, end == 0, rules))]
        if n_keys > FEW_CATEGORIES:
            rank_end(keys[:n_keys], end == 0, taken)
        elif end == 0:
            rank_all(keys[:n_keys], ranking)
        else:
            reverse(ranking[:n_ranked])
        n_candidates = scan_ranking(histogram, taken, total, rules, sides, cuts)
        best, score = best_candidate(sides, n_candidates, total, l2, rules)
        if best == NONE or not beats(score, best_score):
            continue
        best_score = score
        cells.copy(left_sums, sides[best])
        split["bin"], split["missing_left"], split["extra_l2"] = 0, False, rules.category_l2
        for bin_ in taken[: cuts[best]]:
            if bin_ == missing_bin:
                split["missing_left"] = True
            else:
                members[split["bin"]] = bin_
                split["bin"] += 1
    return best_score
