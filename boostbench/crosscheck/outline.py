"""An outline is the part of a tree that a reader needs to see one node: the path down to it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reference_impl.model import Tree

_MOST_LEVELS_SHOWN = 8


def outline(tree: Tree, node: int, names: Sequence[str]) -> list[dict[str, Any]]:
    """A line for each node on the path and for each of their children, left before right."""
    path = [node]
    while path[-1]:
        path.append(int(np.argmax((tree.left == path[-1]) | (tree.right == path[-1]))))

    def lines(at: int, depth: int) -> Iterator[dict[str, Any]]:
        yield {"depth": depth, "text": _describe(tree, at, names), "parts": at == node}
        if at in path and not tree.is_leaf[at]:
            yield from lines(int(tree.left[at]), depth + 1)
            yield from lines(int(tree.right[at]), depth + 1)

    return list(lines(0, 0))


def _describe(tree: Tree, node: int, names: Sequence[str]) -> str:
    if tree.is_leaf[node]:
        return "leaf " + ", ".join(f"{value:.4g}" for value in tree.value[node])
    name, threshold = names[tree.feature[node]], tree.threshold[node]
    if node in tree.categories:
        codes = [f"{code:g}" for code in tree.categories[node]]
        more = ", …" if len(codes) > _MOST_LEVELS_SHOWN else ""
        return f"{name} in {{{', '.join(codes[:_MOST_LEVELS_SHOWN])}{more}}}"
    return f"{name} is not missing" if np.isinf(threshold) else f"{name} ≤ {threshold:.7g}"
