"""The rules of a verdict, which are fixed before any model is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np
from scipy import stats

from boostbench.analysis.intervals import CONFIDENCE, Estimate, Range

# Predictions this close, as a share of their standard deviation, differ by rounding alone.
CLOSE = 1e-5


@dataclass(frozen=True)
class Printed:
    """A figure, and how far from it a value may lie and still be printed so."""

    value: float
    rounding: float

    @classmethod
    def of(cls, text: str) -> Self:
        number = Decimal(text.replace(",", "").rstrip(" %")).scaleb(-2 * text.endswith("%"))
        return cls(float(number), 10.0 ** int(number.as_tuple().exponent) / 2)

    def is_met_by(self, value: float) -> bool:
        # No sum of floats is good to more than twelve digits, whatever was printed.
        return abs(value - self.value) <= self.rounding + 1e-12 * abs(self.value)


def prediction_interval(draws: Sequence[float], single_run: float | None = None) -> Range:
    """Where one more draw falls 19 times in 20. A single run can borrow the draws' spread."""
    centre, n_behind = (np.mean(draws), len(draws)) if single_run is None else (single_run, 1)
    spread = np.std(draws, ddof=1) * np.sqrt(1 + 1 / n_behind)
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, len(draws) - 1) * spread
    return float(centre - margin), float(centre + margin)


def widened(interval: Range, printed: Printed) -> Range:
    return interval[0] - printed.rounding, interval[1] + printed.rounding


def clipped(interval: Range, possible: Range) -> Range:
    """Without the values that cannot occur, such as a negative AUC. It covers just as often."""
    low, high = np.clip(interval, *possible).tolist()
    return low, high


def of_figure(printed: Printed, measured: float, interval: Range | None) -> str:
    if printed.is_met_by(measured):
        return "exact"
    return "within_noise" if interval and interval[0] <= printed.value <= interval[1] else "differs"


def of_statement(estimate: Estimate, above: float | None, below: float | None) -> str:
    """Supported if the whole interval lies beyond the bound, contradicted if none of it does."""
    if above is not None:
        holds, fails = estimate.low > above, estimate.high <= above
    else:
        assert below is not None
        holds, fails = estimate.high < below, estimate.low >= below
    return "supported" if holds else "contradicted" if fails else "inconclusive"
