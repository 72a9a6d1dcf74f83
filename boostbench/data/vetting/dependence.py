"""Rows that depend on each other, so that shuffled folds flatter every model.

A column is a candidate for --group or --time by its values. It is a doubt only if a small forest
does clearly better in shuffled folds than in the folds that this flag would give.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from boostbench.data.columns import as_numbers
from boostbench.data.dataset import Dataset
from boostbench.data.findings import Finding, flag
from boostbench.data.splits import FOLDS
from boostbench.data.vetting.features import (
    is_named_as_identifier,
    looks_like_labels,
    share_of_even_steps,
)
from boostbench.data.vetting.leaks import STRONG
from boostbench.data.vetting.sample import (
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
_LEAST_VALUES = 10
_LEAST_GAIN = 0.1  # the share of the squared error that shuffling takes away
_LEAST_Z = 3
_PERIODS = 6
_SMALL_GROUP = 20  # rows

_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datetime|timestamp|epoch|ts)($|[\W_]))|[a-z]Date$")
_TIME_NAME = re.compile(
    r"((event|unix)[\W_]?)?(time|day|week|month|period)([\W_]?(index|number|num|no))?|.+ed_at", re.I
)
_BIRTH_NAME = re.compile(r"birth|born|(^|[\W_])dob($|[\W_])", re.I)


@dataclass(frozen=True, eq=False)
class Evidence:
    """A data set, and what has been worked out about it so far."""

    dataset: Dataset
    frame: pd.DataFrame  # the same rows, with the columns that are no features too
    rows: Array  # those that are no copies, shuffled
    sample: Sample
    skills: Array  # of each feature alone

    def features(self, sample: Sample, candidate: str) -> Array:
        """The features but the candidate, and but those so strong that they would hide it."""
        is_other = np.array([column.name != candidate for column in self.dataset.columns])
        return sample.best_features(np.flatnonzero(is_other & (self.skills < STRONG)), self.skills)


def find_time(evidence: Evidence, names: Iterable[str], kept: Collection[str]) -> Finding | None:
    sample = evidence.sample
    columns = evidence.dataset.columns
    strong = {columns[index].name for index in np.flatnonzero(evidence.skills >= STRONG)}
    candidates = {}
    for name in names:
        column = evidence.frame[name]
        if column.dtype.kind in "iufM" and not _BIRTH_NAME.search(name):
            values = as_numbers(column.iloc[sample.rows])
            # A number that all but sorts the classes is for `leaks` to judge.
            is_leak = column.dtype.kind != "M" and name in strong and evidence.dataset.classes
            if not is_leak and _could_be_time(column, values, sample.Y):
                candidates[name] = ranks(values)[:FOREST_ROWS]
    by_trust = sorted(candidates, key=lambda name: (evidence.frame[name].dtype.kind != "M", name))
    sample = sample.head(FOREST_ROWS)

    # Times that run with one that the user kept are settled with it.
    settled = [candidates[name] for name in by_trust if name in kept]
    doubted = [
        name
        for name in by_trust
        if not any(abs(np.corrcoef(candidates[name], other)[0, 1]) > 0.9 for other in settled)
    ]
    for name in doubted[:_MOST_CANDIDATES]:
        times = candidates[name]
        others, folds = evidence.features(sample, name), list(_outward_folds(times))
        features = np.column_stack([others, times])
        shuffled = _errors(sample, features, grouped_folds(sample.groups))
        gain = _gain(sample, _errors(sample, features, folds), shuffled, sample.groups)
        # Beyond its training rows a time that means nothing still misleads a forest.
        if gain and _gain(sample, _errors(sample, others, folds), shuffled, sample.groups):
            return _about_time(evidence, evidence.frame[name], gain)
    return None


def _about_time(evidence: Evidence, column: pd.Series, gain: float) -> Finding:
    """A date decides the folds unasked, unless that would cost rows or part copies."""
    name, is_date = str(column.name), column.dtype.kind == "M"
    message = (
        "Rows that are close in it have similar targets, and shuffled folds would train on the "
        f"future: that hides {gain:.0%} of a small model’s squared error."
    )
    keep = f"{flag('keep', name)} if the model will never meet later ones."
    is_whole = column.notna().all() and column.nunique() > FOLDS
    if is_date and is_whole and evidence.dataset.groups is None:
        action = f"Each fold trains on earlier rows only, as with {flag('time', name)}. Give {keep}"
        return Finding("time_folds", name, message, action)
    drop = "" if is_date else f"{flag('drop', name)} if it only numbers the rows, "
    action = f"Give {flag('time', name)} to train on earlier rows only, {drop}or {keep}"
    return Finding("time", name, message, action)


def find_group(
    evidence: Evidence, names: Iterable[str], kept: Collection[str]
) -> tuple[Finding, Array] | None:
    """The doubt, and each row's group."""
    dataset, frame = evidence.dataset, evidence.frame
    alike = {name: _alike_within(frame[name], evidence.sample) for name in names}
    candidates = []
    for name in sorted(alike, key=lambda name: -alike[name])[: 10 * _MOST_CANDIDATES]:
        if alike[name] >= _LEAST_GAIN and (found := _as_groups(evidence, name, alike[name])):
            is_labels = looks_like_labels(frame[name])
            priority = (name in kept, is_named_as_identifier(name), is_labels, alike[name])
            candidates.append((priority, name, *found))

    features = [column.name for column in dataset.columns]
    for _, name, groups, sample, share_alike in sorted(candidates, reverse=True)[:_MOST_CANDIDATES]:
        X, labels = evidence.features(sample, name), groups[sample.rows]
        if name in features:
            X = np.column_stack([X, sample.X[:, features.index(name)]])
        elif not X.size:
            X = ranks(pd.factorize(labels)[0])[:, None]
        honest, shuffled = (_errors(sample, X, grouped_folds(by)) for by in (labels, sample.groups))
        if gain := _gain(sample, honest, shuffled, labels):
            if name in kept:
                return None
            could_drop = name in features and share_alike < 0.5
            finding = Finding(
                "group",
                name,
                f"Its {frame[name].nunique():,} values recur, each with its own target, and "
                f"shuffled folds would test on those they trained on: that hides {gain:.0%} of a "
                "small model’s squared error.",
                f"If the model will meet new ones, give {flag('group', name)}; "
                + (f"if it follows from the target, {flag('drop', name)}; " if could_drop else "")
                + f"if it will meet only these, {flag('keep', name)}.",
            )
            return finding, groups
    return None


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
    periods = np.where(times < 0, np.nan, np.floor(times * _PERIODS))
    for period in range(_PERIODS):
        yield periods < period if period >= _PERIODS / 2 else periods > period, periods == period
    yield times >= 0, times < 0


