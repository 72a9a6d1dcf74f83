"""scikit-learn's classic gradient boosting, over exact CART trees."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from boostbench.libraries.adapter import UnsupportedError
from boostbench.libraries.importing.imported import ImportedModel
from boostbench.libraries.importing.sampling import XorshiftSampling
from boostbench.libraries.importing.translation import (
    Reader,
    boosting_estimator,
    refuse_settings,
    size_bounds,
)
from boostbench.libraries.sklearn.importing import (
    LOSSES,
    cart_tree,
    link_of,
    loss_of,
    noting_changes,
    reader_of,
    rows_kept,
    schema_of,
    untranslated,
)
from reference_impl.model import Ensemble, FeatureView

# Both criteria rank splits alike.
_HARMLESS = {
    *("n_estimators", "criterion", "alpha", "verbose", "tol", "validation_fraction"),
    "max_features",  # the fitted model gives it as a number
}


def ensemble_of(fitted: Any) -> Ensemble:
    if fitted.init not in (None, "zero"):
        raise UnsupportedError("a model that starts from another estimator cannot be imported")
    any_row = np.zeros((1, fitted.n_features_in_), np.float32)
    return Ensemble(
        view=FeatureView(n_features=fitted.n_features_in_, dtype="float32"),
        base_score=fitted._raw_predict_init(any_row)[0],
        trees=tuple(
            cart_tree(tree.tree_, fitted.learning_rate * tree.tree_.value[:, 0], output=output)
            for trees in fitted.estimators_
            for output, tree in enumerate(trees)
        ),
        trees_per_round=fitted.estimators_.shape[1],
        link=link_of(fitted),
    )


def import_model(fitted: Any, X: Any, settings: Mapping[str, Any]) -> ImportedModel:
    refuse_settings(settings)
    ensemble, given = ensemble_of(fitted), reader_of(fitted, loss=loss_of(fitted))
    classes = tuple(fitted.classes_) if is_classifier(fitted) else ()
    seed = given["random_state"]
    seed = int(seed) if isinstance(seed, int | np.integer) else None
    parameters = {
        "convention": "sklearn-gb",
        "loss": LOSSES[given["loss"]],
        "n_estimators": ensemble.n_rounds,
        "learning_rate": given["learning_rate"],
        "start_score": 0.0 if given["init"] == "zero" else None,
        "grow_policy": "leafwise" if given["max_leaf_nodes"] else "depthwise",
        **size_bounds(given["max_depth"], given["max_leaf_nodes"]),
        "min_samples_leaf": given["min_samples_leaf"],
        "min_samples_split": given["min_samples_split"],
        "min_child_weight": 0.0,
        "subsample": given["subsample"],
        "colsample_bynode": fitted.max_features_ / fitted.n_features_in_,
        "random_state": seed,
    }
    if given["loss"] in ("quantile", "huber"):
        parameters["quantile" if given["loss"] == "quantile" else "huber_quantile"] = given["alpha"]
    model = ImportedModel(
        library="sklearn-gb",
        ensemble=ensemble,
        estimator=boosting_estimator(len(classes), parameters),
        schema=schema_of(fitted),
        n_classes=len(classes),
        classes=classes,
        may_lack=frozenset(["parameters"]),
        row_counts=fitted.estimators_[0, 0].tree_.n_node_samples,
        unsupported=(*_refusals(given, parameters), *untranslated(fitted, given, _HARMLESS)),
    )
    model = noting_changes(model, fitted, given)
    if fitted.n_iter_no_change is not None and seed is not None:
        n_fitted = fitted.estimators_[0, 0].tree_.n_node_samples[0] if fitted.subsample == 1 else 0
        model = replace(model, fitted_rows=partial(rows_kept, fitted, seed, n_fitted))
    if parameters["colsample_bynode"] == 1:
        return model
    if seed is None:
        reason = "max_features drew each node's features without a whole number for random_state"
        return model.proving_only(("thresholds", "leaves"), reason)
    searched = [_searched(tree) for tree in fitted.estimators_.ravel()]
    return model.with_details(sampling=XorshiftSampling(seed=seed, searched=searched))


def _searched(tree: Any) -> list[int]:
    """The nodes at which a split was sought. They are numbered in that order."""
    stored = tree.tree_
    may_split = stored.compute_node_depths() <= (tree.max_depth or np.inf)  # the root's is 1
    may_split &= stored.n_node_samples >= max(tree.min_samples_split, 2 * tree.min_samples_leaf)
    return np.flatnonzero(may_split & (stored.impurity > np.finfo(np.float64).eps)).tolist()


def _refusals(given: Reader, parameters: Mapping[str, Any]) -> Iterator[str]:
    if parameters["subsample"] < 1 and parameters["random_state"] is None:
        yield "rows were sampled without a whole number for random_state"
    for name in ("min_samples_leaf", "min_samples_split"):
        if isinstance(given[name], float):
            yield f"{name} was given as a share of the rows; give a number of rows"
    if given["n_iter_no_change"] is not None and parameters["random_state"] is None:
        yield "early stopping held out rows without a whole number for random_state"
