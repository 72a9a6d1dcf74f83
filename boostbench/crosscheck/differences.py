"""How the libraries differ, read from the reference's conventions.

Run this module to print docs/library-differences.md.
"""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from reference_impl.conventions import CONVENTIONS, Convention

_WORDS_FILE = Path(__file__).with_name("rule_words.toml")
RULE_WORDS: dict[str, dict[str, Any]] = tomllib.loads(_WORDS_FILE.read_text(encoding="utf-8"))
_YES_OR_NO = {"True": "yes", "False": "no"}
_OPENING = """\
# How the libraries differ

Given the same settings, the libraries build different models because they follow different small
rules. Each rule below is a named choice in `reference_impl/conventions.py`, and
[the cross-check](crosscheck.md) holds each library to its choices. A library that a row does not
name makes the reference's choice, has no use for the rule, or does something that the reference
cannot follow, as XGBoost and CatBoost do with their random numbers.

`python -m boostbench.crosscheck.differences > docs/library-differences.md` writes this page."""
_HEADER = ["| Rule | What it decides | The reference | Other choices |", "|---|---|---|---|"]


class Choice(NamedTuple):
    name: str
    words: str
    libraries: Sequence[str]


class Rule(NamedTuple):
    name: str
    decides: str
    choices: Sequence[Choice]  # the reference's first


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


def by_topic(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Rule]]:
    """The rows of `differences`, in words. An older run may hold a rule that has since gone."""
    topic_of = {name: topic for topic, rules in RULE_WORDS.items() for name in rules}
    topics: dict[str, list[Rule]] = {topic: [] for topic in RULE_WORDS}
    for row in rows:
        topic = topic_of.get(row["rule"], "Other rules")
        words = RULE_WORDS.get(topic, {}).get(row["rule"], {})
        named = words.get("choices", _YES_OR_NO)
        makers = {row["reference"]: ["reference"], **row["others"]}
        choices = [Choice(name, named.get(name, name), own) for name, own in makers.items()]
        rule = Rule(row["rule"], words.get("decides", row["summary"]), choices)
        topics.setdefault(topic, []).append(rule)
    return {topic: rules for topic, rules in topics.items() if rules}


def as_markdown() -> str:
    lines = [_OPENING]
    for topic, rules in by_topic(differences()).items():
        lines += ["", f"## {topic}", "", *_HEADER]
        for rule in rules:
            cells = (cell.replace("|", r"\|") for cell in _cells(rule))
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _cells(rule: Rule) -> Iterator[str]:
    def worded(choice: Choice) -> str:
        is_plain = choice.words == choice.name or choice.name in _YES_OR_NO
        return choice.words if is_plain else f"{choice.words} (`{choice.name}`)"

    own, *others = rule.choices
    yield from (f"`{rule.name}`", rule.decides, worded(own))
    yield "<br>".join(f"{', '.join(each.libraries)}: {worded(each)}" for each in others)


if __name__ == "__main__":
    print(as_markdown())
