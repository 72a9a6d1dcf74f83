"""What a study comes to, in a sentence for each kind of claim."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from boostbench.analysis.wording import in_words, sentence_case
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES
from boostbench.report.study_wording import (
    Row,
    Summary,
    claim_text,
    is_hardly_tested,
    outcome,
    printed_number,
)
from boostbench.study.definition import Claim

NOT_REPRODUCED = "not-reproduced"  # the section that lists them
_NO_SECTION = Claim.model_fields["section"].default
_MOST_NAMED = 2


class Change(NamedTuple):
    heading: str
    phrase: str


CHANGES = {
    "rerun": Change("Plain rerun", "on a plain rerun"),
    "threads": Change("Two threads, not one", "with two threads"),
    "row_order": Change("Rows shuffled", "with the rows shuffled"),
    "column_order": Change("Columns reversed", "with the columns reversed"),
    "float32": Change("Input as float32", "with float32 input"),
    "reload": Change("Saved and loaded", "after saving and loading"),
}


class Words(NamedTuple):
    """A piece of the headline, and the id of the element that it links to."""

    text: str
    target: str | None = None


def anchor(kind: str, name: str) -> str:
    return re.sub(r"\W+", "-", f"{kind}-{name.lower()}").strip("-")


def full_name(row: Row) -> str:
    """A claim's text, which may lean on the heading of its section."""
    section, text = row["claim"]["section"], claim_text(row)
    return text if section == _NO_SECTION or section in text else f"{section} – {text}"


def deciding_rows(claims: Sequence[Row], versions: Mapping[str, str | None]) -> list[Row]:
    """One row a claim: the author's library's or, where that is absent, the reference's."""
    deciding: dict[str, Row] = {}
    for row in claims:
        authors = deciding.setdefault(row["id"], row)
        if not versions[authors["library"]] and row["verdict"] != "not_run":
            deciding[row["id"]] = row
    return list(deciding.values())


def counted_rows(summary: Summary) -> list[Row]:
    """A number that several models reproduce is one, as are an RMSE and its MSE.

    Every failure counts.
    """
    deciding = deciding_rows(summary["claims"], summary["versions"])
    reproduced = [row for row in deciding if row["verdict"] in ("exact", "within_noise")]
    with_rmse = [_subject(row) for row in reproduced if row["claim"]["measure"] == "rmse"]
    rows: dict[object, Row] = {}
    for row in deciding:
        if row not in reproduced:
            rows[row["id"]] = row
        elif not (row["claim"]["measure"] == "mse" and _subject(row) in with_rmse):
            rows.setdefault(printed_number(row) or row["id"], row)
    return list(rows.values())


def _subject(row: Row) -> list[str | None]:
    return [row["claim"].get(key) for key in ("model", "minus", "relative_to", "minus_measure")]


def headline(summary: Summary) -> str:
    return "".join(words.text for words in linked_headline(summary))


def linked_headline(summary: Summary) -> list[Words]:
    rows = counted_rows(summary)
    judged = [row for row in rows if row["verdict"] != "not_run"]
    pieces = [Words("This is a quick run, and partial. ")] * summary["partial"]
    source = summary.get("cited_as", "")
    has_numbers = any(row["kind"] == "figure" for row in judged)
    for kind, sentence in (
        ("figure", partial(_of_figures, source=source, has_period=bool(summary.get("period")))),
        ("statement", partial(_of_statements, source="" if has_numbers else source)),
        ("repeatability", partial(_of_repeated_fits, summary=summary)),
    ):
        if own := [row for row in judged if row["kind"] == kind]:
            pieces += [*sentence(own), Words(". ")]
    if not judged:
        pieces.append(Words("Nothing was run. "))
    elif left := [row for row in rows if row["verdict"] == "not_run"]:
        n_numbers = sum(row["kind"] == "figure" for row in left)
        counts = {"more number": n_numbers, "more claim": len(left) - n_numbers}
        named = in_words([counted(count, noun) for noun, count in counts.items() if count])
        text = f"{named} {_was(len(left))} not run"
        pieces += [Words(text, "problems"), Words(". ")]
    if absent := _replaced(summary["claims"], rows):
        verb = "is" if len(absent) == 1 else "are"
        text = f"The reference stood in for {in_words(absent)}, which {verb} not installed. "
        pieces.append(Words(text))
    return [*pieces[:-1], Words(pieces[-1].text.rstrip())]


