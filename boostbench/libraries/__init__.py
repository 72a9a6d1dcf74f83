"""One folder a library, behind one interface."""

from boostbench.libraries.adapter import Adapter, EvalSet, UnsupportedError, configure
from boostbench.libraries.entrants import Entrant, choose_entrants
from boostbench.libraries.registry import (
    CONSTANT,
    DEFAULT_LIBRARIES,
    LIBRARIES,
    REFERENCE,
    choose_libraries,
    get_adapter,
    in_group,
    library_version,
)
from boostbench.libraries.spec import Spec, Translation

__all__ = [
    "CONSTANT",
    "DEFAULT_LIBRARIES",
    "LIBRARIES",
    "REFERENCE",
    "Adapter",
    "Entrant",
    "EvalSet",
    "Spec",
    "Translation",
    "UnsupportedError",
    "choose_entrants",
    "choose_libraries",
    "configure",
    "get_adapter",
    "in_group",
    "library_version",
]
