"""A loss measures how wrong a raw score is, and gives the derivatives that the trees are fitted to.

Labels `y` have shape (n_rows,); for classification they are class indices. Raw scores, gradients
and hessians have shape (n_rows, n_outputs). A `Loss` is plain numpy and unweighted, apart from its
base score and line searches, which take the rows' weights or None.

`Derivatives` then weights the gradients and hessians, and lays them out for a grower. For the three
commonest losses it does all that in one compiled pass.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numba import prange
from scipy import optimize, special

from reference_impl import jit
from reference_impl.arrays import EPSILON, Flags, Floats, Integers
from reference_impl.conventions import Convention, Precision, QuantileMethod, SplitScore, round_to
from reference_impl.jit import fast_exp, index, signed, thread_span
from reference_impl.model import Link
from reference_impl.quantiles import quantile

Objective = Callable[[Floats, Floats], tuple[Floats, Floats]]

# A pure leaf has no finite best log-odds, so a line search on a log scale ends here.
LONGEST_LOG_STEP = 16.0
LONGEST_STEP = 1e30
MAX_BASE_SCORE_SEARCHES = 50
LEAST_CURVATURE = float(np.float32(1e-6))  # that a Newton step from zero divides by
# A mean gradient this small, as a share of the gradients' size, is rounding. A user's objective
# may compute in float32.
GRADIENT_TOLERANCE, CUSTOM_GRADIENT_TOLERANCE = 1e-13, 1e-7

SQUARED, LOGISTIC, SOFTMAX = 0, 1, 2  # the losses that have a kernel
BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Labels:
    """All that is known of the rows beside their features."""

    y: Floats  # values or class indices
    weights: Floats | None = None  # None where all rows weigh the same
    offsets: Floats | None = None  # (n_rows, n_outputs): added to the raw scores
    queries: Integers | None = None  # a code a row, for ranking

    def __getitem__(self, rows: Integers | Flags | slice) -> "Labels":
        parts: list[Any] = [self.y, self.weights, self.offsets, self.queries]
        return Labels(*(None if each is None else each[rows] for each in parts))  # type: ignore[arg-type]

    def with_offsets(self, raw: Floats) -> Floats:
        """Raw scores of shape (n_rows, n_outputs), plus the offsets, in the scores' precision."""
        return raw if self.offsets is None else raw + self.offsets.astype(raw.dtype)

    def rounded(self, precision: Precision) -> "Labels":
        """As a library that reads them in this precision sees them."""
        weights = None if self.weights is None else round_to(self.weights, precision)
        return replace(self, y=round_to(self.y, precision), weights=weights)

    def scaled(self, positive_weight: float) -> "Labels":
        """With the positive class's weights multiplied."""
        if positive_weight == 1:
            return self
        return replace(self, weights=self.all_weights * np.where(self.y == 1, positive_weight, 1.0))

    @property
    def all_weights(self) -> Floats:
        """A weight for each row, even where none was given."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def has_even_weights(self) -> bool:
        """Whether all rows that weigh anything weigh the same."""
        return self.weights is None or not np.ptp(self.weights[self.weights > 0])

    @property
    def mean_weight(self) -> float:
        """The mean of the rows' weights."""
        return 1.0 if self.weights is None else float(self.weights.mean())