def _was(count: int) -> str:
    return "was" if count == 1 else "were"


def _replaced(claims: Sequence[Row], deciding: Sequence[Row]) -> list[str]:
    authors = {row["id"]: row["library"] for row in reversed(claims)}
    absent = [authors[row["id"]] for row in deciding if row["library"] != authors[row["id"]]]
    return [LIBRARIES[name].label for name in dict.fromkeys(absent)]


def _link(text: str, rows: Sequence[Row]) -> Words:
    """To the claim's own row or, if there are several, to the list of them."""
    target = anchor("claim", rows[0]["claim"]["name"]) if len(rows) == 1 else NOT_REPRODUCED
    return Words(text, target)


def _joined(pieces: Sequence[Words]) -> Iterator[Words]:
    for at, piece in enumerate(pieces):
        if at:
            yield Words(" and " if at == len(pieces) - 1 else ", ")
        yield piece


def _of_figures(rows: Sequence[Row], source: str, has_period: bool) -> Iterator[Words]:
    differing = [row for row in rows if row["verdict"] == "differs"]
    n_reproduced, numbers = len(rows) - len(differing), counted(len(rows), "published number")
    if source:
        numbers = f"the {counted(len(rows), 'number')} rerun from {source}"
    today = " with today’s libraries" * has_period
    yield Words(f"{n_reproduced} of {numbers} {_was(n_reproduced)} reproduced{today}")
    if n_loose := sum(map(is_hardly_tested, rows)):
        vary = "varies" if n_loose == 1 else "vary"
        yield Words(f", though {n_loose} of those {vary} too much to be a real test")
    if len(differing) > _MOST_NAMED:
        yield from (Words("; "), _link(f"{len(differing)} differ", differing))
    elif differing:
        yield Words("; ")
        yield from _joined([_link(f"“{full_name(row)}”", [row]) for row in differing])
        yield Words(" differs" if len(differing) == 1 else " differ")


def _of_statements(rows: Sequence[Row], source: str) -> Iterator[Words]:
    tested = f"tested from {source}" if source else "tested"
    if {row["verdict"] for row in rows} == {"supported"}:
        many = f"All {len(rows)} claims {tested} are"
        yield Words(f"{many} supported" if rows[1:] else f"The one claim {tested} is supported")
        return
    clauses = []
    for verdict in "supported", "inconclusive", "contradicted":
        if own := [row for row in rows if row["verdict"] == verdict]:
            text = f"{len(own)} {'is' if len(own) == 1 else 'are'} {verdict}"
            clauses.append(_link(text, own) if verdict == "contradicted" else Words(text))
    yield Words(f"Of {counted(len(rows), 'claim')} {tested}, ")
    yield from _joined(clauses)


def _of_repeated_fits(rows: Sequence[Row], summary: Summary) -> Iterator[Words]:
    """By change: a model that repeats need not also survive another order of its rows."""
    identical = [
        change.phrase
        for name, change in CHANGES.items()
        if {outcome(row) for row in rows if row["claim"]["change"] == name} == {"identical"}
    ]
    if identical:
        # Larger data may be shared out among threads, and added up in another order.
        tables = {summary["models"][row["claim"]["model"]]["data"] for row in rows}
        sizes = {summary["data"][name]["training_rows"] for name in tables}
        size = f"{'up to ' * (len(sizes) > 1)}{counted(max(sizes), 'training row')}"
        yield Words(f"On {size}, every model tested came out identical {in_words(identical)}. ")
    sampled = [row for row in rows if row["claim"].get("samples")]
    if not sampled:
        yield from _of_changes(rows, "")
        return
    if others := [row for row in rows if not row["claim"].get("samples")]:
        yield from (*_of_changes(others, "without random sampling, "), Words(". "))
    yield from _of_changes(sampled, "with sampling, where another order gives another sample, ")


def _of_changes(rows: Sequence[Row], opening: str) -> Iterator[Words]:
    different = []
    for name, change in CHANGES.items():
        own = [row for row in rows if row["claim"]["change"] == name]
        if changed := [row for row in own if outcome(row) == "different"]:
            text = f"{change.phrase} ({len(changed)} of {counted(len(own), 'model')})"
            different.append(Words(text, anchor("claim", changed[0]["claim"]["name"])))
    subject = "predictions" if different else "no prediction"
    yield Words(sentence_case(f"{opening}{subject} changed beyond rounding{' ' * bool(different)}"))
    yield from _joined(different)
