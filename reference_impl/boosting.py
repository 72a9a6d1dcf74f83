"""The gradient boosting loop: Friedman (2001), algorithm 1.

Every row's raw score begins at a constant, the base score, plus its offset if it has one. Each
round takes the loss's gradients and hessians at the current scores, grows a tree on them, and adds
that tree's shrunk leaf values.

A round has two halves: `propose` fits trees, and `accept` adds trees to the model. They need not
be the same trees: a warm start accepts the saved ones, and the cross-check accepts a library's
where two splits tie. `dart` and `ordered_boosting` each change a few steps of this loop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import prange

from reference_impl import jit
from reference_impl.arrays import NONE, Flags, Floats, Integers, Matrix, column_of
from reference_impl.binning import TrainingFeatures, TrainingSet, prepare_features
from reference_impl.constraints import Constraints
from reference_impl.conventions import round_to
from reference_impl.growing import Grower, NodeRows
from reference_impl.jit import count_at_most, signed
from reference_impl.leaf_values import leaf_values, shrink
from reference_impl.losses import Derivatives, Labels, Loss, newton_step_from_zero
from reference_impl.model import Ensemble, Tree
from reference_impl.parameters import Settings, TreeParams
from reference_impl.prediction import Predictor
from reference_impl.sampling import Bag, Sampler
from reference_impl.symmetric import SymmetricGrower

# The leaves' rows interleave, so all leaves visit one block of scores while it is in the cache.
BLOCK_ROWS = 32768


@dataclass(frozen=True)
class RoundInputs:
    """What the trees of one round are fitted to."""

    scores: Floats  # (n_outputs, n_rows)
    loss: Loss
    labels: Labels  # with the factors of GOSS in the weights
    bag: Bag
    derivatives: Floats  # (n_trees, n_rows, 1 + leaf_width)
    draws: list[tuple[Flags, int]]  # by tree: its features, and the seed of its nodes' draws
    tree_weight: float = 1.0


class Booster:
    """The state of one fit."""

    is_finished = False

    def __init__(self, settings: Settings, data: TrainingSet) -> None:
        self.settings = settings
        loss, earlier, n_rows = settings.loss, data.earlier, data.X.shape[0]
        labels = data.labels.rounded(settings.convention.label_dtype)
        self.features = prepare_features(replace(data, labels=labels), settings)
        self.base_score = earlier.base_score if earlier else base_score_of(settings, labels)
        self.labels = labels.scaled(settings.scale_pos_weight)
        self.loss = loss.on(self.labels)
        self.scores = TrainingScores(self.features.X, labels, self.base_score, settings)
        self.derivatives = Derivatives(loss, self.labels, settings.split_score, settings.n_threads)
        self.sampler = Sampler(settings, labels)
        n_columns = self.features.X.shape[1]
        self.constraints = Constraints.of(settings, data.X.shape[1], n_columns, data.categorical)
        self.grower = self._new_grower(TreeParams.of(settings, n_rows, self.labels))
        if self.grower.params.sends_missing_left_alone:
            check_missing_can_go_alone(self.features)
        self.row_orders = np.empty((len(loss.outputs_by_tree), n_rows), np.uint32)
        self.node_rows: dict[Tree, list[NodeRows]] = {}  # of the trees last proposed
        self.rounds: list[tuple[Tree, ...]] = []
        self.oob_improvement: list[float] = []
        if earlier:
            self._resume(earlier)

    def propose(self) -> tuple[Tree, ...]:
        """Fit the next round's trees, and leave the model as it is."""
        self.node_rows = {}
        return tuple(map(self._fit_tree, range(len(self.settings.loss.outputs_by_tree))))

    def accept(self, trees: Sequence[Tree]) -> None:
        """Add a round to the model."""
        oob_loss_before = self._oob_loss(self._inputs)
        self._update_scores(trees)
        if self.settings.params.oob_score:
            self.oob_improvement.append(oob_loss_before - self._oob_loss(self._inputs))
        if penalty := self.features.size_penalty:
            penalty.mark_used(column for tree in trees for column in tree.feature[~tree.is_leaf])
        self.rounds.append(tuple(trees))
        del self._inputs

    def ensemble(self) -> Ensemble:
        """The model so far."""
        return Ensemble(
            view=self.features.view,
            base_score=self.base_score,
            trees=tuple(tree for trees in self.rounds for tree in trees),
            trees_per_round=len(self.settings.loss.outputs_by_tree),
            link=self.settings.loss.link,
            score_dtype=self.settings.convention.score_dtype,
        )

    @cached_property
    def _inputs(self) -> RoundInputs:
        """The next round's inputs. Working them out draws random numbers, so it happens once."""
        return self._start_round(self.scores.by_output)

    def _start_round(self, scores: Floats) -> RoundInputs:
        """Sample the rows, take their gradients and hessians, and sample each tree's features."""
        sampler, loss, labels = self.sampler, self.loss, self.labels
        bag = sampler.bag(len(self.rounds))
        if loss.changes_by_round:
            in_bag = labels[bag.inside]
            loss = loss.for_round(in_bag.y, scores.T[bag.inside], in_bag.weights)
        derivatives = self.derivatives.at(loss, scores)
        if sampler.uses_goss(len(self.rounds)):
            factors = sampler.goss_factors(derivatives)
            derivatives *= factors[:, None]
            labels = replace(labels, weights=labels.all_weights * factors)
            bag = Bag.of(factors > 0)
        usable = self.features.usable
        draws = [(sampler.features(usable), sampler.stream.tree_seed()) for _ in derivatives]
        return RoundInputs(scores, loss, labels, bag, derivatives, draws)

    def _fit_tree(self, position: int) -> Tree:
        """Grow one of the round's trees, and set its leaf values."""
        settings, inputs = self.settings, self._inputs
        outputs = settings.loss.outputs_by_tree[position]
        in_bag, out_of_bag = inputs.bag.copy_to(self.row_orders[position])

        grown = self.grower.grow(self._tree_derivatives(position), in_bag, *inputs.draws[position])
        if settings.params.prune:
            grown = grown.pruned(settings.rounded(settings.params.min_split_gain))
        node_rows = [grown.node_rows()]
        if len(out_of_bag):
            node_rows.append(grown.route(out_of_bag))

        values = leaf_values(
            settings, grown, node_rows, inputs.loss, inputs.labels, inputs.scores, outputs
        )
        values = round_to(self._shrink(values, outputs), settings.convention.leaf_dtype)
        tree = grown.to_tree(values, outputs.start, inputs.tree_weight)
        self.node_rows[tree] = node_rows
        return tree

    def _tree_derivatives(self, position: int) -> Floats:
        return self._inputs.derivatives[position]

    def _shrink(self, values: Floats, outputs: slice) -> Floats:
        return shrink(values, self.settings)

    def _update_scores(self, trees: Sequence[Tree]) -> None:
        self.scores.add_round(trees, self.node_rows)

    def _new_grower(self, params: TreeParams) -> Grower:
        if self.settings.params.grow_policy == "symmetric":
            return SymmetricGrower(self.features, params)
        return Grower(self.features.binned, params, constraints=self.constraints)

    def _oob_loss(self, inputs: RoundInputs) -> float:
        """The mean loss of the rows outside the bag: Ridgeway (2007) estimates progress from it."""
        rows = inputs.bag.outside
        if not (self.settings.params.oob_score and self.labels[rows].all_weights.any()):
            return np.nan
        return inputs.loss.mean_value(self.labels[rows], self.scores.by_output.T[rows])

    def _resume(self, earlier: Ensemble) -> None:
        """Accept an earlier model's rounds, so that draws and scores go on as they were."""
        rounds = [earlier.round(number) for number in range(earlier.n_rounds)]
        for trees in rounds:
            self.accept(with_weight(trees, self._inputs.tree_weight))
        if round_weights(rounds) != round_weights(self.rounds):
            # Other dropout than this fit's made them, and it is their own weights that hold.
            self.rounds = rounds
            self.scores.start_from(self.base_score)
            self.scores.by_output = self.scores.plus(earlier.trees)


