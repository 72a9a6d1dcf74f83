"""A convention is the set of small rules on which libraries differ, each as a named choice.

The defaults are the reference's own rules, and each library's departures follow them. The engine
reads these choices and never a library's name. Each choice carries a one-line summary, from which
the manual's table is made. The choices' names are keys of the model file.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from reference_impl.arrays import Floats

Precision = Literal["float32", "float64"]
BinningRule = Literal["capped_quantiles", "quantiles", "zero_apart", "greedy_log_sum", "value_cuts"]
SplitMethod = Literal["histogram", "exact", "adaptive"]
SplitScore = Literal["newton", "least_squares", "cosine"]
QuantileMethod = Literal["averaged_inverted_cdf", "inverted_cdf", "linear", "weibull"]
WeightedQuantileMethod = Literal["averaged_inverted_cdf", "inverted_cdf", "interpolated"]


def round_to(values: Floats, precision: Precision) -> Floats:
    """The values in float64, as a library that keeps them in this precision has them."""
    return values.astype(precision, copy=False).astype(np.float64, copy=False)


def choice(default: object, summary: str) -> Any:
    """A rule with the reference's own choice as its default."""
    return field(default=default, metadata={"summary": summary})


@dataclass(frozen=True, kw_only=True)
class Convention:
    """One library's rules. G, H and W are a node's sums of gradient, hessian and weight."""

    name: str = "reference"

    feature_dtype: Precision = choice("float64", "Precision in which features are compared")
    label_dtype: Precision = choice("float64", "Precision of labels and weights")
    parameter_dtype: Precision = choice(
        "float64", "Precision of the learning rate and the penalties"
    )
    derivative_dtype: Precision = choice("float32", "Precision of a row's gradient and hessian")
    fixed_point: bool = choice(
        True, "Whether a tree's derivatives are rounded to a common unit, where that loses little"
    )
    score_dtype: Precision = choice("float64", "Precision of the running raw scores")
    kept_score_dtype: Precision = choice("float64", "Precision in which they outlast a round")
    leaf_dtype: Precision = choice("float64", "Precision of leaf values")
    mean_dtype: Precision = choice("float64", "Precision of the mean label behind the base score")
    rounds_before_weighting: bool = choice(
        False, "Whether squared and quantile gradients are rounded before they are weighted"
    )
    rounds_after_weighting: bool = choice(
        False,
        "Whether derivatives are rounded once weighted, so that 3 rows and a weight of 3 differ",
    )
    logistic_form: Literal["from_probability", "from_error", "gradient_from_error"] = choice(
        "from_probability", "Which logistic derivatives come from |p - y| directly, not from p"
    )

    softmax_hessian: Literal["plain", "doubled", "k_over_k_minus_1", "absolute_gradient"] = choice(
        "plain", "The softmax hessian: p(1 - p), a multiple of that, or |p - y|"
    )
    softmax_start: Literal["centred", "centred_smoothed", "log_frequency"] = choice(
        "centred", "Softmax base scores: log class frequencies, centred or not"
    )
    start_uses_class_weight: bool = choice(True, "Whether scale_pos_weight moves the base score")
    class_weighted_start: Literal["best_constant", "newton_step"] = choice(
        "best_constant", "Base score under scale_pos_weight: the best, or one step from zero"
    )
    pseudo_huber_start: Literal["best_constant", "newton_step"] = choice(
        "best_constant", "Base score of the pseudo-Huber loss: the best, or one step from zero"
    )
    offset_replaces_start: bool = choice(
        False, "Whether offsets take the base score's place, or the best constant is added to them"
    )
    hessian_floor: float = choice(1e-16, "Least logistic or softmax hessian of a row or a pair")
    poisson_hessian: Literal["mean", "blended"] = choice(
        "mean", "The Poisson hessian: the predicted mean, or two parts of that to one of the label"
    )
    poisson_hessian_shift: float = choice(0.0, "The Poisson hessian is exp(score + this)")
    absolute_gradient_at_zero: float = choice(0.0, "Gradient of the absolute error at no error")
    quantile_gradient_at_zero: Literal["over", "under"] = choice(
        "over", "Whether no error counts as over- or under-prediction in the quantile loss"
    )
    quantile_method: QuantileMethod = choice(
        "averaged_inverted_cdf", "Quantile definition for leaves, in numpy's names"
    )
    start_quantile_method: QuantileMethod = choice(
        "averaged_inverted_cdf", "Quantile definition for the base score"
    )
    weighted_quantile_method: WeightedQuantileMethod = choice(
        "averaged_inverted_cdf", "Quantile definition where rows have weights"
    )
    pair_sigmoid: Literal["exact", "table"] = choice(
        "exact", "In ranking, whether a pair's difference of scores is rounded down to a table's"
    )
    pair_hessian_factor: float = choice(1.0, "In ranking, the factor on a pair's hessian")
    pair_distance_floor: float = choice(
        0.01, "Added to the distance of two scores, by which their pair's weight is divided"
    )
    normalizes_query_weights: bool = choice(
        False, "In ranking, whether weights are scaled so that the mean query weighs 1"
    )

    binning: BinningRule = choice("capped_quantiles", "How a numeric feature is cut into bins")
    category_bins: Literal["seen", "frequent", "every_code"] = choice(
        "seen", "Which categories get a bin; the others count as missing"
    )

    split_method: SplitMethod = choice("histogram", "Candidate splits, unless the user sets one")
    split_score: SplitScore = choice("newton", "Score of a split, unless the user sets one")
    midpoint_goes_left: bool = choice(True, "Whether a value on an exact threshold goes left")
    threshold_dtype: Precision = choice("float64", "Precision of exact thresholds")
    value_tolerance: float = choice(0.0, "Exact splits never part values that are this close")
    keeps_weightless_rows: bool = choice(False, "Whether rows of no weight count towards a leaf")
    draws_weightless_rows: bool = choice(
        False, "Whether rows of no weight take part in sampling, though they count towards no leaf"
    )
    leaves_use_all_rows: bool = choice(
        False, "Whether leaf values come from all rows, where splits are searched on a sample"
    )
    unsplit_tree: Literal["step", "zero"] = choice("step", "The leaf of a tree without a split")
    leaf_counts: Literal["rows", "from_hessians", "weights", "parent_only"] = choice(
        "rows", "What the least leaf size is tested on"
    )
    prefilters_features: bool = choice(
        False, "Whether a feature whose bins cannot make two large enough leaves is never used"
    )
    gain_floor: float = choice(0.0, "Gain that a split must exceed, whatever the user sets")
    stopping: Literal["no_gain", "purity", "relative_gain"] = choice(
        "no_gain",
        "A node stays a leaf when no split gains enough, only when it is pure, "
        "or when no split removes a large enough share of its squared error",
    )
    root_score_is_zero: bool = choice(False, "Whether the root's own score is left out of its gain")
    clipped_score_has_l1: bool = choice(True, "Whether L1 enters the score under max_delta_step")
    drops_features: bool = choice(
        False, "Whether a feature that cannot split a node is left out below that node"
    )
    drops_redundant_level: bool = choice(
        False, "Whether a symmetric tree loses a level that separates nothing, and stops"
    )

    bounded_score: Literal["objective", "without_l1", "shrunk_gradient", "linear"] = choice(
        "objective",
        "Under monotone constraints, the score of a leaf of value v: twice the objective's fall; "
        "that without its L1 term; that with L1 taken off G; or -G v",
    )
    bounds_unsplit_score: bool = choice(
        True, "Whether the score that a gain subtracts is that of the node's bounded value"
    )
    sends_missing_left_alone: bool = choice(
        True, "Under monotone constraints, whether missing values alone can be any node's low side"
    )
    ungrouped_features: Literal["one_group", "alone", "unused"] = choice(
        "one_group", "What becomes of the features that no interaction constraint lists"
    )

    first_scan: Literal["upward", "downward"] = choice(
        "upward", "The scan that wins ties: upward sends missing values right, downward left"
    )
    missing_values: Literal["learned", "lowest", "highest"] = choice(
        "learned", "Whether missing values take the better side, or sort below or above all others"
    )
    unseen_missing: Literal["larger_child", "as_scanned", "as_zero"] = choice(
        "larger_child", "Where a missing value goes when training saw none"
    )
    category_order: Literal["smoothed", "smoothed_with_missing", "leaf_value", "mean"] = choice(
        "smoothed_with_missing", "How categories are ranked before the ranking's ends are tried"
    )
    ranks_light_categories: bool = choice(
        True, "Ranking by leaf value: whether a category too light for a leaf has one, or 0"
    )
    categorical_method: Literal["sorted", "target_statistics"] = choice(
        "sorted", "Treatment of features with many categories, unless the user sets one"
    )

    l2_per_mean_weight: bool = choice(False, "Whether L2 is multiplied by the mean row weight")
    vector_leaves: bool = choice(False, "Whether all classes share one tree a round")

    random_stream: Literal["pcg64", "lcg", "mt19937", "r"] = choice(
        "pcg64", "Generator and order of draws behind row, column and tree sampling"
    )
    regression_weights: Literal["reweight", "resample"] = choice(
        "reweight", "Whether AdaBoost.R2 fits a tree to the weights, or to rows drawn by them"
    )
    dropout: Literal["uniform", "by_weight"] = choice("uniform", "How DART picks trees to drop")
    dropout_share: Literal["one", "rate"] = choice(
        "one", "With k trees dropped, DART weighs the new one 1 / (k + this)"
    )
    dropout_shrinks_start: bool = choice(
        False, "Whether the base score lives in the first tree, and so shrinks with it"
    )

    # Some choices decide more than their names tell. Each such consequence has its own name here.

    @property
    def bins_use_weights(self) -> bool:
        """Whether bin edges follow the rows' weights, as against their number."""
        return self.binning in ("capped_quantiles", "quantiles", "value_cuts")

    @property
    def missing_costs_a_bin(self) -> bool:
        """Whether the bin of missing values counts towards `max_bins`."""
        return self.binning in ("zero_apart", "greedy_log_sum")

    @property
    def min_gain_is_relative(self) -> bool:
        """Whether `min_split_gain` is a share of the node's squared error."""
        return self.stopping == "relative_gain"

    @property
    def one_hot_joins_missing(self) -> bool:
        """Whether a single category is also tried together with the missing values."""
        return self.category_order != "smoothed"

    @property
    def ranks_missing(self) -> bool:
        """Whether missing values are ranked among the categories, as against staying right."""
        return self.category_order in ("smoothed_with_missing", "mean")


