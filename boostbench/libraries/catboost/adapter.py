"""CatBoost, through its scikit-learn estimators."""

import inspect
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boostbench.data import Matrix
from boostbench.libraries.adapter import (
    Construction,
    EstimatorAdapter,
    EvalSet,
    Predictions,
    UnsupportedError,
    by_column,
    estimator_kind,
    installed_version,
    row_arguments,
    saved_bytes,
    stages_at,
)
from boostbench.libraries.gpu import describe_gpu
from boostbench.libraries.spec import Spec, Translation, clipped_huber, holding
from boostbench.tasks import MULTICLASS, Task

_GROW_POLICIES = {"depthwise": "Depthwise", "leafwise": "Lossguide", "symmetric": "SymmetricTree"}
_MOST_DEPTH = 16
# The 3 levels that XGBoost and LightGBM split one-hot, and the missing one. Its own bound, 2, lets
# statistics merge a few small levels; a high one would take away its way with many levels.
_MOST_ONE_HOT_LEVELS = 4

# CatBoost refuses a parameter that it gets under two names.
_ALIASES = {
    "n_estimators": "iterations", "num_boost_round": "iterations", "num_trees": "iterations",
    "eta": "learning_rate", "max_depth": "depth", "num_leaves": "max_leaves",
    "min_child_samples": "min_data_in_leaf", "reg_lambda": "l2_leaf_reg", "max_bin": "border_count",
    "colsample_bylevel": "rsm", "random_state": "random_seed", "objective": "loss_function",
}  # fmt: skip

# Left alone, it samples rows, adds noise to split scores and takes up to ten steps a leaf, and
# which of these it does depends on the loss and on the number of rounds.
_PLAIN_NEWTON_BOOSTING = {
    "boosting_type": "Plain",
    "bootstrap_type": "No",
    "random_strength": 0,
    "score_function": "L2",
    "leaf_estimation_method": "Newton",
    "leaf_estimation_iterations": 1,
    "leaf_estimation_backtracking": "No",
}


# As the other libraries fit these. Newton's step would divide by hessians of 0.
_BY_LOSS = {
    "absolute": {"leaf_estimation_method": "Exact"},
    "quantile": {"leaf_estimation_method": "Exact"},
    "huber": {"leaf_estimation_method": "Gradient"},
}
_PREPARATION = """\
X = X.astype(object)  # CatBoost takes levels as whole numbers, and none may be missing
for index in map(columns.index, categorical):
    X[:, index] = np.nan_to_num(X[:, index].astype(float), nan=-1).astype(int)"""
_LOADING = """
def load(path):
    import catboost

    return catboost.CatBoost().load_model(str(path))


def predict(model, X):
    if coding["classes"]:
        return model.predict(X, prediction_type="Probability")
    has_log_link = model.get_all_params()["loss_function"].startswith(("Poisson", "Tweedie"))
    return model.predict(X, prediction_type="Exponent" if has_log_link else "RawFormulaVal")"""


