"""The comparison's page and its charts: the gaps, the costs, the curves and the errors."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import altair as alt
from markupsafe import Markup

from boostbench.analysis.recommendation import Recommendation, with_settings
from boostbench.analysis.results import Result
from boostbench.analysis.verdict import NOTABLY_SLOWER
from boostbench.analysis.wording import sentence_case
from boostbench.libraries import LIBRARIES
from boostbench.report.charts import (
    INK,
    MUTED,
    PAPER,
    RULE,
    WIDE,
    direction,
    draw,
    library_colours,
    library_marks,
    log_ticks,
)
from boostbench.report.contests import (
    Contest,
    Scores,
    audit_finding,
    audit_outcome,
    contests,
    recommendation,
    splitting,
    warnings,
    what_happened,
)
from boostbench.report.files import EXPORT_NAMES
from boostbench.report.training_code import training_code
from boostbench.tasks import METRICS, Metric

_LEAST_ROWS_A_BIN = 10  # with fewer, a bin's share is noise


def gap_chart(scores: Scores, metric: Metric) -> Markup:
    names = list(dict.fromkeys(row.result.entrant for row in scores.charted))
    rows = [
        {
            "model": f"{row.name} ({row.note})" if row.note else row.name,
            "library": LIBRARIES[row.result.entrant].label,
            "is_recommended": row.is_recommended,
            "is_apart": row.role != "contender",
            "gap": row.gap.difference if row.gap else 0,
        }
        | dict(zip(("low", "high"), row.gap.interval if row.gap else (0, 0), strict=True))
        for row in scores.charted
    ]
    title = f"Difference in {metric.label} from {scores.base} ({direction(metric)})"

    def chart(width: int) -> Any:
        is_recommended = "indexof(datum.value, '(recommended)') > 0"
        weight = alt.ExprRef(f"{is_recommended} ? 'bold' : 'normal'")
        labels = alt.Axis(labelColor=INK, labelFontWeight=weight, labelPadding=14)
        order = [str(row["model"]) for row in rows]
        places = alt.Chart(alt.Data(values=rows)).encode(
            y=alt.Y("model:N", scale=alt.Scale(domain=order), title=None, axis=labels)
        )
        band = places.transform_filter("datum.is_recommended").mark_rect(color=RULE, opacity=0.6)
        base = places.encode(
            color=alt.Color("library:N", scale=library_colours(names), legend=None)
        )
        axis = alt.Axis(title=title, tickCount=max(width // 130, 3))
        intervals = base.mark_rule(strokeWidth=5, strokeCap="round", opacity=0.45).encode(
            x=alt.X("low:Q", axis=axis, scale=alt.Scale(padding=12, nice=False)), x2="high:Q"
        )
        zero = alt.Chart(alt.Data(values=[{"gap": 0}])).mark_rule(color=INK).encode(x="gap:Q")
        solid = base.transform_filter("!datum.is_apart").mark_circle(size=190, opacity=1)
        hollow = base.transform_filter("datum.is_apart").mark_point(size=120, opacity=1)
        means = [each.encode(x="gap:Q") for each in (solid, hollow)]
        row_height = 38 if width == WIDE or max(map(len, order)) < 34 else 60
        return alt.layer(band, intervals, zero, *means).properties(height=row_height * len(rows))

    return draw(chart, f"{title}, with 95% intervals")


def time_chart(contest: Contest, metric: Metric) -> Markup:
    timed = [row.result for row in contest.scores.charted if row.result.fit_seconds_range]
    names = [result.entrant for result in timed]
    rows: list[dict[str, Any]] = [
        {
            "library": LIBRARIES[result.entrant].label,
            "score": result.score,
            "seconds": result.fit_seconds,
        }
        | dict(zip(("low", "high"), result.interval or (), strict=True))
        | dict(zip(("fastest", "slowest"), result.fit_seconds_range or (), strict=True))
        for result in timed
    ]
    ticks = log_ticks(min(row["fastest"] for row in rows), max(row["slowest"] for row in rows))
    steps = [rows[names.index(name)] for name in contest.verdict.frontier]
    steps += [best | {"seconds": ticks[-1]} for best in steps[:1]]

    def chart(width: int) -> Any:
        colour, shape = library_marks(names, width)
        base = alt.Chart(alt.Data(values=rows)).encode(color=colour)
        x = alt.X(
            "seconds:Q",
            scale=alt.Scale(type="log", domain=[ticks[0], ticks[-1]], nice=False),
            axis=alt.Axis(title="Fit time in seconds (log scale)", values=ticks, format="~r"),
        )
        y = alt.Y(
            "score:Q",
            scale=alt.Scale(zero=False, padding=12),
            axis=alt.Axis(title=_score_title(metric), tickCount=5),
        )
        frontier = alt.Chart(alt.Data(values=steps)).mark_line(
            interpolate="step-after", color=MUTED, strokeWidth=1.2, strokeDash=[4, 4]
        )
        whiskers = base.mark_rule(strokeWidth=2, opacity=0.5)
        points = base.mark_point(size=170, filled=True, opacity=1, stroke=PAPER)
        return alt.layer(
            frontier.encode(x=x, y=y),
            whiskers.encode(x=x, y="low:Q", y2="high:Q"),
            whiskers.encode(x="fastest:Q", x2="slowest:Q", y=y),
            points.encode(x=x, y=y, shape=shape),
        ).properties(height=280)

    return draw(chart, f"{metric.label} against fit time for each library")


def curve_chart(results: Sequence[Result], metric: Metric) -> Markup:
    names = [result.entrant for result in results]
    rows = [
        {"library": LIBRARIES[result.entrant].label, "round": n, "test": test, "train": train}
        for result in results
        for n, test, train in zip(
            *(result.curve[key] for key in ("rounds", "test", "training")), strict=True
        )
    ]
    last = max(2, *(row["round"] for row in rows))

    def chart(width: int) -> Any:
        ticks = [tick for tick in log_ticks(1, last) if 1 <= tick <= last]
        base = alt.Chart(alt.Data(values=rows)).encode(
            x=alt.X(
                "round:Q",
                scale=alt.Scale(type="log", domain=[1, last], nice=False),
                axis=alt.Axis(title="Boosting rounds (log scale)", values=ticks, format=",d"),
            ),
            color=library_marks(names, width)[0],
        )
        y = {
            "scale": alt.Scale(zero=False, padding=8, nice=False),
            "axis": alt.Axis(title=_score_title(metric), tickCount=5),
        }
        training = base.mark_line(strokeWidth=1.2, strokeDash=[3, 3], opacity=0.8)
        return alt.layer(
            training.encode(y=alt.Y("train:Q", **y)),
            base.mark_line(strokeWidth=2).encode(y=alt.Y("test:Q", **y)),
        ).properties(height=280)

    return draw(chart, f"{metric.label} after each round, on training rows and on test rows")


def calibration_chart(results: Sequence[Result]) -> Markup:
    """The gap from the diagonal, not the usual square, in which good models all look alike."""
    names = [result.entrant for result in results]
    rows = [
        {
            "library": LIBRARIES[result.entrant].label,
            "predicted": each["predicted"],
            "gap": 100 * (each["share"] - each["predicted"]),
            "low": 100 * (each["interval"][0] - each["predicted"]),
            "high": 100 * (each["interval"][1] - each["predicted"]),
        }
        for result in results
        for each in result.errors["calibration"]
        if each["rows"] >= _LEAST_ROWS_A_BIN
    ]

    def chart(width: int) -> Any:
        colour, shape = library_marks(names, width)
        base = alt.Chart(alt.Data(values=rows)).encode(
            x=alt.X(
                "predicted:Q",
                scale=alt.Scale(domain=[0, 1]),
                axis=alt.Axis(title="Predicted probability", format="%", tickCount=5),
            ),
            color=colour,
        )
        y = alt.Y(
            "gap:Q",
            axis=alt.Axis(
                title="Observed minus predicted frequency, in percentage points", tickCount=5
            ),
        )
        return alt.layer(
            base.mark_rule(strokeWidth=1.5, opacity=0.3).encode(y="low:Q", y2="high:Q"),
            _level_line("gap"),
            base.mark_line(strokeWidth=1.5).encode(y=y),
            base.mark_point(size=60, filled=True, opacity=1).encode(y=y, shape=shape),
        ).properties(height=240)

    return draw(chart, "Observed frequency minus predicted probability, for each library")


def residual_chart(result: Result) -> Markup:
    points, library = result.errors["points"], LIBRARIES[result.entrant]
    rows = [
        {"predicted": predicted, "residual": residual}
        for predicted, residual in zip(points["predicted"], points["residual"], strict=True)
    ]

    def chart(width: int) -> Any:
        dots = alt.Chart(alt.Data(values=rows)).mark_circle(color=library.colour, opacity=0.45)
        x_axis = alt.Axis(title="Predicted value, in the target’s units", tickCount=width // 110)
        dots = dots.encode(
            x=alt.X("predicted:Q", scale=alt.Scale(zero=False), axis=x_axis),
            y=alt.Y(
                "residual:Q", axis=alt.Axis(title="Residual: actual minus predicted", tickCount=5)
            ),
        )
        return (dots + _level_line("residual")).properties(height=260)

    return draw(chart, f"{library.label}’s residuals against its predictions")


def estimates_chart(
    estimates: Mapping[str, Sequence[Mapping[str, Any]]],
    places: Sequence[int],
    titles: tuple[str, str],
    ideal: float | None = None,
) -> Markup:
    """Each entrant's estimate at each place, side by side. `titles` are of the x and the y axis."""
    rows = [
        {"library": LIBRARIES[name].label, "place": place, "mean": each["mean"]}
        | dict(zip(("low", "high"), each["interval"] or [None, None], strict=True))
        for name, own in estimates.items()
        for place, each in zip(places, own, strict=False)
    ]

    def chart(width: int) -> Any:
        colour, shape = library_marks(list(estimates), width)
        base = alt.Chart(alt.Data(values=rows)).encode(
            x=alt.X("place:O", axis=alt.Axis(title=titles[0], labelAngle=0)),
            xOffset=alt.XOffset("library:N", sort=None),
            color=colour,
        )
        axis, scale = alt.Axis(title=titles[1], tickCount=5), alt.Scale(zero=False, padding=8)
        points = base.mark_point(size=width / 12, filled=True, opacity=1)
        return alt.layer(
            base.mark_rule(strokeWidth=1.5, opacity=0.45).encode(y="low:Q", y2="high:Q"),
            *([] if ideal is None else [_level_line("mean", ideal)]),
            points.encode(y=alt.Y("mean:Q", axis=axis, scale=scale), shape=shape),
        ).properties(height=260)

    return draw(chart, f"{titles[1]} for each library, by {titles[0].lower()}")