@dataclass(frozen=True)
class Loss(ABC):
    """What the boosting loop needs of a loss."""

    convention: Convention
    n_outputs: int = 1

    link: ClassVar[Link] = "identity"
    # A loss with no curvature to use has 1 for a hessian, and gets its leaves by line search.
    is_smooth: ClassVar[bool] = True
    parameters: ClassVar[dict[str, str]] = {}  # its fields, and the estimator's names for them

    @abstractmethod
    def value(self, y: Floats, raw: Floats) -> Floats:
        """The loss of each row."""

    @abstractmethod
    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """Gradients and hessians with respect to the raw scores."""

    @abstractmethod
    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        """The best constant raw score, of shape (n_outputs,)."""

    def base_score_with(self, y: Floats, weights: Floats | None, offsets: Floats) -> Floats:
        """The best constant to add to these offsets."""
        if not self.is_smooth:
            return self.base_score(y - offsets[:, 0], weights)
        near = self.base_score(y, weights) - np.average(offsets, axis=0, weights=weights)
        return near + self._search_constant(y, weights, offsets + near, GRADIENT_TOLERANCE)

    def check_labels(self, y: Floats) -> None:  # noqa: B027
        """Raise ValueError for labels on which the loss is not defined."""

    def on(self, labels: Labels) -> "Loss":
        """The loss of these rows and no others, where a row's loss depends on its query."""
        return self

    def mean_value(self, labels: Labels, raw: Floats) -> float:
        """The weighted mean of the rows' losses."""
        return float(np.average(self.value(labels.y, raw), weights=labels.weights))

    @property
    def weight_factor(self) -> float:
        """What the weighted derivatives are multiplied by."""
        return 1.0

    @cached_property
    def outputs_by_tree(self) -> list[slice]:
        """The raw scores that each tree of a round adds to."""
        if self.convention.vector_leaves:
            return [slice(0, self.n_outputs)]
        return [slice(output, output + 1) for output in range(self.n_outputs)]

    @property
    def changes_by_round(self) -> bool:
        """Whether `for_round` has anything to do."""
        return False

    def for_round(self, y: Floats, raw: Floats, weights: Floats | None) -> "Loss":
        """The loss of one round, given the rows that it trains on."""
        return self

    def line_search(
        self, y: Floats, raw: Floats, weights: Floats | None, direction: Floats
    ) -> float:
        """The step along `direction` that minimises the loss: Friedman (2001), algorithm 1."""

        def slope(step: float) -> float:
            gradients, _ = self.derivatives(y, raw + step * direction)
            return float(np.average(np.sum(gradients * direction, axis=1), weights=weights))

        if (at_zero := slope(0.0)) == 0:
            return 0.0
        end = -np.sign(at_zero) / np.abs(direction).max()
        longest = abs(end) * (LONGEST_STEP if self.link == "identity" else LONGEST_LOG_STEP)
        while slope(end) * at_zero > 0:
            if abs(end) >= longest:
                return float(end)
            end *= 2
        return float(optimize.brentq(slope, 0.0, end, xtol=1e-14, maxiter=500))

    def leaf_value(self, y: Floats, raw: Floats, weights: Floats | None, output: int) -> float:
        """The constant that, added to one output of these rows, minimises their loss."""
        direction = np.zeros(raw.shape)
        direction[:, output] = 1
        return self.line_search(y, raw, weights, direction)

    def kernel_number(self, has_weights: bool) -> int | None:
        """The loss's kernel, if it has one that rounds as the convention does."""
        return None

    def _search_constant(
        self, y: Floats, weights: Floats | None, offsets: Floats, tolerance: float
    ) -> Floats:
        """Where the gradients add up to zero, by line searches along Newton's direction.

        A loss that no constant minimises, such as one that only ranks, starts from zero.
        """
        score = np.zeros(self.n_outputs)
        for _ in range(MAX_BASE_SCORE_SEARCHES if self.n_outputs > 1 else 1):
            raw = offsets + score
            gradients, hessians = self.derivatives(y, raw)
            slope, size, curvature = (
                np.average(each, axis=0, weights=weights)
                for each in (gradients, np.abs(gradients), hessians)
            )
            if (np.abs(slope) <= tolerance * size).all():
                break
            direction = -slope / np.where(curvature > EPSILON * size, curvature, 1)
            direction /= max(np.abs(direction).max(), 1)  # the search is exact to a share of it
            try:
                with np.errstate(all="ignore"):
                    step = direction * self.line_search(y, raw, weights, direction)
            except ValueError:  # the search left the scores for which the objective is defined
                break
            if np.abs(step).max() >= LONGEST_STEP:
                break
            score += step
        return score

    def _mean(self, y: Floats, weights: Floats | None) -> float:
        real = np.dtype(self.convention.mean_dtype).type
        if weights is None:
            return float(real(mean(y, None)))
        return float(real((y * weights).astype(real).sum(dtype=np.float64) / weights.sum()))

    def _before_weighting(self, gradients: Floats) -> Floats:
        """Gradients as they are when the weights multiply them."""
        if not self.convention.rounds_before_weighting:
            return gradients
        return gradients.astype(self.convention.derivative_dtype).astype(gradients.dtype)


