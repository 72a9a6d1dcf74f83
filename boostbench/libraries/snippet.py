"""A snippet is Python that builds a trial's model in its own library, without boostbench.

A user's names enter it through `repr` alone, so they stay text.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from boostbench.data import Dataset
from boostbench.libraries.construction import Construction

_LINE_WIDTH = 80

_CODE_LEVELS = """\
levels = {name: X[name].astype("category").cat.categories for name in categorical}
for name in categorical:  # keep `levels`, and code new rows with the same ones
    codes = levels[name].get_indexer(X[name])
    X[name] = np.where(codes < 0, np.nan, codes)"""
_COUNT_SECONDS = """\
for name in X.select_dtypes(["datetime", "datetimetz"]):
    X[name] = (X[name] - X[name].min()).dt.total_seconds()"""


def write_snippet(construction: Construction, dataset: Dataset, *, weighted: bool) -> str:
    """It expects the table as a pandas DataFrame named `frame`, and leaves `model` fitted."""
    names = [column.name for column in dataset.columns]
    categorical = [names[index] for index in dataset.categorical]
    target = f"frame[{dataset.target!r}]"
    arguments = [f"{name}={value!r}" for name, value in construction.fit_arguments.items()]
    lines = [
        "import numpy as np",
        f"from {construction.module} import {construction.name}",
        "",
        "# frame: your table, as a pandas DataFrame"
        + ("; weights: one number a row" if weighted else ""),
        _listing("columns", names),
        "X = frame[columns].copy()",
        *([_listing("categorical", categorical), _CODE_LEVELS] if categorical else []),
        _COUNT_SECONDS,
        "X = X.to_numpy(float, na_value=np.nan)",
        *filter(None, [construction.preparation]),
        f"classes, y = np.unique({target}, return_inverse=True)"
        if dataset.classes
        else f"y = {target}",
        "",
        f"model = {construction.name}(",
        *(_setting(name, value) for name, value in construction.settings.items()),
        ")",
        f"model.fit({', '.join(['X', 'y', *['sample_weight=weights'] * weighted, *arguments])})",
    ]
    return "\n".join(lines) + "\n"


def _setting(name: str, value: Any) -> str:
    if isinstance(value, list):
        return _listing(f"    {name}", value, equals="=", indent="    ") + ","
    return f"    {name}={value!r},"


def _listing(name: str, items: Sequence[Any], equals: str = " = ", indent: str = "") -> str:
    if len(line := f"{name}{equals}{list(items)!r}") <= _LINE_WIDTH:
        return line
    return "\n".join([f"{name}{equals}[", *_wrapped(items, indent + "   "), f"{indent}]"])


def _wrapped(items: Sequence[Any], margin: str) -> Iterator[str]:
    """Whole items to a line: textwrap would break inside a name that holds a space."""
    line = margin
    for word in (f" {item!r}," for item in items):
        if line != margin and len(line + word) > _LINE_WIDTH:
            yield line
            line = margin
        line += word
    yield line
