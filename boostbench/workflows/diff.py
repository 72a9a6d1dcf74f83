"""diff: where and why two models differ, and what that does to their predictions."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import pandas as pd

from boostbench.crosscheck.diff import ModelDiff, diff_models
from boostbench.data.options import TableOptions, find_column
from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError
from boostbench.libraries.importing import ImportedModel, import_model
from boostbench.libraries.importing.saved import load_model
from boostbench.report.files import CHANGES_NAME, check_outputs, write_csv
from boostbench.workflows.audit import TrainingTable
from boostbench.workflows.running import RunOptions, check_folders, replay_command


def diff(model: Any, other: Any, X: Any = None, y: Any = None) -> ModelDiff:
    """Compare two models, each a fitted one or the path of a saved one, of any supported library.

    With X, their predictions are compared too. If X and y are the training rows, the audit can
    show more causes. ValueError is raised for bad input.
    """
    fitted = [
        load_model(Path(m).expanduser()) if isinstance(m, str | Path) else m for m in (model, other)
    ]
    return diff_models(_imported(fitted[0], X), _imported(fitted[1], X), X, y)


def diff_files(
    model: Path, other: Path, data: str | None, target: str | None, out: Path, **reading: Any
) -> Mapping[str, Any]:
    """The summary that `boostbench diff` prints, once its page is written."""
    out = out.expanduser()
    check_folders([out])
    check_outputs(out, [CHANGES_NAME], [data])
    fitted = [load_model(path.expanduser()) for path in (model, other)]
    if data is None:
        if target or reading:
            raise InputError(
                f"--{next(iter(reading), 'target')} needs DATA; give it after the two models"
            )
        result = diff(*fitted)
    else:
        result = _on_table(fitted, data, target, cast("TableOptions", reading))

    command = shlex.split(replay_command("diff", str(model), {"target": target, **reading}))
    command[3:3] = filter(None, [str(other), data])
    options = RunOptions(out=out, threads=1)
    summary = result.to_dict() | {"files": [str(model), str(other)], "data": data}
    published = options.publish("diff", summary | options.closing(shlex.join(command)))
    (out / CHANGES_NAME).unlink(missing_ok=True)  # of an earlier pair
    if result.changes is not None and result.rows_changed:
        write_csv(out / CHANGES_NAME, result.changes.to_dict("records"))
    return published


def _on_table(fitted: list[Any], data: str, target: str | None, reading: TableOptions) -> ModelDiff:
    """Each model reads the table in its own way: by its names, and with its categories."""
    table, unlabelled = TrainingTable(data, reading), [_imported(each) for each in fitted]
    names, y = list(table.cells), None
    if target := target or table.raw.target:
        target = find_column("target", target, names)
        y = table.target(target, is_classes=unlabelled[0].n_classes > 0)
    features = [name for name in names if name != target]
    tables = []
    for model in unlabelled:
        if not (target or model.schema.names) and len(names) == model.schema.n_features + 1:
            raise InputError(
                "a model has no names for its features, and the data has one column more; "
                "name the column that is no feature with --target"
            )
        tables.append(table.features(features, model.schema)[0])
    first, second = map(_imported, fitted, tables)
    return diff_models(first, second, tables[0], y, tables[1])


def _imported(fitted: Any, X: pd.DataFrame | None = None) -> ImportedModel:
    try:
        return import_model(fitted, X)
    except UnsupportedError as error:
        raise InputError(f"{error}, so the models cannot be compared") from error
