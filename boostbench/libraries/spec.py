"""A Spec says what model to build, in one vocabulary: the reference's."""

from dataclasses import dataclass, field
from typing import Any, Literal

from boostbench.errors import InputError

GrowPolicy = Literal["depthwise", "leafwise", "symmetric"]


@dataclass(frozen=True)
class Spec:
    """A plain Newton booster, with nothing left to a library's defaults.

    With G and H a leaf's sums of gradients and hessians (p(1 − p) for the logistic and softmax
    losses), a leaf is −learning_rate · G / (H + reg_lambda), and a split's gain is the rise in
    ΣG² / (H + reg_lambda). The defaults are the values that every library can state.
    """

    n_estimators: int = 200
    learning_rate: float = 0.1
    grow_policy: GrowPolicy = "depthwise"
    max_depth: int | None = 6  # None: no bound
    max_leaves: int | None = None  # None: no bound
    min_samples_leaf: int = 1
    min_child_weight: float = 1e-3
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    min_split_gain: float = 0.0
    max_bins: int = 255
    subsample: float = 1.0
    colsample_bytree: float = 1.0

    def __post_init__(self) -> None:
        if self.max_depth is None and self.max_leaves is None:
            raise InputError("a model needs max_depth, max_leaves or both")

    @property
    def most_leaves(self) -> int:
        """The most leaves that the two bounds allow a tree."""
        by_depth = None if self.max_depth is None else 2**self.max_depth
        return min(bound for bound in (by_depth, self.max_leaves) if bound is not None)

    @property
    def leaves_bind(self) -> bool:
        """Whether the leaf bound can stop a tree. If not, the order of growth changes nothing."""
        return self.max_depth is None or self.most_leaves < 2**self.max_depth


@dataclass(frozen=True)
class Translation:
    """A Spec in a library's own parameters, and where the model will differ all the same."""

    params: dict[str, Any]
    # A field of Spec, or a topic such as "categoricals" → one sentence on the difference.
    unmatched: dict[str, str] = field(default_factory=dict)
