"""Every metric is computed here, from predictions, so that no library marks its own work."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from boostbench.tasks.ranking import Ranked

Array = NDArray[Any]

NDCG = re.compile(r"(linear_)?ndcg@([1-9]\d*)")

# float32's epsilon: below it, a library that predicts in float32 could not compete.
_LEAST_PROBABILITY = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Predicted:
    """Rows to be scored."""

    y: Array
    predictions: Array  # (rows,) values, or (rows, classes) probabilities
    weights: Array
    queries: Array | None = None
    shape: float = np.nan  # of the task's loss: its quantile, power or delta
    positive: int = 1  # of two classes


Terms = tuple[Array, Array]  # a value and a weight for each row


@dataclass(frozen=True)
class Metric:
    """It has a `formula` or, if it is a weighted mean over rows or queries, its `terms`."""

    label: str
    higher_is_better: bool
    formula: Callable[[Array, Array, Array], float] | None = None  # of y, predictions and weights
    terms: Callable[[Predicted], Terms] | None = None
    bounds: tuple[float, float] = (0, np.inf)
    # What it reads of a classifier: its probabilities, only their order, or the classes it chose.
    reads: Literal["probabilities", "ranks", "classes"] = "ranks"
    can_decide: bool = True  # not where neither more nor less is better
    is_of_one_class: bool = False  # the positive one, which its formula gets as class 1

    def compute(self, rows: Predicted) -> float:
        """NaN where these rows leave it undefined."""
        if self.terms:
            return weighted_mean(*self.terms(rows))
        if self.formula is None:
            raise LookupError("a user's scorer is called through its Scorer")
        y, predictions = rows.y, rows.predictions
        if self.is_of_one_class and rows.positive == 0:
            y, predictions = 1 - y, predictions[:, ::-1]
        return float(self.formula(y, predictions, rows.weights))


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


def weighted_mean(values: Array, weights: Array) -> float:
    if not weights.any():
        return np.nan
    largest = np.abs(values).max() or 1  # a sum can overflow where a mean does not
    return float(largest * np.average(values / largest, weights=weights))


def _rmse(y: Array, values: Array, weights: Array) -> float:
    errors = y - values
    largest = np.abs(errors).max() or 1  # squares of 1e200 overflow, and those of 1e-200 vanish
    return largest * np.sqrt(np.average((errors / largest) ** 2, weights=weights))


def _mae(y: Array, values: Array, weights: Array) -> float:
    return weighted_mean(np.abs(y - values), weights)


def _pinball(rows: Predicted) -> Terms:
    errors = rows.y - rows.predictions
    return np.maximum(rows.shape * errors, (rows.shape - 1) * errors), rows.weights


def _coverage(rows: Predicted) -> Terms:
    return (rows.y <= rows.predictions).astype(float), rows.weights


def _huber(rows: Predicted) -> Terms:
    return special.huber(rows.shape, rows.y - rows.predictions), rows.weights


def _deviance(rows: Predicted) -> Terms:
    """Tweedie's, which is Poisson's at a power of 1, and the gamma distribution's at 2."""
    power, unit = rows.shape, np.abs(rows.y).max() or 1
    y = rows.y / unit
    means = np.maximum(rows.predictions / unit, np.finfo(np.float32).tiny)  # exp can round to 0
    if power == 1:
        halves = special.xlogy(y, y / means) - y + means
    elif power == 2:
        halves = np.log(means / y) + y / means - 1
    else:
        halves = y ** (2 - power) / ((1 - power) * (2 - power))
        halves += means ** (2 - power) / (2 - power) - y * means ** (1 - power) / (1 - power)
    return 2 * np.maximum(halves, 0) * unit ** (2 - power), rows.weights


def _gini(y: Array, values: Array, weights: Array) -> float:
    """Twice the area between the diagonal and the Lorenz curve of the rows in predicted order."""
    ranks = np.unique(values, return_inverse=True)[1]
    exposures, totals = np.bincount(ranks, weights), np.bincount(ranks, weights * y)
    if not totals.any():
        return np.nan
    places = (np.cumsum(exposures) - exposures / 2) / exposures.sum()
    return 2 * np.average(places, weights=totals) - 1


