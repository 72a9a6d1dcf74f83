"""Symmetric trees: all the leaves of a level share one split, which is scored over all of them.

This is Prokhorenkova et al. (2018), algorithm 2. A split is scored on *folds*. A fold names two
groups of histogram channels: its *body*, from which a leaf's value is estimated, and its *tail*, on
which that value is scored. Plain boosting has one fold with the same channels in both roles;
`ordered_boosting` has one for each prefix of the rows.
"""

import math
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from numba import prange

from reference_impl import growing, jit
from reference_impl.arrays import NONE, Flags, Floats, Integers, Record
from reference_impl.binning import BinnedMatrix, TrainingFeatures
from reference_impl.growing import Grower, GrownTree, TreeBuffers
from reference_impl.histograms import (
    COUNT,
    GRADIENT,
    HESSIAN,
    HistogramPool,
    add_sums,
    clear_sums,
    copy_into,
)
from reference_impl.jit import bind, signed
from reference_impl.parameters import TreeParams
from reference_impl.partitioning import mark_left_bins
from reference_impl.sampling import FeatureDraws, sample_features
from reference_impl.splitting import (
    GAIN_TOLERANCE,
    TIE_TOLERANCE,
    SplitBuffers,
    cosine,
    features_of,
    is_allowed,
    leaf_score,
    leaf_weight,
    node_score,
    plain_score,
    split_score,
)
from reference_impl.team import run_team

EMPTY_SHARE = 1e-13  # a side with this share of a fold's hessians is a subtraction's rounding


class Level(NamedTuple):
    """The leaves of a tree's last level, and the folds that their split is scored on."""

    leaves: Integers
    folds: Integers  # (n_folds, 2): the hessian channels that begin each fold's body and tail
    fold_l2: Floats


class SymmetricGrower(Grower):
    """Grows a tree level by level.

    With `fold_l2`, the plain derivatives are followed by a body's and a tail's for each of those
    folds, and splits are scored on the folds.
    """

    pool: HistogramPool

    def __init__(
        self, features: TrainingFeatures, params: TreeParams, fold_l2: Sequence[float] = ()
    ) -> None:
        group_size, n_groups = 1 + params.n_outputs, 1 + 2 * len(fold_l2)
        super().__init__(features.binned, params, HESSIAN + group_size * n_groups)
        self.size_penalty = features.size_penalty
        self.leaves: Integers = np.zeros(0, np.int64)
        groups = np.arange(1, n_groups) if fold_l2 else np.zeros(2, np.int64)
        self.folds = HESSIAN + group_size * groups.reshape(-1, 2)
        self.fold_l2 = np.array(fold_l2 or [params.l2])

    def grow(self, derivatives: Floats, rows: Integers, usable: Flags, seed: int) -> GrownTree:
        params, penalty = self.params, copy(self.size_penalty)
        draws = FeatureDraws.of(params, len(usable), seed)
        self.start_tree(derivatives, rows, usable)
        splits: list[Record] = []
        for depth in range(params.max_depth):
            sample_features(self.buffers.is_tried, usable, depth, 0, params, draws)
            split = self._best_split(penalty.factors() if penalty else 1.0)
            if split is None:
                break
            splits.append(split)
            if penalty:
                penalty.mark_used([split["feature"]])
            self._split_level(split, depth)
            if params.drops_redundant_level and (redundant := self._redundant_level()) is not None:
                del splits[redundant]
                rows.sort()
                self.start_tree(derivatives, rows, usable)
                for new_depth, split in enumerate(splits):
                    self._split_level(split, new_depth)
                break
        return GrownTree(self.tree, int(self.tree.n_nodes[0]), self.binned, params)

    def start_tree(self, derivatives: Floats, rows: Integers, usable: Flags) -> None:
        super().start_tree(derivatives, rows, usable)
        self.tree.n_nodes[0] = 0
        self._split_level(self.buffers.splits[0], -1)

    def _new_pool(self, n_channels: int) -> HistogramPool:
        params, n_slots = self.params, self.params.max_leaves // 2
        return HistogramPool.allocate(self.binned, params, n_slots, n_channels, may_evict=False)

    def _best_split(self, factors: Floats | float) -> Record | None:
        """The level's split, with each feature's score multiplied by its factor, if one gains."""
        params, level = self.params, Level(self.leaves, self.folds, self.fold_l2)
        score_level(self.tree, self.binned, self.pool, level, params, self.buffers)
        scores = self.buffers.scores * factors
        if (highest := scores.max()) == -np.inf:
            return None
        feature = np.argmax(scores >= highest - TIE_TOLERANCE * abs(highest))
        best = self.buffers.splits[feature].copy()
        # An ordered score is an estimate, and may fall at a level that the next makes up for.
        if params.drops_redundant_level or len(self.folds) > 1:
            return best
        unsplit = unsplit_score(self.tree, level, params)
        min_gain = max(params.min_gain, GAIN_TOLERANCE * unsplit)
        return best if self.buffers.scores[feature] - unsplit > min_gain else None

    def _split_level(self, split: Record, depth: int) -> None:
        tree, params = self.tree, self.params
        is_last = depth + 1 == params.max_depth
        grow_level(tree, self.leaves, split, is_last, self.binned, params, self.pool)
        self.leaves = np.flatnonzero(tree.nodes["left"][: tree.n_nodes[0]] == NONE)

    def _redundant_level(self) -> int | None:
        """The first level of a full tree whose split parts no two leaves that both hold rows."""
        depth = len(self.leaves).bit_length() - 1
        has_rows = (self.tree.sums[self.leaves, COUNT] > 0).reshape((2,) * depth)
        return next((level for level in range(depth) if not has_rows.all(axis=level).any()), None)


