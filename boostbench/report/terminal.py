"""A comparison and an inspection, as the terminal shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from boostbench.analysis.wording import figure, printable, rough
from boostbench.data.messages import counted
from boostbench.errors import listed
from boostbench.libraries import CONSTANT, LIBRARIES
from boostbench.report.contests import Contest, audit_outcome, contests, splitting
from boostbench.report.data_warnings import WarningGroup, grouped
from boostbench.tasks import METRICS

_MOST_COLUMNS = 120


def show_comparison(console: Console, summary: Mapping[str, Any]) -> None:
    for contest in contests(summary):
        console.print(printable(f"{contest.title}, {splitting(summary)}"), style="dim")
        console.print(printable(contest.verdict["sentence"]), style="bold")
        if contest.verdict["caveat"]:
            console.print(contest.verdict["caveat"])
        console.print(_results(contest, summary))
        for result in contest.ranked:
            if audit := result["audit"]:
                outcome = ". ".join(filter(None, [audit_outcome(audit), audit["reason"]]))
                console.print(printable(f"Audit of {result['entrant']}: {outcome}"))
    for result in summary["results"] + summary["baselines"]:
        if result["status"] != "ok":
            what = f"{result['entrant']} ({result['contest'] or 'baseline'})"
            status = result["status"].replace("_", " ")
            style = "yellow" if status == "skipped" else "red"
            console.print(printable(f"{what} {status}: {result['reason']}"), style=style)
    show_warnings(console, grouped(summary["warnings"]))
    if summary["export"]:
        why = ", which nothing clearly beats" * (summary["export"] == summary["incumbent"])
        console.print(printable(f"Exported: {summary['export']}{why}, fitted on all rows."))
    console.print(f"{summary['trials_run']} trials run, {summary['trials_reused']} reused.")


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


def _results(contest: Contest, summary: Mapping[str, Any]) -> Table:
    table = plain_table()
    table.add_column("Library")
    metrics = [name for each in contest.ranked[:1] for name in each["metrics"]]
    beside = [name for name in metrics if not METRICS[name].can_decide]
    headings = [
        METRICS[summary["metric"]].label, "95% interval", *beside, "Fit\ns", "One row\nµs",
        "Memory\nMiB", "Model\nKiB",
    ]  # fmt: skip
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    for result in contest.ranked + contest.baselines:
        low, high = (figure(bound, contest.scale) for bound in result["interval"])
        costs = [
            result["fit_seconds"],
            result["latency_microseconds"],
            result["fit_memory_mib"],
            result["model_bytes"] / 1024,
        ]
        name = result["entrant"] + " (GPU)" * (result.get("device") == "cuda")
        table.add_row(
            Text.assemble(("● ", LIBRARIES[result["entrant"]].colour), name),
            figure(result["score"], contest.scale),
            f"{low} to {high}",
            *(f"{result['metrics'][name]:.3f}" for name in beside),
            *([] if result["entrant"] == CONSTANT else map(rough, costs)),
            style=None if result["contest"] else "dim",
        )
    return table


def _values(column: Mapping[str, Any]) -> str:
    if column["kind"] == "categorical":
        more = ", …" if column["levels"] > len(column["commonest"]) else ""
        return f"{counted(column['levels'], 'level')}: {', '.join(column['commonest'])}{more}"
    if column["kind"] == "datetime":
        return " to ".join(column[end].removesuffix(" 00:00:00") for end in ("min", "max"))
    if column.get("mean") is None:
        return ""
    return f"{column['min']:,.10g} to {column['max']:,.10g}, mean {figure(column['mean'])}"
