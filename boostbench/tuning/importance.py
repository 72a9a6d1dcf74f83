"""Which parameters mattered: how much of the order of the candidates each one explains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from boostbench.analysis.intervals import CONFIDENCE
from boostbench.tuning.candidates import Candidate

LEAST_CANDIDATES = 10
_RESAMPLES, _TREES = 100, 8


@dataclass(frozen=True)
class Importance:
    name: str
    share: float
    interval: tuple[float, float]


def importances(candidates: Sequence[Candidate], seed: int) -> list[Importance]:
    """Largest first. Empty if there are too few candidates, or all scored alike.

    Random trees predict a candidate's rank from its parameters, and a parameter's share is that of
    the variance which its splits remove. Ranks keep one disastrous candidate from deciding it.
    The interval comes from resampling the candidates.
    """
    from sklearn.ensemble import ExtraTreesRegressor

    scored = [each for each in candidates if each.score is not None]
    if len(scored) < LEAST_CANDIDATES or len({each.score for each in scored}) == 1:
        return []
    columns = {name: [each.params[name] for each in scored] for name in scored[0].params}
    names = [name for name, values in columns.items() if len(set(map(repr, values))) > 1]
    X = np.column_stack([_ranks(columns[name]) for name in names])
    y = stats.rankdata([each.score for each in scored])

    rng, shares = np.random.default_rng(seed), []
    for resample in range(_RESAMPLES):
        weights = rng.exponential(size=len(y))  # Rubin's bootstrap, which leaves out no candidate
        trees = ExtraTreesRegressor(_TREES, min_samples_leaf=2, random_state=resample)
        shares.append(trees.fit(X, y, sample_weight=weights).feature_importances_)
    lows, highs = np.quantile(shares, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0).tolist()
    found = [
        Importance(name, share, (low, high))
        for name, share, low, high in zip(
            names, np.mean(shares, axis=0).tolist(), lows, highs, strict=True
        )
    ]
    return sorted(found, key=lambda each: -each.share)


def _ranks(values: Sequence[object]) -> np.ndarray:
    are_numbers = all(isinstance(value, int | float) for value in values)
    comparable = np.array(values if are_numbers else list(map(repr, values)))
    return np.unique(comparable, return_inverse=True)[1]
