"""Intervals for scores and shares.

Folds share most of their training rows, so their scores vary less than independent ones would, and
the plain t interval is too narrow. Nadeau & Bengio (2003) widen the variance of the mean from
s²/k to s²(1/k + test rows / training rows). A single split has no folds; its test rows are left out
block by block instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

CONFIDENCE = 0.95

Range = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float


def corrected_estimate(scores: Sequence[float], test_to_train: float) -> Estimate:
    """The mean of two or more folds' scores, or of their paired differences, and its interval."""
    n_folds = len(scores)
    mean = float(np.mean(scores))
    standard_error = np.std(scores, ddof=1) * np.sqrt(1 / n_folds + test_to_train)
    margin = float(special.stdtrit(n_folds - 1, (1 + CONFIDENCE) / 2) * standard_error)
    return Estimate(mean, mean - margin, mean + margin)


def pseudo_values(score: float, without_each_block: Sequence[float]) -> list[float]:
    """Tukey's jackknife values, centred on the score. They stand in for independent folds."""
    partial = np.asarray(without_each_block)
    return list(map(float, score + (len(partial) - 1) * (partial.mean() - partial)))


def jackknife_estimate(score: float, without_each_block: Sequence[float]) -> Estimate:
    """A single split's score, and its interval."""
    return corrected_estimate(pseudo_values(score, without_each_block), test_to_train=0)


def share_interval(hits: float, rows: float) -> Range:
    """Wilson's interval, which stays honest at shares of 0 and 1."""
    z = float(special.ndtri((1 + CONFIDENCE) / 2))
    centre = (hits + z**2 / 2) / (rows + z**2)
    margin = z * float(np.sqrt(hits * (rows - hits) / rows + z**2 / 4)) / (rows + z**2)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)
