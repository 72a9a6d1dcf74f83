"""Rows that depend on each other, so that shuffled folds flatter every model.

A column is a candidate for --group or --time by its values. It stops a run only if a small forest
does clearly better in shuffled folds than in the folds that this flag would give.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import pandas as pd

from boostbench.data.columns import as_numbers, calendar_unit, group_codes, joined
from boostbench.data.dataset import Dataset
from boostbench.data.messages import DataWarning, flag
from boostbench.data.splits import FOLDS, time_periods
from boostbench.data.validation.features import (
    is_named_as_identifier,
    looks_like_labels,
    share_of_even_steps,
)
from boostbench.data.validation.leaks import STRONG
from boostbench.data.validation.sample import (
    FOREST_ROWS,
    Array,
    Fold,
    Sample,
    grouped_folds,
    places,
    ranks,
    sums_by,
)

_MOST_CANDIDATES = 3
_MOST_PAIRED = 10  # columns, of which two may name a group together
_LEAST_VALUES = 10
_LEAST_GROUPS = 4
_LEAST_GAIN = 0.1  # the share of the squared error that shuffling takes away
_LEAST_Z = 3
_PERIODS = 6
_SMALL_GROUP = 20  # rows

_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datetime|timestamp|epoch|ts)($|[\W_]))|[a-z]Date$")
_PERIOD_NAME = re.compile(
    r"(day|week|month|period|time(?=.)|(event|unix)[\W_]?time)([\W_]?(index|number|num|no))?|.+ed_at",
    re.I,
)
_GROUP_NAME = re.compile(r"patient|subject|participant|person|speaker|user|animal|session", re.I)
_BIRTH_NAME = re.compile(r"birth|born|(^|[\W_])dob($|[\W_])", re.I)

Key = tuple[str, ...]  # the columns that say together when a row is, or whose


@dataclass(frozen=True, eq=False)
class Evidence:
    """A data set, and what has been worked out about it so far."""

    dataset: Dataset
    frame: pd.DataFrame  # the same rows, with the columns that are no features too
    rows: Array  # those that are no copies, shuffled
    sample: Sample
    scores: Array  # of each feature alone

    def features(self, sample: Sample, candidate: Key) -> Array:
        """The features but the candidate, and but those so strong that they would hide it."""
        is_other = np.array([column.name not in candidate for column in self.dataset.columns])
        return sample.best_features(np.flatnonzero(is_other & (self.scores < STRONG)), self.scores)


def find_time(
    evidence: Evidence, names: Iterable[str], kept: Collection[str]
) -> tuple[DataWarning, Key] | None:
    sample, frame = evidence.sample, evidence.frame
    scores = dict(zip((c.name for c in evidence.dataset.columns), evidence.scores, strict=True))
    names = [n for n in names if frame[n].dtype.kind in "iufM" and not _BIRTH_NAME.search(n)]
    candidates = {}
    for key in [*_calendars(names), *zip(names)]:
        column = joined(frame, key)
        values = as_numbers(column.iloc[sample.rows])
        # A number that all but sorts the classes is for `leaks` to judge.
        is_leak = column.dtype.kind != "M" and scores.get(str(column.name), 0) >= STRONG
        units = [unit for unit, _ in filter(None, map(calendar_unit, key))]
        is_date = len(key) > 1 and units[0] == 0 and units[-1] > 1  # a year, and a month or finer
        is_counter = key[0] not in scores
        if not (is_leak and evidence.dataset.classes) and _could_be_time(
            column, values, sample.Y, is_date or is_counter
        ):
            candidates[key] = ranks(values)[:FOREST_ROWS]
    by_trust = sorted(candidates, key=lambda key: (frame[key[0]].dtype.kind != "M", -len(key), key))

    # Times that run with one that the user kept are settled with it.
    settled = [candidates[key] for key in by_trust if set(key) <= set(kept)]
    suspects = [
        key
        for key in by_trust
        if not any(abs(np.corrcoef(candidates[key], other)[0, 1]) > 0.9 for other in settled)
    ]
    for key in suspects[:_MOST_CANDIDATES]:
        # Whether a time is filled at all is for `leaks` to judge.
        known = np.flatnonzero(candidates[key] >= 0)
        times, sample = ranks(candidates[key][known]), evidence.sample.take(known)
        others, folds = evidence.features(sample, key), list(_outward_folds(times))
        features = np.column_stack([others, times])
        shuffled = _errors(sample, features, grouped_folds(sample.groups))
        gain = _gain(sample, _errors(sample, features, folds), shuffled, sample.groups)
        # Beyond its training rows a time that means nothing still misleads a forest.
        if gain and _gain(sample, _errors(sample, others, folds), shuffled, sample.groups):
            return _about_time(evidence, joined(frame, key), gain), key
    return None


def _calendars(names: Iterable[str]) -> list[Key]:
    """Columns whose names differ only in a unit, as `year_sold` and `month_sold`; largest first."""
    parts: dict[str, dict[int, str]] = {}
    for name in names:
        if found := calendar_unit(name):
            parts.setdefault(found[1], {}).setdefault(found[0], name)
    return [tuple(map(each.__getitem__, sorted(each))) for each in parts.values() if len(each) > 1]


def _about_time(evidence: Evidence, column: pd.Series, gain: float) -> DataWarning:
    """A date decides the folds by default, unless that would cost rows or part copies."""
    name, is_date = str(column.name), column.dtype.kind == "M"
    message = (
        "Rows that are close in it have similar targets, and shuffled folds would train on the "
        f"future: that hides {gain:.0%} of a small model’s squared error."
    )
    keep = f"{flag('keep', name)} if the model will never meet later ones."
    is_whole = column.notna().all() and column.nunique() > FOLDS
    if is_date and is_whole and evidence.dataset.groups is None:
        action = f"Each fold trains on earlier rows only, as with {flag('time', name)}. Give {keep}"
        return DataWarning("time_folds", name, message, action)
    drop = f"{flag('drop', name)} if it only numbers the rows, "
    drop = "" if is_date or name not in evidence.frame else drop
    action = f"Give {flag('time', name)} to train on earlier rows only, {drop}or {keep}"
    return DataWarning("time", name, message, action)


def find_group(
    evidence: Evidence, names: Sequence[str], kept: Collection[str]
) -> tuple[DataWarning, Key] | None:
    dataset, frame = evidence.dataset, evidence.frame
    sampled = frame[list(names)].iloc[evidence.sample.rows]
    alone: dict[Key, float] = {
        (name,): _alike_within(sampled[name], evidence.sample) for name in names
    }
    paired = {key: _alike_within(joined(sampled, key), evidence.sample) for key in _pairs(sampled)}
    candidates = []
    for alike in alone, paired:
        for key in sorted(alike, key=lambda key: -alike[key])[: 10 * _MOST_CANDIDATES]:
            if alike[key] >= _LEAST_GAIN and (found := _as_groups(evidence, key, alike[key])):
                is_kept, is_labels = set(key) <= set(kept), looks_like_labels(frame[key[0]])
                priority = (is_kept, -len(key), _is_named_as_group(key), is_labels, alike[key])
                candidates.append((priority, key, *found))

    for priority, key, groups, sample, share_alike in sorted(candidates, reverse=True)[
        :_MOST_CANDIDATES
    ]:
        own = [at for at, column in enumerate(dataset.columns) if column.name in key]
        X = np.column_stack([evidence.features(sample, key), sample.X[:, own]])
        labels = groups[sample.rows]
        X = X if X.size else ranks(pd.factorize(labels)[0])[:, None]
        honest, shuffled = (_errors(sample, X, grouped_folds(by)) for by in (labels, sample.groups))
        # A few groups say little of others, but their rows show what this table's folds hide.
        n_groups = joined(frame, key).nunique()
        if gain := _gain(sample, honest, shuffled, sample.groups if n_groups < 50 else labels):
            if priority[0]:
                return None
            name = ",".join(key)
            group = flag("group", name)
            group += f" with --folds {n_groups // 2}" * (
                n_groups < 2 * FOLDS and not dataset.n_test
            )
            drop = f"if it follows from the target, {flag('drop', name)}; "
            warning = DataWarning(
                "group",
                name,
                f"Its {n_groups:,} values recur, each with its own target, and models would be "
                f"tested on those they trained on: that hides {gain:.0%} of a small model’s "
                "squared error.",
                f"If the model will meet new ones, give {group}; "
                f"{drop if own and share_alike < 0.5 else ''}"
                f"if it will meet only these, {flag('keep', name)}.",
            )
            return warning, key
    return None


def _pairs(frame: pd.DataFrame) -> Iterator[Key]:
    """Of the likeliest labels. Subjects may be numbered anew at each site."""
    sizes = {name: n for name, n in frame.nunique().items() if 1 < n <= len(frame) / 4}
    likeliest = sorted(sizes, key=lambda name: (not _is_named_as_group((name,)), -sizes[name]))
    chosen = set(islice((n for n in likeliest if looks_like_labels(frame[n])), _MOST_PAIRED))
    # Two measurements may settle the target and the other features too, but they do not count up.
    numberings = {n for n in chosen if frame[n].dtype.kind not in "iuf" or _counts_up(frame[n])}
    for pair in combinations([name for name in frame if name in chosen], 2):
        if _is_named_as_group(pair) or set(pair) <= numberings:
            yield pair


def _counts_up(column: pd.Series) -> bool:
    return column.min() in (0, 1) and share_of_even_steps(column) == 1


def _is_named_as_group(key: Key) -> bool:
    return any(is_named_as_identifier(name) or _GROUP_NAME.search(name) for name in key)


def _errors(sample: Sample, features: Array, folds: Iterable[Fold]) -> Array:
    return np.asarray(((sample.out_of_fold(features, folds) - sample.Y) ** 2).sum(axis=1))


def _gain(sample: Sample, honest: Array, shuffled: Array, clusters: Array) -> float:
    """The share of the squared error that shuffled folds hide, or 0 if it is small or unsure."""
    gains = np.bincount(pd.factorize(clusters)[0], honest - shuffled)
    is_sure = gains.sum() > _LEAST_Z * gains.std() * np.sqrt(len(gains))
    is_large = gains.sum() >= _LEAST_GAIN * honest.sum()
    has_room = honest.mean() > (1 - STRONG) * sample.Y.var(axis=0).sum()
    return float(gains.sum() / honest.sum()) if is_sure and is_large and has_room else 0.0


def _outward_folds(times: Array) -> Iterator[Fold]:
    """Forward from the middle and backward from it, so that every fold trains on half or more."""
    periods = np.floor(times * _PERIODS)
    for period in range(_PERIODS):
        yield periods < period if period >= _PERIODS / 2 else periods > period, periods == period


def _could_be_time(column: pd.Series, values: Array, Y: Array, is_index: bool) -> bool:
    """A date or the rows' index; or numbers with which the target moves as it does with time.

    A smooth effect is no sign of that, for a dose or a duration has one too.
    """
    name, is_known = str(column.name), np.isfinite(values)
    distinct, instants, sizes = np.unique(values[is_known], return_inverse=True, return_counts=True)
    if len(distinct) < _PERIODS or is_known.mean() < 0.5:
        return False
    if is_index or column.dtype.kind == "M" or _DATE_NAME.search(name) or _spell_dates(distinct):
        return True
    spread = (distinct / 2 - distinct[0] / 2) / (distinct[-1] / 2 - distinct[0] / 2)
    unevenness = np.abs(spread - (np.cumsum(sizes) - sizes / 2) / sizes.sum()).max()
    if len(distinct) < 2 * _LEAST_VALUES or unevenness > 0.15:
        return False
    is_regular = sizes.max() == 1 and share_of_even_steps(column) > 0.99
    is_named = name.lower() in ("time", "t")
    if _PERIOD_NAME.fullmatch(name) or (is_named and (is_regular or distinct[0] > 1e9)):
        return True
    means = sums_by(instants, Y[is_known]) / sizes[:, None]
    return any(
        _wanders(series) or ((is_regular or is_named) and _is_autocorrelated(series))
        for series in means.T[:3]
    )


def _is_autocorrelated(series: Array) -> bool:
    """Whether neighbours are alike beyond what a smooth curve explains."""
    steps = np.arange(len(series))
    rest = series - np.polynomial.Legendre.fit(steps, series, 6)(steps)
    covariance = np.mean(rest[1:] * rest[:-1])
    return bool(covariance > max(series.var() / 50, 4 * rest.var() / np.sqrt(len(rest))))


def _spell_dates(distinct: Array) -> bool:
    """Such as 20240131."""
    if not 19000101 <= distinct[0] <= distinct[-1] <= 21001231:
        return False
    texts = [f"{number:.0f}" for number in distinct]
    return bool(pd.to_datetime(texts, format="%Y%m%d", errors="coerce").notna().all())


def _wanders(series: Array) -> bool:
    """Whether a series is rough at every scale, as a random walk is.

    Take second differences of the means of blocks. As the blocks double in length, their variance
    halves for noise, doubles for a random walk, and grows sixteenfold for a smooth curve.
    """
    totals = np.append(0, np.cumsum(series - series.mean()))
    lengths = 2 ** np.arange(max(1, int(np.log2(len(series) / 8))))
    variances = np.empty(len(lengths))
    for at, length in enumerate(lengths):
        means = (totals[length:] - totals[:-length]) / length
        bends = means[2 * length :] - 2 * means[length:-length] + means[: -2 * length]
        variances[at] = np.median(bends**2)  # so that a few steps count for nothing
    noise = np.mean(np.diff(series, 2) ** 2) / 2.2 / lengths  # a median of χ² is its mean / 2.2
    beyond_noise = (variances - noise)[variances > 3 * noise]
    is_exact = noise[0] < series.var() / len(series) / 10
    growth = beyond_noise[1:] / beyond_noise[:-1]
    return bool(len(growth) >= 2 and growth.max() < 6 and not is_exact)


def _alike_within(column: pd.Series, sample: Sample) -> float:
    """How alike the targets of rows with one value are. The column has the sample's rows."""
    labels, distinct = pd.factorize(column)
    is_known = labels >= 0
    if len(distinct) < _LEAST_GROUPS or is_known.sum() - len(distinct) < _LEAST_VALUES:
        return 0.0
    within, overall = _variances(labels[is_known], sample.Y[is_known])
    return float(1 - within.sum() / overall.sum()) if overall.any() else 0.0


