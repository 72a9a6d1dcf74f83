"""The draws that the reference makes too, from the stream that a convention names."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.inputs import TreeInputs
from boostbench.crosscheck.audit.leaves import Leaves
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.crosscheck.audit.targets import Targets
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import Tree
from reference_impl.sampling import CongruentialStream, Stream, stream_for


class Draws:
    """One fit's draws. Each round calls `dropout` and then `sampled`, once.

    A subclass replays a generator that the reference lacks.
    """

    def __init__(self, rules: AuditParams) -> None:
        self.rules = rules
        self.sampling: Any = rules.details.sampling
        self.stream = stream_of(rules)
        self.n_rounds = 0  # of this fit, which may continue another
        self.bag: Integers | None = None

    def begin(self, table: Table, targets: Targets, raw: Floats) -> None:
        """Take the draws that come before the first round."""

    def dropout(self, weights: Floats, n_new: int) -> tuple[Integers, Floats]:
        """The earlier trees that DART leaves out of a round, and all trees' weights after it.

        Whole rounds are dropped: Rashmi & Gilad-Bachrach (2015).
        """
        weights, rules = weights[::n_new], self.rules
        dropped = self._dropped_rounds(weights)
        share = len(dropped) + (1.0 if rules.convention.dropout_share == "one" else rules.rate)
        weights = np.append(weights, 1 / share if len(dropped) else 1.0)
        weights[dropped] *= len(dropped) / share
        return (n_new * dropped[:, None] + np.arange(n_new)).ravel(), np.repeat(weights, n_new)

    def sampled(
        self, problems: Sequence[TreeInputs], trees: Sequence[Tree], round_: int
    ) -> list[TreeInputs]:
        """A round's problems, cut down to the rows and features drawn for the model's `trees`."""
        given, n_rows = self.rules.given, len(problems[0].weights)
        if given.subsample < 1 and self.n_rounds % given.subsample_every == 0:
            self.bag = np.flatnonzero(self.stream.bag(n_rows, given.subsample))
        if given.goss and self.n_rounds >= int(1 / self.rules.rate_in(round_)):
            problems = self._one_sided(problems)
        elif self.bag is not None:
            problems = [
                replace(each, rows=np.intersect1d(each.rows, self.bag)) for each in problems
            ]
        self.n_rounds += 1
        if round_ in self.rules.details.resets and given.colsample_bytree < 1:
            self.stream.features(len(problems[0].features), given.colsample_bytree)  # thrown away
        pairs = enumerate(zip(problems, trees, strict=True), start=round_ * len(trees))
        return [self.with_features(problem, tree, index) for index, (problem, tree) in pairs]

    def pass_over(self, problems: Sequence[TreeInputs], trees: Sequence[Tree], round_: int) -> None:
        """Take as many of `sampled`'s draws as the next `dropout` depends on."""
        if not isinstance(self.stream, CongruentialStream):  # which keeps dropout's generator apart
            self.sampled(problems, trees, round_)

    def fitting(self, leaves: Leaves, order: Integers) -> Leaves:
        """A tree's leaves, where their values depend on the order that was drawn for the rows."""
        return leaves

    def after(self, leaves: Leaves, tree: Tree) -> None:
        """Take the draws that follow a tree."""

    def with_features(self, problem: TreeInputs, tree: Tree, index: int) -> TreeInputs:
        """A problem with the features that were drawn for the model's tree of this index."""
        features, share = problem.features, self.rules.given.colsample_bytree
        if share < 1:
            features = features[self.stream.features(len(features), share)]
        self.stream.tree_seed()
        return replace(problem, features=features)

    def _one_sided(self, problems: Sequence[TreeInputs]) -> list[TreeInputs]:
        gradients = np.hstack([each.gradients for each in problems])
        hessians = np.hstack([each.hessians for each in problems])
        factors = goss_factors(self.rules, self.stream, gradients, hessians)
        return [
            replace(
                each,
                rows=each.rows[factors[each.rows] > 0],
                gradients=each.gradients * factors[:, None],
                hessians=each.hessians * factors[:, None],
                weights=each.weights * factors,
            )
            for each in problems
        ]

    def _dropped_rounds(self, weights: Floats) -> Integers:
        rules, stream = self.rules, self.stream
        given, dropped = rules.given, []
        if given.booster == "dart" and stream.drop_uniform() >= given.skip_drop and len(weights):
            chances = np.full(len(weights), given.drop_rate)
            if rules.convention.dropout == "by_weight":
                shrunk = weights * rules.rate
                cap = given.max_drop / shrunk.mean() / shrunk.sum() if given.max_drop > 0 else 1.0
                chances = min(given.drop_rate, cap) * shrunk / shrunk.mean()
            elif given.max_drop > 0:
                chances = np.minimum(chances, given.max_drop / len(weights))
            for index, chance in enumerate(chances):
                if stream.drop_uniform() < chance:
                    dropped.append(index)
                    if len(dropped) == given.max_drop:
                        break
        return np.array(dropped, dtype=np.intp)


def stream_of(rules: AuditParams) -> Stream:
    """A fit's random stream, before its first draw."""
    seed = rules.details.sampling.seed if rules.details.sampling else rules.given.random_state
    return stream_for(rules.convention, cast("int | None", seed), _select)


def _select(uniforms: Floats, needed: int) -> Flags:
    """Keep each item with the chance that those still needed have among those still to come."""
    kept = []
    for remaining, uniform in zip(range(len(uniforms), 0, -1), uniforms.tolist(), strict=True):
        kept.append(uniform * remaining < needed)
        needed -= kept[-1]
    return np.array(kept, dtype=bool)


def goss_block(n_rows: int, n_threads: int) -> int:
    """The rows that one thread samples: an even share, rounded up to whole generators' blocks."""
    return math.ceil(n_rows / n_threads / CongruentialStream.BLOCK) * CongruentialStream.BLOCK


def goss_factors(rules: AuditParams, stream: Stream, gradients: Floats, hessians: Floats) -> Floats:
    """One-side sampling (Ke et al., 2017): 1 for a large gradient, 0 for a row left out, and for
    a row drawn from the rest the factor that makes up for those left out."""
    assert rules.given.goss is not None
    n_rows, (top_share, other_share) = len(gradients), rules.given.goss
    sizes = sum(np.abs(gradients * hessians).T, np.zeros(n_rows, gradients.dtype))
    length = goss_block(n_rows, rules.details.goss_threads)
    blocks = np.split(np.arange(n_rows), range(length, n_rows, length))
    tops = [max(1, int(len(rows) * top_share)) for rows in blocks]
    is_top = np.zeros(n_rows, dtype=bool)
    for rows, n_top in zip(blocks, tops, strict=True):
        is_top[rows] = sizes[rows] >= np.sort(sizes[rows])[-n_top]

    factors, uniforms = is_top.astype(gradients.dtype), iter(stream.row_uniforms(~is_top))
    for rows, n_top in zip(blocks, tops, strict=True):
        needed = n_other = int(len(rows) * other_share)
        remaining = (len(rows) - np.arange(len(rows))) - (n_top - np.cumsum(is_top[rows]))
        for place in np.flatnonzero(~is_top[rows]):
            if next(uniforms) * remaining[place] < needed and needed > 0:
                factors[rows[place]], needed = (len(rows) - n_top) / n_other, needed - 1
    return factors
