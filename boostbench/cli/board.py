"""boostbench board"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from boostbench.cli import options
from boostbench.cli.output import finish
from boostbench.cli.table_options import with_table_options

_CONTESTS = "Hyperparameters"
_LONGEST_NAME = 60


def _flag(metavar: str, text: str, default: str | bool = False, panel: str = _CONTESTS) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=default, rich_help_panel=panel)


@with_table_options
def board(
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DATA",
            help="Files, names of data sets (those that compare takes, or any of the 40 that "
            "are the default), or one TOML file that lists data sets with their options.",
            show_default="the 40 built-in data sets",
        ),
    ] = None,
    target: options.Target = None,
    libraries: options.Libraries = None,
    enter: options.Enter = None,
    add_to: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Add to the finished board in this folder, which may come from another machine. "
            "Its scores are kept, and only the models named by --enter or --libraries are fitted.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The metric that ranks the libraries on every data set. See compare --help.",
            show_default="auc for two classes, log_loss for more, rmse for regression",
        ),
    ] = None,
    quick: Annotated[
        bool,
        typer.Option(
            "--quick",
            help="Use 3 folds, samples of up to 2,000 rows and, unless --contest is given, only "
            "the matched settings.",
        ),
    ] = False,
    folds: Annotated[
        int | None,
        typer.Option(metavar="N", help="The number of cross-validation folds.", show_default="5"),
    ] = None,
    max_rows: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Use a random sample of this many rows from any larger data set."
        ),
    ] = None,
    contest: Annotated[
        str | None,
        _flag(
            "A,B",
            "How the libraries get their hyperparameters. One or more of: defaults (each "
            "library's own), matched (the same settings in every library), tuned (each gets "
            "the same search).",
            "defaults,matched",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Set one library's own parameter, as in xgboost.eta=0.05; or a matched setting in "
            "all, as in max_leaves=63. See compare --help.",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    trials: Annotated[
        int | None,
        _flag(
            "N",
            "With --contest tuned: the candidates to try in each fold.",
            "20, or 5 with --quick",
        ),
    ] = None,
    budget: Annotated[
        float | None,
        _flag("SECONDS", "In place of --trials: each library's time to search on each data set."),
    ] = None,
    tuned_tables: Annotated[
        int | None,
        _flag("N", "Tune on only this many data sets: the smallest, in rows × columns.", "all"),
    ] = None,
    threads: Annotated[
        int,
        _flag(
            "N", "The threads for each fit. Fits run in parallel, on all cores.", True, "Running"
        ),
    ] = 1,
    seed: Annotated[
        int | None, options.seed("The random seed of the folds and the fits.", "0")
    ] = None,
    timeout: options.Timeout = 3600,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    out: options.Out = None,
    as_json: options.Json = False,
    **table: Any,
) -> None:
    """Rank the libraries over many data sets: 40 built-in ones, or your own.

    Writes an HTML page with mean ranks, a LaTeX table and a diagram.
    The first use of the built-in data sets downloads 125 MB.

    Examples:
    $ boostbench board credit wine diabetes --quick
    $ boostbench board a.csv b.csv c.csv --target y
    """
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
