"""A comparison's summary, contest by contest, in the order that pages and the terminal show.

Its verdicts are worked out anew from the stored scores, so an old run reads as a new one does.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from boostbench.analysis.calibration import miscalibrated
from boostbench.analysis.leads import Gap
from boostbench.analysis.recommendation import (
    SETTINGS,
    Recommendation,
    Standing,
    is_estimator,
    recommend,
)
from boostbench.analysis.results import Result
from boostbench.analysis.verdict import Verdict, judge_contests, role_of
from boostbench.data.messages import counted
from boostbench.libraries import CONSTANT

Summary = Mapping[str, Any]

TITLES = {
    "matched": "Matched settings",
    "defaults": "Each library’s defaults",
    "tuned": "Each library tuned",
}
_ROLES = ("contender", "reference", "baseline")
_MOST_COLUMNS = 12
_MOST_CLASSES = 20


@dataclass(frozen=True)
class Row:
    """A model in a chart or a table of scores."""

    name: str
    result: Result
    gap: Gap | None
    is_recommended: bool
    outcome: str

    @property
    def role(self) -> str:
        return role_of(self.result.entrant)

    @property
    def note(self) -> str:
        """What sets it apart from the other rows, if anything does."""
        if self.is_recommended:
            return "recommended"
        return {"reference": "for comparison only", "baseline": "baseline"}.get(self.role, "")


@dataclass(frozen=True)
class Scores:
    """The recommended model first, then the others from the best down, the reference, baselines."""

    rows: list[Row]
    base: str | None  # the name of the model that all are compared with
    is_against_incumbent: bool

    @classmethod
    def of(cls, standings: Recommendation, overall: Recommendation) -> "Scores":
        base = standings.base

        def row(each: Standing) -> Row:
            outcome = _outcome(each, standings) if base else ""
            return Row(each.name, each.result, each.gap, overall.is_for(each.result), outcome)

        rows = sorted(map(row, standings.standings), key=_place)
        return cls(rows, base, standings.is_against_incumbent)

    @property
    def scale(self) -> float | None:
        """The score whose digits all scores are shown to."""
        return self.rows[0].result.score if self.rows else None

    @property
    def groups(self) -> list[list[Row]]:
        """Those that could be recommended, and those that could not."""
        rivals = [row for row in self.rows if row.role == "contender"]
        return [group for group in (rivals, self.rows[len(rivals) :]) if group]

    @property
    def charted(self) -> list[Row]:
        """A beaten baseline lies so far off that it would squeeze the boosters into a dot."""
        return [r for r in self.rows if r.role != "baseline" or (r.gap and not r.gap.beaten)]


@dataclass(frozen=True)
class Contest:
    """One contest's part of a summary."""

    name: str
    verdict: Verdict
    scores: Scores

    @property
    def title(self) -> str:
        if self.estimators and len(self.estimators) == len(self.ranked):
            return "The added estimators"
        own = f", with the added {'estimators' if self.estimators[1:] else 'estimator'}"
        return TITLES[self.name] + own * bool(self.estimators)

    @property
    def sentence(self) -> str:
        return self.verdict.sentence

    @property
    def ranked(self) -> list[Result]:
        """The results that finished, in the order of the rows, without the baselines."""
        return [row.result for row in self.scores.rows if row.role != "baseline"]

    @property
    def estimators(self) -> list[Result]:
        return list(filter(is_estimator, self.ranked))

    @property
    def featured(self) -> Result:
        """The result that is looked at closely: the recommended one, or else the best."""
        return self.ranked[0]

    @property
    def cost_groups(self) -> list[list[Row]]:
        """Fastest first, after the recommended model."""

        def by_time(row: Row) -> tuple[Any, ...]:
            return *_place(row), row.result.fit_seconds or float("inf")

        groups = ([r for r in rows if r.result.entrant != CONSTANT] for rows in self.scores.groups)
        return [sorted(group, key=by_time) for group in groups if group]

    @property
    def top_columns(self) -> list[str]:
        """The columns that matter most to any library."""
        tables = [each.importances["columns"] for each in self.ranked if each.importances]
        shares = {name: [t[name]["share"] for t in tables] for name in (tables or [{}])[0]}
        top = sorted(shares, key=lambda name: -max(shares[name]))[:_MOST_COLUMNS]
        return sorted(top, key=lambda name: -sum(shares[name]))

    @property
    def other_metrics(self) -> list[tuple[str, float]]:
        """With the featured model's value. One that only repeats the score is left out."""
        return [
            (name, value)
            for name, value in self.featured.metrics.items()
            if any(row.result.metrics.get(name) != row.result.score for row in self.scores.rows)
        ]

    def at_limit(self, limit: int, patience: int) -> list[str]:
        """The models whose early stopping mostly ran out of rounds, not of patience."""
        return [
            row.name
            for row in self.scores.rows
            if (rounds := row.result.median_rounds) and 0 <= limit - rounds < patience
        ]

    def errors(self, kind: str) -> dict[str, Any]:
        return {each.entrant: each.errors[kind] for each in self.ranked}

    @property
    def shown_recalls(self) -> list[int]:
        """Positions in a result's recalls: all of them, or the worst where there are too many."""
        recalls = self.featured.errors["recall"]
        worst = sorted(range(len(recalls)), key=lambda at: recalls[at]["share"])
        return sorted(worst[:_MOST_CLASSES])


