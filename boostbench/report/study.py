"""A study's page, and its verdicts as the terminal shows them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rich.console import Console
from rich.table import Table

from boostbench.analysis.intervals import CONFIDENCE
from boostbench.analysis.wording import MISSING, printable
from boostbench.libraries import LIBRARIES
from boostbench.report import study_wording as words
from boostbench.report.study_charts import (
    gap_chart,
    outcomes_among,
    panels_chart,
    spread_chart,
    verdict_chart,
    verdict_counts,
)
from boostbench.report.study_headline import (
    CHANGES,
    anchor,
    counted_rows,
    deciding_rows,
    full_name,
    headline,
    linked_headline,
)
from boostbench.report.study_wording import Explanation, Row, Summary
from boostbench.report.terminal import fits_made, plain_table

_COLOURS = {"differs": "red", "contradicted": "red", "not_run": "dim", "inconclusive": "yellow"}
_EXHIBIT_CHARTS = {"lesson": panels_chart, "curves": panels_chart, "spread": spread_chart}


def page_variables(summary: Summary) -> dict[str, Any]:
    sections: dict[str, dict[str, dict[str, list[Row]]]] = {}  # by title, kind and claim
    for row in summary["claims"]:
        of_kind = sections.setdefault(row["claim"]["section"], {}).setdefault(row["kind"], {})
        of_kind.setdefault(row["claim"]["name"], []).append(row)
    tables, counts = summary.get("tables", {}).values(), verdict_counts(summary)
    return {
        "headline": linked_headline(summary),
        "claim_sections": sections,
        "kinds": {row["kind"] for row in summary["claims"]},
        "table_of": {cell: t for t in tables for cells in t["rows"].values() for cell in cells},
        "not_reproduced": {row["id"]: why for row, why in _not_reproduced(summary)},
        "by_cause": _by_cause(summary),
        "n_with_interval": round(summary["differs_by_chance"] / (1 - CONFIDENCE)),
        "n_repeated": len({row["id"] for row in summary["claims"]}) - len(counted_rows(summary)),
        "counts": counts,
        "outcomes": outcomes_among(counts),
        "verdict_chart": verdict_chart(summary),
        "gap_chart": gap_chart(summary["claims"]),
        "charts": [
            chart(each) if (chart := _EXHIBIT_CHARTS.get(each["kind"])) and each["items"] else None
            for each in summary["exhibits"]
        ],
        "words": words,
        "quantity": partial(words.quantity, models=summary["models"]),
        "anchor": anchor,
        "full_name": full_name,
        "CHANGES": CHANGES,
    }


def _not_reproduced(summary: Summary) -> list[tuple[Row, Explanation]]:
    rows = deciding_rows(summary["claims"], summary["versions"])
    return [(row, why) for row in rows if (why := words.explanation(row, summary))]


def _by_cause(summary: Summary) -> dict[str, list[tuple[Row, Explanation]]]:
    """The claims that were not reproduced. Those of which nothing is known come last."""
    groups: dict[str, list[tuple[Row, Explanation]]] = {}
    for row, why in sorted(_not_reproduced(summary), key=lambda each: not each[1].gist):
        groups.setdefault(why.gist, []).append((row, why))
    return groups


def show_study(console: Console, summary: Summary) -> None:
    console.print(printable(summary["title"]), style="dim")
    console.print(printable(headline(summary)), style="bold")
    if claims := [row for row in summary["claims"] if row["kind"] != "repeatability"]:
        console.print(_claims_table(claims))
    if repeated := [row for row in summary["claims"] if row["kind"] == "repeatability"]:
        console.print(_repeats_table(repeated))
    if any(words.outcome(row) == "close" for row in repeated):
        console.print("“rounding”: the same but for rounding.", style="dim")
    if by_cause := _by_cause(summary):
        console.print("What was not reproduced, and why", style="bold")
    for gist, own in by_cause.items():
        for row, why in own:
            console.print(printable(f"- {full_name(row)}. {why.heading}"))
        console.print(printable(gist) + "\n" * bool(gist))
    reasons = {row["reason"]: row["failed"] for row in summary["claims"] if row["reason"]}
    for reason, failed in reasons.items():
        console.print(printable(f"Not run: {reason}"), style="red" if failed else "dim")
    console.print(fits_made(summary))


def _claims_table(rows: Sequence[Row]) -> Table:
    table = plain_table()
    for heading in ("Claim", "Library", "Claimed", "Measured", "Verdict"):
        is_figure = heading in ("Claimed", "Measured")
        table.add_column(heading, justify="right" if is_figure else "left", overflow="fold")
    for at, row in enumerate(rows):
        is_second = at > 0 and rows[at - 1]["id"] == row["id"]
        claimed = words.published(row) if row["kind"] == "figure" else words.bounds(row)
        table.add_row(
            "" if is_second else printable(full_name(row)),
            LIBRARIES[row["library"]].label,
            claimed,
            words.as_printed(row["measured"], row),
            words.outcome_words(row["verdict"]),
            style=_COLOURS.get(row["verdict"]),
        )
    return table


def _repeats_table(rows: Sequence[Row]) -> Table:
    by_model: dict[str, list[Row]] = {}
    for row in rows:
        by_model.setdefault(row["claim"]["name"], []).append(row)
    changes = list(dict.fromkeys(row["claim"]["change"] for row in rows))
    table = plain_table()
    table.add_column("Model", overflow="fold")
    for change in changes:
        table.add_column(CHANGES[change].heading, width=len("identical"))
    for own in by_model.values():
        states = {row["claim"]["change"]: words.outcome(row) for row in own}
        cells = (states.get(change, MISSING).replace("close", "rounding") for change in changes)
        model = f"{LIBRARIES[own[0]['library']].label}: {own[0]['claim']['text']}"
        table.add_row(printable(model), *map(words.outcome_words, cells))
    return table
