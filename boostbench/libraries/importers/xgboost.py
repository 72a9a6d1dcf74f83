"""XGBoost's models, read from their JSON form.

XGBoost sends x < t left, and a split's listed categories right. Here the threshold is the float32
below t, and a categorical split has its children swapped, so that unlisted codes go the same way.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import xgboost
from scipy import special

from boostbench.libraries.adapter import UnsupportedError
from boostbench.libraries.importers.imported import ImportedModel
from boostbench.libraries.importers.schema import Schema
from boostbench.libraries.importers.translation import below_in_float32, boosting_estimator
from boostbench.libraries.importers.xgboost_parameters import (
    read_parameters,
    takes_start,
    translate,
)
from reference_impl.arrays import Floats
from reference_impl.ensemble import Ensemble, Link
from reference_impl.feature_view import FeatureView
from reference_impl.tree import LEAF, Tree

_LINKS: dict[str, Link] = {
    "binary:logistic": "logit",
    "reg:logistic": "logit",
    "multi:softmax": "softmax",
    "multi:softprob": "softmax",
    "count:poisson": "log",
    "reg:gamma": "log",
    "reg:tweedie": "log",
    "survival:aft": "log",
    "survival:cox": "log",
}
_DELETED = 2**31 - 1  # the feature of a node that pruning removed


def ensemble_of(fitted: Any) -> Ensemble:
    return _ensemble(_learner(_booster(fitted)))


def import_model(fitted: Any, X: Any, settings: Mapping[str, Any]) -> ImportedModel:
    booster = _booster(fitted)
    learner = _learner(booster)
    ensemble, schema = _ensemble(learner), _schema(learner, fitted)
    n_classes = {"logit": 2, "softmax": len(ensemble.start)}.get(ensemble.link, 0)

    values, missing = read_parameters(fitted, settings)
    release = getattr(fitted, "saved_by", None) or xgboost.__version__.split(".")
    version = tuple(map(int, release[:2]))
    parameters, unsupported = translate(values, ensemble.start, version)
    parameters["n_estimators"] = booster.num_boosted_rounds()
    parameters["categorical_features"] = list(schema.categorical) or None
    if callable(getattr(fitted, "objective", None)):
        unsupported.append("a custom objective is not kept in the model")
    uses_cuts = parameters.get("split_method") == "histogram"
    return ImportedModel(
        library="xgboost",
        ensemble=ensemble,
        estimator=boosting_estimator(n_classes, parameters),
        schema=schema,
        n_classes=n_classes,
        unsupported=tuple(unsupported),
        missing=missing,
        taken=("XGBoost's first score",) * takes_start(values, version),
        on_data=partial(_with_cuts, max_bin=parameters["max_bins"]) if uses_cuts else None,
    )


def _booster(fitted: Any) -> Any:
    """The rounds that `predict` uses: after early stopping, the wrapper drops the last ones."""
    if isinstance(fitted, xgboost.Booster):
        return fitted
    booster = fitted.get_booster()
    best = booster.attr("best_iteration")
    return booster if best is None or fitted.booster == "gblinear" else booster[: int(best) + 1]


def _learner(booster: Any) -> dict[str, Any]:
    return json.loads(booster.save_raw("json"))["learner"]


def _ensemble(learner: dict[str, Any]) -> Ensemble:
    sizes, booster = learner["learner_model_param"], learner["gradient_booster"]
    n_outputs = max(int(sizes["num_class"]), int(sizes["num_target"]))
    objective = learner["objective"]["name"]
    link = _LINKS.get(objective, "identity")
    base = np.asarray(json.loads(sizes["base_score"]), np.float32)
    start = {"logit": _logit, "log": _log}.get(link, np.asarray)(base)
    ensemble = Ensemble(
        view=FeatureView(n_features=int(sizes["num_feature"]), dtype="float32"),
        start=np.broadcast_to(start, n_outputs).astype(np.float64),
        link=link,
        score_dtype="float32",
    )
    if booster["name"] == "gblinear":  # it keeps the last round's coefficients only
        weights = np.array(booster["model"]["weights"], np.float32).reshape(-1, n_outputs)
        # The linear booster starts every class from the first one's score.
        start = np.full(n_outputs, ensemble.start[0])
        return replace(ensemble, start=start, coefficients=(weights.astype(np.float64),))

    model = booster.get("gbtree", booster)["model"]
    dart_weights = booster.get("weight_drop") or model.get("weight_drop")
    shares: Any = np.array(dart_weights or [1] * len(model["trees"]), np.float32)
    trees = map(_tree, model["trees"], model["tree_info"], shares.tolist())
    per_round = model["iteration_indptr"][1] if model["trees"] else 1
    return replace(ensemble, trees=tuple(trees), trees_per_round=per_round)


def _log(values: Floats) -> Floats:
    """The float32 nearest to the logarithm, which numpy's float32 `log` can miss."""
    return np.log(values.astype(np.float64)).astype(np.float32)


