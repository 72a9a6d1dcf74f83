"""A grown tree has its splits, and knows its training rows, but has no values yet."""

from dataclasses import dataclass

import numpy as np

from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.conventions import Convention
from reference_impl.kernels.layout import COUNT, HESSIAN, NONE, Bins, Records, Sapling
from reference_impl.tree import LEAF, Tree


@dataclass(frozen=True)
class Grown:
    """A sapling's first `n_nodes` nodes. It is valid until its grower's next tree."""

    sapling: Sapling
    n_nodes: int
    bins: Bins

    @property
    def nodes(self) -> Records:
        """The nodes in use."""
        return self.sapling.nodes[: self.n_nodes]

    def spans(self) -> Integers:
        """Where each node's rows start and stop in `sapling.rows`."""
        return self.nodes.view(np.int64).reshape(self.n_nodes, -1)[:, :2].copy()

    def leaf_of_rows(self) -> Integers:
        """The leaf of each of `sapling.rows`."""
        nodes = self.nodes
        leaves = np.flatnonzero(nodes["left"] == NONE)
        leaves = leaves[np.argsort(nodes["start"][leaves])]
        return np.repeat(leaves, nodes["stop"][leaves] - nodes["start"][leaves])

    def pruned(self, least_gain: float) -> "Grown":
        """Without the splits that gain less and have none below them that is kept.

        Chen & Guestrin (2016) grow first, since a weak split may open the way to a strong one.
        """
        sapling, nodes = self.sapling, self.nodes
        left, is_kept = nodes["left"], np.ones(self.n_nodes, dtype=bool)
        for node in np.flatnonzero(left != NONE)[::-1]:
            children = slice(left[node], left[node] + 2)
            if (left[children] == NONE).all() and sapling.splits["gain"][node] < least_gain:
                is_kept[children], left[node] = False, NONE
                sapling.rows[nodes["start"][node] : nodes["stop"][node]].sort()
        number = np.append(np.cumsum(is_kept) - 1, NONE)
        nodes["left"], nodes["parent"] = number[left], number[nodes["parent"]]
        kept = np.flatnonzero(is_kept)
        for by_node in (sapling.nodes, sapling.splits, sapling.sums, sapling.members):
            by_node[: len(kept)] = by_node[kept]
        return Grown(sapling, len(kept), self.bins)

    def tree(self, value: Floats, output: int, convention: Convention, weight: float = 1.0) -> Tree:
        """The finished tree, in the features' own values."""
        left, splits = self.nodes["left"].copy(), self.sapling.splits[: self.n_nodes]
        is_split = left != NONE
        feature = np.where(is_split, splits["feature"], LEAF)
        features = self.bins.features[feature]
        is_categorical = features["is_categorical"] & is_split
        categories = {
            node: np.sort(self.bins.edges[first + self.sapling.members[node, :size]])
            for node, first, size in zip(
                is_categorical.nonzero()[0].tolist(),
                features["first_edge"][is_categorical],
                splits["bin"][is_categorical],
                strict=True,
            )
        }
        return Tree(
            feature=feature,
            threshold=np.where(is_split & ~is_categorical, splits["threshold"], 0.0),
            missing_left=self._missing_left(splits, features, convention) & is_split,
            left=left,
            right=left + is_split,
            value=value,
            gain=np.where(is_split, splits["gain"], 0.0),
            cover=self.sapling.sums[: self.n_nodes, HESSIAN].copy(),
            categories=categories,
            output=output,
            weight=weight,
        )

    def _missing_left(self, splits: Records, features: Records, convention: Convention) -> Flags:
        """As learned, or by the convention's rule for a feature that had no missing value."""
        unseen = splits["missing_left"]
        if convention.missing_values != "learned":
            unseen = np.where(
                features["is_categorical"], unseen, convention.missing_values == "lowest"
            )
        elif convention.unseen_missing == "larger_child":
            counts, left = self.sapling.sums[:, COUNT], self.nodes["left"]
            unseen = counts[left] > counts[left + 1]
        elif convention.unseen_missing == "as_zero":
            unseen = (splits["threshold"] >= 0) & ~features["is_categorical"]
        return np.where(features["has_missing"], splits["missing_left"], unseen)
