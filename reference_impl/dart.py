"""DART: Rashmi & Gilad-Bachrach (2015).

A round is fitted with some earlier rounds left out. It then repeats their work, so it and they
are scaled down to do that work once between them.
"""

from dataclasses import dataclass

import numpy as np

from reference_impl.arrays import Floats
from reference_impl.sampling import Stream
from reference_impl.settings import Settings


@dataclass(frozen=True)
class Dropout:
    """The rounds that one round leaves out, and what then becomes of the weights."""

    rounds: tuple[int, ...] = ()
    new_weight: float = 1.0
    shrinkage: float = 1.0  # of the rounds left out


def drop(settings: Settings, stream: Stream, weights: list[float]) -> Dropout:
    """Choose the rounds to leave out, given the weights of all so far."""
    given = settings.given
    if given.booster != "dart" or stream.drop_uniform() < given.skip_drop or not weights:
        return Dropout()
    rounds: list[int] = []
    for round_, chance in enumerate(_chances(settings, np.array(weights)).tolist()):
        if stream.drop_uniform() < chance:
            rounds.append(round_)
            if len(rounds) == given.max_drop:
                break
    if not rounds:
        return Dropout()
    total = len(rounds) + (1.0 if settings.convention.dropout_share == "one" else settings.rate)
    return Dropout(tuple(rounds), 1 / total, len(rounds) / total)


def _chances(settings: Settings, weights: Floats) -> Floats:
    rate, most = settings.given.drop_rate, settings.given.max_drop or np.inf
    if settings.convention.dropout == "uniform":
        return np.full(len(weights), min(rate, most / len(weights)))
    shrunk = weights * settings.rate
    return min(rate, most / shrunk.mean() / shrunk.sum()) * shrunk / shrunk.mean()
