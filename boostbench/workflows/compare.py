"""compare: every library on the same splits of one table, and a verdict on each contest."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from boostbench.analysis.calibration import miscalibrated
from boostbench.analysis.recommendation import Recommendation, recommend
from boostbench.analysis.results import Result
from boostbench.analysis.verdict import Verdict, judge_contests
from boostbench.analysis.wording import printable
from boostbench.data import DataWarning, Source, TableOptions, check_dataset
from boostbench.data.messages import SEVERE
from boostbench.data.own import are_own_folds
from boostbench.data.splits import FOLDS
from boostbench.errors import InputError, check_type, unknown
from boostbench.libraries import (
    CONSTANT,
    DEFAULT_LIBRARIES,
    Spec,
    choose_entrants,
    choose_libraries,
)
from boostbench.libraries.spec import FIXING_ROUNDS
from boostbench.report.files import check_export, export_comparison, result_rows, save_export
from boostbench.report.pages import framed
from boostbench.report.progress import announce
from boostbench.tasks import METRICS, Task
from boostbench.trials import Limits, strict_json
from boostbench.workflows.contests import (
    BASELINES,
    Tournament,
    choose_contests,
    hardly_split,
)
from boostbench.workflows.running import RunOptions, replay_command
from boostbench.workflows.scheme import plan_scheme

QUICK_FOLDS = 3
BUDGET, QUICK_BUDGET = 120, 15  # seconds of search a library
# On claims or at a far quantile, 200 rounds overfit until they are worse than a constant.
PATIENCE = 20


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """What `boostbench compare --json` prints, with each key as an attribute."""

    metric: str
    higher_is_better: bool
    recommendation: dict[str, str | None]  # its `sentence`, `entrant` and `contest`
    winners: dict[str, str | None]
    verdicts: dict[str, Verdict]
    results: list[Result]
    baselines: list[Result]
    warnings: list[DataWarning]
    dataset: dict[str, Any]
    spec: dict[str, Any] | None  # the model of the matched contest
    patience: int | None
    matched_patience: int | None  # the same, or the default under a --loss or in a ranking
    folds: int
    repeats: int
    splits: list[str]
    test_to_train: float  # test rows ÷ training rows, by which the folds' intervals are widened
    shown_split: str  # whose model gave the memory, size, curve and parameters
    threads: int
    seed: int
    trials_run: int
    trials_reused: int
    environment: dict[str, Any]
    command: str
    finished: str
    incumbent: str | None
    curve_metric: str  # the same as `metric`, unless that is a user's scorer
    own_folds: bool
    export: str | None  # the entrant whose model was exported
    handicaps: list[str] = field(default_factory=list)  # what the run took from a library

    def to_dict(self) -> dict[str, Any]:
        return json.loads(strict_json(asdict(self)))

    def to_frame(self, *, baselines: bool = False) -> pd.DataFrame:
        """One row for each library and contest."""
        results = self.results + self.baselines if baselines else self.results
        return pd.DataFrame(result_rows([vars(result) for result in results]))

    def __repr__(self) -> str:
        lines = [self.recommendation["sentence"] or ""]
        lines += [
            " ".join(filter(None, [f"{name}:", verdict.sentence, verdict.caveat]))
            for name, verdict in self.verdicts.items()
        ]
        lines += [str(warning) for warning in self.warnings if warning.kind == "positive"]
        lines += [f"warning: {warning}" for warning in self.warnings if warning.kind in SEVERE]
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        return framed("compare", self.to_dict() | {"has_files": False})


def compare(
    data: Source = "adult",
    target: str | None = None,
    *,
    libraries: str | Iterable[str] = DEFAULT_LIBRARIES,
    entrants: Mapping[str, Any] | None = None,
    incumbent: str | None = None,
    contest: str | Iterable[str] = "matched",
    metric: str | Callable[..., float] | None = None,
    quick: bool = False,
    folds: Any = None,
    fold_column: str | None = None,
    repeats: int = 1,
    settings: Mapping[str, Any] | None = None,
    patience: int | None = None,
    budget: float | None = None,
    trials: int | None = None,
    baselines: bool = True,
    audit: bool = True,
    threads: int | None = None,
    device: str = "cpu",
    seed: int = 0,
    timeout: float = Limits.seconds,
    scheduler: str | None = None,
    fresh: bool = False,
    out: str | Path | None = None,
    export: str | Path | None = None,
    progress: bool = True,
    **table: Unpack[TableOptions],
) -> Comparison:
    """Cross-validate boosting libraries, and models of your own, on a frame or a file.

    The arguments are the flags of `boostbench compare`, such as `group`, `time`, `drop` and `test`;
    `settings` is its `--set`. `entrants` maps a name to a scikit-learn estimator, or to what
    `--enter` takes. `metric` may be a scorer, and `folds` a splitter or a list of (train, test) row
    numbers. With `out`, the store, the page and CSV files are written there, and stored trials are
    reused unless `fresh`. Bad input raises ValueError. A trial that fails raises nothing: its
    result has the reason.
    """
    check_type("entrants", entrants, Mapping | None, "a dict")
    check_type("incumbent", incumbent, str | None, "an entrant's name")
    check_type("export", export, str | PathLike | None, "a folder's path")
    check_type("settings", settings, Mapping | None, "a dict")
    check_type("out", out, str | PathLike | None, "a folder's path")
    for name, count in {"patience": patience, "trials": trials}.items():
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
        device=device,
    )
    libraries = names_in("libraries", libraries)
    libraries = choose_libraries(libraries) if libraries or not entrants else []
    contests = choose_contests(names_in("contest", contest))
    own_settings = {name: value for name, value in (settings or {}).items() if "." in str(name)}
    matched = {name: value for name, value in (settings or {}).items() if name not in own_settings}
    check_flags(contests, set=matched or None, patience=patience, budget=budget, trials=trials)
    if "tuned" in contests and budget is None and trials is None:
        budget = QUICK_BUDGET if quick else BUDGET
    spec, threads = Spec.from_settings(matched), run.n_threads
    if incumbent is not None and incumbent not in [*libraries, *(entrants or {})]:
        raise unknown("incumbent", incumbent, [*libraries, *(entrants or {})])
    if export_folder := export and Path(export).expanduser():
        check_export(export_folder)

    if folds is None and fold_column is None and table.get("test") is None:
        folds = QUICK_FOLDS if quick else FOLDS
    scheme, original = plan_scheme(data, target, table, folds, fold_column, repeats, metric, seed)
    dataset, splits = scheme.dataset, scheme.splits
    warnings = check_dataset(dataset, splits)
    if progress:
        announce(warnings)
    if 1 < len(splits) < FOLDS:
        message = (
            f"With {len(splits)} splits the intervals are wide; "
            f"{FOLDS} folds could detect smaller differences."
        )
        warnings.append(DataWarning("run", None, message))

    entered = choose_entrants(libraries, entrants or {}, own_settings, device, dataset.task.name)
    usual = usual_patience(dataset.task, matched) if "matched" in contests else None
    matched_patience = patience or usual
    tournament = Tournament(
        scheme=scheme,
        entrants=entered,
        original=original() if any(each.is_estimator for each in entered) else None,
        contests=contests,
        baselines=BASELINES if baselines else [CONSTANT],  # the verdict needs the constant
        audit=audit,
        spec=spec,
        settings=matched,
        patience={"matched": matched_patience, "defaults": patience},
        budget=budget,
        search_trials=trials,
        threads=threads,
        seed=seed,
    )
    with run.runner() as runner:
        results = tournament.run(runner)
    scoring = scheme.metric, scheme.test_to_train
    verdicts = judge_contests(results, contests, *scoring, dataset.name, incumbent)
    advice = recommend(results, verdicts, *scoring, incumbent)
    exported = _export(tournament, advice, run, export_folder) if export_folder else None
    arguments = {
        "target": dataset.target,
        **table,
        "libraries": ",".join(libraries),
        "entrants": dict(entrants) if entrants else None,
        "incumbent": incumbent,
        "contest": ",".join(contests),
        "metric": metric,
        "folds": folds,
        "fold_column": fold_column,
        "repeats": repeats if repeats > 1 else None,
        "settings": dict(settings) if settings else None,
        "patience": patience,
        "budget": budget,
        "trials": trials,
        "baselines": None if baselines else False,
        "audit": None if audit else False,
        "threads": threads,
        "device": None if device == "cpu" else device,
        "seed": seed,
    }
    comparison = Comparison(
        metric=scheme.metric,
        higher_is_better=METRICS[scheme.metric].higher_is_better,
        recommendation={key: getattr(advice, key) for key in ("sentence", "entrant", "contest")},
        winners={name: verdict.winner for name, verdict in verdicts.items()},
        verdicts=verdicts,
        results=[result for result in results if result.contest],
        baselines=[result for result in results if not result.contest],
        warnings=[
            *warnings,
            *tournament.warnings,
            *hardly_split(results, verdicts),
            *miscalibrated(results, verdicts, advice, dataset.task.shape),
        ],
        dataset=dataset.describe(),
        spec=asdict(spec) if "matched" in contests else None,
        patience=patience,
        matched_patience=matched_patience,
        folds=scheme.n_folds,
        repeats=repeats,
        incumbent=incumbent,
        curve_metric=scheme.own_metric,
        own_folds=are_own_folds(folds, fold_column),
        export=exported,
        splits=[split.name for split in splits],
        test_to_train=scheme.test_to_train,
        shown_split=splits[scheme.shown].name,
        **run.closing(replay_command("compare", data, arguments), runner),
    )
    if folder:
        export_comparison(folder, run.publish("compare", comparison.to_dict(), runner.table))
    return comparison


def _export(
    tournament: Tournament, advice: Recommendation, run: RunOptions, folder: Path
) -> str | None:
    """The entrant whose model was written. Else the tournament's warnings say why there is none."""
    reason = "no model is recommended"
    if (name := advice.entrant) and advice.contest:
        # Without `out`, since a store is no place for a model.
        with replace(run, out=None, progress=False).runner() as runner:
            record = tournament.export(advice.contest, name, runner)
        if "export" in record.details:
            save_export(folder, record.details["export"])
            return name
        reason = f"{name}: {record.reason or record.details['not_collected']['export']}"
    tournament.warnings.append(DataWarning("run", None, f"Nothing was exported, since {reason}."))
    return None


def usual_patience(task: Task, matched: Mapping[str, Any]) -> int | None:
    """Of the matched contest, under these of its settings."""
    return PATIENCE if task.objective and not matched.keys() & FIXING_ROUNDS else None


def names_in(argument: str, names: str | Iterable[str]) -> list[str]:
    check_type(argument, names, Iterable, "a list of names")
    parts = names.split(",") if isinstance(names, str) else list(names)
    for part in parts:
        check_type(f"each of {argument}", part, str, "a name (an estimator goes in entrants)")
    return [part.strip() for part in parts if part.strip()]


def check_flags(contests: Sequence[str], **flags: Any) -> None:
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
