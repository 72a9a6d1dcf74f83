"""What must hold of a model that was read from a file, whichever library wrote it.

A file can hold anything in any place. Once these checks pass, every walk through the model ends,
and no number in it calls for more work or memory than the file's own size accounts for.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from boostbench.data.limits import free_memory_bytes
from boostbench.errors import InputError
from boostbench.libraries.importing.imported import ImportedModel
from reference_impl.model import Ensemble, check_tree, require

MOST_FEATURES = 2**20
# The parameters by which the audit sizes an array or a loop, each far above any that is in use.
_MOST = {"max_bins": 2**20, "leaf_steps": 1000, "statistic_borders": 2**16}


def check_ensemble(ensemble: Ensemble) -> None:
    """Raise ValueError unless every row can walk every tree to a finite prediction."""
    n_features, base_score = ensemble.view.n_features, ensemble.base_score
    require(
        0 < n_features <= MOST_FEATURES,
        f"it has {n_features:,} features, and from 1 to {MOST_FEATURES:,} can be read",
    )
    numbers = [base_score, *ensemble.coefficients]
    is_finite = base_score.ndim == 1 and all(np.isfinite(each).all() for each in numbers)
    require(
        ensemble.trees_per_round > 0 and ensemble.n_rounds and is_finite, "it predicts no number"
    )
    for encoding in ensemble.view.encodings:
        require(0 <= encoding.feature < n_features and len(encoding.levels), "bad statistics")
    for number, tree in enumerate(ensemble.trees):
        try:
            check_tree(tree, n_features + len(ensemble.view.encodings), len(base_score))
        except ValueError as error:
            raise ValueError(f"tree {number}: {error}") from error
    require(
        len({tree.value.shape[1] for tree in ensemble.trees}) <= 1, "its leaves differ in width"
    )


def check_import(imported: ImportedModel) -> None:
    """Raise ValueError unless its features and parameters fit its trees, and their own ranges."""
    ensemble, schema = imported.ensemble, imported.schema
    is_counted = schema.n_features == ensemble.view.n_features
    require(
        is_counted and len(schema.names) in (0, schema.n_features), "its features are miscounted"
    )
    require(all(isinstance(name, str) for name in schema.names), "a feature's name is no text")
    columns = {*schema.categorical, *schema.levels}
    require(all(0 <= at < schema.n_features for at in columns), "a category has no column")
    labels = [imported.classes, *schema.levels.values(), *schema.unplaced_levels]
    require(all(map(_are_labels, labels)), "its classes or categories are no labels")
    require(len(imported.classes) in (0, imported.n_classes), "its classes are miscounted")
    if imported.contradiction:  # that is for the audit to fail
        return
    require(len(ensemble.trees) % ensemble.trees_per_round == 0, "a round lacks a tree")
    imported.check_parameters()
    for name, most in _MOST.items():
        value = getattr(imported.estimator, name, 0)
        require(imported.unsupported or value <= most, f"{name} is {value}, and {most:,} at most")


def check_predictable(ensemble: Ensemble) -> None:
    """Prediction lays out a table with an entry for each split and category of its feature."""
    by_feature = defaultdict(list)
    for tree in ensemble.trees:
        for node, codes in tree.categories.items():
            by_feature[tree.feature[node]].append(codes)
    n_entries = sum(
        len(sets) * len(np.unique(np.concatenate(sets))) for sets in by_feature.values()
    )
    if n_entries > min(free_memory_bytes() // 2, 2**32):  # a byte each, and a copy
        raise InputError(
            "the model splits on so many categories that the memory here is too little to predict "
            "with it; leave out the data, or use a larger machine"
        )


def _are_labels(labels: Any) -> bool:
    return isinstance(labels, list | tuple) and all(map(np.isscalar, labels))
