import math

import pytest

from boostbench.trials import Executor, Outcome, Runner, Store
from boostbench.trials.executors import record_of
from boostbench.trials.serve import execute


class InProcess(Executor):
    width = 1

    def __init__(self, outcome_of, width):
        self.outcome_of, self.width, self.seen = outcome_of, width, []

    def run(self, trials):
        for trial in trials:
            self.seen.append(trial)
            yield record_of(trial, self.outcome_of(trial))


@pytest.fixture
def make_runner():
    """A runner without worker processes, on one store. `runner.seen` lists what it ran."""
    with Store() as store:

        def make(outcome_of=execute, width=1):
            executor = InProcess(outcome_of, width)
            runner = Runner(store, executor)
            runner.seen = executor.seen
            return runner

        yield make


@pytest.fixture(scope="session")
def bowl():
    """In place of XGBoost: an RMSE that is least at depth 3, subsample 0.6 and 20 rounds."""

    def outcome_of(trial):
        params = trial.native
        error = (params["max_depth"] - 3) ** 2 + 30 * (params["subsample"] - 0.6) ** 2
        rounds = [10, 20, 40]
        scores = [1 + error + abs(math.log2(count / 20)) for count in rounds]
        return Outcome(seconds=1.0, details={"search_curve": {"rounds": rounds, "scores": scores}})

    return outcome_of
