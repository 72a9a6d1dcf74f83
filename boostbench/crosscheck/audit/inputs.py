"""What one tree was asked to fit: some rows, some features, their labels and their gradients."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.rules import AuditParams
from reference_impl.arrays import Floats, Integers
from reference_impl.losses import Loss
from reference_impl.model import Tree

# The rows of an array of sums. SIZE is what the least leaf size is tested on, and DOUBT how far
# rounding could move it. MASS is what gradients are divided by. TAG names a set of rows.
SIZE, DOUBT, MASS, TAG = range(4)
GRADIENTS = slice(4, None)


@dataclass(frozen=True, kw_only=True)
class Targets:
    """Labels and weights, in the precision that the library reads them in."""

    rules: AuditParams
    loss: Loss
    y: Floats
    weights: Floats  # with scale_pos_weight in them
    is_weighted: bool

    @property
    def given_weights(self) -> Floats | None:
        """The weights, or None where there are none: some quantiles then follow another rule."""
        return self.weights if self.is_weighted else None

    def of(self, rows: Integers | slice) -> "Targets":
        """The targets of some rows."""
        return replace(self, y=self.y[rows], weights=self.weights[rows])

    def derivatives(self, raw: Floats) -> tuple[Floats, Floats]:
        """Weighted gradients and hessians, rounded as the library rounds them."""
        convention = self.rules.convention
        weights = self.weights.astype(raw.dtype)[:, None]

        def weighted(derivatives: Floats) -> Floats:
            if self.is_weighted and not convention.rounds_after_weighting:
                return derivatives.astype(convention.derivative_dtype) * weights
            return (derivatives.astype(raw.dtype) * weights).astype(convention.derivative_dtype)

        gradients, hessians = self.loss.derivatives(self.y.astype(raw.dtype), raw)
        return weighted(gradients), weighted(hessians)

    def mean_loss(self, raw: Floats) -> float:
        """The weighted mean of the rows' losses."""
        return float(np.average(self.loss.value(self.y, raw), weights=self.weights))


def targets_of(
    rules: AuditParams, y: Floats, sample_weight: Floats | None, scaled: bool
) -> Targets:
    """The targets of a fit. `scaled` multiplies the positive class by scale_pos_weight."""
    dtype = rules.convention.label_dtype
    weights = np.ones(len(y)) if sample_weight is None else sample_weight.astype(dtype)
    factor = rules.rounded(rules.given.scale_pos_weight) if scaled else 1.0
    return Targets(
        rules=rules,
        loss=rules.loss,
        y=y.astype(dtype).astype(np.float64),
        weights=weights * np.where(y == 1, factor, 1.0),
        is_weighted=sample_weight is not None or factor != 1,
    )


def start_of(rules: AuditParams, y: Floats, sample_weight: Floats | None) -> Floats:
    """The base scores: the given ones, or the best constant."""
    if rules.given.start_score is not None:
        return np.full(rules.loss.n_outputs, rules.given.start_score, dtype=np.float64)
    targets = targets_of(rules, y, sample_weight, rules.convention.start_uses_class_weight)
    is_scaled = rules.given.scale_pos_weight != 1
    if is_scaled and rules.convention.class_weighted_start == "newton_step":
        gradients, hessians = targets.derivatives(np.zeros((len(y), 1)))
        return -gradients.sum(axis=0, dtype=np.float64) / hessians.sum(dtype=np.float64)
    return rules.loss.base_score(targets.y, targets.given_weights)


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

    @cached_property
    def terms(self) -> Floats:
        """Each row's share of the sums that splits are judged on, of shape (n_sums, n_rows)."""
        ones = np.ones(len(self.weights))
        size = self.weights if self.rules.convention.leaf_counts == "weights" else ones
        mass = self.hessians.mean(axis=1) if self.rules.split_score == "newton" else self.weights
        mass = mass.astype(self.rules.convention.derivative_dtype)
        return np.vstack([size, 0 * ones, mass, self.table.tags, self.gradients.T])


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
