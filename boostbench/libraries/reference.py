"""The project's own boosters, whose vocabulary a Spec is written in.

The native parameter `algorithm` (SAMME, SAMME.R or R2) asks for AdaBoost, and takes no Spec.
"""

from collections.abc import Collection, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import MappingProxyType
from typing import Any

from boostbench.data import Matrix
from boostbench.libraries.adapter import (
    Watch,
    installed_version,
    saved_bytes,
    splits_sets_of_levels,
)
from boostbench.libraries.construction import Construction
from boostbench.libraries.digest import source_digest
from boostbench.libraries.estimator import EstimatorAdapter
from boostbench.libraries.spec import Spec, Translation, goss_warm_up

_ESTIMATORS = ("BoostingClassifier", "BoostingRegressor", "AdaBoostClassifier", "AdaBoostRegressor")


class Reference(EstimatorAdapter):
    model_format = "JSON"
    abilities = frozenset({"exact", "goss", "dart", "sparse"})
    loss_parameter = "loss"
    target_unit_powers = MappingProxyType(
        {"min_split_gain": 2, "reg_alpha": 1, "max_delta_step": 1}
    )

    def version(self) -> str:
        return f"{installed_version('boostbench')}+{source_digest('reference_impl')}"

    def parameter_names(self) -> Collection[str]:
        return {name for each in _ESTIMATORS for name in _declared(each)} - {"n_jobs"}

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        params = asdict(spec) | {"grow_policy": spec.growth, "min_child_weight": spec.least_hessian}
        del params["sampling"], params["drop_rate"]
        if spec.sampling == "goss":
            params |= {"subsample": 1.0, "goss": spec.goss_rates}
        if spec.drop_rate:
            params |= {"booster": "dart", "drop_rate": spec.drop_rate, "skip_drop": 0.0}
            params["max_drop"] = spec.n_estimators
        return Translation(params, goss_warm_up(spec, spec.learning_rate))

    def caveats(self, train: Matrix) -> dict[str, str]:
        if not splits_sets_of_levels(train):
            return {}
        return {
            "categoricals": "Above max_one_hot (3) levels, orders a node's levels by gradient, "
            "smoothed by category_smoothing (10), leaves out rarer ones, and splits off at most "
            "max_category_set (32) of them."
        }

    def construction(
        self, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Construction:
        family = "AdaBoost" if "algorithm" in params else "Boosting"
        estimator = family + ("Classifier" if train.n_classes else "Regressor")
        settings: dict[str, Any] = {"n_jobs": threads, "random_state": seed}
        if train.categorical:
            settings["categorical_features"] = list(train.categorical)
        settings = {name: settings[name] for name in settings if name in _declared(estimator)}
        settings |= params
        if estimator == "AdaBoostRegressor" and params["algorithm"] == "R2":  # its only one
            del settings["algorithm"]
        return Construction("reference_impl", estimator, settings)

    def fit_watching(
        self, features: Any, train: Matrix, params: Mapping[str, Any], watch: Watch, **run: int
    ) -> Any:
        if "algorithm" in params:
            return self.fit(features, train, params, **run)
        return super().fit_watching(features, train, params, watch, **run)

    @contextmanager
    def compilations(self) -> Iterator[Sized]:
        from numba.core import event

        with event.install_recorder("numba:compile") as recorder:
            yield recorder.buffer

    def watching(self, watch: Watch) -> tuple[dict[str, Any], dict[str, Any]]:
        held_out = (watch.features, watch.rows.y, watch.rows.weights)
        return {"early_stopping_rounds": watch.patience, "keep_best": False}, {"eval_set": held_out}

    def n_rounds(self, model: Any) -> int:
        return model.ensemble_.n_rounds

    def read_back(self, model: Any) -> dict[str, Any]:
        return model.get_params() | {"n_estimators": self.n_rounds(model)}

    def serialize(self, model: Any) -> bytes:
        return saved_bytes(model.save)

    def reload(self, model: Any) -> Any:
        from reference_impl import load

        with TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.json"))
            return load(path)


@cache
def _declared(estimator: str) -> Collection[str]:
    import reference_impl

    return getattr(reference_impl, estimator)().get_params().keys()
