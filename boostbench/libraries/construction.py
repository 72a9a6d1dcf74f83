"""A Construction is the call that builds a model, as data.

The same one is fitted and is printed as a snippet, so the two cannot drift apart.
"""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from boostbench.data import Matrix


@dataclass(frozen=True)
class Construction:
    """An estimator in scikit-learn's style."""

    module: str
    name: str
    settings: dict[str, Any]
    fit_arguments: dict[str, Any] = field(default_factory=dict)
    preparation: str = ""  # lines of Python that do to X what the adapter's `prepare` does
    most_levels: int | None = None  # beyond so many, a column's rarest levels are missing

    def fit(self, features: Any, train: Matrix, **arguments: Any) -> Any:
        estimator = getattr(import_module(self.module), self.name)(**self.settings)
        arguments |= self.fit_arguments
        return estimator.fit(features, train.y, sample_weight=train.weights, **arguments)
