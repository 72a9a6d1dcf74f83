"""Duplicate rows. A copy in the test rows rewards the model that memorises best.

Where features are coarse, or all belong to a shop, rows with matching features are separate
observations, and a model may fairly learn from one about another. Copies show in two ways: the rows
of a class come in multiples, or matching rows share their target more often than by chance.
Each class is looked at by itself, since often only one was repeated.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from boostbench.data.dataset import Dataset
from boostbench.data.messages import DataWarning
from boostbench.data.validation.sample import Array, hash_rows, places

_LEAST_DISTINCT_ROWS = 50
_LEAST_MULTIPLES = 10  # so many counts have a common factor by chance once in 1,000 times
_COMMON = 0.05  # of rows: a target that is so common, such as 0, is looked at as a class is
_ODDS, _HIGH_ODDS = 2, 10  # that a row is repeated, against those by chance
_PROBED_ROWS, _MOST_COPIES, _DIMENSIONS = 1000, 100, 5  # in the search for near copies
_MOST_OVERLAP = 0.05  # of a class's test rows


@dataclass(frozen=True, eq=False)
class Copies:
    originals: Array  # (rows,): a row and its copies have one number
    groups: Array  # (rows,): what should share a fold, which may take in matches that are no copies


def find_copies(
    dataset: Dataset, draws: Array, time: set[str], serials: Collection[str]
) -> Copies | None:
    """`draws` has each row's shuffled place. Copies may differ in the `time` and the `serials`."""
    columns = dict(zip((column.name for column in dataset.columns), dataset.X.T, strict=True))
    if "exposure" in dataset.roles:  # policies that ran for different times are no copies
        columns[dataset.roles["exposure"]] = dataset.weights
    attempts = [(time | {*serials}, _HIGH_ODDS)] if {*serials} - time else []
    # To put matches in one fold costs little, but to stop a run takes stronger evidence.
    could_stop = dataset.n_test or dataset.groups is not None or dataset.times is not None
    for ignored, odds in [*attempts, (time, _HIGH_ODDS if could_stop else _ODDS)]:
        if compared := [values for name, values in columns.items() if name not in ignored]:
            order, y = np.argsort(draws), dataset.y
            if (nearest := _near_copies([y, *compared], order)) is not None:
                y, compared = y[nearest], [values[nearest] for values in compared]
            matches = _match_rows(hash_rows(compared, dataset.n_rows))
            if matches.max() + 1 < dataset.n_rows and (
                copies := _copies_among(replace(dataset, y=y), compared, matches, order, odds)
            ):
                return copies
    return None


def first_copies(dataset: Dataset, copies: Copies, draws: Array) -> Array:
    """One row for each original: the earliest, and a training row before a test row."""
    is_test = np.arange(dataset.n_rows) >= dataset.n_rows - dataset.n_test
    order = np.lexsort([draws, *([] if dataset.times is None else [dataset.times]), is_test])
    return np.sort(order[places(copies.originals[order]) == 0])


def keep_copies_together(dataset: Dataset, copies: Copies, firsts: Array) -> Dataset:
    """Copies become a group, unless the user's flags decide the folds. Those may part them."""
    n_rows, is_free = dataset.n_rows, dataset.groups is None and dataset.times is None
    message = f"Rows that duplicate another row: {n_rows - len(firsts):,} of {n_rows:,}."
    action = "Kept." if dataset.n_test else "Kept, with all copies of a row in one fold."
    warning = DataWarning("duplicate_rows", None, message, action)

    is_scored = np.arange(n_rows) >= (n_rows - dataset.n_test) % n_rows
    parts: Array
    if dataset.n_test:
        parts, message = is_scored, "Test rows that duplicate a training row: {:,}."
    elif dataset.times is not None:
        parts, message = dataset.times, "Rows that duplicate a row of an earlier time: {:,}."
    else:
        parts = copies.groups if dataset.groups is None else dataset.groups
        noun = "query" if "query" in dataset.roles else "group"
        message = f"Rows that duplicate a row of another {noun}: {{:,}}."
    first = firsts[np.argsort(copies.originals[firsts])][copies.originals]
    if (is_parted := parts != parts[first]).any():
        message = message.format(int(is_parted.sum()))
        if is_parted.sum() < (n_copies := n_rows - len(firsts)):
            message += f" Duplicate rows in all: {n_copies:,}."
        strata = _strata(dataset)[is_scored]
        sizes = np.maximum(np.bincount(strata), _LEAST_DISTINCT_ROWS)
        if (np.bincount(strata, is_parted[is_scored]) > _MOST_OVERLAP * sizes).any():
            action = (
                "Models would be scored on copies of their training rows. Give --duplicates drop "
                "to keep only the first of each, or --duplicates keep if they are not copies."
            )
            warning = DataWarning("copies", None, message, action)
        else:
            action = "Kept, as they are few; --duplicates drop keeps only the first of each."
            warning = DataWarning("overlap", None, message, action)
    groups = copies.groups if is_free else dataset.groups
    return replace(dataset, groups=groups, warnings=(*dataset.warnings, warning))


