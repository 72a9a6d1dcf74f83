"""A study's charts: its verdicts, its figures' gaps, and its exhibits."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.analysis.wording import in_words, printable, sentence_case
from boostbench.report.charts import INK, MUTED, RULE, WIDE, draw
from boostbench.report.study_headline import CHANGES, counted_rows, full_name
from boostbench.report.study_wording import Row, Summary, measure_words, outcome, outcome_words

# Paul Tol's muted colours that no library has, for series that are not libraries.
_SERIES = ("#44AA99", "#CC6677", "#6699CC", "#997700", "#AA4499", "#117733")
_BACKGROUND = ("Rows", "Loss", "Branches")
_ON_COLOUR = "black"  # text on a mark; the dark theme lightens only colours given in hex
# From best to worst. The outcomes of different kinds of claim share a colour.
_OUTCOMES = {
    "#44AA99": ("exact", "supported", "identical"),
    "#8FBCE6": ("within_noise", "close"),
    "#DDCC77": ("inconclusive",),
    "#E07B8C": ("differs", "contradicted", "different"),
    "#BBBBBB": ("not_run",),
}
_KINDS = {"figure": "published numbers", "statement": "claims", "repeatability": "models"}
_LONG_NAME = 15  # letters; two such do not fit side by side in a legend
_LINE, _LETTER = 15, 7  # pixels: a line's height, and a wide letter's width
_LINEAR_WITHIN = 0.1  # per cent; beyond it, the axis of gaps is logarithmic


def verdict_counts(summary: Summary) -> dict[str, Counter[str]]:
    """The outcomes by section; those of repeated fits, by what was changed."""
    counts: dict[str, Counter[str]] = {}
    for row in counted_rows(summary):
        change = row["claim"]["change"]
        group = CHANGES[change].heading if change else row["claim"]["section"]
        counts.setdefault(group, Counter())[outcome(row)] += 1
    return counts


def outcomes_among(counts: Mapping[str, Counter[str]]) -> list[str]:
    present = {name for own in counts.values() for name in own}
    return [name for names in _OUTCOMES.values() for name in names if name in present]


def _legend_labels(present: Sequence[str]) -> dict[str, str]:
    """By colour."""
    shown = {colour: [n for n in names if n in present] for colour, names in _OUTCOMES.items()}
    return {
        colour: sentence_case(" or ".join(map(outcome_words, names)))
        for colour, names in shown.items()
        if names
    }


def _legend(width: int) -> alt.Legend:
    return alt.Legend(title=None, columns=5 if width == WIDE else 1)


def verdict_chart(summary: Summary) -> Markup:
    if not (counts := verdict_counts(summary)):
        return Markup()
    labels, bars = _legend_labels(outcomes_among(counts)), []
    for group, own in counts.items():
        start = 0
        for colour, label in labels.items():
            if count := sum(own[name] for name in _OUTCOMES[colour]):
                place = {"start": start, "middle": start + count / 2, "end": start + count}
                bars.append({"group": printable(group), "verdict": label, "count": count} | place)
                start += count
    kinds = {row["kind"] for row in summary["claims"]}
    unit = in_words([noun for kind, noun in _KINDS.items() if kind in kinds])

    def chart(width: int) -> Any:
        axis = alt.Axis(title=f"Count of {unit}", tickMinStep=1, format="d", tickCount=6)
        base = alt.Chart(alt.Data(values=bars)).encode(
            alt.Y("group:N", sort=None, title=None, axis=alt.Axis(labelColor=INK))
        )
        scale = alt.Scale(domain=list(labels.values()), range=list(labels))
        filled = base.mark_bar(height=22).encode(
            alt.X("start:Q", axis=axis, scale=alt.Scale(nice=False)),
            alt.X2("end:Q"),
            alt.Color("verdict:N", scale=scale, legend=_legend(width)),
        )
        numbers = base.mark_text(color=_ON_COLOUR, fontSize=12).encode(x="middle:Q", text="count:Q")
        return (filled + numbers).properties(height=32 * len(counts))

    return draw(chart, f"The count of {unit} with each verdict")


def gap_chart(claims: Sequence[Row]) -> Markup:
    """A row for each figure that is not exact, as the author's library measured it."""
    firsts: dict[str, Row] = {}
    for row in claims:
        if row["measured"] is not None:
            firsts.setdefault(row["id"], row)
    rows = [row for row in firsts.values() if row["published"] and row["interval"]]
    if not rows:
        return Markup()
    labels = _legend_labels([row["verdict"] for row in rows])
    label_of = {name: label for colour, label in labels.items() for name in _OUTCOMES[colour]}
    gaps: list[dict[str, Any]] = [
        {"name": printable(full_name(row)), "verdict": label_of[row["verdict"]]}
        | dict(zip(("gap", "low", "high"), percent_gaps(row), strict=True))
        for row in rows
    ]
    reach = 1.2 * max(1, *(abs(gap[end]) for gap in gaps for end in ("gap", "low", "high")))

    def chart(width: int) -> Any:
        powers = [10.0**power for power in range(-1 if width == WIDE else 0, 7)]
        ticks = [0, *(sign * each for each in powers if each <= reach for sign in (-1, 1))]
        axis = alt.Axis(
            title="Measured minus published, in % of the published number (log scale)",
            values=sorted(ticks),
            grid=False,
            labelExpr="datum.value ? format(datum.value, '+,') : '0'",
        )
        scale = alt.Scale(type="symlog", constant=_LINEAR_WITHIN, domain=[-reach, reach])
        x = alt.X("gap:Q", scale=scale, axis=axis)
        colours = alt.Scale(domain=list(labels.values()), range=list(labels))
        colour = alt.Color("verdict:N", scale=colours, legend=_legend(width))
        shapes = alt.Scale(domain=list(labels.values()), range=["circle", "diamond"])
        placed, labelled, height = _under_names(gaps, width)
        y = alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[height, 0], nice=False))
        base = alt.Chart(alt.Data(values=placed)).encode(y)
        names = alt.Chart(alt.Data(values=labelled)).mark_text(align="left", fontSize=12, x=0)
        track = base.mark_rule(color=RULE, strokeWidth=_LINE - 3, opacity=0.5)
        zero = base.mark_tick(color=INK, size=_LINE - 1, orient="vertical", opacity=1)
        frame = names.encode(y, text="line:N") + track + zero.encode(x=alt.datum(0))
        lines = base.mark_rule(strokeWidth=3).encode(alt.X("low:Q"), alt.X2("high:Q"), colour)
        dots = base.mark_point(size=90, filled=True, opacity=1).encode(
            x, colour, alt.Shape("verdict:N", scale=shapes, legend=_legend(width))
        )
        return (frame + lines + dots).properties(height=height)

    return draw(chart, "Each measured number’s gap from the published one, with its interval")


