"""The parameters, on their way from the user to the kernels.

`BoostingParameters` and `AdaBoostParameters` are what the user gives. `Settings` settles the
choices that those leave open, and `TreeParams` is the part that bears on one tree, as numbers.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from reference_impl import losses
from reference_impl.arrays import Floats
from reference_impl.conventions import (
    CONVENTIONS,
    Convention,
    SplitMethod,
    SplitScore,
    convention_of,
)
from reference_impl.jit import Struct
from reference_impl.losses import Objective
from reference_impl.ranking import RANKING_LOSSES

LeafMethod = Literal["newton", "gradient", "line_search", "tree_line_search"]


@dataclass(repr=False, eq=False, kw_only=True)
class BoostingParameters:
    """What all gradient boosters take. Each documents `loss` itself.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of boosting rounds. With the softmax loss a round grows one tree a class,
        unless the convention has all classes share one.
    learning_rate : float, default=0.1
        The factor that shrinks every leaf value. Must be above 0.
    booster : {'trees', 'dart', 'linear'}, default='trees'
        What a round adds: trees; trees fitted with some earlier rounds dropped (DART); or one
        sweep of coordinate descent on a linear model.
    convention : str, Convention or None, default=None
        The library whose small rules to follow, such as its rounding, binning and ties:
        'xgboost', 'lightgbm', 'catboost', 'sklearn-hist', 'sklearn-gb', 'sklearn-adaboost',
        'r-gbm' or 'h2o'. None is 'reference'. It never sets that library's default parameters.
    quantile : float, default=0.5
        The quantile that `loss='quantile'` predicts, between 0 and 1.
    huber_delta : float, default=1.0
        The absolute error at which `loss='huber'` turns from squared to linear, and the scale
        on which `loss='pseudo_huber'` does.
    huber_quantile : float or None, default=None
        If given, each round sets Huber's delta to this quantile of its absolute errors.
    tweedie_power : float, default=1.5
        The power of the mean that the variance follows under `loss='tweedie'`: from 1, which is
        Poisson's, to below 2, which is gamma's.
    scale_pos_weight : float, default=1.0
        The factor on the weights of the second of two classes.
    start_score : float, array-like of shape (n_outputs,) or None, default=None
        The base score: every row's raw score before the first round, so log-odds and not a
        probability. None is the constant that minimises the loss.
    grow_policy : {'leafwise', 'depthwise', 'symmetric'}, default='leafwise'
        Which leaf is split next: the one that gains most; the shallowest; or all those of a
        level, by one shared split.
    max_depth : int or None, default=None
        The most splits on a path from root to leaf. With neither this nor `max_leaves`, a
        leafwise tree has 31 leaves, and the others depth 6. At most 16 for a symmetric tree.
    max_leaves : int or None, default=None
        The most leaves of a tree, which is one more than its splits.
    min_samples_leaf : int, default=20
        The fewest rows of a leaf, as the convention's `leaf_counts` counts them.
    min_samples_split : int, default=2
        The fewest rows of a node that is split.
    min_child_weight : float, default=0.001
        The least sum of hessians of a leaf; of weights, unless `split_score` is 'newton'.
    split_method : {'histogram', 'exact', 'adaptive'} or None, default=None
        The candidate thresholds: the edges of bins that are found once; the midpoints of a
        node's values; or bins of equal width over each node's range. None is the convention's,
        which for the reference is 'histogram'.
    split_score : {'newton', 'least_squares', 'cosine'} or None, default=None
        How splits are compared: by G² / (H + λ) over their leaves; by the same with weights for
        hessians; or by CatBoost's cosine of leaf values and gradients. None is the
        convention's, which for the reference is 'newton'.
    min_split_gain : float, default=0.0
        The gain that a split must exceed: XGBoost's gamma. Under H2O's convention it is a share
        of the node's squared error.
    prune : bool, default=False
        Whether to grow first, and then remove the splits below `min_split_gain` from the leaves
        up. Not for symmetric trees.
    reg_lambda : float, default=0.0
        The L2 penalty on leaf values, or on the linear booster's coefficients.
    reg_alpha : float, default=0.0
        The L1 penalty on leaf values, or on the linear booster's coefficients.
    max_delta_step : float, default=0.0
        The largest size of a leaf's Newton or gradient step, before shrinkage. 0 is no limit.
    monotone_constraints : array-like of shape (n_features,) or None, default=None
        For each feature, 1 if the raw score may only rise with it, -1 if it may only fall, or 0.
        Needs trees that are not symmetric, whose leaves are one Newton step.
    interaction_constraints : list of lists of int, or None, default=None
        Groups of features, by position. The splits on a path use the features of one group.
        Those in no group form one more, unless the convention has another rule.
    leaf_method : {'newton', 'gradient', 'line_search', 'tree_line_search'} or None, default=None
        How a leaf gets its value: by a Newton step; by a gradient step; by minimising its loss;
        or as its mean negative gradient, times the one step that minimises the tree's loss.
        None is 'line_search' for the absolute, Huber and quantile losses, and else 'newton'.
    leaf_steps : int, default=1
        The number of Newton or gradient steps of a leaf, each from fresh derivatives.
    leaf_backtracking : bool, default=False
        Whether to halve a step that would not lower the loss. Each trial is one of `leaf_steps`.
    max_bins : int, default=255
        The most bins of a numeric feature. With adaptive splits, the fewest bins of a node.
    root_bins : int, default=1024
        With adaptive splits, the number of bins at the root. Each level has half as many.
    min_samples_bin : int, default=3
        The fewest rows of a bin, under LightGBM's convention.
    bin_edges : list of (array-like or None) or None, default=None
        For each feature, the increasing upper edges of its bins, or None to find them. A value
        on an edge belongs to the bin below.
    zero_as_missing : bool, default=False
        Whether zeros count as missing values, those that a sparse matrix leaves out included.
    categorical_features : array-like of int or str, or None, default=None
        The positions or names of the columns that hold category codes: whole numbers from 0.
        A DataFrame's categorical and text columns count without being listed.
    categorical_method : {'sorted', 'target_statistics'} or None, default=None
        How a feature with more than `max_one_hot` categories is split: between the ends of a
        ranking of its categories, or as CatBoost's ordered target statistics. None is the
        convention's, which for the reference is 'sorted'. Symmetric trees, and trees that all
        classes share, always use statistics.
    max_one_hot : int, default=3
        With at most this many categories, a split takes one against the rest.
    max_category_set : int, default=32
        The most categories that a sorted split sets apart.
    category_smoothing : float, default=10.0
        Added to a category's sum of hessians when it is ranked. A category with fewer rows than
        this is not ranked, and stays with the rest. XGBoost's, gbm's and H2O's rankings ignore it.
    category_l2 : float, default=0.0
        Extra L2 penalty on both children of a sorted categorical split, added to `reg_lambda`.
    min_samples_category_step : int, default=1
        The rows that a set of categories must add to the last one tried, and leave to the rest.
    statistic_priors : array-like of float, default=(0.0, 0.5, 1.0)
        Each gives a category one target statistic, (positives + prior) / (rows + 1).
    statistic_borders : int, default=15
        The number of bin edges of a target statistic, from 1 to 255.
    statistic_counter : bool, default=True
        Whether target statistics are joined by one for the category's frequency.
    statistic_penalty : float, default=0.5
        In symmetric trees, how far to lower the score of a statistic that the model does not
        use yet: CatBoost's `model_size_reg`.
    ordered_boosting : bool, default=False
        Whether to fit a leaf's step on a prefix of the rows, and score it on those that follow,
        as CatBoost's Ordered mode does. Needs `grow_policy='symmetric'`.
    shuffle : bool, default=True
        Whether target statistics and ordered boosting take the rows in a random order, or in
        their own.
    subsample : float, default=1.0
        The fraction of the rows that a round trains on, drawn without replacement.
    subsample_every : int, default=1
        The number of rounds that one sample of rows lasts.
    oob_score : bool, default=False
        Whether to record in `oob_improvement_` how much each round lowers the loss of the rows
        that it left out. Needs `subsample` below 1.
    goss : (float, float) or None, default=None
        Gradient-based one-side sampling: the fraction of the rows that is kept for its large
        gradients, and the fraction drawn at random. It begins after 1 / `learning_rate` rounds.
    colsample_bytree : float, default=1.0
        The fraction of the features that a tree may use.
    colsample_bylevel : float, default=1.0
        The fraction of a tree's features that a level may use.
    colsample_bynode : float, default=1.0
        The fraction of a level's features that a node may use. Not for symmetric trees.
    drop_rate : float, default=0.1
        DART's probability of dropping each earlier round.
    skip_drop : float, default=0.5
        DART's probability that a round drops nothing.
    max_drop : int, default=50
        The most rounds that DART drops at once. 0 is no limit.
    early_stopping_rounds : int or None, default=None
        Stop once the held-out loss has not fallen for this many rounds. None never stops early.
    keep_best : bool, default=True
        Whether early stopping goes back to its best round, or keeps the rounds after it too.
    validation_fraction : float, default=0.1
        The fraction of the rows that early stopping holds out, when `fit` gets no `eval_set`.
    eval_metric : callable or None, default=None
        `eval_metric(y, prediction)` replaces the loss on the held-out rows. Lower is better. For
        classes, it gets their indices and probabilities.
    warm_start : bool, default=False
        Whether `fit` adds rounds to the fitted model, until that has `n_estimators` in all.
    n_jobs : int or None, default=None
        The number of threads, which never changes the model. None or -1 is every core.
    random_state : int, RandomState or None, default=None
        The seed of all sampling and shuffling.
    """

    n_estimators: int = 100
    learning_rate: float = 0.1
    booster: Literal["trees", "dart", "linear"] = "trees"
    convention: str | Convention | None = None

    loss: str | Objective | None = None
    quantile: float = 0.5
    huber_delta: float = 1.0
    huber_quantile: float | None = None
    tweedie_power: float = 1.5
    scale_pos_weight: float = 1.0
    start_score: float | Sequence[float] | None = None

    grow_policy: Literal["leafwise", "depthwise", "symmetric"] = "leafwise"
    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_leaf: int = 20
    min_samples_split: int = 2
    min_child_weight: float = 1e-3

    split_method: SplitMethod | None = None
    split_score: SplitScore | None = None
    min_split_gain: float = 0.0
    prune: bool = False
    reg_lambda: float = 0.0
    reg_alpha: float = 0.0
    max_delta_step: float = 0.0
    monotone_constraints: Sequence[int] | None = None
    interaction_constraints: Sequence[Sequence[int]] | None = None

    leaf_method: LeafMethod | None = None
    leaf_steps: int = 1
    leaf_backtracking: bool = False

    max_bins: int = 255
    root_bins: int = 1024
    min_samples_bin: int = 3
    bin_edges: Sequence[Floats | None] | None = None
    zero_as_missing: bool = False

    categorical_features: Sequence[int | str] | None = None
    categorical_method: Literal["sorted", "target_statistics"] | None = None
    max_one_hot: int = 3
    max_category_set: int = 32
    category_smoothing: float = 10.0
    category_l2: float = 0.0
    min_samples_category_step: int = 1
    statistic_priors: Sequence[float] = (0.0, 0.5, 1.0)
    statistic_borders: int = 15
    statistic_counter: bool = True
    statistic_penalty: float = 0.5
    ordered_boosting: bool = False
    shuffle: bool = True

    subsample: float = 1.0
    subsample_every: int = 1
    oob_score: bool = False
    goss: tuple[float, float] | None = None
    colsample_bytree: float = 1.0
    colsample_bylevel: float = 1.0
    colsample_bynode: float = 1.0
    drop_rate: float = 0.1
    skip_drop: float = 0.5
    max_drop: int = 50

    early_stopping_rounds: int | None = None
    keep_best: bool = True
    validation_fraction: float = 0.1
    eval_metric: Callable[[Floats, Floats], float] | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None


@dataclass(repr=False, eq=False, kw_only=True)
class RankingParameters(BoostingParameters):
    """What the ranker takes besides, and documents."""

    truncation_level: int = 30
    label_gain: Sequence[float] | None = None
    normalize_pairs: bool = True
    normalize_queries: bool = True


@dataclass(repr=False, eq=False, kw_only=True)
class AdaBoostParameters:
    """What both AdaBoost estimators take. Each documents `max_depth` itself.

    Parameters
    ----------
    n_estimators : int, default=50
        The most trees. The fit ends sooner at one that is perfect or no better than chance.
    learning_rate : float, default=1.0
        The factor that shrinks every tree's weight. Must be above 0.
    convention : str, Convention or None, default=None
        The library whose small rules to follow, such as 'sklearn-adaboost'. None is 'reference'.
    min_samples_leaf : int, default=1
        The fewest rows of a leaf.
    min_samples_split : int, default=2
        The fewest rows of a node that is split.
    max_features : int, float, {'sqrt', 'log2'} or None, default=None
        The features that each node tries: their number, their fraction, or that function of the
        number of all. None is all.
    categorical_features : array-like of int or str, or None, default=None
        The positions or names of the columns that hold category codes: whole numbers from 0.
        A DataFrame's categorical and text columns count without being listed.
    warm_start : bool, default=False
        Whether `fit` adds trees to the fitted model, until that has `n_estimators` in all.
    n_jobs : int or None, default=None
        The number of threads, which never changes the model. None or -1 is every core.
    random_state : int, RandomState or None, default=None
        The seed of the draws of features, and of rows where the convention resamples them.
    """

    n_estimators: int = 50
    learning_rate: float = 1.0
    convention: str | Convention | None = None
    max_depth: int | None = 1
    min_samples_leaf: int = 1
    min_samples_split: int = 2
    max_features: int | float | Literal["sqrt", "log2"] | None = None
    categorical_features: Sequence[int | str] | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None


# The values that each parameter may take, in the form that scikit-learn checks.


def integer(least: int, most: int | None = None) -> Interval:
    """A whole number within these bounds."""
    return Interval(Integral, least, most, closed="left" if most is None else "both")


def one_of(*options: str) -> StrOptions:
    """One of these words."""
    return StrOptions(set(options))


POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="right")
PROPER_FRACTION = Interval(Real, 0, 1, closed="neither")
PROBABILITY = Interval(Real, 0, 1, closed="both")

SHARED_CONSTRAINTS: dict[str, list[Any]] = {
    "n_estimators": [integer(1)],
    "learning_rate": [POSITIVE],
    "convention": [one_of(*CONVENTIONS), Convention, None],
    "max_depth": [integer(1), None],
    "min_samples_leaf": [integer(0)],
    "min_samples_split": [integer(2)],
    "categorical_features": ["array-like", None],
    "warm_start": ["boolean"],
    "n_jobs": [integer(1), Interval(Integral, None, -1, closed="right"), None],
    "random_state": ["random_state"],
}

ADABOOST_CONSTRAINTS = SHARED_CONSTRAINTS | {
    "max_features": [
        integer(1),
        Interval(RealNotInt, 0, 1, closed="right"),
        one_of("sqrt", "log2"),
        None,
    ]
}

BOOSTING_CONSTRAINTS = SHARED_CONSTRAINTS | {
    "booster": [one_of("trees", "dart", "linear")],
    "quantile": [PROPER_FRACTION],
    "huber_delta": [POSITIVE],
    "huber_quantile": [PROPER_FRACTION, None],
    "tweedie_power": [Interval(Real, 1, 2, closed="left")],
    "scale_pos_weight": [POSITIVE],
    "start_score": [Interval(Real, None, None, closed="neither"), "array-like", None],
    "grow_policy": [one_of("leafwise", "depthwise", "symmetric")],
    "max_leaves": [integer(2), None],
    "min_child_weight": [NOT_NEGATIVE],
    "split_method": [one_of(*get_args(SplitMethod)), None],
    "split_score": [one_of(*get_args(SplitScore)), None],
    "min_split_gain": [NOT_NEGATIVE],
    "prune": ["boolean"],
    "reg_lambda": [NOT_NEGATIVE],
    "reg_alpha": [NOT_NEGATIVE],
    "max_delta_step": [NOT_NEGATIVE],
    "monotone_constraints": ["array-like", None],
    "interaction_constraints": ["array-like", None],
    "leaf_method": [one_of(*get_args(LeafMethod)), None],
    "leaf_steps": [integer(1)],
    "leaf_backtracking": ["boolean"],
    "max_bins": [integer(2, 2**20)],
    "root_bins": [integer(2)],
    "min_samples_bin": [integer(1)],
    "bin_edges": ["array-like", None],
    "zero_as_missing": ["boolean"],
    "categorical_method": [one_of("sorted", "target_statistics"), None],
    "max_one_hot": [integer(0)],
    "max_category_set": [integer(0)],
    "category_smoothing": [NOT_NEGATIVE],
    "category_l2": [NOT_NEGATIVE],
    "min_samples_category_step": [integer(0)],
    "statistic_priors": ["array-like"],
    "statistic_borders": [integer(1, 255)],
    "statistic_counter": ["boolean"],
    "statistic_penalty": [NOT_NEGATIVE],
    "ordered_boosting": ["boolean"],
    "shuffle": ["boolean"],
    "subsample": [FRACTION],
    "subsample_every": [integer(1)],
    "oob_score": ["boolean"],
    "goss": ["array-like", None],
    "colsample_bytree": [FRACTION],
    "colsample_bylevel": [FRACTION],
    "colsample_bynode": [FRACTION],
    "drop_rate": [PROBABILITY],
    "skip_drop": [PROBABILITY],
    "max_drop": [integer(0)],
    "early_stopping_rounds": [integer(1), None],
    "keep_best": ["boolean"],
    "validation_fraction": [PROPER_FRACTION],
    "eval_metric": [callable, None],
}

RANKING_CONSTRAINTS = BOOSTING_CONSTRAINTS | {
    "loss": [one_of(*RANKING_LOSSES), None],
    "truncation_level": [integer(1)],
    "label_gain": ["array-like", None],
    "normalize_pairs": ["boolean"],
    "normalize_queries": ["boolean"],
}


DEFAULT_LEAVES, DEFAULT_DEPTH = 31, 6
NO_BOUND = 2**31
MAX_SYMMETRIC_DEPTH = 16  # a level keeps a histogram for each of its leaves


@dataclass(frozen=True)
class Settings:
    """The parameters of one fit, with every open choice settled.

    A choice that the user leaves as None falls to the convention or to the loss. A combination
    that has no meaning is refused here, by name, before any work is done.
    """

    params: BoostingParameters
    n_classes: int = 0  # 0 in regression
    n_threads: int = 1
    seed: int | None = None

    def __post_init__(self) -> None:
        if conflicts := list(self._conflicts()):
            raise ValueError(" ".join(conflicts))

    @cached_property
    def convention(self) -> Convention:
        """The library rules in force."""
        return convention_of(self.params.convention)

    def rounded(self, parameter: float) -> float:
        """A parameter in the precision that the convention keeps it in."""
        return float(np.dtype(self.convention.parameter_dtype).type(parameter))

    @cached_property
    def learning_rate(self) -> float:
        """The learning rate."""
        return self.rounded(self.params.learning_rate)

    @cached_property
    def scale_pos_weight(self) -> float:
        """The factor on the positive class's weights."""
        return self.rounded(self.params.scale_pos_weight)

    @cached_property
    def loss(self) -> losses.Loss:
        """The loss that the parameters name."""
        params, convention = self.params, self.convention
        custom: type[losses.Custom]
        if self.n_classes > 2 or params.loss == "softmax":
            n_outputs, default, custom = self.n_classes, "softmax", losses.CustomSoftmax
        elif self.n_classes:
            n_outputs, default, custom = 1, "logistic", losses.CustomLogit
        elif isinstance(params, RankingParameters):
            n_outputs, default, custom = 1, "lambdarank", losses.Custom
        else:
            n_outputs, default, custom = 1, "squared", losses.Custom
        if callable(params.loss):
            return custom(convention, n_outputs, objective=params.loss)
        kind = (losses.LOSSES | RANKING_LOSSES)[params.loss or default]
        options = {field: getattr(params, name) for field, name in kind.parameters.items()}
        return kind(convention, n_outputs, **options)

    @property
    def leaf_width(self) -> int:
        """The number of values in a leaf."""
        return self.loss.outputs_by_tree[0].stop

    @property
    def max_depth(self) -> int:
        """The bound on depth. That of a symmetric tree also stands for its bound on leaves."""
        params = self.params
        if params.grow_policy == "symmetric" and params.max_leaves:
            return min(params.max_depth or NO_BOUND, int(params.max_leaves).bit_length() - 1)
        is_default = params.max_leaves is None and params.grow_policy != "leafwise"
        return int(params.max_depth or (DEFAULT_DEPTH if is_default else NO_BOUND))

    @property
    def max_leaves(self) -> int:
        """The bound on leaves."""
        is_default = self.params.max_depth is None and self.params.grow_policy == "leafwise"
        return int(self.params.max_leaves or (DEFAULT_LEAVES if is_default else NO_BOUND))

    @property
    def split_method(self) -> SplitMethod:
        """Where candidate thresholds come from."""
        return self.params.split_method or self.convention.split_method

    @property
    def split_score(self) -> SplitScore:
        """How a split is scored."""
        return self.params.split_score or self.convention.split_score

    @property
    def leaf_method(self) -> LeafMethod:
        """How a leaf gets its value."""
        return self.params.leaf_method or ("newton" if self.loss.is_smooth else "line_search")

    @property
    def categorical_method(self) -> str:
        """How a feature with many categories is split. A level cannot share a sorted split."""
        if self.params.grow_policy == "symmetric" or self.leaf_width > 1:
            return "target_statistics"
        return self.params.categorical_method or self.convention.categorical_method

    @property
    def has_full_hessian(self) -> bool:
        """Whether a leaf's Newton step moves all classes together."""
        is_softmax = isinstance(self.loss, losses.Softmax)
        return self.leaf_width > 1 and is_softmax and self.leaf_method == "newton"

    @property
    def is_fixed_point(self) -> bool:
        """Whether derivatives may be rounded for exact sums. Only histograms may read them then."""
        params, convention = self.params, self.convention
        is_plain = self.split_method == "histogram" and self.split_score == "newton"
        rereads = params.leaf_steps > 1 or self.leaf_method in ("gradient", "tree_line_search")
        rereads |= params.ordered_boosting or convention.leaves_use_all_rows
        # With coarser scores, two programs would round some rows to different units.
        is_plain &= convention.score_dtype == "float64"
        return convention.fixed_point and is_plain and self.leaf_width == 1 and not rereads

    def _conflicts(self) -> Iterator[str]:
        params = self.params
        symmetric, searches = params.grow_policy == "symmetric", "search" in self.leaf_method
        yield from self._loss_conflicts()
        yield from self._constraint_conflicts()
        if isinstance(params, RankingParameters):
            yield from self._ranking_conflicts(params)
        if params.booster == "linear":
            yield from self._linear_conflicts()
        if params.goss is not None and not _are_two_shares(params.goss):
            yield f"goss must be two positive shares that sum to at most 1; got {params.goss!r}."
        for name in ("statistic_priors", "start_score"):
            if not _are_finite(getattr(params, name)):
                yield f"{name} must hold finite numbers; got {getattr(params, name)!r}."
        if params.goss is not None and params.subsample < 1:
            yield "goss and subsample both choose rows; set one of them."
        if params.oob_score and params.subsample == 1:
            yield "oob_score needs rows that are out of the bag; set subsample below 1."
        if params.bin_edges is not None and self.split_method != "histogram":
            yield f"bin_edges has no meaning with split_method={self.split_method!r}."
        if self.convention.min_gain_is_relative and self.split_method == "histogram":
            yield f"convention={self.convention.name!r} has no split_method='histogram'."
        if searches and (params.leaf_steps > 1 or params.leaf_backtracking):
            yield f"leaf_steps and leaf_backtracking do not apply to a {self.leaf_method}."
        if params.leaf_backtracking and params.leaf_steps == 1:
            yield "leaf_backtracking spends one of leaf_steps on each trial; set that above 1."
        if params.categorical_method == "sorted" and (symmetric or self.leaf_width > 1):
            yield "categorical_method='sorted' needs trees of one class that are not symmetric."
        if params.ordered_boosting and not (symmetric and params.booster == "trees"):
            yield "ordered_boosting needs grow_policy='symmetric' and booster='trees'."
        if params.ordered_boosting and (params.goss is not None or searches):
            yield "ordered_boosting cannot be combined with goss or with a line search."
        if symmetric:
            yield from self._symmetric_conflicts()

    def _loss_conflicts(self) -> Iterator[str]:
        params = self.params
        if params.loss in ("logistic", "exponential") and self.n_classes > 2:
            yield f"loss={params.loss!r} is for two classes; y has {self.n_classes}."
        if params.scale_pos_weight != 1 and self.n_classes != 2:
            yield "scale_pos_weight needs a target with two classes."
        takers: dict[str, list[str]] = {}
        for loss, kind in losses.LOSSES.items():
            for name in kind.parameters.values():
                takers.setdefault(name, []).append(loss)
        for name, its_losses in takers.items():
            is_set = getattr(params, name) != getattr(BoostingParameters, name)
            if is_set and params.loss not in its_losses:
                yield f"{name} needs loss={' or '.join(map(repr, its_losses))}."
        if callable(params.loss) and (params.leaf_backtracking or params.oob_score):
            yield "leaf_backtracking and oob_score need a loss's value, which a callable lacks."
        n_scores = 1 if params.start_score is None else np.size(params.start_score)
        if n_scores not in (1, self.loss.n_outputs):
            yield f"start_score must be one number, or one for each of {self.loss.n_outputs}."

    def _ranking_conflicts(self, params: RankingParameters) -> Iterator[str]:
        """A row's derivatives depend on its whole query, so none are taken on a part of it."""
        for name in ("leaf_steps", "ordered_boosting", "oob_score"):
            if getattr(params, name) != getattr(BoostingParameters, name):
                yield f"{name} does not apply to a ranker."
        if self.leaf_method != "newton" or self.split_score != "newton":
            yield "A ranker needs leaf_method='newton' and split_score='newton'."
        if self.convention.leaves_use_all_rows:
            yield f"convention={self.convention.name!r} has no rules for ranking."
        gains = params.label_gain
        if gains is not None and not (
            np.ndim(gains) == 1 and _are_finite(gains) and (np.diff([0, *gains]) >= 0).all()
        ):
            yield f"label_gain must hold numbers from 0 that never fall; got {gains!r}."

    def _constraint_conflicts(self) -> Iterator[str]:
        params = self.params
        if params.interaction_constraints is not None and self.categorical_method != "sorted":
            yield "interaction_constraints rule out symmetric trees and target statistics."
        if params.monotone_constraints is None:
            return
        if params.grow_policy == "symmetric" or self.split_method == "adaptive":
            yield "monotone_constraints rule out symmetric trees and adaptive splits."
        is_one_step = self.leaf_method == self.split_score == "newton" and params.leaf_steps == 1
        if not is_one_step or self.leaf_width > 1 or self.convention.leaves_use_all_rows:
            yield (
                "monotone_constraints hold only where a leaf is the step that its split was scored "
                "by; set leaf_method='newton' and split_score='newton', with one leaf step."
            )

    def _linear_conflicts(self) -> Iterator[str]:
        of_trees = ("max_depth", "max_leaves", "goss", "leaf_method", "split_method")
        sampled = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")
        for name in (*of_trees, *sampled, "monotone_constraints", "interaction_constraints"):
            if np.any(getattr(self.params, name) != getattr(BoostingParameters, name)):
                yield f"{name} has no meaning with booster='linear'."

    def _symmetric_conflicts(self) -> Iterator[str]:
        if self.split_method != "histogram":
            yield f"grow_policy='symmetric' has no split_method={self.split_method!r}."
        if self.params.prune:
            yield "prune would break the symmetry of grow_policy='symmetric'."
        if self.params.colsample_bynode < 1:
            yield "The nodes of a symmetric level share a split: use colsample_bylevel, not bynode."
        if self.max_depth > MAX_SYMMETRIC_DEPTH:
            yield f"max_depth of a symmetric tree must be at most {MAX_SYMMETRIC_DEPTH}."


