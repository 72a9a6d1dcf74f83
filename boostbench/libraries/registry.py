"""The libraries that boostbench can run, and those that a user enters.

A library is a folder here, with a file NAME.toml that gives the fields of its `Library`.
"""

import colorsys
import importlib.util
import pkgutil
import sys
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from boostbench.errors import InputError, listed, unknown
from boostbench.libraries.adapter import Adapter, UnsupportedError

REFERENCE, CONSTANT = "reference", "constant"
# The libraries' own colours are Okabe and Ito's and Paul Tol's, which colour-blind readers can tell
# apart. These are others of theirs, and mid-tones, which show on a dark page too.
_SPARE_COLOURS = ("#D55E00", "#AA4499", "#117733", "#EE3377", "#8C6D31", "#999933", "#7B68EE")
_GOLDEN_TURN = 0.381966  # hues this far apart never repeat
_MARKERS = ("circle", "square", "triangle-up", "diamond", "triangle-down")
_entered_folders: set[Path] = set()  # of the user's files that were run
_spares_taken: ContextVar[dict[str, int] | None] = ContextVar("spares_taken", default=None)


class Pace(NamedTuple):
    """Microseconds that one tree takes on one thread, for a first estimate of a run's length."""

    tree: float = 500
    column: float = 10  # more, for each column
    cell: float = 0.05  # more, for each column in each row
    category: float = 1  # a categorical column costs as much as so many others
    rounds: int = 200  # at its defaults
    # Without histograms, each step of a tree's depth is another pass over the rows, and `column`
    # and `cell` are for one pass.
    depth_parameter: str = ""
    default_depth: int = 1
    spec_depth: int = 1  # at a Spec's defaults


@dataclass(frozen=True, kw_only=True)
class Library:
    name: str
    label: str
    colour: str
    marker: str
    # A contender can win. The reference is ranked but never recommended. A baseline is a floor.
    role: Literal["contender", "reference", "baseline"] = "contender"
    order: int = 0
    # The runs that it joins unasked: "default" is compare's; "histogram", "symmetric" and "exact"
    # are the suites' races of such trees; "slow" runs in their smaller cases only; "gpu" is
    # the device suite's.
    groups: list[str] = field(default_factory=list)
    package: str = ""
    distribution: str = ""  # "its name for pip:its module", if another release can be entered
    releases: list[str] = field(default_factory=list)  # those that the versions suite pins
    adapter: str = ""  # "module:Class" in its folder
    importer: str = ""  # the module that turns its models into the reference's
    model_classes: list[str] = field(default_factory=list)  # how their modules' names start
    dask_module: str = ""  # the module whose `train` fits one model over Dask's workers
    model_file: str = ""  # a regular expression that its saved models match
    pace: Pace | None = None
    search: dict[str, Any] = field(default_factory=dict)  # see tuning/space.py
    cases: dict[str, Any] = field(default_factory=dict)  # see crosscheck/cases.py
    departures: dict[str, Any] = field(default_factory=dict)  # see crosscheck/cases.py
    study: dict[str, Any] = field(default_factory=dict)  # see study/parameters.py


class _Libraries(dict[str, Library]):
    """It also answers for a name that a user entered, with a look that follows from the name."""

    def __missing__(self, name: str) -> Library:
        taken, n_spares = _spares_taken.get(), len(_SPARE_COLOURS)
        taken = {} if taken is None else taken
        if name not in taken:
            usual = zlib.crc32(name.encode())
            in_turn = ((usual + step) % n_spares for step in range(n_spares))
            taken[name] = next((at for at in in_turn if at not in taken.values()), len(taken))
        marker = _MARKERS[taken[name] % len(_MARKERS)]
        return Library(name=name, label=name, colour=_spare_colour(taken[name]), marker=marker)

    @contextmanager
    def distinct_looks(self) -> Iterator[None]:
        """For one page: a name whose usual colour another has taken gets the next free one."""
        token = _spares_taken.set({})
        try:
            yield
        finally:
            _spares_taken.reset(token)


def _spare_colour(number: int) -> str:
    if number < len(_SPARE_COLOURS):
        return _SPARE_COLOURS[number]
    channels = colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, 0.5, 0.55)
    return "#" + "".join(f"{round(255 * each):02X}" for each in channels)


def _described(path: Path) -> Library:
    fields = tomllib.loads(path.read_text(encoding="utf-8"))
    fields["pace"] = Pace(**fields["pace"]) if "pace" in fields else None
    return Library(name=path.stem, package=f"{__package__}.{path.parent.name}", **fields)


_FOUND = sorted(
    map(_described, Path(__file__).parent.glob("*/*.toml")), key=lambda each: each.order
)
LIBRARIES = _Libraries({library.name: library for library in _FOUND})


def in_group(group: str) -> tuple[str, ...]:
    return tuple(name for name, library in LIBRARIES.items() if group in library.groups)


DEFAULT_LIBRARIES = in_group("default")


def adapter_source(library: str) -> str:
    """`module:Class` or `file.py:Class`. A user's library is known by that alone."""
    if library not in LIBRARIES:
        return library
    return f"{LIBRARIES[library].package}.{LIBRARIES[library].adapter}"


@cache
def get_adapter(library: str) -> Adapter:
    return resolve(adapter_source(library))()


def resolve(source: str) -> Any:
    """What `file.py:name` or `module:name` stands for. This runs the user's code."""
    place, _, name = source.rpartition(":")
    if place.endswith(".py"):
        return attrgetter(name)(_import_file(Path(place)))
    return pkgutil.resolve_name(source)


@cache
def _import_file(path: Path) -> Any:
    """As Python runs a script: it may import the files beside it."""
    spec = importlib.util.spec_from_file_location(f"entered_{zlib.crc32(bytes(path))}", path)
    assert spec is not None
    _prefer(path.parent)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Not through the loader, whose cached bytecode outlives an edit made within a second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _prefer(folder: Path) -> None:
    """Two checkouts of one project have modules of the same names, and each must get its own."""
    others = {Path.cwd(), *_entered_folders} - {folder}
    for name, module in list(sys.modules.items()):
        file, top = Path(getattr(module, "__file__", None) or ""), name.partition(".")[0]
        for place in (top, f"{top}.py"):
            if (folder / place).exists() and any(file.is_relative_to(o / place) for o in others):
                del sys.modules[name]
                _import_file.cache_clear()  # the files that imported it are read anew
    ahead = (at for at, entry in enumerate(sys.path) if Path(entry).resolve() in others)
    sys.path.insert(next(ahead, len(sys.path)), str(folder))
    _entered_folders.add(folder)


def modules_of(library: str) -> list[str]:
    """Where its adapter's and its importer's code begins."""
    importer = LIBRARIES[library].importer
    adapter = adapter_source(library).rpartition(":")[0]
    return [adapter, f"{LIBRARIES[library].package}.{importer}"] if importer else [adapter]


def library_version(library: str) -> str | None:
    """The version that is installed, or None."""
    try:
        return get_adapter(library).version()
    except UnsupportedError:
        return None


def choose_libraries(names: Iterable[str]) -> list[str]:
    """The boosters that a user named, once each, or an error that lists them all."""
    choices = [name for name, library in LIBRARIES.items() if library.role != "baseline"]
    chosen = list(dict.fromkeys(name.lower() for name in names))
    for name in chosen:
        if name not in choices:
            raise unknown("library", name, choices)
    if not chosen:
        raise InputError(f"no library was named; choose from {listed(choices)}")
    return chosen
