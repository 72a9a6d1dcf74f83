"""XGBoost's bin edges, which come from its own quantile sketch."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from boostbench.libraries.importing.translation import below_in_float32
from reference_impl.arrays import Floats


def quantile_cuts(
    X: Floats, weights: Floats | None, categorical: Collection[int], max_bin: int, query: Any = None
) -> list[Floats | None]:
    """Each numeric feature's upper bin edges, under `hist`."""
    sizes = None
    if query is not None and weights is not None:  # its sketch reads a query's weight otherwise
        starts = np.flatnonzero(np.append(True, np.diff(pd.factorize(pd.Series(query))[0])))
        sizes, weights = np.diff(starts, append=len(X)), np.asarray(weights)[starts]
    matrix = xgboost.QuantileDMatrix(
        X, weight=weights, group=sizes, max_bin=max_bin, **_kinds(X, categorical)
    )
    return _edges(matrix, categorical)


def sketched_cuts(
    hessians: Floats,
    *,
    X: Floats,
    weights: Floats | None,
    categorical: Collection[int],
    max_bin: int,
    is_constant: bool,
) -> list[Floats | None]:
    """The same under `approx`, which tells them only after it has grown a tree on those hessians.

    A loss with a constant hessian has another kind of sketch, and the objective's name chooses it.
    """
    matrix = xgboost.DMatrix(X, np.zeros(len(X)), weight=weights, **_kinds(X, categorical))
    settings = {"tree_method": "approx", "max_bin": max_bin, "max_depth": 1, "nthread": 1}
    objective = "reg:squarederror" if is_constant else "reg:logistic"
    xgboost.train(
        settings | {"objective": objective, "base_score": 0.5},
        matrix,
        num_boost_round=1,
        obj=lambda *_: (0 * hessians, hessians),
    )
    return _edges(matrix, categorical)


def _kinds(X: Floats, categorical: Collection[int]) -> dict[str, Any]:
    kinds = ["c" if index in categorical else "q" for index in range(X.shape[1])]
    return {"feature_types": kinds, "enable_categorical": True, "nthread": 1}


def _edges(matrix: xgboost.DMatrix, categorical: Collection[int]) -> list[Floats | None]:
    starts, cuts = matrix.get_quantile_cut()
    # Each feature's cuts open with a bound below its least value.
    return [
        None if index in categorical else below_in_float32(cuts[start + 1 : end])
        for index, (start, end) in enumerate(pairwise(starts.tolist()))
    ]
