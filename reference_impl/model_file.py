"""A fitted estimator as strict JSON, and back. Loading runs no code from the file.

Every key is written and read by name here, so the model's classes are free to change. Only the
names of the estimators' parameters and of the convention's rules, which users also write, are keys
as they stand.

The kernels check no index, so every one is checked on loading: a damaged file must give an error,
and never a crash or a wrong prediction from another tree's nodes.
"""

import json
from dataclasses import asdict, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, get_args

import numpy as np
import pandas as pd

from reference_impl.arrays import Floats, Integers
from reference_impl.conventions import CONVENTIONS, Convention, Precision
from reference_impl.estimators import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BoostingClassifier,
    BoostingRanker,
    BoostingRegressor,
    Columns,
)
from reference_impl.model import Encoding, Ensemble, FeatureView, Link, Tree, check_tree, require

FORMAT, VERSION = "boostbench-model", 2
ESTIMATORS: dict[str, Any] = {
    "BoostingClassifier": BoostingClassifier,
    "BoostingRegressor": BoostingRegressor,
    "BoostingRanker": BoostingRanker,
    "AdaBoostClassifier": AdaBoostClassifier,
    "AdaBoostRegressor": AdaBoostRegressor,
}
CURVES = ("validation_loss_", "oob_improvement_", "estimator_errors_")
NUMERIC_LISTS = ("goss", "statistic_priors")  # parameters that are tuples by default


@dataclass(frozen=True)
class Unsaved:
    """Stands for a callable parameter, of which a file keeps only the name."""

    parameter: str
    name: str

    def __call__(self, *_: object) -> NoReturn:
        raise ValueError(f"A model file holds no code: set {self.parameter}={self.name} again.")


def save(estimator: Any, path: str | PathLike[str]) -> None:
    """Write a fitted estimator. Nothing is written unless all of it can be."""
    parameters = estimator.get_params() | {"convention": estimator.convention_.name}
    if estimator.convention is None:
        parameters["convention"] = None
    if isinstance(estimator.random_state, np.random.RandomState):
        parameters["random_state"] = estimator._seed
    classes = getattr(estimator, "classes_", None)
    content = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": next(name for name, kind in ESTIMATORS.items() if isinstance(estimator, kind)),
        "parameters": parameters,
        "rules": asdict(estimator.convention_),
        "feature_names": getattr(estimator, "feature_names_in_", None),
        "categorical": estimator._columns.categorical,
        "levels": {feature: each.tolist() for feature, each in estimator._columns.levels.items()},
        "classes": None if classes is None else {"dtype": classes.dtype.str, "values": classes},
        "curves": {name: vars(estimator)[name] for name in CURVES if name in vars(estimator)},
        "ensemble": _stored_ensemble(estimator.ensemble_),
    }
    text = json.dumps(_as_json(content), allow_nan=False, separators=(",", ":"))
    Path(path).write_text(text, encoding="utf-8")


def load(path: str | PathLike[str]) -> Any:
    """The estimator that `save` wrote. Set `warm_start` and `n_estimators` to train it further."""
    try:
        content = json.loads(Path(path).read_bytes())
        require(isinstance(content, dict) and content.get("format") == FORMAT, "it is no model")
        require(isinstance(content["version"], int) and content["version"] > 0, "bad version")
        if content["version"] <= VERSION:
            return _read_estimator(_upgraded(content))
    except RecursionError as error:
        raise ValueError(
            f"{path} is not a whole boostbench model: it is nested too deeply"
        ) from error
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a whole boostbench model: {cause}") from error
    raise ValueError(
        f"{path} has format version {content['version']}, and this boostbench reads up to "
        f"{VERSION}. Upgrade boostbench to open it."
    )


def _upgraded(content: dict[str, Any]) -> dict[str, Any]:
    """A file's content as the current format has it. Nothing else knows of older formats."""
    if content["version"] == 1:
        added_rules = {
            "leaves_use_all_rows": False,
            "kept_score_dtype": "float64",
            "rounds_after_weighting": False,
            "poisson_hessian": "mean",
        }
        return content | {"rules": added_rules | content["rules"]}
    return content


