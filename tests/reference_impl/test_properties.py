"""What must hold of any model, whatever its parameters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

from reference_impl import AdaBoostClassifier, AdaBoostRegressor, load
from reference_impl.conventions import Convention
from reference_impl.parameters import BoostingParameters
from reference_impl.target_statistics import statistics_of

DETERMINISTIC = {
    "leafwise": {"max_depth": None, "max_leaves": 5},
    "depthwise": {"grow_policy": "depthwise", "reg_lambda": 1.0, "reg_alpha": 0.1},
    "symmetric": {"grow_policy": "symmetric"},
    "exact": {"split_method": "exact"},
    "absolute": {"loss": "absolute"},
    "poisson": {"loss": "poisson"},
    "binary": {"task": "binary"},
    "multiclass": {"task": "multiclass", "reg_lambda": 1.0},
}
OTHERS = {
    "categories": {"categorical_features": [4]},
    "sampled": {"subsample": 0.7, "colsample_bytree": 0.7, "colsample_bynode": 0.7},
    "goss": {"goss": (0.3, 0.3), "learning_rate": 0.5},
    "dart": {"booster": "dart", "skip_drop": 0.2, "drop_rate": 0.3},
    "lightgbm's dart": {"booster": "dart", "skip_drop": 0.2, "convention": "lightgbm"},
    "linear": {"booster": "linear"},
    "ordered": {"grow_policy": "symmetric", "ordered_boosting": True, "max_depth": 2},
    "statistics": {"categorical_method": "target_statistics", "categorical_features": [4]},
    "xgboost": {"convention": "xgboost", "task": "binary"},
    "catboost": {"convention": "catboost", "task": "multiclass", "grow_policy": "symmetric"},
    "r-gbm": {"convention": "r-gbm", "subsample": 0.5},
    "h2o": {"convention": "h2o", "grow_policy": "depthwise"},
}
ADABOOST = {
    "samme": AdaBoostClassifier(max_depth=2),
    "samme.r": AdaBoostClassifier(algorithm="SAMME.R", max_depth=2, learning_rate=0.1),
    "r2": AdaBoostRegressor(),
}
EVERY_KIND = [*DETERMINISTIC, *OTHERS, *ADABOOST]


@pytest.fixture
def make(booster, table):
    def of(kind, n_rows=120, **changes):
        if kind in ADABOOST:
            model = clone(ADABOOST[kind]).set_params(**{"n_estimators": 3} | changes)
            return model, *table("regression" if kind == "r2" else "multiclass", n_rows)
        parameters = (DETERMINISTIC | OTHERS)[kind]
        task = parameters.get("task", "regression")
        return booster(**parameters | changes), *table(task, n_rows)

    return of


@pytest.mark.parametrize("kind", [*DETERMINISTIC, *ADABOOST, "linear"])
def test_a_weight_of_two_is_a_doubled_row_and_of_zero_no_row(make, raw, kind):
    model, X, y = make(kind, min_samples_leaf=1)
    weights = np.random.default_rng(0).integers(3, size=len(y))
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(raw(model.fit(X, y, weights), X), raw(repeated, X), atol=1e-9)


@pytest.mark.parametrize("half", [2, pytest.param(50, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", EVERY_KIND)
def test_a_saved_half_goes_on_to_the_whole(make, raw, tmp_path, kind, half):
    whole, X, y = make(kind, n_estimators=2 * half)
    clone(whole).set_params(n_estimators=half).fit(X, y).save(tmp_path / "half.json")
    continued = load(tmp_path / "half.json").set_params(warm_start=True, n_estimators=2 * half)
    assert continued.fit(X, y).n_estimators_ == whole.fit(X, y).n_estimators_
    # DART's weights are undone to replay its rounds, which costs last bits.
    np.testing.assert_allclose(raw(continued, X), raw(whole, X), atol=1e-9 * ("dart" in kind))


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_sparse_and_dense_input_give_one_model(make, raw, kind):
    model, X, y = make(kind, n_rows=80)
    rng = np.random.default_rng(0)
    # Enough columns of mostly zeros that they are stored sparsely.
    rare = (rng.random((len(y), 12)) < 0.12) * rng.integers(-2, 4, (len(y), 12))
    X = np.hstack([X, rare, (y[:, None] > np.quantile(y, 0.9)) * 1.0])
    from_sparse = clone(model).fit(sparse.csr_array(X), y)
    tolerance = 1e-12 if kind == "linear" else 0
    for rows in X, sparse.csc_array(X):
        np.testing.assert_allclose(raw(from_sparse, rows), raw(model.fit(X, y), X), atol=tolerance)


@pytest.mark.slow
def test_sparse_input_is_never_made_dense(booster):
    import tracemalloc

    X = sparse.random_array((20_000, 2_000), density=0.002, format="csr", rng=0)
    model, y = booster(), X @ np.arange(X.shape[1])
    model.fit(X[:500], y[:500])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.shape[0] * X.shape[1] * 4 / 3


@pytest.mark.slow
@pytest.mark.parametrize("kind", EVERY_KIND)
def test_the_model_is_the_same_to_the_bit_for_any_number_of_threads(make, raw, kind):
    model, X, y = make(kind, n_rows=6_000 if kind == "ordered" else 40_000)
    if kind not in ADABOOST:
        model.set_params(max_bins=255)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(len(y), 10))])
    one, *more = (raw(model.set_params(n_jobs=n).fit(X, y), X) for n in (1, 2, 3))
    np.testing.assert_array_equal(more, [one, one])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "n_tables"), [("huge values", 1), ("heavy weights", 1), ("nearly separated", 12)]
)
def test_fixed_point_loses_no_accuracy_over_many_orders_of_magnitude(
    booster, table, kind, n_tables
):
    """A nearly separated class has its first trees rounded, and a few rows decide its loss.

    So its loss is a mean over tables, and has L2: without, most fits diverge in either arithmetic.
    """
    losses = np.zeros(2)
    for seed in range(n_tables):
        X, y = table(n_rows=12_000, seed=seed)
        rng, weights = np.random.default_rng(seed), np.ones(len(y))
        model = booster(n_estimators=120, max_bins=255, learning_rate=0.3)
        if kind == "huge values":
            y[:3] = 1e9
        elif kind == "heavy weights":
            weights = rng.lognormal(0, 6, len(y))
        else:
            y = X[:, 0] + rng.normal(0, 0.01, len(y)) > 2
            model = booster(
                "binary", n_estimators=120, max_bins=255, learning_rate=0.3, reg_lambda=1
            )
        for position, fixed_point in enumerate([True, False]):
            model.set_params(convention=Convention(fixed_point=fixed_point))
            model.fit(X[:8000], y[:8000], weights[:8000], eval_set=(X[8000:], y[8000:]))
            losses[position] += model.validation_loss_[-1]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


@given(st.integers(0, 10**6), st.integers(2, 30))
def test_a_rows_ordered_statistic_depends_on_earlier_labels_only(seed, n_rows):
    rng = np.random.default_rng(seed)
    codes, positive = rng.integers(3, size=n_rows) * 1.0, rng.random(n_rows) < 0.5
    order, place = rng.permutation(n_rows), rng.integers(n_rows)
    flipped = positive.copy()
    flipped[order[place:]] ^= True
    before, after = (
        np.array(
            [s.ordered for s in statistics_of(0, codes, [labels], order, BoostingParameters())]
        )
        for labels in (positive, flipped)
    )
    np.testing.assert_array_equal(before[:, order[: place + 1]], after[:, order[: place + 1]])


def test_ordered_statistics_of_a_known_column():
    parameters = BoostingParameters(statistic_priors=[0.5], statistic_counter=False)
    positive = np.array([True, False, True, True])
    (each,) = statistics_of(0, np.array([7.0, 7, 3, 7]), [positive], np.arange(4), parameters)
    assert each.ordered == pytest.approx(np.floor(15 * np.array([0.5, 1.5 / 2, 0.5, 1.5 / 3])))
    assert each.encoding.apply(np.array([3.0, 7, 9])) == pytest.approx([11.25, 9.375, 7.5])
