"""Where tables come from: the bundled files, scikit-learn's small sets, and the user's own."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from boostbench.data.dataset import Dataset
from boostbench.data.files import read_table
from boostbench.errors import InputError, listed

BUNDLED_FOLDER = Path(__file__).with_name("bundled")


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


def load_table(source: str | Path) -> pd.DataFrame:
    """A built-in table by its name, or a file by its path."""
    if not _is_built_in(source):
        path = Path(source).expanduser()
        if not path.is_file():
            raise InputError(
                f"no such file: {str(source)!r}; give a CSV or Parquet file, "
                f"or one of {listed(BUILT_IN)}"
            )
        return read_table(path)
    if BUILT_IN[str(source)].sha256:
        return pd.read_parquet(BUNDLED_FOLDER / f"{source}.parquet")

    from sklearn import datasets

    return getattr(datasets, f"load_{source}")(as_frame=True).frame


def load_dataset(
    source: str | Path | pd.DataFrame, target: str | None = None, task: str | None = None
) -> Dataset:
    """A Dataset from a built-in name, a path or a frame. Only the first has a default target."""
    is_frame = isinstance(source, pd.DataFrame)
    frame = source if is_frame else load_table(source)
    if _is_built_in(source):
        entry = BUILT_IN[str(source)]
        target = entry.target if target is None else target
        return replace(
            Dataset.from_frame(frame, target, name=str(source), task=task),
            about=entry.about if target == entry.target else "",
            credit="; ".join(filter(None, [entry.credit, entry.licence])),
        )
    if target is None:
        raise InputError(f"name the column to predict with --target: {listed(map(str, frame))}")
    name = "table" if is_frame else Path(source).name
    return Dataset.from_frame(frame, str(target), name=name, task=task)


def _is_built_in(source: object) -> bool:
    return isinstance(source, str) and source in BUILT_IN
