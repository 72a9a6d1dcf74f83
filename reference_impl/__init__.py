"""A reference implementation of each boosting algorithm, to be read beside its paper."""

from reference_impl.estimators import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BoostingClassifier,
    BoostingRanker,
    BoostingRegressor,
)
from reference_impl.jit import survive_forks
from reference_impl.model_file import load

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BoostingClassifier",
    "BoostingRanker",
    "BoostingRegressor",
    "load",
]

survive_forks()
