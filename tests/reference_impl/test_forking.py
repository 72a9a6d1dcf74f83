"""The reference in a process that was forked after a fit."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import multiprocessing
import numpy as np
from reference_impl import BoostingRegressor

X = np.random.default_rng(0).normal(size=(20_000, 3))

def fitted(n_jobs):
    return BoostingRegressor(n_estimators=2, n_jobs=n_jobs).fit(X, X[:, 0]).predict(X).tobytes()

first = fitted(2)
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(fitted, [2, 1]).get(timeout=60) == [first, first]
    assert fitted(2) == first
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has GNU OpenMP")
def test_a_forked_pool_fits_the_same_model():
    two = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"), "2")
    subprocess.run([sys.executable, "-c", SCRIPT], env=os.environ | two, check=True)
