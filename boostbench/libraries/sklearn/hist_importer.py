"""scikit-learn's histogram boosters, read from their predictors.

Inside, scikit-learn moves categorical columns to the front and numbers their levels afresh. Here
every column keeps its place, and a column of whole codes keeps its codes.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sklearn
from packaging.version import Version
from sklearn.base import is_classifier
from sklearn.ensemble._hist_gradient_boosting.binning import _BinMapper

from boostbench.libraries.importing.imported import ImportedModel
from boostbench.libraries.importing.translation import (
    Reader,
    boosting_estimator,
    refuse_sampled_bins,
    refuse_settings,
    size_bounds,
)
from boostbench.libraries.sklearn.importing import (
    LOSSES,
    link_of,
    reader_of,
    schema_of,
    untranslated,
)
from reference_impl.arrays import Floats, Integers
from reference_impl.model import LEAF, Ensemble, FeatureView, Tree

_HARMLESS = {
    *("max_iter", "categorical_features", "verbose", "warm_start", "early_stopping"),
    *("n_iter_no_change", "scoring", "tol", "validation_fraction", "quantile"),
}
_LARGEST_CODE = 2**16
# Before 1.9 it cut at another kind of quantile than the reference's convention, and unweighted.
HAS_OTHER_CUTS = Version(sklearn.__version__).release < (1, 9)


def ensemble_of(fitted: Any) -> Ensemble:
    codes = {
        feature: labels.astype(np.float64) if _are_codes(labels) else np.arange(float(len(labels)))
        for feature, labels in _levels(fitted).items()
    }
    places = np.array([*codes, *(i for i in range(fitted.n_features_in_) if i not in codes)])
    return Ensemble(
        view=FeatureView(n_features=fitted.n_features_in_, known_levels=codes),
        base_score=fitted._baseline_prediction.ravel().astype(np.float64),
        trees=tuple(
            _tree(predictor, output, places, codes)
            for predictors in fitted._predictors
            for output, predictor in enumerate(predictors)
        ),
        trees_per_round=fitted.n_trees_per_iteration_,
        link=link_of(fitted),
    )


def import_model(fitted: Any, X: Any, settings: Mapping[str, Any]) -> ImportedModel:
    refuse_settings(settings)
    ensemble, given, levels = ensemble_of(fitted), reader_of(fitted), _levels(fitted)
    classes = tuple(fitted.classes_) if is_classifier(fitted) else ()
    seed = given["random_state"]
    parameters = {
        "convention": "sklearn-hist",
        "loss": LOSSES.get(given["loss"]),
        "n_estimators": ensemble.n_rounds,
        "learning_rate": given["learning_rate"],
        "grow_policy": "leafwise",
        **size_bounds(given["max_depth"], given["max_leaf_nodes"]),
        "min_samples_leaf": given["min_samples_leaf"],
        "min_child_weight": 1e-3,
        "reg_lambda": given["l2_regularization"],
        "max_bins": given["max_bins"],
        "colsample_bynode": given["max_features"],
        "categorical_features": list(levels) or None,
        "max_one_hot": 0,
        "max_category_set": 256,
        "category_smoothing": 10.0,
        "category_l2": 0.0,
        "min_samples_category_step": 0,
        "random_state": seed if isinstance(seed, int) else None,
    }
    if given["loss"] == "quantile":
        parameters["quantile"] = given["quantile"]
    # An edge between two infinite values is no number.
    edges = (each[~np.isnan(each)] for each in fitted._bin_mapper.bin_thresholds_[len(levels) :])
    by_code = {
        feature: range(int(labels.max(initial=0)) + 1) if _are_codes(labels) else list(labels)
        for feature, labels in levels.items()
    }
    return ImportedModel(
        library="sklearn-hist",
        ensemble=ensemble,
        estimator=boosting_estimator(len(classes), parameters),
        schema=schema_of(fitted, categorical=tuple(levels), levels=by_code),
        n_classes=len(classes),
        classes=classes,
        unsupported=(*_refusals(fitted, given), *untranslated(fitted, given, _HARMLESS)),
        row_counts=ensemble.trees[0].cover,
        cover_is_rows=True,
        library_edges=[None if i in levels else next(edges) for i in range(fitted.n_features_in_)],
        on_data=_with_cuts if HAS_OTHER_CUTS else refuse_sampled_bins,
    )


def _with_cuts(model: ImportedModel, X: Floats, y: Floats, weights: Floats | None) -> ImportedModel:
    edges = quantile_cuts(X, weights, model.schema.categorical, model.estimator.max_bins)
    model = replace(model.with_parameters(bin_edges=edges), taken=("scikit-learn's quantile cuts",))
    return refuse_sampled_bins(model, X, y, weights)


def quantile_cuts(
    X: Floats, weights: Floats | None, categorical: Collection[int], max_bins: int
) -> list[Floats | None]:
    """Each numeric feature's upper bin edges, in a release that has other cuts."""
    mapper = _BinMapper(n_bins=max_bins + 1, subsample=None, n_threads=1).fit(X)
    return [
        None if index in categorical else np.unique(edges)
        for index, edges in enumerate(mapper.bin_thresholds_)
    ]


def _refusals(fitted: Any, given: Reader) -> Iterator[str]:
    if given["loss"] not in LOSSES:
        yield f"the reference has no loss like {given['loss']}"
    if given["max_features"] < 1:
        yield "scikit-learn's sampling of features at each node is not replayed"
    if fitted.do_early_stopping_ and fitted.validation_fraction is not None:
        yield "early stopping held out random rows; train with early_stopping=False"


def _levels(fitted: Any) -> dict[int, Any]:
    """The labels of each categorical feature, in scikit-learn's order, without the missing one."""
    if fitted.is_categorical_ is None:
        return {}
    encoder = fitted._preprocessor.named_transformers_["encoder"]
    features = np.flatnonzero(fitted.is_categorical_).tolist()
    return {
        feature: labels[labels == labels]
        for feature, labels in zip(features, encoder.categories_, strict=True)
    }


def _are_codes(labels: Any) -> bool:
    return labels.dtype.kind in "fiu" and bool(np.isin(labels, np.arange(_LARGEST_CODE)).all())


def _tree(predictor: Any, output: int, places: Integers, codes: dict[int, Floats]) -> Tree:
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"].astype(bool)
    feature = np.where(is_leaf, LEAF, places[nodes["feature_idx"]])
    categories = {}
    for node in np.flatnonzero(nodes["is_categorical"].astype(bool) & ~is_leaf).tolist():
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        goes_left = (words[:, None] >> np.arange(32) & 1).ravel().astype(bool)
        known = codes[feature[node]]
        categories[node] = known[goes_left[: len(known)]]
    return Tree(
        feature=feature,
        threshold=nodes["num_threshold"].copy(),
        missing_left=nodes["missing_go_to_left"].astype(bool),
        left=np.where(is_leaf, LEAF, nodes["left"].astype(np.intp)),
        right=np.where(is_leaf, LEAF, nodes["right"].astype(np.intp)),
        value=nodes["value"][:, None].copy(),
        gain=np.where(is_leaf, 0.0, nodes["gain"]),
        cover=nodes["count"].astype(np.float64),  # it keeps rows, not hessians
        categories=categories,
        output=output,
    )


def data_parameters(reference: Any) -> Callable[..., dict[str, Any]] | None:
    if not HAS_OTHER_CUTS:
        return None
    return lambda X, y, weights, categorical: {
        "bin_edges": quantile_cuts(X, weights, categorical, reference.max_bins)
    }
