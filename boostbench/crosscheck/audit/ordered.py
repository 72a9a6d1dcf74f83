"""Ordered boosting: splits are scored on rows that the steps being scored were not fitted to.

Prokhorenkova et al. (2018), section 5. The rows, in order, form segments that double in length.
Each has a body and a tail, and keeps scores of its own, which only its body has trained.
"""

from dataclasses import dataclass, replace

import numpy as np

from boostbench.crosscheck.audit.binning import Table
from boostbench.crosscheck.audit.inputs import TreeInputs
from boostbench.crosscheck.audit.leaves import Leaves, newton_vectors, softmax_hessians
from boostbench.crosscheck.audit.rules import AuditParams
from boostbench.crosscheck.audit.targets import Targets
from reference_impl.arrays import Floats, Integers
from reference_impl.model import Tree


@dataclass(frozen=True)
class Segment:
    """Steps are fitted on the body, and judged on the tail. Both share their derivatives."""

    body: TreeInputs
    tail: TreeInputs


class OrderedScores:
    """The raw scores of every segment."""

    def __init__(self, table: Table, targets: Targets, raw: Floats) -> None:
        self.targets, self.order, n_rows = targets, table.order, len(raw)
        self.bodies = [min(100, n_rows // 50) if n_rows > 500 else 1]
        while 2 * self.bodies[-1] < n_rows:
            self.bodies.append(2 * self.bodies[-1])
        self.raw = [raw.copy() for _ in self.bodies]

    def segments(self, problem: TreeInputs, outputs: slice) -> list[Segment]:
        """A tree's problem, posed anew on each segment's own scores."""
        segments, is_used = [], np.isin(self.order, problem.rows)
        for size, raw in zip(self.bodies, self.raw, strict=True):
            gradients, hessians = self.targets.derivatives(raw)
            posed = replace(
                problem,
                rules=self._rules(size),
                gradients=gradients[:, outputs].astype(np.float64),
                hessians=hessians[:, outputs].astype(np.float64),
            )
            body, tail = (
                self.order[part][is_used[part]] for part in (slice(size), slice(size, 2 * size))
            )
            segments.append(Segment(replace(posed, rows=body), replace(posed, rows=tail)))
        return segments

    def advance(self, trees: list[Tree], leaves_of: list[Integers]) -> None:
        """Move each segment's scores by a round's trees, with leaves fitted on its body."""
        for size, raw in zip(self.bodies, self.raw, strict=True):
            rules, body, before = self._rules(size), self.order[:size], raw.copy()
            gradients, hessians = self.targets.derivatives(before)
            for tree, leaf_of in zip(trees, leaves_of, strict=True):
                leaves = Leaves(
                    rules=rules,
                    targets=self.targets.of(body),
                    raw=before[body],
                    gradients=gradients[body, tree.outputs].astype(np.float64),
                    hessians=hessians[body, tree.outputs].astype(np.float64),
                    outputs=tree.outputs,
                    leaf_of=leaf_of[body],
                    extra_l2=np.zeros((len(tree.feature), 1)),
                )
                steps = next(leaves.values())[leaf_of]
                if rules.has_full_hessian and rules.leaf_method == "newton":
                    rows = self.order[: 2 * size]
                    steps[rows[size:]] = self._running_steps(rules, before, rows, leaf_of)[size:]
                raw[:, tree.outputs] += rules.rate * steps

    def _rules(self, size: int) -> AuditParams:
        """Lambda scales with the mean weight of the body."""
        mean_weight = float(self.targets.weights[self.order[:size]].mean())
        return replace(self.targets.rules, mean_weight=mean_weight)

    def _running_steps(
        self, rules: AuditParams, raw: Floats, rows: Integers, leaf_of: Integers
    ) -> Floats:
        """For each row, the Newton step of its leaf's rows up to and including itself."""
        targets = self.targets.of(rows)
        gradients = targets.derivatives(raw[rows])[0].astype(np.float64)
        hessians = softmax_hessians(raw[rows], targets.weights)
        for leaf in np.unique(leaf_of[rows]):
            inside = leaf_of[rows] == leaf
            gradients[inside] = np.cumsum(gradients[inside], axis=0)
            hessians[inside] = np.cumsum(hessians[inside], axis=0)
        return newton_vectors(gradients, hessians, rules)
