"""audit: a user's saved model against the table that it was trained on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from boostbench.crosscheck.audit import AuditResult
from boostbench.crosscheck.user_models import audit
from boostbench.data import BUILT_IN, load_table
from boostbench.data.options import find_column
from boostbench.errors import InputError, listed
from boostbench.libraries.importers import load_model


def audit_files(
    model: Path,
    data: str,
    target: str | None,
    weight: str | None,
    settings: Mapping[str, Any],
    **reading: Any,
) -> AuditResult:
    """The table is not vetted: the model saw every row and column of it."""
    fitted, table = load_model(model.expanduser()), load_table(data, **reading)
    names = list(table.columns)
    if target is None and data not in BUILT_IN:
        raise InputError(f"name the column that the model predicts with --target: {listed(names)}")
    y = table.pop(find_column("target", target or BUILT_IN[data].target, names))
    weights = None
    if weight is not None:
        weights = table.pop(find_column("--weight column", weight, list(table.columns)))
    return audit(fitted, table, y, weights, settings=settings)
