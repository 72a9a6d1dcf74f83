"""From a claim to its rows: one verdict for each library that can run it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from boostbench.analysis.intervals import Estimate, Range, corrected_estimate
from boostbench.errors import unknown
from boostbench.libraries import REFERENCE
from boostbench.study import rules
from boostbench.study.definition import Cause, Change, Claim, Model
from boostbench.study.measures import COSTS, DEVIATION, range_of, values_of
from boostbench.study.rules import CLOSE
from boostbench.study.runs import NotRunError, Runs, grid_fits, together
from boostbench.trials import Trial
from boostbench.trials.trial import Detail

_COLLECTED: tuple[Detail, ...] = ("fingerprint", "predictions", "reloaded")

_OF_ONE_LIBRARY = (*COSTS, "runs", "grid_fits")
AT_ODDS = ("differs", "contradicted")
_DRAWS = {"data": "draws of the rows", "shuffle": "shuffles"}  # whose noise no one fit can show


def repeated(runs: Runs, model: Model, change: Change) -> dict[str, Any]:
    """Identical, close or different, with the largest change in a held-out prediction."""
    plain = replace(runs.plain_trial(model, model.library), threads=1, collect=_COLLECTED)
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
    deviation: float | None = None  # of those draws
    borrowed: bool = False
    cause: dict[str, Any] | None = None
    reason: str | None = None  # for not_run
    failed: bool = False
    notes: Mapping[str, Any] = field(default_factory=dict)


def rows_of(name: str, claim: Claim, runs: Runs) -> list[Row]:
    models = [runs.study.models[each] for each in (claim.model, claim.other) if each]
    libraries = [models[0].library]
    is_shared = all(REFERENCE in runs.libraries_of(model)[1:] for model in models)
    if "oob_rounds" in (
        claim.measure,
        claim.minus_measure,
    ):  # which the reference must be asked for
        asked = models[0 if claim.measure == "oob_rounds" else -1].reference
        is_shared &= isinstance(asked, dict) and bool(asked.get("oob_score"))
    measure = (claim.measure or "").removeprefix(DEVIATION)
    if is_shared and measure not in _OF_ONE_LIBRARY and not claim.same_after:
        # Two libraries that the reference stands in for would be the reference against itself.
        libraries += [REFERENCE] * (len({model.library for model in models}) == 1)
    kind = "figure" if claim.published else "repeatability" if claim.same_after else "statement"
    published = rules.Printed.of(claim.published).value if claim.published else None
    stated = claim.model_dump(exclude={"same_after", "cause"}) | {"name": name}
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
            _check_units(claim)
            return _explained(row, claim, runs)
        except NotRunError as error:
            return replace(row, reason=str(error), failed=error.is_failure)

    return together(partial(judged, library, each) for library in libraries for each in changes)


def _check_units(claim: Claim) -> None:
    """Papers print 87.1 for 87.1%. Taken at its word, that would decide the verdict."""
    if claim.relative_to or range_of(claim.measure or "")[1] != 1:
        return
    printed = claim.published or ""
    numbers = [rules.Printed.of(printed).value] if printed else [claim.above, claim.below]
    for number in filter(None, numbers):
        if number > 1 and "%" not in printed:
            right = f'"{number:g}%"' if printed else f"{number / 100:g}"
            reason = f"{claim.measure} is 1 at most, not {number:g}; for per cent, write {right}"
            raise NotRunError(reason, is_failure=True)


def value_of(runs: Runs, model: Model, library: str, measure: str, draw: int = 0) -> float:
    if measure == "grid_fits":
        return grid_fits(model)
    if measure in COSTS:
        trial = runs.plain_trial(model, library)
        record = runs.record(replace(trial, timed=True, metered=measure == "memory", repeat=draw))
        if (cost := getattr(record, COSTS[measure])) is None:
            raise NotRunError("it ran on a shared Dask worker, whose measurements are left out")
        if measure == "seconds" and record.disturbed:
            raise NotRunError("the machine was too busy to time the fit; run the study again")
        return cost
    values = values_of(runs.details(model, library, draw), runs.features(model))
    if (value := values.get(measure)) is None:
        choices = [name for name in values if values[name] is not None]
        raise NotRunError(str(unknown("measure of this model", measure, choices)), is_failure=True)
    return value


class Term(NamedTuple):
    """A claim is about one of these, or about the difference of two."""

    model: Model
    library: str
    measure: str


def _explained(row: Row, claim: Claim, runs: Runs) -> Row:
    """The verdict and, if that is against the claim, what undoing its suspect gives."""
    models, judge = runs.study.models, _figure if claim.published else _statement
    model = models[claim.model]
    found = judge(row, claim, _terms(claim, runs, row.library != model.library), runs)
    # A model's cause is about what it learns. Tried on a cost, it would explain only noise.
    cause = claim.cause or (None if claim.measure in COSTS else model.cause)
    if found.verdict not in AT_ODDS or not cause or row.library != model.library:
        return found
    if cause.documented:
        untested = dict.fromkeys(("measured", "interval", "verdict"))
        return replace(found, cause=untested | {"text": cause.text, "explains": "documented"})
    try:
        tried = judge(row, claim, _terms(claim, runs, cause.on_reference, cause), runs)
    except NotRunError as error:
        reason = f"the test of its cause: {error}"
        return replace(found, reason=reason, failed=error.is_failure)
    outcome = {name: getattr(tried, name) for name in ("measured", "interval", "verdict")}
    outcome |= {"text": cause.text, "explains": _share_explained(found, tried)}
    return replace(found, cause=outcome)


def _terms(claim: Claim, runs: Runs, on_reference: bool, undone: Cause | None = None) -> list[Term]:
    models, measure = runs.study.models, claim.measure or ""
    model, other = models[claim.model], claim.other
    if undone:
        model = models[undone.model or claim.model]
        model = model.model_copy(update={"params": model.params | undone.params})
        other = other and (undone.against or other)
    sides = [(model, measure)]
    if other:
        sides.append((models[other], claim.minus_measure or measure))
    return [Term(each, REFERENCE if on_reference else each.library, own) for each, own in sides]


def _share_explained(found: Row, tried: Row) -> str:
    bounds = (found.published, found.claim["above"], found.claim["below"])
    targets = [each for each in bounds if each is not None]
    target = min(targets, key=lambda each: abs((found.measured or 0) - each))
    before, after = (abs((row.measured or 0) - target) for row in (found, tried))
    # An interval can take in the published figure by widening, which explains nothing.
    if tried.verdict in ("within_noise", "inconclusive") and after >= before:
        return "little"
    if tried.verdict not in AT_ODDS:
        return "part" if tried.verdict == "inconclusive" else "all"
    return "most" if after < before / 2 else "little"


def _drawn(runs: Runs, terms: Sequence[Term], n_draws: int) -> list[list[float]]:
    """Each term's values, from the declared draw on. If one gets other rows, so does its pair."""
    if any(term.model.unknown == "data" for term in terms):
        terms = [term._replace(model=_on_other_rows(runs, term.model)) for term in terms]
    steps = (partial(value_of, runs, *term, draw) for draw in range(n_draws) for term in terms)
    return np.reshape(together(steps), (n_draws, -1)).T.tolist()


