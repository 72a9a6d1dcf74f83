"""The linear booster: each round is one sweep of coordinate descent on the elastic net.

A coefficient takes a shrunk Newton step, as in Friedman, Hastie & Tibshirani (2010), and the
gradients follow it to first order before the next one moves.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from reference_impl.arrays import Floats
from reference_impl.binning import Column, TrainingSet
from reference_impl.boosting import base_score_of
from reference_impl.leaf_values import soft_threshold
from reference_impl.losses import weighted_derivatives
from reference_impl.model import Ensemble, FeatureView
from reference_impl.parameters import Settings

MIN_SUM_HESSIANS = 1e-5  # a coefficient with less stays where it is


class LinearBooster:
    """The state of one fit. A round's proposal is all the coefficients, with the intercept last."""

    is_finished = False
    oob_improvement: Sequence[float] = ()

    def __init__(self, settings: Settings, data: TrainingSet) -> None:
        if data.categorical:
            raise ValueError("booster='linear' takes no categorical_features; one-hot encode them.")
        convention, self.settings = settings.convention, settings
        X, earlier = data.X, data.earlier
        self.dtype, labels = convention.score_dtype, data.labels.rounded(convention.label_dtype)
        self.base_score = earlier.base_score if earlier else base_score_of(settings, labels)
        self.labels = labels.scaled(settings.scale_pos_weight)
        self.loss = settings.loss.on(self.labels)
        self.total_weight = float(self.labels.all_weights.sum())
        self.view = FeatureView(n_features=X.shape[1], dtype=convention.feature_dtype)
        X = self.view.apply(X)
        if np.isinf(X.data if sparse.issparse(X) else X).any():
            raise ValueError("booster='linear' cannot fit an infinite value of X.")
        columns = [Column.of(X, feature) for feature in range(X.shape[1])]
        self.terms = [
            (slice(None) if each.rows is None else each.rows, self._known(each.values))
            for each in columns
        ]
        self.rounds = list(earlier.coefficients) if earlier else []

    def propose(self) -> Floats:
        """Sweep once over the intercept and then the features."""
        n_rows = len(self.labels.y)
        shape = (len(self.terms) + 1, len(self.base_score))
        coefficients = (self.rounds[-1] if self.rounds else np.zeros(shape)).astype(self.dtype)
        raw = np.tile(coefficients[-1] + self.base_score.astype(self.dtype), (n_rows, 1))
        raw = self.labels.with_offsets(raw)
        for (rows, values), coefficient in zip(self.terms, coefficients, strict=False):
            raw[rows] += values * coefficient
        loss = self.loss.for_round(self.labels.y, raw, self.labels.weights)
        gradients, hessians = weighted_derivatives(loss, self.labels, raw)
        gradients, hessians = gradients.astype(self.dtype), hessians.astype(self.dtype)
        intercept = (slice(None), np.ones((n_rows, 1), self.dtype))
        for feature, (rows, values) in enumerate([intercept, *self.terms], start=-1):
            sum_gradients = (gradients[rows] * values).sum(axis=0, dtype=np.float64)
            sum_hessians = (hessians[rows] * values * values).sum(axis=0, dtype=np.float64)
            step = self._step(coefficients[feature], sum_gradients, sum_hessians, feature >= 0)
            step = step.astype(self.dtype)
            coefficients[feature] += step
            gradients[rows] += hessians[rows] * values * step
        if not np.isfinite(coefficients).all():
            raise ValueError("booster='linear' diverged; lower learning_rate, or scale X.")
        return coefficients.astype(np.float64)

    def accept(self, coefficients: Floats) -> None:
        """Add a round to the model."""
        self.rounds.append(coefficients)

    def ensemble(self) -> Ensemble:
        """The model so far."""
        return Ensemble(
            view=self.view,
            base_score=self.base_score,
            coefficients=tuple(self.rounds),
            link=self.settings.loss.link,
            score_dtype=self.dtype,
        )

    def _known(self, values: Floats) -> Floats:
        """A missing value adds nothing."""
        return np.where(np.isnan(values), 0, values).astype(self.dtype)[:, None]

    def _step(
        self, current: Floats, sum_gradients: Floats, sum_hessians: Floats, is_penalised: bool
    ) -> Floats:
        """The penalties are on the mean loss, so they are scaled by the rows' total weight."""
        settings, scale = self.settings, self.total_weight * is_penalised
        l1 = settings.rounded(settings.params.reg_alpha) * scale
        l2 = settings.rounded(settings.params.reg_lambda) * scale
        numerator = soft_threshold(sum_hessians * current - sum_gradients, l1)
        best = numerator / np.maximum(sum_hessians + l2, MIN_SUM_HESSIANS)
        step = settings.learning_rate * (best - current)
        return np.where(sum_hessians < MIN_SUM_HESSIANS, 0.0, step)
