"""A comparison as flat tables, for a frame or a spreadsheet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from boostbench.report.files import write_csv

Rows = list[dict[str, Any]]

EXPORT_NAMES = ("results.csv", "folds.csv", "importances.csv")
_COSTS = (
    "fit_seconds", "predict_microseconds", "fit_memory_mib", "model_bytes", "n_trees", "n_leaves",
)  # fmt: skip


def result_rows(results: Rows) -> Rows:
    return [
        _identity(result)
        | {"status": result["status"], "score": result["score"]}
        | dict(zip(("score_low", "score_high"), result["interval"] or (None, None), strict=True))
        | {name: result[name] for name in _COSTS}
        | result["metrics"]
        | {"entrant": result["entrant"]}
        for result in results
    ]


def export_comparison(folder: Path, summary: Mapping[str, Any]) -> None:
    everyone = summary["results"] + summary["baselines"]
    folds = [
        _identity(result) | {"split": split, summary["metric"]: score, "entrant": result["entrant"]}
        for result in everyone
        for split, score in zip(summary["splits"], result["fold_scores"], strict=False)
    ]
    importances = [
        _identity(result)
        | {"column": name, "measure": result["importances"]["kind"], "share": each["share"]}
        | {"entrant": result["entrant"]}
        for result in everyone
        for name, each in result["importances"].get("columns", {}).items()
    ]
    for name, rows in zip(EXPORT_NAMES, (result_rows(everyone), folds, importances), strict=True):
        write_csv(folder / name, rows)


def _identity(result: Mapping[str, Any]) -> dict[str, Any]:
    return {"contest": result["contest"] or "baseline", "library": result["library"]}
