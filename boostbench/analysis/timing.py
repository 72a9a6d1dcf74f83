"""Estimates from repeated timings.

A busy spell multiplies times, so all arithmetic is on their logarithms. Two libraries' repeats ran
side by side, and are compared pair by pair.
"""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, stats

from boostbench.analysis.intervals import CONFIDENCE, Estimate, corrected_estimate

_EXPONENTS = np.arange(601) / 200  # from 0 to 3


def typical(times: Sequence[float]) -> Estimate:
    """The geometric mean of two or more times, and its t interval."""
    logs = corrected_estimate(np.log(times).tolist(), test_to_train=0)
    return Estimate(*np.exp([logs.mean, logs.low, logs.high]).tolist())


def ratio(times: Sequence[float], others: Sequence[float]) -> Estimate:
    """How many times as long the first took as the second."""
    return typical(np.divide(times, others).tolist())


def growth(sizes: Sequence[float], costs: Sequence[Sequence[float]]) -> tuple[Estimate, float]:
    """The k and the fixed cost of cost = fixed + b · size^k, from repeats at three or more sizes.

    A line through the logarithms would fold the fixed cost into k. Each k is fitted by least
    squares on relative errors, and its interval holds those that an F test does not reject.
    """
    shares = np.repeat(np.divide(sizes, max(sizes)), [len(own) for own in costs])
    scales = np.concatenate([[stats.gmean(own)] * len(own) for own in costs])
    observed = np.concatenate(costs) / scales
    fits = [
        optimize.nnls(np.column_stack([1 / scales, shares**k / scales]), observed)
        for k in _EXPONENTS
    ]
    squares = np.array([residual for _, residual in fits]) ** 2
    best, freedom = squares.argmin(), len(observed) - 3
    held = _EXPONENTS
    if freedom:
        held = held[squares <= squares[best] * (1 + stats.f.ppf(CONFIDENCE, 1, freedom) / freedom)]
    return Estimate(*map(float, (_EXPONENTS[best], held[0], held[-1]))), float(fits[best][0][0])
