"""A tree is a set of parallel arrays with one entry a node. Node 0 is the root.

At a numeric split a row goes left when its value is at most the threshold. At a categorical
split it goes left when its category is listed. A missing value follows `missing_left` at both.
"""

from dataclasses import dataclass, field

import numpy as np

from reference_impl.arrays import Flags, Floats, Integers

LEAF = -1


@dataclass(frozen=True, kw_only=True, eq=False)
class Tree:
    """One fitted tree. It adds `weight * value[leaf]` to the outputs from `output` on."""

    feature: Integers  # LEAF at a leaf
    threshold: Floats  # infinite where a split parts missing values from all others
    missing_left: Flags
    left: Integers  # a child comes after its parent; LEAF at a leaf
    right: Integers
    value: Floats  # (n_nodes, width), shrunk by the learning rate; read at leaves only
    gain: Floats
    cover: Floats  # the sum of the hessians, or of the weights, that the splits were scored on
    categories: dict[int, Floats] = field(default_factory=dict)  # node: sorted codes going left
    output: int = 0
    weight: float = 1.0  # set by DART and AdaBoost

    @property
    def is_leaf(self) -> Flags:
        """Which nodes are leaves."""
        return self.feature == LEAF

    @property
    def n_leaves(self) -> int:
        """The number of leaves, those that no training row reached included."""
        return int(np.count_nonzero(self.is_leaf))

    @property
    def depth(self) -> int:
        """The number of splits on the longest path."""
        depth, level = 0, np.zeros(1, dtype=np.intp)
        while (level := level[self.feature[level] != LEAF]).size:
            depth, level = depth + 1, np.concatenate([self.left[level], self.right[level]])
        return depth

    @property
    def outputs(self) -> slice:
        """The columns of the raw scores that this tree adds to."""
        return slice(self.output, self.output + self.value.shape[1])

    def goes_left(self, node: int, values: Floats) -> Flags:
        """The split of `node`, applied to values of its feature."""
        if node in self.categories:
            left = np.isin(values, self.categories[node])
        else:
            left = values <= np.float64(self.threshold[node])
        return np.where(np.isnan(values), self.missing_left[node], left)
