"""The contests of a comparison: which model each library enters, and what is measured of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from boostbench.analysis.recommendation import with_settings
from boostbench.analysis.results import Result, Scheme, summarise
from boostbench.analysis.verdict import Verdict
from boostbench.analysis.wording import in_words
from boostbench.data import DataWarning, Split, holdout
from boostbench.data.dataset import Original
from boostbench.data.messages import counted
from boostbench.errors import unknown
from boostbench.libraries import CONSTANT, LIBRARIES, Entrant, Spec, get_adapter, library_version
from boostbench.libraries.estimator import ESTIMATOR
from boostbench.tasks import METRICS
from boostbench.trials import Record, ResultTable, Runner, Stage, Trial
from boostbench.trials.forecast import Search
from boostbench.trials.rounds import decided_by_rounds
from boostbench.trials.trial import Detail
from boostbench.tuning.contest import Tuned, expected_search, tuned_trials
from boostbench.tuning.no_effect import settings_without_effect
from boostbench.workflows.scheme import table_for

CONTESTS = ("matched", "defaults", "tuned")
BASELINES = [name for name, library in LIBRARIES.items() if library.role == "baseline"]
_LATENCY_SECONDS = 0.3
AUDIT_ROWS, AUDIT_ROUNDS = 1000, 10  # the audit is plain numpy, and tries every split of every node


@dataclass(frozen=True, eq=False)
class Entry:
    """One library in one contest, with a trial for each split."""

    contest: str | None  # None for a baseline
    trials: Sequence[Trial]
    search: dict[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class Tournament:
    """All the contests of one comparison. Running them adds to `warnings`."""

    scheme: Scheme
    entrants: Sequence[Entrant]
    original: Original | None  # the table, for the user's estimators
    contests: Sequence[str]
    baselines: Sequence[str]
    audit: bool
    spec: Spec
    settings: Mapping[str, Any]  # those of the Spec that the user gave
    patience: Mapping[str, int | None]  # by contest
    budget: float | None
    search_trials: int | None
    threads: int
    seed: int
    # Then no trial is timed or looked into, so that they can run side by side.
    scores_only: bool = False
    warnings: list[DataWarning] = field(default_factory=list)
    _planned: list[Entry] = field(default_factory=list)
    _kept: dict[tuple[str | None, str], tuple[Trial, Record]] = field(default_factory=dict)

    def run(self, runner: Runner) -> list[Result]:
        runner.expect(*self.expected())
        return self.results(runner.run(self.plan(runner)), runner)

    def expected(self) -> tuple[list[Trial], list[Search]]:
        """The trials that are known before any search has run, and the searches."""
        entries = [entry for contest in self.contests for entry in self._entries(contest, {})]
        known = [e for e in entries if e.contest != "tuned" or e.trials[0].library == ESTIMATOR]
        searches = [
            expected_search(trial, len(entry.trials), self.budget, self.search_trials)
            for entry in entries
            if entry not in known
            for trial in entry.trials
        ]
        return self._in_turn([*known, *self._baselines()]), searches

    def plan(self, runner: Runner) -> list[Trial]:
        """The trials that are scored. For the tuned contest, this runs the searches."""
        searches = self._searches(runner) if "tuned" in self.contests else {}
        entries = [
            entry
            for contest in self.contests
            for entry in self._entries(contest, searches if contest == "tuned" else {})
        ]
        self._planned = [*entries, *self._baselines()]
        return self._in_turn(self._planned)

    def _baselines(self) -> list[Entry]:
        return [Entry(None, self._trials(Entrant(name, name), Spec())) for name in self.baselines]

    def _in_turn(self, entries: Sequence[Entry]) -> list[Trial]:
        # Fold by fold, not library by library, so that a busy spell slows all libraries alike.
        # The shown split goes first, while every worker is new enough to have its memory read.
        order = sorted(range(len(self.scheme.splits)), key=lambda at: at != self.scheme.shown)
        return [self._measured(entry, at) for at in order for entry in entries]

    def results(self, table: ResultTable, runner: Runner) -> list[Result]:
        """From the records of the trials that `plan` gave."""
        entries = self._planned
        self._warn("run", [*runner.warnings, *_disturbance(table)])

        if self.settings:
            matched = [
                entry.trials[0] for entry in entries if entry.contest and entry.trials[0].spec
            ]
            self._warn("inert", settings_without_effect(runner, matched, self.settings))
        position = {split.name: at for at, split in enumerate(self.scheme.splits)}
        in_order = ResultTable(sorted(table, key=lambda record: position[record.split]))
        results = []
        for entry, records in zip(entries, in_order.by("case", "entrant").values(), strict=True):
            result = summarise(records, self.scheme, brief=self.scores_only)
            audit = self._audit(entry, records, runner) if self.audit and entry.contest else {}
            trial = entry.trials[at := self.scheme.to_keep(records)]
            packages = trial.native["estimator"].packages() if trial.library == ESTIMATOR else {}
            results.append(replace(result, search=entry.search, audit=audit, packages=packages))
            self._kept[entry.contest, result.entrant] = trial, records[at]
        results += [
            Result(
                entrant=each.name,
                library=each.library if each.library in LIBRARIES else each.name,
                contest=contest,
                status="failed",
                reason=each.failure,
            )
            for contest in self.contests
            for each in self.entrants
            if each.failure
        ]
        places = [*self.contests, None], [*(each.name for each in self.entrants), *BASELINES]
        return sorted(
            results, key=lambda r: (places[0].index(r.contest), places[1].index(r.entrant))
        )

    def export(self, contest: str, entrant: str, runner: Runner) -> Record:
        """That entrant's model, fitted again on all rows but those of a given test set."""
        trial, record = self._kept[contest, entrant]
        if trial.patience:
            adapter, asked = get_adapter(trial.library), record.requested_params
            names = {adapter.rounds_parameter, *adapter.all_rounds_params}
            chosen = {name: asked[name] for name in asked.keys() & names}
            native = {**trial.native, **chosen, **decided_by_rounds(adapter, asked)}
            trial = replace(trial, native=native, patience=None)
        rows = np.arange(trial.dataset.n_rows - trial.dataset.n_test)
        everything = Split("all rows", rows, trial.split.test)
        return runner.run([replace(trial, split=everything, collect=("export",))])[0]

    def _searches(self, runner: Runner) -> dict[str, Tuned]:
        searches = tuned_trials(
            runner,
            self.scheme.dataset,
            self.scheme.splits,
            [each for each in self.entrants if not (each.failure or each.is_estimator)],
            metric=self.scheme.own_metric,
            budget=self.budget,
            trials=self.search_trials,
            threads=self.threads,
            seed=self.seed,
        )
        self._warn("run", (text for search in searches.values() for text in search.warnings))
        if self.scheme.scorer:
            label = METRICS[self.scheme.own_metric].label
            self._warn("run", [f"The searches chose by {label}; your scorer judges their models."])
        return searches

    def _entries(self, contest: str, searches: Mapping[str, Tuned]) -> list[Entry]:
        spec = self.spec if contest == "matched" else None
        return [
            Entry(
                contest,
                found.trials,
                {"candidates": found.search_trials, "seconds": found.search_seconds},
            )
            if (found := searches.get(each.name))
            else Entry(contest, self._trials(each, spec, self.patience.get(contest)))
            for each in self.entrants
            if not each.failure
        ]

    def _trials(
        self, entrant: Entrant, spec: Spec | None, patience: int | None = None
    ) -> list[Trial]:
        dataset = table_for(entrant, self.scheme.dataset, self.original)
        fields = {"spec": spec, "threads": self.threads, "seed": self.seed, "patience": patience}
        return [Trial.of(entrant, dataset, split, **fields) for split in self.scheme.splits]

    def _measured(self, entry: Entry, at: int) -> Trial:
        trial, is_shown = entry.trials[at], at == self.scheme.shown
        collect: list[Detail] = ["predictions"]
        if self.scores_only:
            return replace(trial, collect=(*collect, "cpu_seconds"), case=entry.contest or "")
        if entry.contest:
            collect += ["importances"]
        if entry.contest and is_shown:
            collect += ["curve", "training_curve"]
        if entry.contest and (is_shown or trial.patience):
            collect += ["snippet"]
        if (is_timed := trial.library != CONSTANT) and is_shown:
            collect.append("latency")
            trial = replace(trial, options={"latency_seconds": _LATENCY_SECONDS})
        return replace(
            trial,
            timed=is_timed,
            metered=is_timed and is_shown,
            collect=tuple(collect),
            case=entry.contest or "",
        )

    def _audit(self, entry: Entry, records: ResultTable, runner: Runner) -> dict[str, Any]:
        """Whether the library's first trees, on a sample, are the ones that its rules call for."""
        trial, contest = entry.trials[self.scheme.shown], entry.contest
        if trial.library == ESTIMATOR:
            return {
                "status": "not_run",
                "reason": "To audit a fitted booster of yours, use boostbench.audit.",
            }
        adapter = get_adapter(trial.library)
        kept = decided_by_rounds(adapter, records[self.scheme.shown].effective_params)
        stated = {adapter.usual_name(name) for name in trial.native}
        kept = {name: value for name, value in kept.items() if name not in stated}
        trial = replace(trial, native={**kept, **trial.native})
        outcome, changes = self._audit_with({}, trial, contest, runner), adapter.replayable_params
        if outcome["status"] != "unsupported" or not changes:
            return outcome
        changed = self._audit_with(changes, trial, contest, runner)
        if changed["status"] == "unsupported":
            return outcome
        settings = ", ".join(f"{name}={value}" for name, value in changes.items())
        note = f"The audit cannot check this model. A second model, with {settings},"
        if outcome["checked"]:
            note = f"Only its leaf values could be checked. A second model, with {settings},"
        if changed["status"] == "pass":  # which says nothing of the compared one
            return outcome | {"reason": f"{note} passes it."}
        return changed | {"reason": f"{note} does not pass it: {changed['reason']}"}

    def _audit_with(
        self, changes: Mapping[str, Any], trial: Trial, contest: str | None, runner: Runner
    ) -> dict[str, Any]:
        from boostbench.trials.checking import AUDIT

        sample = trial.dataset.sample(AUDIT_ROWS, self.seed)
        counted = get_adapter(trial.library).rounds_parameter
        native = {**trial.native, **changes, **({counted: AUDIT_ROUNDS} if counted else {})}
        split = holdout(sample, sample.n_rows)
        name = f"{LIBRARIES[trial.entrant].label} ({contest})"
        (record,) = runner.run(
            [
                replace(
                    trial,
                    dataset=sample,
                    split=split,
                    native=native,
                    patience=None,
                    kind=AUDIT,
                    case="audit",
                )
            ],
            stage=Stage(f"Auditing {name}{' with other parameters' * bool(changes)}"),
        )
        status = (
            "unsupported"
            if record.status == "skipped" and library_version(trial.library)
            else "not_run"
        )
        found = record.details.get("audit", {"status": status, "reason": record.reason})
        names = ("status", "reason", "checked", "splits_checked", "known_finding")
        outcome = {name: found.get(name) for name in names}
        return outcome | {"rows": sample.n_rows, "rounds": AUDIT_ROUNDS}

    def _warn(self, kind: str, sentences: Iterable[str]) -> None:
        self.warnings += [
            DataWarning(kind, None, sentence) for sentence in dict.fromkeys(sentences)
        ]


