"""What scikit-learn's three boosters have in common: parameters, losses and CART trees."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split

from boostbench.errors import InputError
from boostbench.libraries.importing.imported import ImportedModel
from boostbench.libraries.importing.schema import Schema
from boostbench.libraries.importing.translation import Reader
from reference_impl.arrays import Floats, Integers
from reference_impl.model import LEAF, Link, Tree

LOSSES = {
    "squared_error": "squared",
    "absolute_error": "absolute",
    "huber": "huber",
    "quantile": "quantile",
    "poisson": "poisson",
    "gamma": "gamma",
    "log_loss": None,  # logistic or softmax, by the number of classes
    "exponential": "exponential",
}
_LOSS_NAMES = {
    "HalfSquaredError": "squared_error",
    "AbsoluteError": "absolute_error",
    "HuberLoss": "huber",
    "PinballLoss": "quantile",
    "HalfPoissonLoss": "poisson",
    "HalfGammaLoss": "gamma",
    "HalfBinomialLoss": "log_loss",
    "HalfMultinomialLoss": "log_loss",
    "ExponentialLoss": "exponential",
}


def loss_of(fitted: Any) -> Any:
    """The loss that it was fitted to and predicts by, whatever has been set since."""
    if not isinstance(fitted.loss, str):
        return fitted.loss
    return _LOSS_NAMES.get(type(fitted._loss).__name__, fitted.loss)


def link_of(fitted: Any) -> Link:
    if not is_classifier(fitted):
        return "log" if loss_of(fitted) in ("poisson", "gamma") else "identity"
    if loss_of(fitted) == "exponential":
        return "half_logit"
    return "logit" if len(fitted.classes_) == 2 else "softmax"


def reader_of(estimator: Any, **recorded: Any) -> Reader:
    """Its parameters. Those that its fit recorded come before those that it now states."""
    return Reader(estimator.get_params(deep=False) | recorded)


def noting_changes(model: ImportedModel, estimator: Any, given: Reader) -> ImportedModel:
    """A model that states other parameters than it was fitted with is audited, but cannot pass."""
    for name, stated in estimator.get_params(deep=False).items():
        if (recorded := given.values[name]) is not stated and recorded != stated:
            reason = (
                f"it was fitted with {name}={recorded} and states {stated}, as after set_params"
            )
            model = model.proving_only(model.details.provable, reason)
    return model


def untranslated(estimator: Any, given: Reader, harmless: Collection[str]) -> Iterator[str]:
    """A reason for each parameter that was not read and is not at its default."""
    own_class = next(c for c in type(estimator).__mro__ if c.__module__.startswith("sklearn."))
    defaults = own_class().get_params(deep=False)
    at_rest = {name for name, value in given.values.items() if _is_zero(value, defaults.get(name))}
    return given.untranslated(defaults, {*harmless, *at_rest})


def _is_zero(value: Any, default: Any) -> bool:
    """Whether a default of 0.0 was given as 0."""
    return isinstance(value, int) and isinstance(default, float) and value == default


def schema_of(fitted: Any, **categories: Any) -> Schema:
    names = tuple(getattr(fitted, "feature_names_in_", ()))
    return Schema(n_features=fitted.n_features_in_, names=names, **categories)


def rows_kept(fitted: Any, seed: int, n_fitted: float, y: Floats) -> Integers:
    """The rows that early stopping trains on: all, where it was given others to validate on."""
    rows, stratify = np.arange(len(y)), y if is_classifier(fitted) else None
    if n_fitted == len(y):
        return rows
    try:
        return train_test_split(
            rows, test_size=fitted.validation_fraction, stratify=stratify, random_state=seed
        )[0]
    except ValueError as error:
        raise InputError(f"give all the rows that the model was fitted on: {error}") from error


def cart_tree(stored: Any, value: Floats, *, output: int = 0, weight: float = 1.0) -> Tree:
    """A scikit-learn `tree_`, with the given node values. Gains are falls in weighted impurity."""
    left, right = stored.children_left, stored.children_right
    is_leaf, cover = left < 0, stored.weighted_n_node_samples
    impurity = cover * stored.impurity
    return Tree(
        feature=np.where(is_leaf, LEAF, stored.feature),
        threshold=np.where(is_leaf, 0.0, stored.threshold),
        missing_left=stored.missing_go_to_left.astype(bool),
        left=left.copy(),
        right=right.copy(),
        value=value,
        gain=np.where(is_leaf, 0.0, impurity - impurity[left] - impurity[right]),
        cover=cover.copy(),
        output=output,
        weight=weight,
    )
