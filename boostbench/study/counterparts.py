"""The reference's parameters for a model that a study states in another library's words."""

from dataclasses import replace
from typing import Any

from boostbench.crosscheck.subject import Subject
from boostbench.data import Split
from boostbench.libraries import configure, get_adapter
from boostbench.trials import Trial
from boostbench.trials.inputs import matrices


def reference_parameters(trial: Trial, split: Split) -> dict[str, Any]:
    """A library tells the parameters in force only after a fit, so it fits one round first."""
    (library, _), (train, _, _) = trial.options["like"], matrices(trial, split)
    adapter = get_adapter(library)
    params = configure(adapter, train, None, trial.native).params
    if library == "r-gbm":  # which R need not be asked
        from boostbench.libraries.importers.r_gbm import parameters_of

        return parameters_of(params, train.n_classes, train.categorical)
    counted = adapter.rounds_parameter
    probe = {counted: 1} if counted in params and library != "catboost" else {}
    subject = Subject.fit(library, train, params | probe, seed=trial.seed)
    # What cannot be replayed draw for draw is still the same algorithm.
    imported = replace(subject.imported, unsupported=()).given(
        subject.X, subject.y, subject.weights
    )
    own = imported.estimator.get_params() | ({"n_estimators": params[counted]} if probe else {})
    is_r2 = type(imported.estimator).__name__ == "AdaBoostRegressor"
    return {name: own[name] for name in own.keys() - {"n_jobs"}} | (
        {"algorithm": "R2"} if is_r2 else {}
    )
