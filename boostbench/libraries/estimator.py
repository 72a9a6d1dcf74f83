"""The adapter of a library whose estimators are in scikit-learn's style."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from boostbench.data import Matrix
from boostbench.libraries.adapter import Adapter, Watch
from boostbench.libraries.construction import Construction


class EstimatorAdapter(Adapter):
    """Give the call that builds a model, and fitting, early ending and the snippet follow."""

    @abstractmethod
    def construction(
        self, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Construction:
        """The estimator for this task, with the threads, the seed and the categorical columns."""

    def watching(self, watch: Watch) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings, and the arguments of `fit`, that let the library end a fit early."""
        return {}, {}

    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Any:
        return self.construction(train, params, threads=threads, seed=seed).fit(features, train)

    def fit_watching(
        self, features: Any, train: Matrix, params: Mapping[str, Any], watch: Watch, **run: int
    ) -> Any:
        settings, arguments = self.watching(watch)
        return self.construction(train, {**params, **settings}, **run).fit(
            features, train, **arguments
        )
