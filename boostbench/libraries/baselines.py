"""What boosting has to beat: one tree, and a random forest, both from scikit-learn.

They ignore a Spec's values, and take settings that a careful user would start from. With no Spec
they keep scikit-learn's defaults. Levels reach them as whole-number codes.
"""

import pickle
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from boostbench.data import Matrix
from boostbench.libraries.adapter import Predictions, UnsupportedError, installed_version
from boostbench.libraries.construction import Construction
from boostbench.libraries.estimator import EstimatorAdapter
from boostbench.libraries.spec import Spec, Translation

# A forest's time and memory grow with the rows that each of its trees sees.
_MOST_ROWS_A_TREE = 100_000


class _Baseline(EstimatorAdapter):
    model_format = "pickle"
    module: str
    family: str

    def version(self) -> str:
        return installed_version("scikit-learn")

    def parameter_names(self) -> Collection[str]:
        classifier = getattr(import_module(self.module), f"{self.family}Classifier")
        return classifier().get_params().keys() - {"n_jobs"}

    def caveats(self, train: Matrix) -> dict[str, str]:
        return {"categoricals": "Reads levels as ordered codes."} if train.categorical else {}

    def construction(
        self, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Construction:
        estimator = self.family + ("Classifier" if train.n_classes else "Regressor")
        in_parallel = {"n_jobs": threads} if self.rounds_parameter else {}
        return Construction(self.module, estimator, {**in_parallel, "random_state": seed, **params})

    def predict_at(self, model: Any, features: Any, rounds: Sequence[int]) -> Iterator[Predictions]:
        raise UnsupportedError("a baseline has no boosting rounds")

    def read_back(self, model: Any) -> dict[str, Any]:
        return model.get_params()

    def serialize(self, model: Any) -> bytes:
        return pickle.dumps(model)


class DecisionTree(_Baseline):
    module, family = "sklearn.tree", "DecisionTree"
    rounds_parameter = ""

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        # Fully grown, a tree gives only probabilities of 0 and 1, and is too easy to beat.
        return Translation({"min_samples_leaf": max(round(len(train.y) ** 0.5 / 3), 1)})


class RandomForest(_Baseline):
    module, family = "sklearn.ensemble", "RandomForest"

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        params = {
            "n_estimators": 100,
            "min_samples_leaf": 3,
            "max_features": "sqrt" if train.n_classes else 1 / 3,
        }
        if len(train.y) > _MOST_ROWS_A_TREE:
            params["max_samples"] = _MOST_ROWS_A_TREE
        return Translation(params)