class CatBoost(EstimatorAdapter):
    rounds_parameter = "iterations"
    model_format = "cbm"
    exported = ("model.cbm", _LOADING)
    abilities = frozenset({"symmetric", "sparse", "categorical", "cuda"})
    cuda_params = {"task_type": "GPU", "devices": "0"}  # left alone, it takes every GPU
    replayable_params = {"one_hot_max_size": 255}
    loss_parameter = "loss_function"
    losses = {
        "squared": "RMSE", "absolute": "MAE", "huber": "Huber", "robust": "LogCosh",
        "quantile": "Quantile", "poisson": "Poisson", "tweedie": "Tweedie",
        "ranking": "YetiRank YetiRankPairwise LambdaMart PairLogit PairLogitPairwise "
        "StochasticRank QueryRMSE QuerySoftMax",
        "logistic": "logloss crossentropy multiclass multiclassonevsall focal",
    }  # fmt: skip
    loss_shapes = {
        "quantile": ("alpha", 0.5),
        "tweedie": ("variance_power", None),
        "huber": ("delta", None),
    }
    starts_from_zero = ("poisson", "tweedie", "huber")
    class_weight_parameters = ("scale_pos_weight", "class_weights", "auto_class_weights")
    decided_by_rounds = ("learning_rate", "leaf_estimation_iterations", "max_ctr_complexity")
    # From UpdateLearningRate, in its options_helper.cpp. Turned off, the rate is 0.03.
    automatic_rate = (
        ("l2_leaf_reg", "leaf_estimation_method", "leaf_estimation_iterations"),
        ("iterations", "loss_function", "boost_from_average", "task_type"),
    )

    def version(self) -> str:
        return installed_version("catboost")

    def parameter_names(self) -> Collection[str]:
        from catboost import CatBoostClassifier, CatBoostRegressor

        signatures = map(inspect.signature, (CatBoostClassifier, CatBoostRegressor))
        return {name for each in signatures for name in each.parameters} - {"thread_count"}

    def usual_name(self, name: str) -> str:
        return _ALIASES.get(name, name)

    def loss_params(self, task: Task) -> dict[str, Any]:
        """It takes a loss's options within its name."""
        params = super().loss_params(task)
        for option in params.keys() - {self.loss_parameter}:
            params[self.loss_parameter] += f":{option}={params.pop(option)}"
        return params

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        policy = "symmetric" if spec.grow_policy == "auto" else spec.grow_policy
        depth = (spec.max_depth or _MOST_DEPTH) if policy == "leafwise" else spec.full_depth
        mean_weight = 1.0 if train.weights is None else float(train.weights.mean())
        params: dict[str, Any] = {
            "iterations": spec.n_estimators,
            "learning_rate": spec.learning_rate,
            "grow_policy": _GROW_POLICIES[policy],
            "depth": min(depth, _MOST_DEPTH),
            "l2_leaf_reg": spec.reg_lambda / mean_weight,  # it multiplies L2 by that
            "border_count": spec.max_bins - 1,
            "rsm": spec.colsample_bytree,
            **_PLAIN_NEWTON_BOOSTING,
        }
        if policy == "leafwise":
            params["max_leaves"] = spec.most_leaves
        if policy != "symmetric":
            params["min_data_in_leaf"] = spec.min_samples_leaf
        if spec.subsample < 1:
            params |= {"bootstrap_type": "Bernoulli", "subsample": spec.subsample}
        params |= _BY_LOSS.get(loss := train.task.objective, {})
        if train.task is not MULTICLASS and loss not in (*self.starts_from_zero, "ranking"):
            params["boost_from_average"] = True
        if train.categorical:
            # No other library builds new features from pairs of columns.
            params |= {"one_hot_max_size": _MOST_ONE_HOT_LEVELS, "max_ctr_complexity": 1}
        return Translation(
            params, _differences(spec, train, params["depth"]) | clipped_huber(train)
        )

    def caveats(self, train: Matrix) -> dict[str, str]:
        caveats = {}
        if train.categorical:
            caveats["categoricals"] = (
                "Cannot split a set of categories. It splits off one at a time in columns of up to "
                "one_hot_max_size categories, and turns the others into target statistics."
            )
            if not train.n_classes:
                caveats["categoricals"] += " By default these split the target at one value."
        if not sparse.issparse(train.X):
            has_missing = np.isnan(train.X.min(axis=0))
            if np.delete(has_missing, list(train.categorical)).any():
                caveats["missing"] = "Treats a missing value as below all others, in every split."
        return caveats

    def device_in(self, params: Mapping[str, Any]) -> str | None:
        device = params.get("task_type")
        return {"GPU": "cuda", "CPU": "cpu"}.get(str(device), device)

    def cuda_caveats(self, params: Mapping[str, Any], train: Matrix) -> dict[str, str]:
        from catboost.utils import get_gpu_device_count

        if params.get("rsm", 1) != 1 and "Pairwise" not in params.get("loss_function", ""):
            raise UnsupportedError("on a GPU, CatBoost samples columns for pairwise losses only")
        if params.get("devices") not in ("0", [0]):
            raise UnsupportedError(
                "one GPU is measured, the first; leave out devices, and set CUDA_VISIBLE_DEVICES"
            )
        if describe_gpu() and not get_gpu_device_count():
            raise UnsupportedError(
                "this build of CatBoost cannot use the GPU; install the one from PyPI, or a newer "
                "driver"
            )
        # Its GPU evaluator takes no categories, no many classes and only symmetric trees.
        return {
            "device": "Trains on the GPU, where two fits may differ, and predicts on the CPU. It "
            "reserves 95% of the free GPU memory (gpu_ram_part), so that figure is not its need."
        }

    def prepare(self, rows: Matrix, *, training: bool) -> Any:
        X = by_column(rows.X)  # given rows, it would first copy them into columns
        if not rows.categorical:
            return X
        # It refuses floats and NaN as levels. pandas' categories are its fastest way in.
        frame = pd.DataFrame(X)
        for index in rows.categorical:
            frame[index] = pd.Categorical(np.nan_to_num(X[:, index], nan=-1).astype(np.int32))
        return frame

    def construction(
        self, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Construction:
        settings: dict[str, Any] = {
            "thread_count": threads,
            "random_seed": seed,
            "verbose": False,
            "allow_writing_files": False,
        }
        settings |= params
        name = f"CatBoost{estimator_kind(train.task)}"
        construction = Construction("catboost", name, settings, query_argument="group_id")
        if not train.categorical:
            return construction
        # Given these in its constructor, it cannot be cloned.
        arguments = {"cat_features": list(train.categorical)}
        return replace(construction, fit_arguments=arguments, preparation=_PREPARATION)

    def early_stopping(self, eval_set: EvalSet) -> tuple[dict[str, Any], dict[str, Any]]:
        from catboost import Pool

        rows = eval_set.rows
        given = row_arguments("group_id", rows, rows.weights)
        given["weight"] = given.pop("sample_weight", None)
        pool = Pool(eval_set.features, rows.y, list(rows.categorical) or None, **given)
        # Given held-out rows, it would cut the model at their best round by itself.
        settings: dict[str, Any] = {"use_best_model": False}
        if rows.task.is_ranking:
            settings["eval_metric"] = "NDCG:top=10;type=Exp"
        return settings, {"eval_set": pool, "early_stopping_rounds": eval_set.patience}

    def n_rounds(self, model: Any) -> int:
        return model.tree_count_

    def predict_at(self, model: Any, features: Any, rounds: Sequence[int]) -> Iterator[Predictions]:
        # Unlike `predict`, `staged_predict` leaves out the log link unless it is asked.
        has_log_link = model.get_all_params()["loss_function"].startswith(("Poisson", "Tweedie"))
        values = model.staged_predict
        if has_log_link:
            values = partial(values, prediction_type="Exponent")
        staged = getattr(model, "staged_predict_proba", values)
        stages = staged(features, thread_count=model.get_param("thread_count"))
        return stages_at(stages, rounds)

    def predict(self, model: Any, features: Any) -> Any:
        # Prediction ignores the model's thread_count, and would take every core.
        method = getattr(model, "predict_proba", model.predict)
        return method(features, thread_count=model.get_param("thread_count"))

    def read_back(self, model: Any) -> dict[str, Any]:
        in_force = model.get_all_params() | {"iterations": model.tree_count_}
        # Floats come back from float32, with more digits than it holds.
        return {
            name: float(f"{value:.7g}") if isinstance(value, float) else value
            for name, value in in_force.items()
        }

    def serialize(self, model: Any) -> bytes:
        return saved_bytes(model.save_model)

    def reload(self, model: Any) -> Any:
        with TemporaryDirectory() as folder:
            model.save_model(path := str(Path(folder, "model")))
            return type(model)(thread_count=model.get_param("thread_count")).load_model(path)


def _differences(spec: Spec, train: Matrix, depth: int) -> dict[str, str]:
    is_leafwise = spec.grow_policy == "leafwise"
    differences = {
        "grow_policy": (
            spec.grow_policy == "auto",
            "Keeps its own symmetric trees, in which all nodes of a level share one split. They "
            "are quicker to fit and to score, and each is weaker.",
        ),
        "gain": (
            not train.task.has_constant_hessian,
            "Scores splits with row counts in place of hessians.",
        ),
        "trees": (
            train.task is MULTICLASS,
            "Grows one tree a round for all classes, not one a class, and starts from zero.",
        ),
        "loss": (
            train.task.is_ranking,
            "Fits its own YetiRank, which draws pairs at random, where others fit lambdarank.",
        ),
        "max_depth": (
            spec.max_depth != depth == _MOST_DEPTH,
            f"Grows to depth {_MOST_DEPTH} at most.",
        ),
        "max_leaves": (
            not is_leafwise and 2**depth != spec.most_leaves,
            f"Has no max_leaves here; depth={depth} allows {2**depth} leaves.",
        ),
        "min_samples_leaf": (
            spec.min_samples_leaf > 1,
            "Has no min_data_in_leaf in symmetric trees."
            if spec.grow_policy in ("auto", "symmetric")
            else "Bounds the rows of the node that it splits, not of its children.",
        ),
        "min_child_weight": (
            spec.least_hessian > train.task.has_constant_hessian,
            "Has no min_child_weight (minimum sum of hessians in a leaf).",
        ),
        "reg_alpha": (spec.reg_alpha > 0, "Has no L1 penalty (reg_alpha)."),
        "min_split_gain": (spec.min_split_gain > 0, "Has no min_split_gain."),
        "colsample_bytree": (spec.colsample_bytree < 1, "Samples columns at every level."),
        "subsample": (spec.subsample < 1, "Samples rows for the splits; its leaves use them all."),
        "one_hot_max_size": (
            bool(train.categorical),
            f"Splits one-hot up to {_MOST_ONE_HOT_LEVELS} categories, of which missing is one; "
            "XGBoost and LightGBM do up to 3. Its target statistics take one column each, not "
            "combinations (max_ctr_complexity=1).",
        ),
    }
    return holding(differences)
