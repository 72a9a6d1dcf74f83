"""The rules of a verdict, which are fixed before any model is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np
from scipy import stats

from boostbench.analysis.intervals import CONFIDENCE, Estimate, Range
from boostbench.study.definition import PRINTED

# Predictions this close, as a share of their standard deviation, differ by rounding alone.
CLOSE = 1e-5


@dataclass(frozen=True)
class Printed:
    """A figure, and how far from it a value may lie and still be printed so."""

    value: float
    rounding: float
    error: float | None = None  # what follows its ±

    @classmethod
    def of(cls, text: str) -> Self:
        parts = PRINTED.fullmatch(text)
        assert parts

        def read(digits: str) -> Decimal:
            plain = digits.replace(",", "").replace("−", "-").rstrip(" %")
            return Decimal(plain).scaleb(-2 * ("%" in text))  # "3.4 ± 0.1%" has one unit

        number, error = read(parts["number"]), parts["error"]
        rounding = Decimal("0.5").scaleb(int(number.as_tuple().exponent))
        return cls(float(number), float(rounding), float(read(error)) if error else None)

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
    """By the figure's rounding, and by its ±, which adds in squares as independent noise does."""
    margin = (interval[1] - interval[0]) / 2
    more = float(np.hypot(margin, printed.error or 0)) - margin + printed.rounding
    return interval[0] - more, interval[1] + more


def deviation_estimate(draws: Sequence[float]) -> Estimate:
    """The draws' standard deviation, with the chi-squared interval."""
    deviation, freedom = float(np.std(draws, ddof=1)), len(draws) - 1
    quantiles = stats.chi2.ppf([(1 + CONFIDENCE) / 2, (1 - CONFIDENCE) / 2], freedom)
    return Estimate(deviation, *(deviation * np.sqrt(freedom / quantiles)).tolist())


def relative_differences(one: Sequence[float], other: Sequence[float]) -> list[float]:
    """Paired values with the mean and, by the delta method, the noise of (one − other) / other."""
    mean, base = np.mean(one), np.mean(other)
    return ((mean - base + np.subtract(one, np.multiply(other, mean / base))) / abs(base)).tolist()


def clipped(interval: Range, possible: Range) -> Range:
    """Without the values that cannot occur, such as a negative AUC. It covers just as often."""
    low, high = np.clip(interval, *possible).tolist()
    return low, high


def of_figure(printed: Printed, measured: float, interval: Range | None) -> str:
    if printed.is_met_by(measured):
        return "exact"
    return "within_noise" if interval and interval[0] <= printed.value <= interval[1] else "differs"


def of_statement(estimate: Estimate, above: float | None, below: float | None) -> str:
    """Supported if the whole interval lies within the bounds, contradicted if none of it does."""
    least, most = -np.inf if above is None else above, np.inf if below is None else below
    if least < estimate.low and estimate.high < most:
        return "supported"
    return "contradicted" if estimate.high <= least or estimate.low >= most else "inconclusive"