def _on_other_rows(runs: Runs, model: Model) -> Model:
    data = runs.study.data[model.data]
    can_vary = data.generator or (data.split_keys and data.role != "time")
    return model.model_copy(update={"unknown": "data"}) if can_vary else model


def _combined(claim: Claim, values: Sequence[Sequence[float]]) -> list[float]:
    """The claim's quantity, from the paired values of its terms."""
    if len(values) == 1:
        return list(values[0])
    if not claim.relative_to:
        return np.subtract(values[0], values[1]).tolist()
    if not np.mean(values[1]):
        raise NotRunError(f"no figure is relative to a {claim.measure} of 0", is_failure=True)
    return rules.relative_differences(*values)


def _possible(claim: Claim, terms: Sequence[Term]) -> Range:
    if not claim.relative_to:
        return range_of(*(term.measure for term in terms))
    is_signed = any(range_of(term.measure)[0] < 0 for term in terms)
    return -np.inf if is_signed else -1, np.inf


def _figure(row: Row, claim: Claim, terms: Sequence[Term], runs: Runs) -> Row:
    """An exact figure needs no draws."""
    printed, (model, library, measure) = rules.Printed.of(claim.published or ""), terms[0]
    (measured,) = _combined(claim, _drawn(runs, terms, 1))
    row = replace(row, measured=measured, gap=measured - printed.value)
    if model.search and measure != "grid_fits":
        row = replace(row, notes=runs.details(model, library)["search"])
    if not printed.is_met_by(measured) and measure != "grid_fits":
        lenders = [_lender(runs, term) for term in terms]
        values = _drawn(runs, lenders, min(each.model.draws for each in lenders))
        if lenders[1:] == lenders[:1]:  # two models with one spread still have their own luck
            values[1] = np.roll(values[1], 1).tolist()
        draws, is_borrowed = _combined(claim, values), any(t.model.spread_of for t in terms)
        interval = rules.prediction_interval(draws, measured if is_borrowed else None)
        possible = _possible(claim, terms)
        if measure in ("rounds", "oob_rounds") and not claim.other:
            # The published count stays in, so that the model's own limits decide no verdict.
            counts = (*runs.possible_rounds(model, library), measured, printed.value)
            possible = min(counts), max(counts)
        row = replace(
            row,
            interval=rules.clipped(rules.widened(interval, printed), possible),
            draws=len(draws),
            deviation=float(np.std(draws, ddof=1)),
            borrowed=is_borrowed,
        )
    return replace(row, verdict=rules.of_figure(printed, measured, row.interval))


