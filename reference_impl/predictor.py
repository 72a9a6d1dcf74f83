"""A predictor is a set of trees packed for fast prediction."""

from collections.abc import Sequence

import numpy as np

from reference_impl.arrays import Floats, Matrix, column_of
from reference_impl.tree import Tree


class Predictor:
    """Trees, ready to be applied to rows."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self.trees = trees

    def add_scores(self, X: Matrix, scores: Floats, n_threads: int = 1) -> None:
        """Add every tree's output to `scores`, in order."""
        for tree in self.trees:
            rows = {0: np.arange(X.shape[0])}
            for node, feature in enumerate(tree.feature):
                here = rows.pop(node)
                if feature < 0:
                    scores[here, tree.outputs] += tree.weight * tree.value[node]
                    continue
                left = tree.goes_left(node, column_of(X, feature)[here])
                rows[tree.left[node]], rows[tree.right[node]] = here[left], here[~left]
