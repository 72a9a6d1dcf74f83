"""A Trial is one piece of work for one library, as plain data. Its key names its outcome."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, Self, get_args

from boostbench.data import Dataset, Split
from boostbench.errors import InputError, unknown
from boostbench.libraries import Entrant, Spec, library_version
from boostbench.libraries.digest import code_digest
from boostbench.libraries.entrants import Release, asks_for_gpu
from boostbench.libraries.gpu import describe_gpu
from boostbench.libraries.registry import modules_of
from boostbench.trials.machine import package_versions
from boostbench.trials.record import strict_json

Encoding = Literal["native", "one_hot", "codes"]
Device = Literal["cpu", "cuda"]
# docs/architecture.md gives the shape of each.
Detail = Literal[
    "curve", "every_round", "training_curve", "defaults", "importances", "trees", "snippet",
    "latency", "fingerprint", "partitions", "predictions", "reloaded", "export", "cpu_seconds",
]  # fmt: skip


@dataclass(frozen=True)
class Kind:
    """What a worker does with a trial. A new kind of trial is one more of these."""

    name: str
    function: str  # "module:function", from a Trial to an Outcome


FIT = Kind("fit", "boostbench.trials.evaluate:evaluate")


@dataclass(frozen=True, eq=False)
class Trial:
    dataset: Dataset
    split: Split
    library: str  # its name or, for a user's own, where its adapter lies
    spec: Spec | None = None  # None: the library's defaults
    native: Mapping[str, Any] = field(default_factory=dict)  # laid over the Spec
    release: Release | None = None  # of the library, if not the installed one
    threads: int = 1
    seed: int = 0
    timed: bool = False  # warm up first, and report times
    metered: bool = False  # use a worker that has fitted nothing, and report memory
    repeat: int = 0  # tells apart measurements of the same thing
    encoding: Encoding = "native"  # of categorical columns
    sparse: bool = False  # hand the features over as a CSR matrix
    device: Device = "cpu"
    patience: int | None = None  # find the number of rounds by early stopping, then refit
    # In a search, the split's test rows choose the rounds, by this metric, and there is no refit.
    search_metric: str | None = None
    budgeted: bool = False  # its seconds count against a budget
    requires: tuple[str, ...] = ()  # abilities and settings without which it is skipped
    collect: tuple[Detail, ...] = ()  # what to put in the record's `details`
    kind: Kind = FIT
    options: Mapping[str, Any] = field(default_factory=dict)  # for the kind's function; JSON
    # Its place in the table of results, which changes no outcome.
    entrant: str = ""  # the library's name, unless it was entered under another
    case: str = ""  # the contest, the case of a suite, or the candidate of a search

    def __post_init__(self) -> None:
        chosen = [("encoding", self.encoding, Encoding), ("device", self.device, Device)]
        for what, name, choices in chosen + [("detail", name, Detail) for name in self.collect]:
            if name not in get_args(choices):
                raise unknown(what, name, get_args(choices))
        if self.patience is not None and self.patience < 1:
            raise InputError(f"patience must be 1 or more, not {self.patience}")

    @classmethod
    def of(cls, entrant: Entrant, dataset: Dataset, split: Split, **fields: Any) -> Self:
        """A user's estimator gets its table untransformed, and takes no settings of a contest."""
        if entrant.is_estimator:
            fields |= {"spec": None, "patience": None}
        own: dict[str, Any] = {"native": entrant.native, "release": entrant.release}
        own["device"] = fields.pop("device", entrant.device)
        return cls(dataset, split, entrant.library, entrant=entrant.name, **own, **fields)

    def place(self) -> dict[str, Any]:
        return {
            "entrant": self.entrant or self.library,
            "table": self.dataset.name,
            "case": self.case,
            "split": self.split.name,
            "repeat": self.repeat,
        }

    def describe(self) -> dict[str, Any]:
        """What was asked, as its record shows it."""
        asked = {k: v for k, v in self.without_data().items() if k not in self.place()}
        return asked | {
            "kind": self.kind.name,
            "device": "cuda" if self.uses_gpu else "cpu",
            "collect": sorted(self.collect),
            "release": self.release and self.release.identity,
        }

    def without_data(self) -> dict[str, Any]:
        """The other fields. A worker is sent a data set once, not with every trial."""
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    @property
    def is_measured(self) -> bool:
        """Whether the outcome belongs to one machine."""
        return self.timed or self.metered or "latency" in self.collect

    @property
    def uses_gpu(self) -> bool:
        return asks_for_gpu(self.library, self.native, self.device)

    def hardware(self) -> dict[str, str | None]:
        """Another GPU or driver may build another model, where another CPU builds the same."""
        return {"gpu": describe_gpu()} if self.uses_gpu else {}

    def software(self) -> dict[str, str | None]:
        """The library's version, and a digest of the harness's code that the outcome rests on."""
        modules = [self.kind.function.partition(":")[0], *modules_of(self.library)]
        if like := self.options.get("like"):  # a study's reference, which follows that library
            modules += modules_of(like[0])
        version = self.release.identity if self.release else library_version(self.library)
        return {self.library: version, "boostbench": code_digest(*modules)}

    @cached_property
    def key(self) -> str:
        """A hash of everything that can change its scores. Of the machine, only a GPU can."""
        uses_names = "snippet" in self.collect or "fingerprint" in self.collect
        identity = self.describe() | {
            **dict.fromkeys(("timed", "metered", "budgeted")),
            "dataset": self.dataset.fingerprint,
            "positive": self.dataset.positive,
            "names": uses_names and self.dataset.naming(),
            "split": self.split.fingerprint,
            "repeat": self.repeat,
            "native": repr(sorted(self.native.items())),  # JSON has one null for None and infinity
            "software": self.software(),
            "packages": package_versions(),
            **self.hardware(),
        }
        return hashlib.sha256(strict_json(identity, sort_keys=True).encode()).hexdigest()
