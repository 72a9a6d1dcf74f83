"""study: rerun a publication's claims, and give each its verdict."""

import shlex
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from boostbench.analysis.intervals import CONFIDENCE
from boostbench.data import Dataset, Split
from boostbench.data.fetched import FetchError
from boostbench.errors import InputError
from boostbench.libraries import library_version
from boostbench.report.files import check_outputs, write_whole
from boostbench.report.study_headline import deciding_rows, headline
from boostbench.study.definition import Claim, PeriodFigures, Study, Table
from boostbench.study.encoding import check_encodable
from boostbench.study.exhibits import exhibit_of
from boostbench.study.loading import (
    built_in_studies,
    cell_name,
    find_study,
    load_period_figures,
    load_study,
    study_error,
)
from boostbench.study.measuring import period_versions
from boostbench.study.rules import Printed
from boostbench.study.runs import PERIOD, NotRunError, Runs
from boostbench.study.tables import load_data
from boostbench.study.verdicts import rows_of, value_of
from boostbench.tasks.metrics import NDCG
from boostbench.trials import strict_json
from boostbench.workflows.running import RunOptions

PERIOD_FILE = "period.json"


def study(
    name_or_path: str,
    *,
    quick: bool = False,
    period_python: Path | None = None,
    period_script: Path | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The summary that `boostbench study --json` prints. The arguments are its flags."""
    path, run = find_study(name_or_path), replace(RunOptions(threads=1), **options)
    out, threads, seed = options["out"], run.n_threads, run.seed
    stated = load_study(path)
    versions, recorded = None, PeriodFigures()
    if period_python:
        script = _period_script(stated, path, period_script)
        inputs = [path, script, stated.period and path.parent / stated.period.recorded]
        check_outputs(out, [PERIOD_FILE], inputs)
        versions = period_versions(period_python, script)
    elif period_script:
        raise InputError("--period-script needs --period-python")
    elif stated.period and (file := path.parent / stated.period.recorded).is_file():
        recorded = load_period_figures(file)
    tables, unavailable = _tables(stated, path, quick)

    with run.runner(side_by_side=True) as runner:
        runs = Runs(
            study=stated,
            folder=path.parent,
            tables=tables,
            unavailable=unavailable,
            runner=runner,
            quick=quick,
            threads=threads,
            seed=seed,
            period=versions,
        )
        by_claim = runs.settle(partial(rows_of, *each, runs) for each in stated.claims.items())
        rows = [row for own in by_claim for row in own]
        exhibits = runs.settle(partial(exhibit_of, exhibit, runs) for exhibit in stated.exhibits)
        period = _period(runs, recorded, out)

    installed = {row.library: library_version(row.library) for row in rows}
    claims = [asdict(row) for row in rows]
    own = deciding_rows(claims, installed)
    words = ["--quick"] * quick + ["--threads", str(threads), "--seed", str(seed)]
    summary = {
        "title": stated.title,
        "source": stated.source,
        "cited_as": stated.cited_as,
        "about": stated.about,
        "partial": quick,
        "passed": not any([*(row.failed for row in rows), *(e.get("failed") for e in exhibits)]),
        "differs_by_chance": (1 - CONFIDENCE)
        * sum(row["kind"] == "figure" and row["draws"] > 0 for row in own),
        "claims": claims,
        "tables": {name: _layout(name, table) for name, table in stated.tables.items()},
        "period": period,
        "exhibits": exhibits,
        "models": {name: m.model_dump(exclude_defaults=True) for name, m in stated.models.items()},
        "data": {
            name: dataset.describe() | {"training_rows": len(split.train)}
            for name, (dataset, split) in tables.items()
        },
        "versions": installed,
        **run.closing(shlex.join(["boostbench", "study", name_or_path, *words]), runner),
    }
    return run.publish("study", summary | {"sentence": headline(summary)}, runner.table)


def _tables(
    stated: Study, path: Path, quick: bool
) -> tuple[dict[str, tuple[Dataset, Split]], dict[str, str]]:
    """Those that the run may need; and, for each that could not be fetched, why."""
    models = {n: m for n, m in stated.models.items() if not m.skip and (m.quick or not quick)}
    needed = {model.data for model in models.values()} | {each.data for each in stated.exhibits}
    tables, unavailable = {}, {}
    for name, data in stated.data.items():
        if quick and name not in needed:
            continue
        try:
            dataset, split = load_data(data, path.parent)
            tables[name] = _with_cut_offs(dataset, stated), split
        except FetchError as error:
            unavailable[name] = str(error)
        except InputError as error:
            raise study_error(path, ("data", name), str(error)) from error
    for name, model in models.items():
        try:
            if model.encode and model.data in tables:
                check_encodable(tables[model.data][0], model.encode)
        except InputError as error:
            raise study_error(path, ("models", name, "encode"), str(error)) from error
    return tables, unavailable


def _with_cut_offs(dataset: Dataset, stated: Study) -> Dataset:
    """A ranker is scored by NDCG at every cut-off that the study names."""
    if not dataset.task.is_ranking:
        return dataset
    cut_offs = sorted(found[0] for name in stated.measures if (found := NDCG.search(name)))
    metrics = tuple(dict.fromkeys([*dataset.task.metrics, *cut_offs]))
    return replace(dataset, stated_task=replace(dataset.task, metrics=metrics))


def _layout(name: str, table: Table) -> dict[str, Any]:
    """Where a published table's claims stand."""
    rows = {row: [cell_name(name, row, each) for each in table.columns] for row in table.rows}
    return {"text": table.text, "columns": table.columns, "rows": rows}


def _period_script(stated: Study, path: Path, named: Path | None) -> Path:
    """Code runs only if it came with boostbench, or the user names it: never on a study's word."""
    if not stated.period:
        raise InputError(f"--period-python needs a [period] in {path}")
    script = path.parent / stated.period.script
    if not named and path.resolve() not in map(Path.resolve, built_in_studies().values()):
        raise InputError(
            f"{path} asks to run the script {str(script)!r}; if you trust that code, name it "
            "with --period-script"
        )
    return (named or script).expanduser().resolve()


def _period(runs: Runs, recorded: PeriodFigures, out: Path) -> dict[str, Any] | None:
    """The figures under the old libraries: measured now if they can run, or else as recorded."""
    period = runs.study.period
    if period is None:
        return None
    found = recorded.model_dump()
    if runs.period:
        found["versions"] = runs.period
        claims = runs.study.claims
        values = runs.settle(partial(_period_value, runs, claim) for claim in claims.values())
        found["values"] = {k: v for k, v in zip(claims, values, strict=True) if v is not None}
        write_whole(out / PERIOD_FILE, strict_json(found, indent=2) + "\n")
    exact = [
        name
        for name, claim in runs.study.claims.items()
        if found["values"].get(name) is not None
        and Printed.of(claim.published or "0").is_met_by(found["values"][name])
    ]
    return found | {"label": period.label, "is_recorded": not runs.period, "exact": exact}


def _period_value(runs: Runs, claim: Claim) -> float | None:
    model = runs.study.models[claim.model]
    if claim.published and model.period and not claim.other:
        with suppress(NotRunError):
            return value_of(runs, model, PERIOD, claim.measure or "")
    return None
