"""A fitted estimator as strict JSON, and back. Loading runs no code from the file.

The kernels check no index, so every one is checked on loading: a damaged file must give an error,
and never a crash or a wrong prediction from another tree's nodes.
"""

import json
from dataclasses import asdict, dataclass, fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, get_args

import numpy as np
import pandas as pd

from reference_impl.arrays import Floats, Integers
from reference_impl.conventions import CONVENTIONS, Convention, Precision
from reference_impl.estimators import Columns
from reference_impl.model import Encoding, Ensemble, FeatureView, Link, Tree, check_tree, require

FORMAT, VERSION = "boostbench-model", 2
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
        "estimator": next(c for c in type(estimator).__mro__ if c in _kinds().values()).__name__,
        "parameters": parameters,
        "rules": asdict(estimator.convention_),
        "feature_names": getattr(estimator, "feature_names_in_", None),
        "categorical": estimator._columns.categorical,
        "levels": {at: each.tolist() for at, each in estimator._columns.levels.items()},
        "classes": None if classes is None else {"dtype": classes.dtype.str, "values": classes},
        "curves": {name: vars(estimator)[name] for name in CURVES if name in vars(estimator)},
        "ensemble": {
            ("start" if each.name == "base_score" else each.name): getattr(
                estimator.ensemble_, each.name
            )
            for each in fields(Ensemble)
        },
    }
    text = json.dumps(_plain(content), allow_nan=False, separators=(",", ":"))
    Path(path).write_text(text, encoding="utf-8")


def load(path: str | PathLike[str]) -> Any:
    """The estimator that `save` wrote. Set `warm_start` and `n_estimators` to train it further."""
    try:
        content = json.loads(Path(path).read_bytes())
        require(isinstance(content, dict) and content.get("format") == FORMAT, "it is no model")
        require(isinstance(content["version"], int) and content["version"] > 0, "bad version")
        if content["version"] <= VERSION:
            return _estimator(content)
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


def _kinds() -> dict[str, type]:
    import reference_impl  # the estimators import this module

    names = (
        f"{kind}{task}" for kind in ("Boosting", "AdaBoost") for task in ("Classifier", "Regressor")
    )
    return {name: getattr(reference_impl, name) for name in names}


def _plain(value: Any) -> Any:
    """JSON has no infinity or NaN, so those are written as the text that `float` reads."""
    if isinstance(value, np.ndarray | np.generic):
        is_finite = value.dtype.kind in "biu" or (
            value.dtype.kind == "f" and np.isfinite(value).all()
        )
        return value.tolist() if is_finite else _plain(value.tolist())
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if callable(value):
        return {
            "callable": getattr(value, "__name__", getattr(value, "name", type(value).__name__))
        }
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range | pd.Index | pd.Series):
        return [_plain(each) for each in value]
    raise ValueError(f"A model file holds numbers and text, not {value!r}; convert it before fit.")


def _estimator(content: dict[str, Any]) -> Any:
    require(content["estimator"] in _kinds(), f"there is no estimator {content['estimator']!r}")
    rules = Convention(**content["rules"])
    parameters = {name: _parameter(name, value) for name, value in content["parameters"].items()}
    if CONVENTIONS.get(rules.name) != rules:  # the name no longer stands for these rules
        parameters["convention"] = rules
    estimator = _kinds()[content["estimator"]](**parameters)
    estimator._validate_params()
    estimator.ensemble_ = ensemble = read_ensemble(content["ensemble"])
    estimator.convention_, estimator._seed = rules, estimator.random_state
    estimator.n_features_in_ = n_features = ensemble.view.n_features
    levels = {int(at): pd.Index(each, dtype=object) for at, each in content["levels"].items()}
    estimator._columns = Columns(tuple(content["categorical"]), levels)
    require(
        {*levels, *content["categorical"]} <= set(range(n_features)), "a category has no column"
    )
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
        require(n_outputs == 1, "a regressor has one output")
    for name in set(CURVES) & set(content["curves"]):
        setattr(estimator, name, np.array(content["curves"][name], dtype=np.float64))
    return estimator


def _parameter(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return Unsaved(name, value["callable"])
    if name == "bin_edges" and value is not None:
        return [None if each is None else np.array(each, dtype=np.float64) for each in value]
    return tuple(value) if name in NUMERIC_LISTS and value is not None else value


def read_ensemble(stored: dict[str, Any]) -> Ensemble:
    """The ensemble, checked."""
    view, start = _view(stored["view"]), _floats(stored["start"])
    require(start.ndim == 1 and len(start) and np.isfinite(start).all(), "bad first scores")
    trees = []
    for number, tree in enumerate(stored["trees"]):
        try:
            trees.append(_tree(tree, len(view.sources), len(start)))
        except (ValueError, TypeError) as error:
            raise ValueError(f"tree {number}: {error}") from error
    coefficients = tuple(map(_floats, stored["coefficients"]))
    for each in coefficients:
        is_whole = each.shape == (view.n_features + 1, len(start)) and np.isfinite(each).all()
        require(is_whole, "bad coefficients")
    per_round = stored["trees_per_round"]
    require(bool(trees) != bool(coefficients), "it has no rounds")
    require(per_round in (1, len(start)) and len(trees) % per_round == 0, "a round lacks a tree")
    require(len({tree.value.shape[1] for tree in trees}) <= 1, "the trees' leaves differ in width")
    require(stored["link"] in get_args(Link), f"there is no link {stored['link']!r}")
    require(stored["combine"] in ("sum", "weighted_median"), "bad way to combine the trees")
    require(stored["score_dtype"] in get_args(Precision), "bad precision of scores")
    return Ensemble(
        view=view,
        base_score=start,
        trees=tuple(trees),
        trees_per_round=int(per_round),
        coefficients=coefficients,
        link=stored["link"],
        combine=stored["combine"],
        score_dtype=stored["score_dtype"],
    )


def _view(stored: dict[str, Any]) -> FeatureView:
    n_features = stored["n_features"]
    require(isinstance(n_features, int) and n_features > 0, "bad number of features")
    require(stored["dtype"] in get_args(Precision), "bad precision of features")
    known_levels = {int(at): _floats(each) for at, each in stored["known_levels"].items()}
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
    require(all(0 <= at < n_features for at in features), "a category has no column")
    return FeatureView(
        n_features=n_features,
        dtype=stored["dtype"],
        zero_as_missing=bool(stored["zero_as_missing"]),
        known_levels=known_levels,
        encodings=encodings,
    )


def _tree(stored: dict[str, Any], n_columns: int, n_outputs: int) -> Tree:
    by_node: dict[str, Any] = {
        **{name: _integers(stored[name]) for name in ("feature", "left", "right")},
        **{name: _floats(stored[name]) for name in ("threshold", "gain", "cover")},
        "missing_left": np.array(stored["missing_left"], dtype=bool),
    }
    tree = Tree(
        **by_node,
        value=_floats(stored["value"]),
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
