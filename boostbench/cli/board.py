"""boostbench board"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from boostbench.cli import options
from boostbench.cli.output import finish
from boostbench.cli.table_options import with_table_options

_CONTESTS = "Contests"
_LONGEST_NAME = 60


def _flag(metavar: str, text: str, default: str | bool = False, panel: str = _CONTESTS) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=default, rich_help_panel=panel)


@with_table_options
def board(
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATA]...",
            help="Files, names of built-in tables, or a TOML file that gives each its own options.",
            show_default="the built-in board",
        ),
    ] = None,
    target: options.Target = None,
    libraries: options.Libraries = None,
    enter: options.Enter = None,
    add_to: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A finished board, from any machine. Its scores are kept, and only those that "
            "--enter or --libraries names are fitted.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What ranks every table, as in compare.",
            show_default="auc, log_loss or rmse, by the task",
        ),
    ] = None,
    quick: Annotated[
        bool,
        typer.Option("--quick", help="Matched settings only, on three folds of up to 2,000 rows."),
    ] = False,
    folds: Annotated[int | None, typer.Option(help="For each table.", show_default="5")] = None,
    max_rows: Annotated[
        int | None, typer.Option(metavar="N", help="Draw so many rows of a larger table.")
    ] = None,
    contest: Annotated[
        str | None, _flag("A,B", "defaults, matched or tuned, as in compare.", "defaults,matched")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change the matched model, or one entrant's parameter, as in compare.",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    trials: Annotated[
        int | None, _flag("N", "Candidates a fold in the tuned contest.", "20, or 5 with --quick")
    ] = None,
    budget: Annotated[
        float | None, _flag("SECONDS", "Instead, each library's time to search on each table.")
    ] = None,
    tuned_tables: Annotated[
        int | None, _flag("N", "Tune on only so many tables, those with the fewest cells.", "all")
    ] = None,
    threads: Annotated[
        int, _flag("N", "For each fit. Fits run side by side, on all cores.", True, "Running")
    ] = 1,
    seed: Annotated[int | None, _flag("N", "Seeds the folds and the fits.", "0", "Running")] = None,
    timeout: options.Timeout = 3600,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    out: options.Out = None,
    as_json: options.Json = False,
    **table: Any,
) -> None:
    """Rank the libraries over many tables: forty built-in ones, or your own."""
    from boostbench.report.board_files import show_board
    from boostbench.workflows import board as workflow

    words = ["board", *(Path(each).stem for each in data or ()), *["quick"] * quick]
    out = out or options.RESULTS_FOLDER / re.sub(r"[^\w.]+", "-", " ".join(words))[:_LONGEST_NAME]
    summary = workflow.board(
        data or None,
        target,
        libraries=libraries,
        entrants=options.parse_entrants(enter),
        add_to=add_to,
        contest=contest,
        metric=metric,
        quick=quick,
        folds=folds,
        max_rows=max_rows,
        settings=options.parse_settings(settings),
        trials=trials,
        budget=budget,
        tuned_tables=tuned_tables,
        threads=threads,
        seed=seed,
        timeout=timeout,
        scheduler=scheduler,
        fresh=fresh,
        out=out,
        **table,
    )
    finish(summary.to_dict(), show_board, out=out, as_json=as_json, failed=not summary.passed)
