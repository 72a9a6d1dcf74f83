"""compare: every library on the same folds of one table, and a verdict on each contest."""

import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from boostbench import data as tables
from boostbench.analysis.results import Result, held_out_ratio, summarise
from boostbench.analysis.verdict import Verdict, judge
from boostbench.errors import InputError, unknown
from boostbench.libraries import DEFAULT_LIBRARIES, Spec, choose_libraries
from boostbench.report.pages import render
from boostbench.trials import Limits, Record, Trial, strict_json
from boostbench.trials.machine import describe_machine
from boostbench.trials.metrics import METRICS, TASK_METRICS
from boostbench.workflows.running import check_seed, choose_threads, open_runner, publish

CONTESTS = ("matched", "defaults")
BASELINES = ("constant",)
FOLDS, QUICK_FOLDS = 10, 3

_FRAME_COLUMNS = (
    "contest", "library", "status", "score", "fit_seconds", "predict_microseconds",
    "fit_memory_mib", "model_bytes", "n_trees", "n_leaves",
)  # fmt: skip

Entry = tuple[str | None, str]  # a contest, or None for a baseline, and a library


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """What `boostbench compare --json` prints, with each key as an attribute."""

    metric: str
    higher_is_better: bool
    winners: dict[str, str | None]
    verdicts: dict[str, Verdict]
    results: list[Result]
    baselines: list[Result]
    dataset: dict[str, Any]
    spec: dict[str, Any] | None  # the model of the matched contest
    folds: int
    threads: int
    seed: int
    trials_run: int
    trials_reused: int
    warnings: list[str]
    environment: dict[str, Any]
    command: str
    finished: str

    def to_dict(self) -> dict[str, Any]:
        return json.loads(strict_json(asdict(self)))

    def to_frame(self) -> pd.DataFrame:
        """One row for each library and contest."""
        return pd.DataFrame(
            {name: getattr(result, name) for name in _FRAME_COLUMNS}
            | dict(zip(("score_low", "score_high"), result.interval or (), strict=False))
            | result.metrics
            for result in self.results
        )

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {verdict.sentence}" for name, verdict in self.verdicts.items())

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page's styles and the notebook's stay apart.
        page = escape(render("compare", self.to_dict()))
        style = "width: 100%; height: 46rem; border: 0"
        return f'<iframe title="boostbench compare" style="{style}" srcdoc="{page}"></iframe>'


def compare(
    data: str | Path | pd.DataFrame = "adult",
    target: str | None = None,
    *,
    libraries: str | Iterable[str] = DEFAULT_LIBRARIES,
    contest: str | Iterable[str] = "matched",
    quick: bool = False,
    folds: int | None = None,
    task: str | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    seed: int = 0,
    timeout: float = Limits.seconds,
    fresh: bool = False,
    out: str | Path | None = None,
    progress: bool = True,
) -> Comparison:
    """Cross-validate boosting libraries on a frame, a file or a bundled data set.

    The arguments are the flags of `boostbench compare`; `settings` is its `--set`. With `out`, the
    store and the page are written there, and stored trials are reused unless `fresh`. Bad input
    raises ValueError. A trial that fails raises nothing: its result has the reason.
    """
    libraries, contests = choose_libraries(_names(libraries)), _choose_contests(_names(contest))
    if settings and "matched" not in contests:
        raise InputError("--set changes the matched contest, which --contest leaves out")
    spec = Spec.from_settings(settings or {})
    threads = choose_threads(threads)
    check_seed(seed)
    dataset = tables.load_dataset(data, target, task=task)
    n_folds = folds if folds is not None else QUICK_FOLDS if quick else FOLDS
    splits = tables.folds(dataset, n_folds, seed)
    folder = None if out is None else Path(out).expanduser()

    entries: list[Entry] = [(name, library) for name in contests for library in libraries]
    entries += [(None, library) for library in BASELINES]
    plan = _plan(dataset, splits, entries, spec, threads, seed)
    with open_runner(folder, timeout=timeout, progress=progress) as runner:
        records: dict[Entry, list[Record]] = {entry: [] for entry in entries}
        finished = runner.run([trial for _, trial in plan], reuse=not fresh)
        for (entry, _), record in zip(plan, finished, strict=True):
            records[entry].append(record)

    metric = TASK_METRICS[dataset.task][0]
    results = [summarise(records[entry], splits, entry[0], metric) for entry in entries]
    verdicts = {
        name: judge(
            [result for result in results if result.contest in (name, None)],
            metric,
            held_out_ratio(splits),
            dataset.name,
        )
        for name in contests
    }
    arguments = {
        "target": dataset.target,
        "task": task,
        "libraries": ",".join(libraries),
        "contest": ",".join(contests),
        "folds": n_folds,
        "threads": threads,
        "seed": seed,
    }
    comparison = Comparison(
        metric=metric,
        higher_is_better=METRICS[metric].higher_is_better,
        winners={name: verdict.winner for name, verdict in verdicts.items()},
        verdicts=verdicts,
        results=[result for result in results if result.contest],
        baselines=[result for result in results if not result.contest],
        dataset=dataset.describe(),
        spec=asdict(spec) if "matched" in contests else None,
        folds=n_folds,
        threads=threads,
        seed=seed,
        trials_run=runner.trials_run,
        trials_reused=runner.trials_reused,
        warnings=[*map(str, dataset.findings), *_warnings(n_folds, threads)],
        environment=describe_machine(),
        command=_replay_command(data, arguments, settings or {}),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    if folder:
        publish(folder, "compare", comparison.to_dict())
    return comparison


def _plan(
    dataset: tables.Dataset,
    splits: Sequence[tables.Split],
    entries: Sequence[Entry],
    spec: Spec,
    threads: int,
    seed: int,
) -> list[tuple[Entry, Trial]]:
    """Fold by fold, not library by library, so that a busy spell slows all libraries alike."""
    return [
        (
            (contest, library),
            Trial(
                dataset,
                split,
                library,
                spec if contest == "matched" else None,
                threads=threads,
                seed=seed,
                timed=contest is not None,
                metered=contest is not None and split is splits[0],
            ),
        )
        for split in splits
        for contest, library in entries
    ]


def _names(names: str | Iterable[str]) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else names
    return [part.strip() for part in parts if part.strip()]


def _choose_contests(names: Sequence[str]) -> list[str]:
    chosen = list(dict.fromkeys(name.lower() for name in names)) or [""]
    for name in chosen:
        if name not in CONTESTS:
            raise unknown("contest", name, CONTESTS)
    return chosen


def _warnings(n_folds: int, threads: int) -> Iterable[str]:
    if n_folds < FOLDS:
        yield f"With {n_folds} folds the intervals are wide; {FOLDS} would show smaller gaps."
    if threads > (cores := describe_machine()["cores"]):
        yield f"{threads} threads shared {cores} cores, so the times mislead."


def _replay_command(data: object, arguments: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    given = {name: value for name, value in arguments.items() if value is not None}
    if isinstance(data, pd.DataFrame):
        given |= {"settings": dict(settings)} if settings else {}
        return f"boostbench.compare(frame, {', '.join(f'{k}={v!r}' for k, v in given.items())})"
    flags = [word for name, value in given.items() for word in (f"--{name}", str(value))]
    flags += [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    return shlex.join(["boostbench", "compare", str(data), *flags])