class Squared(Loss):
    """Half the squared error."""

    def value(self, y: Floats, raw: Floats) -> Floats:
        return (raw[:, 0] - y) ** 2 / 2

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        return self._before_weighting(raw - y[:, None]), np.ones_like(raw)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        return np.array([self._mean(y, weights)])

    def kernel_number(self, has_weights: bool) -> int | None:
        return None if has_weights and self.convention.rounds_before_weighting else SQUARED


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss, whose minimiser is a quantile."""

    level: float = 0.5
    is_smooth = False
    parameters: ClassVar = {"level": "quantile"}

    def value(self, y: Floats, raw: Floats) -> Floats:
        error = raw[:, 0] - y
        return np.maximum((1 - self.level) * error, -self.level * error)

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        error = raw - y[:, None]
        over = error >= 0 if self.convention.quantile_gradient_at_zero == "over" else error > 0
        return self._before_weighting(np.where(over, 1 - self.level, -self.level)), np.ones_like(
            raw
        )

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        score = self._quantile(y, self.level, weights, self.convention.start_quantile_method)
        return np.array([score], self.convention.label_dtype).astype(np.float64)

    def leaf_value(self, y: Floats, raw: Floats, weights: Floats | None, output: int) -> float:
        residuals = (y - raw[:, 0]).astype(raw.dtype, copy=False)
        return self._quantile(residuals, self.level, weights, self.convention.quantile_method)

    def _quantile(
        self, values: Floats, level: float, weights: Floats | None, method: QuantileMethod
    ) -> float:
        weighted_method = self.convention.weighted_quantile_method
        return quantile(values.astype(np.float64), level, weights, method, weighted_method)


class Absolute(Quantile):
    """The absolute error, whose minimiser is the median: Friedman (2001), algorithm 3."""

    parameters: ClassVar = {}

    def value(self, y: Floats, raw: Floats) -> Floats:
        return np.abs(raw[:, 0] - y)

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        error = raw - y[:, None]
        at_zero = self.convention.absolute_gradient_at_zero
        return np.where(error == 0, at_zero, np.sign(error)), np.ones_like(raw)


@dataclass(frozen=True)
class Huber(Quantile):
    """Squared error up to `delta`, linear beyond it: Friedman (2001), algorithm 4."""

    delta: float = 1.0
    delta_quantile: float | None = None  # if given, each round sets delta from its errors
    parameters: ClassVar = {"delta": "huber_delta", "delta_quantile": "huber_quantile"}

    def value(self, y: Floats, raw: Floats) -> Floats:
        error = np.abs(raw[:, 0] - y)
        return np.where(error <= self.delta, error**2 / 2, self.delta * (error - self.delta / 2))

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        return np.clip(raw - y[:, None], -self.delta, self.delta), np.ones_like(raw)

    @property
    def changes_by_round(self) -> bool:
        return self.delta_quantile is not None

    def for_round(self, y: Floats, raw: Floats, weights: Floats | None) -> Loss:
        if self.delta_quantile is None:
            return self
        errors, method = np.abs(y - raw[:, 0]), self.convention.quantile_method
        return replace(self, delta=self._quantile(errors, self.delta_quantile, weights, method))

    def leaf_value(self, y: Floats, raw: Floats, weights: Floats | None, output: int) -> float:
        median = super().leaf_value(y, raw, weights, output)
        return median + mean(np.clip(y - raw[:, 0] - median, -self.delta, self.delta), weights)


@dataclass(frozen=True)
class PseudoHuber(Loss):
    """A smooth curve that is squared error near zero, and linear far beyond `delta`."""

    delta: float = 1.0
    parameters: ClassVar = {"delta": "huber_delta"}

    def value(self, y: Floats, raw: Floats) -> Floats:
        return self.delta**2 * (np.hypot(1, (raw[:, 0] - y) / self.delta) - 1)

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        error, delta_squared = raw - y[:, None], raw.dtype.type(self.delta) ** 2
        root = np.sqrt(1 + error**2 / delta_squared)
        return error / root, delta_squared / ((delta_squared + error**2) * root)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        if self.convention.pseudo_huber_start == "newton_step":
            return newton_step_from_zero(self, Labels(y, weights))
        median = np.full((len(y), 1), np.median(y))
        return median[0] + self._search_constant(y, weights, median, GRADIENT_TOLERANCE)


class Poisson(Loss):
    """The negative Poisson log-likelihood, less its constant, with a log link."""

    link = "log"

    def value(self, y: Floats, raw: Floats) -> Floats:
        return np.exp(raw[:, 0]) - y * raw[:, 0]

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        means, labels = exp(raw), y[:, None]
        if self.convention.poisson_hessian == "blended":
            return means - labels, (2 * means + labels) / 3
        return means - labels, exp(raw + self.convention.poisson_hessian_shift)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        return np.log([max(self._mean(y, weights), EPSILON)])

    def check_labels(self, y: Floats) -> None:
        if y.min() < 0 or not y.any():
            name = type(self).__name__.lower()
            raise ValueError(f"loss={name!r} needs a y that is never negative, and not all zero.")


class Gamma(Poisson):
    """The negative gamma log-likelihood, less its constant, with a log link."""

    def value(self, y: Floats, raw: Floats) -> Floats:
        return raw[:, 0] + y * np.exp(-raw[:, 0])

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        # XGBoost, alone in float32, divides by the mean.
        ratio = y[:, None] / exp(raw) if raw.dtype == np.float32 else y[:, None] * np.exp(-raw)
        return 1 - ratio, ratio

    def check_labels(self, y: Floats) -> None:
        if y.min() <= 0:
            raise ValueError("loss='gamma' needs a y above zero; loss='tweedie' allows zeros.")


@dataclass(frozen=True)
class Tweedie(Poisson):
    """For sums of a Poisson number of gamma claims, whose variance is the mean to this power."""

    power: float = 1.5
    parameters: ClassVar = {"power": "tweedie_power"}

    def value(self, y: Floats, raw: Floats) -> Floats:
        score, power = raw[:, 0], self.power
        # exprel keeps the second term finite at a power of 1, which is Poisson's loss.
        claims = y * score * special.exprel((1 - power) * score)
        return np.exp((2 - power) * score) / (2 - power) - claims

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        power = float(raw.dtype.type(self.power))
        falling, rising, labels = exp((1 - power) * raw), exp((2 - power) * raw), y[:, None]
        return rising - labels * falling, (2 - power) * rising - labels * (1 - power) * falling


class Logistic(Loss):
    """The binary log loss on log-odds."""

    link = "logit"

    def value(self, y: Floats, raw: Floats) -> Floats:
        return np.logaddexp(0, raw[:, 0]) - y * raw[:, 0]

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        form, labels = self.convention.logistic_form, y[:, None]
        if form == "from_probability":
            p = special.expit(raw)
            gradients = p - labels
        else:
            # 1 - p keeps all its digits this way, however near p is to 1.
            gradients = (1 - 2 * labels) * special.expit((1 - 2 * labels) * raw)
            p = np.abs(gradients) if form == "from_error" else labels + gradients
        return gradients, np.maximum(p * (1 - p), self.convention.hessian_floor)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        return np.array([log_odds(self._mean(y, weights))])

    def kernel_number(self, has_weights: bool) -> int | None:
        is_usual = self.convention.logistic_form == "from_probability"
        # In float32, the last bit of the kernel's `fast_exp` would show.
        return LOGISTIC if is_usual and self.convention.score_dtype == "float64" else None


class Exponential(Loss):
    """AdaBoost's loss on half the log-odds: Friedman, Hastie & Tibshirani (2000)."""

    link = "half_logit"

    def value(self, y: Floats, raw: Floats) -> Floats:
        return np.exp(-(2 * y - 1) * raw[:, 0])

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        losses = self.value(y, raw)[:, None]
        return -(2 * y[:, None] - 1) * losses, losses

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        return np.array([log_odds(self._mean(y, weights)) / 2])


