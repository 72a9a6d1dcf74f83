"""scikit-learn's two ways to draw a node's features. Rows are drawn as the reference draws them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from boostbench.crosscheck.audit.draws.streams import Draws
from boostbench.crosscheck.audit.inputs import TreeInputs, rows_by_node
from boostbench.crosscheck.audit.rules import AuditParams
from reference_impl.arrays import Floats, Integers
from reference_impl.model import Tree


class MaskDraws(Draws):
    """One generator serves all nodes. The mask has the categorical features first."""

    def __init__(self, rules: AuditParams) -> None:
        super().__init__(rules)
        self.generator = np.random.default_rng(self.sampling.seed)

    def with_features(self, problem: TreeInputs, tree: Tree, index: int) -> TreeInputs:
        features = np.argsort(~problem.table.is_categorical, kind="stable")
        n_drawn = math.ceil(self.rules.given.colsample_bynode * len(features))
        by_node = {}
        for node in self.sampling.searched[index]:
            mask = np.arange(len(features)) < n_drawn
            self.generator.shuffle(mask)
            by_node[node] = features[mask]
        return replace(problem, features_by_node=by_node)


class XorshiftDraws(Draws):
    """Each tree has a generator, and one list of features that all its nodes go on shuffling."""

    def with_features(self, problem: TreeInputs, tree: Tree, index: int) -> TreeInputs:
        words, X = _xorshift(self.stream.tree_seed()), problem.table.X
        reaching = rows_by_node(tree, X, problem.rows)
        features, by_node = list(range(X.shape[1])), {}
        constants: dict[int, list[int]] = {}
        for node in self.sampling.searched[index]:
            known = constants.get(node, [])
            by_node[node], found = self._draw(features, known, X[reaching[node]], words)
            if self.rules.given.grow_policy == "depthwise":  # only then do children inherit them
                constants[tree.left[node]] = constants[tree.right[node]] = known + found
        return replace(problem, features_by_node=by_node)

    def _draw(
        self, features: list[int], known: list[int], X: Floats, words: Iterator[int]
    ) -> tuple[Integers, list[int]]:
        """A node's features, and the constant ones that it found beyond those `known`.

        `features` opens with the known ones. Those found join them, and the others that are drawn
        move to the end. A constant feature counts as drawn, unless all so far were constant.
        """

        def swap(one: int, other: int) -> None:
            features[one], features[other] = features[other], features[one]

        n_wanted = round(self.rules.given.colsample_bynode * len(features))
        end, n_known_drawn, n_found = len(features), 0, 0
        while end > len(known) + n_found and (
            n_known_drawn + n_found + len(features) - end < n_wanted or end == len(features)
        ):
            place = n_known_drawn + next(words) % (end - n_found - n_known_drawn)
            if place < len(known):
                swap(place, n_known_drawn)
                n_known_drawn += 1
            elif self._is_constant(X[:, features[place + n_found]]):
                swap(place + n_found, len(known) + n_found)
                n_found += 1
            else:
                end -= 1
                swap(place + n_found, end)
        features[: len(known)] = known
        return np.array(features[end:], np.intp), features[len(known) : len(known) + n_found]

    def _is_constant(self, values: Floats) -> bool:
        tolerance = values.dtype.type(self.rules.convention.value_tolerance)
        return bool(np.isnan(values).all() or values.max() <= values.min() + tolerance)


def _xorshift(word: int) -> Iterator[int]:
    """Marsaglia's (2003) generator of 32 bits, less the highest."""
    word = word or 1
    while True:
        word ^= word << 13 & 0xFFFFFFFF
        word ^= word >> 17
        word ^= word << 5 & 0xFFFFFFFF
        yield word & 0x7FFFFFFF
