"""From a claim to its rows: one verdict for each library that can run it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from boostbench.analysis.intervals import Estimate, Range, corrected_estimate
from boostbench.errors import unknown
from boostbench.libraries import REFERENCE
from boostbench.study import rules
from boostbench.study.definition import Change, Claim, Model
from boostbench.study.measures import COSTS, range_of
from boostbench.study.rules import CLOSE
from boostbench.study.runs import NotRunError, Runs, grid_fits, together
from boostbench.trials import Trial
from boostbench.trials.trial import FIT, Detail

_COLLECTED: tuple[Detail, ...] = ("fingerprint", "predictions", "reloaded")

_OF_ONE_LIBRARY = (*COSTS, "runs", "grid_fits")
_AT_ODDS = ("differs", "contradicted")


def repeated(runs: Runs, model: Model, change: Change) -> dict[str, Any]:
    """Identical, close or different, with the largest change in a held-out prediction."""
    plain = runs.trial(model, model.library)
    plain = replace(plain, kind=FIT, options={}, threads=1, collect=_COLLECTED)
    first = runs.record(plain)
    before, predictions = first.details, np.asarray(first.predictions, np.float64)
    first_tree = None
    if change == "reload":
        if "reloaded" not in before:
            raise NotRunError(before["not_collected"]["reloaded"])
        largest = before["reloaded"]["largest_difference"]
    else:
        second = runs.record(_changed(plain, change))
        after = second.details
        largest = float(np.abs(predictions - np.asarray(second.predictions)).max())
        trees = zip_longest(*(each["fingerprint"].get("trees", []) for each in (before, after)))
        first_tree = next((at for at, (one, other) in enumerate(trees) if one != other), None)
    share = largest / (float(np.std(predictions)) or 1)
    state = (
        "different"
        if share > CLOSE
        else "close"
        if largest or first_tree is not None
        else "identical"
    )
    return {
        "measured": share,
        "verdict": "contradicted" if state == "different" else "supported",
        "notes": {"state": state, "first_tree": first_tree},
    }


def _changed(trial: Trial, change: Change) -> Trial:
    dataset, shuffled = trial.dataset, np.random.default_rng(0).permutation
    match change:
        case "threads":
            return replace(trial, threads=2)
        case "row_order":
            return replace(trial, split=replace(trial.split, train=shuffled(trial.split.train)))
        case "column_order":
            X, columns = np.ascontiguousarray(dataset.X[:, ::-1]), dataset.columns[::-1]
            return replace(trial, dataset=replace(dataset, X=X, columns=columns))
        case "float32":
            return replace(trial, dataset=replace(dataset, X=dataset.X.astype(np.float32)))
    return replace(trial, repeat=1)


@dataclass(frozen=True, kw_only=True)
class Row:
    id: str
    library: str
    kind: str  # figure, statement or repeatability
    claim: Mapping[str, Any]  # as the study file states it
    published: float | None = None
    measured: float | None = None
    verdict: str = "not_run"
    interval: Range | None = None
    gap: float | None = None  # measured minus published
    draws: int = 0  # behind the interval
    borrowed: bool = False
    cause: dict[str, Any] | None = None
    reason: str | None = None  # for not_run
    failed: bool = False
    notes: Mapping[str, Any] = field(default_factory=dict)


def rows_of(name: str, claim: Claim, runs: Runs) -> list[Row]:
    models = [runs.study.models[each] for each in (claim.model, claim.minus) if each]
    libraries = [models[0].library]
    is_shared = all(REFERENCE in runs.libraries_of(model)[1:] for model in models)
    if "oob_rounds" in (
        claim.measure,
        claim.minus_measure,
    ):  # which the reference must be asked for
        asked = models[0 if claim.measure == "oob_rounds" else -1].reference
        is_shared &= isinstance(asked, dict) and bool(asked.get("oob_score"))
    if is_shared and claim.measure not in _OF_ONE_LIBRARY and not claim.same_after:
        # Two libraries that the reference stands in for would be the reference against itself.
        libraries += [REFERENCE] * (len({model.library for model in models}) == 1)
    kind = "figure" if claim.published else "repeatability" if claim.same_after else "statement"
    published = rules.Printed.of(claim.published).value if claim.published else None
    stated = claim.model_dump(exclude={"same_after"}) | {"name": name}
    changes: Sequence[Change | None] = claim.same_after or (None,)

    def judged(library: str, change: Change | None) -> Row:
        row = Row(
            id=f"{name}-{change}" if change else name,
            library=library,
            kind=kind,
            claim=stated | {"change": change},
            published=published,
        )
        try:
            if change:
                return replace(row, **repeated(runs, models[0], change))
            return _explained(row, claim, runs)
        except NotRunError as error:
            return replace(row, reason=str(error), failed=error.is_failure)

    return together(partial(judged, library, each) for library in libraries for each in changes)


def value_of(runs: Runs, model: Model, library: str, measure: str, draw: int = 0) -> float:
    if measure == "grid_fits":
        return grid_fits(model)
    if measure in COSTS:
        trial = replace(runs.trial(model, library), kind=FIT, options={})
        record = runs.record(replace(trial, timed=True, metered=measure == "memory", repeat=draw))
        if (cost := getattr(record, COSTS[measure])) is None:
            raise NotRunError("it ran on a shared Dask worker, whose measurements are left out")
        return cost
    values = runs.details(model, library, draw)["values"] | {"runs": 1}
    if values.get(measure) is None:
        choices = [name for name in values if values[name] is not None]
        raise NotRunError(str(unknown("measure of this model", measure, choices)), is_failure=True)
    return values[measure]


def _explained(row: Row, claim: Claim, runs: Runs) -> Row:
    """The verdict and, if that is against the claim, what undoing the model's suspect gives."""
    model, judge = runs.study.models[claim.model], _figure if claim.published else _statement
    found = judge(row, claim, model, runs)
    if found.verdict not in _AT_ODDS or not model.cause or row.library != model.library:
        return found
    undone = model.model_copy(update={"params": model.params | model.cause.params})
    library = REFERENCE if model.cause.on_reference else model.library
    with suppress(NotRunError):
        tried = judge(replace(row, library=library), claim, undone, runs)
        cause = {name: getattr(tried, name) for name in ("measured", "interval", "verdict")}
        cause |= {"text": model.cause.text, "explains": _share_explained(found, tried)}
        return replace(found, cause=cause)
    return found


