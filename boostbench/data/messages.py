"""A DataWarning is a fault in a data set or a guess made about it, with what was done."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

# A kind → its heading. The most severe come first.
KINDS = {
    "leak": "Possible leak",
    "group": "Rows in groups",
    "time": "Rows in time",
    "copies": "Copies in the test rows",
    "sentinel_target": "Code in the target",
    "ordered_target": "Regression or classes",
    "overlap": "Test rows overlap",
    "rate": "Exposure and rate",
    "time_folds": "Folds follow the date",
    "strong": "Very strong column",
    "repeated_identifier": "Repeated identifier",
    "identifier": "Identifier",
    "duplicate_rows": "Duplicate rows",
    "missing_target": "Missing target",
    "unusable_rows": "Unusable rows",
    "rare_class": "Rare class",
    "few_events": "Few rows to score",
    "tied_quantile": "Ties at the quantile",
    "unscored_queries": "Queries with one grade",
    "stray_text": "Text among numbers",
    "as_levels": "Read as categories",
    "sentinel": "Placeholder for missing values",
    "task": "Target read as classes",
    "positive": "Positive class",
    "unseen_missing": "Missing in test rows only",
    "unseen_level": "Rare categories",
    "spelling": "Spellings merged",
    "constant": "Constant columns",
    "infinite": "Infinite values",
    "precision": "Rescaled",
    "duplicate_name": "Duplicate name",
    "layout": "File layout",
    "inert": "No effect",
    "calibration": "Calibration",
    "run": "This run",
}
# These could make every score wrong, so nothing is fitted until a flag settles them.
BLOCKING = ("leak", "group", "time", "copies", "sentinel_target", "ordered_target")
SEVERE = (*BLOCKING, "overlap", "rate", "time_folds", "strong")


@dataclass(frozen=True)
class DataWarning:
    kind: str
    column: str | None
    message: str
    action: str = ""

    def __str__(self) -> str:
        where = "" if self.column is None else f"{self.column}: "
        return f"{where}{self.message} {self.action}".strip()


def by_severity(warnings: Iterable[DataWarning]) -> list[DataWarning]:
    return sorted(warnings, key=lambda warning: list(KINDS).index(warning.kind))


def flag(name: str, value: str) -> str:
    """A flag as a shell takes it: `--drop 'unit price'`."""
    return f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def counted(number: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def examples(values: Iterable[object], most: int = 3) -> str:
    """The first few values in quotes, each cut to a readable length."""
    texts = [str(value) for value in values]
    shown = [repr(text if len(text) <= 40 else f"{text[:39]}…") for text in texts[:most]]
    return ", ".join(shown) + (", …" if len(texts) > most else "")