def _are_finite(numbers: Any) -> bool:
    listed = [] if numbers is None else np.ravel(numbers).tolist()
    return all(isinstance(each, int | float) and np.isfinite(each) for each in listed)


def _are_two_shares(shares: Any) -> bool:
    return np.shape(shares) == (2,) and _are_finite(shares) and min(shares) > 0 and sum(shares) <= 1


# The kernels take a choice as its position among these names.
LEAF_COUNTS = ("rows", "from_hessians", "weights")
ROWS, FROM_HESSIANS, WEIGHTS = range(3)
STOPPING = ("no_gain", "purity", "relative_gain")
NO_GAIN, PURITY, RELATIVE_GAIN = range(3)
CATEGORY_ORDERS = ("smoothed", "smoothed_with_missing", "leaf_value", "mean")
SMOOTHED, SMOOTHED_WITH_MISSING, LEAF_VALUE, MEAN = range(4)
UNSEEN_MISSING = ("as_scanned", "larger_child", "as_zero", "lowest", "highest")
AS_SCANNED, LARGER_CHILD, AS_ZERO, LOWEST, HIGHEST = range(5)
BOUNDED_SCORES = ("objective", "without_l1", "shrunk_gradient", "linear")
OBJECTIVE, WITHOUT_L1, SHRUNK_GRADIENT, LINEAR = range(4)

