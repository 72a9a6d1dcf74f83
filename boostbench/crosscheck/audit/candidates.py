"""Candidates are the splits that a node's rules put on offer, before any is scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from boostbench.crosscheck.audit.histogram import Histogram
from boostbench.crosscheck.audit.problem import DOUBT, SIZE, TAG, Problem
from boostbench.crosscheck.audit.table import MISSING
from reference_impl.arrays import Flags, Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """Splits of one kind. Each is given by one side; the other holds the rest of the node."""

    feature: Integers
    side: Floats  # (n_sums, n_candidates)
    bins_of: Callable[[int], Integers]  # the bins on that side of one candidate
    certain: Flags  # False where the last bit of a sum decides if the candidate is on offer
    extra_l2: float = 0.0


def numeric_candidates(
    problem: Problem, histogram: Histogram, total: Floats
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
        alone = (sums[TAG, :, 0] > 0) & (bins[:, 1:2] > (1 if is_estimated else 0)).any(axis=1)
        at, cut = np.nonzero(np.column_stack([alone, offered[:, 1:]]))
        yield Candidates(
            feature=features[at],
            side=present[:, at] - below[:, at, cut],
            bins_of=lambda i: np.setdiff1d(bins[at[i], cut[i] + 1 :], MISSING),
            certain=np.ones(len(at), dtype=bool),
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


def _too_close(problem: Problem, histogram: Histogram) -> Flags:
    """The slots whose value an exact search cannot tell from the next."""
    close = np.zeros(histogram.bins.shape, dtype=bool)
    resolution = problem.rules.convention.value_tolerance
    if resolution and problem.rules.split_method == "exact":
        values = problem.table.bin_values[histogram.features[:, None], histogram.bins]
        close[:, :-1] = values[:, 1:] <= values[:, :-1] + values.dtype.type(resolution)
    return close
