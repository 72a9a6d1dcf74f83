"""The replay of AdaBoost: a model's own earlier trees set the weights of the rows for its next.

SAMME and SAMME.R are from Zhu et al. (2009), and R2 from Drucker (1997).
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.draws.streams import stream_of
from boostbench.crosscheck.audit.growth import check_growth
from boostbench.crosscheck.audit.inputs import TreeInputs, leaf_of_rows
from boostbench.crosscheck.audit.result import BrokenRuleError, Checker, relative_errors
from boostbench.crosscheck.audit.rules import divide
from boostbench.crosscheck.audit.targets import Targets
from reference_impl.arrays import Floats, Integers
from reference_impl.model import Ensemble, Tree

LEAST_SHARE = float(np.finfo(np.float64).eps)  # of a row's weight, and of a class in a leaf


class AdaBoostReplay:
    """The rows' weights, round after round. `check` leaves them as they are."""

    def __init__(self, estimator: Any, table: Table, targets: Targets) -> None:
        self.rules, self.table, self.y = targets.rules, table, targets.y
        self.algorithm = estimator.algorithm if self.rules.n_classes else "R2"
        self.loss: str = "" if self.rules.n_classes else estimator.loss
        self.stream = stream_of(self.rules)
        self.counts = targets.weights > 0
        self.weights = self._normalised(targets.weights)
        self.n_rounds, self.has_ended = 0, False

    def as_grown(self, ensemble: Ensemble) -> Iterator[tuple[Tree, ...]]:
        """A finished model's rounds."""
        return map(ensemble.round, range(ensemble.n_rounds))

    def check(self, position: int, tree: Tree, checker: Checker) -> None:
        """Hold the coming round's tree against the rules."""
        if self.has_ended:
            raise BrokenRuleError(0, "no tree, as the one before made no error", "one")
        check_growth(self._problem, tree, checker)
        leaf_of, nodes = leaf_of_rows(tree, self.table.X), np.flatnonzero(tree.is_leaf)
        expected, scale = self._leaves(tree, leaf_of)
        checker.leaves(nodes, expected[nodes], tree.value[nodes], scale[nodes])

        error, n_classes = self._error(tree.value[leaf_of]), max(self.rules.n_classes, 2)
        weight, chance = 1.0, 1 - 1 / n_classes
        if self.algorithm == "SAMME.R":
            weight = self.rules.rate
        elif error > 0:
            weight = self.rules.rate * max(np.log((1 - error) / error * (n_classes - 1)), 0)
            if error > chance + checker.epsilon and self.n_rounds and tree.weight:
                found = f"one with error {error:.12g}"
                raise BrokenRuleError(0, "no tree that does worse than chance", found)
        if (
            relative_errors(np.array(weight), np.array(tree.weight), self.rules.rate)
            > checker.epsilon
        ):
            raise BrokenRuleError(0, f"the tree's weight {weight:.12g}", f"{tree.weight:.12g}")

    def accept(self, trees: Sequence[Tree]) -> None:
        """Add a round, and move on to the next."""
        (tree,), _ = trees, self._problem
        values = tree.value[leaf_of_rows(tree, self.table.X)]
        if self.algorithm == "SAMME.R":
            own_class = values[np.arange(len(values)), self.y.astype(np.intp)]
            exponents = -tree.weight * own_class
        else:
            exponents = tree.weight * (self._losses(values) - (self.algorithm == "R2"))
        self.n_rounds, self.has_ended = self.n_rounds + 1, self._error(values) == 0
        self.weights = self._normalised(self.weights * np.exp(exponents))
        del self._problem

    @cached_property
    def _problem(self) -> TreeInputs:
        """A CART tree is a least-squares tree: on one-hot classes, that is Gini's criterion."""
        self.stream.tree_seed()
        rows, weights = np.flatnonzero(self.counts), self.weights
        fitted = np.arange(self.rules.n_classes) == self.y[:, None]
        if self.algorithm == "R2":
            fitted = self.y[:, None]
        if self.algorithm == "R2" and self.rules.convention.regression_weights == "resample":
            cumulative = np.cumsum(weights)
            draws = self.stream.uniforms(len(weights))
            rows = np.searchsorted(cumulative / cumulative[-1], draws, side="right")
            weights = np.ones(len(weights))
        return TreeInputs(
            rules=self.rules,
            table=self.table,
            rows=rows,
            features=self.table.usable,
            gradients=-weights[:, None] * fitted,
            hessians=weights[:, None],
            weights=weights,
        )

    def _leaves(self, tree: Tree, leaf_of: Integers) -> tuple[Floats, Floats]:
        """Each node's value, and the scale of its errors."""
        problem, n_classes = self._problem, self.rules.n_classes

        def means(terms: Floats) -> Floats:
            sums = np.zeros((len(tree.feature), terms.shape[1] + 1))
            np.add.at(sums, leaf_of[problem.rows], np.c_[terms, problem.weights][problem.rows])
            return divide(sums[:, :-1], sums[:, -1:])

        shares, ones = means(-problem.gradients), np.ones((len(tree.feature), 1))
        if self.algorithm == "R2":
            return shares, means(np.abs(problem.gradients))
        if self.algorithm == "SAMME.R":
            logs = np.log(np.maximum(shares, LEAST_SHARE))
            return logs - logs.mean(axis=1, keepdims=True), ones
        # Of classes with equal weight, the tree may vote for any.
        favoured = shares + self.rules.epsilon * (tree.value == 1)
        return np.eye(n_classes)[favoured.argmax(axis=1)], ones

    def _losses(self, values: Floats) -> Floats:
        """Each row's loss, from 0 to 1."""
        if self.algorithm != "R2":
            return (values.argmax(axis=1) != self.y).astype(np.float64)
        errors = np.abs(values[:, 0] - self.y) * self.counts
        is_exact = errors.max() <= 4 * LEAST_SHARE * np.abs(self.y).max()  # a mean's own rounding
        shares = 0 * errors if is_exact else errors / errors.max()
        return {"linear": shares, "square": shares**2, "exponential": 1 - np.exp(-shares)}[
            self.loss
        ]

    def _error(self, values: Floats) -> float:
        return float(np.average(self._losses(values), weights=self.weights))

    def _normalised(self, weights: Floats) -> Floats:
        return np.maximum(weights / weights.sum(), LEAST_SHARE) * self.counts
