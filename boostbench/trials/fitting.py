"""The ordinary trial: fit a model on a split's training rows, and score it on its test rows."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from boostbench.trials.details import batch_seconds, collect, tree_counts
from boostbench.trials.fit import Fit
from boostbench.trials.load import LoadMeter, is_disturbed
from boostbench.trials.memory import Reading, peak_memory
from boostbench.trials.metrics import TASK_LOSS, score
from boostbench.trials.record import Outcome
from boostbench.trials.rounds import best_round, validation_split
from boostbench.trials.trial import Trial


def fit_and_score(trial: Trial) -> Outcome:
    fit = Fit(trial, trial.split)
    adapter = fit.adapter
    # The rounds are found on part of the training rows; the model is then fitted on all of them.
    scout = None
    if trial.patience:
        scout = Fit(trial, validation_split(trial.dataset, trial.split, trial.seed))
    if trial.is_measured:
        fit.warm_up()

    meter = peak_memory(children=adapter.fits_in_child_process)
    with (
        adapter.compilations() as compiled,
        meter if trial.metered else nullcontext(Reading()) as memory,
    ):
        load = LoadMeter()
        if scout:
            fit.params = fit.with_rounds(_stop_early(scout))
            fit.params |= adapter.decided_by_rounds(scout.model)
            del scout.model
        fit.run()

    test, fits = fit.test, [fit, scout] if scout else [fit]
    metrics = score(trial.dataset.task, test.y, fit.predictions, test.weights)
    times: dict[str, Any] = {}
    if trial.timed:
        times = {
            "fit_seconds": sum(each.seconds for each in fits),
            "predict_seconds": batch_seconds(fit),
            "busy_cores": (busy_cores := load.busy_cores()),
            "disturbed": is_disturbed(trial.threads, busy_cores),
        }
        if not adapter.fits_in_child_process:
            times["fit_cpu_seconds"] = sum(each.cpu_seconds for each in fits)
    details = collect(fit)
    if compiled and trial.is_measured:
        details["compiled"] = True
    return Outcome(
        **times,
        **(tree_counts(fit) if trial.is_measured or "trees" in trial.collect else {}),
        metrics=metrics,
        fit_memory_mib=memory.mib,
        model_bytes=len(adapter.serialize(fit.model)),
        n_rounds=fit.n_rounds,
        requested_params=fit.params,
        effective_params=adapter.read_back(fit.model),
        unmatched=fit.unmatched,
        details=details,
        predictions=np.asarray(fit.predictions) if "predictions" in trial.collect else None,
    )


def _stop_early(scout: Fit) -> int:
    patience, loss = scout.trial.patience, TASK_LOSS[scout.trial.dataset.task]
    scout.run(patience)
    losses = scout.curve(scout.known_test, range(1, scout.n_rounds + 1), [loss])[loss]
    return best_round(losses, patience)
