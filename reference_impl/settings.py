"""Settings are a booster's parameters with every open choice settled.

A choice that the user leaves as None falls to the convention or to the loss. A combination that
has no meaning is refused here, by name, before any work is done.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from reference_impl import losses
from reference_impl.conventions import Convention, SplitMethod, SplitScore, convention_of
from reference_impl.parameters import BoostingParameters, LeafMethod

DEFAULT_LEAVES, DEFAULT_DEPTH = 31, 6
NO_BOUND = 2**31
DEEPEST_SYMMETRIC = 16  # a level keeps a histogram for each of its leaves

REGRESSION_LOSSES: dict[str, type[losses.Loss]] = {
    "squared": losses.Squared,
    "absolute": losses.Absolute,
    "huber": losses.Huber,
    "quantile": losses.Quantile,
    "poisson": losses.Poisson,
}
CLASSIFICATION_LOSSES: dict[str, type[losses.Loss]] = {
    "logistic": losses.Logistic,
    "exponential": losses.Exponential,
    "softmax": losses.Softmax,
}


@dataclass(frozen=True)
class Settings:
    """What one fit does."""

    given: BoostingParameters
    n_classes: int = 0  # 0 in regression
    n_threads: int = 1
    seed: int | None = None

    def __post_init__(self) -> None:
        if conflicts := list(self._conflicts()):
            raise ValueError(" ".join(conflicts))

    @cached_property
    def convention(self) -> Convention:
        """The library rules in force."""
        return convention_of(self.given.convention)

    def rounded(self, parameter: float) -> float:
        """A parameter in the precision that the convention keeps it in."""
        return float(np.dtype(self.convention.parameter_dtype).type(parameter))

    @cached_property
    def rate(self) -> float:
        """The learning rate."""
        return self.rounded(self.given.learning_rate)

    @cached_property
    def loss(self) -> losses.Loss:
        """The loss that the parameters name."""
        given = self.given
        n_outputs = self.n_classes if self.n_classes > 2 or given.loss == "softmax" else 1
        if callable(given.loss):
            kind = losses.CustomLogit if self.n_classes else losses.Custom
            return (losses.CustomSoftmax if n_outputs > 1 else kind)(
                self.convention, n_outputs, objective=given.loss
            )
        default = "softmax" if n_outputs > 1 else "logistic" if self.n_classes else "squared"
        match name := given.loss or default:
            case "quantile":
                return losses.Quantile(self.convention, level=given.quantile)
            case "huber":
                return losses.Huber(
                    self.convention, delta=given.huber_delta, delta_quantile=given.huber_quantile
                )
        return (REGRESSION_LOSSES | CLASSIFICATION_LOSSES)[name](self.convention, n_outputs)

    @cached_property
    def outputs_by_tree(self) -> list[slice]:
        """The raw scores that each tree of a round adds to."""
        if self.convention.vector_leaves:
            return [slice(0, self.loss.n_outputs)]
        return [slice(output, output + 1) for output in range(self.loss.n_outputs)]

    @property
    def width(self) -> int:
        """The number of values in a leaf."""
        return self.outputs_by_tree[0].stop

    @property
    def max_depth(self) -> int:
        """The bound on depth. That of a symmetric tree also stands for its bound on leaves."""
        given = self.given
        if given.grow_policy == "symmetric" and given.max_leaves:
            return min(given.max_depth or NO_BOUND, int(given.max_leaves).bit_length() - 1)
        is_default = given.max_leaves is None and given.grow_policy != "leafwise"
        return int(given.max_depth or (DEFAULT_DEPTH if is_default else NO_BOUND))

    @property
    def max_leaves(self) -> int:
        """The bound on leaves."""
        is_default = self.given.max_depth is None and self.given.grow_policy == "leafwise"
        return int(self.given.max_leaves or (DEFAULT_LEAVES if is_default else NO_BOUND))

    @property
    def split_method(self) -> SplitMethod:
        """Where candidate thresholds come from."""
        return self.given.split_method or self.convention.split_method

    @property
    def split_score(self) -> SplitScore:
        """How a split is scored."""
        return self.given.split_score or self.convention.split_score

    @property
    def leaf_method(self) -> LeafMethod:
        """How a leaf gets its value."""
        return self.given.leaf_method or ("newton" if self.loss.is_smooth else "line_search")

    @property
    def categorical_method(self) -> str:
        """How a feature with many categories is split. A level cannot share a sorted split."""
        if self.given.grow_policy == "symmetric" or self.width > 1:
            return "target_statistics"
        return self.given.categorical_method or self.convention.categorical_method

    @property
    def has_full_hessian(self) -> bool:
        """Whether a leaf's Newton step moves all classes together."""
        is_softmax = isinstance(self.loss, losses.Softmax)
        return self.width > 1 and is_softmax and self.leaf_method == "newton"

    def _conflicts(self) -> Iterator[str]:
        given = self.given
        symmetric, searches = given.grow_policy == "symmetric", "search" in self.leaf_method
        yield from self._loss_conflicts()
        if given.booster == "linear":
            yield from self._linear_conflicts()
        if given.goss is not None and not _are_two_shares(given.goss):
            yield f"goss must be two positive shares that sum to at most 1; got {given.goss!r}."
        for name in ("statistic_priors", "start_score"):
            if not _are_finite(getattr(given, name)):
                yield f"{name} must hold finite numbers; got {getattr(given, name)!r}."
        if given.goss is not None and given.subsample < 1:
            yield "goss and subsample both choose rows; set one of them."
        if given.oob_score and given.subsample == 1:
            yield "oob_score needs rows that are out of the bag; set subsample below 1."
        if given.bin_edges is not None and self.split_method != "histogram":
            yield f"bin_edges has no meaning with split_method={self.split_method!r}."
        if self.convention.stopping == "relative_gain" and self.split_method == "histogram":
            yield f"convention={self.convention.name!r} has no split_method='histogram'."
        if searches and (given.leaf_steps > 1 or given.leaf_backtracking):
            yield f"leaf_steps and leaf_backtracking do not apply to a {self.leaf_method}."
        if given.leaf_backtracking and given.leaf_steps == 1:
            yield "leaf_backtracking spends one of leaf_steps on each trial; set that above 1."
        if given.categorical_method == "sorted" and (symmetric or self.width > 1):
            yield "categorical_method='sorted' needs trees of one class that are not symmetric."
        if given.ordered_boosting and not (symmetric and given.booster == "trees"):
            yield "ordered_boosting needs grow_policy='symmetric' and booster='trees'."
        if given.ordered_boosting and (given.goss is not None or searches):
            yield "ordered_boosting cannot be combined with goss or with a line search."
        if symmetric:
            yield from self._symmetric_conflicts()

    def _loss_conflicts(self) -> Iterator[str]:
        given = self.given
        if given.loss in ("logistic", "exponential") and self.n_classes > 2:
            yield f"loss={given.loss!r} is for two classes; y has {self.n_classes}."
        if given.scale_pos_weight != 1 and self.n_classes != 2:
            yield "scale_pos_weight needs a target with two classes."
        if given.quantile != 0.5 and given.loss != "quantile":
            yield "quantile needs loss='quantile'."
        if (given.huber_quantile is not None or given.huber_delta != 1) and given.loss != "huber":
            yield "huber_delta and huber_quantile need loss='huber'."
        if callable(given.loss) and (given.leaf_backtracking or given.oob_score):
            yield "leaf_backtracking and oob_score need a loss's value, which a callable lacks."
        if given.start_score is not None and np.size(given.start_score) not in (
            1,
            self.loss.n_outputs,
        ):
            yield f"start_score must be one number, or one for each of {self.loss.n_outputs}."

    def _linear_conflicts(self) -> Iterator[str]:
        sampled = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")
        for name in ("max_depth", "max_leaves", "goss", "leaf_method", "split_method", *sampled):
            if np.any(getattr(self.given, name) != getattr(BoostingParameters, name)):
                yield f"{name} has no meaning with booster='linear'."

    def _symmetric_conflicts(self) -> Iterator[str]:
        if self.split_method != "histogram":
            yield f"grow_policy='symmetric' has no split_method={self.split_method!r}."
        if self.given.prune:
            yield "prune would break the symmetry of grow_policy='symmetric'."
        if self.given.colsample_bynode < 1:
            yield "The nodes of a symmetric level share a split: use colsample_bylevel, not bynode."
        if self.max_depth > DEEPEST_SYMMETRIC:
            yield f"max_depth of a symmetric tree must be at most {DEEPEST_SYMMETRIC}."


def _are_finite(numbers: Any) -> bool:
    listed = [] if numbers is None else np.ravel(numbers).tolist()
    return all(isinstance(each, int | float) and np.isfinite(each) for each in listed)


def _are_two_shares(shares: Any) -> bool:
    return np.shape(shares) == (2,) and _are_finite(shares) and min(shares) > 0 and sum(shares) <= 1
