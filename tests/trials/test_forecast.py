"""The plan that a command tells before it fits, and the time that it has left."""

from dataclasses import replace

import pytest

from boostbench.analysis.wording import about
from boostbench.libraries import Spec
from boostbench.report.progress import plan_line, progress_bar
from boostbench.trials import Executor, Outcome, Runner, Stage, Store, forecast
from boostbench.trials.executors import record_of
from boostbench.trials.forecast import Search, expected_seconds


class Watched(Executor):
    """An executor, a clock and a progress bar. A library takes `slowness` times its pace."""

    def __init__(self, **slowness):
        self.slowness, self.now, self.plans, self.left = slowness, 1.0, [], []

    def run(self, trials):
        for trial in trials:
            seconds = self.slowness[trial.library] * expected_seconds(trial)
            self.now += seconds
            yield record_of(trial, Outcome(fit_cpu_seconds=seconds))

    def plan(self, planned):
        self.plans.append(planned)

    def update(self, done, total, upcoming, stage, seconds_left):
        self.left.append((self.now, seconds_left))


def test_a_plan_counts_each_fit_once_and_none_that_is_stored(trial):
    watched = Watched(lightgbm=1)
    trials = [replace(trial, library="lightgbm", seed=seed) for seed in (0, 1, 2, 2)]
    with Store() as store:
        runner = Runner(store, watched, watched)
        runner.run(trials[:1])
        runner.expect(trials)
        runner.expect([], [Search(trials[0], 30), Search(trials[0], 10**9, budget=600)])
        runner.run(trials)
        runner.expect(trials)
    some, searches, none = watched.plans
    reused = "reused from an earlier run"
    assert plan_line(some) == f"Planned: 2 fits (1 more {reused}), in under a minute."
    assert plan_line(searches).endswith("fits, in about 10 minutes.")
    assert plan_line(none) == f"Planned: no new fits; 3 fits {reused}."


def test_a_count_starts_again_only_under_the_name_of_another_stage(trial, capsys):
    trials = [replace(trial, library="lightgbm", seed=seed) for seed in range(4)]
    with Store() as store, progress_bar() as progress:
        runner = Runner(store, Watched(lightgbm=1), progress)
        runner.run(trials[:2])
        runner.run(trials[2:3], stage=Stage("Auditing LightGBM"))
        runner.run(trials[3:], stage=None)
    counts = [f"Fitting: {done} of 2 fits done" for done in range(3)]
    assert capsys.readouterr().err.splitlines() == [*counts, "Auditing LightGBM"]


def test_the_time_left_follows_each_librarys_own_fits(trial, monkeypatch):
    watched = Watched(lightgbm=0.5, xgboost=20)
    monkeypatch.setattr(forecast.time, "monotonic", lambda: watched.now)
    plan = [("lightgbm", 0), ("xgboost", 0), *(("xgboost", seed) for seed in range(1, 9))]
    spec = Spec(n_estimators=10**6)
    trials = [replace(trial, library=name, seed=seed, spec=spec) for name, seed in plan]
    with Store() as store:
        runner = Runner(store, watched, watched)
        runner.expect(trials)
        runner.run(trials)
    assert watched.left[0][1] is watched.left[-1][1] is None
    for now, left in watched.left[2:-1]:
        assert left == pytest.approx(watched.now - now, rel=0.01)


def test_a_slow_start_is_not_multiplied_by_the_whole_plan(trial, monkeypatch):
    watched = Watched(lightgbm=1)
    monkeypatch.setattr(forecast.time, "monotonic", lambda: watched.now)
    short, long = (
        replace(trial, library="lightgbm", spec=Spec(n_estimators=n)) for n in (1, 10**7)
    )
    plan = forecast.Forecast()
    seconds = plan.add(short) + plan.add(long)
    plan.start()
    watched.now += 30
    plan.finish(short, record_of(short, Outcome(fit_cpu_seconds=1e-3)))
    assert seconds / 2 < plan.seconds_left(1) < 2 * seconds


@pytest.mark.parametrize(
    ("library", "depth"), [("r-gbm", "interaction.depth"), ("sklearn-gb", "max_depth")]
)
def test_without_histograms_each_step_of_depth_adds_as_much_time(trial, library, depth):
    stumps, two, five = (
        expected_seconds(replace(trial, library=library, native={depth: n})) for n in (1, 2, 5)
    )
    assert two > stumps
    assert five - stumps == pytest.approx(4 * (two - stumps))


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (30, "under a minute"),
        (70, "about 1 minute"),
        (1390, "about 25 minutes"),
        (7e3, "about 2 hours"),
    ],
)
def test_an_estimate_has_few_digits(seconds, words):
    assert about(seconds) == words
