"""Every metric is computed here, from predictions, so that no library marks its own work."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# float32's epsilon: below it, a library that predicts in float32 could not compete.
_LEAST_PROBABILITY = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Metric:
    label: str
    # From targets, predictions and weights. NaN where these rows leave it undefined.
    compute: Callable[[Array, Array, Array], float]
    higher_is_better: bool
    bounds: tuple[float, float] = (0, np.inf)
    # What it reads of a classifier: its probabilities, only their order, or the classes it chose.
    reads: Literal["probabilities", "ranks", "classes"] = "ranks"


def _auc(y: Array, probabilities: Array, weights: Array) -> float:
    """The chance that a positive row outranks a negative one; a tie counts half.

    A curve needs it once a round, and scikit-learn's takes several times as long.
    """
    ranks = np.unique(probabilities[:, -1], return_inverse=True)[1]
    negatives, positives = (np.bincount(ranks, weights * (y == label)) for label in (0, 1))
    if not (negatives.any() and positives.any()):
        return np.nan
    outranked = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    return min(np.average(outranked, weights=positives), 1)


def _average_precision(y: Array, probabilities: Array, weights: Array) -> float:
    """Of class 1: the precision at each threshold, weighted by the recall that it adds."""
    ranks = np.unique(-probabilities[:, -1], return_inverse=True)[1]
    positives, rows = np.bincount(ranks, weights * (y == 1)), np.bincount(ranks, weights)
    if not (adds := positives > 0).any():
        return np.nan
    return np.average(np.cumsum(positives)[adds] / np.cumsum(rows)[adds], weights=positives[adds])


def _log_loss(y: Array, probabilities: Array, weights: Array) -> float:
    # A class that training never saw (-1) was given no chance.
    of_truth = np.where(y < 0, 0, probabilities[np.arange(len(y)), y])
    return -np.average(np.log(np.maximum(of_truth, _LEAST_PROBABILITY)), weights=weights)


def _accuracy(y: Array, probabilities: Array, weights: Array) -> float:
    return np.average(probabilities.argmax(axis=1) == y, weights=weights)


def _balanced_accuracy(y: Array, probabilities: Array, weights: Array) -> float:
    """The mean recall of the classes that these rows hold."""
    totals = np.bincount(y + 1, weights)
    found = np.bincount(y + 1, weights * (probabilities.argmax(axis=1) == y))
    return float(np.mean(found[totals > 0] / totals[totals > 0]))


def _mean(values: Array, weights: Array) -> float:
    largest = np.abs(values).max() or 1  # a sum can overflow where a mean does not
    return largest * np.average(values / largest, weights=weights)


def _rmse(y: Array, values: Array, weights: Array) -> float:
    errors = y - values
    largest = np.abs(errors).max() or 1  # squares of 1e200 overflow, and those of 1e-200 vanish
    return largest * np.sqrt(np.average((errors / largest) ** 2, weights=weights))


def _mae(y: Array, values: Array, weights: Array) -> float:
    return _mean(np.abs(y - values), weights)


def _pinball(y: Array, values: Array, weights: Array, *, quantile: float) -> float:
    errors = y - values
    return _mean(np.maximum(quantile * errors, (quantile - 1) * errors), weights)


def _deviance(y: Array, means: Array, weights: Array, *, power: float) -> float:
    from sklearn.metrics import mean_tweedie_deviance

    unit = np.abs(y).max() or 1
    means = np.maximum(means / unit, np.finfo(np.float32).tiny)  # exp(score) can round to 0
    deviance = mean_tweedie_deviance(y / unit, means, sample_weight=weights, power=power)
    return deviance * unit ** (2 - power)


def _r2(y: Array, values: Array, weights: Array) -> float:
    if np.ptp(y[weights > 0]) == 0:
        return np.nan
    return 1 - (_rmse(y, values, weights) / standard_deviation(y, weights)) ** 2


def standard_deviation(y: Array, weights: Array) -> float:
    return _rmse(y, np.full(len(y), _mean(y, weights)), weights)


def _not_here(y: Array, predictions: Array, weights: Array) -> float:
    raise LookupError("a user's scorer is called through its Scorer")


# Of scikit-learn's scorers, by their names and those of their functions.
_SCORER_BOUNDS = {
    r"(f1|fbeta|precision|recall|jaccard|roc_auc|average_precision|(top_k_|balanced_)?accuracy)"
    r"(_score|_micro|_macro|_weighted|_ov[ro].*)?$": (0.0, 1.0),
    r"(matthews_corrcoef|cohen_kappa_score)$": (-1.0, 1.0),
    r"neg_(.*_error|.*_deviance|log_loss|brier_score.*)$": (-np.inf, 0.0),
    r"(r2_score|explained_variance.*|d2_.*)$": (-np.inf, 1.0),
}


class _Metrics(dict[str, Metric]):
    """It also answers for the metrics of other losses, such as `pinball:0.9`, and for scorers."""

    def __missing__(self, name: str) -> Metric:
        kind, _, text = name.partition(":")
        if kind != "pinball" and kind not in _DEVIANCES:
            known = (
                bounds for pattern, bounds in _SCORER_BOUNDS.items() if re.match(pattern, name)
            )
            return Metric(name, _not_here, True, next(known, (-np.inf, np.inf)))
        try:
            number = float({"poisson_deviance": 1, "gamma_deviance": 2}.get(name, text))
        except ValueError:
            raise KeyError(name) from None
        if kind == "pinball" and 0 < number < 1:
            return Metric(
                f"pinball loss (quantile {text})", partial(_pinball, quantile=number), False
            )
        if kind in _DEVIANCES and 1 <= number < np.inf:
            return Metric(_DEVIANCES[kind].format(text), partial(_deviance, power=number), False)
        raise KeyError(name)


_DEVIANCES = {
    "poisson_deviance": "Poisson deviance",
    "gamma_deviance": "gamma deviance",
    "tweedie_deviance": "Tweedie deviance (power {})",
}
METRICS = _Metrics(
    {
        "auc": Metric("AUC", _auc, higher_is_better=True, bounds=(0, 1)),
        "average_precision": Metric(
            "average precision", _average_precision, higher_is_better=True, bounds=(0, 1)
        ),
        "log_loss": Metric("log loss", _log_loss, higher_is_better=False, reads="probabilities"),
        "accuracy": Metric(
            "accuracy", _accuracy, higher_is_better=True, bounds=(0, 1), reads="classes"
        ),
        "balanced_accuracy": Metric(
            "balanced accuracy",
            _balanced_accuracy,
            higher_is_better=True,
            bounds=(0, 1),
            reads="classes",
        ),
        "rmse": Metric("RMSE", _rmse, higher_is_better=False),
        "mae": Metric("MAE", _mae, higher_is_better=False),
        "r2": Metric("R²", _r2, higher_is_better=True, bounds=(-np.inf, 1)),
    }
)
