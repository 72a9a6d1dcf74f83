"""Estimates from repeated timings.

A busy spell multiplies times, so all arithmetic is on their logarithms. Two libraries' repeats ran
side by side, and are compared pair by pair.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from boostbench.analysis.intervals import CONFIDENCE, Estimate, corrected_estimate


def typical(times: Sequence[float]) -> Estimate:
    """The geometric mean of two or more times, and its t interval."""
    logs = corrected_estimate(np.log(times).tolist(), test_to_train=0)
    return Estimate(*np.exp([logs.mean, logs.low, logs.high]).tolist())


def ratio(times: Sequence[float], others: Sequence[float]) -> Estimate:
    """How many times as long the first took as the second."""
    return typical(np.divide(times, others).tolist())


def exponent(sizes: Sequence[float], costs: Sequence[float]) -> Estimate:
    """The k of cost ∝ size^k, by least squares through three or more points."""
    line = stats.linregress(np.log(sizes), np.log(costs))
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, len(sizes) - 2) * line.stderr
    return Estimate(float(line.slope), float(line.slope - margin), float(line.slope + margin))
