"""What one tree was asked to fit: some rows, some features, and their gradients and hessians."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.rules import AuditParams
from reference_impl.arrays import Floats, Integers
from reference_impl.model import Tree

# The rows of an array of sums. SIZE is what the least leaf size is tested on, and DOUBT how far
# rounding could move it. MASS is what gradients are divided by. TAG names a set of rows.
SIZE, DOUBT, MASS, TAG = range(4)
GRADIENTS = slice(4, None)


class Noise(NamedTuple):
    """One noise picks the best split within each group of features, and another the best group."""

    feature: Integers
    last_bin: Integers
    group: Integers  # rising
    within: Floats
    between: Floats  # one a group


@dataclass(frozen=True, kw_only=True)
class TreeInputs:
    """One tree's inputs. The arrays cover every row of the table, and are weighted."""

    rules: AuditParams
    table: Table
    rows: Integers
    features: Integers
    gradients: Floats  # (n_rows, width)
    hessians: Floats  # (n_rows, width)
    weights: Floats
    # What was drawn for some of the model's own nodes. The others have all of `features`.
    features_by_node: Mapping[int, Integers] = field(default_factory=dict)
    searched: "TreeInputs | None" = None  # what splits were searched on, where leaves had these
    noise: Mapping[int, Noise] | None = None  # by level of a symmetric tree, or else by node

    @cached_property
    def terms(self) -> Floats:
        """Each row's share of the sums that splits are judged on, of shape (n_sums, n_rows)."""
        ones = np.ones(len(self.weights))
        size = self.weights if self.rules.convention.leaf_counts == "weights" else ones
        mass = self.hessians.mean(axis=1) if self.rules.split_score == "newton" else self.weights
        if not self.rules.is_fixed_point:
            mass = mass.astype(self.rules.convention.derivative_dtype)
        return np.vstack([size, 0 * ones, mass, self.table.tags, self.gradients.T])


def with_known_features(problem: TreeInputs, tree: Tree) -> TreeInputs:
    """Where the draws are unknown, a node surely had its own feature, or all of its tree's."""
    given, used = problem.rules.given, np.unique(tree.feature[~tree.is_leaf])
    by_node = dict.fromkeys(range(len(tree.feature)), used)
    if min(given.colsample_bylevel, given.colsample_bynode) < 1:
        by_node = {node: used[used == feature] for node, feature in enumerate(tree.feature)}
    return replace(problem, features=problem.table.usable, features_by_node=by_node)


def depths_of(tree: Tree) -> Integers:
    """Each node's depth."""
    depths = np.zeros(len(tree.feature), np.intp)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        depths[[tree.left[node], tree.right[node]]] = depths[node] + 1
    return depths


def rows_by_node(tree: Tree, X: Floats, rows: Integers) -> list[Integers]:
    """The rows that reach each node."""
    reaching = [rows] * len(tree.feature)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        here = reaching[node]
        left = tree.goes_left(node, X[here, tree.feature[node]])
        reaching[tree.left[node]], reaching[tree.right[node]] = here[left], here[~left]
    return reaching


def leaf_of_rows(tree: Tree, X: Floats) -> Integers:
    """The leaf that each row ends in."""
    leaves = np.empty(len(X), dtype=np.intp)
    reaching = rows_by_node(tree, X, np.arange(len(X)))
    for leaf in np.flatnonzero(tree.is_leaf).tolist():
        leaves[reaching[leaf]] = leaf
    return leaves


def renumbered(tree: Tree, columns: Integers) -> Tree:
    """A tree that splits on `columns[f]` where it split on feature f."""
    return replace(tree, feature=np.where(tree.is_leaf, tree.feature, columns[tree.feature]))


def describe_split(tree: Tree, node: int) -> str:
    """A node's split, in words."""
    feature, side = tree.feature[node], "left" if tree.missing_left[node] else "right"
    if node in tree.categories:
        return f"feature {feature} in {list_levels(tree.categories[node])}, missing {side}"
    return f"feature {feature} <= {tree.threshold[node]:.10g}, missing {side}"


def describe_node(tree: Tree, node: int) -> str:
    """A node's split or, at a leaf, its value."""
    if tree.feature[node] >= 0:
        return describe_split(tree, node)
    return "a leaf of " + ", ".join(f"{value:.12g}" for value in tree.value[node])


def list_levels(levels: Floats) -> str:
    """Categories as a set."""
    return "{" + ", ".join(f"{level:g}" for level in np.sort(levels)) + "}"
