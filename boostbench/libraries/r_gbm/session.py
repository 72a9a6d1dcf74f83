"""One R process for all of this process's fits, so that R's start is on no fit's clock.

It reads requests from a pipe, and so ends with this process, however that ends.
"""

import atexit
import json
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from boostbench.libraries.adapter import UnsupportedError

SCRIPT = Path(__file__).with_name("r_gbm.R")
_INSTALL = "install R and its gbm package, for one with: conda install -c conda-forge r-gbm"
_PRINT_VERSIONS = 'cat(format(packageVersion("gbm")), " (R ", format(getRversion()), ")", sep = "")'


@cache
def gbm_version() -> str:
    """The versions of gbm and of R."""
    if shutil.which("Rscript") is None:
        raise UnsupportedError(f"Rscript is not on the PATH; {_INSTALL}")
    command = ["Rscript", "--vanilla", "--default-packages=utils", "-e", _PRINT_VERSIONS]
    answer = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if answer.returncode:
        raise UnsupportedError(f"R has no gbm package; {_INSTALL}")
    return answer.stdout


def ask_r(request: Mapping[str, Any], files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Hand a request and its files to the script, and return the files that it wrote."""
    if (process := _process()).poll() is not None:
        _process.cache_clear()
        process = _process()
    with TemporaryDirectory(prefix="boostbench-r-") as folder:
        sent = {**files, "request": f"{r_literal(request)}\n".encode()}
        for name, content in sent.items():
            Path(folder, name).write_bytes(content)
        try:
            print(folder, file=process.stdin, flush=True)
            outcome = process.stdout.readline().strip()
        except BaseException:  # its late answer would be taken for that of the next request
            _stop(process)
            raise
        if outcome != "ok":
            raise RuntimeError(f"R: {outcome or 'the process ended'}")
        return {p.name: p.read_bytes() for p in Path(folder).iterdir() if p.name not in sent}


def r_literal(value: Any) -> str:
    """A Python value as R source. Text is quoted, so no value can become code."""
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(name)} = {r_literal(item)}" for name, item in value.items())
        return f"list({', '.join(pairs)})"
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(r_literal, value))})"
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, str):
        return json.dumps(value)
    # R's parser of decimals can miss the last bit.
    return "NULL" if value is None else float(value).hex()


@cache
def _process() -> Any:
    gbm_version()
    process = subprocess.Popen(
        ["Rscript", "--vanilla", str(SCRIPT)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(_stop, process)
    return process


def _stop(process: Any) -> None:
    if process.poll() is None:
        process.terminate()
        process.communicate()
