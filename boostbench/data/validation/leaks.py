"""Leaks: columns that predict the target nearly perfectly, where all the others together do not.

A score is 0 for a guess and 1 for a perfect prediction: 2 × AUC − 1 for a class, and in regression
the R² of the ranks, so that a few large values decide nothing.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from boostbench.data.dataset import Dataset
from boostbench.data.messages import DataWarning, flag
from boostbench.data.validation.sample import (
    SAMPLE_ROWS,
    Array,
    Sample,
    bins_of,
    grouped_folds,
    ranks,
    shuffle_rows,
    sums_by,
)

STRONG = 0.95
_PERFECT = 0.995  # for one class of several, since the outermost are often easy to tell
_LEAST_SHARE = 0.05  # of rows, for such a class or for a column's missing values to count
_LEAST_POSITIVES = 5
_MOST_MARKS = 20  # each costs a forest
_LEAST_MARKED = 30  # rows, inside a class and outside it
_WIDE_GAP = 0.35  # of score, between a strong column and all the others together
_LEAST_GAP = 0.03  # with less, the others do nearly as well
_LEAST_PAIRS, _ORDERED_PAIRS = 50, 0.99
_LEAST_AUC_GAP = 0.05
_ERROR_RATIO = 15


def univariate_scores(dataset: Dataset, sample: Sample) -> Array:
    """(columns, outputs): how well each column predicts by itself.

    The means of its bins are scored on other rows than they were learnt on, so that a column of
    many levels earns nothing by memorising.
    """
    Y, folds = sample.Y, list(grouped_folds(sample.groups))
    Y = Y[:, 1:] if len(dataset.classes) == 2 else Y
    fold_of = np.argmax([test for _, test in folds], axis=0)
    scores = np.empty((sample.X.shape[1], Y.shape[1]))
    for index, ranked in enumerate(sample.X.T):
        cells = bins_of(ranked, sample.is_categorical[index]) * len(folds) + fold_of
        sizes, sums = np.bincount(cells)[:, None], sums_by(cells, Y)
        bins = np.arange(len(sizes)) // len(folds)
        other_sizes, other_sums = (sums_by(bins, each)[bins] - each for each in (sizes, sums))
        means = (other_sums + Y.mean(axis=0) / 10) / (other_sizes + 1 / 10)
        if dataset.classes:
            scores[index] = _auc_scores(means, sums, sizes - sums)
        else:
            scores[index] = _r2(means[cells], Y)
        if not sample.is_categorical[index] and np.ptp(ranked) > 0:
            scores[index] = np.maximum(scores[index], _scores_of_order(dataset, ranked, Y))
    return np.repeat(scores, sample.Y.shape[1] // Y.shape[1], axis=1)


def find_leaks(
    dataset: Dataset, sample: Sample, scores: Array, settled: Collection[str]
) -> Iterator[DataWarning]:
    """`settled` names the columns that the user or another warning has accounted for."""
    names = [column.name for column in dataset.columns]
    is_open = np.array([name not in settled for name in names])
    overall = overall_scores(sample, scores)
    reported = np.zeros(len(names), bool)
    for part, alone, what in _possible_leaks(dataset, sample, scores):
        is_suspect = is_open & (alone >= STRONG)
        others = np.flatnonzero(~is_suspect)
        if not len(others) or not (is_suspect & ~reported).any():
            continue
        features, Y = part.best_features(others, overall), part.Y
        predictions = part.out_of_fold(features, grouped_folds(part.groups))
        is_regression = not np.isin(Y, (0, 1)).all()
        together = max(0, _r2(predictions, Y) if is_regression else _mean_auc_score(predictions, Y))
        for index in np.flatnonzero(is_suspect & ~reported).tolist():
            name, own = names[index], alone[index]
            restates = _restates_target(dataset, sample, index)
            if restates or _is_far_ahead(own, together, Y, is_regression):
                reported[index] = True
                is_cause = is_regression and own < 0.99 and _others_add_to(part, index, features)
                is_leak = restates or (own - together >= _LEAST_GAP and not is_cause)
                yield DataWarning(
                    "leak" if is_leak else "strong",
                    name,
                    f"It predicts {what} by itself, with an {_figure(own, is_regression)}; the "
                    f"other columns together reach an {_figure(together, is_regression)}.",
                    _settle(name),
                )


def ranking_leaks(dataset: Dataset, settled: Collection[str | None]) -> Iterator[DataWarning]:
    """Columns that give away the order within each query, though not the grade across queries."""
    assert dataset.queries is not None
    order = np.lexsort((shuffle_rows(dataset), dataset.y, dataset.queries))
    queries, grades = dataset.queries[order], dataset.y[order]
    starts = np.searchsorted(queries, queries)
    keys = queries * (grades.max() + 1) + grades
    n_worse = np.searchsorted(keys, keys) - starts
    if len(better := np.flatnonzero(n_worse)) < _LEAST_PAIRS:
        return
    rng = np.random.default_rng(0)
    better = rng.choice(better, SAMPLE_ROWS)
    worse = starts[better] + rng.integers(n_worse[better])
    for column, values in zip(dataset.columns, dataset.X.T, strict=True):
        first, second = values[order[better]], values[order[worse]]
        share = max(np.mean(first > second), np.mean(first < second))
        if share >= _ORDERED_PAIRS and column.name not in settled:
            yield DataWarning(
                "leak",
                column.name,
                f"Within a query, it puts {share:.1%} of the pairs of rows in their right order.",
                _settle(column.name),
            )


def _settle(name: str) -> str:
    return (
        f"If it is not known when the prediction is made, give {flag('drop', name)}; "
        f"if it is, {flag('keep', name)}."
    )


def overall_scores(sample: Sample, scores: Array) -> Array:
    """(columns,): each class counts by its size."""
    return np.asarray(np.average(scores, axis=1, weights=sample.Y.sum(axis=0)))


def _possible_leaks(
    dataset: Dataset, sample: Sample, scores: Array
) -> Iterator[tuple[Sample, Array, str]]:
    """What a column may give away: a sample with it as Y, each column's score at it, its name."""
    yield sample, overall_scores(sample, scores), "the target"
    if dataset.classes:
        yield from _marked_classes(dataset, sample)
    if len(dataset.classes) > 2:
        for is_member, alone in zip(sample.Y.T, scores.T, strict=True):
            if is_member.mean() >= _LEAST_SHARE:
                name = dataset.classes[dataset.y[sample.rows[is_member.argmax()]]]
                part = replace(sample, Y=is_member[:, None])
                yield part, alone * (alone >= _PERFECT), f"the class {name!r}"
    elif not dataset.classes:
        y, is_missing = sample.Y[:, 0], sample.X < 0
        alone = np.zeros(len(scores))
        for index in np.flatnonzero(abs(is_missing.mean(axis=0) - 0.5) <= 0.5 - _LEAST_SHARE):
            alone[index] = abs(_mean_auc_score(sample.Y, is_missing[:, [index]]))
        if alone.max() >= _PERFECT:
            marked = is_missing[:, alone.argmax()]
            end = "highest" if y[marked].mean() > y.mean() else "lowest"
            what = f"the {end} targets, where it is missing,"
            yield replace(sample, Y=marked[:, None] * 1.0), alone * (alone >= _PERFECT), what