class Softmax(Loss):
    """The multiclass log loss, with the diagonal of its hessian."""

    link = "softmax"

    @property
    def hessian_factor(self) -> float:
        """Libraries inflate the diagonal to make up for the terms that it leaves out."""
        k = self.n_outputs
        factors = {"doubled": 2.0, "k_over_k_minus_1": k / (k - 1)}
        return factors.get(self.convention.softmax_hessian, 1.0)

    def value(self, y: Floats, raw: Floats) -> Floats:
        return special.logsumexp(raw, axis=1) - raw[np.arange(len(y)), y.astype(np.intp)]

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        # XGBoost, alone in float32, never shifts scores up. All add the classes in order.
        floor = 0 if raw.dtype == np.float32 else -np.inf
        powers = exp(raw - raw.max(axis=1, keepdims=True, initial=floor))
        p = powers / np.cumsum(powers, axis=1, dtype=np.float64)[:, -1:].astype(raw.dtype)
        gradients = p - (y[:, None] == np.arange(self.n_outputs))
        hessians = self.hessian_factor * p * (1 - p)
        if self.convention.softmax_hessian == "absolute_gradient":
            hessians = np.abs(gradients)
        return gradients, np.maximum(hessians, self.convention.hessian_floor)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        totals = np.bincount(y.astype(np.intp), weights, minlength=self.n_outputs)
        rule = self.convention.softmax_start
        smoothing = 1e-6 if rule == "centred_smoothed" else 0.0
        logs = np.log(np.maximum(totals / totals.sum() + smoothing, EPSILON))
        return logs if rule == "log_frequency" else logs - logs.mean()

    def kernel_number(self, has_weights: bool) -> int | None:
        is_usual = self.convention.softmax_hessian != "absolute_gradient"
        return SOFTMAX if is_usual and self.convention.score_dtype == "float64" else None


