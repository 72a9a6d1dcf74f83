"""boostbench bench"""

from typing import Annotated, Any

import typer

from boostbench.cli import options
from boostbench.cli.output import finish
from boostbench.errors import InputError


def bench(
    suite: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="threads, rows, columns, growth, sampling, categoricals, sparse, predict, "
            "time_to_quality, same_model, speed, device, workers, versions.",
            show_default="all",
        ),
    ] = None,
    profile: Annotated[
        str, typer.Option(metavar="NAME", help="How large: quick, standard or large.")
    ] = "quick",
    quick: Annotated[bool, typer.Option("--quick", help="The quick profile.")] = False,
    libraries: options.Libraries = None,
    repeats: Annotated[
        int | None, typer.Option(help="Times that each fit is timed.", show_default="the profile's")
    ] = None,
    device: options.Device = "cpu",
    threads: options.Threads = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = 3600,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Measure speed, memory and loss across threads, sizes and methods, and write the pages."""
    from boostbench.report.suites import show_bench
    from boostbench.workflows.bench import Bench

    if quick and profile != "quick":
        raise InputError(f"--quick and --profile {profile} ask for two sizes; give one")
    out = (out or options.RESULTS_FOLDER / "bench").expanduser()
    changes: dict[str, Any] = {"libraries": libraries, "device": device, "threads": threads}
    summary = Bench(
        out=out,
        profile=profile,
        repeats=repeats,
        seed=seed,
        timeout=timeout,
        scheduler=scheduler,
        progress=True,
        **changes,
    ).run(suite or ())
    finish(summary, show_bench, out=out, as_json=as_json, failed=not summary["passed"])
