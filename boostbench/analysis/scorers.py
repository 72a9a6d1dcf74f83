"""A user's scorer. Called on stored predictions, it needs no refit and is never stale."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from boostbench.data.dataset import Dataset, Original
from boostbench.errors import InputError, unknown
from boostbench.libraries.entrants import locate
from boostbench.libraries.registry import resolve
from boostbench.tasks import METRICS, Task
from boostbench.tasks.metrics import NDCG, Array


@dataclass(frozen=True)
class Scorer:
    """As in scikit-learn, a higher score is always better."""

    name: str
    function: Callable[..., float]
    original: Original
    labels: Array  # of the classes, by code; empty for regression

    def __call__(self, rows: Array, y: Array, predictions: Array, classes: Array) -> float:
        """`rows` are places in the data set, and `classes` those that the model chose."""
        X = self.original.X.iloc[rows].reset_index(drop=True)
        replay: Any = _Regressor(predictions)
        if len(self.labels):
            y, replay = self.labels[y], _Classifier(predictions, classes, self.labels)
        weighted = (
            {} if self.original.weights is None else {"sample_weight": self.original.weights[rows]}
        )
        with warnings.catch_warnings(action="ignore"):
            return float(self.function(replay, X, y, **weighted))

    @property
    def needs_probabilities(self) -> bool:
        return getattr(self.function, "_response_method", None) == "predict_proba"


class _Regressor(RegressorMixin, BaseEstimator):
    """It answers with the predictions that were made for the rows that it is asked about."""

    def __init__(self, predictions: Array) -> None:
        self.predictions = predictions

    def predict(self, X: Any) -> Array:
        return self.predictions[getattr(X, "index", slice(None))]


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, predictions: Array, classes: Any, labels: Array) -> None:
        self.predictions, self.classes, self.labels = predictions, classes, labels
        self.classes_ = np.sort(labels)

    def predict(self, X: Any) -> Array:
        return self.labels[self.classes[getattr(X, "index", slice(None))]]

    def predict_proba(self, X: Any) -> Array:
        return self.predictions[getattr(X, "index", slice(None))][:, np.argsort(self.labels)]


def is_scorer(metric: Any, task: Task) -> bool:
    """Whether it is something else than one of the task's own metrics."""
    if not isinstance(metric, str):
        return metric is not None
    name = metric.lower().replace("-", "_")
    if not task.has_metric(name) and name not in get_scorer_names() and ":" not in metric:
        raise unknown(
            f"{task.objective or task.name} metric", name, [*task.metrics, *get_scorer_names()]
        )
    return not task.has_metric(name)


def choose_scorer(metric: Any, dataset: Dataset, original: Original) -> Scorer:
    """From a scorer, its name in scikit-learn, or `file.py:name`."""
    firsts: Any = np.unique(dataset.y, return_index=True)[1] if dataset.classes else []
    function, name, labels = metric, "", original.y[firsts]
    if is_sklearns := isinstance(metric, str) and ":" not in metric:
        function = get_scorer(name := metric.lower().replace("-", "_"))
        if METRICS[name].is_of_one_class and len(labels) == 2:
            positive = labels.tolist()[dataset.positive]
            function = make_scorer(getattr(metrics, f"{name}_score"), pos_label=positive)
    elif isinstance(metric, str):
        source, name = locate(metric), metric.rpartition(":")[2]
        try:
            function = resolve(source)
        except Exception as error:  # a user's code may raise anything
            raise InputError(f"cannot load {metric}: {type(error).__name__}: {error}") from error
    _check_signature(function, is_weighted=original.weights is not None)
    if not name:
        inner = getattr(function, "_score_func", function)
        name = getattr(getattr(inner, "func", inner), "__name__", "score").strip("<>")
        name = "neg_" * (getattr(function, "_sign", 1) < 0) + name.replace("lambda", "score")
    is_taken = METRICS[name].is_of_one_class and not is_sklearns
    if is_taken or name in METRICS or NDCG.fullmatch(name):
        name = f"your_{name}"
    return Scorer(name, function, original, labels)


def _check_signature(function: Any, *, is_weighted: bool) -> None:
    try:
        inspect.signature(function).bind("estimator", "X", "y")
    except (TypeError, ValueError):
        raise InputError(
            "metric must be a name, or a scorer that takes (estimator, X, y). Wrap a function of "
            "(y_true, y_pred) in sklearn.metrics.make_scorer, which also says which way is better"
        ) from None
    try:
        weights = {"sample_weight": None} if is_weighted else {}
        inspect.signature(function).bind("estimator", "X", "y", **weights)
    except TypeError:
        raise InputError(
            "the rows have weights or an exposure, so your scorer must take sample_weight too"
        ) from None
