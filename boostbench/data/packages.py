"""What is fetched from the package index: by uv, once, into the user's cache."""

import os
import re
import subprocess
import sys
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "boostbench"


def uv_pip(*arguments: str, requirements: str = "") -> str:
    """Without dependencies: a worker has them, and must keep its own numpy."""
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", *arguments, "--quiet", "--no-deps", "--python", sys.executable]
    run = subprocess.run(command, input=requirements, capture_output=True, text=True, check=True)
    return run.stdout


def cause_of(error: subprocess.CalledProcessError) -> str:
    return " ".join(re.sub(r"[×│╰─▶]", "", error.stderr).split())[-400:]
