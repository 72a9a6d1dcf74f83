"""H2O's GBM: equal-width bins, laid anew over each node's range."""

from reference_impl.conventions.rules import Convention

H2O = Convention(
    name="h2o",
    kept_score_dtype="float32",
    leaf_dtype="float32",
    rounds_after_weighting=True,
    softmax_hessian="k_over_k_minus_1",
    hessian_floor=0.0,
    split_method="adaptive",
    split_score="least_squares",
    leaf_counts="weights",
    stopping="relative_gain",
    category_order="mean",
)