def _share_explained(found: Row, tried: Row) -> str:
    targets = (found.published, found.claim["above"], found.claim["below"])
    target = next(each for each in targets if each is not None)
    before, after = (abs((row.measured or 0) - target) for row in (found, tried))
    # An interval can take in the published figure by widening, which explains nothing.
    if tried.verdict in ("within_noise", "inconclusive") and after >= before:
        return "little"
    if tried.verdict not in _AT_ODDS:
        return "part" if tried.verdict == "inconclusive" else "all"
    return "most" if after < before / 2 else "little"


def _figure(row: Row, claim: Claim, model: Model, runs: Runs) -> Row:
    """An exact figure needs no draws."""
    printed, measure = rules.Printed.of(claim.published or ""), claim.measure or ""
    library = row.library
    measured = value_of(runs, model, library, measure)
    row = replace(row, measured=measured, gap=measured - printed.value, interval=None)
    if model.search and measure != "grid_fits":
        row = replace(row, notes=runs.details(model, library)["search"])
    if not printed.is_met_by(measured) and measure != "grid_fits":
        lender = runs.study.models[model.spread_of] if model.spread_of else model
        its_library = REFERENCE if library == REFERENCE else lender.library
        drawn = partial(value_of, runs, lender, its_library, measure)
        draws = together(partial(drawn, at) for at in range(lender.draws))
        interval = rules.prediction_interval(draws, measured if model.spread_of else None)
        interval = rules.clipped(rules.widened(interval, printed), range_of(measure))
        row = replace(row, interval=interval, draws=len(draws))
    verdict = rules.of_figure(printed, measured, row.interval)
    return replace(row, verdict=verdict, borrowed=bool(model.spread_of and row.interval))


def _statement(row: Row, claim: Claim, model: Model, runs: Runs) -> Row:
    """Paired over folds or blocks of test rows where a measure has them, and else over draws."""
    measure = claim.measure or ""
    terms = [(model, measure)]
    if claim.minus:
        terms.append((runs.study.models[claim.minus], claim.minus_measure or measure))
    sides = [(m, REFERENCE if row.library == REFERENCE else m.library, own) for m, own in terms]
    if measure in ("runs", "grid_fits"):
        estimate, over = Estimate(*[value_of(runs, *sides[0])] * 3), "one run"
    elif samples := _samples(runs, sides):
        test_to_train = runs.details(*sides[0][:2])["test_to_train"]
        estimate = corrected_estimate(_difference(samples), test_to_train)
        over = f"{len(samples[0])} {'folds' if test_to_train else 'blocks of test rows'}"
    else:
        n_draws = min(each.draws for each, _ in terms)
        values = together(
            partial(value_of, runs, *side, draw) for draw in range(n_draws) for side in sides
        )
        estimate = corrected_estimate(_difference(np.reshape(values, (n_draws, -1)).T.tolist()), 0)
        over = f"{n_draws} {'repeats' if measure in COSTS else 'draws'}"
    interval = rules.clipped((estimate.low, estimate.high), range_of(*(own for _, own in terms)))
    return replace(
        row,
        measured=estimate.mean,
        interval=interval,
        verdict=rules.of_statement(Estimate(estimate.mean, *interval), claim.above, claim.below),
        notes={"over": over},
    )


def _samples(runs: Runs, sides: list[tuple[Model, str, str]]) -> list[list[float]]:
    if sides[0][2] in COSTS:
        return []
    details = together(partial(runs.details, model, library) for model, library, _ in sides)
    samples = [d.get("samples", {}).get(side[2]) for d, side in zip(details, sides, strict=True)]
    if not all(samples) or any(None in each for each in samples):
        return []
    trials = [runs.trial(model, library) for model, library, _ in sides]
    targets = [trial.dataset.y[trial.split.train] for trial in trials]
    if not np.array_equal(targets[0], targets[-1]):
        raise NotRunError("a paired test needs both models to have the same rows", is_failure=True)
    return samples


def _difference(samples: list[list[float]]) -> list[float]:
    return np.subtract(samples[0], samples[1]).tolist() if len(samples) == 2 else samples[0]
