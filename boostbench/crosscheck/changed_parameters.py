"""A failed audit of a model whose parameters were changed, between its rounds or after the last.

A model states only the parameters that were set last, and keeps no record of a change. But a tree
shows its own: its leaves give the learning rate and the penalties, and its shape gives limits as
tight as the true ones or tighter. An edited or miscomputed tree follows from none. Nothing here can
make a model pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize

from boostbench.crosscheck.audit.boosting import BoostingReplay
from boostbench.crosscheck.audit.draws import draws_of
from boostbench.crosscheck.audit.growth import check_growth, root_of
from boostbench.crosscheck.audit.inputs import (
    MASS,
    SIZE,
    TAG,
    TreeInputs,
    leaf_of_rows,
    rows_by_node,
    with_known_features,
)
from boostbench.crosscheck.audit.leaves import LeafValues
from boostbench.crosscheck.audit.result import RECORDED, BrokenRuleError, Checker
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.crosscheck.audit.splits import search
from boostbench.crosscheck.audit.training import Training
from reference_impl.arrays import Floats, Integers
from reference_impl.model import Tree

_LEAF_WORDS = {
    "learning_rate": "learning rate",
    "reg_lambda": "L2 penalty",
    "reg_alpha": "L1 penalty",
    "max_delta_step": "max_delta_step",
}
_LIMITS, _FEATURES, _BINS = "limit on its growth", "sample of the features", "set of bins"
# A tree that a least gain has stopped is also one that ran out of leaves, best first.
_WAYS_TO_GROW: tuple[dict[str, Any], ...] = (
    {"grow_policy": "leafwise", "min_split_gain": 0.0, "prune": False},
    {"grow_policy": "leafwise"},
    {"grow_policy": "depthwise"},
)


def sign_of_change(training: Training) -> str | None:
    """What shows that the model was trained with other parameters than it states, if anything."""
    if not training.model.may_lack & {"earlier_fit", "parameters"}:
        return None
    if _had_another_bag(training):
        return "its first tree was grown on another share of the rows than it states"
    if _has_other_dropout(training):
        return "DART weighed its trees otherwise than its seed and learning rate would"
    replay = training.boosting_replay()
    changes: dict[int, list[str]] = {}  # by tree
    penalties: dict[str, float] = {}
    for round_, trees in enumerate(training.rounds(replay)):
        for position, tree in enumerate(trees):
            grown = GrownTree(training, replay, position, tree)
            if (found := grown.leaf_parameters(penalties)) is None:
                return None
            if (growth := grown.changes_to_growth(penalties := found)) is None:
                return None
            if names := [*map(_LEAF_WORDS.__getitem__, penalties), *growth]:
                changes[round_ * len(trees) + position] = names
        replay.accept(trees)
    if not changes or not _could_be_set(training, changes):
        return None
    index, names = next(iter(changes.items()))
    return (
        "every tree follows from some parameters, but tree "
        f"{index} from another {' and another '.join(names)} than the model states"
    )


def _could_be_set(training: Training, changes: dict[int, list[str]]) -> bool:
    """Whether setting parameters accounts for these changes better than a fault does."""
    model, given = training.model, training.rules.given
    trees, per_round = model.ensemble.trees, model.ensemble.trees_per_round
    is_drawn = min(given.colsample_bytree, given.colsample_bylevel, given.colsample_bynode) < 1
    is_settable = "parameters" in model.may_lack
    # No later tree vouches for the last round, which had the stated parameters if any round did.
    in_last = [names for index, names in changes.items() if index >= len(trees) - per_round]
    if any(names != [_FEATURES] or not is_drawn for names in in_last):
        is_alone = len(in_last) == len(changes) and model.ensemble.n_rounds > 1
        if is_alone or not is_settable:
            return False
    if any(names not in ([_FEATURES], [_BINS]) for names in changes.values()):
        return True
    if not is_drawn or [_FEATURES] not in changes.values():
        return len(changes) > 1  # one tree that passed over a better split is a fault
    # A wrong seed would give other features too, but no more of them than are drawn.
    most = max(1, round(given.colsample_bytree * len(training.table.usable) + 0.01))
    is_wider = any(len(np.unique(tree.feature[~tree.is_leaf])) > most for tree in trees)
    return is_wider or "resets" in model.may_lack


def _had_another_bag(training: Training) -> bool:
    """Whatever its share, LightGBM's first bag holds the rows with the smallest of its draws."""
    rules, counts, tree = (
        training.rules,
        training.model.row_counts,
        training.model.ensemble.trees[0],
    )
    if rules.convention.random_stream != "lcg" or rules.given.subsample == 1 or counts is None:
        return False
    uniforms = draws_of(rules).stream.row_uniforms(np.ones(len(training.y), dtype=bool))
    bag = np.argsort(uniforms, kind="stable")[: int(counts[tree.is_leaf].sum())]
    found = np.bincount(leaf_of_rows(tree, training.table.X)[bag], minlength=len(counts))
    is_stated = len(bag) == np.count_nonzero(uniforms < rules.given.subsample)
    return not is_stated and tree.n_leaves > 1 and bool((found == counts)[tree.is_leaf].all())


def _has_other_dropout(training: Training) -> bool:
    """Each reset seeds LightGBM's dropout anew. One tree of another weight is a fault."""
    rules, recorded = training.rules, training.model.shrinkages
    if rules.given.booster != "dart" or not recorded:
        return False
    draws, per_round = draws_of(rules), training.model.ensemble.trees_per_round
    weights: Floats = np.ones(0)
    while len(weights) < len(recorded):
        weights = draws.dropout(weights, per_round)[1]
    is_other = ~np.isclose(weights * rules.rate, recorded, rtol=RECORDED, atol=0)
    return int(is_other[per_round:].sum()) > 1  # the first round's hold the base score


