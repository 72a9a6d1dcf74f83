"""A check's verdict for CI: Markdown for a pull request, and JUnit XML."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from boostbench.analysis.wording import printable
from boostbench.report.check_wording import (
    HEADINGS,
    Summary,
    about,
    bisection_lines,
    explanations,
    measure_cells,
    model_lines,
    sentence,
    side_name,
    tables,
)


def markdown(summary: Summary) -> str:
    """A user's text stands only in code, where it makes no link, mention, image or table."""
    base, head = (_code(side_name(summary, side)) for side in ("base", "head"))
    parts = [f"### boostbench check: {summary['status']}", f"**{sentence(summary)}**"]
    parts.append(f"Old version (base): {base}  \nNew version (head): {head}")
    remarks = [each["message"] for each in summary["warnings"] if each["kind"] == "run"]
    if lines := explanations(summary) + remarks:
        parts.append(_fenced([textwrap.fill(printable(line), 100) for line in lines]))
    for case, rows in tables(summary):
        marked = [[f"**{c}**" if row[-1] == "regressed" else c for c in row] for row in rows]
        grid = [HEADINGS, ["---", *["--:"] * 5, "---"], *marked]
        parts += [f"On {_code(about(case))}", "\n".join(f"| {' | '.join(r)} |" for r in grid)]
    parts.append(
        "The confidence intervals are widened so that, with 95% confidence, all of them hold "
        "at once. To run it again:"
    )
    return "\n\n".join([*parts, _fenced([printable(summary["command"])])]) + "\n"


def _backticks(text: str, least: int) -> str:
    """More in a row than the text has."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    mark = _backticks(text, 1)
    return f"{mark} {printable(text)} {mark}"


def _fenced(lines: Sequence[str]) -> str:
    mark = _backticks("\n".join(lines), 3)
    return "\n".join([f"{mark}text", *lines, mark])


def junit(summary: Summary) -> str:
    """A test for each measure. One that is inconclusive is skipped or, with --strict, fails."""
    tags = {"regressed": "failure", "inconclusive": "failure" if summary["strict"] else "skipped"}
    root = ElementTree.Element("testsuites", name="boostbench check")
    suite = ElementTree.SubElement(root, "testsuite", name="boostbench check")
    for case, name, status, text in _tests(summary):
        test = ElementTree.SubElement(suite, "testcase", classname=printable(case), name=name)
        if tag := tags.get(status, "skipped" * (status == "skipped")):
            ElementTree.SubElement(test, tag, message=printable(text))
        ElementTree.SubElement(test, "system-out").text = printable(text)
    counts = {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        element.attrib |= {"errors": "0", "time": f"{summary['seconds']:.1f}"}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _tests(summary: Summary) -> Iterator[tuple[str, str, str, str]]:
    for each in summary["measures"]:
        text = "{}: from {} to {}, {} (interval {}; allowed {}): {}".format(
            *measure_cells(each, summary)
        )
        yield each["case"], each["name"], each["status"], text
    for case in summary["cases"]:
        if found := case["unfinished"]:
            of_base = "skipped" if found["status"] == "skipped" else "inconclusive"
            status = "regressed" if found["side"] == "head" else of_base
            yield case["name"], f"{found['side']}_fits", status, found["reason"]
    if summary["needs_same_model"]:
        status = {True: "pass", False: "regressed", None: "inconclusive"}[summary["same_model"]]
        lines = [*model_lines(summary["model_change"]), *bisection_lines(summary)]
        yield "model", "same_model", status, " ".join(lines)
