"""The one way to fit a model and score it, with whatever measurements its trial asks for."""

import time
from contextlib import nullcontext
from typing import Any

import numpy as np

from boostbench.tasks import METRICS, Task
from boostbench.trials.details import batch_seconds, collect, tree_counts
from boostbench.trials.fit import Fit
from boostbench.trials.meters import (
    LoadMeter,
    Reading,
    children_cpu_seconds,
    is_disturbed,
    peak_gpu_memory,
    peak_memory,
)
from boostbench.trials.record import Outcome
from boostbench.trials.rounds import best_round, decided_by_rounds, thinned_rounds, validation_split
from boostbench.trials.trial import Trial

_LONGER = 4
_warmed_up: set[tuple[str, Task, bool, bool]] = set()  # in this worker


def evaluate(trial: Trial) -> Outcome:
    # Imports and compiling are no part of a search's budget, nor of a fit's CPU time.
    code_path = (trial.library, trial.dataset.task, bool(trial.dataset.categorical), trial.uses_gpu)
    counts_cpu = "cpu_seconds" in trial.collect
    if (trial.search_metric or counts_cpu) and code_path not in _warmed_up:
        Fit(trial, trial.split).warm_up()
        _warmed_up.add(code_path)

    started, fit = time.perf_counter(), Fit(trial, trial.split)
    adapter, early_stopping_fit = fit.adapter, None
    details: dict[str, Any] = {}
    if trial.patience and not trial.search_metric:
        # The rounds are found on part of the training rows; the model is then fitted on them all.
        early_stopping_fit = Fit(trial, validation_split(trial.dataset, trial.split, trial.seed))
    # A model whose rounds cannot be cut may take as long on a few rows as on all.
    if trial.is_measured and (adapter.rounds_parameter or code_path not in _warmed_up):
        fit.warm_up()
        _warmed_up.add(code_path)

    meter = peak_memory(children=adapter.fits_in_child_process)
    with (
        adapter.compilations() as compiled,
        peak_gpu_memory() if trial.metered and trial.uses_gpu else nullcontext(Reading()) as on_gpu,
        meter if trial.metered else nullcontext(Reading()) as memory,
    ):
        load, in_children = LoadMeter(), counts_cpu and children_cpu_seconds()
        if early_stopping_fit:
            fit.params = fit.with_rounds(_stop_early(early_stopping_fit))
            fit.params |= decided_by_rounds(adapter, adapter.read_back(early_stopping_fit.model))
            del early_stopping_fit.model
        if trial.search_metric:
            details["search_curve"] = _fit_past_best(fit, trial.search_metric)
        else:
            fit.run()

    seconds, fits = time.perf_counter() - started, list(filter(None, [fit, early_stopping_fit]))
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
    if counts_cpu:  # an estimator may fit in processes of its own, as joblib's do
        in_children = max(children_cpu_seconds() - in_children, 0)
        times["fit_cpu_seconds"] = sum(each.cpu_seconds for each in fits) + in_children
    details |= collect(fit)
    if compiled and trial.is_measured:
        details["compiled"] = True
    return Outcome(
        **times,
        **(tree_counts(fit) if trial.is_measured or "trees" in trial.collect else {}),
        metrics=fit.scores(),
        seconds=seconds if trial.search_metric else None,
        fit_memory_mib=memory.mib,
        fit_gpu_memory_mib=on_gpu.mib,
        model_bytes=None if trial.search_metric else len(adapter.serialize(fit.model)),
        model_format=adapter.model_format,
        n_rounds=fit.n_rounds,
        requested_params=fit.params,
        effective_params=adapter.read_back(fit.model),
        unmatched=fit.unmatched,
        details=details,
        predictions=np.asarray(fit.predictions) if "predictions" in trial.collect else None,
    )


def _stop_early(fit: Fit) -> int:
    patience, loss = fit.trial.patience, fit.trial.dataset.task.loss
    fit.run(patience)
    scores = fit.curve(fit.known_test, range(1, fit.n_rounds + 1), [loss])[loss]
    sign = -1 if METRICS[loss].higher_is_better else 1
    return best_round([sign * score for score in scores], patience)


def _fit_past_best(fit: Fit, metric: str) -> dict[str, Any]:
    """With `patience`, a curve that goes on so far past its best; without, the last round alone.

    A library ends a fit by its log loss or squared error. Under another loss those can be at their
    best long before `metric` is, so a fit that ended too soon is made again, longer.
    """
    adapter, patience = fit.adapter, fit.trial.patience
    if not patience:
        fit.run()
        return {"rounds": [fit.n_rounds], "scores": [fit.scores([metric])[metric]]}
    has_other_loss = fit.params.keys() & {adapter.loss_parameter, *adapter.class_weight_parameters}
    sign = -1 if METRICS[metric].higher_is_better else 1
    wait = patience
    while True:
        fit.run(wait)
        rounds = thinned_rounds(fit.n_rounds)
        scores = fit.curve(fit.test, rounds, [metric])[metric]
        best = rounds[np.argmin(sign * np.array(scores))]
        was_stopped = wait <= fit.n_rounds < fit.params[adapter.rounds_parameter]
        if not (has_other_loss and was_stopped and best + patience > fit.n_rounds):
            return {"rounds": rounds, "scores": scores}
        wait *= _LONGER
