"""boostbench audit"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from boostbench.cli import options
from boostbench.cli.table_options import with_reading_options


@with_reading_options
def audit(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="What save_model() wrote, in XGBoost, LightGBM or CatBoost."
        ),
    ],
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="The rows that it was trained on, in their order.")
    ],
    target: options.Target = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The weights that it was trained with.")
    ] = None,
    offset: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Its base_margin, init_score or baseline; A,B,C for classes."
        ),
    ] = None,
    query: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="For a ranker: each row's query.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A parameter that the file lacks: --set eta=0.1."
        ),
    ] = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Check every split and leaf of a saved model against its training data.

    The exit status is 0 for a pass only.
    """
    from boostbench.analysis.wording import printable
    from boostbench.trials import strict_json
    from boostbench.workflows.audit import audit_files

    result = audit_files(
        model, data, target, weight, options.parse_settings(settings), offset, query, **reading
    )
    if as_json:
        print(strict_json(asdict(result), indent=2))
    elif result.status == "pass":
        print(
            f"pass: {result.splits_checked:,} splits and {result.leaves_checked:,} leaves follow "
            f"from the data. Worst error: {result.worst_split_error:.2g} in a split and "
            f"{result.worst_leaf_error:.2g} in a leaf, where {result.epsilon:g} passes."
        )
        if result.assumed:
            print(printable(f"The model does not keep this: {'; '.join(result.assumed)}."))
    else:
        print(printable(f"{result.status}: {result.reason}"))
        if result.checked:
            print(f"checked: {result.summary}.")
    raise typer.Exit(result.status != "pass")
