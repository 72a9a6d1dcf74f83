"""Intervals for scores from cross-validation.

Folds share most of their training rows, so their scores vary less than independent ones would, and
the plain t interval is too narrow. Nadeau & Bengio (2003) widen the variance of the mean from
s²/k to s²(1/k + test rows / training rows).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

CONFIDENCE = 0.95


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
