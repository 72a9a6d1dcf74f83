"""tune: search one library's parameters, then score the best on rows that the search never saw."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, replace
from numbers import Integral
from typing import Any

from boostbench import data as tables
from boostbench.errors import InputError, check_type
from boostbench.libraries import (
    CONSTANT,
    Entrant,
    UnsupportedError,
    choose_entrants,
    choose_libraries,
    get_adapter,
)
from boostbench.tasks import METRICS
from boostbench.trials import Runner, Trial
from boostbench.trials.forecast import Search
from boostbench.tuning.held_out import HeldOut, score_held_out
from boostbench.tuning.importance import importances
from boostbench.tuning.losses import for_search, loss_of, losses_in
from boostbench.tuning.methods import most_candidates
from boostbench.tuning.no_effect import dimensions_without_effect, settings_without_effect
from boostbench.tuning.plan import DEFAULT_CANDIDATES, Genetics, Plan
from boostbench.tuning.search import AutomaticRate, SearchResult, fold_trial, run_search
from boostbench.tuning.space import Space, in_target_units, space_for
from boostbench.workflows.running import RunOptions, replay_command

_OUTER_FOLDS = 5  # the last of them is held out
_CLOSING_FITS = 3  # the best candidate, the defaults and a constant, on the held-out rows


def tune(
    data: tables.Source,
    target: str | None,
    library: str | None,
    plan: Plan,
    *,
    entrants: Mapping[str, str] | None = None,
    metric: str | None = None,
    folds: int = 3,
    settings: Mapping[str, Any] | None = None,
    vary: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `boostbench tune --json` prints. `options` are of RunOptions or TableOptions."""
    check_type("library", library, str | None, "a library's name")
    check_type("plan", plan, Plan, "a Plan")
    check_type("metric", metric, str | None, "a metric's name")
    check_type("folds", folds, Integral, "a whole number")
    of_run = {each.name for each in fields(RunOptions)}
    run = RunOptions(**{name: options[name] for name in options.keys() & of_run})
    table: Any = {name: value for name, value in options.items() if name not in of_run}
    for name, parameters in (("settings", settings), ("vary", vary)):
        check_type(name, parameters, Mapping | None, "a mapping from parameters' names")
        for key in parameters or ():
            check_type(f"a key of {name}", key, str, "a parameter's name")
    entrant, version = _installed(library, entrants or {})
    library = entrant.library
    threads, seed = run.n_threads, run.seed
    if folds < 2:
        raise InputError(f"--folds must be 2 or more, not {folds}")
    dataset = tables.load_dataset(data, target, **table)
    space = space_for(library, settings, vary, has_categoricals=bool(dataset.categorical))
    losses = losses_in(library, dataset.task, space)
    dataset, metric = for_search(library, dataset, losses, metric)
    dataset = dataset.scored_by(metric).naming_positive(metric)
    if not any(loss.params for loss in losses):
        try:
            get_adapter(library).loss_params(dataset.task)
        except UnsupportedError as error:
            raise InputError(f"cannot tune {entrant.name}: {error}") from error
    given = {get_adapter(library).usual_name(k): v for k, v in (settings or {}).items()}
    split = tables.plan_splits(dataset, _OUTER_FOLDS, seed)[-1]
    if dataset.task.objective or any(each.task and each.task.has_target_unit for each in losses):
        space = in_target_units(space, library, dataset, split)
    data_warnings = tables.check_dataset(dataset, [split])
    inner = tables.inner_folds(dataset, split, folds, seed)
    trial = Trial.of(entrant, dataset, split, threads=threads, seed=seed)

    held_out, loss_params, has_learnt, warnings = HeldOut(), {}, True, []
    with run.runner() as runner:
        like = fold_trial(replace(trial, split=inner[0]), space, space.start, metric)
        candidates = most_candidates(space, plan) or (None if plan.budget else DEFAULT_CANDIDATES)
        fits = candidates and candidates * len(inner) + _CLOSING_FITS
        runner.expect([], [Search(like, fits, plan.budget)])
        with_rate = AutomaticRate(runner, trial).restored
        search = run_search(runner, trial, inner, space, plan, metric, completed=with_rate)
        if best := search.best:
            tuned = replace(trial, native=best.model_params)
            # Under another loss, the defaults would lose for being asked another question.
            loss_params = loss_of(library, dataset.task, best.model_params).params
            default = replace(trial, native=with_rate(given | loss_params))
            held_out = score_held_out(runner, tuned, default, metric)
            if not (has_learnt := _may_beat_constant(runner, tuned, metric)):
                warnings.append(
                    "On the held-out rows, the tuned model does not clearly beat a constant, so "
                    "the candidates may differ by chance alone."
                )
            warnings += settings_without_effect(runner, [tuned], given)
            warnings += dimensions_without_effect(runner, tuned, space) if vary else []

    genetics = asdict(plan.genetics) if plan.method == "genetic" else {}
    arguments = {
        "target": dataset.target,
        **table,
        "library": entrant.name,
        "entrants": entrants or None,
        "search": plan.method,
        "trials": plan.candidates,
        "budget": plan.budget,
        "stop_after": plan.stop_after,
        **genetics,
        "metric": metric,
        "folds": folds,
        "threads": threads,
        "seed": seed,
        "settings": settings,
    }
    summary = {
        "library": entrant.name,
        "version": version,
        "search": plan.method,
        "metric": metric,
        "higher_is_better": METRICS[metric].higher_is_better,
        "best_params": best and best.model_params,
        "loss_params": loss_params,
        "best_candidate": best and best.number,
        "cv_score": best and best.score,
        **asdict(held_out),
        "ending": search.ending,
        "search_seconds": search.seconds if search.times_alike else None,
        "candidates": [_describe(search, index) for index in range(len(search.candidates))],
        "importances": [
            asdict(each) for each in importances(search.candidates, has_learnt=has_learnt)
        ],
        "space": [
            asdict(each) | {"is_logarithmic": each.is_logarithmic} for each in space.dimensions
        ],
        "dataset": dataset.describe(),
        "findings": [asdict(each) for each in data_warnings],
        "search_rows": len(split.train),
        "test_rows": len(split.test),
        "folds": len(inner),
        "warnings": [*warnings, *_warnings(search, space, plan)],
        **run.closing(
            " ".join([replay_command("tune", data, arguments), *_vary_flags(vary or {})]), runner
        ),
    }
    return run.publish("tune", summary, runner.table)


