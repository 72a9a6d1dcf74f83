"""Sampling gives each round its rows, and each tree, level and node its features.

The random numbers come from a `Stream`, which makes them in the order that a library does.
Replaying a library's generator is what lets a sampled model be compared tree by tree.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reference_impl import jit
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.conventions import Convention
from reference_impl.jit import Struct
from reference_impl.losses import Labels
from reference_impl.parameters import Settings, TreeParams

INT32_MAX = 2**31 - 1

Selection = Callable[[Floats, int], Flags]


@dataclass(frozen=True)
class Bag:
    """The rows that a round trains on, and the out-of-bag rows, each ascending."""

    inside: Integers
    outside: Integers

    @classmethod
    def of(cls, is_inside: Flags) -> "Bag":
        """The bag of the marked rows."""
        inside, outside = np.flatnonzero(is_inside), np.flatnonzero(~is_inside)
        return cls(inside.astype(np.uint32), outside.astype(np.uint32))

    def copy_to(self, rows: Integers) -> tuple[Integers, Integers]:
        """Both lists as parts of `rows`, which a tree may then reorder."""
        inside, outside = rows[: len(self.inside)], rows[len(self.inside) :]
        inside[:], outside[:] = self.inside, self.outside
        return inside, outside


class Sampler:
    """Draws a fit's rows and its trees' features, in order."""

    def __init__(self, settings: Settings, labels: Labels) -> None:
        self.params, self.n_rows = settings.params, len(labels.y)
        self.stream = stream_for(settings.convention, settings.seed)
        self.is_eligible = np.ones(self.n_rows, dtype=bool)
        if labels.weights is not None and not settings.convention.keeps_weightless_rows:
            self.is_eligible = labels.weights > 0
        self.last_bag = Bag.of(self.is_eligible)

    def bag(self, round_: int) -> Bag:
        """Rows drawn without replacement: Friedman (2002), stochastic gradient boosting."""
        if self.params.subsample < 1 and round_ % self.params.subsample_every == 0:
            is_drawn = self.stream.bag(self.n_rows, self.params.subsample)
            self.last_bag = Bag.of(is_drawn & self.is_eligible)
        return self.last_bag

    def uses_goss(self, round_: int) -> bool:
        """Gradient-based one-side sampling waits until the first rounds show the hard rows."""
        return self.params.goss is not None and round_ >= int(1 / self.params.learning_rate)

    def goss_factors(self, derivatives: Floats) -> Floats:
        """Ke et al. (2017), algorithm 2: keep the largest gradients, and draw from the rest.

        A row's factor is 0 if it is left out, and above 1 if it stands for those that are.
        """
        assert self.params.goss is not None
        top_rate, other_rate = self.params.goss
        n_top, n_other = max(1, int(self.n_rows * top_rate)), int(self.n_rows * other_rate)
        hessians, gradients = derivatives[:, :, :1], derivatives[:, :, 1:]
        row_importance = np.abs(gradients * hessians).sum(axis=(0, 2))
        is_top = row_importance >= np.partition(row_importance, -n_top)[-n_top]
        factors = is_top.astype(np.float64)
        draw_small_gradients(factors, n_top, n_other, self.stream.row_uniforms(~is_top))
        return factors.astype(derivatives.dtype)

    def features(self, usable: Flags) -> Flags:
        """The features of one tree."""
        if self.params.colsample_bytree == 1:
            return usable
        candidates = np.flatnonzero(usable)
        drawn = self.stream.features(len(candidates), self.params.colsample_bytree)
        is_chosen = np.zeros(len(usable), dtype=bool)
        is_chosen[candidates[drawn]] = True
        return is_chosen


@dataclass(frozen=True, eq=False)
class FeatureDraws(Struct):
    """One tree's random numbers for sampling features: a row for each level, and for each node."""

    by_level: Floats
    by_node: Floats

    @classmethod
    def of(cls, params: TreeParams, n_features: int, seed: int) -> "FeatureDraws":
        """They come from the reference's own stream, under every convention."""
        n_levels = min(params.max_depth, params.max_leaves) if params.colsample_bylevel < 1 else 0
        n_nodes = params.max_nodes if params.colsample_bynode < 1 else 0
        if n_levels == n_nodes == 0:
            return NO_DRAWS
        uniforms = Stream(seed).uniforms((n_levels + n_nodes) * n_features).reshape(-1, n_features)
        return cls(uniforms[:n_levels], uniforms[n_levels:])


