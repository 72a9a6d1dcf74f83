"""A Verdict says whether a contest has a winner: a leader that also beats the constant."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from boostbench.analysis.leads import Gap, Race
from boostbench.analysis.results import Result
from boostbench.analysis.wording import difference, duration, figure, in_words
from boostbench.libraries import CONSTANT, LIBRARIES
from boostbench.tasks import METRICS, Metric

# Libraries that build the same trees still differ by float32 rounding, which is no lead.
ROUNDING = 1e-6
_LEAST_MIB = 1
# A median fit time moves by this much from one run to the next, so less is not worth any score.
NOTABLY_SLOWER = 1.1


@dataclass(frozen=True, kw_only=True)
class Verdict:
    sentence: str
    caveat: str | None = None  # where boosting did not beat a simpler model
    leader: str | None = None
    winner: str | None = None
    unbeaten: list[str] = field(default_factory=list)  # contenders, the leader first
    recommended: str | None = None  # the best of the quickest unbeaten that beat the constant
    frontier: list[str] = field(default_factory=list)  # none is both better and quicker
    gaps: list[Gap] = field(default_factory=list)
    beats_incumbent: list[str] = field(default_factory=list)  # the best first
    incumbent_gaps: list[Gap] = field(default_factory=list)  # of the other contenders


def judge(results: Sequence[Result], metric: str, test_to_train: float, data: str) -> Verdict:
    """The verdict on one contest's results, baselines included. `data` names the data set."""
    finished = {result.entrant: result for result in results if result.status == "ok"}
    figures = {name: result.paired_scores for name, result in finished.items()}
    race = Race(figures, METRICS[metric].higher_is_better, test_to_train)
    ranked = [finished[name] for name in race.ranked()]
    contenders = [result for result in ranked if role_of(result.library) == "contender"]
    if not contenders:
        return Verdict(sentence=_without_contenders(ranked, metric, data))

    leader, names = contenders[0], [result.entrant for result in contenders]
    race = replace(race, resolution=ROUNDING * abs(statistics.mean(leader.paired_scores)))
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
    quickest = about_fastest(useful) if useful and is_timed else [leader]
    choice = quickest[0]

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
        equals = in_words([_label(result) for result in unbeaten if result is not leader])
        sentence = (
            f"No clear winner on {data}: {_label(leader)} has the best {label}, {best}, but is not "
            f"clearly ahead of {equals}."
        )
        if len(useful) == 1:
            sentence += f" Only {_label(leader)} clearly beats a constant prediction."
        elif is_timed:
            among = "these" if useful == unbeaten else "those that clearly beat a constant"
            labels = in_words([_label(each) for each in quickest])
            times = in_words([duration(each.fit_seconds) for each in quickest])
            sentence += f" Of {among}, {labels} fitted fastest, in {times}."
    return Verdict(
        sentence=sentence,
        caveat=baseline_caveat(gaps, _label(leader), race.higher_is_better) if has_learnt else None,
        leader=leader.entrant,
        winner=leader.entrant if has_won else None,
        unbeaten=[result.entrant for result in unbeaten],
        recommended=choice.entrant if has_learnt else None,
        frontier=_frontier(contenders),
        gaps=gaps,
    )


def about_fastest(results: Sequence[Result]) -> list[Result]:
    """The fastest to fit and those that are not notably slower, in the given order."""
    least = min(each.fit_seconds or 0 for each in results)
    return [each for each in results if (each.fit_seconds or 0) <= NOTABLY_SLOWER * least]


def judge_contests(
    results: Sequence[Result],
    contests: Iterable[str],
    metric: str,
    test_to_train: float,
    data: str,
    incumbent: str | None,
) -> dict[str, Verdict]:
    verdicts = {}
    for name in contests:
        own = [result for result in results if result.contest in (name, None)]
        verdict = judge(own, metric, test_to_train, data)
        if incumbent:
            verdict = _against_incumbent(
                verdict, own, incumbent, METRICS[metric], test_to_train, data
            )
        verdicts[name] = verdict
    return verdicts


