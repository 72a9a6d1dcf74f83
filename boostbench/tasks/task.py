"""A Task is what a model is to estimate: its loss, its metrics and its baseline.

A loss decides what a model estimates. RMSE rewards an estimate of the mean, so among models of the
0.9 quantile it would choose the one that has least learnt its job.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from boostbench.errors import InputError, check_type, unknown
from boostbench.tasks.metrics import METRICS, NDCG, Array, Predicted

# Huber's choice, in standard deviations: on normal errors it loses 5% of the mean's efficiency.
_DELTA_IN_DEVIATIONS = 1.345
_MAD_IN_DEVIATIONS = 0.6745


@dataclass(frozen=True)
class Task:
    name: str
    metrics: tuple[str, ...]  # the first decides, unless the user names another
    loss: str  # the metric that early stopping watches
    # A centre is any other constant that minimises the loss, such as Huber's.
    estimates: Literal["probability", "class", "mean", "median", "centre", "quantile", "order"]
    objective: str = ""  # what every library is told to fit; none for its usual one
    shape: float | None = None  # the loss's quantile, Tweedie power or delta
    target: Literal["any", "of 0 or more", "above 0"] = "any"
    event_size: float = 1.0  # under a log link: what one claim adds to an ordinary row's target
    positive: int = field(default=1, repr=False)  # the data set's; no part of its fingerprint

    @property
    def is_classification(self) -> bool:
        return self.estimates in ("probability", "class")

    @property
    def is_ranking(self) -> bool:
        return self.estimates == "order"

    @property
    def has_log_link(self) -> bool:
        return self.target != "any"

    @property
    def has_constant_hessian(self) -> bool:
        return self.name == "regression" and not self.has_log_link

    @property
    def has_target_unit(self) -> bool:
        """Whether the gradients are in the target's unit, and with them L1 and the least gain."""
        return self.has_constant_hessian and self.estimates in ("mean", "centre")

    @property
    def has_delta(self) -> bool:
        """Whether its shape is in the target's unit."""
        return self.objective in LOSSES and LOSSES[self.objective].shape_name == "delta"

    @property
    def label(self) -> str:
        """The loss in words, such as `the Tweedie loss (power 1.5)`."""
        loss = LOSSES.get(self.objective)
        if loss is None:
            return "a ranking loss" if self.is_ranking else ""
        return loss.label + (f" ({loss.shape_name} {self.shape:g})" if loss.shape_name else "")

    def event_hessian(self, unit: float) -> float:
        """What one claim adds to a leaf's hessian, where the target is fitted in this unit."""
        return (self.event_size / unit) ** (2 - (self.shape or 0)) if self.has_log_link else 1.0

    def has_metric(self, name: str) -> bool:
        return name in self.metrics or (self.is_ranking and bool(NDCG.fullmatch(name)))

    def choose_metric(self, name: str | None) -> str:
        """The metric that the user named, or else the usual one."""
        metric = self.metrics[0] if name is None else name.lower().replace("-", "_")
        if not self.has_metric(metric):
            raise unknown(f"{self.objective or self.name} metric", metric, self.metrics)
        if not METRICS[metric].can_decide:
            raise InputError(
                f"{metric} cannot decide, since a constant gets it right; leave --metric out, and "
                f"it is shown beside {self.metrics[0]}"
            )
        return metric

    def led_by(self, metric: str) -> Self:
        """With this as its first metric, and the one that early stopping watches."""
        return replace(self, metrics=tuple(dict.fromkeys([metric, *self.metrics])), loss=metric)

    def predicted(
        self, y: Array, predictions: Array, weights: Array | None, queries: Array | None
    ) -> Predicted:
        weights = np.ones(len(y)) if weights is None else weights
        return Predicted(y, predictions, weights, queries, self.shape or np.nan, self.positive)

    def score(
        self,
        y: Array,
        predictions: Array,
        weights: Array | None = None,
        metrics: Iterable[str] | None = None,
        queries: Array | None = None,
    ) -> dict[str, float]:
        """From values of shape (rows,), or probabilities of shape (rows, classes)."""
        predictions = np.asarray(predictions, dtype=np.float64)
        if not np.isfinite(predictions).all():
            raise ValueError("the model predicted NaN or an infinity")
        rows = self.predicted(y, predictions, weights, queries)
        return {name: METRICS[name].compute(rows) for name in metrics or self.metrics}

    def constant(self, y: Array, weights: Array | None) -> Array:
        """The best prediction that ignores the features. As a ranking, it scores as chance does."""
        if self.is_classification:
            totals = np.bincount(y, weights)
            return totals / totals.sum()
        if self.estimates in ("median", "quantile"):
            return np.asarray(_quantile(y, self.shape or 0.5, weights))
        if self.estimates == "centre" and np.ptp(y):
            from scipy.optimize import minimize_scalar

            median, size = _quantile(y, 0.5, weights), np.ptp(y)

            def loss(step: float) -> float:
                guess = np.full(len(y), median + step * size)
                return self.score(y, guess, weights, [self.loss])[self.loss]

            best = minimize_scalar(loss, bounds=(-1, 1), options={"xatol": 1e-12})
            return np.asarray(median + best.x * size)
        return np.asarray(np.average(y, weights=weights))

    def refuses(self, y: Array) -> Array:
        """The targets for which the loss is not defined."""
        return y <= 0 if self.target == "above 0" else (y < 0) & self.has_log_link

    def for_target(self, y: Array, weights: Array | None) -> Self:
        """With a delta in the target's own unit, where Huber's loss was given none."""
        if not self.has_delta or self.shape:
            return self
        deviations = np.abs(y - _quantile(y, 0.5, weights))
        typical = _quantile(deviations, 0.5, weights) or np.median(deviations[deviations > 0])
        delta = _DELTA_IN_DEVIATIONS * typical / _MAD_IN_DEVIATIONS
        return replace(self, shape=float(f"{delta:.2g}"))