def _near_copies(columns: list[Array], order: Array) -> Array | None:
    """For each row, one row of those that differ from it only by jitter; None if few rows do.

    Such rows are a hundred times as close to each other as to any other.
    """
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    # A random projection keeps near rows near, and a k-d tree is quick in few dimensions.
    points, rng = np.zeros((_DIMENSIONS, len(order))), np.random.default_rng(0)
    for values in columns:
        known = values[order[:_PROBED_ROWS]].astype(float) / 2
        if len(known := np.unique(known[np.isfinite(known)])) > 1:
            low, high = known[len(known) // 4], known[3 * len(known) // 4]
            with np.errstate(over="ignore"):
                scaled = np.arcsinh((values / 2 - low) / (high - low))
            points += rng.normal(size=(_DIMENSIONS, 1)) * np.nan_to_num(scaled, True, 9, 800, -800)
    point_of = pd.factorize(points[0, order])[0]
    firsts = order[np.unique(point_of, return_index=True)[1]]
    if len(firsts) < _LEAST_DISTINCT_ROWS:
        return None
    tree = KDTree(points[:, firsts].T, balanced_tree=False)
    distances = tree.query(tree.data[:_PROBED_ROWS], min(_MOST_COPIES, tree.n // 4))[0][:, 1:]
    is_jump = distances[:, 1:] > 100 * distances[:, :-1]
    if is_jump.any(axis=1).sum() < max(_LEAST_MULTIPLES, 0.03 * len(distances)):
        return None
    radius = 3 * np.median(distances[:, :-1][is_jump])
    neighbours = tree.query(tree.data, 8, distance_upper_bound=radius)[1]
    pairs = np.nonzero(neighbours < tree.n)[0], neighbours[neighbours < tree.n]
    graph = coo_array((np.ones(len(pairs[0])), pairs), shape=(tree.n, tree.n))
    sets = csgraph.connected_components(graph, directed=False)[1]
    chosen = firsts[np.unique(sets, return_index=True)[1]]
    return np.asarray(chosen[sets[point_of]][np.argsort(order)])


def _match_rows(hashes: Array) -> Array:
    """One row that is far commoner than any other, such as all zeros, is an ordinary value."""
    matches = pd.factorize(hashes)[0]
    sizes = np.bincount(matches)
    second, largest = np.sort(np.append(sizes, 0))[-2:]
    if largest < max(_COMMON * len(matches), 20 * second):
        return np.asarray(matches)
    own = len(sizes) + np.arange(len(matches))
    return np.asarray(pd.factorize(np.where(matches == sizes.argmax(), own, matches))[0])


def _strata(dataset: Dataset) -> Array:
    """The classes; or 0 for the rare targets, and a number for each common one."""
    if dataset.classes:
        return dataset.y
    _, position, sizes = np.unique(dataset.y, return_inverse=True, return_counts=True)
    is_common = sizes >= _COMMON * dataset.n_rows
    return np.asarray((np.cumsum(is_common) * is_common)[position])


def _copies_among(
    dataset: Dataset, columns: list[Array], matches: Array, order: Array, odds: float
) -> Copies | None:
    y, strata = np.unique(dataset.y, return_inverse=True)[1], _strata(dataset)
    equals = pd.factorize(matches * (y.max() + 1) + y)[0]
    if equals.max() + 1 == dataset.n_rows:
        return None

    # Each set of equal rows comes from so many originals.
    counts, place = np.bincount(equals)[equals], np.empty(dataset.n_rows, np.intp)
    place[order] = places(equals[order])
    multiples = _common_factors(counts[place == 0], strata[place == 0])
    if dataset.classes:
        multiples = np.where(multiples > 1, multiples, _random_multiples(matches, y))
    n_originals = np.maximum(1, np.round(counts / multiples[strata])).astype(np.intp)
    if (place < n_originals).sum() < _LEAST_DISTINCT_ROWS:
        n_originals = counts.copy()

    # Even those may repeat too often.
    rows = place < n_originals
    n_equal, n_matches = (np.bincount(each[rows])[each[rows]] for each in (equals, matches))
    sizes = np.bincount(strata[rows])
    is_mixed = (np.bincount(strata[rows], n_matches > n_equal) > np.maximum(sizes, 20) / 2).any()
    chance = _chance_by_other_targets(matches[rows], y[rows], n_matches, n_equal)
    if not dataset.classes:
        chance = np.maximum(chance, _has_match_with_next_target(matches[rows], y[rows]))
    targets_recur = not dataset.classes and _is_likelier(n_equal > 1, chance, strata[rows], odds)[0]
    odds = _HIGH_ODDS if is_mixed else odds
    is_excess = _is_likelier(n_equal > 1, chance, strata[rows], odds)

    are_copies = np.zeros_like(is_excess)
    if is_excess.any() and matches.max() + 1 >= _LEAST_DISTINCT_ROWS:
        finest = max(columns, key=lambda values: len(pd.unique(values)))
        if 3 * len(pd.unique(finest)) > matches.max():
            # One column, such as a shop's, all but settles the others. Only the targets can tell.
            are_copies[:] = not is_mixed
        else:
            chance = _chance_if_independent(columns, finest, rows, strata[rows])
            are_copies = is_excess & _is_likelier(n_equal > 1, chance, strata[rows], odds)
    n_originals[are_copies[strata]] = 1
    if targets_recur and equals.max() + 1 >= _LEAST_DISTINCT_ROWS:
        n_originals[strata == 0] = 1
    if (n_originals == counts).all():
        return None
    originals = pd.factorize(equals * dataset.n_rows + place % n_originals)[0]
    return Copies(originals, matches if are_copies.any() else originals)


def _common_factors(counts: Array, strata: Array) -> Array:
    """For each stratum, the greatest common factor of how often its distinct rows occur."""
    factors = np.zeros(strata.max() + 1, np.intp)
    np.gcd.at(factors, strata, counts)
    return np.where(np.bincount(strata) >= _LEAST_MULTIPLES, factors, 1)


def _random_multiples(matches: Array, y: Array) -> Array:
    """For each class, about how often its rows were repeated, if they were drawn at random.

    That makes some sets of matches far larger than others, though the other classes fill all alike.
    Counts of separate rows have a Poisson's variance, and k copies of each have k times as much.
    """
    multiples, n_matches = np.ones(y.max() + 1), np.bincount(matches)
    if len(n_matches) < _LEAST_MULTIPLES or n_matches.var() < 3 * n_matches.mean():
        return multiples
    unevenness = (n_matches.var() - n_matches.mean()) / n_matches.mean() ** 2
    for label in np.flatnonzero(np.bincount(y) > _COMMON * len(y)):
        own = np.bincount(matches, y == label)
        others = n_matches - own
        if others.mean() >= 2:
            beyond_poisson = max(others.var() / others.mean() - 1, 0) + 3 * np.sqrt(2 / len(own))
            if unevenness > 2 * beyond_poisson / others.mean():
                multiples[label] = max(1, own.var() / own.mean())
    return multiples


def _chance_by_other_targets(matches: Array, y: Array, n_matches: Array, n_equal: Array) -> Array:
    """For each row, the share of the rows with other targets that have a match with its target."""
    n_alike = np.bincount(y)[y]
    n_met = np.bincount(y, (n_matches - n_equal) / n_equal)[y]
    return np.asarray(np.minimum(1, n_met / np.maximum(len(matches) - n_alike, 1)) * (n_alike > 1))


def _has_match_with_next_target(matches: Array, y: Array) -> Array:
    """By chance that is about as likely as one with the same target."""
    keys = matches * (y.max() + 2) + y
    return np.isin(keys + 1, keys) | np.isin(keys - 1, keys)


def _chance_if_independent(
    columns: list[Array], finest: Array, rows: Array, strata: Array
) -> Array:
    """For each row, the chance of a match, with columns independent in its stratum or overall."""
    key = pd.factorize(finest[rows], use_na_sentinel=False)[0]
    a_row = np.unique(key, return_index=True)[1][key]
    sizes = np.bincount(strata)[strata]
    in_stratum, overall = sizes - 1.0, np.full(len(key), len(key) - 1.0)
    for values in columns:
        codes = pd.factorize(values[rows], use_na_sentinel=False)[0]
        if values is finest or (codes != codes[a_row]).any():  # else the finest settles it
            cells = codes * (strata.max() + 1) + strata
            in_stratum *= np.bincount(cells)[cells] / sizes
            overall *= np.bincount(codes)[codes] / len(codes)
    return np.asarray(-np.expm1(-np.maximum(in_stratum, overall)))


def _is_likelier(happened: Array, chance: Array, strata: Array, odds: float) -> Array:
    """For each stratum. Matches come in pairs, which doubles the variance of their count."""
    sizes = np.bincount(strata)
    seen, expected = np.bincount(strata, happened), np.bincount(strata, chance)
    is_sure = seen - expected > 4 * np.sqrt(2 * expected * (1 - expected / np.maximum(sizes, 1)))
    odds_seen = seen / (sizes - seen + 1)
    return np.asarray(is_sure & (odds_seen > odds * (expected + 0.1) / (sizes - expected + 0.1)))
