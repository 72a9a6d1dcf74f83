"""One LightGBM model over Dask's workers, through its Dask estimator and data-parallel learner."""

from collections.abc import Mapping
from typing import Any

from lightgbm import DaskLGBMClassifier

from boostbench.libraries.lightgbm.parameters import stored_parameters


def train(client: Any, X: Any, y: Any, settings: Mapping[str, Any]) -> tuple[Any, int]:
    """A two-class model as the adapter's `fit` gives it, and how many workers trained it."""
    booster = DaskLGBMClassifier(client=client, **settings).fit(X, y).booster_
    booster.params["n_jobs"] = settings["n_jobs"]  # in training, it took each worker's threads
    return booster, stored_parameters(booster.model_to_string(num_iteration=1))["num_machines"]
