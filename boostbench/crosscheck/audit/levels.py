"""The search at one level of a symmetric tree: each split, scored over all of its leaves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from boostbench.crosscheck.audit.histogram import sums_by_cell
from boostbench.crosscheck.audit.ordered import Segment
from boostbench.crosscheck.audit.problem import GRADIENTS, MASS, SIZE, Problem
from boostbench.crosscheck.audit.rules import divide
from boostbench.crosscheck.audit.table import MISSING
from reference_impl.arrays import Flags, Floats, Integers


@dataclass(frozen=True, kw_only=True)
class LevelSearch:
    """All of a level's candidates. Each sends left one category, or the bins up to `last_bin`."""

    feature: Integers
    last_bin: Integers
    missing_left: Flags
    score: Floats
    unsplit_score: float

    def goes_left(self, problem: Problem, candidate: int) -> Flags:
        """A candidate, applied to every row of the table."""
        feature, last = self.feature[candidate], self.last_bin[candidate]
        bins = problem.table.bins[feature]
        left = bins == last if problem.table.is_categorical[feature] else bins <= last
        return np.where(bins == MISSING, self.missing_left[candidate], left)


def search_level(
    problem: Problem, segments: list[Segment] | None, leaf_of: Integers
) -> LevelSearch:
    """Score every split of the leaves that `leaf_of` puts the table's rows in."""
    leaf_of = np.unique(leaf_of, return_inverse=True)[1]
    parts = []
    for features, missing_left in _groups(problem):
        offered = _offered(problem, features, missing_left)
        scores = _scores(problem, segments, leaf_of, features, missing_left, offered.shape[1])
        at, last_bin = np.nonzero(offered)
        parts.append((features[at], last_bin, np.full(len(at), missing_left), scores[at, last_bin]))
    feature, last_bin, missing_sides, score = map(np.concatenate, zip(*parts, strict=True))
    return LevelSearch(
        feature=feature,
        last_bin=last_bin,
        missing_left=missing_sides,
        score=score,
        unsplit_score=float(scores[0, -1]),
    )


def stays_whole(problem: Problem, left: Floats, total: Floats) -> Flags:
    """Whether leaves sit a split out, as it would make too small a child. Sums come first."""
    given = problem.rules.given
    if problem.rules.convention.leaf_counts == "parent_only":
        return np.zeros(left.shape[1:], dtype=bool)
    smaller = np.minimum(left, total - left)
    is_small = (smaller[SIZE] < given.min_samples_leaf) | (smaller[MASS] < given.min_child_weight)
    return is_small | (total[SIZE] < given.min_samples_split)


def _groups(problem: Problem) -> Iterator[tuple[Integers, bool]]:
    """Features of one kind and about one width, with a side for their missing values."""
    table, features = problem.table, problem.features
    widths = np.array([len(table.edges[feature]).bit_length() // 2 for feature in features])
    kinds = 2 * widths + table.is_categorical[features]
    rule = problem.rules.convention.missing_values
    for kind in np.unique(kinds):
        group = features[kinds == kind]
        yield group, rule == "lowest" and not table.is_categorical[group[0]]
        if rule == "learned" and table.has_missing[group].any():
            yield group[table.has_missing[group]], True


def _offered(problem: Problem, features: Integers, missing_left: bool) -> Flags:
    """Which last bins part the table's values. A spare one at the end never does."""
    table = problem.table
    n_bins = np.array([len(table.edges[feature]) for feature in features])[:, None]
    has_missing, last_bin = table.has_missing[features, None], np.arange(n_bins.max() + 3)
    if table.is_categorical[features[0]]:
        return (last_bin <= n_bins) & ((last_bin != MISSING) | missing_left)
    alone = last_bin == (MISSING if missing_left else n_bins + 1)
    return ((last_bin != MISSING) & (last_bin <= n_bins)) | (alone & has_missing)


def _scores(
    problem: Problem,
    segments: list[Segment] | None,
    leaf_of: Integers,
    features: Integers,
    missing_left: bool,
    width: int,
) -> Floats:
    """The level's score for each feature and last bin."""

    def sides_of(part: Problem) -> tuple[Floats, Floats]:
        """Sums that go left, and all sums, by leaf, feature and last bin."""
        shape = (int(leaf_of.max()) + 1, len(features), width)
        owner = leaf_of[part.rows] * len(features) + np.arange(len(features))[:, None]
        cells = owner * width + part.table.bins[features[:, None], part.rows]
        sums = sums_by_cell(cells, part.terms[:, part.rows], shape)
        missing = sums[..., [MISSING]]
        sums[..., MISSING] = 0
        left = np.cumsum(sums, axis=3)
        total = left[..., -1:] + missing
        if part.table.is_categorical[features[0]]:
            left = sums
        return left + missing if missing_left else left, total

    left, total = sides_of(problem)
    takes_split = ~stays_whole(problem, left, total)
    takes_split[..., -1] = False
    fit, length = np.zeros((2, len(features), width))
    for segment in segments or [Segment(problem, problem)]:
        rules = segment.body.rules
        body, body_total = sides_of(segment.body) if segments else (left, total)
        tail, tail_total = sides_of(segment.tail) if segments else (left, total)
        body = body * takes_split
        tail = tail * takes_split if segments else body
        for fitted, judged in (body, tail), (body_total - body, tail_total - tail):
            step = rules.step(fitted[GRADIENTS], fitted[MASS])
            if segments:
                fit -= (step * judged[GRADIENTS]).sum(axis=(0, 1))
            else:
                fit += rules.score(fitted[GRADIENTS], fitted[MASS]).sum(axis=(0, 1))
            length += (step**2 * judged[MASS]).sum(axis=(0, 1))
    is_cosine = problem.rules.split_score == "cosine"
    return divide(fit, np.sqrt(np.maximum(length, 0))) if is_cosine else fit
