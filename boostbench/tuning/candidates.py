"""A Candidate is one set of parameters, and how it did over a search's folds."""

import statistics
from dataclasses import dataclass, field, replace

from boostbench.libraries import get_adapter
from boostbench.tasks import METRICS
from boostbench.trials import ResultTable, Trial
from boostbench.trials.rounds import decided_by_rounds
from boostbench.trials.trial import FIT
from boostbench.tuning.space import Params, Space

PATIENCE = 50


@dataclass(frozen=True, kw_only=True)
class Candidate:
    number: int  # from 1
    stage: str
    params: Params  # those that the search varies
    status: str = "ok"
    reason: str | None = None
    score: float | None = None  # the mean over the folds, at `rounds`
    fold_scores: list[float] = field(default_factory=list)
    rounds: int | None = None
    seconds: float = 0.0
    model_params: Params = field(default_factory=dict)  # all that a refit needs


def fold_trial(template: Trial, space: Space, params: Params, metric: str) -> Trial:
    """`template` gives the data, the fold, the library, the threads and the seed."""
    native = space.fixed | params
    if space.max_rounds:
        native[get_adapter(template.library).rounds_parameter] = space.max_rounds
    patience = PATIENCE if space.max_rounds else None
    return replace(template, native=native, patience=patience, search_metric=metric, kind=FIT)


def judged(candidate: Candidate, records: ResultTable, metric: str) -> Candidate:
    """Its score at the best of the round counts that every fold reached. Ties go to the fewest."""
    if unfinished := records.unfinished:
        return replace(candidate, status=unfinished[0].status, reason=unfinished[0].reason)

    # A fold that holds one class has no AUC, whatever the candidate.
    by_fold = [record.details["search_curve"] for record in records]
    curves = [
        dict(zip(each["rounds"], each["scores"], strict=True))
        for each in by_fold
        if None not in each["scores"]
    ]
    if not curves:
        reason = f"{METRICS[metric].label} is undefined on every fold; choose another --metric"
        return replace(candidate, status="failed", reason=reason)
    params = records[0].trial["native"]  # in the user's units
    if records[0].trial["patience"]:
        choose = max if METRICS[metric].higher_is_better else min
        rounds = choose(
            sorted(set(curves[0]).intersection(*curves)),
            key=lambda count: statistics.mean(curve[count] for curve in curves),
        )
        fold_scores = [curve[rounds] for curve in curves]
        adapter = get_adapter(records[0].trial["library"])
        counted = {adapter.rounds_parameter: rounds, **adapter.all_rounds_params}
        params = decided_by_rounds(adapter, records[0].effective_params) | params | counted
    else:
        rounds, fold_scores = max(map(max, curves)), [curve[max(curve)] for curve in curves]
    return replace(
        candidate,
        score=statistics.mean(fold_scores),
        fold_scores=fold_scores,
        rounds=rounds,
        model_params=params,
    )
