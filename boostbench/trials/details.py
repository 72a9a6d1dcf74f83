"""What a trial can collect from its fitted model, beyond scores and times."""

import base64
import hashlib
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from boostbench.data import Matrix
from boostbench.libraries import UnsupportedError
from boostbench.libraries.export import CODING_NAME, SCRIPT_NAME, write_export
from boostbench.libraries.snippet import write_snippet
from boostbench.trials.fit import Fit
from boostbench.trials.rounds import thinned_rounds
from boostbench.trials.trial import Detail
from reference_impl.model import Tree

_BATCH_REPEATS = 3
_MOST_TRAINING_ROWS = 10_000  # for the training curve
_LATENCY_ROWS, _LATENCY_CALLS, _LATENCY_SECONDS = 100, 1000, 5


def _fingerprint(fit: Fit) -> dict[str, Any]:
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


def _partitions(fit: Fit) -> list[str]:
    """For each tree, which training rows share a leaf. Libraries can be compared by these."""
    from reference_impl.prediction import predict_leaves

    ensemble = fit.ensemble
    X = ensemble.view.apply(fit.train.X[np.argsort(fit.split.train, kind="stable")])
    digests = []
    for tree in ensemble.trees:
        leaves = predict_leaves(tree, X)
        # A leaf is named after its first row, whatever number its library gave it.
        _, first_rows, leaf_of_row = np.unique(leaves, return_index=True, return_inverse=True)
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


def collect(fit: Fit) -> dict[str, Any]:
    """What a model cannot give is left out, with the reason under `not_collected`."""
    details: dict[str, Any] = {}
    for name, collector in _COLLECTORS.items():
        if name in fit.trial.collect:
            try:
                details[name] = collector(fit)
            except UnsupportedError as error:
                details.setdefault("not_collected", {})[name] = str(error)
    if "predictions" in fit.trial.collect and fit.train.n_classes:
        details |= _about_classes(fit)
    return details


def _about_classes(fit: Fit) -> dict[str, Any]:
    """What a score needs beside the predictions, where a model is not of the usual kind."""
    found: dict[str, Any] = (
        {} if fit.adapter.gives_probabilities(fit.model) else {"ranks_only": True}
    )
    classes = fit.adapter.predict_classes(fit.model, fit.test_features)
    if classes is not None and (classes != fit.predictions.argmax(axis=1)).any():
        found["classes"] = classes
    return found


def tree_counts(fit: Fit) -> dict[str, Any]:
    try:
        trees = fit.ensemble.trees
    except UnsupportedError:
        return {}
    return {
        "n_trees": len(trees),
        "n_leaves": sum(tree.n_leaves for tree in trees),
        "depth": max((tree.depth for tree in trees), default=0),
    }


def batch_seconds(fit: Fit) -> float:
    """The median time to predict all the test rows in one call."""
    call = (fit, fit.adapter.predict, fit.model, fit.test_features)
    return float(np.median([_seconds_of(*call) for _ in range(_BATCH_REPEATS)]))


def _curve(fit: Fit, rows: Matrix, rounds: Sequence[int]) -> dict[str, Any]:
    return {"rounds": list(rounds), **fit.curve(rows, rounds)}


def _training_curve(fit: Fit) -> dict[str, Any]:
    rows = fit.train.take(fit.train.spread_rows(_MOST_TRAINING_ROWS))
    return _curve(
        fit, fit.in_table_units(rows, fit.scale.undo(rows.y)), thinned_rounds(fit.n_rounds)
    )


def _importances(fit: Fit) -> dict[str, Any]:
    """By the data set's columns: those of a one-hot encoding are added up."""
    ensemble = fit.ensemble
    if is_implied := not ensemble.importances("gain").any():
        ensemble = replace(ensemble, trees=tuple(map(_with_implied_gains, ensemble.trees)))
    return {"is_implied": is_implied} | {
        kind: np.bincount(fit.sources, ensemble.importances(kind))
        for kind in ("gain", "cover", "frequency")
    }


