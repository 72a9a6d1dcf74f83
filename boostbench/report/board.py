"""A board's page: its critical-difference diagrams, its charts of time, and what went wrong."""

import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
from markupsafe import Markup
from rich.cells import cell_len

from boostbench.analysis.board import HOW, BoardContest, Times, board_contests
from boostbench.analysis.intervals import CONFIDENCE
from boostbench.analysis.ranks import Standings
from boostbench.analysis.wording import in_words, printable, sentence_case
from boostbench.data.messages import counted
from boostbench.errors import listed
from boostbench.libraries import LIBRARIES, Spec
from boostbench.libraries.spec import FIXING_ROUNDS
from boostbench.report.charts import INK, NARROW, WIDE, draw, library_marks, log_ticks

Summary = Mapping[str, Any]

_FONT = 'font-family="Helvetica, Arial, Liberation Sans, sans-serif" font-size="14"'
_LETTER, _LINE, _BAR = 8, 22, 9  # pixels: a letter's width; the steps between labels and bars
_AXIS, _LONGEST_LABEL = 84, 22
_MAIN_SETTINGS = ("n_estimators", "learning_rate", "max_depth", "reg_lambda", "max_bins")
_FILE_WIDTH, _NOTE_LETTERS = 720, 100
# A warning's advice is for whoever ran the command. The page's reader needs only its finding.
_ADVICE = re.compile(r": raise (it|--[a-z]+)\.$")
_FEW_CANDIDATES = re.compile(r"--trials \d")


@dataclass(frozen=True)
class Problem:
    """One reason, with all the places in which it held."""

    entrant: str | None  # None: it is the tables' own
    what: str
    contests: Sequence[str]
    tables: Sequence[str]
    reason: str

    @property
    def is_failure(self) -> bool:
        return self.what in ("failed", "timed out", "ranked last")

    def __str__(self) -> str:
        contests = f" ({', '.join(self.contests)})" * bool(self.contests)
        start = f"{self.entrant} {self.what} on" if self.entrant else f"{self.what.capitalize()}:"
        return f"{start} {listed(self.tables)}{contests}: {self.reason}"


def page_variables(summary: Summary) -> dict[str, Any]:
    contests = board_contests(summary)
    return {
        "contests": contests,
        "HOW": HOW,
        "machine_numbers": {name: at for at, name in enumerate(summary["machines"], start=1)},
        "warnings": [
            _ADVICE.sub(".", each)
            for each in summary["warnings"]
            if not _FEW_CANDIDATES.search(each)
        ],
        "added": _added(summary),
        **_matched(summary),
        "light_tuning": _light_tuning(summary),
        "problems": problems(summary, contests),
        "diagram": diagram,
        "time_chart": _time_chart,
        "test_of": test_of,
        "anchors": {name: f"data-set-{at}" for at, name in enumerate(summary["tables"], start=1)},
    }


def _matched(summary: Summary) -> dict[str, Any]:
    """The settings that a reader would ask for first, and any others that were given."""
    given = summary["rules"]["settings"] or {}
    spec = vars(Spec.from_settings(given))
    return {
        "matched": {name: spec[name] for name in (*_MAIN_SETTINGS, *given)},
        "stops_early": [
            name
            for name, data in summary["datasets"].items()
            if (data.get("loss") or data.get("query")) and not given.keys() & FIXING_ROUNDS
        ],
    }


def _added(summary: Summary) -> dict[str, dict[str, str]]:
    """Those that were given to --enter, each with the versions of its packages, where known."""
    added: dict[str, dict[str, str]] = {}
    for row in summary["results"]:
        if row["entrant"] not in LIBRARIES:
            added.setdefault(row["entrant"], {}).update(row.get("packages", {}))
    return added


def test_of(standings: Standings) -> str:
    p, least_gap = standings.friedman_p, standings.critical_difference
    if p is None:
        return "A significance test needs two models and two data sets."
    p_value = "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"
    test = "The sign test" if len(standings.ranks) == 2 else "Friedman’s test"
    if p >= 1 - CONFIDENCE:
        return f"{test} finds no significant difference between the models ({p_value})."
    return (
        f"{test} finds that the models differ ({p_value}). A gap in mean rank is significant if it "
        f"exceeds {least_gap:.2f}, Nemenyi’s critical difference at the 5% level."
    )


