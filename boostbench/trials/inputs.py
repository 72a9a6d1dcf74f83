"""The matrices of a trial: a split's rows, in the encoding and the form that it asks for."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from boostbench.data import Matrix, Split, encode
from boostbench.libraries import UnsupportedError
from boostbench.trials.trial import Trial


def matrices(trial: Trial, split: Split) -> tuple[Matrix, Matrix, list[int]]:
    """The training and the test matrix, and the data set's column behind each of their columns."""
    train, test = encode(trial.dataset, split)
    if trial.sparse and train.categorical and trial.encoding == "native":
        raise UnsupportedError("sparse input needs categorical columns as one_hot or codes")
    _fill_empty_columns(train, test)
    sources = list(range(train.X.shape[1]))
    if trial.encoding == "one_hot" and train.categorical:
        n_levels = {
            index: int(np.nanmax(train.X[:, index], initial=0)) + 1 for index in train.categorical
        }
        sources = [index for index in sources for _ in range(n_levels.get(index, 1))]
        train, test = (replace(rows, X=_one_hot(rows.X, n_levels)) for rows in (train, test))
    return _in_form(train, trial), _in_form(test, trial), sources


def _fill_empty_columns(train: Matrix, test: Matrix) -> None:
    """A column with no value in training stops scikit-learn and gbm. A constant says as little."""
    for index in np.flatnonzero(np.isnan(train.X[0])):
        if np.isnan(train.X[:, index]).all():
            train.X[:, index] = test.X[:, index] = 0


def _in_form(rows: Matrix, trial: Trial) -> Matrix:
    X: Any = rows.X
    if trial.sparse:
        X = sparse.csr_matrix(X)  # CatBoost does not take the newer csr_array
    elif sparse.issparse(X):
        X = X.toarray(order="C")
    return replace(rows, X=X, categorical=rows.categorical if trial.encoding == "native" else ())


def _one_hot(X: Any, n_levels: dict[int, int]) -> Any:
    """Each level's column stands where its feature stood. A missing level sets none."""
    blocks = []
    for index, column in enumerate(X.T):
        if index not in n_levels:
            blocks.append(sparse.csc_matrix(column[:, None]))
            continue
        rows = np.flatnonzero(~np.isnan(column))
        entries = (np.ones(len(rows), X.dtype), (rows, column[rows].astype(np.intp)))
        blocks.append(sparse.csc_matrix(entries, shape=(len(X), n_levels[index])))
    return sparse.hstack(blocks, format="csc")
