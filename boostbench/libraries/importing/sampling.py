"""How a library drew its random numbers, where only the audit can make those draws again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from reference_impl.arrays import Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Sampling:
    """Each subclass names one generator and order of draws. `crosscheck.audit.draws` replays it."""

    seed: int | None
    # For each tree, the nodes at which a split was sought, in that order. Each draws its features.
    searched: Sequence[Sequence[int]] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class CongruentialSampling(Sampling):
    """Rows, features and dropout each have a seed, and nodes draw as their trees do."""

    bagging_seed: int
    drop_seed: int
    feature_seed: int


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


@dataclass(frozen=True, kw_only=True, eq=False)
class PcgSampling(Sampling):
    """A permuted congruential generator shuffles and weighs the rows, and adds noise to scores."""

    seed: int
    bootstrap: Literal["none", "bernoulli", "bayesian", "minimal_variance"]
    temperature: float  # of the Bayesian bootstrap
    regulariser: float | None  # of minimal variance sampling; None to take it from the last tree
    noise: float
    shuffles_rows: bool
    n_block_shuffles: int  # of the shuffled rows. Leaves are fitted in the order of the last
    block_rows: int  # 0 to choose by the table's size
    keeps_exponentials: bool  # of the scores, and approximates their logarithms
    n_threads: int  # each adds up the loss of its own rows, in float32
    subtracts: bool  # a node's histogram from its parent's, so the smaller sibling draws first
    loss_doubt: float = 0.0  # backtracking may go either way between mean losses that are so close


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredStatistic:
    """How a model says that one of its target statistics was made."""

    keys_of: Callable[[Floats], Floats]  # columns, in all of which the rows of one group agree
    counts: Literal["above", "equal", "rows"]  # a group's labels above or at `label`, or its size
    label: int
    prior: tuple[float, float]  # added to the count, and to the total
    shift: float
    scale: float