@dataclass(frozen=True)
class GrownTree:
    """One tree of the coming round of a replay."""

    training: Training
    replay: BoostingReplay
    position: int
    tree: Tree

    def leaf_parameters(self, earlier: dict[str, float]) -> dict[str, float] | None:
        """The fewest changes under which the leaves are right. `earlier` are the last tree's."""
        rules, stated = self.training.rules, self._values({})
        if stated.errors.max() <= rules.epsilon:
            return {}
        if earlier and self._values(earlier).errors.max() <= RECORDED:
            return earlier
        rate, l2, l1 = {"learning_rate": rules.rate}, {"reg_lambda": 1.0}, {"reg_alpha": 0.0}
        clips = [{"max_delta_step": each / rules.rate} for each in (0, np.abs(stated.found).max())]
        starts = (rate, l2, l1, *clips, rate | l2, rate | l2 | l1)
        return next(filter(None, map(self._fitted_from, starts)), None)

    def changes_to_growth(self, penalties: dict[str, float]) -> list[str] | None:
        """What else must have differed for the tree to grow so; None if nothing would do."""
        drawn = self.replay.problem(self.position)
        for limits, changes in self._limits(drawn):
            problem = replace(drawn, rules=self._rules(penalties | limits))
            if self._grows(problem):
                return changes
            if self._grows(with_known_features(problem, self.tree)):
                return [*changes, _FEATURES]
        if "parameters" not in self.training.model.may_lack:
            return None
        if self._grows(self._among_own_thresholds(drawn, penalties)):
            return [_BINS]
        by_node = replace(drawn, rules=self._rules(penalties | {"colsample_bynode": 0.5}))
        return [_FEATURES] if self._grows(with_known_features(by_node, self.tree)) else None

    def _among_own_thresholds(self, problem: TreeInputs, penalties: dict[str, float]) -> TreeInputs:
        """Whatever the bins were, the tree's thresholds were among their edges."""
        tree, table = self.tree, problem.table
        edges = [
            own if table.is_categorical[at] else np.unique(tree.threshold[tree.feature == at])
            for at, own in enumerate(table.edges)
        ]
        rules = self._rules(penalties | {"split_method": "histogram"})
        return replace(problem, rules=rules, table=replace(table, rules=rules, edges=edges))

    def _fitted_from(self, start: dict[str, float]) -> dict[str, float] | None:
        def named(free: Floats) -> dict[str, float]:
            return dict(zip(start, np.abs(free).tolist(), strict=True))

        free = fitted(lambda free: self._values(named(free)), np.array([*start.values()]))
        return None if free is None else named(free)

    def _limits(self, problem: TreeInputs) -> Iterator[tuple[dict[str, Any], list[str]]]:
        """The stated ones, and then the tightest that allow the tree."""
        yield {}, []
        tree, rows = self.tree, rows_by_node(self.tree, problem.table.X, problem.rows)
        splits, leaves = (np.flatnonzero(each).tolist() for each in (~tree.is_leaf, tree.is_leaf))
        lightest = min(problem.terms[MASS, rows[leaf]].sum() for leaf in leaves)
        sizes = (_smaller_child(problem, tree, node, rows) for node in splits)
        tightest = {
            "max_depth": tree.depth,
            "max_leaves": tree.n_leaves,
            "min_child_weight": lightest * (1 - RECORDED),
            "min_samples_leaf": min(sizes, default=1),
            "min_samples_split": min((len(rows[node]) for node in splits), default=2),
        }
        yield from ((tightest | way, [_LIMITS]) for way in _WAYS_TO_GROW)

    def _grows(self, problem: TreeInputs) -> bool:
        try:
            check_growth(problem, self.tree, Checker(problem.rules.epsilon))
        except BrokenRuleError:
            return False
        return True

    def _values(self, parameters: dict[str, float]) -> LeafValues:
        leaves = self.replay.leaves(self.position, self.tree)
        return self.replay.leaf_values(replace(leaves, rules=self._rules(parameters)), self.tree)

    def _rules(self, parameters: dict[str, Any]) -> AuditParams:
        given = self.training.model.with_parameters(**parameters).estimator
        return replace(self.training.rules, given=given)


def _smaller_child(problem: TreeInputs, tree: Tree, node: int, rows: list[Integers]) -> int:
    """Its rows as the library counts them, which may be by their hessians."""
    feature, left = tree.feature[[node]], rows[tree.left[node]]
    found = search(problem, replace(root_of(problem), rows=rows[node], features=feature))
    sides = np.concatenate([kind.side[SIZE] for kind in found.kinds])
    taken = sides[found.tags[0] == problem.terms[TAG, left].sum()]
    taken = taken if len(taken) else np.array([len(left)])
    return int(np.minimum(taken, len(rows[node]) - taken).max())


def fitted(values_at: Callable[[Floats], LeafValues], first: Floats) -> Floats | None:
    """A few free numbers that make all leaves right, where more leaves than that hold rows."""
    scale = values_at(first).scale
    reached, scale = scale.any(axis=1), np.maximum(scale, np.finfo(np.float32).tiny)
    if reached.sum() <= len(first):
        return None
    steps = 1e-3 * np.maximum(np.abs(first), 1)  # long enough to show in float32

    def residuals(free: Floats) -> Floats:
        values = values_at(free)
        return np.nan_to_num((values.expected - values.found) / scale)[reached].ravel()

    def slopes(free: Floats) -> Floats:
        return optimize.approx_fprime(free, residuals, steps)

    best = optimize.least_squares(residuals, first, slopes, x_scale=steps, max_nfev=60).x
    return best if values_at(best).errors[reached].max() <= RECORDED else None
