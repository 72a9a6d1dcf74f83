"""boostbench report"""

from pathlib import Path
from typing import Annotated

import typer

from boostbench.cli import options


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A run's --out folder, or a folder of them.")
    ] = options.RESULTS_FOLDER,
    compact: Annotated[
        bool,
        typer.Option(
            "--compact",
            help="Also shrink the stores, to keep or publish them. Every record stays, but the "
            "predictions go, so a later compare fits its trials again.",
        ),
    ] = False,
) -> None:
    """Draw the pages again from their stores, without fitting anything."""
    from boostbench.workflows.running import compact_stores, rebuild_pages

    for page in rebuild_pages(folder.expanduser()):
        print(f"Page: {page.resolve()}")
    if compact:
        before, after = compact_stores(folder.expanduser())
        print(f"The stores took {before / 1e6:,.2f} MB, and now take {after / 1e6:,.2f} MB.")
