"""A kernel is a numba function that allocates nothing and is compiled once, into a disk cache."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.misc.appdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

index: Any = np.uint64  # spares numba's check for negative indices
signed: Any = np.int64  # a `prange` counts unsigned, which would compile its callees once more


@cache
def cache_folder() -> str:
    """A writable folder named after all the kernels' source.

    numba notices a change only in a function's own file, and would go on running an old copy of
    whatever that function calls.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    name = f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"
    folder = Path(numba.config.CACHE_DIR or user_cache_dir("boostbench"), name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        # The cache holds pickles, so in the shared temporary folder it must be this user's alone.
        folder = Path(tempfile.gettempdir(), f"boostbench-{os.getuid()}-{name}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PermissionError(f"{folder} is another user's; set NUMBA_CACHE_DIR.") from None
    return str(folder)


# Without numba's runtime there is no reference counting, which would otherwise cost more than the
# work in the small kernels.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def entry(function: Function, parallel: bool = False) -> Function:
    """A kernel that Python calls. It is cached together with all the kernels that it calls."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, cache_folder()
    try:
        return numba.njit(cache=True, nogil=True, parallel=parallel, **OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def parallel_entry(function: Function) -> Function:
    """An entry whose `prange` loops run on threads."""
    return entry(function, parallel=True)


def kernel(function: Function, **options: bool) -> Function:
    """A kernel that only kernels call. Called from Python, it runs as Python."""
    if not numba.config.DISABLE_JIT:
        compiled = numba.njit(no_cpython_wrapper=True, **OPTIONS, **options)(function)
        template_for = compiled.get_call_template
        # numba would compile one more copy for each constant that a caller passes.
        compiled.get_call_template = lambda given, named: template_for(
            tuple(map(numba.types.unliteral, given)), named
        )
        vars(function).update(_numba_type_=numba.typeof(compiled), compiled=compiled)
    return function


def parallel_kernel(function: Function) -> Function:
    """A kernel whose `prange` loops run on threads."""
    return kernel(function, parallel=True)


def inlined(function: Function) -> Function:
    """A kernel too small to be worth a call."""
    return kernel(function, forceinline=True)


def spliced(function: Function) -> Function:
    """A kernel that is pasted into its callers before they are compiled.

    Without the runtime no real call may return part of an array. And each level of real calls
    compiles all that lies below it again, so a thin level over large kernels is better pasted.
    """
    return numba.njit(inline="always")(function)


@contextmanager
def threads(n_threads: int) -> Iterator[None]:
    """Let the parallel kernels called from this thread use that many threads."""
    before = numba.get_num_threads()
    numba.set_num_threads(min(n_threads, numba.config.NUMBA_NUM_THREADS))
    try:
        yield
    finally:
        numba.set_num_threads(before)


class CompileNotice(event.Listener):
    """Says once why a first fit is slow. numba raises the event only when its cache misses."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith(__package__):
            self.said = True
            logging.getLogger("reference_impl").warning(
                "Compiling the reference's kernels. This takes up to a minute, once."
            )

    def on_end(self, ended: event.Event) -> None:
        """Nothing more to say."""


event.register("numba:compile", CompileNotice())
