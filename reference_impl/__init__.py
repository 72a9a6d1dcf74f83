"""A reference implementation of each boosting algorithm, to be read beside its paper."""

from reference_impl.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from reference_impl.estimators.boosting import BoostingClassifier, BoostingRegressor
from reference_impl.forking import survive_forks
from reference_impl.model_file import load

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BoostingClassifier",
    "BoostingRegressor",
    "load",
]

survive_forks()
