"""Split finding: every feature's best split of a node, and then the best of those.

With G and H for a set of rows' sums of gradients and hessians, a leaf *scores* G² / (H + λ), which
is twice the fall in the objective. A split scores what its two leaves do, and its *gain* is that
less the score of the node left whole: Chen & Guestrin (2016), eq. 7.

A numeric feature's bins are scanned in order, and moved one by one to one side. Missing values stay
on the other, so scanning both ways learns where they belong: their algorithm 3.

With few categories, each is tried against the rest. With many, they are ranked by their mean
gradient, and only the ends of the ranking are tried: Fisher (1958) shows that, without
regularisation, the best of all subsets is among those.

Below, `histogram` is one feature's bins, with the missing values' last, and `total` is the node's
sums. `feature` is a feature's number, and `info` its record of type `binning.FEATURE_INFO`.
"""

import math
from dataclasses import dataclass

import numpy as np

from reference_impl import jit, parameters
from reference_impl.arrays import NONE, Flags, Floats, Integers, Record, Records
from reference_impl.binning import BinnedMatrix
from reference_impl.constraints import Constraints, clipped
from reference_impl.histograms import (
    COUNT,
    GRADIENT,
    HESSIAN,
    add_sums,
    clear_sums,
    copy_into,
    subtract_sums,
)
from reference_impl.jit import THREAD_PADDING, Struct, index, signed
from reference_impl.parameters import FROM_HESSIANS, ROWS, WEIGHTS, TreeParams

# Scores this close differ by the order of their additions alone, so the first of them wins.
TIE_TOLERANCE = 1e-13
# A gain this small beside the node's own score is rounding error, as in a pure node.
GAIN_TOLERANCE = 1e-14
# A score under this share of an earlier feature's can neither win nor tie. Passing such candidates
# over spares a scan its mispredicted branches.
SKIP_BELOW = 1 - 1e-6
FEW_CATEGORIES = 128  # up to here, ranking them all is quicker than ranking each end

