"""CatBoost: splits are scored on weights, never hessians, and all classes share a tree."""

from reference_impl.conventions.rules import Convention

CATBOOST = Convention(
    name="catboost",
    feature_dtype="float32",
    label_dtype="float32",
    parameter_dtype="float32",
    derivative_dtype="float64",
    mean_dtype="float32",
    hessian_floor=0.0,
    binning="greedy_log_sum",
    split_score="cosine",
    leaf_counts="parent_only",
    keeps_weightless_rows=True,
    leaves_use_all_rows=True,
    gain_floor=1e-9,
    drops_redundant_level=True,
    missing_values="lowest",
    unseen_missing="as_scanned",
    categorical_method="target_statistics",
    l2_per_mean_weight=True,
    vector_leaves=True,
)
