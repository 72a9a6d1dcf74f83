"""A benchmark suite's page, the list of a folder's suites, and both as the terminal shows them."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from markupsafe import Markup
from rich.console import Console

from boostbench.analysis import answers, releases, timing
from boostbench.analysis.case_leads import memory_leads, time_leads
from boostbench.analysis.cells import CLEARLY_MORE_MEMORY, LEAST_MIB, Cell, as_shown, grouped
from boostbench.analysis.gate import LEAST_RISE_MIB
from boostbench.analysis.intervals import Estimate
from boostbench.analysis.wording import figure, ratio_range, rough, sentence_case
from boostbench.data.messages import counted
from boostbench.libraries import REFERENCE
from boostbench.report import suite_charts
from boostbench.report.suite_charts import Point
from boostbench.report.terminal import plain_table
from boostbench.suites import SUITES

Summary = Mapping[str, Any]

_TIMES = {"fit_seconds": "Fit time", "predict_seconds": "Time to predict the test rows"}


def page_variables(summary: Summary) -> dict[str, Any]:
    suite, cells, found = SUITES[summary["suite"]], cells_of(summary), read(summary)
    by_release = grouped((cell for cell in cells if cell.release), "case")
    compared = cells if _compares_libraries(summary) else []
    return {
        "kind_title": sentence_case(suite.name.replace("_", " ")),
        "suite": suite,
        "found": found,
        "notes": notes(summary),
        "by_case": grouped(cells, "case"),
        "by_release": by_release,
        "SETTINGS": releases.SETTINGS,
        "LEAST_RISE_MIB": LEAST_RISE_MIB,
        # The series that gave the sentence comes first.
        "series": list(grouped(compared, "series"))[::-1],
        "time_leads": time_leads(compared),
        "memory_leads": memory_leads(compared),
        "fastest": answers.who_is_fastest(compared),
        "leanest": answers.who_is_leanest(compared),
        "memory_margin": CLEARLY_MORE_MEMORY - 1,
        "row_microseconds": _row_microseconds,
        "time_chart": partial(chart_of, summary),
        "memory_chart": partial(_memory_chart, summary),
        "answer_chart": partial(_answer_chart, summary, found),
        "release_panel": suite_charts.release_panel,
    }


def _compares_libraries(summary: Summary) -> bool:
    """Releases take turns only with their own library's."""
    has_releases = any(cell.get("release") for cell in summary["cells"])
    return SUITES[summary["suite"]].is_race and not has_releases


def notes(summary: Summary) -> list[str]:
    """What a reader must know of the hardware."""
    lines = []
    if physical := summary.get("physical_cores"):
        lines.append(f"The system reports {counted(physical, 'physical core')}, ")
        if physical < summary["environment"]["cores"]:
            lines[0] += f"so beyond {counted(physical, 'thread')} the rest are hyperthreads."
        else:
            lines[0] += "and no fit uses more threads than that."
    if gpu := summary["environment"].get("gpu"):
        lines.append(
            f"The GPU ({gpu}) is compared with {counted(summary['threads'], 'thread')} of the CPU."
            if summary["suite"] == "device"
            else f"Every model was trained on a GPU ({gpu})."
        )
    by_host: dict[str, list[Summary]] = {}
    for worker in summary.get("workers", ()):
        by_host.setdefault(worker["host"], []).append(worker)
    for own in by_host.values():
        threads = counted(sum(worker["threads"] for worker in own), "thread")
        who = (
            f"{len(own)} workers, with {threads} in all, share"
            if own[1:]
            else f"A worker with {threads} has"
        )
        lines.append(f"{who} {counted(own[0]['cores'], 'core')} of one machine ({own[0]['cpu']}).")
    if len(by_host) == 1:
        lines.append("So these times include no network traffic.")
    return lines


def index_variables(summary: Summary) -> dict[str, Any]:
    return {"machines": machines({each["suite"]: each for each in summary["suites"]})}


def brief(summary: Summary) -> dict[str, Any]:
    """What the list of a folder's suites shows of one."""
    kept = ("suite", "passed", "profile", "seconds", "finished", "environment", "handicaps")
    worded = {"question": SUITES[summary["suite"]].question, "sentence": read(summary)["sentence"]}
    return {key: summary[key] for key in kept} | worded


