"""The two charts that a verdict rests on: the gaps to the leader, and quality against time."""

from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.libraries import LIBRARIES
from boostbench.report.charts import (
    INK,
    MUTED,
    WIDE,
    direction,
    draw,
    library_colours,
    library_marks,
    log_ticks,
)
from boostbench.report.contests import Contest
from boostbench.tasks import Metric


def gap_chart(contest: Contest, metric: Metric) -> Markup:
    leader = LIBRARIES[contest.verdict["leader"]].label
    names = [result["entrant"] for result in contest.charted]
    rows = [
        {
            "library": LIBRARIES[gap["entrant"]].label,
            "gap": gap["difference"],
            "low": gap["interval"][0],
            "high": gap["interval"][1],
        }
        for gap in map(contest.gaps.__getitem__, names)
    ]

    def chart(width: int) -> Any:
        title = [f"{metric.label} minus {leader}’s", f"({direction(metric)})"]
        axis = alt.Axis(title=" ".join(title) if width == WIDE else title, tickCount=width // 110)
        labels = alt.Axis(labelColor=INK, labelFontSize=14, labelPadding=14)
        base = alt.Chart(alt.Data(values=rows)).encode(
            y=alt.Y("library:N", sort=None, title=None, axis=labels),
            color=alt.Color("library:N", scale=library_colours(names), legend=None),
        )
        x_scale = alt.Scale(padding=12, nice=False)
        intervals = base.mark_rule(strokeWidth=5, strokeCap="round", opacity=0.45).encode(
            x=alt.X("low:Q", axis=axis, scale=x_scale), x2="high:Q"
        )
        zero = alt.Chart(alt.Data(values=[{"gap": 0}])).mark_rule(color=INK).encode(x="gap:Q")
        means = base.mark_circle(size=190, opacity=1, stroke="white").encode(x="gap:Q")
        return (intervals + zero + means).properties(height=38 * len(rows))

    return draw(chart, f"Each library’s {metric.label} minus {leader}’s, with 95% intervals")


def time_chart(contest: Contest, metric: Metric) -> Markup:
    timed = [result for result in contest.charted if result["fit_seconds"] is not None]
    names = [result["entrant"] for result in timed]
    rows = [
        {
            "library": LIBRARIES[result["entrant"]].label,
            "score": result["score"],
            "low": result["interval"][0],
            "high": result["interval"][1],
            "seconds": result["fit_seconds"],
            "fastest": result["fit_seconds_range"][0],
            "slowest": result["fit_seconds_range"][1],
        }
        for result in timed
    ]
    ticks = log_ticks(min(row["fastest"] for row in rows), max(row["slowest"] for row in rows))
    steps = [rows[names.index(name)] for name in contest.verdict["frontier"]]
    steps += [best | {"seconds": ticks[-1]} for best in steps[:1]]

    def chart(width: int) -> Any:
        colour, shape = library_marks(names, width)
        base = alt.Chart(alt.Data(values=rows)).encode(color=colour)
        x = alt.X(
            "seconds:Q",
            scale=alt.Scale(type="log", domain=[ticks[0], ticks[-1]], nice=False),
            axis=alt.Axis(title="Fit time, seconds (log scale)", values=ticks, format="~r"),
        )
        y = alt.Y(
            "score:Q",
            scale=alt.Scale(zero=False, padding=12),
            axis=alt.Axis(title=f"{metric.label} ({direction(metric)})", tickCount=5),
        )
        frontier = alt.Chart(alt.Data(values=steps)).mark_line(
            interpolate="step-after", color=MUTED, strokeWidth=1.2, strokeDash=[4, 4]
        )
        whiskers = base.mark_rule(strokeWidth=2, opacity=0.5)
        points = base.mark_point(size=170, filled=True, opacity=1, stroke="white")
        return alt.layer(
            frontier.encode(x=x, y=y),
            whiskers.encode(x=x, y="low:Q", y2="high:Q"),
            whiskers.encode(x="fastest:Q", x2="slowest:Q", y=y),
            points.encode(x=x, y=y, shape=shape),
        ).properties(height=280)

    return draw(chart, f"{metric.label} against fit time for each library")
