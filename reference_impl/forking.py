"""Keeps the kernels working in a forked process, such as a worker of `multiprocessing.Pool`.

On Linux numba's threads are GNU OpenMP's. A fork copies its record of them but not the threads, so
a child would wait for ever; numba kills the child instead, and then the pool waits for ever. So the
threads are dismissed before a fork, and each side starts new ones at its next parallel loop.
"""

import ctypes
import os
import sys
from contextlib import suppress

import numba

_PAUSE_SOFT = 1  # OpenMP's omp_pause_soft, which keeps the settings


def _dismiss_threads() -> None:
    """Even if no kernel has run, since LightGBM shares these threads."""
    with suppress(ImportError):  # without OpenMP, numba's threads survive a fork
        from numba.np.ufunc import omppool  # type: ignore[attr-defined]

        ctypes.CDLL(omppool.__file__).omp_pause_resource_all(_PAUSE_SOFT)


def _adopt_threads() -> None:
    """numba refuses the children of whichever process last launched its threads."""
    with suppress(ValueError):  # none were launched
        if numba.threading_layer() == "omp":
            from numba.np.ufunc import omppool  # type: ignore[attr-defined]

            launch = ctypes.CFUNCTYPE(None, ctypes.c_int)(omppool.launch_threads)
            launch(numba.config.NUMBA_NUM_THREADS)


def survive_forks() -> None:
    """Call once a process."""
    if sys.platform == "linux":
        os.register_at_fork(before=_dismiss_threads, after_in_child=_adopt_threads)
