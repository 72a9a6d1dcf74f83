"""Each loss against its own value: derivatives, base score and line search."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference_impl import losses
from reference_impl.conventions import Convention

RULES = Convention()
LOSSES = [
    losses.Squared(RULES),
    losses.Absolute(RULES),
    losses.Quantile(RULES, level=0.8),
    losses.Huber(RULES, delta=0.7),
    losses.PseudoHuber(RULES, delta=0.7),
    losses.Poisson(RULES),
    losses.Gamma(RULES),
    losses.Tweedie(RULES, power=1.3),
    losses.Tweedie(RULES, power=1.0),
    losses.Logistic(RULES),
    losses.Exponential(RULES),
    losses.Softmax(RULES, 3),
]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: type(loss).__name__)
STEP = 1e-6


def sample(loss, seed, n_rows=12):
    rng = np.random.default_rng(seed)
    y = rng.exponential(size=n_rows)
    if loss.link not in ("identity", "log"):
        y = rng.permutation(np.arange(n_rows) % max(2, loss.n_outputs)) * 1.0
    return y, rng.normal(0, 1.5, (n_rows, loss.n_outputs)), rng.uniform(0.2, 3, n_rows)


def slopes(function, raw):
    steps = STEP * np.eye(raw.shape[1])
    return [(function(raw + step) - function(raw - step)) / (2 * STEP) for step in steps]


@every_loss
@settings(max_examples=20)
@given(seed=st.integers(0, 10**6))
def test_derivatives_equal_numerical_ones(loss, seed):
    y, raw, _ = sample(loss, seed)
    gradients, hessians = loss.derivatives(y, raw)
    np.testing.assert_allclose(gradients.T, slopes(lambda at: loss.value(y, at), raw), atol=1e-6)
    curvatures = slopes(lambda at: loss.derivatives(y, at)[0], raw)
    for output, curvature in enumerate(curvatures):
        expected = curvature[:, output] if loss.is_smooth else 1
        np.testing.assert_allclose(hessians[:, output], expected, atol=1e-6)


def assert_least(total_loss, at):
    for step in 1e-4 * np.vstack([np.eye(np.size(at)), -np.eye(np.size(at))]):
        assert total_loss(at + step) >= total_loss(at) - 1e-12


# Friedman gives Huber's loss the median as a start, and one step from it for a leaf.
minimised = pytest.mark.parametrize(
    "loss",
    [loss for loss in LOSSES if not isinstance(loss, losses.Huber)],
    ids=lambda loss: type(loss).__name__,
)


@minimised
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_the_base_score_is_the_best_constant(loss, seed):
    y, raw, weights = sample(loss, seed)
    assert_least(lambda at: loss.value(y, 0 * raw + at) @ weights, loss.base_score(y, weights))


@minimised
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6))
def test_with_offsets_it_is_the_best_constant_to_add_to_them(loss, seed):
    y, offsets, weights = sample(loss, seed)
    found = loss.base_score_with(y, weights, offsets + 40)
    assert_least(lambda at: loss.value(y, offsets + 40 + at) @ weights, found)


@minimised
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_a_leafs_value_is_the_best_step(loss, seed):
    y, raw, weights = sample(loss, seed)
    first = np.eye(loss.n_outputs)[0]
    value = loss.leaf_value(y, raw, weights, 0)
    assert_least(lambda at: loss.value(y, raw + at * first) @ weights, value)


@every_loss
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_a_line_search_finds_the_best_step(loss, seed):
    y, raw, weights = sample(loss, seed, n_rows=40)
    direction = np.random.default_rng(seed + 1).normal(size=raw.shape)
    step = loss.line_search(y, raw, weights, direction)
    assert_least(lambda at: loss.value(y, raw + at * direction) @ weights, step)


def test_hubers_leaf_is_one_step_from_the_median():
    y = np.array([0.0, 1, 2, 2.5, 50])
    value = losses.Huber(RULES, delta=1.5).leaf_value(y, np.zeros((5, 1)), None, 0)
    assert value == pytest.approx(2 + (-1.5 - 1 + 0 + 0.5 + 1.5) / 5)


def as_function(loss):
    def objective(y, raw):
        return [each.reshape(raw.shape) for each in loss.derivatives(y, raw.reshape(len(y), -1))]

    return losses.Custom(RULES, loss.n_outputs, objective=objective)


@every_loss
def test_a_function_starts_from_the_best_constant(loss):
    rng = np.random.default_rng(0)
    y, weights = 300 + rng.exponential(size=41), rng.uniform(0.1, 3, 41)
    if loss.link not in ("identity", "log"):
        y = rng.binomial(max(1, loss.n_outputs - 1), 0.2, 41) * 1.0

    def mean_loss(start):
        return np.average(loss.value(y, np.tile(start, (41, 1))), weights=weights)

    found, built_in = as_function(loss).base_score(y, weights), loss.base_score(y, weights)
    assert mean_loss(found) <= mean_loss(built_in) + 1e-10


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_a_function_finds_its_start_in_any_unit(unit):
    y = unit * np.array([1.0, 2, 6])
    assert as_function(LOSSES[0]).base_score(y, None) / unit == pytest.approx([3])


@pytest.mark.parametrize(
    "gradients",
    [lambda y, raw: raw - y - np.mean(raw - y), lambda y, raw: np.ones(len(y))],
    ids=["it only ranks", "it falls for ever"],
)
def test_a_function_that_no_constant_minimises_starts_from_zero(gradients):
    loss = losses.Custom(RULES, objective=lambda y, raw: (gradients(y, raw), np.ones(len(y))))
    assert loss.base_score(np.random.default_rng(0).normal(5, size=20), None) == [0]
