"""How a command that ran trials ends: JSON or a table on stdout, the page's path, a status."""

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import typer
from rich.console import Console


def finish(
    summary: Mapping[str, Any],
    show: Callable[[Console, Mapping[str, Any]], None],
    *,
    out: Path,
    as_json: bool,
    failed: bool,
) -> NoReturn:
    from boostbench.workflows.running import PAGE_NAME

    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))
    else:
        # Without markup or emoji codes, a name such as [red] or :cat: stays as the user wrote it.
        width = None if sys.stdout.isatty() else 100
        show(Console(markup=False, emoji=False, highlight=False, width=width), summary)
    page = out.expanduser().resolve() / PAGE_NAME
    print(f"Page: {page}", file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(1 if failed else 0)
