"""The one model that a comparison recommends, whatever number of contests it ran.

Every contest uses the same folds, so all their models are tested together, by the rule of
`leads.py`. Of one contest, the model is the one that its verdict recommends.
"""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from boostbench.analysis.leads import Gap, Race
from boostbench.analysis.results import Result
from boostbench.analysis.verdict import (
    NOTABLY_SLOWER,
    ROUNDING,
    Verdict,
    about_fastest,
    baseline_caveat,
    cost_ratios,
    role_of,
)
from boostbench.analysis.wording import difference, duration, figure, in_words
from boostbench.libraries import CONSTANT, LIBRARIES
from boostbench.tasks import METRICS

_CONSTANT = LIBRARIES[CONSTANT].label
_ASIDE = "baselines aside, "
SETTINGS = {
    "matched": "with matched settings",
    "defaults": "at its defaults",
    "tuned": "after tuning",
}


@dataclass(frozen=True)
class Standing:
    """A model, and how it differs from the one that all are compared with."""

    name: str  # with its settings, where a library ran with several
    result: Result
    gap: Gap | None  # None for that one itself


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    sentence: str
    entrant: str | None = None
    contest: str | None = None
    evidence: str = ""  # the figures behind the sentence
    caveats: Sequence[str] = ()
    standings: Sequence[Standing] = ()  # of the models that were in question, the best first
    base: str | None = None  # the name of the model that they are compared with
    is_against_incumbent: bool = False  # else the base is the model with the best mean

    def is_for(self, result: Result) -> bool:
        is_same_model = result.contest == self.contest or is_estimator(result)
        return result.entrant == self.entrant and is_same_model

    @property
    def chosen(self) -> Standing | None:
        return next((each for each in self.standings if self.is_for(each.result)), None)


def is_estimator(result: Result) -> bool:
    """A user's estimator keeps its own settings in every contest. Only it has no version."""
    return result.library not in LIBRARIES and not result.version


def with_settings(result: Result) -> str:
    label = LIBRARIES[result.entrant].label
    return label if is_estimator(result) else f"{label} {SETTINGS[result.contest or '']}"


def recommend(
    results: Sequence[Result],
    verdicts: Mapping[str, Verdict],
    metric: str,
    test_to_train: float,
    incumbent: str | None,
) -> Recommendation:
    """Among the results of the contests that `verdicts` names."""
    models = _named(results, list(verdicts))
    scores = {name: result.paired_scores for name, result in models.items()}
    race = Race(scores, METRICS[metric].higher_is_better, test_to_train)
    rivals = [name for name in race.ranked() if role_of(models[name].library) == "contender"]
    if not rivals:
        why = "no library finished"
        if any(role_of(result.library) == "reference" for result in models.values()):
            why = "only the reference finished, which is there for comparison"
        standings = [Standing(name, models[name], None) for name in race.ranked()]
        return Recommendation(sentence=f"No model is recommended: {why}.", standings=standings)

    race = replace(race, resolution=ROUNDING * abs(statistics.mean(scores[rivals[0]])))
    field = _Field(models, race, rivals, verdicts, METRICS[metric].label)
    found = field.on_merit()
    if in_use := next((name for name in rivals if models[name].entrant == incumbent), None):
        return field.against(in_use, found) if found.entrant and rivals[1:] else found
    if incumbent:
        why = "is never recommended" if role_of(incumbent) == "reference" else "did not finish"
        caveat = f"{LIBRARIES[incumbent].label} {why}, so it has no part in this choice."
        return replace(found, caveats=[caveat, *found.caveats])
    return found


def _named(results: Sequence[Result], contests: Sequence[str]) -> dict[str, Result]:
    """The models that finished. An estimator counts once."""
    models: dict[str, Result] = {}
    for result in results:
        if result.status == "ok" and result.contest in (*contests, None):
            name = LIBRARIES[result.entrant].label
            if result.contest and contests[1:] and not is_estimator(result):
                name += f" {SETTINGS[result.contest]}"
            models.setdefault(name, result)
    return models


