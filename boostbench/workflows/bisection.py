"""Bisection: the first of a library's releases that shows a change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Step:
    """One release against the base."""

    release: str
    outcome: Literal["changed", "unchanged", "skipped"]
    reason: str | None = None  # what changed, or why it was skipped
    model_change: dict[str, Any] | None = None


@dataclass
class Bisection:
    """The change came after `last_unchanged`, and no later than `first_changed`."""

    last_unchanged: str
    first_changed: Step
    untested: list[str]  # the releases between those two
    steps: list[Step] = field(default_factory=list)  # in the order in which they were taken


def bisect_releases(
    base: str, between: Sequence[str], head: Step, test: Callable[[str], Step]
) -> Bisection:
    """As in `git bisect`, a change is taken to last, and a skipped release yields to the next."""
    found, skipped = Bisection(base, head, list(between)), set[str]()
    while candidates := [release for release in found.untested if release not in skipped]:
        found.steps.append(step := test(candidates[len(candidates) // 2]))
        at = found.untested.index(step.release)
        if step.outcome == "changed":
            found.first_changed, found.untested = step, found.untested[:at]
        elif step.outcome == "unchanged":
            found.last_unchanged, found.untested = step.release, found.untested[at + 1 :]
        else:
            skipped.add(step.release)
    return found
