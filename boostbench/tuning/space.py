"""A Space is what a search may vary in one library, and what it holds fixed.

A library's file gives its own under `search`, as `STAGE.parameter = {...}`:

- `range`: the bounds; whole numbers if both are, and log-uniform if they span a factor of 20.
  Without it, a parameter takes the values of its grid only.
- `grid`: the values for the grid and the staged search.
- `start`: the first candidate, which is the library's default where that lies in the range.

`fixed` holds what the other parameters need in order to act. `max_rounds` is lower where a library
cannot stop early, and so builds them all.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from boostbench.data import Dataset, Matrix, Split
from boostbench.errors import InputError, check_type
from boostbench.libraries import LIBRARIES, Spec, get_adapter
from boostbench.libraries.adapter import check_names
from boostbench.libraries.spec import IN_HESSIANS
from boostbench.tasks.metrics import standard_deviation

Params = dict[str, Any]

# In the order in which the staged search settles them.
STAGES = ("rate", "shape", "sampling", "regularisation", "categorical", "other")
_LOGARITHMIC_FROM = 20  # the ratio of a range's bounds
_GRID_POINTS = 3
_FROM_SPEC: dict[str, tuple[Any, ...]] = {
    "n_estimators": ("rate", 50, 200, 1000),
    "learning_rate": ("rate", 0.015, 0.1, 0.3),
    "max_depth": ("shape", 2, 6, 10),
    "min_samples_leaf": ("shape", 2, 20, 100),
    "subsample": ("sampling", 0.5, 0.8, 1.0),
    "colsample_bytree": ("sampling", 0.3, 0.7, 1.0),
    "reg_lambda": ("regularisation", 0.001, 1.0, 100.0),
}
_SPREADS = (1e-305, 1e305)  # beyond these, float64 could not hold a range's bounds


@dataclass(frozen=True)
class Dimension:
    """One parameter. Without bounds, it takes the values of its grid only."""

    name: str
    stage: str
    grid: tuple[Any, ...]
    start: Any
    bounds: tuple[float, float] | None = None

    @property
    def is_whole(self) -> bool:
        return self.bounds is not None and all(isinstance(each, int) for each in self.bounds)

    @property
    def is_logarithmic(self) -> bool:
        if self.bounds is None:
            return False
        low, high = self.bounds
        return low > 0 and round(high / low, 9) >= _LOGARITHMIC_FROM

    def at(self, share: float) -> Any:
        """The value that lies this far along the dimension, from 0 to below 1."""
        if self.bounds is None:
            return self.grid[int(share * len(self.grid))]
        margin = 0.5 * self.is_whole  # so that rounding gives the bounds their full chance
        low, high = self.bounds[0] - margin, self.bounds[1] + margin
        if self.is_logarithmic:
            return self.tidy(low * (high / low) ** share)
        return self.tidy(low + share * (high - low))

    def tidy(self, value: float) -> Any:
        """Within the bounds, and to as many digits as a person would type."""
        assert self.bounds is not None
        low, high = self.bounds
        if self.is_whole:
            return min(max(round(value), low), high)
        digits = 3 + max(0, math.floor(math.log10(max(abs(low), abs(high)) / (high - low))))
        return float(min(max(float(f"{value:.{digits}g}"), low), high))

    def times(self, factor: float) -> "Dimension":
        assert self.bounds is not None
        low, high, start, *grid = (
            float(f"{value * factor:.3g}") for value in (*self.bounds, self.start, *self.grid)
        )
        return replace(self, grid=tuple(grid), start=start, bounds=(low, high))


@dataclass(frozen=True)
class Space:
    dimensions: tuple[Dimension, ...]
    fixed: Params = field(default_factory=dict)
    max_rounds: int | None = None  # None: the number of rounds is a parameter like the others
    is_built_in: bool = True

    @property
    def start(self) -> Params:
        return {each.name: each.start for each in self.dimensions}

    def draw(self, rng: np.random.Generator) -> Params:
        return {each.name: each.at(rng.random()) for each in self.dimensions}


def space_for(
    library: str,
    settings: Mapping[str, Any] | None = None,
    vary: Mapping[str, Any] | None = None,
    *,
    has_categoricals: bool = True,
) -> Space:
    """The library's built-in space or, given `vary`, that one; with `settings` held fixed.

    A value of `vary` is a list of values, or a tuple of two bounds.
    """
    adapter, entry = get_adapter(library), LIBRARIES[library].search or _space_from_spec(library)
    check_names(adapter, [*(settings or {}), *(vary or {})])
    settings = {adapter.usual_name(name): value for name, value in (settings or {}).items()}
    vary = {adapter.usual_name(name): values for name, values in (vary or {}).items()}
    if both := settings.keys() & vary.keys():
        raise InputError(f"{min(both)} is given to both --set and --vary; keep one")

    built_in = {
        name: Dimension(
            name, stage, tuple(each["grid"]), each["start"], tuple(each.get("range", ())) or None
        )
        for stage in STAGES
        for name, each in entry.get(stage, {}).items()
        if has_categoricals or stage != "categorical"
    }
    if vary:
        dimensions = [_dimension(name, values, built_in.get(name)) for name, values in vary.items()]
    else:
        dimensions = [each for name, each in built_in.items() if name not in settings]
    if not dimensions:
        raise InputError("no parameter is left to search; name some with --vary")
    counts_rounds = adapter.rounds_parameter not in settings.keys() | vary.keys()
    return Space(
        tuple(dimensions),
        fixed=({} if vary else entry.get("fixed", {})) | settings,
        max_rounds=entry.get("max_rounds") if counts_rounds else None,
        is_built_in=not vary,
    )


def in_target_units(space: Space, library: str, dataset: Dataset, split: Split) -> Space:
    """Under some losses a penalty has a unit. A user's own ranges are left as they are.

    The built-in ones are written for a standard deviation of 1 or, under a log link, for counts.
    """
    task, factors = dataset.task, {}
    if task.has_target_unit:
        y = dataset.y[split.train]
        weights = np.ones(len(y)) if dataset.weights is None else dataset.weights[split.train]
        spread = float(np.clip(standard_deviation(y, weights), *_SPREADS))
        powers = get_adapter(library).target_unit_powers
        names = powers.keys() & {each.name for each in space.dimensions}
        factors = {name: spread ** powers[name] for name in names}
    elif task.objective and (hessian := task.event_hessian(dataset.target_scale.unit)) != 1:
        factors = dict.fromkeys(IN_HESSIANS, hessian)
    dimensions = [
        each.times(factors[each.name]) if each.name in factors and space.is_built_in else each
        for each in space.dimensions
    ]
    return replace(space, dimensions=tuple(dimensions))


def _space_from_spec(library: str) -> dict[str, Any]:
    """For an entered library: each of these settings that its adapter passes on as it is."""
    adapter, train = get_adapter(library), Matrix(np.eye(20), np.arange(20.0))
    entry: dict[str, Any] = {}
    for name, (stage, *grid) in _FROM_SPEC.items():
        translations = [adapter.translate(Spec(**{name: value}), train).params for value in grid]
        for native in translations[0]:
            if [params.get(native) for params in translations] == grid:
                dimension = {"range": [grid[0], grid[-1]], "grid": grid, "start": grid[1]}
                entry.setdefault(stage, {})[adapter.usual_name(native)] = dimension
    return entry


def _dimension(name: str, values: Sequence[Any], built_in: Dimension | None) -> Dimension:
    check_type(f"vary[{name!r}]", values, list | tuple, "a list of values or a tuple of two bounds")
    stage = built_in.stage if built_in else "other"
    if not isinstance(values, tuple):
        grid = tuple({repr(value): value for value in values}.values())
        if len(grid) < 2:
            raise InputError(f"--vary {name} needs two or more values; --set fixes one")
        return Dimension(name, stage, grid, grid[(len(grid) - 1) // 2])

    are_numbers = all(isinstance(each, Real) and not isinstance(each, bool) for each in values)
    if not (len(values) == 2 and are_numbers and -math.inf < values[0] < values[1] < math.inf):
        raise InputError(f"--vary {name} needs a range from a lower number to a higher, as in 2..8")
    low, high = values
    if (
        built_in and built_in.bounds and not built_in.is_whole
    ):  # 0..1 for a share does not mean the two ends alone
        low, high = float(low), float(high)
    ranged = Dimension(name, stage, (), None, (low, high))
    spaced = np.geomspace if ranged.is_logarithmic else np.linspace
    grid = tuple(dict.fromkeys(map(ranged.tidy, spaced(low, high, _GRID_POINTS).tolist())))
    return Dimension(name, stage, grid, grid[(len(grid) - 1) // 2], (low, high))
