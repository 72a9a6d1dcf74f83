"""A trial that trains one model over several Dask workers, by its library's own Dask interface.

The trial's process is only the client. Unlike any other trial, the fit runs inside the cluster's
own processes, and the library listens there on every network interface until it ends.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from boostbench.data import Matrix
from boostbench.errors import InputError
from boostbench.libraries import LIBRARIES, UnsupportedError, library_version
from boostbench.trials.cluster import connect
from boostbench.trials.details import batch_seconds, tree_counts
from boostbench.trials.fit import Fit
from boostbench.trials.machine import describe_machine
from boostbench.trials.meters import LoadMeter, is_disturbed, peak_memory
from boostbench.trials.record import Outcome
from boostbench.trials.trial import Kind, Trial

# Its options are "scheduler", and "workers": the addresses of those that hold the rows.
ACROSS_WORKERS = Kind("across workers", f"{__name__}:fit_across_workers")
_WARM_UP_ROWS, _WARM_UP_ROUNDS = 2000, 3


def describe_workers(scheduler: str) -> list[dict[str, Any]]:
    """Each one's address, threads and machine. The machines take turns, so few workers spread."""
    with connect(scheduler) as client:
        threads, machines = client.nthreads(), client.run(describe_machine)
    workers: list[dict[str, Any]] = []
    for address, machine in sorted(machines.items()):
        place = sum(each["host"] == machine["host"] for each in workers)
        found = {name: machine[name] for name in ("host", "cpu", "cores")}
        workers.append({"address": address, "threads": threads[address], "place": place, **found})
    return sorted(workers, key=lambda each: each["place"])


def fit_across_workers(trial: Trial) -> Outcome:
    library, workers = LIBRARIES[trial.library], trial.options["workers"]
    if not library.dask_module:
        raise UnsupportedError("this library has no Dask interface")
    train = import_module(f"{library.package}.{library.dask_module}").train
    fit = Fit(trial, trial.split)

    def trained(client: Any, rows: Sequence[Any], params: Mapping[str, Any]) -> Any:
        call = fit.adapter.construction(fit.train, params, threads=trial.threads, seed=trial.seed)
        assert call is not None
        model, n_workers = train(client, *rows, call.settings)
        if n_workers != len(workers):
            raise InputError(
                f"Dask moved the rows to {n_workers} of the {len(workers)} workers; use a cluster "
                "that has no other work"
            )
        return model

    with connect(trial.options["scheduler"]) as client, client.as_current():
        _check_versions(client, workers, trial.library)
        sample = fit.train.take(fit.train.spread_rows(_WARM_UP_ROWS))
        trained(client, _dealt(client, sample, workers), fit.with_rounds(_WARM_UP_ROUNDS))
        rows = _dealt(client, fit.train, workers)
        client.run(_start_meters, workers=workers)
        started = time.perf_counter()
        fit.model = trained(client, rows, fit.params)
        seconds = time.perf_counter() - started
        readings = client.run(_read_meters, workers=workers)
        disturbed = _is_disturbed(client, readings)
    return Outcome(
        **tree_counts(fit),
        metrics=fit.scores(),
        fit_seconds=seconds,
        fit_cpu_seconds=sum(each.cpu_seconds for each in readings.values()),
        predict_seconds=batch_seconds(fit),
        fit_memory_mib=max(each.mib for each in readings.values()) if trial.metered else None,
        disturbed=disturbed,
        model_bytes=len(fit.adapter.serialize(fit.model)),
        model_format=fit.adapter.model_format,
        n_rounds=fit.n_rounds,
        requested_params=fit.params,
        unmatched=fit.unmatched,
        predictions=np.asarray(fit.predictions) if "predictions" in trial.collect else None,
    )


def _check_versions(client: Any, workers: Sequence[str], library: str) -> None:
    if lost := set(workers) - client.nthreads().keys():
        raise InputError(f"the Dask worker {min(lost)} was lost")
    for found in client.run(library_version, library, workers=workers).values():
        if found != library_version(library):
            raise InputError(
                f"a Dask worker has {library} {found or 'missing'}, and this machine has "
                f"{library_version(library)}; install the same on both"
            )


def _dealt(client: Any, rows: Matrix, workers: Sequence[str]) -> list[Any]:
    """The features and the labels as Dask arrays, with one equal block on each worker."""
    from dask import array

    def dealt(values: np.ndarray) -> Any:
        blocks = [
            array.from_delayed(
                client.scatter([block], [worker], hash=False)[0], block.shape, block.dtype
            )
            for block, worker in zip(np.array_split(values, len(workers)), workers, strict=True)
        ]
        return array.concatenate(blocks)

    return [dealt(rows.X), dealt(rows.y)]


@dataclass(frozen=True)
class _Reading:
    """What one worker's meters showed."""

    host: str
    threads: int
    mib: float
    seconds: float
    cpu_seconds: float
    busy_cores: float  # what other processes took, the machine's other workers among them


_started: list[Callable[[int], _Reading]] = []  # in a Dask worker: what stops its meters


def _start_meters() -> None:
    meters = ExitStack()
    memory = meters.enter_context(peak_memory())
    load, started, cpu_started = LoadMeter(), time.perf_counter(), time.process_time()

    def stop(threads: int) -> _Reading:
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        meters.close()
        host, busy_cores = describe_machine()["host"], load.busy_cores() or 0
        return _Reading(host, threads, memory.mib or 0, seconds, cpu_seconds, busy_cores)

    _started[:] = [stop]


def _read_meters(dask_worker: Any) -> _Reading:
    return _started.pop()(dask_worker.state.nthreads)


def _is_disturbed(client: Any, readings: Mapping[str, _Reading]) -> bool:
    """Whether, on any machine, the workers' threads outnumbered the cores that were left."""
    for address, own in readings.items():
        others = [r for at, r in readings.items() if r.host == own.host and at != address]
        threads = own.threads + sum(each.threads for each in others)
        busy_cores = max(own.busy_cores - sum(r.cpu_seconds / r.seconds for r in others), 0)
        if client.run(is_disturbed, threads, busy_cores, workers=[address])[address]:
            return True
    return False
