"""Intervals for scores and shares.

Folds share most of their training rows, so their scores vary less than independent ones would, and
the plain t interval is too narrow. Nadeau & Bengio (2003) widen the variance of the mean from
s²/k to s²(1/k + test rows / training rows). A single split has no folds; its test rows are left out
block by block instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from boostbench.data.scaling import power_of_two

CONFIDENCE = 0.95
# Of a gap in standard deviations. A wide prior lets a few steady readings decide.
_PRIOR_PRECISION = 0.1

Range = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float


def corrected_estimate(
    scores: Sequence[float],
    test_to_train: float,
    n_compared: int = 2,
    confidence: float = CONFIDENCE,
) -> Estimate:
    """The mean of two or more folds' scores, or of their paired differences, and its interval.

    Where the differences are between two of `n_compared` models, Tukey's studentized range makes
    the intervals of all pairs hold together.
    """
    mean, error = _mean_and_error(scores, test_to_train)
    margin = critical_value(len(scores) - 1, n_compared, confidence) * error
    return Estimate(mean, mean - margin, mean + margin)


def sequential_mean(values: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """The mean, and an interval that holds however often it is looked at as the values come in.

    A t interval, looked at after every repeat, would sooner or later show any gap that one waits
    for. This is the t test's confidence sequence (Lai 1976; Wang & Ramdas 2023): the means against
    which the Bayes factor is below 1 / (1 − confidence). Of the first few values it is endless.
    """
    n, mean = len(values), float(np.mean(values))
    total = n + _PRIOR_PRECISION
    share = ((1 - confidence) ** 2 * _PRIOR_PRECISION / total) ** (1 / n)
    room = share * total - _PRIOR_PRECISION
    margin = float(np.std(values) * np.sqrt((1 - share) * total / room)) if room > 0 else np.inf
    return Estimate(mean, mean - margin, mean + margin)


def sequential_median(values: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """Likewise for the median, by the sign test. It assumes no shape, and outliers cannot widen it.

    Each end leaves out so few values that a fair coin is refuted, under Jeffreys's prior.
    """
    n, ordered = len(values), np.sort(values)
    beyond = np.arange(n // 2 + 1)
    log_factors = special.betaln(beyond + 0.5, n - beyond + 0.5) + n * np.log(2) - np.log(np.pi)
    rank = np.count_nonzero(log_factors >= -np.log(1 - confidence))
    low, high = (ordered[rank - 1], ordered[-rank]) if rank else (-np.inf, np.inf)
    return Estimate(float(np.median(ordered)), float(low), float(high))


def skewed_margins(block_scores: Sequence[float], fall: float, rise: float) -> Range:
    """The margins below and above a score that one more row could move by `fall` or by `rise`.

    A t interval is narrowest just when the sample has missed its rare events or its largest errors.
    So, as in Wilson's interval, each end takes the variance that would hold there: a score that is
    further off by m has m / step more such rows, which add m · step to its variance.
    """
    _, error = _mean_and_error(block_scores, 0)
    t = critical_value(len(block_scores) - 1)

    def margin(step: float) -> float:
        half = t * abs(step) / 2
        return t * (half + float(np.hypot(error, half)))

    return margin(fall), margin(rise)


def _mean_and_error(scores: Sequence[float], test_to_train: float) -> tuple[float, float]:
    unit = power_of_two(np.abs(scores).max())  # squares of 1e200 overflow
    scaled = np.divide(scores, unit)
    error = np.std(scaled, ddof=1) * np.sqrt(1 / len(scores) + test_to_train)
    return float(scaled.mean()) * unit, float(error) * unit


@cache
def critical_value(
    degrees_of_freedom: float, n_compared: int = 2, confidence: float = CONFIDENCE
) -> float:
    if n_compared <= 2:
        return float(special.stdtrit(degrees_of_freedom, (1 + confidence) / 2))
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(confidence, n_compared, degrees_of_freedom) / np.sqrt(2))


def pseudo_values(score: float, without_each_block: Sequence[float]) -> list[float]:
    """Tukey's jackknife values, centred on the score. They stand in for independent folds."""
    changes = score - np.asarray(without_each_block)
    return list(map(float, score + (len(changes) - 1) * (changes - changes.mean())))


def share_interval(hits: float, rows: float) -> Range:
    """Wilson's interval, which stays honest at shares of 0 and 1."""
    z = float(special.ndtri((1 + CONFIDENCE) / 2))
    centre = (hits + z**2 / 2) / (rows + z**2)
    margin = z * float(np.sqrt(hits * (rows - hits) / rows + z**2 / 4)) / (rows + z**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)
