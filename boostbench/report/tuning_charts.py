"""The charts of a search: its best score over time, and what each parameter did."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.analysis.wording import printable
from boostbench.libraries import LIBRARIES
from boostbench.report.charts import INK, WIDE, draw
from boostbench.tasks import METRICS

Summary = Mapping[str, Any]

_MOST_POINTS = 200  # more would only make the page heavy


def elapsed(run: Summary) -> dict[int, float]:
    """When each candidate ended, by its number. Empty where times cannot be added up."""
    if run["search_seconds"] is None:
        return {}
    return dict(enumerate(accumulate(each["seconds"] for each in run["candidates"]), start=1))


def progress(run: Summary) -> Markup:
    ended, better = elapsed(run), max if run["higher_is_better"] else min
    scored = _scored(run)
    bests = list(accumulate((each["score"] for each in scored), better))
    rows = [
        {"at": ended.get(each["number"], each["number"]), "score": each["score"], "best": best}
        for each, best in zip(scored, bests, strict=True)
    ]
    steps = [row for row in rows if row["score"] == row["best"] or row is rows[-1]]
    title = "Seconds of search" if ended else "Candidate"
    x = alt.X("at:Q", title=title, axis=alt.Axis(tickCount=6, grid=False))
    colour = LIBRARIES[run["library"]].colour

    def chart(width: int) -> Any:
        points = alt.Chart(alt.Data(values=_thinned(rows))).mark_circle(color=colour, size=55)
        line = alt.Chart(alt.Data(values=steps)).mark_line(color=INK, interpolate="step-after")
        return alt.layer(
            line.encode(x, _score_axis(run, "best")), points.encode(x, _score_axis(run, "score"))
        ).properties(height=280 if width == WIDE else 220)

    return draw(chart, "Each candidate’s cross-validated score, and the best so far")


def importances(run: Summary) -> Markup:
    rows = [
        {"name": each["name"], "share": each["share"]}
        | dict(zip(("low", "high"), each["interval"], strict=True))
        for each in run["importances"]
    ]
    base = alt.Chart(alt.Data(values=rows)).encode(y=alt.Y("name:N", sort=None, title=None))
    axis = {"title": "Share of the candidates’ order", "axis": alt.Axis(format="%", tickCount=5)}
    bars = base.mark_bar(color=LIBRARIES[run["library"]].colour, height=16)
    layers = alt.layer(
        bars.encode(alt.X("share:Q", **axis)),
        base.mark_rule(color=INK).encode(alt.X("low:Q", **axis), x2="high:Q"),
    )
    return draw(lambda _: layers.properties(height=30 * len(rows)), "Each parameter’s importance")


def effect(run: Summary, name: str) -> Markup:
    """The candidates' scores against one parameter."""
    (dimension,) = (each for each in run["space"] if each["name"] == name)
    is_ranged = dimension["bounds"] is not None
    rows = [
        {
            "value": each["params"][name] if is_ranged else printable(str(each["params"][name])),
            "score": each["score"],
        }
        for each in _thinned(_scored(run))
    ]
    if is_ranged:
        kind: Any = "log" if dimension["is_logarithmic"] else "linear"
        scale = alt.Scale(type=kind, zero=False, nice=False, padding=12)
        axis = alt.Axis(tickCount=5, grid=False, format="~g")
        x = alt.X("value:Q", title=name, scale=scale, axis=axis)
    else:
        order = [printable(str(value)) for value in dimension["grid"]]
        x = alt.X("value:N", title=name, sort=order, axis=alt.Axis(labelAngle=0))
    points = alt.Chart(alt.Data(values=rows)).encode(x, _score_axis(run, "score"))
    points = points.mark_circle(color=LIBRARIES[run["library"]].colour, size=55)
    return draw(lambda _: points.properties(height=170), f"Candidates’ scores against {name}")


def _scored(run: Summary) -> list[dict[str, Any]]:
    return [each for each in run["candidates"] if each["status"] == "ok"]


def _thinned(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return rows[:: -(-len(rows) // _MOST_POINTS)]


def _score_axis(run: Summary, field: str) -> alt.Y:
    title = f"Cross-validated {METRICS[run['metric']].label}"
    return alt.Y(f"{field}:Q", title=title, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=5))
