"""The labels and weights of the training rows, and the gradients and hessians that they give."""

from dataclasses import dataclass, replace

import numpy as np

from boostbench.crosscheck.audit.rules import AuditParams
from reference_impl.arrays import Floats, Integers
from reference_impl.losses import Loss


@dataclass(frozen=True, kw_only=True)
class Targets:
    """Labels and weights, in the precision that the library reads them in."""

    rules: AuditParams
    loss: Loss
    y: Floats
    weights: Floats  # with scale_pos_weight in them
    is_weighted: bool

    @property
    def given_weights(self) -> Floats | None:
        """The weights, or None where there are none: some quantiles then follow another rule."""
        return self.weights if self.is_weighted else None

    def of(self, rows: Integers | slice) -> "Targets":
        """The targets of some rows."""
        return replace(self, y=self.y[rows], weights=self.weights[rows])

    def derivatives(self, raw: Floats) -> tuple[Floats, Floats]:
        """Weighted gradients and hessians, rounded as the library rounds them."""
        convention = self.rules.convention
        weights = self.weights.astype(raw.dtype)[:, None]

        def weighted(derivatives: Floats) -> Floats:
            if self.is_weighted and not convention.rounds_after_weighting:
                return derivatives.astype(convention.derivative_dtype) * weights
            return (derivatives.astype(raw.dtype) * weights).astype(convention.derivative_dtype)

        gradients, hessians = self.loss.derivatives(self.y.astype(raw.dtype), raw)
        return weighted(gradients), weighted(hessians)

    def mean_loss(self, raw: Floats) -> float:
        """The weighted mean of the rows' losses."""
        return float(np.average(self.loss.value(self.y, raw), weights=self.weights))


def targets_of(
    rules: AuditParams, y: Floats, sample_weight: Floats | None, scaled: bool
) -> Targets:
    """The targets of a fit. `scaled` multiplies the positive class by scale_pos_weight."""
    dtype = rules.convention.label_dtype
    weights = np.ones(len(y)) if sample_weight is None else sample_weight.astype(dtype)
    factor = rules.rounded(rules.given.scale_pos_weight) if scaled else 1.0
    return Targets(
        rules=rules,
        loss=rules.loss,
        y=y.astype(dtype).astype(np.float64),
        weights=weights * np.where(y == 1, factor, 1.0),
        is_weighted=sample_weight is not None or factor != 1,
    )


def start_of(rules: AuditParams, y: Floats, sample_weight: Floats | None) -> Floats:
    """The base scores: the given ones, or the best constant."""
    if rules.given.start_score is not None:
        return np.full(rules.loss.n_outputs, rules.given.start_score, dtype=np.float64)
    targets = targets_of(rules, y, sample_weight, rules.convention.start_uses_class_weight)
    is_scaled = rules.given.scale_pos_weight != 1
    if is_scaled and rules.convention.class_weighted_start == "newton_step":
        gradients, hessians = targets.derivatives(np.zeros((len(y), 1)))
        return -gradients.sum(axis=0, dtype=np.float64) / hessians.sum(dtype=np.float64)
    return rules.loss.base_score(targets.y, targets.given_weights)
