"""A benchmark suite's page and chart, and the suites as the terminal shows them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt
from markupsafe import Markup
from rich.console import Console

from boostbench.analysis import releases
from boostbench.analysis.cells import Cell, grouped
from boostbench.analysis.wording import figure, rough
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES
from boostbench.report.charts import INK, MUTED, WIDE, draw, library_marks, log_ticks
from boostbench.report.terminal import plain_table
from boostbench.suites import SUITES

Summary = Mapping[str, Any]

_TIMES = {"fit_seconds": "Fit time", "predict_seconds": "Time to predict"}
_PANEL_WIDTH = 272


def page_variables(summary: Summary) -> dict[str, Any]:
    by_release = grouped((cell for cell in cells_of(summary) if cell.release), "case")
    found, is_race = read(summary), SUITES[summary["suite"]].is_race
    # The series that gave the sentence comes first.
    series = [] if by_release else list(grouped(cells_of(summary), "series"))[::-1]
    charts = {name: chart_of(summary, name) for name in series if is_race}
    return {
        "charts": {"": _gains_chart(summary, found["gains"])} if "gains" in found else charts,
        "notes": notes(summary),
        "is_race": is_race,
        "panels": {case: _release_panels(own) for case, own in by_release.items()},
        "found": found,
        "handicaps": summary["handicaps"],
    }


def notes(summary: Summary) -> list[str]:
    """What a reader must know of the hardware."""
    lines = []
    if physical := summary.get("physical_cores"):
        lines.append(f"The system reports {counted(physical, 'physical core')}, ")
        if physical < summary["environment"]["cores"]:
            lines[0] += f"so beyond {counted(physical, 'thread')} the rest are hyperthreads."
        else:
            lines[0] += "and no case has more threads, so none needs a hyperthread."
    if gpu := summary["environment"].get("gpu"):
        lines.append(
            f"The GPU ({gpu}) is set against {counted(summary['threads'], 'thread')} of the CPU."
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
        lines.append("So these times hold no cost of a network.")
    return lines


def index_variables(summary: Summary) -> dict[str, Any]:
    return {"machines": machines({each["suite"]: each for each in summary["suites"]})}


def brief(summary: Summary) -> dict[str, Any]:
    """What the list of a folder's suites shows of one."""
    kept = ("suite", "question", "passed", "profile", "seconds", "finished", "environment")
    found = {"sentence": read(summary)["sentence"], "handicaps": summary["handicaps"]}
    return {key: summary[key] for key in kept} | found


def refreshed(index: Summary, suites: Iterable[Summary]) -> dict[str, Any]:
    """A folder's list of suites, saying what their own pages say."""
    briefs = {each["suite"]: brief(each) for each in suites}
    return {**index, "suites": [briefs.get(each["suite"], each) for each in index["suites"]]}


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
    cells = [c for c in summary["cells"] if c["times"] and c.get("series", "") == series]
    if not cells:
        return Markup()
    libraries = list(dict.fromkeys(cell["library"] for cell in cells))
    rows = [
        {"library": LIBRARIES[cell["library"]].label, **cell[cell["figure"]]}
        | {name: cell[name] for name in ("case", "x", "loss")}
        for cell in cells
    ]
    figures = {cell["figure"] for cell in cells}
    title = f"{_TIMES[figures.pop()] if len(figures) == 1 else 'Time'}, seconds (log scale)"
    time = _log_scale(title, min(row["low"] for row in rows), max(row["high"] for row in rows))

    def chart(width: int) -> Any:
        colour, shape = library_marks(libraries, width)
        base = alt.Chart(alt.Data(values=rows)).encode(color=colour)
        whiskers = base.mark_rule(strokeWidth=2, opacity=0.5)
        points = base.mark_point(size=90, filled=True, opacity=1).encode(shape=shape)
        across = [whiskers.encode(alt.X("low:Q", **time), x2="high:Q"), points.encode(x="mean:Q")]
        if "goal" in summary:
            y = alt.Y("loss:Q", title="Held-out loss", scale=alt.Scale(zero=False, padding=12))
            line = base.mark_line(strokeWidth=1.5).encode(x="mean:Q", order="x:Q")
            return alt.layer(*across, line).encode(y=y).properties(height=320)
        if summary["axis"]:
            return _along_axis(summary, rows, libraries, width, time)
        words = "datum.label" if width == WIDE else "split(datum.label, ', ')"
        labels = alt.Axis(
            labelColor=INK, labelLimit=300, labelExpr=words, tickBand="extent", grid=True
        )
        cases = list(dict.fromkeys(row["case"] for row in rows))
        y = alt.Y("case:N", sort=cases, title=None, axis=labels, scale=alt.Scale(padding=0))
        offset = alt.YOffset("library:N", sort=[LIBRARIES[name].label for name in libraries])
        height = len(cases) * max(9 * len(libraries), 52)
        return alt.layer(*across).encode(y=y, yOffset=offset).properties(height=height)

    return draw(chart, f"{title}, for each library and case, with 95% intervals")


