"""Which trials a verdict needs depends on the results so far: an exact figure needs no draws.

So a verdict is worked out until it lacks a record, and then waits. All that the claims wait for is
run as one batch, side by side, and they try again.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from boostbench.trials import Trial

Result = TypeVar("Result")


class WaitingError(Exception):
    """A step cannot end until these trials have run."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials


def together(steps: Iterable[Callable[[], Result]]) -> list[Result]:
    """Each step's result, or else a wait for all that any of them lacks."""
    results: list[Result] = []
    lacking: list[Trial] = []
    for step in steps:
        try:
            results.append(step())
        except WaitingError as waiting:
            lacking += waiting.trials
    if lacking:
        raise WaitingError(lacking)
    return results
