"""Reading a table from a file: Parquet, or UTF-8 CSV with commas and a header."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from boostbench.errors import InputError


def read_table(path: Path) -> pd.DataFrame:
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        table = parquet.read_table(path) if is_parquet else _read_csv(path)
        return table.to_pandas(date_as_object=False)
    except (OSError, UnicodeError, pa.ArrowException) as error:
        cause = str(error).splitlines()[0]
        expected = "Parquet" if is_parquet else "UTF-8 CSV with commas and a header"
        raise InputError(f"cannot read {str(path)!r} as {expected}: {cause}") from error


def _read_csv(path: Path) -> pa.Table:
    # Arrow refuses a ragged row, which pandas would shift or pad in silence.
    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(strings_can_be_null=True),
    )
    for field in table.schema:
        if pa.types.is_binary(field.type):
            raise UnicodeError(f"column {field.name!r} is in another encoding")
    return table
