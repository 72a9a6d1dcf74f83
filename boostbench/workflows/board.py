"""board: `compare` on many tables, and one summary of the rows."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from statistics import median
from typing import Any, Self, Unpack

import pandas as pd

from boostbench.analysis.board import Row, board_contests, ranked, traits
from boostbench.analysis.results import Result, Scheme
from boostbench.analysis.wording import in_words, printable
from boostbench.data import TableOptions, check_dataset
from boostbench.data.dataset import Original
from boostbench.data.fetched import FetchError
from boostbench.data.messages import SEVERE
from boostbench.data.sources import BOARD
from boostbench.errors import InputError, check_type, listed
from boostbench.libraries import (
    CONSTANT,
    DEFAULT_LIBRARIES,
    Entrant,
    Spec,
    choose_entrants,
    choose_libraries,
)
from boostbench.report.board_files import FILE_NAMES, board_rows, export_board
from boostbench.report.files import check_outputs
from boostbench.report.pages import framed
from boostbench.report.progress import tell, tracked
from boostbench.tasks import METRICS, Task
from boostbench.trials import Limits, Record, ResultTable, Runner, strict_json
from boostbench.workflows.board_joining import EarlierBoard, mixed_versions
from boostbench.workflows.board_tables import BoardTable, choose_tables
from boostbench.workflows.compare import QUICK_FOLDS, check_flags, names_in, usual_patience
from boostbench.workflows.contests import Tournament, choose_contests
from boostbench.workflows.running import RunOptions, check_folders, replay_command
from boostbench.workflows.scheme import plan_scheme

FOLDS, TRIALS = 5, 20
QUICK_ROWS, QUICK_TRIALS = 2000, 5
_OF_A_RESULT = (
    "contest", "entrant", "library", "status", "reason", "version", "score", "interval",
    "fold_scores", "block_scores", "metrics", "packages",
)  # fmt: skip
_OF_A_MACHINE = ("cpu", "cores", "memory_gib", "system")


@dataclass(frozen=True, kw_only=True, repr=False)
class Board:
    """What `boostbench board --json` prints, with each key as an attribute."""

    tables: list[str]
    contests: list[str]
    sentences: dict[str, str]
    ranks: list[dict[str, Any]]
    friedman_p: dict[str, float | None]
    critical_difference: dict[str, float | None]
    results: list[Row]
    datasets: dict[str, dict[str, Any]]
    left_out: dict[str, str]  # a table → why it could not be run
    rules: dict[str, Any]
    kept: list[str]  # the entrants whose scores are an earlier board's
    machines: dict[str, dict[str, Any]]  # those that the rows' `machine` names
    warnings: list[str]
    passed: bool  # no trial of this run failed
    has_files: bool
    threads: int
    seed: int
    trials_run: int
    trials_reused: int
    environment: dict[str, Any]
    command: str
    finished: str

    def to_dict(self) -> dict[str, Any]:
        return json.loads(strict_json(asdict(self)))

    def to_frame(self) -> pd.DataFrame:
        """One row for each table, contest and entrant."""
        return pd.DataFrame(board_rows(self.to_dict()))

    def __repr__(self) -> str:
        return "\n".join(map(printable, self.sentences.values()))

    def _repr_html_(self) -> str:
        return framed("board", self.to_dict() | {"has_files": False})


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What every entrant on one board is held to. None was not given."""

    folds: int | None = None
    max_rows: int | None = None
    seed: int | None = None
    settings: dict[str, Any] | None = None  # of the matched model
    trials: int | None = None
    budget: float | None = None
    tuned_tables: int | None = None

    def __post_init__(self) -> None:
        check_type("budget", self.budget, Real | None, "a number of seconds")
        for name in ("folds", "max_rows", "seed", "trials", "tuned_tables"):
            check_type(name, getattr(self, name), Integral | None, "a whole number")
        if self.max_rows is not None and self.max_rows < 1:
            raise InputError(f"--max-rows must be above 0, not {self.max_rows}")

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def filled(self, contests: Sequence[str], *, quick: bool) -> Self:
        usual: dict[str, Any] = {"folds": FOLDS, "seed": 0}
        if quick:
            usual |= {"folds": QUICK_FOLDS, "max_rows": QUICK_ROWS}
        if "tuned" in contests and self.budget is None:
            usual["trials"] = QUICK_TRIALS if quick else TRIALS
        return replace(self, **usual | self.given)


@dataclass(frozen=True)
class _Table:
    """A table that is ready for its contests."""

    scheme: Scheme
    original: Callable[[], Original]
    about: dict[str, Any]  # its entry in the summary's `datasets`
    contests: list[str] = field(default_factory=list)


