"""Units that no library stumbles over.

In exact arithmetic, trees care for neither the unit of a target nor that of a feature. But most
libraries hold numbers in float32, and have fixed tolerances: XGBoost makes no split that gains less
than 1e-6, and scikit-learn's trees none between values 1e-7 apart. Numbers that would meet such a
limit are moved clear of it, for every library alike. All others are left as they are.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

LARGEST = float(np.finfo(np.float32).max) / 8  # with room for a library to add two of them

_LEAST_SPREAD = 2.0**-4  # below it, XGBoost's least gain begins to refuse splits
_MOST_DEVIATION = 2.0**32  # gains are squares of sums of these, and are kept in float32
_MOST_OFFSET = 2.0**8  # in spreads: beyond it, float32 scores lose the later rounds' small steps
_FINEST_SHARE = 2.0**-24  # of the mean deviation: float32 holds nothing finer
_MEANS = (2.0**-16, 2.0**32)  # under a log link, the hessians grow with the target's mean
_MOST_WEIGHT = 2.0**40

_LEAST_GAP = 1e-6
_LEAST_FLOAT32_STEPS = 4
_QUANTILES = 256  # as many as a histogram has bins
_TOLERATED_SHARE = 0.02  # of neighbouring quantiles that may be too close to split


@dataclass(frozen=True)
class TargetScale:
    """Libraries fit (y − shift) / unit. A unit that is a power of two rounds nothing."""

    shift: float = 0.0
    unit: float = 1.0

    def __bool__(self) -> bool:
        return (self.shift, self.unit) != (0, 1)

    def apply(self, y: NDArray[Any]) -> NDArray[Any]:
        return y / self.unit - self.shift / self.unit if self else y

    def undo(self, predictions: NDArray[Any]) -> NDArray[Any]:
        if not self:
            return predictions
        return (np.asarray(predictions, np.float64) + self.shift / self.unit) * self.unit


def choose_target_scale(y: Floats) -> TargetScale:
    centre = float(np.quantile(y, 0.5, method="lower"))
    size = power_of_two(np.abs(y).max())  # in this unit, no sum below can overflow
    deviations = np.abs(y / size - centre / size)
    # Where a large step parts the rows, the spread on each side of it must be learnt too.
    # Eight median gaps are a normal target's mean deviation.
    gaps = np.diff(np.unique(np.quantile(y / size, np.linspace(0, 1, 33), method="lower")))
    local = 8 * np.quantile(gaps, 0.5, method="lower") if len(gaps) else 0
    finest = max(deviations.mean() * _FINEST_SHARE, 2 * deviations.max() / _MOST_DEVIATION)
    spread = float(min(deviations.mean(), max(local, finest))) * size
    is_safe = spread >= _LEAST_SPREAD and deviations.max() <= _MOST_DEVIATION / size
    return TargetScale(
        shift=centre if abs(centre) / _MOST_OFFSET > spread else 0.0,
        unit=1.0 if is_safe else power_of_two(spread),
    )


def choose_mean_scale(y: Floats, exposures: Floats | None) -> TargetScale:
    """Under a log link, where the target cannot be shifted.

    A rate is fitted per ordinary exposure, which is the unit of the weights too. So a Poisson model
    is the one with the log of the exposure as its offset, whether that is in days or in years.
    """
    unit = 1.0 if exposures is None else 1 / weight_unit(exposures)
    size = power_of_two(y.max())
    mean = float(np.average(y / size, weights=exposures)) * size
    is_safe = _MEANS[0] < mean / unit < _MEANS[1]
    return TargetScale(unit=unit if is_safe else power_of_two(mean))


def power_of_two(size: float) -> float:
    """The largest that is no larger than `size`; 1 for a size of 0."""
    return float(np.ldexp(0.5, np.frexp(size)[1])) if size else 1.0


def weight_unit(weights: Floats) -> float:
    """The weight of an ordinary row. L2 and the least leaf weight are stated in such rows."""
    return float(max(np.quantile(weights, 0.5, method="higher"), weights.max() / _MOST_WEIGHT))


def needs_ranks(feature: Floats) -> bool:
    """Whether some library would merge values that a tree could split, or overflow on them."""
    values = np.sort(feature[~np.isnan(feature)])
    if not len(values):
        return False
    if max(-values[0], values[-1]) > LARGEST:
        return True
    # By rows, a rare value would go unseen; by distinct values, a crowded one.
    return _has_close_quantiles(values) or _has_close_quantiles(np.unique(values))


def _has_close_quantiles(ordered: Floats) -> bool:
    quantiles = np.unique(ordered[np.linspace(0, len(ordered) - 1, _QUANTILES).astype(np.intp)])
    steps = np.spacing(np.abs(quantiles[1:]).astype(np.float32))
    is_close = np.diff(quantiles) < np.maximum(_LEAST_FLOAT32_STEPS * steps, _LEAST_GAP)
    return bool(is_close.sum() > _TOLERATED_SHARE * len(is_close))
