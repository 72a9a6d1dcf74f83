"""The five searches and their limits, on a surface whose optimum is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boostbench.data import folds, generate
from boostbench.errors import InputError
from boostbench.trials import Outcome, Trial
from boostbench.tuning.importance import importances
from boostbench.tuning.methods import most_candidates
from boostbench.tuning.plan import METHODS, Genetics, Plan
from boostbench.tuning.search import Candidate, run_search
from boostbench.tuning.space import space_for

DATASET = generate(40, 2, "regression")
FOLDS = folds(DATASET, 2, seed=0)
SPACE = space_for("xgboost", has_categoricals=False)
SMALL = {"max_depth": [3, 6, 9], "subsample": [0.6, 1.0]}


def search(runner, plan, space=SPACE, seed=0):
    template = Trial(DATASET, FOLDS[0], "xgboost", seed=seed)
    return run_search(runner, template, FOLDS, space, plan, "rmse")


@pytest.mark.parametrize(
    ("method", "count", "at_most"),
    [("grid", 27, 5.8), ("staged", 29, 1), ("random", 30, 2), ("tpe", 30, 2), ("genetic", None, 2)],
)
def test_each_search_ends_by_itself_near_the_optimum(make_runner, bowl, method, count, at_most):
    found = search(make_runner(bowl), Plan(method))
    assert found.ending == "complete"
    assert found.candidates[0].params == SPACE.start
    assert found.best.score <= at_most + 1e-9 < found.candidates[0].score
    assert found.best.model_params == found.best.params | {"n_estimators": 20}
    assert count in (None, len(found.candidates))
    assert len(found.candidates) <= most_candidates(SPACE, Plan(method))


@pytest.mark.parametrize("method", ["tpe", "genetic"])
def test_a_learning_search_closes_in(make_runner, bowl, method):
    def late_scores(method):
        found = search(make_runner(bowl), Plan(method, candidates=45))
        return np.median([each.score for each in found.candidates[25:]])

    assert late_scores(method) < late_scores("random") / 2


@pytest.mark.parametrize("method", METHODS)
def test_a_resumed_search_takes_the_same_path_on_any_number_of_workers(make_runner, bowl, method):
    def interrupted(trial):
        if len(first.seen) > 21:
            raise KeyboardInterrupt
        return bowl(trial)

    first, plan = make_runner(interrupted), Plan(method, candidates=14)
    with pytest.raises(KeyboardInterrupt):
        search(first, plan)
    second = make_runner(bowl, width=6)
    resumed = search(second, plan)
    assert (second.trials_reused, second.trials_run) == (21, 7)
    assert resumed.ending == "trials"

    third = make_runner(bowl)
    assert search(third, plan) == resumed
    assert third.trials_run == 0
    assert method == "staged" or search(third, plan, seed=1).candidates != resumed.candidates


def test_tpe_is_led_by_the_scores_from_its_third_candidate(make_runner, bowl):
    def proposals(metric):
        template = Trial(DATASET, FOLDS[0], "xgboost")
        found = run_search(make_runner(bowl), template, FOLDS, SPACE, Plan(candidates=3), metric)
        return [each.params for each in found.candidates]

    lowering, raising = proposals("rmse"), proposals("r2")
    assert lowering[:2] == raising[:2]
    assert lowering[2] != raising[2]


def test_the_staged_search_follows_the_recipe(make_runner, bowl):
    found = search(make_runner(bowl), Plan("staged"))
    stages = list(dict.fromkeys(each.stage for each in found.candidates))
    assert stages == ["rate", "shape", "sampling", "regularisation", "lower rate"]
    last = [each.params for each in found.candidates[-2:]]
    assert [each["learning_rate"] for each in last] == [0.15, 0.06]
    assert {(each["max_depth"], each["subsample"]) for each in last} == {(3, 0.6)}


def test_without_mutation_children_only_recombine_their_parents(make_runner, bowl):
    def candidates(**rates):
        genetics = Genetics(population=6, tournament=2, generations=2, **rates)
        return search(make_runner(bowl), Plan("genetic", genetics=genetics)).candidates

    assert len(candidates(mutation=0, crossover=0)) == 6
    assert len(candidates(mutation=1)) == 6 + 2 * 5
    genes = [set(each.params.items()) for each in candidates(mutation=0, crossover=1)]
    assert set() < set().union(*genes[6:]) <= set().union(*genes[:6])


def test_a_candidate_that_ends_after_the_budget_does_not_count(make_runner, bowl):
    runner = make_runner(bowl)
    found = search(runner, Plan("random", budget=6.5))
    assert (len(found.candidates), found.seconds, found.ending) == (3, 6, "budget")
    assert runner.trials_run == 7
    assert len(search(runner, Plan("random", budget=0.5)).candidates) == 1


def test_a_search_stops_when_it_no_longer_improves(make_runner, bowl):
    found = search(make_runner(bowl), Plan("random", stop_after=4))
    assert found.ending == "no_improvement"
    assert len(found.candidates) == found.best.number + 4


@pytest.mark.parametrize("method", ["random", "genetic", "tpe"])
def test_a_small_space_is_exhausted_not_searched_forever(make_runner, bowl, method):
    found = search(make_runner(bowl), Plan(method, budget=1e9), space_for("xgboost", vary=SMALL))
    assert (found.ending, found.best.score) == ("exhausted", 1)
    assert len(found.candidates) <= 6


@pytest.mark.parametrize("method", METHODS)
def test_failed_candidates_are_listed_and_the_search_goes_on(make_runner, bowl, method):
    def deep_ones_fail(trial):
        return Outcome(status="failed") if trial.native["max_depth"] > 6 else bowl(trial)

    found = search(make_runner(deep_ones_fail), Plan(method, candidates=12))
    assert {each.status for each in found.candidates} == {"ok", "failed"}
    assert len(found.candidates) == 12
    hopeless = search(make_runner(lambda _: Outcome(status="failed")), Plan(method), seed=1)
    assert (hopeless.best, hopeless.ending, len(hopeless.candidates)) == (None, "failures", 3)


def test_rounds_come_from_the_mean_curve_as_far_as_every_fold_went(make_runner, bowl):
    curves = {"fold 1": [5, 1, 2], "fold 2": [9, 8, 3, 0]}

    def outcome_of(trial):
        scores, outcome = curves[trial.split.name], bowl(trial)
        rounds = list(range(1, len(scores) + 1))
        return replace(outcome, details={"search_curve": {"rounds": rounds, "scores": scores}})

    best = search(make_runner(outcome_of), Plan(candidates=1)).best
    assert (best.rounds, best.fold_scores, best.score) == (3, [2, 3], 2.5)


def test_the_parameters_that_shape_the_surface_matter_most(make_runner, bowl):
    candidates = search(make_runner(bowl), Plan("random", candidates=50)).candidates
    first, *rest = importances(candidates)
    assert first.name == "max_depth"
    assert first.interval[0] > max(each.interval[1] for each in rest)
    assert importances(candidates[:9]) == []
    assert not any(
        each.share or each.interval[0] for each in importances(candidates, has_learnt=False)
    )


@pytest.mark.parametrize(("effect", "least", "most"), [(0, 0, 0.05), (np.sqrt(3), 0.9, 1)])
def test_noise_is_not_called_important_and_a_real_effect_is(effect, least, most):
    """The effect, with its best value inside the range, makes three quarters of the variance."""
    rng, credited = np.random.default_rng(0), []
    for _ in range(100):
        drawn = [SPACE.draw(rng) for _ in range(30)]
        distances = np.abs([params["subsample"] - 0.75 for params in drawn])
        scores = effect * distances / distances.std() + rng.normal(size=30)
        found = importances(
            [
                Candidate(number=1, stage="", params=params, score=1e-200 * score)
                for params, score in zip(drawn, scores, strict=True)
            ]
        )
        assert all(bool(each.share) == (each.interval[0] > 0) for each in found)
        assert all(0 <= each.interval[0] <= each.share <= each.interval[1] <= 1 for each in found)
        credited.append({each.name for each in found if each.share})
    assert least <= np.mean(["subsample" in names for names in credited]) <= most
    assert np.mean([bool(names - {"subsample"}) for names in credited]) <= 0.05


@given(st.floats(0, 1, exclude_max=True), st.sampled_from([(1, 3), (1, 300), (0.9991, 0.9999)]))
def test_a_drawn_value_keeps_its_bounds_and_its_type(share, bounds):
    (dimension,) = space_for("xgboost", vary={"max_bin": bounds}).dimensions
    assert bounds[0] <= dimension.at(share) <= bounds[1]
    assert type(dimension.at(share)) is type(bounds[0])
    assert len(dimension.grid) == 3


def test_a_setting_takes_its_parameter_out_of_the_search_under_any_alias():
    space = space_for("lightgbm", {"bagging_fraction": 0.5, "num_trees": 7})
    assert "subsample" not in space.start
    assert space.fixed == {"subsample_freq": 1, "subsample": 0.5, "n_estimators": 7}
    assert space.max_rounds is None


@pytest.mark.parametrize(
    ("settings", "vary", "message"),
    [
        ({"max_dept": 3}, {}, "did you mean 'max_depth'"),
        ({"max_depth": 3}, {"max_depth": [1, 2]}, "both --set and --vary"),
        ({}, {"max_depth": [3, 3]}, "two or more values"),
        ({}, {"max_depth": (8, 2)}, "from a lower number to a higher"),
        ({}, {"max_depth": ("a", 2)}, "from a lower number to a higher"),
        (space_for("xgboost").start, {}, "no parameter is left"),
    ],
)
def test_a_bad_space_names_its_fault(settings, vary, message):
    with pytest.raises(InputError, match=message):
        space_for("xgboost", settings, vary)