def _light_tuning(summary: Summary) -> str:
    """What the search's warning of too few candidates means for the ranks, if it gave one."""
    if not any(map(_FEW_CANDIDATES.search, summary["warnings"])):
        return ""
    return (
        f"Each library tried only {counted(summary['rules']['trials'], 'set')} of hyperparameters "
        "in each fold, so these are the ranks of lightly tuned models."
    )


def caption(summary: Summary, contest: BoardContest) -> str:
    """What must be said beside ranks that leave the page, as for a paper."""
    sentences = [test_of(contest.standings), contest.exemption]
    sentences += [_light_tuning(summary)] * (contest.name == "tuned")
    most_rows = summary["rules"]["max_rows"]
    tables = [contest.datasets[name] for name in contest.tables]
    if n_sampled := sum(each["table_rows"] > each["rows"] == most_rows for each in tables):
        sentences += [
            f"On {counted(n_sampled, 'data set')}, a sample of {most_rows:,} rows was used."
        ]
    if left_out := {*summary["left_out"], *contest.absent} - {*contest.tables}:
        sentences += [f"{counted(len(left_out), 'more data set')} could not be ranked."]
    return " ".join(filter(None, sentences))


def problems(summary: Summary, contests: Sequence[BoardContest]) -> list[Problem]:
    found: dict[tuple[Any, ...], list[str]] = {}
    for table, reason in summary["left_out"].items():
        found.setdefault((None, "left out", reason, None), []).append(table)
    for contest in contests:
        for (table, entrant), row in contest.rows.items():
            what, reason = row["status"].replace("_", " "), row["reason"]
            if row["collapsed"]:
                what, reason = "ranked last", "it scored no better than a constant prediction"
            if what != "ok":
                found.setdefault((entrant, what, reason, contest.name), []).append(table)
        for table, absent in contest.absent.items():
            if absent:
                reason = f"{in_words(absent)} did not run there, and ranks need the same data sets"
                found.setdefault((None, "not ranked", reason, contest.name), []).append(table)
    merged: dict[tuple[Any, ...], list[str]] = {}
    for (*problem, name), tables in found.items():
        merged.setdefault((*problem, tuple(tables)), []).extend(filter(None, [name]))
    return [
        Problem(entrant, what, names, tables, reason)
        for (entrant, what, reason, tables), names in merged.items()
    ]


def diagram(contest: BoardContest) -> Markup:
    """Framed as `draw` frames a chart: for a page's column, and for a phone's."""
    drawings = (
        f'<div class="{name}" aria-hidden="true">'
        f"{_svg(width, *_diagram(contest.standings, width))}</div>"
        for name, width in (("wide", WIDE), ("narrow", NARROW))
    )
    label = f"Mean ranks {HOW[contest.name]}, and the critical difference"
    return Markup(f'<div class="chart" role="img" aria-label="{label}">{"".join(drawings)}</div>')


def diagram_file(summary: Summary, contests: Sequence[BoardContest]) -> str:
    """Every contest's diagram, one below the other, on white."""
    parts, top = ['<rect width="100%" height="100%" fill="#fff"/>'], 0.0
    for contest in (each for each in contests if each.tables):
        height, drawing = _diagram(contest.standings, _FILE_WIDTH)
        title = f"{HOW[contest.name]}, on {counted(len(contest.tables), 'data set')}"
        heading = _text(_FILE_WIDTH / 2, 24, sentence_case(title), "middle")
        parts += [f'<g transform="translate(0 {top:g})"><g font-weight="bold">{heading}</g>']
        parts += [f'<g transform="translate(0 30)">{drawing}</g><g font-size="12">']
        for line in textwrap.wrap(caption(summary, contest), _NOTE_LETTERS):
            height += 16
            parts += [_text(_FILE_WIDTH / 2, height + 34, line, "middle")]
        parts += ["</g></g>"]
        top += height + 50
    return f"<!-- Written by boostbench board -->\n{_svg(_FILE_WIDTH, top, ''.join(parts))}\n"


def _svg(width: int, height: float, content: str) -> str:
    size = f'width="{width}" height="{height:g}" viewBox="0 0 {width} {height:g}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {_FONT} fill="{INK}">{content}</svg>'


