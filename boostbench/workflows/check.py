"""check: whether the head is slower, larger, worse or different than the base, and since when."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any, Unpack

from packaging.version import Version

from boostbench.analysis.gate import Gate, Measure, Status, overall
from boostbench.analysis.results import Scheme
from boostbench.analysis.wording import in_words, printable
from boostbench.data import (
    DataWarning,
    Source,
    TableOptions,
    check_dataset,
    generate,
    holdout,
    load_dataset,
)
from boostbench.data.splits import FOLDS
from boostbench.errors import InputError, check_type, unknown
from boostbench.libraries import LIBRARIES, Entrant, Spec, choose_entrants, library_version
from boostbench.libraries.entrants import released, releases_between
from boostbench.report import check_files, check_wording
from boostbench.report.files import JUNIT_NAME, MARKDOWN_NAME, check_outputs, write_whole
from boostbench.report.pages import framed
from boostbench.report.progress import announce
from boostbench.tasks import METRICS
from boostbench.trials import Limits, Record, Runner, strict_json
from boostbench.workflows.bisection import Bisection, Step, bisect_releases
from boostbench.workflows.running import RunOptions, replay_command
from boostbench.workflows.scheme import plan_scheme
from boostbench.workflows.turns import MODEL, Case, Turns, measures_of, settle

_BUILT_IN_ROUNDS = 50
_ADULT_TRAINING_ROWS = 32_561


@dataclass(frozen=True, kw_only=True, repr=False)
class Check:
    """What `boostbench check --json` prints, with each key as an attribute."""

    status: Status
    passed: bool  # False is the command's exit status 1
    sentence: str
    measures: list[Measure]
    same_model: bool | None  # None if that cannot be told
    model_change: dict[str, Any] | None  # of the first two models that differ
    first_changed: str | None
    bisection: Bisection | None
    base: str
    head: str
    versions: dict[str, str]  # of the base and the head, as their workers imported them
    devices: dict[str, str]  # of the two, as their fitted models report them
    cases: list[dict[str, Any]]
    warnings: list[DataWarning]
    confidence: float  # of each interval
    needs_same_model: bool
    strict: bool
    seconds: float
    threads: int
    seed: int
    trials_run: int
    trials_reused: int
    environment: dict[str, Any]
    command: str
    finished: str

    def to_dict(self) -> dict[str, Any]:
        return json.loads(strict_json(asdict(self)))

    def __repr__(self) -> str:
        return "\n".join(
            map(printable, [self.sentence, *check_wording.explanations(self.to_dict())])
        )

    def _repr_html_(self) -> str:
        return framed("check", self.to_dict())


def check(
    data: Source | None = None,
    target: str | None = None,
    *,
    base: Any,
    head: Any,
    max_slower: str | float = "10%",
    max_memory: str | float = "10%",
    max_worse: str | float = "0.5%",
    same_model: bool = False,
    bisect: bool = False,
    strict: bool = False,
    budget: float | None = None,
    metric: str | Callable[..., float] | None = None,
    folds: Any = None,
    fold_column: str | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int = 1,
    device: str = "cpu",
    seed: int = 0,
    timeout: float = Limits.seconds,
    out: str | Path | None = None,
    progress: bool = True,
    **table: Unpack[TableOptions],
) -> Check:
    """Fit the base and the head in turn, on a frame, a file or, without one, the built-in cases.

    The arguments are the flags of `boostbench check`; `settings` is its `--set`. `base` and `head`
    may also be scikit-learn estimators, and a limit may be a fraction, such as 0.1. With `out`, the
    store, the page, junit.xml and summary.md are written there. Nothing stored is ever reused. Bad
    input raises ValueError, and so do a base that cannot be fitted and a head that cannot be run
    here, as for want of a GPU. A regression raises nothing.
    """
    check_type("out", out, str | PathLike | None, "a folder's path")
    folder = None if out is None else Path(out).expanduser()
    remove_verdicts(folder, data)
    check_type("settings", settings, Mapping | None, "a dict")
    check_type("budget", budget, Real | None, "a number of seconds")
    if budget is not None and not budget > 0:
        raise InputError(f"--budget must be above 0, not {budget:g}")
    limits = {"max_slower": max_slower, "max_memory": max_memory, "max_worse": max_worse}
    shares = {name: _share(name, limit) for name, limit in limits.items()}
    run = RunOptions(
        out=folder,
        threads=threads,
        seed=seed,
        timeout=timeout,
        fresh=True,
        progress=progress,
        device=device,
    )
    own = {name: value for name, value in (settings or {}).items() if "." in str(name)}
    matched = {name: value for name, value in (settings or {}).items() if name not in own}
    scoring = {"target": target, **table, "metric": metric, "folds": folds}
    scoring |= {"fold_column": fold_column}

    warnings: list[DataWarning] = []
    original = None
    if data is None:
        cases = _built_in_cases(matched, scoring)
    else:
        if folds is None and fold_column is None and table.get("test") is None:
            folds = FOLDS
        scheme, original = plan_scheme(data, target, table, folds, fold_column, 1, metric, seed)
        cases = [Case(scheme.dataset.name, scheme, Spec.from_settings(matched))]
        warnings += check_dataset(scheme.dataset, scheme.splits)
    if progress:
        announce(warnings)
    sides = _sides({"base": base, "head": head}, own, device)
    warnings += _shared_code(*sides)
    if any(side.is_estimator for side in sides):
        if original is None:
            raise InputError("an estimator of yours needs a data set of yours; give DATA")
        cases = [replace(case, original=original()) for case in cases]
    if matched and all(side.is_estimator for side in sides):
        name = next(iter(matched))
        raise InputError(f"an estimator takes no matched setting; write base.{name} or head.{name}")
    ends = _releases(*sides) if bisect else None
    cases = [replace(case, trial={"threads": run.n_threads, "seed": seed}) for case in cases]
    measures = measures_of(*sides)
    gate, started = Gate(**shares, n_measures=len(measures) * len(cases)), perf_counter()

    with run.runner() as runner, replace(run, out=None, progress=False).runner() as in_memory:
        judge = _Judge(runner, in_memory, gate, budget, sides[0])
        found = judge(sides[1], [(case, {*measures, *[MODEL] * same_model}) for case in cases])
        if not found.compared:
            raise InputError(f"the base could not be fitted: {found.problems[0]}")
        if reason := found.why_head_is_skipped:
            raise InputError(f"the head cannot be run as asked: {reason}")
        bisection = judge.bisect(found, *ends) if ends and found.status == "regressed" else None

    arguments = {"base": base, "head": head, **scoring}
    arguments |= {name: _percent(share) for name, share in shares.items()}
    flags = {"same_model": same_model, "bisect": bisect, "strict": strict}
    arguments |= {name: True for name, is_given in flags.items() if is_given}
    arguments |= {"settings": dict(settings) if settings else None, "budget": budget}
    arguments |= {
        "threads": run.n_threads,
        "device": None if device == "cpu" else device,
        "seed": seed,
    }
    result = Check(
        status=found.status,
        passed=found.status == "pass" or (found.status == "inconclusive" and not strict),
        sentence="",
        measures=found.measures,
        same_model=found.same_model,
        model_change=found.model_change,
        first_changed=bisection.first_changed.release if bisection else None,
        bisection=bisection,
        base=_label(base),
        head=_label(head),
        versions=_versions(sides, found),
        devices={side.name: _device(side.name, runner.table) for side in sides},
        cases=list(map(_described, found.cases)),
        warnings=[*warnings, *_remarks(found, bisect)],
        confidence=gate.confidence,
        needs_same_model=same_model,
        strict=strict,
        seconds=perf_counter() - started,
        **run.closing(replay_command("check", data, arguments), runner),
    )
    result = replace(result, sentence=check_wording.sentence(result.to_dict()))
    if folder:
        summary = run.publish("check", result.to_dict(), runner.table)
        write_whole(folder / JUNIT_NAME, check_files.junit(summary))
        write_whole(folder / MARKDOWN_NAME, check_files.markdown(summary))
    return result


def remove_verdicts(folder: Path | None, data: Source | None) -> None:
    """Those of an earlier check, which CI would publish as this one's if this one stops early."""
    check_outputs(folder, [JUNIT_NAME, MARKDOWN_NAME], [data])
    for path in (folder / JUNIT_NAME, folder / MARKDOWN_NAME) if folder else ():
        try:
            if path.exists():
                path.unlink()
        except OSError as error:
            raise InputError(f"cannot remove {path}: {error.strerror}") from error