def board(
    data: Any = None,
    target: str | None = None,
    *,
    libraries: str | Iterable[str] | None = None,
    entrants: Mapping[str, Any] | None = None,
    add_to: str | Path | None = None,
    contest: str | Iterable[str] | None = None,
    metric: str | Callable[..., float] | None = None,
    quick: bool = False,
    folds: int | None = None,
    max_rows: int | None = None,
    settings: Mapping[str, Any] | None = None,
    trials: int | None = None,
    budget: float | None = None,
    tuned_tables: int | None = None,
    threads: int = 1,
    seed: int | None = None,
    timeout: float = Limits.seconds,
    scheduler: str | None = None,
    fresh: bool = False,
    out: str | Path | None = None,
    progress: bool = True,
    **table: Unpack[TableOptions],
) -> Board:
    """Rank boosting libraries, and models of your own, over many data sets.

    `data` is a list of files or frames, or maps each data set's name to `(frame, target)` or to
    `(frame, target, options)`, where the options are those of `compare`. Without it, the data sets
    are the built-in board's. The other arguments are the flags of `boostbench board`; `entrants`
    and `settings` are as in `compare`. Bad input raises ValueError. A fit that fails raises
    nothing: it ranks last, and its result has the reason.
    """
    for name, value in {"entrants": entrants, "settings": settings}.items():
        check_type(name, value, Mapping | None, "a dict")
    for name, path in {"out": out, "add_to": add_to}.items():
        check_type(name, path, str | PathLike | None, "a folder's path")
    own_settings = {name: value for name, value in (settings or {}).items() if "." in str(name)}
    matched = {name: value for name, value in (settings or {}).items() if name not in own_settings}
    asked = Rules(
        folds=folds,
        max_rows=max_rows,
        seed=seed,
        settings=matched or None,
        trials=trials,
        budget=budget,
        tuned_tables=tuned_tables,
    )
    if data is None and (shared := [*["target"] * (target is not None), *table]):
        raise InputError(f"--{shared[0]} is for data sets that you name, not the built-in ones")
    folder = None if out is None else Path(out).expanduser()
    check_folders([folder] if folder else [])
    check_outputs(folder, FILE_NAMES, data if isinstance(data, list | tuple) else [data])

    is_plain = all(each is None for each in (data, libraries, metric, *vars(asked).values()))
    is_plain = is_plain and not (quick or fresh)
    if add_to is None and entrants and is_plain and (found := EarlierBoard.found_in(folder)):
        add_to = None if found.own_tables else out
    earlier, rules = EarlierBoard(), asked
    if add_to is None:
        libraries = DEFAULT_LIBRARIES if libraries is None else libraries
        usual_contests = "matched" if quick else "defaults,matched"
    else:
        earlier = EarlierBoard.found_in(place := Path(add_to).expanduser())
        if not earlier:
            raise InputError(f"--add-to needs the folder of a finished board, not {str(place)!r}")
        if not (entrants or libraries):
            raise InputError("--add-to needs someone to add: give --enter or --libraries")
        rules = asked.filled([], quick=True) if quick else asked
        rules = replace(rules, **earlier.binding_rules(rules.given))
        usual_contests = ",".join(earlier.contests)
    contests = choose_contests(names_in("contest", usual_contests if contest is None else contest))
    tuning = {"budget": budget, "trials": trials, "tuned-tables": tuned_tables}
    check_flags(contests, set=asked.settings, **tuning)
    rules = rules.filled(contests, quick=quick)
    spec = Spec.from_settings(rules.settings or {})
    run = RunOptions(
        out=folder,
        threads=threads,
        seed=rules.seed or 0,
        timeout=timeout,
        scheduler=scheduler,
        fresh=fresh,
        progress=progress,
    )
    named = names_in("libraries", libraries or [])
    named = choose_libraries(named) if named or not entrants else []

    @cache
    def entered(task: str) -> list[Entrant]:
        return choose_entrants(named, entrants or {}, own_settings, task=task)

    entered("binary")  # so that a mistake in a name is told before any table is read
    tables = data
    if data is None:
        tables = earlier.tables_to_run() if earlier else BOARD
    wanted = choose_tables(tables)
    if earlier:
        earlier.check_addition(wanted, contests, [*named, *(entrants or {})])
    reading = tracked(wanted.items(), "data sets read") if progress else wanted.items()
    ready, left_out = _read(reading, target, {"metric": metric, **table}, rules, earlier)
    if not (ready := _with_contests(ready, contests, rules, earlier)):
        raise InputError("that board's tuned contest has none of these data sets")
    if progress and earlier:
        tell(f"Adding {in_words([*named, *(entrants or {})])} to the board in {add_to}.")

    tournaments, misfits = {}, list[Row]()
    for name, each in ready.items():
        everyone, task = entered(each.scheme.dataset.task.name), each.scheme.dataset.task
        reasons = {entrant.name: _misfit(entrant, task) for entrant in everyone}
        taking_part = [entrant for entrant in everyone if not reasons[entrant.name]]
        misfits += [
            _row(name, Result(entrant=who, library=who, contest=at, status="skipped", reason=why))
            for who, why in reasons.items()
            for at in each.contests
            if why
        ]
        tournaments[name] = Tournament(
            scheme=each.scheme,
            entrants=taking_part,
            original=each.original() if any(e.is_estimator for e in taking_part) else None,
            contests=each.contests,
            baselines=[] if name in earlier.tables else [CONSTANT],
            audit=False,
            spec=spec,
            settings={},
            patience={"matched": usual_patience(task, rules.settings or {})},
            budget=rules.budget,
            search_trials=rules.trials,
            threads=run.n_threads,
            seed=run.seed,
            scores_only=True,
        )
    with run.runner(side_by_side=True) as runner:
        rows = [*_played(tournaments, runner), *misfits]

    arguments = {
        "target": target,
        **table,
        "libraries": ",".join(named) if named or not earlier else None,
        "entrants": dict(entrants) if entrants else None,
        "add_to": add_to,
        "contest": ",".join(contests),
        "metric": metric,
        **(asked if earlier else rules).given,
        "settings": dict(settings) if settings else None,
        "threads": threads if threads != 1 else None,
    }
    commands = earlier.commands_with(replay_command("board", data, arguments))
    warnings = [f"{name} was set to {value}." for name, value in own_settings.items()]
    warnings += _warnings(tournaments)
    summed_up = _summed_up(rows, ready, contests, earlier, runner.table)
    warnings += mixed_versions(summed_up["results"])
    summary = Board(
        **summed_up,
        left_out={t: why for t, why in earlier.left_out.items() if t not in ready} | left_out,
        rules=asdict(rules),
        warnings=list(dict.fromkeys([*earlier.warnings, *warnings])),
        passed=all(row["status"] in ("ok", "skipped") for row in rows),
        has_files=bool(folder),
        **run.closing(commands, runner),
    )
    if folder:
        export_board(folder, run.publish("board", summary.to_dict(), runner.table))
    return summary


