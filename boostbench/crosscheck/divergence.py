"""The search for the first node at which two trees differ. The free run and `diff` share it.

Two trees number their nodes independently, so the search walks both from the root, in step. Two
splits agree if they send the same values the same way, though maybe with left and right exchanged.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from reference_impl.arrays import Floats
from reference_impl.model import Tree

_MOST_LEVELS_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """The largest differences that do not count."""

    leaf: float = 0.0
    weight: float = 0.0
    threshold: float = 0.0  # as a share of the threshold. Where rows are given, they decide
    # The features whose categories are all known, and their number. No other code can occur there.
    n_levels: Mapping[int, int] = field(default_factory=dict)


class NodePair(NamedTuple):
    """A node of one tree, and its counterpart in the other."""

    node: int
    peer: int
    difference: str  # empty where they agree
    is_mirrored: bool = False  # the peer's left child is the counterpart of the node's right

    @property
    def nodes(self) -> tuple[int, int]:
        return self.node, self.peer


def diverging_nodes(
    one: Tree, other: Tree, tolerance: Tolerance, X: Floats | None = None
) -> NodePair | None:
    """The highest pair of splits that differ, or else of leaves; None for trees that agree.

    With X, splits need only part its rows alike. Without, they must part every value alike.
    """
    first_leaves = None
    for pair in paired_nodes(one, other, tolerance, X):
        if pair.difference == "leaf value":
            first_leaves = first_leaves or pair
        elif pair.difference:
            return pair
    if first_leaves is None and not abs(one.weight - other.weight) <= tolerance.weight:
        return NodePair(0, 0, "tree weight")
    return first_leaves


def paired_nodes(
    one: Tree, other: Tree, tolerance: Tolerance, X: Floats | None = None
) -> Iterator[NodePair]:
    """The nodes that correspond, level by level. Below a pair that differs, none does."""
    pending = deque([(0, 0, np.arange(0 if X is None else len(X)))])
    while pending:
        node, peer, rows = pending.popleft()
        feature, peer_feature = one.feature[node], other.feature[peer]
        if feature != peer_feature:
            are_splits = min(feature, peer_feature) >= 0
            yield NodePair(node, peer, "feature" if are_splits else "split or leaf")
            continue
        if feature < 0:
            is_same = np.abs(one.value[node] - other.value[peer]).max() <= tolerance.leaf
            yield NodePair(node, peer, "" if is_same else "leaf value")
            continue
        values = (
            _telling_values(one, other, node, peer, tolerance) if X is None else X[rows, feature]
        )
        left = one.goes_left(node, values)
        differs = left != other.goes_left(peer, values)
        is_mirrored = bool(differs.any())
        if is_mirrored and not differs.all():
            kind = (
                "categories" if node in one.categories or peer in other.categories else "threshold"
            )
            is_missing = np.isnan(values)
            only_missing = (differs == is_missing).all() or (differs != is_missing).all()
            yield NodePair(node, peer, "missing values" if only_missing else kind)
            continue
        yield NodePair(node, peer, "", is_mirrored)
        sides = (rows, rows) if X is None else (rows[left], rows[~left])
        peers = children(other, peer)[:: -1 if is_mirrored else 1]
        pending.extend(zip(children(one, node), peers, sides, strict=True))


def _telling_values(one: Tree, other: Tree, node: int, peer: int, tolerance: Tolerance) -> Floats:
    """Values that two splits part alike only if they part all values alike."""
    n_levels = tolerance.n_levels.get(one.feature[node], 0)
    is_listed = n_levels and node in one.categories and peer in other.categories
    values = [np.nan, *(range(n_levels) if is_listed else [-np.inf])]
    splits = [(one, node), (other, peer)]
    thresholds = [float(tree.threshold[at]) for tree, at in splits if at not in tree.categories]
    for tree, at in splits:
        values += tree.categories[at].tolist() if at in tree.categories else []
    if thresholds:
        low, high = min(thresholds), max(thresholds)
        values += [low, np.nextafter(high, np.inf)]
        if high - low > tolerance.threshold * min(abs(low), abs(high)):
            values.append(high)
    return np.array(values)


def children(tree: Tree, node: int) -> tuple[int, ...]:
    """Left and right; none at a leaf."""
    return () if tree.feature[node] < 0 else (int(tree.left[node]), int(tree.right[node]))


def path_to(tree: Tree, node: int) -> list[int]:
    """The nodes from the root down to this one."""
    splits, parent = np.flatnonzero(~tree.is_leaf), np.zeros(len(tree.feature), np.intp)
    parent[tree.left[splits]] = parent[tree.right[splits]] = splits
    path = [node]
    while path[-1]:
        path.append(int(parent[path[-1]]))
    return path[::-1]


def raised(tree: Tree, base_score: Floats) -> Tree:
    """The tree with a base score added to its leaves, as LightGBM keeps its first round."""
    return replace(tree, value=tree.value + base_score[tree.outputs]) if base_score.any() else tree


def outline(tree: Tree, node: int, names: Sequence[str]) -> list[dict[str, Any]]:
    """A line for each node on the path and for each of their children, left before right."""
    path = path_to(tree, node)

    def lines(at: int, depth: int) -> Iterator[dict[str, Any]]:
        text = " ".join(node_words(tree, at, names))
        yield {"depth": depth, "text": text, "parts": at == node}
        for child in children(tree, at) if at in path else ():
            yield from lines(child, depth + 1)

    return list(lines(0, 0))


def node_words(
    tree: Tree,
    node: int,
    names: Sequence[str],
    labels: Mapping[int, Sequence[str]] | None = None,
    digits: int = 7,
) -> tuple[str, str]:
    """A split's feature and the test that sends a row left, or the word leaf and its value."""
    if tree.feature[node] < 0:
        return "leaf", ", ".join(f"{value:z.{digits}g}" for value in tree.value[node])
    feature, threshold = int(tree.feature[node]), tree.threshold[node]
    if node not in tree.categories:
        test = "is not missing" if np.isinf(threshold) else f"≤ {threshold:z.{digits}g}"
        return names[feature], test
    codes, known = tree.categories[node], (labels or {}).get(feature, ())
    shown = [
        known[int(code)] if 0 <= code < len(known) else f"{code:.0f}"
        for code in codes[:_MOST_LEVELS_SHOWN]
    ]
    return names[feature], "in {" + ", ".join(shown + ["…"] * (len(codes) > len(shown))) + "}"