def _log_scale(title: str, least: float, most: float) -> dict[str, Any]:
    ticks = log_ticks(least, most)
    scale = alt.Scale(type="log", domain=[ticks[0], ticks[-1]], nice=False)
    return {"scale": scale, "axis": alt.Axis(title=title, values=ticks, format="~r")}


def _along_axis(
    summary: Summary, rows: Sequence[Summary], libraries: Sequence[str], width: int, y: Summary
) -> Any:
    """A line for each library, with its intervals. A rule stands where hyperthreads begin."""
    colour, shape = library_marks(libraries, width)
    places = sorted({row["x"] for row in rows})
    axis = alt.Axis(title=f"{summary['axis']} (log scale)", values=places, format=",")
    x = alt.X("x:Q", scale=alt.Scale(type="log", nice=False, padding=28), axis=axis)
    base = alt.Chart(alt.Data(values=list(rows))).encode(x, color=colour)
    layers = [
        base.mark_rule(strokeWidth=2, opacity=0.5).encode(alt.Y("low:Q", **y), y2="high:Q"),
        base.mark_line(strokeWidth=1.5).encode(y="mean:Q"),
        base.mark_point(size=90, filled=True, opacity=1).encode(shape=shape, y="mean:Q"),
    ]
    if (physical := summary.get("physical_cores", places[-1])) < places[-1]:
        edge = alt.Chart(alt.Data(values=[{"x": physical}])).encode(x)
        label = edge.mark_text(text="hyperthreads →", align="left", dx=6, y=10, color=MUTED)
        layers += [edge.mark_rule(color=MUTED, strokeDash=[5, 3]), label]
    return alt.layer(*layers).properties(height=320)


def _gains_chart(summary: Summary, gains: Sequence[Summary]) -> Markup:
    """How many times as fast as its baseline each fit was."""
    libraries = list(dict.fromkeys(row["library"] for row in gains))
    rows = [
        {"library": LIBRARIES[r["library"]].label, "x": r["x"], **vars(r["gain"])} for r in gains
    ]
    against = gains[0]["baseline"] if "workers" in summary else "the CPU"
    title = f"Speed-up over {against} (log scale)"
    y = _log_scale(title, min(1, *(r["low"] for r in rows)), max(1, *(r["high"] for r in rows)))
    level = (
        alt.Chart(alt.Data(values=[{"low": 1}])).mark_rule(color=MUTED).encode(alt.Y("low:Q", **y))
    )

    def chart(width: int) -> Any:
        return level + _along_axis(summary, rows, libraries, width, y)

    return draw(chart, f"{title}, for each library, with 95% intervals")


