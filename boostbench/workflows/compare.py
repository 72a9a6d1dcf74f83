"""compare: every library on the same splits of one table, and a verdict on each contest."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from html import escape
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from boostbench.analysis.results import Result, Scheme
from boostbench.analysis.verdict import Verdict, judge
from boostbench.analysis.wording import printable
from boostbench.data import (
    DataWarning,
    Source,
    TableOptions,
    check_dataset,
    load_dataset,
    plan_splits,
)
from boostbench.data.messages import SEVERE
from boostbench.data.splits import FOLDS
from boostbench.errors import InputError, check_type
from boostbench.libraries import DEFAULT_LIBRARIES, Spec, choose_entrants, choose_libraries
from boostbench.report.files import export_comparison, result_rows
from boostbench.report.pages import render
from boostbench.report.progress import announce
from boostbench.tasks import METRICS
from boostbench.trials import Limits, strict_json
from boostbench.workflows.contests import Tournament, choose_contests, hardly_split
from boostbench.workflows.running import RunOptions, replay_command

QUICK_FOLDS = 3
BUDGET, QUICK_BUDGET = 120, 15  # seconds of search a library


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """What `boostbench compare --json` prints, with each key as an attribute."""

    metric: str
    higher_is_better: bool
    winners: dict[str, str | None]
    verdicts: dict[str, Verdict]
    results: list[Result]
    baselines: list[Result]
    warnings: list[DataWarning]
    dataset: dict[str, Any]
    spec: dict[str, Any] | None  # the model of the matched contest
    patience: int | None
    folds: int
    repeats: int
    splits: list[str]
    shown_split: str  # whose model gave the memory, size, curve and parameters
    threads: int
    seed: int
    trials_run: int
    trials_reused: int
    environment: dict[str, Any]
    command: str
    finished: str
    handicaps: list[str] = field(default_factory=list)  # what the run took from a library

    def to_dict(self) -> dict[str, Any]:
        return json.loads(strict_json(asdict(self)))

    def to_frame(self, *, baselines: bool = False) -> pd.DataFrame:
        """One row for each library and contest."""
        results = self.results + self.baselines if baselines else self.results
        return pd.DataFrame(result_rows([vars(result) for result in results]))

    def __repr__(self) -> str:
        lines = [
            " ".join(filter(None, [f"{name}:", verdict.sentence, verdict.caveat]))
            for name, verdict in self.verdicts.items()
        ]
        lines += [f"warning: {warning}" for warning in self.warnings if warning.kind in SEVERE]
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page's styles and the notebook's stay apart.
        page = escape(render("compare", self.to_dict()))
        style = "width: 100%; height: 46rem; border: 0"
        return f'<iframe title="boostbench compare" style="{style}" srcdoc="{page}"></iframe>'


def compare(
    data: Source = "adult",
    target: str | None = None,
    *,
    libraries: str | Iterable[str] = DEFAULT_LIBRARIES,
    entrants: Mapping[str, str] | None = None,
    contest: str | Iterable[str] = "matched",
    metric: str | None = None,
    quick: bool = False,
    folds: int | None = None,
    repeats: int = 1,
    settings: Mapping[str, Any] | None = None,
    patience: int | None = None,
    budget: float | None = None,
    trials: int | None = None,
    baselines: bool = True,
    audit: bool = True,
    threads: int | None = None,
    seed: int = 0,
    timeout: float = Limits.seconds,
    scheduler: str | None = None,
    fresh: bool = False,
    out: str | Path | None = None,
    progress: bool = True,
    **table: Unpack[TableOptions],
) -> Comparison:
    """Cross-validate boosting libraries on a frame, a file or a bundled data set.

    The arguments are the flags of `boostbench compare`, such as `group`, `time`, `drop` and `test`;
    `settings` is its `--set`, and `entrants` its `--enter`.
    With `out`, the store, the page and CSV files are written there, and
    stored trials are reused unless `fresh`. Bad input raises ValueError. A trial that fails raises
    nothing: its result has the reason.
    """
    check_type("metric", metric, str | None, "a metric's name")
    check_type("settings", settings, Mapping | None, "a dict")
    check_type("out", out, str | PathLike | None, "a folder's path")
    for name, count in {"folds": folds, "patience": patience, "trials": trials}.items():
        check_type(name, count, Integral | None, "a whole number")
    check_type("repeats", repeats, Integral, "a whole number")
    check_type("budget", budget, Real | None, "a number of seconds")
    folder = None if out is None else Path(out).expanduser()
    run = RunOptions(
        out=folder,
        threads=threads,
        seed=seed,
        timeout=timeout,
        scheduler=scheduler,
        fresh=fresh,
        progress=progress,
    )
    libraries = choose_libraries(_names("libraries", libraries))
    check_type("entrants", entrants, Mapping | None, "a dict")
    for name, what in (entrants or {}).items():
        check_type(f"entrants[{name!r}]", what, str, "a library's name, or 'file.py:Class'")
    entered = choose_entrants(entrants or {})
    contests = choose_contests(_names("contest", contest))
    _check_flags(contests, set=settings or None, patience=patience, budget=budget, trials=trials)
    if "tuned" in contests and budget is None and trials is None:
        budget = QUICK_BUDGET if quick else BUDGET
    spec, threads = Spec.from_settings(settings or {}), run.n_threads
    if folds is not None and table.get("test") is not None:
        raise InputError("--test gives the test rows, so there are no --folds")

    dataset = load_dataset(data, target, **table)
    n_folds = folds if folds is not None else QUICK_FOLDS if quick else FOLDS
    splits = plan_splits(dataset, n_folds, seed, repeats)
    scheme = Scheme(dataset, splits, dataset.task.choose_metric(metric), repeats)
    warnings = check_dataset(dataset, splits)
    if progress:
        announce(warnings)
    if 1 < len(splits) < FOLDS:
        message = f"With {n_folds} folds the intervals are wide; {FOLDS} would show smaller gaps."
        warnings.append(DataWarning("run", None, message))

    tournament = Tournament(
        scheme=scheme,
        entrants={name: name for name in libraries} | entered,
        contests=contests,
        baselines=baselines,
        audit=audit,
        spec=spec,
        settings=settings or {},
        patience=patience,
        budget=budget,
        search_trials=trials,
        threads=threads,
        seed=seed,
    )
    with run.runner() as runner:
        results = tournament.run(runner)
    verdicts = {
        name: judge(
            [result for result in results if result.contest in (name, None)],
            scheme.metric,
            scheme.test_to_train,
            dataset.name,
        )
        for name in contests
    }
    arguments = {
        "target": dataset.target,
        **table,
        "libraries": ",".join(libraries),
        "entrants": dict(entrants) if entrants else None,
        "contest": ",".join(contests),
        "metric": metric,
        "folds": None if dataset.n_test else n_folds,
        "repeats": repeats if repeats > 1 else None,
        "settings": dict(settings) if settings else None,
        "patience": patience,
        "budget": budget,
        "trials": trials,
        "baselines": None if baselines else False,
        "audit": None if audit else False,
        "threads": threads,
        "seed": seed,
    }
    comparison = Comparison(
        metric=scheme.metric,
        higher_is_better=METRICS[scheme.metric].higher_is_better,
        winners={name: verdict.winner for name, verdict in verdicts.items()},
        verdicts=verdicts,
        results=[result for result in results if result.contest],
        baselines=[result for result in results if not result.contest],
        warnings=[*warnings, *tournament.warnings, *hardly_split(results, verdicts)],
        dataset=dataset.describe(),
        spec=asdict(spec) if "matched" in contests else None,
        patience=patience,
        folds=scheme.n_folds,
        repeats=repeats,
        splits=[split.name for split in splits],
        shown_split=splits[scheme.shown].name,
        **run.closing(replay_command("compare", data, arguments), runner),
    )
    if folder:
        export_comparison(folder, run.publish("compare", comparison.to_dict(), runner.table))
    return comparison


def _names(argument: str, names: str | Iterable[str]) -> list[str]:
    check_type(argument, names, Iterable, "a list of names")
    parts = names.split(",") if isinstance(names, str) else list(names)
    for part in parts:
        check_type(f"each of {argument}", part, str, "a name")
    return [part.strip() for part in parts if part.strip()]


def _check_flags(contests: Sequence[str], **flags: Any) -> None:
    """A flag that no chosen contest reads would be ignored in silence."""
    readers = {"set": ["matched"], "patience": ["matched", "defaults"]}
    for flag, value in flags.items():
        wanted = readers.get(flag, ["tuned"])
        if value is not None and not set(wanted) & set(contests):
            raise InputError(
                f"--{flag} is for the {' or '.join(wanted)} contest, which --contest leaves out"
            )
        if value is not None and flag != "set" and not 0 < value < float("inf"):
            raise InputError(f"--{flag} must be above 0, not {value:g}")