@dataclass(frozen=True)
class _Findings:
    """What one head showed against the base, in what was watched."""

    head: Entrant
    cases: Sequence[Turns]
    model_change: dict[str, Any] | None

    @property
    def compared(self) -> list[Turns]:
        """The cases that the base can fit."""
        return [t for t in self.cases if not t.unfinished or t.unfinished.entrant == "head"]

    @property
    def problems(self) -> list[str | None]:
        return [turns.unfinished.reason for turns in self.cases if turns.unfinished]

    @property
    def measures(self) -> list[Measure]:
        return [m for t in self.compared for name, m in t.measures.items() if name in t.watched]

    @property
    def same_model(self) -> bool | None:
        if change := self.model_change:
            is_same = change["identical"] and not change["rows_changed"]
            return bool(is_same) if change["is_repeatable"] else None
        return None if any(t.unfinished or t.has_splits_left for t in self.compared) else True

    @property
    def why_head_is_skipped(self) -> str | None:
        """What it was asked for is missing, which says nothing of its quality."""
        stopped = (turns.unfinished for turns in self.compared if turns.unfinished)
        return next((each.reason for each in stopped if each.status == "skipped"), None)

    @property
    def head_fails(self) -> bool:
        return any(turns.unfinished for turns in self.compared)

    @property
    def status(self) -> Status:
        """A head that fails where the base does not has regressed."""
        statuses = [measure.status for measure in self.measures]
        if any(MODEL in turns.watched for turns in self.cases):
            by_model: dict[bool | None, Status] = {True: "pass", False: "regressed"}
            statuses.append(by_model.get(self.same_model, "inconclusive"))
        if any(turns.unfinished and turns.unfinished.is_failure for turns in self.cases):
            statuses.append("inconclusive")
        return "regressed" if self.head_fails else overall(statuses)

    def regressed(self, turns: Turns) -> set[str]:
        """What a bisection is to watch in one case. One that failed needs only a fit."""
        names = {name for name, each in turns.measures.items() if each.status == "regressed"}
        has_changed = turns.differs_at is not None and self.same_model is False
        if (has_changed and MODEL in turns.watched) or (
            turns.unfinished and turns in self.compared
        ):
            names.add(MODEL)
        return names


