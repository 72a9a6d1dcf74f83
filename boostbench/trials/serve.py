"""The worker's side: a process that reads trials from its parent and answers with outcomes.

A trial reads its rows from there into the one copy that its library is given.
"""

import mmap
import os
import pickle
import pkgutil
import queue
import signal
import tempfile
import threading
import traceback
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import psutil

from boostbench.data import Dataset
from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError, get_adapter
from boostbench.trials.meters import release_free_memory
from boostbench.trials.record import Outcome
from boostbench.trials.trial import Trial

LEAST_BYTES = 32 * 2**20
_CHUNK_BYTES = 8 * 2**20

_GRACE_SECONDS = 3


class _MappedRows(np.memmap):
    """Gives its pages back as it gathers rows. Left mapped, they would count as resident."""

    def __getitem__(self, index: Any) -> Any:
        whole = self.view(np.ndarray)
        is_rows = isinstance(index, np.ndarray) and index.ndim == 1 and index.dtype.kind in "iu"
        if not is_rows or not isinstance(self.base, mmap.mmap):
            return whole[index]
        rows = np.empty((len(index), *self.shape[1:]), self.dtype)
        in_file_order = np.argsort(index, kind="stable")
        # By the file's size: the pages between the rows that are wanted are mapped too.
        for places in np.array_split(in_file_order, self.nbytes // _CHUNK_BYTES + 1):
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


def execute(trial: Trial) -> Outcome:
    """Run a trial in this process. Whatever it raises becomes its outcome."""
    try:
        version = get_adapter(trial.library).version()
        outcome = pkgutil.resolve_name(trial.kind.function)(trial)
        # Every kind fits through Fit, which refuses a model that has left the GPU.
        return replace(outcome, version=version, device="cuda" if trial.uses_gpu else "cpu")
    except UnsupportedError as error:
        return Outcome(status="skipped", reason=str(error))
    except InputError as error:
        return Outcome(status="failed", reason=str(error))
    except Exception as error:
        is_memory = isinstance(error, MemoryError) or "bad_alloc" in str(error)
        cause = "out of memory" if is_memory else type(error).__name__
        reason = ": ".join([cause, *str(error).strip().splitlines()[:1]])
        return Outcome(status="failed", reason=reason, details={"log": traceback.format_exc()})


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when a worker ends
    # Libraries print and child processes read, so the channel moves off the standard streams.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    inbox: queue.SimpleQueue[Trial | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    while (trial := inbox.get()) is not None:
        outcome = execute(trial)
        if trial.dataset.X.nbytes >= LEAST_BYTES:
            release_free_memory()  # before the next library's worker needs it
        pickle.dump(outcome, replies)
        replies.flush()


def kill_children(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        for child in process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


def _listen(requests: BinaryIO, inbox: queue.SimpleQueue[Trial | None]) -> None:
    """Pass trials on. The pipe closes however the parent ends, and then this process ends too."""
    dataset = None
    try:
        while True:
            fields = pickle.load(requests)
            if "dataset" in fields:  # sent only when it changes
                dataset = spooled(fields.pop("dataset"))
            inbox.put(Trial(**fields | {"dataset": dataset}))
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()
    inbox.put(None)  # if idle, it exits by itself, and exit handlers run
    threading.Event().wait(_GRACE_SECONDS)
    kill_children(psutil.Process())
    os._exit(1)
