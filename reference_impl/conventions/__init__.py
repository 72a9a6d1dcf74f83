"""Each library's rules, by the library's name."""

from reference_impl.conventions.catboost import CATBOOST
from reference_impl.conventions.h2o import H2O
from reference_impl.conventions.lightgbm import LIGHTGBM
from reference_impl.conventions.r_gbm import R_GBM
from reference_impl.conventions.rules import Convention
from reference_impl.conventions.sklearn import SKLEARN_ADABOOST, SKLEARN_GB, SKLEARN_HIST
from reference_impl.conventions.xgboost import XGBOOST

__all__ = ["CONVENTIONS", "Convention", "convention_of"]

CONVENTIONS = {
    convention.name: convention
    for convention in (
        Convention(),
        XGBOOST,
        LIGHTGBM,
        CATBOOST,
        SKLEARN_HIST,
        SKLEARN_GB,
        SKLEARN_ADABOOST,
        R_GBM,
        H2O,
    )
}


def convention_of(chosen: str | Convention | None) -> Convention:
    """The rules that an estimator's `convention` argument stands for."""
    if isinstance(chosen, Convention):
        return chosen
    return CONVENTIONS[chosen or "reference"]
