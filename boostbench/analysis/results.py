"""A Result sums up one library's records, one a split, in one contest."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from boostbench.analysis.diagnostics import learning_curve, pool_errors, pool_importances
from boostbench.analysis.intervals import Range
from boostbench.analysis.scorers import Scorer
from boostbench.analysis.scores import ScoredRows
from boostbench.data import Dataset, Split
from boostbench.errors import InputError
from boostbench.libraries import LIBRARIES
from boostbench.tasks import METRICS
from boostbench.trials import Outcome, ResultTable


@dataclass(frozen=True, kw_only=True)
class Result:
    """Scores are means with 95% intervals. Times are medians, with the range over the folds."""

    entrant: str
    library: str  # the same, unless a library was entered under another name
    contest: str | None  # None for a baseline, which stands in every contest
    status: str
    reason: str | None = None
    version: str | None = None
    packages: dict[str, str] = field(default_factory=dict)  # an estimator's, with their versions
    score: float | None = None
    interval: Range | None = None
    fold_scores: list[float] = field(default_factory=list)
    block_scores: list[float] = field(default_factory=list)  # jackknife values of a single split
    metrics: dict[str, float] = field(default_factory=dict)
    metric_intervals: dict[str, Range] = field(default_factory=dict)
    fit_seconds: float | None = None
    fit_seconds_range: Range | None = None
    disturbed: bool = False  # in half of the folds or more, so that the median misleads too
    predict_microseconds: float | None = None  # a row, in a batch of all the test rows
    predict_microseconds_range: Range | None = None
    errors: dict[str, Any] = field(default_factory=dict)
    importances: dict[str, Any] = field(default_factory=dict)
    search: dict[str, Any] = field(default_factory=dict)  # in the tuned contest
    audit: dict[str, Any] = field(default_factory=dict)
    fold_rounds: list[int] = field(default_factory=list)  # those that early stopping chose
    snippet: str | None = None  # of the Scheme's `to_keep`
    # The rest describe the model of one split: the Scheme's `shown`.
    device: str = "cpu"  # as the fitted model reports it
    fit_memory_mib: float | None = None
    fit_gpu_memory_mib: float | None = None
    latency_microseconds: float | None = None  # the median, for one row at a time
    model_bytes: int | None = None
    model_format: str | None = None
    n_trees: int | None = None
    n_leaves: int | None = None
    depth: int | None = None
    curve: dict[str, Any] = field(default_factory=dict)
    requested_params: dict[str, Any] = field(default_factory=dict)
    effective_params: dict[str, Any] = field(default_factory=dict)
    unmatched: dict[str, str] = field(default_factory=dict)

    @property
    def paired_scores(self) -> list[float]:
        """What is set against a rival's, one for one."""
        return self.block_scores or self.fold_scores

    @property
    def median_rounds(self) -> int | None:
        """Those of its training code and its export, under early stopping."""
        return statistics.median_high(self.fold_rounds) if self.fold_rounds else None


@dataclass(frozen=True)
class Scheme:
    """How every library is scored."""

    dataset: Dataset
    splits: Sequence[Split]
    metric: str
    scorer: Scorer | None = None  # where `metric` is a user's own

    def __post_init__(self) -> None:
        """Refuse a metric that no model could be given, before any is fitted."""
        dataset = self.dataset
        for split in self.splits:
            guess = dataset.task.constant(dataset.y[split.train], None)
            guess = guess[guess > 0] if dataset.classes else guess
            outcome = Outcome(predictions=np.broadcast_to(guess, (len(split.test), *guess.shape)))
            try:
                score = ScoredRows.pool(dataset, [split], [outcome], self.scorer).score(self.metric)
            except Exception as error:  # a user's scorer may raise anything
                raise InputError(f"{self.metric} failed on {split.name}: {error}") from error
            if np.isnan(score) and not self.scorer:
                where = " in each query" * dataset.task.is_ranking
                raise InputError(
                    f"the test rows of {split.name} hold one value of {dataset.target!r}{where}, "
                    f"so they have no {METRICS[self.metric].label}; lower --folds"
                    + ", or name another --metric"
                    * (not where)
                )

    @cached_property
    def n_folds(self) -> int:
        """The first splits whose test rows do not overlap. Any others score the same rows again."""
        is_scored = np.zeros(self.dataset.n_rows, bool)
        for at, split in enumerate(self.splits):
            if is_scored[split.test].any():
                return at
            is_scored[split.test] = True
        return len(self.splits)

    @property
    def own_metric(self) -> str:
        """For learning curves and searches, whose workers never run a user's scorer."""
        return self.dataset.task.metrics[0] if self.scorer else self.metric

    @property
    def shown(self) -> int:
        """The split whose model is looked at closely. Forward in time, the last has most rows."""
        return 0 if self.dataset.times is None else len(self.splits) - 1

    def to_keep(self, records: ResultTable) -> int:
        """The split whose parameters train the model on all rows.

        Early stopping may choose 3 rounds in one fold and 140 in the next, so it has their median.
        """
        rounds = _stopped_at(records)
        return rounds.index(statistics.median_high(rounds)) if rounds else self.shown

    @property
    def test_to_train(self) -> float:
        """Nadeau and Bengio's term. Blocks of one test set share no rows, so they need none."""
        if len(self.splits) == 1:
            return 0
        return sum(len(each.test) for each in self.splits) / sum(len(e.train) for e in self.splits)