def recommendation(summary: Summary) -> Recommendation:
    """The one model that a stored comparison recommends, and the sentence that says why."""
    *_, advice = _judged(summary)
    return advice


def contests(summary: Summary) -> list[Contest]:
    results, verdicts, overall = _judged(summary)
    return [
        Contest(name, verdict, Scores.of(_recommend(summary, results, {name: verdict}), overall))
        for name, verdict in verdicts.items()
    ]


def warnings(summary: Summary) -> list[Mapping[str, Any]]:
    """Those on calibration name the models that were picked, so they too are worked out anew."""
    quantile = summary["dataset"].get("loss_shape")
    kept = [each for each in summary["warnings"] if each["kind"] != "calibration"]
    return [*kept, *map(asdict, miscalibrated(*_judged(summary), quantile))]


def _judged(summary: Summary) -> tuple[list[Result], dict[str, Verdict], Recommendation]:
    known = {each.name for each in fields(Result)}
    results = [
        Result(**{name: stored[name] for name in known & stored.keys()})
        for stored in summary["results"] + summary["baselines"]
    ]
    scoring = summary["metric"], summary["test_to_train"]
    data, incumbent = summary["dataset"]["name"], summary["incumbent"]
    verdicts = judge_contests(results, summary["verdicts"], *scoring, data, incumbent)
    return results, verdicts, _recommend(summary, results, verdicts)


def _recommend(
    summary: Summary, results: Sequence[Result], verdicts: Mapping[str, Verdict]
) -> Recommendation:
    scoring = summary["metric"], summary["test_to_train"]
    return recommend(results, verdicts, *scoring, summary["incumbent"])


def _place(row: Row) -> tuple[bool, int]:
    return not row.is_recommended, _ROLES.index(row.role)


def _outcome(model: Standing, among: Recommendation) -> str:
    if gap := model.gap:
        return "clearly worse" if gap.beaten else "clearly better" if gap.ahead else "within noise"
    if among.is_against_incumbent:
        return "in use now"
    return "best mean" if model is among.standings[0] else "best eligible mean"


def audit_outcome(audit: Mapping[str, Any]) -> str:
    """The audit of the compared model, in a few words."""
    if audit.get("known_finding"):
        return "known library fault"
    if audit.get("status") == "unsupported":
        return "partly checked" if audit.get("checked") else "cannot be audited"
    return {"pass": "passed", "fail": "failed", "not_run": "not run"}.get(
        audit.get("status", ""), ""
    )


def audit_finding(audit: Mapping[str, Any]) -> str:
    """The sentence with which a failed audit's reason names a known fault, if it does."""
    found = re.search(r"This (is|may be) a known finding: .*", audit["reason"] or "")
    return found[0].replace("known finding", "known fault of the library") if found else ""


def what_happened(result: Mapping[str, Any]) -> str:
    """To a stored result that did not finish, after its name."""
    status = result["status"].replace("_", " ").replace("skipped", "was skipped")
    return f"{status} {SETTINGS[result['contest']]}" if result["contest"] else status


def splitting(summary: Summary) -> str:
    """How the rows were split, as a noun phrase."""
    data, folds = summary["dataset"], summary["folds"]
    if summary["own_folds"]:
        return f"{counted(len(summary['splits']), 'split')} of your own"
    if data["test_rows"]:
        return f"{data['test_rows']:,} given test rows"
    group = data["group"] or data.get("query")
    grouped = "" if group is None else f", grouped by {group}"
    if data["time"] is not None:
        return f"{folds} folds, each later in {data['time']} than its training rows{grouped}"
    repeats = f", repeated {summary['repeats']} times" if summary["repeats"] > 1 else ""
    return f"{folds} cross-validation folds{grouped}{repeats}"
