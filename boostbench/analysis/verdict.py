"""A Verdict says whether a contest has a winner.

The leader is the contender with the best mean. It wins only if it beats every other contender, and
the constant predictor, in a corrected paired t test. Since it must pass them all, the tests need no
adjustment for their number. They are two-sided, because the leader is picked after the fact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from boostbench.analysis.intervals import Range, corrected_estimate
from boostbench.analysis.results import Result
from boostbench.analysis.wording import duration, figure, in_words
from boostbench.libraries import LIBRARIES
from boostbench.trials.metrics import METRICS

FLOOR = "constant"
# Libraries that build the same trees still differ by float32 rounding, which is no lead.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Gap:
    """A library's score minus the leader's, fold by fold."""

    library: str
    difference: float
    interval: Range
    beaten: bool
    ahead: bool  # clearly better than the leader, as only a baseline or the yardstick can be


@dataclass(frozen=True, kw_only=True)
class Verdict:
    sentence: str
    caveat: str | None = None  # where boosting did not beat a simpler model
    leader: str | None = None
    winner: str | None = None
    unbeaten: list[str] = field(default_factory=list)  # contenders, the leader first
    recommended: str | None = None  # of the unbeaten, the quickest to fit
    frontier: list[str] = field(default_factory=list)  # none is both better and quicker
    gaps: list[Gap] = field(default_factory=list)


def judge(results: Sequence[Result], metric: str, test_to_train: float, data: str) -> Verdict:
    """The verdict on one contest's results, baselines included. `data` names the data set."""
    sign = 1 if METRICS[metric].higher_is_better else -1
    ranked = sorted(
        (result for result in results if result.status == "ok"),
        key=lambda result: -sign * np.mean(result.paired_scores),
    )
    contenders = [result for result in ranked if _role(result.library) == "contender"]
    if not contenders:
        return Verdict(sentence=_without_contenders(ranked, metric, data))

    leader = contenders[0]
    gaps = [_gap(result, leader, sign, test_to_train) for result in ranked]
    standing = {gap.library for gap in gaps if not gap.beaten}
    unbeaten = [result for result in contenders if result.library in standing]
    is_timed = all(result.fit_seconds is not None for result in unbeaten)
    choice = min(unbeaten, key=lambda result: result.fit_seconds or 0) if is_timed else leader
    has_learnt = FLOOR not in standing
    has_won = has_learnt and len(unbeaten) == 1 < len(contenders)

    label, best = METRICS[metric].label, figure(leader.score)
    seconds = duration(choice.fit_seconds)
    speed = f", and it fitted in {seconds}" * is_timed
    if not has_learnt:
        sentence = f"No library clearly beats a constant prediction on {data}."
    elif len(contenders) == 1:
        sentence = f"{_label(leader)} had no rival on {data}: its {label} is {best}{speed}."
    elif has_won:
        sentence = (
            f"{_label(leader)} wins on {data}: its {label} of {best} beats every rival’s by more "
            f"than noise{speed}."
        )
    else:
        names = in_words([_label(result) for result in unbeaten])
        if len(unbeaten) == len(contenders) > 3:
            names = f"all {len(unbeaten)} contenders"
        speed = f", and {_label(choice)} fitted fastest, in {seconds}" * is_timed
        sentence = (
            f"No clear winner on {data}: {names} are within noise of their best {label}, "
            f"{best}{speed}."
        )
    return Verdict(
        sentence=sentence,
        caveat=_caveat(gaps, leader) if has_learnt else None,
        leader=leader.library,
        winner=leader.library if has_won else None,
        unbeaten=[result.library for result in unbeaten],
        recommended=choice.library if has_learnt else None,
        frontier=_frontier(contenders),
        gaps=gaps,
    )


def _gap(result: Result, leader: Result, sign: int, test_to_train: float) -> Gap:
    differences = np.subtract(result.paired_scores, leader.paired_scores)
    gap = corrected_estimate(differences.tolist(), test_to_train)
    at_worst, at_best = sorted([sign * gap.low, sign * gap.high])
    noise = _ROUNDING * abs(float(np.mean(leader.paired_scores)))
    return Gap(result.library, gap.mean, (gap.low, gap.high), at_best < -noise, at_worst > noise)


def _caveat(gaps: Sequence[Gap], leader: Result) -> str | None:
    def named(simpler: Sequence[Gap]) -> str:
        return in_words([f"a {LIBRARIES[gap.library].label.lower()}" for gap in simpler])

    standing = [gap for gap in gaps if _role(gap.library) == "baseline" and not gap.beaten]
    if ahead := [gap for gap in standing if gap.ahead]:
        return f"Boosting loses here: {named(ahead)} clearly beat {_label(leader)}."
    if standing:
        return (
            f"Boosting may not be needed: {_label(leader)}, the best contender, "
            f"does not clearly beat {named(standing).replace(' and ', ' or ')}."
        )
    return None


def _frontier(ranked: Sequence[Result]) -> list[str]:
    """Going down the ranking, each that is quicker than all above it."""
    frontier, quickest = [], np.inf
    for result in ranked:
        if result.fit_seconds is not None and result.fit_seconds < quickest:
            frontier.append(result.library)
            quickest = result.fit_seconds
    return frontier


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
