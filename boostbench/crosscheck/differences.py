"""How the libraries differ, read from the reference's conventions.

Run this module to print docs/library-differences.md.
"""

from dataclasses import fields
from typing import Any

from reference_impl.conventions import CONVENTIONS, Convention

_OPENING = """\
# How the libraries differ

Given the same settings, the libraries build different models because they follow different small
rules. Each rule below is a named choice in `reference_impl/conventions.py`, and
[the cross-check](crosscheck.md) holds each library to its choices. A library that a row does not
name makes the reference's choice, or has no use for the rule.

`python -m boostbench.crosscheck.differences > docs/library-differences.md` writes this page.

| Rule | What it decides | The reference | Other choices |
|---|---|---|---|"""


def differences() -> list[dict[str, Any]]:
    """Each rule on which a library departs from the reference, with the libraries by choice."""
    rows = []
    for rule in fields(Convention):
        others: dict[str, list[str]] = {}
        for library, convention in CONVENTIONS.items():
            if (chosen := getattr(convention, rule.name)) != rule.default:
                others.setdefault(str(chosen), []).append(library)
        if others and "summary" in rule.metadata:
            summary, own = rule.metadata["summary"], str(rule.default)
            rows.append({"rule": rule.name, "summary": summary, "reference": own, "others": others})
    return rows


def as_markdown() -> str:
    lines = [_OPENING]
    for row in differences():
        others = (f"`{choice}`: {', '.join(names)}" for choice, names in row["others"].items())
        cells = [f"`{row['rule']}`", row["summary"], f"`{row['reference']}`", "<br>".join(others)]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(as_markdown())
