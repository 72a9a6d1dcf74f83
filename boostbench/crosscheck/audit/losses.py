"""The audit's own statement of each loss. It takes no formula from the reference.

A loss is one function, which gives each row's loss and its two derivatives. The base score and the
line searches follow from that. Labels have shape (n_rows, 1) and raw scores (n_rows, n_outputs),
both in the library's precision, and the order of the arithmetic is the libraries'.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from boostbench.crosscheck.audit.ranking import pair_sums
from reference_impl.arrays import EPSILON, Floats
from reference_impl.conventions import Convention, round_to
from reference_impl.model import Link

LONGEST_LOG_STEP, LONGEST_STEP = 16.0, 1e30  # a line search ends here, as in a pure leaf
OBJECTIVE_ROUNDING = 1e-6  # a user's objective may compute in float32


class Terms(NamedTuple):
    """Each row's unweighted loss, gradients and hessians. The loss is only ever compared."""

    value: Any
    gradients: Floats
    hessians: Floats


Statement = Callable[["Loss", Floats, Floats], Terms]


class Formula(NamedTuple):
    terms: Statement
    link: Link
    # The best constant: the link of the mean label, a quantile, the gradients' root, or any at all.
    constant: Literal["mean", "quantile", "root", "any"]


FORMULAS: dict[str, Formula] = {}


def stated(link: Link = "identity", constant: Any = "mean") -> Callable[[Statement], Statement]:
    """Enter a function as the loss of its name."""

    def enter(terms: Statement) -> Statement:
        FORMULAS[terms.__name__] = Formula(terms, link, constant)
        return terms

    return enter


