"""The groups in which CatBoost stores features. Each puts one split forward, and has its own noise.

Features that never leave their first bins in the same row are bundled: Ke et al. (2017), section 4.
"""

from dataclasses import dataclass

import numpy as np

from boostbench.crosscheck.audit.binning import MISSING, Table
from reference_impl.arrays import Flags

_PACK = 8  # of features that have one border, and are in no bundle
_MOST_BORDERS = 1023  # in a bundle


def rivals_of(table: Table) -> list[list[int]]:
    """The groups in the order in which they draw: single features, bundles, and packs."""
    bundles = bundles_of(table)
    bundled = {feature for bundle in bundles for feature in bundle}
    free = [each for each in np.flatnonzero(table.n_borders).tolist() if each not in bundled]
    packed = [feature for feature in free if table.n_borders[feature] == 1]
    packs = [packed[first : first + _PACK] for first in range(0, len(packed), _PACK)]
    return [[feature] for feature in free if table.n_borders[feature] > 1] + bundles + packs


def bundles_of(table: Table) -> list[list[int]]:
    """Features are taken in order, or the fullest first, whichever leaves fewer groups."""
    is_lowest = table.has_missing & (table.rules.convention.missing_values == "lowest")
    is_set = table.bins != np.where(is_lowest, MISSING, MISSING + 1)[:, None]
    features = np.flatnonzero(table.n_borders)
    fullest_first = features[np.argsort(-is_set[features].sum(axis=1), kind="stable")]
    ways = (_bundled(table, is_set, order.tolist()) for order in (features, fullest_first))
    return max(ways, key=lambda bundles: sum(map(len, bundles)) - len(bundles))


@dataclass(eq=False)
class _Bundle:
    features: list[int]
    is_set: Flags


def _bundled(table: Table, is_set: Flags, order: list[int]) -> list[list[int]]:
    """Each feature joins a neighbour's bundle, or else the first that has room for it."""
    bundles: list[_Bundle] = []
    home: dict[int, _Bundle] = {}

    def fits(feature: int, bundle: _Bundle) -> bool:
        has_room = table.n_borders[[*bundle.features, feature]].sum() <= _MOST_BORDERS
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
    # Fewer features of one border than half a pack are better packed.
    return [
        each.features
        for each in bundles
        if len(each.features) >= (2 if table.n_borders[each.features].max() > 1 else _PACK // 2)
    ]
