"""A board beside its page: for the terminal, a spreadsheet and a paper."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from boostbench.analysis.board import HOW, BoardContest, board_contests
from boostbench.analysis.wording import figure, printable
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES
from boostbench.report.board import diagram_file, problems, test_of
from boostbench.report.files import write_csv, write_whole
from boostbench.report.terminal import plain_table
from boostbench.tasks import METRICS

Summary = Mapping[str, Any]

FILE_NAMES = ("results.csv", "board.tex", "ranks.svg")

_PREAMBLE = r"""% Written by boostbench board. Each table can be copied into a paper as it stands.
\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,longtable}
\begin{document}
"""
_IN_LATEX = {sign: rf"\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "’": "'",
    "−": "$-$", "–": "--", "²": "$^2$",
}  # fmt: skip
# What every engine can set without another package: ASCII, and letters with the usual accents.
_SETTABLE = re.compile("[ -~]|[A-Za-z][\u0300-\u0303\u0308]|[cC]\u0327|[aA]\u030a|[ßæÆøØ]")


def export_board(folder: Path, summary: Summary) -> None:
    table, latex, diagram = (folder / name for name in FILE_NAMES)
    contests = board_contests(summary)
    write_csv(table, board_rows(summary))
    tables = (line for each in contests if each.tables for line in _latex_tables(each))
    body = "\n".join(tables) or "No entrant could be ranked."
    write_whole(latex, f"{_PREAMBLE}{body}\n\\end{{document}}\n")
    write_whole(diagram, diagram_file(contests))


def board_rows(summary: Summary) -> list[dict[str, Any]]:
    """A table that could not be run has one row, with the reason."""
    rows = [
        {name: row[name] for name in ("table", "contest", "entrant", "status", "rank")}
        | {"metric": summary["datasets"][row["table"]]["metric"], "score": row["score"]}
        | dict(zip(("score_low", "score_high"), row["interval"] or (None, None), strict=True))
        | {name: row[name] for name in ("collapsed", "fit_cpu_seconds", "machine", "version")}
        | {"reason": row["reason"]}
        | row["metrics"]
        for row in summary["results"]
    ]
    return rows + [
        {"table": name, "status": "skipped", "reason": reason}
        for name, reason in summary["left_out"].items()
    ]


def in_latex(text: str) -> str:
    """A user's text as text. A character that LaTeX may lack is given by its number."""

    def one(sign: str) -> str:
        if sign in _IN_LATEX:
            return _IN_LATEX[sign]
        is_settable = _SETTABLE.fullmatch(unicodedata.normalize("NFD", sign))
        return sign if is_settable else f"(U+{ord(sign):04X})"

    # In braces, or a [ or a * at the start of a row would belong to the line break before it.
    return "{" + "".join(map(one, unicodedata.normalize("NFC", text))) + "}"


def _latex_tables(contest: BoardContest) -> Iterator[str]:
    standings, how = contest.standings, HOW[contest.name]
    labels = {name: in_latex(LIBRARIES[name].label) for name in standings.means}
    tables = counted(len(contest.tables), "table")

    def line(*cells: object) -> str:
        return " & ".join(map(str, cells)) + r" \\"

    yield from (r"\begin{table}[ht]", r"\centering")
    yield rf"\caption{{Mean ranks on {tables} {how}. {in_latex(test_of(standings))}}}"
    yield from (r"\begin{tabular}{lrcr}", r"\toprule")
    yield line("Entrant", "Mean rank", r"95\% interval", "Failed or collapsed")
    yield r"\midrule"
    for name, mean in standings.means.items():
        low, high = standings.interval(name)
        yield line(labels[name], f"{mean:.2f}", f"{low:.2f}--{high:.2f}", contest.n_last(name))
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{table}", "")

    yield r"{\footnotesize\setlength{\tabcolsep}{3pt}"
    yield rf"\begin{{longtable}}{{ll{'r' * len(labels)}}}"
    yield (
        rf"\caption{{Mean scores over the folds {how}. The best is in bold. "
        r"$\dagger$: no better than a constant.} \\"
    )
    yield r"\toprule"
    yield line("Table", "Metric", *(rf"\rotatebox{{90}}{label}" for label in labels.values()))
    yield from (r"\midrule", r"\endhead")
    for table in contest.tables:
        scores, best, cells = contest.scores(table), contest.best_score(table), []
        for name in labels:
            score = contest.rows[table, name]["score"]
            text = "failed" if score is None else in_latex(figure(score, best))
            if name in contest.firsts(table):
                text = rf"\textbf{text}"
            cells.append(text + r"$^\dagger$" * (score is not None and scores[name] is None))
        metric = METRICS[contest.datasets[table]["metric"]]
        arrow = r" $\uparrow$" if metric.higher_is_better else r" $\downarrow$"
        yield line(in_latex(table), in_latex(metric.label) + arrow, *cells)
    yield r"\midrule"
    yield line("Mean rank", "", *(f"{mean:.2f}" for mean in standings.means.values()))
    yield from (r"\bottomrule", r"\end{longtable}}", r"\clearpage", "")


def show_board(console: Console, summary: Summary) -> None:
    contests = board_contests(summary)
    for contest in contests:
        standings, table = contest.standings, plain_table()
        console.print(printable(contest.sentence), style="bold")
        table.add_column("Entrant", overflow="fold")
        for heading in ("Mean rank", "95% interval", "Failed or collapsed"):
            table.add_column(heading, justify="right")
        for name, mean in standings.means.items():
            interval = "{:.2f} to {:.2f}".format(*standings.interval(name))
            label = Text.assemble(("● ", LIBRARIES[name].colour), name)
            table.add_row(label, f"{mean:.2f}", interval, str(contest.n_last(name)))
        if contest.tables:
            console.print(table)
            console.print(test_of(standings), end="\n\n")
    for problem in problems(summary, contests):
        console.print(printable(str(problem)), style="red" if problem.is_failure else "yellow")
    for name, about in summary["datasets"].items():
        for warning in about["warnings"]:
            console.print(printable(f"{name}: {warning}"), style="yellow")
    for warning in summary["warnings"]:
        console.print(printable(warning), style="yellow")
    kept = f" The scores of {', '.join(summary['kept'])} were kept." * bool(summary["kept"])
    console.print(
        printable(f"{summary['trials_run']} trials run, {summary['trials_reused']} reused.{kept}")
    )
