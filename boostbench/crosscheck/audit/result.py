"""What an audit finds. Each measured error is held against epsilon, and the worst is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from reference_impl.arrays import Floats, Integers

RECORDED = 1e-5  # a model keeps its gains, covers and weights in float32, or to six digits


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """The outcome of an audit. After a failure, the figures cover what was checked up to it."""

    status: Literal["pass", "fail", "unsupported"]
    reason: str = ""  # a failure names the tree, the node, what was expected and what was found
    # What was proved: "splits"; "leaves"; "thresholds", which is each split on its own feature;
    # "monotonicity", which is that no tree breaks a monotone constraint.
    checked: tuple[str, ...] = ()
    tree: int | None = None  # an index into the ensemble's trees; the round, in a linear model
    node: int | None = None  # an index into that tree's nodes; the coefficient, in a linear model
    worst_split_error: float = 0.0  # gain short of the best, as a share of the children's scores
    worst_leaf_error: float = 0.0  # as a share of the leaf's size, were no gradients to cancel
    ties: int = 0  # splits where another choice was as good, within epsilon
    epsilon: float | None = None  # the largest error that passes
    splits_checked: int = 0
    leaves_checked: int = 0
    assumed: tuple[str, ...] = ()  # inputs that the model does not keep, found by trying them

    @property
    def summary(self) -> str:
        """What was proved, in words."""
        counted = {
            "splits": f"{self.splits_checked:,} splits",
            "thresholds": f"{self.splits_checked:,} thresholds, each the best on its own feature",
            "leaves": f"{self.leaves_checked:,} leaves",
            "monotonicity": "that every tree keeps the monotone constraints",
        }
        return "; ".join(counted.get(part, part) for part in self.checked)


class BrokenRuleError(Exception):
    """A model holds something other than what its rules call for."""

    def __init__(self, node: int | None, expected: str, found: str) -> None:
        super().__init__(f"expected {expected}; found {found}")
        self.node = node
        self.tree: int | None = None
        self.names = ("Tree", "node")

    @property
    def reason(self) -> str:
        """The place and the fault, in one sentence."""
        places = dict(zip(self.names, (self.tree, self.node), strict=True))
        place = ", ".join(f"{name} {index}" for name, index in places.items() if index is not None)
        return f"{place or 'Before the first tree'}: {self}."


@dataclass
class Checker:
    """The running figures of one audit."""

    epsilon: float
    worst_split_error: float = 0.0
    worst_leaf_error: float = 0.0
    ties: int = 0
    splits_checked: int = 0
    leaves_checked: int = 0
    gains: dict[int, float] = field(default_factory=dict)  # of the latest tree's splits, by node

    @contextmanager
    def in_tree(self, index: int, names: tuple[str, str] = ("Tree", "node")) -> Iterator[None]:
        """Lay whatever breaks inside at the door of one tree."""
        try:
            yield
        except BrokenRuleError as broken:
            broken.tree, broken.names = index, names
            raise

    def split(self, error: float, is_tie: bool) -> bool:
        """Count a split that fell short of the best by `error`, and say if that is too much."""
        self.splits_checked += 1
        self.ties += is_tie
        self.worst_split_error = max(self.worst_split_error, float(error))
        return not error <= self.epsilon

    def leaves(self, nodes: Integers, expected: Floats, found: Floats, scale: Floats) -> None:
        """Count values of shape (n_nodes, width), each judged against its scale."""
        errors = relative_errors(expected, found, scale)
        self.leaves_checked += len(nodes)
        self.worst_leaf_error = max(self.worst_leaf_error, float(errors.max(initial=0)))
        for row, column in np.argwhere(errors > self.epsilon)[:1]:
            raise BrokenRuleError(
                int(nodes[row]),
                f"the value {expected[row, column]:.12g}",
                f"{found[row, column]:.12g}",
            )

    def start(self, expected: Floats, found: Floats, scale: float) -> None:
        """Count a model's base scores."""
        error = float(relative_errors(expected, found, scale).max())
        self.worst_leaf_error = max(self.worst_leaf_error, error)
        if error > self.epsilon:
            listed = (", ".join(f"{score:.12g}" for score in each) for each in (expected, found))
            raise BrokenRuleError(None, f"the base score {next(listed)}", next(listed))


def relative_errors(expected: Floats, found: Floats, scale: Floats | float) -> Floats:
    """Differences as shares of the expected value or, if larger, the scale. NaN is infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = np.abs(found - expected) / np.maximum(np.abs(expected), scale)
    return np.where(found == expected, 0.0, np.where(np.isnan(errors), np.inf, errors))