@dataclass(frozen=True)
class _Field:
    """All the models of a comparison, by name."""

    models: Mapping[str, Result]
    race: Race
    rivals: Sequence[str]  # those that can be recommended, the best first
    verdicts: Mapping[str, Verdict]
    metric: str  # its label

    def on_merit(self) -> Recommendation:
        best = self.rivals[0]
        unbeaten, n_compared = self.race.unbeaten(self.rivals)
        # Tests among many models are weaker, and must not bring back one that its contest beat.
        finalists = [
            name for name in self.rivals if name == best or self._is_unbeaten_at_home(name)
        ]
        equals = [name for name in unbeaten if name in finalists]
        standings = self._standings(finalists, best, n_compared)
        ahead = takewhile(lambda name: name != best, self.race.ranked())
        aside = _ASIDE * any(self.models[name].contest is None for name in ahead)
        if not self._has_learnt(best):
            return Recommendation(
                sentence=f"No model is recommended: {aside}even the one with the best "
                f"{self.metric}, {best}, does not clearly beat a constant prediction.",
                evidence=self._contrast(best, _CONSTANT, self.race.gap(best, _CONSTANT)),
                standings=standings,
                base=best,
            )

        choice, reason = self._choose(equals)
        baselines = [name for name, result in self.models.items() if result.contest is None]
        if equals[1:] and not all(self.race.gap(name, best).beaten for name in baselines):
            aside = _ASIDE  # the count of those within noise leaves it out
        reason = aside * bool(self.rivals[1:]) + reason
        score, seconds = figure(self.models[choice].score), self.models[choice].fit_seconds
        if choice != best:
            evidence = self._contrast(choice, best, self.race.gap(choice, best, n_compared))
        elif self.rivals[1:]:
            second = (equals[1:] or finalists[1:] or self.rivals[1:])[0]
            evidence = self._contrast(best, second, self.race.gap(best, second, n_compared))
        else:
            evidence = f"Its {self.metric} is {score}."
        if seconds is not None and not self.models[choice].disturbed:
            other = self.models[best].fit_seconds if choice != best else None
            evidence += f" It fits in {duration(seconds)}"
            evidence += f", and {best} in {duration(other)}." if other else "."
            evidence += self._passed_over(equals, seconds)
        return self._recommending(choice, f"Use {choice}: {reason}", evidence, standings)

    def _passed_over(self, equals: Sequence[str], seconds: float) -> str:
        faster = [
            name
            for name in equals
            if (self.models[name].fit_seconds or seconds) < seconds and not self._has_learnt(name)
        ]
        verbs = "fit faster, but are" if faster[1:] else "fits faster, but is"
        text = f" {in_words(faster)} {verbs} not significantly better than a constant prediction."
        return text * bool(faster)

    def against(self, in_use: str, on_merit: Recommendation) -> Recommendation:
        """The model in use is kept unless another clearly beats it."""
        others = [name for name in self.rivals if name != in_use]
        # Any one of these tests would unseat it, so they are adjusted.
        gaps = {name: self.race.gap(name, in_use, len(self.rivals)) for name in others}
        ahead = [name for name in others if gaps[name].ahead]
        standings = self._standings(self.rivals, in_use, len(self.rivals))
        if not ahead:
            opening = f"Keep {in_use}: no other model has a clearly better {self.metric}"
            evidence = self._contrast(others[0], in_use, gaps[others[0]])
            evidence = f"The best of the others is {others[0]}. {evidence}"
            if any(each.beats_incumbent for each in self.verdicts.values()):
                evidence += (
                    " A lead over it in one section below does not hold once all "
                    f"{len(self.rivals)} models are taken together."
                )
            found = self._recommending(in_use, opening, evidence, standings)
            return replace(found, is_against_incumbent=True)

        assert on_merit.chosen
        choice = on_merit.chosen.name if on_merit.chosen.name in ahead else ahead[0]
        opening = f"Use {choice} in place of {in_use}: its {self.metric} is clearly better"
        evidence = self._contrast(choice, in_use, gaps[choice])
        if ratios := cost_ratios(self.models[choice], self.models[in_use]):
            evidence += f" Compared with {in_use}, it has {ratios}."
        if also := [name for name in ahead if name != choice]:
            why = f"it has the best mean {self.metric} of them"
            if choice == on_merit.chosen.name:
                why = on_merit.sentence.partition(": ")[2].removesuffix(".")
            beat = "beat" if also[1:] else "beats"
            evidence += f" {in_words(also)} also {beat} {in_use}; {choice} is chosen because {why}."
        found = self._recommending(choice, opening, evidence, standings)
        return replace(found, is_against_incumbent=True)

    def _choose(self, equals: Sequence[str]) -> tuple[str, str]:
        """One of those that are within noise of the best, and why."""
        best = equals[0]
        if not self.rivals[1:]:
            return best, "it clearly beats a constant prediction, and had no rival"
        if not equals[1:]:
            rival = "other boosted model"
            if any(is_estimator(self.models[name]) for name in self.rivals):
                rival = "rival"
            reason = f"it has the best {self.metric}, and every {rival} is clearly worse"
            gaps = {n: self.race.gap(n, best) for n, r in self.models.items() if not r.contest}
            if level := [f"a {n.lower()}" for n, g in gaps.items() if not (g.beaten or g.ahead)]:
                reason += f", though {in_words(level)} {'are' if level[1:] else 'is'} not"
            return best, reason
        among = f"it is one of {len(equals)} models within noise of the best {self.metric}"
        useful = list(filter(self._has_learnt, equals))
        if not useful[1:]:
            return best, f"{among}, and the only one that clearly beats a constant prediction"
        limits = ["clearly beat a constant prediction"] * (useful != equals)
        # A tuned model's fit time leaves out its search.
        untuned = [name for name in useful if not self._is_tuned(name)]
        if untuned and untuned != useful and len(self.verdicts) > 1:
            useful, limits = untuned, [*limits, "need no tuning"]
        if limits == ["need no tuning"] and not useful[1:]:
            return useful[0], f"{among}, and the only one that needs no tuning"
        if any(self.models[n].fit_seconds is None or self.models[n].disturbed for n in useful):
            those = f"those that {in_words(limits)}" if limits else "them"
            is_disturbed = any(self.models[name].disturbed for name in useful)
            why = " (a busy machine disturbed their fit times)" * is_disturbed
            return useful[0], f"{among}, and has the best mean of {those}{why}"
        quickest = about_fastest([self.models[name] for name in useful])
        choice = next(name for name in useful if self.models[name] is quickest[0])
        seconds = quickest[0].fit_seconds or 0
        is_limited = "need no tuning" in limits or self._passed_over(equals, seconds)
        those = f"those that {in_words(limits)}" if is_limited else "them"
        speed = f"the fastest to fit of {those}" if is_limited else "the fastest of them to fit"
        if any((each.fit_seconds or 0) < seconds for each in quickest):
            speed = f"at most {NOTABLY_SLOWER - 1:.0%} slower to fit than the fastest of {those}"
        return choice, f"{among}, and {speed}"

    def _recommending(
        self, name: str, opening: str, evidence: str, standings: Sequence[Standing]
    ) -> Recommendation:
        baselines = {n: result for n, result in self.models.items() if result.contest is None}
        best, result = self.rivals[0], self.models[name]
        gaps = [replace(self.race.gap(n, best), entrant=r.entrant) for n, r in baselines.items()]
        if better := [f"a {n.lower()}" for n in baselines if self.race.gap(n, best).ahead]:
            opening += f". But {in_words(better)} did clearly better still"
        return Recommendation(
            sentence=f"{opening}.",
            entrant=result.entrant,
            contest=result.contest,
            evidence=evidence,
            caveats=[*filter(None, [baseline_caveat(gaps, best, self.race.higher_is_better)])],
            standings=standings,
            base=next(each.name for each in standings if each.gap is None),
        )

    def _standings(self, in_question: Sequence[str], base: str, n_compared: int) -> list[Standing]:
        """Of one contest, the beaten models and the reference are listed too."""
        standings = []
        for name in self.race.ranked():
            result = self.models[name]
            if name in in_question or result.contest is None or len(self.verdicts) == 1:
                gap = self.race.gap(name, base, n_compared if name in self.rivals else 2)
                standings.append(Standing(name, result, None if name == base else gap))
        return standings

    def _is_unbeaten_at_home(self, name: str) -> bool:
        result = self.models[name]
        return all(
            result.entrant in verdict.unbeaten
            for contest, verdict in self.verdicts.items()
            if contest == result.contest or is_estimator(result)
        )

    def _is_tuned(self, name: str) -> bool:
        return self.models[name].contest == "tuned" and not is_estimator(self.models[name])

    def _has_learnt(self, name: str) -> bool:
        return _CONSTANT not in self.models or self.race.gap(name, _CONSTANT).ahead

    def _contrast(self, name: str, other: str, gap: Gap) -> str:
        own, others = self.models[name].score, self.models[other].score
        by, low, high = (difference(each, own) for each in (gap.difference, *gap.interval))
        other = "a constant prediction" if other == _CONSTANT else other
        shown = figure(own), figure(others, own)
        first, second = (float(each.replace(",", "").replace("−", "-")) for each in shown)
        when = ", before rounding," * (difference(first - second, own) != by)
        return (
            f"Its mean {self.metric} is {shown[0]}, against {shown[1]} for {other}: "
            f"a difference{when} of {by} (95% confidence interval {low} to {high})."
        )
