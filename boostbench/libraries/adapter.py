"""An adapter is all that the harness knows of a library.

An adapter's module imports its library inside the methods that need it, so that planning trials
costs no import, and a library that is absent becomes a recorded skip.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from boostbench.data import Matrix
from boostbench.errors import unknown
from boostbench.libraries.spec import Spec, Translation


class UnsupportedError(Exception):
    """The library is absent or cannot do what was asked. The trial is skipped for this reason."""


class Adapter(Protocol):
    """Subclass this, and add a row to `LIBRARIES`. The contract test then covers it."""

    rounds_parameter: str = "n_estimators"  # the library's name for the number of rounds
    model_format: str  # what `serialize` writes
    fits_in_child_process: bool = False  # if so, the memory meter counts child processes

    @abstractmethod
    def version(self) -> str:
        """The installed version. Raises UnsupportedError, saying how to install, if none is."""

    @abstractmethod
    def parameter_names(self) -> Collection[str]:
        """The native parameters that `fit` accepts."""

    @abstractmethod
    def translate(self, spec: Spec, train: Matrix) -> Translation:
        """The native parameters that come nearest to the Spec on this data."""

    def caveats(self, train: Matrix) -> dict[str, str]:
        """How the library treats this data in its own way, whatever the parameters: by topic."""
        return {}

    def prepare(self, rows: Matrix, *, training: bool) -> Any:
        """The features in a form that the library accepts. This is off the clock.

        It only undoes the harness's own coding. Binning and the library's containers (DMatrix,
        Dataset, Pool) belong in `fit`, where they are timed.
        """
        return rows.X

    @abstractmethod
    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Any:
        """The library's own fitted model. `features` is `prepare(train)`."""

    def predict(self, model: Any, features: Any) -> NDArray[np.floating]:
        """Values, shape (rows,), or class probabilities, shape (rows, classes)."""
        method = getattr(model, "predict_proba", model.predict)
        return np.asarray(method(features))

    @abstractmethod
    def read_back(self, model: Any) -> dict[str, Any]:
        """The parameters in force, from the fitted model, under the names that `fit` accepts."""

    @abstractmethod
    def serialize(self, model: Any) -> bytes:
        """The model as its library saves it."""


def configure(
    adapter: Adapter, train: Matrix, spec: Spec | None, native: Mapping[str, Any]
) -> Translation:
    """Native parameters laid over the Spec or, without one, over the library's defaults."""
    known = adapter.parameter_names()
    for name in native:
        if name not in known:  # LightGBM and XGBoost would fit in spite of it
            raise unknown("parameter", name, sorted(known))
    base = Translation({}) if spec is None else adapter.translate(spec, train)
    return Translation({**base.params, **native}, adapter.caveats(train) | base.unmatched)


def installed_version(*distributions: str) -> str:
    """The version of the first of these distributions that is installed."""
    for distribution in distributions:
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(distribution)
    raise UnsupportedError(f"not installed; run: pip install {distributions[0]}")


def saved_bytes(save: Callable[[str], object]) -> bytes:
    """What `save(path)` writes, for a library that saves to files only."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        save(str(path))
        return path.read_bytes()