def refreshed(index: Summary, suites: Iterable[Summary]) -> dict[str, Any]:
    """A folder's list of suites, saying what their own pages say."""
    runs = {each["suite"]: each for each in suites}
    listed = [runs.get(each["suite"], each) for each in index["suites"]]
    briefs = [brief(each) if each["suite"] in runs else each for each in listed]
    return {**index, "suites": briefs, "command": replay_commands(listed)}


def replay_commands(suites: Iterable[Summary]) -> str:
    """A line for each set of flags, with all the suites that were run with it."""
    start, names = ["boostbench", "bench", "--suite"], dict[tuple[str, ...], list[str]]()
    for each in suites:
        flags = ["--profile", each["profile"]]  # all that is known of one whose store is gone
        if "command" in each:
            _, *flags = shlex.split(each["command"])[len(start) :]
        names.setdefault(tuple(flags), []).append(each["suite"])
    return "\n".join(shlex.join([*start, ",".join(own), *flags]) for flags, own in names.items())


def read(summary: Summary) -> dict[str, Any]:
    """From the stored cells, so that a run of an earlier release is judged by today's rules."""
    if summary.get("releases"):
        return releases.read_pairs(summary["releases"])
    return SUITES[summary["suite"]].read(cells_of(summary))


def cells_of(summary: Summary) -> list[Cell]:
    return list(map(Cell.from_stored, summary["cells"]))


def machines(runs: Mapping[str, Summary]) -> list[tuple[Summary, list[str]]]:
    """Each machine, with the names of the runs that it made."""
    found: dict[tuple[Any, ...], tuple[Summary, list[str]]] = {}
    for name, run in runs.items():
        machine = run["environment"]
        key = tuple(map(machine.get, ("cpu", "cores", "memory_gib", "system", "gpu")))
        found.setdefault(key, (machine, []))[1].append(name)
    return list(found.values())


def chart_of(summary: Summary, series: str = "") -> Markup:
    """The times of one series."""
    if not (cells := grouped(cells_of(summary), "series").get(series)):
        return Markup()
    figures = {cell.figure for cell in cells}
    title = f"{_TIMES[figures.pop()] if len(figures) == 1 else 'Time'} in seconds"
    points = [
        Point(cell.library, getattr(cell, cell.figure), _place(summary, cell), bool(cell.disturbed))
        for cell in cells
    ]
    return _by_place(summary, points, title)


def _memory_chart(summary: Summary, series: str) -> Markup:
    points = [
        Point(cell.library, _exact(max(cell.fit_memory_mib or 0, LEAST_MIB)), _place(summary, cell))
        for cell in grouped(cells_of(summary), "series")[series]
    ]
    return _by_place(summary, points, "Fit memory in MiB")


def _answer_chart(summary: Summary, found: Summary, name: str, series: str = "") -> Markup:
    """The chart of the rows that a suite's analysis gives under this name."""
    cells = [cell for cell in cells_of(summary) if cell.times]
    if name == "latency":
        points = [Point(c.library, _row_microseconds(c), c.case, bool(c.disturbed)) for c in cells]
        return suite_charts.by_row(points, "Time to predict one row in microseconds")
    if name == "times_to_goal":
        points = [
            Point(c.library, timing.typical(c.times), c.loss or 0, bool(c.disturbed)) for c in cells
        ]
        return suite_charts.loss_against_time(points, found["goal"])
    rows = [row for row in found[name] if row.get("series", "") == series]
    if name == "effects":
        cases = [case["name"] for case in summary["cases"]]
        points = [
            Point(row["library"], row["time"], sentence_case(row["change"]), row["disturbed"])
            for row in sorted(rows, key=lambda row: cases.index(row["case"]))
        ]
        title = "Fit time, as a multiple of the time without the change"
        return suite_charts.by_row(points, title, is_ratio=True)
    if name == "headroom":
        points = [Point(r["rival"], r["lead"], r["case"], r["disturbed"]) for r in rows]
        title = "The fastest library’s time, as a multiple of the reference’s"
        return suite_charts.by_row(points, title, is_ratio=True)
    points = [Point(row["library"], row["gain"], row["x"], row["disturbed"]) for row in rows]
    if name == "speed_ups":
        at_one = dict.fromkeys(Point(point.library, _exact(1), 1) for point in points)
        return _by_place(summary, [*at_one, *points], "Speed-up over one thread", is_ratio=True)
    return _by_place(summary, points, "Speed-up", is_ratio=True)


