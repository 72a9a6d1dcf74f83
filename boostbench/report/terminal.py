"""A comparison and an inspection, as the terminal shows them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from boostbench.analysis.wording import (
    difference,
    figure,
    in_words,
    printable,
    rough,
    sentence_case,
)
from boostbench.data.messages import counted
from boostbench.errors import listed
from boostbench.libraries import CONSTANT, LIBRARIES
from boostbench.report.contests import (
    Contest,
    Row,
    Scores,
    audit_outcome,
    contests,
    recommendation,
    splitting,
    warnings,
    what_happened,
)
from boostbench.report.data_warnings import WarningGroup, grouped
from boostbench.tasks import METRICS

_MOST_COLUMNS = 120


@LIBRARIES.distinct_looks()
def show_comparison(console: Console, summary: Mapping[str, Any]) -> None:
    advice, held = recommendation(summary), contests(summary)
    console.print(printable(advice.sentence), style="bold")
    for line in filter(None, [advice.evidence, *advice.caveats]):
        console.print(printable(line))
    if held[1:] and advice.base:
        console.print()
        console.print(printable(f"All settings together, on {splitting(summary)}"), style="bold")
        console.print(_differences(Scores.of(advice, advice), summary))
        console.print("These intervals allow for comparing all the models at once.", style="dim")
        console.print("Those below allow for fewer, and so may be narrower.", style="dim")
    for contest in held:
        console.print()
        console.print(printable(f"{contest.title}, on {splitting(summary)}"), style="bold")
        if held[1:]:
            console.print(printable(contest.sentence))
        console.print(_results(contest.scores, summary))
        for line in _audits(contest):
            console.print(printable(line))
    for result in summary["results"] + summary["baselines"]:
        if result["status"] != "ok":
            what = f"{LIBRARIES[result['entrant']].label} {what_happened(result)}"
            style = "yellow" if result["status"] == "skipped" else "red"
            console.print(printable(f"{what}: {result['reason']}"), style=style)
    show_warnings(console, grouped(warnings(summary)))
    if summary["export"] and advice.chosen:
        console.print(printable(f"Exported: {advice.chosen.name}, fitted again on all rows."))
    console.print(fits_made(summary))


def fits_made(summary: Mapping[str, Any], unit: str = "fit") -> str:
    n_run, n_reused = summary["trials_run"], summary["trials_reused"]
    return f"{counted(n_run, unit)} run, {n_reused:,} reused from earlier runs."


def show_inspection(console: Console, summary: Mapping[str, Any]) -> None:
    columns = summary["columns"]
    shape = f"{counted(summary['rows'], 'row')}, {counted(len(columns), 'column')}"
    console.print(printable(f"{summary['name']}: {shape}"), style="bold")
    if summary["target"] is None:
        console.print("Name a --target to have it checked too, with leaks and duplicate rows.")
    else:
        classes = listed(f"{name} ({rows:,})" for name, rows in summary["classes"].items())
        task = ": ".join(filter(None, [summary["task"], classes or summary["loss"]]))
        console.print(printable(f"The target is {summary['target']}; the task is {task}."))
        if summary["positive"] is not None:
            console.print(printable(f"The positive class is {summary['positive']}."))

    table = plain_table()
    for heading in ("Column", "Kind", "Missing", "Values"):
        table.add_column(
            heading, justify="right" if heading == "Missing" else "left", overflow="fold"
        )
    for column in columns[:_MOST_COLUMNS]:
        role = "" if column["role"] in ("feature", "dropped") else f", {column['role']}"
        cells = (column["name"], column["kind"] + role, f"{column['missing']:,}", _values(column))
        table.add_row(*map(printable, cells), style="dim" if column["kind"] == "dropped" else None)
    console.print(table)
    if len(columns) > _MOST_COLUMNS:
        console.print(f"--json lists the other {len(columns) - _MOST_COLUMNS:,} columns.\n")
    show_warnings(console, grouped(summary["warnings"]))
    if not summary["warnings"]:
        console.print("No faults found.")


def show_warnings(console: Console, groups: Sequence[WarningGroup]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for group in groups:
        lines = [": ".join(filter(None, [each["column"], each["message"]])) for each in group.shown]
        lines += [f"Likewise {listed(group.others)}."] if group.others else []
        text = [Text(printable(line)) for line in lines]
        text += [Text(printable(group.action), style="dim")] if group.action else []
        heading = Text(group.heading, style="bold red" if group.is_severe else "yellow")
        table.add_row(heading, Text("\n").join(text))
    if groups:
        console.print(table)


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)


def _results(scores: Scores, summary: Mapping[str, Any]) -> Table:
    metrics = [name for row in scores.rows[:1] for name in row.result.metrics]
    beside = [name for name in metrics if not METRICS[name].can_decide]
    headings = [METRICS[summary["metric"]].label, "95% interval"]
    headings += [METRICS[name].label for name in beside]
    headings += [
        "Fit\ntime\n(s)",
        "Predict\n1 row\n(µs)",
        "Fit\nmemory\n(MiB)",
        "File\nsize\n(KiB)",
    ]
    table = _table_of_models(scores, headings)
    for row in scores.rows:
        result = row.result
        costs = [result.fit_seconds, result.latency_microseconds, result.fit_memory_mib]
        costs.append(result.model_bytes and result.model_bytes / 1024)
        table.add_row(
            *_opening(row),
            figure(result.score, scores.scale),
            " to ".join(figure(bound, scores.scale) for bound in result.interval or ()),
            *(figure(result.metrics.get(name), like=1) for name in beside),
            *([] if result.entrant == CONSTANT else map(rough, costs)),
            style=_style(row),
        )
    return table


def _differences(scores: Scores, summary: Mapping[str, Any]) -> Table:
    headings = [METRICS[summary["metric"]].label, "Difference,\n95% interval", "Fit\ntime\n(s)"]
    table = _table_of_models(scores, headings)
    for row in filter(lambda row: row.role == "contender", scores.rows):
        ends = (difference(end, scores.scale) for end in (row.gap.interval if row.gap else ()))
        cells = figure(row.result.score, scores.scale), " to ".join(ends)
        table.add_row(*_opening(row), *cells, rough(row.result.fit_seconds), style=_style(row))
    return table


def _table_of_models(scores: Scores, headings: Sequence[str]) -> Table:
    table = plain_table()
    table.add_column("Model", overflow="fold")
    base = "the one in use" if scores.is_against_incumbent else "the best mean"
    table.add_column(f"Compared with\n{base}", overflow="fold")
    for heading in headings:
        table.add_column(sentence_case(heading), justify="right", overflow="fold")
    return table


def _opening(row: Row) -> tuple[Text, str]:
    dot = "● ", LIBRARIES[row.result.entrant].colour
    name = row.name + " (GPU)" * (row.result.device == "cuda")
    note = f"\n  {row.note}" if row.note and row.role != "baseline" else ""
    return Text.assemble(dot, name, note), row.outcome


def _style(row: Row) -> str | None:
    return "bold" if row.is_recommended else None if row.role == "contender" else "dim"


def _audits(contest: Contest) -> Iterator[str]:
    """Models with one outcome share a line."""
    by_outcome: dict[tuple[str, str], list[str]] = {}
    for result in filter(lambda result: result.audit, contest.ranked):
        key = audit_outcome(result.audit), result.audit["reason"]
        by_outcome.setdefault(key, []).append(LIBRARIES[result.entrant].label)
    for (outcome, reason), names in by_outcome.items():
        yield f"Audit of the trees of {in_words(names)}: {outcome}. {reason or ''}".rstrip()


def _values(column: Mapping[str, Any]) -> str:
    if column["kind"] == "categorical":
        more = ", …" if column["levels"] > len(column["commonest"]) else ""
        noun = "category" if column["levels"] == 1 else "categories"
        return f"{column['levels']:,} {noun}: {', '.join(column['commonest'])}{more}"
    if column["kind"] == "datetime":
        return " to ".join(column[end].removesuffix(" 00:00:00") for end in ("min", "max"))
    if column.get("mean") is None:
        return ""
    return f"{column['min']:,.10g} to {column['max']:,.10g}, mean {figure(column['mean'])}"
