"""CatBoost's draws for a symmetric tree: a weight for each row, and noise in each split's score."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.draws.rivals import rivals_of
from boostbench.crosscheck.audit.draws.streams import Draws
from boostbench.crosscheck.audit.inputs import LevelNoise, TreeInputs
from boostbench.crosscheck.audit.leaves import Leaves
from boostbench.crosscheck.audit.pcg import Pcg
from boostbench.crosscheck.audit.rough import RoughLeaves, rough_log
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.libraries.importing.sampling import PcgSampling
from reference_impl.arrays import Floats, Integers
from reference_impl.model import Tree

_VARIANCE_BLOCK, _BAYESIAN_BLOCK = 8192, 1000  # rows that share a generator
# A larger table is sampled first: for its own features, and twice for any made from texts.
_SAMPLES_FOR_BORDERS = (200_000, 100_000, 100_000)


class PcgDraws(Draws):
    """Splits are searched on scores of their own, which rough logarithms part from the model's."""

    sampling: PcgSampling

    def __init__(self, rules: AuditParams) -> None:
        super().__init__(rules)
        self.main = Pcg([self.sampling.seed])
        self.is_needed = "splits" in rules.details.provable  # leaves use every row
        self.rivals: list[list[int]] = []
        self.search_raw: Floats | None = None
        self.search_gradients: Floats | None = None
        self.leaf_size: float | None = None  # the mean over the last tree's leaves

    def sampled(
        self, problems: Sequence[TreeInputs], trees: Sequence[Tree], round_: int
    ) -> list[TreeInputs]:
        (problem,), (tree,) = problems, trees
        if not self.is_needed:
            return [problem]
        gradients = problem.gradients if self.search_gradients is None else self.search_gradients
        if not self.rivals:
            self.rivals, n_rows = rivals_of(problem.table), len(gradients)
            self.main.words(sum(size for size in _SAMPLES_FOR_BORDERS if n_rows > size))
        self.main.words(2)
        factors = self._bootstrap(np.linalg.norm(gradients, axis=1)).astype(np.float32)
        searched = replace(
            problem,
            gradients=gradients * factors[:, None],
            weights=(factors * problem.weights.astype(np.float32)).astype(np.float64),
        )
        # The noise fades as the model grows.
        left = len(gradients) * math.exp(-round_ * self.rules.rate)
        deviation = math.sqrt((gradients**2).sum() / len(gradients)) * left / (1 + left)
        # A short tree drew for one more level, which it then dropped as redundant.
        n_levels = min(tree.depth + 1, self.rules.max_levels)
        scale = self.sampling.noise * deviation
        noise = [self._level(problem.table, scale) for _ in range(n_levels)]
        return [replace(problem, searched=replace(searched, noise=noise))]

    def fitting(self, leaves: Leaves, order: Integers) -> Leaves:
        if not (self.sampling.keeps_exponentials and self.rules.given.leaf_backtracking):
            return leaves
        given = {each.name: getattr(leaves, each.name) for each in fields(leaves)}
        return RoughLeaves(**given, sampling=self.sampling, order=order)

    def after(self, leaves: Leaves, tree: Tree) -> None:
        if not self.is_needed:
            return
        n_steps = self.rules.given.leaf_steps if tree.value.shape[1] == 1 else 0
        self.main.words(1 + (leaves.walked[1] if isinstance(leaves, RoughLeaves) else n_steps))
        self.leaf_size = float(np.linalg.norm(tree.value[tree.is_leaf], axis=1).mean())
        if self.sampling.keeps_exponentials:
            raw = leaves.raw if self.search_raw is None else self.search_raw
            gradients, hessians = leaves.targets.derivatives(raw)
            own: Any = replace(leaves, raw=raw, gradients=gradients, hessians=hessians)
            own = replace(own, from_start=True) if isinstance(own, RoughLeaves) else own
            steps = rough_log(np.exp(next(own.values()))).astype(np.float64)
            self.search_raw = raw + self.rules.rate * steps[leaves.leaf_of]
            self.search_gradients = leaves.targets.derivatives(self.search_raw)[0]

    def _bootstrap(self, sizes: Floats) -> Floats:
        """Each row's factor, given the sizes of the gradients."""
        share, sampling = self.rules.rounded(self.rules.given.subsample), self.sampling
        if sampling.bootstrap == "bayesian" and sampling.temperature:
            uniforms = self._by_block(len(sizes), _BAYESIAN_BLOCK)
            return (-rough_log(uniforms)).astype(np.float64) ** sampling.temperature
        if share == 1:
            return np.ones(len(sizes))
        if sampling.bootstrap == "bernoulli":
            return 1.0 * (self.main.uniforms(len(sizes))[0] < share)
        # Minimal variance sampling: Ibragimov & Gusev (2019).
        regulariser = sampling.regulariser
        if regulariser is None:
            regulariser = float(sizes.mean() if self.leaf_size is None else self.leaf_size) ** 2
        sizes = np.sqrt(sizes**2 + regulariser)
        blocks = np.split(sizes, range(_VARIANCE_BLOCK, len(sizes), _VARIANCE_BLOCK))
        chances = np.concatenate([_chances(block, share) for block in blocks])
        is_kept = self._by_block(len(sizes), _VARIANCE_BLOCK) < chances
        return is_kept / np.where(is_kept, chances, 1)

    def _by_block(self, n_rows: int, block: int) -> Floats:
        children = Pcg.children(self.main.word(), math.ceil(n_rows / block))
        return children.uniforms(min(block, n_rows)).ravel()[:n_rows]

    def _level(self, table: Table, scale: float) -> LevelNoise:
        n_borders, groups = table.n_borders, self.rivals
        features = np.concatenate(groups)
        is_kept = self.main.uniforms(len(features))[0] <= self.rules.given.colsample_bylevel
        dropped = set(features[~is_kept].tolist())
        groups = [kept for group in groups if (kept := [f for f in group if f not in dropped])]
        word = self.main.word()
        if not groups:
            return LevelNoise([], np.zeros((0, 0)), np.zeros(0))
        most = max(n_borders[group].sum() for group in groups)
        within = Pcg.children(word, len(groups)).normals(int(most))
        return LevelNoise(groups, scale * within, scale * self.main.normals(len(groups))[0])


def _chances(sizes: Floats, share: float) -> Floats:
    """Chances in proportion to the sizes but at most 1, which add up to a share of the rows."""
    wanted, rising = float(np.float32(share) * np.float32(len(sizes))), np.sort(sizes)
    # The size from which a row is sure, were the rows after each place the sure ones.
    room = wanted - np.arange(len(sizes))[::-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        bounds = np.cumsum(rising) / room
        fits = np.flatnonzero((room > 0) & (rising <= bounds))
        return np.minimum(sizes / bounds[fits[-1]], 1) if len(fits) else np.ones(len(sizes))