def _stored_ensemble(ensemble: Ensemble) -> dict[str, Any]:
    view = ensemble.view
    encodings = [
        {"feature": one.feature, "levels": one.levels, "values": one.values, "unseen": one.unseen}
        for one in view.encodings
    ]
    return {
        "view": {
            "n_features": view.n_features,
            "dtype": view.dtype,
            "zero_as_missing": view.zero_as_missing,
            "known_levels": view.known_levels,
            "encodings": encodings,
        },
        "start": ensemble.base_score,
        "trees": [_stored_tree(tree) for tree in ensemble.trees],
        "trees_per_round": ensemble.trees_per_round,
        "coefficients": ensemble.coefficients,
        "link": ensemble.link,
        "combine": ensemble.combine,
        "score_dtype": ensemble.score_dtype,
    }


def _stored_tree(tree: Tree) -> dict[str, Any]:
    return {
        "feature": tree.feature,
        "threshold": tree.threshold,
        "missing_left": tree.missing_left,
        "left": tree.left,
        "right": tree.right,
        "value": tree.value,
        "gain": tree.gain,
        "cover": tree.cover,
        "categories": tree.categories,
        "output": tree.output,
        "weight": tree.weight,
    }


def _as_json(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are written as the text that `float` reads."""
    if isinstance(value, np.ndarray | np.generic):
        kind = value.dtype.kind
        is_finite = kind in "biu" or (kind == "f" and np.isfinite(value).all())
        return value.tolist() if is_finite else _as_json(value.tolist())
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if callable(value):
        name = getattr(value, "name", type(value).__name__)
        return {"callable": getattr(value, "__name__", name)}
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range | pd.Index | pd.Series):
        return [_as_json(each) for each in value]
    raise ValueError(f"A model file holds numbers and text, not {value!r}; convert it before fit.")


def _read_estimator(content: dict[str, Any]) -> Any:
    require(content["estimator"] in ESTIMATORS, f"there is no estimator {content['estimator']!r}")
    rules = _read_rules(content["rules"])
    parameters = {
        name: _read_parameter(name, value) for name, value in content["parameters"].items()
    }
    if CONVENTIONS.get(rules.name) != rules:  # the name no longer stands for these rules
        parameters["convention"] = rules
    estimator = ESTIMATORS[content["estimator"]](**parameters)
    estimator._validate_params()
    estimator.ensemble_ = ensemble = _read_ensemble(content["ensemble"])
    estimator.convention_, estimator._seed = rules, estimator.random_state
    estimator.n_features_in_ = n_features = ensemble.view.n_features
    levels = {
        int(feature): pd.Index(each, dtype=object) for feature, each in content["levels"].items()
    }
    estimator._columns = Columns(tuple(content["categorical"]), levels)
    columns = [*levels, *content["categorical"]]
    is_placed = all(isinstance(at, int) and 0 <= at < n_features for at in columns)
    require(is_placed, "a category has no column")
    if (names := content["feature_names"]) is not None:
        require(len(names) == n_features, "the feature names do not fit the trees")
        estimator.feature_names_in_ = np.array(names, dtype=object)
    n_outputs = len(ensemble.base_score)
    if "Classifier" in content["estimator"]:
        estimator.classes_ = np.array(content["classes"]["values"], content["classes"]["dtype"])
        require(
            estimator.classes_.shape == (max(2, n_outputs),), "the classes do not fit the trees"
        )
    else:
        require(n_outputs == 1, "a regressor or a ranker has one output")
    for name in set(CURVES) & set(content["curves"]):
        setattr(estimator, name, np.array(content["curves"][name], dtype=np.float64))
    return estimator


def _read_rules(stored: dict[str, Any]) -> Convention:
    stored = {"fixed_point": False, **stored}  # version 1 lacks the rule
    rules = Convention(**stored)
    for rule in fields(rules):
        value, choices = getattr(rules, rule.name), get_args(rule.type)
        kind: Any = int | float if rule.type is float else rule.type
        require(value in choices if choices else isinstance(value, kind), f"bad rule {rule.name}")
    return rules


def _read_parameter(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return Unsaved(name, value["callable"])
    if name == "bin_edges" and value is not None:
        return [None if each is None else np.array(each, dtype=np.float64) for each in value]
    return tuple(value) if name in NUMERIC_LISTS and value is not None else value


def _read_ensemble(stored: dict[str, Any]) -> Ensemble:
    """The ensemble, checked."""
    view, base_score = _read_view(stored["view"]), _floats(stored["start"])
    require(
        base_score.ndim == 1 and len(base_score) and np.isfinite(base_score).all(), "bad base score"
    )
    trees = []
    for number, tree in enumerate(stored["trees"]):
        try:
            trees.append(_read_tree(tree, view.n_features + len(view.encodings), len(base_score)))
        except (ValueError, TypeError) as error:
            raise ValueError(f"tree {number}: {error}") from error
    coefficients = tuple(map(_floats, stored["coefficients"]))
    for each in coefficients:
        is_whole = each.shape == (view.n_features + 1, len(base_score)) and np.isfinite(each).all()
        require(is_whole, "bad coefficients")
    per_round = stored["trees_per_round"]
    require(bool(trees) != bool(coefficients), "it has no rounds")
    require(
        per_round in (1, len(base_score)) and len(trees) % per_round == 0, "a round lacks a tree"
    )
    require(len({tree.value.shape[1] for tree in trees}) <= 1, "the trees' leaves differ in width")
    require(stored["link"] in get_args(Link), f"there is no link {stored['link']!r}")
    require(stored["combine"] in ("sum", "weighted_median"), "bad way to combine the trees")
    require(stored["score_dtype"] in get_args(Precision), "bad precision of scores")
    return Ensemble(
        view=view,
        base_score=base_score,
        trees=tuple(trees),
        trees_per_round=int(per_round),
        coefficients=coefficients,
        link=stored["link"],
        combine=stored["combine"],
        score_dtype=stored["score_dtype"],
    )


def _read_view(stored: dict[str, Any]) -> FeatureView:
    n_features = stored["n_features"]
    require(isinstance(n_features, int) and n_features > 0, "bad number of features")
    require(stored["dtype"] in get_args(Precision), "bad precision of features")
    known_levels = {int(feature): _floats(each) for feature, each in stored["known_levels"].items()}
    encodings = tuple(
        Encoding(
            feature=int(each["feature"]),
            levels=_floats(each["levels"]),
            values=_floats(each["values"]),
            unseen=float(each["unseen"]),
        )
        for each in stored["encodings"]
    )
    for each in encodings:
        require(each.levels.shape == each.values.shape == (each.values.size,), "bad statistics")
    features = [*known_levels, *(each.feature for each in encodings)]
    require(all(0 <= feature < n_features for feature in features), "a category has no column")
    return FeatureView(
        n_features=n_features,
        dtype=stored["dtype"],
        zero_as_missing=bool(stored["zero_as_missing"]),
        known_levels=known_levels,
        encodings=encodings,
    )


def _read_tree(stored: dict[str, Any], n_columns: int, n_outputs: int) -> Tree:
    tree = Tree(
        feature=_integers(stored["feature"]),
        threshold=_floats(stored["threshold"]),
        missing_left=np.array(stored["missing_left"], dtype=bool),
        left=_integers(stored["left"]),
        right=_integers(stored["right"]),
        value=_floats(stored["value"]),
        gain=_floats(stored["gain"]),
        cover=_floats(stored["cover"]),
        categories={int(node): _floats(codes) for node, codes in stored["categories"].items()},
        output=int(stored["output"]),
        weight=float(stored["weight"]),
    )
    check_tree(tree, n_columns, n_outputs)
    return tree


def _floats(values: Any) -> Floats:
    return np.array(values, dtype=np.float64)


def _integers(values: Any) -> Integers:
    return np.array(values).astype(np.int64, casting="safe")
