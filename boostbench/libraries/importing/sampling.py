"""How a library drew its random numbers, where only the audit can make those draws again."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, eq=False)
class Sampling:
    """Each subclass names one generator and order of draws. `crosscheck.audit.draws` replays it."""

    seed: int | None
    # For each tree, the nodes at which a split was sought, in that order. Each draws its features.
    searched: Sequence[Sequence[int]] = ()


class MaskSampling(Sampling):
    """Each node shuffles a mask of features, with numpy's default generator."""


class XorshiftSampling(Sampling):
    """Each node draws features one by one, until it has enough that are not constant there."""
