"""Duplicate rows. A copy in the test rows rewards the model that memorises best."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.data.dataset import Dataset
from boostbench.data.findings import Finding, counted

_SAMPLE = 10_000
_LEAST_DISTINCT_ROWS = 50
_MIX = np.uint64(0x9E3779B97F4A7C15)


def keep_copies_together(dataset: Dataset) -> Dataset:
    """Rows with the same features become one group, unless so few values make them repeat."""
    hashes = np.zeros(dataset.n_rows, np.uint64)
    for values in dataset.X.T:
        hashes = _mixed(hashes, values)
    is_copy = pd.Series(_mixed(hashes, dataset.y)).duplicated().to_numpy()
    n_copies = int(is_copy.sum())
    if not n_copies:
        return dataset

    twins, distinct = pd.factorize(hashes)
    groups, kind = dataset.groups, "duplicate_rows"
    message = f"An earlier row is repeated in {counted(n_copies, 'row')} of {dataset.n_rows:,}."
    n_train = dataset.n_rows - dataset.n_test
    if len(distinct) < _LEAST_DISTINCT_ROWS or _chance_pairs(dataset, is_copy) > n_copies / 10:
        action = "Kept: with so few distinct values, rows repeat by chance."
    elif n_seen := int((is_copy & np.isin(twins, twins[:n_train]))[n_train:].sum()):
        kind, action = "overlap", "Kept. They flatter every score, the deepest trees’ most."
        message = f"A training row is repeated in {counted(n_seen, 'test row')}."
    elif groups is None and dataset.times is None:
        groups, action = twins, "Kept, with all copies of a row in one fold."
    else:
        action = "Kept, in the folds that their groups or times give them."
    finding = Finding(kind, None, message, action)
    return replace(dataset, groups=groups, findings=(*dataset.findings, finding))


def _mixed(hashes: NDArray[np.uint64], values: NDArray[np.generic]) -> NDArray[np.uint64]:
    # Every NaN must have the same bits, and so must both zeros.
    plain = np.where(np.isnan(values), np.nan, np.add(values, 0.0, dtype=np.float64))
    return np.asarray(hashes * _MIX + pd.util.hash_array(plain))


def _chance_pairs(dataset: Dataset, is_copy: NDArray[np.bool_]) -> float:
    """The pairs of rows that would be equal if the columns were independent."""
    sample = dataset.X[np.flatnonzero(~is_copy)[:: 1 + dataset.n_rows // _SAMPLE]]
    pairs = math.comb(dataset.n_rows, 2) * 1.0
    for values in sample.T:
        counts = np.unique(values, return_counts=True)[1]
        pairs *= float(counts @ (counts - 1)) / max(1, len(values) * (len(values) - 1))
    return pairs
