"""Digests that tell whether two fits built the same model, and the first tree where they part."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from boostbench.libraries import UnsupportedError
from boostbench.trials.fit import Fit
from reference_impl.model import Tree


def of_model(fit: Fit) -> dict[str, Any]:
    """Exact to the last bit. Features count by name, so the order of the columns plays no part."""
    digests: dict[str, Any] = {"predictions": _digest(np.asarray(fit.predictions).tobytes())}
    with suppress(UnsupportedError):
        ensemble = fit.ensemble
        columns = [fit.trial.dataset.columns[source].name for source in fit.sources]
        # One-hot columns and target statistics share a name, so each also counts its place.
        shared = [columns[source] for source in ensemble.view.sources]
        seen: dict[str, int] = {}
        names = [(name, seen.setdefault(name, at) - at) for at, name in enumerate(columns)]
        names += [(name, at) for at, name in enumerate(shared[len(columns) :], start=1)]
        digests["trees"] = [_digest(repr(_nodes(tree, names)).encode()) for tree in ensemble.trees]
        rest = [ensemble.base_score, *ensemble.coefficients[-1:]]
        rest += [encoding.values for encoding in ensemble.view.encodings]
        whole = (digests["trees"], [np.asarray(part, np.float64).tolist() for part in rest])
        digests["model"] = _digest(repr(whole).encode())
    return digests


def of_partitions(fit: Fit) -> list[str]:
    """For each tree, which training rows share a leaf. Libraries can be compared by these."""
    from reference_impl.prediction import Predictor

    ensemble = fit.ensemble
    X = ensemble.view.apply(fit.train.X[np.argsort(fit.split.train, kind="stable")])
    digests = []
    for tree in ensemble.trees:
        numbers = np.arange(len(tree.feature), dtype=np.float64)[:, None]
        leaves = np.zeros((X.shape[0], 1))
        Predictor([replace(tree, value=numbers, output=0, weight=1.0)]).add_scores(X, leaves)
        # A leaf is named after its first row, whatever number its library gave it.
        _, first_rows, leaf_of_row = np.unique(leaves[:, 0], return_index=True, return_inverse=True)
        digests.append(_digest(first_rows[leaf_of_row].astype(np.int64).tobytes()))
    return digests


def _nodes(tree: Tree, names: list[tuple[str, int]]) -> list[Any]:
    """Depth first, since the nodes' numbers follow the order of growth."""
    nodes: list[Any] = [(tree.output, float(tree.weight))]
    waiting = [0]
    while waiting:
        node = waiting.pop()
        if tree.feature[node] < 0:
            nodes.append(tree.value[node].tolist())
            continue
        test = tree.categories.get(node, tree.threshold[node])
        nodes.append((names[tree.feature[node]], test.tolist(), bool(tree.missing_left[node])))
        waiting += [int(tree.right[node]), int(tree.left[node])]
    return nodes


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
