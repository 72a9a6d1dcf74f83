"""boostbench report"""

from pathlib import Path
from typing import Annotated

import typer

from boostbench.cli import options


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run's --out folder, or a folder of them.")
    ] = options.RESULTS_FOLDER,
) -> None:
    """Draw the pages again from their stores, without fitting anything."""
    from boostbench.workflows.running import rebuild_pages

    for page in rebuild_pages(folder.expanduser()):
        print(f"Page: {page.resolve()}")
