"""A cross-check as its page and the terminal show it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import altair as alt
from rich import box
from rich.console import Console
from rich.table import Table

from boostbench.analysis.agreement import Row, is_fault, worst_error
from boostbench.analysis.wording import MISSING, printable
from boostbench.libraries import LIBRARIES
from boostbench.report import charts

_LEAST_SHOWN = 1e-17  # a log axis has no zero, and float64 no smaller relative error


def power(error: float | None) -> str:
    """An error, to the one digit that matters."""
    if error is None:
        return MISSING
    return f"{error:.0e}".replace("e-0", "e-").replace("e+0", "e") if error else "0"


def page_variables(summary: Mapping[str, Any]) -> dict[str, Any]:
    rows = summary["cases"]
    checked = [each for each in summary["libraries"] if each["worst_error"] is not None]
    description = "The worst error of each case, by library, against the most that passes"
    return {
        "power": power,
        "titles": {name: title for of in summary["titles"].values() for name, title in of.items()},
        "chart": charts.draw(partial(_errors, rows, checked), description) if checked else None,
        "matrix": _matrix(summary),
        "faults": list(filter(is_fault, rows)),
    }


def _matrix(summary: Mapping[str, Any]) -> dict[str, dict[str, list[Row | None]]]:
    """Topic, then case, then a cell for each library."""
    libraries = [each["library"] for each in summary["libraries"]]
    by_cell: dict[tuple[str, str], list[Row]] = {}
    for row in summary["cases"]:
        by_cell.setdefault((row["case"], row["library"]), []).append(row)
    matrix = {
        topic: {
            case: cells
            for case in titles
            if any(cells := [_cell(by_cell.get((case, library), [])) for library in libraries])
        }
        for topic, titles in summary["titles"].items()
    }
    return {topic: cases for topic, cases in matrix.items() if cases}


def _cell(rows: Sequence[Row]) -> Row | None:
    if not rows:
        return None
    state = "pass"
    if any(map(is_fault, rows)):
        state = "fail"
    elif all(row["status"] == "skipped" for row in rows):
        state = "skipped"
    elif any(row["audit"] == "unsupported" for row in rows):
        state = "unsupported"
    return {
        "state": state,
        "checked": rows[0].get("checked"),
        "error": worst_error(rows),
        "ties": sum(row["ties"] for row in rows),
        "tables": [row["dataset"] for row in rows],
    }


def _errors(rows: Sequence[Row], libraries: Sequence[Row], width: int) -> Any:
    names = [each["library"] for each in libraries]
    points: list[Row] = [
        {"library": LIBRARIES[row["library"]].label, "error": min(max(error, _LEAST_SHOWN), 1)}
        for row in rows
        if (error := worst_error([row])) is not None
    ]
    limits = [
        {"library": LIBRARIES[each["library"]].label, "error": each["epsilon"]}
        for each in libraries
    ]
    most = max(1e-5, *(point["error"] for point in points))
    position = {
        "x": alt.X(
            "error:Q",
            title="Worst relative error of a case",
            scale=alt.Scale(type="log", domain=[_LEAST_SHOWN, most], nice=False, padding=10),
            axis=alt.Axis(
                values=[_LEAST_SHOWN, *(10.0**-exponent for exponent in range(15, -1, -3))],
                labelExpr=f"datum.value <= {_LEAST_SHOWN} ? '0' : format(datum.value, '.0e')",
            ),
        ),
        "y": alt.Y("library:N", title=None, sort=[LIBRARIES[name].label for name in names]),
    }
    colour = alt.Color("library:N", scale=charts.library_colours(names), legend=None)
    dots = alt.Chart(alt.Data(values=points)).mark_circle(size=90, opacity=0.45)
    bars = alt.Chart(alt.Data(values=limits)).mark_tick(color=charts.INK, thickness=2, opacity=1)
    layers = dots.encode(**position, color=colour) + bars.encode(**position)
    return layers.properties(height=30 * len(names))


def show_crosscheck(console: Console, summary: Mapping[str, Any]) -> None:
    console.print(summary["sentence"], style="bold")
    table = Table("Library", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("Passed", "Unsupported", "Trees", "Ties", "Worst error", "Limit"):
        table.add_column(heading, justify="right")
    for each in summary["libraries"]:
        counts = (f"{each[name]:,}" for name in ("unsupported", "trees", "ties"))
        errors = (power(each[name]) for name in ("worst_error", "epsilon"))
        table.add_row(each["library"], f"{each['passed']} of {each['supported']}", *counts, *errors)
    console.print(table)

    for row in filter(is_fault, summary["cases"]):
        place = f"{row['library']}, {row['case']} on {row['dataset']}"
        console.print(printable(f"{place}: {row['reason'] or row['free_run_reason']}"), style="red")
    skipped = (row for row in summary["cases"] if row["status"] == "skipped")
    for library, reason in dict.fromkeys((row["library"], row["reason"]) for row in skipped):
        console.print(printable(f"{library} skipped: {reason}"), style="yellow")
    for finding in summary["findings"]:
        outcome = "Finding" if finding["reproduced"] else "Finding, not reproduced here"
        console.print(f"{outcome}: {finding['title']}")
    if summary["quick"]:
        console.print(f"A quick run: some of the cases, with {summary['trees']} trees each.")
    console.print(f"{summary['trials_run']} trials run, {summary['trials_reused']} reused.")
