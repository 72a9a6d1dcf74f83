"""What the adapters of scikit-learn's two boosters over exact CART trees have in common."""

import pickle
from typing import Any

import numpy as np
from scipy import sparse

from boostbench.data import Matrix
from boostbench.libraries.adapter import Adapter, UnsupportedError, installed_version
from boostbench.libraries.spec import Spec

# Beyond any real value, and well inside float32.
_STAND_INS: dict[str, Any] = {"nan": -2e30, "neginf": -1e30, "posinf": 1e30}
PREPARATION = f"X = np.nan_to_num(X, **{_STAND_INS})"


class CartBooster(Adapter):
    model_format = "pickle"
    abilities = frozenset({"exact", "sparse"})

    def version(self) -> str:
        return installed_version("scikit-learn")

    def caveats(self, train: Matrix) -> dict[str, str]:
        caveats = {"threads": "Uses one thread."}
        if train.categorical:
            caveats["categoricals"] = "Has no categorical splits, so it got the levels' codes."
        if not sparse.issparse(train.X) and np.isnan(train.X).any():
            caveats["missing"] = "Refuses missing values, so it got a number below all others."
        return caveats

    def prepare(self, rows: Matrix, *, training: bool) -> Any:
        if sparse.issparse(rows.X):
            return rows.X
        return np.nan_to_num(rows.X, **_STAND_INS)

    def serialize(self, model: Any) -> bytes:
        return pickle.dumps(model)


def tree_parameters(spec: Spec) -> tuple[dict[str, Any], dict[str, str]]:
    """A Spec's tree in scikit-learn's words, and where it will differ."""
    if spec.grow_policy == "symmetric":
        raise UnsupportedError("scikit-learn does not grow symmetric trees")
    params: dict[str, Any] = {
        "max_depth": spec.max_depth,
        "max_leaf_nodes": spec.max_leaves,
        "min_samples_leaf": spec.min_samples_leaf,
    }
    unmatched = {} if spec.split_method == "exact" else {"split_method": "Tries every threshold."}
    if spec.growth == "depthwise" and spec.leaves_bind:
        unmatched["grow_policy"] = "Spends its leaves on the best gains, not level by level."
    if spec.colsample_bytree < 1:
        params["max_features"] = float(spec.colsample_bytree)
        unmatched["colsample_bytree"] = "Samples columns at every split."
    return params, unmatched
