"""The labels and weights of the training rows, and the gradients and hessians that they give."""

from dataclasses import dataclass, replace

import numpy as np

from boostbench.crosscheck.audit.losses import Loss
from boostbench.crosscheck.audit.rules import AuditParams
from reference_impl.arrays import Floats, Integers

_LEAST_CURVATURE = float(np.float32(1e-6))  # that a Newton step to the base score divides by


@dataclass(frozen=True, kw_only=True)
class Targets:
    """Labels and weights, in the precision that the library reads them in."""

    rules: AuditParams
    loss: Loss
    y: Floats
    weights: Floats  # with scale_pos_weight in them
    is_weighted: bool
    queries: Integers | None = None

    @property
    def given_weights(self) -> Floats | None:
        """The weights, or None where there are none: some quantiles then follow another rule."""
        return self.weights if self.is_weighted else None

    def of(self, rows: Integers | slice) -> "Targets":
        """The targets of some rows."""
        queries = None if self.queries is None else self.queries[rows]
        return replace(self, y=self.y[rows], weights=self.weights[rows], queries=queries)

    def derivatives(self, raw: Floats) -> tuple[Floats, Floats]:
        """Weighted gradients and hessians, rounded as the library rounds them."""
        convention = self.rules.convention
        weights = self.weights.astype(raw.dtype)[:, None]

        def weighted(derivatives: Floats) -> Floats:
            if self.is_weighted and not convention.rounds_after_weighting:
                return derivatives.astype(convention.derivative_dtype) * weights
            return (derivatives.astype(raw.dtype) * weights).astype(convention.derivative_dtype)

        y = self.y.astype(raw.dtype)
        if self.queries is None:
            _, gradients, hessians = self.loss.terms(y, raw)
            return weighted(gradients), weighted(hessians)
        gradients, hessians, order = 0 * raw, 0 * raw, np.argsort(self.queries, kind="stable")
        queries = np.split(order, np.flatnonzero(np.diff(self.queries[order])) + 1)
        for rows in queries:
            _, gradients[rows], hessians[rows] = self.loss.terms(y[rows], raw[rows])
        factor = 1.0
        if convention.normalizes_query_weights and self.is_weighted:
            factor = len(queries) / sum(float(self.weights[rows].mean()) for rows in queries)
        return weighted(gradients) * factor, weighted(hessians) * factor

    def mean_loss(self, raw: Floats) -> float:
        """The weighted mean of the rows' losses."""
        return float(np.average(self.loss.terms(self.y, raw).value[:, 0], weights=self.weights))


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
        queries=rules.details.queries,
    )


def start_of(
    rules: AuditParams, y: Floats, sample_weight: Floats | None, claimed: Floats
) -> Floats:
    """The base scores: the given ones, or the best constant. A search sets out from `claimed`."""
    given, convention, loss = rules.given, rules.convention, rules.loss
    if given.start_score is not None:
        return np.full(loss.n_outputs, given.start_score, dtype=np.float64)
    targets = targets_of(rules, y, sample_weight, convention.start_uses_class_weight)
    offsets = None if convention.offset_replaces_start else rules.details.offset
    rule = convention.pseudo_huber_start if loss.name == "pseudo_huber" else "best_constant"
    if given.scale_pos_weight != 1:
        rule = convention.class_weighted_start
    if rule == "newton_step":
        gradients, hessians = targets.derivatives(np.zeros((len(y), 1)))
        curvature = max(hessians.sum(dtype=np.float64), _LEAST_CURVATURE)
        return -gradients.sum(axis=0, dtype=np.float64) / curvature
    return loss.base_score(targets.y, targets.given_weights, offsets, claimed)


def first_scores(rules: AuditParams, start: Floats, n_rows: int) -> Floats:
    """Every row's raw scores before the first round."""
    dtype, offset = rules.convention.score_dtype, rules.details.offset
    scores = np.tile(start.astype(dtype), (n_rows, 1))
    if offset is None:
        return scores
    return offset.astype(dtype) + (0 if rules.convention.offset_replaces_start else scores)
