"""The answer to a suite's question, from its results: a `sentence`, and figures by library."""

import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from boostbench.analysis import timing
from boostbench.analysis.cells import Cell, fastest, grouped, is_disturbed, leanest, quickest
from boostbench.analysis.wording import difference, duration, figure, in_words, rough, sentence_case
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES

Answer = dict[str, Any]

WITHOUT_DASK = "one machine"  # the case of the workers suite

_NOTABLE_GAP = 0.005  # of a loss
_WIDEST_EXPONENT = 1  # a wider interval cannot tell linear growth from quadratic
_BUSY = "the machine was too busy to name the fastest"


def leaders(cells: Sequence[Cell]) -> Answer:
    cases = [_contenders(own) for own in grouped(cells, "case").values()]
    races = [own for own in cases if len(own) > 1]
    if not races:
        return {"sentence": "No two contenders finished the same case, so there is no race."}
    speed = tally([quickest(race) for race in races], "finished first")
    memory = tally([leanest(race) for race in races], "took least memory")
    return {"sentence": f"Of {counted(len(races), 'case')} with rivals, {speed}; {memory}."}


def tally(unbeaten: Sequence[Sequence[Cell]], did: str) -> str:
    """Who led how many cases. A library leads one only if it alone is unbeaten in it."""
    wins = Counter(_label(own[0]) for own in unbeaten if len(own) == 1)
    undecided = {
        "too close to call": sum(len(own) > 1 for own in unbeaten),
        "timed on a busy machine": sum(not own for own in unbeaten),
    }
    rest = in_words([f"{count} {why}" for why, count in undecided.items() if count])
    leads = counts(wins, did) if wins else f"no library clearly {did}"
    return f"{leads}, with {rest}" if rest else leads


def counts(by_library: Counter[str], did: str) -> str:
    (first, n_first), *others = by_library.most_common()
    return in_words([f"{first} {did} in {n_first}", *(f"{name} in {n}" for name, n in others)])


def effects(cells: Sequence[Cell]) -> Answer:
    """Each variation against its baseline, within one library."""
    rows: list[dict[str, Any]] = []
    for library, own in grouped(cells, "library").items():
        by_case = {cell.case: cell for cell in own}
        rows += [
            {
                "case": cell.case,
                "baseline": base.case,
                "library": library,
                "time": timing.ratio(cell.times, base.times),
                "loss_gap": _loss_gap(cell, base),
            }
            for cell in own
            if (base := by_case.get(cell.baseline or ""))
        ]
    contenders: dict[str, list[dict[str, Any]]] = {}
    for row in filter(lambda row: _is_contender(row["library"]), rows):
        contenders.setdefault(row["case"], []).append(row)
    if not contenders:
        return leaders(cells) | {"effects": rows}
    times = {c: statistics.median(r["time"].mean for r in own) for c, own in contenders.items()}
    gaps = {c: statistics.median(r["loss_gap"] for r in own) for c, own in contenders.items()}
    timed = max(times, key=lambda case: abs(np.log(times[case])))
    scored = max(gaps, key=lambda case: abs(gaps[case]))
    loss = f"“{scored}” moves the loss most, by {difference(100 * gaps[scored], 1, 2)}%"
    if abs(gaps[scored]) < _NOTABLE_GAP:
        loss = f"nothing moves the loss by {_NOTABLE_GAP:.1%}"
    sentence = (
        f"In the median library, “{timed}” takes {rough(times[timed])} times as long as "
        f"“{contenders[timed][0]['baseline']}”; {loss}."
    )
    return {"sentence": sentence, "effects": rows}


