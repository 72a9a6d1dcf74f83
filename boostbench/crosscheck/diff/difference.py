"""The first difference between two models.

A difference that rounding alone can make would hide the one that matters. So it is the first only
where there is no other.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from boostbench.crosscheck.diff.pair import ROUNDING, Pair
from boostbench.crosscheck.divergence import NodePair, diverging_nodes, node_words
from boostbench.errors import listed
from boostbench.libraries.importing.schema import label_text
from reference_impl.model import Tree

_FEWEST_DIGITS, _ALL_DIGITS = 6, 17
_SHAPING_ARRAYS = ("feature", "threshold", "missing_left", "left", "right", "value")


@dataclass(frozen=True, kw_only=True)
class Difference:
    """Where two models differ, and what each has there. Trees and nodes count from 0."""

    tree: int | None = None  # None if it lies outside the trees
    node: int | None = None  # in the first model's tree
    other_node: int | None = None  # in the second's
    what: str
    first: str
    second: str
    is_rounding: bool = False


def first_difference(pair: Pair) -> Difference | None:
    slight = None
    for difference in _differences(pair):
        if not difference.is_rounding:
            return difference
        slight = slight or difference
    return slight


def _differences(pair: Pair) -> Iterator[Difference]:
    """Once the models are of one kind, the trees come first, since they show the most."""
    one, other = (model.ensemble for model in pair.models)
    widths = [len(each.base_score) for each in (one, other)]
    yield from _unequal("number of outputs", *widths)
    yield from _unlike_labels("classes", *(model.classes for model in pair.models))
    kinds = ["linear" if each.coefficients else "trees" for each in (one, other)]
    yield from _unequal("booster", *kinds)
    if one.trees and other.trees:
        leaf_widths = [each.trees[0].value.shape[1] for each in (one, other)]
        yield from _unequal("number of values in a leaf", *leaf_widths)
    yield from _in_trees(pair)
    yield from _in_coefficients(pair)

    scores = [side.base_score for side in pair.sides]
    if not np.array_equal(scores[0], scores[1]):
        first, second = told_apart(lambda side, digits: in_digits(scores[side], digits))
        is_rounding = not pair.base_scores_differ
        yield Difference(what="base score", first=first, second=second, is_rounding=is_rounding)
    counts = [len(each.trees) for each in (one, other)]
    for difference in _unequal("number of trees", *counts):
        yield replace(difference, tree=min(counts))
    yield from _unequal("link", one.link, other.link)
    yield from _unequal("way of combining trees", one.combine, other.combine)
    yield from _in_reading(pair)
    precisions = (f"{each.view.dtype} features, {each.score_dtype} scores" for each in (one, other))
    for difference in _unequal("precision", *precisions):
        yield replace(difference, is_rounding=True)


def _in_trees(pair: Pair) -> Iterator[Difference]:
    has_rounded = False
    for index in range(min(len(model.ensemble.trees) for model in pair.models)):
        one, other = pair.trees(index)
        for difference in _unequal("output of the tree", one.output, other.output):
            yield replace(difference, tree=index)
        if _are_copies(one, other):
            continue
        if nodes := diverging_nodes(one, other, pair.rounding_in(one)):
            yield _at(pair, index, nodes)
        elif not has_rounded and (nodes := diverging_nodes(one, other, pair.exactly)):
            has_rounded = True
            yield replace(_at(pair, index, nodes), is_rounding=True)


def _are_copies(one: Tree, other: Tree) -> bool:
    """This spares the walk through most trees."""
    return (
        all(np.array_equal(getattr(one, name), getattr(other, name)) for name in _SHAPING_ARRAYS)
        and one.weight == other.weight
        and one.categories.keys() == other.categories.keys()
        and all(np.array_equal(codes, other.categories[at]) for at, codes in one.categories.items())
    )


def _at(pair: Pair, index: int, nodes: NodePair) -> Difference:
    trees, what = pair.trees(index), nodes.difference

    def words(side: int, digits: int) -> str:
        tree, node = trees[side], nodes.nodes[side]
        if what == "tree weight":
            return f"a weight of {tree.weight:.{digits}g}"
        name, test = node_words(tree, node, pair.names, pair.labels, digits)
        if tree.is_leaf[node]:
            return f"a leaf of {test}"
        side_taken = "left" if tree.missing_left[node] else "right"
        return f"{name} {test}" + f" with missing values {side_taken}" * (what == "missing values")

    first, second = told_apart(words)
    columns = [tree.feature[at] for tree, at in zip(trees, nodes.nodes, strict=True)]
    if what == "feature" and pair.names[columns[0]] == pair.names[columns[1]]:
        what = "target statistic"
    if what == "categories" and first == second:  # the lists were cut short
        sets = [set(tree.categories[at]) for tree, at in zip(trees, nodes.nodes, strict=True)]
        code, known = min(sets[0] ^ sets[1]), pair.labels.get(columns[0], ())
        label = known[int(code)] if 0 <= code < len(known) else f"{code:.0f}"
        first, second = (f"{first} {'with' if code in own else 'without'} {label}" for own in sets)
    return Difference(
        tree=index, node=nodes.node, other_node=nodes.peer, what=what, first=first, second=second
    )


def _in_coefficients(pair: Pair) -> Iterator[Difference]:
    """A linear model may keep only its last round's."""
    if not all(model.ensemble.coefficients for model in pair.models):
        return
    names = [*pair.names, "the intercept"]
    tables = np.zeros((2, len(names), len(pair.sides[0].base_score)))
    for table, side in zip(tables, pair.sides, strict=True):
        table[[*side.columns, -1]] = side.model.ensemble.coefficients[-1]
    gaps = np.abs(tables[0] - tables[1]).max(axis=1)
    is_clear = gaps > ROUNDING * np.abs(tables[0]).max()
    if gaps.any():
        at = int(np.argmax(is_clear if is_clear.any() else gaps > 0))
        first, second = told_apart(
            lambda side, digits: f"{in_digits(tables[side, at], digits)} for {names[at]}"
        )
        yield Difference(
            what="coefficient", first=first, second=second, is_rounding=not is_clear[at]
        )


def _in_reading(pair: Pair) -> Iterator[Difference]:
    """How a model reads a table."""
    models = pair.models
    markers = ("0" if m.ensemble.view.zero_as_missing else m.schema.missing_value for m in models)
    yield from _unequal("value that means missing", *map(label_text, markers))
    orders = ([*chain(*model.schema.unplaced_levels)] for model in models)
    yield from _unlike_labels("order of categories", *orders)


def _unlike_labels(what: str, *labels: Sequence[Any]) -> Iterator[Difference]:
    """Labels that only one model keeps are not compared."""
    one, other = ([*map(label_text, own)] for own in labels)
    if one and other and one != other:
        yield Difference(what=what, first=listed(one), second=listed(other))


def _unequal(what: str, first: Any, second: Any) -> Iterator[Difference]:
    if first != second:
        yield Difference(what=what, first=str(first), second=str(second))


def told_apart(words: Callable[[int, int], str]) -> tuple[str, str]:
    """`words(side, digits)` for each side, with as few digits as show the difference."""
    tried = ((words(0, n), words(1, n)) for n in range(_FEWEST_DIGITS, _ALL_DIGITS + 1))
    fewest = words(0, _FEWEST_DIGITS), words(1, _FEWEST_DIGITS)
    return next((texts for texts in tried if texts[0] != texts[1]), fewest)


def in_digits(values: Any, digits: int) -> str:
    return listed(f"{value:z.{digits}g}" for value in values)