def _could_be_time(column: pd.Series, values: Array, Y: Array) -> bool:
    """A date; or numbers that are named as a time, step evenly, or carry a random walk."""
    name, is_known = str(column.name), np.isfinite(values)
    distinct, instants, sizes = np.unique(values[is_known], return_inverse=True, return_counts=True)
    if len(distinct) < _PERIODS or is_known.mean() < 0.5:
        return False
    if column.dtype.kind == "M" or _DATE_NAME.search(name) or _spell_dates(distinct):
        return True
    spread = (distinct / 2 - distinct[0] / 2) / (distinct[-1] / 2 - distinct[0] / 2)
    unevenness = np.abs(spread - (np.cumsum(sizes) - sizes / 2) / sizes.sum()).max()
    if len(distinct) < 2 * _LEAST_VALUES or unevenness > 0.15:
        return False
    if _TIME_NAME.fullmatch(name):
        return True
    if sizes.max() == 1 and share_of_even_steps(column) > 0.99:
        return True
    means = sums_by(instants, Y[is_known]) / sizes[:, None]
    return any(_wanders(series) for series in means.T[:3])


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
    """How alike the targets of rows with one value are."""
    labels, distinct = pd.factorize(column.iloc[sample.rows])
    is_known = labels >= 0
    if min(len(distinct), is_known.sum() - len(distinct)) < _LEAST_VALUES:
        return 0.0
    within, overall = _variances(labels[is_known], sample.Y[is_known])
    return float(1 - within.sum() / overall.sum()) if overall.any() else 0.0


def _variances(labels: Array, values: Array) -> tuple[Array, Array]:
    """Within groups and overall. One less their ratio is the intraclass correlation."""
    sizes = np.bincount(labels)
    deviations = values - (sums_by(labels, values) / sizes[:, None])[labels]
    return (deviations**2).sum(axis=0) / max(1, len(labels) - len(sizes)), values.var(axis=0)


def _as_groups(evidence: Evidence, name: str, alike: float) -> tuple[Array, Sample, float] | None:
    """Each row's group, a sample of whole groups, and the share of features alike within them.

    A shop that has its own rate of sales is a fair feature. A group is more: its target hardly
    varies, or most features are its own, so that its rows are near copies of each other.
    """
    dataset, column = evidence.dataset, evidence.frame[name]
    sample = evidence.sample
    labels = pd.factorize(column.iloc[sample.rows])[0]
    others = evidence.features(sample, name)[labels >= 0]
    within, overall = _variances(labels[labels >= 0], others)
    share_alike = float(np.mean(within < overall / 3)) if others.size else 0.0
    is_fixed = alike >= (0.75 if dataset.classes else STRONG)
    if not is_fixed and share_alike < 0.5:
        return None

    codes, distinct = pd.factorize(column)
    groups = np.where(codes < 0, len(distinct) + np.cumsum(codes < 0) - 1, codes)
    is_small = len(groups) <= _SMALL_GROUP * len(distinct)
    is_close = alike >= 0.5 or (is_small and share_alike >= 0.8)
    if not is_fixed and not (is_close and looks_like_labels(column)):
        return None
    rows = evidence.rows
    rows = rows[places(groups[rows]) < max(_SMALL_GROUP, FOREST_ROWS // len(distinct))]
    turns = np.random.default_rng(0).permutation(len(groups))[pd.factorize(groups[rows])[0]]
    rows = rows[np.sort(np.argsort(turns, kind="stable")[:FOREST_ROWS])]
    return groups, Sample.of(dataset, rows), share_alike
