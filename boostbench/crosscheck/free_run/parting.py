"""Where two trees part: the first node at which they treat the training rows differently."""

from collections import deque

import numpy as np

from reference_impl.arrays import Floats
from reference_impl.model import Tree


def parting_nodes(one: Tree, other: Tree, X: Floats, epsilon: float) -> tuple[int, int] | None:
    """The highest pair of nodes that differ, or None for identical trees.

    Identical trees split on the same features, part the rows alike, though maybe with left and
    right exchanged, and have the same leaves, within epsilon of the largest.
    """
    tolerance = epsilon * np.abs(one.value[one.is_leaf]).max()
    pending, leaves = deque([(0, 0, np.arange(len(X)))]), []
    while pending:
        node, twin, rows = pending.popleft()
        if one.feature[node] != other.feature[twin]:
            return node, twin
        if one.feature[node] < 0:
            leaves.append((node, twin))
            continue
        values = X[rows, one.feature[node]]
        left, twin_left = one.goes_left(node, values), other.goes_left(twin, values)
        twins = [int(other.left[twin]), int(other.right[twin])]
        if (left != twin_left).any():
            if (left == twin_left).any():
                return node, twin
            twins.reverse()
        pending.append((int(one.left[node]), twins[0], rows[left]))
        pending.append((int(one.right[node]), twins[1], rows[~left]))
    for node, twin in leaves:
        if not np.abs(one.value[node] - other.value[twin]).max() <= tolerance:
            return node, twin
    return None if abs(one.weight - other.weight) <= epsilon * max(one.weight, 1) else (0, 0)
