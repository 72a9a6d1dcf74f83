"""The audit of a user's own model, given its training data as the user has them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from boostbench.crosscheck.audit import AuditResult, audit_model
from boostbench.crosscheck.findings import known_causes
from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError
from boostbench.libraries.importers import ImportedModel, import_model, load_model
from reference_impl.arrays import Floats


def audit(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    settings: Mapping[str, Any] | None = None,
) -> AuditResult:
    """Check every split and leaf of a fitted model, or of a saved one, against its training data.

    The rows must be the ones that it was trained on, in their order. `settings` gives parameters
    that a saved model does not keep, by the library's names. The result's `status` is pass, fail or
    unsupported, and its `reason` says where and why. Bad input raises ValueError.
    """
    if isinstance(model, str | Path):
        model = load_model(Path(model).expanduser())
    try:
        imported = import_model(model, X, settings)
    except UnsupportedError as error:
        return AuditResult(status="unsupported", reason=str(error))
    result = audit_model(imported, *encode_training(imported, X, y, sample_weight))
    if result.status != "fail":
        return result

    reason = _with_names(result.reason, imported)
    if assumed := ", ".join(f"{name}={value}" for name, value in imported.missing.items()):
        if not settings:  # the fault may lie in what was assumed, and not in the model
            example = next(iter(imported.missing))
            raise InputError(
                "the model does not keep all of its parameters, and does not follow from these: "
                f"{assumed}. Give those that you set, as in --set {example}=... "
                f"(in Python, settings=). {reason}"
            )
        reason += f" The model does not keep these parameters, which were assumed: {assumed}."
    return replace(result, reason=reason + known_causes(imported))


def encode_training(
    imported: ImportedModel, X: Any, y: Any, sample_weight: Any
) -> tuple[Floats, Floats, Floats | None]:
    """Features, labels and weights as the model saw them."""
    features, labels = imported.encode(X), imported.encode_labels(y)
    if len(labels) != len(features) or not len(labels):
        raise InputError(f"there are {len(features):,} rows of features and {len(labels):,} labels")
    if sample_weight is None:
        return features, labels, None
    weights = np.asarray(sample_weight)
    if weights.shape != labels.shape or weights.dtype.kind not in "biuf":
        raise InputError(f"the weights must be {len(labels):,} numbers, one a row")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("the weights must be finite, none below zero and not all zero")
    return features, labels, weights.astype(np.float64)


def _with_names(reason: str, imported: ImportedModel) -> str:
    names = dict(enumerate(imported.schema.names))

    def named(found: re.Match[str]) -> str:
        return f"{found[0]} ({names[int(found[1])]!r})" if int(found[1]) in names else found[0]

    return re.sub(r"feature (\d+)", named, reason)
