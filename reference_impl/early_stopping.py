"""Early stopping follows a loss on held-out rows, and keeps the model at which it was lowest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from reference_impl.arrays import Floats, Matrix
from reference_impl.losses import Labels, Loss
from reference_impl.model import Ensemble, inverse_link
from reference_impl.prediction import Predictor


class EvalSet:
    """Held-out rows, and their loss after each round. A user's `metric` may replace the loss."""

    def __init__(
        self,
        X: Matrix,
        labels: Labels,
        loss: Loss,
        metric: Callable[[Floats, Floats], float] | None,
        before: Ensemble,
    ) -> None:
        self.X, self.labels, self.loss, self.metric = X, labels, loss.on(labels), metric
        self.X_viewed, self.raw = before.view.apply(X), before.predict_raw(X)
        self.last = self.best = before
        self.curve = [self._measure(raw, before) for raw in before.staged_raw(X)]
        self.lowest = self.curve[-1] if self.curve else np.inf

    def evaluate(self, ensemble: Ensemble, n_threads: int) -> None:
        """Measure the model, which has one round more than it last had."""
        if ensemble.coefficients or not self.last.trees:
            self.raw = ensemble.predict_raw(self.X, n_threads)
        else:
            reweighted = [
                replace(tree, weight=tree.weight - old.weight)
                for old, tree in zip(self.last.trees, ensemble.trees, strict=False)
                if tree is not old
            ]
            new = ensemble.trees[len(self.last.trees) :]
            Predictor([*reweighted, *new]).add_scores(self.X_viewed, self.raw, n_threads)
        self.last = ensemble
        self.curve.append(self._measure(self.raw, ensemble))
        if self.curve[-1] < self.lowest or not self.best.n_rounds:
            self.lowest, self.best = self.curve[-1], ensemble

    @property
    def rounds_since_best(self) -> int:
        """How long the loss has not fallen."""
        return self.last.n_rounds - self.best.n_rounds

    def _measure(self, raw: Floats, ensemble: Ensemble) -> float:
        raw = self.labels.with_offsets(raw)
        if self.metric is None:
            return self.loss.mean_value(self.labels, raw)
        prediction = inverse_link(ensemble.link, raw).copy()
        if raw.shape[1] == 1:
            prediction = prediction[:, 0]
        value = self.metric(self.labels.y.copy(), prediction)
        if np.ndim(value) or np.isnan(value):
            raise ValueError(f"eval_metric must return one number; got {value!r}.")
        return float(value)
