"""How a command ends: JSON or a table on stdout and, if it ran trials, a page and a status."""

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import typer
from rich.console import Console

Show = Callable[[Console, Mapping[str, Any]], None]


def print_summary(summary: Mapping[str, Any], show: Show, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))
    else:
        # Without markup or emoji codes, a name such as [red] or :cat: stays as the user wrote it.
        width = None if sys.stdout.isatty() else 100
        show(Console(markup=False, emoji=False, highlight=False, width=width), summary)


def finish(
    summary: Mapping[str, Any], show: Show, *, out: Path, as_json: bool, failed: bool
) -> NoReturn:
    from boostbench.workflows.running import PAGE_NAME

    print_summary(summary, show, as_json=as_json)
    page = out.expanduser().resolve() / PAGE_NAME
    print(f"Page: {page}", file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(1 if failed else 0)
