"""A Plan says how to search, and when to stop."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real

from boostbench.errors import InputError, check_type, unknown

METHODS = ("grid", "random", "genetic", "tpe", "staged")
# For the searches that have no end of their own, when the user gives none.
DEFAULT_CANDIDATES, DEFAULT_GENERATIONS = 30, 5


@dataclass(frozen=True)
class Genetics:
    population: int = 10
    tournament: int = 3  # how many compete for each parent's place
    generations: int | None = None  # after the first; None: until another limit is reached
    mutation: float = 0.2  # the chance that a child's parameter is drawn anew
    crossover: float = 0.5  # the chance that a child has two parents

    def __post_init__(self) -> None:
        _require("population", self.population, 2)
        _require("tournament", self.tournament, 1)
        _require("generations", self.generations, 0)
        for name in ("mutation", "crossover"):
            check_type(name, rate := getattr(self, name), Real, "a number")
            if not 0 <= rate <= 1:
                raise InputError(f"--{name} must be from 0 to 1, not {rate}")


@dataclass(frozen=True)
class Plan:
    """Whichever limit is reached first ends the search."""

    method: str = "tpe"
    candidates: int | None = None  # distinct ones
    budget: float | None = None  # seconds of fitting and scoring
    stop_after: int | None = None  # candidates in a row that are no better than the best
    genetics: Genetics = field(default_factory=Genetics)

    def __post_init__(self) -> None:
        check_type("search", self.method, str, "a name")
        check_type("budget", self.budget, Real | None, "a number of seconds")
        if self.method not in METHODS:
            raise unknown("search", self.method, METHODS)
        _require("trials", self.candidates, 1)
        _require("stop-after", self.stop_after, 1)
        if self.budget is not None and not 0 < self.budget < math.inf:
            raise InputError(f"--budget must be a number of seconds above 0, not {self.budget:g}")

    @property
    def has_limit(self) -> bool:
        return any(each is not None for each in (self.candidates, self.budget, self.stop_after))


def _require(flag: str, value: int | None, least: int) -> None:
    check_type(flag, value, Integral | None, "a whole number")
    if value is not None and value < least:
        raise InputError(f"--{flag} must be {least} or more, not {value}")
