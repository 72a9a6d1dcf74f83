"""XGBoost: float32 throughout, with sums in float64."""

from reference_impl.conventions.rules import Convention

XGBOOST = Convention(
    name="xgboost",
    feature_dtype="float32",
    label_dtype="float32",
    parameter_dtype="float32",
    score_dtype="float32",
    kept_score_dtype="float32",
    leaf_dtype="float32",
    mean_dtype="float32",
    rounds_after_weighting=True,
    softmax_hessian="doubled",
    softmax_start="centred_smoothed",
    class_weighted_start="newton_step",
    poisson_hessian_shift=0.7,
    quantile_method="weibull",
    start_quantile_method="weibull",
    weighted_quantile_method="inverted_cdf",
    binning="value_cuts",
    category_bins="every_code",
    midpoint_goes_left=False,
    threshold_dtype="float32",
    keeps_weightless_rows=True,
    gain_floor=1e-6,
    clipped_score_has_l1=False,
    unseen_missing="as_scanned",
    category_order="leaf_value",
    ranks_light_categories=False,
    dropout_share="rate",
)
