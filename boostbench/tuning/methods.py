"""The five searches. Each only proposes candidates, and learns their fitness.

All are seeded, and start from their first candidate every time. A resumed search is a replay in
which the store answers at once, so it takes the path of one that was never stopped.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, product
from typing import Any, Protocol

import numpy as np

from boostbench.errors import InputError
from boostbench.tuning.plan import DEFAULT_CANDIDATES, DEFAULT_GENERATIONS, Genetics, Plan
from boostbench.tuning.space import STAGES, Dimension, Params, Space

_MOST_GRID_CELLS = 1_000_000
_BEFORE_TPE = 2  # the fewest that it can compare. A fold of a contest may have time for few more
_LOWER_RATES = (2, 5)  # what the last stage divides the rate by


class Evaluate(Protocol):
    def __call__(self, proposals: Iterable[Params], stage: str = "") -> list[float]:
        """Each one's fitness: higher is better, and −inf failed. It ends the search by raising."""


def grid(space: Space, plan: Plan, seed: int, evaluate: Evaluate) -> None:
    """In shuffled order, so that a search that is cut short has sampled the whole grid."""
    dimensions = _grid_dimensions(space)
    sizes = [len(each.grid) for each in dimensions]
    if math.prod(sizes) > _MOST_GRID_CELLS:
        raise InputError(f"this grid has {math.prod(sizes):,} cells; use --search random")
    order = np.random.default_rng(seed).permutation(math.prod(sizes))
    evaluate([space.start])
    evaluate(
        space.start | {each.name: each.grid[at] for each, at in zip(dimensions, cell, strict=True)}
        for cell in zip(*np.unravel_index(order, sizes), strict=True)
    )


def random(space: Space, plan: Plan, seed: int, evaluate: Evaluate) -> None:
    rng = np.random.default_rng(seed)
    evaluate([space.start])
    evaluate(space.draw(rng) for _ in _draws(plan))


def tpe(space: Space, plan: Plan, seed: int, evaluate: Evaluate) -> None:
    """Optuna's tree-structured Parzen estimator (Bergstra et al., 2011)."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=_BEFORE_TPE, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(
        {
            each.name: each.start if each.bounds else each.grid.index(each.start)
            for each in space.dimensions
        }
    )
    for _ in _draws(plan, extra=1):
        asked = study.ask()
        (fitness,) = evaluate([{each.name: _suggest(asked, each) for each in space.dimensions}])
        study.tell(asked, fitness)


def genetic(space: Space, plan: Plan, seed: int, evaluate: Evaluate) -> None:
    """Tournament selection, uniform crossover and mutation. The fittest always lives on."""
    rng, genetics = np.random.default_rng(seed), plan.genetics
    population = [space.start, *(space.draw(rng) for _ in range(genetics.population - 1))]
    generations = _generations(plan)
    for generation in count() if generations is None else range(generations + 1):
        fitness = evaluate(population, f"generation {generation}")
        children = [_child(space, population, fitness, genetics, rng) for _ in population[1:]]
        population = [population[np.argmax(fitness)], *children]


def staged(space: Space, plan: Plan, seed: int, evaluate: Evaluate) -> None:
    """A grid over each group of parameters in turn, keeping the best; then a lower rate."""
    best = space.start
    for stage, dimensions in _stages(space):
        cells = product(*(each.grid for each in dimensions))
        names = [each.name for each in dimensions]
        proposals = [best, *(best | dict(zip(names, cell, strict=True)) for cell in cells)]
        best = proposals[np.argmax(evaluate(proposals, stage))]
    if rate := _rate_to_lower(space):
        lowered = (float(f"{best[rate] / divisor:.3g}") for divisor in _LOWER_RATES)
        evaluate([best | {rate: value} for value in lowered], "lower rate")


SEARCHES: dict[str, Callable[[Space, Plan, int, Evaluate], None]] = {
    search.__name__: search for search in (grid, random, genetic, tpe, staged)
}


def most_candidates(space: Space, plan: Plan) -> int | None:
    """How many the search can propose, if that is known beforehand."""
    if plan.method == "grid":
        own = math.prod(len(each.grid) for each in _grid_dimensions(space))
    elif plan.method == "staged":
        cells = [math.prod(len(each.grid) for each in group) for _, group in _stages(space)]
        own = 1 + sum(cells) - len(cells) + len(_LOWER_RATES) * bool(_rate_to_lower(space))
    elif plan.method == "genetic" and (generations := _generations(plan)) is not None:
        own = plan.genetics.population + generations * (plan.genetics.population - 1)
    else:
        return plan.candidates if plan.has_limit else DEFAULT_CANDIDATES
    return min(own, plan.candidates or own)


def _draws(plan: Plan, extra: int = 0) -> Iterable[int]:
    """Those that follow the start, and `extra` more."""
    return count() if plan.has_limit else range(DEFAULT_CANDIDATES - 1 + extra)


def _generations(plan: Plan) -> int | None:
    is_endless = plan.genetics.generations is None and not plan.has_limit
    return DEFAULT_GENERATIONS if is_endless else plan.genetics.generations


def _grid_dimensions(space: Space) -> list[Dimension]:
    """A built-in space has thousands of cells, so its grid covers the rate and the shape."""
    coarse = [each for each in space.dimensions if each.stage in ("rate", "shape")]
    return coarse if space.is_built_in and coarse else list(space.dimensions)


def _stages(space: Space) -> Iterator[tuple[str, list[Dimension]]]:
    for stage in STAGES:
        if dimensions := [each for each in space.dimensions if each.stage == stage]:
            yield stage, dimensions


def _rate_to_lower(space: Space) -> str | None:
    """A lower rate needs more rounds, so it is tried only where the search counts them."""
    rates = [each.name for each in space.dimensions if each.stage == "rate"]
    return rates[0] if rates and space.max_rounds else None


def _suggest(asked: Any, dimension: Dimension) -> Any:
    if dimension.bounds is None:
        places = list(range(len(dimension.grid)))
        return dimension.grid[asked.suggest_categorical(dimension.name, places)]
    suggest = asked.suggest_int if dimension.is_whole else asked.suggest_float
    return dimension.tidy(suggest(dimension.name, *dimension.bounds, log=dimension.is_logarithmic))


def _child(
    space: Space,
    population: Sequence[Params],
    fitness: Sequence[float],
    genetics: Genetics,
    rng: np.random.Generator,
) -> Params:
    def parent() -> Params:
        entrants = rng.integers(len(population), size=genetics.tournament)
        return population[max(entrants, key=lambda entrant: fitness[entrant])]

    first = parent()
    second = parent() if rng.random() < genetics.crossover else first
    return {
        each.name: each.at(rng.random())
        if rng.random() < genetics.mutation
        else (first if rng.random() < 0.5 else second)[each.name]
        for each in space.dimensions
    }
