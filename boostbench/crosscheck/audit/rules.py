"""The rules of one audit: a model's parameters and convention, with every open choice settled."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from boostbench.crosscheck.audit.losses import Loss
from boostbench.libraries.importing.imported import FitDetails
from reference_impl.arrays import Floats
from reference_impl.conventions import Convention
from reference_impl.parameters import BoostingParameters

FLOAT64_EPSILON = 1e-9
FLOAT32_EPSILON = 1e-6


def epsilon_of(convention: Convention) -> float:
    """The largest relative error that passes. It depends on the library's precision alone."""
    in_float32 = "float32" in (convention.score_dtype, convention.leaf_dtype)
    return FLOAT32_EPSILON if in_float32 else FLOAT64_EPSILON


@dataclass(frozen=True)
class AuditParams:
    """What a model was told to do, and the formulas that follow from it."""

    given: BoostingParameters
    convention: Convention
    n_classes: int = 0  # 0 in regression
    mean_weight: float = 1.0
    details: FitDetails = field(default_factory=FitDetails)

    @cached_property
    def epsilon(self) -> float:
        """The largest relative error that passes."""
        return epsilon_of(self.convention)

    def rounded(self, parameter: float) -> float:
        """A parameter in the precision that the library keeps it in."""
        return float(np.dtype(self.convention.parameter_dtype).type(parameter))

    @cached_property
    def rate(self) -> float:
        """The learning rate."""
        return self.rounded(self.given.learning_rate)

    def rate_in(self, round_: int) -> float:
        """The learning rate of one round, which a schedule may set."""
        return self.rounded(self.details.rates[round_]) if self.details.rates else self.rate

    @cached_property
    def l1(self) -> float:
        """Alpha."""
        return self.rounded(self.given.reg_alpha)

    @cached_property
    def l2(self) -> float:
        """Lambda."""
        factor = self.mean_weight if self.convention.l2_per_mean_weight else 1.0
        return self.rounded(self.given.reg_lambda) * factor

    @cached_property
    def least_gain(self) -> float:
        """What a split must gain while the tree grows."""
        is_applied_later = self.given.prune or self.convention.stopping == "relative_gain"
        gamma = 0.0 if is_applied_later else self.rounded(self.given.min_split_gain)
        return max(gamma, self.convention.gain_floor)

    @cached_property
    def max_depth(self) -> float:
        """The bound on depth; infinite where there is none."""
        given = self.given
        if given.max_depth is None and given.max_leaves is None and given.grow_policy != "leafwise":
            return 6
        return np.inf if given.max_depth is None else given.max_depth

    @cached_property
    def max_leaves(self) -> float:
        """The bound on leaves; infinite where there is none."""
        given = self.given
        if given.max_depth is None and given.max_leaves is None and given.grow_policy == "leafwise":
            return 31
        return np.inf if given.max_leaves is None else given.max_leaves

    @cached_property
    def max_levels(self) -> int:
        """The bound on a symmetric tree's levels, each of which may double its leaves."""
        return int(min(self.max_depth, np.log2(self.max_leaves)))

    @cached_property
    def split_method(self) -> str:
        """Where candidate thresholds come from."""
        return self.given.split_method or self.convention.split_method

    @cached_property
    def split_score(self) -> str:
        """How a split is scored."""
        return self.given.split_score or self.convention.split_score

    @cached_property
    def categorical_method(self) -> str:
        """How features with many categories are split. Only one leaf and class can rank them."""
        if self.given.grow_policy == "symmetric" or self.outputs_by_tree[0].stop > 1:
            return "target_statistics"
        return self.given.categorical_method or self.convention.categorical_method

    @cached_property
    def leaf_method(self) -> str:
        """How a leaf gets its value."""
        return self.given.leaf_method or ("newton" if self.loss.is_smooth else "line_search")

    @cached_property
    def has_full_hessian(self) -> bool:
        """Whether a leaf's Newton step moves all classes together."""
        return self.convention.vector_leaves and self.loss.link == "softmax"

    @cached_property
    def outputs_by_tree(self) -> list[slice]:
        """The raw scores that each tree of a round adds to."""
        if self.convention.vector_leaves:
            return [slice(0, self.loss.n_outputs)]
        return [slice(output, output + 1) for output in range(self.loss.n_outputs)]

    @cached_property
    def loss(self) -> Loss:
        """The loss that the parameters name."""
        return Loss.of(self.given, self.convention, self.n_classes)

    @cached_property
    def is_fixed_point(self) -> bool:
        """Whether derivatives may be rounded to a common unit: where only histograms read them."""
        given, convention = self.given, self.convention
        return (
            convention.fixed_point
            and convention.score_dtype == "float64"
            and (self.split_method, self.split_score) == ("histogram", "newton")
            and self.leaf_method in ("newton", "line_search")
            and given.leaf_steps == self.outputs_by_tree[0].stop == 1
            and not (given.ordered_boosting or convention.leaves_use_all_rows)
        )

    def as_summed(
        self, gradients: Floats, hessians: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """One tree's derivatives, of every row, as its sums take them."""
        gradients, hessians = gradients.astype(np.float64), hessians.astype(np.float64)
        if not self.is_fixed_point:
            return gradients, hessians
        gradient_unit, hessian_unit = _unit(gradients, 15), _unit(hessians, 12)
        if not (gradient_unit and hessian_unit and hessians.min() >= 0):
            return gradients, hessians
        is_even = self.given.goss is None and len(np.unique(weights[weights > 0])) == 1
        is_spared = is_even and self.loss.name in ("logistic", "softmax")
        if not is_spared and hessians[hessians > 0].min() < 256 * hessian_unit:
            return gradients, hessians
        return (
            np.rint(gradients / gradient_unit) * gradient_unit,
            np.ceil(hessians / hessian_unit) * hessian_unit,
        )

    def step(self, gradient: Floats, mass: Floats, extra_l2: Floats | float = 0.0) -> Floats:
        """The best value of a leaf with these sums: -T(G) / (H + λ), within max_delta_step."""
        step = -divide(self._thresholded(gradient), mass + self.l2 + extra_l2)
        limit = self.rounded(self.given.max_delta_step)
        return np.clip(step, -limit, limit) if limit else step

    def score(self, gradient: Floats, mass: Floats, extra_l2: Floats | float = 0.0) -> Floats:
        """Twice the fall in loss that the step promises: T(G)² / (H + λ) unless it is clipped."""
        curvature = mass + self.l2 + extra_l2
        if not self.given.max_delta_step:
            return divide(self._thresholded(gradient) ** 2, curvature)
        step = self.step(gradient, mass, extra_l2)
        slope = self._thresholded(gradient) if self.convention.clipped_score_has_l1 else gradient
        return -(2 * slope * step + curvature * step**2)

    def _thresholded(self, gradient: Floats) -> Floats:
        if not self.l1:
            return gradient
        return np.sign(gradient) * np.maximum(np.abs(gradient) - self.l1, 0)


def divide(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, or 0 where the denominator is not positive: an empty leaf takes no step."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _unit(values: Floats, bits: int) -> float | None:
    """The least power of two of which 2**bits exceed √2 times every size, if it is fine enough.

    It is where 2,000 values, and half of those that are not zero, reach 1/256 of those 2**bits.
    """
    sizes = np.abs(values[values != 0])
    unit = 2.0 ** (int(np.frexp(np.sqrt(2) * sizes.max(initial=0))[1]) - bits)
    is_fine = np.count_nonzero(sizes >= 2 ** (bits - 8) * unit) >= max(len(sizes) / 2, 2000)
    return unit if is_fine and np.isfinite(sizes).all() and 2.0**-100 <= unit <= 2.0**100 else None
