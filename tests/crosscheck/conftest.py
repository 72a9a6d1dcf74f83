"""Small models of every library, fitted once, and ways to damage them."""

from dataclasses import replace

import numpy as np
import pytest

from boostbench.crosscheck.tables import load_case_table, row_weights
from boostbench.data import encode
from boostbench.libraries import get_adapter
from tests.fitting import fit_and_import

# Settings under which each library's training can be replayed, with small trees.
_REPLAYABLE = {
    "xgboost": {"max_depth": 3, "learning_rate": 0.1},
    "lightgbm": {"num_leaves": 8},
    "catboost": {
        "depth": 3,
        "learning_rate": 0.1,
        "boosting_type": "Plain",
        "bootstrap_type": "No",
        "random_strength": 0,
        "leaf_estimation_backtracking": "No",
    },
    "sklearn-hist": {"max_leaf_nodes": 8, "early_stopping": False},
    "sklearn-gb": {"max_depth": 3},
    "sklearn-adaboost": {},
    "r-gbm": {"interaction.depth": 7, "bag.fraction": 1},
    "h2o": {"max_depth": 3},
    "reference": {"max_leaves": 8},
}


@pytest.fixture(scope="session")
def small_model(require):
    """`small_model(library, table, rounds, **settings)` is a AuditedModel, with `given` applied."""
    fitted = {}

    def fit(library, table="generated", rounds=5, *, weighted=False, base=True, **settings):
        if library in ("r-gbm", "h2o"):
            require(library)
        key = repr((library, table, rounds, weighted, base, settings))
        if key not in fitted:
            train, _ = encode(*load_case_table(table))
            if weighted:
                train = replace(train, weights=row_weights(len(train.y)))
            settings = (_REPLAYABLE[library] if base else {}) | settings
            settings[get_adapter(library).rounds_parameter] = rounds
            subject = fit_and_import(library, train, settings, seed=0)
            imported = subject.imported.given(subject.X, subject.y, subject.weights)
            fitted[key] = replace(subject, imported=imported)
        return fitted[key]

    return fit


@pytest.fixture(params=_REPLAYABLE)
def each_library(request, small_model):
    """A model of five regression trees from each library in turn."""
    return small_model(request.param)


@pytest.fixture(scope="session")
def with_tree():
    """`with_tree(subject, index, field={node: value})` is its import with one tree edited."""

    def edit(subject, index, **changes):
        ensemble = subject.imported.ensemble
        trees, fields = list(ensemble.trees), {}
        for name, change in changes.items():
            fields[name] = change
            if isinstance(getattr(trees[index], name), np.ndarray):
                fields[name] = getattr(trees[index], name).copy()
                for node, value in change.items():
                    fields[name][node] = value
        trees[index] = replace(trees[index], **fields)
        return replace(subject.imported, ensemble=replace(ensemble, trees=tuple(trees)))

    return edit
