"""Run a small workers suite into the folder given. test_hardware.py starts it, in a namespace."""

import runpy
import sys
from dataclasses import replace
from pathlib import Path

from boostbench.suites import PROFILES
from boostbench.trials import executors
from boostbench.trials.serve import execute
from boostbench.workflows.bench import Bench

if __name__ == "__main__":
    script = runpy.run_path(Path(__file__).parents[2] / "scripts" / "record_workers.py")
    PROFILES["quick"] = replace(PROFILES["quick"], many_rows=12_000, trees=4, repeats=2)
    # This process is the client, which spares a new one's imports for each reading of memory.
    executors.LocalExecutor.run = lambda _, trials: (
        executors.record_of(trial, execute(trial)) for trial in trials
    )
    with script["private_cluster"](2) as scheduler:
        Bench(out=Path(sys.argv[1]), scheduler=scheduler).run(["workers"])