def lift_chart(result: Result, titles: tuple[str, str]) -> Markup:
    library = LIBRARIES[result.entrant]
    rows = [
        {"band": band, "expected": each["expected"], "actual": each["actual"]["mean"]}
        | dict(zip(("low", "high"), each["actual"]["interval"] or [None, None], strict=True))
        for band, each in enumerate(result.errors["lift"][:-1], start=1)
    ]

    def chart(width: int) -> Any:
        base = alt.Chart(alt.Data(values=rows)).encode(
            x=alt.X("band:O", axis=alt.Axis(title=titles[0], labelAngle=0))
        )
        scale = alt.Scale(domain=["Actual", "Predicted"], range=[MUTED, library.colour])
        actual, expected = (
            base.transform_calculate(kind=repr(kind)).encode(
                color=alt.Color("kind:N", scale=scale, title=None)
            )
            for kind in scale.domain
        )
        y = alt.Y("actual:Q", axis=alt.Axis(title=titles[1], tickCount=5))
        return alt.layer(
            actual.mark_bar(opacity=0.3).encode(y=y),
            actual.mark_rule(strokeWidth=1.5).encode(y="low:Q", y2="high:Q"),
            expected.mark_line(strokeWidth=2, point=True).encode(y="expected:Q"),
        ).properties(height=260)

    return draw(chart, f"The actual and the predicted mean, by {library.label}’s prediction")


