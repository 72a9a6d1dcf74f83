"""How often `check` raises a false alarm, and how often it catches a slowdown of 25%.

Each check is the real one, with its default limits, on builds of the installed LightGBM that share
a version string. Outcomes are added to a file, so the script can be stopped and resumed:

    python scripts/measure_check.py FILE [SECONDS]
"""

import json
import math
import shutil
import sys
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import boostbench
from boostbench.data import generate

CHECKS, ROWS, COLUMNS, ROUNDS = 100, 5_000, 10, 20
# What each build adds to the package.
BUILDS = {
    "base": "",
    "equal": "# Another build of the same code.\n",
    "slowed": """
def train(*arguments, _train=train, **named):
    from time import perf_counter

    started = perf_counter()
    booster = _train(*arguments, **named)
    until = started + 1.25 * (perf_counter() - started)
    while perf_counter() < until:
        pass
    return booster
""",
}


def build(folder: Path, addition: str) -> str:
    package = find_spec("lightgbm")
    assert package is not None
    shutil.copytree(Path(str(package.origin)).parent, folder / "lightgbm")
    with (folder / "lightgbm" / "__init__.py").open("a") as file:
        file.write(addition)
    return f"lightgbm@{folder}"


def main(log: Path, seconds: float) -> None:
    done = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
    deadline, table = time.monotonic() + seconds, generate(ROWS, COLUMNS)
    frame = pd.DataFrame(table.X).assign(y=table.y)
    with TemporaryDirectory() as scratch:
        builds = {name: build(Path(scratch, name), added) for name, added in BUILDS.items()}
        while len(done) < 2 * CHECKS and time.monotonic() < deadline:
            head = ("equal", "slowed")[len(done) % 2]
            found = boostbench.check(
                frame,
                "y",
                base=builds["base"],
                head=builds[head],
                settings={"n_estimators": ROUNDS},
                seed=len(done),
                progress=False,
            ).to_dict()
            kept = ("status", "measures", "seconds", "environment")
            done.append({"head": head} | {name: found[name] for name in kept})
            with log.open("a") as file:
                print(json.dumps(done[-1]), file=file)

    for head in ("equal", "slowed"):
        own = [each for each in done if each["head"] == head]
        fits = pd.DataFrame(each["measures"][0] | {"seconds": each["seconds"]} for each in own)
        print(f"{head}, {len(own)} checks: {dict(Counter(each['status'] for each in own))}")
        print(f"  fit time alone: {dict(Counter(fits['status']))}")
        print(fits[["base", "ratio", "pairs", "seconds"]].describe().loc[["min", "50%", "max"]])
    print("On", " and ".join({each["environment"]["cpu"] for each in done}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else math.inf)
