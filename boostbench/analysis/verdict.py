"""A Verdict says whether a contest has a winner.

The leader is the contender with the best mean. It wins only if it beats every other contender, and
the constant predictor, in a corrected paired t test. Since it must pass them all, the tests need no
adjustment for their number. They are two-sided, because the leader is picked after the fact.

Without a winner, any one test would be enough to call a contender beaten, so those are adjusted.
"""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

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
    recommended: str | None = None  # the quickest of the unbeaten that clearly beat the constant
    frontier: list[str] = field(default_factory=list)  # none is both better and quicker
    gaps: list[Gap] = field(default_factory=list)


def judge(results: Sequence[Result], metric: str, test_to_train: float, data: str) -> Verdict:
    """The verdict on one contest's results, baselines included. `data` names the data set."""
    sign = 1 if METRICS[metric].higher_is_better else -1
    ranked = sorted(
        (result for result in results if result.status == "ok"),
        key=lambda result: -sign * statistics.mean(result.paired_scores),
    )
    contenders = [result for result in ranked if _role(result.library) == "contender"]
    if not contenders:
        return Verdict(sentence=_without_contenders(ranked, metric, data))

    leader, gap_of = contenders[0], partial(_gap, sign=sign, test_to_train=test_to_train)
    unbeaten, n_compared = _unbeaten(contenders, gap_of)
    gaps = [gap_of(each, leader, n_compared if each in contenders else 2) for each in ranked]
    floors = [result for result in ranked if result.library == FLOOR]
    useful = [each for each in unbeaten if all(gap_of(each, floor).ahead for floor in floors)]
    has_learnt = leader in useful
    has_won = has_learnt and len(unbeaten) == 1 < len(contenders)
    is_timed = all(each.fit_seconds is not None and not each.disturbed for each in useful)
    choice = min(useful, key=lambda each: each.fit_seconds or 0) if useful and is_timed else leader

    label, best = METRICS[metric].label, figure(leader.score)
    seconds = duration(choice.fit_seconds)
    speed = f", and it fitted in {seconds}" * is_timed
    if not has_learnt:
        subject = f"{_label(leader)} scores best, but does not clearly beat"
        sentence = f"{subject if useful else 'No library clearly beats'} a constant prediction"
        sentence += f" on {data}."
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
        if len(useful) == 1:
            speed = f", but only {_label(leader)} clearly beats a constant prediction"
        elif is_timed and useful != unbeaten:
            speed = f". Of those that clearly beat a constant, {speed.removeprefix(', and ')}"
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


def _unbeaten(contenders: Sequence[Result], gap_of: Callable[..., Gap]) -> tuple[list[Result], int]:
    """The contenders that the first did not beat, and the number that the tests were adjusted for.

    As in Holm's method, each one that is beaten makes the tests of the rest less strict.
    """

    def standing(n_compared: int) -> list[Result]:
        return [each for each in contenders if not gap_of(each, contenders[0], n_compared).beaten]

    n_compared = 2 if len(standing(2)) == 1 else len(contenders)
    while len(unbeaten := standing(n_compared)) < n_compared and n_compared > 2:
        n_compared = len(unbeaten)
    return unbeaten, n_compared


def _gap(
    result: Result, leader: Result, n_compared: int = 2, *, sign: int, test_to_train: float
) -> Gap:
    differences = np.subtract(result.paired_scores, leader.paired_scores)
    gap = corrected_estimate(differences.tolist(), test_to_train, n_compared)
    at_worst, at_best = sorted([sign * gap.low, sign * gap.high])
    noise = _ROUNDING * abs(statistics.mean(leader.paired_scores))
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
        if result.fit_seconds and not result.disturbed and result.fit_seconds < quickest:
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
