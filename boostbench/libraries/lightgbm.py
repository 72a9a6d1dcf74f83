"""LightGBM, through its scikit-learn estimators."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from boostbench.data import Matrix
from boostbench.libraries.adapter import Adapter, UnsupportedError, installed_version
from boostbench.libraries.spec import Spec, Translation

_MOST_LEAVES = 131_072


class LightGBM(Adapter):
    model_format = "text"

    def version(self) -> str:
        return installed_version("lightgbm")

    def parameter_names(self) -> Collection[str]:
        return [alias for alias, name in _usual_names().items() if name != "n_jobs"]

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        if spec.grow_policy == "symmetric":
            raise UnsupportedError("LightGBM does not grow symmetric trees")
        # Its softmax hessian is K/(K − 1) · p(1 − p). Scaling these four undoes the factor.
        scale = train.n_classes / (train.n_classes - 1) if train.task == "multiclass" else 1
        params = {
            "n_estimators": spec.n_estimators,
            "learning_rate": spec.learning_rate * scale,
            "max_depth": spec.max_depth or -1,
            "num_leaves": min(spec.most_leaves, _MOST_LEAVES),  # unset, it would stay at 31
            # Rows are estimated from hessians, so a bound of 1 would refuse leaves that have some.
            "min_child_samples": 0 if spec.min_samples_leaf == 1 else spec.min_samples_leaf,
            "min_child_weight": spec.min_child_weight * scale,
            "reg_lambda": spec.reg_lambda * scale,
            "reg_alpha": spec.reg_alpha,
            "min_split_gain": spec.min_split_gain / scale,
            "max_bin": spec.max_bins,
            "min_data_in_bin": 1,
            "subsample": spec.subsample,
            "subsample_freq": int(spec.subsample < 1),  # at 0, subsample has no effect
            "colsample_bytree": spec.colsample_bytree,
        }
        if train.categorical:
            # Categorical splits have an L2 and a least leaf size of their own, on top of those.
            params |= {"cat_l2": 0.0, "min_data_per_group": spec.min_samples_leaf}

        unmatched = {}
        if spec.grow_policy == "depthwise" and spec.leaves_bind:
            unmatched["grow_policy"] = "Spends its leaves on the best gains, not level by level."
        if spec.min_samples_leaf > 1 and (train.n_classes or train.weights is not None):
            unmatched["min_samples_leaf"] = "Estimates a leaf's rows from its hessians."
        return Translation(params, unmatched)

    def caveats(self, train: Matrix) -> dict[str, str]:
        if not train.categorical:
            return {}
        return {
            "categoricals": "Orders a node's levels by gradient, smoothed by cat_smooth (10), "
            "leaves out rarer ones, and splits off at most max_cat_threshold (32) of them."
        }

    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Any:
        from lightgbm import LGBMClassifier, LGBMRegressor

        # Under two of its names, a parameter would keep one value and drop the other in silence.
        renamed = {_usual_names()[alias]: value for alias, value in params.items()}
        estimator = LGBMClassifier if train.n_classes else LGBMRegressor
        model = estimator(**{"n_jobs": threads, "random_state": seed, "verbosity": -1, **renamed})
        return model.fit(
            features,
            train.y,
            sample_weight=train.weights,
            categorical_feature=list(train.categorical) or "auto",
        )

    def read_back(self, model: Any) -> dict[str, Any]:
        from lightgbm import Booster

        # A booster that was loaded reports the native library's settings, not the wrapper's.
        saved = Booster(model_str=model.booster_.model_to_string(num_iteration=1)).params
        return {_usual_names().get(name, name): value for name, value in saved.items()}

    def serialize(self, model: Any) -> bytes:
        return model.booster_.model_to_string().encode()


@cache
def _usual_names() -> dict[str, str]:
    """Every alias → the name that the estimators declare or, failing that, the main one."""
    from lightgbm import LGBMModel
    from lightgbm.basic import _ConfigAliases  # the only list of parameters that it offers

    declared = LGBMModel().get_params()
    names = {name: name for name in declared}
    for main, aliases in _ConfigAliases._get_all_param_aliases().items():
        usual = next((alias for alias in aliases if alias in declared), main)
        names |= dict.fromkeys(aliases, usual)
    return names