def _with_implied_gains(tree: Tree) -> Tree:
    """For a model that keeps no gains: how far each split spreads the leaves' values, by cover."""
    means, gain = np.array(tree.value, np.float64), np.zeros(len(tree.feature))
    for node in np.flatnonzero(~tree.is_leaf)[::-1]:
        children = [tree.left[node], tree.right[node]]
        covers = tree.cover[children]
        means[node] = covers @ means[children] / (covers.sum() or 1)
        gain[node] = covers @ ((means[children] - means[node]) ** 2).sum(axis=1)
    return replace(tree, gain=gain)


def _snippet(fit: Fit) -> str:
    trial = fit.trial
    construction = fit.adapter.construction(
        fit.train, fit.params, threads=trial.threads, seed=trial.seed
    )
    if construction is None or trial.sparse or trial.encoding == "one_hot":
        raise UnsupportedError("there is no snippet for this library or encoding")
    return write_snippet(construction, trial.dataset, fit.scale)


def _export(fit: Fit) -> dict[str, str]:
    """The files, by name. The model's is in base 64."""
    trial, adapter = fit.trial, fit.adapter
    call = adapter.construction(fit.train, fit.params, threads=trial.threads, seed=trial.seed)
    script, coding = write_export(adapter, fit.model, call, trial.dataset, fit.train, fit.scale)
    return {
        SCRIPT_NAME: script,
        CODING_NAME: json.dumps(coding, indent=1, default=str),
        coding["model"]: base64.b64encode(adapter.serialize(fit.model)).decode(),
    }


def _latency(fit: Fit) -> dict[str, float]:
    adapter, n_rows = fit.adapter, len(fit.test.y)
    rows = [
        adapter.prepare(fit.test.take(row), training=False)
        for row in _spread(n_rows, _LATENCY_ROWS)[:, None]
    ]
    predict = adapter.row_predictor(fit.model)
    predict(rows[0])
    seconds, deadline = (
        [],
        time.perf_counter() + fit.trial.options.get("latency_seconds", _LATENCY_SECONDS),
    )
    for row in islice(cycle(rows), _LATENCY_CALLS):
        seconds.append(_seconds_of(fit, predict, row))
        if time.perf_counter() > deadline:
            break
    return {
        "median_microseconds": 1e6 * float(np.median(seconds)),
        "p99_microseconds": 1e6 * float(np.quantile(seconds, 0.99)),
        "calls": len(seconds),
        "batch_rows": n_rows,
        "rows_per_second": n_rows / batch_seconds(fit),
    }


def _reloaded(fit: Fit) -> dict[str, float]:
    before = fit.predictions
    after = fit.in_users_units(
        fit.adapter.predict(fit.adapter.reload(fit.model), fit.test_features)
    )
    return {"largest_difference": float(np.abs(after - before).max())}


def _seconds_of(fit: Fit, function: Callable[..., object], *arguments: Any) -> float:
    started = fit.clock()
    function(*arguments)
    return fit.clock() - started


def _spread(n_rows: int, most: int) -> np.ndarray:
    return np.linspace(0, n_rows - 1, min(n_rows, most)).astype(np.intp)


_COLLECTORS: dict[Detail, Callable[[Fit], Any]] = {
    "latency": _latency,
    "curve": lambda fit: _curve(fit, fit.test, thinned_rounds(fit.n_rounds)),
    "every_round": lambda fit: _curve(fit, fit.test, range(1, fit.n_rounds + 1)),
    "training_curve": _training_curve,
    "defaults": lambda fit: fit.adapter.defaults(fit.model),
    "importances": _importances,
    "snippet": _snippet,
    "export": _export,
    "fingerprint": _fingerprint,
    "partitions": _partitions,
    "reloaded": _reloaded,
}
