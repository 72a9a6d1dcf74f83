"""The front page's three answers: which library is most accurate, fastest and leanest."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.analysis.board import HOW, BoardContest, board_contests
from boostbench.analysis.cells import (
    NOTABLY_HIGHER_LOSS,
    Cell,
    grouped,
    is_disturbed,
    leanest,
    memory_multiples,
    quickest,
)
from boostbench.analysis.overall import CaseCosts, Overall
from boostbench.analysis.verdict import Verdict
from boostbench.analysis.wording import in_words
from boostbench.data.messages import counted
from boostbench.libraries import CONSTANT, LIBRARIES
from boostbench.report import board, suites
from boostbench.report.charts import INK, PAPER, draw, library_marks, log_ticks
from boostbench.report.contests import contests

Summary = Mapping[str, Any]
Runs = Mapping[str, Summary]  # by folder
Races = Sequence[tuple[str, Sequence[Cell]]]  # each case's cells, with its suite's folder


@dataclass(frozen=True, kw_only=True)
class Answer:
    name: str  # its section's id
    title: str
    claims: tuple[str, str]  # of no library, and of the first
    libraries: Sequence[str]  # the best, and those within noise of it; none, if none stands out
    evidence: str
    caveats: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict)  # for its section

    @property
    def rivals(self) -> str:
        return in_words([LIBRARIES[name].label for name in self.libraries[1:]])

    @property
    def sentence(self) -> str:
        if not self.libraries:
            return f"No library {self.claims[0]}."
        doubt = f", but is not clearly ahead of {self.rivals}" * bool(self.rivals)
        return f"{LIBRARIES[self.libraries[0]].label} {self.claims[1]}{doubt}."


def headline(found: Sequence[Answer]) -> str:
    """One doubt that holds for several answers is said once, or it would fill a phone's screen."""
    if len(found) < 2 or any(len(each.libraries) < 2 for each in found):
        return " ".join(each.sentence for each in found)
    claims: dict[str, list[str]] = {}
    for each in found:
        claims.setdefault(LIBRARIES[each.libraries[0]].label, []).append(each.claims[1])
    leads = [f"{label} {in_words(own)}" for label, own in claims.items()]
    return f"{'; '.join(leads)}. In each, a rival is within noise."


def answers(runs: Mapping[str, Runs]) -> list[Answer]:
    """Those that these runs can give."""
    accuracy = _by_board(runs.get("board", {})) or _by_comparisons(runs.get("compare", {}))
    measured = runs.get("suite", {})
    races = list(_races(measured))
    found = accuracy, _fastest(measured, races), _leanest(measured, races)
    return [each for each in found if each]


_ACCURACY: dict[str, Any] = {
    "name": "accuracy",
    "title": "Most accurate",
    "claims": ("is clearly the most accurate", "is the most accurate"),
}


def _by_board(runs: Runs) -> Answer | None:
    """By the contest with most data sets, of any board."""
    ranked = [(at, each) for at, run in runs.items() for each in board_contests(run)]
    ranked = [(at, each) for at, each in ranked if len(_contenders(each)) > 1]
    if not ranked:
        return None
    folder, contest = max(ranked, key=lambda each: len(each[1].tables))
    standings, rivals = contest.standings, _contenders(contest)
    best = standings.race.unbeaten(rivals)[0]
    most_rows = max(contest.datasets[name]["rows"] for name in contest.tables)
    shown = rivals[: min(len(best) + 1, 3)]
    added = [name for name in standings.means if name not in LIBRARIES]
    ranks = ", ".join(
        f"{LIBRARIES[name].label}{' (an added booster)' * (name in added)} "
        f"{standings.means[name]:.1f}"
        for name in shown
    )
    data = f"{counted(len(contest.tables), 'data set')} of up to {most_rows:,} rows"
    return Answer(
        **_ACCURACY,
        libraries=best if len(best) < len(rivals) else [],
        evidence=f"Mean rank {HOW[contest.name]}, on {data}: {ranks}.",
        caveats=[
            f"{LIBRARIES[name].label} failed on {n_failed} of the {len(contest.tables)} data "
            "sets, and ranks last there."
            for name in rivals
            if (n_failed := sum(contest.rows[t, name]["status"] != "ok" for t in contest.tables))
        ],
        details={
            "folder": folder,
            "contest": contest,
            "contests": [c for at, c in ranked if at == folder and c.tables == contest.tables],
            "added": added,
            "chart": board.diagram(contest),
            "caption": board.caption(runs[folder], contest),
        },
    )