def _marked_classes(dataset: Dataset, sample: Sample) -> Iterator[tuple[Sample, Array, str]]:
    """Columns that are filled, or empty, in much of one class and in no other rows."""
    is_missing = sample.X < 0
    # A default such as 0 may stand for empty. But so may a class's fair precondition look.
    is_set = np.median(sample.X, axis=0) != sample.X
    marks = [(~is_missing, 0.25, "filled"), (is_missing, 0.25, "missing"), (is_set, 0.7, "set")]
    sizes = sample.Y.sum(axis=0)[:, None]
    n_outside = len(sample.Y) - sizes
    for is_marked, least_share, how in marks:
        inside = np.array([is_marked[is_member > 0].sum(axis=0) for is_member in sample.Y.T])
        outside, n_fewer = is_marked.sum(axis=0) - inside, np.minimum(inside, n_outside)
        is_pure = (n_fewer >= _LEAST_MARKED) & (outside <= n_fewer / 100)
        is_pure &= inside >= least_share * sizes
        for label, index in np.argwhere(is_pure)[:_MOST_MARKS]:
            is_member = sample.Y[:, [label]]
            name = dataset.classes[dataset.y[sample.rows[is_member.argmax()]]]
            part = replace(sample, Y=is_member).take(is_marked[:, index] | (is_member[:, 0] == 0))
            alone = is_pure[label] * (1 - outside[label] / n_outside[label])
            yield part, alone, f"the class {name!r}, where it is {how},"