@jit.kernel
def fold_scores(
    left: Floats, total: Floats, level: Level, params: TreeParams
) -> tuple[float, float]:
    """The score of the leaves `left` and `total - left`, and the squared norm of their values."""
    score = squared_norm = 0.0
    for fold in range(len(level.fold_l2)):
        body, tail = level.folds[fold, 0], level.folds[fold, 1]
        for side in range(2):
            # A side's sums are whole * total + sign * left: first left, then total - left.
            whole, sign = float(side), 1.0 - 2.0 * side
            denominator = whole * total[body] + sign * left[body] + level.fold_l2[fold]
            if denominator <= EMPTY_SHARE * total[body]:
                continue
            tail_hessians = whole * total[tail] + sign * left[tail]
            for output in range(1, 1 + params.n_outputs):
                body_gradients = whole * total[body + output] + sign * left[body + output]
                value = leaf_weight(body_gradients, denominator, params)
                if body == tail:
                    score += leaf_score(body_gradients, denominator, params)
                else:
                    tail_gradients = whole * total[tail + output] + sign * left[tail + output]
                    score -= value * tail_gradients
                squared_norm += value**2 * tail_hessians
    return score, squared_norm


@jit.inlined
def takes_split(left: Floats, total: Floats, params: TreeParams) -> bool:
    """Whether a leaf takes its level's split. One that it would leave too small stays whole."""
    is_large = total[COUNT] >= params.min_samples_split
    return is_large and is_allowed(left[COUNT], left[HESSIAN], total, params)


@jit.kernel
def add_leaf_scores(
    histogram: Floats,
    total: Floats,
    one_hot: bool,
    missing_left: bool,
    level: Level,
    params: TreeParams,
    left: Floats,
    scores: Floats,
) -> None:
    """Add one leaf's part to the score and squared norm of every cut of one feature."""
    is_plain = params.has_plain_score and level.folds[0, 0] == level.folds[0, 1]
    score, squared_norm = unsplit = fold_scores(total, total, level, params)
    for bin_ in range(len(histogram) - 1):
        if bin_ == 0 or one_hot:
            clear_sums(left)
            if missing_left and histogram[-1, COUNT]:
                copy_into(left, histogram[-1])
        if histogram[bin_, COUNT]:
            add_sums(left, histogram[bin_])
        if histogram[bin_, COUNT] or bin_ == 0 or one_hot:
            denominator = left[HESSIAN] + params.l2
            right_denominator = total[HESSIAN] - left[HESSIAN] + params.l2
            is_one_sided = left[COUNT] == 0 or left[COUNT] == total[COUNT]
            if is_one_sided or not takes_split(left, total, params):
                score, squared_norm = unsplit
            elif is_plain and min(denominator, right_denominator) > 0:
                right_gradients = total[GRADIENT] - left[GRADIENT]
                score = plain_score(left[GRADIENT], denominator, right_gradients, right_denominator)
            else:
                score, squared_norm = fold_scores(left, total, level, params)
        scores[bin_, 0] += score
        scores[bin_, 1] += squared_norm


