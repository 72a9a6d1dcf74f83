"""The linear booster: each round is one sweep of coordinate descent on the elastic net.

A coefficient takes a shrunk Newton step, as in Friedman, Hastie & Tibshirani (2010), and the
gradients follow it to first order before the next one moves.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from reference_impl.arrays import Floats, Matrix
from reference_impl.binning.columns import Column
from reference_impl.booster import first_scores
from reference_impl.derivatives import weighted_derivatives
from reference_impl.model import Ensemble, FeatureView
from reference_impl.settings import Settings
from reference_impl.training_set import Labels

LEAST_CURVATURE = 1e-5  # a coefficient with less stays where it is


class LinearBooster:
    """The state of one fit. A round's proposal is all the coefficients, with the intercept last."""

    is_finished = False
    oob_improvement: Sequence[float] = ()

    def __init__(
        self,
        settings: Settings,
        X: Matrix,
        labels: Labels,
        categorical: Sequence[int],
        earlier: Ensemble | None = None,
    ) -> None:
        if categorical:
            raise ValueError("booster='linear' takes no categorical_features; one-hot encode them.")
        convention, self.settings = settings.convention, settings
        self.dtype, labels = convention.score_dtype, labels.rounded(convention.label_dtype)
        self.start = first_scores(settings, labels) if earlier is None else earlier.base_score
        self.labels = labels.scaled(settings.rounded(settings.given.scale_pos_weight))
        self.total_weight = float(self.labels.all_weights.sum())
        self.view = FeatureView(n_features=X.shape[1], dtype=convention.feature_dtype)
        X = self.view.apply(X)
        if np.isinf(X.data if sparse.issparse(X) else X).any():
            raise ValueError("booster='linear' cannot fit an infinite value of X.")
        columns = [Column.of(X, at) for at in range(X.shape[1])]
        self.terms = [
            (slice(None) if each.rows is None else each.rows, self._known(each.values))
            for each in columns
        ]
        self.rounds = list(earlier.coefficients) if earlier else []

    def propose(self) -> Floats:
        """Sweep once over the intercept and then the features."""
        settings, n_rows = self.settings, len(self.labels.y)
        shape = (len(self.terms) + 1, len(self.start))
        coefficients = (self.rounds[-1] if self.rounds else np.zeros(shape)).astype(self.dtype)
        raw = np.tile(coefficients[-1] + self.start.astype(self.dtype), (n_rows, 1))
        for (rows, values), coefficient in zip(self.terms, coefficients, strict=False):
            raw[rows] += values * coefficient
        loss = settings.loss.for_round(self.labels.y, raw, self.labels.weights)
        gradients, hessians = (
            d.astype(self.dtype) for d in weighted_derivatives(loss, self.labels, raw)
        )
        intercept = (slice(None), np.ones((n_rows, 1), self.dtype))
        for at, (rows, values) in enumerate([intercept, *self.terms], start=-1):
            slope = (gradients[rows] * values).sum(axis=0, dtype=np.float64)
            curvature = (hessians[rows] * values * values).sum(axis=0, dtype=np.float64)
            step = self._step(coefficients[at], slope, curvature, at >= 0).astype(self.dtype)
            coefficients[at] += step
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
            base_score=self.start,
            coefficients=tuple(self.rounds),
            link=self.settings.loss.link,
            score_dtype=self.dtype,
        )

    def _known(self, values: Floats) -> Floats:
        """A missing value adds nothing."""
        return np.where(np.isnan(values), 0, values).astype(self.dtype)[:, None]

    def _step(
        self, current: Floats, slope: Floats, curvature: Floats, is_penalised: bool
    ) -> Floats:
        """The penalties are on the mean loss, so they are scaled by the rows' total weight."""
        settings, scale = self.settings, self.total_weight * is_penalised
        l1, l2 = (
            settings.rounded(p) * scale
            for p in (settings.given.reg_alpha, settings.given.reg_lambda)
        )
        pull = curvature * current - slope
        best = (
            np.sign(pull)
            * np.maximum(np.abs(pull) - l1, 0)
            / np.maximum(curvature + l2, LEAST_CURVATURE)
        )
        return np.where(curvature < LEAST_CURVATURE, 0.0, settings.rate * (best - current))
