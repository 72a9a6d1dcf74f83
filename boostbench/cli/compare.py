"""boostbench compare"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from boostbench.cli import options
from boostbench.cli.output import finish
from boostbench.cli.table_options import with_table_options

_CONTESTS = "Hyperparameters"


@with_table_options
def compare(
    data: options.Data = "adult",
    target: options.Target = None,
    libraries: options.Libraries = None,
    enter: options.Enter = None,
    incumbent: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The library or entered model that you use now. The result says what beats it.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The metric that decides. Classification: auc, average_precision, log_loss, "
            "accuracy, balanced_accuracy. Regression: rmse, mae, r2, or gini under a Poisson, "
            "gamma or Tweedie loss. Ranking: ndcg@K, map. Or the name of a scikit-learn scorer, "
            "or your own, as file.py:scorer.",
            show_default="auc for two classes, log_loss for more, rmse, or the metric of --loss",
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Use 3 folds, not 10.")] = False,
    folds: Annotated[
        int | None,
        typer.Option(metavar="N", help="The number of cross-validation folds.", show_default="10"),
    ] = None,
    fold_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help=options.FOLD_COLUMN_HELP)
    ] = None,
    repeats: Annotated[
        int,
        typer.Option(metavar="N", help="Repeat the cross-validation, with new folds each time."),
    ] = 1,
    contest: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="How the libraries get their hyperparameters. One or more of: matched (the same "
            "settings in every library), defaults (each library's own), tuned (each gets the same "
            "time to search).",
            rich_help_panel=_CONTESTS,
        ),
    ] = "matched",
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Set one library's own parameter, as in xgboost.eta=0.05; or a matched setting in "
            "all, as in max_leaves=63, which is translated into each library's names. May be "
            "repeated. The matched settings: n_estimators (200), learning_rate (0.1), max_depth "
            "(6), max_leaves, grow_policy, min_samples_leaf, min_child_weight, min_split_gain, "
            "reg_lambda (1), reg_alpha, max_bins (255), split_method (histogram or exact), "
            "subsample, sampling (uniform or goss), colsample_bytree, drop_rate.",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    patience: Annotated[
        int | None,
        typer.Option(
            metavar="ROUNDS",
            help="Early stopping: like early_stopping_rounds, stop after this many rounds without "
            "a better score on a held-out tenth of the training rows.",
            show_default="none; 20 for matched settings with --loss or --query",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="With --contest tuned: each library's time to search, in total over all folds.",
            show_default="120, or 15 with --quick",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="With --contest tuned: try this many candidates in each fold. Unlike --budget, "
            "it gives the same result on every run.",
            rich_help_panel=_CONTESTS,
        ),
    ] = None,
    baselines: Annotated[
        bool,
        typer.Option(help="Also fit a single tree and a random forest.", rich_help_panel=_CONTESTS),
    ] = True,
    audit: Annotated[
        bool,
        typer.Option(
            help="Also fit a small model with each library, and verify every split and leaf of it.",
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
            help="Refit the recommended model on all of DATA, and save it here with a predict.py.",
            rich_help_panel="Output",
        ),
    ] = None,
    as_json: options.Json = False,
    **table: Any,
) -> None:
    """Cross-validate the libraries on one data set, and recommend one.

    Prints a summary, and writes an HTML page with accuracy, time and memory.
    It first checks the data, and stops if a column looks like a target leak,
    a group key or a timestamp: --drop, --group, --time or --keep settles that.

    Examples:
    $ boostbench compare credit --quick
    $ boostbench compare data.csv --target y --contest matched,defaults
    """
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