def by_series(analysis: Callable[[Sequence[Cell]], Answer]) -> Callable[[Sequence[Cell]], Answer]:
    """An analysis of each table apart. The last gives the sentence, and the rest `others`."""

    def answer(cells: Sequence[Cell]) -> Answer:
        sentences: list[str] = []
        found: Answer = {}
        for series, own in grouped(cells, "series").items():
            text = (read := analysis(own)).pop("sentence")
            sentences.append(f"On {series}, {text[0].lower()}{text[1:]}" if series else text)
            for name, rows in read.items():
                found.setdefault(name, []).extend(row | {"series": series} for row in rows)
        return {"sentence": sentences.pop(), "others": sentences, **found}

    return answer


def _gains(cells: Sequence[Cell]) -> list[dict[str, Any]]:
    """Each cell that has a baseline, against the same library's there."""
    rows = []
    for library, own in grouped(cells, "library").items():
        by_case = {cell.case: cell for cell in own}
        rows += [
            {
                "library": library,
                "x": cell.x,
                "baseline": base.case,
                "gain": timing.ratio(base.times, cell.times),
                "disturbed": is_disturbed([base, cell]),
                "loss_gap": _loss_gap(cell, base),
                "distance": cell.distance,
                "fit_memory_mib": cell.fit_memory_mib,
                "fit_gpu_memory_mib": cell.fit_gpu_memory_mib,
            }
            for cell in own
            if (base := by_case.get(cell.baseline or ""))
        ]
    return rows