def _contenders(contest: BoardContest) -> list[str]:
    return contest.standings.contenders(aside=contest.with_own_settings)


def _by_comparisons(runs: Runs) -> Answer | None:
    """By how often each library was best, or within noise of the best."""
    verdicts = [(each.verdict, run) for run in runs.values() for each in contests(run)]
    n_best = Counter(n for each, run in verdicts for n in _best(each, run["higher_is_better"]))
    n_ran = Counter(
        gap.entrant
        for each, _ in verdicts
        for gap in each.gaps
        if LIBRARIES[gap.entrant].role == "contender"
    )
    if len(n_ran) < 2:
        return None
    most = [name for name, count in n_best.items() if count == max(n_best.values())]
    tally = [f"{LIBRARIES[name].label} in {n} of {n_ran[name]}" for name, n in n_best.most_common()]
    data = counted(len(runs), "data set")
    evidence = f"Best, or within noise of the best, in comparisons on {data}: {in_words(tally)}."
    return Answer(
        **_ACCURACY,
        libraries=most if len(most) < len(n_ran) else [],
        evidence=evidence if tally else "No library clearly beat a constant prediction.",
        caveats=_caveats("data set", {r["dataset"]["name"]: r["handicaps"] for r in runs.values()}),
    )


def _best(verdict: Verdict, higher_is_better: bool) -> list[str]:
    """The unbeaten that scored better than the constant; none, if it was not clearly beaten."""
    if not verdict.recommended:
        return []
    sign = 1 if higher_is_better else -1
    scores = {gap.entrant: sign * gap.difference for gap in verdict.gaps}
    return [name for name in verdict.unbeaten if scores[name] > scores.get(CONSTANT, -math.inf)]


def _fastest(runs: Runs, races: Races) -> Answer | None:
    quiet = [(at, race) for at, race in races if not is_disturbed(race)]
    return _by_cost(
        runs,
        quiet,
        lambda race: {cell.library: cell.seconds for cell in race},
        quickest,
        name="time",
        title="Fastest to fit",
        claims=("is clearly the fastest", "fits fastest"),
        what="Fit time",
        n_disturbed=len(races) - len(quiet),
    )


def _leanest(runs: Runs, races: Races) -> Answer | None:
    return _by_cost(
        runs,
        races,
        memory_multiples,
        leanest,
        name="memory",
        title="Least memory",
        claims=("clearly needs the least memory", "needs the least memory"),
        what="Fit memory",
    )


def _races(runs: Runs) -> Iterator[tuple[str, list[Cell]]]:
    """The contenders' cells, case by case. A library's defaults build a model of their own."""
    for folder, run in runs.items():
        by_case = grouped(suites.cells_of(run), "case")
        for case in run["cases"] if suites.SUITES[run["suite"]].is_race else ():
            race = [cell for cell in by_case.get(case["name"], ()) if cell.is_contender]
            is_race = len(race) > 1 and not race[0].release  # those meet only their own library's
            if is_race and case["spec"] and case["figure"] == "fit_seconds":
                yield folder, race


def _by_cost(
    runs: Runs,
    races: Races,
    costs: Callable[[Sequence[Cell]], Mapping[str, float]],
    unbeaten: Callable[[Sequence[Cell]], Sequence[Cell]],
    *,
    what: str,
    n_disturbed: int = 0,
    **answer: Any,
) -> Answer | None:
    if not races:
        return None
    rows = {(at, case["name"]): case["rows"] for at, run in runs.items() for case in run["cases"]}
    overall = Overall(
        [
            CaseCosts(at, costs(race), [c.library for c in unbeaten(race)], rows[at, race[0].case])
            for at, race in races
        ]
    )
    losses = Overall(
        [CaseCosts(at, {c.library: c.loss or 1 for c in race}, []) for at, race in races]
    )
    first, *others = overall.ranked
    multiples = [
        f"{LIBRARIES[name].label} {overall.multiple(name).mean:.2f}" for name in others[:3]
    ]
    names = {at: runs[at]["suite"].replace("_", " ") for at, _ in races}
    caveats = {name: runs[at]["handicaps"] for at, name in names.items()}
    for at in {at for at, race in races if race[0].device == "cuda"}:
        caveats[names[at]] = [*runs[at]["handicaps"], "the models were trained on a GPU"]
    best = overall.unbeaten if len(overall.unbeaten) < len(overall.ranked) else []
    most_rows = max(case.rows for case in overall.shared)
    return Answer(
        **answer,
        libraries=best,
        evidence=f"{what} with matched settings, in {counted(len(overall.shared), 'benchmark')} "
        f"of up to {most_rows:,} rows, as a multiple of {LIBRARIES[first].label}’s: "
        f"{', '.join(multiples)}.",
        caveats=[
            *_ahead_on_the_largest(overall, what),
            *_less_accurate(best or [first], losses),
            *_unranked_ahead(overall, what),
            *_caveats("suite", caveats),
            *["All this is from one suite: others may give another order."] * (len(names) == 1),
        ],
        details={
            "overall": overall,
            "losses": losses,
            "suites": {at: suites.SUITES[runs[at]["suite"]].varies or names[at] for at in names},
            "what": what,
            "chart": _multiples_chart(overall, what),
            "n_disturbed": n_disturbed,
        },
    )


