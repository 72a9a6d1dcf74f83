"""Which parameters mattered: how much of the order of the candidates each one explains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from boostbench.analysis.intervals import CONFIDENCE
from boostbench.tuning.search import Candidate

LEAST_CANDIDATES = 10
_NEARLY_ALL = 1 - 1e-4  # a larger share counts as the whole


@dataclass(frozen=True)
class Importance:
    name: str
    share: float  # 0, and so is the interval's lower end, unless the effect is beyond chance
    interval: tuple[float, float]


def importances(candidates: Sequence[Candidate], *, has_learnt: bool = True) -> list[Importance]:
    """Largest first. Empty if there are too few candidates, or all scored alike.

    An analysis of variance of the candidates' ranks, which keep one disastrous candidate from
    deciding it. Parameters enter one by one, for as long as one passes an F test with Bonferroni's
    correction. A share is what a parameter explains beyond the others that entered.

    Where nothing was learnt, the order is one of luck on these folds, and no parameter is credited.
    """
    scored = [each for each in candidates if each.score is not None]
    if len(scored) < LEAST_CANDIDATES or len({each.score for each in scored}) == 1:
        return []
    columns = {name: [each.params[name] for each in scored] for name in scored[0].params}
    terms = {name: _terms(values) for name, values in columns.items() if _varies(values)}
    ranks = stats.rankdata([each.score for each in scored])
    level = (1 - CONFIDENCE) / 2 / len(terms)  # for each end of each interval

    entered: list[str] = []
    while True:
        tests = {
            name: _FTest.of(ranks, own, [terms[other] for other in entered if other != name])
            for name, own in terms.items()
        }
        passing = [name for name in terms if name not in entered and tests[name].p_value < level]
        if not passing:
            break
        entered.append(min(passing, key=lambda name: tests[name].p_value))
    found = [Importance(name, *test.share(level)) for name, test in tests.items()]
    if not has_learnt:
        found = [Importance(each.name, 0, (0, each.interval[1])) for each in found]
    return sorted(found, key=lambda each: (-each.share, -each.interval[1]))


@dataclass(frozen=True)
class _FTest:
    """Of one parameter, given others."""

    unexplained: float  # the share of the variance that the others leave
    explained: float  # the share of that which this parameter removes
    df: int
    residual_df: int

    @classmethod
    def of(cls, ranks: np.ndarray, own: np.ndarray, others: Sequence[np.ndarray]) -> "_FTest":
        def fit(terms: Sequence[np.ndarray]) -> tuple[float, int]:
            design = np.column_stack([np.ones(len(ranks)), *terms])
            coefficients, _, n_terms, _ = np.linalg.lstsq(design, ranks)
            return float(np.var(ranks - design @ coefficients) / np.var(ranks)), int(n_terms)

        (before, n_before), (after, n_after) = fit(others), fit([*others, own])
        explained = np.clip(1 - after / before, 0, _NEARLY_ALL) if before > 1 - _NEARLY_ALL else 0
        return cls(before, float(explained), n_after - n_before, len(ranks) - n_after)

    @property
    def p_value(self) -> float:
        return self._chance_of_as_much(0) if self.df and self.residual_df else 1

    def share(self, level: float) -> tuple[float, tuple[float, float]]:
        """The estimate and its interval, whose lower end is above 0 just if the test passes."""
        if not (self.df and self.residual_df):  # these candidates cannot tell it from the others
            return 0, (0, self.unexplained)
        low, high = self._true_share_at(level), self._true_share_at(1 - level)
        estimate = self._true_share_at(0.5) if low else 0
        return estimate * self.unexplained, (low * self.unexplained, high * self.unexplained)

    def _chance_of_as_much(self, true_share: float) -> float:
        ratio = self.explained / (1 - self.explained) * self.residual_df / self.df
        noncentrality = true_share / (1 - true_share) * (self.df + self.residual_df + 1)
        of_less = special.ncfdtr(self.df, self.residual_df, noncentrality, ratio)
        return 1 - float(np.nan_to_num(of_less))  # NaN where it underflows

    def _true_share_at(self, chance: float) -> float:
        if self._chance_of_as_much(0) >= chance:
            return 0
        if self._chance_of_as_much(_NEARLY_ALL) <= chance:
            return 1
        return optimize.brentq(lambda at: self._chance_of_as_much(at) - chance, 0, _NEARLY_ALL)


def _varies(values: Sequence[object]) -> bool:
    return len(set(map(repr, values))) > 1


def _terms(values: Sequence[object]) -> np.ndarray:
    """A parabola in a number's rank, since its best value may lie inside its range; else levels."""
    if all(isinstance(value, int | float) for value in values):
        return np.vander(stats.rankdata(values) / len(values), 3)[:, :2]
    codes = np.unique(list(map(repr, values)), return_inverse=True)[1]
    return np.eye(codes.max() + 1)[codes]
