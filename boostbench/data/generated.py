"""Seeded tables of any size, for benchmarks that need more rows or columns than is bundled."""

import numpy as np

from boostbench.data.columns import Column
from boostbench.data.dataset import Dataset

_MOST_INFORMATIVE_COLUMNS = 20
_N_CLASSES = {"regression": 0, "binary": 2, "multiclass": 5}


def generate(n_rows: int, n_columns: int, task: str = "binary", seed: int = 0) -> Dataset:
    """Normal float32 features, and a noisy target of waves and pairwise products of the first 20.

    Classes are equally large bands of the regression target.
    """
    rng = np.random.default_rng(seed)
    n_informative = min(n_columns, _MOST_INFORMATIVE_COLUMNS)
    # Drawn first, so that tables of every length share one function.
    weights = rng.uniform(0.5, 1.5, n_informative)
    X = rng.standard_normal((n_rows, n_columns), dtype=np.float32)

    signal = np.zeros(n_rows)
    for index, weight in enumerate(weights):
        column, neighbour = X[:, index], X[:, (index + 1) % n_informative]
        signal += weight * (np.sin(2 * weight * column) + 0.5 * column * neighbour)
    y = signal / signal.std() + 0.3 * rng.standard_normal(n_rows)

    n_classes = _N_CLASSES[task]
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    return Dataset(
        name=f"generated-{n_rows}x{n_columns}",
        X=X,
        y=y,
        columns=tuple(Column(f"x{index}") for index in range(n_columns)),
        target="y",
        classes=tuple(map(str, range(n_classes))),
        about=f"Generated data, seed {seed}",
    )
