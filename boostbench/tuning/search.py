"""Running a search: proposals become trials, until the method or one of the plan's limits ends."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from boostbench.data import Split
from boostbench.tasks import METRICS
from boostbench.trials import Record, ResultTable, Runner, Trial, strict_json
from boostbench.trials.pooling import ran_alike
from boostbench.tuning.candidates import Candidate, fold_trial, judged
from boostbench.tuning.methods import SEARCHES, most_candidates
from boostbench.tuning.plan import Plan
from boostbench.tuning.space import Params, Space

Ending = Literal["complete", "trials", "budget", "no_improvement", "exhausted", "failures"]

_MOST_REPEATS = 300  # proposals in a row that were all tried before
_MOST_FIRST_FAILURES = 3


@dataclass
class SearchResult:
    """What a search found."""

    metric: str
    candidates: list[Candidate] = field(default_factory=list)
    ending: Ending = "complete"
    times_alike: bool = True  # false if its trials ran on shared or unlike machines

    @property
    def best(self) -> Candidate | None:
        scored = [each for each in self.candidates if each.status == "ok"]
        return max(scored, key=self.fitness, default=None)

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.candidates)

    def fitness(self, candidate: Candidate) -> float:
        if candidate.score is None:
            return -math.inf
        return candidate.score if METRICS[self.metric].higher_is_better else -candidate.score


def run_search(
    runner: Runner,
    template: Trial,
    folds: Sequence[Split],
    space: Space,
    plan: Plan,
    metric: str,
    *,
    seed: int | None = None,
    completed: Callable[[Params], Params] = dict,
    show_progress: bool = True,
) -> SearchResult:
    """Search on these folds alone. `template` gives the data, library, threads and seed.

    `seed` gives the proposals a seed of their own. `completed` may add to a fit's parameters.
    """
    search = SearchResult(metric)

    def report() -> None:
        if show_progress and plan.budget:
            spent = min(search.seconds, plan.budget)
            runner.report(math.floor(spent), math.ceil(plan.budget), template, "seconds")
        elif show_progress:
            done = len(search.candidates)
            total = most_candidates(space, plan) or done + (plan.stop_after or 0)
            runner.report(done, total, template, "candidates")

    templates = [replace(template, split=fold, budgeted=bool(plan.budget)) for fold in folds]
    report()
    with suppress(_EndedError):
        evaluate = _Evaluator(runner, templates, space, plan, search, completed, report)
        SEARCHES[plan.method](space, plan, template.seed if seed is None else seed, evaluate)
    return search


class _EndedError(Exception):
    """A limit was reached."""


@dataclass
class _Evaluator:
    """Limits are applied in the order of proposal, so a cluster's size changes no result."""

    runner: Runner
    templates: Sequence[Trial]
    space: Space
    plan: Plan
    search: SearchResult
    completed: Callable[[Params], Params]
    report: Callable[[], None]
    _tried: dict[str, Candidate] = field(default_factory=dict)
    _records: list[Record] = field(default_factory=list)
    _repeats: int = 0

    def __call__(self, proposals: Iterable[Params], stage: str = "") -> list[float]:
        fitness, upcoming = [], iter(proposals)
        while batch := list(islice(upcoming, self._batch_size())):
            ready = self._run_together(batch)
            for params in batch:
                if (name := _name(params)) in self._tried:
                    self._repeats += 1
                    self._end_if(self._repeats > _MOST_REPEATS, "exhausted")
                else:
                    self._repeats = 0
                    self._check_limits()
                    self._tried[name] = self._try(params, stage, ready)
                fitness.append(self.search.fitness(self._tried[name]))
        return fitness

    def _batch_size(self) -> int:
        """As many candidates as keep every worker busy."""
        room = (self.plan.candidates or math.inf) - len(self.search.candidates)
        return int(max(min(math.ceil(self.runner.width / len(self.templates)), room), 1))

    def _trials(self, params: Params) -> list[Trial]:
        trials = [
            fold_trial(each, self.space, params, self.search.metric) for each in self.templates
        ]
        return [
            replace(trial, native=self.completed(dict(trial.native)), case=_name(params))
            for trial in trials
        ]

    def _run_together(self, batch: Sequence[Params]) -> dict[str, Record]:
        """On a cluster. A lone worker goes fold by fold, and so can stop when the budget ends."""
        untried = [params for params in batch if _name(params) not in self._tried]
        if self.runner.width == 1 or not untried:
            return {}
        self._check_limits()
        trials = [trial for params in untried for trial in self._trials(params)]
        return {record.key: record for record in self.runner.run(trials, quietly=True)}

    def _try(self, params: Params, stage: str, ready: dict[str, Record]) -> Candidate:
        search, records, seconds = self.search, ResultTable(), 0.0
        for trial in self._trials(params):
            started = time.perf_counter()
            record = ready.get(trial.key) or self.runner.run([trial], quietly=True)[0]
            seconds += record.seconds or time.perf_counter() - started
            records.append(record)
            # One that ends after the budget does not count, or a slow library would get more time.
            is_late = search.seconds + seconds > (self.plan.budget or math.inf)
            self._end_if(is_late and search.best is not None, "budget")
            if record.status != "ok":
                break
        number = len(search.candidates) + 1
        candidate = Candidate(number=number, stage=stage, params=params, seconds=seconds)
        search.candidates.append(judged(candidate, records, search.metric))
        self._records += [record for record in records if record.status == "ok"]
        search.times_alike = ran_alike(self._records) and all(r.seconds for r in self._records)
        self.report()
        return search.candidates[-1]

    def _check_limits(self) -> None:
        plan, search, best = self.plan, self.search, self.search.best
        done = len(search.candidates)
        self._end_if(best is None and done >= _MOST_FIRST_FAILURES, "failures")
        self._end_if(done >= (plan.candidates or math.inf), "trials")
        self._end_if(search.seconds >= (plan.budget or math.inf), "budget")
        if best and plan.stop_after:
            self._end_if(done - best.number >= plan.stop_after, "no_improvement")

    def _end_if(self, is_reached: bool, ending: Ending) -> None:
        if is_reached:
            self.search.ending = ending
            raise _EndedError


def _name(params: Params) -> str:
    return strict_json(params, sort_keys=True)
