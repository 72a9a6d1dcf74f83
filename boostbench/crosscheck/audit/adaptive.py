"""Adaptive bins have equal widths, and are laid anew over the range that each node inherits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.binning import MISSING
from reference_impl.arrays import Flags, Floats, Integers


@dataclass(frozen=True, kw_only=True)
class AdaptiveBins:
    """Each feature's bins over [low, high)."""

    low: Floats
    high: Floats
    wanted: Integers
    is_whole: Flags  # whether a feature holds whole numbers only

    @classmethod
    def over(cls, X: Floats, wanted: Integers, is_whole: Flags) -> "AdaptiveBins":
        """Bins over the values in X."""
        low, top = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
        high = top + np.where(is_whole, 1.0, np.spacing(np.abs(top)))
        return cls(low=low, high=high, wanted=wanted, is_whole=is_whole)

    @cached_property
    def is_unit(self) -> Flags:
        """Whether each whole number gets a bin of its own."""
        return self.is_whole & (self.high - self.low <= self.wanted)

    @cached_property
    def count(self) -> Integers:
        """The number of bins."""
        return np.where(self.is_unit, self.high - self.low, self.wanted).astype(np.intp)

    @cached_property
    def density(self) -> Floats:
        """Bins in a unit of the feature; 0 where its range is too narrow to cut."""
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            density = self.count / (self.high - self.low)
        return np.where(np.isfinite(density) & (density > 0), density, 0.0)

    def bins_of(self, features: Integers, values: Floats) -> Integers:
        """The bins, counted from 1, of values of shape (n_features, n_rows)."""
        at = features[:, None]
        places = np.floor((values - self.low[at]) * self.density[at])
        bins = 1 + np.clip(places, 0, np.maximum(self.count[at] - 1, 0))
        return np.where(np.isnan(values), MISSING, bins).astype(np.intp)

    def thresholds(self, feature: int, lower: Integers, upper: Integers) -> Floats:
        """The float32 thresholds, x < t, midway between the facing edges of pairs of bins."""
        low = self.low[feature] + lower / self.density[feature]
        high = self.low[feature] + (upper - 1) / self.density[feature]
        if self.is_unit[feature]:
            low = low - 1
        elif self.is_whole[feature]:
            low, high = np.floor(low), np.ceil(high)
        return ((low + high) / 2).astype(np.float32).astype(np.float64)

    def below(
        self, X: Floats, least: int, feature: int, threshold: float | None
    ) -> tuple["AdaptiveBins", "AdaptiveBins"]:
        """The bins of the two children, given the parent's rows and any threshold."""
        both = self.over(X, np.maximum(self.count // 2, least), self.is_whole)
        if threshold is None:
            return both, both
        high, low = both.high.copy(), both.low.copy()
        high[feature] = low[feature] = np.ceil(threshold) if self.is_whole[feature] else threshold
        return replace(both, high=high), replace(both, low=low)
