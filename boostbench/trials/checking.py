"""The trials of the cross-check: fit a library's model, and hold it against the reference."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import combinations
from typing import Any

from boostbench.crosscheck import importances
from boostbench.crosscheck.audit import AuditResult, audit_model
from boostbench.crosscheck.audit.rules import epsilon_of
from boostbench.crosscheck.findings import FINDINGS, Finding
from boostbench.crosscheck.free_run import FreeRunResult, free_run
from boostbench.crosscheck.outline import outline
from boostbench.crosscheck.subject import Subject
from boostbench.crosscheck.tables import row_weights
from boostbench.data import Matrix, encode
from boostbench.libraries import configure, get_adapter
from boostbench.trials.fit import Fit
from boostbench.trials.metrics import TASK_LOSS, score
from boostbench.trials.record import Outcome
from boostbench.trials.trial import Kind, Trial
from reference_impl.conventions import CONVENTIONS

_SOURCES = ("boostbench.crosscheck", "boostbench.libraries", "boostbench.trials", "reference_impl")
# `details` has "audit": the fields of an AuditResult, and "known_finding": the name of the finding
# that is proven to cause its failure, or None.
AUDIT = Kind("audit", f"{__name__}:audit_trial", _SOURCES)
# Its options are "weights" and "importances", and "seeds" for a model that cannot be replayed.
CROSSCHECK = Kind("crosscheck", f"{__name__}:crosscheck_trial", _SOURCES)


def audit_trial(trial: Trial) -> Outcome:
    fit = Fit(trial, trial.split)  # for the data and the parameters of a raced fit
    train, params = fit.train, fit.params
    subject = Subject.fit(trial.library, train, params, seed=trial.seed, threads=trial.threads)
    result = audit_model(subject.imported, subject.X, subject.y, subject.weights)
    causes: Sequence[Finding] = ()
    if result.status == "fail" and not trial.options.get("is_finding"):
        causes = _proven_causes(trial, train, params, subject)
        notes = "".join(f" This is a known finding: {finding.title}." for finding in causes)
        result = replace(result, reason=result.reason + notes)
    audit = asdict(result) | {"known_finding": causes[0].name if causes else None}
    return Outcome(requested_params=params, details={"audit": audit})


def _proven_causes(
    trial: Trial, train: Matrix, params: Mapping[str, Any], subject: Subject
) -> Sequence[Finding]:
    """The fewest findings that account for a failed audit: without their departures, it passes."""
    suspects = [finding for finding in FINDINGS if finding.touches(subject.imported)]
    for count in range(1, len(suspects) + 1):
        for causes in combinations(suspects, count):
            control = {k: v for each in causes if not each.details for k, v in each.control.items()}
            details = {k: v for each in causes for k, v in each.details.items()}
            fitted = subject
            if control:
                fitted = Subject.fit(
                    trial.library,
                    train,
                    {**params, **control},
                    seed=trial.seed,
                    threads=trial.threads,
                )
            imported = fitted.imported.with_details(**details)
            if audit_model(imported, fitted.X, fitted.y, fitted.weights).status == "pass":
                return causes
    return ()


def crosscheck_trial(trial: Trial) -> Outcome:
    started = time.process_time()
    train, test = encode(trial.dataset, trial.split)
    if trial.options["weights"]:
        train = replace(train, weights=row_weights(len(train.y)))
    params = configure(get_adapter(trial.library), train, None, trial.native).params
    subject = Subject.fit(trial.library, train, params, seed=trial.seed, threads=trial.threads)
    training = (subject.imported, subject.X, subject.y, subject.weights)

    audit, alone = audit_model(*training), free_run(*training, subject.encode(test))
    import_error = subject.import_error(test)
    errors = importances.importance_errors(subject) if trial.options["importances"] else {}
    if audit.status != "fail":
        audit = _with_other_faults(audit, trial.library, import_error, errors)
    names = [column.name for column in trial.dataset.columns]
    details = {
        "audit": asdict(audit),
        "free_run": _describe(alone, subject, names),
        "import_error": import_error,
        "importance_errors": errors,
        "seeds": _over_seeds(trial, train, test) if audit.status == "unsupported" else None,
        "cpu_seconds": time.process_time() - started,
    }
    n_trees = len(subject.imported.ensemble.trees)
    return Outcome(n_trees=n_trees, requested_params=params, details=details)


def _with_other_faults(
    audit: AuditResult, library: str, import_error: float, importance_errors: dict[str, float]
) -> AuditResult:
    """An audit proves nothing if the trees that it walked are not the library's."""
    if not import_error <= epsilon_of(CONVENTIONS[library]):
        reason = f"The imported model's predictions differ by {import_error:.2g} of the largest."
        return replace(audit, status="fail", reason=reason)
    for kind, error in importance_errors.items():
        if not error <= importances.TOLERANCE:
            reason = f"A feature's share of the {kind} importance differs by {error:.2g}."
            return replace(audit, status="fail", reason=reason)
    return audit


def _describe(alone: FreeRunResult, subject: Subject, names: Sequence[str]) -> dict[str, Any]:
    if (parting := alone.parting) is None:
        return vars(alone)
    encodings = subject.imported.ensemble.view.encodings
    names = [*names, *(f"statistic of {names[each.feature]}" for each in encodings)]
    sides = {
        side: {
            "node": (node := getattr(parting, f"{side}_node")),
            "gain": getattr(parting, f"{side}_gain"),
            "outline": outline(getattr(parting, f"{side}_tree"), node, names),
        }
        for side in ("library", "reference")
    }
    return vars(alone) | {"parting": {"tree": parting.tree, **sides}}


def _over_seeds(trial: Trial, train: Matrix, test: Matrix) -> dict[str, Any]:
    """The held-out loss of the library and of the reference, once a seed."""
    adapter, loss = get_adapter(trial.library), TASK_LOSS[train.task]
    losses: dict[str, list[float]] = {"library": [], "reference": []}
    features = adapter.prepare(train, training=True)
    subject = Subject.fit(trial.library, train, trial.native, seed=trial.seed)
    for seed in range(trial.seed, trial.seed + trial.options["seeds"]):
        model = adapter.fit(features, train, trial.native, threads=trial.threads, seed=seed)
        reference = subject.fit_reference(random_state=seed)
        predictions = {
            "library": adapter.predict(model, adapter.prepare(test, training=False)),
            "reference": get_adapter("reference").predict(reference, subject.encode(test)),
        }
        for side, values in predictions.items():
            losses[side].append(score(train.task, test.y, values, names=[loss])[loss])
    return {"metric": loss, **losses}
