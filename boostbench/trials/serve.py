"""The worker's side: a process that reads trials from its parent and answers with outcomes."""

import os
import pickle
import pkgutil
import queue
import signal
import threading
import traceback
from contextlib import suppress
from typing import BinaryIO

import psutil

from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError, get_adapter
from boostbench.trials.memory import release_free_memory
from boostbench.trials.record import Outcome
from boostbench.trials.spool import LEAST_BYTES, spooled
from boostbench.trials.trial import Trial

_GRACE_SECONDS = 3


def execute(trial: Trial) -> Outcome:
    """Run a trial in this process. Whatever it raises becomes its outcome."""
    try:
        get_adapter(trial.library).version()
        return pkgutil.resolve_name(trial.kind.function)(trial)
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