def _logit(probability: Floats) -> Floats:
    if not 0 < probability.min() <= probability.max() < 1:
        return special.logit(probability)
    return -_log(np.float32(1) / probability - np.float32(1))


def _tree(stored: dict[str, Any], output: int, weight: float) -> Tree:
    if int(stored["tree_param"]["size_leaf_vector"]) > 1:
        raise UnsupportedError("XGBoost's multi-output trees cannot be imported")
    kept = np.array(stored["split_indices"]) != _DELETED
    number = np.cumsum(kept) - 1

    def column(name: str, dtype: type) -> Any:
        return np.array(stored[name], dtype)[kept]

    left, right = column("left_children", np.intp), column("right_children", np.intp)
    is_leaf, swapped = left < 0, column("split_type", np.bool_)
    conditions = column("split_conditions", np.float32)
    segments = (stored[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
    return Tree(
        feature=np.where(is_leaf, LEAF, column("split_indices", np.intp)),
        threshold=np.where(is_leaf | swapped, 0.0, below_in_float32(conditions)),
        missing_left=column("default_left", np.bool_) ^ swapped,
        left=np.where(is_leaf, LEAF, number[np.where(swapped, right, left)]),
        right=np.where(is_leaf, LEAF, number[np.where(swapped, left, right)]),
        value=np.where(is_leaf, conditions, 0).astype(np.float64)[:, None],
        gain=np.where(is_leaf, 0.0, column("loss_changes", np.float64)),
        cover=column("sum_hessian", np.float64),
        categories={
            int(number[node]): np.array(stored["categories"][first : first + size], np.float64)
            for node, first, size in zip(*segments, strict=True)
        },
        output=output,
        weight=weight,
    )


def _schema(learner: dict[str, Any], fitted: Any) -> Schema:
    booster = learner["gradient_booster"]
    stored = booster.get("gbtree", booster)["model"].get("cats", {}).get("enc", [])
    missing, labels = getattr(fitted, "missing", None), map(_labels, stored)
    return Schema(
        n_features=int(learner["learner_model_param"]["num_feature"]),
        names=tuple(learner["feature_names"]),
        categorical=tuple(i for i, kind in enumerate(learner["feature_types"]) if kind == "c"),
        levels={index: own for index, own in enumerate(labels) if own},
        missing_value=np.nan if missing is None else missing,
        absent_is_missing=True,
    )


def _labels(stored: dict[str, Any]) -> list[Any]:
    """Numbers are stored as they are, and words as one run of bytes."""
    if "offsets" not in stored:
        return stored["values"]
    run = stored["utf8_bytes" if "utf8_bytes" in stored else "values"]  # by XGBoost's version
    text = bytes(byte % 256 for byte in run)
    return [text[start:end].decode(errors="replace") for start, end in pairwise(stored["offsets"])]


def _with_cuts(
    model: ImportedModel, X: Floats, y: Floats, weights: Floats | None, *, max_bin: int
) -> ImportedModel:
    """Take the cuts from XGBoost, whose quantile sketch the reference does not reproduce."""
    edges = quantile_cuts(X, weights, model.schema.categorical, max_bin)
    taken = (*model.taken, "XGBoost's quantile cuts")
    return replace(model.with_parameters(bin_edges=edges), taken=taken)


def quantile_cuts(
    X: Floats, weights: Floats | None, categorical: Collection[int], max_bin: int
) -> list[Floats | None]:
    """Each numeric feature's upper bin edges."""
    matrix = xgboost.QuantileDMatrix(
        X,
        weight=weights,
        max_bin=max_bin,
        feature_types=["c" if index in categorical else "q" for index in range(X.shape[1])],
        enable_categorical=True,
        nthread=1,
    )
    starts, cuts = matrix.get_quantile_cut()
    # Each feature's cuts open with a bound below its least value.
    return [
        None if index in categorical else below_in_float32(cuts[start + 1 : end])
        for index, (start, end) in enumerate(pairwise(starts.tolist()))
    ]