# float32 throughout, with sums in float64.
XGBOOST = Convention(
    name="xgboost",
    fixed_point=False,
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
    pseudo_huber_start="newton_step",
    offset_replaces_start=True,
    pair_hessian_factor=2.0,
    normalizes_query_weights=True,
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
    bounded_score="without_l1",
    ungrouped_features="alone",
    unseen_missing="as_scanned",
    category_order="leaf_value",
    ranks_light_categories=False,
    dropout_share="rate",
)


# Zero has its own bin, and leaf sizes are estimated from hessians.
LIGHTGBM = Convention(
    name="lightgbm",
    fixed_point=False,
    label_dtype="float32",
    rounds_before_weighting=True,
    rounds_after_weighting=True,
    logistic_form="from_error",
    softmax_hessian="k_over_k_minus_1",
    softmax_start="log_frequency",
    start_uses_class_weight=False,
    offset_replaces_start=True,
    pair_sigmoid="table",
    pair_distance_floor=float(np.float32(0.01)),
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
    bounded_score="shrunk_gradient",
    bounds_unsplit_score=False,
    sends_missing_left_alone=False,
    ungrouped_features="unused",
    first_scan="downward",
    unseen_missing="as_zero",
    category_order="smoothed",
    keeps_weightless_rows=True,
    unsplit_tree="zero",
    random_stream="lcg",
    dropout="by_weight",
    dropout_shrinks_start=True,
)


