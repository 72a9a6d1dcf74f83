"""Each kernel against plain numpy. Those that grow trees are held to the audit, in test_growth."""

import math

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference_impl import BoostingClassifier, BoostingRegressor, fixed_point, jit, losses
from reference_impl.binning import NARROW, SPARSE, WIDE, BinFinder, bin_matrix, capped_quantiles
from reference_impl.conventions import Convention
from reference_impl.growing import Grower
from reference_impl.losses import Derivatives, Labels, weighted_derivatives
from reference_impl.parameters import Settings, TreeParams
from reference_impl.sampling import select

seeds = given(seed=st.integers(0, 10**6))
few = settings(max_examples=3 if numba.config.DISABLE_JIT else 25)


def binned(seed, n_rows=300):
    """Features in all three kinds of storage, and the bins that numpy gives them."""
    rng = np.random.default_rng(seed)
    dense = np.column_stack([rng.normal(size=(n_rows, 2)), rng.integers(6, size=(n_rows, 3))])
    X = np.hstack([dense, (rng.random((n_rows, 10)) < 0.1) * rng.normal(size=(n_rows, 10))])
    X[rng.random(X.shape) < 0.03] = np.nan
    X[0, :2] = np.inf, -np.inf
    many = {1: np.linspace(-3, 3, 400)}
    finder = BinFinder(
        convention=Convention(), method="histogram", categorical={2}, max_bins=40, given_edges=many
    )
    bins, cuts = bin_matrix(X, finder)
    assert set(bins.features["storage"]) == {NARROW, WIDE, SPARSE}
    expected = [
        np.where(np.isnan(values), len(own.edges), (values[:, None] > own.edges).sum(axis=1))
        for values, own in zip(X.T, cuts, strict=True)
    ]
    return rng, bins, np.array(expected)


@few
@seeds
def test_binning(seed):
    _, bins, expected = binned(seed)
    np.testing.assert_array_equal(
        bins.narrow_by_column, expected[bins.features["storage"] == NARROW]
    )
    np.testing.assert_array_equal(
        bins.narrow_by_row.T[: len(bins.narrow_by_column)], bins.narrow_by_column
    )


def root_histogram(bins, derivatives, rows, convention=None, n_threads=1):
    """Each feature's counts, hessians and gradients."""
    fit = Settings(BoostingRegressor(max_depth=1, convention=convention), n_threads=n_threads)
    grower = Grower(bins, TreeParams.of(fit, len(derivatives)))
    grower.grow(derivatives, rows.copy(), np.ones(len(bins.features), bool), 0)
    histogram = grower.pool.histograms[0]
    return [histogram[each["offset"] :][: each["n_bins"] + 1, :3].T for each in bins.features]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@few
@seeds
def test_histogram(dtype, seed):
    rng, bins, bin_of = binned(seed)
    derivatives = rng.normal(size=(bin_of.shape[1], 2)).astype(dtype)
    rows = np.flatnonzero(rng.random(len(derivatives)) < 0.7).astype(np.uint32)
    histograms = root_histogram(bins, derivatives, rows, "sklearn-hist")
    for found, own in zip(histograms, bin_of[:, rows], strict=True):
        sums = [np.bincount(own, terms, found.shape[1]) for terms in (None, *derivatives[rows].T)]
        np.testing.assert_allclose(found, sums, atol=1e-11)


def check_exact_sums(bins, bin_of, derivatives, rows, n_threads):
    """The derivatives come back rounded, and `math.fsum` makes no error in adding them."""
    histograms = root_histogram(bins, derivatives, rows, n_threads=n_threads)
    for found, own in zip(histograms, bin_of[:, rows], strict=True):
        np.testing.assert_array_equal(found[0], np.bincount(own, minlength=found.shape[1]))
        for bin_ in np.unique(own)[:5]:
            sums = [math.fsum(terms) for terms in derivatives[rows[own == bin_]].T.tolist()]
            assert found[1:, bin_].tolist() == sums


