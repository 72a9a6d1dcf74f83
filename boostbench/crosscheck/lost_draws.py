"""A failed audit of a sampled model, whose seed or platform may not be the one that was replayed.

A model records what each tree's rows weigh, which features it splits on, and DART's weights. Those
records tell a seed, and tell other draws from a fault. Nothing here can make a model pass.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from boostbench.crosscheck.audit.draws import draws_of
from boostbench.crosscheck.audit.draws.feature_groups import FeatureStorage
from boostbench.crosscheck.audit.growth import records_best_gain
from boostbench.crosscheck.audit.inputs import TreeInputs, leaf_of_rows
from boostbench.crosscheck.audit.model import audit_training
from boostbench.crosscheck.audit.result import RECORDED, AuditResult, BrokenRuleError, Checker
from boostbench.crosscheck.audit.training import Training
from boostbench.libraries.importing.sampling import PcgSampling
from boostbench.libraries.importing.translation import BINNING_SAMPLE
from reference_impl.arrays import Floats
from reference_impl.model import Tree

_MOST_SEEDS = 10_000
_MOST_ROW_DRAWS = 10**9  # in a search for the seed, so that a large table has fewer tried
_MOST_SEEDS_AUDITED = 5
_ROUNDS_COMPARED = 30
_CHANCE = 1e-6  # draws that would fit the records so seldom by luck are the model's own
_TREES_AFTER = 3
_FAST_LOG_ERROR = 2e-4  # the most by which two fast logarithms can be wrong
_OTHER_ARITHMETIC = (
    "its splits do not follow from the audit's random draws, which are those of CatBoost 1.2 "
    "for dense data on an x86 processor"
)
_OTHER_DRAWS = (
    "Give its seed with --set seed=N (in Python, settings=). The draws are others on macOS, on "
    "Windows, on a GPU, before release 2.1, with feature_weights, and in a continued fit"
)


def likely_seeds(training: Training) -> Iterator[int]:
    """Small seeds whose draws fit the model's records, unless the audited one's do."""
    records = Records(training)
    if not records.fit(records.sampling.seed):
        seeds = range(min(_MOST_SEEDS, _MOST_ROW_DRAWS // len(training.y)))
        yield from islice(filter(records.fit, seeds), _MOST_SEEDS_AUDITED)


def true_seed(training: Training) -> int | None:
    """Another seed than the stated one, under which the model passes."""
    model = training.model
    assert model.details.sampling
    for seed in likely_seeds(training):
        reseeded = model.with_details(sampling=replace(model.details.sampling, seed=seed))
        if audit_training(replace(training, model=reseeded)).status == "pass":
            return seed
    return None


def without_draws(training: Training, failure: AuditResult) -> AuditResult:
    """The failure if it stands, and else all that can be proved where the draws are unknown."""
    if failure.tree is None:
        return failure
    records = Records(training)
    if not records.has_its_weights():
        return _unproved("DART dropped other trees than the audit expected")
    if not records.has_its_rows(failure.tree):
        cause = "records other rows than were drawn for it, or rows with other weights"
        return _unproved(f"tree {failure.tree} {cause}")
    if records.has_its_features():
        return failure
    reason = f"the trees do not show that they had the features drawn for them. {_OTHER_DRAWS}"
    partial = training.model.proving_only(("thresholds", "leaves"), reason)
    return audit_training(replace(training, model=partial))


def without_noise(training: Training, failure: AuditResult) -> AuditResult:
    """The same for CatBoost, whose model keeps its seed and no record of its draws.

    Its fast logarithms round otherwise on another kind of processor, and its draws follow the
    groups in which it stored the features. If only those differ, every leaf can still be proved.
    """
    model, table, sampling = training.model, training.table, training.rules.details.sampling
    assert isinstance(sampling, PcgSampling)
    if failure.tree is None:
        return failure
    exact = model.proving_only(("leaves",), _OTHER_ARITHMETIC)
    leaves = audit_training(replace(training, model=exact))
    if leaves.status == "fail":
        if not (sampling.keeps_exponentials and training.rules.given.leaf_backtracking):
            return failure
        doubting = exact.with_details(sampling=replace(sampling, loss_doubt=_FAST_LOG_ERROR))
        leaves = audit_training(replace(training, model=doubting))
        return failure if leaves.tree == failure.tree else leaves
    may_differ = "draw_order" in model.may_lack or len(training.y) > BINNING_SAMPLE
    may_differ |= sampling.keeps_exponentials and failure.tree > 0
    may_differ |= bool(model.schema.categorical or FeatureStorage(table, table.order).bundles)
    if may_differ and not _next_follow(training, failure.tree):
        return leaves
    return failure


def _next_follow(training: Training, index: int) -> bool:
    """Whether the few trees after one pass, as they would not once the draws had gone astray."""
    replay = training.replay()
    for at, (tree,) in enumerate(islice(training.rounds(replay), index + 1 + _TREES_AFTER)):
        try:
            if at > index:
                replay.check(0, tree, Checker(training.rules.epsilon))
        except BrokenRuleError:
            return False
        replay.accept([tree])
    return training.model.ensemble.n_rounds > 1


def _unproved(cause: str) -> AuditResult:
    return AuditResult(status="unsupported", reason=f"{cause}. {_OTHER_DRAWS}")


class Records:
    """What a model keeps of its draws, beside the draws of a seed."""

    def __init__(self, training: Training) -> None:
        replay = training.boosting_replay()
        assert training.rules.details.sampling
        self.training, self.ensemble = training, training.model.ensemble
        self.sampling = training.rules.details.sampling
        self.first_problems = replay.tree_inputs(*replay.targets.derivatives(replay.raw))
        self.first_leaves = leaf_of_rows(self.ensemble.trees[0], training.table.X)
        self.weights = np.array([tree.weight for tree in self.ensemble.trees])

    def fit(self, seed: int | None) -> bool:
        """Whether the first rounds' records allow this seed."""
        for round_, (weights, drawn) in enumerate(islice(self._rounds(seed), _ROUNDS_COMPARED)):
            if (
                (weights < self.weights[: len(weights)] * (1 - RECORDED)).any()  # they only fall
                or not (round_ or self._fills_first_leaves(drawn[0][0]))
                or not all(_has_features(*each) for each in drawn)
            ):
                return False
        return True

    def has_its_weights(self) -> bool:
        """Whether DART left the trees' weights as the draws would. One alone is a fault."""
        if self.training.rules.given.booster != "dart":
            return True
        ((weights, _),) = deque(self._rounds(self.sampling.seed), maxlen=1)
        return int(np.sum(~np.isclose(weights, self.weights, RECORDED, 0))) <= 1

    def has_its_rows(self, index: int) -> bool:
        """Whether a tree had the bag that was drawn for it, given that the earlier trees are right.

        Bags of equal size weigh the same, unless hessians vary. So then the root's gain must tell,
        or else the next trees count too.
        """
        replay, per_round = self.training.boosting_replay(), self.ensemble.trees_per_round
        if self.training.rules.given.subsample == 1:
            return True
        last = index + (
            _TREES_AFTER if np.ptp(self.first_problems[0].hessians) == 0 == index else 0
        )
        for round_, trees in enumerate(islice(self.training.rounds(replay), last // per_round + 1)):
            for position, tree in enumerate(trees):
                is_compared = index <= round_ * per_round + position <= last
                if is_compared and not _has_rows(replay.problem(position), tree):
                    return False
                if round_ == position == index == 0 and records_best_gain(replay.problem(0), tree):
                    return True
            replay.accept(trees)
        return True

    def has_its_features(self) -> bool:
        """Whether all trees but one keep to the features drawn, more than luck could explain."""
        given = self.training.rules.given
        share = given.colsample_bytree * given.colsample_bylevel * given.colsample_bynode
        n_strays, log_chance = 0, 0.0
        for _, drawn in self._rounds(self.sampling.seed):
            for problem, tree in drawn:
                if _has_features(problem, tree):
                    log_chance += len(np.unique(tree.feature[~tree.is_leaf])) * math.log(share)
                else:
                    n_strays += 1
        return share == 1 or (n_strays <= 1 and log_chance < math.log(_CHANCE))

    def _fills_first_leaves(self, problem: TreeInputs) -> bool:
        if problem.rules.given.subsample == 1:
            return True
        tree, rows = self.ensemble.trees[0], problem.rows
        covers = np.bincount(self.first_leaves[rows], problem.hessians[rows, 0], len(tree.cover))
        return bool((np.abs(covers - tree.cover)[tree.is_leaf] <= RECORDED * tree.cover[0]).all())

    def _rounds(self, seed: int | None) -> Iterator[tuple[Floats, list[tuple[TreeInputs, Tree]]]]:
        """All trees' weights after each round, and its draws. Hessians are the first round's."""
        rules = self.training.rules
        details = replace(rules.details, sampling=replace(self.sampling, seed=seed))
        draws = draws_of(replace(rules, details=details))
        weights: Floats = np.ones(0)
        for round_ in range(self.ensemble.n_rounds):
            trees = self.ensemble.round(round_)
            weights = draws.dropout(weights, len(trees))[1]
            problems = draws.sampled(self.first_problems, trees, round_)
            yield weights, list(zip(problems, trees, strict=True))


def _has_rows(problem: TreeInputs, tree: Tree) -> bool:
    return math.isclose(problem.hessians[problem.rows].sum(), tree.cover[0], rel_tol=RECORDED)


def _has_features(problem: TreeInputs, tree: Tree) -> bool:
    return all(
        tree.feature[node] in problem.features_by_node.get(node, problem.features)
        for node in np.flatnonzero(~tree.is_leaf).tolist()
    )
