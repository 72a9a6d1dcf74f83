"""The project's own booster, whose vocabulary a Spec is written in."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from boostbench.data import Matrix
from boostbench.libraries.adapter import Adapter, installed_version, saved_bytes
from boostbench.libraries.digest import source_digest
from boostbench.libraries.spec import Spec, Translation


class Reference(Adapter):
    model_format = "JSON"

    def version(self) -> str:
        return f"{installed_version('boostbench')}+{source_digest('reference_impl')}"

    def parameter_names(self) -> Collection[str]:
        from reference_impl import BoostingClassifier, BoostingRegressor

        declared = BoostingClassifier().get_params() | BoostingRegressor().get_params()
        return declared.keys() - {"n_jobs"}

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        return Translation(asdict(spec))

    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Any:
        from reference_impl import BoostingClassifier, BoostingRegressor

        settings: dict[str, Any] = {
            "n_jobs": threads,
            "random_state": seed,
            "categorical_features": list(train.categorical) or None,
        }
        estimator = BoostingClassifier if train.n_classes else BoostingRegressor
        model = estimator(**{**settings, **params})
        return model.fit(features, train.y, sample_weight=train.weights)

    def read_back(self, model: Any) -> dict[str, Any]:
        return model.get_params()

    def serialize(self, model: Any) -> bytes:
        return saved_bytes(model.save)
