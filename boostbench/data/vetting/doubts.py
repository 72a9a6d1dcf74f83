"""Doubts: what could make every score wrong, where only the user knows whether it does."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from boostbench.data.columns import as_numbers, group_codes, joined
from boostbench.data.dataset import Dataset
from boostbench.data.findings import Finding, flag
from boostbench.data.vetting.dependence import Evidence, find_group, find_time
from boostbench.data.vetting.features import codes_for_missing, describe_codes
from boostbench.data.vetting.leaks import find_leaks, overall_skills, skills_alone
from boostbench.data.vetting.sample import Array, Sample, draw_rows, places, sums_by

_LEAST_ROWS = 20
_ROWS_A_CLASS = 200  # so that a large class does not decide alone whether the classes are in order


def find_doubts(
    dataset: Dataset,
    frame: pd.DataFrame,
    rows: Array,
    times: Sequence[str],
    taken: Collection[str],
    kept: Collection[str],
    task: str | None,
) -> list[Finding]:
    """`rows` are those that are no copies, shuffled.

    `times` names the possible times, and `taken` the columns that have a role.
    """
    sample = Sample.of(dataset, draw_rows(dataset, rows))
    doubts = list(_about_target(dataset, frame[dataset.target], sample, kept, task))
    if len(rows) < _LEAST_ROWS or not sample.Y.var(axis=0).any():
        return doubts

    skills = skills_alone(dataset, sample)
    evidence = Evidence(dataset, frame, rows, sample, overall_skills(sample, skills))
    taken = set(taken)
    is_shuffled = not dataset.n_test and dataset.times is None
    if is_shuffled and (time := find_time(evidence, times, kept)):
        doubts.append(time[0])
        taken.update(time[1])
        if time[0].kind == "time_folds":
            evidence = replace(
                evidence, dataset=replace(dataset, times=as_numbers(frame[time[1][0]]))
            )
    # A column that --drop names counts too: a patient's other features give the patient away.
    if group := find_group(evidence, [name for name in frame if name not in taken], kept):
        doubts.append(group[0])
        taken.update(group[1])
        sample = replace(sample, groups=group_codes(joined(frame, group[1]))[sample.rows])
        skills = skills_alone(dataset, sample)
    return [*doubts, *find_leaks(dataset, sample, skills, {*taken, *kept})]


def _about_target(
    dataset: Dataset, values: pd.Series, sample: Sample, kept: Collection[str], task: str | None
) -> Iterator[Finding]:
    name = dataset.target
    if dataset.classes and (task or len(dataset.classes) == 2 or values.dtype.kind not in "iuf"):
        return
    values = values if dataset.classes else pd.Series(dataset.y)
    codes = {} if name in kept else codes_for_missing(values)
    if codes:
        message, flags = describe_codes(codes)
        action = f"If that means missing, give {flags}; if it is a number, {flag('keep', name)}."
        yield Finding("sentinel_target", name, message, action)
    if not dataset.classes:
        return

    is_ordinary = ~np.isin(as_numbers(values), list(codes))
    message = f"It holds only {len(np.unique(dataset.y[is_ordinary]))} whole numbers"
    if reason := _why_amounts(dataset.y, is_ordinary, sample):
        action = "Give --task regression if they are amounts, or --task classification if not."
        yield Finding("ordered_target", name, f"{message}, but {reason}.", action)
    else:
        action = "Read as classes; --task regression reads them as amounts."
        yield Finding("task", name, f"{message}.", action)


def _why_amounts(y: Array, is_ordinary: Array, sample: Sample) -> str | None:
    """Labels come in no order, but counts and ratings do. Three values are in order too often."""
    sizes = np.unique(y[is_ordinary], return_counts=True)[1]
    if len(sizes) < 4:
        return None
    is_taken = is_ordinary[sample.rows] & (places(y[sample.rows]) < _ROWS_A_CLASS)
    in_order = _share_in_order(y[sample.rows][is_taken], sample.X[is_taken])
    if _has_one_peak_and_a_tail(sizes) and (in_order is None or in_order > 0.6):
        return "they thin out from one peak, as counts and ratings do"
    if len(sizes) > 4 and in_order is not None and in_order > 0.85:
        return "the features rise and fall with them, as with counts and ratings"
    return None


def _has_one_peak_and_a_tail(sizes: Array) -> bool:
    # The square root of a count has a standard deviation of about a half.
    roots, peak = np.sqrt(sizes), sizes.argmax()
    rises = [side - np.minimum.accumulate(side) for side in (roots[peak:], roots[peak::-1])]
    tail = min(roots[0], roots[-1])
    return bool(np.concatenate(rises).max() < 2 and roots[peak] > max(2 * tail, tail + 3))


def _share_in_order(y: Array, X: Array) -> float | None:
    """How much of the difference between the classes' mean features is a trend along the labels.

    None if they do not clearly differ.
    """
    _, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    X = X[:, X.std(axis=0) > 0]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    # Without a signal, each sum of squares is a χ² with so many degrees of freedom.
    between = (sums_by(labels, X) ** 2 / sizes[:, None]).sum(axis=0) if X.size else np.zeros(0)
    freedom = len(sizes) - 1
    differs = between > freedom + 6 * np.sqrt(2 * freedom)
    if not differs.any():
        return None
    trend = ((labels - labels.mean()) @ X[:, differs]) ** 2 / (len(y) * labels.var())
    return float((trend - 1).sum() / (between[differs] - freedom).sum())
