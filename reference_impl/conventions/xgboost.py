"""XGBoost: float32 throughout, with sums in float64."""

from reference_impl.conventions.rules import Convention

XGBOOST = Convention(
    name="xgboost",
    feature_dtype="float32",
    label_dtype="float32",
    parameter_dtype="float32",
    score_dtype="float32",
    leaf_dtype="float32",
    softmax_hessian="doubled",
    softmax_start="centred_smoothed",
    poisson_hessian_shift=0.7,
    quantile_method="weibull",
    binning="value_cuts",
    category_bins="every_code",
    gain_floor=1e-6,
    clipped_score_has_l1=False,
    unseen_missing="as_scanned",
    category_order="leaf_value",
    dropout_share="rate",
)