def check_missing_can_go_alone(features: TrainingFeatures) -> None:
    """Such a split has the threshold -inf, which would send that value left too."""
    for feature in np.flatnonzero(features.binned.features["has_missing"]).tolist():
        if np.isneginf(column_of(features.X, feature)).any():
            raise ValueError(
                f"Feature {feature} holds both -inf and missing values, which monotone_constraints "
                "cannot keep apart. Replace -inf by a number below all the others."
            )


def base_score_of(settings: Settings, labels: Labels) -> Floats:
    """`start_score` if it is given, or else the constant that minimises the loss."""
    params, convention, loss = settings.params, settings.convention, settings.loss
    if labels.offsets is not None and convention.offset_replaces_start:
        return np.zeros(loss.n_outputs)
    if params.start_score is not None:
        return np.full(loss.n_outputs, params.start_score, dtype=np.float64)
    if convention.start_uses_class_weight:
        labels = labels.scaled(settings.scale_pos_weight)
    if labels.offsets is not None:
        return loss.base_score_with(labels.y, labels.weights, labels.offsets)
    if params.scale_pos_weight != 1 and convention.class_weighted_start == "newton_step":
        return newton_step_from_zero(loss, labels)
    return loss.base_score(labels.y, labels.weights)


def with_weight(trees: Sequence[Tree], weight: float) -> tuple[Tree, ...]:
    """A round's trees, with this weight."""
    return tuple(replace(tree, weight=weight) for tree in trees)


