"""LightGBM, through its scikit-learn estimators."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import cache, partial
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy import special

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
from boostbench.libraries.spec import Spec, Translation, goss_warm_up

_MOST_LEAVES = 131_072
# Its default. On a small table that would forbid most sets of levels, and under 200 rows, all.
_MIN_DATA_PER_GROUP, _LEAST_GROUPS = 100, 20
_LOSSES = {"binary": "binary_logloss", "multiclass": "multi_logloss", "regression": "l2"}
# By the objective's line in a saved model.
_INVERSE_LINKS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), np.copy),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
    "binary sigmoid:1": special.expit,
    "multiclass": partial(special.softmax, axis=1),
}


class LightGBM(EstimatorAdapter):
    model_format = "text"
    abilities = frozenset({"goss", "dart", "sparse", "cuda"})
    cuda_params = MappingProxyType({"device_type": "cuda"})
    loss_parameter = "objective"
    target_unit_powers = MappingProxyType(
        {"min_split_gain": 2, "reg_alpha": 1, "max_delta_step": 1}
    )

    def version(self) -> str:
        return installed_version("lightgbm")

    def parameter_names(self) -> Collection[str]:
        return [alias for alias, name in _usual_names().items() if name != "n_jobs"]

    def usual_name(self, name: str) -> str:
        return _usual_names()[name]

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        if spec.grow_policy == "symmetric":
            raise UnsupportedError("LightGBM does not grow symmetric trees")
        # Its softmax hessian is K/(K − 1) · p(1 − p). Scaling these four undoes the factor.
        scale = train.n_classes / (train.n_classes - 1) if train.task == "multiclass" else 1
        params: dict[str, Any] = {
            "n_estimators": spec.n_estimators,
            "learning_rate": spec.learning_rate * scale,
            "max_depth": spec.max_depth or -1,
            "num_leaves": min(spec.most_leaves, _MOST_LEAVES),  # unset, it would stay at 31
            # Rows are estimated from hessians, so a bound of 1 would refuse leaves that have some.
            "min_child_samples": 0 if spec.min_samples_leaf == 1 else spec.min_samples_leaf,
            "min_child_weight": spec.least_hessian * scale,
            "reg_lambda": spec.reg_lambda * scale,
            "reg_alpha": spec.reg_alpha,
            "min_split_gain": spec.min_split_gain / scale,
            "max_bin": spec.max_bins,
            "min_data_in_bin": 1,
            "subsample": spec.subsample,
            "subsample_freq": int(spec.subsample < 1),  # at 0, subsample has no effect
            "colsample_bytree": spec.colsample_bytree,
        }
        unmatched = goss_warm_up(spec, params["learning_rate"])
        if splits_sets_of_levels(train):
            least_rows = max(min(_MIN_DATA_PER_GROUP, len(train.y) // _LEAST_GROUPS), 1)
            params["min_data_per_group"] = least_rows
            unmatched["categorical splits"] = (
                "Keeps its own guards on a set of levels: an extra L2 penalty (cat_l2, 10), and a "
                f"least number of rows (min_data_per_group: {_MIN_DATA_PER_GROUP}, or a twentieth "
                "of a smaller table)."
            )
        if spec.sampling == "goss":
            top_rate, other_rate = spec.goss_rates
            params |= {"subsample": 1.0, "subsample_freq": 0, "data_sample_strategy": "goss"}
            params |= {"top_rate": top_rate, "other_rate": other_rate}
        if spec.drop_rate:
            params |= {"boosting_type": "dart", "drop_rate": spec.drop_rate, "skip_drop": 0.0}
            params |= {"uniform_drop": True, "max_drop": -1}
            unmatched["drop_rate"] = "Keeps its base score in the first tree, and drops it with it."
        if spec.growth == "depthwise" and spec.leaves_bind:
            unmatched["grow_policy"] = "Spends its leaves on the best gains, not level by level."
        if spec.min_samples_leaf > 1 and (train.n_classes or train.weights is not None):
            unmatched["min_samples_leaf"] = "Estimates a leaf's rows from its hessians."
        if spec.most_leaves > _MOST_LEAVES:
            unmatched["max_leaves"] = f"Grows {_MOST_LEAVES:,} leaves at most."
        return Translation(params, unmatched)

    def caveats(self, train: Matrix) -> dict[str, str]:
        if not train.categorical:
            return {}
        return {
            "categoricals": "Splits one-hot below max_cat_to_onehot (4) levels. Otherwise orders a "
            "node's levels by gradient, smoothed by cat_smooth (10), leaves out rarer ones, and "
            "splits off at most max_cat_threshold (32) of them."
        }

    def construction(
        self, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Construction:
        if (device := params.get("device_type", "cpu")) != "cpu":
            _require_gpu(device)
        return Construction(
            "lightgbm",
            "LGBMClassifier" if train.n_classes else "LGBMRegressor",
            {"n_jobs": threads, "random_state": seed, "verbosity": -1, **params},
            {"categorical_feature": list(train.categorical)} if train.categorical else {},
        )

    def watching(self, watch: Watch) -> tuple[dict[str, Any], dict[str, Any]]:
        from lightgbm.callback import EarlyStopException

        best = (np.inf, 0)

        # Its own callback would also drop the rounds after the best, which a search still reads.
        def stop(state: Any) -> None:
            nonlocal best
            best = min(best, (state.evaluation_result_list[0][2], state.iteration))
            if state.iteration - best[1] >= watch.patience:
                raise EarlyStopException(state.iteration, state.evaluation_result_list)

        rows = watch.rows
        held_out: dict[str, Any] = {"eval_set": [(watch.features, rows.y)]}
        if "eval_X" in _fit_arguments():  # from 4.7 on, eval_set is deprecated
            held_out = {"eval_X": watch.features, "eval_y": rows.y}
        arguments = {**held_out, "eval_sample_weight": [rows.weights], "callbacks": [stop]}
        return {"metric": _LOSSES[rows.task]}, arguments

    def n_rounds(self, model: Any) -> int:
        return model.booster_.current_iteration()

    def predict_at(self, model: Any, features: Any, rounds: Sequence[int]) -> Iterator[Predictions]:
        predict = partial(model.booster_.predict, features, num_threads=model.n_jobs)
        shaped = partial(as_predictions, is_classifier=hasattr(model, "classes_"))
        header = model.booster_.dump_model(num_iteration=1)
        inverse_link = _INVERSE_LINKS.get(header["objective"].partition(" num_class")[0])
        if header["average_output"]:
            inverse_link = None
        raw = 0.0
        for start, stop in pairwise([0, *rounds]):
            if inverse_link is None:  # slower: every call starts from the first round
                yield shaped(predict(num_iteration=stop))
            else:
                raw += predict(raw_score=True, start_iteration=start, num_iteration=stop - start)
                yield shaped(inverse_link(raw))

    def row_predictor(self, model: Any) -> Callable[[Any], object]:
        return partial(model.booster_.predict, num_threads=model.n_jobs)

    def read_back(self, model: Any) -> dict[str, Any]:
        from lightgbm import Booster

        # A booster that was loaded reports the native library's settings, not the wrapper's.
        loaded = Booster(model_str=model.booster_.model_to_string(num_iteration=1))
        saved = loaded._get_loaded_param()  # before 4.7, `params` is empty after loading a string
        in_force = {_usual_names().get(name, name): value for name, value in saved.items()}
        return in_force | {"n_estimators": self.n_rounds(model)}

    def serialize(self, model: Any) -> bytes:
        return model.booster_.model_to_string().encode()

    def reload(self, model: Any) -> Any:
        from lightgbm import Booster

        loaded = copy(model)  # the estimators have no way to load; only a Booster has
        loaded._Booster = Booster(model_str=self.serialize(model).decode())
        return loaded


@cache
def _require_gpu(device: str) -> None:
    import lightgbm

    rows = lightgbm.Dataset(np.arange(100.0)[:, None], np.arange(100.0))
    try:
        lightgbm.train({"device_type": device, "verbosity": -1}, rows, 1)
    except lightgbm.basic.LightGBMError as error:
        raise UnsupportedError(f"no GPU: {str(error).splitlines()[0]}") from error


@cache
def _fit_arguments() -> Collection[str]:
    from lightgbm import LGBMRegressor

    return inspect.signature(LGBMRegressor.fit).parameters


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
