"""inspect: what boostbench makes of a table, and all that is wrong with it. Nothing is fitted."""

from dataclasses import asdict
from typing import Any, Unpack

import numpy as np
import pandas as pd

from boostbench.data import DataWarning, Source, TableOptions, plan_splits
from boostbench.data.columns import as_numbers
from boostbench.data.messages import BLOCKING, by_severity, counted
from boostbench.data.sources import source_name, validate_source
from boostbench.data.splits import FOLDS
from boostbench.data.validation import all_warnings
from boostbench.errors import InputError

_COMMONEST_LEVELS = 3


def inspect(
    data: Source, target: str | None = None, **table: Unpack[TableOptions]
) -> dict[str, Any]:
    """What `boostbench inspect --json` prints. Faults of the target need one to be named."""
    validated = validate_source(data, target, table)
    dataset, warnings = validated.dataset, list(validated.warnings)
    if dataset:
        splits, stops = [], []
        try:
            splits = plan_splits(dataset, FOLDS, seed=0)
        except InputError as error:
            stops.append(f"compare would stop: {error}.")
        warnings = all_warnings(dataset, splits)
        if n_blocking := sum(each.kind in BLOCKING for each in warnings):
            stops.append(
                f"compare would stop, until flags settle {counted(n_blocking, 'warning')}."
            )
        warnings += [DataWarning("run", None, message) for message in stops]
    sizes = np.bincount(dataset.y).tolist() if dataset and dataset.classes else []
    return {
        "name": source_name(data),
        "rows": len(validated.frame),
        "rows_used": dataset.n_rows if dataset else None,
        "task": dataset.task.name if dataset else None,
        "loss": dataset.task.label or None if dataset else None,
        "target": dataset.target if dataset else None,
        "classes": dict(zip(dataset.classes, sizes, strict=True)) if dataset else {},
        "positive": dataset.describe()["positive"] if dataset else None,
        "columns": [
            _describe(validated.frame[name], role) for name, role in validated.roles.items()
        ],
        "warnings": list(map(asdict, by_severity(warnings))),
    }


def _describe(values: pd.Series, role: str) -> dict[str, Any]:
    kind = {"O": "categorical", "M": "datetime", "m": "datetime"}.get(values.dtype.kind, "numeric")
    column = {
        "name": values.name,
        "kind": "dropped" if role == "dropped" else kind,
        "role": role,
        "missing": int(values.isna().sum()),
    }
    if column["kind"] == "numeric":
        numbers = as_numbers(values)
        if len(finite := numbers[np.isfinite(numbers)]):
            with np.errstate(over="ignore", invalid="ignore"):
                mean = finite.mean()
            mean = mean if np.isfinite(mean) else (finite / len(finite)).sum()
            return column | {"mean": mean, "min": finite.min(), "max": finite.max()}
        return column | {"mean": None, "min": None, "max": None}
    if column["kind"] == "datetime":
        ends = (str(end).removeprefix("0 days ") for end in (values.min(), values.max()))
        return column | dict(zip(("min", "max"), ends, strict=True))
    if column["kind"] == "categorical":
        counts = values.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        levels = [str(level) for level in counts.index[counts > 0][:_COMMONEST_LEVELS]]
        return column | {"levels": int((counts > 0).sum()), "commonest": levels}
    return column
