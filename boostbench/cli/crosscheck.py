"""boostbench crosscheck"""

from typing import Annotated

import typer

from boostbench.cli import options
from boostbench.cli.output import finish


def crosscheck(
    libraries: options.Libraries = None,
    cases: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these cases, such as missing,dart.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A few cases of each library, with 20 trees, not 100.")
    ] = False,
    threads: Annotated[int, typer.Option(help="Threads for each library's fit.")] = 1,
    seed: Annotated[int, typer.Option(help="Seeds the fits.")] = 0,
    timeout: options.Timeout = 3600,
    fresh: options.Fresh = False,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Check every split and leaf of every library against the reference, and write a page."""
    from boostbench.report.crosscheck import show_crosscheck
    from boostbench.workflows import crosscheck as workflow

    out = (out or options.RESULTS_FOLDER / "crosscheck").expanduser()
    summary = workflow.crosscheck(
        libraries=libraries,
        cases=cases,
        quick=quick,
        threads=threads,
        seed=seed,
        timeout=timeout,
        fresh=fresh,
        scheduler=scheduler,
        out=out,
        progress=True,
    )
    finish(summary, show_crosscheck, out=out, as_json=as_json, failed=not summary["passed"])
