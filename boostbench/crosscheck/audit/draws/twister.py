"""XGBoost's draws on a CPU: a Mersenne Twister, read as GNU's C++ library reads it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boostbench.crosscheck.audit.draws.streams import Draws
from boostbench.crosscheck.audit.inputs import TreeInputs, depths_of
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.libraries.importing.sampling import TwisterSampling
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.model import Tree

_WORD = 2**32
_BAG_MULTIPLIER = 16807
_ROUND_SEED_FACTOR = 127


class Twister:
    """Matsumoto & Nishimura's (1998) generator of 32-bit words."""

    def __init__(self, seed: int) -> None:
        self.state = np.random.RandomState(seed % _WORD)

    def word(self) -> int:
        """The next word."""
        return int(self.state.randint(_WORD, dtype=np.uint32))

    def uniforms(self, n: int) -> Floats:
        """The next n draws from [0, 1). Each takes two words, the low one first."""
        low, high = self.state.randint(_WORD, size=(n, 2), dtype=np.uint32).T
        return (low + high * float(_WORD)) / float(_WORD) ** 2

    def below(self, n: int) -> int:
        """A whole number below n: Lemire (2019)."""
        while (product := self.word() * n) % _WORD < (_WORD - n) % n:
            pass
        return product // _WORD

    def shuffled(self, items: Integers) -> Integers:
        """Each item in turn swaps with one up to itself. One draw serves two items."""
        order = items.tolist()
        others = [0] if len(order) % 2 else [0, self.below(2)]
        for place in range(len(others), len(order), 2):
            others += divmod(self.below((place + 1) * (place + 2)), place + 2)
        for place, other in enumerate(others):
            order[place], order[other] = order[other], order[place]
        return np.array(order)


class TwisterDraws(Draws):
    """Every tree has its own bag, and features that it shares out to its levels and nodes."""

    sampling: TwisterSampling

    def __init__(self, rules: AuditParams) -> None:
        self.rules, self.sampling = rules, rules.details.sampling  # type: ignore[assignment]
        self.main = Twister(self.sampling.seed)
        self.shuffler: Twister | None = None

    def dropout(self, weights: Floats, n_new: int) -> tuple[Integers, Floats]:
        sampling, round_ = self.sampling, len(weights) // n_new
        if sampling.seeds_each_round:
            self.main = Twister(_ROUND_SEED_FACTOR * sampling.seed + round_)
        weights, new = weights.astype(np.float32), 1.0
        dropped: Integers = np.zeros(0, np.intp)
        if sampling.dart and (round_ or sampling.dart.draws_in_first_round):
            dropped = self._dropped(weights)
        if sampling.dart and len(dropped):
            rate = self.rules.rate_in(round_) / (n_new if sampling.dart.shares_rate else 1)
            rate, count = float(np.float32(rate)), len(dropped)
            share = 1 + rate if sampling.dart.counts_as_one else float(np.float32(count + rate))
            weights[dropped] *= np.float32((1 if sampling.dart.counts_as_one else count) / share)
            new = float(np.float32(1 / share))
        return dropped, np.append(weights.astype(np.float64), [new] * n_new)

    def sampled(
        self, problems: Sequence[TreeInputs], trees: Sequence[Tree], round_: int
    ) -> list[TreeInputs]:
        # Under approx, parallel trees share their bag, and the features of the tree and its levels.
        n_alike = self.rules.details.parallel_trees if self.sampling.method == "approx" else 1
        drawn = []
        for position, (problem, tree) in enumerate(zip(problems, trees, strict=True)):
            if position % n_alike == 0:
                bag, features = self._bag_and_features(problem.features, len(problem.weights))
                by_level: dict[int, Integers] = {}
            rows, by_node = problem.rows[bag[problem.rows]], self._by_node(features, by_level, tree)
            drawn.append(replace(problem, rows=rows, features=features, features_by_node=by_node))
        return drawn

    def pass_over(self, problems: Sequence[TreeInputs], trees: Sequence[Tree], round_: int) -> None:
        self.sampled(problems, trees, round_)

    def _bag_and_features(self, every: Integers, n_rows: int) -> tuple[Flags, Integers]:
        """One tree's, in the order of its method and its release."""
        method, share = self.sampling.method, self.rules.given.colsample_bytree
        if self.sampling.seeds_each_shuffle:
            if method == "approx":
                features = self._picked(every, share)
                return self._bag(n_rows), features
        elif method == "exact":
            bag, self.shuffler = self._bag(n_rows), Twister(self.main.word())
            return bag, self._picked(every, share)
        elif self.shuffler is None:
            self.shuffler = Twister(self.main.word())
            if method == "hist":
                self._picked(every, share)  # thrown away, while setting up
        return self._bag(n_rows), self._picked(every, share)

    def _bag(self, n_rows: int) -> Flags:
        share = self.rules.rounded(self.rules.given.subsample)
        if share == 1:
            return np.ones(n_rows, dtype=bool)
        if self.sampling.method == "exact":
            return self.main.uniforms(n_rows) < share
        # A congruential generator modulo 2**63, which uint64 products reach by wrapping.
        powers = np.cumprod(np.full(n_rows, _BAG_MULTIPLIER, np.uint64))
        return (powers * np.uint64(self.main.word()) & np.uint64(2**63 - 1)) / 2.0**63 < share

    def _picked(self, features: Integers, share: float) -> Integers:
        if share == 1:
            return features
        shuffler = self.shuffler or Twister(self.main.word())
        count = max(1, int(np.float32(share) * np.float32(len(features))))
        return np.sort(shuffler.shuffled(features)[:count])

    def _by_node(
        self, features: Integers, by_level: dict[int, Integers], tree: Tree
    ) -> dict[int, Integers]:
        """Nodes are searched in the order of their numbers, and a level draws at its first."""
        rules, by_node = self.rules, {}
        if rules.given.colsample_bylevel == rules.given.colsample_bynode == 1:
            return {}
        depths = depths_of(tree)
        is_searched = depths < rules.max_depth
        if tree.n_leaves == rules.max_leaves:  # growth ended with the last split, or the last level
            is_leafwise = rules.given.grow_policy == "leafwise"
            is_searched[slice(-2, None) if is_leafwise else depths == depths[-1]] = False
        for node in np.flatnonzero(is_searched).tolist():
            if depths[node] not in by_level:
                by_level[depths[node]] = self._picked(features, rules.given.colsample_bylevel)
            by_node[node] = self._picked(by_level[depths[node]], rules.given.colsample_bynode)
        return by_node

    def _dropped(self, weights: Floats) -> Integers:
        dart, rules = self.sampling.dart, self.rules
        assert dart is not None
        skip = rules.rounded(rules.given.skip_drop)
        if (skip and self.main.uniforms(1)[0] < skip) or not len(weights):
            return np.zeros(0, np.intp)
        chances = np.full(len(weights), rules.given.drop_rate, np.float32)
        if dart.by_weight:
            chances = chances * np.float32(len(weights)) * weights / np.cumsum(weights)[-1]
        dropped = np.flatnonzero(self.main.uniforms(len(weights)) < chances)
        if len(dropped) or not dart.at_least_one:
            return dropped
        if not dart.by_weight:
            return np.array([self.main.below(len(weights))])
        bounds = np.cumsum(weights, dtype=np.float64)[:-1] / weights.sum(dtype=np.float64)
        return np.searchsorted(bounds, self.main.uniforms(1) if len(bounds) else [0.0])
