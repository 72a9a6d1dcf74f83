"""How a library drew its random numbers, where only the audit can make those draws again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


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


@dataclass(frozen=True, kw_only=True)
class Dart:
    """How single trees are dropped, beyond the reference's `drop_rate` and `skip_drop`."""

    at_least_one: bool
    by_weight: bool
    counts_as_one: bool  # the dropped trees together weigh as one, beside a new tree
    shares_rate: bool  # a round's trees share the learning rate in their weights
    draws_in_first_round: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class TwisterSampling(Sampling):
    """One Mersenne Twister draws bags and dropped trees, and seeds others that shuffle features."""

    seed: int
    method: Literal["hist", "exact", "approx"]
    seeds_each_shuffle: bool  # as against one generator for many
    seeds_each_round: bool
    dart: Dart | None = None
