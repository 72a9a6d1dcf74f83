"""A case is one library, set up one way, on one table. cases.toml lists them all."""

import math
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boostbench.crosscheck.tables import load_case_table
from boostbench.libraries import get_adapter

TREES, QUICK_TREES = 100, 20

_MATRIX = tomllib.loads(Path(__file__).with_name("cases.toml").read_text(encoding="utf-8"))
TITLES: dict[str, dict[str, str]] = _MATRIX.pop("titles")  # topic: case: title
CHECKED_LIBRARIES = tuple(_MATRIX)
_ONE_TREE_FOR_ALL_CLASSES = ("catboost", "sklearn-adaboost")


@dataclass(frozen=True, kw_only=True)
class Case:
    library: str
    name: str
    table: str
    settings: dict[str, Any]  # in the library's own words, without the number of rounds
    supported: bool = True
    weights: bool = False
    importances: bool = False

    def native(self, n_trees: int) -> dict[str, Any]:
        """The settings, with enough rounds for that many trees."""
        table, _ = load_case_table(self.table)
        grows_many = table.task == "multiclass" and self.library not in _ONE_TREE_FOR_ALL_CLASSES
        rounds = math.ceil(n_trees / len(table.classes)) if grows_many else n_trees
        return {get_adapter(self.library).rounds_parameter: rounds, **self.settings}


def cases_of(libraries: Collection[str] = CHECKED_LIBRARIES, *, quick: bool = False) -> list[Case]:
    """The cases of these libraries, library by library."""
    return [case for name in _MATRIX if name in libraries for case in _cases(name, quick)]


def _cases(library: str, quick: bool) -> Iterator[Case]:
    section = _MATRIX[library]
    for group in ("supported", "unsupported"):
        for name, line in section.get(group, {}).items():
            base = section["base"] if line.get("base", True) else {}
            tables = line["on"][: line.get("quick", False)] if quick else line["on"]
            for table in tables:
                yield Case(
                    library=library,
                    name=name,
                    table=table,
                    settings=base | line.get("set", {}),
                    supported=group == "supported",
                    weights=line.get("weights", False),
                    importances=line.get("importances", False),
                )
