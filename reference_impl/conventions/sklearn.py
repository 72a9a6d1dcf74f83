"""scikit-learn: its histogram booster, and its two boosters over exact CART trees."""

from dataclasses import replace

from reference_impl.conventions.rules import Convention

SKLEARN_HIST = Convention(
    name="sklearn-hist",
    rounds_after_weighting=True,
    logistic_form="from_error",
    hessian_floor=0.0,
    absolute_gradient_at_zero=-1.0,
    quantile_gradient_at_zero="under",
    quantile_method="linear",
    start_quantile_method="linear",
    weighted_quantile_method="inverted_cdf",
    binning="quantiles",
    unsplit_tree="zero",
    root_score_is_zero=True,
    keeps_weightless_rows=True,
)

SKLEARN_GB = Convention(
    name="sklearn-gb",
    feature_dtype="float32",
    derivative_dtype="float64",
    logistic_form="gradient_from_error",
    softmax_hessian="k_over_k_minus_1",
    hessian_floor=0.0,
    absolute_gradient_at_zero=-1.0,
    quantile_gradient_at_zero="under",
    quantile_method="inverted_cdf",
    start_quantile_method="linear",
    weighted_quantile_method="inverted_cdf",
    split_method="exact",
    split_score="least_squares",
    draws_weightless_rows=True,
    value_tolerance=1e-7,
    stopping="purity",
    random_stream="mt19937",
)

SKLEARN_ADABOOST = replace(SKLEARN_GB, name="sklearn-adaboost", regression_weights="resample")
