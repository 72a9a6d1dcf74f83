"""The checks of a data set with its target, and the stop before any fit that some of them cause."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from boostbench.data.columns import as_numbers, group_codes, joined
from boostbench.data.dataset import Dataset
from boostbench.data.messages import BLOCKING, DataWarning, by_severity, counted, examples, flag
from boostbench.data.splits import Split
from boostbench.data.validation.dependence import Evidence, find_group, find_time
from boostbench.data.validation.features import codes_for_missing, describe_codes
from boostbench.data.validation.leaks import find_leaks, overall_scores, univariate_scores
from boostbench.data.validation.sample import Array, Sample, draw_rows, places, sums_by
from boostbench.errors import InputError, listed

_MOST_SPELT_OUT = 8
_RARE = 10  # rows of a class: with fewer, one of ten folds has none to score
_LEAST_ROWS = 20
_ROWS_A_CLASS = 200  # so that a large class does not decide alone whether the classes are in order
_RANKED = "Every library gets the values’ ranks, which keep their order."


def check_dataset(dataset: Dataset, splits: Sequence[Split]) -> list[DataWarning]:
    """All warnings, for a run that is about to fit. Blocking ones stop it, in one message."""
    found = by_severity(each for each in dataset.warnings if each.kind in BLOCKING)
    if not found:
        return all_warnings(dataset, splits)
    leaks = [each for each in found if each.kind == "leak"]
    unsaid = leaks[_MOST_SPELT_OUT:]
    said = [str(each) for each in found if each not in unsaid]
    if unsaid:
        said.insert(_MOST_SPELT_OUT, f"Likewise {listed(str(each.column) for each in unsaid)}.")
    if len(said) > 1:
        said = [f"({number}) {text}" for number, text in enumerate(said, start=1)]
    raise InputError(f"nothing was fitted, as the scores could mislead. {' '.join(said)}")


def all_warnings(dataset: Dataset, splits: Sequence[Split]) -> list[DataWarning]:
    """With those made on the way in."""
    return by_severity(
        [
            *dataset.warnings,
            *_rare_classes(dataset),
            *_unseen(dataset, splits),
            *beyond_float32(dataset),
        ]
    )


def _rare_classes(dataset: Dataset) -> Iterator[DataWarning]:
    if not dataset.classes:
        return
    sizes = np.bincount(dataset.y)
    rare = [code for code in np.argsort(sizes, kind="stable") if sizes[code] < _RARE]
    if rare:
        named = [f"{examples([dataset.classes[code]])} ({sizes[code]})" for code in rare[:5]]
        more = f" and {len(rare) - 5:,} more" if len(rare) > 5 else ""
        yield DataWarning(
            "rare_class",
            dataset.target,
            f"Classes of under {_RARE} rows: {', '.join(named)}{more}.",
            "Kept. A fold that never saw a class gives it no chance, in every library alike.",
        )


def _unseen(dataset: Dataset, splits: Sequence[Split]) -> Iterator[DataWarning]:
    """Values that some split first meets in its test rows."""
    for index, column in enumerate(dataset.columns):
        values = dataset.X[:, index]
        is_missing = np.isnan(values)
        if is_missing.any() and any(
            is_missing[split.test].any() and not is_missing[split.train].any() for split in splits
        ):
            yield DataWarning(
                "unseen_missing",
                column.name,
                "It has missing values in a test set, but none in the matching training set.",
                "Kept. Each library guesses in its own way which branch such a row takes.",
            )
        if column.levels is not None:
            codes = np.where(is_missing, len(column.levels), values).astype(np.intp)
            is_new = np.zeros(dataset.n_rows, bool)
            for split in splits:
                is_known = np.bincount(codes[split.train], minlength=len(column.levels) + 1) > 0
                is_new[split.test] |= ~is_known[codes[split.test]]
            if n_new := int((is_new & ~is_missing).sum()):
                message = f"In {counted(n_new, 'test row')} it has a category unseen in training."
                action = "Given to every library as missing."
                yield DataWarning("unseen_level", column.name, message, action)


def target_warnings(
    dataset: Dataset,
    frame: pd.DataFrame,
    rows: Array,
    times: Sequence[str],
    taken: Collection[str],
    kept: Collection[str],
    task: str | None,
) -> list[DataWarning]:
    """`rows` are those that are no copies, shuffled.

    `times` names the possible times, and `taken` the columns that have a role.
    """
    sample = Sample.of(dataset, draw_rows(dataset, rows))
    found = list(_about_target(dataset, frame[dataset.target], sample, kept, task))
    if len(rows) < _LEAST_ROWS or not sample.Y.var(axis=0).any():
        return found

    scores = univariate_scores(dataset, sample)
    evidence = Evidence(dataset, frame, rows, sample, overall_scores(sample, scores))
    taken = set(taken)
    is_shuffled = not dataset.n_test and dataset.times is None
    if is_shuffled and (time := find_time(evidence, times, kept)):
        found.append(time[0])
        taken.update(time[1])
        if time[0].kind == "time_folds":
            evidence = replace(
                evidence, dataset=replace(dataset, times=as_numbers(frame[time[1][0]]))
            )
    # A column that --drop names counts too: a patient's other features give the patient away.
    if group := find_group(evidence, [name for name in frame if name not in taken], kept):
        found.append(group[0])
        taken.update(group[1])
        sample = replace(sample, groups=group_codes(joined(frame, group[1]))[sample.rows])
        scores = univariate_scores(dataset, sample)
    return [*found, *find_leaks(dataset, sample, scores, {*taken, *kept})]


def _about_target(
    dataset: Dataset, values: pd.Series, sample: Sample, kept: Collection[str], task: str | None
) -> Iterator[DataWarning]:
    name = dataset.target
    if dataset.classes and (task or len(dataset.classes) == 2 or values.dtype.kind not in "iuf"):
        return
    values = values if dataset.classes or "exposure" in dataset.roles else pd.Series(dataset.y)
    codes = {} if name in kept else codes_for_missing(values)
    if codes:
        message, flags = describe_codes(codes)
        action = f"If that means missing, give {flags}; if it is a number, {flag('keep', name)}."
        yield DataWarning("sentinel_target", name, message, action)
    if not dataset.classes:
        return

    is_ordinary = ~np.isin(as_numbers(values), list(codes))
    message = f"It has only {len(np.unique(dataset.y[is_ordinary]))} distinct values, all integers"
    if reason := _why_regression(dataset.y, is_ordinary, sample):
        action = "Give --task regression if they are quantities, or --task classification if not."
        yield DataWarning("ordered_target", name, f"{message}, but {reason}.", action)
    else:
        action = "Read as classes; --task regression reads them as numbers."
        yield DataWarning("task", name, f"{message}.", action)


def _why_regression(y: Array, is_ordinary: Array, sample: Sample) -> str | None:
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


def beyond_float32(dataset: Dataset) -> Iterator[DataWarning]:
    for column, values in zip(dataset.columns, dataset.X.T, strict=True):
        if column.is_ranked and np.isinf(values).any():
            yield DataWarning("infinite", column.name, "It holds infinities.", _RANKED)
        elif column.is_ranked:
            message = "Its values are too large, or too close together, for some libraries."
            yield DataWarning("precision", column.name, message, _RANKED)
    if (scale := dataset.target_scale) and "exposure" not in dataset.roles:
        steps = [f"subtracting {scale.shift:.17g}"] * bool(scale.shift)
        steps += [f"dividing by {scale.unit:.3g}"] * (scale.unit != 1)
        yield DataWarning(
            "precision",
            dataset.target,
            "Its offset or its scale would cost some libraries precision.",
            f"Every library gets it after {' and '.join(steps)}. "
            "Scores are in the data set’s own units.",
        )