@dataclass(frozen=True)
class _Judge:
    """Sets one head after another against the base."""

    runner: Runner
    in_memory: Runner  # for imported models, which no store is to keep
    gate: Gate
    budget: float | None
    base: Entrant

    def __call__(self, head: Entrant, watched: Sequence[tuple[Case, Collection[str]]]) -> _Findings:
        cases = [Turns(case, self.base, head, self.gate, names) for case, names in watched]
        settle(self.runner, cases, self.budget, head)
        changed = next((turns for turns in cases if turns.differs_at is not None), None)
        return _Findings(head, cases, changed.model_change(self.in_memory) if changed else None)

    def bisect(self, found: _Findings, oldest: str, newest: str) -> Bisection:
        """Only what has regressed is measured again."""
        watched = [(t.case, names) for t in found.cases if (names := found.regressed(t))]
        seeks_model = found.same_model is False and MODEL in found.cases[0].watched

        def step(release: str, at: _Findings) -> Step:
            # A change by rounding alone is not the one that is sought, unless that is all there is.
            is_as_large = _is_rounding(at.model_change) <= _is_rounding(found.model_change)
            has_changed = seeks_model and at.same_model is False and is_as_large
            statuses = [measure.status for measure in at.measures]
            changes = check_wording.changes(
                list(map(asdict, at.measures)), has_changed, at.head_fails and found.head_fails
            )
            if changes:
                return Step(release, "changed", changes, at.model_change if has_changed else None)
            if at.problems:
                return Step(release, "skipped", f"it could not be fitted: {at.problems[0]}")
            if "inconclusive" in statuses or (seeks_model and at.same_model is None):
                return Step(release, "skipped", "its check was inconclusive")
            return Step(release, "unchanged")

        def test(release: str) -> Step:
            head = released("head", self.base.library, release)
            if head.failure:
                return Step(release, "skipped", head.failure)
            return step(release, self(replace(found.head, release=head.release), watched))

        between = releases_between(self.base.library, oldest, newest)
        return bisect_releases(oldest, between, step(newest, found), test)


