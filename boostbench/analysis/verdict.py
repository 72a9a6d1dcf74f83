"""A Verdict says whether a contest has a winner: a leader that also beats the constant."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from boostbench.analysis.leads import Gap, Race
from boostbench.analysis.results import Result
from boostbench.analysis.wording import duration, figure, in_words
from boostbench.libraries import CONSTANT, LIBRARIES
from boostbench.tasks import METRICS

# Libraries that build the same trees still differ by float32 rounding, which is no lead.
_ROUNDING = 1e-6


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
    finished = {result.entrant: result for result in results if result.status == "ok"}
    figures = {name: result.paired_scores for name, result in finished.items()}
    race = Race(figures, METRICS[metric].higher_is_better, test_to_train)
    ranked = [finished[name] for name in race.ranked()]
    contenders = [result for result in ranked if _role(result.entrant) == "contender"]
    if not contenders:
        return Verdict(sentence=_without_contenders(ranked, metric, data))

    leader, names = contenders[0], [result.entrant for result in contenders]
    race = replace(race, resolution=_ROUNDING * abs(statistics.mean(leader.paired_scores)))
    standing, n_compared = race.unbeaten(names)
    gaps = [race.gap(name, names[0], n_compared if name in names else 2) for name in race.ranked()]
    unbeaten = [finished[name] for name in standing]
    useful = [
        each
        for each in unbeaten
        if CONSTANT not in finished or race.gap(each.entrant, CONSTANT).ahead
    ]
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
        equals = in_words([_label(result) for result in unbeaten])
        if len(unbeaten) == len(contenders) > 3:
            equals = f"all {len(unbeaten)} contenders"
        speed = f", and {_label(choice)} fitted fastest, in {seconds}" * is_timed
        if len(useful) == 1:
            speed = f", but only {_label(leader)} clearly beats a constant prediction"
        elif is_timed and useful != unbeaten:
            speed = f". Of those that clearly beat a constant, {speed.removeprefix(', and ')}"
        sentence = (
            f"No clear winner on {data}: {equals} are within noise of their best {label}, "
            f"{best}{speed}."
        )
    return Verdict(
        sentence=sentence,
        caveat=_caveat(gaps, leader) if has_learnt else None,
        leader=leader.entrant,
        winner=leader.entrant if has_won else None,
        unbeaten=[result.entrant for result in unbeaten],
        recommended=choice.entrant if has_learnt else None,
        frontier=_frontier(contenders),
        gaps=gaps,
    )


def _caveat(gaps: Sequence[Gap], leader: Result) -> str | None:
    def named(simpler: Sequence[Gap]) -> str:
        return in_words([f"a {LIBRARIES[gap.entrant].label.lower()}" for gap in simpler])

    standing = [gap for gap in gaps if _role(gap.entrant) == "baseline" and not gap.beaten]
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
            frontier.append(result.entrant)
            quickest = result.fit_seconds
    return frontier


def _without_contenders(ranked: Sequence[Result], metric: str, data: str) -> str:
    for result in ranked:
        if _role(result.entrant) == "yardstick":
            return (
                f"Only the reference finished on {data}, with a mean {METRICS[metric].label} of "
                f"{figure(result.score)}; it is a yardstick, and never recommended."
            )
    return f"No library finished on {data}."


def _role(entrant: str) -> str:
    return LIBRARIES[entrant].role


def _label(result: Result) -> str:
    return LIBRARIES[result.entrant].label
