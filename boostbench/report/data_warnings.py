"""Warnings as a reader wants them: those of one kind and remedy together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from boostbench.data.messages import KINDS, SEVERE

_MOST_SHOWN = 4


@dataclass(frozen=True)
class WarningGroup:
    kind: str
    action: str
    members: list[Mapping[str, Any]] = field(default_factory=list)

    @property
    def heading(self) -> str:
        return KINDS[self.kind]

    @property
    def is_severe(self) -> bool:
        return self.kind in SEVERE

    @property
    def is_about_run(self) -> bool:
        return self.kind in ("inert", "calibration", "run")

    @property
    def shown(self) -> list[Mapping[str, Any]]:
        return self.members[: len(self.members) - len(self.others)]

    @property
    def others(self) -> list[str]:
        """The columns of the warnings that are too many to spell out."""
        rest = [each["column"] for each in self.members[_MOST_SHOWN - 1 :]]
        return rest if len(rest) > 1 and None not in rest else []


def grouped(warnings: Iterable[Mapping[str, Any]]) -> list[WarningGroup]:
    groups: dict[tuple[str, str], WarningGroup] = {}
    for warning in warnings:
        key = warning["kind"], warning["action"]
        groups.setdefault(key, WarningGroup(*key)).members.append(warning)
    return list(groups.values())
