"""scikit-learn: its histogram booster, and its two boosters over exact CART trees."""

from dataclasses import replace

from reference_impl.conventions.rules import Convention

SKLEARN_HIST = Convention(
    name="sklearn-hist",
    hessian_floor=0.0,
    absolute_gradient_at_zero=1.0,
    quantile_gradient_at_zero="under",
    quantile_method="linear",
    root_score_is_zero=True,
    category_order="smoothed_with_missing",
)

SKLEARN_GB = Convention(
    name="sklearn-gb",
    feature_dtype="float32",
    derivative_dtype="float64",
    softmax_hessian="k_over_k_minus_1",
    hessian_floor=0.0,
    absolute_gradient_at_zero=1.0,
    quantile_gradient_at_zero="under",
    quantile_method="inverted_cdf",
    split_method="exact",
    split_score="least_squares",
    stopping="purity",
    random_stream="mt19937",
)

SKLEARN_ADABOOST = replace(SKLEARN_GB, name="sklearn-adaboost")
