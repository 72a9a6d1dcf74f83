"""A Fit is a trial's library set to work on one split, in the units and the form that suit it."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from boostbench.data import Matrix, Split, encode
from boostbench.data.scaling import TargetScale
from boostbench.errors import InputError
from boostbench.libraries import REFERENCE, EvalSet, UnsupportedError, configure, get_adapter, gpu
from boostbench.libraries.adapter import as_predictions, check_names
from boostbench.libraries.spec import IN_HESSIANS
from boostbench.trials.trial import Trial

if TYPE_CHECKING:
    from reference_impl.model import Ensemble

_FLOAT32_UNITS = (1e-30, 1e30)

_WARM_UP_ROWS = 500
_WARM_UP_ROUNDS = 3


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
    """The same model on the rescaled target, and the scale that leads back."""
    dataset, adapter = trial.dataset, get_adapter(trial.library)
    task, scale, spec = dataset.task, dataset.target_scale, trial.spec
    if not (scale or task.objective) or task.is_ranking:
        return trial, TargetScale()
    check_names(adapter, trial.native)
    native = {adapter.usual_name(name): value for name, value in trial.native.items()}
    own_loss = task.objective or "squared"
    loss = stated[0] if (stated := adapter.loss_of(native)) else own_loss
    if loss not in ("squared", own_loss):
        scale = _for_another_loss(scale, loss)
    elif loss in adapter.starts_from_zero:
        rows = trial.split.train
        weights = None if dataset.weights is None else dataset.weights[rows]
        start = float(task.constant(dataset.y[rows], weights))
        scale = TargetScale(unit=start) if task.has_log_link else replace(scale, shift=start)
    if spec and loss == own_loss and (hessian := task.event_hessian(scale.unit)) != 1:
        spec = replace(spec, **_converted(asdict(spec), dict.fromkeys(IN_HESSIANS, 1), 1 / hessian))
    if loss == "squared" or task.has_target_unit:
        native = _converted(native, adapter.target_unit_powers, scale.unit)
        if spec:  # a Spec is in the reference's words
            powers = get_adapter(REFERENCE).target_unit_powers
            spec = replace(spec, **_converted(asdict(spec), powers, scale.unit))
    dataset = replace(dataset, y=scale.apply(dataset.y), target_scale=TargetScale())
    if task.has_delta and task.shape:
        dataset = replace(dataset, stated_task=replace(task, shape=task.shape / scale.unit))
    return replace(trial, dataset=dataset, spec=spec, native=native), scale


def _for_another_loss(scale: TargetScale, loss: str | None) -> TargetScale:
    """One that the user set by its native name, with parameters in the table's own unit."""
    if not _FLOAT32_UNITS[0] < scale.unit < _FLOAT32_UNITS[1]:
        raise InputError(
            f"the target's spread, about {scale.unit:.0e}, is beyond the libraries' float32, "
            "and under this loss it cannot be rescaled; give it in another unit"
        )
    is_of_errors = loss in ("absolute", "huber", "robust", "quantile")
    return TargetScale(scale.shift if is_of_errors else 0.0)


def _converted(params: Mapping[str, Any], powers: Mapping[str, int], unit: float) -> dict[str, Any]:
    converted = dict(params)
    for name in params.keys() & powers:
        if isinstance(params[name], int | float):
            for _ in range(powers[name]):  # a power of the unit itself could overflow
                converted[name] /= unit
    return converted


