"""The comparison's page: what its templates need beyond the summary."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from boostbench.report import contest_charts, model_charts
from boostbench.report.contests import audit_outcome, contests, splitting
from boostbench.tasks import METRICS


def page_variables(summary: Mapping[str, Any]) -> dict[str, Any]:
    metric = METRICS[summary["metric"]]
    return {
        "audit_outcome": audit_outcome,
        "contests": contests(summary),
        "splitting": splitting(summary),
        "metric": metric,
        "gap_chart": partial(contest_charts.gap_chart, metric=metric),
        "time_chart": partial(contest_charts.time_chart, metric=metric),
        "curve_chart": partial(model_charts.curve_chart, metric=metric),
        "calibration_chart": model_charts.calibration_chart,
        "residual_chart": model_charts.residual_chart,
        "turning_points": partial(_turning_points, higher_is_better=metric.higher_is_better),
    }


def _turning_points(curve: Mapping[str, Any], higher_is_better: bool) -> dict[str, Any]:
    best = (max if higher_is_better else min)(curve["test"])
    return {"best": best, "round": curve["rounds"][curve["test"].index(best)]}
