"""Generated tables for each task, with the prediction that no model can beat."""

import numpy as np
import pandas as pd
from scipy import stats

from boostbench.data import load_dataset

OPTIONS = {
    "poisson": {"loss": "poisson", "exposure": "years"},
    "large counts": {"loss": "poisson"},
    "gamma": {"loss": "gamma"},
    "tweedie": {"loss": "tweedie:1.5", "exposure": "years"},
    "quantile": {"loss": "quantile:0.9"},
    "absolute": {"loss": "absolute"},
    "huber": {"loss": "huber"},
    "ranking": {"task": "ranking", "query": "query"},
}


def known_table(kind, n_rows, seed=0, strength=1):
    """A frame with the target `y`, and the best prediction for each of its rows."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    frame["region"] = rng.choice(list("pqrst"), n_rows)
    signal = 0.7 * np.tanh(frame.a) + 0.6 * (frame.b > 0.3) + 0.5 * frame.region.isin(["q", "t"])
    signal = strength * signal.to_numpy()
    years = rng.uniform(0.05, 1, n_rows)
    if "exposure" in OPTIONS[kind]:
        frame["years"] = years
    if kind == "poisson":
        y = rng.poisson(years * (best := 0.3 * np.exp(signal)))
    elif kind == "large counts":
        y = rng.poisson(best := 200 * np.exp(signal))
    elif kind == "gamma":
        y = rng.gamma(2, (best := 1500 * np.exp(signal)) / 2)
    elif kind == "tweedie":
        claims = rng.poisson(years * 0.5 * np.exp(signal / 2))
        y, best = rng.gamma(claims, 2000 * np.exp(signal / 2)), 1000 * np.exp(signal)
    elif kind == "quantile":
        centre, spread = 50 + 10 * signal, 20 * np.exp(signal / 2)
        y, best = centre + spread * rng.normal(size=n_rows), centre + spread * stats.norm.ppf(0.9)
    elif kind == "ranking":
        frame["query"] = rng.integers(n_rows // 15, size=n_rows)
        y, best = rng.binomial(3, 1 / (1 + np.exp(2 - 2 * signal))), signal
    else:
        y = (best := 300 + 100 * signal) + 50 * rng.standard_t(3, n_rows)
    return frame.assign(y=y), best


def known_dataset(kind, n_rows, seed=0, strength=1):
    frame, best = known_table(kind, n_rows, seed, strength)
    return load_dataset(frame, "y", **OPTIONS[kind]), best
