"""A page is one HTML file that needs no network, drawn from a run's summary and nothing else."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from html import escape
from typing import Any

import jinja2

from boostbench.analysis import wording
from boostbench.errors import InputError, listed
from boostbench.libraries import LIBRARIES, REFERENCE
from boostbench.report.data_warnings import grouped
from boostbench.tasks import METRICS

# A kind of run → the function that gives templates/KIND.html its charts and other variables.
PAGES = {
    "bench": "boostbench.report.suites:index_variables",
    "board": "boostbench.report.board:page_variables",
    "suite": "boostbench.report.suites:page_variables",
    "site": "boostbench.report.site:page_variables",
    "study": "boostbench.report.study:page_variables",
    "tune": "boostbench.report.tuning:page_variables",
    "compare": "boostbench.report.comparison:page_variables",
    "crosscheck": "boostbench.report.crosscheck:page_variables",
    "diff": "boostbench.report.diff:page_variables",
    "check": "boostbench.report.check:page_variables",
}


def render(kind: str, summary: Mapping[str, Any]) -> str:
    """The template extends base.html, and has the summary as `run`."""
    if kind not in PAGES:
        raise InputError(f"this boostbench has no page for a {kind!r} run; upgrade it")
    variables = pkgutil.resolve_name(PAGES[kind])(summary)
    return _environment().get_template(f"{kind}.html").render(run=summary, kind=kind, **variables)


def framed(kind: str, summary: Mapping[str, Any]) -> str:
    """For a notebook: in a frame, so that the page's styles and the notebook's stay apart."""
    page, style = escape(render(kind, summary)), "width: 100%; height: 46rem; border: 0"
    return f'<iframe title="boostbench {kind}" style="{style}" srcdoc="{page}"></iframe>'


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("boostbench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"LIBRARIES": LIBRARIES, "METRICS": METRICS, "REFERENCE": REFERENCE}
    environment.filters |= {
        "figure": wording.figure,
        "difference": wording.difference,
        "rough": wording.rough,
        "percent": wording.percent,
        "grouped": grouped,
        "listed": listed,
        "in_words": wording.in_words,
        "thousands": "{:,}".format,
        "sentence_case": wording.sentence_case,
    }
    return environment
