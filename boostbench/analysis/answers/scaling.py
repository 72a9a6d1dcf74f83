"""How the time changes with threads, with the size of the data, on a GPU and with workers."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from boostbench.analysis import timing
from boostbench.analysis.answers.counts import leaders
from boostbench.analysis.answers.parts import (
    Answer,
    Row,
    inverse,
    judged_rows,
    label_of,
    labels_of,
    left_out_as_disturbed,
    loss_gap,
    paces,
    rows_by,
    too_busy,
    with_baselines,
)
from boostbench.analysis.cells import LEAST_MIB, Cell, as_shown, grouped, is_disturbed
from boostbench.analysis.intervals import Estimate
from boostbench.analysis.wording import in_words, rough
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES

WITHOUT_DASK = "one machine"  # the case of the workers suite
_WIDEST_EXPONENT = 1  # a wider interval cannot tell linear growth from quadratic


def by_series(analysis: Callable[[Sequence[Cell]], Answer]) -> Callable[[Sequence[Cell]], Answer]:
    """An analysis of each table apart. The last gives the sentence, and the rest `others`."""

    def answer(cells: Sequence[Cell]) -> Answer:
        sentences: list[str] = []
        found: Answer = {}
        for series, own in grouped(cells, "series").items():
            text = (read := analysis(own)).pop("sentence")
            text = f"On {as_shown(series)}, {text[0].lower()}{text[1:]}" if series else text
            others = read.pop("others", ())
            sentences = [text, *(_on(series, each) for each in others), *sentences]
            for name, rows in read.items():
                found.setdefault(name, []).extend(row | {"series": series} for row in rows)
        return {"sentence": sentences[0], "others": sentences[1:], **found}

    return answer


def _on(series: str, sentence: str) -> str:
    return f"{sentence.removesuffix('.')} on {as_shown(series)}." if series else sentence


def speed_ups(cells: Sequence[Cell]) -> Answer:
    rows = [
        {
            "library": library,
            "x": cell.x,
            "gain": (gain := timing.ratio(one.times, cell.times)),
            "efficiency": gain.mean / (cell.x or 1),
            "disturbed": is_disturbed([one, cell]),
        }
        for library, (one, *more) in grouped(cells, "library").items()
        for cell in (more if one.x == 1 else ())
    ]
    if not (judged := judged_rows(rows)):
        return leaders(cells) | {"speed_ups": rows}
    most = max(row["x"] for row in judged)
    judged = [row for row in judged if row["x"] == most]
    if not (times := {r["library"]: inverse(r["gain"]) for r in judged if not r["disturbed"]}):
        return {"sentence": too_busy(f"how much {most} threads help"), "speed_ups": rows}
    sentence = f"With {most} threads instead of one, {paces(times)}."
    return {"sentence": sentence, "others": left_out_as_disturbed(judged), "speed_ups": rows}


def exponents(cells: Sequence[Cell], unit: str) -> Answer:
    """`unit` is what a cell's `x` counts. A size with a disturbed fit is left out of the time's."""
    rows: list[Row] = []
    for library, own in grouped(cells, "library").items():
        if len(own) < 3:
            continue
        quiet, of_time, fixed = [cell for cell in own if not cell.disturbed], None, None
        if len(quiet) >= 3:
            of_time, fixed = timing.growth([c.x or 1 for c in quiet], [c.times for c in quiet])
        mibs = [[max(cell.fit_memory_mib or 0, LEAST_MIB)] for cell in own]
        of_memory, fixed_mib = timing.growth([cell.x or 1 for cell in own], mibs)
        rows.append(
            {
                "library": library,
                "time": of_time,
                "fixed_seconds": fixed,
                "memory": of_memory.mean,
                "fixed_mib": fixed_mib,
                "disturbed": of_time is None,
            }
        )
    if not (judged := judged_rows(rows)):
        return leaders(cells) | {"exponents": rows}
    powers = {row["library"]: row["time"] for row in judged if row["time"]}
    noisy = [name for name, power in powers.items() if power.high - power.low > _WIDEST_EXPONENT]
    if len(noisy) == len(powers):
        what = f"how the fit time grows with the {unit}"
        sentence = f"The times are too noisy to tell {what}." if powers else too_busy(what)
        return {"sentence": sentence, "exponents": rows}
    tenfold = {
        name: Estimate(10**power.mean, 10**power.low, 10**power.high)
        for name, power in powers.items()
        if name not in noisy
    }
    sentence = f"With ten times as many {unit}, {paces(tenfold)}, estimated without overhead."
    sentence += _at_largest([cell for cell in cells if cell.library in powers], unit)
    others = left_out_as_disturbed(judged) + [
        f"The times of {labels_of(noisy)} are too noisy to tell how they grow."
    ] * bool(noisy)
    return {"sentence": sentence, "others": others, "exponents": rows}


def _at_largest(cells: Sequence[Cell], unit: str) -> str:
    """A library whose time grows slowly may still be the slowest."""
    size = max(cell.x or 1 for cell in cells if not cell.disturbed)
    quiet = [cell for cell in cells if cell.x == size and not cell.disturbed]
    first, *others = sorted(quiet, key=lambda cell: cell.seconds)
    times = [f"{label_of(first)} took {rough(first.seconds)} seconds"]
    times += [f"{label_of(cell)} {rough(cell.seconds)}" for cell in others]
    return f" On {size:,.0f} {unit}, {in_words(times)}."


def _gains(cells: Sequence[Cell]) -> list[Row]:
    return [
        {
            "library": cell.library,
            "x": cell.x,
            "baseline": base.case,
            "gain": timing.ratio(base.times, cell.times),
            "disturbed": is_disturbed([base, cell]),
            "loss_gap": loss_gap(cell, base),
            "distance": cell.distance,
            "fit_memory_mib": cell.fit_memory_mib,
            "fit_gpu_memory_mib": cell.fit_gpu_memory_mib,
            "baseline_memory_mib": base.fit_memory_mib,
        }
        for cell, base in with_baselines(cells)
    ]


def gpu_gains(cells: Sequence[Cell]) -> Answer:
    """A GPU pays from the least size at which, and at all larger ones, it was clearly faster.

    A disturbed fit on the CPU would flatter the GPU, so such a size does not count.
    """
    if not (rows := _gains(cells)):
        return {"sentence": "No library finished on both the CPU and the GPU."}
    pays_from, parts = {}, []
    for library, own in rows_by("library", [row for row in rows if not row["disturbed"]]).items():
        paying = list(takewhile(lambda row: row["gain"].low > 1, own[::-1]))
        pays_from[library], label = paying[-1]["x"] if paying else None, LIBRARIES[library].label
        if not paying:
            parts.append(f"{label} is not clearly faster at {own[-1]['x']:,} rows")
        else:
            smallest = " (the smallest size compared)" * (len(paying) == len(own))
            parts.append(f"{label} is clearly faster from {pays_from[library]:,} rows{smallest}")
    sentence = f"On the GPU instead of the CPU, {in_words(parts)}."
    sentence = sentence if parts else too_busy("whether the GPU is faster")
    return {"sentence": sentence, "gains": rows, "pays_from": pays_from}


def worker_gains(cells: Sequence[Cell]) -> Answer:
    """At the most workers that all had a core for each thread."""
    if not (rows := _gains(cells)):
        return {"sentence": "No fit on the workers could be compared with one on a like machine."}
    counts = {row["x"] for row in rows} - {row["x"] for row in rows if row["disturbed"]}
    speed = too_busy("how much time more workers save")
    if counts:
        parts = [
            paces({row["library"]: inverse(row["gain"])}) for row in rows if row["x"] == max(counts)
        ]
        against = "one worker"
        if rows[0]["baseline"] == WITHOUT_DASK:
            against = "a fit without Dask that has only one worker’s threads"
        workers = counted(max(counts), "Dask worker")
        speed = f"On {workers}, compared with {against}, {in_words(parts)}."
    moves = [
        f"{rough(max(row['distance']['largest'] for row in own))} in {LIBRARIES[library].label}"
        for library, own in rows_by("library", [row for row in rows if row["distance"]]).items()
    ]
    moved = f"Predicted probabilities changed by up to {in_words(moves)}."
    return {"sentence": speed, "others": [moved] * bool(moves), "gains": rows}
