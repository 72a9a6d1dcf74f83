"""A search's trial: one candidate on one fold, scored round by round on the fold's held-out rows.

Those rows are part of the search's training rows. They choose the number of rounds, so the
cross-validated score is a little optimistic; only rows that the search never saw give a fair one.
"""

import time

from boostbench.trials import Kind, Outcome, Trial
from boostbench.trials.fit import Fit
from boostbench.trials.metrics import score
from boostbench.trials.rounds import thinned_rounds

SEARCH = Kind("search", f"{__name__}:score_fold", sources=("boostbench.trials",))

_warmed_up: set[tuple[str, str, bool]] = set()  # in this worker


def score_fold(trial: Trial) -> Outcome:
    """With `patience`, the curve ends soon after its best; without, it is the last round alone."""
    task, metric = trial.dataset.task, trial.options["metric"]
    # Imports and compiling are no part of a search's budget.
    if (code_path := (trial.library, task, bool(trial.dataset.categorical))) not in _warmed_up:
        Fit(trial, trial.split).warm_up()
        _warmed_up.add(code_path)

    started = time.perf_counter()
    fit = Fit(trial, trial.split)
    fit.run(trial.patience)
    if trial.patience:
        rounds = thinned_rounds(fit.n_rounds)
        scores = fit.curve(fit.test, rounds, [metric])[metric]
    else:
        rounds = [fit.n_rounds]
        scores = [score(task, fit.test.y, fit.predictions, fit.test.weights, [metric])[metric]]
    details = {
        "rounds": rounds,
        "scores": scores,
        "decided_by_rounds": fit.adapter.decided_by_rounds(fit.model) if trial.patience else {},
        "seconds": time.perf_counter() - started,
    }
    return Outcome(n_rounds=fit.n_rounds, requested_params=fit.params, details=details)