def summarise(records: ResultTable, scheme: Scheme, *, brief: bool = False) -> Result:
    """From one entrant's held-out predictions in one contest, a record for each split.

    One that misses a fold gets no figures: the rest would not compare with its rivals'.
    A brief result has no picture of its errors, and an interval for the deciding metric alone.
    """
    shown, metric, dataset = records[scheme.shown], scheme.metric, scheme.dataset
    identity: dict[str, Any] = {
        "entrant": shown.entrant,
        "library": library if (library := shown.trial["library"]) in LIBRARIES else shown.entrant,
        "contest": shown.case or None,
        "version": shown.environment["library_version"] or None,
    }
    if unfinished := records.unfinished:
        worst, extent = unfinished[0], f"{len(unfinished)} of {len(records)} folds"
        reason = worst.reason if len(unfinished) == len(records) else f"{worst.reason} ({extent})"
        return Result(**identity, status=worst.status, reason=reason)

    names = [*dataset.task.metrics, *[metric] * bool(scheme.scorer)]
    if shown.details.get("ranks_only"):
        names = [name for name in names if METRICS[name].reads != "probabilities"]
        if metric not in names or (scheme.scorer and scheme.scorer.needs_probabilities):
            reason = f"it has no predict_proba, which {METRICS[metric].label} needs"
            return Result(**identity, status="failed", reason=reason)
    pool, folds = partial(ScoredRows.pool, dataset, scorer=scheme.scorer), slice(scheme.n_folds)
    by_split = [
        pool([split], [record]) for split, record in zip(scheme.splits, records, strict=True)
    ]
    rows = pool(scheme.splits[folds], records[folds])
    means, intervals = {}, {}
    try:
        by_fold = {name: [each.score(name) for each in by_split] for name in names}
        for name, scores in by_fold.items():
            if not np.isfinite(scores).all():
                continue
            if brief and name != metric:
                means[name] = statistics.mean(scores)
            elif interval := rows.interval(name, scores, scheme.test_to_train):
                means[name], intervals[name] = statistics.mean(scores), interval
    except Exception as error:
        if not scheme.scorer:
            raise
        return Result(**identity, status="failed", reason=f"{metric} failed: {error}")
    if scheme.scorer and not np.isfinite(by_fold[metric]).all():
        return Result(**identity, status="failed", reason="your scorer returned no finite number")
    if metric not in means:
        reason = (
            f"the test rows are too few or too alike for an interval of {METRICS[metric].label}"
        )
        return Result(**identity, status="failed", reason=reason)

    errors = pool_errors(rows, dataset.classes) if shown.case and not brief else {}
    if "coverage" in errors and "coverage" in intervals:  # which allows for the folds too
        errors["coverage"][-1] = {"mean": means["coverage"], "interval": intervals["coverage"]}
    fit_seconds, fit_range = _median_and_range(records.column("fit_seconds"))
    per_row, per_row_range = _median_and_range(
        [
            record.predict_seconds and 1e6 * record.predict_seconds / len(split.test)
            for record, split in zip(records, scheme.splits, strict=True)
        ]
    )
    return Result(
        **identity,
        status="ok",
        score=means[metric],
        interval=intervals[metric],
        fold_scores=by_fold[metric],
        block_scores=rows.block_scores(metric) if len(records) == 1 else [],
        metrics=means,
        metric_intervals=intervals,
        fit_seconds=fit_seconds,
        fit_seconds_range=fit_range,
        disturbed=2 * sum(records.column("disturbed")) >= len(records),
        predict_microseconds=per_row,
        predict_microseconds_range=per_row_range,
        errors=errors,
        importances=pool_importances(records, dataset),
        fold_rounds=_stopped_at(records),
        snippet=records[scheme.to_keep(records)].details.get("snippet"),
        device=shown.device,
        fit_memory_mib=shown.fit_memory_mib,
        fit_gpu_memory_mib=shown.fit_gpu_memory_mib,
        latency_microseconds=shown.details.get("latency", {}).get("median_microseconds"),
        model_bytes=shown.model_bytes,
        model_format=shown.model_format,
        n_trees=shown.n_trees,
        n_leaves=shown.n_leaves,
        depth=shown.depth,
        curve=learning_curve(shown, scheme.own_metric),
        requested_params=shown.requested_params,
        effective_params=shown.effective_params,
        unmatched={topic: how for record in records for topic, how in record.unmatched.items()},
    )


def _stopped_at(records: ResultTable) -> list[int]:
    return [record.n_rounds for record in records if record.trial["patience"] and record.n_rounds]


def _median_and_range(times: Sequence[float | None]) -> tuple[float | None, Range | None]:
    measured = [time for time in times if time is not None]
    if not measured:
        return None, None
    return statistics.median(measured), (min(measured), max(measured))
