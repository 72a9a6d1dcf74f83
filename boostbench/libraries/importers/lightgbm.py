"""LightGBM's models, read from their text form.

The first score stays inside the first round's leaves, and DART's weights inside all of them: the
text keeps too few digits of either to take them out again.
"""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from boostbench.libraries.adapter import UnsupportedError
from boostbench.libraries.importers.imported import ImportedModel
from boostbench.libraries.importers.lightgbm_parameters import read_parameters, translate
from boostbench.libraries.importers.nodes import TreeWriter
from boostbench.libraries.importers.schema import Schema
from boostbench.libraries.importers.translation import boosting_estimator, refuse_sampled_bins
from reference_impl.arrays import Floats
from reference_impl.ensemble import Ensemble, Link
from reference_impl.feature_view import FeatureView
from reference_impl.losses import mean
from reference_impl.tree import Tree

_LINKS: dict[str, Link] = {
    "binary": "logit",
    "cross_entropy": "logit",
    "multiclassova": "logit",
    "multiclass": "softmax",
    "poisson": "log",
    "gamma": "log",
    "tweedie": "log",
}
_CATEGORICAL, _MISSING_LEFT, _HAS_MISSING = 0b1, 0b10, 0b1100  # bits of a split's decision type


def ensemble_of(fitted: Any) -> Ensemble:
    return _ensemble(_booster(fitted).model_to_string())


def import_model(fitted: Any, X: Any, settings: Mapping[str, Any]) -> ImportedModel:
    booster = _booster(fitted)
    text = booster.model_to_string()
    ensemble, schema = _ensemble(text), _schema(text, booster)
    n_classes = {"logit": 2, "softmax": len(ensemble.start)}.get(ensemble.link, 0)

    values, missing = read_parameters(text, booster.params, settings)
    parameters, unsupported = translate(values)
    parameters["n_estimators"] = ensemble.n_rounds
    parameters["categorical_features"] = list(schema.categorical) or None
    if schema.categorical and ensemble.view.zero_as_missing:
        unsupported.append("zero_as_missing together with categorical features is not replayed")
    if getattr(fitted, "class_weight", None) is not None:
        unsupported.append("class_weight is not replayed; train with sample_weight instead")
    return ImportedModel(
        library="lightgbm",
        ensemble=ensemble,
        estimator=boosting_estimator(n_classes, parameters),
        schema=schema,
        n_classes=n_classes,
        classes=tuple(getattr(fitted, "classes_", ())),
        unsupported=tuple(unsupported),
        missing=missing,
        on_data=partial(_on_data, sample_size=values["bin_construct_sample_cnt"]),
    )


def _booster(fitted: Any) -> Any:
    return fitted.booster_ if hasattr(fitted, "get_params") else fitted


def _on_data(
    model: ImportedModel, X: Floats, y: Floats, weights: Floats | None, *, sample_size: int
) -> ImportedModel:
    if model.estimator.loss == "huber" and model.estimator.start_score is None:
        # LightGBM starts Huber's loss from the mean, where Friedman starts from the median.
        rounded = None if weights is None else weights.astype(np.float32).astype(np.float64)
        model = model.with_parameters(start_score=mean(y.astype(np.float32), rounded))
    return refuse_sampled_bins(model, X, y, weights, sample_size)


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _ensemble(text: str) -> Ensemble:
    header, *blocks = map(_fields, text.partition("\nend of trees")[0].split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    rescales = {option for option in options if option.startswith(("sigmoid", "sqrt"))}
    if objective == "cross_entropy_lambda" or rescales - {"sigmoid:1"}:
        raise UnsupportedError(f"the link of objective={header['objective']} cannot be imported")
    width = int(header["num_tree_per_iteration"])
    # A random forest averages its rounds.
    scale = width / len(blocks) if "average_output" in header else 1.0
    return Ensemble(
        view=FeatureView(
            n_features=int(header["max_feature_idx"]) + 1,
            zero_as_missing="[zero_as_missing: 1]" in text and "[use_missing: 1]" in text,
        ),
        start=np.zeros(width),
        trees=tuple(_tree(block, index % width, scale) for index, block in enumerate(blocks)),
        trees_per_round=width,
        link=_LINKS.get(objective, "identity"),
    )


def _tree(stored: dict[str, str], output: int, scale: float) -> Tree:
    if stored.get("is_linear") == "1":
        raise UnsupportedError("LightGBM's linear trees cannot be imported")

    def column(name: str, kind: type = float) -> list[Any]:
        return [kind(word) for word in stored.get(name, "").split()]

    writer = TreeWriter()
    nodes = {0 if stored["num_leaves"] != "1" else ~0: writer.root}  # leaf i is numbered ~i
    boundaries, words = column("cat_boundaries", int), column("cat_threshold", int)
    splits = zip(
        *(column(name, int) for name in ("split_feature", "decision_type")),
        *(column(name, int) for name in ("left_child", "right_child")),
        *(column(name) for name in ("threshold", "split_gain", "internal_weight")),
        strict=True,
    )
    for index, (feature, kind, left, right, threshold, gain, cover) in enumerate(splits):
        node = nodes[index]
        node.gain, node.cover = gain, cover
        if kind & _CATEGORICAL:
            bits = np.array(words[boundaries[int(threshold)] : boundaries[int(threshold) + 1]])
            codes = np.flatnonzero(bits[:, None] >> np.arange(32) & 1)
            children = writer.split(node, feature, categories=codes, missing_left=False)
        else:
            # Where training saw no missing value, one is read as zero.
            missing_left = bool(kind & _MISSING_LEFT) if kind & _HAS_MISSING else threshold >= 0
            children = writer.split(node, feature, threshold=threshold, missing_left=missing_left)
        nodes[left], nodes[right] = children
    for index, value in enumerate(column("leaf_value")):
        nodes[~index].value = scale * value
    for index, cover in enumerate(column("leaf_weight")):
        nodes[~index].cover = cover
    return writer.finish(output)


def _schema(text: str, booster: Any) -> Schema:
    ranges = _fields(text.partition("\nTree=")[0])["feature_infos"].split()
    # A feature that LightGBM could not use has no range, so the parameters must tell its kind.
    stated = re.search(r"\[categorical_feature: ([\d,]+)\]", text)
    categorical = sorted(
        {index for index, span in enumerate(ranges) if span != "none" and span[0] != "["}
        | set(map(int, stated[1].split(",") if stated else ()))
    )
    names, levels = tuple(booster.feature_name()), booster.pandas_categorical or []
    is_placed = len(levels) == len(categorical)
    return Schema(
        n_features=len(names),
        names=() if names[0] == "Column_0" else names,
        categorical=tuple(categorical),
        levels=dict(zip(categorical, levels, strict=True)) if is_placed else {},
        unplaced_levels=() if is_placed else levels,
        zero_within=float(np.float32(1e-35)),
    )
