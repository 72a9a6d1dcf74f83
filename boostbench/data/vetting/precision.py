"""What was done about numbers that some library could not hold."""

from collections.abc import Iterator

from boostbench.data.dataset import Dataset
from boostbench.data.findings import Finding


def beyond_float32(dataset: Dataset) -> Iterator[Finding]:
    for column in dataset.columns:
        if column.has_infinities:
            message = "It holds infinities, or values too large for float32."
            action = "Replaced by a value just beyond the training rows’ range."
            yield Finding("infinite", column.name, message, action)
        if column.is_recentred:
            message = "Its values are so close together that some libraries would merge them."
            action = "The training rows’ median is subtracted."
            yield Finding("precision", column.name, message, action)
