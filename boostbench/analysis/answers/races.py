"""Which library is fastest at one job: to predict, to reach a loss, to build the same trees."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from boostbench.analysis import timing
from boostbench.analysis.answers.counts import leaders
from boostbench.analysis.answers.parts import Answer, label_of, loss_gap, span_of, too_busy
from boostbench.analysis.cells import Cell, fastest, grouped, is_disturbed, quickest
from boostbench.analysis.intervals import Estimate
from boostbench.analysis.wording import duration, figure, in_words, rough
from boostbench.data.messages import counted


def latencies(cells: Sequence[Cell]) -> Answer:
    own = [*grouped(cells, "case").values()][-1]
    race = _contenders(own) or own
    if is_disturbed(race):
        return {"sentence": too_busy("which library predicts fastest")}
    medians = sorted((cell.latency["median_microseconds"], label_of(cell)) for cell in race)
    ends = dict.fromkeys(f"{rough(time)} µs ({name})" for time, name in (medians[0], medians[-1]))
    single = f"the libraries took {'from ' * (len(ends) > 1)}{' to '.join(ends)}"
    if all(cell.row_seconds for cell in race):
        by_row = [replace(cell, times=cell.row_seconds) for cell in race]
        single = _lead(by_row, lambda seconds: f"{rough(1e6 * seconds)} µs")
    return {
        "sentence": f"To predict one row with {own[0].case}, {single}; for "
        f"{own[0].latency['batch_rows']:,.0f} rows at once, {_lead(own)}."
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
            "disturbed": bool(cell.disturbed),
        }
        for cell in race
    ]
    time = timing.typical(best.times)
    lead = _lead(race, lambda mean: duration(mean) + _interval(time))
    sentence = f"To reach a test loss of {figure(goal)}, {lead}."
    if is_disturbed(_contenders(race) or race):
        sentence = too_busy(f"which library first reaches a test loss of {figure(goal)}")
    return {"sentence": sentence, "goal": goal, "times_to_goal": rows}


def _at_loss(curve: Sequence[Cell], goal: float) -> Cell:
    """A cell between the first fit that reaches the goal and the one before it."""
    first = next(at for at, cell in enumerate(curve) if (cell.loss or 0) <= goal)
    around = curve[max(first - 1, 0) : first + 1][::-1]
    losses, repeats = [cell.loss or 0 for cell in around], np.log([c.times for c in around]).T
    times = [float(np.exp(np.interp(goal, losses, logs))) for logs in repeats]
    return replace(around[0], times=times, disturbed=sum(cell.disturbed for cell in around))


def only_same_models(cells: Sequence[Cell]) -> list[Cell]:
    """A library whose trees split the rows unlike the reference's is not timed."""
    models = {case: own[0] for case, own in grouped(cells, "case").items()}

    def checked(cell: Cell) -> Cell:
        if not cell.partitions or cell.partitions == (model := models[cell.case]).partitions:
            return cell
        pairs = enumerate(zip(cell.partitions, model.partitions, strict=False))
        tree = next((at for at, (own, other) in pairs if own != other), len(model.partitions))
        reason = f"its tree {tree} splits the training rows differently from {model.library}’s"
        return replace(Cell(case=cell.case, library=cell.library), status="failed", reason=reason)

    return list(map(checked, cells))


def same_model(cells: Sequence[Cell]) -> Answer:
    own = [*grouped(cells, "case").values()][-1]
    trees = f"the very same {counted(len(own[0].partitions), 'tree')}"
    if is_disturbed(_contenders(own) or own):
        return {"sentence": too_busy(f"which library is fastest to build {trees}")}
    return {"sentence": f"To build {trees}, {_lead(own)}."}


def headroom(cells: Sequence[Cell]) -> Answer:
    """The reference against each case's fastest library."""
    rows: list[dict[str, Any]] = [
        {
            "case": case,
            "rival": rival.library,
            "lead": timing.ratio(rival.times, cell.times),
            "disturbed": is_disturbed(own),
            "loss_gap": loss_gap(cell, rival),
        }
        for case, own in grouped(cells, "case").items()
        for cell in own
        if not cell.is_contender and (rival := fastest(own)).is_contender
    ]
    if not rows:
        return leaders(cells)
    if not (leads := [row["lead"] for row in rows if not row["disturbed"]]):
        return {"sentence": too_busy("whether the reference is faster"), "headroom": rows}
    n_faster, n_slower = sum(each.low > 1 for each in leads), sum(each.high < 1 for each in leads)
    sentence = (
        f"The reference, boostbench’s own implementation, was clearly faster than the fastest "
        f"library in {n_faster} of {counted(len(leads), 'case')}, and clearly slower in "
        f"{n_slower or 'none'}."
    )
    span = span_of([each.mean for each in leads])
    others = [f"The fastest library took {span} times as long as the reference."]
    if n_busy := len(rows) - len(leads):
        others.append(f"That leaves out {counted(n_busy, 'case')} with a disturbed fit.")
    return {"sentence": sentence, "others": others, "headroom": rows}


def _lead(own: Sequence[Cell], in_units: Callable[[float], str] = duration) -> str:
    race = _contenders(own) or own
    close, best = in_words(list(map(label_of, quickest(race)))), in_units(fastest(race).seconds)
    if len(race) == 1:
        return f"{close}, the only one timed, took {best}"
    if len(quickest(race)) > 1:
        least = f"at about {best} for {label_of(fastest(race))}"
        return f"{close} were fastest, {least}, and too close to tell apart"
    return f"{close} was the fastest library, at {best}"


def _interval(estimate: Estimate) -> str:
    ends = f" (95% interval {rough(estimate.low)} to {rough(estimate.high)})"
    return ends * (estimate.low < estimate.high)


def _contenders(cells: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in cells if cell.is_contender]