# Splits are scored on weights, never hessians, and all classes share a tree.
CATBOOST = Convention(
    name="catboost",
    fixed_point=False,
    feature_dtype="float32",
    label_dtype="float32",
    parameter_dtype="float32",
    derivative_dtype="float64",
    mean_dtype="float32",
    offset_replaces_start=True,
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


SKLEARN_HIST = Convention(
    name="sklearn-hist",
    fixed_point=False,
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
    bounded_score="linear",
    sends_missing_left_alone=False,
    keeps_weightless_rows=True,
)

SKLEARN_GB = Convention(
    name="sklearn-gb",
    fixed_point=False,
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


# Friedman's algorithm in float64, with rows drawn by R's generator.
R_GBM = Convention(
    name="r-gbm",
    fixed_point=False,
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


# Equal-width bins, laid anew over each node's range.
H2O = Convention(
    name="h2o",
    fixed_point=False,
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


CONVENTIONS = {
    convention.name: convention
    for convention in (
        Convention(),
        XGBOOST,
        LIGHTGBM,
        CATBOOST,
        SKLEARN_HIST,
        SKLEARN_GB,
        SKLEARN_ADABOOST,
        R_GBM,
        H2O,
    )
}


def convention_of(chosen: str | Convention | None) -> Convention:
    """The rules that an estimator's `convention` argument stands for."""
    if isinstance(chosen, Convention):
        return chosen
    return CONVENTIONS[chosen or "reference"]
