"""Settings that a library reads in its own way, or ignores in silence."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from boostbench.data import generate, holdout, load_dataset
from boostbench.errors import InputError
from boostbench.libraries import DEFAULT_LIBRARIES, Spec
from boostbench.trials import Trial
from boostbench.trials.fit import Fit
from boostbench.trials.rounds import best_round, validation_split
from boostbench.trials.serve import execute

DATA = {task: generate(1500, 4, task) for task in ("regression", "binary", "multiclass")}
SMALL = Spec(n_estimators=5, max_depth=3)
every_library = pytest.mark.parametrize("library", DEFAULT_LIBRARIES)


def fit(library, spec=SMALL, task="regression", *, dataset=None, split=None, **fields):
    dataset = dataset or DATA[task]
    fields.setdefault("collect", ("trees", "fingerprint"))
    outcome = execute(Trial(dataset, split or holdout(dataset, 1200), library, spec, **fields))
    assert outcome.status == "ok", outcome.details.get("log", outcome.reason)
    return outcome


def model_of(outcome):
    return outcome.details["fingerprint"]["model"]


@every_library
@pytest.mark.parametrize("share", ["subsample", "colsample_bytree"])
def test_sampling_acts_or_is_listed_as_unmatched(library, share):
    sampled = fit(library, replace(SMALL, **{share: 0.5}))
    assert model_of(sampled) != model_of(fit(library)) or share in sampled.unmatched


@every_library
def test_a_depth_alone_leaves_no_hidden_bound_on_leaves(library):
    outcome = fit(library, Spec(n_estimators=1, max_depth=8))
    assert outcome.depth == 8
    assert outcome.n_leaves > 63


@every_library
def test_a_bound_on_leaves_alone_leaves_no_hidden_bound_on_depth(library):
    outcome = fit(library, Spec.from_settings({"n_estimators": 1, "max_leaves": 100}))
    assert outcome.n_leaves == 100
    assert outcome.depth > 7


@every_library
def test_symmetric_trees_are_grown_or_skipped(library):
    dataset, spec = DATA["binary"], replace(SMALL, grow_policy="symmetric")
    outcome = execute(Trial(dataset, holdout(dataset, 1200), library, spec, collect=("trees",)))
    expected = ("ok", 3) if library in ("reference", "catboost") else ("skipped", None)
    assert (outcome.status, outcome.depth) == expected


@pytest.mark.parametrize("task", DATA)
@pytest.mark.parametrize("library", ["reference", "xgboost", "lightgbm"])
def test_one_spec_gives_the_same_trees_where_the_bins_are_the_same(library, task):
    """Softmax too, whose hessian has another factor in each library."""
    binned = replace(DATA[task], X=np.round(DATA[task].X * 4))
    ours, theirs = (
        fit(name, replace(SMALL, n_estimators=3), dataset=binned, collect=("partitions",))
        for name in (library, "sklearn-hist")
    )
    is_same = ours.details["partitions"] == theirs.details["partitions"]
    assert is_same != ("hessian" in ours.unmatched)
    assert len(set(ours.details["partitions"])) > 1


def test_catboosts_automatic_rate_is_read_back_from_the_model():
    automatic = fit("catboost", None, native={"iterations": 10})
    stated = fit("catboost", None, native={"iterations": 10, "l2_leaf_reg": 3})
    assert automatic.effective_params["learning_rate"] == 0.5
    assert stated.effective_params["learning_rate"] == 0.03


def test_a_spec_leaves_catboost_its_way_with_many_levels():
    rng = np.random.default_rng(0)
    levels = rng.integers(100, size=1500)
    y = rng.normal(size=100)[levels] + 0.1 * rng.normal(size=1500)
    dataset = load_dataset(pd.DataFrame({"level": [f"L{n}" for n in levels], "y": y}), "y")
    spec = Spec(n_estimators=10, learning_rate=0.5, max_depth=3)
    matched, one_at_a_time = (
        fit("catboost", spec, dataset=dataset, native=native, collect=()).metrics["rmse"]
        for native in ({}, {"one_hot_max_size": 255})
    )
    assert matched < 0.8 * one_at_a_time


def test_no_default_of_catboost_switches_with_the_rounds_of_a_spec():
    before, after = (
        fit("catboost", Spec(n_estimators=n, max_depth=1), "binary", collect=()).effective_params
        for n in (199, 200)
    )
    assert {name for name in before if before[name] != after[name]} == {"iterations"}


def test_a_refit_after_early_stopping_keeps_catboosts_automatic_rate():
    small = DATA["binary"].sample(120)
    outcome = fit("catboost", None, dataset=small, split=holdout(small, 100), patience=1)
    assert outcome.n_rounds < 200
    assert outcome.effective_params["learning_rate"] < 0.03  # for so few rounds it would be 0.1+
    assert outcome.effective_params["leaf_estimation_iterations"] == 10


@every_library
@pytest.mark.parametrize("task", DATA)
def test_early_stopping_counts_rounds_by_one_rule(library, task):
    """The same count as from the whole curve, though the library ended its fit early."""
    dataset, spec = DATA[task].sample(500), Spec(n_estimators=40, learning_rate=0.5, max_depth=5)
    split = holdout(dataset, 400)
    inner = validation_split(dataset, split, seed=0)
    curve = fit(library, spec, dataset=dataset, split=inner, collect=("every_round",))
    losses = curve.details["every_round"]["rmse" if task == "regression" else "log_loss"]
    expected = best_round(losses, patience=3)
    assert expected < 37

    stopped = fit(library, spec, dataset=dataset, split=split, patience=3)
    refitted = fit(library, replace(spec, n_estimators=expected), dataset=dataset, split=split)
    assert stopped.n_rounds == expected
    assert model_of(stopped) == model_of(refitted)


def test_early_stopping_never_sees_the_test_rows():
    dataset, spec = DATA["regression"], Spec(n_estimators=60, learning_rate=0.7)
    spoilt = replace(dataset, y=np.where(np.arange(1500) < 1200, dataset.y, -dataset.y))
    clean, other = (fit("lightgbm", spec, dataset=each, patience=5) for each in (dataset, spoilt))
    assert model_of(clean) == model_of(other)
    assert clean.metrics["rmse"] < other.metrics["rmse"]


def test_a_spec_states_what_xgboosts_releases_have_changed():
    outcome = fit("xgboost")
    assert outcome.requested_params["tree_method"] == "hist"
    # From the model itself, since the configuration of XGBoost 3.5 leaves it out.
    trial = Trial(DATA["regression"], holdout(DATA["regression"], 1200), "xgboost", SMALL)
    (model := Fit(trial, trial.split)).run()
    start = model.ensemble.base_score
    assert start == pytest.approx([DATA["regression"].y[:1200].mean()], rel=1e-4)


@pytest.mark.parametrize(
    ("library", "alias", "name"),
    [("lightgbm", "eta", "learning_rate"), ("catboost", "eta", "learning_rate")],
)
def test_an_alias_overrides_the_spec(library, alias, name):
    assert fit(library, native={alias: 0.25}).effective_params[name] == 0.25


def test_a_native_device_is_never_a_silent_cpu_run():
    dataset = DATA["binary"]
    trial = Trial(dataset, holdout(dataset, 100), "xgboost", SMALL, native={"device": "cuda"})
    outcome = execute(trial)
    assert outcome.status == "skipped" or outcome.effective_params["device"].startswith("cuda")


def test_fingerprints_tell_a_changed_tree_and_ignore_the_order_of_columns():
    dataset = DATA["regression"]
    mirrored = replace(dataset, X=dataset.X[:, ::-1].copy(), columns=dataset.columns[::-1])
    plain, longer = fit("sklearn-hist"), fit("sklearn-hist", replace(SMALL, n_estimators=6))
    assert model_of(fit("sklearn-hist", dataset=mirrored)) == model_of(plain) != model_of(longer)
    assert longer.details["fingerprint"]["trees"][:5] == plain.details["fingerprint"]["trees"]


@pytest.mark.parametrize(("task", "algorithm"), [("binary", "SAMME.R"), ("regression", "R2")])
def test_the_references_adaboost_runs_as_a_trial(task, algorithm):
    native = {"algorithm": algorithm, "n_estimators": 8, "max_depth": 3}
    outcome = fit("reference", None, task, native=native, collect=("curve", "trees"))
    metric = "auc" if task == "binary" else "r2"
    assert outcome.n_trees == 8
    assert outcome.details["curve"][metric][0] < outcome.details["curve"][metric][-1]
    assert outcome.details["curve"][metric][-1] == pytest.approx(outcome.metrics[metric])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"depth": 3}, "unknown setting 'depth' .did you mean 'max_depth'"),
        ({"max_depth": 2.5}, "max_depth must be a whole number of 1 or more"),
        ({"max_depth": None}, "needs max_depth, max_leaves or both"),
        ({"learning_rate": "fast"}, "learning_rate must be above 0"),
        ({"reg_lambda": float("nan")}, "reg_lambda must be a number of 0 or more"),
        ({"drop_rate": 1}, "drop_rate must be at least 0 and below 1"),
        ({"sampling": "goss"}, "needs a subsample below 1"),
        ({"split_method": "hist"}, "choose from histogram, exact"),
    ],
)
def test_a_bad_spec_names_its_fault(settings, message):
    with pytest.raises(InputError, match=message):
        Spec.from_settings(settings)
