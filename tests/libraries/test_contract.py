"""What every adapter must do. A new row in LIBRARIES is covered with no change here."""

from dataclasses import make_dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from boostbench.data import holdout, load_dataset
from boostbench.libraries import LIBRARIES, Spec, configure, get_adapter
from boostbench.libraries.adapter import UNTRANSLATED
from boostbench.trials import Trial
from boostbench.trials.executors import record_of
from boostbench.trials.fit import Fit
from boostbench.trials.serve import execute

ROWS, TRAINING_ROWS, ROUNDS = 400, 300, 12
SPEC = Spec(n_estimators=ROUNDS, learning_rate=0.3, max_depth=3, min_samples_leaf=5)
TASKS = ("binary", "multiclass", "regression")
DETAILS = (
    "every_round", "predictions", "trees", "importances", "snippet", "fingerprint", "reloaded",
)  # fmt: skip
NEEDS_A_TOOL = ("r-gbm", "h2o")


@pytest.fixture(params=LIBRARIES)
def library(request, require):
    if request.param in NEEDS_A_TOOL:
        require(request.param)
    return request.param


boosters = pytest.mark.parametrize(
    "library", [name for name, each in LIBRARIES.items() if each.role != "baseline"], indirect=True
)


@cache
def table(task):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=ROWS),
            "it's [a] signal": rng.normal(size=ROWS),
            "level": rng.choice(["a", "b", "c", "d", None], ROWS),
        }
    )
    y = 2 * frame["it's [a] signal"] + frame["level"].eq("b") + 0.3 * rng.normal(size=ROWS)
    names = {"binary": ["no", "yes"], "multiclass": ["a", "b", "c"]}.get(task)
    return frame.assign(y=pd.qcut(y, len(names), labels=names).astype(str) if names else y)


@cache
def trial(library, task):
    dataset = load_dataset(table(task), "y")
    return Trial(dataset, holdout(dataset, TRAINING_ROWS), library, SPEC, collect=DETAILS)


def run(trial):
    """In this process, and as the store would give it back."""
    return record_of(trial, execute(trial)).as_stored()


def succeed(trial):
    record = run(trial)
    assert record.status == "ok", record.details.get("log", record.reason)
    return record


@cache
def fitted(library, task):
    if (library, task) == ("r-gbm", "multiclass"):
        assert run(trial(library, task)).status == "skipped"
        pytest.skip("gbm has no working multiclass loss")
    return succeed(trial(library, task))


@pytest.mark.parametrize("task", TASKS)
def test_it_learns_and_predicts_in_the_agreed_shape(library, task):
    record = fitted(library, task)
    predictions = record.predictions
    if task == "regression":
        assert predictions.shape == (ROWS - TRAINING_ROWS,)
    else:
        assert predictions.shape == (ROWS - TRAINING_ROWS, 2 if task == "binary" else 3)
        np.testing.assert_allclose(predictions.sum(axis=1), 1, atol=1e-6)
    fit = record.metrics["r2" if task == "regression" else "accuracy"]
    assert fit < 0.6 if library == "constant" else fit > 0.7
    assert record.model_bytes > 0


@boosters
@pytest.mark.parametrize("task", TASKS)
def test_the_curve_ends_at_the_models_own_score(library, task):
    record = fitted(library, task)
    curve = record.details["every_round"]
    assert curve["rounds"] == list(range(1, ROUNDS + 1))
    assert {name: curve[name][-1] for name in record.metrics} == pytest.approx(record.metrics, 1e-5)


@boosters
def test_rounds_count_from_one(library):
    shorter = replace(trial(library, "regression"), spec=replace(SPEC, n_estimators=3), collect=())
    curve = fitted(library, "regression").details["every_round"]["rmse"]
    assert succeed(shorter).metrics["rmse"] == pytest.approx(curve[2], rel=1e-5)


@boosters
def test_the_record_describes_the_model_that_was_built(library):
    record = fitted(library, "regression")
    assert record.n_rounds == record.n_trees == ROUNDS
    assert record.effective_params[get_adapter(library).rounds_parameter] == ROUNDS
    assert record.depth == 3 or "max_depth" in record.unmatched
    importances = record.details["importances"]
    assert np.argmax(importances["gain" if library != "h2o" else "frequency"]) == 1


def test_parameters_are_read_back_as_they_were_asked_for(library):
    record = fitted(library, "regression")
    shared = record.requested_params.keys() & record.effective_params.keys()
    assert len(shared) >= len(record.requested_params) * 0.75
    assert {name: record.effective_params[name] for name in shared} == pytest.approx(
        {name: record.requested_params[name] for name in shared}
    )


