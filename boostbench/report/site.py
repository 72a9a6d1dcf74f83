"""The front page of a folder of runs: each finding is a sentence, its chart, and its evidence."""

import shlex
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

import altair as alt
from markupsafe import Markup

from boostbench.analysis.wording import in_words
from boostbench.data.findings import counted
from boostbench.libraries import LIBRARIES
from boostbench.report import crosscheck, suites, tuning
from boostbench.report.band_chart import Mark, band_chart, in_half_widths
from boostbench.report.charts import INK, draw, library_colours, log_ticks
from boostbench.report.study_charts import gap_chart

Summary = Mapping[str, Any]

_CLEARLY_MORE = 1.1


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
        *_accuracy(runs.get("compare", {})),
        *_evidence(runs),
    ]
    return {"headlines": headlines}


def _costs(runs: Mapping[str, Summary]) -> Iterator[Headline]:
    """Over every case of every suite in which contenders met."""
    held = [(_suite_link(at, run), race) for at, run in runs.items() for race in _races(run)]
    if not held:
        return
    places, races = zip(*held, strict=True)
    times = [{cell["library"]: cell["ratio"]["mean"] for cell in race} for race in races]
    quickest = [[cell["library"] for cell in race if cell["ratio"]["low"] <= 1] for race in races]
    yield Headline(
        "Which is fastest?",
        _leads(quickest, "fitted fastest"),
        _multiples_chart(times, "Fit time"),
        "A dot is one case, and a bar the median. A lead counts only where no rival's interval "
        "reaches it. Each suite's page gives the loss beside the time.",
        [_suite_link(at, run) for at, run in runs.items()],
        _where(places, quickest),
    )
    mibs = [{cell["library"]: max(cell["fit_memory_mib"], 0.1) for cell in race} for race in races]
    memory = [{name: mib / min(own.values()) for name, mib in own.items()} for own in mibs]
    leanest = [[name for name in own if own[name] < _CLEARLY_MORE] for own in memory]
    yield Headline(
        "Which is leanest?",
        _leads(leanest, "took least memory"),
        _multiples_chart(memory, "Fit memory"),
        f"Memory is read once, so a lead counts only from {_CLEARLY_MORE - 1:.0%} on. "
        "The slowest libraries run only the smaller cases.",
        leads=_where(places, leanest),
    )


def _suite_link(folder: str, run: Summary) -> Link:
    return Link(run["suite"].replace("_", " "), folder, run["sentence"])


def _where(places: Sequence[Link], unbeaten: Sequence[Sequence[str]]) -> dict[str, list[Link]]:
    """For each library, the suites in which it alone led, and in how many of their cases."""
    n_cases, leads = Counter(places), dict[str, list[Link]]()
    wins = Counter((own[0], at) for at, own in zip(places, unbeaten, strict=True) if len(own) == 1)
    for (library, place), n_won in wins.most_common():
        link = place._replace(finding=f"{n_won} of {n_cases[place]}")
        leads.setdefault(LIBRARIES[library].label, []).append(link)
    totals = Counter(LIBRARIES[library].label for library, _ in wins.elements())
    return {label: leads[label] for label, _ in totals.most_common()}


def _races(run: Summary) -> Iterator[list[Summary]]:
    """The contenders' cells, case by case. A library's defaults build a model of their own."""
    for case in run["cases"]:
        cells = [
            cell
            for cell in run["cells"]
            if cell["case"] == case["name"] and cell["times"]
            if LIBRARIES[cell["library"]].role == "contender"
        ]
        if len(cells) > 1 and case["spec"] and case["figure"] == "fit_seconds":
            yield cells


def _leads(unbeaten: Sequence[Sequence[str]], did: str) -> str:
    wins = Counter(LIBRARIES[own[0]].label for own in unbeaten if len(own) == 1)
    cases = counted(len(unbeaten), "benchmark case")
    if not wins:
        return f"Over {cases}, no library clearly {did}."
    leads, n_close = _counts(wins, did), len(unbeaten) - wins.total()
    return f"Of {cases}, {leads}{f', with {n_close} too close to call' if n_close else ''}."


def _counts(by_library: Counter[str], did: str) -> str:
    (first, n_first), *others = by_library.most_common()
    return in_words([f"{first} {did} in {n_first}", *(f"{name} in {n}" for name, n in others)])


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


def _accuracy(runs: Mapping[str, Summary]) -> Iterator[Headline]:
    contests = [
        (Link(f"{run['dataset']['name']}, {name}", folder, verdict["sentence"]), verdict)
        for folder, run in runs.items()
        for name, verdict in run["verdicts"].items()
    ]
    if not contests:
        return
    marks = [
        Mark(link.text, gap["library"], abs(in_half_widths(gap["interval"])))
        for link, verdict in contests
        for gap in verdict["gaps"]
        if LIBRARIES[gap["library"]].role == "contender"
    ]
    description = "How far each library is behind the leader of each contest"
    yield Headline(
        "Which is most accurate?",
        _standing([verdict for _, verdict in contests]),
        band_chart(marks, "Behind the leader", description, signed=False) if marks else None,
        "Inside the band, a library is within noise of the leader, at 95%. Outside it, the library "
        "is clearly behind, though perhaps by little: each contest's page says by how much.",
        [link for link, _ in contests],
    )


def _standing(verdicts: Sequence[Summary]) -> str:
    """Who was never or seldom beaten, and who won outright."""
    contests = counted(len(verdicts), "contest")
    unbeaten = Counter(LIBRARIES[name].label for each in verdicts for name in each["unbeaten"])
    if not unbeaten:
        return f"Of {contests}, none had a library that finished."
    wins = Counter(LIBRARIES[each["winner"]].label for each in verdicts if each["winner"])
    won = in_words([f"{name} won {count}" for name, count in wins.most_common()] or ["None won"])
    return f"Of {contests}, {_counts(unbeaten, 'was best or within noise of it')}. {won} outright."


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
            yield Headline(run["question"], run["sentence"], suites.chart_of(run), links=[link])
    for folder, run in runs.get("study", {}).items():
        chart, link = gap_chart(run["claims"]), Link("Every claim, and its verdict", folder)
        caption = "Each published figure's gap. The band is its noise."
        yield Headline(run["title"], run["sentence"], chart, caption, [link])
    for folder, run in runs.get("tune", {}).items():
        heading = f"{LIBRARIES[run['library']].label}, tuned on {run['dataset']['name']}"
        link = Link("The search, and its best candidate", folder)
        yield Headline(heading, tuning.answer(run), links=[link])