@dataclass(frozen=True, kw_only=True)
class Custom(Loss):
    """A user's `objective(y, raw) -> (gradients, hessians)`."""

    objective: Objective

    def value(self, y: Floats, raw: Floats) -> Floats:
        raise ValueError("A callable loss gives only derivatives; pass eval_metric to score it.")

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        scores = raw[:, 0] if self.n_outputs == 1 else raw
        gradients, hessians = map(np.asarray, self.objective(y.copy(), scores.copy()))
        if gradients.shape != scores.shape or hessians.shape != scores.shape:
            raise ValueError(
                f"loss must return gradients and hessians of shape {scores.shape}; "
                f"got {gradients.shape} and {hessians.shape}."
            )
        if not (np.isfinite(gradients).all() and np.isfinite(hessians).all()) or hessians.min() < 0:
            raise ValueError("loss must return finite gradients and non-negative finite hessians.")
        return gradients.reshape(raw.shape), hessians.reshape(raw.shape)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        return self.base_score_with(y, weights, np.zeros((len(y), self.n_outputs)))

    def base_score_with(self, y: Floats, weights: Floats | None, offsets: Floats) -> Floats:
        return self._search_constant(y, weights, offsets, CUSTOM_GRADIENT_TOLERANCE)


class CustomLogit(Custom):
    """A user's objective on log-odds."""

    link = "logit"


class CustomSoftmax(Custom):
    """A user's objective on one score a class."""

    link = "softmax"


# The names that `loss` takes. A loss's link tells whether it is for classification.
LOSSES: dict[str, type[Loss]] = {
    "squared": Squared,
    "absolute": Absolute,
    "huber": Huber,
    "pseudo_huber": PseudoHuber,
    "quantile": Quantile,
    "poisson": Poisson,
    "gamma": Gamma,
    "tweedie": Tweedie,
    "logistic": Logistic,
    "exponential": Exponential,
    "softmax": Softmax,
}
REGRESSION_LINKS = ("identity", "log")


def mean(values: Floats, weights: Floats | None) -> float:
    """The weighted mean, summed in float64."""
    return float(np.average(values.astype(np.float64, copy=False), weights=weights))


def log_odds(share: float) -> float:
    """The log-odds of the positive class, kept finite."""
    return float(special.logit(np.clip(share, EPSILON, 1 - EPSILON)))


def exp(raw: Floats) -> Floats:
    """e**raw. numpy's float32 `exp` is a few bits off C's `expf`, which its complex one calls."""
    return np.exp(raw.astype(np.complex64)).real if raw.dtype == np.float32 else np.exp(raw)


