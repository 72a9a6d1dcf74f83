"""The values that each parameter may take, in the form that scikit-learn checks."""

from numbers import Integral, Real
from typing import Any, get_args

from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from reference_impl.conventions import CONVENTIONS, Convention
from reference_impl.conventions.rules import SplitMethod, SplitScore
from reference_impl.parameters import LeafMethod


def whole(least: int, most: int | None = None) -> Interval:
    """A whole number within these bounds."""
    return Interval(Integral, least, most, closed="left" if most is None else "both")


def one_of(*options: str) -> StrOptions:
    """One of these words."""
    return StrOptions(set(options))


POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
SHARE = Interval(Real, 0, 1, closed="right")
PART = Interval(Real, 0, 1, closed="neither")
CHANCE = Interval(Real, 0, 1, closed="both")

SHARED: dict[str, list[Any]] = {
    "n_estimators": [whole(1)],
    "learning_rate": [POSITIVE],
    "convention": [one_of(*CONVENTIONS), Convention, None],
    "max_depth": [whole(1), None],
    "min_samples_leaf": [whole(0)],
    "min_samples_split": [whole(2)],
    "categorical_features": ["array-like", None],
    "warm_start": ["boolean"],
    "n_jobs": [whole(1), Interval(Integral, None, -1, closed="right"), None],
    "random_state": ["random_state"],
}

ADABOOST = SHARED | {
    "max_features": [
        whole(1),
        Interval(RealNotInt, 0, 1, closed="right"),
        one_of("sqrt", "log2"),
        None,
    ]
}

BOOSTING = SHARED | {
    "booster": [one_of("trees", "dart", "linear")],
    "quantile": [PART],
    "huber_delta": [POSITIVE],
    "huber_quantile": [PART, None],
    "scale_pos_weight": [POSITIVE],
    "start_score": [Interval(Real, None, None, closed="neither"), "array-like", None],
    "grow_policy": [one_of("leafwise", "depthwise", "symmetric")],
    "max_leaves": [whole(2), None],
    "min_child_weight": [NOT_NEGATIVE],
    "split_method": [one_of(*get_args(SplitMethod)), None],
    "split_score": [one_of(*get_args(SplitScore)), None],
    "min_split_gain": [NOT_NEGATIVE],
    "prune": ["boolean"],
    "reg_lambda": [NOT_NEGATIVE],
    "reg_alpha": [NOT_NEGATIVE],
    "max_delta_step": [NOT_NEGATIVE],
    "leaf_method": [one_of(*get_args(LeafMethod)), None],
    "leaf_steps": [whole(1)],
    "leaf_backtracking": ["boolean"],
    "max_bins": [whole(2, 2**20)],
    "root_bins": [whole(2)],
    "min_samples_bin": [whole(1)],
    "bin_edges": ["array-like", None],
    "zero_as_missing": ["boolean"],
    "categorical_method": [one_of("sorted", "target_statistics"), None],
    "max_one_hot": [whole(0)],
    "max_category_set": [whole(0)],
    "category_smoothing": [NOT_NEGATIVE],
    "category_l2": [NOT_NEGATIVE],
    "min_samples_category_step": [whole(0)],
    "statistic_priors": ["array-like"],
    "statistic_borders": [whole(1, 255)],
    "statistic_counter": ["boolean"],
    "statistic_penalty": [NOT_NEGATIVE],
    "ordered_boosting": ["boolean"],
    "shuffle": ["boolean"],
    "subsample": [SHARE],
    "subsample_every": [whole(1)],
    "oob_score": ["boolean"],
    "goss": ["array-like", None],
    "colsample_bytree": [SHARE],
    "colsample_bylevel": [SHARE],
    "colsample_bynode": [SHARE],
    "drop_rate": [CHANCE],
    "skip_drop": [CHANCE],
    "max_drop": [whole(0)],
    "early_stopping_rounds": [whole(1), None],
    "keep_best": ["boolean"],
    "validation_fraction": [PART],
    "eval_metric": [callable, None],
}
