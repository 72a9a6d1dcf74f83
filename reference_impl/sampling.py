"""Sampling gives each round its rows, and each tree its features."""

from dataclasses import dataclass

import numpy as np

from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.kernels.sampling import draw_others
from reference_impl.settings import Settings
from reference_impl.streams import Stream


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
