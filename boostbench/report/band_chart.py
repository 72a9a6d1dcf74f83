"""Gaps of unlike figures on one axis: each counts in half-widths of its own interval."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt
from markupsafe import Markup

from boostbench.analysis.intervals import Range
from boostbench.analysis.wording import printable
from boostbench.libraries import LIBRARIES
from boostbench.report.charts import INK, RULE, WIDE, draw, library_marks

_FARTHEST = 4  # half-widths; a larger gap is drawn at the edge


class Mark(NamedTuple):
    row: str
    library: str
    gap: float  # 1 is the edge of the band


def in_half_widths(interval: Range, origin: float = 0) -> float:
    """How far an interval's centre lies from the origin."""
    low, high = interval
    return (low + high - 2 * origin) / (high - low) if high > low else 0


def band_chart(marks: Sequence[Mark], what: str, description: str, signed: bool = True) -> Markup:
    points = [
        {"row": printable(mark.row), "library": LIBRARIES[mark.library].label, "gap": mark.gap}
        for mark in marks
    ]
    rows = list(dict.fromkeys(point["row"] for point in points))

    def chart(width: int) -> Any:
        colour, shape = library_marks(list(dict.fromkeys(mark.library for mark in marks)), width)
        title = [f"{what},", "in half-widths of the interval"]
        x = alt.X(
            "gap:Q",
            scale=alt.Scale(domain=[-_FARTHEST * signed, _FARTHEST], clamp=True),
            axis=alt.Axis(title=" ".join(title) if width == WIDE else title, tickMinStep=1),
        )
        band = alt.Chart(alt.Data(values=[{"gap": -1, "end": 1}]))
        band = band.mark_rect(color=RULE, opacity=0.7).encode(x, x2="end:Q")
        labels = alt.Axis(labelColor=INK, labelLimit=width // 3, tickBand="extent", grid=True)
        dots = alt.Chart(alt.Data(values=points)).mark_point(size=80, filled=True, opacity=0.75)
        dots = dots.transform_calculate(side="datum.library == 'Reference'").encode(
            x, alt.Y("row:N", sort=rows, title=None, axis=labels), colour, shape, yOffset="side:N"
        )
        return (band + dots).properties(height=40 * len(rows))

    return draw(chart, description)