def binned_as_is(bin_of):
    return bin_matrix(bin_of.T * 1.0, BinFinder(convention=Convention(), method="histogram"))[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_rows", "share"), [(2200, 0.01), (2300, 0.9), (9000, 0.9)])
def test_fixed_point_sums_are_exact_and_near_the_true_ones(dtype, n_rows, share):
    rng, bins, bin_of = binned(n_rows, n_rows)
    given = np.column_stack([rng.uniform(0.2, 1, n_rows), rng.normal(0, 1e6, n_rows)]).astype(dtype)
    rows, rounded = np.flatnonzero(rng.random(n_rows) < share).astype(np.uint32), given.copy()
    check_exact_sums(bins, bin_of, rounded, rows, n_threads=1 + n_rows % 7)
    assert (rounded[:, 0] >= given[:, 0]).all()
    errors = np.abs(rounded - given).max(axis=0) / np.abs(given).max(axis=0)
    assert (errors > 0).all()
    assert (errors < [2.0**-10.5, 2.0**-14.5]).all()


@pytest.mark.parametrize(
    ("n_rows", "first_row", "scale"),
    [
        (1999, (1, 1), 1),
        (2100, (1e3, 1), 1),
        (2100, (0.05, 1), 1),
        (2100, (1, -1e4), 1),
        (2100, (-0.5, 1), 1),
        (2100, (1, np.inf), 1),
        (2100, (1, np.nan), 1),
        (2100, (1, 1), 1e-40),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_derivatives_that_would_lose_too_much_are_not_rounded(n_rows, first_row, scale):
    given = np.random.default_rng(0).uniform(0.5, 1, (n_rows, 2)) * scale
    given[0] = np.multiply(first_row, scale)
    kept, rows = given.copy(), np.arange(n_rows, dtype=np.uint32)
    root_histogram(binned_as_is(rows[None] % 2), kept, rows)
    np.testing.assert_array_equal(kept, given)


@pytest.mark.parametrize("step", [1, 9])
@pytest.mark.parametrize("n_columns", [1, 3, 4, 7, 8, 17, 31, 70])
def test_packed_bins_of_any_number_of_columns(n_columns, step):
    """Rows that lie close together are added by column, and others by row."""
    rng = np.random.default_rng(n_columns)
    bin_of = rng.integers(4, size=(n_columns, 2100 if numba.config.DISABLE_JIT else 40_000))
    rows = np.arange(0, 400 if numba.config.DISABLE_JIT else 40_000, step, dtype=np.uint32)
    derivatives = rng.uniform(0.2, 1, (bin_of.shape[1], 2))
    check_exact_sums(binned_as_is(bin_of), bin_of, derivatives, rows, 1 + n_columns % 3)


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("other_rows", [1, 2, 2047, 2049])
def test_no_packed_bin_overflows_where_one_takes_the_largest_rows(other_rows, sign):
    """One row short of half full, a bin goes on to take a whole block."""
    bin_of = np.zeros((1, 2**17), np.int64)
    bin_of[0, :other_rows] = 1
    derivatives = np.full((2**17, 2), 2**0.5 * (1 - 1e-9)) * [1, sign]
    rows = np.arange(2**17, dtype=np.uint32)
    check_exact_sums(binned_as_is(bin_of), bin_of, derivatives, rows, 1)


@given(st.floats(1e-20, 1e20))
def test_the_sums_of_any_number_of_rows_fit_their_bits(largest):
    hessian_bits = fixed_point.GRADIENT_SHIFT - fixed_point.COUNT_BITS
    in_a_bin, in_a_table = 2 * fixed_point.BLOCK_ROWS - 1, np.iinfo(np.uint32).max
    assert in_a_bin < 2**fixed_point.COUNT_BITS
    for row_bits, sum_bits in (
        (fixed_point.HESSIAN_BITS, hessian_bits),
        (fixed_point.GRADIENT_BITS, 63 - fixed_point.GRADIENT_SHIFT),
    ):
        units = math.ceil(largest / fixed_point.unit_of(largest, row_bits))
        assert 2 ** (row_bits - 2) < units <= np.iinfo(np.int16).max
        assert in_a_bin * units < 2**sum_bits
        assert in_a_table * units < 2**53


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@few
@seeds
def test_binning_where_edges_crowd_together(dtype, seed):
    rng = np.random.default_rng(seed)
    powers = rng.normal(size=(300, 4)) * [0.1, 2, 20, 1e-5]
    X = (np.exp(powers) * rng.choice([-1, 1], powers.shape, p=[0.2, 0.8])).astype(dtype)
    X[:3] = np.array([[np.inf], [-np.inf], [np.finfo(dtype).max]])
    bins, cuts = bin_matrix(X, BinFinder(convention=Convention(), method="histogram"))
    expected = [own.edges.searchsorted(values) for values, own in zip(X.T, cuts, strict=True)]
    np.testing.assert_array_equal(bins.narrow_by_column, expected)


@few
@seeds
def test_partition_and_scores_agree_with_a_plain_walk(seed, table):
    X, y = table(seed=seed)
    model = BoostingRegressor(min_samples_leaf=2, max_bins=16, subsample=0.6, random_state=0)
    state = model.set_params(max_leaves=8, categorical_features=[4]).booster_for(X, y)
    (tree,) = state.propose()
    state.accept([tree])
    np.testing.assert_array_equal(state.scores.by_output[0], state.base_score + walk(tree, X)[:, 0])


def walk(tree, X):
    leaves = []
    for row in X:
        node = 0
        while not tree.is_leaf[node]:
            goes_left = tree.goes_left(node, row[[tree.feature[node]]])[0]
            node = tree.left[node] if goes_left else tree.right[node]
        leaves.append(node)
    return tree.value[leaves]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("policy", ["leafwise", "symmetric"])
@few
@seeds
def test_prediction(dtype, policy, seed, table, booster):
    X, y = table(seed=seed)
    model = booster(grow_policy=policy, categorical_features=[4], max_one_hot=8 * (seed % 2))
    ensemble = model.set_params(max_depth=2 + seed % 5, n_estimators=2).fit(X, y).ensemble_
    rows, _ = table(n_rows=140, seed=seed + 1)
    rows[:3, :4], rows[3:6, 4] = [[np.inf], [-np.inf], [np.nan]], [np.nan, 99, 0.5]
    rows[6:9, :4] = ensemble.trees[0].threshold[0]
    rows = rows.astype(dtype)
    seen, expected = ensemble.view.apply(rows), ensemble.base_score
    for tree in ensemble.trees:
        expected = expected + walk(tree, seen)
    np.testing.assert_array_equal(ensemble.predict_raw(rows), expected)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@few
@seeds
def test_derivatives(n_classes, seed):
    rng, n_rows = np.random.default_rng(seed), 50
    fit = Settings(BoostingClassifier(), n_classes, n_threads=2)
    y = rng.integers(n_classes, size=n_rows) * 1.0 if n_classes else rng.normal(size=n_rows)
    labels = Labels(y, rng.uniform(0, 3, n_rows) if seed % 2 else None)
    scores = rng.normal(0, 8, (fit.loss.n_outputs, n_rows))
    derivatives = Derivatives(fit.loss, labels, "newton", fit.n_threads)
    assert derivatives.kernel is not None
    assert isinstance(fit.loss, losses.Squared | losses.Logistic | losses.Softmax)
    gradients, hessians = weighted_derivatives(fit.loss, labels, scores.T)
    expected = np.stack([hessians.T, gradients.T], axis=2)
    np.testing.assert_allclose(derivatives.at(fit.loss, scores), expected, rtol=2e-7, atol=1e-14)


@numba.njit
def compiled_exp(x):
    return jit.fast_exp(x)


@settings(max_examples=300)
@given(st.floats(-700, 700))
def test_exp_is_within_two_last_bits(x):
    assert abs(compiled_exp(x) - math.exp(x)) <= 2 * math.ulp(math.exp(x))


@few
@seeds
def test_selection_keeps_exactly_so_many_by_the_plain_rule(seed):
    uniforms, needed, expected = np.random.default_rng(seed).random(30), seed % 31, []
    for place, uniform in enumerate(uniforms):
        expected.append(uniform < (needed - sum(expected)) / (30 - place))
    assert select(uniforms, needed).tolist() == expected
    assert sum(expected) == needed


@few
@seeds
def test_a_heavy_value_costs_one_bin_and_no_more(seed):
    rng = np.random.default_rng(seed)
    column = rng.exponential(size=3000).round(2) * (rng.random(3000) < rng.uniform(0.2, 0.6))
    edges = capped_quantiles(*np.unique(column, return_counts=True), 16)
    counts = np.bincount(edges.searchsorted(column))
    assert counts[0] == np.count_nonzero(column == 0)
    np.testing.assert_allclose(counts[1:], [np.count_nonzero(column) / 15] * 15, rtol=0.35)