def make_plan(method: str, genetics: Mapping[str, Any], **limits: Any) -> Plan:
    """From the command's flags, where None was not given."""
    given = {name: value for name, value in genetics.items() if value is not None}
    check_type("search", method, str, "a name")
    plan = Plan(method.lower(), **limits, genetics=Genetics(**given))
    if given and plan.method != "genetic":
        raise InputError(f"--{next(iter(given))} belongs to --search genetic")
    return plan


def _installed(name: str | None, entered: Mapping[str, Any]) -> tuple[Entrant, str]:
    """The entrant to tune, and its version."""
    if name is None and len(entered) != 1:
        raise InputError("name the library to tune with --library, or enter one with --enter")
    if (name := name or next(iter(entered))) in entered:
        (entrant,) = choose_entrants([], {name: entered[name]}, {})
    else:
        (entrant,) = choose_entrants(choose_libraries([name]), {}, {})
    if entrant.failure or entrant.is_estimator:
        why = (
            entrant.failure or "it is an estimator; enter an Adapter, or a GridSearchCV in compare"
        )
        raise InputError(f"cannot tune {name}: {why}")
    try:
        return entrant, entrant.release.identity if entrant.release else get_adapter(
            entrant.library
        ).version()
    except UnsupportedError as error:
        raise InputError(f"cannot tune {name}: {error}") from error


def _may_beat_constant(runner: Runner, tuned: Trial, metric: str) -> bool:
    """It clearly does, or the held-out rows give no interval to judge by."""
    constant = replace(tuned, library=CONSTANT, entrant="", native={}, release=None)
    lead = score_held_out(runner, tuned, constant, metric)
    runner.trials_reused -= 1  # the tuned model's record was only read again
    return lead.is_better is not False


def _describe(search: SearchResult, index: int) -> dict[str, Any]:
    described = asdict(search.candidates[index])
    del described["model_params"]
    return described if search.times_alike else described | {"seconds": None}


def _vary_flags(vary: Mapping[str, Any]) -> Iterator[str]:
    for name, values in vary.items():
        joiner = ".." if isinstance(values, tuple) else ","
        yield shlex.join(["--vary", f"{name}={joiner.join(map(str, values))}"])


def _warnings(search: SearchResult, space: Space, plan: Plan) -> Iterator[str]:
    if (best := search.best) is None:
        return
    if space.max_rounds and best.rounds == space.max_rounds:
        yield (
            f"The best candidate was still improving at {best.rounds:,} rounds, the most that a "
            "search counts. A higher learning rate, or more rounds through --set, may do better."
        )
    if plan.budget and search.seconds > plan.budget:
        yield "The first candidate alone took longer than --budget, so nothing was searched."
    whole = most_candidates(space, Plan(plan.method)) or 0
    if plan.method in ("grid", "staged") and search.ending != "complete":
        yield (
            f"The {plan.method} search was cut short, after {len(search.candidates)} of its "
            f"{whole:,} candidates."
        )
    if not search.times_alike:
        yield "The fits ran on shared or differing machines, so their times are not added up."
