"""The ordinary trial: fit a model on a split's training rows, and score it on its test rows."""

import statistics
import time
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np

from boostbench.data import Matrix, encode
from boostbench.libraries import Adapter, configure, get_adapter
from boostbench.trials.memory import Reading, peak_memory
from boostbench.trials.metrics import score
from boostbench.trials.record import Outcome
from boostbench.trials.trial import Trial

_WARM_UP_ROWS = 500
_WARM_UP_ROUNDS = 3
_PREDICT_REPEATS = 3


def fit_and_score(trial: Trial) -> Outcome:
    adapter = get_adapter(trial.library)
    train, test = encode(trial.dataset, trial.split)
    translation = configure(adapter, train, trial.spec, trial.native)
    params = translation.params
    if trial.timed or trial.metered:
        warm_up(adapter, train, params, trial.threads)

    features = adapter.prepare(train, training=True)
    meter = peak_memory(children=adapter.fits_in_child_process)
    with meter if trial.metered else nullcontext(Reading()) as memory:
        started, cpu_started = time.perf_counter(), time.process_time()
        model = adapter.fit(features, train, params, threads=trial.threads, seed=trial.seed)
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started

    features = adapter.prepare(test, training=False)
    predictions = adapter.predict(model, features)
    return Outcome(
        metrics=score(trial.dataset.task, test.y, predictions),
        fit_seconds=seconds if trial.timed else None,
        fit_cpu_seconds=cpu_seconds if trial.timed and not adapter.fits_in_child_process else None,
        predict_seconds=_time_predictions(adapter, model, features) if trial.timed else None,
        fit_memory_mib=memory.mib,
        model_bytes=len(adapter.serialize(model)),
        requested_params=params,
        effective_params=adapter.read_back(model),
        unmatched=translation.unmatched,
    )


def warm_up(adapter: Adapter, train: Matrix, params: Mapping[str, Any], threads: int) -> None:
    """A small fit and prediction, to get imports, compiling and thread pools off the clock.

    The sample holds every class and level, since their numbers decide which code runs.
    """
    rows = [np.linspace(0, len(train.y) - 1, _WARM_UP_ROWS).astype(np.intp)]
    coded = [train.X[:, index] for index in train.categorical]
    for codes in [*coded, train.y] if train.n_classes else coded:
        rows.append(np.unique(codes, return_index=True)[1])
    sample = train.take(np.unique(np.concatenate(rows)))

    few_rounds = {**params, adapter.rounds_parameter: _WARM_UP_ROUNDS}
    features = adapter.prepare(sample, training=True)
    model = adapter.fit(features, sample, few_rounds, threads=threads, seed=0)
    adapter.predict(model, adapter.prepare(sample, training=False))


def _time_predictions(adapter: Adapter, model: Any, features: Any) -> float:
    seconds = []
    for _ in range(_PREDICT_REPEATS):
        started = time.perf_counter()
        adapter.predict(model, features)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)
