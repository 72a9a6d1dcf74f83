"""Where tables come from: the bundled files, scikit-learn's, fetched ones, and the user's own."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import pandas as pd

from boostbench.data.dataset import Dataset
from boostbench.data.fetched import FETCHED, Fetched, fetched_frame
from boostbench.data.options import TableOptions, check_options
from boostbench.data.reading import Raw, Table, open_file, open_frame, open_openml, read_raw
from boostbench.data.reading.formats import READ_ERRORS, unreadable
from boostbench.data.validation import ValidatedTable, validate_table
from boostbench.errors import InputError, listed

Source: TypeAlias = str | Path | pd.DataFrame

BUNDLED_FOLDER = Path(__file__).with_name("bundled")
_OPENML = "openml:"


@dataclass(frozen=True)
class BuiltIn:
    """A data set that needs no download. One without a checksum comes with scikit-learn."""

    about: str
    target: str = "target"
    credit: str = "scikit-learn's bundled copy"
    licence: str = ""
    changes: str = ""
    sha256: str | None = None


_CATALOGUE = tomllib.loads((BUNDLED_FOLDER / "catalogue.toml").read_text(encoding="utf-8"))
BUILT_IN = {name: BuiltIn(**entry) for name, entry in _CATALOGUE.items()} | {
    "breast_cancer": BuiltIn("Whether a breast tumour is benign"),
    "diabetes": BuiltIn("How far diabetes progressed in a year"),
    "digits": BuiltIn("Which digit an 8 × 8 image shows"),
    "wine": BuiltIn("Which of three cultivars a wine came from"),
}
# The tables of the built-in board.
BOARD = sorted([*_CATALOGUE, *(name for name, entry in FETCHED.items() if entry.on_board)])


def load_table(source: Source, **options: Unpack[TableOptions]) -> pd.DataFrame:
    """Every column of a table, typed but not validated."""
    return _read(source, _open(source, options), options).frame


def load_dataset(
    source: Source, target: str | None = None, **options: Unpack[TableOptions]
) -> Dataset:
    """A validated table. A target is needed unless the source names its own."""
    dataset = validate_source(source, target, options, needs_target=True).dataset
    assert dataset is not None
    return dataset


def validate_source(
    source: Source, target: str | None, options: TableOptions, *, needs_target: bool = False
) -> ValidatedTable:
    raw, entry = _open(source, options), _entry(source)
    target = raw.target if target is None else target
    if isinstance(entry, Fetched) and target == entry.target:
        options = _with_defaults(options, entry.options)
    if target is None and needs_target:
        names = listed(filter(None, raw.names)) or f"a number from 1 to {len(raw.names)}, or last"
        raise InputError(f"name the column to predict with --target: {names}")
    validated = validate_table(_read(source, raw, options, target), target, options)
    if validated.dataset is None:
        return validated
    about = entry.about if entry and validated.dataset.target == raw.target else ""
    dataset = replace(validated.dataset, name=source_name(source), about=about, credit=raw.credit)
    return replace(validated, dataset=dataset)


def source_name(source: Source) -> str:
    return "your data" if isinstance(source, pd.DataFrame) else Path(source).name


def _open(source: Source, options: TableOptions) -> Raw:
    check_options(options)
    if isinstance(source, pd.DataFrame):
        return open_frame(source)
    if not isinstance(source, str | Path):
        raise InputError(f"give a pandas DataFrame, a path or a name, not {type(source).__name__}")
    if entry := _entry(source):
        credit = "; ".join(filter(None, [entry.credit, entry.licence]))
        return replace(open_frame(_built_in_frame(str(source))), target=entry.target, credit=credit)
    if isinstance(source, str) and source.lower().startswith(_OPENML):
        return open_openml(source[len(_OPENML) :])
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(
            f"{'not a file' if path.exists() else 'no such file'}: {str(source)!r}; "
            f"give a file's path, openml:ID, a board's data set, or one of {listed(BUILT_IN)}"
        )
    return open_file(path, options)


def _read(source: Source, raw: Raw, options: TableOptions, target: str | None = None) -> Table:
    test = options.get("test")
    try:
        return read_raw(raw, options, None if test is None else _open(test, options), target)
    except READ_ERRORS as error:  # a file is read as its columns are asked for
        names = [source_name(each) for each in (source, test) if each is not None]
        raise unreadable(" or ".join(names), error) from error


def _built_in_frame(name: str) -> pd.DataFrame:
    if name in FETCHED:
        return fetched_frame(name)
    if BUILT_IN[name].sha256:
        return pd.read_parquet(BUNDLED_FOLDER / f"{name}.parquet")

    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(as_frame=True).frame


def _entry(source: object) -> BuiltIn | Fetched | None:
    """A user's file keeps its name, though a fetched table has it too."""
    if not isinstance(source, str):
        return None
    return BUILT_IN.get(source) or (None if Path(source).is_file() else FETCHED.get(source))


def _with_defaults(options: TableOptions, defaults: Any) -> TableOptions:
    return defaults | {name: value for name, value in options.items() if value is not None}