def _is_rounding(change: Mapping[str, Any] | None) -> bool:
    return change is not None and change["cause"] == "rounding"


def _share(name: str, limit: Any) -> float:
    """Text needs its percent sign: 0.5 would be a hundred times what was meant. So would 10."""
    share, flag = math.nan, name.replace("_", "-")
    if isinstance(limit, str) and (found := re.fullmatch(r"(\d*\.?\d+) ?%|0", limit.strip())):
        share = float(found[1] or 0) / 100
    elif isinstance(limit, Real) and not isinstance(limit, bool):
        share = float(limit)
        if 1 <= share < math.inf:
            raise InputError(
                f"{name}={limit} would allow {_percent(share)}; "
                "write a percentage, such as '10%', or a fraction below 1, such as 0.1"
            )
    if not 0 <= share < math.inf:
        raise InputError(f"--{flag} takes a percentage of 0 or more, such as 10%, not {limit!r}")
    return share


def _percent(share: float) -> str:
    return f"{100 * share:.8f}".rstrip("0").rstrip(".") + "%"


def _built_in_cases(settings: Mapping[str, Any], scoring: Mapping[str, Any]) -> list[Case]:
    """Each has so many test rows that a change of 0.5% in its score stands out."""
    for name, value in scoring.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} needs DATA; the built-in cases take none")
    spec = Spec.from_settings({"n_estimators": _BUILT_IN_ROUNDS, **settings})
    tables = {
        "Adult": (load_dataset("adult"), _ADULT_TRAINING_ROWS),
        "regression": (generate(100_000, 10, "regression"), 60_000),
        "5 classes": (generate(40_000, 6, "multiclass"), 20_000),
    }
    return [
        Case(name, Scheme(table, [holdout(table, n_train)], table.task.metrics[0]), spec)
        for name, (table, n_train) in tables.items()
    ]


def _sides(whats: Mapping[str, Any], settings: Mapping[str, Any], device: str) -> list[Entrant]:
    """A setting that is named after a library goes to each side that is that library."""
    own: dict[str, Any] = {}
    for setting, value in settings.items():
        owner, _, parameter = setting.partition(".")
        names = {side: _label(what).partition("@")[0].lower() for side, what in whats.items()}
        if not (owners := [side for side in whats if owner in (side, names[side])]):
            raise unknown("side", owner, whats)
        given = {f"{side}.{parameter}": value for side in owners}
        own = own | given if owner in whats else given | own
    sides = choose_entrants([], whats, own, device)
    for side in sides:
        if side.failure:
            raise InputError(f"--{side.name} {_label(whats[side.name])}: {side.failure}")
        if device == "cuda" and not side.uses_gpu:
            raise InputError(
                f"--device does not change an estimator of yours, and the {side.name} has no "
                "booster that asks for a GPU; set that in the estimator, as in device='cuda'"
            )
    return sides


