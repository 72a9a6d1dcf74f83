"""How sure a score is, from the predictions that were made for held-out rows.

Fold scores alone do not show it: stratified folds all hold the same mix of classes, and a sample
may have missed the rare rows that would move its score most. docs/verdicts.md has the method.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from boostbench.analysis.intervals import (
    Range,
    corrected_estimate,
    pseudo_values,
    skewed_margins,
)
from boostbench.analysis.scorers import Scorer
from boostbench.data import Dataset, Split, scoring_blocks
from boostbench.data.scaling import weight_unit
from boostbench.tasks import METRICS, Task
from boostbench.tasks.metrics import FIXED_FOR_A_CONSTANT, Array, Terms, weighted_mean
from boostbench.trials import Outcome

_TAIL_ERRORS, _MOST_GROWTH = 15, 2


@dataclass(frozen=True)
class ScoredRows:
    """Held-out rows, each with the prediction of the model that did not train on it."""

    y: Array
    predictions: Array  # (rows,) values, or (rows, classes) probabilities
    classes: Array  # (rows,): those that a classifier chose
    weights: Array
    rows: Array  # their places in the data set
    folds: Array
    blocks: Array  # the jackknife leaves out each in turn
    group_size: float  # so many rows come and go together
    is_forward: bool  # the folds follow each other in time
    task: Task
    queries: Array | None = None
    scorer: Scorer | None = None
    _terms: dict[str, Terms] = field(default_factory=dict, init=False)

    @classmethod
    def pool(
        cls,
        dataset: Dataset,
        splits: Sequence[Split],
        outcomes: Sequence[Outcome],
        scorer: Scorer | None = None,
    ) -> Self:
        """The test rows of these splits, with the predictions of each one's outcome."""
        rows = np.concatenate([split.test for split in splits])
        predictions, classes = zip(
            *map(partial(_predicted, dataset), splits, outcomes), strict=True
        )
        weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
        n_groups = len(rows if dataset.groups is None else np.unique(dataset.groups[rows]))
        return cls(
            y=dataset.y[rows],
            predictions=np.concatenate(predictions, dtype=np.float64),
            classes=np.concatenate(classes),
            weights=weights / weight_unit(weights),
            rows=rows,
            folds=np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]),
            blocks=scoring_blocks(dataset, Split("pooled", rows[:0], rows)),
            group_size=len(rows) / n_groups if n_groups > 1 else 1,
            is_forward=dataset.times is not None,
            task=dataset.task,
            queries=None if dataset.queries is None else dataset.queries[rows],
            scorer=scorer,
        )

    def score(self, metric: str, chosen: Array | slice = slice(None)) -> float:
        if not self.weights[chosen].any():
            return np.nan
        if self.scorer and metric == self.scorer.name:
            # Fold by fold, since it may be a sum, such as a profit.
            places = np.arange(len(self.y))[chosen]
            by_fold = [places[self.folds[places] == at] for at in np.unique(self.folds[places])]
            parts = (self.rows, self.y, self.predictions, self.classes)
            return float(np.mean([self.scorer(*(each[own] for each in parts)) for own in by_fold]))
        if terms := self.terms(metric):
            return weighted_mean(terms[0][chosen], terms[1][chosen])
        predictions = self.predictions[chosen]
        if METRICS[metric].reads == "classes":
            predictions = self.classes[chosen, None] == np.arange(predictions.shape[1])
        rows = self.task.predicted(self.y[chosen], predictions, self.weights[chosen], None)
        return METRICS[metric].compute(rows)

    def terms(self, metric: str) -> Terms | None:
        """Of a metric that is a mean over rows or queries. No block parts a query."""
        if metric not in self._terms and (terms := METRICS[metric].terms):
            rows = self.task.predicted(self.y, self.predictions, self.weights, self.queries)
            self._terms[metric] = terms(rows)
        return self._terms.get(metric)

    def block_scores(self, metric: str) -> list[float]:
        """The jackknife's values, which stand in for independent folds. Empty if undefined."""
        without_each = [self.score(metric, self.blocks != at) for at in np.unique(self.blocks)]
        if len(without_each) < 2 or np.isnan(without_each).any():
            return []
        return pseudo_values(self.score(metric), without_each)

    def interval(
        self, metric: str, fold_scores: Sequence[float], test_to_train: float
    ) -> Range | None:
        """It spans the interval of the pooled rows, and the corrected interval over the folds."""
        if metric in FIXED_FOR_A_CONSTANT and len(fold_scores) and self._is_constant():
            # Pooled, the folds' slightly different constants would pass for a ranking.
            return min(fold_scores), max(fold_scores)
        ends: list[float] = []
        if len(fold_scores) > 1:
            over_folds = corrected_estimate(fold_scores, test_to_train)
            ends += [over_folds.low, over_folds.high]
        if block_scores := self.block_scores(metric):
            pooled = self.score(metric)
            changes = np.nan_to_num(np.subtract(self._extreme_scores(metric), pooled)).tolist()
            below, above = skewed_margins(block_scores, min(*changes, 0), max(*changes, 0))
            # Pooled over time, R² and AUC would credit a model with the drift between its folds.
            centre = float(np.mean(fold_scores)) if self.is_forward else pooled
            ends += [centre - below, centre + above]
        if not ends:
            return None
        least, most = METRICS[metric].bounds
        return max(min(ends), least), min(max(ends), most)

    def estimate(self, terms: Terms, bounds: Range) -> dict[str, Any]:
        """Any weighted mean over these rows, and its interval if they span several blocks."""
        values, weights = terms
        mean = weighted_mean(values, weights)
        without_each = [
            weighted_mean(values, weights * (self.blocks != at)) for at in np.unique(self.blocks)
        ]
        if len(without_each) < 2 or np.isnan(without_each).any():
            return {"mean": mean, "interval": None}
        changes = np.subtract(self._extreme_means(terms, bounds), mean)
        below, above = skewed_margins(pseudo_values(mean, without_each), *changes)
        interval = max(mean - below, bounds[0]), min(mean + above, bounds[1])
        return {"mean": mean, "interval": interval if interval[0] < interval[1] else None}

    def _is_constant(self) -> bool:
        """Whether each fold's model gives all its rows one prediction."""
        by_fold = (self.predictions[self.folds == at] for at in np.unique(self.folds))
        return all(len(each) > 1 and (each == each[0]).all() for each in by_fold)

    def _extreme_scores(self, metric: str) -> list[float]:
        """With the best and with the worst row or query that another sample might well add."""
        if terms := self.terms(metric):
            return self._extreme_means(terms, METRICS[metric].bounds)
        return [each.score(metric) for each in self._with_one_more_row(metric)]

    def _extreme_means(self, terms: Terms, bounds: Range) -> list[float]:
        values, weights = (each[terms[1] > 0] for each in terms)
        typical = weights.mean() * max(self.group_size * len(values) / len(self.y), 1)
        added = [(bound, typical) for bound in bounds]
        if bounds[1] == np.inf:
            sizes = values / (values.max() or 1) * weights
            worst = sizes.argmax()
            added[1] = values[worst] * _growth(sizes), weights[worst]
        return [weighted_mean(np.append(values, v), np.append(weights, w)) for v, w in added]

    def _with_one_more_row(self, metric: str) -> list[Self]:
        counted = self.weights > 0
        y, predictions, weights = self.y[counted], self.predictions[counted], self.weights[counted]
        typical = float(np.mean(weights)) * self.group_size
        if metric == "gini":  # the largest claim once more, ranked first or last
            largest = (y * weights).argmax()
            ends = predictions.min(), predictions.max()
            return [self._plus(y[largest], end, weights[largest]) for end in ends]
        if predictions.ndim == 1:
            errors = y - predictions
            sizes = np.abs(errors) / (np.abs(errors).max() or 1) * np.sqrt(weights)
            worst, middle = sizes.argmax(), np.median(predictions)
            # The larger of the two is raised, since a deviance takes no negative number.
            excess = errors[worst] * (_growth(sizes) - 1)
            beyond = y[worst] + max(excess, 0), predictions[worst] + max(-excess, 0)
            return [self._plus(middle, middle, typical), self._plus(*beyond, weights[worst])]

        totals = np.bincount(y, weights)
        rarest = np.where(totals > 0, totals, np.inf).argmin()
        of_rarest = float(np.mean(weights[y == rarest])) * self.group_size
        certain = np.eye(predictions.shape[1])
        right = self._plus(rarest, certain[rarest], of_rarest)
        if np.isfinite(METRICS[metric].bounds).all():
            return [right, self._plus(rarest, certain[rarest - 1], of_rarest)]
        # Log loss has no worst row, so the least likely one so far is made half as likely.
        worst = predictions[np.arange(len(y)), y].argmin()
        less_likely = (predictions[worst] + certain[y[worst] - 1]) / 2
        return [right, self._plus(y[worst], less_likely, weights[worst])]

    def _plus(self, y: Any, prediction: Any, weight: float) -> Self:
        like = np.abs(self.y - y).argmin()  # whose features a scorer is shown
        added = {
            "y": y,
            "predictions": prediction,
            "classes": np.argmax(prediction),
            "weights": weight,
        }
        added |= {"rows": self.rows[like], "folds": self.folds[like]}
        longer: dict[str, Any] = {k: np.append(getattr(self, k), [v], 0) for k, v in added.items()}
        return replace(self, **longer)


def _predicted(dataset: Dataset, split: Split, outcome: Outcome) -> tuple[Array, Array]:
    """The predictions, and the chosen classes. A class that training lacks is given no chance."""
    predictions = np.asarray(outcome.predictions)
    if not dataset.classes:
        return predictions, np.zeros(len(predictions), np.intp)
    known = np.unique(dataset.y[split.train])
    widened = np.zeros((len(predictions), len(dataset.classes)))
    widened[:, known] = predictions
    return widened, known[outcome.details.get("classes", predictions.argmax(axis=1))]


def _growth(errors: Array) -> float:
    """How much the next record error should exceed the largest so far, by Hill's tail index."""
    largest = np.sort(errors)[-min(_TAIL_ERRORS, 2 + len(errors) // 10) :]
    if largest[0] == 0:
        return _MOST_GROWTH
    return min(float(np.exp(np.mean(np.log(largest[1:] / largest[0])))), _MOST_GROWTH)