def _under_names(gaps: Sequence[Row], width: int) -> tuple[list[Row], list[Row], int]:
    """The gaps and the lines of their names, each with its depth in pixels; and the full height.

    A claim's name is too long to stand beside its row on a phone.
    """
    placed: list[Row] = []
    lines: list[Row] = []
    depth = _LINE // 2
    for gap in gaps:
        for line in textwrap.wrap(gap["name"], (width - 40) // _LETTER):
            lines.append({"line": line, "y": depth})
            depth += _LINE
        placed.append({**gap, "y": depth + 2})
        depth += _LINE + 10
    return placed, lines, depth - _LINE


def percent_gaps(row: Row) -> list[float]:
    """Of the measured figure, and of the ends of its interval."""
    values = row["measured"], *row["interval"]
    return [100 * (value - row["published"]) / abs(row["published"]) for value in values]


def panels_chart(exhibit: Mapping[str, Any]) -> Markup:
    """One chart, or a grid of small ones that share their scales."""
    panels = exhibit["items"]
    every = [series for panel in panels for series in panel["series"]]
    names = list(dict.fromkeys(printable(each["name"]) for each in every))
    colours = iter(_SERIES * len(names))
    palette = alt.Scale(
        domain=names, range=["#9AA0A6" if name in _BACKGROUND else next(colours) for name in names]
    )
    y_range = [bound(value for each in every for value in each["y"]) for bound in (min, max)]

    def layers(panel: Mapping[str, Any], legend: Any) -> Any:
        x_scale = alt.Scale(
            type="log" if panel["log_x"] else "linear", zero=False, nice=False, padding=8
        )
        ticks: Any = _log_ticks(panel) if panel["log_x"] else alt.Undefined
        x_title = panel["x"] + " (log scale)" * panel["log_x"]
        x_axis = alt.Axis(title=x_title, tickCount=4, values=ticks) if panel["x"] else None
        y_axis = alt.Axis(title=panel["y"], tickCount=4) if panel["y"] else None
        place = (
            alt.X("x:Q", scale=x_scale, axis=x_axis),
            alt.Y("y:Q", scale=alt.Scale(domain=y_range, nice=False, padding=12), axis=y_axis),
            alt.Color("name:N", scale=palette, legend=legend),
        )
        title = alt.Title(
            panel["title"],
            anchor="start",
            fontWeight="normal",
            fontSize=14,
            frame="group",
            color=INK,
        )
        marks = [_marked(each).encode(*place) for each in panel["series"]]
        letters = [
            _points(each)
            .mark_text(color=_ON_COLOUR, fontSize=12)
            .encode(*place[:2], text="label:N")
            for each in panel["series"]
            if each.get("labels")
        ]
        return alt.layer(*marks, *letters, title=title)

    def drawn(panel: Mapping[str, Any], wide: int) -> Markup:
        is_alone = len(panels) == 1
        columns = 1 if max(map(len, names)) > _LONG_NAME else 2
        legend: Any = alt.Legend(title=None, columns=columns, orient="bottom")
        if not panel["x"] or (not is_alone and sum(n not in _BACKGROUND for n in names) < 2):
            legend = None
        return draw(
            lambda width: layers(panel, legend).properties(height=300 if is_alone else 170),
            f"{exhibit['title']}. {panel['title']}",
            wide,
        )

    if len(panels) == 1:
        return drawn(panels[0], WIDE)
    charts = Markup().join(drawn(panel, WIDE // 3 - 8) for panel in panels)
    return Markup('<div class="panels">{}</div>').format(charts)


def _log_ticks(panel: Mapping[str, Any]) -> Any:
    """Powers of ten, where the axis reaches at least two of them."""
    every = [x for series in panel["series"] for x in series["x"]]
    powers = [10**power for power in range(7) if min(every) <= 10**power <= max(every)]
    return powers if len(powers) > 1 else alt.Undefined


def _points(series: Mapping[str, Any]) -> Any:
    rows = [
        {"name": printable(series["name"]), "x": x, "y": y, "step": step, "pair": step // 2}
        for step, (x, y) in enumerate(zip(series["x"], series["y"], strict=True))
    ]
    for row, label in zip(rows, series.get("labels", ()), strict=False):
        row["label"] = label
    return alt.Chart(alt.Data(values=rows))


def _marked(series: Mapping[str, Any]) -> Any:
    chart = _points(series)
    match series["mark"]:
        case "points":
            return chart.mark_circle(size=12, opacity=0.7)
        case "nodes":
            return chart.mark_circle(size=330 if series.get("labels") else 130, opacity=1)
        case "edges":
            return chart.mark_line().encode(detail="pair:N")
    return chart.mark_line(point=series["mark"] == "path", strokeWidth=2).encode(order="step:Q")


def spread_chart(exhibit: Mapping[str, Any]) -> Markup:
    def chart(width: int) -> Any:
        points = alt.Chart(alt.Data(values=exhibit["items"])).mark_circle(size=110, color=MUTED)
        axis = alt.Axis(title=sentence_case(measure_words(exhibit["measure"])), tickCount=5)
        x = alt.X("value:Q", scale=alt.Scale(zero=False, padding=12), axis=axis)
        y = alt.Y("row:N", sort=None, title=None, axis=alt.Axis(labelColor=INK))
        return points.encode(x, y).properties(height=130)

    return draw(chart, exhibit["title"])
