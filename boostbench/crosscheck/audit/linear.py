"""The linear booster, replayed: a round is one sweep of coordinate descent on the elastic net."""

import numpy as np

from boostbench.crosscheck.audit.result import Checker
from boostbench.crosscheck.audit.rules import AuditParams, divide
from boostbench.crosscheck.audit.targets import Targets, first_scores
from reference_impl.arrays import Floats
from reference_impl.model import Ensemble

LEAST_CURVATURE = 1e-5  # a coefficient with less stays where it is


def check_linear(targets: Targets, X: Floats, ensemble: Ensemble, checker: Checker) -> None:
    """Check every round that the model keeps. A library may keep the last one alone."""
    rules = targets.rules
    n_rounds = max(rules.given.n_estimators, 1) if ensemble.n_rounds == 1 else ensemble.n_rounds
    kept = dict(enumerate(ensemble.coefficients, start=n_rounds - ensemble.n_rounds))
    dtype = rules.convention.score_dtype
    X = np.nan_to_num(X).astype(dtype)
    coefficients = np.zeros((X.shape[1] + 1, len(ensemble.base_score)), dtype)
    for index in range(n_rounds):
        raw = first_scores(rules, ensemble.base_score, len(X)) + coefficients[-1]
        for values, coefficient in zip(X.T, coefficients[:-1], strict=True):
            raw += values[:, None] * coefficient
        coefficients, scale = _sweep(rules, targets, X, raw, coefficients)
        if index in kept:
            with checker.in_tree(index, ("Round", "coefficient")):
                places = np.arange(len(coefficients))
                checker.leaves(places, coefficients, kept[index], scale)
            coefficients = kept[index].astype(dtype)


def _sweep(
    rules: AuditParams, targets: Targets, X: Floats, raw: Floats, before: Floats
) -> tuple[Floats, Floats]:
    """The next coefficients, and how far each would have moved were no gradients to cancel."""
    gradients, hessians = (each.astype(X.dtype) for each in targets.derivatives(raw))
    total_weight = targets.weights.sum()
    after, scale = before.copy(), np.zeros(before.shape)
    for place in (-1, *range(X.shape[1])):
        values = np.ones((len(X), 1), X.dtype) if place < 0 else X[:, [place]]
        l1, l2 = (0.0, 0.0) if place < 0 else (rules.l1 * total_weight, rules.l2 * total_weight)
        curvature = (hessians * values * values).sum(axis=0, dtype=np.float64)
        slope = (gradients * values).sum(axis=0, dtype=np.float64)
        current = before[place].astype(np.float64)
        unpenalised = curvature * current - slope
        best = divide(
            np.sign(unpenalised) * np.maximum(np.abs(unpenalised) - l1, 0), curvature + l2
        )
        step = np.where(curvature < LEAST_CURVATURE, 0, rules.rate * (best - current))
        after[place] += step.astype(X.dtype)
        gradients += hessians * values * step.astype(X.dtype)
        scale[place] = divide(rules.rate * np.abs(gradients * values).sum(axis=0), curvature + l2)
    return after, scale
