"""The tuned model beside the library's defaults, on rows that the search never saw."""

from dataclasses import dataclass, field, replace

import numpy as np

from boostbench.analysis.intervals import jackknife_estimate
from boostbench.trials import Record, Runner, Trial
from boostbench.trials.metrics import METRICS

Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """The intervals are of 95%, and cover the choice of test rows only."""

    test_score: float | None = None
    test_interval: Range | None = None
    test_metrics: dict[str, float | None] = field(default_factory=dict)
    default_score: float | None = None
    default_interval: Range | None = None
    difference: float | None = None  # tuned minus default, on the same rows
    difference_interval: Range | None = None
    snippet: str | None = None
    failures: list[str] = field(default_factory=list)


def score_held_out(runner: Runner, tuned: Trial, default: Trial, metric: str) -> HeldOut:
    ours, theirs = runner.run(
        [replace(tuned, collect=("jackknife", "snippet")), replace(default, collect=("jackknife",))]
    )
    failures = [
        f"The {name} model {record.status.replace('_', ' ')}: {record.reason}"
        for name, record in (("tuned", ours), ("default", theirs))
        if record.status != "ok"
    ]
    (score, left_out), (default_score, default_left_out) = (
        _scores(record, metric) for record in (ours, theirs)
    )
    difference = None if score is None or default_score is None else score - default_score
    bounds = METRICS[metric].bounds
    return HeldOut(
        test_score=score,
        test_interval=_interval(score, left_out, bounds),
        test_metrics=dict(ours.metrics),
        default_score=default_score,
        default_interval=_interval(default_score, default_left_out, bounds),
        difference=difference,
        difference_interval=_interval(difference, left_out - default_left_out, (-np.inf, np.inf)),
        snippet=ours.details.get("snippet"),
        failures=failures,
    )


def _scores(record: Record, metric: str) -> tuple[float | None, np.ndarray]:
    """The score on all the test rows, and without each block of them."""
    left_out = record.details.get("jackknife", {}).get(metric, [None])
    return record.metrics.get(metric), np.array(left_out, np.float64)


def _interval(value: float | None, left_out: np.ndarray, bounds: Range) -> Range | None:
    if value is None or len(left_out) < 2 or np.isnan(left_out).any():
        return None
    estimate = jackknife_estimate(value, left_out.tolist())
    return max(estimate.low, bounds[0]), min(estimate.high, bounds[1])
