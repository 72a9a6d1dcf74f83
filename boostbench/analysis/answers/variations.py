"""What a change of settings does to the time and the loss of each library."""

from collections.abc import Mapping, Sequence

import numpy as np

from boostbench.analysis import timing
from boostbench.analysis.answers.counts import leaders
from boostbench.analysis.answers.parts import (
    Answer,
    Row,
    is_clear,
    judged_rows,
    labels_of,
    left_out_as_disturbed,
    loss_gap,
    paces,
    rows_by,
    too_busy,
    with_baselines,
)
from boostbench.analysis.cells import Cell, is_disturbed
from boostbench.analysis.wording import difference
from boostbench.libraries import LIBRARIES

_NOTABLE_GAP = 0.005  # of a loss


def effects(cells: Sequence[Cell], changes: Mapping[str, str] | None = None) -> Answer:
    """Each variation against its baseline, within one library.

    `changes` says what each case uses that its baseline does not, as in "15 bins instead of 255".
    """
    rows = [
        {
            "case": cell.case,
            "baseline": base.case,
            "change": (changes or {}).get(cell.case, f"“{cell.case}” instead of “{base.case}”"),
            "library": cell.library,
            "time": timing.ratio(cell.times, base.times),
            "disturbed": is_disturbed([base, cell]),
            "loss_gap": loss_gap(cell, base),
        }
        for cell, base in with_baselines(cells)
    ]
    if not (judged := judged_rows(rows)):
        return leaders(cells) | {"effects": rows}
    quiet = rows_by("change", [row for row in judged if not row["disturbed"]])
    clear = [row for own in quiet.values() for row in own if is_clear(row["time"])]
    clear.sort(key=lambda row: -abs(np.log(row["time"].mean)))
    others = [_effect_on_loss(rows_by("change", judged))]
    if clear:
        change = clear[0]["change"]
        times = {row["library"]: row["time"] for row in quiet[change]}
        effect = paces({name: time for name, time in times.items() if is_clear(time)})
        if same := [name for name, time in times.items() if not is_clear(time)]:
            effect += f", with no clear change in {labels_of(same)}"
        sentence = f"Using {change} changed the fit time most: {effect}."
        tried = [row for row in judged if row["change"] == change]
        if len(tried) == 1 < len(rows_by("library", judged)):
            sentence += " No other library was timed both ways."
        others = [*left_out_as_disturbed(tried), *_other_way(clear), *others]
    elif quiet:
        sentence = "None of the changes tried made a library clearly faster or slower."
    else:
        sentence = too_busy("what these changes do to the fit time")
    return {"sentence": sentence, "others": others, "effects": rows}


def _other_way(clear: Sequence[Row]) -> list[str]:
    """The largest effect that is opposite to the first. The rows come largest first."""
    is_faster = clear[0]["time"].mean < 1
    return [
        f"The largest {'slowdown' if is_faster else 'speed-up'} came from using {row['change']}: "
        f"{paces({row['library']: row['time']})}."
        for row in clear
        if (row["time"].mean < 1) != is_faster
    ][:1]


def _effect_on_loss(by_change: Mapping[str, Sequence[Row]]) -> str:
    gaps = {change: [row["loss_gap"] for row in own] for change, own in by_change.items()}
    notable = [change for change, own in gaps.items() if max(map(abs, own)) >= _NOTABLE_GAP]
    if not notable:
        return f"No change moved a library’s test loss by as much as {_NOTABLE_GAP:.1%}."
    change = max(notable, key=lambda each: max(map(abs, gaps[each])))
    ordered = sorted(by_change[change], key=lambda row: row["loss_gap"])
    ends = dict.fromkeys(
        f"{difference(100 * row['loss_gap'], 1, 2)}% in {LIBRARIES[row['library']].label}"
        for row in (ordered[0], ordered[-1])
    )
    amount = f"{'from' if len(ends) > 1 else 'by'} {' to '.join(ends)}"
    return f"Using {change} changed the test loss most: {amount} (lower is better)."
