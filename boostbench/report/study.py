"""A study's page, and its verdicts as the terminal shows them."""

import re
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from boostbench.analysis.wording import MISSING, figure, printable
from boostbench.report.study_charts import gap_chart, panels_chart, spread_chart
from boostbench.report.terminal import plain_table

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
_MOST_DECIMALS = 3  # of a percentage; a fraction gets two more
_FEW_DIGITS = 100  # in units of the last printed one
_LEAST_IN_FULL, _MOST_IN_FULL = 1e-6, 1e6


def as_printed(value: float | None, row: Mapping[str, Any], more_digits: int = 0) -> str:
    """In the unit of the row's published figure, and to its digits."""
    if value is None:
        return MISSING
    if not (printed := row["claim"]["published"]):
        return _as_known(value, *(row["interval"] or (value, value)))
    if "e" in printed.lower():
        if 1 < abs(row["published"]) < _MOST_IN_FULL:
            return figure(value, digits=4)
        return f"{value:.3e}".replace("e+0", "e").replace("-", "−")
    decimals = len(re.sub(r"\D", "", printed.partition(".")[2]))
    unit = "%" * printed.endswith("%")
    value *= 100 if unit else 1
    if decimals and abs(value) * 10**decimals < _FEW_DIGITS:
        decimals += more_digits
    decimals = min(decimals, _MOST_DECIMALS + 2 * (not unit))
    return f"{value:z,.{decimals}f}{unit}".replace("-", "−")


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
    charts = {"lesson": panels_chart, "curves": panels_chart, "spread": spread_chart}
    return {
        "sections": sections,
        "gap_chart": gap_chart(summary["claims"]),
        "charts": [
            charts[each["kind"]](each) if each["kind"] in charts and each["items"] else None
            for each in summary["exhibits"]
        ],
        "as_printed": as_printed,
        "CHANGES": CHANGES,
    }


def show_study(console: Console, summary: Summary) -> None:
    console.print(printable(summary["title"]), style="dim")
    console.print(summary["sentence"], style="bold")
    table = plain_table()
    for heading in ("Claim", "Library", "Published", "Measured", "Verdict"):
        is_figure = heading in ("Published", "Measured")
        table.add_column(heading, justify="right" if is_figure else "left", overflow="fold")
    for row in summary["claims"]:
        verdict = row["notes"].get("state", row["verdict"]).replace("_", " ")
        figures = (as_printed(row[name], row) for name in ("published", "measured"))
        table.add_row(
            printable(row["id"]),
            row["library"],
            *figures,
            verdict,
            style=_COLOURS.get(row["verdict"]),
        )
    console.print(table)
    reasons = {row["reason"]: row["failed"] for row in summary["claims"] if row["reason"]}
    for reason, failed in reasons.items():
        console.print(printable(f"Not run: {reason}"), style="red" if failed else "dim")
    console.print(f"{summary['trials_run']} trials run, {summary['trials_reused']} reused.")
