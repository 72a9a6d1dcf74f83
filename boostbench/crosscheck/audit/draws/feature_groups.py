"""The groups in which CatBoost stores features. Each puts one split forward, and has its own noise.

Features that never leave their first bins in the same row are bundled: Ke et al. (2017), section 4.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.binning import MISSING, Table
from reference_impl.arrays import Flags, Integers

_PACK = 8  # of features that have two bins, and are in no bundle
_MOST_BORDERS = 1023  # in a bundle
_NO_SPLIT = -1  # a place that draws its noise, and offers nothing

FeatureGroup = dict[
    int, Integers
]  # by feature, its splits' last bins in the order in which they draw


@dataclass(eq=False)
class _Bundle:
    features: list[int]
    is_set: Flags


class FeatureStorage:
    """The user's features, as CatBoost keeps them once it has put the rows in this order."""

    def __init__(self, table: Table, order: Integers) -> None:
        self.table = table
        features = range(table.n_features - len(table.statistics))
        self.bins = [self._bins(feature, order) for feature in features]
        self.n_borders = np.array([len(bins) - 1 for bins in self.bins])

    def groups(self) -> list[FeatureGroup]:
        """The groups in the order in which they draw: single features, bundles, and packs."""
        bundled = {feature for bundle in self.bundles for feature in bundle}
        free = [each for each in np.flatnonzero(self.n_borders).tolist() if each not in bundled]
        free.sort(key=lambda feature: bool(self.table.is_categorical[feature]))
        packed = [feature for feature in free if self.n_borders[feature] == 1]
        packs = [packed[first : first + _PACK] for first in range(0, len(packed), _PACK)]
        groups = [[feature] for feature in free if self.n_borders[feature] > 1] + self.bundles
        usable = set(self.table.usable.tolist())
        splits = (
            {each: self._splits(each, each in bundled) for each in group if each in usable}
            for group in groups + packs
        )
        return [each for each in splits if each]

    @cached_property
    def bundles(self) -> list[list[int]]:
        """Features are taken in order, or the fullest first, whichever leaves fewer groups."""
        first_bins = np.array([bins[0] for bins in self.bins])
        is_set = self.table.bins[: len(first_bins)] != first_bins[:, None]
        features = np.flatnonzero(self.n_borders)
        fullest_first = features[np.argsort(-is_set[features].sum(axis=1), kind="stable")]
        ways = (self._bundled(is_set, order.tolist()) for order in (features, fullest_first))
        return max(ways, key=lambda bundles: sum(map(len, bundles)) - len(bundles))

    def _bins(self, feature: int, order: Integers) -> Integers:
        """Upward; or categories as they first occur, but the commonest swaps with the first."""
        table = self.table
        if table.is_categorical[feature]:
            seen = np.unique(table.bins[feature, order], return_index=True, return_counts=True)
            bins, _, counts = (each[np.argsort(seen[1])] for each in seen)
            commonest = int(counts.argmax())
            bins[[0, commonest]] = bins[[commonest, 0]]
            return bins
        bins = np.arange(len(table.edges[feature]) + 1) + MISSING + 1
        if not table.has_missing[feature] or (table.bins[feature] == MISSING).all():
            return bins
        is_lowest = table.rules.convention.missing_values == "lowest"
        return np.r_[MISSING, bins] if is_lowest else np.r_[bins, MISSING]

    def _splits(self, feature: int, is_bundled: bool) -> Integers:
        bins = self.bins[feature]
        if not self.table.is_categorical[feature]:
            return bins[:-1]
        if len(bins) > 2:
            return bins
        return np.r_[_NO_SPLIT, bins[1]] if is_bundled else bins[1:]

    def _bundled(self, is_set: Flags, order: list[int]) -> list[list[int]]:
        """Each feature joins a neighbour's bundle, or else the first that has room for it."""
        bundles: list[_Bundle] = []
        home: dict[int, _Bundle] = {}

        def fits(feature: int, bundle: _Bundle) -> bool:
            has_room = self.n_borders[[*bundle.features, feature]].sum() <= _MOST_BORDERS
            return bool(has_room and not (bundle.is_set & is_set[feature]).any())

        for feature in order:
            neighbours = [home[other] for other in (feature - 1, feature + 1) if other in home]
            chosen = next((each for each in [*neighbours, *bundles] if fits(feature, each)), None)
            if len(neighbours) == 2 and neighbours[0] is neighbours[1] is not chosen:
                continue  # one that its two neighbours' bundle refuses is given up
            if chosen is None:
                bundles.append(chosen := _Bundle([], np.zeros(is_set.shape[1], dtype=bool)))
            chosen.features.append(feature)
            chosen.is_set |= is_set[feature]
            home[feature] = chosen
        # Fewer features of two bins than half a pack are better packed.
        return [
            each.features
            for each in bundles
            if len(each.features) >= (2 if self.n_borders[each.features].max() > 1 else _PACK // 2)
        ]