def _variances(labels: Array, values: Array) -> tuple[Array, Array]:
    """Within groups and overall. One less their ratio is the intraclass correlation."""
    sizes = np.bincount(labels)
    deviations = values - (sums_by(labels, values) / sizes[:, None])[labels]
    return (deviations**2).sum(axis=0) / max(1, len(labels) - len(sizes)), values.var(axis=0)


def _as_groups(evidence: Evidence, key: Key, alike: float) -> tuple[Array, Sample, float] | None:
    """Each row's group, a sample of whole groups, and the share of features alike within them.

    A shop that has its own rate of sales is a fair feature. A group is more: its target hardly
    varies, or most features are its own, so that its rows are near copies of each other.
    """
    dataset, sample, column = evidence.dataset, evidence.sample, joined(evidence.frame, key)
    labels, distinct = pd.factorize(column.iloc[sample.rows])
    others = evidence.features(sample, key)[labels >= 0]
    within, overall = _variances(labels[labels >= 0], others)
    share_alike = float(np.mean(within < overall / 3)) if others.size else 0.0
    is_fixed = alike >= (0.75 if dataset.classes else STRONG)
    is_named, has_own_features = _is_named_as_group(key), share_alike >= 0.5
    if len(distinct) < _LEAST_VALUES and not is_named:
        # Most such columns are ordinary categories, so every sign is needed.
        if alike < STRONG or not has_own_features or len(distinct) <= len(dataset.classes):
            return None
    elif not has_own_features and (not is_fixed or len(key) > 1):
        return None

    groups, n_groups = group_codes(column), column.nunique()
    is_small = len(groups) <= _SMALL_GROUP * n_groups
    are_near_copies = share_alike >= 0.8 and (is_small or is_named or bool(within.min() > 1e-9))
    if not is_fixed and not ((alike >= 0.5 or are_near_copies) and looks_like_labels(column)):
        return None
    # A month lies on both sides of a fold in time as well, but for few of its rows.
    if _share_seen_in_training(dataset, groups) < (0.05 if has_own_features else 0.5):
        return None
    rows = evidence.rows
    rows = rows[places(groups[rows]) < max(_SMALL_GROUP, FOREST_ROWS // n_groups)]
    turns = np.random.default_rng(0).permutation(len(groups))[pd.factorize(groups[rows])[0]]
    rows = rows[np.sort(np.argsort(turns, kind="stable")[:FOREST_ROWS])]
    return groups, Sample.of(dataset, rows), share_alike


def _share_seen_in_training(dataset: Dataset, groups: Array) -> float:
    """Of the test rows, where --test or a time decides which those are."""
    if dataset.n_test:
        parts = (np.arange(dataset.n_rows) >= dataset.n_rows - dataset.n_test).astype(int)
    elif dataset.times is not None:
        parts = time_periods(dataset.times, FOLDS + 1)
    else:
        return 1.0
    first = pd.Series(parts).groupby(groups).transform("min").to_numpy()
    return float(np.sum(parts > first) / max(1, np.sum(parts > 0)))
