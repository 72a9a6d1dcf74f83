"""DART: Rashmi & Gilad-Bachrach (2015).

A round is fitted with some earlier rounds dropped. It then repeats their work, so it and they are
scaled down to do that work once between them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference_impl.arrays import Floats
from reference_impl.binning import TrainingSet
from reference_impl.boosting import Booster, RoundInputs, round_weights, with_weight
from reference_impl.model import Ensemble, Tree
from reference_impl.parameters import Settings


class DartBooster(Booster):
    """Gradient boosting with dropout."""

    def __init__(self, settings: Settings, data: TrainingSet) -> None:
        self.weights: list[float] = []  # by round
        self.dropped: list[int] = []  # the rounds that the next one is fitted without
        self.shrinkage = 1.0  # of those rounds, once the next one is added
        self.is_resumed = data.earlier is not None
        super().__init__(settings, data)

    def choose_dropped(self) -> list[int]:
        """The rounds to drop."""
        params, stream = self.settings.params, self.sampler.stream
        if stream.drop_uniform() < params.skip_drop or not self.weights:
            return []
        dropped = []
        for number, chance in enumerate(self._drop_chances().tolist()):
            if stream.drop_uniform() < chance:
                dropped.append(number)
                if len(dropped) == params.max_drop:
                    break
        return dropped

    def _drop_chances(self) -> Floats:
        settings, n_rounds = self.settings, len(self.weights)
        rate, max_drop = settings.params.drop_rate, settings.params.max_drop or np.inf
        if settings.convention.dropout == "uniform":
            return np.full(n_rounds, min(rate, max_drop / n_rounds))
        weights = np.array(self.weights) * settings.learning_rate
        return min(rate, max_drop / weights.mean() / weights.sum()) * weights / weights.mean()

    def _start_round(self, scores: Floats) -> RoundInputs:
        self.dropped = self.choose_dropped()
        if not self.dropped:
            return super()._start_round(scores)
        new_share = 1.0
        if self.settings.convention.dropout_share == "rate":
            new_share = self.settings.learning_rate
        all_shares = len(self.dropped) + new_share
        self.shrinkage = len(self.dropped) / all_shares
        inputs = super()._start_round(self._scores_plus_dropped(-1.0))
        return replace(inputs, tree_weight=1 / all_shares)

    def _shrink(self, values: Floats, outputs: slice) -> Floats:
        values = super()._shrink(values, outputs)
        return values + self.base_score[outputs] if self._takes_base_score else values

    def _update_scores(self, trees: Sequence[Tree]) -> None:
        if self.dropped:
            self.scores.by_output = self._scores_plus_dropped(self.shrinkage - 1)
        for number in self.dropped:
            self.weights[number] *= self.shrinkage
            self.rounds[number] = with_weight(self.rounds[number], self.weights[number])
        if self._takes_base_score:
            self.base_score = np.zeros(len(self.base_score))
            self.scores.start_from(self.base_score)
        super()._update_scores(trees)
        self.weights.append(self._inputs.tree_weight)

    def _resume(self, earlier: Ensemble) -> None:
        super()._resume(earlier)
        self.weights = round_weights(self.rounds)

    @property
    def _takes_base_score(self) -> bool:
        """Whether this round's leaves hold the base score, so that it shrinks along with them."""
        is_first = not (self.rounds or self.is_resumed)
        return is_first and self.settings.convention.dropout_shrinks_start

    def _scores_plus_dropped(self, factor: float) -> Floats:
        trees = (tree for number in self.dropped for tree in self.rounds[number])
        return self.scores.plus([replace(tree, weight=tree.weight * factor) for tree in trees])