def _by_query(rows: Predicted, score: Callable[[Ranked], Array]) -> Terms:
    """One row of each query stands for it. A query that has no order to find is not scored."""
    assert rows.queries is not None
    ranked = Ranked(rows.y, rows.predictions, rows.queries)
    values, weights = np.zeros((2, len(rows.y)))
    values[ranked.first_rows] = score(ranked)
    weights[ranked.first_rows] = rows.weights[ranked.first_rows] * ranked.has_order
    return values, weights


def _of_queries(label: str, score: Callable[[Ranked], Array]) -> Metric:
    return Metric(label, True, terms=partial(_by_query, score=score), bounds=(0, 1))


def _r2(y: Array, values: Array, weights: Array) -> float:
    if np.ptp(y[weights > 0]) == 0:
        return np.nan
    return 1 - (_rmse(y, values, weights) / standard_deviation(y, weights)) ** 2


def standard_deviation(y: Array, weights: Array) -> float:
    return _rmse(y, np.full(len(y), weighted_mean(y, weights)), weights)


# Of scikit-learn's scorers, by their names and those of their functions.
_SCORER_BOUNDS = {
    r"(f1|fbeta|precision|recall|jaccard|roc_auc|average_precision|(top_k_|balanced_)?accuracy)"
    r"(_score|_micro|_macro|_weighted|_ov[ro].*)?$": (0.0, 1.0),
    r"(matthews_corrcoef|cohen_kappa_score)$": (-1.0, 1.0),
    r"neg_(.*_error|.*_deviance|log_loss|brier_score.*)$": (-np.inf, 0.0),
    r"(r2_score|explained_variance.*|d2_.*)$": (-np.inf, 1.0),
}
_SCORERS_OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard")


class _Metrics(dict[str, Metric]):
    """It also answers for NDCG at any cut-off, and for scorers."""

    def __missing__(self, name: str) -> Metric:
        if found := NDCG.fullmatch(name):
            ndcg = partial(Ranked.ndcg, cut_off=int(found[2]), is_linear=bool(found[1]))
            return _of_queries(f"NDCG@{found[2]}" + ", linear gain" * bool(found[1]), ndcg)
        known = (bounds for pattern, bounds in _SCORER_BOUNDS.items() if re.match(pattern, name))
        bounds = next(known, (-np.inf, np.inf))
        return Metric(name, True, bounds=bounds, is_of_one_class=name in _SCORERS_OF_ONE_CLASS)


# A constant prediction has the same value of these on any rows.
FIXED_FOR_A_CONSTANT = ("auc", "gini", "balanced_accuracy")

# Each with its label, and whether higher is better.
METRICS = _Metrics(
    auc=Metric("AUC", True, _auc, bounds=(0, 1)),
    average_precision=Metric(
        "average precision", True, _average_precision, bounds=(0, 1), is_of_one_class=True
    ),
    log_loss=Metric("log loss", False, _log_loss, reads="probabilities"),
    accuracy=Metric("accuracy", True, _accuracy, bounds=(0, 1), reads="classes"),
    balanced_accuracy=Metric(
        "balanced accuracy", True, _balanced_accuracy, bounds=(0, 1), reads="classes"
    ),
    rmse=Metric("RMSE", False, _rmse),
    mae=Metric("MAE", False, _mae),
    r2=Metric("R²", True, _r2, bounds=(-np.inf, 1)),
    huber_loss=Metric("Huber loss", False, terms=_huber),
    pinball=Metric("pinball loss", False, terms=_pinball),
    coverage=Metric("coverage", True, terms=_coverage, bounds=(0, 1), can_decide=False),
    poisson_deviance=Metric("Poisson deviance", False, terms=_deviance),
    gamma_deviance=Metric("gamma deviance", False, terms=_deviance),
    tweedie_deviance=Metric("Tweedie deviance", False, terms=_deviance),
    gini=Metric("Gini index", True, _gini, bounds=(-1, 1)),
    map=_of_queries("MAP", Ranked.average_precision),
)
