"""What the answers share: their rows of figures, and the phrases that quote them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from boostbench.analysis.cells import Cell, grouped
from boostbench.analysis.intervals import Estimate
from boostbench.analysis.wording import in_words, rough
from boostbench.libraries import LIBRARIES

Answer = dict[str, Any]
Row = dict[str, Any]


def with_baselines(cells: Sequence[Cell]) -> list[tuple[Cell, Cell]]:
    """Each cell that has a baseline, with the same library's cell there."""
    return [
        (cell, base)
        for own in grouped(cells, "library").values()
        for cell in own
        for base in own
        if base.case == cell.baseline
    ]


def judged_rows(rows: Sequence[Row]) -> list[Row]:
    """Those that a sentence speaks of: the reference's only where it ran alone."""
    return [row for row in rows if LIBRARIES[row["library"]].role == "contender"] or list(rows)


def rows_by(key: str, rows: Sequence[Row]) -> dict[str, list[Row]]:
    names = dict.fromkeys(row[key] for row in rows)
    return {name: [row for row in rows if row[key] == name] for name in names}


def loss_gap(cell: Cell, other: Cell) -> float:
    """How much higher a cell's loss is, as a share of the other's."""
    return (cell.loss or 0) / (other.loss or 1) - 1


def is_clear(ratio: Estimate) -> bool:
    return not ratio.low <= 1 <= ratio.high


def inverse(ratio: Estimate) -> Estimate:
    return Estimate(1 / ratio.mean, 1 / ratio.high, 1 / ratio.low)


def label_of(cell: Cell) -> str:
    return LIBRARIES[cell.library].label


def labels_of(libraries: Iterable[str]) -> str:
    return in_words([LIBRARIES[name].label for name in libraries])


def paces(multiples: Mapping[str, Estimate]) -> str:
    """From each library's time as a multiple of another time. Nothing is "0.8 times as fast"."""
    faster = {name: each for name, each in multiples.items() if each.high < 1}
    slower = {name: each for name, each in multiples.items() if each.low > 1}
    if faster and slower and len(faster | slower) == len(multiples):
        return f"{paces(faster)}, but {paces(slower)}"
    is_faster = all(each.mean < 1 for each in multiples.values())
    pace = "ran {} times as fast" if is_faster else "took {} times as long"
    shown = {name: inverse(each) if is_faster else each for name, each in multiples.items()}
    least, most = (end(shown, key=lambda name: shown[name].mean) for end in (min, max))
    low, high = (f"{rough(shown[name].mean)} ({LIBRARIES[name].label})" for name in (least, most))
    if len(shown) == 1:
        clause = pace.format(rough(shown[least].mean))
        clause = clause if is_clear(shown[least]) else "was not clearly faster or slower"
        return f"{LIBRARIES[least].label} {clause}"
    if shown[least].high < shown[most].low:  # else naming the ends would rank them by noise
        return f"fits {pace.format(f'from {low} to {high}')}"
    return f"{labels_of(shown)} {pace.format(span_of([each.mean for each in shown.values()]))}"


def span_of(values: Sequence[float], shown: Callable[[float], str] = rough) -> str:
    return " to ".join(dict.fromkeys(map(shown, (min(values), max(values)))))


def too_busy(what: str) -> str:
    return f"The machine was too busy to tell {what}."


def left_out_as_disturbed(rows: Sequence[Row]) -> list[str]:
    names = [row["library"] for row in rows if row["disturbed"]]
    return [f"That leaves out {labels_of(names)}, whose fits were disturbed."] * bool(names)
