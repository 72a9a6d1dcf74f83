"""Findings as a reader wants them: those of one kind and remedy together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from boostbench.data.findings import GRAVE, KINDS

_MOST_SHOWN = 4


@dataclass(frozen=True)
class FindingGroup:
    kind: str
    action: str
    members: list[Mapping[str, Any]] = field(default_factory=list)

    @property
    def heading(self) -> str:
        return KINDS[self.kind]

    @property
    def is_grave(self) -> bool:
        return self.kind in GRAVE

    @property
    def is_about_run(self) -> bool:
        return self.kind in ("inert", "run")

    @property
    def shown(self) -> list[Mapping[str, Any]]:
        return self.members[: len(self.members) - len(self.others)]

    @property
    def others(self) -> list[str]:
        """The columns of the findings that are too many to spell out."""
        rest = [each["column"] for each in self.members[_MOST_SHOWN - 1 :]]
        return rest if len(rest) > 1 and None not in rest else []


def grouped(findings: Iterable[Mapping[str, Any]]) -> list[FindingGroup]:
    groups: dict[tuple[str, str], FindingGroup] = {}
    for finding in findings:
        key = finding["kind"], finding["action"]
        groups.setdefault(key, FindingGroup(*key)).members.append(finding)
    return list(groups.values())
