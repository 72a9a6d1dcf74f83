"""A study's exhibits, as plain data for its page."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from boostbench.libraries import REFERENCE
from boostbench.study.definition import Exhibit
from boostbench.study.lessons import LESSON, Panel, Series
from boostbench.study.runs import NotRunError, Runs, together
from boostbench.study.tables import resplit
from boostbench.study.verdicts import value_of
from boostbench.tasks import METRICS
from boostbench.trials import Trial

_MOST_FEATURES = 11
_OTHER_DRAWS = {
    "seed": "Other seeds",
    "folds": "Other folds",
    "data": "Other rows",
    "shuffle": "Other shuffles",
}
Shown = dict[str, Any]


def exhibit_of(exhibit: Exhibit, runs: Runs) -> Shown:
    """A model that did not run is left out; its claims give the reason."""
    shown: Shown = {"title": exhibit.title, "caption": exhibit.caption, "kind": exhibit.kind}
    if exhibit.kind == "lesson":
        try:
            table, options = runs.table(exhibit.data or ""), {"lesson": exhibit.lesson}
            trial = Trial(*table, REFERENCE, threads=runs.threads, kind=LESSON, options=options)
            return shown | {"items": runs.record(trial).details["panels"]}
        except NotRunError as error:
            return shown | {"items": [], "reason": str(error), "failed": error.is_failure}
    items: list[Any] = []
    for name in [] if runs.quick and exhibit.kind == "spread" else exhibit.models:
        with suppress(NotRunError, KeyError):
            items += _ITEMS[exhibit.kind](exhibit, name, runs)
    shown["labels"] = exhibit.labels
    if exhibit.kind == "curves" and items:
        label, series = METRICS[items[0]["metric"]].label, [each["series"] for each in items]
        items = [
            Panel(x="Number of trees", y=f"Cross-validated {label}", series=series, log_x=True)
        ]
    return shown | {"items": items, "measure": exhibit.measure}


def _confusion(exhibit: Exhibit, name: str, runs: Runs) -> list[Shown]:
    model = runs.study.models[name]
    counts = runs.details(model, model.library)["confusion"]
    classes = runs.tables[model.data][0].classes
    return [{"model": name, "library": model.library, "classes": classes, "counts": counts}]


def _importances(exhibit: Exhibit, name: str, runs: Runs) -> list[Shown]:
    model = runs.study.models[name]
    shares = runs.details(model, model.library)["importances"]
    rows: list[Shown] = [
        {"column": column} | {kind: each[at] for kind, each in shares.items()}
        for at, column in enumerate(runs.features(model))
    ]
    rows.sort(key=lambda row: -row["gain"])
    return [{"model": name, "library": model.library, "rows": rows[:_MOST_FEATURES]}]


def _curves(exhibit: Exhibit, name: str, runs: Runs) -> list[Shown]:
    model = runs.study.models[name]
    curve = runs.details(model, model.library)["curve"]
    start = len(curve["rounds"]) // 2  # the first trees' errors would dwarf the rest
    label = exhibit.labels.get(name, name)
    series = Series(label, curve["rounds"][start:], curve["values"][start:])
    return [{"metric": curve["metric"], "series": series}]


def _spread(exhibit: Exhibit, name: str, runs: Runs) -> list[Shown]:
    """The first model over its draws and over other splits; each of the others once."""
    model, measure = runs.study.models[name], exhibit.measure or ""
    library = runs.libraries_of(model)[-1]
    if name != exhibit.models[0]:
        return [{"row": "Other models", "value": value_of(runs, model, library, measure)}]
    trial, data = runs.trial(model, library), runs.study.data[model.data]

    def drawn(at: int) -> Shown:
        value = value_of(runs, model, library, measure, at)
        return {"row": _OTHER_DRAWS[model.unknown], "value": value}

    def split_again(seed: int) -> Shown:
        record = runs.record(replace(trial, split=resplit(trial.dataset, trial.split, data, seed)))
        return {"row": "Other training sets", "value": record.details["values"][measure]}

    steps = [partial(drawn, at) for at in range(model.draws)]
    return together(steps + [partial(split_again, seed) for seed in range(exhibit.splits or 0)])


_ITEMS = {
    "confusion": _confusion,
    "importances": _importances,
    "curves": _curves,
    "spread": _spread,
}
