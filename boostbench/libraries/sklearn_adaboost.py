"""scikit-learn's AdaBoost over decision trees. The tree's parameters go by their own names."""

from collections.abc import Collection, Mapping
from typing import Any

from boostbench.data import Matrix
from boostbench.libraries.friedman import differences_from_newton
from boostbench.libraries.sklearn_cart import CartBooster, tree_parameters
from boostbench.libraries.spec import Spec, Translation

_OF_BOOSTER = ("n_estimators", "learning_rate", "loss", "random_state")


class SklearnAdaBoost(CartBooster):
    def parameter_names(self) -> Collection[str]:
        from sklearn.tree import DecisionTreeClassifier

        return {*_OF_BOOSTER, *DecisionTreeClassifier().get_params()}

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        params, unmatched = tree_parameters(spec)
        params |= {"n_estimators": spec.n_estimators, "learning_rate": spec.learning_rate}
        unmatched["gain"] = "Is no gradient booster: it reweights the rows, and its trees vote."
        if spec.subsample < 1:
            unmatched["subsample"] = "Takes no share of the rows."
        return Translation(params, differences_from_newton(spec, train) | unmatched)

    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Any:
        from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        # Given no tree, each would build one of these.
        booster, tree = AdaBoostRegressor, DecisionTreeRegressor(max_depth=3)
        if train.n_classes:
            booster, tree = AdaBoostClassifier, DecisionTreeClassifier(max_depth=1)
        tree.set_params(**{name: params[name] for name in params.keys() - _OF_BOOSTER})
        own = {"random_state": seed} | {name: params[name] for name in params.keys() & _OF_BOOSTER}
        return booster(tree, **own).fit(features, train.y, sample_weight=train.weights)

    def read_back(self, model: Any) -> dict[str, Any]:
        own = {name: value for name, value in model.get_params().items() if name in _OF_BOOSTER}
        return model.estimator_.get_params() | own | {"n_estimators": len(model.estimators_)}
