"""A reading answers a suite's question from its cells: a `sentence`, and figures by library."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boostbench.analysis import timing
from boostbench.analysis.cells import Cell, fastest, grouped
from boostbench.analysis.wording import difference, duration, figure, in_words, rough
from boostbench.libraries import LIBRARIES

Reading = dict[str, Any]

_NOTABLE_GAP = 0.005  # of a loss


def leaders(cells: Sequence[Cell]) -> Reading:
    """A library leads a case only if every other contender's interval lies above it."""
    cases = [_contenders(own) for own in grouped(cells, "case").values()]
    races = [own for own in cases if len(own) > 1]
    if not races:
        return {"sentence": "No two contenders finished the same case, so there is no race."}
    quickest = Counter(_label(fastest(own)) for own in races if _has_clear_leader(own))
    leanest = Counter(_label(min(own, key=lambda c: c.fit_memory_mib or 0)) for own in races)
    ((lean, n_lean),) = leanest.most_common(1)
    of_all = "the one case" if len(races) == 1 else f"the {len(races)} cases"
    leads = in_words([f"{name} in {count}" for name, count in quickest.most_common()])
    speed = f"the fastest was {leads}" if quickest else "none was clearly the fastest"
    if quickest and (n_close := len(races) - quickest.total()):
        speed += f", with {n_close} too close to call"
    return {"sentence": f"Of {of_all} with rivals, {speed}; {lean} took least memory in {n_lean}."}


def effects(cells: Sequence[Cell]) -> Reading:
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


def speed_ups(cells: Sequence[Cell]) -> Reading:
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
    low, high = (
        f"{row['gain'].mean:.1f}× ({LIBRARIES[row['library']].label})"
        for row in (ranked[0], ranked[-1])
    )
    return {"sentence": f"{most} threads sped a fit up by {low} to {high}.", "speed_ups": rows}


def exponents(cells: Sequence[Cell]) -> Reading:
    rows: list[dict[str, Any]] = []
    for library, own in grouped(cells, "library").items():
        if len(own) < 2:
            continue
        sizes, times = zip(*((c.x or 1, time) for c in own for time in c.times), strict=True)
        memory = np.log([[cell.x or 1, max(cell.fit_memory_mib or 0, 0.1)] for cell in own]).T
        of_time, of_memory = timing.exponent(sizes, times), np.polyfit(memory[0], memory[1], 1)[0]
        rows.append({"library": library, "time": of_time, "memory": float(of_memory)})
    powers = [row["time"].mean for row in rows if _is_contender(row["library"])]
    if len(powers) < 2:
        return leaders(cells) | {"exponents": rows}
    largest = max(grouped(cells, "case").values(), key=lambda own: own[0].x or 0)
    sentence = (
        f"Fit time grows as the size to the power of {min(powers):.2f} to {max(powers):.2f}; "
        f"at {largest[0].case}, {_lead(largest)}."
    )
    return {"sentence": sentence, "exponents": rows}


def latencies(cells: Sequence[Cell]) -> Reading:
    own = [*grouped(cells, "case").values()][-1]
    single = min(_contenders(own) or own, key=lambda cell: cell.latency["median_microseconds"])
    return {
        "sentence": f"With {single.case}, {_label(single)} scored one row soonest, in "
        f"{rough(single.latency['median_microseconds'])} µs; on "
        f"{single.latency['batch_rows']:,.0f} rows at once, {_lead(own)}."
    }


def time_to_quality(cells: Sequence[Cell]) -> Reading:
    """The goal is the lowest loss that every library reaches. Times are interpolated to it.

    A library that ran only the shorter fits would drag the goal down, and is left out.
    """
    curves = grouped(cells, "library")
    longest = max(map(len, curves.values()))
    curves = {library: own for library, own in curves.items() if len(own) == longest}
    goal = max(min(cell.loss or 0 for cell in own) for own in curves.values())
    rows: list[dict[str, Any]] = []
    for library, own in curves.items():
        first = next(at for at, cell in enumerate(own) if (cell.loss or 0) <= goal)
        around = own[max(first - 1, 0) : first + 1][::-1]
        logs = np.interp(goal, [c.loss or 0 for c in around], np.log([c.seconds for c in around]))
        rows.append({"library": library, "seconds": float(np.exp(logs))})
    rows.sort(key=lambda row: row["seconds"])
    ranked = [row for row in rows if _is_contender(row["library"])] or rows
    first_one, *others = (
        f"{LIBRARIES[r['library']].label} {duration(r['seconds'])}" for r in ranked
    )
    listed = in_words([first_one, *others[:2]])
    sentence = f"The quickest to a held-out loss of {figure(goal)}: {listed}."
    return {"sentence": sentence, "goal": goal, "times_to_goal": rows}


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


def same_model(cells: Sequence[Cell]) -> Reading:
    own = [*grouped(cells, "case").values()][-1]
    same = f"{len(own)} libraries built the same {len(own[0].partitions)} trees"
    return {"sentence": f"{same}, and on that equal work {_lead(own)}."}


def headroom(cells: Sequence[Cell]) -> Reading:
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
    leads = [row["lead"].mean for row in rows]
    sentence = (
        f"The reference ran {min(leads):.1f} to {max(leads):.1f} times as fast as its fastest "
        f"rival, and was clearly ahead in {sum(row['lead'].low > 1 for row in rows)} of "
        f"{len(rows)} cases."
    )
    return {"sentence": sentence, "headroom": rows}


def _lead(own: Sequence[Cell]) -> str:
    best = fastest(own)
    close = [_label(cell) for cell in _contenders(own) if cell.ratio and cell.ratio.low <= 1]
    if len(close) > 1:
        return f"{in_words(close)} were within noise of the best time, {duration(best.seconds)}"
    return f"{_label(best)} was the fastest contender, in {duration(best.seconds)}"


def _has_clear_leader(own: Sequence[Cell]) -> bool:
    return sum(cell.ratio is not None and cell.ratio.low <= 1 for cell in own) == 1


def _loss_gap(cell: Cell, other: Cell) -> float:
    """How much higher a cell's loss is, as a share of the other's."""
    return (cell.loss or 0) / (other.loss or 1) - 1


def _contenders(cells: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.is_contender]


def _is_contender(library: str) -> bool:
    return LIBRARIES[library].role == "contender"


def _label(cell: Cell) -> str:
    return LIBRARIES[cell.library].label
