"""A search as its page and the terminal show it."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from boostbench.analysis.wording import duration, figure, printable
from boostbench.libraries import LIBRARIES
from boostbench.report.findings import grouped
from boostbench.report.terminal import show_findings
from boostbench.tasks import METRICS

Summary = Mapping[str, Any]

_MOST_LISTED = 5
_METHODS = {
    "grid": "A grid search",
    "random": "A random search",
    "genetic": "A genetic search",
    "tpe": "A TPE search",
    "staged": "A staged search",
}
_ENDINGS = {
    "complete": "ran to its end",
    "trials": "stopped at --trials",
    "budget": "stopped at --budget",
    "no_improvement": "stopped when it no longer improved",
    "exhausted": "stopped when it found nothing new to try",
    "failures": "gave up",
}


def page_variables(run: Summary) -> dict[str, Any]:
    from boostbench.report import tuning_charts as charts

    scored = [each for each in run["candidates"] if each["status"] == "ok"]
    return {
        "sentence": answer(run),
        "course": _course(run),
        "metric": METRICS[run["metric"]],
        "ranked": sorted(scored, key=lambda each: each["score"], reverse=run["higher_is_better"]),
        "elapsed": charts.elapsed(run),
        "tried": lambda name: _in_brief([each["params"][name] for each in scored]),
        "problems": _problems(run),
        "share": _share,
        "important": [each for each in run["importances"] if each["share"]],
        "charts": charts,
    }


def show_tuning(console: Console, run: Summary) -> None:
    console.print(f"\n{_course(run)}", style="dim")
    console.print(printable(answer(run)), style="bold")
    if run["best_params"]:
        shares = {each["name"]: _share(each) for each in run["importances"]}
        headings = ["Parameter", "Best value", *["Importance"] * bool(shares)]
        table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
        for name, value in run["best_params"].items():
            table.add_row(name, printable(str(value)), *filter(None, [shares.get(name)]))
        console.print(table)
        label = METRICS[run["metric"]].label
        console.print(f"Cross-validated {label} in the search: {figure(run['cv_score'])}.")
    for problem in _problems(run):
        console.print(printable(problem), style="red")
    show_findings(console, grouped(run["findings"]))
    for warning in run["warnings"]:
        console.print(printable(warning), style="yellow")
    console.print(f"{run['trials_run']} trials run, {run['trials_reused']} reused.")


def answer(run: Summary) -> str:
    library, metric = LIBRARIES[run["library"]].label, METRICS[run["metric"]].label
    if run["best_params"] is None:
        return f"No candidate of {library} finished on {run['dataset']['name']}."
    if (score := run["test_score"]) is None:
        return f"{library} was tuned, but has no {metric} on the held-out rows."
    opening = f"Tuned {library} has {metric} {figure(score)} on held-out rows"
    if run["difference_interval"] is None:
        return f"{opening}."
    low, high = run["difference_interval"]
    if low <= 0 <= high:
        how = "no clear change from"
    else:
        how = "clearly better than" if (low > 0) == run["higher_is_better"] else "worse than"
    defaults = "its defaults under the same loss" if run["loss_params"] else "its defaults"
    return f"{opening}, {how} the {figure(run['default_score'], score)} of {defaults}."


def _share(importance: Mapping[str, Any]) -> str:
    return f"{importance['share']:.0%}" if importance["share"] else "unclear"


def _course(run: Summary) -> str:
    count = len(run["candidates"])
    took = "" if run["search_seconds"] is None else f" in {duration(run['search_seconds'])}"
    return (
        f"{_METHODS[run['search']]} tried {count:,} {'candidate' if count == 1 else 'candidates'}"
        f"{took}, and {_ENDINGS[run['ending']]}."
    )


def _in_brief(values: list[Any]) -> str:
    distinct = list({repr(value): value for value in values}.values())
    if not all(isinstance(value, int | float) for value in distinct):
        return ", ".join(map(str, distinct))
    if len(distinct) > _MOST_LISTED:
        return f"{min(distinct)} to {max(distinct)}"
    return ", ".join(map(str, sorted(distinct)))


def _problems(run: Summary) -> list[str]:
    numbers: dict[str, list[str]] = {}
    for each in run["candidates"]:
        if each["status"] != "ok":
            what = f"{each['status'].replace('_', ' ')}: {each['reason']}"
            numbers.setdefault(what, []).append(str(each["number"]))
    return [
        f"Candidate{'s' * (len(which) > 1)} {', '.join(which)} {what}"
        for what, which in numbers.items()
    ] + run["failures"]
