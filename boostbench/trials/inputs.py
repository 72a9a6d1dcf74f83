"""What a library is given: a split's rows, in the units, encoding and form that suit it."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import sparse

from boostbench.data import Matrix, Split, encode
from boostbench.data.scaling import TargetScale
from boostbench.errors import InputError
from boostbench.libraries import REFERENCE, UnsupportedError, get_adapter
from boostbench.libraries.adapter import check_names
from boostbench.trials.trial import Trial

_FLOAT32_UNITS = (1e-30, 1e30)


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


def in_library_units(trial: Trial) -> tuple[Trial, TargetScale]:
    """The same model on the rescaled target, and the scale that leads back.

    Only squared error is rescaled, and a loss of the errors alone is shifted. Under a loss such as
    Poisson's, either would give another model.
    """
    dataset, adapter = trial.dataset, get_adapter(trial.library)
    scale = dataset.target_scale
    if not scale:
        return trial, scale
    check_names(adapter, trial.native)
    native = {adapter.usual_name(name): value for name, value in trial.native.items()}
    if (loss := adapter.loss_of(native)) and loss[0] != "squared":
        if not _FLOAT32_UNITS[0] < scale.unit < _FLOAT32_UNITS[1]:
            raise InputError(
                f"the target's spread, about {scale.unit:.0e}, is beyond the libraries' float32, "
                "and under this loss it cannot be rescaled; give it in another unit"
            )
        scale = TargetScale(scale.shift if loss[0] in ("robust", "quantile") else 0.0)

    spec = trial.spec
    if spec is not None:  # a Spec is in the reference's words
        powers = get_adapter(REFERENCE).target_unit_powers
        spec = replace(spec, **_converted(asdict(spec), powers, scale.unit))
    return replace(
        trial,
        dataset=replace(dataset, y=scale.apply(dataset.y), target_scale=TargetScale()),
        spec=spec,
        native=_converted(native, adapter.target_unit_powers, scale.unit),
    ), scale


def _converted(params: Mapping[str, Any], powers: Mapping[str, int], unit: float) -> dict[str, Any]:
    converted = dict(params)
    for name in params.keys() & powers:
        if isinstance(params[name], int | float):
            for _ in range(powers[name]):  # a power of the unit itself could overflow
                converted[name] /= unit
    return converted
