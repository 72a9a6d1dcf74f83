"""boostbench compare"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from boostbench.cli import options
from boostbench.cli.output import finish
from boostbench.cli.table_options import with_table_options

_CONTESTS = "Contests"


@with_table_options
def compare(
    data: options.Data = "adult",
    target: options.Target = None,
    libraries: options.Libraries = None,
    enter: options.Enter = None,
    incumbent: Annotated[
        str | None, typer.Option(metavar="NAME", help="The entrant in use: say what beats it.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What the verdict rests on: auc, average_precision, log_loss, accuracy, "
            "balanced_accuracy; rmse, mae, r2; gini; ndcg@K, map; a scorer of scikit-learn; or "
            "file.py:scorer.",
            show_default="auc, log_loss, rmse, or the one that suits --loss",
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Three folds, not ten.")] = False,
    folds: Annotated[int | None, typer.Option(help="Another number of folds.")] = None,
    fold_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each of its values is a fold.")
    ] = None,
    repeats: Annotated[int, typer.Option(help="Shuffle the folds anew so many times.")] = 1,
    contest: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="matched (the same settings in all), defaults (each as it comes), "
            "tuned (each given the same search).",
            rich_help_panel=_CONTESTS,
        ),
    ] = "matched",
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change the matched model, as in max_leaves=63, or one entrant's parameter, as "
            "in xgboost.eta=0.05.",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    patience: Annotated[
        int | None,
        typer.Option(
            metavar="ROUNDS",
            help="Stop early, on rows held out of the training fold.",
            show_default="20 for matched settings under --loss or --query",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Each library's time to search in the tuned contest, over all folds.",
            show_default="120, or 15 with --quick",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Search so many candidates a fold, which makes the tuned contest repeatable.",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    baselines: Annotated[
        bool,
        typer.Option(help="Run a single tree and a random forest too.", rich_help_panel=_CONTESTS),
    ] = True,
    audit: Annotated[
        bool,
        typer.Option(
            help="Check each library's first trees against its own rules, split by split.",
            rich_help_panel=_CONTESTS,
        ),
    ] = True,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    seed: options.Seed = 0,
    timeout: options.Timeout = 3600,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    out: options.Out = None,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write the recommended model, and predict.py.",
            rich_help_panel="Output",
        ),
    ] = None,
    as_json: options.Json = False,
    **table: Any,
) -> None:
    """Cross-validate the libraries on one table, and write a page with the verdict."""
    from boostbench.libraries import DEFAULT_LIBRARIES
    from boostbench.report.terminal import show_comparison
    from boostbench.workflows import compare as workflow

    out = out or options.RESULTS_FOLDER / re.sub(r"[^\w.]+", "-", f"compare {Path(data).stem}")
    comparison = workflow.compare(
        data,
        target,
        libraries=DEFAULT_LIBRARIES if libraries is None else libraries,
        entrants=options.parse_entrants(enter),
        incumbent=incumbent,
        fold_column=fold_column,
        export=export,
        contest=contest,
        metric=metric,
        quick=quick,
        folds=folds,
        repeats=repeats,
        settings=options.parse_settings(settings),
        patience=patience,
        budget=budget,
        trials=trials,
        baselines=baselines,
        audit=audit,
        threads=threads,
        device=device,
        seed=seed,
        timeout=timeout,
        scheduler=scheduler,
        fresh=fresh,
        out=out,
        **table,
    )
    statuses = {result.status for result in comparison.results + comparison.baselines}
    failed = bool(statuses - {"ok", "skipped"} or (export and not comparison.export)) or any(
        result.audit.get("status") == "fail" and not result.audit["known_finding"]
        for result in comparison.results
    )
    finish(comparison.to_dict(), show_comparison, out=out, as_json=as_json, failed=failed)
