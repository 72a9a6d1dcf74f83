"""A comparison's summary, contest by contest, in the order that pages and the terminal show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from boostbench.data.messages import counted
from boostbench.libraries import CONSTANT

Result = dict[str, Any]

TITLES = {
    "matched": "Matched settings",
    "defaults": "Each library’s defaults",
    "tuned": "Each library tuned",
}
_MOST_COLUMNS = 12
_MOST_CLASSES = 20


@dataclass(frozen=True)
class Contest:
    """One contest's part of a summary."""

    name: str
    title: str
    verdict: dict[str, Any]
    ranked: list[Result]  # the results that finished, best first
    baselines: list[Result]

    @property
    def scale(self) -> float | None:
        """The score whose digits all scores are shown to."""
        return self.ranked[0]["score"] if self.ranked else None

    @property
    def gaps(self) -> dict[str, dict[str, Any]]:
        return {gap["entrant"]: gap for gap in self.verdict["gaps"]}

    @property
    def featured(self) -> Result:
        """The result that is looked at closely: the recommended one, or else the best."""
        name = self.verdict["recommended"] or self.verdict["leader"]
        return next((each for each in self.ranked if each["entrant"] == name), self.ranked[0])

    @property
    def charted(self) -> list[Result]:
        """A beaten baseline lies so far off that it would squeeze the boosters into a dot."""
        standing = {name for name, gap in self.gaps.items() if not gap["beaten"]}
        return self.ranked + [each for each in self.baselines if each["entrant"] in standing]

    @property
    def costed(self) -> list[Result]:
        """Quickest first, and baselines last."""
        by_time = sorted(self.ranked, key=lambda each: each["fit_seconds"] or float("inf"))
        return by_time + [each for each in self.baselines if each["entrant"] != CONSTANT]

    @property
    def top_columns(self) -> list[str]:
        """The columns that matter most to any library."""
        tables = [each["importances"]["columns"] for each in self.ranked if each["importances"]]
        shares = {name: [t[name]["share"] for t in tables] for name in (tables or [{}])[0]}
        top = sorted(shares, key=lambda name: -max(shares[name]))[:_MOST_COLUMNS]
        return sorted(top, key=lambda name: -sum(shares[name]))

    def errors(self, kind: str) -> dict[str, Any]:
        return {each["entrant"]: each["errors"][kind] for each in self.ranked}

    @property
    def shown_recalls(self) -> list[int]:
        """Positions in a result's recalls: all of them, or the worst where there are too many."""
        recalls = self.featured["errors"]["recall"]
        worst = sorted(range(len(recalls)), key=lambda at: recalls[at]["share"])
        return sorted(worst[:_MOST_CLASSES])


def contests(summary: Mapping[str, Any]) -> list[Contest]:
    def finished(results: list[Result], name: str | None) -> list[Result]:
        chosen = [each for each in results if each["contest"] == name and each["status"] == "ok"]
        return sorted(chosen, key=lambda each: each["score"], reverse=summary["higher_is_better"])

    baselines = finished(summary["baselines"], None)
    return [
        Contest(name, TITLES[name], verdict, finished(summary["results"], name), baselines)
        for name, verdict in summary["verdicts"].items()
    ]


def audit_outcome(audit: Mapping[str, Any]) -> str:
    """The audit of the compared model, in a word or two."""
    if audit.get("known_finding"):
        return "known finding"
    return audit.get("status", "").replace("_", " ")


def splitting(summary: Mapping[str, Any]) -> str:
    """How the rows were split, as a noun phrase."""
    data, folds = summary["dataset"], summary["folds"]
    if summary["own_folds"]:
        return f"{counted(len(summary['splits']), 'split')} of your own"
    if data["test_rows"]:
        return f"{data['test_rows']:,} given test rows"
    group = data["group"] or data.get("query")
    grouped = "" if group is None else f", grouped by {group}"
    if data["time"] is not None:
        return f"{folds} folds, forward in {data['time']}{grouped}"
    repeats = f"{summary['repeats']} × " if summary["repeats"] > 1 else ""
    return f"{repeats}{folds} folds{grouped}"
