"""`board --add-to`: what a finished board allows a later run, and what that run keeps of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from boostbench.analysis.board import Row
from boostbench.analysis.wording import in_words
from boostbench.data.sources import BOARD
from boostbench.errors import InputError, listed
from boostbench.trials import Store
from boostbench.trials.store import FILE_NAME


@dataclass(frozen=True, kw_only=True)
class EarlierBoard:
    """The keys of its summary. A run that joins no board has an empty one, which is false."""

    folder: Path | None = None
    tables: Sequence[str] = ()
    contests: Sequence[str] = ()
    ranks: Sequence[Mapping[str, Any]] = ()
    results: Sequence[Row] = ()
    warnings: Sequence[str] = ()
    datasets: dict[str, dict[str, Any]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    machines: dict[str, dict[str, Any]] = field(default_factory=dict)
    rules: dict[str, Any] = field(default_factory=dict)
    command: str = ""

    @classmethod
    def found_in(cls, folder: Path | None) -> Self:
        """The latest board that finished there, if any did."""
        if folder is None or not (folder / FILE_NAME).is_file():
            return cls()
        with Store(folder) as store:
            summary = next(iter(store.runs("board")), None)
        if summary is None:
            return cls()
        names = {each.name for each in fields(cls)} - {"folder"}
        return cls(folder=folder, **{name: summary[name] for name in names})

    def __bool__(self) -> bool:
        return self.folder is not None

    @property
    def own_tables(self) -> list[str]:
        """Those that are not built in, so that only their user can say where they lie."""
        return [name for name in self.tables if name not in BOARD]

    @property
    def tuned_tables(self) -> set[str]:
        return {row["table"] for row in self.results if row["contest"] == "tuned"}

    def tables_to_run(self) -> list[str]:
        """Where the user names none."""
        if own := self.own_tables:
            raise InputError(f"name the data sets of that board again, as DATA: {listed(own)}")
        return list(self.tables)

    def binding_rules(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those that its scores rest on, which the user's may not contradict."""
        binding = ["folds", "max_rows", "seed"]
        binding += ["settings"] * ("matched" in self.contests)
        binding += ["trials", "budget", "tuned_tables"] * ("tuned" in self.contests)
        rules = {name: self.rules[name] for name in binding}
        for name, value in given.items():
            if value != rules.get(name, value):
                flag = "--set" if name == "settings" else f"--{name.replace('_', '-')}"
                had = f"no {flag}" if rules[name] is None else f"{flag} {rules[name]}"
                raise InputError(
                    f"the board in {self.folder} was run with {had}, not {value}, and whoever is "
                    "added must be scored as the others were"
                )
        return rules

    def check_addition(
        self, tables: Collection[str], contests: Sequence[str], added: Sequence[str]
    ) -> None:
        """A board takes new entrants, a new contest among several, or new tables for everyone."""
        if len(added) < 2 and (new := [name for name in contests if name not in self.contests]):
            raise InputError(
                f"{new[0]!r} is not on that board, which has {listed(self.contests)}; "
                "to add that contest, name all who take part"
            )
        if new := [name for name in tables if name not in self.tables]:
            everyone = dict.fromkeys(e["entrant"] for e in self.ranks if e["contest"] != "tuned")
            if len(new) < len(tables) or not everyone.keys() <= set(added):
                raise InputError(
                    f"{new[0]!r} is not on that board; to add data sets, give only new ones, "
                    f"and name every entrant: {listed(everyone)}"
                )
            return
        replaced = [r for r in self.results if r["entrant"] in added and r["contest"] in contests]
        if lost := [row for row in replaced if row["table"] not in tables]:
            names = listed(dict.fromkeys(row["table"] for row in lost))
            raise InputError(
                f"{lost[0]['entrant']} is on that board, and would lose its scores on {names}; "
                "name those data sets too, or enter it under another name"
            )

    def has_changed(self, table: str, identity: str) -> bool:
        """Whether its scores there were of other rows, other folds or another metric."""
        return table in self.tables and self.datasets[table]["identity"] != identity

    def rows_kept(self, new: Sequence[Row]) -> list[Row]:
        """An entrant that ran again on the board's own tables loses its old rows."""
        ran = {(row["contest"], row["entrant"]) for row in new if row["table"] in self.tables}
        return [row for row in self.results if (row["contest"], row["entrant"]) not in ran]

    def commands_with(self, command: str) -> str:
        """One a line, in the order in which they built the board."""
        return "\n".join(dict.fromkeys(f"{self.command}\n{command}".strip().split("\n")))


def mixed_versions(rows: Sequence[Row]) -> list[str]:
    """Warnings, as after tables or a contest were added to a board with another release."""
    versions: dict[str, set[str]] = {}
    for row in rows:
        versions.setdefault(row["entrant"], set()).update(filter(None, [row["version"]]))
    return [
        f"The scores of {name} are from several versions: {in_words(sorted(own))}."
        for name, own in versions.items()
        if len(own) > 1
    ]