def choose_contests(names: Sequence[str]) -> list[str]:
    chosen = list(dict.fromkeys(name.lower() for name in names)) or [""]
    for name in chosen:
        if name not in CONTESTS:
            raise unknown("contest", name, CONTESTS)
    return chosen


def hardly_split(
    results: Sequence[Result], verdicts: Mapping[str, Verdict]
) -> Iterator[DataWarning]:
    """Contenders that did badly, with trees that are mostly single leaves."""
    for result in results:
        verdict = verdicts.get(result.contest or "")
        if not (verdict and result.n_trees and result.n_leaves):
            continue
        n_splits, library = result.n_leaves - result.n_trees, LIBRARIES[result.entrant]
        did_well = verdict.recommended and result.entrant in verdict.unbeaten
        if library.role == "contender" and 2 * n_splits < result.n_trees and not did_well:
            yield DataWarning(
                "run",
                None,
                f"{with_settings(result)} hardly split: it made "
                f"{counted(n_splits, 'split')} in {counted(result.n_trees, 'tree')}.",
                "Its minimum leaf size or minimum split gain may be too large for this data set.",
            )


def _disturbance(records: Sequence[Record]) -> list[str]:
    timed = [record for record in records if record.fit_seconds is not None]
    if disturbed := [LIBRARIES[record.entrant].label for record in timed if record.disturbed]:
        return [
            f"{len(disturbed)} of {len(timed)} fits (of {in_words([*dict.fromkeys(disturbed)])}) "
            "ran while the machine was busy, or had too few cores, so their times are too long. "
            "Run the same command on a quiet machine, which times only those again."
        ]
    return []