def _by_place(
    summary: Summary, points: Sequence[Point], title: str, *, is_ratio: bool = False
) -> Markup:
    if not (axis := SUITES[summary["suite"]].axis):
        return suite_charts.by_row(points, title, is_ratio=is_ratio)
    cores = summary.get("physical_cores")
    return suite_charts.along_axis(points, title, axis, is_ratio=is_ratio, physical_cores=cores)


def _place(summary: Summary, cell: Cell) -> str | float:
    return (cell.x or 1) if summary["axis"] else as_shown(cell.case)


def _exact(value: float) -> Estimate:
    return Estimate(value, value, value)


def _row_microseconds(cell: Cell) -> Estimate:
    if not cell.row_seconds:  # only the median over the repeats was stored
        return _exact(cell.latency["median_microseconds"])
    return timing.typical([1e6 * seconds for seconds in cell.row_seconds])


def show_bench(console: Console, summary: Summary) -> None:
    for suite in summary["suites"]:
        cells = cells_of(suite)
        console.print(f"{suite['suite']}: {suite['question']}", style="dim")
        console.print(suite["sentence"], style="bold")
        for line in [*suite.get("others", ()), *notes(suite)]:
            console.print(line)
        if _compares_libraries(suite) and time_leads(cells):
            console.print(f"Time: {answers.who_is_fastest(cells)}")
            console.print(f"Memory: {answers.who_is_leanest(cells)}")
        if timed := [cell for cell in cells if cell.times]:
            _show_cells(console, timed)
        for library, status, reason in dict.fromkeys(
            (cell.entrant, cell.status, cell.reason) for cell in cells if cell.reason
        ):
            style = "dim" if status == "skipped" else "red"
            console.print(f"{library} {status.replace('_', ' ')}: {reason}", style=style)
        for warning in suite["warnings"]:
            console.print(warning, style="yellow")


def _show_cells(console: Console, cells: Sequence[Cell]) -> None:
    table, shown = plain_table(), None
    table.add_column("Case")
    table.add_column("Library")
    on_gpu = ["GPU\nmemory\n(MiB)"] * any(cell.device == "cuda" for cell in cells)
    times = "Time\n(s)", "Relative\ntime", "Its 95%\ninterval"
    for heading in *times, "Fit\nmemory\n(MiB)", *on_gpu, "Test\nloss", "Leaves\nper tree":
        table.add_column(heading, justify="right", no_wrap=True)
    for cell in cells:
        ratio = cell.ratio or _exact(1)
        table.add_row(
            "" if cell.case == shown else as_shown(shown := cell.case),
            cell.entrant,
            "*" * bool(cell.disturbed) + rough(cell.seconds),
            f"{ratio.mean:.2f}×",
            ratio_range(ratio.low, ratio.high) * (ratio.low < ratio.high),
            rough(cell.fit_memory_mib),
            *(rough(cell.fit_gpu_memory_mib) for _ in on_gpu),
            figure(cell.loss),
            rough((cell.n_leaves or 0) / cell.n_trees if cell.n_trees else None),
        )
    base = "the fastest library’s"
    if any(cell.release for cell in cells):
        base = "the oldest release’s"
    key = [f"Relative time is a multiple of {base}."]
    if any(cell.figure == "predict_seconds" for cell in cells):
        key.append("In a case that predicts, the time is that of predicting all the test rows.")
    if any(cell.library == REFERENCE for cell in cells):
        key.append("The reference is boostbench’s own implementation, and counts as no library.")
    if any(cell.disturbed for cell in cells):
        key.append("* marks a disturbed fit.")
    console.print(table)
    console.print(" ".join(key), style="dim")