def _releases(base: Entrant, head: Entrant) -> tuple[str, str]:
    """The two versions that a bisection lies between."""
    is_build = any(side.release and side.release.is_build for side in (base, head))
    if base.library != head.library or not LIBRARIES[base.library].distribution or is_build:
        raise InputError(
            "--bisect needs two releases of one library, as in --base xgboost@2.1.4 --head xgboost"
        )
    if base.native != head.native:
        raise InputError("--bisect needs the same settings in both, or no release is the cause")
    oldest, newest = (
        side.release.identity if side.release else library_version(side.library) or "0"
        for side in (base, head)
    )
    if Version(oldest) > Version(newest):
        raise InputError(f"--bisect needs the older release as --base, and {oldest} is the newer")
    return oldest, newest


def _label(what: Any) -> str:
    return what if isinstance(what, str) else getattr(what, "__name__", type(what).__name__)


def _versions(sides: Sequence[Entrant], found: _Findings) -> dict[str, str]:
    """Two builds may share a version string, so a build's hash stands beside it."""
    versions = {}
    for side in sides:
        records = [record for turns in found.cases for record in getattr(turns, side.name)]
        build = f"build {side.release.identity}" if side.release and side.release.is_build else ""
        versions[side.name] = ", ".join(filter(None, [*(r.version for r in records[:1]), build]))
    return versions


def _device(side: str, records: Sequence[Record]) -> str:
    return "cuda" if any((r.entrant, r.device) == (side, "cuda") for r in records) else "cpu"


def _described(turns: Turns) -> dict[str, Any]:
    scheme, unfinished = turns.case.scheme, turns.unfinished
    return {
        "name": turns.case.name,
        "dataset": scheme.dataset.describe(),
        "metric": METRICS[scheme.metric].label,
        "splits": len(scheme.splits),
        "spec": asdict(turns.case.spec),
        "pairs": len(turns.base),
        "no_score": turns.no_score,
        "unfinished": unfinished
        and {"side": unfinished.entrant, "status": unfinished.status, "reason": unfinished.reason},
    }


def _shared_code(base: Entrant, head: Entrant) -> Iterator[DataWarning]:
    """Two checkouts may import one copy of a module, and so hide a change in it."""
    if not (base.is_estimator and head.is_estimator):
        return
    first, second = base.native["estimator"], head.native["estimator"]
    if first.folder == second.folder or not (shared := sorted(first.own_files & second.own_files)):
        return
    for file in shared if first.folder and second.folder else ():
        if copy := _other_copy(Path(file).resolve(), Path(first.folder), Path(second.folder)):
            raise InputError(
                f"the base and the head both import {file}, so it would not be compared with "
                f"{copy}; in each checkout, enter a file that lies beside the package"
            )
    message = (
        f"The base and the head both import {in_words(shared)}, so a change there is not tested."
    )
    yield DataWarning("run", None, message)


def _other_copy(file: Path, first: Path, second: Path) -> Path | None:
    """The same file in the other checkout, given a folder at the same place in each."""
    while first.name == second.name != "":
        first, second = first.parent, second.parent
    for own, other in (first, second), (second, first):
        if file.is_relative_to(own) and (copy := other / file.relative_to(own)).exists():
            return copy
    return None


def _remarks(found: _Findings, bisect: bool) -> Iterator[DataWarning]:
    fits = [record for turns in found.cases for record in (*turns.base, *turns.head)]
    if n_disturbed := sum(record.disturbed for record in fits):
        message = (
            f"{n_disturbed} of {len(fits)} fits ran while the machine was busy, or had too few "
            "cores. The versions took turns, so both were slowed alike, but do not quote this "
            "run's times."
        )
        yield DataWarning("run", None, message)
    if bisect and found.status != "regressed":
        hint = " To find the release that changed the model, add --same-model."
        message = "Nothing was shown to regress, so no release was sought."
        yield DataWarning("run", None, message + hint * (found.same_model is False))
