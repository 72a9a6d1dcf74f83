"""Settings, as the plain numbers that the kernels take."""

import math

from reference_impl.kernels import layout
from reference_impl.kernels.layout import Rules
from reference_impl.settings import NO_BOUND, Settings

_COUNTS = {"from_hessians": layout.FROM_HESSIANS, "weights": layout.WEIGHTS}
_STOPPING = {"purity": layout.PURITY, "relative_gain": layout.RELATIVE_GAIN}
_CATEGORY_ORDERS = {
    "smoothed": layout.SMOOTHED,
    "smoothed_with_missing": layout.SMOOTHED_WITH_MISSING,
    "leaf_value": layout.LEAF_VALUE,
    "mean": layout.MEAN,
}


def rules_of(settings: Settings, n_rows: int, mean_weight: float = 1.0) -> Rules:
    """The rules of every tree of one fit."""
    given, convention = settings.given, settings.convention
    min_split_rows, min_leaf_rows = _least_sizes(settings)
    min_leaf_hessian = settings.rounded(given.min_child_weight)
    if min_split_rows == 0:  # a leaf may be empty, and its hessian may then round to under zero
        min_leaf_hessian = -math.inf
    by_depth = 2 ** min(settings.max_depth, 31)
    by_rows = n_rows // max(1, int(min_leaf_rows) if convention.leaf_counts == "rows" else 1)
    most_leaves = by_depth if given.grow_policy == "symmetric" else max(1, min(by_depth, by_rows))
    # Where no bound on leaves can bite, any order gives the same tree, and depth first keeps the
    # fewest histograms.
    order = layout.BEST_FIRST if given.grow_policy == "leafwise" else layout.BREADTH_FIRST
    is_share = convention.stopping == "relative_gain"
    gamma = 0.0 if given.prune or is_share else settings.rounded(given.min_split_gain)
    is_sorted = settings.categorical_method == "sorted"
    return Rules(
        n_outputs=settings.width,
        order=order if settings.max_leaves < most_leaves else layout.DEPTH_FIRST,
        max_depth=settings.max_depth,
        max_leaves=min(settings.max_leaves, most_leaves),
        min_split_rows=min_split_rows,
        min_leaf_rows=min_leaf_rows,
        min_leaf_hessian=min_leaf_hessian,
        counts=_COUNTS.get(convention.leaf_counts, layout.ROWS),
        l2=l2_of(settings, mean_weight),
        l1=settings.rounded(given.reg_alpha),
        max_step=settings.rounded(given.max_delta_step),
        clipped_score_has_l1=convention.clipped_score_has_l1,
        cosine=settings.split_score == "cosine",
        stopping=_STOPPING.get(convention.stopping, layout.NO_GAIN),
        min_gain=float(max(gamma, convention.gain_floor)),
        min_error_share=float(given.min_split_gain) if is_share else 0.0,
        root_score_is_zero=convention.root_score_is_zero,
        drops_features=convention.drops_features,
        scans_down_first=convention.first_scan == "downward",
        category_order=_CATEGORY_ORDERS[convention.category_order],
        ranks_light_categories=convention.ranks_light_categories,
        max_one_hot=int(given.max_one_hot) if is_sorted else NO_BOUND,
        max_category_set=int(given.max_category_set),
        category_smoothing=float(given.category_smoothing),
        category_l2=float(given.category_l2),
        min_category_step=float(given.min_samples_category_step),
        level_share=float(given.colsample_bylevel),
        node_share=float(given.colsample_bynode),
        is_exact=settings.split_method != "histogram",
        value_tolerance=float(convention.value_tolerance),
        midpoint_goes_left=convention.midpoint_goes_left,
        float32_thresholds=convention.threshold_dtype == "float32",
        root_bins=int(given.root_bins) if settings.split_method == "adaptive" else 0,
        least_bins=int(given.max_bins),
        n_threads=settings.n_threads,
    )


def l2_of(settings: Settings, mean_weight: float) -> float:
    """Lambda, for rows of this mean weight."""
    factor = mean_weight if settings.convention.l2_per_mean_weight else 1.0
    return float(settings.rounded(settings.given.reg_lambda) * factor)


def _least_sizes(settings: Settings) -> tuple[float, float]:
    """The least size of a node that is split, and of each of its children."""
    given = settings.given
    of_node, of_child = float(given.min_samples_split), float(given.min_samples_leaf)
    match settings.convention.leaf_counts:
        case "parent_only" if given.grow_policy == "symmetric":
            return 0.0, 0.0
        case "parent_only":
            return max(of_node, of_child), 1.0
        case "weights":
            return of_node, of_child
        case "from_hessians":
            return max(of_node, 2 * of_child), of_child
    return max(of_node, 2 * of_child), max(of_child, 1.0)
