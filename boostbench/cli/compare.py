"""boostbench compare"""

from pathlib import Path
from typing import Annotated

import typer

from boostbench.cli import options
from boostbench.cli.output import finish


def compare(
    data: options.Data = "adult",
    target: options.Target = None,
    task: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="classification or regression, if the guess is wrong."),
    ] = None,
    libraries: options.Libraries = None,
    contest: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="matched (the same settings in all), defaults (each as it comes), or both.",
        ),
    ] = "matched",
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Change the matched model: --set max_leaves=63."
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Three folds, not ten.")] = False,
    folds: Annotated[int | None, typer.Option(help="Another number of folds.")] = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = 3600,
    fresh: options.Fresh = False,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Cross-validate the libraries on one table, and write a page with the verdict."""
    from boostbench.libraries import DEFAULT_LIBRARIES
    from boostbench.report.terminal import show_comparison
    from boostbench.workflows import compare as workflow

    out = out or options.RESULTS_FOLDER / f"compare-{Path(data).stem}"
    comparison = workflow.compare(
        data,
        target,
        libraries=DEFAULT_LIBRARIES if libraries is None else libraries,
        contest=contest,
        quick=quick,
        folds=folds,
        task=task,
        settings=options.parse_settings(settings),
        threads=threads,
        seed=seed,
        timeout=timeout,
        fresh=fresh,
        out=out,
    )
    statuses = {result.status for result in comparison.results + comparison.baselines}
    failed = bool(statuses - {"ok", "skipped"})
    finish(comparison.to_dict(), show_comparison, out=out, as_json=as_json, failed=failed)
