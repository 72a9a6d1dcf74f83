"""Fit each parameter set of public_parameters.toml, audit the model, and print the share that pass.

Every model here is trained as its library meant, so a `fail` is false unless it names a library's
bug. To take minutes, each fit has one thread and at most --rounds rounds, on 2,000 rows of
Adult, Ames or the digits (all 1,797). The exit status is 1 after a false fail. With no
arguments, it writes reports/methods/audit.md.
"""

import argparse
import pkgutil
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from recording import as_markdown, write_record
from threadpoolctl import threadpool_limits

import boostbench
from boostbench.data import load_dataset

SETS = Path(__file__).with_name("public_parameters.toml")
ROWS, HELD_OUT_ROWS, QUERY_ROWS = 2000, 200, 20
AMES_COLUMNS = 30
ROUNDS_NAMES = ("n_estimators", "iterations", "max_iter")
THREADS_NAMES = ("n_jobs", "nthread", "num_threads", "thread_count")
# One thread, no log and no files.
QUIET: dict[str, dict[str, Any]] = {
    "xgboost": {"n_jobs": 1, "verbosity": 0},
    "lightgbm": {"n_jobs": 1, "verbosity": -1},
    "catboost": {"thread_count": 1, "verbose": False, "allow_writing_files": False},
    "sklearn": {},
}


def table(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Without "with categories", a column's levels are given as numbers."""
    source = "digits" if "classes" in name else "adult" if "binary" in name else "ames"
    data = load_dataset(source)
    rows = np.random.default_rng(0).permutation(data.n_rows)[: ROWS + HELD_OUT_ROWS]
    # Some of the libraries take no missing value.
    X, y = pd.DataFrame(np.nan_to_num(data.X[rows], nan=-1)).add_prefix("x"), data.y[rows]
    if "categories" in name:
        coded = [at for at, column in zip(X, data.columns, strict=True) if column.levels]
        X[coded] = X[coded].astype(int).astype(str).astype("category")
    if source == "digits":
        return X, y.astype(int) % int(name.split()[0])
    if source == "adult":
        return X, y.astype(int)
    targets = {
        "logarithms": np.log(y),
        "amounts": y / y.mean(),
        "amounts with zeros": np.maximum(y - np.median(y), 0) / 1e4,
        "ranking": np.digitize(y, np.quantile(y, [0.5, 0.8, 0.95])),
    }
    columns = (
        X.corrwith(pd.Series(y)).agg(["idxmax", "idxmin"])
        if name == "two features"
        else X.columns[:AMES_COLUMNS]
    )
    return X[list(columns)], targets.get(name, y)


def audited(entry: Mapping[str, Any], most_rounds: int) -> Any:
    library, fit = entry["fit"].split(".")[0], pkgutil.resolve_name(entry["fit"])
    parameters = {
        name: None
        if value == "None"
        else min(value, most_rounds)
        if name in ROUNDS_NAMES
        else value
        for name, value in entry["parameters"].items()
        if name not in THREADS_NAMES
    } | QUIET[library]
    X, y = table(entry["table"])
    held_out = [(X[-HELD_OUT_ROWS:], y[-HELD_OUT_ROWS:])] * entry.get("validated", False)
    X, y = X[:-HELD_OUT_ROWS], y[:-HELD_OUT_ROWS]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if entry.get("weighted") else None
    queries: Any = {"query": np.arange(len(y)) // QUERY_ROWS} if entry["table"] == "ranking" else {}
    rounds = min(entry.get("rounds", most_rounds), most_rounds)

    if fit is xgboost.train:
        model = fit(parameters, xgboost.DMatrix(X, y, weight=weights), rounds)
    elif fit is lightgbm.train:
        group = np.bincount(queries["query"]) if queries else None
        rows = lightgbm.Dataset(X, y, weight=weights, group=group)
        model = fit(parameters, rows, rounds, [rows.create_valid(*each) for each in held_out])
    else:
        arguments: dict[str, Any] = {"eval_set": held_out, "verbose": False} if held_out else {}
        if library == "catboost":
            arguments["cat_features"] = list(X.select_dtypes("category"))
        if parameters.keys().isdisjoint(ROUNDS_NAMES):
            parameters["max_iter" if "Hist" in entry["fit"] else "n_estimators"] = rounds
        model = fit(**parameters).fit(X, y, **arguments)
    return boostbench.audit(model, X, y, weights, **queries)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="the most that a fit may have")
    parser.add_argument("sets", type=int, nargs="*", help="their numbers, from 1; by default all")
    options = parser.parse_args()
    entries = dict(enumerate(tomllib.loads(SETS.read_text(encoding="utf-8"))["set"], start=1))
    outcomes: Counter[str] = Counter()
    rows = {}
    warnings.simplefilter("ignore")  # old sources use old names
    for number in options.sets or entries:
        entry = entries[number]
        try:
            with threadpool_limits(1):
                result = audited(entry, options.rounds)
            status, detail = result.status, result.reason or f"{result.splits_checked:,} splits"
        except (ValueError, TypeError) as error:
            status, detail = "error", str(error)
        if status == "fail" and "finding" in entry and entry["finding"] in detail:
            status = "library bug"
        outcomes[status] += 1
        name = f"{entry['fit'].split('.')[-1]}, {entry['source'].partition(':')[0]}"
        rows[number] = {"Estimator and source": name, "Audit": status, "Detail": detail}
        print(f"{number:2} {status:11} {name}: {detail}", flush=True)
    total, n_passed = outcomes.total(), outcomes.pop("pass", 0)
    others = "".join(f"; {status}: {count}" for status, count in outcomes.items())
    print(sentence := f"{n_passed} of {total} pass ({n_passed / total:.0%}){others}.")
    if not sys.argv[1:]:
        write_record(
            "audit",
            "The audit, on parameters from public code",
            [sentence, as_markdown(pd.DataFrame(rows).T, "Set")],
            command="python scripts/audit_public_parameters.py",
            manual="crosscheck.md#parameters-that-people-use",
            packages=["xgboost", "lightgbm", "catboost", "scikit-learn"],
        )
    return int(bool(outcomes["fail"] or outcomes["error"]))


if __name__ == "__main__":
    sys.exit(main())
