"""A Trial is one piece of work for one library, as plain data. Its key names its outcome."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, get_args

from boostbench.data import Dataset, Split
from boostbench.errors import InputError, unknown
from boostbench.libraries import LIBRARIES, Spec, UnsupportedError, get_adapter
from boostbench.libraries.digest import source_digest
from boostbench.trials.machine import describe_machine
from boostbench.trials.record import strict_json

Encoding = Literal["native", "one_hot", "codes"]
Device = Literal["cpu", "cuda"]
# docs/architecture.md gives the shape of each.
Detail = Literal[
    "curve", "every_round", "training_curve", "diagnostics", "importances", "trees", "snippet",
    "latency", "fingerprint", "partitions", "predictions", "reloaded",
]  # fmt: skip


@dataclass(frozen=True)
class Kind:
    """What a worker does with a trial. A new kind of trial is one more of these."""

    name: str
    function: str  # "module:function", from a Trial to an Outcome
    sources: tuple[str, ...] = ()  # other modules or packages whose code decides the outcome


# The code between any trial and its library.
_SHARED_SOURCES = (
    "boostbench.data.encoding", "boostbench.data.scaling", "boostbench.data.splits",
    "boostbench.libraries.adapter", "boostbench.libraries.construction",
    "boostbench.libraries.estimator",
    "boostbench.libraries.snippet", "boostbench.libraries.spec",
)  # fmt: skip

FIT = Kind(
    "fit",
    "boostbench.trials.fitting:fit_and_score",
    sources=("boostbench.libraries.importers", "boostbench.trials"),
)


@dataclass(frozen=True, eq=False)
class Trial:
    dataset: Dataset
    split: Split
    library: str
    spec: Spec | None = None  # None: the library's defaults
    native: Mapping[str, Any] = field(default_factory=dict)  # laid over the Spec
    threads: int = 1
    seed: int = 0
    timed: bool = False  # warm up first, and report times
    metered: bool = False  # use a worker that has fitted nothing, and report memory
    repeat: int = 0  # tells apart measurements of the same thing
    encoding: Encoding = "native"  # of categorical columns
    sparse: bool = False  # hand the features over as a CSR matrix
    device: Device = "cpu"
    patience: int | None = None  # find the number of rounds by early stopping, then refit
    collect: tuple[Detail, ...] = ()  # what to put in the record's `details`
    kind: Kind = FIT
    options: Mapping[str, Any] = field(default_factory=dict)  # for the kind's function; JSON

    def __post_init__(self) -> None:
        chosen = [("encoding", self.encoding, Encoding), ("device", self.device, Device)]
        for what, name, choices in chosen + [("detail", name, Detail) for name in self.collect]:
            if name not in get_args(choices):
                raise unknown(what, name, get_args(choices))
        if self.patience is not None and self.patience < 1:
            raise InputError(f"patience must be 1 or more, not {self.patience}")

    def describe(self) -> dict[str, Any]:
        """The trial as its record shows it."""
        return {
            "kind": self.kind.name,
            "dataset": self.dataset.name,
            "split": self.split.name,
            "library": self.library,
            "spec": None if self.spec is None else asdict(self.spec),
            "native": dict(self.native),
            "threads": self.threads,
            "seed": self.seed,
            "timed": self.timed,
            "metered": self.metered,
            "repeat": self.repeat,
            "encoding": self.encoding,
            "sparse": self.sparse,
            "device": self.device,
            "patience": self.patience,
            "collect": sorted(self.collect),
            "options": dict(self.options),
        }

    def without_data(self) -> dict[str, Any]:
        """The other fields. A worker is sent a data set once, not with every trial."""
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    @property
    def is_measured(self) -> bool:
        """Whether the outcome belongs to one machine."""
        return self.timed or self.metered or "latency" in self.collect

    def software(self) -> dict[str, str | None]:
        """The library's version, and a digest of the harness's code that the outcome rests on."""
        function_module = self.kind.function.partition(":")[0]
        modules = (LIBRARIES[self.library].module, function_module, *self.kind.sources)
        code = "".join(source_digest(module) for module in (*modules, *_SHARED_SOURCES))
        return {
            self.library: library_version(self.library),
            "boostbench": hashlib.sha256(code.encode()).hexdigest()[:12],
        }

    @cached_property
    def key(self) -> str:
        """A hash of everything that can change the outcome."""
        dataset = self.dataset
        uses_names = "snippet" in self.collect or "fingerprint" in self.collect
        identity = self.describe() | {
            "dataset": dataset.fingerprint,
            "names": uses_names and dataset.naming(),
            "split": self.split.fingerprint,
            "native": repr(sorted(self.native.items())),  # JSON has one null for None and infinity
            "software": self.software(),
            "machine": describe_machine() if self.is_measured else None,
        }
        return hashlib.sha256(strict_json(identity, sort_keys=True).encode()).hexdigest()


def library_version(library: str) -> str | None:
    """The version that is installed, or None."""
    try:
        return get_adapter(library).version()
    except UnsupportedError:
        return None
