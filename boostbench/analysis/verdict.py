"""A Verdict says whether a contest has a winner.

The leader is the contender with the best mean. It wins only if it beats every other contender,
and every baseline, in a corrected paired t test. Since it must pass them all, the tests need no
adjustment for their number. They are two-sided, because the leader is picked after the fact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from boostbench.analysis.intervals import corrected_estimate
from boostbench.analysis.results import Range, Result
from boostbench.analysis.wording import duration, figure, in_words
from boostbench.libraries import LIBRARIES
from boostbench.trials.metrics import METRICS

# Libraries that build the same trees still differ by float32 rounding, which is no lead.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Gap:
    """A library's score minus the leader's, fold by fold."""

    library: str
    difference: float
    interval: Range
    beaten: bool


@dataclass(frozen=True, kw_only=True)
class Verdict:
    sentence: str
    leader: str | None = None
    winner: str | None = None
    unbeaten: list[str] = field(default_factory=list)  # contenders, the leader first
    cheapest: str | None = None  # of the unbeaten, the quickest to fit
    gaps: list[Gap] = field(default_factory=list)


def judge(results: Sequence[Result], metric: str, test_to_train: float, data: str) -> Verdict:
    """The verdict on one contest's results, baselines included. `data` names the data set."""
    sign = 1 if METRICS[metric].higher_is_better else -1
    ranked = sorted(
        (result for result in results if result.status == "ok"),
        key=lambda result: -sign * np.mean(result.fold_scores),
    )
    contenders = [result for result in ranked if _role(result.library) == "contender"]
    if not contenders:
        return Verdict(sentence=_without_contenders(ranked, metric, data))

    leader = contenders[0]
    gaps = [_gap(result, leader, sign, test_to_train) for result in ranked]
    standing = {gap.library for gap in gaps if not gap.beaten}
    unbeaten = [result for result in contenders if result.library in standing]
    cheapest = min(unbeaten, key=lambda result: result.fit_seconds or 0)
    floors = [LIBRARIES[name].label for name in sorted(standing) if _role(name) == "baseline"]

    label, best = METRICS[metric].label, figure(leader.score)
    seconds = duration(cheapest.fit_seconds)
    winner = None
    if floors:
        sentence = f"No library clearly beats the {in_words(floors).lower()} predictor on {data}."
    elif len(contenders) == 1:
        sentence = (
            f"{_label(leader)} had no rival on {data}: its {label} is {best}, "
            f"and it fitted in {seconds}."
        )
    elif len(unbeaten) == 1:
        winner = leader.library
        sentence = (
            f"{_label(leader)} wins on {data}: its {label} of {best} beats every rival’s by more "
            f"than noise, and it fitted in {seconds}."
        )
    else:
        names = in_words([_label(result) for result in unbeaten])
        if len(unbeaten) == len(contenders) > 3:
            names = f"all {len(unbeaten)} contenders"
        sentence = (
            f"No clear winner on {data}: {names} are within noise of the best {label}, {best}, "
            f"and {_label(cheapest)} fitted fastest, in {seconds}."
        )
    return Verdict(
        sentence=sentence,
        leader=leader.library,
        winner=winner,
        unbeaten=[result.library for result in unbeaten],
        cheapest=None if floors else cheapest.library,
        gaps=gaps,
    )


def _gap(result: Result, leader: Result, sign: int, test_to_train: float) -> Gap:
    differences = np.subtract(result.fold_scores, leader.fold_scores)
    gap = corrected_estimate(differences.tolist(), test_to_train)
    at_best = max(sign * gap.low, sign * gap.high)
    beaten = bool(at_best < -_ROUNDING * abs(np.mean(leader.fold_scores)))
    return Gap(result.library, gap.mean, (gap.low, gap.high), beaten)


def _without_contenders(ranked: Sequence[Result], metric: str, data: str) -> str:
    for result in ranked:
        if _role(result.library) == "yardstick":
            return (
                f"Only the reference finished on {data}, with a mean {METRICS[metric].label} of "
                f"{figure(result.score)}; it is a yardstick, and never recommended."
            )
    return f"No library finished on {data}."


def _role(library: str) -> str:
    return LIBRARIES[library].role


def _label(result: Result) -> str:
    return LIBRARIES[result.library].label
