"""The splits that a node's rules put on offer, from its histogram, before any is scored.

Every kind of split search starts from one. An exact search has a bin for each distinct value.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from boostbench.crosscheck.audit.binning import MISSING
from boostbench.crosscheck.audit.inputs import DOUBT, MASS, SIZE, TAG, TreeInputs
from boostbench.crosscheck.audit.rules import AuditParams, divide
from reference_impl.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Histogram:
    """Sums by feature and slot. Slot 0 is for missing values; spare slots at the end hold 0."""

    features: Integers
    sums: Floats  # (n_sums, n_features, n_slots)
    bins: Integers  # (n_features, n_slots): the bin in each slot; MISSING in the spare ones


def histogram_of(
    features: Integers, bins: Integers, terms: Floats, packed: bool, last_bin: int = 0
) -> Histogram:
    """Add up the rows' terms by bin, up to `last_bin` at least. `packed` leaves out empty bins.

    `bins` has shape (n_features, n_rows), and `terms` (n_sums, n_rows).
    """
    n_features, width = len(features), int(bins.max(initial=last_bin)) + 1
    cells = bins + width * np.arange(n_features)[:, None]
    slotted = np.broadcast_to(np.arange(width), (n_features, width))
    if packed:
        occupied = np.zeros(n_features * width, dtype=bool)
        occupied[cells] = occupied[MISSING::width] = True
        used = np.flatnonzero(occupied)
        owner, used_bins = np.divmod(used, width)
        slot = np.arange(len(used)) - np.flatnonzero(used_bins == MISSING)[owner]
        slotted = np.full((n_features, slot.max(initial=0) + 1), MISSING)
        slotted[owner, slot] = used_bins
        moved = np.empty(len(occupied), dtype=np.intp)
        moved[used] = owner * slotted.shape[1] + slot
        cells = moved[cells]
    return Histogram(features, sums_by_cell(cells, terms, slotted.shape), slotted)


def sums_by_cell(cells: Integers, terms: Floats, shape: tuple[int, ...]) -> Floats:
    """Sums of shape (n_sums, *shape), given each row's flat cell for each feature."""
    sums = np.zeros((len(terms), int(np.prod(shape))))
    spread = np.empty(cells.shape)
    for index, term in enumerate(terms):
        if index != DOUBT:
            spread[:] = term
            sums[index] = np.bincount(cells.ravel(), spread.ravel(), sums.shape[1])
    return sums.reshape(len(terms), *shape)


def with_estimated_sizes(histogram: Histogram, total: Floats) -> Histogram:
    """Guess each bin's rows from its share of the node's hessian, to the nearest whole number."""
    sums = histogram.sums.copy()
    unrounded = sums[MASS] * (total[SIZE] / total[MASS]) + 0.5
    sums[SIZE] = np.floor(unrounded)
    sums[DOUBT] = np.abs(unrounded - np.rint(unrounded)) < 1e-12 * unrounded
    return replace(histogram, sums=sums)


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """Splits of one kind. Each is given by one side; the other holds the rest of the node."""

    feature: Integers
    side: Floats  # (n_sums, n_candidates)
    bins_of: Callable[[int], Integers]  # the bins on that side of one candidate
    certain: Flags  # False where the last bit of a sum decides if the candidate is on offer
    extra_l2: float = 0.0
    side_is_left: bool = True