def _diagram(standings: Standings, width: int) -> tuple[float, str]:
    """Its height and its marks. The worse half is labelled on the right, if there is room."""
    means, groups, n_entrants = standings.means, standings.groups(), len(standings.ranks)
    labels = {name: f"{_short(LIBRARIES[name].label)} {mean:.2f}" for name, mean in means.items()}
    room = _LETTER * max(map(cell_len, labels.values())) + 20
    n_left = n_entrants if width == NARROW else math.ceil(n_entrants / 2)
    left, right = room, width - (12 if width == NARROW else room)

    def x(rank: float) -> float:
        return left + (rank - 1) / max(n_entrants - 1, 1) * (right - left)

    start = min(left, width - _LETTER * len("Critical difference: 0.00"))  # of the two titles
    marks = [_line(f"M{left} {_AXIS}H{right}"), _text(start, _AXIS - 31, "Mean rank (1 is best)")]
    step = math.ceil(20 * n_entrants / (right - left))
    for rank in range(1, n_entrants + 1):
        marks.append(_line(f"M{x(rank):.1f} {_AXIS}v-6"))
        marks += [_text(x(rank), _AXIS - 11, str(rank), "middle")] * ((rank - 1) % step == 0)
    if least_gap := standings.critical_difference:
        marks.append(_text(start, 14, f"Critical difference: {least_gap:.2f}"))
        if least_gap <= n_entrants - 1:
            marks.append(_line(f"M{left} 21v8m0 -4H{x(1 + least_gap):.1f}m0 -4v8"))
    first = _AXIS + _BAR * len(groups) + _LINE
    for at, (name, mean) in enumerate(means.items()):
        is_left = at < n_left
        y = first + _LINE * (at if is_left else n_entrants - 1 - at)
        end = left - 8 if is_left else right + 8
        marks.append(_line(f"M{x(mean):.1f} {_AXIS}V{y}H{end}", LIBRARIES[name].colour, 2))
        place, anchor = (end - 6, "end") if is_left else (end + 6, "start")
        marks.append(_text(place, y + 5, labels[name], anchor))
    for at, group in enumerate(groups):
        best, worst = x(means[group[0]]) - 4, x(means[group[-1]]) + 4
        marks.append(_line(f"M{best:.1f} {_AXIS + 12 + _BAR * at}H{worst:.1f}", INK, 4))
    return first + _LINE * (max(n_left, n_entrants - n_left) - 1) + 12, "".join(marks)


def _short(label: str) -> str:
    kept = 10 * len(label) // cell_len(label)  # a Chinese letter is as wide as two
    return label if cell_len(label) <= _LONGEST_LABEL else f"{label[:kept]}…{label[-kept:]}"


def _line(path: str, colour: str = INK, width: int = 1) -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    start = f'<text x="{x:.1f}" y="{y:g}" text-anchor="{anchor}">'
    return f"{start}{Markup.escape(printable(text))}</text>"


def _time_chart(contest: BoardContest, times: Times) -> Markup:
    points, n_entrants = list(_points(contest.standings, times)), len(contest.entrants)
    ticks = log_ticks(min(each["least"] for each in points), max(each["most"] for each in points))

    def chart(width: int) -> Any:
        colour, shape = library_marks(list(times.seconds), width)
        shown = ticks if len(ticks) < (12 if width == WIDE else 7) else ticks[::3]
        x = alt.X(
            "seconds:Q",
            scale=alt.Scale(type="log", domain=[ticks[0], ticks[-1]], nice=False),
            axis=alt.Axis(
                title="CPU time of one fit in seconds (log scale)", values=shown, format="~r"
            ),
        )
        y = alt.Y(
            "rank:Q",
            scale=alt.Scale(domain=[1, n_entrants], reverse=True, nice=False, padding=8),
            axis=alt.Axis(title="Mean rank (1 is best)", values=list(range(1, n_entrants + 1))),
        )
        base = alt.Chart(alt.Data(values=points)).encode(x, y, colour)
        ranks = base.mark_rule().encode(y=alt.Y("low:Q"), y2="high:Q")
        seconds = base.mark_rule().encode(x=alt.X("least:Q"), x2="most:Q")
        dots = base.mark_point(size=130, filled=True, opacity=1).encode(shape)
        return (dots + ranks + seconds).properties(height=300)

    return draw(chart, "Each model’s mean rank against the time of its fits")


def _points(standings: Standings, times: Times) -> Iterator[dict[str, Any]]:
    for name, seconds in times.seconds.items():
        yield {
            "library": LIBRARIES[name].label,
            "rank": standings.means[name],
            **dict(zip(("low", "high"), standings.interval(name), strict=True)),
            "seconds": seconds.mean,
            "least": seconds.low,
            "most": seconds.high,
        }