# Weighted derivatives, in the layout that a grower reads.


def weighted_derivatives(loss: Loss, labels: Labels, raw: Floats) -> tuple[Floats, Floats]:
    """Gradients and hessians of shape (n_rows, n_outputs), rounded as the convention rounds."""
    weights = labels.all_weights.astype(raw.dtype)[:, None]
    precision = loss.convention.derivative_dtype

    def weighted(derivatives: Floats) -> Floats:
        if _weights_come_last(loss.convention, labels):
            return derivatives.astype(precision) * weights
        return (derivatives.astype(raw.dtype, copy=False) * weights).astype(precision)

    gradients, hessians = loss.derivatives(labels.y.astype(raw.dtype, copy=False), raw)
    if (factor := float(loss.weight_factor)) != 1:
        return weighted(gradients) * factor, weighted(hessians) * factor
    return weighted(gradients), weighted(hessians)


def newton_step_from_zero(loss: Loss, labels: Labels) -> Floats:
    """What some libraries take for a base score, in place of the best constant."""
    zeros = np.zeros((len(labels.y), loss.n_outputs), loss.convention.score_dtype)
    gradients, hessians = weighted_derivatives(loss, labels, zeros)
    curvature = np.maximum(hessians.sum(axis=0, dtype=np.float64), LEAST_CURVATURE)
    return -gradients.sum(axis=0, dtype=np.float64) / curvature


def _weights_come_last(convention: Convention, labels: Labels) -> bool:
    """Whether rounded derivatives are weighted in float64, so that a weight of 3 is 3 rows."""
    return labels.weights is not None and not convention.rounds_after_weighting


def tree_derivatives(
    gradients: Floats, hessians: Floats, labels: Labels, split_score: SplitScore
) -> Floats:
    """One tree's derivatives, of shape (n_rows, 1 + leaf_width): a hessian, then the gradients.

    Unless splits have Newton's score, a row's weight stands in for its hessian.
    """
    hessians = hessians.mean(axis=1) if split_score == "newton" else labels.all_weights
    return np.column_stack([hessians.astype(gradients.dtype), gradients])


class Derivatives:
    """Computes each round's `tree_derivatives`, for all its trees, into one array."""

    def __init__(self, loss: Loss, labels: Labels, split_score: SplitScore, n_threads: int) -> None:
        self.labels, self.split_score = labels, split_score
        convention, leaf_width = loss.convention, loss.outputs_by_tree[0].stop
        shape = (len(loss.outputs_by_tree), len(labels.y), 1 + leaf_width)
        self.by_tree = self.rounded = np.empty(shape, convention.derivative_dtype)
        kernel_weights: Floats = np.empty(0)
        if _weights_come_last(convention, labels):
            self.by_tree = np.empty(shape)
        elif labels.weights is not None:
            kernel_weights = labels.weights
        self.kernel = loss.kernel_number(labels.weights is not None) if leaf_width == 1 else None
        self.y = np.require(labels.y, convention.score_dtype, ["C", "W"])
        self.weights = np.require(kernel_weights, convention.score_dtype, ["C", "W"])
        self.scratch = np.empty((n_threads, loss.n_outputs + 2, BLOCK_ROWS))

    def at(self, loss: Loss, scores: Floats) -> Floats:
        """Shape (n_trees, n_rows, 1 + leaf_width), at scores of shape (n_outputs, n_rows)."""
        labels = self.labels
        if self.kernel is None:
            gradients, hessians = weighted_derivatives(loss, labels, scores.T)
            for position, outputs in enumerate(loss.outputs_by_tree):
                self.by_tree[position] = tree_derivatives(
                    gradients[:, outputs], hessians[:, outputs], labels, self.split_score
                )
            return self.by_tree
        floor = float(loss.convention.hessian_floor)
        factor = loss.hessian_factor if isinstance(loss, Softmax) else 1.0
        out = self.rounded.reshape(len(self.by_tree), -1)
        fill_derivatives(
            self.kernel, self.y, scores, self.weights, floor, factor, out, self.scratch
        )
        if self.by_tree is not self.rounded:
            np.multiply(self.rounded, labels.all_weights[:, None], out=self.by_tree)
        if self.split_score != "newton":
            self.by_tree[:, :, 0] = 1.0 if labels.weights is None else labels.weights
        return self.by_tree


