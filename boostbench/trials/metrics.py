"""Every metric is computed here, from predictions, so that no library marks its own work."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostbench.data import Task

Array = NDArray[Any]

# float32's epsilon: below it, a library that predicts in float32 could not compete.
_LEAST_PROBABILITY = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Metric:
    label: str
    compute: Callable[[Array, Array], float]  # NaN where these rows leave it undefined
    higher_is_better: bool
    bounds: tuple[float, float] = (0, np.inf)


def _auc(y: Array, probabilities: Array) -> float:
    from sklearn.metrics import roc_auc_score

    return roc_auc_score(y, probabilities[:, 1]) if set(y) == {0, 1} else np.nan


def _log_loss(y: Array, probabilities: Array) -> float:
    # A class that training never saw (-1) was given no chance.
    of_truth = np.where(y < 0, 0, probabilities[np.arange(len(y)), y])
    return -np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).mean()


def _accuracy(y: Array, probabilities: Array) -> float:
    return np.mean(probabilities.argmax(axis=1) == y)


def _rmse(y: Array, values: Array) -> float:
    return np.sqrt(np.mean((y - values) ** 2))


def _mae(y: Array, values: Array) -> float:
    return np.mean(np.abs(y - values))


def _r2(y: Array, values: Array) -> float:
    return 1 - _rmse(y, values) ** 2 / y.var() if np.ptp(y) > 0 else np.nan


METRICS = {
    "auc": Metric("AUC", _auc, higher_is_better=True, bounds=(0, 1)),
    "log_loss": Metric("log loss", _log_loss, higher_is_better=False),
    "accuracy": Metric("accuracy", _accuracy, higher_is_better=True, bounds=(0, 1)),
    "rmse": Metric("RMSE", _rmse, higher_is_better=False),
    "mae": Metric("MAE", _mae, higher_is_better=False),
    "r2": Metric("R²", _r2, higher_is_better=True, bounds=(-np.inf, 1)),
}

# The first is the one that a comparison is judged by.
TASK_METRICS: dict[Task, tuple[str, ...]] = {
    "binary": ("auc", "log_loss", "accuracy"),
    "multiclass": ("log_loss", "accuracy"),
    "regression": ("rmse", "mae", "r2"),
}


def score(task: Task, y: Array, predictions: Array) -> dict[str, float]:
    """The task's metrics, from values of shape (rows,) or probabilities (rows, classes)."""
    predictions = np.asarray(predictions, dtype=np.float64)
    if not np.isfinite(predictions).all():
        raise ValueError("the model predicted NaN or an infinity")
    return {name: float(METRICS[name].compute(y, predictions)) for name in TASK_METRICS[task]}