def _read(
    wanted: Iterable[tuple[str, BoardTable]],
    target: str | None,
    shared: Mapping[str, Any],
    rules: Rules,
    earlier: EarlierBoard,
) -> tuple[dict[str, _Table], dict[str, str]]:
    """The tables that are ready, and why the others are not. Faults of the user's are raised."""
    ready, left_out, faults = {}, dict[str, str](), dict[str, str]()
    unfetched: dict[Any, str] = {}
    for name, each in wanted:
        try:
            if isinstance(each.source, str) and each.source in unfetched:
                raise FetchError(unfetched[each.source])
            ready[name] = _prepared(name, each, target, shared, rules)
        except FetchError as error:
            left_out[name] = str(error)
            unfetched |= dict.fromkeys(error.tables, str(error))
        except InputError as error:
            faults[name] = str(error)
    if faults:
        more = f" (and faults in {listed(list(faults)[1:])})" * (len(faults) > 1)
        raise InputError("{}: {}".format(*next(iter(faults.items()))) + more)
    firsts: dict[str, str] = {}
    for name, table in ready.items():
        if (first := firsts.setdefault(table.about["identity"], name)) != name:
            raise InputError(f"{first!r} and {name!r} are the same data, which would count twice")
    for name, table in list(ready.items()):
        if earlier.has_changed(name, table.about["identity"]):
            left_out[name] = "its rows, folds or metric here are not those of the earlier board"
            del ready[name]
    if not ready:
        name, reason = next(iter(left_out.items()))
        raise InputError(f"no data set is left to run. {name}: {reason}")
    return ready, left_out


def _prepared(
    name: str, given: BoardTable, target: str | None, shared: Mapping[str, Any], rules: Rules
) -> _Table:
    options: Any = {**shared, **given.options}
    metric, fold_column = options.pop("metric"), options.pop("fold_column", None)
    has_test_rows = fold_column is not None or options.get("test") is not None
    folds = options.pop("folds", None if has_test_rows else rules.folds)
    target, seed = target if given.target is None else given.target, rules.seed or 0
    scheme, original = plan_scheme(
        given.source, target, options, folds, fold_column, 1, metric, seed, rules.max_rows
    )
    scheme = replace(scheme, dataset=(dataset := replace(scheme.dataset, name=name)))
    warnings = check_dataset(dataset, scheme.splits)
    # All that a score rests on, but the entrant. No machine and no version plays a part.
    parts = [dataset.fingerprint, scheme.metric, *(split.fingerprint for split in scheme.splits)]
    if METRICS[scheme.metric].is_of_one_class and dataset.positive == 0:
        parts.append("of the first class")
    about = dataset.describe() | traits(dataset)
    about |= {
        "identity": hashlib.sha256(repr(parts).encode()).hexdigest()[:16],
        "table_rows": dataset.n_table_rows,
        "metric": scheme.metric,
        "splits": len(scheme.splits),
        "test_to_train": scheme.test_to_train,
        "warnings": [str(each) for each in warnings if each.kind in (*SEVERE, "positive")],
    }
    return _Table(scheme, original, about)


