"""Ranks over many tables, whose scores cannot be averaged, and the tests of Demšar (2006).

Friedman's test asks whether the entrants differ at all. If so, two differ where their mean ranks
are further apart than Nemenyi's critical difference.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from boostbench.analysis.intervals import CONFIDENCE, Range, critical_value
from boostbench.analysis.leads import Race
from boostbench.analysis.verdict import ROUNDING
from boostbench.analysis.wording import in_words, sentence_case
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES


def has_collapsed(score: float, constant: float, higher_is_better: bool) -> bool:
    """Whether a model does no better than a prediction that ignores the features."""
    race = Race({"model": [score], "constant": [constant]}, higher_is_better)
    return not race.gap("model", "constant").ahead


def rank_scores(scores: Mapping[str, float | None], higher_is_better: bool) -> dict[str, float]:
    """From 1, on one table. Equals share their places, as those with no score share the last."""
    figures = {name: [score] for name, score in scores.items() if score is not None}
    size = min((abs(score) for (score,) in figures.values()), default=0)
    race = Race(figures, higher_is_better, resolution=ROUNDING * size)
    ranks = dict.fromkeys(scores, (len(figures) + 1 + len(scores)) / 2)
    for name in figures:
        gaps = [race.gap(name, other) for other in figures]
        ranks[name] = (len(figures) + 1 + sum(gap.beaten - gap.ahead for gap in gaps)) / 2
    return ranks


def rank_interval(ranks: Sequence[float], n_entrants: int) -> Range:
    """A t interval of the mean rank, over the tables.

    The spread is taken as if one more table had put the entrant first, and one more last. Without
    them, a few tables that happen to agree would give an interval of no width.
    """
    if len(ranks) < 2:
        return 1, n_entrants
    error = np.std([*ranks, 1, n_entrants], ddof=1) / math.sqrt(len(ranks))
    mean, margin = float(np.mean(ranks)), float(critical_value(len(ranks) - 1) * error)
    return max(mean - margin, 1), min(mean + margin, n_entrants)


class Friedman(NamedTuple):
    statistic: float  # χ², as Demšar gives it
    corrected: float  # for ties, as R and scipy give it
    p: float  # of the corrected one; for two entrants, exact


def friedman(ranks: ArrayLike) -> Friedman:
    """From ranks of shape (tables, entrants). Unlike scipy's, it takes two entrants too."""
    n, k = np.shape(ranks)
    centred = np.asarray(ranks) - (k + 1) / 2
    between, total = float((centred.sum(axis=0) ** 2).sum()), float((centred**2).sum())
    corrected = (k - 1) * between / total if total else 0.0
    p = special.chdtrc(k - 1, corrected)
    if k == 2:  # it is then the sign test, and χ² would give four wins of four 0.046, not 0.125
        fewer, more = sorted((centred < 0).sum(axis=0))
        p = min(2 * special.bdtr(fewer, fewer + more, 0.5), 1)
    return Friedman(12 * between / (n * k * (k + 1)), corrected, float(p))


def critical_difference(n_entrants: int, n_tables: int, confidence: float = CONFIDENCE) -> float:
    """Nemenyi's: the least gap in mean rank that counts, where all pairs are compared."""
    error = math.sqrt(n_entrants * (n_entrants + 1) / (6 * n_tables))
    return critical_value(math.inf, n_entrants, confidence) * error


@dataclass(frozen=True)
class Standings:
    """One contest's ranks: for each entrant, a rank on each of the same tables."""

    ranks: Mapping[str, Sequence[float]]

    @property
    def n_tables(self) -> int:
        return len(next(iter(self.ranks.values()), ()))

    @property
    def means(self) -> dict[str, float]:
        """The best first."""
        means = {name: float(np.mean(own)) for name, own in self.ranks.items()}
        return dict(sorted(means.items(), key=lambda each: each[1]))

    @property
    def can_be_tested(self) -> bool:
        return min(len(self.ranks), self.n_tables) > 1

    @property
    def friedman_p(self) -> float | None:
        return friedman(np.transpose([*self.ranks.values()])).p if self.can_be_tested else None

    @property
    def critical_difference(self) -> float | None:
        return critical_difference(len(self.ranks), self.n_tables) if self.can_be_tested else None

    @property
    def race(self) -> Race:
        """Unless Friedman's test finds a difference, no gap is a lead."""
        p, least_gap = self.friedman_p, self.critical_difference
        resolution = least_gap if least_gap and p is not None and p < 1 - CONFIDENCE else math.inf
        return Race({name: [mean] for name, mean in self.means.items()}, resolution=resolution)

    def interval(self, entrant: str) -> Range:
        return rank_interval(self.ranks[entrant], len(self.ranks))

    def wins(self, entrant: str, other: str) -> int:
        """The tables on which the first ranks above the second."""
        return int(np.less(self.ranks[entrant], self.ranks[other]).sum())

    def groups(self) -> list[list[str]]:
        """The longest runs of entrants that do not differ, which a diagram joins with a bar."""
        race, groups = self.race, list[list[str]]()
        names = race.ranked()
        for at, first in enumerate(names):
            run = [name for name in names[at:] if not race.gap(name, first).beaten]
            if len(run) > 1 and (not groups or run[-1] != groups[-1][-1]):
                groups.append(run)
        return groups

    def contenders(self, aside: Collection[str] = ()) -> list[str]:
        """The best first."""
        ranked = (name for name in self.race.ranked() if name not in aside)
        return [name for name in ranked if LIBRARIES[name].role == "contender"]

    def sentence(self, how: str, aside: Collection[str] = ()) -> str:
        """`how` names the contest, as in "after tuning". It says nothing of those set `aside`."""
        race, tables = self.race, counted(self.n_tables, "data set")
        contenders = self.contenders(aside)
        if not contenders:
            return f"No library could be ranked {how}."
        leader, *equals = (LIBRARIES[name].label for name in race.unbeaten(contenders)[0])
        start = sentence_case(how)
        if len(contenders) == 1:
            return f"{start}, {leader} had no other library to be ranked against, on {tables}."
        if next(name for name in race.ranked() if name not in aside) != contenders[0]:
            start += " and leaving the reference aside"
        rank = f"mean rank {self.means[contenders[0]]:.2f} among {len(self.ranks)} models"
        if race.resolution == math.inf:
            return (
                f"{start}, no order is clear from {tables}: {leader} comes first ({rank}), but "
                "that could be chance."
            )
        first = f"{start}, {leader} predicts best on average over {tables} ({rank})"
        if not equals:
            others = "the rest of them" if aside else "all the others"
            return f"{first}, and is clearly ahead of {others}."
        return f"{first}, but is not clearly ahead of {in_words(equals)}."
