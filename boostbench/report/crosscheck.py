"""A cross-check as its page and the terminal show it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import altair as alt
from rich.console import Console

from boostbench.analysis.agreement import Row, is_fault, worst_error
from boostbench.analysis.wording import MISSING, in_words, printable
from boostbench.crosscheck.cases import DEPARTURES, TITLES
from boostbench.crosscheck.differences import by_topic
from boostbench.crosscheck.tables import CHANGES
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES, REFERENCE
from boostbench.report import charts
from boostbench.report.terminal import fits_made, plain_table

_LEAST_SHOWN = 1e-17  # a log axis has no zero, and float64 no smaller relative error
_TERMINAL_HEADINGS = (
    "Cases\npassed", "Cases not\nfully checked", "Trees\nchecked", "Trees with\na tie",
    "Largest\nerror", "Tolerance",
)  # fmt: skip


def power(error: float | None) -> str:
    """An error, to the one digit that matters."""
    if error is None:
        return MISSING
    return f"{error:.0e}".replace("e-0", "e-").replace("e+0", "e") if error else "0"


def headline(summary: Mapping[str, Any]) -> str:
    return " ".join(filter(None, [_of_cases(summary["cases"]), _of_findings(summary)]))


def _of_cases(rows: Sequence[Row]) -> str:
    audited = [row for row in rows if row["audit"] != "unsupported"]
    if not audited:
        return "No case could be checked in full."
    if faults := sum(map(is_fault, audited)):
        return f"{faults} of {counted(len(audited), 'case')} fail{'s' * (faults == 1)} the check."
    libraries = {row["library"] for row in audited}
    names = [LIBRARIES[name].label for name in libraries - {REFERENCE}]
    if len(names) > 1:
        names = [f"{len(names)} implementations"]
    who = in_words(names + ["boostbench’s reference"] * (REFERENCE in libraries))
    cases = f"all {len(audited)} cases" if len(audited) > 1 else "the one case"
    return (
        f"Every split and leaf of {who} matches a recomputation from the training data, in "
        f"{cases} that can be checked in full."
    )


def _of_findings(summary: Mapping[str, Any]) -> str:
    if not (bugs := [each for each in _findings(summary) if each["reproduced"]]):
        return ""
    libraries = in_words(list(dict.fromkeys(LIBRARIES[each["library"]].label for each in bugs)))
    sentence = f"Separate tests reproduce {counted(len(bugs), 'bug')} in {libraries}"
    if all(each.get("needs") for each in bugs):
        sentence += ", though not at default settings"
    return f"{sentence}."


def _findings(summary: Mapping[str, Any]) -> list[Row]:
    """In today's words. One that is no longer listed keeps those that it was stored with."""
    words = {
        each.name: {"title": each.title, "explanation": each.explanation, "needs": each.needs}
        for each in DEPARTURES
    }
    return [each | words.get(each["name"], {}) for each in summary["findings"]]


def _titles(summary: Mapping[str, Any]) -> dict[str, str]:
    topics = [*summary["titles"].values(), *TITLES.values()]
    return {case: title for titles in topics for case, title in titles.items()}


def _table_changes(summary: Mapping[str, Any]) -> dict[str, str]:
    """What was done to the data sets of this run."""
    meanings = summary["table_changes"] | {name: words for name, (_, words) in CHANGES.items()}
    used = {change for row in summary["cases"] for change in row["dataset"].split("+")[1:]}
    return {name: meaning for name, meaning in meanings.items() if name in used}


def _data_words(changes: Mapping[str, str], name: str) -> str:
    source, *made = name.split("+")
    is_generated = source.startswith("generated")
    text = f"{source.replace('-', ' ')} data" if is_generated else source.replace("_", " ")
    return f"{text}, where {in_words([changes[each] for each in made])}" if made else text


def page_variables(summary: Mapping[str, Any]) -> dict[str, Any]:
    rows, changes, matrix = summary["cases"], _table_changes(summary), _matrix(summary)
    checked = [each for each in summary["libraries"] if each["worst_error"] is not None]
    description = "The largest error in each case, by library, and the tolerance"
    cells = [cell for cases in matrix.values() for own in cases.values() for cell in own if cell]
    return {
        "power": power,
        "of_cases": _of_cases(rows),
        "of_findings": _of_findings(summary),
        "bugs": _findings(summary),
        "titles": _titles(summary),
        "table_changes": changes,
        "data_words": partial(_data_words, changes),
        "chart": charts.draw(partial(_errors, rows, checked), description) if checked else None,
        "matrix": matrix,
        "states": {cell["state"] for cell in cells},
        "faults": list(filter(is_fault, rows)),
        "rules": by_topic(summary["differences"]),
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
    state, checked = "pass", rows[0].get("checked")
    if any(map(is_fault, rows)):
        state = "fail"
    elif all(row["status"] == "skipped" for row in rows):
        state = "skipped"
    elif any(row["audit"] == "unsupported" for row in rows):
        has_seeds = any(row["seeds"] for row in rows)
        state = "partly" if checked else "seeds" if has_seeds else "unchecked"
    return {
        "state": state,
        "checked": checked,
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
            title="Largest relative error in a case (log scale)",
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
    console.print(headline(summary), style="bold")
    table = plain_table()
    table.add_column("Library")
    for heading in _TERMINAL_HEADINGS:
        table.add_column(heading, justify="right")
    for each in summary["libraries"]:
        counts = (f"{each[name]:,}" for name in ("unsupported", "trees", "ties"))
        errors = (power(each[name]) for name in ("worst_error", "epsilon"))
        passed = f"{each['passed']} of {each['supported']}"
        table.add_row(LIBRARIES[each["library"]].label, passed, *counts, *errors)
    console.print(table)
    if any(each["ties"] for each in summary["libraries"]):
        console.print(
            "A tie: the reference, trained alone, chose another split that is just as good.",
            style="dim",
        )

    for row in filter(is_fault, summary["cases"]):
        place = f"{row['library']}, case {row['case']} on {row['dataset']}"
        console.print(printable(f"{place}: {row['reason'] or row['free_run_reason']}"), style="red")
    skipped = (row for row in summary["cases"] if row["status"] == "skipped")
    for library, reason in dict.fromkeys((row["library"], row["reason"]) for row in skipped):
        console.print(printable(f"{library} skipped: {reason}"), style="yellow")
    for finding in _findings(summary):
        outcome = "reproduced" if finding["reproduced"] else "not reproduced in this run"
        needs = f" It needs {finding['needs']}." if finding.get("needs") else ""
        console.print(f"Known bug, {outcome}: {finding['title']}.{needs}")
    if summary["quick"]:
        console.print(f"A quick run: some of the cases, with {summary['trees']} trees each.")
    console.print(fits_made(summary, "model"))
