"""boostbench tune"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from boostbench.cli import options
from boostbench.cli.output import finish
from boostbench.cli.table_options import with_table_options
from boostbench.errors import InputError


def _limit(text: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="When to stop")


def _genetic(text: str, default: str, metavar: str = "N") -> Any:
    panel = "Genetic search"
    return typer.Option(metavar=metavar, help=text, show_default=default, rich_help_panel=panel)


@with_table_options
def tune(
    data: options.Data = "adult",
    target: options.Target = None,
    library: Annotated[
        str | None, typer.Option(metavar="NAME", help="The library to tune.")
    ] = None,
    enter: options.Enter = None,
    search: Annotated[
        str, typer.Option(metavar="KIND", help="grid, random, genetic, tpe or staged.")
    ] = "tpe",
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="What to optimise.", show_default="one that suits the loss"
        ),
    ] = None,
    folds: Annotated[int, typer.Option(help="Folds that score each candidate.")] = 3,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="Search these, not the built-in space: max_depth=2..8, or max_depth=3,5,7.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Fix one of the library's parameters."),
    ] = None,
    trials: Annotated[int | None, _limit("After so many candidates.")] = None,
    budget: Annotated[float | None, _limit("After so much fitting.", "SECONDS")] = None,
    stop_after: Annotated[int | None, _limit("After so many in a row with no new best.")] = None,
    population: Annotated[int | None, _genetic("Candidates in a generation.", "10")] = None,
    tournament: Annotated[int | None, _genetic("Rivals for each parent's place.", "3")] = None,
    generations: Annotated[int | None, _genetic("After the first.", "5, if no other limit")] = None,
    mutation: Annotated[float | None, _genetic("Chance of a new value.", "0.2", "RATE")] = None,
    crossover: Annotated[float | None, _genetic("Chance of two parents.", "0.5", "RATE")] = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    timeout: options.Timeout = 3600,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    out: options.Out = None,
    as_json: options.Json = False,
    **table: Any,
) -> None:
    """Search one library's parameters, and score the best on rows that the search never saw."""
    from boostbench.report.tuning import show_tuning
    from boostbench.workflows import tune as workflow

    genetics = {
        "population": population,
        "tournament": tournament,
        "generations": generations,
        "mutation": mutation,
        "crossover": crossover,
    }
    plan = workflow.make_plan(
        search, genetics, candidates=trials, budget=budget, stop_after=stop_after
    )
    entrants = options.parse_entrants(enter)
    name = f"tune-{Path(data).stem}-{(library or next(iter(entrants), '')).lower()}"
    out = out.expanduser() if out else options.RESULTS_FOLDER / name
    summary = workflow.tune(
        data,
        target,
        library,
        plan,
        entrants=entrants,
        metric=metric,
        folds=folds,
        settings=options.parse_settings(settings),
        vary=parse_vary(vary or ()),
        threads=threads,
        seed=seed,
        timeout=timeout,
        scheduler=scheduler,
        fresh=fresh,
        out=out,
        progress=True,
        **table,
    )
    statuses = {candidate["status"] for candidate in summary["candidates"]}
    failed = bool(statuses - {"ok", "skipped"} or summary["failures"] or "ok" not in statuses)
    finish(summary, show_tuning, out=out, as_json=as_json, failed=failed)


def parse_vary(assignments: Iterable[str]) -> dict[str, Any]:
    """`name=low..high` gives a tuple of bounds, and `name=a,b,c` a list of values."""
    vary: dict[str, Any] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        parts = text.split(".." if ".." in text else ",")
        if not all(part.strip() for part in parts) or "..." in text:
            raise InputError(f"--vary takes name=low..high or name=a,b,c, not {assignment!r}")
        if name in vary:
            raise InputError(f"--vary names {name} twice; give its values with commas between")
        values = [options.parse_settings([f"{name}={part}"])[name] for part in parts]
        vary[name] = tuple(values) if ".." in text else values
    return vary
