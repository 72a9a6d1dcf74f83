"""The gradient boosting loop: Friedman (2001), algorithm 1, with the parts that later papers vary.

A round has two halves. `propose` fits trees to the derivatives at the current scores, and
`accept` adds trees to the model. They need not be the same trees: going on from a saved model
accepts the saved ones, and the cross-check accepts a library's where two splits tie.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reference_impl import dart
from reference_impl.arrays import Flags, Floats, Matrix
from reference_impl.derivatives import Derivatives, weighted_derivatives
from reference_impl.growers import Grower, Grown, SymmetricGrower, rules_of
from reference_impl.kernels.layout import NONE
from reference_impl.leaves import Leaves, needs_rows
from reference_impl.losses import Loss
from reference_impl.model import Ensemble, Tree
from reference_impl.ordered import Folds
from reference_impl.sampling import Bag, Sampler, stream_for
from reference_impl.scores import Placement, Scores
from reference_impl.settings import Settings
from reference_impl.training_set import Labels, features_of


@dataclass(frozen=True, kw_only=True)
class Round:
    """What the trees of one round are given."""

    dropout: dart.Dropout
    scores: Floats  # without the rounds that are dropped
    loss: Loss
    labels: Labels  # with the factors of one-side sampling in the weights
    bag: Bag
    lines: Floats  # by tree, as `Derivatives` lays them out
    draws: list[tuple[Flags, int]]  # by tree: its features, and the seed of its nodes' draws


def first_scores(settings: Settings, labels: Labels) -> Floats:
    """The given start, or the constant that minimises the loss."""
    if settings.given.start_score is not None:
        return np.full(settings.loss.n_outputs, settings.given.start_score, dtype=np.float64)
    convention, class_weight = settings.convention, settings.given.scale_pos_weight
    if convention.start_uses_class_weight:
        labels = labels.scaled(settings.rounded(class_weight))
    if class_weight != 1 and convention.class_weighted_start == "newton_step":
        at_zero = np.zeros((len(labels.y), settings.loss.n_outputs), convention.score_dtype)
        gradients, hessians = weighted_derivatives(settings.loss, labels, at_zero)
        return -gradients.sum(axis=0, dtype=np.float64) / hessians.sum(axis=0, dtype=np.float64)
    return settings.loss.base_score(labels.y, labels.weights)


class Booster:
    """The state of one fit. With `earlier`, it goes on from that model."""

    is_finished = False

    def __init__(
        self,
        settings: Settings,
        X: Matrix,
        labels: Labels,
        categorical: Sequence[int],
        earlier: Ensemble | None = None,
    ) -> None:
        given, convention, n_rows = settings.given, settings.convention, X.shape[0]
        self.settings, labels = settings, labels.rounded(convention.label_dtype)
        self.features = features_of(X, labels, categorical, settings, earlier)
        self.start = first_scores(settings, labels) if earlier is None else earlier.base_score
        self.labels = labels.scaled(settings.rounded(given.scale_pos_weight))
        # What DART shrinks along with the first round is kept in that round's leaves.
        moves = given.booster == "dart" and convention.dropout_shrinks_start and earlier is None
        self.start_in_leaves = self.start if moves else None
        self.scores = Scores(
            self.features.seen, self.start, convention.score_dtype, settings.n_threads
        )
        self.derivatives = Derivatives(settings, self.labels)
        self.stream = stream_for(convention, settings.seed)
        self.sampler = Sampler(settings, self.stream, n_rows, labels.weights)
        self.folds = None
        if given.ordered_boosting:
            self.folds = Folds(settings, self.labels, self.features.order, self.start)
        self.grower = self._new_grower(n_rows)
        self.row_orders = np.empty((len(settings.outputs_by_tree), n_rows), np.uint32)
        self.placements: dict[Tree, list[Placement]] = {}
        self.rounds: list[tuple[Tree, ...]] = []
        self.weights: list[float] = []  # by round, as DART sees them
        self.oob_improvement: list[float] = []
        if earlier is not None:
            self._replay(earlier)

    def propose(self) -> tuple[Tree, ...]:
        """Fit the next round's trees, and leave the model as it is."""
        self.placements = {}
        return tuple(map(self._fit_tree, range(len(self.settings.outputs_by_tree))))

    def accept(self, trees: Sequence[Tree]) -> None:
        """Add a round to the model."""
        current, features = self._round, self.features
        oob_before = self._oob_loss(current)
        self._shrink(current.dropout)
        if self.start_in_leaves is not None and not self.rounds:
            self.start, self.scores.by_output[:] = np.zeros(len(self.start)), 0
        if all(tree in self.placements for tree in trees):
            for tree in trees:
                self.scores.add_placed(tree, self.placements[tree])
        else:
            self.scores.by_output = self.scores.added(trees)
        if (kept := self.settings.convention.kept_score_dtype) == "float32":
            self.scores.by_output[:] = self.scores.by_output.astype(kept, copy=False)
        if self.folds:
            self.folds.advance(trees, [self.scores.leaf_of_rows(tree) for tree in trees])
        if features.novelty.is_new.any():
            features.novelty.note(at for tree in trees for at in tree.feature[~tree.is_leaf])
        if self.settings.given.oob_score:
            self.oob_improvement.append(oob_before - self._oob_loss(current))
        self.rounds.append(tuple(trees))
        self.weights.append(current.dropout.new_weight)
        del self._round

    def ensemble(self) -> Ensemble:
        """The model so far."""
        return Ensemble(
            view=self.features.view,
            base_score=self.start,
            trees=tuple(tree for trees in self.rounds for tree in trees),
            trees_per_round=len(self.settings.outputs_by_tree),
            link=self.settings.loss.link,
            score_dtype=self.settings.convention.score_dtype,
        )

    @cached_property
    def _round(self) -> Round:
        """The next round's inputs. Working them out takes its draws, so that happens once."""
        settings, number, labels = self.settings, len(self.rounds), self.labels
        dropout = dart.drop(settings, self.stream, self.weights)
        scores = self.scores.by_output
        if dropout.rounds:
            scores = self.scores.added(self._dropped(dropout, -1.0))
        bag, loss = self.sampler.bag(number), settings.loss
        if loss.changes_by_round:
            seen = labels[bag.inside]
            loss = loss.for_round(seen.y, scores.T[bag.inside], seen.weights)
        lines = self.derivatives.at(loss, scores)
        if self.sampler.samples_by_gradient(number):
            factors = self.sampler.one_side_factors(lines)
            lines *= factors[:, None]
            bag, labels = Bag.of(factors > 0), Labels(labels.y, labels.all_weights * factors)
        draws = [
            (self.sampler.features(self.features.usable), self.stream.tree_seed()) for _ in lines
        ]
        return Round(
            dropout=dropout,
            scores=scores,
            loss=loss,
            labels=labels,
            bag=bag,
            lines=lines,
            draws=draws,
        )

    def _fit_tree(self, position: int) -> Tree:
        settings, current = self.settings, self._round
        outputs, lines = settings.outputs_by_tree[position], current.lines[position]
        n_inside, rows = len(current.bag.inside), self.row_orders[position]
        inside, outside = rows[:n_inside], rows[n_inside:]
        inside[:], outside[:] = current.bag.inside, current.bag.outside

        lines = self.folds.widened(lines, outputs) if self.folds else lines
        grown = self.grower.grow(lines, inside, *current.draws[position])
        if settings.given.prune:
            grown = grown.pruned(settings.rounded(settings.given.min_split_gain))
        placements = [Placement(inside, grown.spans())]
        if len(outside):
            placements.append(Placement(outside, self.grower.route(grown, outside)))
        fitted = placements if settings.convention.leaves_use_all_rows else placements[:1]
        values = self._shrunk(self._leaf_values(grown, outputs, fitted), outputs)
        tree = grown.tree(values, outputs.start, settings.convention, current.dropout.new_weight)
        self.placements[tree] = placements
        return tree

    def _leaf_values(self, grown: Grown, outputs: slice, fitted: list[Placement]) -> Floats:
        if grown.n_nodes == 1 and self.settings.convention.unsplit_tree == "zero":
            return np.zeros((1, self.settings.width))
        if len(fitted) == 1 and not needs_rows(self.settings):
            return self.grower.newton_values(grown)
        rows, parents = np.concatenate([each.rows for each in fitted]), grown.nodes["parent"]
        extra_l2 = np.where(parents == NONE, 0.0, grown.sapling.splits["extra_l2"][parents])
        return Leaves(
            settings=self.settings,
            loss=self._round.loss,
            labels=self._round.labels[rows],
            raw=self._round.scores.T[rows],
            outputs=outputs,
            leaf_of=np.concatenate([grown.leaf_of_rows(each.spans) for each in fitted]),
            l2=self.grower.rules.l2 + extra_l2,
        ).values()

    def _shrunk(self, values: Floats, outputs: slice) -> Floats:
        convention = self.settings.convention
        values = values.astype(convention.score_dtype, copy=False) * self.settings.rate
        if self.start_in_leaves is not None and not self.rounds:
            values = values + self.start_in_leaves[outputs]
        return values.astype(convention.leaf_dtype, copy=False).astype(np.float64, copy=False)

    def _dropped(self, dropout: dart.Dropout, factor: float) -> list[Tree]:
        trees = (tree for number in dropout.rounds for tree in self.rounds[number])
        return [replace(tree, weight=tree.weight * factor) for tree in trees]

    def _shrink(self, dropout: dart.Dropout) -> None:
        if dropout.rounds:
            self.scores.by_output = self.scores.added(self._dropped(dropout, dropout.shrinkage - 1))
        for number in dropout.rounds:
            self.weights[number] *= dropout.shrinkage
            self.rounds[number] = _weighted(self.rounds[number], self.weights[number])

    def _oob_loss(self, current: Round) -> float:
        """The mean loss of the rows outside the bag: Ridgeway (2007) estimates progress from it."""
        rows = current.bag.outside
        if not (self.settings.given.oob_score and self.labels[rows].all_weights.any()):
            return np.nan
        own = self.labels[rows]
        losses = current.loss.value(own.y, self.scores.by_output.T[rows])
        return float(np.average(losses, weights=own.weights))

    def _replay(self, earlier: Ensemble) -> None:
        """Accept an earlier model's rounds, so that draws and scores go on as they were."""
        rounds = [earlier.round(number) for number in range(earlier.n_rounds)]
        for trees in rounds:
            self.accept(_weighted(trees, self._round.dropout.new_weight))
        if (weights := [trees[0].weight for trees in rounds]) != self.weights:
            # Other dropout than this fit's made them, and it is their own weights that hold.
            self.rounds, self.weights = rounds, weights
            self.scores.by_output[:] = self.start[:, None]
            self.scores.by_output = self.scores.added(earlier.trees)

    def _new_grower(self, n_rows: int) -> Grower:
        settings, features = self.settings, self.features
        rules = rules_of(settings, n_rows, self.labels.mean_weight)
        if settings.given.grow_policy != "symmetric":
            return Grower(features.bins, rules)
        fold_l2 = [fold.l2 for fold in self.folds.folds] if self.folds else []
        drops = settings.convention.drops_redundant_level
        return SymmetricGrower(features.bins, rules, features.novelty, drops, fold_l2)


def _weighted(trees: Sequence[Tree], weight: float) -> tuple[Tree, ...]:
    return tuple(replace(tree, weight=weight) for tree in trees)
