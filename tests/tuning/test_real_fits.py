"""Searches, the tuned contest and inert parameters, on the libraries themselves."""

from dataclasses import replace

import numpy as np
import pytest

from boostbench.analysis.intervals import corrected_estimate
from boostbench.data import folds, generate, holdout, load_dataset
from boostbench.libraries import DEFAULT_LIBRARIES, LIBRARIES, Entrant, Spec, get_adapter
from boostbench.trials import Trial
from boostbench.tuning.contest import tuned_trials
from boostbench.tuning.no_effect import dimensions_without_effect, settings_without_effect
from boostbench.tuning.plan import Plan
from boostbench.tuning.search import AutomaticRate, run_search
from boostbench.tuning.space import in_target_units, space_for

DATASET = generate(300, 4)
TRIAL = Trial(DATASET, holdout(DATASET, 200), "lightgbm")


@pytest.mark.parametrize(
    "library",
    [
        pytest.param(name, marks=[pytest.mark.requires(name)] * (name in ("r-gbm", "h2o")))
        for name, each in LIBRARIES.items()
        if each.role != "baseline"
    ],
)
def test_every_booster_has_a_space_of_its_own_parameters(library):
    space = space_for(library)
    assert {*space.start, *space.fixed} <= set(get_adapter(library).parameter_names())
    for each in space.dimensions:
        assert each.start in each.grid
        assert not each.bounds or all(each.tidy(value) == value for value in each.grid)


@pytest.mark.parametrize("library", DEFAULT_LIBRARIES)
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_the_best_parameters_give_the_score_that_the_search_saw(make_runner, library, task):
    """And the library stopped early: the rounds came from its curve, not from their bound."""
    dataset, runner = generate(200, 4, task), make_runner()
    splits, trial = folds(dataset, 2, seed=0), replace(TRIAL, dataset=dataset, library=library)
    best = run_search(
        runner, trial, splits, space_for(library), Plan(candidates=1), "log_loss"
    ).best
    assert all(50 < record.n_rounds < 1000 for record in runner.store.records())

    refits = runner.run([replace(trial, split=each, native=best.model_params) for each in splits])
    assert [record.n_rounds for record in refits] == [best.rounds] * 2
    assert [record.metrics["log_loss"] for record in refits] == pytest.approx(
        best.fold_scores, 1e-5
    )


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_each_library_may_one_hot_encode_many_levels_where_there_are_any(library):
    def one_hot_bounds(**table):
        dimensions = space_for(library, **table).dimensions
        return [each.bounds for each in dimensions if "onehot" in each.name.replace("_", "")]

    assert one_hot_bounds(has_categoricals=True) == [(2, 255)]
    assert one_hot_bounds(has_categoricals=False) == []


@pytest.mark.parametrize(
    "named",
    [{"l2_leaf_reg": 3}, {"leaf_estimation_method": "Newton"}, {"leaf_estimation_iterations": 1}],
)
def test_catboost_keeps_its_automatic_rate_when_a_default_is_named(make_runner, named):
    dataset, runner = generate(300, 4, "regression"), make_runner()
    trial = Trial(dataset, holdout(dataset, 200), "catboost")
    restored = AutomaticRate(runner, trial).restored
    for rounds in ({"iterations": 10}, {"iterations": 60}):
        natives = (rounds, restored(rounds | named), rounds | named)
        records = runner.run([replace(trial, native=each) for each in natives])
        default, kept, lost = (record.metrics["rmse"] for record in records)
        assert kept == pytest.approx(default, 1e-6) != lost
    assert restored(named | {"learning_rate": 0.2})["learning_rate"] == 0.2


@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e200, 0), (1, 1.7e9)])
def test_only_a_built_in_l1_penalty_follows_the_targets_spread(unit, offset):
    y = np.resize([-2.0, 2.0], 300) * unit + offset
    y[200:] *= 1000  # test rows have no say
    dataset = replace(generate(300, 4, "regression"), y=y, weights=np.full(300, 1 / unit))
    built_in, own = space_for("xgboost"), space_for("xgboost", vary={"reg_alpha": (0.1, 1.0)})
    scaled = in_target_units(built_in, "xgboost", dataset, TRIAL.split)
    (changed,) = set(scaled.dimensions) - set(built_in.dimensions)
    assert changed.name == "reg_alpha"
    assert np.divide(changed.bounds, unit) == pytest.approx([0.002, 20])
    assert changed.at(0.5) / unit == pytest.approx(0.2)
    assert in_target_units(own, "xgboost", dataset, TRIAL.split) == own


