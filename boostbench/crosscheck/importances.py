"""A library's own importances, held against those of the reference after training alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from boostbench.crosscheck.subject import Subject
from reference_impl.model import Importance

# LightGBM keeps six digits of a gain, and XGBoost subtracts its parts in float32.
TOLERANCE = 1e-5


def _of_xgboost(model: Any) -> dict[Importance, Any]:
    kinds: dict[Importance, str] = {
        "gain": "total_gain",
        "cover": "total_cover",
        "frequency": "weight",
    }
    scores = {ours: model.get_booster().get_score(importance_type=kinds[ours]) for ours in kinds}
    features = range(model.n_features_in_)
    return {kind: [score.get(f"f{i}", 0) for i in features] for kind, score in scores.items()}


_REPORTED: dict[str, Callable[[Any], dict[Importance, Any]]] = {
    "xgboost": _of_xgboost,
    "lightgbm": lambda model: {
        "gain": model.booster_.feature_importance("gain"),
        "frequency": model.booster_.feature_importance("split"),
    },
    "sklearn-gb": lambda model: {"gain": model.feature_importances_},
    "r-gbm": lambda model: {"gain": model.influence},
}


def importance_errors(subject: Subject) -> dict[str, float]:
    """For each kind that the library reports, the largest difference in a feature's share."""
    reference = subject.fit_reference().ensemble_
    errors: dict[str, float] = {}
    for kind, reported in _REPORTED[subject.library](subject.model).items():
        theirs, ours = np.asarray(reported, np.float64), reference.importances(kind)
        errors[kind] = float(np.abs(theirs / theirs.sum() - ours / ours.sum()).max())
    return errors
