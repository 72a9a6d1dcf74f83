"""How often `check` raises a false alarm, and how often it catches a slowdown of 25%.

Each check is the real one, with its default limits, on builds of the installed LightGBM that share
a version string. It writes reports/methods/check.md.
"""

import shutil
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from recording import as_markdown, write_record

import boostbench
from boostbench.data import generate

CHECKS, ROWS, COLUMNS, ROUNDS = 100, 5_000, 10, 20
HEADS = {"equal": "An equal build", "slowed": "25% slower to fit"}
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


def tally(checks: list[dict[str, Any]]) -> dict[str, Any]:
    statuses = [each["status"] for each in checks]
    pairs = [each["measures"][0]["pairs"] for each in checks]
    counts = {each.title(): statuses.count(each) for each in ("pass", "inconclusive", "regressed")}
    return counts | {"Pairs of fits: median, most": f"{median(pairs):g}, {max(pairs)}"}


def main() -> None:
    data = generate(ROWS, COLUMNS)
    frame = pd.DataFrame(data.X).assign(y=data.y)
    checks: dict[str, list[dict[str, Any]]] = {head: [] for head in HEADS}
    with TemporaryDirectory() as scratch:
        builds = {name: build(Path(scratch, name), added) for name, added in BUILDS.items()}
        for seed, head in enumerate([*HEADS] * CHECKS):
            found = boostbench.check(
                frame,
                "y",
                base=builds["base"],
                head=builds[head],
                settings={"n_estimators": ROUNDS},
                seed=seed,
                progress=False,
            )
            checks[head].append(found.to_dict())
            print(seed, head, found.status, flush=True)
    table = pd.DataFrame({HEADS[head]: tally(own) for head, own in checks.items()}).T
    write_record(
        "check",
        "How often a regression check is wrong",
        [
            f"The outcomes of {CHECKS} checks of each new version.",
            as_markdown(table, "New version"),
        ],
        command="python scripts/measure_check.py",
        manual="check.md#how-often-it-is-wrong",
        packages=["lightgbm"],
    )


if __name__ == "__main__":
    main()
