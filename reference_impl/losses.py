"""A loss says how wrong a raw score is, and gives the derivatives that the trees are fitted to.

Labels `y` have shape (n_rows,); for classification they are class indices. Raw scores, gradients
and hessians have shape (n_rows, n_outputs). Everything here is plain numpy and unweighted, apart
from the starts and line searches, which take the rows' weights or None.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import optimize, special

from reference_impl.arrays import Floats
from reference_impl.conventions import Convention, QuantileMethod
from reference_impl.model import Link
from reference_impl.quantiles import quantile

Objective = Callable[[Floats, Floats], tuple[Floats, Floats]]

EPSILON = float(np.finfo(np.float64).eps)
# A pure leaf has no finite best log-odds, so a line search on a log scale ends here.
LONGEST_LOG_STEP = 16.0
LONGEST_STEP = 1e30
MOST_START_SEARCHES = 50
FLAT = 1e-7  # a mean gradient this small, as a share of the gradients' size, is float32's rounding


@dataclass(frozen=True)
class Loss(ABC):
    """What the boosting loop needs of a loss."""

    convention: Convention
    n_outputs: int = 1

    link: ClassVar[Link] = "identity"
    # A loss with no curvature to use has 1 for a hessian, and gets its leaves by line search.
    is_smooth: ClassVar[bool] = True

    @abstractmethod
    def value(self, y: Floats, raw: Floats) -> Floats:
        """The loss of each row."""

    @abstractmethod
    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        """Gradients and hessians with respect to the raw scores."""

    @abstractmethod
    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        """The best constant raw score, of shape (n_outputs,)."""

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

    def _mean(self, y: Floats, weights: Floats | None) -> float:
        real = np.dtype(self.convention.mean_dtype).type
        if weights is None:
            return float(real(mean(y, None)))
        return float(real((y * weights).astype(real).sum(dtype=np.float64) / weights.sum()))

    def _unweighted(self, gradients: Floats) -> Floats:
        """Gradients as they are when the weights multiply them."""
        if not self.convention.rounds_before_weighting:
            return gradients
        return gradients.astype(self.convention.derivative_dtype).astype(gradients.dtype)


class Squared(Loss):
    """Half the squared error."""

    def value(self, y: Floats, raw: Floats) -> Floats:
        return (raw[:, 0] - y) ** 2 / 2

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        return self._unweighted(raw - y[:, None]), np.ones_like(raw)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        return np.array([self._mean(y, weights)])


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss, whose minimiser is a quantile."""

    level: float = 0.5
    is_smooth = False

    def value(self, y: Floats, raw: Floats) -> Floats:
        error = raw[:, 0] - y
        return np.maximum((1 - self.level) * error, -self.level * error)

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        error = raw - y[:, None]
        over = error >= 0 if self.convention.quantile_gradient_at_zero == "over" else error > 0
        return self._unweighted(np.where(over, 1 - self.level, -self.level)), np.ones_like(raw)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        first = self._quantile(y, self.level, weights, self.convention.start_quantile_method)
        return np.array([first], self.convention.label_dtype).astype(np.float64)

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


@dataclass(frozen=True, kw_only=True)
class Custom(Loss):
    """A user's `objective(y, raw) -> (gradients, hessians)`."""

    objective: Objective

    def value(self, y: Floats, raw: Floats) -> Floats:
        raise ValueError("A callable loss gives only derivatives; pass eval_metric to score it.")

    def derivatives(self, y: Floats, raw: Floats) -> tuple[Floats, Floats]:
        given = raw[:, 0] if self.n_outputs == 1 else raw
        gradients, hessians = map(np.asarray, self.objective(y.copy(), given.copy()))
        if gradients.shape != given.shape or hessians.shape != given.shape:
            raise ValueError(
                f"loss must return gradients and hessians of shape {given.shape}; "
                f"got {gradients.shape} and {hessians.shape}."
            )
        if not (np.isfinite(gradients).all() and np.isfinite(hessians).all()) or hessians.min() < 0:
            raise ValueError("loss must return finite gradients and non-negative finite hessians.")
        return gradients.reshape(raw.shape), hessians.reshape(raw.shape)

    def base_score(self, y: Floats, weights: Floats | None) -> Floats:
        """Where the gradients add up to zero, by line searches along Newton's direction.

        A loss that no constant minimises, such as one that only ranks, starts from zero.
        """
        start = np.zeros(self.n_outputs)
        for _ in range(MOST_START_SEARCHES if self.n_outputs > 1 else 1):
            raw = np.tile(start, (len(y), 1))
            gradients, hessians = self.derivatives(y, raw)
            slope, size, curvature = (
                np.average(each, axis=0, weights=weights)
                for each in (gradients, np.abs(gradients), hessians)
            )
            if (np.abs(slope) <= FLAT * size).all():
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
            start += step
        return start


class CustomLogit(Custom):
    """A user's objective on log-odds."""

    link = "logit"


class CustomSoftmax(Custom):
    """A user's objective on one score a class."""

    link = "softmax"


def mean(values: Floats, weights: Floats | None) -> float:
    """The weighted mean, summed in float64."""
    return float(np.average(values.astype(np.float64, copy=False), weights=weights))


def log_odds(share: float) -> float:
    """The log-odds of the positive class, kept finite."""
    return float(special.logit(np.clip(share, EPSILON, 1 - EPSILON)))


def exp(raw: Floats) -> Floats:
    """e**raw. numpy's float32 `exp` is a few bits off C's `expf`, which its complex one calls."""
    return np.exp(raw.astype(np.complex64)).real if raw.dtype == np.float32 else np.exp(raw)