def _quantile(y: Array, level: float, weights: Array | None) -> float:
    return float(np.quantile(y, level, weights=weights, method="inverted_cdf"))


_OF_CLASSES = ("log_loss", "accuracy", "balanced_accuracy")
BINARY = Task("binary", ("auc", *_OF_CLASSES, "average_precision"), "log_loss", "probability")
MULTICLASS = Task("multiclass", _OF_CLASSES, "log_loss", "probability")
REGRESSION = Task("regression", ("rmse", "mae", "r2"), "rmse", "mean")
RANKING = Task(
    "ranking",
    ("ndcg@10", "ndcg@1", "ndcg@5", "linear_ndcg@10", "map"),
    "ndcg@10",
    "order",
    objective="ranking",
)


def task_for(n_classes: int) -> Task:
    return REGRESSION if n_classes == 0 else BINARY if n_classes == 2 else MULTICLASS


@dataclass(frozen=True)
class Loss:
    """What `--loss` may name."""

    label: str
    task: Task
    shape_name: str = ""  # of the number that may follow its name
    shape_bounds: tuple[float, float] = (0, np.inf)


def _of_positive_mean(
    metric: str, power: float, target: Literal["of 0 or more", "above 0"]
) -> Task:
    return Task("regression", (metric, "gini", "rmse", "mae"), metric, "mean", "", power, target)


LOSSES = {
    "squared": Loss("the squared error", REGRESSION),
    "absolute": Loss("the absolute error", replace(REGRESSION.led_by("mae"), estimates="median")),
    "huber": Loss(
        "the Huber loss", replace(REGRESSION.led_by("huber_loss"), estimates="centre"), "delta"
    ),
    "quantile": Loss(
        "the quantile loss",
        Task("regression", ("pinball", "coverage"), "pinball", "quantile"),
        "level",
        (0, 1),
    ),
    "poisson": Loss("the Poisson loss", _of_positive_mean("poisson_deviance", 1, "of 0 or more")),
    "gamma": Loss("the gamma loss", _of_positive_mean("gamma_deviance", 2, "above 0")),
    "tweedie": Loss(
        "the Tweedie loss",
        _of_positive_mean("tweedie_deviance", 1.5, "of 0 or more"),
        "power",
        (1, 2),
    ),
}


def task_of_loss(text: str) -> Task:
    """From a name in LOSSES and, after a colon, its number: `quantile:0.9`."""
    check_type("loss", text, str, "a name, such as 'poisson' or 'quantile:0.9'")
    name, has_shape, number = (part.strip() for part in text.lower().partition(":"))
    if name not in LOSSES:
        raise unknown("loss", name, LOSSES)
    loss = LOSSES[name]
    task = replace(loss.task, objective=name) if loss.task is not REGRESSION else REGRESSION
    if not has_shape and (task.shape or task.has_delta or not loss.shape_name):
        return task
    if not loss.shape_name:
        raise InputError(f"--loss {name} takes no number")
    low, high = loss.shape_bounds
    try:
        shape = float(number)
    except ValueError:
        shape = np.nan
    if not low < shape < high:
        limits = f"above {low:g}" + f" and below {high:g}" * (high < np.inf)
        example = f"{name}:{task.shape or 0.9}"
        raise InputError(f"--loss {name} needs a {loss.shape_name} {limits}, as in {example}")
    return replace(task, shape=shape)