def _release_panels(cells: Sequence[Cell]) -> list[Markup]:
    """Time, memory and loss in one case, each against the library's oldest release."""
    oldest = {library: own[0] for library, own in grouped(cells, "library").items()}
    rows = [
        {
            "release": f"{LIBRARIES[cell.library].label} {cell.release}",
            "library": LIBRARIES[cell.library].label,
            "place": place,
            **vars(cell.ratio),
            "memory": (cell.fit_memory_mib or 0) - (oldest[cell.library].fit_memory_mib or 0),
            "loss": 100 * ((cell.loss or 0) / (oldest[cell.library].loss or 1) - 1),
        }
        for place, cell in enumerate(cells)
    ]

    def panel(field: str, title: str) -> Markup:
        is_time = field == "mean"
        ticks = log_ticks(min(row["low"] for row in rows), max(row["high"] for row in rows))
        ends = [ticks[0], ticks[-1]]
        scale = alt.Scale(type="log", domain=ends, nice=False) if is_time else alt.Scale(padding=8)
        spacing: dict[str, Any] = {"values": ticks} if is_time else {"tickCount": 3}
        x = alt.X(f"{field}:Q", scale=scale, axis=alt.Axis(title=title, format="~r", **spacing))
        colour, shape = (each.legend(None) for each in library_marks(list(oldest), WIDE))
        labels = alt.Axis(labelColor=INK, labelFontSize=11, labelOverlap=False)
        base = alt.Chart(alt.Data(values=rows)).encode(
            x,
            alt.Y("release:N", sort=[row["release"] for row in rows], title=None, axis=labels),
            colour,
        )
        origin = alt.Chart(alt.Data(values=[{field: int(is_time)}]))
        layers = [
            origin.mark_rule(color=MUTED).encode(x),
            base.mark_line(strokeWidth=1, opacity=0.5).encode(order="place:Q"),
            *[base.mark_rule(strokeWidth=2, opacity=0.5).encode(x="low:Q", x2="high:Q")] * is_time,
            base.mark_point(size=50, filled=True, opacity=1).encode(shape=shape),
        ]
        chart = alt.layer(*layers).properties(height=17 * len(rows))
        return draw(lambda _: chart, f"{title}, for each release", wide=_PANEL_WIDTH)

    titles = {"mean": "Fit time, × (log scale)", "memory": "Memory, + MiB", "loss": "Loss, + %"}
    return [panel(field, title) for field, title in titles.items()]


def show_bench(console: Console, summary: Summary) -> None:
    for suite in summary["suites"]:
        console.print(f"{suite['suite']}: {suite['question']}", style="dim")
        console.print(suite["sentence"], style="bold")
        for line in [*suite.get("others", ()), *notes(suite)]:
            console.print(line)
        table, shown = plain_table(), None
        table.add_column("Case")
        table.add_column("Library")
        cells = cells_of(suite)
        against = "oldest" if any(cell.release for cell in cells) else "fastest"
        on_gpu = ["GPU\nMiB"] * any(cell.device == "cuda" for cell in cells)
        for heading in "Time\ns", f"Against\n{against}", "Memory\nMiB", *on_gpu, "Loss", "Leaves":
            table.add_column(heading, justify="right")
        for cell in filter(lambda cell: cell.times, cells):
            table.add_row(
                "" if cell.case == shown else (shown := cell.case),
                cell.entrant,
                rough(cell.seconds),
                f"{cell.ratio.mean:.2f}×" if cell.ratio else "",
                rough(cell.fit_memory_mib),
                *(rough(cell.fit_gpu_memory_mib) for _ in on_gpu),
                figure(cell.loss),
                f"{cell.n_leaves or 0:,}",
            )
        if table.row_count:
            console.print(table)
        gaps = {(c.entrant, c.status, c.reason): c for c in cells if c.reason}
        for library, status, reason in gaps:
            style = "dim" if status == "skipped" else "red"
            console.print(f"{library} {status.replace('_', ' ')}: {reason}", style=style)
        for warning in suite["warnings"]:
            console.print(warning, style="yellow")
