"""Timings of the kernels, for `tox run -e bench`. The test suite does not collect this file."""

import numpy as np
import pytest

from boostbench.data import generate
from reference_impl import BoostingClassifier
from reference_impl.binning import BinFinder, bin_matrix
from reference_impl.conventions import Convention
from reference_impl.jit import threads

TABLE = generate(200_000, 28)
ROWS, EVERY_FEATURE = np.arange(TABLE.n_rows, dtype=np.uint32), np.ones(28, bool)


@pytest.fixture(autouse=True)
def one_thread():
    with threads(1):
        yield


def state_of(**parameters):
    """A booster after its first round, and the derivatives of its second."""
    state = BoostingClassifier(n_jobs=1, **parameters).booster_for(TABLE.X, TABLE.y)
    state.accept(state.propose())
    return state, state.derivatives.at(state.settings.loss, state.scores.by_output)[0]


def test_binning(benchmark):
    bins, _ = benchmark(bin_matrix, TABLE.X, BinFinder(convention=Convention(), method="histogram"))
    assert bins.narrow_by_row.max() == 254


def test_derivatives(benchmark):
    state, _ = state_of()
    derivatives = benchmark(state.derivatives.at, state.settings.loss, state.scores.by_output)
    assert 0 < derivatives[0, :, 0].max() <= 0.25


def test_histogram(benchmark):
    state, derivatives = state_of(max_depth=1, min_samples_leaf=TABLE.n_rows)
    benchmark(state.grower.grow, derivatives, ROWS, EVERY_FEATURE, 0)
    assert state.grower.tree.sums[0, 0] == TABLE.n_rows


def test_partition(benchmark):
    state, derivatives = state_of(max_leaves=63)
    grown = state.grower.grow(derivatives, ROWS.copy(), EVERY_FEATURE, 0)
    routed = benchmark(lambda: grown.route(ROWS.copy()))
    np.testing.assert_array_equal(routed.spans, grown.node_rows().spans)


@pytest.mark.parametrize(
    ("parameters", "n_rows"),
    [
        ({"max_leaves": 63}, None),
        ({"grow_policy": "symmetric"}, None),
        ({"split_method": "exact", "max_depth": 3}, None),
        ({"max_leaves": 63, "min_samples_leaf": 1}, 2_000),
    ],
    ids=["leafwise", "symmetric", "exact", "mostly split search"],
)
def test_growth(benchmark, parameters, n_rows):
    state, derivatives = state_of(**parameters)
    grown = benchmark(
        lambda: state.grower.grow(derivatives, ROWS[:n_rows].copy(), EVERY_FEATURE, 0)
    )
    assert grown.n_nodes >= 15


def test_prediction(benchmark):
    model = BoostingClassifier(n_estimators=50, max_leaves=63, n_jobs=1).fit(TABLE.X, TABLE.y)
    assert np.mean(benchmark(model.predict, TABLE.X) == TABLE.y) > 0.75