NO_DRAWS = FeatureDraws(np.empty((0, 0)), np.empty((0, 0)))


@jit.entry
def sample_features(
    is_tried: Flags, usable: Flags, depth: int, node: int, params: TreeParams, draws: FeatureDraws
) -> None:
    """Mark the features that a node tries: a share of its level's share of the tree's."""
    n_tried = 0
    for feature in range(len(is_tried)):
        is_tried[feature] = is_usable = usable[feature]
        n_tried += 1 if is_usable else 0
    if params.colsample_bylevel < 1:
        n_tried = max(1, int(n_tried * params.colsample_bylevel + 0.5))
        keep_randomly(is_tried, n_tried, draws.by_level[depth])
    if params.colsample_bynode < 1:
        n_tried = max(1, int(n_tried * params.colsample_bynode + 0.5))
        keep_randomly(is_tried, n_tried, draws.by_node[node])


@jit.entry
def keep_randomly(kept: Flags, needed: int, uniforms: Floats) -> None:
    """Keep `needed` of the kept items, each with chance needed / remaining."""
    remaining = 0
    for item in range(len(kept)):
        remaining += 1 if kept[item] else 0
    for item in range(len(kept)):
        if kept[item]:
            kept[item] = uniforms[item] * remaining < needed
            needed -= 1 if kept[item] else 0
            remaining -= 1


@jit.entry
def draw_small_gradients(factors: Floats, n_top: int, n_other: int, uniforms: Floats) -> None:
    """Draw from the rows whose factor is 0, and give those drawn the weight of them all."""
    needed, remaining, n_drawn = n_other, len(factors) - n_top, 0
    for row in range(len(factors)):
        if factors[row] == 0:
            if needed > 0 and uniforms[n_drawn] * remaining < needed:
                factors[row], needed = (len(factors) - n_top) / n_other, needed - 1
            remaining, n_drawn = remaining - 1, n_drawn + 1


# Streams of random numbers.


def select(uniforms: Floats, needed: int) -> Flags:
    """Keep exactly `needed` items, each with chance needed / remaining: Knuth's algorithm S."""
    kept = np.ones(len(uniforms), dtype=bool)
    keep_randomly(kept, needed, uniforms)
    return kept


class Stream:
    """The reference's own draws, from numpy's default generator."""

    select: Selection = staticmethod(select)

    def __init__(self, seed: int | None) -> None:
        self.generator = np.random.default_rng(seed)

    def uniforms(self, n: int) -> Floats:
        """The next n draws from [0, 1)."""
        return self.generator.random(n)

    def bag(self, n_rows: int, fraction: float) -> Flags:
        """The rows of one round."""
        return self.select(self.uniforms(n_rows), max(1, int(fraction * n_rows)))

    def row_uniforms(self, needs_draw: Flags) -> Floats:
        """One draw for each of the marked rows."""
        return self.uniforms(int(np.count_nonzero(needs_draw)))

    def features(self, n_usable: int, fraction: float) -> Integers:
        """The features of one tree, as positions among the usable ones."""
        return np.flatnonzero(self.select(self.uniforms(n_usable), share_of(n_usable, fraction)))

    def tree_seed(self) -> int:
        """A seed for the draws made inside one tree. Every tree takes one."""
        return int(self.generator.random() * INT32_MAX)  # a fifth of the time of `integers`

    def drop_uniform(self) -> float:
        """The next draw for DART."""
        return float(self.uniforms(1)[0])


class MersenneStream(Stream):
    """scikit-learn's draws: one RandomState for bags and for the trees' seeds."""

    def __init__(self, seed: int | None) -> None:
        self.state = np.random.RandomState(seed)

    def uniforms(self, n: int) -> Floats:
        return self.state.random_sample(n)

    def tree_seed(self) -> int:
        return int(self.state.randint(INT32_MAX))


class RStream(Stream):
    """R's `runif` after `set.seed`: the Mersenne Twister, seeded by a congruential generator."""

    def __init__(self, seed: int | None) -> None:
        super().__init__(seed)
        word = super().tree_seed() if seed is None else seed
        words = []
        for _ in range(51 + 624):
            word = (69069 * word + 1) % 2**32
            words.append(word)
        self.twister = np.random.MT19937()
        key = np.array(words[51:], dtype=np.uint32)
        self.twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}

    def uniforms(self, n: int) -> Floats:
        return self.twister.random_raw(n) / 2**32


