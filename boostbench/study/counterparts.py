"""The reference's parameters for a model that a study states in another library's words."""

from dataclasses import replace
from typing import Any

from boostbench.data import Split
from boostbench.trials import Trial
from boostbench.trials.checking import fit_for_audit
from boostbench.trials.fit import Fit


def reference_parameters(trial: Trial, split: Split) -> dict[str, Any]:
    """A library tells the parameters in force only after a fit, so it fits one round first."""
    library, _ = trial.options["like"]
    fit = Fit(replace(trial, library=library), split)
    adapter, train, params = fit.adapter, fit.train, fit.params
    if (known := adapter.reference_params(params, train)) is not None:
        return known
    counted = adapter.rounds_parameter
    probe = {counted: 1} if counted in params and not adapter.decided_by_rounds else {}
    audited = fit_for_audit(fit, **probe)
    # What cannot be replayed draw for draw is still the same algorithm.
    imported = replace(audited.imported, unsupported=()).given(
        audited.X, audited.y, audited.weights
    )
    own = imported.estimator.get_params() | ({"n_estimators": params[counted]} if probe else {})
    is_r2 = type(imported.estimator).__name__ == "AdaBoostRegressor"
    return {name: own[name] for name in own.keys() - {"n_jobs"}} | (
        {"algorithm": "R2"} if is_r2 else {}
    )
