"""boostbench check"""

from typing import Annotated, Any

import typer

from boostbench.cli import options
from boostbench.cli.output import finish
from boostbench.cli.table_options import with_table_options

_LIMITS = "Limits"


def _limit(text: str) -> Any:
    return typer.Option(metavar="PERCENT", help=text, rich_help_panel=_LIMITS)


@with_table_options
def check(
    base: Annotated[
        str,
        typer.Option(
            metavar="WHAT",
            help="What is in use: a library (xgboost), a release (xgboost@2.1.4), a wheel or a "
            "build's folder (xgboost@PATH), or an estimator (file.py:make).",
        ),
    ],
    head: Annotated[str, typer.Option(metavar="WHAT", help="What is to replace it.")],
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="[DATA]", help=options.DATA_HELP, show_default="three built-in cases"
        ),
    ] = None,
    target: options.Target = None,
    max_slower: Annotated[str, _limit("How much longer it may take to fit or predict.")] = "10%",
    max_memory: Annotated[str, _limit("How much more memory a fit may take.")] = "10%",
    max_worse: Annotated[str, _limit("How much worse the score may be.")] = "0.5%",
    same_model: Annotated[
        bool,
        typer.Option(
            "--same-model", help="A changed model is a regression too.", rich_help_panel=_LIMITS
        ),
    ] = False,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Exit with 1 if inconclusive, too.", rich_help_panel=_LIMITS),
    ] = False,
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Find the first release that has regressed.")
    ] = False,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Stop repeating after so long; with --bisect, for each release.",
            show_default="300, or 20 pairs of fits if those take longer",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The score, as in compare.", show_default="compare's"),
    ] = None,
    folds: Annotated[int | None, typer.Option(help="Another number of folds than ten.")] = None,
    fold_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each of its values is a fold.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Change the matched model, as in max_leaves=63, or a parameter of one side or "
            "library, as in head.max_bin=63 or xgboost.max_bin=63.",
        ),
    ] = None,
    threads: Annotated[
        int, typer.Option(help="Threads for each fit.", rich_help_panel="Running")
    ] = 1,
    device: options.Device = "cpu",
    seed: options.Seed = 0,
    timeout: options.Timeout = 3600,
    out: options.Out = None,
    as_json: options.Json = False,
    **table: Any,
) -> None:
    """Fail if the head is slower, larger or worse than the base, or builds another model.

    The exit status is 1 if it has regressed. junit.xml and summary.md stand beside the page.
    """
    from boostbench.report.check import show_check
    from boostbench.workflows import check as workflow

    out = out or options.RESULTS_FOLDER / "check"
    result = workflow.check(
        data,
        target,
        base=base,
        head=head,
        max_slower=max_slower,
        max_memory=max_memory,
        max_worse=max_worse,
        same_model=same_model,
        bisect=bisect,
        strict=strict,
        budget=budget,
        metric=metric,
        folds=folds,
        fold_column=fold_column,
        settings=options.parse_settings(settings),
        threads=threads,
        device=device,
        seed=seed,
        timeout=timeout,
        out=out,
        **table,
    )
    finish(result.to_dict(), show_check, out=out, as_json=as_json, failed=not result.passed)
