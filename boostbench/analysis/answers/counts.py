"""Which library was fastest, and which used the least memory, in how many cases."""

from collections import Counter
from collections.abc import Sequence

from boostbench.analysis.answers.parts import Answer, label_of, loss_gap, span_of
from boostbench.analysis.case_leads import CaseLead, memory_leads, time_leads
from boostbench.analysis.cells import NOTABLY_HIGHER_LOSS, Cell, grouped
from boostbench.analysis.wording import in_words, ratio_range, rough
from boostbench.data.messages import counted

_NO_RIVALS = "No two libraries finished the same case, so they cannot be compared."


def leaders(cells: Sequence[Cell]) -> Answer:
    if not (by_time := time_leads(cells)):
        return {"sentence": _NO_RIVALS}
    speed = _tally(by_time, "was fastest")
    memory = _tally(memory_leads(cells), "used the least memory")
    return {"sentence": f"{_of_cases(cells, by_time)}, {speed}; {memory}."}


def who_is_fastest(cells: Sequence[Cell]) -> str:
    leads = time_leads(cells)
    return _who_leads(cells, leads, "was fastest", "took {} times as long") + _at_a_loss(leads)


def who_is_leanest(cells: Sequence[Cell]) -> str:
    leads = memory_leads(cells)
    who = _who_leads(cells, leads, "used the least memory", "used {} times as much")
    return who + _at_a_loss(leads)


def _at_a_loss(leads: Sequence[CaseLead]) -> str:
    """With equal settings, a library may lead by learning less."""
    gaps: dict[str, list[float]] = {}
    for lead in leads:
        gap = max(loss_gap(lead.best, rival) for rival in lead.rivals)
        if lead.is_clear and gap >= NOTABLY_HIGHER_LOSS:
            gaps.setdefault(label_of(lead.best), []).append(gap)
    return "".join(
        f" In {counted(len(own), 'case')} that {name} led, its test loss was "
        f"{span_of(own, '{:.0%}'.format)} above the lowest."
        for name, own in gaps.items()
    )


def _of_cases(cells: Sequence[Cell], leads: Sequence[CaseLead]) -> str:
    cases = counted(len(leads), "case")
    if len(leads) < len(grouped(cells, "case")):
        return f"Of the {cases} that two or more libraries ran"
    return f"Of {cases}"


def _who_leads(cells: Sequence[Cell], leads: Sequence[CaseLead], did: str, margin: str) -> str:
    if not leads:
        return _NO_RIVALS
    if len(leads) == 1 and (lead := leads[0]).unbeaten:
        start = f"{label_of(lead.best)} {did}"
        if lead.is_clear:
            behind = margin.format(rough(lead.multiple.mean))
            if lead.multiple.low < lead.multiple.high:
                behind += f" (95% interval {ratio_range(lead.multiple.low, lead.multiple.high)})"
            return f"{start}. The next, {label_of(lead.runner_up)}, {behind}."
        return f"{start}, but is not clearly ahead of {in_words([*map(label_of, lead.too_close)])}."
    start = f"{_of_cases(cells, leads)}, {_tally(leads, did)}."
    if not (multiples := [lead.multiple.mean for lead in leads if lead.is_clear]):
        return start
    behind = margin.format(span_of(multiples))
    return f"{start} Where one was clearly ahead, the next {behind}."


def _tally(leads: Sequence[CaseLead], did: str) -> str:
    """Who led how many cases. A library leads one only if it alone is unbeaten in it."""
    unbeaten = [lead.unbeaten for lead in leads]
    ran = Counter(label_of(cell) for lead in leads for cell in lead.rivals)
    wins = Counter(label_of(own[0]) for own in unbeaten if len(own) == 1)
    undecided = {
        "too close to call": sum(len(own) > 1 for own in unbeaten),
        "timed on a busy machine": sum(not own for own in unbeaten),
    }
    rest = in_words([f"{count} {why}" for why, count in undecided.items() if count])
    clearly = f"was clearly {did[4:]}" if did.startswith("was ") else f"clearly {did}"
    counts = [
        f"{name} {f'{did} ' * (not at)}in {n}"
        + f" of the {ran[name]} that it ran" * (ran[name] < len(leads))
        for at, (name, n) in enumerate(wins.most_common())
    ]
    led = in_words(counts) if wins else f"no library {clearly}"
    return f"{led}, with {rest}" if rest else led
