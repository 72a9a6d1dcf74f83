"""The parameters that a study may give to a library.

Studies are passed around, and libraries take parameters that read and write files, open ports and
load code. So a study may set only the `parameters` that the library's own file lists under `study`.
One that a new release adds is refused until it is listed. Those under `only_false` are switches
that make it write files.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from boostbench.errors import InputError
from boostbench.libraries import LIBRARIES, REFERENCE, get_adapter
from boostbench.libraries.adapter import check_names
from boostbench.study.definition import Model

_PATH = re.compile(r"\\|(?<!\d)/|/(?!\d)")  # a slash between digits is a fraction: Prior=1/2


def parameter_faults(model: Model) -> Iterator[tuple[str, str]]:
    """Each key of the model that sets what a study may not, and why."""
    for key, library, params in _settings(model):
        for name, value in params.items():
            try:
                _check_name(library, name, value)
                _check_value(library, value)
            except InputError as error:
                yield f"{key}.{name}", str(error)


def _settings(model: Model) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    """Every table of a model that reaches a library: its key, the library, and the parameters."""
    yield "params", model.library, model.params
    if isinstance(model.quick, dict):
        yield "quick", model.library, model.quick
    if isinstance(model.reference, dict):
        yield "reference", REFERENCE, model.reference
    if model.cause:
        yield "cause.params", model.library, model.cause.params
    for name, values in model.search.vary.items() if model.search else ():
        for value in values:
            yield "search.vary", model.library, {name: value}


def _check_name(library: str, name: str, value: Any) -> None:
    rules = LIBRARIES[library].study
    allowed, only_false = rules.get("parameters", "").split(), rules.get("only_false", [])
    if name in allowed:
        return
    adapter = get_adapter(library)
    try:
        check_names(adapter, [name])
        name = adapter.usual_name(name)
    except ImportError:
        pass  # an absent library cannot tell its aliases, so the name is judged as it stands
    if rules.get("any_parameter") or name in allowed or (name in only_false and value is False):
        return
    raise InputError(
        "a study may set only parameters that shape the model, and none that can name a file, "
        "an address or code; remove it"
    )


def _check_value(library: str, value: Any) -> None:
    if isinstance(value, list | dict):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_value(library, item)
    elif not isinstance(value, str | int | float):
        raise InputError("a parameter takes no date or time")
    elif isinstance(value, str) and _PATH.search(value):
        raise InputError(f"{value!r} reads as a file or an address, which a study may not name")
    elif set(str(value)) & set(LIBRARIES[library].study.get("refused_in_values", "")):
        label = LIBRARIES[library].label
        raise InputError(f"{label} would read a second parameter in {value!r}; give each its key")
