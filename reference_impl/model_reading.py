"""Reading an ensemble from a file's plain data.

The kernels check no index, so every one is checked here: a damaged file must give an error, and
never a crash or a wrong prediction from another tree's nodes.
"""

from typing import Any, get_args

import numpy as np

from reference_impl.arrays import Floats, Integers
from reference_impl.conventions.rules import Precision
from reference_impl.ensemble import Ensemble, Link
from reference_impl.feature_view import Encoding, FeatureView
from reference_impl.tree import LEAF, Tree


def require(holds: object, fault: str) -> None:
    """Raise the fault unless the condition holds."""
    if not holds:
        raise ValueError(fault)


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
        start=start,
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


def check_tree(tree: Tree, n_columns: int, n_outputs: int) -> None:
    """Raise ValueError unless every row can walk the tree to a finite leaf."""
    n_nodes = len(tree.value)
    by_node = (tree.feature, tree.left, tree.right, tree.threshold, tree.missing_left)
    is_even = all(each.shape == (n_nodes,) for each in (*by_node, tree.gain, tree.cover))
    require(n_nodes and is_even and tree.value.ndim == 2, "its lists differ in length")
    require(((tree.feature >= LEAF) & (tree.feature < n_columns)).all(), "a split has no column")
    splits = np.flatnonzero(~tree.is_leaf)
    children = np.stack([tree.left[splits], tree.right[splits]])
    is_tree = np.array_equal(np.sort(children, axis=None), np.arange(1, n_nodes))
    require(is_tree and (children > splits).all(), "its nodes do not form a tree")
    require(set(tree.categories) <= set(splits), "a set of categories has no split")
    require(all(codes.ndim == 1 for codes in tree.categories.values()), "bad categories")
    require(not np.isnan(tree.threshold[splits]).any(), "a threshold is no number")
    require(np.isfinite(tree.value[tree.is_leaf] * tree.weight).all(), "a leaf is no finite number")
    require(0 <= tree.output < tree.outputs.stop <= n_outputs, "it adds to no output")


def _floats(values: Any) -> Floats:
    return np.array(values, dtype=np.float64)


def _integers(values: Any) -> Integers:
    return np.array(values).astype(np.int64, casting="safe")
