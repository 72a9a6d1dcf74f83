"""Candidate splits of categorical features: one against the rest, or an end of a ranking."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boostbench.crosscheck.audit.candidates import Candidates
from boostbench.crosscheck.audit.histogram import Histogram
from boostbench.crosscheck.audit.problem import DOUBT, MASS, SIZE, TAG, Problem
from boostbench.crosscheck.audit.rules import Rules, divide
from boostbench.crosscheck.audit.table import MISSING
from reference_impl.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Ranking:
    """How a convention ranks each feature's categories, and how far in from each end it looks."""

    keys: Floats  # (n_features, n_slots); infinite for a category that is not ranked
    from_low: Integers
    from_high: Integers


def one_hot_candidates(problem: Problem, histogram: Histogram) -> Iterator[Candidates]:
    """Each category against the rest and, where the convention tries it, with missing values."""
    sums, n_levels = histogram.sums, problem.table.n_levels[histogram.features, None]
    at, slot = np.nonzero((histogram.bins != MISSING) & (histogram.bins <= n_levels))
    features, certain = histogram.features[at], np.ones(len(at), dtype=bool)
    yield Candidates(
        feature=features, side=sums[:, at, slot], bins_of=lambda i: slot[[i]], certain=certain
    )
    if problem.rules.convention.category_order != "smoothed":
        yield Candidates(
            feature=features,
            side=sums[:, at, slot] + sums[:, at, MISSING],
            bins_of=lambda i: np.array([MISSING, slot[i]]),
            certain=certain,
        )


def sorted_candidates(
    problem: Problem, histogram: Histogram, total: Floats, favoured: Flags | None
) -> Iterator[Candidates]:
    """The sets at either end of the ranking: Fisher (1958).

    Categories with equal keys may stand in any order. So a cut among them is not certain to be
    on offer, and the orders that keep the `favoured` slots together are tried too.
    """
    ranking = _rank(problem, histogram, total)
    order = np.argsort(ranking.keys, axis=1, kind="stable")
    keys = np.take_along_axis(ranking.keys, order, axis=1)
    tied = np.zeros((len(keys), keys.shape[1] + 1), dtype=bool)  # at k: places k - 1 and k tie
    with np.errstate(invalid="ignore"):
        tied[:, 1:-1] = np.diff(keys) <= problem.rules.epsilon * np.abs(keys[:, :-1])
    tied[:, 1:-1] &= np.isfinite(keys[:, 1:])
    orders = [order]
    if favoured is not None and tied[favoured.any(axis=1)].any():
        group = np.cumsum(~tied[:, :-1], axis=1)
        first = np.take_along_axis(favoured, order, axis=1)
        orders += [np.take_along_axis(order, np.lexsort((by, group)), 1) for by in (first, ~first)]

    n_ranked = np.isfinite(keys).sum(axis=1, keepdims=True)
    places, owner = np.arange(keys.shape[1]), np.arange(len(keys))[:, None]
    backward = np.maximum(n_ranked - 1 - places, 0)
    for each in orders:
        for slots, reach, cuts_a_tie in (
            (each, ranking.from_low, tied[:, 1:]),
            (each[owner, backward], ranking.from_high, tied[owner, backward]),
        ):
            certain = ~cuts_a_tie & (each is order)
            yield from _ends(problem.rules, histogram, total, slots, reach, certain)


def _rank(problem: Problem, histogram: Histogram, total: Floats) -> Ranking:
    rules, sums = problem.rules, histogram.sums
    gradient, mass = sums[-1], sums[MASS]  # of two classes, either one's gradient will do
    most, smoothing = rules.given.max_category_set, rules.given.category_smoothing
    is_category = (histogram.bins != MISSING) & (
        histogram.bins <= problem.table.n_levels[histogram.features, None]
    )
    match rules.convention.category_order:
        case "smoothed":
            ranked = is_category & (sums[SIZE] >= smoothing) & ((sums[TAG] > 0) | (smoothing == 0))
            half = np.minimum((ranked.sum(axis=1) + 1) // 2, most)
            return Ranking(np.where(ranked, divide(gradient, mass + smoothing), np.inf), half, half)
        case "smoothed_with_missing":
            ranked = (sums[TAG] > 0) & (mass * (total[SIZE] / total[MASS]) >= smoothing)
            half = np.where(ranked.sum(axis=1) > 1, (ranked.sum(axis=1) + 1) // 2, 0)
            keys = np.where(ranked, divide(gradient, mass + smoothing), np.inf)
            return Ranking(keys, np.minimum(half, most), np.minimum(half - 1, most))
        case "leaf_value":
            is_heavy = mass >= rules.rounded(rules.given.min_child_weight)
            is_heavy |= rules.convention.ranks_light_categories
            keys = np.where(is_category, is_heavy * rules.step(gradient, mass), np.inf)
            reach = np.minimum(is_category.sum(axis=1) - 1, most)
            return Ranking(keys, reach, reach)
        case "mean":
            ranked = sums[TAG] > 0
            keys = np.where(ranked, -divide(gradient, mass), np.inf)
            return Ranking(keys, ranked.sum(axis=1), ranked.sum(axis=1))


def _ends(
    rules: Rules,
    histogram: Histogram,
    total: Floats,
    slots: Integers,
    reach: Integers,
    certain: Flags,
) -> Iterator[Candidates]:
    """The first one, two, ... of each feature's `slots`, as far as its `reach`."""
    slots = slots[:, : max(reach.max(), 0)]
    sums = np.cumsum(histogram.sums[:, np.arange(len(slots))[:, None], slots], axis=2)
    offered = np.arange(slots.shape[1]) < reach[:, None]
    # A step of one row is no limit, unless rows are estimated.
    if rules.given.min_samples_category_step > (rules.convention.leaf_counts != "from_hessians"):
        offered &= _steps_far_enough(rules, sums, total)
    at, last = np.nonzero(offered)
    yield Candidates(
        feature=histogram.features[at],
        side=sums[:, at, last],
        bins_of=lambda i: slots[at[i], : last[i] + 1],
        certain=certain[at, last] & (sums[DOUBT, at, last] == 0),
        extra_l2=rules.given.category_l2,
    )


def _steps_far_enough(rules: Rules, sums: Floats, total: Floats) -> Flags:
    """The sets that add enough rows to the last set tried, and leave as many outside."""
    given, size = rules.given, sums[SIZE]
    step = given.min_samples_category_step
    tried = (size >= given.min_samples_leaf) & (sums[MASS] >= given.min_child_weight)
    tried &= total[SIZE] - size >= step
    size_last_tried = np.zeros(len(size))
    for place in np.flatnonzero(tried.any(axis=0)):
        tried[:, place] &= size[:, place] - size_last_tried >= step
        size_last_tried = np.where(tried[:, place], size[:, place], size_last_tried)
    return tried
