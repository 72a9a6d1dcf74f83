"""A Task is what a model is to estimate: its loss, its metrics, its baseline and its checks.

A loss decides what a model estimates. RMSE rewards an estimate of the mean, so among models of the
0.9 quantile it would choose the one that has least learnt its job.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from boostbench.errors import unknown
from boostbench.tasks.metrics import METRICS, Array


@dataclass(frozen=True)
class Task:
    name: str
    metrics: tuple[str, ...]  # the first decides, unless the user names another
    loss: str  # the metric that early stopping watches
    estimates: Literal["probability", "class", "mean", "median", "quantile"]
    quantile: float = 0.5
    target: Literal["any", "0 or more", "above 0"] = "any"

    @property
    def is_classification(self) -> bool:
        return self.estimates in ("probability", "class")

    def choose_metric(self, name: str | None) -> str:
        """The metric that the user named, or else the usual one."""
        metric = self.metrics[0] if name is None else name.lower().replace("-", "_")
        if metric not in self.metrics:
            raise unknown(f"{self.name} metric", metric, self.metrics)
        return metric

    def score(
        self,
        y: Array,
        predictions: Array,
        weights: Array | None = None,
        metrics: Iterable[str] | None = None,
    ) -> dict[str, float]:
        """From values of shape (rows,), or probabilities of shape (rows, classes)."""
        predictions = np.asarray(predictions, dtype=np.float64)
        if not np.isfinite(predictions).all():
            raise ValueError("the model predicted NaN or an infinity")
        weights = np.ones(len(y)) if weights is None else weights
        return {
            name: float(METRICS[name].compute(y, predictions, weights))
            for name in metrics or self.metrics
        }

    def constant(self, y: Array, weights: Array | None) -> Array:
        """The best prediction that ignores the features."""
        if self.is_classification:
            totals = np.bincount(y, weights)
            return totals / totals.sum()
        if self.estimates == "mean":
            return np.asarray(np.average(y, weights=weights))
        return np.asarray(np.quantile(y, self.quantile, weights=weights, method="inverted_cdf"))

    def admits(self, y: Array) -> bool:
        """Whether the loss is defined for these targets."""
        return self.target == "any" or (y.min() > 0 if self.target == "above 0" else y.min() >= 0)

    def under(self, loss: str, shape: float | str | None = None) -> "Task":
        """This task, fitted under one of `LOSSES`. `shape` is a quantile, or Tweedie's power."""
        if loss in ("logistic", "hinge"):
            task = self if self.is_classification else BINARY
            return (
                task if loss == "logistic" else replace(task._led_by("accuracy"), estimates="class")
            )
        if loss == "quantile":
            task, quantile = REGRESSION._led_by(f"pinball:{shape}"), float(str(shape))
            estimates: Literal["median", "quantile"] = "median" if quantile == 0.5 else "quantile"
            return replace(task, estimates=estimates, quantile=quantile)
        if loss == "tweedie":
            return replace(REGRESSION._led_by(f"tweedie_deviance:{shape}"), target="0 or more")
        return {
            "squared": REGRESSION,
            "robust": replace(REGRESSION._led_by("mae"), estimates="median"),
            "poisson": replace(REGRESSION._led_by("poisson_deviance"), target="0 or more"),
            "gamma": replace(REGRESSION._led_by("gamma_deviance"), target="above 0"),
        }[loss]

    def _led_by(self, metric: str) -> "Task":
        METRICS[metric]  # raises KeyError for a quantile or a power that is out of range
        return replace(self, metrics=tuple(dict.fromkeys([metric, *self.metrics])), loss=metric)


# "robust" stands for the absolute error, and the losses that are linear or flatter in large errors.
# "logistic" stands for all that give probabilities.
LOSSES = ("squared", "robust", "quantile", "poisson", "gamma", "tweedie", "logistic", "hinge")

_OF_CLASSES = ("log_loss", "accuracy", "balanced_accuracy")
BINARY = Task("binary", ("auc", *_OF_CLASSES, "average_precision"), "log_loss", "probability")
MULTICLASS = Task("multiclass", _OF_CLASSES, "log_loss", "probability")
REGRESSION = Task("regression", ("rmse", "mae", "r2"), "rmse", "mean")


def task_for(n_classes: int) -> Task:
    return REGRESSION if n_classes == 0 else BINARY if n_classes == 2 else MULTICLASS