class Fit:
    """Making one prepares the data, off the clock. `run` sets `model`, and the times.

    `train` and `params` are what the library gets. `test`, predictions and scores are in the
    user's units, which `scale` leads back to.
    """

    model: Any
    seconds: float
    cpu_seconds: float

    def __init__(self, trial: Trial, split: Split) -> None:
        self.trial, self.split = trial, split
        self.adapter = get_adapter(trial.library)
        fitted, self.scale = in_library_units(trial)
        self.train, self.test, self.sources = matrices(fitted, split)
        if self.scale:
            self.test = self.in_table_units(self.test, trial.dataset.y[split.test])
        self.device = "cuda" if trial.uses_gpu else "cpu"
        translation = configure(
            self.adapter, self.train, fitted.spec, fitted.native, self.device, trial.requires
        )
        self.clock()  # starts the GPU, or finds that there is none
        self.params, self.unmatched = translation.params, translation.unmatched
        self.train_features = self.adapter.prepare(self.train, training=True)

    def clock(self) -> float:
        """Seconds, read once the GPU has finished what it was given."""
        if self.device == "cuda":
            gpu.synchronise()
        return time.perf_counter()

    @cached_property
    def test_features(self) -> Any:
        return self.adapter.prepare(self.test, training=False)

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.in_users_units(self.adapter.predict(self.model, self.test_features))

    def predictions_after(self, n_rounds: int) -> np.ndarray:
        rounds = [min(n_rounds, self.n_rounds)]
        return self.in_users_units(
            next(self.adapter.predict_at(self.model, self.test_features, rounds))
        )

    def in_users_units(self, predictions: Any) -> np.ndarray:
        shaped = as_predictions(np.asarray(predictions), is_classifier=self.train.n_classes > 0)
        return self.scale.undo(shaped)

    def in_table_units(self, rows: Matrix, y: np.ndarray) -> Matrix:
        task = rows.stated_task if rows.n_classes else self.trial.dataset.stated_task
        return replace(rows, y=y, stated_task=task)

    def scores(self, metrics: Sequence[str] | None = None) -> dict[str, float]:
        """On the test rows."""
        return self.test.score(self.predictions, metrics)

    @cached_property
    def n_rounds(self) -> int:
        return self.adapter.n_rounds(self.model)

    @cached_property
    def ensemble(self) -> "Ensemble":
        """Raises UnsupportedError for a model that cannot be imported."""
        from boostbench.libraries.importing import import_ensemble

        return import_ensemble(self.model)

    def run(self, patience: int | None = None) -> None:
        """With `patience` the library sees the split's held-out rows, and may end early."""
        features, train, params = self.train_features, self.train, self.params
        for of_last_model in ("predictions", "n_rounds", "ensemble"):
            vars(self).pop(of_last_model, None)
        run = {"threads": self.trial.threads, "seed": self.trial.seed}
        eval_set = None if patience is None else self._eval_set(patience)
        started, cpu_started = self.clock(), time.process_time()
        if eval_set:
            self.model = self.adapter.fit_with_eval_set(features, train, params, eval_set, **run)
        else:
            self.model = self.adapter.fit(features, train, params, **run)
        self.seconds = self.clock() - started
        self.cpu_seconds = time.process_time() - cpu_started
        self._check_device()

    def _check_device(self) -> None:
        """A library may leave the GPU in silence."""
        if self.device == "cuda" and (found := self.adapter.device_of(self.model)) != "cuda":
            raise UnsupportedError(
                f"it was asked for the GPU, and its fitted model reports {found or 'no device'}; "
                "leave out the parameters that it lacks there, or use --device cpu"
            )

    def warm_up(self) -> None:
        """A small fit and prediction, to get imports, compiling and thread pools off the clock.

        The sample holds every class and level, since their numbers decide which code runs.
        """
        adapter, train = self.adapter, self.train
        rows = [train.spread_rows(_WARM_UP_ROWS)]
        coded = [train.X[:, index] for index in train.categorical]
        for codes in [*coded, train.y] if train.n_classes else coded:
            rows.append(np.unique(codes, return_index=True)[1])
        sample = train.take(np.unique(np.concatenate(rows)))

        params = self.with_rounds(_WARM_UP_ROUNDS)
        with suppress(Exception):  # a user's model may need more rows; the real fit reports faults
            features = adapter.prepare(sample, training=True)
            model = adapter.fit(features, sample, params, threads=self.trial.threads, seed=0)
            adapter.predict(model, adapter.prepare(sample, training=False))

    def with_rounds(self, n_rounds: int) -> dict[str, Any]:
        name = self.adapter.rounds_parameter
        counted = {name: n_rounds, **self.adapter.all_rounds_params}
        return self.params | counted if name else self.params

    def curve(
        self, rows: Matrix, rounds: Sequence[int], names: Sequence[str] | None = None
    ) -> Mapping[str, list[float]]:
        """Each metric on these rows after each of these numbers of rounds."""
        features = self.adapter.prepare(rows, training=False)
        scores = [
            rows.score(self.in_users_units(predictions), names)
            for predictions in self.adapter.predict_at(self.model, features, rounds)
        ]
        return {name: [each[name] for each in scores] for name in names or rows.task.metrics}

    @property
    def known_test(self) -> Matrix:
        """The held-out rows but those of a class that training lacks, which libraries refuse."""
        is_known = self.test.y >= 0 if self.test.n_classes else np.ones(len(self.test.y), bool)
        return self.test if is_known.all() else self.test.take(np.flatnonzero(is_known))

    def _eval_set(self, patience: int) -> EvalSet:
        settings = (self.params.get(name) for name in ("booster", "boosting", "boosting_type"))
        if "dart" in settings:
            raise UnsupportedError("DART reweighs its earlier trees, so it cannot stop early")
        rows = replace(self.known_test, y=self.scale.apply(self.known_test.y)).by_query()
        return EvalSet(self.adapter.prepare(rows, training=False), rows, patience)
