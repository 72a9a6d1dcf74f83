"""The front page of a folder of runs: each finding is a sentence, its chart, and its evidence."""

import math
import shlex
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import altair as alt
from markupsafe import Markup

from boostbench.analysis.answers import counts, tally
from boostbench.analysis.board import board_contests
from boostbench.analysis.cells import (
    CLEARLY_MORE_MEMORY,
    Cell,
    fastest,
    grouped,
    is_disturbed,
    leanest,
    memory_multiples,
    quickest,
)
from boostbench.analysis.wording import in_words
from boostbench.data.messages import counted
from boostbench.libraries import CONSTANT, LIBRARIES
from boostbench.report import board, crosscheck, suites, tuning
from boostbench.report.charts import (
    INK,
    Mark,
    band_chart,
    draw,
    in_half_widths,
    library_colours,
    log_ticks,
)
from boostbench.report.study import gap_chart

Summary = Mapping[str, Any]


class Link(NamedTuple):
    text: str
    folder: str
    finding: str = ""  # what the page behind it found


@dataclass(frozen=True)
class Headline:
    heading: str
    sentence: str
    chart: Markup | None = None
    caption: str = ""
    links: Sequence[Link] = field(default_factory=list)
    leads: Mapping[str, Sequence[Link]] = field(default_factory=dict)  # each library's suites
    caveat: str = ""


def site_summary(runs: Mapping[str, tuple[str, Summary]], name: str) -> dict[str, Any]:
    """`runs` gives each folder's latest run, with its kind."""
    latest = max((summary for _, summary in runs.values()), key=lambda each: each["finished"])
    by_kind: dict[str, dict[str, Summary]] = {}
    for folder, (kind, summary) in runs.items():
        by_kind.setdefault(kind, {})[quote(folder)] = summary
    return {
        "runs": by_kind,
        "environment": latest["environment"],
        "finished": latest["finished"],
        "command": shlex.join(["boostbench", "report", name]),
    }


def page_variables(summary: Summary) -> dict[str, Any]:
    runs = summary["runs"]
    headlines = [
        *_costs(runs.get("suite", {})),
        *_boards(runs.get("board", {})),
        *_accuracy(runs.get("compare", {})),
        *_evidence(runs),
    ]
    # A bench run only lists suites, each of which has its own machine.
    named = {unquote(at): run for kind in runs if kind != "bench" for at, run in runs[kind].items()}
    return {"headlines": headlines, "machines": suites.machines(named)}


def _costs(runs: Mapping[str, Summary]) -> Iterator[Headline]:
    """Over every case of every suite in which contenders met."""
    links = {
        at: Link(run["suite"].replace("_", " "), at, suites.read(run)["sentence"])
        for at, run in runs.items()
    }
    held = [(links[at], race) for at, run in runs.items() for race in _races(run)]
    if not held:
        return
    places, races = zip(*held, strict=True)
    cases = counted(len(races), "benchmark case")
    times = [
        {cell.library: cell.seconds / fastest(race).seconds for cell in race}
        for race in races
        if not is_disturbed(race)
    ]
    by_time, by_memory = list(map(quickest, races)), list(map(leanest, races))
    handicapped: dict[str, list[str]] = {}
    for at, run in runs.items():
        for handicap in run["handicaps"]:
            handicapped.setdefault(handicap, []).append(links[at].text)
    on_gpu = dict.fromkeys(place.text for place, race in held if race[0].device == "cuda")
    gpu_caveat = (
        [f"In {in_words(list(on_gpu))}, the models were trained on a GPU."] if on_gpu else []
    )
    caveats = [f"In {in_words(names)}, {how}." for how, names in handicapped.items()]
    yield Headline(
        "Which is fastest?",
        f"Of {cases}, {tally(by_time, 'fitted fastest')}.",
        _multiples_chart(times, "Fit time") if times else None,
        "A dot is one case, and a bar the median. A lead counts only where no rival's interval "
        "reaches it, and no fit was disturbed. Each suite's page gives the loss beside the time.",
        list(links.values()),
        _where(places, by_time),
        " ".join(caveats + gpu_caveat),
    )
    yield Headline(
        "Which is leanest?",
        f"Of {cases}, {tally(by_memory, 'took least memory')}.",
        _multiples_chart(list(map(memory_multiples, races)), "Fit memory"),
        f"Memory is read once, so a lead counts only from {CLEARLY_MORE_MEMORY - 1:.0%} on. "
        "The slowest libraries run only the smaller cases.",
        leads=_where(places, by_memory),
        caveat=" ".join(f"{each} Only the host's memory counts here." for each in gpu_caveat),
    )