def _by_library(rows: Sequence[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    libraries = dict.fromkeys(row["library"] for row in rows)
    return {name: [row for row in rows if row["library"] == name] for name in libraries}


def gpu_gains(cells: Sequence[Cell]) -> Answer:
    """A GPU pays from the least size at which, and at all larger ones, it was clearly faster.

    A disturbed fit on the CPU would flatter the GPU, so such a size does not count.
    """
    if not (rows := _gains(cells)):
        return {"sentence": "No library finished on both the CPU and the GPU."}
    pays_from, parts = {}, []
    for library, own in _by_library([row for row in rows if not row["disturbed"]]).items():
        paying = list(takewhile(lambda row: row["gain"].low > 1, own[::-1]))
        pays_from[library], label = paying[-1]["x"] if paying else None, LIBRARIES[library].label
        if not paying:
            parts.append(f"does not clearly pay for {label} at {own[-1]['x']:,} rows")
        else:
            start = "already from" if len(paying) == len(own) else "from"
            parts.append(f"pays for {label} {start} {pays_from[library]:,} rows")
    sentence = f"The GPU {in_words(parts)}." if parts else "The machine was too busy to tell."
    return {"sentence": sentence, "gains": rows, "pays_from": pays_from}


def worker_gains(cells: Sequence[Cell]) -> Answer:
    """At the most workers that all had a core for each thread."""
    if not (rows := _gains(cells)):
        return {"sentence": "No fit on the workers could be set against one on a like machine."}
    counts = {row["x"] for row in rows} - {row["x"] for row in rows if row["disturbed"]}
    speed = "The machines were too busy to tell what more workers save."
    if counts:
        parts = [
            f"{LIBRARIES[row['library']].label} fitted {row['gain'].mean:.2f} times as fast"
            for row in rows
            if row["x"] == max(counts)
        ]
        against = "without Dask" if rows[0]["baseline"] == WITHOUT_DASK else "on one"
        speed = f"On {counted(max(counts), 'worker')}, {in_words(parts)} as {against}."
    moves = [
        f"{rough(max(row['distance']['largest'] for row in own))} in {LIBRARIES[library].label}"
        for library, own in _by_library([row for row in rows if row["distance"]]).items()
    ]
    moved = f"Against the one-machine model, a probability moved by up to {in_words(moves)}."
    return {"sentence": speed, "others": [moved] * bool(moves), "gains": rows}


def speed_ups(cells: Sequence[Cell]) -> Answer:
    rows: list[dict[str, Any]] = []
    for library, (one, *more) in grouped(cells, "library").items():
        for cell in more if one.x == 1 else ():
            gain = timing.ratio(one.times, cell.times)
            efficiency = gain.mean / (cell.x or 1)
            rows.append({"library": library, "x": cell.x, "gain": gain, "efficiency": efficiency})
    most = max((row["x"] for row in rows), default=0)
    ranked = sorted(
        (row for row in rows if row["x"] == most and _is_contender(row["library"])),
        key=lambda row: row["gain"].mean,
    )
    if len(ranked) < 2:
        return leaders(cells) | {"speed_ups": rows}
    if is_disturbed(cell for cell in _contenders(cells) if cell.x in (1, most)):
        sentence = f"The machine was too busy to tell how much {most} threads help."
        return {"sentence": sentence, "speed_ups": rows}
    ends = ranked[0], ranked[-1]
    differ = ends[0]["gain"].high < ends[1]["gain"].low
    low, high = (
        f"{row['gain'].mean:.1f}×" + f" ({LIBRARIES[row['library']].label})" * differ
        for row in ends
    )
    return {"sentence": f"{most} threads sped a fit up by {low} to {high}.", "speed_ups": rows}


def exponents(cells: Sequence[Cell]) -> Answer:
    rows: list[dict[str, Any]] = []
    for library, own in grouped(cells, "library").items():
        if len(own) < 3:
            continue
        sizes = [cell.x or 1 for cell in own]
        of_time, fixed = timing.growth(sizes, [cell.times for cell in own])
        of_memory, _ = timing.growth(sizes, [[max(c.fit_memory_mib or 0, 0.1)] for c in own])
        rows.append(
            {"library": library, "time": of_time, "fixed_seconds": fixed, "memory": of_memory.mean}
        )
    powers = [row["time"] for row in rows if _is_contender(row["library"])]
    if len(powers) < 2:
        return leaders(cells) | {"exponents": rows}
    least, most = min(each.mean for each in powers), max(each.mean for each in powers)
    growth = (
        f"Beyond a fixed cost, fit time grows as the size to the power of {least:.2f} to {most:.2f}"
    )
    if any(each.high - each.low > _WIDEST_EXPONENT for each in powers):
        growth = "The times are too noisy to tell how every library’s grows with the size"
    largest = max(grouped(cells, "case").values(), key=lambda own: own[0].x or 0)
    size = largest[0].case.rpartition(", ")[2]
    return {"sentence": f"{growth}; at {size}, {_lead(largest)}.", "exponents": rows}


def latencies(cells: Sequence[Cell]) -> Answer:
    own = [*grouped(cells, "case").values()][-1]
    race = _contenders(own) or own
    medians = sorted(cell.latency["median_microseconds"] for cell in race)
    single = f"one row took {' to '.join(dict.fromkeys(map(rough, (medians[0], medians[-1]))))} µs"
    if all(cell.row_seconds for cell in race) and not is_disturbed(race):
        by_row = [replace(cell, times=cell.row_seconds) for cell in race]
        single = f"on one row, {_lead(by_row, lambda seconds: f'{rough(1e6 * seconds)} µs')}"
    return {
        "sentence": f"With {own[0].case}, {single}; on {own[0].latency['batch_rows']:,.0f} rows "
        f"at once, {_lead(own)}."
    }


def time_to_quality(cells: Sequence[Cell]) -> Answer:
    """The goal is the lowest loss that every library reaches. Each repeat is interpolated to it.

    A library that ran only the shorter fits would drag the goal down, and is left out.
    """
    curves = grouped(cells, "library")
    longest = max(map(len, curves.values()))
    curves = {library: own for library, own in curves.items() if len(own) == longest}
    goal = max(min(cell.loss or 0 for cell in own) for own in curves.values())
    race = sorted((_at_loss(own, goal) for own in curves.values()), key=lambda cell: cell.seconds)
    best = fastest(race)
    rows = [
        {
            "library": cell.library,
            "seconds": cell.seconds,
            "time": timing.typical(cell.times),
            "ratio": timing.ratio(cell.times, best.times),
        }
        for cell in race
    ]
    time = timing.typical(best.times)
    lead = _lead(race, lambda mean: f"{duration(mean)} ({rough(time.low)} to {rough(time.high)})")
    sentence = f"To a held-out loss of {figure(goal)}, {lead}."
    return {"sentence": sentence, "goal": goal, "times_to_goal": rows}


def _at_loss(curve: Sequence[Cell], goal: float) -> Cell:
    """A cell between the first fit that reaches the goal and the one before it."""
    first = next(at for at, cell in enumerate(curve) if (cell.loss or 0) <= goal)
    around = curve[max(first - 1, 0) : first + 1][::-1]
    losses, repeats = [cell.loss or 0 for cell in around], np.log([c.times for c in around]).T
    times = [float(np.exp(np.interp(goal, losses, logs))) for logs in repeats]
    return replace(around[0], times=times, disturbed=sum(cell.disturbed for cell in around))


def only_same_models(cells: Sequence[Cell]) -> list[Cell]:
    """A library whose trees part the rows unlike the reference's is out of the race."""
    models = {case: own[0] for case, own in grouped(cells, "case").items()}

    def checked(cell: Cell) -> Cell:
        if not cell.partitions or cell.partitions == (model := models[cell.case]).partitions:
            return cell
        pairs = enumerate(zip(cell.partitions, model.partitions, strict=False))
        tree = next((at for at, (own, other) in pairs if own != other), len(model.partitions))
        reason = f"its tree {tree} parts the rows unlike that of {model.library}"
        return replace(Cell(case=cell.case, library=cell.library), status="failed", reason=reason)

    return list(map(checked, cells))


def same_model(cells: Sequence[Cell]) -> Answer:
    own = [*grouped(cells, "case").values()][-1]
    same = f"{len(own)} libraries built the same {len(own[0].partitions)} trees"
    return {"sentence": f"{same}, and on that equal work {_lead(own)}."}


def headroom(cells: Sequence[Cell]) -> Answer:
    """The reference against each case's fastest rival."""
    rows: list[dict[str, Any]] = []
    for case, own in grouped(cells, "case").items():
        rival = fastest(own)
        for cell in own:
            if not cell.is_contender and rival.is_contender:
                lead, gap = timing.ratio(rival.times, cell.times), _loss_gap(cell, rival)
                rows.append({"case": case, "rival": rival.library, "lead": lead, "loss_gap": gap})
    if not rows:
        return leaders(cells)
    busy = {cell.case for cell in cells if cell.disturbed}
    leads = [row["lead"] for row in rows if row["case"] not in busy]
    if not leads:
        return {"sentence": f"{sentence_case(_BUSY)}.", "headroom": rows}
    means, n_busy = [lead.mean for lead in leads], len(rows) - len(leads)
    rest = f", with {n_busy} more timed on a busy machine" if n_busy else ""
    sentence = (
        f"The reference ran {min(means):.1f} to {max(means):.1f} times as fast as its fastest "
        f"rival, and was clearly ahead in {sum(lead.low > 1 for lead in leads)} of "
        f"{counted(len(leads), 'case')}{rest}."
    )
    return {"sentence": sentence, "headroom": rows}


def _lead(own: Sequence[Cell], in_units: Callable[[float], str] = duration) -> str:
    race = _contenders(own) or own
    close, best = list(map(_label, quickest(race))), in_units(fastest(race).seconds)
    if not close:
        return _BUSY
    if len(race) == 1:
        return f"{close[0]} had no rival, and took {best}"
    if len(close) > 1:
        return f"{in_words(close)} were within noise of the best time, {best}"
    return f"{close[0]} was the fastest contender, in {best}"


def _loss_gap(cell: Cell, other: Cell) -> float:
    """How much higher a cell's loss is, as a share of the other's."""
    return (cell.loss or 0) / (other.loss or 1) - 1


def _contenders(cells: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.is_contender]


def _is_contender(library: str) -> bool:
    return LIBRARIES[library].role == "contender"


def _label(cell: Cell) -> str:
    return LIBRARIES[cell.library].label
