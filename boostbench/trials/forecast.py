"""How many fits a run has left, and about how long they will take.

The first figure comes from each library's `pace`, in its file of facts. As fits end, each entrant's
pace is corrected by what its own took, and the sum by the clock.
"""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, field

from boostbench.libraries import LIBRARIES, get_adapter
from boostbench.libraries.registry import Pace
from boostbench.trials.record import Record
from boostbench.trials.trial import Trial

Group = tuple[str, bool]

_WORKER_SECONDS = 3  # to start, and to import its library
_TRIAL_SECONDS = 0.05
_STOPPED_ROUNDS = 300  # about where early stopping ends a long fit
_TELLING_SHARE = 0.05  # of a plan; what is not yet done of it is taken to go at its pace
_PARALLEL_SHARE = 0.7  # of a fit on one thread


@dataclass(frozen=True)
class Search:
    """The fits of a search, whose parameters are not known yet."""

    like: Trial
    most_fits: int | None
    budget: float | None = None  # seconds

    @property
    def fits(self) -> int:
        in_budget = math.ceil((self.budget or 0) / expected_seconds(self.like))
        return min(filter(None, [self.most_fits, in_budget]), default=0)


@dataclass
class Planned:
    """What a command says before it fits."""

    width: int
    is_exact: bool  # a search may end early, or find its candidates in the store
    fits: int = 0
    stored: int = 0
    seconds: float = 0
    unknown: set[str] = field(default_factory=set)  # the entrants whose pace is a guess

    def add(self, trial: Trial, count: int, seconds: float) -> None:
        self.fits += count * n_fits(trial)
        self.seconds += seconds
        if not LIBRARIES[trial.library].pace:
            self.unknown.add(trial.entrant or trial.library)


def n_fits(trial: Trial) -> int:
    """A study's trial holds its own folds."""
    return 1 + trial.options.get("folds", {}).get("count", 0)


def expected_seconds(trial: Trial) -> float:
    """On a core like those that the paces were measured on."""
    pace, dataset = LIBRARIES[trial.library].pace or Pace(), trial.dataset
    rounds = trial.spec.n_estimators if trial.spec else pace.rounds
    if trial.library in LIBRARIES and trial.native:
        stated = trial.native.get(get_adapter(trial.library).rounds_parameter)
        rounds = stated if isinstance(stated, int) else rounds
    if trial.patience:
        rounds = min(rounds, _STOPPED_ROUNDS) * (1 if trial.search_metric else 2)
    elif (trial.options.get("rounds") or {}).get("patience"):  # a study's, in its own folds
        rounds = min(rounds, _STOPPED_ROUNDS)
    trees = rounds * (len(dataset.classes) if len(dataset.classes) > 2 else 1)
    columns = len(dataset.columns) + (pace.category - 1) * len(dataset.categorical)
    depth = trial.native.get(pace.depth_parameter)
    if not isinstance(depth, int):
        depth = pace.spec_depth if trial.spec else pace.default_depth
    a_tree = pace.tree + depth * columns * (pace.column + pace.cell * len(trial.split.train))
    speed_up = 1 / (1 - _PARALLEL_SHARE + _PARALLEL_SHARE / trial.threads)
    fit = trees * a_tree * 1e-6 / speed_up
    return n_fits(trial) * (_TRIAL_SECONDS + fit) + _WORKER_SECONDS * trial.metered


class Forecast:
    """Expected seconds, kept by entrant, and apart for its defaults, which build another model."""

    def __init__(self) -> None:
        self._left, self._done = defaultdict[Group, float](float), defaultdict[Group, float](float)
        self._timed: dict[Group, tuple[float, float]] = {}  # expected, and taken
        self._entrants: set[str] = set()
        self._started: float | None = None

    def add(self, trial: Trial, count: int = 1) -> float:
        """The seconds that this adds, on one worker."""
        seconds = count * expected_seconds(trial)
        self._left[_group(trial)] += seconds
        is_new = (entrant := _group(trial)[0]) not in self._entrants
        self._entrants.add(entrant)
        return seconds + _WORKER_SECONDS * is_new

    def start(self) -> None:
        self._started = self._started or time.monotonic()

    def spare(self, trial: Trial) -> None:
        """It was planned for, and needs no more time."""
        self._left[_group(trial)] = max(self._left[_group(trial)] - expected_seconds(trial), 0)

    def finish(self, trial: Trial, record: Record) -> None:
        group, expected = _group(trial), expected_seconds(trial)
        self.spare(trial)
        self._done[group] += expected
        if taken := record.seconds or record.fit_seconds or record.fit_cpu_seconds:
            before = self._timed.get(group, (0, 0))
            self._timed[group] = before[0] + expected, before[1] + taken + _TRIAL_SECONDS

    def seconds_left(self, width: int) -> float | None:
        """None until some of a plan is done, and after it."""
        ratios = {group: taken / expected for group, (expected, taken) in self._timed.items()}
        done, left = (
            sum(seconds * ratios.get(group, 1) for group, seconds in each.items())
            for each in (self._done, self._left)
        )
        if self._started is None or not done or left < _TRIAL_SECONDS:
            return None
        # The workers' start is over by now, and no fit that is left will pay for it.
        starting = _WORKER_SECONDS * len({entrant for entrant, _ in self._done})
        # The first fits to end are the shortest, and the clock has also run for the long ones.
        assumed = max(_TELLING_SHARE * (done + left) - done, 0)
        elapsed = time.monotonic() - self._started + assumed / width
        return elapsed * left / (done + starting + assumed)


def _group(trial: Trial) -> Group:
    return trial.entrant or trial.library, bool(trial.spec or trial.native)
