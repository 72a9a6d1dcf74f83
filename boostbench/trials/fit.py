"""A Fit is a trial's library set to work on one split: the step that every kind of trial shares."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from boostbench.data import Matrix, Split
from boostbench.libraries import EvalSet, UnsupportedError, configure, get_adapter
from boostbench.libraries.adapter import as_predictions
from boostbench.trials.inputs import in_library_units, matrices
from boostbench.trials.trial import Trial

if TYPE_CHECKING:
    from reference_impl.model import Ensemble

_WARM_UP_ROWS = 500
_WARM_UP_ROUNDS = 3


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
            self.test = replace(self.test, y=trial.dataset.y[split.test])
        translation = configure(
            self.adapter, self.train, fitted.spec, fitted.native, trial.device, trial.requires
        )
        self.params, self.unmatched = translation.params, translation.unmatched
        self.train_features = self.adapter.prepare(self.train, training=True)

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

    def scores(self, metrics: Sequence[str] | None = None) -> dict[str, float]:
        """On the test rows."""
        test = self.test
        return self.trial.dataset.task.score(test.y, self.predictions, test.weights, metrics)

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
        started, cpu_started = time.perf_counter(), time.process_time()
        if eval_set:
            self.model = self.adapter.fit_with_eval_set(features, train, params, eval_set, **run)
        else:
            self.model = self.adapter.fit(features, train, params, **run)
        self.seconds = time.perf_counter() - started
        self.cpu_seconds = time.process_time() - cpu_started

    def warm_up(self) -> None:
        """A small fit and prediction, to get imports, compiling and thread pools off the clock.

        The sample holds every class and level, since their numbers decide which code runs.
        """
        adapter, train = self.adapter, self.train
        rows = [np.linspace(0, len(train.y) - 1, _WARM_UP_ROWS).astype(np.intp)]
        coded = [train.X[:, index] for index in train.categorical]
        for codes in [*coded, train.y] if train.n_classes else coded:
            rows.append(np.unique(codes, return_index=True)[1])
        sample = train.take(np.unique(np.concatenate(rows)))

        params = self.with_rounds(_WARM_UP_ROUNDS)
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
        task = self.trial.dataset.task
        features = self.adapter.prepare(rows, training=False)
        scores = [
            task.score(rows.y, self.in_users_units(predictions), rows.weights, names)
            for predictions in self.adapter.predict_at(self.model, features, rounds)
        ]
        return {name: [each[name] for each in scores] for name in names or task.metrics}

    @property
    def known_test(self) -> Matrix:
        """The held-out rows but those of a class that training lacks, which libraries refuse."""
        is_known = self.test.y >= 0 if self.test.n_classes else np.ones(len(self.test.y), bool)
        return self.test if is_known.all() else self.test.take(np.flatnonzero(is_known))

    def _eval_set(self, patience: int) -> EvalSet:
        settings = (self.params.get(name) for name in ("booster", "boosting", "boosting_type"))
        if "dart" in settings:
            raise UnsupportedError("DART reweighs its earlier trees, so it cannot stop early")
        rows = replace(self.known_test, y=self.scale.apply(self.known_test.y))
        return EvalSet(self.adapter.prepare(rows, training=False), rows, patience)
