"""A board beside its page: for the terminal, a spreadsheet and a paper."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from boostbench.analysis.board import HOW, BoardContest, board_contests
from boostbench.analysis.wording import figure, in_words, printable
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES
from boostbench.report.board import caption, diagram_file, problems, test_of
from boostbench.report.files import write_csv, write_whole
from boostbench.report.terminal import plain_table
from boostbench.tasks import METRICS

Summary = Mapping[str, Any]

FILE_NAMES = ("results.csv", "board.tex", "ranks.svg")

_PREAMBLE = r"""% Written by boostbench board. Each table can be copied into a paper as it stands.
% Run LaTeX twice if a table takes two pages, to line up the second's head.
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
# What every engine can set without another package. LaTeX knows only some accented letters by
# themselves, but puts these accents on any.
_SETTABLE = re.compile("[ -~ßæÆœŒøØłŁı]")
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0323": "d",
    "\u0327": "c",
}  # fmt: skip
_WIDEST_NAME = 50  # letters of LaTeX; a longer one would push the scores off the page


def export_board(folder: Path, summary: Summary) -> None:
    table, latex, diagram = (folder / name for name in FILE_NAMES)
    contests = board_contests(summary)
    write_csv(table, board_rows(summary))
    tables = (line for each in contests if each.tables for line in _latex_tables(summary, each))
    body = "\n".join(tables) or "No model could be ranked."
    write_whole(latex, f"{_PREAMBLE}{body}\n\\end{{document}}\n")
    write_whole(diagram, diagram_file(summary, contests))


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
        letter, marks = (parts := unicodedata.normalize("NFD", sign))[0], parts[1:]
        if letter.isascii() and letter.isalpha() and (accent := _ACCENTS.get(marks)):
            return rf"\{accent}{{{letter}}}"
        return sign if _SETTABLE.fullmatch(sign) else rf"(U+{ord(sign):04X})\allowbreak{{}}"

    # In braces, or a [ or a * at the start of a row would belong to the line break before it.
    return "{" + "".join(map(one, unicodedata.normalize("NFC", text))) + "}"


def _latex_tables(summary: Summary, contest: BoardContest) -> Iterator[str]:
    standings, how = contest.standings, HOW[contest.name]
    labels = {name: in_latex(LIBRARIES[name].label) for name in standings.means}
    tables, notes = counted(len(contest.tables), "data set"), in_latex(caption(summary, contest))
    is_wide = any(len(in_latex(table)) > _WIDEST_NAME for table in contest.tables)

    def line(*cells: object) -> str:
        return " & ".join(map(str, cells)) + r" \\"

    yield from (r"\begin{table}[ht]", r"\centering")
    yield rf"\caption{{Mean ranks (1 is best) {how}, on {tables}. {notes}}}"
    yield from (r"\begin{tabular}{lrcr}", r"\toprule")
    yield line("Model", "Mean rank", r"95\% interval", "Failed, or no better than a constant")
    yield r"\midrule"
    for name, mean in standings.means.items():
        low, high = standings.interval(name)
        yield line(labels[name], f"{mean:.2f}", f"{low:.2f}--{high:.2f}", contest.n_last(name))
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{table}", "")

    yield r"{\footnotesize\setlength{\tabcolsep}{3pt}"
    yield rf"\begin{{longtable}}{{{'p{5cm}' if is_wide else 'l'}l{'r' * len(labels)}}}"
    yield (
        rf"\caption{{Mean test scores over the folds, {how}. The best is in bold. "
        rf"$\dagger$: no better than a constant prediction. {notes}}} \\"
    )
    names = line("Data set", "Metric", *(rf"\rotatebox{{90}}{label}" for label in labels.values()))
    head = r"\toprule", names, r"\midrule"
    # The first page's head goes with the rows: apart, it is over the wrong columns until a rerun.
    yield from (r"\endfirsthead", *head, r"\endhead", *head)
    for table in contest.tables:
        scores, best, cells = contest.scores(table), contest.best_score(table), []
        for name in labels:
            score = contest.rows[table, name]["score"]
            text = "failed" if score is None else in_latex(figure(score, best))
            if name in contest.firsts(table):
                text = rf"\textbf{text}"
            is_collapsed = score is not None and scores[name] is None
            cells.append(text + r"\rlap{$^\dagger$}" * is_collapsed)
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
        table.add_column("Model", overflow="fold")
        for heading in (
            "Mean rank\n(1 is best)",
            "95% interval",
            "Data sets where it failed,\nor did no better than a constant",
        ):
            table.add_column(heading, justify="right")
        for name, mean in standings.means.items():
            interval = "{:.2f} to {:.2f}".format(*standings.interval(name))
            label = Text.assemble(("● ", LIBRARIES[name].colour), LIBRARIES[name].label)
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
    kept = f" The earlier scores of {in_words(summary['kept'])} were kept." * bool(summary["kept"])
    fits = f"{counted(summary['trials_run'], 'fit')} run, {summary['trials_reused']:,} reused."
    console.print(printable(fits + kept))
