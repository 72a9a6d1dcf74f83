"""A board's rows, one for each table, contest and entrant, and all that is summed up from them."""

import bisect
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from boostbench.analysis.intervals import Estimate
from boostbench.analysis.ranks import Standings, has_collapsed, rank_scores
from boostbench.analysis.results import Result
from boostbench.analysis.timing import typical
from boostbench.analysis.verdict import judge
from boostbench.analysis.wording import in_words
from boostbench.data import Dataset
from boostbench.libraries import LIBRARIES
from boostbench.tasks import METRICS

Row = dict[str, Any]
Table = Mapping[str, Any]  # an entry of a summary's `datasets`

HOW = {
    "defaults": "with default parameters",
    "matched": "with matched settings",
    "tuned": "after tuning",
}
_AMONG = {"matched": "of the libraries with matched settings", "tuned": "of the tuned libraries"}
_TASKS = {"binary": "binary classification", "multiclass": "multiclass classification"}
_ROW_EDGES = (2_000, 5_000, 20_000, 100_000)
_IMBALANCED = 5


def traits(dataset: Dataset) -> dict[str, Any]:
    """What may decide where a library wins, beside the table's shape."""
    sizes = np.bincount(dataset.y) if dataset.classes else None
    return {
        "missing_share": float(np.isnan(dataset.X).mean()),
        "imbalance": None if sizes is None else float(sizes.max() / sizes[sizes > 0].min()),
    }


def _kinds(table: Table, most_rows: int) -> Iterator[tuple[str, int, str]]:
    """For each trait: its heading, and the place and the name of this table's group."""
    at = bisect.bisect(_ROW_EDGES, table["rows"])
    low, high = (0, *_ROW_EDGES, most_rows + 1)[at : at + 2]
    ends = dict.fromkeys([low, min(high - 1, most_rows)])  # no group claims more than was run
    yield "Rows", at, " to ".join(f"{end:,}" for end in ends) if low else f"under {high:,}"
    share = table["categorical_features"] / table["features"]
    at = (share > 0) + (share > 1 / 3)
    yield "Categorical columns", at, ("none", "up to a third of all", "over a third of all")[at]
    at = (table["missing_share"] > 0) + (table["missing_share"] > 0.01)
    yield "Missing values", at, ("none", "up to 1% of values", "over 1% of values")[at]
    if table["imbalance"]:
        at = table["imbalance"] >= _IMBALANCED
        names = (f"under {_IMBALANCED} to 1", f"{_IMBALANCED} to 1 or more")
        yield "Size of the largest class to the smallest", at, names[at]
    task: str = table["task"]
    yield "Task", 0, _TASKS.get(task, task)


class Times(NamedTuple):
    """Those of one machine, over the tables on which it timed all of these entrants."""

    machine: str
    n_tables: int
    seconds: dict[str, Estimate]