@jit.kernel
def score_block(
    tree: TreeBuffers,
    binned: BinnedMatrix,
    pool: HistogramPool,
    level: Level,
    params: TreeParams,
    buffers: SplitBuffers,
    thread: int,
) -> None:
    """The best cut of each of one thread's features, and the level's score with it."""
    scores, left = buffers.candidate_sums[thread], buffers.candidate_sums[thread, -1]
    for feature in features_of(buffers, thread):
        info, split = binned.features[feature], buffers.splits[feature]
        buffers.scores[feature] = -math.inf
        if not buffers.is_tried[feature]:
            continue
        offset, n_bins, one_hot = info["offset"], info["n_bins"], info["is_categorical"]
        for variant in range(2 if info["has_missing"] else 1):
            missing_left = variant == 1
            for bin_ in range(n_bins):
                scores[bin_, 0] = scores[bin_, 1] = 0.0
            for leaf in level.leaves:
                histogram = pool.histograms[tree.nodes[leaf]["slot"], offset : offset + n_bins + 1]
                total = tree.sums[leaf]
                add_leaf_scores(
                    histogram, total, one_hot, missing_left, level, params, left, scores
                )
            # The last cut sends every value left, which parts the rows only if missing go right.
            last_cut_parts = one_hot or (info["has_missing"] and not missing_left)
            for bin_ in range(n_bins if last_cut_parts else n_bins - 1):
                score = scores[bin_, 0]
                if params.cosine:
                    score = cosine(score, scores[bin_, 1])
                if score > buffers.scores[feature]:
                    buffers.scores[feature], split["feature"], split["extra_l2"] = (
                        score,
                        feature,
                        0.0,
                    )
                    split["bin"], split["missing_left"] = bin_, missing_left
                    split["threshold"] = binned.edges[info["first_edge"] + bin_]


@jit.parallel_entry
def score_level(
    tree: TreeBuffers,
    binned: BinnedMatrix,
    pool: HistogramPool,
    level: Level,
    params: TreeParams,
    buffers: SplitBuffers,
) -> None:
    """Find each tried feature's best split for a level."""
    for thread in prange(params.n_threads):
        score_block(tree, binned, pool, level, params, buffers, signed(thread))


@jit.entry
def unsplit_score(tree: TreeBuffers, level: Level, params: TreeParams) -> float:
    """The score of a level whose leaves all stay whole."""
    score = squared_norm = 0.0
    for leaf in level.leaves:
        score_part, norm_part = fold_scores(tree.sums[leaf], tree.sums[leaf], level, params)
        score += score_part
        squared_norm += norm_part
    return cosine(score, squared_norm) if params.cosine else score


@jit.parallel_entry
def grow_level(
    tree: TreeBuffers,
    leaves: Integers,
    chosen: Record,
    is_last: bool,
    binned: BinnedMatrix,
    params: TreeParams,
    pool: HistogramPool,
) -> None:
    """Add a level with a team of threads."""
    run_team(
        tree.team,
        bind(split_level, (tree, leaves, chosen, is_last, binned, params, pool)),
        bind(growing.assist, (tree, binned, params, None, pool, None)),
    )


@jit.kernel
def split_level(
    tree: TreeBuffers,
    leaves: Integers,
    chosen: Record,
    is_last: bool,
    binned: BinnedMatrix,
    params: TreeParams,
    pool: HistogramPool,
    thread: int,
) -> None:
    """Apply one split to every leaf that takes it. A tree without nodes gets its root."""
    info, n_nodes = binned.features[chosen["feature"]], tree.n_nodes[0]
    if n_nodes == 0:
        growing.build_root(tree, binned, pool)
        n_nodes, leaves = 1, leaves[:0]
    for leaf in leaves:
        tree.splits[leaf] = chosen
        split, left, total = tree.splits[leaf], tree.left_sums[leaf], tree.sums[leaf]
        if info["is_categorical"]:
            tree.left_bins[leaf, 0], split["bin"] = chosen["bin"], 1
        mark_left_bins(tree, leaf, info)
        histogram = pool.histograms[tree.nodes[leaf]["slot"], info["offset"] :]
        clear_sums(left)
        for bin_ in range(info["n_bins"] + 1):
            if tree.goes_left[bin_] and histogram[bin_, COUNT]:
                add_sums(left, histogram[bin_])
        if left[COUNT] == total[COUNT]:
            copy_into(left, total)  # so that the empty side is exactly zero
        if takes_split(left, total, params):
            split["gain"] = split_score(left, total, params.l2, params) - node_score(total, params)
            growing.split_node(tree, leaf, n_nodes, binned)
            n_nodes += 2
            if not is_last:
                growing.build_children(tree, leaf, binned, pool)
    tree.n_nodes[0] = n_nodes
