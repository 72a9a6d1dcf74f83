"""Which reader a file needs, and the formats that a library reads whole."""

import csv
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from boostbench.data.limits import check_size
from boostbench.data.options import TableOptions
from boostbench.data.reading.arff import open_arff
from boostbench.data.reading.delimited import open_delimited
from boostbench.data.reading.raw import Raw, in_memory, is_gzipped, open_text
from boostbench.data.reading.totals import without_totals
from boostbench.data.reading.workbook import open_workbook
from boostbench.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OTHER_FORMATS = (".json", ".jsonl", ".zip", ".pkl", ".pickle", ".feather", ".npy", ".npz", ".h5")
_LIBSVM_LINE = re.compile(r"[-+.\deE]+(\s+(qid|\d+):[-+.\w]+)+\s*(#.*)?")
_PEEK_CHARACTERS = 2**20


def open_file(path: Path, options: TableOptions) -> Raw:
    suffix = (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(
            f"cannot read a {suffix} file; give CSV, TSV, Parquet, a workbook, ARFF or LibSVM"
        )
    try:
        if suffix in (".parquet", ".pq"):
            return open_parquet(path)
        if suffix in _WORKBOOKS:
            return without_totals(open_workbook(path, options))
        if suffix == ".arff":
            return open_arff(path, options)
        with open_text(path, options.get("encoding")) as text:
            head = "".join(text.readlines(_PEEK_CHARACTERS)).removeprefix("\ufeff")
        if _is_libsvm(head):
            return _open_libsvm(path)
        return without_totals(open_delimited(path, head, options))
    except READ_ERRORS as error:
        raise unreadable(path.name, error) from error


READ_ERRORS = (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException)


def unreadable(name: str, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return InputError(f"cannot read {name!r}: {cause}")


def open_frame(frame: pd.DataFrame) -> Raw:
    """The index is not a column."""
    check_size(*frame.shape)
    names = [
        " ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns
    ]
    return Raw(names, in_memory([values for _, values in frame.items()]))


def open_parquet(path: Path) -> Raw:
    with parquet.ParquetFile(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
    # An index that pandas saved without a name holds only row labels.
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    check_size(n_rows, len(names))

    def columns(positions: Sequence[int]) -> Iterator[pd.Series]:
        with parquet.ParquetFile(path) as file:
            for position in positions:
                name = names[position]
                table = file.read([name])
                twin = table.schema.get_all_field_indices(name)[names[:position].count(name)]
                yield table.column(twin).to_pandas(date_as_object=False)

    return Raw(names, columns)


def _is_libsvm(head: str) -> bool:
    lines = [line.strip() for line in head.splitlines()[:100]]
    lines = [line for line in lines if line and not line.startswith("#")]
    # A row of zeros is its label alone.
    return any(":" in line for line in lines) and all(
        _LIBSVM_LINE.fullmatch(line) or re.fullmatch(r"[-+.\d]+", line) for line in lines
    )


def _open_libsvm(path: Path) -> Raw:
    """Columns are named by the file's own indices, and an absent entry is zero."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(str(path), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise unreadable(path.name, error) from error
    first = 0 if (X.indices == 0).any() else 1
    check_size(len(y), X.shape[1] - first + 1)
    X = X.tocsc()

    def columns(positions: Sequence[int]) -> Iterator[pd.Series]:
        for at in positions:
            yield pd.Series(X[:, first + at - 1].toarray().ravel() if at else y)

    names = ["label", *map(str, range(first, X.shape[1]))]
    return Raw(names, columns, target="label", is_sparse=True)
