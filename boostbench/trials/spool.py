"""A large table stays on disk in a worker, so that an idle worker holds none of it.

A trial reads its rows from there into the one copy that its library is given.
"""

import mmap
import tempfile
from copy import copy
from typing import Any

import numpy as np

from boostbench.data import Dataset

LEAST_BYTES = 32 * 2**20
_CHUNK_BYTES = 8 * 2**20


class _MappedRows(np.memmap):
    """Gives its pages back as it gathers rows. Left mapped, they would count as resident."""

    def __getitem__(self, index: Any) -> Any:
        whole = self.view(np.ndarray)
        is_rows = isinstance(index, np.ndarray) and index.ndim == 1 and index.dtype.kind in "iu"
        if not is_rows or not isinstance(self.base, mmap.mmap):
            return whole[index]
        rows = np.empty((len(index), *self.shape[1:]), self.dtype)
        in_file_order = np.argsort(index, kind="stable")
        for places in np.array_split(in_file_order, rows.nbytes // _CHUNK_BYTES + 1):
            rows[places] = whole[index[places]]
            if hasattr(mmap, "MADV_DONTNEED"):
                self.base.madvise(mmap.MADV_DONTNEED)
        return rows


def spooled(dataset: Dataset) -> Dataset:
    """The same data set, its features in a file that has no name and so is never left behind."""
    X = dataset.X
    if X.nbytes < LEAST_BYTES:
        return dataset
    try:
        with tempfile.TemporaryFile() as file:
            X.tofile(file)
            on_disk = _MappedRows(file, X.dtype, "r", shape=X.shape)
    except OSError:  # no room: it stays in memory
        return dataset
    dataset = copy(dataset)
    vars(dataset)["X"] = on_disk
    return dataset
