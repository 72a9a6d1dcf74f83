"""CatBoost's generator: two of O'Neill's (2014) PCG32, side by side."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from boostbench.libraries.importing.sampling import PcgSampling
from reference_impl.arrays import Floats, Integers

_MULTIPLIER = 6364136223846793005
_DISCARDED_BY_CHILD = 10
_MOST_BLOCK_ROWS = 256


class Pcg:
    """A generator for each of some seeds. Every draw has a row for each."""

    def __init__(self, seeds: Sequence[int]) -> None:
        start = np.array([seed % 2**64 for seed in seeds], np.uint64)
        drawn = _outputs(_states(start, np.ones_like(start), 6)).astype(np.uint64).T
        drawn[5] ^= ((drawn[2] ^ drawn[5]) % 2**31 == 0) * np.uint64(2**32 - 1)
        self.state = drawn[[0, 3]] | drawn[[1, 4]] << 32
        self.increment = 2 * drawn[[2, 5]] + 1

    @classmethod
    def children(cls, word: int, count: int) -> "Pcg":
        """The generators of a word and of the numbers after it, as CatBoost's threads use them."""
        children = cls(range(word, word + count))
        children.words(_DISCARDED_BY_CHILD)
        return children

    def words(self, n: int) -> Any:
        """The next n words of 64 bits."""
        states = _states(self.state, self.increment, n)
        self.state = states[..., -1] if n else self.state
        return _words(states)

    def word(self) -> int:
        """The first generator's next word."""
        return int(self.words(1)[0, 0])

    def uniforms(self, n: int) -> Floats:
        """The next n draws from [0, 1]."""
        return _uniforms(self.words(n))

    def normals(self, n: int) -> Floats:
        """The next n draws by the polar method, of whose two values only the first is kept."""
        n_pairs = math.ceil(1.3 * n + 2 * math.sqrt(n) + 4)
        while True:
            states = _states(self.state, self.increment, 2 * n_pairs)
            points = 2 * _uniforms(_words(states)) - 1
            x, squares = points[:, ::2], points[:, ::2] ** 2 + points[:, 1::2] ** 2
            is_inside = (squares > 0) & (squares <= 1)
            n_inside = np.cumsum(is_inside, axis=1)
            if n_inside[:, -1].min() >= n:
                break
            n_pairs *= 2
        self.state = states[:, np.arange(len(x)), 2 * np.argmax(n_inside == n, axis=1) + 1]
        kept = is_inside & (n_inside <= n)
        return (x[kept] * np.sqrt(-2 * np.log(squares[kept]) / squares[kept])).reshape(-1, n)

    def shuffled(self, n: int) -> Integers:
        """The numbers below n, each of which in turn swaps with one up to itself."""
        order = list(range(n))
        others = self.words(n - 1)[0] % np.arange(2, n + 1, dtype=np.uint64)
        for place, other in enumerate(others.tolist(), start=1):
            order[place], order[other] = order[other], order[place]
        return np.array(order)


def row_orders(generator: Pcg, sampling: PcgSampling, n_rows: int) -> list[Integers]:
    """The rows as stored, and then in each shuffle of their blocks. Leaves take the last order."""
    stored = generator.shuffled(n_rows) if sampling.shuffles_rows else np.arange(n_rows)
    size, orders = sampling.block_rows or min(_MOST_BLOCK_ROWS, n_rows // 1000 + 1), [stored]
    for _ in range(sampling.n_block_shuffles):
        blocks = generator.shuffled(math.ceil(n_rows / size))
        places = (size * blocks[:, None] + np.arange(size)).ravel()
        orders.append(stored[places[places < n_rows]])
    return orders


def _states(state: Any, increment: Any, n: int) -> Any:
    """The next n states at once, from the closed form of n steps."""
    powers, sums = _steps(n.bit_length())
    return state[..., None] * powers[:n] + increment[..., None] * sums[:n]


@cache
def _steps(bits: int) -> tuple[Any, Any]:
    powers = np.cumprod(np.full(2**bits, _MULTIPLIER, np.uint64))
    return powers, np.cumsum(powers) - powers + np.uint64(1)


def _outputs(states: Any) -> Any:
    mixed, turn = (
        ((states >> 18 ^ states) >> 27).astype(np.uint32),
        (states >> 59).astype(np.uint32),
    )
    return mixed >> turn | mixed << (-turn & 31)


def _words(states: Any) -> Any:
    high, low = _outputs(states)
    return high.astype(np.uint64) << 32 | low


def _uniforms(words: Any) -> Floats:
    return (words >> 11).view(np.int64) * (1 / (2**53 - 1))
