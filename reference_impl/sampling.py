"""Sampling gives each round its rows, and each tree, level and node its features.

The random numbers come from a `Stream`, which makes them in the order that a library does.
Replaying a library's generator is what lets a sampled model be compared tree by tree.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.conventions import Convention
from reference_impl.jit import entry
from reference_impl.settings import Settings


@entry
def thin(kept: Flags, needed: int, uniforms: Floats) -> None:
    """Keep `needed` of the kept items, each with chance needed / remaining."""
    remaining = 0
    for item in range(len(kept)):
        remaining += 1 if kept[item] else 0
    for item in range(len(kept)):
        if kept[item]:
            kept[item] = uniforms[item] * remaining < needed
            needed -= 1 if kept[item] else 0
            remaining -= 1


@entry
def draw_others(factors: Floats, n_top: int, n_other: int, uniforms: Floats) -> None:
    """Draw from the rows whose factor is 0, and give those drawn the weight of them all."""
    needed, remaining, n_drawn = n_other, len(factors) - n_top, 0
    for row in range(len(factors)):
        if factors[row] == 0:
            if needed > 0 and uniforms[n_drawn] * remaining < needed:
                factors[row], needed = (len(factors) - n_top) / n_other, needed - 1
            remaining, n_drawn = remaining - 1, n_drawn + 1


INT32_MAX = 2**31 - 1

Selection = Callable[[Floats, int], Flags]


def select(uniforms: Floats, needed: int) -> Flags:
    """Keep exactly `needed` items, each with chance needed / remaining: Knuth's algorithm S."""
    kept = np.ones(len(uniforms), dtype=bool)
    thin(kept, needed, uniforms)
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

    def row_uniforms(self, asking: Flags) -> Floats:
        """One draw for each row that asks."""
        return self.uniforms(int(np.count_nonzero(asking)))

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
        word, words = super().tree_seed() if seed is None else seed, []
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
            master = Congruential(seed)
            _, self.bagging_seed, drop_seed, feature_seed = (
                master.next_short() % 32767 for _ in range(4)
            )
        self.for_drops = Congruential(drop_seed)
        self.for_features = Congruential(feature_seed)
        self.for_blocks: dict[int, Congruential] = {}
        self.has_sampled_features = False

    def bag(self, n_rows: int, fraction: float) -> Flags:
        return self.row_uniforms(np.ones(n_rows, dtype=bool)) < fraction

    def row_uniforms(self, asking: Flags) -> Floats:
        draws = []
        for block, first in enumerate(range(0, len(asking), self.BLOCK)):
            generator = self.for_blocks.setdefault(block, Congruential(self.bagging_seed + block))
            draws.append(generator.uniforms(int(asking[first : first + self.BLOCK].sum())))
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


@dataclass(frozen=True)
class Bag:
    """The rows that a round trains on, and the others, each ascending."""

    inside: Integers
    outside: Integers

    @classmethod
    def of(cls, is_inside: Flags) -> "Bag":
        """The bag of the marked rows."""
        return cls(*(marks.nonzero()[0].astype(np.uint32) for marks in (is_inside, ~is_inside)))


class Sampler:
    """Makes a fit's draws, in order."""

    def __init__(
        self, settings: Settings, stream: Stream, n_rows: int, weights: Floats | None = None
    ) -> None:
        self.given, self.stream, self.n_rows = settings.given, stream, n_rows
        self.counts = np.ones(n_rows, dtype=bool)
        if weights is not None and not settings.convention.keeps_weightless_rows:
            self.counts = weights > 0
        self.last_bag = Bag.of(self.counts)

    def bag(self, round_: int) -> Bag:
        """Rows drawn without replacement: Friedman (2002), stochastic gradient boosting."""
        if self.given.subsample < 1 and round_ % self.given.subsample_every == 0:
            self.last_bag = Bag.of(self.stream.bag(self.n_rows, self.given.subsample) & self.counts)
        return self.last_bag

    def samples_by_gradient(self, round_: int) -> bool:
        """One-side sampling waits until the first rounds have shown which rows are hard."""
        return self.given.goss is not None and round_ >= int(1 / self.given.learning_rate)

    def one_side_factors(self, lines: Floats) -> Floats:
        """Ke et al. (2017), algorithm 2: keep the largest gradients, and draw from the rest.

        A row's factor is 0 if it is left out, and above 1 if it stands for those that are.
        """
        assert self.given.goss is not None
        n_top, n_other = (int(self.n_rows * share) for share in self.given.goss)
        n_top = max(1, n_top)
        sizes = np.abs(lines[:, :, 1:] * lines[:, :, :1]).sum(axis=(0, 2))
        is_top = sizes >= np.partition(sizes, -n_top)[-n_top]
        factors = is_top.astype(np.float64)
        draw_others(factors, n_top, n_other, self.stream.row_uniforms(~is_top))
        return factors.astype(lines.dtype)

    def features(self, usable: Flags) -> Flags:
        """The features of one tree."""
        if self.given.colsample_bytree == 1:
            return usable
        candidates, chosen = np.flatnonzero(usable), np.zeros(len(usable), dtype=bool)
        chosen[candidates[self.stream.features(len(candidates), self.given.colsample_bytree)]] = (
            True
        )
        return chosen
