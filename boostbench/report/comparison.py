"""The comparison's page: its contests in the order shown, and their two charts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.libraries import LIBRARIES
from boostbench.report.charts import INK, WIDE, draw, library_colours, log_ticks
from boostbench.trials.metrics import METRICS

_TITLES = {"matched": "Matched settings", "defaults": "Each library’s defaults"}


@dataclass(frozen=True)
class Contest:
    """One contest's part of a summary."""

    name: str
    title: str
    verdict: dict[str, Any]
    ranked: list[dict[str, Any]]  # the results that finished, best first
    baselines: list[dict[str, Any]]

    @property
    def scale(self) -> float | None:
        """The score whose digits all scores are shown to."""
        return self.ranked[0]["score"] if self.ranked else None

    @property
    def gaps(self) -> dict[str, dict[str, Any]]:
        return {gap["library"]: gap for gap in self.verdict["gaps"]}


def contests(summary: Mapping[str, Any]) -> list[Contest]:
    def finished(results: list[dict[str, Any]], name: str | None) -> list[dict[str, Any]]:
        chosen = [each for each in results if each["contest"] == name and each["status"] == "ok"]
        return sorted(chosen, key=lambda each: each["score"], reverse=summary["higher_is_better"])

    baselines = finished(summary["baselines"], None)
    return [
        Contest(name, _TITLES[name], verdict, finished(summary["results"], name), baselines)
        for name, verdict in summary["verdicts"].items()
    ]


def page_variables(summary: Mapping[str, Any]) -> dict[str, Any]:
    metric = METRICS[summary["metric"]]
    better = "higher is better" if metric.higher_is_better else "lower is better"
    return {
        "contests": contests(summary),
        "metric": metric,
        "gap_chart": lambda contest: _gap_chart(contest, metric.label, better),
        "time_chart": lambda contest: _time_chart(contest, metric.label, better),
    }


def _gap_chart(contest: Contest, metric: str, better: str) -> Markup:
    leader = LIBRARIES[contest.verdict["leader"]].label
    names = [result["library"] for result in contest.ranked]
    rows = [
        {
            "library": LIBRARIES[gap["library"]].label,
            "gap": gap["difference"],
            "low": gap["interval"][0],
            "high": gap["interval"][1],
        }
        for gap in map(contest.gaps.__getitem__, names)
    ]

    def chart(width: int) -> Any:
        title = [f"{metric} minus {leader}’s", f"({better})"]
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
        return (intervals + zero + means).properties(height=40 * len(rows))

    return draw(chart, f"Each library’s {metric} minus {leader}’s, with 95% intervals")


def _time_chart(contest: Contest, metric: str, better: str) -> Markup:
    names = [result["library"] for result in contest.ranked]
    rows = [
        {
            "library": LIBRARIES[result["library"]].label,
            "score": result["score"],
            "low": result["interval"][0],
            "high": result["interval"][1],
            "seconds": result["fit_seconds"],
            "fastest": result["fit_seconds_range"][0],
            "slowest": result["fit_seconds_range"][1],
        }
        for result in contest.ranked
    ]
    ticks = log_ticks(min(row["fastest"] for row in rows), max(row["slowest"] for row in rows))

    def chart(width: int) -> Any:
        legend = alt.Legend(title=None, columns=5 if width == WIDE else 2)
        colours = library_colours(names)
        base = alt.Chart(alt.Data(values=rows)).encode(
            color=alt.Color("library:N", scale=colours, legend=legend)
        )
        x = alt.X(
            "seconds:Q",
            scale=alt.Scale(type="log", domain=[ticks[0], ticks[-1]], nice=False),
            axis=alt.Axis(title="Fit time, seconds (log scale)", values=ticks, format="~r"),
        )
        y = alt.Y(
            "score:Q",
            scale=alt.Scale(zero=False, padding=12),
            axis=alt.Axis(title=f"{metric} ({better})", tickCount=5),
        )
        whiskers = base.mark_rule(strokeWidth=2, opacity=0.5)
        points = base.mark_point(size=170, filled=True, opacity=1, stroke="white").encode(
            x=x,
            y=y,
            shape=alt.Shape("library:N", scale=alt.Scale(domain=colours.domain), legend=legend),
        )
        return alt.layer(
            whiskers.encode(x=x, y="low:Q", y2="high:Q"),
            whiskers.encode(x="fastest:Q", x2="slowest:Q", y=y),
            points,
        ).properties(height=280)

    return draw(chart, f"{metric} against fit time for each library")
