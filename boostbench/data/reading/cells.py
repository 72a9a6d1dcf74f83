"""What a column of text holds: numbers, dates, times of day, or levels."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from boostbench.data.findings import Finding, counted, examples
from boostbench.data.reading import spellings
from boostbench.errors import InputError

MISSING = frozenset(["", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"])
# As levels these may mean something: a house whose pool is "None".
MISSING_AMONG_NUMBERS = MISSING | {"none", "nil", "-", "--", "–", "—", ".", "..", "n.a.", "missing"}

_LIKE_THOUSANDS = r"^[-+]?([1-9]\d{0,2}(\.\d{3})?|0)$"  # 1.234 may be 1,234
_MOST_STRAYS = 10  # distinct words that a column of numbers may hold
_GLANCE = 500  # distinct texts that say whether the rest are worth parsing


@dataclass(frozen=True)
class Cells:
    """A column's values, by each convention that reads it. The key "" is for all alike."""

    readings: dict[str, pd.Series]
    findings: list[Finding] = field(default_factory=list)
    doubt: str = ""  # a text that two readings disagree on


def read_cells(name: str, text: pd.Series, missing: Collection[str], given: set[str]) -> Cells:
    """`missing` has the user's codes, and `given` the conventions that the user named."""
    cells = pa.array(text, pa.large_string())
    if "," not in given and (plain := _plain_numbers(cells)) is not None:
        return plain
    codes, texts, counts = _distinct(cells)
    keys = _folded(texts)
    is_value = ~keys.isin(MISSING_AMONG_NUMBERS | _folded_set(missing)).to_numpy()
    values = keys[is_value].reset_index(drop=True)
    glance = values.iloc[:: 1 + len(values) // _GLANCE].reset_index(drop=True)
    has_digits = glance.str.contains(r"\d").sum() * 2 >= len(glance) > 0

    for parse in (spellings.numbers, spellings.dates, spellings.times_of_day) * bool(has_digits):
        if max(reading.notna().mean() for reading in parse(glance).values()) < 0.5:
            continue
        found = _choose(name, parse(values), values, counts[is_value], given)
        if found is not None:
            positions = np.append(np.where(is_value, np.cumsum(is_value) - 1, -1), -1)[codes]
            by_row = {
                convention: pd.Series(reading.array.take(positions, allow_fill=True))
                for convention, reading in found.readings.items()
            }
            return Cells(by_row, found.findings, found.doubt)
    return _levels(name, codes, texts, keys.str.replace(r"(\w)\.$", r"\1", regex=True), missing)


def read_levels(name: str, text: pd.Series, missing: Collection[str]) -> Cells:
    """Every distinct text is a level, whatever it looks like."""
    codes, texts, _ = _distinct(pa.array(text, pa.large_string()))
    return _levels(name, codes, texts, texts, missing)


def _plain_numbers(cells: pa.Array) -> Cells | None:
    """The short way, for a column of numbers as programs write them."""
    is_gap = compute.is_in(cells, pa.array(["", "?", "NA"], pa.large_string()))
    present = compute.if_else(is_gap, None, cells) if compute.any(is_gap).as_py() else cells
    with suppress(pa.ArrowInvalid):
        values = pd.Series(np.array(compute.cast(present, pa.float64())))
        if not compute.any(compute.match_substring(present, ".")).as_py():
            return Cells({"": values})
        for part in (present[:_GLANCE], present):
            if compute.all(compute.match_substring_regex(part, _LIKE_THOUSANDS)).as_py() is False:
                return Cells({".": values})
    return None


def _distinct(cells: pa.Array) -> tuple[NDArray[np.intp], pd.Series, NDArray[np.intp]]:
    """Each row's code (-1 for none), the distinct texts, and their counts."""
    codes, texts = pd.factorize(pd.arrays.ArrowExtensionArray(compute.utf8_trim_whitespace(cells)))
    # After a comma and a space, a parser leaves the quotes on.
    unquoted = pd.Series(texts).astype("string").str.replace(r'^"([^"]*)"$', r"\1", regex=True)
    return codes, unquoted, np.bincount(codes[codes >= 0], minlength=len(texts))


def _folded(texts: pd.Series) -> pd.Series:
    return texts.str.normalize("NFKC").str.lower().str.replace(r"\s+", " ", regex=True)


def _folded_set(texts: Collection[str]) -> set[str]:
    return set(_folded(pd.Series(list(texts), dtype="string")))


def _choose(
    name: str,
    readings: spellings.Readings,
    texts: pd.Series,
    counts: NDArray[np.intp],
    given: set[str],
) -> Cells | None:
    """The readings that leave the fewest texts unread, or None if even they leave too many."""
    is_open = given.isdisjoint(readings)
    readings = {key: reading for key, reading in readings.items() if is_open or key in given}
    n_unread = {key: counts[reading.isna()].sum() for key, reading in readings.items()}
    best = {key: readings[key] for key in readings if n_unread[key] == min(n_unread.values())}
    first, *others = best.values()
    is_stray = first.isna()
    if is_stray.any():
        for rival in readings.values():
            if (rival.notna() | ~is_stray).all():
                raise InputError(
                    f"column {name!r} spells its values in two ways, as in "
                    f"{examples(texts[rival.isna()], 1)} and {examples(texts[is_stray], 1)}; "
                    "spell them alike, or name the column in --categorical or --drop"
                )
        if not _are_strays(counts[is_stray], counts[~is_stray]):
            return None

    findings = []
    if is_stray.any():
        cells, strays = counted(counts[is_stray].sum(), "cell"), examples(texts[is_stray])
        what = "numbers" if first.dtype.kind == "f" else "dates or times"
        action = "Read as missing; --categorical reads the whole column as levels."
        findings.append(Finding("stray_text", name, f"{cells} among {what}: {strays}.", action))
    if others and not first.equals(others[0]):
        return Cells(best, findings, texts[(first != others[0]) & ~is_stray].iloc[0])
    return Cells({"": first} if others else best, findings)


def _are_strays(of_words: NDArray[np.intp], of_values: NDArray[np.intp]) -> bool:
    """Whether the words are slips in a column of values, and not levels such as 1, 2, 3, more."""
    if len(of_words) > _MOST_STRAYS:
        return False
    share = of_words.sum() / (of_words.sum() + of_values.sum())
    is_varied = len(of_values) > _MOST_STRAYS
    return bool(
        share <= (0.1 if len(of_values) > 5 else 0.01) or (is_varied and len(of_words) == 1)
    )


def _levels(
    name: str, codes: NDArray[np.intp], texts: pd.Series, keys: pd.Series, missing: Collection[str]
) -> Cells:
    """Texts with one key are one level, under its commonest spelling, in alphabetical order."""
    folded = _folded(keys)
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    table = pd.DataFrame({"text": texts, "key": keys, "folded": folded, "count": counts})
    table = table[~folded.isin(MISSING | _folded_set(missing))]
    table = table.sort_values(["folded", "key", "count", "text"], ascending=[1, 1, 0, 1])
    is_level = ~table["key"].duplicated()

    new_codes = np.full(len(texts) + 1, -1)
    new_codes[table.index] = is_level.cumsum() - 1
    values = pd.Series(pd.Categorical.from_codes(new_codes[codes], table["text"][is_level].array))
    variants = table.drop_duplicates("text")
    variants = variants[variants["key"].duplicated(keep=False)]
    if variants.empty:
        return Cells({"": values})
    message = f"Some levels are spelt in several ways: {examples(variants['text'], 4)}."
    action = "Each counts as one level; --categorical keeps them apart."
    return Cells({"": values}, [Finding("spelling", name, message, action)])
