"""XGBoost, through its scikit-learn estimators."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from boostbench.data import Matrix
from boostbench.libraries.adapter import Adapter, UnsupportedError, installed_version
from boostbench.libraries.spec import Spec, Translation

# The estimators pass these on to the DART and linear boosters without declaring them.
_UNDECLARED = {
    "feature_selector", "normalize_type", "one_drop", "rate_drop", "sample_type", "skip_drop",
    "top_k", "updater",
}  # fmt: skip


class XGBoost(Adapter):
    model_format = "UBJSON"

    def version(self) -> str:
        return installed_version("xgboost", "xgboost-cpu")

    def parameter_names(self) -> Collection[str]:
        from xgboost import XGBRegressor

        return (XGBRegressor().get_params().keys() | _UNDECLARED) - {"n_jobs"}

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        if spec.grow_policy == "symmetric":
            raise UnsupportedError("XGBoost does not grow symmetric trees")
        # Its softmax hessian is 2p(1 − p). Scaling these four by 2 gives the Spec's very trees.
        scale = 2 if train.task == "multiclass" else 1
        params = {
            "n_estimators": spec.n_estimators,
            "learning_rate": spec.learning_rate * scale,
            "tree_method": "hist",
            "grow_policy": "lossguide" if spec.grow_policy == "leafwise" else "depthwise",
            "max_depth": spec.max_depth or 0,
            "max_leaves": spec.max_leaves or 0,
            "min_child_weight": spec.min_child_weight * scale,
            "reg_lambda": spec.reg_lambda * scale,
            "reg_alpha": spec.reg_alpha,
            "gamma": spec.min_split_gain / scale,
            "max_bin": spec.max_bins,
            "subsample": spec.subsample,
            "colsample_bytree": spec.colsample_bytree,
        }
        unmatched = {}
        if spec.min_samples_leaf > 1:
            if train.task == "regression" and train.weights is None:  # each row's hessian is 1
                params["min_child_weight"] = max(spec.min_child_weight, spec.min_samples_leaf)
            else:
                unmatched["min_samples_leaf"] = "Bounds a leaf's hessian only, not its rows."
        return Translation(params, unmatched)

    def caveats(self, train: Matrix) -> dict[str, str]:
        if not train.categorical:
            return {}
        return {
            "categoricals": "Orders a node's levels by leaf value, without smoothing, and splits "
            "off fewer than max_cat_threshold (64) of them."
        }

    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Any:
        from xgboost import XGBClassifier, XGBRegressor

        settings: dict[str, Any] = {"n_jobs": threads, "random_state": seed}
        if train.categorical:
            kinds = ["c" if i in train.categorical else "q" for i in range(train.X.shape[1])]
            settings |= {"enable_categorical": True, "feature_types": kinds}
        estimator = XGBClassifier if train.n_classes else XGBRegressor
        model = estimator(**{**settings, **params})
        return model.fit(features, train.y, sample_weight=train.weights)

    def read_back(self, model: Any) -> dict[str, Any]:
        booster = model.get_booster()
        config = dict(_leaves(json.loads(booster.save_config())))
        names = self.parameter_names()
        in_force = {name: _parsed(text) for name, text in config.items() if name in names}
        return in_force | {"n_estimators": booster.num_boosted_rounds()}

    def serialize(self, model: Any) -> bytes:
        return bytes(model.get_booster().save_raw("ubj"))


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
