"""A study's page and charts, and its verdicts as the terminal shows them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
from markupsafe import Markup
from rich.console import Console

from boostbench.analysis.wording import MISSING, figure, printable
from boostbench.report.charts import INK, MUTED, WIDE, Mark, band_chart, draw, in_half_widths
from boostbench.report.terminal import plain_table

# Paul Tol's muted colours that no library has, for series that are not libraries.
_SERIES = ("#44AA99", "#CC6677", "#6699CC", "#997700", "#AA4499", "#117733")
_BACKGROUND = ("Rows", "Loss", "Branches")

Summary = Mapping[str, Any]

CHANGES = {
    "rerun": "A rerun",
    "threads": "Two threads",
    "row_order": "Row order",
    "column_order": "Column order",
    "float32": "float32 input",
    "reload": "Save and load",
}
_COLOURS = {"differs": "red", "contradicted": "red", "not_run": "dim", "inconclusive": "yellow"}
_PLUS_OR_MINUS = re.compile(r" ?\(?(?:±|\+/?-) ?")
_EXPLAINS = {
    "all": "explains it",
    "most": "explains most of it",
    "part": "explains part of it",
    "little": "does not explain it",
}
_MOST_DECIMALS = 4  # of a percentage; a fraction gets two more
_FEW_DIGITS = 100  # in units of the last printed one
_LEAST_IN_FULL, _MOST_IN_FULL = 1e-6, 1e6


def gap_chart(claims: Sequence[Mapping[str, Any]]) -> Markup:
    marks = [
        Mark(
            row["claim"]["section"],
            row["library"],
            in_half_widths(row["interval"] or (0, 0), row["published"]),
        )
        for row in claims
        if row["kind"] == "figure" and row["measured"] is not None
    ]
    description = "Each figure’s gap from the published one; the band is its noise"
    return band_chart(marks, "Measured minus published", description) if marks else Markup()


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
        x_axis = alt.Axis(title=panel["x"], tickCount=4, values=ticks) if panel["x"] else None
        y_axis = alt.Axis(title=panel["y"], tickCount=4, titlePadding=6) if panel["y"] else None
        place = (
            alt.X("x:Q", scale=x_scale, axis=x_axis),
            alt.Y("y:Q", scale=alt.Scale(domain=y_range, nice=False, padding=8), axis=y_axis),
            alt.Color("name:N", scale=palette, legend=legend),
        )
        title = alt.Title(
            panel["title"], anchor="start", fontWeight="normal", fontSize=14, frame="group"
        )
        return alt.layer(*(_marked(each).encode(*place) for each in panel["series"]), title=title)

    def drawn(panel: Mapping[str, Any], wide: int) -> Markup:
        is_alone = len(panels) == 1
        legend = (
            alt.Legend(title=None, columns=3, labelLimit=220, orient="bottom")
            if panel["x"]
            else None
        )
        if not is_alone and sum(name not in _BACKGROUND for name in names) < 2:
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


def _marked(series: Mapping[str, Any]) -> Any:
    rows = [
        {"name": printable(series["name"]), "x": x, "y": y, "step": step, "pair": step // 2}
        for step, (x, y) in enumerate(zip(series["x"], series["y"], strict=True))
    ]
    chart = alt.Chart(alt.Data(values=rows))
    match series["mark"]:
        case "points":
            return chart.mark_circle(size=12, opacity=0.7)
        case "nodes":
            return chart.mark_circle(size=130, opacity=1)
        case "edges":
            return chart.mark_line().encode(detail="pair:N")
    return chart.mark_line(point=series["mark"] == "path", strokeWidth=2).encode(order="step:Q")


def spread_chart(exhibit: Mapping[str, Any]) -> Markup:
    def chart(width: int) -> Any:
        points = alt.Chart(alt.Data(values=exhibit["items"])).mark_circle(size=110, color=MUTED)
        axis = alt.Axis(title=exhibit["measure"].upper(), tickCount=5)
        x = alt.X("value:Q", scale=alt.Scale(zero=False, padding=12), axis=axis)
        y = alt.Y("row:N", sort=None, title=None, axis=alt.Axis(labelColor=INK))
        return points.encode(x, y).properties(height=130)

    return draw(chart, exhibit["title"])


def as_printed(value: float | None, row: Mapping[str, Any], more_digits: int = 0) -> str:
    """In the unit of the row's published figure, and to its digits."""
    if value is None:
        return MISSING
    if not (printed := row["claim"]["published"]):
        return _as_known(value, *(row["interval"] or (value, value)))
    unit, printed = "%" * ("%" in printed), _PLUS_OR_MINUS.split(printed)[0]
    if "e" in printed.lower():
        if 1 < abs(row["published"]) < _MOST_IN_FULL:
            return figure(value, digits=4)
        return f"{value:.3e}".replace("e+0", "e").replace("-", "−")
    decimals = len(re.sub(r"\D", "", printed.partition(".")[2]))
    value *= 100 if unit else 1
    if (decimals or unit) and abs(value) * 10**decimals < _FEW_DIGITS:
        decimals += more_digits
    decimals = min(decimals, _MOST_DECIMALS + 2 * (not unit))
    sign = "+" if printed[0] in "+-−" and not more_digits else ""
    return f"{value:{sign}z,.{decimals}f}{unit}".replace("-", "−")


