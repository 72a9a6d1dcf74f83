"""The faults that show only in a data set's target and splits. They change nothing."""

from collections.abc import Iterator, Sequence

import numpy as np

from boostbench.data.dataset import Dataset
from boostbench.data.findings import DOUBTS, Finding, counted, examples, gravest_first
from boostbench.data.splits import Split
from boostbench.data.vetting.precision import beyond_float32
from boostbench.errors import InputError, listed

_MOST_SPELT_OUT = 8
_RARE = 10  # rows of a class: with fewer, one of ten folds has none to score


def examine(dataset: Dataset, splits: Sequence[Split]) -> list[Finding]:
    """All findings, for a run that is about to fit. A doubt stops it, with all the others named."""
    doubts = gravest_first(each for each in dataset.findings if each.kind in DOUBTS)
    if not doubts:
        return all_findings(dataset, splits)
    leaks = [each for each in doubts if each.kind == "leak"]
    unsaid = leaks[_MOST_SPELT_OUT:]
    said = [str(each) for each in doubts if each not in unsaid]
    if unsaid:
        said.insert(_MOST_SPELT_OUT, f"Likewise {listed(str(each.column) for each in unsaid)}.")
    if len(said) > 1:
        said = [f"({number}) {text}" for number, text in enumerate(said, start=1)]
    raise InputError(f"nothing was fitted, as the scores could mislead. {' '.join(said)}")


def all_findings(dataset: Dataset, splits: Sequence[Split]) -> list[Finding]:
    """With those made on the way in."""
    return gravest_first(
        [
            *dataset.findings,
            *_rare_classes(dataset),
            *_unseen(dataset, splits),
            *beyond_float32(dataset),
        ]
    )


def _rare_classes(dataset: Dataset) -> Iterator[Finding]:
    if not dataset.classes:
        return
    sizes = np.bincount(dataset.y)
    rare = [code for code in np.argsort(sizes, kind="stable") if sizes[code] < _RARE]
    if rare:
        named = [f"{examples([dataset.classes[code]])} ({sizes[code]})" for code in rare[:5]]
        more = f" and {len(rare) - 5:,} more" if len(rare) > 5 else ""
        yield Finding(
            "rare_class",
            dataset.target,
            f"Classes of under {_RARE} rows: {', '.join(named)}{more}.",
            "Kept. A fold that never saw a class gives it no chance, in every library alike.",
        )


def _unseen(dataset: Dataset, splits: Sequence[Split]) -> Iterator[Finding]:
    """Values that some split first meets in its test rows."""
    for index, column in enumerate(dataset.columns):
        values = dataset.X[:, index]
        is_missing = np.isnan(values)
        if is_missing.any() and any(
            is_missing[split.test].any() and not is_missing[split.train].any() for split in splits
        ):
            yield Finding(
                "unseen_missing",
                column.name,
                "It is missing in test rows, but in none of the rows that train their model.",
                "Kept. Each library guesses in its own way which branch such a row takes.",
            )
        if column.levels is not None:
            codes = np.where(is_missing, len(column.levels), values).astype(np.intp)
            is_new = np.zeros(dataset.n_rows, bool)
            for split in splits:
                is_known = np.bincount(codes[split.train], minlength=len(column.levels) + 1) > 0
                is_new[split.test] |= ~is_known[codes[split.test]]
            if n_new := int((is_new & ~is_missing).sum()):
                message = f"In {counted(n_new, 'test row')} its level is new to the model."
                action = "Given to every library as missing."
                yield Finding("unseen_level", column.name, message, action)
