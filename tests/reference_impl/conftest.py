"""Small tables, and the one way in which these tests compare two models."""

import numpy as np
import pytest

from reference_impl import BoostingClassifier, BoostingRegressor


def _table(task="regression", n_rows=120, seed=0):
    """Three normal features, one with holes, and one of eight category codes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 4] = rng.integers(8, size=n_rows)
    y = X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] + X[:, 4] % 3 + rng.normal(0, 0.3, n_rows)
    X[rng.random(n_rows) < 0.15, 3] = np.nan
    if task == "regression":
        return X, y - y.min()
    return X, np.digitize(y, np.quantile(y, [0.5] if task == "binary" else [1 / 3, 2 / 3]))


@pytest.fixture(scope="session")
def table():
    return _table


@pytest.fixture(scope="session")
def booster():
    """`booster(task, **parameters)` is a small, seeded estimator."""

    def make(task="regression", **parameters):
        small = {"n_estimators": 3, "min_samples_leaf": 3, "max_bins": 16, "max_depth": 3}
        if parameters.get("booster") == "linear":
            del small["max_depth"]
        kind = BoostingRegressor if task == "regression" else BoostingClassifier
        return kind(**small | {"random_state": 0, "n_jobs": 1} | parameters)

    return make


@pytest.fixture(scope="session")
def raw():
    """`raw(model, X)` is its raw scores."""
    return lambda model, X: getattr(model, "decision_function", model.predict)(X)