def published(row: Mapping[str, Any]) -> str:
    """The row's figure, with its ± as printed."""
    _, *error = _PLUS_OR_MINUS.split((row["claim"]["published"] or "").rstrip(")"))
    return " ± ".join([as_printed(row["published"], row), *error])


def _as_known(value: float, low: float, high: float) -> str:
    """To the second digit of its interval's width, past which all is noise."""
    if high - low > _LEAST_IN_FULL:
        return figure(value, like=high - low, digits=2)
    if 0 < abs(value) < _LEAST_IN_FULL:
        return f"{value:.2g}"
    return f"{value:,.0f}" if value == round(value) else figure(value, digits=3)


def page_variables(summary: Summary) -> dict[str, Any]:
    sections: dict[tuple[str, str], dict[str, list[Any]]] = {}
    for row in summary["claims"]:
        section = sections.setdefault((row["claim"]["section"], row["kind"]), {})
        section.setdefault(row["claim"]["name"], []).append(row)
    titles = [title for title, _ in sections]
    tables = summary.get("tables", {}).values()
    charts = {"lesson": panels_chart, "curves": panels_chart, "spread": spread_chart}
    return {
        "sections": dict(sorted(sections.items(), key=lambda each: titles.index(each[0][0]))),
        "table_of": {cell: t for t in tables for cells in t["rows"].values() for cell in cells},
        "unexplained": unexplained(summary),
        "published": published,
        "gap_chart": gap_chart(summary["claims"]),
        "charts": [
            charts[each["kind"]](each) if each["kind"] in charts and each["items"] else None
            for each in summary["exhibits"]
        ],
        "as_printed": as_printed,
        "CHANGES": CHANGES,
    }


def unexplained(summary: Summary) -> list[str]:
    """The claims that differ or fail on their author's library, and whose cause no test found."""
    firsts = {row["id"]: row for row in reversed(summary["claims"]) if row["measured"] is not None}
    return [
        name
        for name, row in reversed(firsts.items())
        if row["verdict"] in ("differs", "contradicted") and row["kind"] != "repeatability"
        if not row["cause"] or row["cause"]["explains"] == "little"
    ]


def show_study(console: Console, summary: Summary) -> None:
    console.print(printable(summary["title"]), style="dim")
    console.print(summary["sentence"], style="bold")
    table = plain_table()
    for heading in ("Claim", "Library", "Published", "Measured", "Verdict"):
        is_figure = heading in ("Published", "Measured")
        table.add_column(heading, justify="right" if is_figure else "left", overflow="fold")
    for row in summary["claims"]:
        verdict = row["notes"].get("state", row["verdict"]).replace("_", " ")
        table.add_row(
            printable(row["id"]),
            row["library"],
            published(row),
            as_printed(row["measured"], row),
            verdict,
            style=_COLOURS.get(row["verdict"]),
        )
    console.print(table)
    for row in summary["claims"]:
        if cause := row["cause"]:
            tried = f"{as_printed(cause['measured'], row)}, which {_EXPLAINS[cause['explains']]}"
            console.print(printable(f"{row['id']}: {cause['text']} Undone, it gives {tried}."))
    if names := unexplained(summary):
        console.print(printable(f"No cause was found for {', '.join(names)}."))
    reasons = {row["reason"]: row["failed"] for row in summary["claims"] if row["reason"]}
    for reason, failed in reasons.items():
        console.print(printable(f"Not run: {reason}"), style="red" if failed else "dim")
    console.print(f"{summary['trials_run']} trials run, {summary['trials_reused']} reused.")
