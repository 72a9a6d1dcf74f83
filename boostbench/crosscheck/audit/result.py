"""What an audit finds: a verdict, where it failed, and how close the rest came."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """The outcome of an audit. After a failure, the figures cover what was checked up to it."""

    status: Literal["pass", "fail", "unsupported"]
    reason: str = ""  # a failure names the tree, the node, what was expected and what was found
    tree: int | None = None  # an index into the ensemble's trees; the round, in a linear model
    node: int | None = None  # an index into that tree's nodes; the coefficient, in a linear model
    worst_split_error: float = 0.0  # gain short of the best, as a share of the children's scores
    worst_leaf_error: float = 0.0  # as a share of the leaf's size, were no gradients to cancel
    ties: int = 0  # splits where another choice was as good, within epsilon
    epsilon: float | None = None  # the largest error that passes
    splits_checked: int = 0
    leaves_checked: int = 0
    assumed: tuple[str, ...] = ()  # inputs that the model does not keep, found by trying them
