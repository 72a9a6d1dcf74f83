"""Counting rounds, by one rule for every library: from 1, and ties to the fewest."""

from collections.abc import Mapping, Sequence
from typing import Any

from boostbench.data import Dataset, Split, inner_folds
from boostbench.libraries import Adapter

_STEP = 0.06  # of a thinned curve: each count is about this much above the last
_VALIDATION_FOLDS = 10


def best_round(losses: Sequence[float], patience: int | None = None) -> int:
    """The rounds with the least loss, looking no further than `patience` rounds past a best."""
    best = 0
    for index, loss in enumerate(losses):
        if loss < losses[best]:
            best = index
        elif patience is not None and index - best >= patience:
            break
    return best + 1


def thinned_rounds(n_rounds: int) -> list[int]:
    """Every count at first, then ever fewer, and the last. Curves of any length share them."""
    rounds = [1]
    while rounds[-1] < n_rounds:
        rounds.append(min(rounds[-1] + max(int(_STEP * rounds[-1]), 1), n_rounds))
    return rounds


def validation_split(dataset: Dataset, split: Split, seed: int) -> Split:
    """A tenth of the training rows, held out for early stopping. No test row is in it."""
    return inner_folds(dataset, split, _VALIDATION_FOLDS, seed)[-1]


def decided_by_rounds(adapter: Adapter, in_force: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that a library chose from the number of rounds, which a refit must keep."""
    return {name: in_force[name] for name in adapter.decided_by_rounds if name in in_force}
