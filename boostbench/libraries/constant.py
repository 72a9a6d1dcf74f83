"""The floor: a predictor that ignores the features, and gives the mean or the class shares."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostbench.data import Matrix
from boostbench.libraries.adapter import Adapter, Predictions, UnsupportedError, installed_version
from boostbench.libraries.spec import Spec, Translation


class Constant(Adapter):
    model_format = "float64"
    abilities = frozenset({"exact", "goss", "dart", "sparse"})  # none of them changes it

    def version(self) -> str:
        return installed_version("boostbench")

    def parameter_names(self) -> Collection[str]:
        return ()

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        return Translation({})

    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> NDArray[np.float64]:
        if not train.n_classes:
            return np.asarray(np.average(train.y, weights=train.weights))
        totals = np.bincount(train.y, train.weights, minlength=train.n_classes)
        return totals / totals.sum()

    def predict(self, model: Any, features: Any) -> NDArray[np.floating]:
        return np.broadcast_to(model, (features.shape[0], *model.shape))

    def predict_at(self, model: Any, features: Any, rounds: Sequence[int]) -> Iterator[Predictions]:
        raise UnsupportedError("a constant has no boosting rounds")

    def read_back(self, model: Any) -> dict[str, Any]:
        return {}

    def serialize(self, model: Any) -> bytes:
        return model.tobytes()
