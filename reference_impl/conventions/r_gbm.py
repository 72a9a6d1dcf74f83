"""R's gbm: Friedman's algorithm in float64, with bags drawn from R's generator."""

from reference_impl.conventions.rules import Convention

R_GBM = Convention(
    name="r-gbm",
    derivative_dtype="float64",
    hessian_floor=0.0,
    absolute_gradient_at_zero=1.0,
    split_method="exact",
    split_score="least_squares",
    midpoint_goes_left=False,
    keeps_weightless_rows=True,
    unseen_missing="as_scanned",
    category_order="mean",
    random_stream="r",
)
