"""Running a study's models. Each is fitted when a verdict first needs it, and only once.

So a verdict is worked out until it lacks a record, and then waits. All that the claims wait for is
run as one batch, side by side, and they try again.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from boostbench.data import Dataset, Split
from boostbench.libraries import LIBRARIES, REFERENCE, get_adapter, library_version
from boostbench.study.definition import Model, Study
from boostbench.study.encoding import feature_names
from boostbench.study.folds import folds_of, held_out_ratio
from boostbench.study.measuring import MEASURE, with_encoding
from boostbench.study.tables import redrawn
from boostbench.trials import Record, Runner, Stage, Trial
from boostbench.trials.forecast import Search
from boostbench.trials.trial import FIT
from boostbench.tuning.plan import Genetics, Plan
from boostbench.tuning.search import fold_trial, run_search
from boostbench.tuning.space import space_for

Result = TypeVar("Result")

PERIOD = "period"
_MOST_DRAWS = 10
_OF_FOLDS = ("folds", "fold_seed", "sampler", "rounds")  # among the options of a trial
Details = Mapping[str, Any]


class WaitingError(Exception):
    """A step cannot end until these trials have run."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials


def together(steps: Iterable[Callable[[], Result]]) -> list[Result]:
    """Each step's result, or else a wait for all that any of them lacks."""
    results: list[Result] = []
    lacking: list[Sequence[Trial]] = []
    for step in steps:
        try:
            results.append(step())
        except WaitingError as waiting:
            lacking.append(waiting.trials)
    if lacking:
        raise WaitingError([trial for own in lacking for trial in own])
    return results


class NotRunError(Exception):
    """Why a model gave no result."""

    def __init__(self, reason: str, *, is_failure: bool = False) -> None:
        super().__init__(reason)
        self.is_failure = is_failure