def _where(places: Sequence[Link], unbeaten: Sequence[Sequence[Cell]]) -> dict[str, list[Link]]:
    """For each library, the suites in which it alone led, and in how many of their cases."""
    n_cases, leads = Counter(places), dict[str, list[Link]]()
    wins = Counter(
        (own[0].library, at) for at, own in zip(places, unbeaten, strict=True) if len(own) == 1
    )
    for (library, place), n_won in wins.most_common():
        link = place._replace(finding=f"{n_won} of {n_cases[place]}")
        leads.setdefault(LIBRARIES[library].label, []).append(link)
    totals = Counter(LIBRARIES[library].label for library, _ in wins.elements())
    return {label: leads[label] for label, _ in totals.most_common()}


def _races(run: Summary) -> Iterator[list[Cell]]:
    """The contenders' cells, case by case. A library's defaults build a model of their own."""
    by_case = grouped(suites.cells_of(run), "case")
    for case in run["cases"] if suites.SUITES[run["suite"]].is_race else ():
        race = [cell for cell in by_case.get(case["name"], ()) if cell.is_contender]
        is_race = len(race) > 1 and not race[0].release  # releases race only their own library's
        if is_race and case["spec"] and case["figure"] == "fit_seconds":
            yield race


def _multiples_chart(races: Sequence[Mapping[str, float]], what: str) -> Markup:
    multiples: dict[str, list[float]] = {}
    for race in races:
        for library, multiple in race.items():
            multiples.setdefault(library, []).append(multiple)
    names = sorted(multiples, key=lambda name: statistics.median(multiples[name]))
    rows = [
        {"library": LIBRARIES[name].label, "times": t} for name in names for t in multiples[name]
    ]
    ticks = log_ticks(1.01, max(1.02, *(max(own) for own in multiples.values())))

    def chart(width: int) -> Any:
        scale = alt.Scale(type="log", domain=[1, ticks[-1]], nice=False, padding=10)
        axis = alt.Axis(title=f"{what} ÷ the case’s least", values=ticks, format="~r")
        labels = [LIBRARIES[name].label for name in names]
        base = alt.Chart(alt.Data(values=rows)).encode(
            y=alt.Y("library:N", sort=labels, title=None, axis=alt.Axis(labelColor=INK))
        )
        dots = base.mark_circle(size=90, opacity=0.45).encode(
            alt.X("times:Q", scale=scale, axis=axis),
            color=alt.Color("library:N", scale=library_colours(names), legend=None),
        )
        medians = base.mark_tick(color=INK, thickness=2, size=22).encode(x="median(times):Q")
        return (dots + medians).properties(height=36 * len(names))

    return draw(chart, f"{what} of each library in each case, as a multiple of the least")


def _boards(runs: Mapping[str, Summary]) -> Iterator[Headline]:
    for folder, run in runs.items():
        first, *others = board_contests(run)
        max_rows = run["rules"]["max_rows"]
        yield Headline(
            "Which ranks best over many tables?",
            first.sentence,
            board.diagram(first) if first.tables else None,
            f"Mean ranks. A bar joins entrants that cannot be told apart. "
            f"{board.test_of(first.standings)}"
            + (f" No table has more than {max_rows:,} rows." if max_rows else ""),
            [
                *(Link(each.name, folder, each.sentence) for each in others),
                Link("The board, table by table", folder),
            ],
        )


def _accuracy(runs: Mapping[str, Summary]) -> Iterator[Headline]:
    contests = [
        (Link(f"{run['dataset']['name']}, {name}", folder, verdict["sentence"]), verdict, run)
        for folder, run in runs.items()
        for name, verdict in run["verdicts"].items()
    ]
    if not contests:
        return
    marks = [
        Mark(link.text, gap["entrant"], abs(in_half_widths(gap["interval"])))
        for link, verdict, _ in contests
        for gap in verdict["gaps"]
        if verdict["recommended"] and LIBRARIES[gap["entrant"]].role == "contender"
    ]
    description = "How far each library is behind the leader of each contest"
    handicapped: dict[str, list[str]] = {}
    for run in runs.values():
        for handicap in run["handicaps"]:
            handicapped.setdefault(handicap, []).append(run["dataset"]["name"])
    yield Headline(
        "Which is most accurate?",
        _standing(
            [_best(verdict, run["higher_is_better"]) for _, verdict, run in contests],
            [verdict["winner"] for _, verdict, _ in contests if verdict["winner"]],
        )
        + _absences([verdict for _, verdict, _ in contests]),
        band_chart(marks, "Behind the leader", description, signed=False) if marks else None,
        "Inside the band, a library is within noise of the leader, at 95%. Outside it, the library "
        "is clearly behind, though perhaps by little: each contest's page says by how much.",
        [link for link, _, _ in contests],
        caveat=" ".join(
            f"In the matched contest on {in_words(names)}, {how}."
            for how, names in handicapped.items()
        ),
    )


