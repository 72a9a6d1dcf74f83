"""The 32 figures that scikit-learn 1.9's example `plot_gradient_boosting_quantile` prints."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss, mean_squared_error
from sklearn.model_selection import train_test_split

from boostbench import reference_for
from boostbench.crosscheck.audit.training import Training
from boostbench.crosscheck.free_run import Run
from boostbench.libraries.importing import import_model

LEVELS = (0.05, 0.5, 0.95)
# By the fitted quantile: the three pinball losses and the squared error, on training and test rows.
PUBLISHED = {
    None: [(0.715413, 0.715413, 0.715413, 7.750348), (0.917281, 0.767498, 0.617715, 6.692901)],
    0.05: [(0.127128, 1.253445, 2.379763, 18.933253), (0.144204, 1.245961, 2.347717, 15.648026)],
    0.5: [(0.305438, 0.622811, 0.940184, 9.827917), (0.412021, 0.607752, 0.803483, 5.874771)],
    0.95: [(3.935404, 2.158830, 0.382257, 28.973563), (4.388465, 2.373210, 0.357956, 35.255370)],
}


def example():
    """x sin x, with skewed noise of mean 0 that grows with x."""
    rng = np.random.RandomState(42)
    x = rng.uniform(0, 10, 1000)
    spread = 0.5 + x / 10
    y = x * np.sin(x) + (rng.lognormal(sigma=spread) - np.exp(spread**2 / 2))
    X_train, X_test, y_train, y_test = train_test_split(x[:, None], y, random_state=0)
    return (X_train, y_train), (X_test, y_test)


TRAIN, TEST = example()


def figures(predict):
    return [
        [
            *(mean_pinball_loss(y, predict(X), alpha=level) for level in LEVELS),
            mean_squared_error(y, predict(X)),
        ]
        for X, y in (TRAIN, TEST)
    ]


def fitted(level):
    loss = {"loss": "quantile", "alpha": level} if level else {}
    sizes = {"n_estimators": 200, "max_depth": 2, "min_samples_leaf": 9, "min_samples_split": 9}
    return GradientBoostingRegressor(learning_rate=0.05, **sizes, **loss).fit(*TRAIN)


def assert_published(predict, level):
    np.testing.assert_allclose(figures(predict), PUBLISHED[level], rtol=0, atol=5e-7)


@pytest.mark.parametrize("level", [None, 0.5])
def test_the_reference_alone_gives_every_printed_digit(level):
    assert_published(reference_for(fitted(level)).fit(*TRAIN).predict, level)


@pytest.mark.parametrize("level", [0.05, 0.95])
def test_in_the_tails_it_does_once_ties_go_scikit_learns_way(level):
    """The gradients take two values, so splits tie, and the last bit of a sum picks among them."""
    run = Run(Training.of(import_model(fitted(level)), *TRAIN, None))
    run.start()
    run.grow()  # it takes scikit-learn's tree only where both pass the audit
    assert run.result.trees_compared == 200
    assert 0 < run.result.ties < 20
    assert_published(run.booster.ensemble().predict, level)
