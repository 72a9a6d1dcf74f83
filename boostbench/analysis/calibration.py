"""The best score can go with a quantile that covers too little, or a total that is off."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from boostbench.analysis.recommendation import Recommendation, with_settings
from boostbench.analysis.results import Result
from boostbench.analysis.verdict import Verdict
from boostbench.analysis.wording import figure
from boostbench.data import DataWarning


def miscalibrated(
    results: Sequence[Result],
    verdicts: Mapping[str, Verdict],
    advice: Recommendation,
    quantile: float | None,
) -> Iterator[DataWarning]:
    """Of the models that were picked. Where all their rivals err likewise, it says so."""
    for result in results:
        verdict = verdicts.get(result.contest or "")
        is_picked = verdict and result.entrant == (verdict.recommended or verdict.leader)
        own = _over_all_rows(result)
        if not ((is_picked or advice.is_for(result)) and (interval := own.get("interval"))):
            continue
        what, ideal, allowed = "a ratio of actual to predicted total", 1.0, 0.02
        if "coverage" in result.errors:
            what = "a coverage (the share of rows at or below its prediction)"
            ideal = quantile or 0.5
            allowed = min(ideal, 1 - ideal) / 5
        if abs(own["mean"] - ideal) <= allowed or interval[0] <= ideal <= interval[1]:
            continue
        mean, low, high = (figure(each, ideal, 3) for each in (own["mean"], *interval))
        figures = f"{mean} (95% interval {low} to {high})"
        message = f"{with_settings(result)} has {what} of {figures}, where it should be {ideal:g}."
        field = (_over_all_rows(each) for each in results if each.contest == result.contest)
        means = [each["mean"] for each in field if each.get("mean") is not None]
        if means[1:] and (max(means) < ideal - allowed or min(means) > ideal + allowed):
            least, most = (figure(each, ideal, 3) for each in (min(means), max(means)))
            message = (
                f"Every model{' with the same kind of settings' * (len(verdicts) > 1)} has {what} "
                f"of {least} to {most}, where it should be {ideal:g}. "
                f"That of {with_settings(result)} is {figures}."
            )
        yield DataWarning("calibration", None, message)


def _over_all_rows(result: Result) -> Mapping[str, Any]:
    return (result.errors.get("coverage") or result.errors.get("lift") or [{}])[-1]