# In these kernels, arithmetic is in the scores' own precision. `out` has shape (n_outputs,
# 2 n_rows), with each hessian before its gradient. `weights` is empty where rows have none.


@jit.inlined
def store_row(out: Floats, row: int, hessian: Any, gradient: Any, weights: Floats) -> None:
    """Write a row's weighted derivatives. `out` is flat, so that the stores can be vectorised."""
    if len(weights):
        hessian, gradient = hessian * weights[row], gradient * weights[row]
    out[index(2) * row], out[index(2) * row + index(1)] = hessian, gradient


@jit.kernel
def squared_derivatives(y: Floats, scores: Floats, weights: Floats, out: Floats) -> None:
    """g = F - y, h = 1"""
    for row in range(index(len(y))):
        store_row(out, row, scores.dtype.type(1), scores[row] - y[row], weights)


@jit.kernel
def logistic_derivatives(
    y: Floats, scores: Floats, weights: Floats, floor: float, out: Floats
) -> None:
    """g = p - y, h = p (1 - p)"""
    real = scores.dtype.type
    for row in range(index(len(y))):
        p = real(1) / (real(1) + real(fast_exp(-scores[row])))
        store_row(out, row, max(p * (real(1) - p), real(floor)), p - y[row], weights)


@jit.kernel
def softmax_derivatives(
    y: Floats,
    scores: Floats,
    weights: Floats,
    floor: float,
    factor: float,
    out: Floats,
    start: int,
    scratch: Floats,
) -> None:
    """g = p - [y = k], h = factor p (1 - p), for the rows from `start` on."""
    real, n_classes, stop = scores.dtype.type, len(scores), start + len(y)
    largest, total = scratch[n_classes, : len(y)], scratch[n_classes + 1, : len(y)]
    for row in range(len(y)):
        largest[row], total[row] = -np.inf, 0.0
    for k in range(n_classes):
        class_scores = scores[k, start:stop]
        for row in range(len(y)):
            largest[row] = max(largest[row], class_scores[row])
    for k in range(n_classes):
        class_scores, powers = scores[k, start:stop], scratch[k]
        for row in range(len(y)):
            powers[row] = real(fast_exp(class_scores[row] - real(largest[row])))
            total[row] += powers[row]
    for k in range(n_classes):
        block_out, powers = out[k, 2 * start : 2 * stop], scratch[k]
        for row in range(index(len(y))):
            p = real(powers[row]) / real(total[row])
            hessian = max(real(factor) * p * (real(1) - p), real(floor))
            store_row(block_out, row, hessian, p - real(y[row] == k), weights)


@jit.parallel_entry
def fill_derivatives(
    loss: int,
    y: Floats,
    scores: Floats,
    weights: Floats,
    floor: float,
    factor: float,
    out: Floats,
    scratch: Floats,
) -> None:
    """Write every row's derivatives. `scratch` has shape (n_threads, n_outputs + 2, BLOCK_ROWS)."""
    for thread in prange(len(scratch)):
        first, last = thread_span(len(y), signed(thread), len(scratch))
        fill_rows(loss, y, scores, weights, floor, factor, out, scratch[thread], first, last)


@jit.kernel
def fill_rows(
    loss: int,
    y: Floats,
    scores: Floats,
    weights: Floats,
    floor: float,
    factor: float,
    out: Floats,
    scratch: Floats,
    first: int,
    last: int,
) -> None:
    """One thread's rows, block by block."""
    for start in range(first, last, BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, last)
        labels, block_weights = y[start:stop], weights[start:stop]
        block_out = out[0, 2 * start : 2 * stop]
        if loss == SQUARED:
            squared_derivatives(labels, scores[0, start:stop], block_weights, block_out)
        elif loss == LOGISTIC:
            logistic_derivatives(labels, scores[0, start:stop], block_weights, floor, block_out)
        else:
            softmax_derivatives(labels, scores, block_weights, floor, factor, out, start, scratch)