def _best(verdict: Summary, higher_is_better: bool) -> list[str]:
    """The unbeaten that scored better than the constant; none, if it was not clearly beaten."""
    if not verdict["recommended"]:
        return []
    sign = 1 if higher_is_better else -1
    scores = {gap["entrant"]: sign * gap["difference"] for gap in verdict["gaps"]}
    return [name for name in verdict["unbeaten"] if scores[name] > scores.get(CONSTANT, -math.inf)]


def _standing(best: Sequence[Sequence[str]], winners: Sequence[str]) -> str:
    """Who was never or seldom beaten, and who won outright."""
    contests = counted(len(best), "contest")
    unbeaten = Counter(LIBRARIES[name].label for own in best for name in own)
    if not unbeaten:
        return f"Of {contests}, none had a contender that clearly beat a constant prediction."
    wins = Counter(LIBRARIES[name].label for name in winners)
    won = in_words([f"{name} won {count}" for name, count in wins.most_common()] or ["None won"])
    sentence = (
        f"Of {contests}, {counts(unbeaten, 'was best or within noise of it')}. {won} outright."
    )
    if n_void := sum(not own for own in best):
        sentence += f" In {n_void}, no contender clearly beat a constant prediction."
    return sentence


def _absences(verdicts: Sequence[Summary]) -> str:
    """A count is no fair figure for a contender that missed contests, unless that is said."""
    named = {name for verdict in verdicts for name in verdict["unbeaten"]}
    present = Counter(gap["entrant"] for verdict in verdicts for gap in verdict["gaps"])
    by_count: dict[int, list[str]] = {}
    for name, count in present.most_common():
        if name in named and count < len(verdicts):
            by_count.setdefault(count, []).append(LIBRARIES[name].label)
    parts = [f"{in_words(names)} took part in only {count}" for count, names in by_count.items()]
    return f" Of them all, {'; '.join(parts)}." if parts else ""


def _evidence(runs: Mapping[str, Mapping[str, Summary]]) -> Iterator[Headline]:
    for folder, run in runs.get("crosscheck", {}).items():
        chart = crosscheck.page_variables(run)["chart"]
        link = Link("The matrix, case by case", folder)
        caption = "The worst error of each case, against the most that passes."
        if departures := [each["title"] for each in run["findings"] if each["reproduced"]]:
            caption += f" Known departures are listed apart: {'; '.join(departures)}."
        yield Headline("Do we know what they compute?", run["sentence"], chart, caption, [link])
    for folder, run in runs.get("suite", {}).items():
        if run.get("headroom"):
            link = Link("The reference against each rival", folder)
            yield Headline(
                run["question"], suites.read(run)["sentence"], suites.chart_of(run), links=[link]
            )
        elif run.get("releases"):
            link = Link("Time, memory and loss, release by release", folder)
            yield Headline(run["question"], suites.read(run)["sentence"], links=[link])
    for folder, run in runs.get("study", {}).items():
        chart, link = gap_chart(run["claims"]), Link("Every claim, and its verdict", folder)
        caption = "Each published figure's gap. The band is its noise."
        yield Headline(run["title"], run["sentence"], chart, caption, [link])
    for folder, run in runs.get("diff", {}).items():
        link = Link("The two models, side by side", folder)
        yield Headline(in_words(run["files"]), run["sentence"], links=[link])
    for folder, run in runs.get("check", {}).items():
        link = Link("Each measure, and the model", folder)
        yield Headline(f"From {run['base']} to {run['head']}", run["sentence"], links=[link])
    for folder, run in runs.get("tune", {}).items():
        heading = f"{LIBRARIES[run['library']].label}, tuned on {run['dataset']['name']}"
        link = Link("The search, and its best candidate", folder)
        yield Headline(heading, tuning.answer(run), links=[link])