def _ahead_on_the_largest(overall: Overall, what: str) -> list[str]:
    """A mean over all sizes can hide that the order changes with the size."""
    most_rows = max(case.rows for case in overall.cases)
    largest = [case for case in overall.cases if case.rows == most_rows]
    multiples = {name: overall.multiple_among(name, largest) for name in overall.ranked[1:]}
    ahead = [
        f"{multiple:.2f} for {LIBRARIES[name].label} "
        f"({counted(len(overall.shared_with_first(name, largest)), 'benchmark')})"
        for name, multiple in multiples.items()
        if multiple and multiple < 1
    ]
    first = LIBRARIES[overall.ranked[0]].label
    return [
        f"The order may differ on larger data. On {most_rows:,} rows, the mean "
        f"{what.lower()} as a multiple of {first}’s was {in_words(ahead)}."
    ] * bool(ahead)


def _less_accurate(libraries: Sequence[str], losses: Overall) -> list[str]:
    """With equal settings, a library may save time or memory by learning less."""
    return [
        f"Over all these benchmarks, with the same number of trees, {LIBRARIES[name].label}’s test "
        f"loss was {excess:.0%} higher than {LIBRARIES[losses.ranked[0]].label}’s on average, so "
        "on their data it may need more trees to be as accurate."
        for name in libraries
        if (excess := losses.multiple(name).mean - 1) >= NOTABLY_HIGHER_LOSS
    ]


def _unranked_ahead(overall: Overall, what: str) -> list[str]:
    first = LIBRARIES[overall.ranked[0]].label
    return [
        f"{LIBRARIES[name].label} ran only {counted(n_cases, 'benchmark')}, and is not ranked. "
        f"There, its {what.lower()} was {multiple:.2f} times {first}’s."
        for name, n_cases in overall.n_cases.items()
        if name not in overall.ranked and (multiple := overall.multiple_in(name) or 1) < 1
    ]


def _caveats(kind: str, by_run: Mapping[str, Sequence[str]]) -> list[str]:
    """Each once, with the names of its runs."""
    where: dict[str, list[str]] = {}
    for name, caveats in by_run.items():
        for caveat in caveats:
            where.setdefault(caveat, []).append(f"“{name}”")
    return [
        f"In the {kind}{'s' * (len(names) > 1)} {in_words(names)}, {caveat}."
        for caveat, names in where.items()
    ]


def _multiples_chart(overall: Overall, what: str) -> Markup:
    labels = [LIBRARIES[name].label for name in overall.ranked]
    rows = [
        {"library": label, **vars(overall.multiple(name))}
        for name, label in zip(overall.ranked, labels, strict=True)
    ]
    ticks = log_ticks(1.01 * min(row["low"] for row in rows), 1.01 * max(r["high"] for r in rows))
    title = f"{what}, as a multiple of {labels[0]}’s (log scale; lower is better)"

    def chart(width: int) -> Any:
        colour, shape = library_marks(overall.ranked, width)
        scale = alt.Scale(type="log", domain=[ticks[0], ticks[-1]], nice=False, padding=12)
        x = alt.X("low:Q", scale=scale, axis=alt.Axis(title=title, values=ticks, format="~r"))
        base = alt.Chart(alt.Data(values=rows)).encode(
            y=alt.Y("library:N", sort=labels, title=None, axis=alt.Axis(labelColor=INK)),
            color=colour.legend(None),
        )
        line = alt.Chart(alt.Data(values=[{"low": 1}])).mark_rule(color=INK).encode(x)
        intervals = base.mark_rule(strokeWidth=4, opacity=0.5).encode(x, x2="high:Q")
        means = base.mark_point(size=170, filled=True, opacity=1, stroke=PAPER)
        means = means.encode(x="mean:Q", shape=shape.legend(None))
        return (line + intervals + means).properties(height=36 * len(rows))

    return draw(chart, title)
