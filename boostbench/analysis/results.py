"""A Result sums up one library's records, one a fold, in one contest."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from boostbench.analysis.intervals import corrected_estimate
from boostbench.data import Split
from boostbench.libraries import get_adapter
from boostbench.trials import Record
from boostbench.trials.metrics import METRICS

Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Result:
    """Scores are means with 95% intervals. Times are medians, with the range over the folds."""

    library: str
    contest: str | None  # None for a baseline, which stands in every contest
    status: str
    reason: str | None = None
    version: str | None = None
    score: float | None = None
    interval: Range | None = None
    fold_scores: list[float] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    metric_intervals: dict[str, Range] = field(default_factory=dict)
    fit_seconds: float | None = None
    fit_seconds_range: Range | None = None
    predict_microseconds: float | None = None  # a row, in a batch of all the test rows
    predict_microseconds_range: Range | None = None
    # The rest describe the first fold's model.
    fit_memory_mib: float | None = None
    model_bytes: int | None = None
    model_format: str | None = None
    n_trees: int | None = None
    n_leaves: int | None = None
    depth: int | None = None
    requested_params: dict[str, Any] = field(default_factory=dict)
    effective_params: dict[str, Any] = field(default_factory=dict)
    unmatched: dict[str, str] = field(default_factory=dict)
    record_keys: list[str] = field(default_factory=list)


def held_out_ratio(splits: Sequence[Split]) -> float:
    """Test rows for each training row."""
    return sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)


def summarise(
    records: Sequence[Record], splits: Sequence[Split], contest: str | None, metric: str
) -> Result:
    """A library that misses a fold gets no figures: the rest would not compare with its rivals'."""
    first = records[0]
    identity: dict[str, Any] = {
        "library": first.trial["library"],
        "contest": contest,
        "version": first.environment["library_version"],
        "record_keys": [record.key for record in records],
    }
    if unfinished := [record for record in records if record.status != "ok"]:
        worst = max(unfinished, key=lambda record: record.is_failure)
        extent = f"{len(unfinished)} of {len(records)} folds"
        reason = worst.reason if len(unfinished) == len(records) else f"{worst.reason} ({extent})"
        return Result(**identity, status=worst.status, reason=reason)

    by_metric = {
        name: [value for record in records if (value := record.metrics[name]) is not None]
        for name in first.metrics
    }
    means, intervals = {}, {}
    for name, values in by_metric.items():
        if len(values) == len(records):
            estimate = corrected_estimate(values, held_out_ratio(splits))
            least, most = METRICS[name].bounds
            means[name] = estimate.mean
            intervals[name] = (max(estimate.low, least), min(estimate.high, most))

    fit_seconds, fit_range = _median_and_range([record.fit_seconds for record in records])
    per_row, per_row_range = _median_and_range(
        [
            record.predict_seconds and 1e6 * record.predict_seconds / len(split.test)
            for record, split in zip(records, splits, strict=True)
        ]
    )
    return Result(
        **identity,
        status="ok",
        score=means[metric],
        interval=intervals[metric],
        fold_scores=by_metric[metric],
        metrics=means,
        metric_intervals=intervals,
        fit_seconds=fit_seconds,
        fit_seconds_range=fit_range,
        predict_microseconds=per_row,
        predict_microseconds_range=per_row_range,
        fit_memory_mib=first.fit_memory_mib,
        model_bytes=first.model_bytes,
        model_format=get_adapter(identity["library"]).model_format,
        n_trees=first.n_trees,
        n_leaves=first.n_leaves,
        depth=first.depth,
        requested_params=first.requested_params,
        effective_params=first.effective_params,
        unmatched={topic: how for record in records for topic, how in record.unmatched.items()},
    )


def _median_and_range(times: Sequence[float | None]) -> tuple[float | None, Range | None]:
    measured = [time for time in times if time is not None]
    if not measured:
        return None, None
    return statistics.median(measured), (min(measured), max(measured))
