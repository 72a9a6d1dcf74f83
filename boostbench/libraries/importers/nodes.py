"""A Tree written down one node at a time, for libraries that do not store parallel arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from reference_impl.model import LEAF, Tree


@dataclass(kw_only=True)
class Node:
    """A leaf, until `TreeWriter.split` is called on it."""

    value: Any = 0.0  # a number, or one an output
    cover: float = 0.0
    gain: float = 0.0
    feature: int = LEAF
    threshold: float = 0.0
    missing_left: bool = False
    categories: Iterable[float] | None = None
    left: int = LEAF


class TreeWriter:
    """Numbers the nodes in the order of their parents' splits: split k makes 2k + 1 and 2k + 2."""

    def __init__(self, width: int = 1) -> None:
        self.width = width
        self.root = Node()
        self.nodes = [self.root]

    def split(
        self,
        node: Node,
        feature: int,
        *,
        missing_left: bool,
        threshold: float = 0.0,
        categories: Iterable[float] | None = None,
    ) -> tuple[Node, Node]:
        """The new left and right child."""
        node.feature, node.threshold, node.categories = feature, threshold, categories
        node.missing_left, node.left = missing_left, len(self.nodes)
        children = Node(), Node()
        self.nodes += children
        return children

    def finish(self, output: int = 0) -> Tree:
        def column(name: str, dtype: type) -> Any:
            return np.array([getattr(node, name) for node in self.nodes], dtype)

        left, value = column("left", np.intp), np.empty((len(self.nodes), self.width))
        for index, node in enumerate(self.nodes):
            value[index] = node.value
        return Tree(
            feature=column("feature", np.intp),
            threshold=column("threshold", np.float64),
            missing_left=column("missing_left", np.bool_),
            left=left,
            right=np.where(left == LEAF, LEAF, left + 1),
            value=value,
            gain=column("gain", np.float64),
            cover=column("cover", np.float64),
            categories={
                index: np.array(sorted(node.categories), np.float64)
                for index, node in enumerate(self.nodes)
                if node.categories is not None
            },
            output=output,
        )