def _with_contests(
    ready: Mapping[str, _Table], contests: Sequence[str], rules: Rules, earlier: EarlierBoard
) -> dict[str, _Table]:
    """The smallest first, so that a fault shows early. Those with no contest are left out."""
    by_size = sorted(ready, key=lambda name: ready[name].scheme.dataset.X.size)
    tuned = earlier.tuned_tables or set(by_size[: rules.tuned_tables])
    own = {name: [c for c in contests if c != "tuned" or name in tuned] for name in by_size}
    return {name: replace(ready[name], contests=own[name]) for name in by_size if own[name]}


def _misfit(entrant: Entrant, task: Task) -> str | None:
    """Why a user's estimator is not for this task. It has not failed, so it does not rank last."""
    from sklearn.utils import get_tags

    kind = None
    if entrant.is_estimator and not entrant.failure:
        with suppress(Exception):  # anything with a fit may enter, and most has no tags
            kind = get_tags(entrant.native["estimator"].load()).estimator_type
    is_misfit = task.is_classification if kind == "regressor" else task.name == "regression"
    if kind in ("classifier", "regressor") and is_misfit:
        return f"it is a {kind}; enter a function that takes `task` to have it on every data set"
    return None


def _played(tournaments: Mapping[str, Tournament], runner: Runner) -> Iterator[Row]:
    """All tables' trials go in one batch, so that no core waits for a table's last fit."""
    known, searches = zip(*(each.expected() for each in tournaments.values()), strict=True)
    runner.expect([t for own in known for t in own], [s for own in searches for s in own])
    trials = [trial for each in tournaments.values() for trial in each.plan(runner)]
    by_table = runner.run(trials).by("table")
    for name, tournament in tournaments.items():
        own = (records := by_table.get(name, ResultTable())).by("case", "entrant")
        for result in tournament.results(records, runner):
            yield _row(name, result, own.get((result.contest or "", result.entrant), []))


def _warnings(tournaments: Mapping[str, Tournament]) -> list[str]:
    """Each once, with its tables."""
    tables: dict[str, list[str]] = {}
    for name, tournament in tournaments.items():
        for warning in tournament.warnings:
            tables.setdefault(str(warning), []).append(name)
    return [f"On {listed(names)}: {warning}" for warning, names in tables.items()]


def _row(table: str, result: Result, records: Sequence[Record] = ()) -> Row:
    """It has a time only if one kind of machine timed all its folds."""
    machines = {_machine(record)[0] for record in records}
    seconds = [record.fit_cpu_seconds for record in records if record.fit_cpu_seconds]
    is_timed = result.status == "ok" and len(machines) == 1 and len(seconds) == len(records)
    return {
        "table": table,
        **{name: getattr(result, name) for name in _OF_A_RESULT},
        "fit_cpu_seconds": median(seconds) if is_timed else None,
        "machine": machines.pop() if is_timed else None,
    }


def _machine(record: Record) -> tuple[str, dict[str, Any]]:
    """A name for where it ran, and a description. A cluster's like workers count as one."""
    about = {name: record.environment[name] for name in _OF_A_MACHINE}
    about["threads"] = record.trial["threads"]
    host = "cluster" if "shared" in record.environment else record.environment["host"]
    return hashlib.sha256(strict_json([host, about]).encode()).hexdigest()[:6], about


def _summed_up(
    rows: Sequence[Row],
    ready: Mapping[str, _Table],
    contests: Sequence[str],
    earlier: EarlierBoard,
    records: ResultTable,
) -> dict[str, Any]:
    """This run's rows join the earlier board's."""
    constants = {row["table"]: row for row in rows if not row["contest"]}
    datasets = earlier.datasets | {
        name: ready[name].about | {"constant": row} for name, row in constants.items()
    }
    new = [row for row in rows if row["contest"]]
    kept = earlier.rows_kept(new)
    tables, everyone = sorted(datasets, key=str.casefold), [*kept, *new]
    machines = earlier.machines | dict(map(_machine, records))
    summary = {
        "tables": tables,
        "contests": list(dict.fromkeys([*earlier.contests, *contests])),
        "datasets": {name: datasets[name] for name in tables},
        "results": sorted(everyone, key=lambda row: tables.index(row["table"])),
        "kept": list(dict.fromkeys(row["entrant"] for row in kept)),
        "machines": {
            row["machine"]: machines[row["machine"]] for row in everyone if row["machine"]
        },
    }
    return summary | ranked(board_contests(summary))