def test_stated_rounds_are_all_fitted(make_runner):
    space = space_for("lightgbm", vary={"n_estimators": [2, 30]})
    found = run_search(make_runner(), TRIAL, folds(DATASET, 2, 0), space, Plan("grid"), "auc")
    assert [each.rounds for each in found.candidates] == [2, 30]
    assert found.best.model_params == {"n_estimators": 30}


def test_on_shuffled_labels_the_tuned_contest_is_no_better_than_a_constant(make_runner):
    dataset = load_dataset("breast_cancer").sample(200)
    dataset = replace(dataset, X=dataset.X[:, :8], columns=dataset.columns[:8])
    dataset = replace(dataset, y=np.random.default_rng(0).permutation(dataset.y))
    splits, runner = folds(dataset, 5, seed=0), make_runner()
    options = {"metric": "auc", "budget": None, "trials": 8, "threads": 1, "seed": 0}
    entry = tuned_trials(runner, dataset, splits, [Entrant("lightgbm", "lightgbm")], **options)[
        "lightgbm"
    ]

    assert entry.search_trials == 5 * 8
    for split, searched in zip(splits, np.split(np.array(runner.seen), 5), strict=True):
        for trial in searched:
            assert {*trial.split.train, *trial.split.test} == set(split.train)
    leads = [record.metrics["auc"] - 0.5 for record in runner.run(entry.trials)]
    assert corrected_estimate(leads, 1 / 4).low < 0


def test_the_contest_gives_every_library_the_same_time(make_runner, bowl):
    def outcome_of(trial):
        outcome = bowl(replace(trial, native={"max_depth": 3, "subsample": 1}))
        seconds = {"xgboost": 1, "lightgbm": 4, "catboost": 20}[trial.library]
        return replace(outcome, seconds=seconds)

    options = {"metric": "log_loss", "budget": 60, "threads": 1, "seed": 0}
    libraries, splits = ["xgboost", "lightgbm", "catboost"], folds(DATASET, 2, seed=0)
    entries = tuned_trials(
        make_runner(outcome_of),
        DATASET,
        splits,
        [Entrant(name, name) for name in libraries],
        **options,
    )
    fast, slow, too_slow = entries.values()
    assert (fast.search_trials, fast.search_seconds, fast.warnings) == (20, 60, [])
    assert slow.warnings == ["LightGBM had time for only 2 candidates a fold: raise --budget."]
    assert too_slow.warnings[0].startswith("CatBoost took 120 s of its 60.0 s")


def test_each_fold_of_the_contest_draws_its_own_candidates(make_runner, bowl):
    runner, options = make_runner(bowl), {"budget": None, "trials": 6, "threads": 1, "seed": 0}
    splits = folds(DATASET, 3, seed=0)
    entries = tuned_trials(
        runner, DATASET, splits, [Entrant("xgboost", "xgboost")], metric="log_loss", **options
    )
    assert len({repr(trial.native) for trial in runner.seen}) == 1 + 3 * 5
    assert "hardly tuned" in entries["xgboost"].warnings[0]


def test_a_native_parameter_that_changes_nothing_is_named(make_runner):
    settings = {"subsample": 0.5, "n_estimators": 5, "num_leaves": 31, "reg_lambda": 9}
    assert settings_without_effect(make_runner(), [replace(TRIAL, native=settings)], settings) == [
        "subsample=0.5 has no effect in LightGBM: without it, the model is the same."
    ]


def test_a_setting_is_inert_only_in_the_libraries_that_ignore_it(make_runner):
    settings = {"n_estimators": 3, "reg_alpha": 2, "learning_rate": 0.1}
    trials = [
        replace(TRIAL, library=name, spec=Spec.from_settings(settings), timed=True)
        for name in ("xgboost", "sklearn-hist")
    ]
    (sentence,) = settings_without_effect(make_runner(), trials, settings)
    assert sentence.startswith("reg_alpha=2 has no effect in scikit-learn hist:")


def test_a_varied_parameter_that_changes_nothing_is_named(make_runner):
    space = space_for("lightgbm", vary={"subsample": (0.5, 1), "num_leaves": [2, 4]})
    trial = replace(TRIAL, native=space.start | {"n_estimators": 3})
    assert dimensions_without_effect(make_runner(), trial, space) == [
        "subsample has no effect in LightGBM: the best model is the same at 0.5 and at 1.0."
    ]
