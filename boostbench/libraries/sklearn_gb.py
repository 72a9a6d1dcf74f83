"""scikit-learn's classic GradientBoosting estimators."""

from collections.abc import Collection, Mapping
from typing import Any

from boostbench.data import Matrix
from boostbench.libraries.construction import Construction
from boostbench.libraries.estimator import EstimatorAdapter
from boostbench.libraries.friedman import differences_from_newton, softmax_scale
from boostbench.libraries.sklearn_cart import PREPARATION, CartBooster, tree_parameters
from boostbench.libraries.spec import Spec, Translation


class SklearnGB(CartBooster, EstimatorAdapter):
    loss_parameter = "loss"

    def parameter_names(self) -> Collection[str]:
        return _estimator(0)().get_params() | _estimator(2)().get_params()

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        params, unmatched = tree_parameters(spec)
        params |= {
            "n_estimators": spec.n_estimators,
            "learning_rate": spec.learning_rate * softmax_scale(train),
            "subsample": spec.subsample,
        }
        return Translation(params, differences_from_newton(spec, train) | unmatched)

    def construction(
        self, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Construction:
        name, settings = _estimator(train.n_classes).__name__, {"random_state": seed, **params}
        return Construction("sklearn.ensemble", name, settings, preparation=PREPARATION)

    def read_back(self, model: Any) -> dict[str, Any]:
        return model.get_params(deep=False) | {"n_estimators": model.n_estimators_}


def _estimator(n_classes: int) -> Any:
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    return GradientBoostingClassifier if n_classes else GradientBoostingRegressor
