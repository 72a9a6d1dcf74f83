"""An ensemble is a fitted model as plain data: a first score, and what each round adds to it.

The reference's estimators build one, and every other library's model is imported into one, so
prediction, importances and the audit are written once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from scipy import sparse, special

from reference_impl.arrays import Floats, Matrix
from reference_impl.conventions.rules import Precision
from reference_impl.feature_view import FeatureView
from reference_impl.predictor import Predictor
from reference_impl.quantiles import weighted_row_medians
from reference_impl.tree import Tree

Link = Literal["identity", "log", "logit", "half_logit", "softmax"]
Importance = Literal["gain", "cover", "frequency"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Ensemble:
    """A boosted model. Raw scores have shape (n_rows, n_outputs)."""

    view: FeatureView
    start: Floats  # (n_outputs,)
    trees: tuple[Tree, ...] = ()  # round by round
    trees_per_round: int = 1
    # The linear booster's coefficients after each round, each (n_features + 1, n_outputs) with
    # the intercept last.
    coefficients: tuple[Floats, ...] = field(default=(), repr=False)
    link: Link = "identity"
    combine: Literal["sum", "weighted_median"] = "sum"
    score_dtype: Precision = "float64"

    @property
    def n_rounds(self) -> int:
        """The number of boosting rounds."""
        return len(self.coefficients) or len(self.trees) // self.trees_per_round

    def round(self, index: int) -> tuple[Tree, ...]:
        """The trees of one round."""
        return self.trees[index * self.trees_per_round : (index + 1) * self.trees_per_round]

    def first(self, n_rounds: int) -> "Ensemble":
        """The model cut after `n_rounds`. DART's trees keep their final weights."""
        return replace(
            self,
            trees=self.trees[: n_rounds * self.trees_per_round],
            coefficients=self.coefficients[:n_rounds],
        )

    def predict_raw(self, X: Matrix, n_threads: int = 1) -> Floats:
        """Raw scores: the model's output before the inverse link."""
        if self.combine == "weighted_median":
            return self._median_of(self._votes(X))
        scores = self._first_scores(X)
        if self.coefficients:
            scores += linear_scores(self.view.apply(X), self.coefficients[-1])
        elif self.trees:
            self._predictor.add_scores(self._quick_view.apply(X), scores, n_threads)
        return scores.astype(np.float64, copy=False)

    def staged_raw(self, X: Matrix) -> Iterator[Floats]:
        """Raw scores after each round."""
        if self.combine == "weighted_median":
            votes = self._votes(X)
            yield from (self._median_of(votes[:, :n]) for n in range(1, self.n_rounds + 1))
            return
        scores, seen = self._first_scores(X), self.view.apply(X)
        for index in range(self.n_rounds):
            if self.coefficients:
                yield scores + linear_scores(seen, self.coefficients[index])
            else:
                Predictor(self.round(index)).add_scores(seen, scores)
                yield scores.astype(np.float64)

    def predict(self, X: Matrix, n_threads: int = 1) -> Floats:
        """Means, or probabilities: of the positive class alone where there is one output."""
        return inverse_link(self.link, self.predict_raw(X, n_threads))

    def importances(self, kind: Importance = "gain") -> Floats:
        """For each feature, its splits' total gain, total cover or number."""
        if kind not in get_args(Importance):
            raise ValueError(f"kind must be one of {get_args(Importance)}; got {kind!r}.")
        totals = np.zeros(self.view.n_features)
        sources = self.view.sources
        for tree in self.trees:
            splits = ~tree.is_leaf
            amounts = 1.0 if kind == "frequency" else getattr(tree, kind)[splits]
            np.add.at(totals, sources[tree.feature[splits]], amounts)
        return totals

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trees, self.view.known_levels)

    @property
    def _quick_view(self) -> FeatureView:
        """The view less the step that the predictor takes itself, which spares a copy of X."""
        return replace(self.view, known_levels={}) if self.view.known_levels else self.view

    def __getstate__(self) -> dict[str, object]:
        """Pickle the model without its packed copy."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def _first_scores(self, X: Matrix) -> Floats:
        return np.tile(self.start.astype(self.score_dtype), (X.shape[0], 1))

    def _votes(self, X: Matrix) -> Floats:
        """Each tree's own prediction, as a column."""
        votes = np.zeros((X.shape[0], len(self.trees)))
        apart = [replace(tree, output=index, weight=1.0) for index, tree in enumerate(self.trees)]
        Predictor(apart).add_scores(self.view.apply(X), votes)
        return votes

    def _median_of(self, votes: Floats) -> Floats:
        weights = np.array([tree.weight for tree in self.trees[: votes.shape[1]]])
        return weighted_row_medians(votes, weights)[:, None]


def linear_scores(X: Matrix, coefficients: Floats) -> Floats:
    """The linear booster's scores. A missing value adds nothing."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.data[np.isnan(X.data)] = 0
    else:
        X = np.where(np.isnan(X), 0, X)
    return X @ coefficients[:-1] + coefficients[-1]


def inverse_link(link: Link, raw: Floats) -> Floats:
    """Raw scores as means or probabilities."""
    match link:
        case "identity":
            return raw
        case "log":
            return np.exp(raw)
        case "logit":
            return special.expit(raw)
        case "half_logit":
            return special.expit(2 * raw)
        case "softmax":
            return special.softmax(raw, axis=1)
