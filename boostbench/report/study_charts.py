"""A study's charts: each figure's gap in units of its noise, and the exhibits."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.analysis.wording import printable
from boostbench.libraries import LIBRARIES
from boostbench.report.charts import INK, MUTED, RULE, WIDE, draw, library_marks

_FARTHEST = 4  # half-widths; a larger gap is drawn at the edge
# Paul Tol's muted colours that no library has, for series that are not libraries.
_SERIES = ("#44AA99", "#CC6677", "#6699CC", "#997700", "#AA4499", "#117733")
_BACKGROUND = ("Rows", "Loss", "Branches")


def gap_chart(claims: Sequence[Mapping[str, Any]]) -> Markup:
    """1 is the edge of a figure's prediction interval."""
    shown = [row for row in claims if row["kind"] == "figure" and row["measured"] is not None]
    if not shown:
        return Markup()
    rows = []
    for row in shown:
        low, high = row["interval"] or (0, 0)
        gap = (low + high - 2 * row["published"]) / (high - low) if high > low else 0
        section, library = printable(row["claim"]["section"]), LIBRARIES[row["library"]].label
        rows.append({"section": section, "library": library, "gap": gap})
    sections = list(dict.fromkeys(row["section"] for row in rows))

    def chart(width: int) -> Any:
        colour, shape = library_marks(list(dict.fromkeys(row["library"] for row in shown)), width)
        scale = alt.Scale(domain=[-_FARTHEST, _FARTHEST], clamp=True)
        title = ["Measured minus published,", "in half-widths of the interval"]
        axis = alt.Axis(title=" ".join(title) if width == WIDE else title, tickMinStep=1)
        x = alt.X("gap:Q", scale=scale, axis=axis)
        band = alt.Chart(alt.Data(values=[{"gap": -1, "end": 1}])).mark_rect(
            color=RULE, opacity=0.7
        )
        labels = alt.Axis(labelColor=INK, labelLimit=width // 3, tickBand="extent", grid=True)
        points = alt.Chart(alt.Data(values=rows)).mark_point(size=80, filled=True, opacity=0.75)
        points = points.transform_calculate(side="datum.library == 'Reference'").encode(
            x,
            alt.Y("section:N", sort=sections, title=None, axis=labels),
            colour,
            shape,
            yOffset="side:N",
        )
        return (band.encode(x, x2="end:Q") + points).properties(height=40 * len(sections))

    return draw(chart, "Each figure’s gap from the published one; the band is its noise")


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