BEST_FIRST, DEPTH_FIRST, BREADTH_FIRST = range(3)


@dataclass(frozen=True, eq=False)
class TreeParams(Struct):
    """What bears on one tree, as plain numbers. Most are named after a parameter or a rule."""

    n_outputs: int
    n_threads: int
    is_fixed_point: bool
    is_plain_log_loss: bool  # with no row weighted more than another
    order: int  # in which leaves are split
    max_depth: int
    max_leaves: int
    max_nodes: int
    min_samples_split: float
    min_samples_leaf: float
    min_child_weight: float
    leaf_counts: int
    colsample_bylevel: float
    colsample_bynode: float

    l2: float
    l1: float
    max_delta_step: float
    clipped_score_has_l1: bool
    cosine: bool
    has_plain_score: bool  # a leaf's score is just G² / (H + λ)
    has_fast_scan: bool  # besides, sizes are rows, H + λ > 0, and only the best split counts
    stopping: int
    min_gain: float
    min_relative_gain: float
    root_score_is_zero: bool
    drops_features: bool
    drops_redundant_level: bool
    scans_down_first: bool
    unseen_missing: int

    is_monotone: bool
    bounded_score: int
    bounds_unsplit_score: bool
    sends_missing_left_alone: bool
    float32_leaves: bool

    category_order: int
    ranks_light_categories: bool
    ranks_missing: bool
    one_hot_joins_missing: bool
    max_one_hot: int
    max_category_set: int
    category_smoothing: float
    category_l2: float
    min_samples_category_step: float

    is_exact: bool  # or adaptive: in both, a node sums its rows by value
    is_adaptive: bool
    value_tolerance: float
    midpoint_goes_left: bool
    float32_thresholds: bool
    root_bins: int
    min_adaptive_bins: int

    @classmethod
    def of(
        cls,
        settings: Settings,
        n_rows: int,
        labels: losses.Labels | None = None,
        n_outputs: int = 0,
    ) -> "TreeParams":
        """Those of every tree of one fit. `n_outputs` is the settings' own, unless it is given."""
        params, convention = settings.params, settings.convention
        n_outputs = n_outputs or settings.leaf_width
        mean_weight = labels.mean_weight if labels else 1.0
        is_even = (labels is None or labels.has_even_weights) and params.goss is None
        min_samples_split, min_samples_leaf = _min_sizes(settings)
        min_child_weight = settings.rounded(params.min_child_weight)
        if min_samples_split == 0:  # a leaf may be empty, and its hessian round to under zero
            min_child_weight = -math.inf
        order, max_leaves = _order_and_leaves(settings, n_rows, min_samples_leaf)

        l1, l2 = settings.rounded(params.reg_alpha), l2_of(settings, mean_weight)
        max_delta_step = settings.rounded(params.max_delta_step)
        is_cosine = settings.split_score == "cosine"
        counts = convention.leaf_counts
        leaf_counts = ROWS if counts == "parent_only" else LEAF_COUNTS.index(counts)
        scans_down_first = convention.first_scan == "downward"
        is_monotone = params.monotone_constraints is not None
        is_plain = n_outputs == 1 and l1 == max_delta_step == 0 and not (is_cosine or is_monotone)
        is_positive = l2 + min_child_weight > 0 and min_samples_leaf >= 1
        is_usual = leaf_counts == ROWS and not (scans_down_first or convention.drops_features)

        min_gain, min_relative_gain = convention.gain_floor, 0.0
        if convention.min_gain_is_relative:
            min_relative_gain = params.min_split_gain
        elif not params.prune:
            min_gain = max(min_gain, settings.rounded(params.min_split_gain))
        is_learned = convention.missing_values == "learned"
        unseen_missing = convention.unseen_missing if is_learned else convention.missing_values
        is_sorted = settings.categorical_method == "sorted"
        return cls(
            n_outputs=n_outputs,
            n_threads=settings.n_threads,
            is_fixed_point=settings.is_fixed_point,
            is_plain_log_loss=is_even and type(settings.loss) in (losses.Logistic, losses.Softmax),
            order=order,
            max_depth=settings.max_depth,
            max_leaves=max_leaves,
            max_nodes=2 * max_leaves - 1,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_child_weight=min_child_weight,
            leaf_counts=leaf_counts,
            colsample_bylevel=float(params.colsample_bylevel),
            colsample_bynode=float(params.colsample_bynode),
            l2=l2,
            l1=l1,
            max_delta_step=max_delta_step,
            clipped_score_has_l1=convention.clipped_score_has_l1,
            cosine=is_cosine,
            has_plain_score=is_plain,
            has_fast_scan=is_plain and is_positive and is_usual,
            stopping=STOPPING.index(convention.stopping),
            min_gain=float(max(0.0, min_gain)),
            min_relative_gain=float(min_relative_gain),
            root_score_is_zero=convention.root_score_is_zero,
            drops_features=convention.drops_features,
            drops_redundant_level=convention.drops_redundant_level,
            scans_down_first=scans_down_first,
            unseen_missing=UNSEEN_MISSING.index(unseen_missing),
            is_monotone=is_monotone,
            bounded_score=BOUNDED_SCORES.index(convention.bounded_score),
            bounds_unsplit_score=convention.bounds_unsplit_score,
            sends_missing_left_alone=is_monotone and convention.sends_missing_left_alone,
            float32_leaves=convention.leaf_dtype == "float32",
            category_order=CATEGORY_ORDERS.index(convention.category_order),
            ranks_light_categories=convention.ranks_light_categories,
            ranks_missing=convention.ranks_missing,
            one_hot_joins_missing=convention.one_hot_joins_missing,
            max_one_hot=int(params.max_one_hot) if is_sorted else NO_BOUND,
            max_category_set=int(params.max_category_set),
            category_smoothing=float(params.category_smoothing),
            category_l2=float(params.category_l2),
            min_samples_category_step=float(params.min_samples_category_step),
            is_exact=settings.split_method != "histogram",
            is_adaptive=settings.split_method == "adaptive",
            value_tolerance=float(convention.value_tolerance),
            midpoint_goes_left=convention.midpoint_goes_left,
            float32_thresholds=convention.threshold_dtype == "float32",
            root_bins=int(params.root_bins),
            min_adaptive_bins=int(params.max_bins),
        )