def _lender(runs: Runs, term: Term) -> Term:
    """The model whose draws give this one's spread."""
    if not term.model.spread_of:
        return term
    lender = runs.study.models[term.model.spread_of]
    return Term(lender, REFERENCE if term.library == REFERENCE else lender.library, term.measure)


def _statement(row: Row, claim: Claim, terms: Sequence[Term], runs: Runs) -> Row:
    """Paired over folds or blocks of test rows where a measure has them, and else over draws."""
    model, library, measure = terms[0]
    n_draws = min(term.model.draws for term in terms)
    # A search runs once, and other splits would test it on the rows that it chose by.
    unknowns = [] if any(t.model.search for t in terms) else [t.model.unknown for t in terms]
    varies = next((each for each in _DRAWS if each in unknowns), "")
    over = f"{n_draws} {'repeats' if measure in COSTS else _DRAWS.get(varies, 'draws')}"
    values: list[list[float]] = []
    if measure in ("runs", "grid_fits"):
        estimate, over = Estimate(*[value_of(runs, *terms[0])] * 3), "one run"
    elif measure.startswith(DEVIATION):
        drawn = Term(model, library, measure.removeprefix(DEVIATION))
        estimate = rules.deviation_estimate(*_drawn(runs, [drawn], n_draws))
    elif varies != "data" and (values := _samples(runs, terms)):
        test_to_train = runs.details(model, library)["test_to_train"]
        estimate = corrected_estimate(_combined(claim, values), test_to_train)
        parts = f"{len(values[0])} {'folds' if test_to_train else 'blocks of test rows'}"
        if varies:  # all shuffles are scored on the same rows, whose luck they cannot show
            values = _drawn(runs, terms, n_draws)
            shuffled = corrected_estimate(_combined(claim, values), 0)
            margin = float(np.hypot(estimate.high - estimate.mean, shuffled.high - shuffled.mean))
            estimate = Estimate(shuffled.mean, shuffled.mean - margin, shuffled.mean + margin)
        over = f"{over} and {parts}" if varies else parts
    else:
        draws = _combined(claim, values := _drawn(runs, terms, n_draws))
        estimate = corrected_estimate(draws, max(_overlap(runs, term.model) for term in terms))
    interval = rules.clipped((estimate.low, estimate.high), _possible(claim, terms))
    return replace(
        row,
        measured=estimate.mean,
        interval=interval,
        verdict=rules.of_statement(Estimate(estimate.mean, *interval), claim.above, claim.below),
        notes={"over": over} | ({"means": np.mean(values, axis=1).tolist()} if values[1:] else {}),
    )


def _overlap(runs: Runs, model: Model) -> float:
    """Splits of one table share rows, as folds do. The correction is scored rows ÷ the others."""
    if model.unknown != "data" or runs.study.data[model.data].generator:
        return 0
    split = runs.table(model.data)[1]
    ratio = len(split.test) / len(split.train)
    return 1 / ratio if model.scoring_folds else ratio


def _samples(runs: Runs, terms: Sequence[Term]) -> list[list[float]]:
    if terms[0].measure in COSTS:
        return []
    details = together(partial(runs.details, model, library) for model, library, _ in terms)
    samples = [d.get("samples", {}).get(t.measure) for d, t in zip(details, terms, strict=True)]
    if not all(samples) or any(None in each for each in samples):
        return []
    tables = [runs.table(term.model.data) for term in terms]
    by_folds = terms[0].model.scoring_folds
    targets = [d.y[s.train if by_folds else np.append(s.train, s.test)] for d, s in tables]
    if not np.array_equal(targets[0], targets[-1]):
        raise NotRunError("a paired test needs both models to have the same rows", is_failure=True)
    return samples
