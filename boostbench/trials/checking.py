"""The trials of the cross-check: fit a library's model, and hold it against the reference."""

import time
from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, replace
from itertools import combinations
from typing import Any

from boostbench.crosscheck.audit import AuditResult, audit_model
from boostbench.crosscheck.audit.rules import epsilon_of
from boostbench.crosscheck.audited_model import (
    IMPORTANCE_TOLERANCE,
    AuditedModel,
    importance_errors,
)
from boostbench.crosscheck.cases import DEPARTURES, KnownDeparture
from boostbench.crosscheck.divergence import outline
from boostbench.crosscheck.free_run import FreeRunResult, free_run
from boostbench.libraries import REFERENCE, get_adapter
from boostbench.trials.fit import Fit
from boostbench.trials.record import Outcome
from boostbench.trials.trial import Kind, Trial
from reference_impl.conventions import CONVENTIONS

# `details` has "audit": the fields of an AuditResult, and "known_finding": the name of the finding
# that is proven to cause its failure, or None.
AUDIT = Kind("audit", f"{__name__}:audit_trial")
# Its options are "importances", and "seeds" for a model that the reference draws otherwise.
CROSSCHECK = Kind("crosscheck", f"{__name__}:crosscheck_trial")


def fit_for_audit(fit: Fit, **changes: Any) -> AuditedModel:
    """Fit, with these parameters changed, and import the model."""
    fit = copy(fit)
    fit.params = fit.params | changes
    fit.run()
    return AuditedModel.of(fit.trial.library, fit.model, fit.train_features, fit.train)


def audit_trial(trial: Trial) -> Outcome:
    audited = fit_for_audit(fit := Fit(trial, trial.split))
    result = audit_model(audited.imported, audited.X, audited.y, audited.weights)
    causes: Sequence[KnownDeparture] = ()
    if result.status == "fail" and not trial.options.get("is_finding"):
        causes = _proven_causes(fit, audited)
        notes = "".join(f" This is a known finding: {finding.title}." for finding in causes)
        result = replace(result, reason=result.reason + notes)
    audit = asdict(result) | {"known_finding": causes[0].name if causes else None}
    return Outcome(requested_params=fit.params, details={"audit": audit})


def _proven_causes(fit: Fit, audited: AuditedModel) -> Sequence[KnownDeparture]:
    """The fewest findings that account for a failed audit: without their departures, it passes."""
    suspects = [finding for finding in DEPARTURES if finding.touches(audited.imported)]
    for count in range(1, len(suspects) + 1):
        for causes in combinations(suspects, count):
            control = {k: v for each in causes if not each.details for k, v in each.control.items()}
            details = {k: v for each in causes for k, v in each.details.items()}
            fitted = fit_for_audit(fit, **control) if control else audited
            imported = fitted.imported.with_details(**details)
            if audit_model(imported, fitted.X, fitted.y, fitted.weights).status == "pass":
                return causes
    return ()


def crosscheck_trial(trial: Trial) -> Outcome:
    started = time.process_time()
    audited, test = fit_for_audit(fit := Fit(trial, trial.split)), fit.test
    training = (audited.imported, audited.X, audited.y, audited.weights)

    audit, alone = audit_model(*training), free_run(*training, audited.encode(test))
    import_error = audited.import_error(test)
    errors = importance_errors(audited) if trial.options["importances"] else {}
    if audit.status != "fail":
        audit = _with_other_faults(audit, trial.library, import_error, errors)
    names = [column.name for column in trial.dataset.columns]
    details = {
        "audit": asdict(audit),
        "free_run": _describe(alone, audited, names),
        "import_error": import_error,
        "importance_errors": errors,
        "seeds": _over_seeds(trial, audited) if trial.options["seeds"] else None,
        "cpu_seconds": time.process_time() - started,
    }
    n_trees = len(audited.imported.ensemble.trees)
    return Outcome(n_trees=n_trees, requested_params=fit.params, details=details)


def _with_other_faults(
    audit: AuditResult, library: str, import_error: float, importance_errors: dict[str, float]
) -> AuditResult:
    """An audit proves nothing if the trees that it walked are not the library's."""
    if not import_error <= epsilon_of(CONVENTIONS[library]):
        reason = f"The imported model's predictions differ by {import_error:.2g} of the largest."
        return replace(audit, status="fail", reason=reason, checked=())
    for kind, error in importance_errors.items():
        if not error <= IMPORTANCE_TOLERANCE:
            reason = f"A feature's share of the {kind} importance differs by {error:.2g}."
            return replace(audit, status="fail", reason=reason, checked=())
    return audit


def _describe(alone: FreeRunResult, audited: AuditedModel, names: Sequence[str]) -> dict[str, Any]:
    if (first_divergence := alone.first_divergence) is None:
        return vars(alone)
    encodings = audited.imported.ensemble.view.encodings
    names = [*names, *(f"statistic of {names[each.feature]}" for each in encodings)]
    sides = {
        side: {
            "node": (node := getattr(first_divergence, f"{side}_node")),
            "gain": getattr(first_divergence, f"{side}_gain"),
            "outline": outline(getattr(first_divergence, f"{side}_tree"), node, names),
        }
        for side in ("library", "reference")
    }
    return vars(alone) | {"first_divergence": {"tree": first_divergence.tree, **sides}}


def _over_seeds(trial: Trial, audited: AuditedModel) -> dict[str, Any]:
    """The held-out loss of the library and of the reference, once a seed."""
    task = trial.dataset.task
    losses: dict[str, list[float]] = {"library": [], "reference": []}
    for seed in range(trial.seed, trial.seed + trial.options["seeds"]):
        (fit := Fit(replace(trial, seed=seed), trial.split)).run()
        reference = audited.fit_reference(random_state=seed)
        own = fit.in_users_units(
            get_adapter(REFERENCE).predict(reference, audited.encode(fit.test))
        )
        for side, values in ("library", fit.predictions), ("reference", own):
            losses[side].append(task.score(fit.test.y, values, fit.test.weights)[task.loss])
    return {"metric": task.loss, **losses}
