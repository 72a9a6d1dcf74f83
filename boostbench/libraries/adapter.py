"""An adapter is all that the harness knows of a library.

An adapter's module imports its library inside the methods that need it, so that planning trials
costs no import, and a library that is absent becomes a recorded skip.
"""

import pickle
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from boostbench.data import Matrix
from boostbench.errors import unknown
from boostbench.libraries.construction import Construction
from boostbench.libraries.spec import Spec, Translation

Predictions = NDArray[np.floating]

_MOST_ONE_HOT_LEVELS = 3

# What only some libraries can do, and why a trial is skipped in the others.
_LACKS = {
    "exact": "has no exact split search",
    "goss": "has no GOSS",
    "dart": "has no DART",
    "sparse": "takes no sparse input",
    "cuda": "does not run on a GPU",
}


class UnsupportedError(Exception):
    """The library is absent or cannot do what was asked. The trial is skipped for this reason."""


@dataclass(frozen=True)
class Watch:
    """Held-out rows. A fit may end once their log loss or squared error has stopped falling."""

    features: Any  # as `prepare` gives them
    rows: Matrix
    patience: int  # rounds without a new best


class Adapter(Protocol):
    """Subclass this, and add a row to `LIBRARIES`. The contract test then covers it."""

    rounds_parameter: str = "n_estimators"  # the library's name for the number of rounds, or ""
    model_format: str  # what `serialize` writes
    fits_in_child_process: bool = False  # if so, the memory meter counts child processes
    abilities: frozenset[str] = frozenset()  # of exact, goss, dart, sparse and cuda
    all_rounds_params: Mapping[str, Any] = {}  # with these, it never stops early by itself
    cuda_params: Mapping[str, Any] = {}  # with these, `fit` uses a GPU or raises UnsupportedError
    replayable_params: Mapping[str, Any] = {}  # these turn off what an audit cannot follow
    loss_parameter: str = ""  # the library's name for the loss
    # Under squared error: a parameter → the power of the target's unit that its values are in.
    target_unit_powers: Mapping[str, int] = {}

    @abstractmethod
    def version(self) -> str:
        """The installed version. Raises UnsupportedError, saying how to install, if none is."""

    @abstractmethod
    def parameter_names(self) -> Collection[str]:
        """The native parameters that `fit` accepts."""

    def usual_name(self, name: str) -> str:
        """The one name that stands for all of a parameter's aliases."""
        return name

    @abstractmethod
    def translate(self, spec: Spec, train: Matrix) -> Translation:
        """The native parameters that come nearest to the Spec on this data."""

    def caveats(self, train: Matrix) -> dict[str, str]:
        """How the library treats this data in its own way, whatever the parameters: by topic."""
        return {}

    def prepare(self, rows: Matrix, *, training: bool) -> Any:
        """The features in a form that the library accepts. This is off the clock.

        It only undoes the harness's own coding, and lays the values out by row or by column, as
        the library is quickest with. Binning and the library's containers (DMatrix, Dataset, Pool)
        belong in `fit`, where they are timed.
        """
        return rows.X

    @abstractmethod
    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Any:
        """The library's own fitted model. `features` is `prepare(train)`."""

    def construction(
        self, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Construction | None:
        """The call that `fit` makes, if it is one that a snippet can show."""
        return None

    def fit_watching(
        self, features: Any, train: Matrix, params: Mapping[str, Any], watch: Watch, **run: int
    ) -> Any:
        """As `fit`, but free to end early. That only saves time: the harness picks the round."""
        return self.fit(features, train, params, **run)

    def compilations(self) -> AbstractContextManager[Sized]:
        """Gathers whatever the library compiles within the block."""
        return nullcontext(())

    def decided_by_rounds(self, model: Any) -> dict[str, Any]:
        """Defaults that the library chose from the number of rounds, which a refit must keep."""
        return {}

    def n_rounds(self, model: Any) -> int:
        """The rounds that were really built."""
        return int(self.read_back(model).get(self.rounds_parameter, 1))

    def predict_at(self, model: Any, features: Any, rounds: Sequence[int]) -> Iterator[Predictions]:
        """What `predict` gives after each of these rising numbers of rounds, counted from 1."""
        if not hasattr(model, "n_features_in_"):  # no estimator of scikit-learn's kind
            return stages_at(_imported_stages(model, features), rounds)
        return stages_at(
            getattr(model, "staged_predict_proba", model.staged_predict)(features), rounds
        )

    def row_predictor(self, model: Any) -> Callable[[Any], object]:
        """The library's quickest documented way to score one prepared row."""
        return partial(self.predict, model)

    def reload(self, model: Any) -> Any:
        """The model after it was saved and loaded."""
        if self.model_format != "pickle":
            raise UnsupportedError("its saved models cannot be loaded here")
        return pickle.loads(self.serialize(model))

    def predict(self, model: Any, features: Any) -> Predictions:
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
    adapter: Adapter,
    train: Matrix,
    spec: Spec | None,
    native: Mapping[str, Any],
    device: str = "cpu",
) -> Translation:
    """Native parameters laid over the Spec or, without one, over the library's defaults."""
    check_names(adapter, native)
    needs = {device, "sparse" if sparse.issparse(train.X) else "dense"}
    if spec is not None:
        needs |= {spec.split_method, spec.sampling, "dart" if spec.drop_rate else "trees"}
    for ability, lack in _LACKS.items():
        if ability in needs and ability not in adapter.abilities:
            raise UnsupportedError(f"this library {lack}")
    base = Translation({}) if spec is None else adapter.translate(spec, train)
    on_device = adapter.cuda_params if device == "cuda" else {}
    # Under two of its names, a parameter would be refused, or lose one value in silence.
    renamed = {adapter.usual_name(name): value for name, value in native.items()}
    params = {**base.params, **on_device, **renamed}
    return Translation(params, adapter.caveats(train) | base.unmatched)


def check_names(adapter: Adapter, native: Collection[str]) -> None:
    """LightGBM and XGBoost would fit in spite of a misspelt name."""
    for name in native:
        if name not in (known := adapter.parameter_names()):
            raise unknown("parameter", name, sorted(known))


def by_column(X: Any) -> Any:
    """In Fortran order or, if sparse, as CSC."""
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def splits_sets_of_levels(train: Matrix) -> bool:
    """Whether a column has too many levels for XGBoost's and LightGBM's one-hot splits."""
    return any((train.X[:, index] >= _MOST_ONE_HOT_LEVELS).any() for index in train.categorical)


def as_predictions(values: NDArray[np.floating], *, is_classifier: bool) -> Predictions:
    """In the shape of `predict`, from a library that gives a binary model one column."""
    if values.ndim == 2 and values.shape[1] > 1:
        return values
    values = values.ravel()
    return np.column_stack([1 - values, values]) if is_classifier else values


def stages_at(stages: Iterable[Predictions], rounds: Sequence[int]) -> Iterator[Predictions]:
    """Copies, since a stage may be the array that the next one is added to."""
    wanted = set(rounds)
    return (np.array(stage) for count, stage in enumerate(stages, start=1) if count in wanted)


def _imported_stages(model: Any, X: NDArray[np.floating]) -> Iterator[Predictions]:
    from boostbench.libraries.importers import import_ensemble
    from reference_impl.model import inverse_link

    ensemble = import_ensemble(model)
    is_classifier = ensemble.link not in ("identity", "log")
    for raw in ensemble.staged_raw(X):
        yield as_predictions(inverse_link(ensemble.link, raw), is_classifier=is_classifier)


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
