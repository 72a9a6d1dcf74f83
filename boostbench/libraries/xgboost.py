"""XGBoost, through its scikit-learn estimators."""

import json
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import Any

import numpy as np
from packaging.version import Version
from scipy import sparse, special

from boostbench.data import Matrix
from boostbench.libraries.adapter import (
    Predictions,
    UnsupportedError,
    Watch,
    as_predictions,
    installed_version,
    splits_sets_of_levels,
)
from boostbench.libraries.construction import Construction
from boostbench.libraries.estimator import EstimatorAdapter
from boostbench.libraries.spec import Spec, Translation

# The estimators pass these on to DART, the linear booster and the losses without declaring them.
_UNDECLARED = {
    "feature_selector", "normalize_type", "one_drop", "rate_drop", "sample_type", "skip_drop",
    "top_k", "updater", "huber_slope", "quantile_alpha", "tweedie_variance_power",
}  # fmt: skip
_LOSSES = {"binary": "logloss", "multiclass": "mlogloss", "regression": "rmse"}
_MIN_CHILD_WEIGHT = 1.0  # its default


class XGBoost(EstimatorAdapter):
    model_format = "UBJSON"
    abilities = frozenset({"exact", "dart", "sparse", "cuda"})
    cuda_params = MappingProxyType({"device": "cuda"})
    loss_parameter = "objective"
    target_unit_powers = MappingProxyType({"gamma": 2, "reg_alpha": 1, "max_delta_step": 1})

    def version(self) -> str:
        return installed_version("xgboost", "xgboost-cpu")

    def parameter_names(self) -> Collection[str]:
        from xgboost import XGBRegressor

        return (XGBRegressor().get_params().keys() | _UNDECLARED) - {"n_jobs"}

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        if spec.grow_policy == "symmetric":
            raise UnsupportedError("XGBoost does not grow symmetric trees")
        # Before 3.5 its softmax hessian is 2p(1 − p). Scaling four parameters undoes the 2.
        is_doubled = Version(self.version()) < Version("3.5.dev0")
        scale = 2 if train.task == "multiclass" and is_doubled else 1
        params = {
            "n_estimators": spec.n_estimators,
            "learning_rate": spec.learning_rate * scale,
            "tree_method": "hist",
            "grow_policy": "lossguide" if spec.growth == "leafwise" else "depthwise",
            "max_depth": spec.max_depth or 0,
            "max_leaves": spec.max_leaves or 0,
            "min_child_weight": spec.least_hessian * scale,
            "reg_lambda": spec.reg_lambda * scale,
            "reg_alpha": spec.reg_alpha,
            "gamma": spec.min_split_gain / scale,
            "max_bin": spec.max_bins,
            "subsample": spec.subsample,
            "colsample_bytree": spec.colsample_bytree,
        }
        unmatched = {}
        if train.task == "multiclass" and not is_doubled:
            unmatched["hessian"] = "Takes |p − y| for a class's hessian, not p(1 − p)."
        is_hessian_one = train.task == "regression" and train.weights is None  # in every row
        if spec.min_child_weight is None and splits_sets_of_levels(train) and not is_hessian_one:
            params["min_child_weight"] = _MIN_CHILD_WEIGHT
            unmatched["min_child_weight"] = (
                f"Keeps its own least hessian of a leaf, {_MIN_CHILD_WEIGHT:g}, which is its only "
                "guard against rare levels."
            )
        n_columns = train.X.shape[1]
        drawn = max(int(n_columns * spec.colsample_bytree + 0.5), 1)
        if max(int(np.float32(n_columns) * np.float32(spec.colsample_bytree)), 1) < drawn:
            params["colsample_bytree"] = min((drawn + 0.5) / n_columns, 1.0)
            unmatched["colsample_bytree"] = (
                "Rounds a share of columns down, so it got a larger share, to draw the nearest "
                f"number: {drawn} of {n_columns}."
            )
        if spec.split_method == "exact":
            if spec.leaves_bind or train.categorical:
                raise UnsupportedError(
                    "XGBoost's exact method takes no bound on leaves, and no categorical column"
                )
            params |= {"tree_method": "exact", "grow_policy": "depthwise", "max_leaves": 0}
            if spec.min_split_gain:
                unmatched["min_split_gain"] = "Grows the whole tree, then prunes from its leaves."
        if spec.drop_rate:
            params |= {"booster": "dart", "rate_drop": spec.drop_rate, "skip_drop": 0.0}
            unmatched["drop_rate"] = "With k trees dropped, weighs the new one 1 / (k + rate)."
            if train.task == "multiclass":
                unmatched["drop_rate"] = (
                    "Drops each class's trees one by one, not whole rounds. With k trees dropped, "
                    "weighs the new ones 1 / (k + rate / classes)."
                )
        if spec.min_samples_leaf > 1:
            if is_hessian_one:
                params["min_child_weight"] = max(spec.least_hessian, spec.min_samples_leaf)
            else:
                unmatched["min_samples_leaf"] = "Bounds a leaf's hessian only, not its rows."
        return Translation(params, unmatched)

    def caveats(self, train: Matrix) -> dict[str, str]:
        if sparse.issparse(train.X):
            return {"sparse": "Reads an absent entry as missing, not as zero."}
        if not train.categorical:
            return {}
        return {
            "categoricals": "Splits one-hot below max_cat_to_onehot (4) levels. Otherwise orders a "
            "node's levels by leaf value, without smoothing, and splits off fewer than "
            "max_cat_threshold (64) of them."
        }

    def construction(
        self, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Construction:
        if (device := params.get("device")) not in (None, "cpu"):
            _require_gpu(device)
        settings: dict[str, Any] = {"n_jobs": threads, "random_state": seed}
        if train.categorical:
            kinds = ["c" if i in train.categorical else "q" for i in range(train.X.shape[1])]
            settings |= {"enable_categorical": True, "feature_types": kinds}
        estimator = "XGBClassifier" if train.n_classes else "XGBRegressor"
        return Construction("xgboost", estimator, {**settings, **params})

    def watching(self, watch: Watch) -> tuple[dict[str, Any], dict[str, Any]]:
        rows = watch.rows
        return {"early_stopping_rounds": watch.patience, "eval_metric": _LOSSES[rows.task]}, {
            "eval_set": [(watch.features, rows.y)],
            "sample_weight_eval_set": [rows.weights],
            "verbose": False,
        }

    def n_rounds(self, model: Any) -> int:
        return model.get_booster().num_boosted_rounds()

    def predict_at(self, model: Any, features: Any, rounds: Sequence[int]) -> Iterator[Predictions]:
        from xgboost import DMatrix, XGBClassifier

        if model.booster == "gblinear":
            raise UnsupportedError("XGBoost's linear booster keeps only its last round")
        booster = model.get_booster()
        # The booster caches a DMatrix's scores, so each call adds the new rounds only.
        rows = DMatrix(features, feature_types=booster.feature_types, enable_categorical=True)
        gives_labels = model.objective == "multi:softmax"
        for count in rounds:
            values = booster.predict(rows, iteration_range=(0, count), output_margin=gives_labels)
            if gives_labels:
                values = special.softmax(values, axis=1)
            yield as_predictions(values, is_classifier=isinstance(model, XGBClassifier))

    def row_predictor(self, model: Any) -> Callable[[Any], object]:
        return model.get_booster().inplace_predict

    def read_back(self, model: Any) -> dict[str, Any]:
        booster = model.get_booster()
        config = dict(_leaves(json.loads(booster.save_config())))
        names = self.parameter_names()
        in_force = {name: _parsed(text) for name, text in config.items() if name in names}
        return in_force | {"n_estimators": booster.num_boosted_rounds()}

    def serialize(self, model: Any) -> bytes:
        return bytes(model.get_booster().save_raw("ubj"))

    def reload(self, model: Any) -> Any:
        loaded = type(model)(n_jobs=model.n_jobs)
        loaded.load_model(bytearray(self.serialize(model)))
        return loaded


@cache
def _require_gpu(device: str) -> None:
    """Without a GPU it trains on the CPU, and only the fitted model's config shows that."""
    import xgboost

    with warnings.catch_warnings(action="ignore"):
        try:
            probe = xgboost.train({"device": device}, xgboost.DMatrix([[0], [1]], [0, 1]), 1)
        except xgboost.core.XGBoostError as error:
            raise UnsupportedError(f"no GPU: XGBoost cannot use device {device!r}") from error
    if dict(_leaves(json.loads(probe.save_config())))["device"] == "cpu":
        raise UnsupportedError("no GPU: XGBoost would fall back to the CPU")


def _leaves(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in config.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        elif isinstance(value, str):
            yield name, value


def _parsed(text: str) -> Any:
    """The config spells every value as text, and a float32 with more digits than it holds."""
    try:
        return json.loads(text, parse_float=lambda digits: float(f"{float(digits):.7g}"))
    except ValueError:
        return text
