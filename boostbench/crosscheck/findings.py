"""A finding is a library's departure from its own rules, with the smallest input that shows it."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from boostbench.data import Column, Dataset
from boostbench.libraries.importers import ImportedModel


@dataclass(frozen=True, kw_only=True)
class Finding:
    name: str
    library: str
    title: str
    explanation: str
    X: list[list[float]]
    y: list[float]
    classes: Sequence[str] = ()
    settings: dict[str, Any]  # with these the audit fails
    control: dict[str, Any]  # and with these laid over them it passes
    # The models that it can touch, by the reference's parameters.
    when: dict[str, Any]
    unless: dict[str, Any]
    # The departure as a rule that the audit can follow, where the control suits only this input.
    details: dict[str, Any] = field(default_factory=dict)

    def touches(self, model: ImportedModel) -> bool:
        def has(parameters: dict[str, Any]) -> bool:
            return all(getattr(model.estimator, name) == at for name, at in parameters.items())

        return model.library == self.library and has(self.when) and not has(self.unless)

    def table(self) -> Dataset:
        X, y = np.array(self.X, np.float64), np.array(self.y, int if self.classes else float)
        columns = tuple(Column(f"x{index}") for index in range(X.shape[1]))
        return Dataset(
            name=self.name, X=X, y=y, columns=columns, target="y", classes=(*self.classes,)
        )


_LISTED = tomllib.loads(Path(__file__).with_name("findings.toml").read_text(encoding="utf-8"))
FINDINGS = tuple(Finding(name=name, **entry) for name, entry in _LISTED.items())


def known_causes(model: ImportedModel) -> str:
    """Sentences to follow a failed audit's reason, where a finding could explain it."""
    titles = (finding.title for finding in FINDINGS if finding.touches(model))
    return "".join(f" This may be a known finding: {title}." for title in titles)