def test_a_seed_repeats_the_model_and_no_file_is_written(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    again = succeed(replace(trial(library, "binary"), collect=("fingerprint",)))
    assert again.details["fingerprint"] == fitted(library, "binary").details["fingerprint"]
    assert list(tmp_path.iterdir()) == []


def test_weights_reach_the_library(library):
    """Where the features say nothing, the heavier class must be the likelier."""
    plain = trial(library, "binary")
    y = np.arange(ROWS) % 2
    for heavier in (0, 1):
        dataset = replace(plain.dataset, y=y, weights=np.where(y == heavier, 20.0, 1.0))
        weighted = succeed(replace(plain, dataset=dataset, collect=("predictions",)))
        assert np.median(weighted.predictions, axis=0).argmax() == heavier


def test_a_misspelt_parameter_is_refused(library):
    record = run(replace(trial(library, "binary"), native={"lerning_rate": 0.1}))
    assert record.status == "failed"
    assert record.reason.startswith("unknown parameter 'lerning_rate'")


def test_cuda_without_a_gpu_is_a_skip_and_never_a_cpu_run(library):
    from catboost.utils import get_gpu_device_count

    if get_gpu_device_count():
        pytest.skip("this machine has a GPU")
    record = run(replace(trial(library, "binary"), device="cuda"))
    assert record.status == "skipped"
    assert "GPU" in record.reason


@pytest.mark.parametrize("task", TASKS)
def test_the_snippet_builds_the_same_model(library, task):
    record = fitted(library, task)
    if "snippet" not in record.details:
        assert library in ("constant", "sklearn-gb", "sklearn-adaboost", *NEEDS_A_TOOL)
        return
    built = {"frame": table(task)[:TRAINING_ROWS]}
    exec(record.details["snippet"], built)
    predict = getattr(built["model"], "predict_proba", built["model"].predict)
    new_rows = table(task)[TRAINING_ROWS:].drop(columns="y")
    np.testing.assert_allclose(predict(built["features"](new_rows)), record.predictions, 1e-6)


def test_a_saved_model_predicts_the_same(library):
    details = fitted(library, "binary").details
    if library == "constant":
        assert "reloaded" in details["not_collected"]
    else:
        assert details["reloaded"] == {"largest_difference": 0}


@pytest.mark.parametrize(
    ("ability", "change"),
    [
        ("exact", {"split_method": "exact"}),
        ("goss", {"sampling": "goss", "subsample": 0.6}),
        ("dart", {"drop_rate": 0.3}),
    ],
)
@boosters
def test_a_method_changes_the_model_or_is_skipped(library, ability, change):
    base = replace(trial(library, "regression"), encoding="codes", collect=("fingerprint",))
    base = replace(base, spec=replace(SPEC, max_bins=16, subsample=change.get("subsample", 1)))
    record = run(replace(base, spec=replace(base.spec, **change)))
    if ability not in get_adapter(library).abilities:
        assert record.status == "skipped"
        return
    assert record.metrics["r2"] > 0.6, record.reason
    plain = succeed(base)
    is_same = record.details["fingerprint"] == plain.details["fingerprint"]
    assert is_same == (ability == "exact" and "split_method" in plain.unmatched)


@boosters
def test_sparse_one_hot_input_runs_or_is_skipped(library):
    changes = {"encoding": "one_hot", "sparse": True, "collect": ("importances",)}
    record = run(replace(trial(library, "regression"), **changes))
    if "sparse" not in get_adapter(library).abilities:
        assert record.status == "skipped"
        return
    assert record.metrics["r2"] > 0.85, record.reason
    noise, signal, level = record.details["importances"]["gain"]
    assert noise < level < signal


@pytest.mark.parametrize("task", TASKS)
def test_it_accounts_for_every_setting(library, task):
    train, adapter = (
        Fit(trial(library, task), trial(library, task).split).train,
        get_adapter(library),
    )
    leafwise = {"grow_policy": "leafwise", "max_depth": None, "max_leaves": 20}
    for changes in ({}, leafwise, {"max_leaves": 5}, {"reg_alpha": 1, "subsample": 0.5}):
        unmatched = configure(adapter, train, replace(SPEC, **changes), {}).unmatched
        assert [name for name, how in unmatched.items() if how.startswith(UNTRANSLATED)] == []


@boosters
def test_a_setting_that_an_adapter_does_not_know_is_reported(library):
    newer = make_dataclass("Newer", [("path_smoothing", float, 3.0)], bases=(Spec,), frozen=True)
    fit = Fit(replace(trial(library, "binary"), spec=newer()), trial(library, "binary").split)
    assert "path_smoothing" in {*fit.unmatched, *fit.params}