def numeric_candidates(
    problem: TreeInputs, histogram: Histogram, total: Floats
) -> Iterator[Candidates]:
    """A cut between each two neighbouring bins, with missing values on either side of it."""
    convention, table = problem.rules.convention, problem.table
    features, sums, bins = histogram.features, histogram.sums, histogram.bins
    is_estimated = convention.leaf_counts == "from_hessians"
    # below[:, f, k] adds up the first k bins of feature f; the last k takes all of its bins.
    below = np.zeros(sums.shape)
    np.cumsum(sums[:, :, 1:], axis=2, out=below[:, :, 1:])
    present = below[:, :, -1]
    offered = (bins != MISSING) & ~_too_close(problem, histogram)

    if convention.missing_values != "highest":
        # Downward: the bins above the cut are counted, and missing values stay with the rest.
        is_ordered = problem.rules.given.monotone_constraints is not None
        spares_first_bin = is_estimated or (is_ordered and not convention.sends_missing_left_alone)
        alone = (sums[TAG, :, 0] > 0) & (bins[:, 1:2] > int(spares_first_bin)).any(axis=1)
        at, cut = np.nonzero(np.column_stack([alone, offered[:, 1:]]))
        yield Candidates(
            feature=features[at],
            side=present[:, at] - below[:, at, cut],
            bins_of=lambda i: np.setdiff1d(bins[at[i], cut[i] + 1 :], MISSING),
            certain=np.ones(len(at), dtype=bool),
            side_is_left=False,
        )
    if convention.missing_values != "lowest":
        # Upward: the bins below the cut are counted. Without missing values it adds nothing.
        scanned = table.has_missing[features] | (convention.missing_values == "highest")
        scanned |= problem.rules.given.zero_as_missing
        up_at, up_cut = np.nonzero(offered & scanned[:, None])
        side = below[:, up_at, up_cut]
        if is_estimated:
            # Estimates need not add up. A first bin that is also the base bin takes what is left.
            all_bins = (present + sums[:, :, 0])[:, up_at]
            first_is_base = table.first_bin_is_base[features[up_at]]
            side[SIZE] += first_is_base * (total[SIZE] - all_bins[SIZE])
            side[DOUBT] = np.where(first_is_base, all_bins[DOUBT] - side[DOUBT], side[DOUBT])
        # Where zeros are missing, an upward scan that estimates may end before the last bin.
        may_end_early = is_estimated and problem.rules.given.zero_as_missing
        yield Candidates(
            feature=features[up_at],
            side=side,
            bins_of=lambda i: bins[up_at[i], 1 : up_cut[i] + 1],
            certain=~(may_end_early & (side[TAG] == present[TAG, up_at])),
        )


def _too_close(problem: TreeInputs, histogram: Histogram) -> Flags:
    """The slots whose value an exact search cannot tell from the next."""
    close = np.zeros(histogram.bins.shape, dtype=bool)
    resolution = problem.rules.convention.value_tolerance
    if resolution and problem.rules.split_method == "exact":
        values = problem.table.bin_values[histogram.features[:, None], histogram.bins]
        close[:, :-1] = values[:, 1:] <= values[:, :-1] + values.dtype.type(resolution)
    return close


@dataclass(frozen=True)
class Ranking:
    """How a convention ranks each feature's categories, and how far in from each end it looks."""

    keys: Floats  # (n_features, n_slots); infinite for a category that is not ranked
    from_low: Integers
    from_high: Integers


def one_hot_candidates(problem: TreeInputs, histogram: Histogram) -> Iterator[Candidates]:
    """Each category against the rest and, where the convention tries it, with missing values."""
    sums, n_levels = histogram.sums, problem.table.n_levels[histogram.features, None]
    at, slot = np.nonzero((histogram.bins != MISSING) & (histogram.bins <= n_levels))
    features, certain = histogram.features[at], np.ones(len(at), dtype=bool)
    yield Candidates(
        feature=features, side=sums[:, at, slot], bins_of=lambda i: slot[[i]], certain=certain
    )
    if problem.rules.convention.one_hot_joins_missing:
        yield Candidates(
            feature=features,
            side=sums[:, at, slot] + sums[:, at, MISSING],
            bins_of=lambda i: np.array([MISSING, slot[i]]),
            certain=certain,
        )


def sorted_candidates(
    problem: TreeInputs, histogram: Histogram, total: Floats, favoured: Flags | None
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


def _rank(problem: TreeInputs, histogram: Histogram, total: Floats) -> Ranking:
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
    rules: AuditParams,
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


def _steps_far_enough(rules: AuditParams, sums: Floats, total: Floats) -> Flags:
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