def round_weights(rounds: Sequence[Sequence[Tree]]) -> list[float]:
    """The weight of each round, which all its trees share."""
    return [trees[0].weight for trees in rounds]


class TrainingScores:
    """The training rows' raw scores, (n_outputs, n_rows), in the convention's precision."""

    def __init__(self, X: Matrix, labels: Labels, base_score: Floats, settings: Settings) -> None:
        self.X, self.labels, self.settings = X, labels, settings
        self.start_from(base_score)

    def start_from(self, base_score: Floats) -> None:
        """Set the scores to those of no tree."""
        base_score = base_score.astype(self.settings.convention.score_dtype)
        by_output = np.repeat(base_score[:, None], self.X.shape[0], axis=1)
        self.by_output = np.ascontiguousarray(self.labels.with_offsets(by_output.T).T)

    def add_round(self, trees: Sequence[Tree], node_rows: dict[Tree, list[NodeRows]]) -> None:
        """Add trees. If it is known which rows their leaves hold, no row walks down them again."""
        if all(tree in node_rows for tree in trees):
            for tree in trees:
                values = (tree.weight * tree.value).astype(self.by_output.dtype)
                for column, scores in enumerate(self.by_output[tree.outputs]):
                    for rows, spans in node_rows[tree]:
                        add_leaf_values(scores, rows, spans, tree.left, values[:, column].copy())
        else:
            self.by_output = self.plus(trees)
        if self.settings.convention.kept_score_dtype == "float32":
            self.by_output[:] = self.by_output.astype(np.float32, copy=False)

    def plus(self, trees: Sequence[Tree]) -> Floats:
        """The scores as they would be with any trees added."""
        by_row = np.array(self.by_output.T, order="C")
        Predictor(trees).add_scores(self.X, by_row, self.settings.n_threads)
        return np.ascontiguousarray(by_row.T)


@jit.parallel_entry
def add_leaf_values(
    scores: Floats, rows: Integers, spans: Integers, left: Integers, values: Floats
) -> None:
    """For each leaf i, add `values[i]` to the scores of `rows[spans[i, 0]:spans[i, 1]]`."""
    for block in prange((len(scores) + BLOCK_ROWS - 1) // BLOCK_ROWS):
        add_to_block(scores, rows, spans, left, values, signed(block) * BLOCK_ROWS)


@jit.kernel
def add_to_block(
    scores: Floats, rows: Integers, spans: Integers, left: Integers, values: Floats, first_row: int
) -> None:
    """Add each leaf's value to those of its rows that lie in the block from `first_row` on."""
    for node in range(len(spans)):
        if left[node] == NONE:
            leaf_rows, value = rows[spans[node, 0] : spans[node, 1]], values[node]
            start = count_at_most(leaf_rows, first_row - 1)
            stop = count_at_most(leaf_rows, first_row + BLOCK_ROWS - 1)
            for row in leaf_rows[start:stop]:
                scores[row] += value
