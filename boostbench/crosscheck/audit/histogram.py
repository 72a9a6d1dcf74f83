"""A histogram holds a node's sums for each bin of each feature.

Every kind of split search starts from one. An exact search has a bin for each distinct value.
"""

from dataclasses import dataclass, replace

import numpy as np

from boostbench.crosscheck.audit.problem import DOUBT, MASS, SIZE
from boostbench.crosscheck.audit.table import MISSING
from reference_impl.arrays import Floats, Integers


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
