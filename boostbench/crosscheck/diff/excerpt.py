"""The part of two trees that shows their first difference, as lines that stand side by side.

A small tree is given whole. Of a large one, the lines are the path to the difference, the branches
that leave it, and the levels just below.
"""

from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import Any

from boostbench.crosscheck.diff.difference import Difference, told_apart
from boostbench.crosscheck.diff.pair import Pair
from boostbench.crosscheck.divergence import NodePair, children, node_words, paired_nodes, path_to
from reference_impl.model import Tree

_MOST_LEAVES_WHOLE, _MOST_DEPTH_WHOLE = 8, 5
_LEVELS_ABOVE, _LEVELS_BELOW = 3, 2

Nodes = tuple[int | None, ...]  # one of each tree; None where that tree has ended


def excerpt(pair: Pair, difference: Difference) -> dict[str, Any]:
    """`above` lists the tests that lead to the first line, and `lines` go depth first."""
    trees = pair.trees(difference.tree or 0)
    tolerance = pair.exactly if difference.is_rounding else pair.rounding_in(trees[0])
    matched: dict[Nodes, NodePair] = {each.nodes: each for each in paired_nodes(*trees, tolerance)}
    target = (difference.node or 0, difference.other_node or 0)
    path = list(zip(*map(path_to, trees, target), strict=True))
    is_small = all(t.n_leaves <= _MOST_LEAVES_WHOLE and t.depth <= _MOST_DEPTH_WHOLE for t in trees)
    top = 0 if is_small else max(len(path) - 1 - _LEVELS_ABOVE, 0)

    def words(side: int, node: int, digits: int = 6) -> tuple[str, str]:
        return node_words(trees[side], node, pair.names, pair.labels, digits)

    def lines(nodes: Nodes, depth: int, spare_levels: int) -> Iterator[dict[str, Any]]:
        spare_levels = _LEVELS_BELOW if nodes == target else spare_levels
        is_open = is_small or spare_levels > 0 or nodes in path
        match = matched.get(nodes)
        state = "below" if match is None else "differs" if match.difference else "same"
        cells: list[Any] = [
            None if node is None else _cell(trees[side], node, words(side, node), is_open)
            for side, node in enumerate(nodes)
        ]
        if match and match.difference:
            tests = told_apart(lambda side, digits: words(side, match.nodes[side], digits)[1])
            for cell, test, tree, node in zip(cells, tests, trees, nodes, strict=True):
                way = "yes" if tree.missing_left[node] else "no"
                cell["test"] = test + f", missing: {way}" * (match.difference == "missing values")
        yield {"depth": depth, "state": "first" if nodes == target else state, "cells": cells}
        if is_open:
            below = [
                () if at is None else children(t, at) for t, at in zip(trees, nodes, strict=True)
            ]
            below[1] = below[1][::-1] if match and match.is_mirrored else below[1]
            for pair_below in zip_longest(*below):
                yield from lines(pair_below, depth + 1, spare_levels - 1)

    return {
        "above": [
            {"test": " ".join(words(0, node)), "holds": bool(trees[0].left[node] == following)}
            for (node, _), (following, _) in pairwise(path[: top + 1])
        ],
        "lines": list(lines(path[top], 0, 0)),
        "n_leaves": [tree.n_leaves for tree in trees],
        "is_whole": is_small,
    }


def _cell(tree: Tree, node: int, words: tuple[str, str], is_open: bool) -> dict[str, Any]:
    return {
        "node": node,
        "name": words[0],
        "test": words[1],
        "is_leaf": bool(tree.is_leaf[node]),
        "holds": bool((tree.left == node).any()) if node else None,  # its parent's test
        "is_cut": not (is_open or tree.is_leaf[node]),
    }
