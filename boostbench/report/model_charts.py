"""Charts of how the models behave: over the rounds, and where they err."""

from collections.abc import Sequence
from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.libraries import LIBRARIES
from boostbench.report.charts import INK, direction, draw, library_marks, log_ticks
from boostbench.report.contests import Result
from boostbench.tasks import Metric

_LEAST_ROWS_A_BIN = 10  # with fewer, a bin's share is noise


def curve_chart(results: Sequence[Result], metric: Metric) -> Markup:
    names = [result["entrant"] for result in results]
    rows = [
        {"library": LIBRARIES[result["entrant"]].label, "round": n, "test": test, "train": train}
        for result in results
        for n, test, train in zip(
            *(result["curve"][key] for key in ("rounds", "test", "training")), strict=True
        )
    ]
    last = max(2, *(row["round"] for row in rows))

    def chart(width: int) -> Any:
        ticks = [tick for tick in log_ticks(1, last) if 1 <= tick <= last]
        base = alt.Chart(alt.Data(values=rows)).encode(
            x=alt.X(
                "round:Q",
                scale=alt.Scale(type="log", domain=[1, last], nice=False),
                axis=alt.Axis(title="Boosting rounds (log scale)", values=ticks, format=",d"),
            ),
            color=library_marks(names, width)[0],
        )
        y = {
            "scale": alt.Scale(zero=False, padding=8, nice=False),
            "axis": alt.Axis(title=f"{metric.label} ({direction(metric)})", tickCount=5),
        }
        training = base.mark_line(strokeWidth=1.2, strokeDash=[3, 3], opacity=0.8)
        return alt.layer(
            training.encode(y=alt.Y("train:Q", **y)),
            base.mark_line(strokeWidth=2).encode(y=alt.Y("test:Q", **y)),
        ).properties(height=280)

    return draw(chart, f"{metric.label} after each round, on training rows and on test rows")


def calibration_chart(results: Sequence[Result]) -> Markup:
    """The gap from the diagonal, not the usual square, in which good models all look alike."""
    names = [result["entrant"] for result in results]
    rows = [
        {
            "library": LIBRARIES[result["entrant"]].label,
            "predicted": each["predicted"],
            "gap": 100 * (each["share"] - each["predicted"]),
            "low": 100 * (each["interval"][0] - each["predicted"]),
            "high": 100 * (each["interval"][1] - each["predicted"]),
        }
        for result in results
        for each in result["errors"]["calibration"]
        if each["rows"] >= _LEAST_ROWS_A_BIN
    ]

    def chart(width: int) -> Any:
        colour, shape = library_marks(names, width)
        base = alt.Chart(alt.Data(values=rows)).encode(
            x=alt.X(
                "predicted:Q",
                scale=alt.Scale(domain=[0, 1]),
                axis=alt.Axis(title="Predicted probability", format="%", tickCount=5),
            ),
            color=colour,
        )
        y = alt.Y("gap:Q", axis=alt.Axis(title="Observed minus predicted, points", tickCount=5))
        return alt.layer(
            base.mark_rule(strokeWidth=1.5, opacity=0.3).encode(y="low:Q", y2="high:Q"),
            _zero_line("gap"),
            base.mark_line(strokeWidth=1.5).encode(y=y),
            base.mark_point(size=60, filled=True, opacity=1).encode(y=y, shape=shape),
        ).properties(height=240)

    return draw(chart, "Observed frequency minus predicted probability, for each library")


def residual_chart(result: Result) -> Markup:
    points, library = result["errors"]["points"], LIBRARIES[result["entrant"]]
    rows = [
        {"predicted": predicted, "residual": residual}
        for predicted, residual in zip(points["predicted"], points["residual"], strict=True)
    ]

    def chart(width: int) -> Any:
        dots = alt.Chart(alt.Data(values=rows)).mark_circle(color=library.colour, opacity=0.45)
        x_axis = alt.Axis(title="Predicted, in the target’s units", tickCount=width // 110)
        dots = dots.encode(
            x=alt.X("predicted:Q", scale=alt.Scale(zero=False), axis=x_axis),
            y=alt.Y("residual:Q", axis=alt.Axis(title="Actual minus predicted", tickCount=5)),
        )
        return (dots + _zero_line("residual")).properties(height=260)

    return draw(chart, f"{library.label}’s residuals against its predictions")


def _zero_line(field: str) -> Any:
    return alt.Chart(alt.Data(values=[{field: 0}])).mark_rule(color=INK).encode(y=f"{field}:Q")
