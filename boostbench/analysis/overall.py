"""One order of the libraries by a cost, such as fit time, over the cases of many suites."""

import math
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from boostbench.analysis.intervals import Estimate
from boostbench.analysis.leads import Race


class CaseCosts(NamedTuple):
    suite: str
    costs: Mapping[str, float]  # by library
    unbeaten: Sequence[str]  # by the rule for one case
    rows: int = 0  # that were trained on


@dataclass(frozen=True)
class Overall:
    """Geometric means in which each suite counts once, since one suite's cases are much alike."""

    cases: Sequence[CaseCosts]

    @cached_property
    def n_cases(self) -> Counter[str]:
        return Counter(library for case in self.cases for library in case.costs)

    @cached_property
    def n_won(self) -> Counter[str]:
        return Counter(case.unbeaten[0] for case in self.cases if len(case.unbeaten) == 1)

    @cached_property
    def shared(self) -> list[CaseCosts]:
        """The cases that all the ranked libraries ran.

        A slow library runs only the small cases, where it looks its best. So one that would take
        away most of the others' cases is not ranked.
        """
        shared = list(self.cases)
        for library, _ in self.n_cases.most_common():
            own = [case for case in shared if library in case.costs]
            if 2 * len(own) > len(shared) or len(_libraries_of_all(shared)) < 2:
                shared = own or shared
        return shared

    @cached_property
    def _race(self) -> Race:
        return Race(
            {name: _log_costs(self.shared, name) for name in _libraries_of_all(self.shared)}
        )

    @property
    def ranked(self) -> list[str]:
        return self._race.ranked()

    @cached_property
    def unbeaten(self) -> list[str]:
        """The least first."""
        if len(self.shared) == 1:
            return [name for name in self.ranked if name in self.shared[0].unbeaten] or self.ranked
        return self._race.unbeaten()[0]

    def multiple(self, library: str) -> Estimate:
        """Of the first library's cost."""
        return self._race.multiple(library, self.ranked[0])

    def multiple_in(self, library: str, suite: str | None = None) -> float | None:
        """Over every case that it and the first library both ran: of one suite, or of all."""
        return self.multiple_among(library, [c for c in self.cases if suite in (None, c.suite)])

    def shared_with_first(self, library: str, cases: Sequence[CaseCosts]) -> list[CaseCosts]:
        both = {library, self.ranked[0]}
        return [case for case in cases if both <= {*case.costs}]

    def multiple_among(self, library: str, cases: Sequence[CaseCosts]) -> float | None:
        first, both = self.ranked[0], self.shared_with_first(library, cases)
        if not both:
            return None
        own, others = (statistics.fmean(_log_costs(both, name)) for name in (library, first))
        return math.exp(own - others)


def _libraries_of_all(cases: Sequence[CaseCosts]) -> list[str]:
    return [name for name in cases[0].costs if all(name in case.costs for case in cases)]


def _log_costs(cases: Sequence[CaseCosts], library: str) -> list[float]:
    """A mean for each suite or, of only one suite, its cases."""
    by_suite: dict[str, list[float]] = {}
    for case in cases:
        by_suite.setdefault(case.suite, []).append(math.log(case.costs[library]))
    first, *others = by_suite.values()
    return list(map(statistics.fmean, by_suite.values())) if others else first
