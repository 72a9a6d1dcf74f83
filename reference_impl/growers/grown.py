"""A grown tree has its splits, and knows its training rows, but has no values yet."""

from dataclasses import dataclass

import numpy as np

from reference_impl.arrays import Floats, Integers
from reference_impl.conventions import Convention
from reference_impl.kernels import finishing
from reference_impl.kernels.layout import HESSIAN, NONE, Bins, Records, Sapling
from reference_impl.model import Tree

_UNSEEN = {
    "as_scanned": finishing.AS_SCANNED,
    "larger_child": finishing.LARGER_CHILD,
    "as_zero": finishing.AS_ZERO,
    "lowest": finishing.LOWEST,
    "highest": finishing.HIGHEST,
}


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

    def leaf_of_rows(self, spans: Integers | None = None) -> Integers:
        """The leaf of each of `sapling.rows`, or of other rows that have these spans."""
        starts, stops = (self.spans() if spans is None else spans).T
        leaves = np.flatnonzero(self.nodes["left"] == NONE)
        leaves = leaves[np.argsort(starts[leaves])]
        return np.repeat(leaves, stops[leaves] - starts[leaves])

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
        n_nodes, is_learned = self.n_nodes, convention.missing_values == "learned"
        unseen = _UNSEEN[convention.unseen_missing if is_learned else convention.missing_values]
        feature, left, right, n_codes = np.empty((4, n_nodes), np.int64)
        (threshold, gain), missing_left = np.empty((2, n_nodes)), np.empty(n_nodes, dtype=bool)
        codes = np.empty((n_nodes, self.sapling.members.shape[1]))
        arrays = (feature, left, right, threshold, gain, missing_left, n_codes, codes)
        finishing.read_splits(self.sapling, self.bins, unseen, *arrays)
        return Tree(
            feature=feature,
            threshold=threshold,
            missing_left=missing_left,
            left=left,
            right=right,
            value=value,
            gain=gain,
            cover=self.sapling.sums[:n_nodes, HESSIAN].copy(),
            categories={
                node: codes[node, :size].copy()
                for node, size in enumerate(n_codes.tolist())
                if size != NONE
            },
            output=output,
            weight=weight,
        )
