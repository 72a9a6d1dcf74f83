"""The command that repeats a run, as its page shows it."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from boostbench.data import Source
from boostbench.data.options import as_list


def replay_command(command: str, data: Source, arguments: Mapping[str, Any]) -> str:
    """A shell command or, for a frame, a call. An argument of None was not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    if any(isinstance(table, pd.DataFrame) for table in (data, given.get("test"))):
        shown = [f"{name}={_in_python(value, name)}" for name, value in given.items()]
        return f"boostbench.{command}({', '.join([_in_python(data, 'frame'), *shown])})"
    words = [word for name, value in given.items() for word in _flag(name, value)]
    return shlex.join(["boostbench", command, str(data), *words])


def _in_python(value: Any, variable: str) -> str:
    if isinstance(value, pd.DataFrame):
        return variable
    return repr(str(value) if isinstance(value, Path) else value)


def _flag(name: str, value: Any) -> Iterator[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        yield f"--{flag}" if value else f"--no-{flag}"
    elif isinstance(value, Mapping):
        for setting, each in value.items():
            yield from ("--enter" if name == "entrants" else "--set", f"{setting}={each}")
    else:
        for each in map(str, as_list(value)):
            yield from [f"--{flag}={each}"] if each.startswith("-") else [f"--{flag}", each]
