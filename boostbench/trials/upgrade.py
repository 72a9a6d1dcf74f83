"""What an earlier release stored, in today's form. No other module knows of an old format."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

Stored = dict[str, Any]

_OWN_TREES = {"auto", "symmetric"}


def upgraded(kind: str, stored: Stored) -> Stored:
    """`kind` is "record", or the kind of a run. Format 1 is that of release f1a3deb."""
    if stored.pop("store_format", 1) == 1 and kind in _FROM_FORMAT_1:
        _FROM_FORMAT_1[kind](stored)
        if kind in ("compare", "tune", "suite"):
            _reword(stored)
    return stored


@cache
def _rewordings() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("reworded.toml").read_text("utf-8"))


def _reword(part: Any, within: str = "") -> None:
    if isinstance(part, list):
        for each in part:
            _reword(each)
    elif isinstance(part, dict):
        for key, value in part.items():
            if not isinstance(value, str):
                _reword(value, key)
                continue
            for old, new in _rewordings().get(within if within == "unmatched" else key, {}).items():
                part[key] = re.sub(old, new, part[key])


def _record(record: Stored) -> None:
    trial = record["trial"]
    record |= {"entrant": trial["library"], "table": trial.pop("dataset"), "case": ""}
    record |= {"split": trial.pop("split"), "repeat": trial.pop("repeat")}


def _compare(run: Stored) -> None:
    for result in run["results"] + run["baselines"]:
        result |= {"entrant": result["library"], "disturbed": False, "latency_microseconds": None}
        if result["importances"]:
            result["importances"]["is_implied"] = result["library"] == "catboost"
        if audit := result["audit"]:
            audit["known_finding"] = None
            if audit["status"] == "pass" and audit["reason"]:  # it was another model's pass
                audit["status"] = "unsupported"
    for verdict in run["verdicts"].values():
        verdict |= {"beats_incumbent": [], "incumbent_gaps": []}
        for gap in verdict["gaps"]:
            gap["entrant"] = gap.pop("library")
    run |= {"incumbent": None, "curve_metric": run["metric"], "own_folds": False, "export": None}
    classes = run["dataset"]["classes"]
    run["dataset"]["positive"] = classes[1] if len(classes) == 2 else None
    has_catboost = any(result["library"] == "catboost" for result in run["results"])
    is_forced = has_catboost and run["spec"] and run["spec"]["grow_policy"] not in _OWN_TREES
    run["handicaps"] = [_forced({run["spec"]["grow_policy"]})] if is_forced else []
    run["test_to_train"] = _test_to_train(run)


def _test_to_train(run: Stored) -> float:
    """It was not kept, but the width of a baseline's paired interval gives it back."""
    from scipy.special import stdtrit

    n_splits = len(run["splits"])
    if n_splits == 1:
        return 0
    baselines = {each["entrant"]: each["fold_scores"] for each in run["baselines"]}
    for contest, verdict in run["verdicts"].items():
        scores = {r["entrant"]: r["fold_scores"] for r in run["results"] if r["contest"] == contest}
        for gap in filter(lambda gap: gap["entrant"] in baselines, verdict["gaps"]):
            differences = np.subtract(baselines[gap["entrant"]], scores[verdict["leader"]])
            if spread := np.std(differences, ddof=1):
                error = (gap["interval"][1] - gap["difference"]) / stdtrit(n_splits - 1, 0.975)
                return float((error / spread) ** 2 - 1 / n_splits)
    return 1 / max(run["folds"] - 1, 1)


def _suite(run: Stored) -> None:
    """It took from libraries what they now keep, and the pages say so."""
    specs = {case["name"]: case["spec"] for case in run["cases"] if case["spec"]}
    raced = [cell for cell in run["cells"] if cell["times"] and cell["case"] in specs]
    policies = {specs[c["case"]]["grow_policy"] for c in raced if c["library"] == "catboost"}
    run["handicaps"] = [_forced(policies)] if policies and not policies & _OWN_TREES else []
    with_levels = {cell["library"] for cell in raced if "categoricals" in cell["unmatched"]}
    if unguarded := [name for name in ("LightGBM", "XGBoost") if name.lower() in with_levels]:
        run["handicaps"].append(
            f"{' and '.join(unguarded)} ran without the defaults that protect against overfitting "
            "rare categories (LightGBM's cat_l2 and min_data_per_group, XGBoost's min_child_weight)"
        )
    for cell in run["cells"]:
        cell["row_seconds"] = []
        if "gives the slow libraries" in (cell["reason"] or ""):
            cell["reason"] = "too slow at this size. Name the library in --libraries to run it"
        if "base_score" in cell["defaults"]:
            cell["defaults"]["base_score"] = _base_score(cell["defaults"]["base_score"])
    if run.get("releases"):
        run["handicaps"].append(
            "The releases ran apart, so each time counts as a multiple of the reference's in its "
            "own run"
        )
    for pair in run.get("releases", ()):
        pair["disturbed"] = False
        if both := pair["changed_defaults"].pop("base_score", None):
            old, new = map(_base_score, both)
            pair["changed_defaults"] |= {"base_score": [old, new]} if old != new else {}


def _bench(run: Stored) -> None:
    for suite in run["suites"]:
        suite |= {"handicaps": [], "environment": run["environment"]}


def _tune(run: Stored) -> None:
    run |= {"loss_params": {}, "is_better": None}
    if interval := run["difference_interval"]:
        run["is_better"] = interval[0] > 0 if run["higher_is_better"] else interval[1] < 0


def _crosscheck(run: Stored) -> None:
    for case in run["cases"]:
        case["first_divergence"] = case.pop("parting")


def _forced(policies: set[str]) -> str:
    return (
        f"CatBoost was made to grow {' and '.join(sorted(policies))} trees, and is quicker with "
        "its own symmetric ones"
    )


def _base_score(value: Any) -> Any:
    """XGBoost's estimate of it was taken for a default."""
    return 0.5 if np.ravel(value).tolist() == [0.5] else "estimated"


_FROM_FORMAT_1 = {
    "record": _record,
    "compare": _compare,
    "suite": _suite,
    "bench": _bench,
    "tune": _tune,
    "crosscheck": _crosscheck,
}
