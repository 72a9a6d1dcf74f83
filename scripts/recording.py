"""The records of the scripts that measure how often boostbench's own methods are wrong."""

from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from boostbench.trials.machine import describe_machine

FOLDER = Path(__file__).resolve().parents[1] / "reports" / "methods"


def as_markdown(table: pd.DataFrame, first_heading: str) -> str:
    lines = [[first_heading, *table], ["---"] * (1 + table.shape[1]), *table.itertuples()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def write_record(
    name: str, title: str, parts: Sequence[str], command: str, manual: str, packages: Sequence[str]
) -> None:
    """`parts` are paragraphs of Markdown, and `manual` is the place in docs/ of their method."""
    machine = describe_machine()
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    origin = (
        f"Recorded by `{command}` on {date.today()}: {machine['cpu']}, {machine['cores']} cores, "
        f"{machine['system']}; Python {machine['python']}, {versions}. "
        f"The manual gives [the method](../../docs/{manual})."
    )
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"{name}.md"
    path.write_text("\n\n".join([f"# {title}", origin, *parts]) + "\n", encoding="utf-8")
    print(f"Wrote {path}")
