"""A comparison as the terminal shows it."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from boostbench.analysis.wording import figure, printable, rough
from boostbench.libraries import LIBRARIES
from boostbench.report.comparison import Contest, contests
from boostbench.trials.metrics import METRICS


def show_comparison(console: Console, summary: Mapping[str, Any]) -> None:
    for contest in contests(summary):
        console.print(f"\n{contest.title}, {summary['folds']} folds", style="dim")
        console.print(printable(contest.verdict["sentence"]), style="bold")
        console.print(_table(contest, summary))
    for result in summary["results"] + summary["baselines"]:
        if result["status"] != "ok":
            what = f"{result['library']} ({result['contest'] or 'baseline'})"
            status = result["status"].replace("_", " ")
            console.print(printable(f"{what} {status}: {result['reason']}"), style="red")
    for warning in summary["warnings"]:
        console.print(printable(warning), style="yellow")
    console.print(f"{summary['trials_run']} trials run, {summary['trials_reused']} reused.")


def _table(contest: Contest, summary: Mapping[str, Any]) -> Table:
    table = Table("Library", box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    headings = [
        METRICS[summary["metric"]].label, "95% interval", "Fit\ns", "Predict\nµs/row",
        "Memory\nMiB", "Model\nKiB",
    ]  # fmt: skip
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    for result in contest.ranked + contest.baselines:
        low, high = (figure(bound, contest.scale) for bound in result["interval"])
        is_baseline = result["contest"] is None
        costs = [
            result["fit_seconds"],
            result["predict_microseconds"],
            result["fit_memory_mib"],
            result["model_bytes"] / 1024,
        ]
        table.add_row(
            Text.assemble(("● ", LIBRARIES[result["library"]].colour), result["library"]),
            figure(result["score"], contest.scale),
            f"{low} to {high}",
            *([] if is_baseline else map(rough, costs)),
            style="dim" if is_baseline else None,
        )
    return table
