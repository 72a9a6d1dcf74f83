"""A study's charts: each figure's gap in units of its noise, and the exhibits."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.analysis.wording import printable
from boostbench.report.band_chart import Mark, band_chart, in_half_widths
from boostbench.report.charts import INK, MUTED, WIDE, draw

# Paul Tol's muted colours that no library has, for series that are not libraries.
_SERIES = ("#44AA99", "#CC6677", "#6699CC", "#997700", "#AA4499", "#117733")
_BACKGROUND = ("Rows", "Loss", "Branches")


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
