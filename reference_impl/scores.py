"""The training rows' raw scores, kept up to date as trees are added."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reference_impl.arrays import Floats, Integers, Matrix
from reference_impl.kernels.scores import add_leaf_values
from reference_impl.model import Tree
from reference_impl.prediction import Predictor


@dataclass(frozen=True)
class Placement:
    """Where a tree put some rows: node i has `rows[spans[i, 0]:spans[i, 1]]`, ascending."""

    rows: Integers
    spans: Integers


class Scores:
    """Raw scores of shape (n_outputs, n_rows)."""

    def __init__(self, X: Matrix, start: Floats, dtype: str, n_threads: int) -> None:
        self.X, self.n_threads = X, n_threads
        self.by_output = np.repeat(start.astype(dtype)[:, None], X.shape[0], axis=1)

    def add_placed(self, tree: Tree, placements: Sequence[Placement]) -> None:
        """Add a tree whose rows are known already, without walking them down it again."""
        values = (tree.weight * tree.value).astype(self.by_output.dtype)
        for lane, scores in enumerate(self.by_output[tree.outputs]):
            for each in placements:
                add_leaf_values(scores, each.rows, each.spans, tree.left, values[:, lane].copy())

    def added(self, trees: Sequence[Tree]) -> Floats:
        """The scores as they would be with any trees added."""
        by_row = np.array(self.by_output.T, order="C")
        Predictor(trees).add_scores(self.X, by_row, self.n_threads)
        return np.ascontiguousarray(by_row.T)

    def leaf_of_rows(self, tree: Tree) -> Integers:
        """The leaf that each row ends in."""
        numbers = np.arange(len(tree.feature), dtype=np.float64)[:, None]
        leaves = np.zeros((self.X.shape[0], 1))
        numbered = replace(tree, value=numbers, output=0, weight=1.0)
        Predictor([numbered]).add_scores(self.X, leaves, self.n_threads)
        return leaves[:, 0].astype(np.intp)
