"""The front page of a folder of runs: three answers, then what each run found."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from boostbench.analysis.board import HOW, board_contests
from boostbench.analysis.wording import in_words
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES
from boostbench.report import check_wording, contests, crosscheck, study, suites, tuning
from boostbench.report.site_answers import Summary, answers, headline


class Listing(NamedTuple):
    """How the front page lists the runs of one kind."""

    section: str  # its id
    heading: str
    about: str
    name: Callable[[Summary], str]
    finding: Callable[[Summary], str]  # the headline of the run's own page


def _compared(run: Summary) -> str:
    added = [each["entrant"] for each in run["results"] if each["entrant"] not in LIBRARIES]
    return ", with ".join(filter(None, [run["dataset"]["name"], in_words([*dict.fromkeys(added)])]))


def _recommended(run: Summary) -> str:
    advice = contests.recommendation(run)
    doubts = [each["message"] for each in contests.warnings(run) if each["kind"] == "calibration"]
    return " ".join([advice.sentence, *advice.caveats, *doubts])


_LISTINGS = {
    "compare": Listing(
        "comparisons",
        "Which model suits one data set?",
        "A comparison cross-validates the libraries on one data set, and recommends one model.",
        _compared,
        _recommended,
    ),
    "board": Listing(
        "boards",
        "Which library ranks best over many data sets?",
        "A board ranks the libraries by their cross-validated scores on each data set.",
        lambda run: f"Board of {counted(len(run['tables']), 'data set')}",
        lambda run: board_contests(run)[0].sentence,
    ),
    "suite": Listing(
        "benchmarks",
        "What does training cost?",
        "Each suite varies one thing, and measures fit time, memory and test loss.",
        lambda run: suites.SUITES[run["suite"]].question,
        lambda run: suites.read(run)["sentence"],
    ),
    "crosscheck": Listing(
        "cross-checks",
        "Do the libraries compute what they should?",
        "The cross-check computes every split and leaf of each library's models again.",
        lambda run: "Cross-check",
        crosscheck.headline,
    ),
    "study": Listing(
        "studies",
        "Do published results hold?",
        "A study reruns a publication, and judges each of its numbers and claims.",
        lambda run: run["title"],
        study.headline,
    ),
    "check": Listing(
        "checks",
        "What did a new release change?",
        "A check compares two releases, builds or models, in time, memory and score.",
        lambda run: f"From {run['base']} to {run['head']}",
        check_wording.sentence,
    ),
    "diff": Listing(
        "differences",
        "Where do two models differ?",
        "Two saved models are compared tree by tree.",
        lambda run: in_words(run["files"]),
        lambda run: run["sentence"],
    ),
    "tune": Listing(
        "searches",
        "What does tuning gain?",
        "A hyperparameter search of one library, scored on rows that the search never saw.",
        lambda run: f"{LIBRARIES[run['library']].label} on {run['dataset']['name']}",
        tuning.answer,
    ),
}


def site_summary(runs: Mapping[str, tuple[str, Summary]], name: str) -> dict[str, Any]:
    """`runs` gives each folder's latest run, with its kind."""
    latest = max((summary for _, summary in runs.values()), key=lambda each: each["finished"])
    by_kind: dict[str, dict[str, Summary]] = {}
    for folder, (kind, summary) in runs.items():
        by_kind.setdefault(kind, {})[quote(folder)] = summary
    return {
        "runs": by_kind,
        "environment": latest["environment"],
        "finished": latest["finished"],
        "command": shlex.join(["boostbench", "report", name]),
    }


def page_variables(summary: Summary) -> dict[str, Any]:
    runs = summary["runs"]
    # A bench run only lists suites, each of which has its own machine.
    named = {unquote(at): run for kind in runs if kind != "bench" for at, run in runs[kind].items()}
    return {
        "answers": (found := answers(runs)),
        "headline": headline(found),
        "listings": {kind: listing for kind, listing in _LISTINGS.items() if kind in runs},
        "HOW": HOW,
        "unquote": unquote,
        "machines": suites.machines(named),
    }
