"""CatBoost's fast logarithm, which is wrong in the fifth digit, and the leaves that it shapes.

Backtracking compares two logistic losses that are made of such logarithms and added in float32.
After a few steps their errors decide, so the leaves follow only from the same arithmetic.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from boostbench.crosscheck.audit.leaves import Leaves
from boostbench.libraries.importing.sampling import PcgSampling
from reference_impl.arrays import Floats, Integers

_LANES, _ROWS_ADDED_TOGETHER = 4, 4096


def fast_log(values: Floats) -> Floats:
    """Mineiro's (2011) approximation, in float32: the bits as a number, and a correction."""
    bits = values.astype(np.float32).view(np.int32)
    mantissa = (bits & 0x007FFFFF | 0x3F000000).view(np.float32)
    scaled = bits.astype(np.float32) * 2.0**-23
    log2 = scaled - 124.22551499 - 1.498030302 * mantissa - 1.72587999 / (0.3520887068 + mantissa)
    return 0.69314718 * log2


@dataclass(frozen=True, kw_only=True)
class FastLogLeaves(Leaves):
    """Leaves of the logistic loss, found by backtracking on its approximate value."""

    sampling: PcgSampling
    order: Integers  # in which the rows' losses are added
    from_start: bool = False  # whether a loss is that of all steps so far, or of the last on top

    def values(self) -> Iterator[Floats]:
        yield self.walked[0]
        if self.sampling.loss_doubt:
            yield from (values for values, _ in self._walks(self.sampling.loss_doubt))

    @cached_property
    def walked(self) -> tuple[Floats, int]:
        """The values, and how many Newton steps were worked out for them."""
        return next(self._walks(0.0))

    def _walks(self, doubt: float) -> Iterator[tuple[Floats, int]]:
        doubt *= float(self.targets.weights.sum())

        def walk(
            values: Floats, loss: float, step: Floats, trials: int, n_steps: int
        ) -> Iterator[tuple[Floats, int]]:
            after = self._loss(values, step)
            falls = after < loss
            for is_taken in (falls, not falls)[: 1 + (abs(after - loss) < doubt)]:
                if trials == 1:
                    yield values + step * is_taken, n_steps
                elif is_taken:
                    following = self._step_from(values + step)
                    yield from walk(values + step, after, following, trials - 1, n_steps + 1)
                else:
                    yield from walk(values, loss, step / 2, trials - 1, n_steps)

        start = np.zeros((len(self.extra_l2), 1))
        first = self._step(self.raw, self.gradients, self.hessians)
        return walk(start, self._loss(start, start), first, self.rules.given.leaf_steps, 1)

    def _step_from(self, values: Floats) -> Floats:
        raw = self._moved(values)
        return self._step(raw, *self.targets.derivatives(raw))

    def _loss(self, values: Floats, step: Floats) -> float:
        """The sum of the rows' losses after one more step. Four lanes add every fourth row each."""
        odds, y, weights, leaf_of = self._ordered
        if self.from_start:
            factors = np.exp(values + step)[:, 0]
        else:
            odds, factors = odds * np.exp(values)[leaf_of, 0], np.exp(step)[:, 0]
        before, added = fast_log(odds), fast_log(factors)[leaf_of]
        normaliser = fast_log(1 + odds * factors[leaf_of])
        losses = weights * (normaliser - y * (before + added))
        total = 0.0
        for start, stop in self._blocks:
            rest = slice(stop - (stop - start) % _LANES, stop)  # these are added in float64
            lanes = losses[start : rest.start].reshape(-1, _LANES).sum(axis=0)
            scores = before[rest].astype(np.float64) + added[rest]
            total += float((lanes[0] + lanes[1]) + (lanes[2] + lanes[3]))
            total += float(weights[rest] @ (normaliser[rest] - y[rest] * scores))
        return total

    @cached_property
    def _ordered(self) -> tuple[Floats, Floats, Floats, Integers]:
        targets, order = self.targets.of(self.order), self.order
        y, weights = targets.y.astype(np.float32), targets.weights.astype(np.float32)
        return np.exp(self.raw[order, 0]), y, weights, self.leaf_of[order]

    @cached_property
    def _blocks(self) -> list[tuple[int, int]]:
        """Each thread has a share of the rows, which it takes a block at a time."""
        n_rows = len(self.order)
        least = 1000 if 10_000 < n_rows < 100_000 else 10_000
        share = math.ceil(n_rows / min(self.sampling.n_threads, math.ceil(n_rows / least)))
        starts = [
            start
            for first in range(0, n_rows, share)
            for start in range(first, min(first + share, n_rows), _ROWS_ADDED_TOGETHER)
        ]
        return list(pairwise([*starts, n_rows]))
