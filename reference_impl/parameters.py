"""The estimators' parameters, with their defaults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from reference_impl.arrays import Floats
from reference_impl.conventions import Convention, SplitMethod, SplitScore
from reference_impl.losses import Objective

LeafMethod = Literal["newton", "gradient", "line_search", "tree_line_search"]


@dataclass(repr=False, eq=False, kw_only=True)
class BoostingParameters:
    """What both gradient boosters take. The convention or the loss settles a choice of None."""

    n_estimators: int = 100  # rounds; softmax grows one tree a class in each
    learning_rate: float = 0.1
    booster: Literal["trees", "dart", "linear"] = "trees"
    convention: str | Convention | None = None

    # Regression: squared (None), absolute, huber, quantile, poisson.
    # Classification: logistic (None for two classes), exponential, softmax (None for more).
    loss: str | Objective | None = None
    quantile: float = 0.5
    huber_delta: float = 1.0
    huber_quantile: float | None = None  # sets delta each round, from the absolute errors
    scale_pos_weight: float = 1.0
    start_score: float | Sequence[float] | None = None  # raw; None is the best constant

    grow_policy: Literal["leafwise", "depthwise", "symmetric"] = "leafwise"
    max_depth: int | None = None  # with neither bound: 31 leaves if leafwise, else depth 6
    max_leaves: int | None = None  # one more than the number of splits
    min_samples_leaf: int = 20
    min_samples_split: int = 2
    min_child_weight: float = 1e-3

    split_method: SplitMethod | None = None
    split_score: SplitScore | None = None
    min_split_gain: float = 0.0  # gamma; a share of the squared error under H2O's convention
    prune: bool = False  # grow first, then remove splits below min_split_gain from the leaves up
    reg_lambda: float = 0.0
    reg_alpha: float = 0.0
    max_delta_step: float = 0.0  # 0 is no limit

    leaf_method: LeafMethod | None = None  # Newton for smooth losses, else a line search a leaf
    leaf_steps: int = 1  # Newton or gradient steps, each from fresh derivatives
    leaf_backtracking: bool = False  # halve a step until the loss falls

    max_bins: int = 255  # under adaptive splits, the least number of bins of a node
    root_bins: int = 1024  # adaptive splits only
    min_samples_bin: int = 3  # LightGBM's binning only
    bin_edges: Sequence[Floats | None] | None = None  # given upper edges, a feature; x <= edge
    zero_as_missing: bool = False

    # Indices or names of columns of non-negative whole codes. A DataFrame's categorical and text
    # columns count without being listed.
    categorical_features: Sequence[int | str] | None = None
    categorical_method: Literal["sorted", "target_statistics"] | None = None
    max_one_hot: int = 3  # with at most this many categories, a split takes one against the rest
    max_category_set: int = 32  # the most categories that a sorted split sets apart
    category_smoothing: float = 10.0
    category_l2: float = 0.0  # added to reg_lambda below a sorted split
    min_samples_category_step: int = 1  # rows that a larger set of categories must add
    statistic_priors: Sequence[float] = (0.0, 0.5, 1.0)
    statistic_borders: int = 15
    statistic_counter: bool = True  # also encode each category by its frequency
    statistic_penalty: float = 0.5  # symmetric trees: handicap of statistics not yet used
    ordered_boosting: bool = False
    shuffle: bool = True  # False takes the rows' own order for statistics and ordered boosting

    subsample: float = 1.0
    subsample_every: int = 1  # rounds that one bag lasts
    oob_score: bool = False  # record how much each round helps the rows left out of its bag
    goss: tuple[float, float] | None = None  # shares kept: of the largest gradients, and at random
    colsample_bytree: float = 1.0
    colsample_bylevel: float = 1.0
    colsample_bynode: float = 1.0
    drop_rate: float = 0.1
    skip_drop: float = 0.5
    max_drop: int = 50

    early_stopping_rounds: int | None = None
    keep_best: bool = True  # False keeps the rounds that early stopping waited through
    validation_fraction: float = 0.1  # held out for early stopping when fit gets no eval_set
    eval_metric: Callable[[Floats, Floats], float] | None = None  # (y, prediction); lower is better
    warm_start: bool = False
    n_jobs: int | None = None  # None is every core
    random_state: int | np.random.RandomState | None = None


@dataclass(repr=False, eq=False, kw_only=True)
class AdaBoostParameters:
    """What both AdaBoost estimators take."""

    n_estimators: int = 50
    learning_rate: float = 1.0
    convention: str | Convention | None = None
    max_depth: int | None = 1  # None is no bound
    min_samples_leaf: int = 1
    min_samples_split: int = 2
    max_features: int | float | Literal["sqrt", "log2"] | None = None  # tried at each node
    categorical_features: Sequence[int | str] | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
