"""The rule of `check`: whether the head is worse than the base by more than a limit.

A measure passes if its interval stays within the limit. It has regressed if its estimate is beyond
the limit (size) and its interval leaves out no change (significance). It is settled, and needs no
more repeats, once the whole interval lies on one side of the limit.
"""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from boostbench.analysis.cells import LEAST_MIB
from boostbench.analysis.intervals import (
    CONFIDENCE,
    Estimate,
    Range,
    corrected_estimate,
    sequential_mean,
    sequential_median,
)

Status = Literal["pass", "regressed", "inconclusive"]

MEASURES = ("fit_seconds", "predict_seconds", "fit_memory_mib", "score")
GPU_MEMORY = "fit_gpu_memory_mib"  # one more, where both sides train on a GPU
# An allocator takes memory by the MiB, so on a small table a share of it says nothing.
LEAST_RISE_MIB = 2
_READING_MIB = 1  # two readings of one fit's memory are closer than this


@dataclass(frozen=True, kw_only=True)
class Measure:
    """One figure of the head against the base's. Ratios are head ÷ base, and so is the limit."""

    name: str
    case: str
    status: Status = "inconclusive"
    base: float | None = None
    head: float | None = None
    ratio: float | None = None
    interval: Range | None = None  # None while there are too few pairs for one
    limit: float | None = None
    higher_is_better: bool = False
    pairs: int = 0
    is_settled: bool = False

    @classmethod
    def judged(
        cls,
        name: str,
        case: str,
        figures: tuple[float, float],
        ratio: Estimate,
        allowed: float,
        pairs: int,
        higher_is_better: bool = False,
    ) -> Self:
        """`allowed` is the share by which the head may be worse."""
        sign = -1 if higher_is_better else 1
        least, worse, most = sorted(sign * (each - 1) for each in vars(ratio).values())
        status: Status = "inconclusive"
        if most <= allowed:
            status = "pass"
        elif worse > allowed and least > 0:
            status = "regressed"
        return cls(
            name=name,
            case=case,
            status=status,
            base=figures[0],
            head=figures[1],
            ratio=ratio.mean,
            interval=(ratio.low, ratio.high) if np.isfinite(most) else None,
            limit=1 + sign * allowed,
            higher_is_better=higher_is_better,
            pairs=pairs,
            is_settled=most <= allowed or least > allowed,
        )


@dataclass(frozen=True, kw_only=True)
class Gate:
    """The shares by which the head may be worse, and the number of measures that are judged."""

    max_slower: float
    max_memory: float
    max_worse: float
    n_measures: int = len(MEASURES)

    @property
    def confidence(self) -> float:
        """Bonferroni's: all the intervals of a check hold together."""
        return 1 - (1 - CONFIDENCE) / self.n_measures

    def time(self, name: str, case: str, base: Sequence[float], head: Sequence[float]) -> Measure:
        """Pair by pair, since a busy spell slows both. One that hits a single fit is outvoted."""
        ratio = sequential_median(np.divide(head, base).tolist(), self.confidence)
        medians = statistics.median(base), statistics.median(head)
        return Measure.judged(name, case, medians, ratio, self.max_slower, len(base))

    def memory(
        self, case: str, base: Sequence[float], head: Sequence[float], name: str = "fit_memory_mib"
    ) -> Measure:
        """A reading costs a new process. So one pair can pass, and only a suspect is read again."""
        means = statistics.fmean(base), statistics.fmean(head)
        unit = max(means[0], LEAST_MIB)
        allowed = max(self.max_memory, LEAST_RISE_MIB / unit)
        rise = sequential_mean(np.subtract(head, base).tolist(), self.confidence)
        if len(base) == 1 and rise.mean + _READING_MIB <= allowed * unit:
            rise = Estimate(rise.mean, rise.mean - _READING_MIB, rise.mean + _READING_MIB)
        ratio = _as_ratio(rise, unit)
        ratio = replace(ratio, low=max(ratio.low, 0))
        return Measure.judged(name, case, means, ratio, allowed, len(base))

    def score(
        self,
        case: str,
        base: Sequence[float],
        head: Sequence[float],
        test_to_train: float,
        higher_is_better: bool,
    ) -> Measure:
        """From the scores of the same folds. A change is a share of the base's size."""
        means = statistics.fmean(base), statistics.fmean(head)
        differences = np.subtract(head, base).tolist()
        change = corrected_estimate(differences, test_to_train, confidence=self.confidence)
        ratio = _as_ratio(change, abs(means[0]) or abs(means[1]) or 1)
        if not higher_is_better and min(*base, *head) > 0:
            # A loss that explodes varies so much that its interval would take in no change.
            logs = np.log(np.divide(head, base)).tolist()
            least = corrected_estimate(logs, test_to_train, confidence=self.confidence).low
            if ratio.low <= 1 and least > np.log1p(self.max_worse):
                ratio = replace(ratio, low=min(float(np.exp(least)), ratio.mean))
        return Measure.judged(
            "score", case, means, ratio, self.max_worse, len(base), higher_is_better
        )


def overall(statuses: Iterable[Status]) -> Status:
    """The worst of them."""
    return max(statuses, key=("pass", "inconclusive", "regressed").index)


def _as_ratio(change: Estimate, unit: float) -> Estimate:
    return Estimate(*(1 + each / unit for each in vars(change).values()))
