"""The command line: it parses, calls a workflow, and prints.

A command imports its workflow inside its function, so that `--help` answers at once.
"""

import io
import sys
from importlib import metadata
from typing import Annotated

import typer

from boostbench.analysis.wording import printable
from boostbench.cli import (
    audit,
    bench,
    board,
    check,
    compare,
    crosscheck,
    diff,
    inspect,
    report,
    study,
    tune,
)
from boostbench.errors import InputError

COMMANDS = (
    compare.compare,
    board.board,
    inspect.inspect,
    crosscheck.crosscheck,
    audit.audit,
    diff.diff,
    check.check,
    tune.tune,
    study.study,
    bench.bench,
    report.report,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in COMMANDS:
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"boostbench {metadata.version('boostbench')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Compare gradient-boosting libraries fairly, with evidence that can be rerun.

    Exit status: 0 done, 1 a check or a trial failed, 2 bad input or usage.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot encode
    try:
        app(prog_name="boostbench")
    except InputError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(2)
