"""LightGBM: zero has its own bin, and leaf sizes are estimated from hessians."""

from reference_impl.conventions.rules import Convention

LIGHTGBM = Convention(
    name="lightgbm",
    label_dtype="float32",
    softmax_hessian="k_over_k_minus_1",
    softmax_start="log_frequency",
    start_uses_class_weight=False,
    hessian_floor=0.0,
    poisson_hessian_shift=0.7,
    quantile_method="linear",
    binning="zero_apart",
    category_bins="frequent",
    leaf_counts="from_hessians",
    drops_features=True,
    first_scan="downward",
    unseen_missing="as_zero",
    random_stream="lcg",
    dropout="by_weight",
    dropout_shrinks_start=True,
)
