"""A Trial is one piece of work for one library, as plain data. Its key names its outcome."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from boostbench.data import Dataset, Split
from boostbench.libraries import LIBRARIES, Spec, UnsupportedError, get_adapter
from boostbench.libraries.digest import source_digest
from boostbench.trials.machine import describe_machine
from boostbench.trials.record import strict_json


@dataclass(frozen=True)
class Kind:
    """What a worker does with a trial. A new kind of trial is one more of these."""

    name: str
    function: str  # "module:function", from a Trial to an Outcome
    sources: tuple[str, ...] = ()  # other modules or packages whose code decides the outcome


FIT = Kind(
    "fit",
    "boostbench.trials.fitting:fit_and_score",
    sources=("boostbench.data.encoding", "boostbench.trials.memory", "boostbench.trials.metrics"),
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
    kind: Kind = FIT
    options: Mapping[str, Any] = field(default_factory=dict)  # for the kind's function; JSON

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
            "options": dict(self.options),
        }

    @cached_property
    def key(self) -> str:
        """A hash of everything that can change the outcome."""
        function_module = self.kind.function.partition(":")[0]
        modules = (LIBRARIES[self.library].module, function_module, *self.kind.sources)
        identity = self.describe() | {
            "dataset": self.dataset.fingerprint,
            "split": self.split.fingerprint,
            "version": library_version(self.library),
            "code": [source_digest(module) for module in modules],
            "machine": describe_machine() if self.timed or self.metered else None,
        }
        return hashlib.sha256(strict_json(identity, sort_keys=True).encode()).hexdigest()


def library_version(library: str) -> str | None:
    """The version that is installed, or None."""
    try:
        return get_adapter(library).version()
    except UnsupportedError:
        return None