@stated()
def squared(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    return Terms((raw - y) ** 2 / 2, loss.before_weighting(raw - y), np.ones_like(raw))


@stated(constant="quantile")
def absolute(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    at_zero = loss.convention.absolute_gradient_at_zero
    return Terms(
        np.abs(raw - y), np.select([raw > y, raw < y], [1, -1], at_zero), np.ones_like(raw)
    )


@stated(constant="quantile")
def quantile(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    is_over = raw >= y if loss.convention.quantile_gradient_at_zero == "over" else raw > y
    slope = is_over - np.float64(loss.given.quantile)
    return Terms(slope * (raw - y), loss.before_weighting(slope), np.ones_like(raw))


@stated(constant="quantile")
def huber(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    slope = np.clip(raw - y, -loss.delta, loss.delta)
    return Terms(slope * (raw - y - slope / 2), slope, np.ones_like(raw))


@stated(constant="root")
def pseudo_huber(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    squares, scale = np.square(raw - y), np.square(raw.dtype.type(loss.delta))
    root = np.sqrt(1 + squares / scale)
    return Terms(scale * root, (raw - y) / root, scale / ((scale + squares) * root))


@stated("log")
def poisson(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    mean, convention = _exp(raw), loss.convention
    hessians = _exp(raw + convention.poisson_hessian_shift)
    if convention.poisson_hessian == "blended":
        hessians = (2 * mean + y) / 3
    return Terms(mean - y * raw, mean - y, hessians)


@stated("log")
def gamma(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    actual_to_expected = y / _exp(raw) if raw.dtype == np.float32 else y * _exp(-raw)
    return Terms(raw + actual_to_expected, 1 - actual_to_expected, actual_to_expected)


@stated("log")
def tweedie(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    power = float(raw.dtype.type(loss.given.tweedie_power))
    low, high = 1 - power, 2 - power
    of_labels, of_means = _exp(low * raw), _exp(high * raw)
    value = of_means / high - y * (of_labels / low if low else raw)
    return Terms(value, of_means - y * of_labels, high * of_means - y * low * of_labels)


@stated("logit")
def logistic(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    p, sign = special.expit(raw), 1 - 2 * y
    gradients, form = p - y, loss.convention.logistic_form
    if form != "from_probability":
        error = special.expit(sign * raw)
        gradients = sign * error
        p = error if form == "from_error" else y + gradients
    hessians = np.maximum(p * (1 - p), loss.convention.hessian_floor)
    return Terms(np.logaddexp(0, sign * raw), gradients, hessians)


@stated("half_logit")
def exponential(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    value = np.exp((1 - 2 * y) * raw)
    return Terms(value, (1 - 2 * y) * value, value)


@stated("softmax")
def softmax(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    n_classes, shift = raw.shape[1], raw.max(axis=1, keepdims=True)
    if raw.dtype == np.float32:  # XGBoost shifts scores down, but never up
        shift = np.maximum(shift, 0)
    powers, is_own = _exp(raw - shift), y == np.arange(n_classes)
    total = sum(powers.T.astype(np.float64), np.zeros(len(raw)))[:, None].astype(raw.dtype)
    p, rule = powers / total, loss.convention.softmax_hessian
    factor = {"doubled": 2, "k_over_k_minus_1": n_classes / (n_classes - 1)}.get(rule, 1)
    hessians = np.abs(p - is_own) if rule == "absolute_gradient" else factor * p * (1 - p)
    value = np.log(total) - ((raw - shift) * is_own).sum(axis=1, keepdims=True)
    return Terms(value, p - is_own, np.maximum(hessians, loss.convention.hessian_floor))


@stated(constant="any")
def lambdarank(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    """The rows are those of one query."""
    return Terms(np.nan, *pair_sums(loss.given, loss.convention, y, raw, by_ndcg=True))


@stated(constant="any")
def pairwise(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    """The rows are those of one query."""
    return Terms(np.nan, *pair_sums(loss.given, loss.convention, y, raw, by_ndcg=False))


def _users_objective(loss: "Loss", y: Floats, raw: Floats) -> Terms:
    scores = raw if raw.shape[1] > 1 else raw[:, 0]
    gradients, hessians = loss.given.loss(y[:, 0].copy(), scores.copy())
    return Terms(np.nan, np.reshape(gradients, raw.shape), np.reshape(hessians, raw.shape))


def _exp(raw: Floats) -> Floats:
    """In float32, C's `expf` to the last bit. numpy calls it only for complex numbers."""
    return np.exp(raw + 0j).real if raw.dtype == np.float32 else np.exp(raw)


@dataclass(frozen=True)
class Loss:
    """The loss that a model's parameters name. Here `y` has shape (n_rows,)."""

    name: str
    formula: Formula
    given: Any  # the parameters
    convention: Convention
    n_outputs: int
    delta: float  # Huber's, in this round

    @classmethod
    def of(cls, given: Any, convention: Convention, n_classes: int) -> Self:
        n_outputs = n_classes if n_classes > 2 or given.loss == "softmax" else 1
        name = "softmax" if n_outputs > 1 else "logistic" if n_classes else "squared"
        if hasattr(given, "truncation_level"):
            name = "lambdarank"
        if callable(given.loss):
            name, formula = "custom", Formula(_users_objective, FORMULAS[name].link, "root")
        else:
            formula = FORMULAS[name := given.loss or name]
        return cls(name, formula, given, convention, n_outputs, given.huber_delta)

    @property
    def link(self) -> Link:
        return self.formula.link

    @property
    def is_smooth(self) -> bool:
        """Whether the hessian is the loss's curvature, and no mere stand-in."""
        return self.formula.constant != "quantile"

    @property
    def ranks(self) -> bool:
        """Whether a row's loss depends on the other rows of its query."""
        return self.formula.constant == "any"

    def terms(self, y: Floats, raw: Floats) -> Terms:
        return self.formula.terms(self, y[:, None], raw)

    def before_weighting(self, gradients: Floats) -> Floats:
        """Gradients as they are when the weights multiply them."""
        convention = self.convention
        if convention.rounds_before_weighting:
            return gradients.astype(convention.derivative_dtype).astype(gradients.dtype)
        return gradients

    def for_round(self, y: Floats, raw: Floats, weights: Floats | None) -> Self:
        """The loss of a round that begins at these scores."""
        if (level := self.given.huber_quantile) is None:
            return self
        return replace(self, delta=self._quantile(np.abs(y - raw[:, 0]), weights, level))

    def base_score(
        self, y: Floats, weights: Floats | None, offsets: Floats | None, claimed: Floats
    ) -> Floats:
        """The best constant. Where only a search finds it, that sets out from the `claimed` one."""
        kind, convention = self.formula.constant, self.convention
        if kind == "any":
            return np.zeros(1)
        if kind == "quantile":
            rest = y if offsets is None else y - offsets[:, 0]
            best = self._quantile(rest, weights, method=convention.start_quantile_method)
            return round_to(np.array([best]), convention.label_dtype)
        if kind == "root" or offsets is not None:
            raw = np.zeros((len(y), self.n_outputs)) if offsets is None else offsets
            return self._root(y, raw, weights, claimed)
        if self.link == "softmax":
            shares = [np.average(y == each, weights=weights) for each in range(self.n_outputs)]
            smoothing = 1e-6 * (convention.softmax_start == "centred_smoothed")
            logs = np.log(np.maximum(np.add(shares, smoothing), EPSILON))
            return logs - logs.mean() * (convention.softmax_start != "log_frequency")
        terms = y if weights is None else round_to(y * weights, convention.mean_dtype)
        mean = terms.sum(keepdims=True) / (len(y) if weights is None else weights.sum())
        mean = round_to(mean, convention.mean_dtype)
        if self.link in ("identity", "log"):
            return mean if self.link == "identity" else np.log(np.maximum(mean, EPSILON))
        log_odds = special.logit(np.clip(mean, EPSILON, 1 - EPSILON))
        return log_odds if self.link == "logit" else log_odds / 2

    def leaf_value(self, y: Floats, raw: Floats, weights: Floats | None, output: int) -> float:
        """The best constant to add to one output of these rows."""
        if self.is_smooth:
            direction = np.tile(np.arange(raw.shape[1]) == output, (len(y), 1)).astype(np.float64)
            return self.line_search(y, raw, weights, direction)
        best = self._quantile((y - raw[:, 0]).astype(raw.dtype), weights)
        if self.name == "huber":  # one step from the median: Friedman (2001), algorithm 4
            pulls = np.clip(y - raw[:, 0] - best, -self.delta, self.delta)
            best += float(np.average(pulls, weights=weights))
        return best

    def line_search(
        self, y: Floats, raw: Floats, weights: Floats | None, direction: Floats
    ) -> float:
        """The step along `direction` at which the loss stops falling."""

        def slope(step: float) -> float:
            along = self.terms(y, raw + step * direction).gradients * direction
            return float(np.average(along.sum(axis=1), weights=weights))

        if not (downhill := -np.sign(slope(0.0))):
            return 0.0
        longest = LONGEST_STEP if self.link == "identity" else LONGEST_LOG_STEP
        for length in 2.0 ** np.arange(np.ceil(np.log2(longest)) + 1):
            end = float(downhill * length / np.abs(direction).max())
            if slope(end) * downhill >= 0:
                return float(optimize.brentq(slope, 0.0, end, xtol=1e-14, maxiter=500))
        return end

    def _root(self, y: Floats, offsets: Floats, weights: Floats | None, claimed: Floats) -> Floats:
        """A best constant stays where it is. A loss that falls for ever starts from zero."""
        raw = offsets + claimed
        with np.errstate(all="ignore"):
            gradients = self.terms(y, raw).gradients
            slope, size = (np.average(g, 0, weights) for g in (gradients, np.abs(gradients)))
            if self.name == "custom" and (np.abs(slope) <= OBJECTIVE_ROUNDING * size).all():
                return claimed
            try:
                steps = np.array([self.leaf_value(y, raw, weights, k) for k in range(len(claimed))])
            except ValueError:  # a user's objective is not defined that far
                steps = np.array([np.inf])
        return claimed + steps if np.abs(steps).max() < LONGEST_STEP else 0 * claimed

    def _quantile(
        self, values: Floats, weights: Floats | None, level: float = 0.0, method: Any = None
    ) -> float:
        """At the loss's own level, and by the leaves' method, unless others are given."""
        level = level or (self.given.quantile if self.name == "quantile" else 0.5)
        values, rule = values.astype(np.float64), self.convention.weighted_quantile_method
        if weights is None:
            return float(
                np.quantile(values, level, method=method or self.convention.quantile_method)
            )
        counted = np.flatnonzero((weights > 0) | (rule == "interpolated"))
        order = counted[np.argsort(values[counted], kind="stable")]
        values, cumulative = values[order], np.cumsum(weights[order], dtype=np.float64)
        target = level * cumulative[-1]
        reaches, exceeds = (
            (each[:-1]).sum() for each in (cumulative < target, cumulative <= target)
        )
        if rule == "inverted_cdf":
            return float(values[reaches])
        if rule == "averaged_inverted_cdf":
            return float(values[[reaches, exceeds]].mean())
        if exceeds in (0, len(values) - 1):
            return float(values[exceeds])
        (low, high), (below, above) = (
            each[exceeds - 1 : exceeds + 1] for each in (values, cumulative)
        )
        return float(low + (target - below) / (above - below) * (high - low) * (above - below >= 1))
