"""LightGBM: zero has its own bin, and leaf sizes are estimated from hessians."""

from reference_impl.conventions.rules import Convention

LIGHTGBM = Convention(
    name="lightgbm",
    label_dtype="float32",
    rounds_before_weighting=True,
    rounds_after_weighting=True,
    logistic_form="from_error",
    softmax_hessian="k_over_k_minus_1",
    softmax_start="log_frequency",
    start_uses_class_weight=False,
    hessian_floor=0.0,
    poisson_hessian_shift=0.7,
    quantile_method="linear",
    start_quantile_method="linear",
    weighted_quantile_method="interpolated",
    binning="zero_apart",
    category_bins="frequent",
    leaf_counts="from_hessians",
    prefilters_features=True,
    drops_features=True,
    first_scan="downward",
    unseen_missing="as_zero",
    category_order="smoothed",
    keeps_weightless_rows=True,
    unsplit_tree="zero",
    random_stream="lcg",
    dropout="by_weight",
    dropout_shrinks_start=True,
)
