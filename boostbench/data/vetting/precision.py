"""What was done about numbers that some library could not hold."""

from collections.abc import Iterator

import numpy as np

from boostbench.data.dataset import Dataset
from boostbench.data.findings import Finding

_RANKED = "Every library gets the values’ ranks, which keep their order."


def beyond_float32(dataset: Dataset) -> Iterator[Finding]:
    for column, values in zip(dataset.columns, dataset.X.T, strict=True):
        if column.is_ranked and np.isinf(values).any():
            yield Finding("infinite", column.name, "It holds infinities.", _RANKED)
        elif column.is_ranked:
            message = "Its values are too large, or too close together, for some libraries."
            yield Finding("precision", column.name, message, _RANKED)
    if scale := dataset.target_scale:
        steps = [f"less {scale.shift:.17g}"] * bool(scale.shift)
        steps += [f"in units of {scale.unit:.3g}"] * (scale.unit != 1)
        yield Finding(
            "precision",
            dataset.target,
            "Its spread is too small or too large for some libraries’ tolerances.",
            f"Every library fits it {', '.join(steps)}. Scores are in the table’s own units.",
        )
