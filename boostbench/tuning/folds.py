"""A search's trial: one candidate on one fold, scored round by round on the fold's held-out rows.

Those rows are part of the search's training rows. They choose the number of rounds, so the
cross-validated score is a little optimistic; only rows that the search never saw give a fair one.
"""

import time

import numpy as np

from boostbench.libraries import get_adapter
from boostbench.trials import Kind, Outcome, Trial
from boostbench.trials.fit import Fit
from boostbench.trials.metrics import METRICS, score
from boostbench.trials.rounds import thinned_rounds

SEARCH = Kind("search", f"{__name__}:score_fold", sources=("boostbench.trials",))

_LONGER = 4
_CLASS_WEIGHTS = (
    "scale_pos_weight", "is_unbalance", "class_weight", "class_weights", "auto_class_weights",
)  # fmt: skip

_warmed_up: set[tuple[str, str, bool]] = set()  # in this worker


def score_fold(trial: Trial) -> Outcome:
    """With `patience`, the curve ends soon after its best; without, it is the last round alone."""
    task, metric = trial.dataset.task, trial.options["metric"]
    # Imports and compiling are no part of a search's budget.
    if (code_path := (trial.library, task, bool(trial.dataset.categorical))) not in _warmed_up:
        Fit(trial, trial.split).warm_up()
        _warmed_up.add(code_path)

    started = time.perf_counter()
    if trial.patience:
        fit, rounds, scores = _fit_past_best(trial, metric, trial.patience)
    else:
        fit = Fit(trial, trial.split)
        fit.run()
        rounds = [fit.n_rounds]
        scores = [score(task, fit.test.y, fit.predictions, fit.test.weights, [metric])[metric]]
    details = {
        "rounds": rounds,
        "scores": scores,
        "decided_by_rounds": fit.adapter.decided_by_rounds(fit.model) if trial.patience else {},
        "seconds": time.perf_counter() - started,
    }
    # Not `fit.params`: a refit takes them in the user's units.
    return Outcome(n_rounds=fit.n_rounds, requested_params=dict(trial.native), details=details)


def _fit_past_best(trial: Trial, metric: str, patience: int) -> tuple[Fit, list[int], list[float]]:
    """A fit that goes on for `patience` rounds past its best, with its curve.

    A library ends a fit by its log loss or squared error. Under another loss those can be at their
    best long before `metric` is, so a fit that ended too soon is made again, longer.
    """
    has_other_loss = trial.native.keys() & {
        get_adapter(trial.library).loss_parameter,
        *_CLASS_WEIGHTS,
    }
    sign = -1 if METRICS[metric].higher_is_better else 1
    wait = patience
    while True:
        fit = Fit(trial, trial.split)
        fit.run(wait)
        rounds = thinned_rounds(fit.n_rounds)
        scores = fit.curve(fit.test, rounds, [metric])[metric]
        best = rounds[np.argmin(sign * np.array(scores))]
        was_stopped = wait <= fit.n_rounds < fit.params[fit.adapter.rounds_parameter]
        if not (has_other_loss and was_stopped and best + patience > fit.n_rounds):
            return fit, rounds, scores
        wait *= _LONGER