def l2_of(settings: Settings, mean_weight: float) -> float:
    """λ, for rows of this mean weight."""
    factor = mean_weight if settings.convention.l2_per_mean_weight else 1.0
    return float(settings.rounded(settings.params.reg_lambda) * factor)


def _min_sizes(settings: Settings) -> tuple[float, float]:
    """The least size of a node that is split, and of each of its children."""
    params = settings.params
    of_node, of_child = float(params.min_samples_split), float(params.min_samples_leaf)
    match settings.convention.leaf_counts:
        case "parent_only" if params.grow_policy == "symmetric":
            return 0.0, 0.0
        case "parent_only":
            return max(of_node, of_child), 1.0
        case "weights":
            return of_node, of_child
        case "from_hessians":
            return max(of_node, 2 * of_child), of_child
    return max(of_node, 2 * of_child), max(of_child, 1.0)


def _order_and_leaves(settings: Settings, n_rows: int, min_samples_leaf: float) -> tuple[int, int]:
    """The order in which leaves are split, and the most leaves that a tree can have."""
    policy, possible_leaves = settings.params.grow_policy, 2 ** min(settings.max_depth, 31)
    if policy != "symmetric":
        rows_per_leaf = int(min_samples_leaf) if settings.convention.leaf_counts == "rows" else 1
        possible_leaves = max(1, min(possible_leaves, n_rows // max(1, rows_per_leaf)))
    if settings.max_leaves >= possible_leaves:
        # Any order then gives the same tree, and depth first keeps the fewest histograms.
        return DEPTH_FIRST, possible_leaves
    return BEST_FIRST if policy == "leafwise" else BREADTH_FIRST, settings.max_leaves
