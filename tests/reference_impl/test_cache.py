"""The compiled kernels are kept, wherever the package and the home folder lie."""

import os
import subprocess
import sys

import pytest

DRAW = "import numpy; from reference_impl.sampling import select; select(numpy.zeros(3), 1)"


@pytest.mark.slow
@pytest.mark.parametrize("is_home_writable", [True, False])
def test_only_the_first_process_compiles_and_it_says_so(tmp_path, is_home_writable):
    # Nothing can be made beneath a file, even by root.
    (tmp_path / "file").touch()
    home = tmp_path / ("home" if is_home_writable else "file")
    places = {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache"), "TMPDIR": str(tmp_path)}
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")} | places
    first, second = (
        subprocess.run(
            [sys.executable, "-c", DRAW],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        for _ in range(2)
    )
    assert ("Compiling" in first, second) == (True, "")
    (index,) = tmp_path.rglob("*.nbi")
    assert index.is_relative_to(home) == is_home_writable
