"""What a free run finds: whether the reference, training alone, builds a library's model."""

from dataclasses import dataclass
from typing import Literal

from reference_impl.model import Tree


@dataclass(frozen=True, kw_only=True)
class Parting:
    """A node at which the two models disagree. The trees number their nodes independently."""

    tree: int
    library_tree: Tree
    reference_tree: Tree
    library_node: int
    reference_node: int
    library_gain: float | None  # the audit's own score of each choice; None for a leaf
    reference_gain: float | None


@dataclass(frozen=True, kw_only=True)
class FreeRunResult:
    """The outcome of a free run."""

    status: Literal["identical", "tie", "different", "unsupported"]
    reason: str = ""
    ties: int = 0  # trees that differed by a proven tie, and were taken from the library
    trees_compared: int = 0
    parting: Parting | None = None  # the difference if there is one, else the first tie
    training_difference: float | None = None  # the largest, in raw scores
    held_out_difference: float | None = None
    taken_from_library: tuple[str, ...] = ()  # inputs that the reference did not work out itself
