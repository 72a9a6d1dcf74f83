"""A check's verdict in the terminal, and on its page."""

from typing import Any

import altair as alt
from markupsafe import Markup
from rich.console import Console

from boostbench.analysis.wording import figure, printable, sentence_case
from boostbench.report.charts import INK, MUTED, WIDE, draw
from boostbench.report.check_wording import (
    HEADINGS,
    SIDES,
    Summary,
    about,
    bisection_lines,
    explanations,
    measure_label,
    model_lines,
    problems,
    sentence,
    side_name,
    tables,
)
from boostbench.report.data_warnings import grouped
from boostbench.report.terminal import plain_table, show_warnings

# A status → its colour in a chart, its marker, and its style in a terminal.
_LOOKS = {
    "pass": ("#0b5c3b", "circle", "green"),
    "inconclusive": ("#c98a00", "diamond", "yellow"),
    "regressed": ("#b3382c", "square", "bold red"),
}
_CHART_LIMITS = (-3, 4)  # in multiples of a measure's limit; what lies beyond is drawn at the edge


def show_check(console: Console, summary: Summary) -> None:
    for side, name in SIDES.items():
        line = f"{name.capitalize()} (--{side}): {side_name(summary, side)}"
        console.print(printable(line), style="dim")
    for case, rows in tables(summary):
        console.print(printable(about(case)))
        table = plain_table()
        for heading in HEADINGS:
            is_text = heading in ("Measure", "Result")
            table.add_column(heading, justify="left" if is_text else "right", overflow="fold")
        for row in rows:
            table.add_row(*row, style=None if row[-1] == "pass" else _LOOKS[row[-1]][2])
        console.print(table)
    show_warnings(console, grouped(summary["warnings"]))
    for line in explanations(summary):
        console.print(printable(line))
    console.print(sentence(summary), style=f"bold {_LOOKS[summary['status']][2]}")


def page_variables(summary: Summary) -> dict[str, Any]:
    return {
        "sentence": sentence(summary),
        "sides": {side: side_name(summary, side) for side in ("base", "head")},
        "chart": _chart(summary),
        "headings": HEADINGS,
        "tables": [(about(case), rows) for case, rows in tables(summary)],
        "model": model_lines(summary["model_change"]),
        "bisection": bisection_lines(summary),
        "remarks": problems(summary),
    }


def _chart(summary: Summary) -> Markup:
    """The limits differ a hundredfold, so each change counts in multiples of its own."""
    points = []
    for each in summary["measures"]:
        if each["ratio"] is None or each["limit"] == 1:
            continue
        ends = [
            (end - 1) / (each["limit"] - 1) for end in each["interval"] or () if end is not None
        ]
        low, high = sorted(ends) if len(ends) == 2 else _CHART_LIMITS
        label, change = measure_label(each, summary), (each["ratio"] - 1) / (each["limit"] - 1)
        drawn = min(max(change, _CHART_LIMITS[0]), _CHART_LIMITS[1])
        points.append(
            {
                "row": f"{each['case']}, {label}" if summary["cases"][1:] else sentence_case(label),
                "change": drawn,
                "beyond": f"{figure(change, digits=2)}, off the scale" * (drawn != change),
                "low": low,
                "high": high,
                "status": each["status"],
            }
        )
    if not points:
        return Markup()

    def chart(width: int) -> Any:
        title = "How much worse the new version is, as a multiple of the allowed change"
        axis = alt.Axis(
            title=title, values=list(range(_CHART_LIMITS[0], _CHART_LIMITS[1] + 1)), format="d"
        )
        scale = alt.Scale(domain=_CHART_LIMITS, clamp=True, nice=False)
        x = alt.X("change:Q", scale=scale, axis=axis)
        colours, markers, _ = zip(*_LOOKS.values(), strict=True)
        looks: dict[str, Any] = {"field": "status", "type": "nominal", "title": None}
        looks["legend"] = alt.Legend(columns=3 if width == WIDE else 2, columnPadding=30)
        base = alt.Chart(alt.Data(values=points)).encode(
            alt.Y("row:N", sort=None, title=None, axis=alt.Axis(labelColor=INK, labelPadding=16)),
            alt.Color(**looks, scale=alt.Scale(domain=list(_LOOKS), range=colours)),
        )
        shape = alt.Shape(**looks, scale=alt.Scale(domain=list(_LOOKS), range=markers))
        zero, limit = (alt.Chart(alt.Data(values=[{"change": at}])) for at in (0, 1))
        beyond = [
            base.transform_filter(f"datum.beyond && datum.change {side} 0")
            .mark_text(align=align, dx=dx, dy=-13, fontSize=12)
            .encode(x, text="beyond:N", color=alt.value(INK))
            for side, align, dx in (("<", "left", 2), (">", "right", -2))
        ]
        return alt.layer(
            zero.mark_rule(color=MUTED).encode(x),
            limit.mark_rule(color=INK, strokeDash=[5, 3], strokeWidth=1.5).encode(x),
            base.mark_rule(strokeWidth=2, opacity=0.6).encode(x="low:Q", x2="high:Q"),
            base.mark_point(size=90, filled=True, opacity=1).encode(x, shape),
            *beyond,
        ).properties(height=40 * len(points))

    return draw(chart, "Each measure's change for the worse, with its interval, against its limit")