class Congruential:
    """LightGBM's generator: x <- 214013 x + 2531011, modulo 2**32."""

    MULTIPLIER, INCREMENT = 214013, 2531011

    def __init__(self, seed: int) -> None:
        self.word = seed % 2**32

    def next_word(self) -> int:
        """Advance, and return all 32 bits."""
        self.word = (self.MULTIPLIER * self.word + self.INCREMENT) % 2**32
        return self.word

    def next_short(self) -> int:
        """Bits 16 to 30 of the next word."""
        return self.next_word() >> 16 & 0x7FFF

    def uniform(self) -> float:
        """The next draw from [0, 1), in steps of 2**-15."""
        return self.next_short() / 32768

    def uniforms(self, n: int) -> Floats:
        """The next n draws at once, from the closed form of n steps."""
        if n == 0:
            return np.empty(0)
        powers = np.cumprod(np.full(n, self.MULTIPLIER, dtype=np.uint32), dtype=np.uint32)
        geometric = np.cumsum(powers, dtype=np.uint32) - powers + np.uint32(1)
        words = powers * np.uint32(self.word) + geometric * np.uint32(self.INCREMENT)
        self.word = int(words[-1])
        return (words >> 16 & 0x7FFF) / 32768

    def sample(self, n: int, k: int) -> Integers:
        """k of the numbers below n: by selection when k is large, else by Floyd's method."""
        if k == n:
            return np.arange(n)
        chosen: set[int] = set()
        if k > 1 and k > n / math.log2(k):
            for candidate in range(n):
                if self.uniform() < (k - len(chosen)) / (n - candidate):
                    chosen.add(candidate)
        else:
            for top in range(n - k, n):
                candidate = (self.next_word() & INT32_MAX) % (top + 1)
                chosen.add(top if candidate in chosen else candidate)
        return np.array(sorted(chosen))


class CongruentialStream(Stream):
    """LightGBM's draws: a generator for features, one for DART, and one for each block of rows."""

    BLOCK = 1024

    def __init__(self, seed: int | None) -> None:
        super().__init__(seed or 0)
        self.bagging_seed, drop_seed, feature_seed = 3, 4, 2
        if seed is not None:
            seeder = Congruential(seed)
            seeds = [seeder.next_short() % 32767 for _ in range(4)]
            _, self.bagging_seed, drop_seed, feature_seed = seeds
        self.for_drops = Congruential(drop_seed)
        self.for_features = Congruential(feature_seed)
        self.for_blocks: dict[int, Congruential] = {}
        self.has_sampled_features = False

    def bag(self, n_rows: int, fraction: float) -> Flags:
        return self.row_uniforms(np.ones(n_rows, dtype=bool)) < fraction

    def row_uniforms(self, needs_draw: Flags) -> Floats:
        draws = []
        for block, first in enumerate(range(0, len(needs_draw), self.BLOCK)):
            generator = self.for_blocks.setdefault(block, Congruential(self.bagging_seed + block))
            draws.append(generator.uniforms(int(needs_draw[first : first + self.BLOCK].sum())))
        return np.concatenate(draws)

    def features(self, n_usable: int, fraction: float) -> Integers:
        k = share_of(n_usable, fraction)
        if not self.has_sampled_features:
            self.has_sampled_features = True
            self.for_features.sample(n_usable, k)  # LightGBM draws once more, while setting up
        return self.for_features.sample(n_usable, k)

    def drop_uniform(self) -> float:
        return self.for_drops.uniform()


STREAMS: dict[str, Callable[[int | None], Stream]] = {
    "pcg64": Stream,
    "mt19937": MersenneStream,
    "r": RStream,
    "lcg": CongruentialStream,
}


def stream_for(convention: Convention, seed: int | None, selection: Selection = select) -> Stream:
    """The stream that a convention names. The audit brings a selection that uses no kernel."""
    stream = STREAMS[convention.random_stream](seed)
    stream.select = selection
    return stream


def share_of(n: int, fraction: float) -> int:
    """A fraction of n, rounded, and at least one where there is one."""
    return min(n, max(1, int(n * fraction + 0.5)))
