"""Adding a finished run to asv's history of a checkout, past the ways in which that goes wrong."""

import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from time import time

import boostbench
from boostbench.suites import PROFILES

CHECKOUT = Path(boostbench.__file__).parents[1]


def name_ending(profile: str) -> str:
    """What tells a size's benchmarks apart, so that no run replaces the figures of another size."""
    return "" if profile == "quick" else f"_{profile}"


def benchmarks_of(suites: Sequence[str], profile: str) -> str:
    """A pattern for asv, which matches it against a benchmark's name with its parameters."""
    others = "".join(f"(?<!_{name})" for name in PROFILES if name != profile)
    return rf"^suites\.({'|'.join(suites)})\.\w+{others}(?<={name_ending(profile)})\("


def record_in_asv(out: Path, suites: Sequence[str], profile: str, checkout: Path = CHECKOUT) -> str:
    """One sentence on what was done. The benchmarks read `out`, and fit nothing again."""
    if not ((checkout / "asv.conf.json").exists() and (checkout / ".git").exists()):
        return "Not added to asv's history, which needs boostbench installed from a checkout."
    if not find_spec("asv"):
        return "Not added to asv's history; for that, run: pip install 'boostbench[bench]'"

    def run(*command: str) -> subprocess.CompletedProcess[str]:
        shown = {"BOOSTBENCH_MEASURED": str(out.resolve()), "BOOSTBENCH_PROFILE": profile}
        return subprocess.run(
            command, cwd=checkout, env=os.environ | shown, capture_output=True, text=True
        )

    code = ("boostbench", "reference_impl", "benchmarks")
    if run("git", "status", "--porcelain", "--", *code).stdout:
        return "Not added to asv's history: with uncommitted changes it would overwrite HEAD's."
    commit, started = run("git", "rev-parse", "HEAD").stdout.strip(), time()
    asv = (sys.executable, "-m", "asv")
    if not Path("~/.asv-machine.json").expanduser().exists():
        run(*asv, "machine", "--yes")
    chosen = benchmarks_of(suites, profile)
    # In an existing environment asv saves nothing, and says nothing, unless it is told the commit.
    finished = run(*asv, "run", "--python=same", "--set-commit-hash", commit, "--bench", chosen)
    saved = (checkout / ".asv" / "results").glob(f"*/{commit[:8]}-*.json")
    if any(path.stat().st_mtime >= started for path in saved):
        return f"Added to asv's history as {commit[:8]}; `asv publish && asv preview` shows it."
    cause = (finished.stderr + finished.stdout).strip().splitlines()[-1:]
    return f"asv saved nothing: {''.join(cause)}"