def _others_add_to(sample: Sample, index: int, others: Array) -> bool:
    """Whether they predict what a column leaves, as beside a house's area.

    A leak is made from the target, so it already holds all that they know.
    """
    bins = bins_of(sample.X[:, index], sample.is_categorical[index])
    rest = sample.Y - (sums_by(bins, sample.Y) / np.maximum(np.bincount(bins), 1)[:, None])[bins]
    predictions = replace(sample, Y=rest).out_of_fold(others, grouped_folds(sample.groups))
    least = max(0.3, 4 / np.sqrt(len(rest)))
    return bool(np.mean(predictions * rest) > least * predictions.std() * rest.std())


def _is_far_ahead(alone: float, together: float, Y: Array, is_regression: bool) -> bool:
    """In score, or in the error that is left. A small table must show more."""
    gap = alone - together
    if gap >= _WIDE_GAP + 4 / np.sqrt(len(Y)):
        return True
    if 1 - together < _ERROR_RATIO * (1 - alone + 1 / min(len(Y), 2000)):
        return False
    n_rarer = np.minimum(Y.sum(axis=0), len(Y) - Y.sum(axis=0)).max()
    return is_regression or bool(gap >= _LEAST_AUC_GAP + np.sqrt((1 - together) / n_rarer))


def _restates_target(dataset: Dataset, sample: Sample, index: int) -> bool:
    """Whether the column is the target under other labels or in other units."""
    ranked, y = sample.X[:, index], dataset.y[sample.rows]
    if not dataset.classes:
        return bool(np.corrcoef(ranked, sample.Y[:, 0])[0, 1] ** 2 > 1 - 1e-6)
    n_pairs = np.unique(np.column_stack([ranked, y]), axis=0).shape[0]
    return bool(n_pairs == len(np.unique(ranked)) == len(np.unique(y)))


def _scores_of_order(dataset: Dataset, ranked: Array, Y: Array) -> Array:
    """Whichever way round is better. The order is finer than any bins."""
    ranked = ranks(ranked) if ranked.min() < 0 else ranked
    if not dataset.classes:
        return np.corrcoef(ranked, Y[:, 0])[0, 1:] ** 2
    positives = Y.sum(axis=0)
    negatives = len(Y) - positives
    # The difference between the mean ranks of the two sides is the AUC less a half.
    difference = (ranked - 0.5) @ Y * (1 / positives + 1 / negatives)
    return np.where(np.minimum(positives, negatives) < _LEAST_POSITIVES, 0, 2 * abs(difference))


def _auc_scores(predictions: Array, positives: Array, negatives: Array) -> Array:
    """For each column of predictions. A row stands for so many positives and negatives."""
    scores = np.zeros(predictions.shape[1])
    for output, prediction in enumerate(predictions.T):
        level = np.unique(prediction, return_inverse=True)[1]
        hits, misses = (np.bincount(level, each[:, output]) for each in (positives, negatives))
        if min(hits.sum(), misses.sum()) >= _LEAST_POSITIVES:
            wins = hits @ (misses.cumsum() - misses / 2)
            scores[output] = 2 * wins / (hits.sum() * misses.sum()) - 1
    return scores


def _mean_auc_score(predictions: Array, Y: Array) -> float:
    return float(np.average(_auc_scores(predictions, Y, 1 - Y), weights=Y.sum(axis=0)))


def _r2(predictions: Array, Y: Array) -> float:
    return float(1 - np.mean((predictions - Y) ** 2) / Y.var())


def _figure(score: float, is_regression: bool) -> str:
    return f"R² of {score:.3f} on ranks" if is_regression else f"AUC of {(1 + score) / 2:.3f}"
