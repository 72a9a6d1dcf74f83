"""boostbench study"""

from pathlib import Path
from typing import Annotated

import typer

from boostbench.cli import options
from boostbench.cli.output import finish


def study(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_PATH",
            help="adult, ames, boosting-basics, catboost-paper, determinism, elements, or a study "
            "file of your own.",
        ),
    ],
    quick: Annotated[
        bool, typer.Option("--quick", help="Only the quick models. Every claim is still listed.")
    ] = False,
    period_python: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="An old Python with the libraries of the study's day."),
    ] = None,
    period_script: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The script that it runs, for a study of your own."),
    ] = None,
    threads: Annotated[int, typer.Option(help="Threads for each fit.")] = 1,
    seed: Annotated[int, typer.Option(help="Moves the draws, but never a declared seed.")] = 0,
    timeout: options.Timeout = 3600,
    fresh: options.Fresh = False,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Rerun a publication's claims, and write a page with a verdict on each."""
    from boostbench.report.study import show_study
    from boostbench.workflows import study as workflow

    path = Path(name).resolve()
    folder = f"study-{path.parent.name if path.stem == 'study' else path.stem}"
    out = (out or options.RESULTS_FOLDER / folder).expanduser()
    summary = workflow.study(
        name,
        out=out,
        quick=quick,
        period_python=period_python,
        period_script=period_script,
        threads=threads,
        seed=seed,
        timeout=timeout,
        fresh=fresh,
        scheduler=scheduler,
        progress=True,
    )
    finish(summary, show_study, out=out, as_json=as_json, failed=not summary["passed"])