@dataclass(kw_only=True)
class Runs:
    study: Study
    folder: Path  # the study's
    tables: Mapping[str, tuple[Dataset, Split]]
    unavailable: Mapping[str, str] = field(default_factory=dict)  # why a table is not among those
    runner: Runner
    quick: bool = False
    threads: int = 1
    seed: int = 0  # moves every draw but the declared one
    period: Mapping[str, str] | None = None  # the old libraries' versions, if they can run
    _records: dict[str, Record] = field(default_factory=dict)
    _searches: dict[str, Details] = field(default_factory=dict)
    # A search waits once too, so that the run's plan counts it.
    _unplanned: dict[str, Search] = field(default_factory=dict)
    _planned: set[str] = field(default_factory=set)
    _n_batches: int = 0
    _redrawn: dict[tuple[str, int], tuple[Dataset, Split]] = field(default_factory=dict)

    def settle(self, steps: Iterable[Callable[[], Result]]) -> list[Result]:
        """Each step's result, once the trials that it waits for have been run."""
        remembering = [cache(step) for step in steps]
        while True:
            try:
                return together(remembering)
            except WaitingError as waiting:
                trials = {trial.key: trial for trial in waiting.trials}
            self.runner.expect(trials.values(), [*self._unplanned.values()])
            self._planned |= self._unplanned.keys()
            self._unplanned.clear()
            self._n_batches += 1
            stage = Stage(f"Fitting the study's models, batch {self._n_batches}")
            records = self.runner.run(list(trials.values()), stage=stage)
            self._records.update(zip(trials, records, strict=True))

    def libraries_of(self, model: Model) -> list[str]:
        """The author's and, where it has the algorithm, the reference."""
        is_booster = LIBRARIES[model.library].role == "contender" and not model.search
        return [model.library, *[REFERENCE] * bool(is_booster and model.reference)]

    def table(self, name: str, offset: int = 0) -> tuple[Dataset, Split]:
        """As it is declared or, with an offset to its seed, drawn again."""
        if name in self.unavailable:
            raise NotRunError(self.unavailable[name])
        if offset and (name, offset) not in self._redrawn:
            data = self.study.data[name]
            self._redrawn[name, offset] = redrawn(*self.tables[name], data, self.folder, offset)
        return self._redrawn[name, offset] if offset else self.tables[name]

    def features(self, model: Model) -> list[str]:
        return feature_names(self.table(model.data)[0], model.encode)

    def details(self, model: Model, library: str, draw: int = 0) -> Details:
        """Draw 0 is the declared one."""
        if not model.refit:
            return self._as_stated(model, library, draw)
        chosen = self._choice(model, library, draw)
        refitted = self.record(self.trial(model, library, draw)).details
        values = refitted["values"] | {"rounds": chosen["values"]["rounds"]}
        return {**chosen, "samples": {}, **refitted, "values": values}

    def record(self, trial: Trial) -> Record:
        if trial.key not in self._records:
            raise WaitingError([trial])
        record = self._records[trial.key]
        if record.status != "ok":
            raise NotRunError(record.reason or "", is_failure=record.is_failure)
        return record

    def trial(self, model: Model, library: str, draw: int = 0) -> Trial:
        """The one that gives the model's scores."""
        trial = self._stated_trial(model, library, draw)
        if not model.refit:
            return trial
        chosen = self._choice(model, library, draw)
        if model.search:
            native = chosen["refit_params"]
        else:
            native = {**trial.native, _rounds_parameter(trial): chosen["values"]["rounds"]}
        options = {name: each for name, each in trial.options.items() if name not in _OF_FOLDS}
        return replace(trial, native=native, options=options)

    def possible_rounds(self, model: Model, library: str) -> tuple[float, float]:
        """The fewest and the most trees that the model can end with."""
        if model.search:
            return 0, math.inf
        trial = self._stated_trial(model, library)
        most = trial.native.get(_rounds_parameter(trial), math.inf)
        return model.rounds.at_least if model.rounds else 0, most

    def plain_trial(self, model: Model, library: str) -> Trial:
        """One fit as `compare` makes it, to be timed or repeated."""
        trial = self.trial(model, library)
        return replace(with_encoding(trial, [trial.split])[0], kind=FIT, options={})

    @cached_property
    def _wanted_of_draws(self) -> list[str]:
        """These take time and room, so draws give them only in a study that asks for them."""
        prefixes = {each for name in self.study.measures for each in name.split(":")[:-1]}
        parts = {"importances": {"rank", "importance"}, "train": {"train"}}
        return [part for part, own in parts.items() if own & prefixes]

    def _as_stated(self, model: Model, library: str, draw: int) -> Details:
        if model.search:
            return self._searched(model)
        return self.record(self._stated_trial(model, library, draw)).details

    def _choice(self, model: Model, library: str, draw: int) -> Details:
        """The folds choose once for all seeds, as authors do, and again for other folds or rows."""
        return self._as_stated(model, library, draw if model.unknown in ("folds", "data") else 0)

    def _stated_trial(self, model: Model, library: str, draw: int = 0) -> Trial:
        if model.skip:
            raise NotRunError(model.skip)
        if self.quick and not model.quick:
            raise NotRunError("only a full run fits this model")
        native, seed = model.params, model.seed + (draw and draw + self.seed * model.draws)
        offset = draw and (draw + self.seed * _MOST_DRAWS) % 2**31  # alike for paired models
        if self.quick and isinstance(model.quick, dict):
            native = native | model.quick
        options: dict[str, Any] = {"only": self._wanted_of_draws} if draw else {}
        if model.encode:
            shuffle = model.encode.seed + offset * (model.unknown == "shuffle")
            options["encode"] = model.encode.model_dump() | {"seed": shuffle}
        if model.folds:
            rsample, plan = self.study.data[model.data].rsample, model.folds.model_dump()
            moves_folds = draw and model.unknown == "folds"
            if moves_folds and plan["scheme"] == "in_order":
                plan["scheme"] = "shuffled"
            options |= {
                "folds": plan,
                "fold_seed": seed if moves_folds else model.seed,
                "sampler": rsample.sampler if rsample else "rejection",
                "rounds": model.rounds and model.rounds.model_dump(),
            }
        if library == PERIOD:
            library, options["period"] = model.library, self.period
        elif library != model.library and isinstance(model.reference, dict):
            native = model.reference
        elif library != model.library:
            options["like"] = [model.library, library_version(model.library)]
        run: dict[str, Any] = {"threads": self.threads, "seed": seed, "options": options}
        run["case"] = next((k for k, v in self.study.models.items() if v == model), "")
        table = self.table(model.data, offset * (model.unknown == "data"))
        return Trial(*table, library, native=native, kind=MEASURE, **run)

    def _searched(self, model: Model) -> Details:
        if (name := model.model_dump_json()) not in self._searches:
            self._searches[name] = self._search(model)
        return self._searches[name]

    def _search(self, model: Model) -> Details:
        search, trial = model.search, self._stated_trial(model, model.library)
        assert search
        assert model.folds
        parts = folds_of(
            trial.dataset,
            trial.split,
            model.folds,
            trial.seed,
            trial.seed,
            trial.options["sampler"],
        )
        trial, splits = with_encoding(trial, [split for split, _ in parts])
        # A built-in space brings its own rounds and values; a stated one keeps all the others.
        usual_name = get_adapter(model.library).usual_name
        varied = set(map(usual_name, search.vary))
        fixed = {k: v for k, v in model.params.items() if varied and usual_name(k) not in varied}
        genetics: dict[str, Any] = search.genetics
        template, has_levels = (
            replace(trial, native={}, options={}),
            bool(trial.dataset.categorical),
        )
        space = space_for(model.library, fixed, search.vary, has_categoricals=has_levels)
        if (name := model.model_dump_json()) not in self._planned:
            like = fold_trial(replace(template, split=splits[0]), space, space.start, search.metric)
            self._unplanned[name] = Search(like, search.trials * len(splits))
            raise WaitingError([])
        found = run_search(
            self.runner,
            template,
            splits,
            space,
            Plan(search.method, search.trials, genetics=Genetics(**genetics)),
            search.metric,
        )
        if found.best is None:
            first = found.candidates[0]
            raise NotRunError(first.reason or "", is_failure=first.status != "skipped")
        return {
            "values": {search.metric: found.best.score, "rounds": found.best.rounds},
            "samples": {search.metric: found.best.fold_scores},
            "test_to_train": held_out_ratio(parts),
            "search": {"best_params": found.best.params, "candidates": len(found.candidates)},
            "refit_params": found.best.model_params,
        }


def _rounds_parameter(trial: Trial) -> str:
    return get_adapter(trial.options.get("like", [trial.library])[0]).rounds_parameter


def grid_fits(model: Model) -> int:
    """The fits that the whole of a search's grid would take."""
    if not (model.search and model.folds):
        raise NotRunError("grid_fits needs a model with a search", is_failure=True)
    return math.prod(map(len, model.search.vary.values())) * model.folds.count