@dataclass(frozen=True)
class BoardContest:
    name: str
    datasets: Mapping[str, Table]
    rows: Mapping[tuple[str, str], Row]  # by table and entrant

    @cached_property
    def entrants(self) -> list[str]:
        """One that was skipped on every table, as if it is not installed, takes no part."""
        taking_part = (row["entrant"] for row in self.rows.values() if row["status"] != "skipped")
        return list(dict.fromkeys(taking_part))

    @cached_property
    def absent(self) -> dict[str, list[str]]:
        """For each table of the contest, the entrants that were skipped there, or never ran."""
        ran = {place for place, row in self.rows.items() if row["status"] != "skipped"}
        return {
            table: [name for name in self.entrants if (table, name) not in ran]
            for table in dict.fromkeys(table for table, _ in self.rows)
        }

    @cached_property
    def tables(self) -> list[str]:
        """Those that are ranked: mean ranks compare only over the same tables."""
        return [table for table, absent in self.absent.items() if self.entrants and not absent]

    def is_collapsed(self, row: Row) -> bool:
        table = self.datasets[row["table"]]
        if row["score"] is None or table["constant"]["score"] is None:
            return False
        is_higher = METRICS[table["metric"]].higher_is_better
        return has_collapsed(row["score"], table["constant"]["score"], is_higher)

    def scores(self, table: str) -> dict[str, float | None]:
        """None for a fit that failed or collapsed."""
        rows = [self.rows[table, name] for name in self.entrants]
        return {row["entrant"]: None if self.is_collapsed(row) else row["score"] for row in rows}

    @cached_property
    def ranks(self) -> dict[str, dict[str, float]]:
        """By table, then by entrant."""
        return {
            table: rank_scores(
                self.scores(table), METRICS[self.datasets[table]["metric"]].higher_is_better
            )
            for table in self.tables
        }

    def standings_on(self, tables: Sequence[str]) -> Standings:
        entrants = self.entrants if tables else []
        return Standings({name: [self.ranks[table][name] for table in tables] for name in entrants})

    @cached_property
    def standings(self) -> Standings:
        return self.standings_on(self.tables)

    @cached_property
    def sentence(self) -> str:
        if self.tables and all(self.n_last(name) == len(self.tables) for name in self.entrants):
            return f"No model beat a constant prediction {HOW[self.name]}."
        standings, own = self.standings, self.with_own_settings
        if not own:
            return standings.sentence(HOW[self.name])
        if len(held := standings.contenders(aside=own)) < 2:  # alone, they have no order to tell
            return f"{standings.sentence(f'in the {self.name} contest')} {self.exemption}"
        sentence = f"{standings.sentence(_AMONG[self.name], aside=own)} {self.exemption}"
        ahead = [
            f"{name} ({mean:.2f})"
            for name, mean in standings.means.items()
            if name in own and mean < standings.means[held[0]]
        ]
        if ahead:
            sentence += (
                f" {LIBRARIES[held[0]].label}’s mean rank is behind that of {in_words(ahead)}."
            )
        return sentence

    @cached_property
    def with_own_settings(self) -> list[str]:
        """Those that were neither matched nor tuned, in a contest in which the others were."""
        if not self.tables or self.name == "defaults":
            return []
        # Only an estimator has scores and no version.
        own = (r["entrant"] for r in self.rows.values() if r["fold_scores"] and not r["version"])
        return list(dict.fromkeys(own))

    @cached_property
    def exemption(self) -> str:
        """Of those that took part with settings of their own, if any did."""
        own = self.with_own_settings
        return f"The settings of {in_words(own)} were not {self.name}." if own else ""

    def verdict(self, table: str) -> str:
        """The sentence that `compare` gives on these results."""
        about, known = self.datasets[table], {each.name for each in fields(Result)}
        rows = [about["constant"], *(row for (at, _), row in self.rows.items() if at == table)]
        results = [Result(**{name: row[name] for name in known & row.keys()}) for row in rows]
        return judge(results, about["metric"], about["test_to_train"], table).sentence

    def firsts(self, table: str) -> list[str]:
        """Those with the best score, if the table is ranked and any has one."""
        ranks = self.ranks.get(table, {})
        best = [name for name, rank in ranks.items() if rank == min(ranks.values())]
        return [name for name in best if self.scores(table)[name] is not None]

    def best_score(self, table: str) -> float | None:
        return next((self.rows[table, name]["score"] for name in self.firsts(table)), None)

    def n_first(self, entrant: str) -> int:
        """The tables on which it has the best score, alone or with others."""
        return sum(entrant in self.firsts(table) for table in self.tables)

    def n_last(self, entrant: str) -> int:
        """The tables on which it failed or collapsed."""
        return sum(self.scores(table)[entrant] is None for table in self.tables)

    def shortfall(self, entrant: str) -> float | None:
        """How much of the best entrant's gain over a constant it lacks, on the median table."""
        shares = []
        for table in self.tables:
            best, constant = self.best_score(table), self.datasets[table]["constant"]["score"]
            if best is not None and constant is not None:
                own = self.scores(table)[entrant]
                shares.append(1 if own is None else abs((best - own) / (best - constant)))
        return statistics.median(shares) if shares else None

    def by_trait(self) -> dict[str, dict[str, Standings]]:
        """For each trait in which the tables differ, the standings in each of its groups."""
        groups: dict[str, dict[tuple[int, str], list[str]]] = {}
        most_rows = max((self.datasets[table]["rows"] for table in self.tables), default=0)
        for table in self.tables:
            for trait, place, name in _kinds(self.datasets[table], most_rows):
                groups.setdefault(trait, {}).setdefault((place, name), []).append(table)
        return {
            trait: {name: self.standings_on(own[place, name]) for place, name in sorted(own)}
            for trait, own in groups.items()
            if 1 < len(own) < len(self.tables)
        }

    def times(self) -> list[Times]:
        """Machine by machine, since seconds from two of them do not compare."""
        found: dict[str, dict[str, dict[str, float]]] = {}
        for (table, name), row in self.rows.items():
            if table in self.ranks and row["fit_cpu_seconds"]:
                own = found.setdefault(row["machine"], {}).setdefault(name, {})
                own[table] = row["fit_cpu_seconds"]
        times = []
        for machine, everyone in found.items():
            # One that failed on most tables would take those from all the others.
            most = max(map(len, everyone.values()))
            by_entrant = {name: own for name, own in everyone.items() if 2 * len(own) > most}
            tables = [t for t in self.tables if all(t in own for own in by_entrant.values())]
            if len(tables) > 1:
                seconds = np.array([[own[t] for t in tables] for own in by_entrant.values()])
                # A table's size slows every entrant, so it is no part of their intervals.
                sizes = np.log(seconds).mean(axis=0)
                evened = (seconds / np.exp(sizes - sizes.mean())).tolist()
                estimates = dict(zip(by_entrant, map(typical, evened), strict=True))
                times.append(Times(machine, len(tables), estimates))
        return sorted(times, key=lambda each: -len(each.seconds))


def board_contests(summary: Mapping[str, Any]) -> list[BoardContest]:
    """From a summary's `contests`, `datasets` and `results`."""
    return [
        BoardContest(
            name,
            summary["datasets"],
            {(r["table"], r["entrant"]): r for r in summary["results"] if r["contest"] == name},
        )
        for name in summary["contests"]
    ]


def ranked(contests: Sequence[BoardContest]) -> dict[str, Any]:
    """The part of a summary that follows from its rows."""
    return {
        "sentences": {each.name: each.sentence for each in contests},
        "ranks": [
            {
                "entrant": entrant,
                "contest": each.name,
                "mean_rank": mean,
                "interval": each.standings.interval(entrant),
                "tables": len(each.tables),
            }
            for each in contests
            for entrant, mean in each.standings.means.items()
        ],
        "friedman_p": {each.name: each.standings.friedman_p for each in contests},
        "critical_difference": {each.name: each.standings.critical_difference for each in contests},
        "results": [
            row | {"rank": each.ranks.get(table, {}).get(name), "collapsed": each.is_collapsed(row)}
            for each in contests
            for (table, name), row in each.rows.items()
        ],
    }