def _against_incumbent(
    verdict: Verdict,
    results: Sequence[Result],
    incumbent: str,
    metric: Metric,
    test_to_train: float,
    data: str,
) -> Verdict:
    """The same verdict, led by what beats the model that is in use, and at what cost."""
    finished = {result.entrant: result for result in results if result.status == "ok"}
    name = LIBRARIES[incumbent].label
    if incumbent not in finished:
        return replace(
            verdict,
            sentence=f"{name} did not finish, so nothing is compared with it. {verdict.sentence}",
        )
    own = finished[incumbent]
    race = Race(
        {entrant: result.paired_scores for entrant, result in finished.items()},
        metric.higher_is_better,
        test_to_train,
        ROUNDING * abs(statistics.mean(own.paired_scores)),
    )
    rivals = [
        each
        for each in race.ranked()
        if each != incumbent and role_of(finished[each].library) == "contender"
    ]
    if not rivals:
        return verdict
    # Any one of these tests would unseat it, so they are adjusted.
    gaps = [race.gap(rival, incumbent, len(rivals) + 1) for rival in rivals]
    ahead = [gap.entrant for gap in gaps if gap.ahead]
    chosen = verdict.recommended if verdict.recommended in ahead else next(iter(ahead), rivals[0])
    gap = gaps[rivals.index(chosen)]
    by, low, high = (difference(each, own.score) for each in (gap.difference, *gap.interval))
    change = (
        f"{LIBRARIES[chosen].label}’s {metric.label} is {figure(finished[chosen].score)} against "
        f"{figure(own.score)}, a difference of {by} (95% interval {low} to {high})"
    )
    if ahead:
        winners = in_words([LIBRARIES[each].label for each in ahead])
        beat, costs = "beats" if len(ahead) == 1 else "beat", cost_ratios(finished[chosen], own)
        sentence = f"{winners} {beat} {name} on {data}: {change}{costs and f', for {costs}'}."
    else:
        sentence = f"Nothing clearly beats {name} on {data}: at best, {change}."
    recommended = verdict.recommended
    if role_of(incumbent) != "reference":
        recommended = recommended and (chosen if ahead else incumbent)
    return replace(
        verdict,
        sentence=sentence,
        caveat=" ".join(filter(None, [verdict.sentence, verdict.caveat])),
        recommended=recommended,
        beats_incumbent=ahead,
        incumbent_gaps=gaps,
    )


def cost_ratios(result: Result, other: Result) -> str:
    """As in "2.0× the fit time and 0.50× the size". Empty if nothing was measured."""
    costs = {
        "fit_memory_mib": "memory",
        "latency_microseconds": "one-row latency",
        "model_bytes": "size",
    }
    if not (result.disturbed or other.disturbed):
        costs = {"fit_seconds": "fit time", **costs}
    pairs = {words: (getattr(result, name), getattr(other, name)) for name, words in costs.items()}
    if None not in pairs["memory"]:  # a smaller rise is lost among the pages that a process holds
        pairs["memory"] = max(pairs["memory"][0], _LEAST_MIB), max(pairs["memory"][1], _LEAST_MIB)
    ratios = [
        f"{figure(new / old, digits=2)}× the {words}"
        for words, (new, old) in pairs.items()
        if new and old
    ]
    return in_words(ratios)


def baseline_caveat(gaps: Sequence[Gap], leader: str, higher_is_better: bool) -> str | None:
    """From the gaps to the leader, whose label this is."""

    def named(simpler: Sequence[Gap]) -> str:
        return in_words([f"a {LIBRARIES[gap.entrant].label.lower()}" for gap in simpler])

    standing = [gap for gap in gaps if role_of(gap.entrant) == "baseline" and not gap.beaten]
    if ahead := [gap for gap in standing if gap.ahead]:
        return f"Boosting loses here: {named(ahead)} clearly beat {leader}."
    sign = 1 if higher_is_better else -1
    if better := [gap for gap in standing if sign * gap.difference > 0]:
        return (
            f"Boosting may not be needed: {named(better)} scored better than {leader}, "
            "though within noise."
        )
    if standing:
        return (
            f"Boosting may not be needed: even {leader} "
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
        if role_of(result.library) == "reference":
            return (
                f"Only the reference finished on {data}, with a mean {METRICS[metric].label} of "
                f"{figure(result.score)}; it is shown for comparison, and never recommended."
            )
    return f"Nothing finished on {data}."


def role_of(entrant: str) -> str:
    return LIBRARIES[entrant].role


def _label(result: Result) -> str:
    return LIBRARIES[result.entrant].label
