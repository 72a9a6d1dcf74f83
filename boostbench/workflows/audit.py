"""audit: a user's saved model against the table that it was trained on.

The model saw the table as its author's program read it, so nothing is validated or tidied here. A
file does not say how it was read: the usual readings are tried in turn.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from pandas.io.parsers.readers import STR_NA_VALUES
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from boostbench.crosscheck.audit import AuditResult
from boostbench.crosscheck.user_models import Inputs, audit_inputs
from boostbench.data import BUILT_IN, load_table
from boostbench.data.options import TableOptions, as_list, check_options, find_column, find_columns
from boostbench.data.reading import Raw, open_file, open_frame, read_raw
from boostbench.data.reading.formats import READ_ERRORS, unreadable
from boostbench.data.reading.raw import in_memory
from boostbench.errors import InputError, listed
from boostbench.libraries import UnsupportedError
from boostbench.libraries.importing import import_model
from boostbench.libraries.importing.saved import load_model
from boostbench.libraries.importing.schema import Schema


def audit_files(
    model: Path,
    data: str,
    target: str | None,
    weight: str | None,
    settings: Mapping[str, Any],
    offset: str | None = None,
    query: str | None = None,
    **reading: Any,
) -> AuditResult:
    """The outcome that `boostbench audit` prints. The arguments are its flags."""
    fitted = load_model(model.expanduser())
    try:
        imported = import_model(fitted)
    except UnsupportedError as error:
        return AuditResult(status="unsupported", reason=str(error))
    table = TrainingTable(data, cast("TableOptions", reading))
    names = list(table.cells)
    if (target := target or table.raw.target) is None:
        raise InputError(f"name the column that the model predicts with --target: {listed(names)}")
    target = find_column("target", target, names)
    weight = weight and find_column("--weight column", weight, names)
    offsets = find_columns("--offset", offset, names)
    query = query and find_column("--query column", query, names)

    y = table.target(target, is_classes=imported.n_classes > 0)
    # A model that names its features may have had a weight, offset or query among them.
    unused = {target, *({weight, query, *offsets} - set(imported.schema.names))}
    X, *others = table.features([name for name in names if name not in unused], imported.schema)
    weights = table.numbers(weight) if weight else None
    margins = np.column_stack([table.numbers(name) for name in offsets]) if offsets else None
    queries = table.cells[query] if query else None
    return audit_inputs(Inputs(fitted, X, y, weights, margins, settings, others, queries))


class TrainingTable:
    """A table's cells as they are written, and what a program may have made of them."""

    def __init__(self, data: str, options: TableOptions) -> None:
        check_options(options)
        self.path = path = Path(data).expanduser()
        self.options = options
        if data not in BUILT_IN and path.is_file():
            self.raw = open_file(path, options)
        else:
            target = BUILT_IN[data].target if data in BUILT_IN else None
            self.raw = replace(open_frame(load_table(data, **options)), target=target)
        try:
            columns = list(self.raw.columns(range(len(self.raw.names))))
        except READ_ERRORS as error:
            raise unreadable(path.name, error) from error

        cells: dict[str, pd.Series] = {}
        for number, (name, values) in enumerate(zip(self.raw.names, columns, strict=True), start=1):
            if _is_text(values):
                values = values.astype("string").mask(lambda text: text.eq("").fillna(True))
            if name or values.notna().any():  # a separator at each line's end makes no column
                is_taken = not name or name in cells
                cells[f"column {number}" if is_taken else name] = values.reset_index(drop=True)
        self.cells = pd.DataFrame(cells).dropna(how="all").reset_index(drop=True)
        self.markers = [str(marker) for marker in as_list(options.get("missing"))]

    def target(self, name: str, *, is_classes: bool) -> pd.Series:
        y = self.levels(name, "pandas") if is_classes else self.numbers(name)
        # A class may be called None or NA.
        return self.levels(name, "literal") if is_classes and y.isna().any() else y

    def features(self, names: Sequence[str], schema: Schema) -> list[Any]:
        """The features in each way of reading them that differs, the likeliest first."""
        if self.raw.is_sparse and self.raw.target == "label":
            return list(self._libsvm_readings(schema))
        return self._readings(names, schema)

    def _readings(self, names: Sequence[str], schema: Schema) -> list[pd.DataFrame]:
        selected = list(schema.select(self.cells[list(names)]).columns)
        coded = {str(level) for levels in schema.unplaced_levels for level in levels}
        has_levels = [
            at in schema.categorical
            or (bool(coded) and self.cells[name].isin(coded).any() and self._parsed(name) is None)
            for at, name in enumerate(selected)
        ]
        frames: list[pd.DataFrame] = []
        for way, is_exact in product(("pandas", "literal", "tidied"), (False, True)):
            columns = {
                name: self.levels(name, way) if is_categorical else self.numbers(name, is_exact)
                for name, is_categorical in zip(selected, has_levels, strict=True)
            }
            frame = pd.DataFrame({name: self._unmarked(each) for name, each in columns.items()})
            if not any(map(frame.equals, frames)):
                frames.append(frame)

        def n_unknown(frame: pd.DataFrame) -> int:
            return int(np.isnan(schema.encode(frame)).sum())

        return sorted(frames, key=n_unknown)

    def _libsvm_readings(self, schema: Schema) -> Iterator[Any]:
        """XGBoost takes an absent cell as missing, unless the matrix was made dense first."""
        X = sparse.csr_array(load_svmlight_file(str(self.path), zero_based=True)[0])
        if X.shape[1] > schema.n_features and X.indices.min(initial=1) > 0:
            X = X[:, 1:]  # scikit-learn drops an unused index 0, and the libraries keep it
        X.resize(X.shape[0], max(X.shape[1], schema.n_features))
        X.data = self._unmarked(pd.Series(X.data)).to_numpy()
        yield X
        yield self._unmarked(pd.Series(X.toarray().ravel())).to_numpy().reshape(X.shape)

    def numbers(self, name: str, is_exact: bool = True) -> pd.Series:
        """By default pandas misreads the last digits of a long number, and other readers do not."""
        parsed = None if self.options.get("decimal") == "," else self._parsed(name)
        if parsed is None:
            return self._tidied(name)
        if is_exact and _is_text(self.cells[name]) and parsed.dtype.kind == "f":
            return self.cells[name].mask(parsed.isna()).astype(object).fillna(np.nan).astype(float)
        return parsed

    def levels(self, name: str, way: str) -> pd.Series:
        """As pandas types them, as literal text, or as the other commands read them."""
        cells = self.cells[name]
        if not _is_text(cells) or way == "literal":
            return cells
        if way == "tidied":
            with suppress(InputError):
                return self._tidied(name)
        parsed = self._parsed(name)
        return cells.mask(cells.isin(STR_NA_VALUES)) if parsed is None else parsed

    def _parsed(self, name: str) -> pd.Series | None:
        """The numbers or truth values that pandas finds in a column, if that is all it holds."""
        cells = self.cells[name]
        if not _is_text(cells):
            return cells
        cells = cells.mask(cells.isin(STR_NA_VALUES))
        if cells.dropna().str.lower().isin(["true", "false"]).all():
            return cells.str.lower().eq("true").astype("boolean")
        with suppress(ValueError):
            return pd.to_numeric(pd.Series(cells.to_numpy(object, na_value=np.nan)))
        return None

    def _tidied(self, name: str) -> pd.Series:
        """For text that no library takes as it is, such as 1,5 or ? among numbers."""
        columns = in_memory([self.cells[name], self.cells.index.to_series()])
        raw = Raw([name, f"{name} row"], columns, usual_decimal=self.raw.usual_decimal)
        return read_raw(raw, self.options).frame[name]

    def _unmarked(self, values: pd.Series) -> pd.Series:
        """Features without the values of --missing. The target keeps its own."""
        markers: Any = self.markers
        if values.dtype.kind in "iuf":
            markers = pd.to_numeric(pd.Series(markers, dtype=object), errors="coerce").dropna()
        return values.mask(values.isin(markers)) if len(markers) else values


def _is_text(values: pd.Series) -> bool:
    is_category = isinstance(values.dtype, pd.CategoricalDtype)
    return not is_category and (
        values.dtype == object or pd.api.types.is_string_dtype(values.dtype)
    )