def _score_title(metric: Metric) -> str:
    return f"{sentence_case(metric.label)} ({direction(metric)})"


def _level_line(field: str, level: float = 0) -> Any:
    return alt.Chart(alt.Data(values=[{field: level}])).mark_rule(color=INK).encode(y=f"{field}:Q")


def page_variables(summary: Mapping[str, Any]) -> dict[str, Any]:
    metric, curve_metric = METRICS[summary["metric"]], METRICS[summary["curve_metric"]]
    advice, held = recommendation(summary), contests(summary)
    return {
        "advice": advice,
        "notably_slower": f"{NOTABLY_SLOWER - 1:.0%}",
        "overall": Scores.of(advice, advice),
        "training_code": partial(training_code, summary=summary),
        # A notebook's page has no folder.
        "csv_files": EXPORT_NAMES if summary.get("has_files", True) else (),
        "what_happened": what_happened,
        "warnings": warnings(summary),
        "left_out": _left_out(held, advice),
        "with_settings": with_settings,
        "audit_finding": audit_finding,
        "audit_outcome": audit_outcome,
        "contests": held,
        "splitting": splitting(summary),
        "patiences": {
            "matched": summary.get("matched_patience") or summary["patience"],
            "defaults": summary["patience"],
        },
        "metric": metric,
        "gap_chart": partial(gap_chart, metric=metric),
        "time_chart": partial(time_chart, metric=metric),
        "curve_chart": partial(curve_chart, metric=curve_metric),
        "curve_metric": curve_metric,
        "calibration_chart": calibration_chart,
        "residual_chart": residual_chart,
        "estimates_chart": estimates_chart,
        "lift_chart": lift_chart,
        "turning_points": partial(_turning_points, higher_is_better=curve_metric.higher_is_better),
    }


def _left_out(held: Sequence[Contest], advice: Recommendation) -> list[str]:
    """The models that their own contest beat, and that the table of all settings lacks."""
    shown = {with_settings(each.result) for each in advice.standings if each.result.contest}
    rows = (row for contest in held for row in contest.scores.rows if row.role == "contender")
    names = dict.fromkeys(with_settings(row.result) for row in rows)
    return [name for name in names if name not in shown]


def _turning_points(curve: Mapping[str, Any], higher_is_better: bool) -> dict[str, Any]:
    best = (max if higher_is_better else min)(curve["test"])
    return {"best": best, "round": curve["rounds"][curve["test"].index(best)]}