SPLIT = np.dtype(
    [
        ("gain", np.float64),
        ("threshold", np.float64),
        ("extra_l2", np.float64),  # added to the children's penalty
        ("feature", np.int64),
        ("bin", np.int64),  # the last to go left; for a categorical split, how many go left
        ("missing_left", np.bool_),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class SplitBuffers(Struct):
    """Memory for finding one node's best split: results by feature, and scratch by thread."""

    is_tried: Flags
    directions: Integers  # of the monotone constraints
    bounds: Floats  # on the node's values
    scores: Floats  # apart from the splits, so that other threads' are few cache lines to fetch
    splits: Records
    left_sums: Floats
    left_bins: Integers  # of a categorical split, from the feature's `first_edge` on
    order: Integers
    blocks: Integers  # thread t takes the features order[blocks[t]:blocks[t + 1]]
    candidate_sums: Floats  # (n_threads, n_candidates, n_channels): one side of each candidate
    candidate_cuts: Integers  # (n_threads, n_candidates): where each candidate cuts
    keys: Floats  # what categories are ranked by
    keyed_bins: Integers
    ranking: Integers

    @classmethod
    def allocate(
        cls, binned: BinnedMatrix, params: TreeParams, n_channels: int, constraints: Constraints
    ) -> "SplitBuffers":
        """Room for the feature with the most bins."""
        n_features, n_bins = len(binned.features), binned.features["n_bins"]
        by_candidate = (params.n_threads, 2 * int(n_bins.max()) + THREAD_PADDING)
        order, blocks = binned.shares(params.n_threads)
        return cls(
            is_tried=np.zeros(n_features, dtype=bool),
            directions=constraints.directions,
            bounds=np.zeros(2),
            scores=np.zeros(n_features),
            splits=np.zeros(n_features, SPLIT),
            left_sums=np.zeros((n_features, n_channels)),
            left_bins=np.zeros(len(binned.edges) + 1, np.uint32),
            order=order.astype(np.uint32),
            blocks=blocks,
            candidate_sums=np.zeros((*by_candidate, n_channels)),
            candidate_cuts=np.zeros(by_candidate, np.int64),
            keys=np.zeros(by_candidate),
            keyed_bins=np.zeros(by_candidate, np.int64),
            ranking=np.zeros(by_candidate, np.int64),
        )


@jit.spliced
def features_of(buffers: SplitBuffers, thread: int) -> Integers:
    """Those that a thread searches."""
    return buffers.order[buffers.blocks[thread] : buffers.blocks[thread + 1]]


# Scoring a split. A `denominator` is H + λ.


@jit.inlined
def beats(score: float, best_score: float) -> bool:
    """Whether a score exceeds the best so far by more than rounding."""
    return score > best_score * (1 + math.copysign(TIE_TOLERANCE, best_score))


@jit.inlined
def soft_threshold(sum_gradients: float, l1: float) -> float:
    """The gradient that is left once the L1 penalty has taken its part."""
    return math.copysign(max(abs(sum_gradients) - l1, 0.0), sum_gradients)


@jit.inlined
def leaf_weight(sum_gradients: float, denominator: float, params: TreeParams) -> float:
    """The Newton step of a leaf: Chen & Guestrin (2016), eq. 5."""
    if denominator <= 0:
        return 0.0
    weight = -soft_threshold(sum_gradients, params.l1) / denominator
    if params.max_delta_step > 0:
        return min(max(weight, -params.max_delta_step), params.max_delta_step)
    return weight


@jit.inlined
def leaf_score(sum_gradients: float, denominator: float, params: TreeParams) -> float:
    """What that step achieves: Chen & Guestrin (2016), eq. 6."""
    weight = leaf_weight(sum_gradients, denominator, params)
    if params.max_delta_step == 0 or params.clipped_score_has_l1:
        sum_gradients = soft_threshold(sum_gradients, params.l1)
    return -weight * (2 * sum_gradients + denominator * weight)


@jit.inlined
def bounded_score(
    sum_gradients: float, denominator: float, value: float, params: TreeParams
) -> float:
    """What a leaf achieves with a value that its bounds may have moved off the Newton step."""
    if params.bounded_score == parameters.LINEAR:
        return -sum_gradients * value
    if params.bounded_score == parameters.SHRUNK_GRADIENT:
        sum_gradients = soft_threshold(sum_gradients, params.l1)
    penalty = params.l1 * abs(value) if params.bounded_score == parameters.OBJECTIVE else 0.0
    return -value * (2 * sum_gradients + denominator * value) - 2 * penalty


@jit.kernel
def monotone_score(
    side: Floats, total: Floats, l2: float, params: TreeParams, bounds: Floats, order: int
) -> float:
    """`split_score` within bounds. With an `order` of 1 `side` is the low one, with -1 the high."""
    other_gradients = total[GRADIENT] - side[GRADIENT]
    denominator, other_denominator = side[HESSIAN] + l2, total[HESSIAN] - side[HESSIAN] + l2
    value = clipped(leaf_weight(side[GRADIENT], denominator, params), bounds)
    other_value = clipped(leaf_weight(other_gradients, other_denominator, params), bounds)
    if order * (other_value - value) < 0:
        return -math.inf
    score = bounded_score(side[GRADIENT], denominator, value, params)
    return score + bounded_score(other_gradients, other_denominator, other_value, params)


@jit.inlined
def cosine(score: float, squared_norm: float) -> float:
    """CatBoost's score: the leaf values' agreement with the gradients, over those values' norm."""
    return score / math.sqrt(squared_norm) if squared_norm > 0 else 0.0


@jit.kernel
def split_score(side: Floats, total: Floats, l2: float, params: TreeParams) -> float:
    """The score of the two leaves `side` and `total - side`, over all outputs.

    With weights for hessians this is the fall in squared error, and with one output a class it is
    the fall in Gini impurity, each up to the unsplit node's own score.
    """
    score = squared_norm = 0.0
    sum_hessians, other_hessians = side[HESSIAN], total[HESSIAN] - side[HESSIAN]
    for channel in range(GRADIENT, GRADIENT + params.n_outputs):
        sum_gradients, other_gradients = side[channel], total[channel] - side[channel]
        score += leaf_score(sum_gradients, sum_hessians + l2, params)
        score += leaf_score(other_gradients, other_hessians + l2, params)
        if params.cosine:
            weight = leaf_weight(sum_gradients, sum_hessians + l2, params)
            other_weight = leaf_weight(other_gradients, other_hessians + l2, params)
            squared_norm += sum_hessians * weight**2
            squared_norm += other_hessians * other_weight**2
    return cosine(score, squared_norm) if params.cosine else score


@jit.inlined
def plain_score(
    sum_gradients: float, denominator: float, other_gradients: float, other_denominator: float
) -> float:
    """What `split_score` comes to with `params.has_plain_score` and positive denominators."""
    return sum_gradients**2 / denominator + other_gradients**2 / other_denominator


@jit.inlined
def node_score(total: Floats, params: TreeParams) -> float:
    """The score of a node left whole."""
    return split_score(total, total, params.l2, params)


@jit.inlined
def size_of(sums: Floats, params: TreeParams) -> float:
    """A node's size, as `min_samples_leaf` measures it."""
    return sums[HESSIAN] if params.leaf_counts == WEIGHTS else sums[COUNT]


@jit.inlined
def is_allowed(size: float, sum_hessians: float, total: Floats, params: TreeParams) -> bool:
    """Whether both children of a split are large enough, given one of them."""
    return (
        min(size, size_of(total, params) - size) >= params.min_samples_leaf
        and min(sum_hessians, total[HESSIAN] - sum_hessians) >= params.min_child_weight
    )


@jit.inlined
def estimated_count(sums: Floats, total: Floats) -> float:
    """The rows that a bin would hold if all the node's rows had the same hessian."""
    if total[HESSIAN] <= 0:
        return sums[COUNT]
    return float(math.floor(sums[HESSIAN] * (total[COUNT] / total[HESSIAN]) + 0.5))


@jit.inlined
def count_of(sums: Floats, total: Floats, params: TreeParams) -> float:
    """A bin's rows, as the convention counts them."""
    return estimated_count(sums, total) if params.leaf_counts == FROM_HESSIANS else sums[COUNT]


@jit.kernel
def best_candidate(
    candidate_sums: Floats, total: Floats, l2: float, params: TreeParams, bounds: Floats, order: int
) -> tuple[int, float]:
    """The first of the allowed candidates with the highest score, or NONE, and that score."""
    best, best_score, is_plain = NONE, -math.inf, params.has_plain_score
    for candidate in range(len(candidate_sums)):
        side = candidate_sums[candidate]
        if not is_allowed(size_of(side, params), side[HESSIAN], total, params):
            continue
        denominator = side[HESSIAN] + l2
        other_denominator = total[HESSIAN] - side[HESSIAN] + l2
        if is_plain and min(denominator, other_denominator) > 0:
            other_gradients = total[GRADIENT] - side[GRADIENT]
            score = plain_score(side[GRADIENT], denominator, other_gradients, other_denominator)
        elif params.is_monotone:
            score = monotone_score(side, total, l2, params, bounds, order)
        else:
            score = split_score(side, total, l2, params)
        if beats(score, best_score):
            best, best_score = candidate, score
    return best, best_score


# Numeric features.


@jit.kernel
def scan_bins(
    histogram: Floats,
    info: Record,
    total: Floats,
    upward: bool,
    params: TreeParams,
    sides: Floats,
    cuts: Integers,
) -> int:
    """List the candidates of one scan: the moved side's sums, and the last bin that goes left."""
    last_bin = len(histogram) - 2
    if upward:
        # Moving the last bin too parts the missing values from all the others.
        start, stop, step = 0, last_bin + int(info["has_missing"]), 1
    else:
        # The same split from this end matters only where left and right have an order.
        start, stop, step = last_bin, -1 if params.sends_missing_left_alone else 0, -1
    count = sum_hessians = 0.0
    if upward and params.leaf_counts == FROM_HESSIANS and info["first_count_is_rest"]:
        count = total[COUNT]
        for sums in histogram:
            count -= estimated_count(sums, total)
    n_candidates = 0
    for bin_ in range(start, stop, step):
        sums = histogram[bin_]
        if sums[COUNT] == 0:  # an empty bin makes no new partition
            continue
        count += count_of(sums, total, params)
        sum_hessians += sums[HESSIAN]
        side = sides[n_candidates]
        side[COUNT], side[HESSIAN] = count, sum_hessians
        for channel in range(GRADIENT, GRADIENT + params.n_outputs):
            earlier_gradients = sides[n_candidates - 1, channel] if n_candidates else 0.0
            side[channel] = sums[channel] + earlier_gradients
        cuts[n_candidates] = bin_ if upward else bin_ - 1
        n_candidates += 1
    return n_candidates


@jit.kernel
def split_numeric(
    histogram: Floats,
    info: Record,
    feature: int,
    total: Floats,
    params: TreeParams,
    buffers: SplitBuffers,
    thread: int,
) -> float:
    """Write the feature's best threshold to `buffers`, and return its score."""
    sides, cuts = buffers.candidate_sums[thread], buffers.candidate_cuts[thread]
    split, left_sums = buffers.splits[feature], buffers.left_sums[feature]
    # Estimated counts make the two scans differ even where this node has no missing value.
    scans_differ = params.leaf_counts == FROM_HESSIANS and info["has_missing"]
    n_scans = 2 if histogram[-1, COUNT] > 0 or scans_differ else 1
    best_score = -math.inf
    for scan in range(n_scans):
        upward = params.scans_down_first == (scan == 1)
        n_candidates = scan_bins(histogram, info, total, upward, params, sides, cuts)
        order = buffers.directions[feature] * (1 if upward else -1)
        listed = sides[:n_candidates]
        best, score = best_candidate(listed, total, params.l2, params, buffers.bounds, order)
        if best == NONE or not beats(score, best_score):
            continue
        best_score = score
        split["bin"], split["missing_left"], split["extra_l2"] = cuts[best], not upward, 0.0
        if upward:
            copy_into(left_sums, sides[best])
        else:
            subtract_sums(left_sums, total, sides[best])
    return best_score


@jit.inlined
def scan_fast(
    histogram: Floats,
    info: Record,
    total: Floats,
    upward: bool,
    best_score: float,
    params: TreeParams,
    split: Record,
    left_sums: Floats,
) -> float:
    """One scan that scores as it goes. Write its best split, if that beats `best_score`.

    Return the higher of the two scores, or -inf if no split leaves enough rows on both sides.
    """
    n_rows, total_hessians, total_gradients = total[COUNT], total[HESSIAN], total[GRADIENT]
    l2, min_rows, min_hessians = params.l2, params.min_samples_leaf, params.min_child_weight
    last_bin = len(histogram) - 2
    count = sum_hessians = sum_gradients = 0.0
    any_allowed = False
    score_to_beat = best_score * (1 + TIE_TOLERANCE)
    best = (NONE, count, sum_hessians, sum_gradients)
    for step in range(last_bin + (upward and info["has_missing"])):
        sums = histogram[index(step if upward else last_bin - step)]
        is_filled = sums[COUNT] > 0  # an empty bin may hold a subtraction's rounding
        count += sums[COUNT]
        sum_hessians += sums[HESSIAN] * is_filled
        sum_gradients += sums[GRADIENT] * is_filled
        if min(count, n_rows - count) < min_rows:
            continue
        any_allowed = True
        other_hessians = total_hessians - sum_hessians
        other_gradients = total_gradients - sum_gradients
        denominator, other_denominator = sum_hessians + l2, other_hessians + l2
        # Most candidates lose, which shows without the divisions.
        numerator = sum_gradients**2 * other_denominator + other_gradients**2 * denominator
        if numerator < best_score * (denominator * other_denominator):
            continue
        score = plain_score(sum_gradients, denominator, other_gradients, other_denominator)
        if score > score_to_beat and min(sum_hessians, other_hessians) >= min_hessians:
            best_score, score_to_beat = score, score * (1 + TIE_TOLERANCE)
            best = (step, count, sum_hessians, sum_gradients)
    step, count, sum_hessians, sum_gradients = best
    if step != NONE:
        split["bin"], split["missing_left"], split["extra_l2"] = step, not upward, 0.0
        left_sums[COUNT] = count
        left_sums[HESSIAN], left_sums[GRADIENT] = sum_hessians, sum_gradients
        if not upward:
            split["bin"] = last_bin - step - 1
            subtract_sums(left_sums, total, left_sums)
    return best_score if any_allowed else -math.inf


@jit.inlined
def split_numeric_fast(
    histogram: Floats,
    info: Record,
    total: Floats,
    floor: float,
    params: TreeParams,
    split: Record,
    left_sums: Floats,
) -> float:
    """`split_numeric` with `params.has_fast_scan`. Any score under `floor` reads as that."""
    score = scan_fast(histogram, info, total, True, floor, params, split, left_sums)
    if histogram[-1, COUNT] > 0:
        floor = max(floor, score)
        downward_score = scan_fast(histogram, info, total, False, floor, params, split, left_sums)
        score = max(score, downward_score)
    return score


# Categorical features.


@jit.kernel
def split_one_hot(
    histogram: Floats,
    info: Record,
    feature: int,
    total: Floats,
    params: TreeParams,
    buffers: SplitBuffers,
    thread: int,
) -> float:
    """Try each category alone and, where the convention does, together with missing values."""
    sides, cuts = buffers.candidate_sums[thread], buffers.candidate_cuts[thread]
    missing = histogram[-1]
    n_variants = 2 if missing[COUNT] > 0 and params.one_hot_joins_missing else 1
    n_candidates = 0
    for bin_ in range(len(histogram) - 1):
        for with_missing in range(n_variants):
            if histogram[bin_, COUNT] == 0 and not with_missing:
                continue
            side = sides[n_candidates]
            copy_into(side, histogram[bin_])
            if with_missing:
                add_sums(side, missing)
            side[COUNT] = count_of(side, total, params)
            cuts[n_candidates] = 2 * bin_ + with_missing
            n_candidates += 1
    best, score = best_candidate(sides[:n_candidates], total, params.l2, params, buffers.bounds, 0)
    if best != NONE:
        split = buffers.splits[feature]
        split["bin"], split["missing_left"], split["extra_l2"] = 1, cuts[best] % 2 == 1, 0.0
        buffers.left_bins[info["first_edge"]] = cuts[best] // 2
        copy_into(buffers.left_sums[feature], sides[best])
    return score


@jit.inlined
def list_ranked(histogram: Floats, total: Floats, params: TreeParams, bins: Integers) -> int:
    """List the categories that have rows enough to be ranked. The others stay on the right."""
    order, rows_per_hessian, n_listed = params.category_order, total[COUNT] / total[HESSIAN], 0
    least_count = 0 if order == parameters.LEAF_VALUE else 1
    is_smoothed = order != parameters.LEAF_VALUE and order != parameters.MEAN
    least_support = params.category_smoothing if is_smoothed else -math.inf
    for bin_ in range(index(len(histogram) - 1 + params.ranks_missing)):
        support = histogram[bin_, HESSIAN] * rows_per_hessian
        if order == parameters.SMOOTHED:
            support = estimated_count(histogram[bin_], total)
        # Written in any case, so that there is no branch to mispredict.
        bins[index(n_listed)] = bin_
        n_listed += (histogram[bin_, COUNT] >= least_count) & (not support < least_support)
    return n_listed


@jit.inlined
def ranking_key(sums: Floats, params: TreeParams) -> float:
    """What a category is ranked by. NaN leaves it out after all."""
    if params.category_order == parameters.LEAF_VALUE:
        is_light = sums[HESSIAN] < params.min_child_weight
        if sums[COUNT] == 0 or (is_light and not params.ranks_light_categories):
            return 0.0
        return leaf_weight(sums[GRADIENT], sums[HESSIAN] + params.l2, params)
    if params.category_order == parameters.MEAN:
        return -sums[GRADIENT] / sums[HESSIAN]
    return sums[GRADIENT] / (sums[HESSIAN] + params.category_smoothing)


@jit.inlined
def largest_set(n_ranked: int, from_low_end: bool, params: TreeParams) -> int:
    """How many categories may be taken from one end of the ranking."""
    if params.category_order == parameters.LEAF_VALUE:
        return min(params.max_category_set, n_ranked - 1)
    if params.category_order == parameters.MEAN:
        return n_ranked if from_low_end else 0
    half = (n_ranked + 1) // 2
    if params.category_order == parameters.SMOOTHED_WITH_MISSING:
        if n_ranked < 2:
            return 0
        if not from_low_end:
            half -= 1
    return min(params.max_category_set, half)


@jit.inlined
def rank_all(keys: Floats, bins: Integers, ranking: Integers) -> None:
    """Fill `ranking` with the bins in their keys' stable order. Counting needs no branch."""
    for position in range(index(len(keys))):
        key, rank = keys[position], index(0)
        for other in range(index(len(keys))):
            rank += index((keys[other] < key) | ((keys[other] == key) & (other < position)))
        ranking[rank] = bins[position]


@jit.kernel
def rank_end(keys: Floats, bins: Integers, from_low_end: bool, ranking: Integers) -> None:
    """Fill `ranking` from one end of that order, without sorting the middle."""
    if len(ranking) == 0:
        return
    sign = 1.0 if from_low_end else -1.0
    n_ranked, last_key = 0, math.inf
    for step in range(len(keys)):
        position = step if from_low_end else len(keys) - 1 - step
        key = sign * keys[index(position)]
        if key >= last_key and n_ranked == len(ranking):
            continue
        n_ranked = min(n_ranked + 1, len(ranking))
        rank = index(n_ranked - 1)
        while rank > 0 and key < sign * keys[index(ranking[rank - index(1)])]:
            ranking[rank] = ranking[rank - index(1)]
            rank -= index(1)
        ranking[rank] = position
        last_key = sign * keys[index(ranking[n_ranked - 1])]
    for place in range(len(ranking)):
        ranking[place] = bins[ranking[place]]


@jit.inlined
def reverse(ranking: Integers) -> None:
    """Turn a ranking round, in place."""
    for rank in range(len(ranking) // 2):
        ranking[rank], ranking[-1 - rank] = ranking[-1 - rank], ranking[rank]


@jit.inlined
def scan_ranking(
    histogram: Floats,
    ranking: Integers,
    total: Floats,
    params: TreeParams,
    sides: Floats,
    cuts: Integers,
) -> int:
    """List the ranking's prefixes that add enough rows to the last one listed."""
    prefix = sides[-1]
    clear_sums(prefix)
    n_candidates, count, listed_count = 0, 0.0, 0.0
    for rank in range(len(ranking)):
        sums = histogram[ranking[rank]]
        if sums[COUNT] == 0:
            continue
        add_sums(prefix, sums)
        count += count_of(sums, total, params)
        prefix[COUNT] = count
        if min(count - listed_count, total[COUNT] - count) < params.min_samples_category_step:
            continue
        if is_allowed(size_of(prefix, params), prefix[HESSIAN], total, params):
            copy_into(sides[n_candidates], prefix)
            cuts[n_candidates] = rank + 1
            n_candidates += 1
            listed_count = count
    return n_candidates


@jit.kernel
def split_sorted(
    histogram: Floats,
    info: Record,
    feature: int,
    total: Floats,
    params: TreeParams,
    buffers: SplitBuffers,
    thread: int,
) -> float:
    """Try both ends of the ranking. The set goes left, and every other category right."""
    sides, cuts = buffers.candidate_sums[thread], buffers.candidate_cuts[thread]
    split, left_bins = buffers.splits[feature], buffers.left_bins[info["first_edge"] :]
    missing_bin, ranking = len(histogram) - 1, buffers.ranking[thread]
    keys, bins, n_ranked = buffers.keys[thread], buffers.keyed_bins[thread], 0
    for bin_ in bins[: list_ranked(histogram, total, params, bins)]:
        key = ranking_key(histogram[index(bin_)], params)
        keys[index(n_ranked)], bins[index(n_ranked)] = key, bin_
        n_ranked += not math.isnan(key)
    keys = keys[:n_ranked]
    best_score, l2 = -math.inf, params.l2 + params.category_l2
    for end in range(2):
        from_low_end = end == 0
        taken = ranking[: max(0, largest_set(n_ranked, from_low_end, params))]
        if len(keys) > FEW_CATEGORIES:
            rank_end(keys, bins, from_low_end, taken)
        elif from_low_end:
            rank_all(keys, bins, ranking)
        else:
            reverse(ranking[:n_ranked])
        n_candidates = scan_ranking(histogram, taken, total, params, sides, cuts)
        best, score = best_candidate(sides[:n_candidates], total, l2, params, buffers.bounds, 0)
        if best == NONE or not beats(score, best_score):
            continue
        best_score = score
        copy_into(buffers.left_sums[feature], sides[best])
        split["bin"], split["missing_left"], split["extra_l2"] = 0, False, params.category_l2
        for bin_ in taken[: cuts[best]]:
            if bin_ == missing_bin:
                split["missing_left"] = True
            else:
                left_bins[split["bin"]] = bin_
                split["bin"] += 1
    return best_score


# All of a node's features.


@jit.kernel
def split_feature(
    histogram: Floats,
    info: Record,
    feature: int,
    total: Floats,
    params: TreeParams,
    buffers: SplitBuffers,
    thread: int,
) -> float:
    """Write one feature's best split to `buffers`, and return its score."""
    if not info["is_categorical"]:
        return split_numeric(histogram, info, feature, total, params, buffers, thread)
    if info["n_bins"] <= params.max_one_hot:
        return split_one_hot(histogram, info, feature, total, params, buffers, thread)
    return split_sorted(histogram, info, feature, total, params, buffers, thread)


@jit.kernel
def search_block(
    node_histogram: Floats,
    binned: BinnedMatrix,
    total: Floats,
    params: TreeParams,
    buffers: SplitBuffers,
    thread: int,
) -> None:
    """Find the best split of each of one thread's features."""
    has_fast_scan, floor = params.has_fast_scan, -math.inf
    for feature in features_of(buffers, thread):
        if not buffers.is_tried[feature]:
            continue
        info, split = binned.features[feature], buffers.splits[feature]
        histogram = node_histogram[info["offset"] : info["offset"] + info["n_bins"] + 1]
        if has_fast_scan and not info["is_categorical"]:
            left_sums = buffers.left_sums[feature]
            score = split_numeric_fast(histogram, info, total, floor, params, split, left_sums)
        else:
            score = split_feature(histogram, info, signed(feature), total, params, buffers, thread)
        buffers.scores[feature] = score
        floor = max(floor, SKIP_BELOW * score)


@jit.kernel
def choose_feature(
    binned: BinnedMatrix,
    unsplit_score: float,
    usable: Flags,
    params: TreeParams,
    buffers: SplitBuffers,
) -> int:
    """The feature whose split gains most, the lowest on a tie, or NONE if none gains enough.

    Features that the nodes below need not try are taken out of `usable`.
    """
    min_gain = max(params.min_gain, GAIN_TOLERANCE * abs(unsplit_score))
    if params.stopping == parameters.PURITY and params.min_gain == 0:
        min_gain = -math.inf
    # Where a numeric feature has no allowed split, it has none in any node below either. Leaving
    # it out changes nothing, unless features are drawn from those that are left.
    drops_exhausted = params.colsample_bylevel == params.colsample_bynode == 1
    drops_exhausted &= params.leaf_counts == ROWS and not (params.is_exact or params.is_monotone)
    is_tried, scores = buffers.is_tried, buffers.scores
    best, best_score = NONE, -math.inf
    for feature in range(len(is_tried)):
        if not is_tried[feature]:
            continue
        score = scores[feature]
        if not score - unsplit_score > min_gain:
            is_exhausted = score == -math.inf and not binned.features[feature]["is_categorical"]
            if params.drops_features or (is_exhausted and drops_exhausted):
                usable[feature] = False
        elif beats(score, best_score):
            best, best_score = feature, score
    return best
