"""One adapter a library, behind one protocol."""

from boostbench.libraries.adapter import Adapter, UnsupportedError, Watch, configure
from boostbench.libraries.registry import (
    DEFAULT_LIBRARIES,
    LIBRARIES,
    choose_libraries,
    get_adapter,
)
from boostbench.libraries.spec import Spec, Translation

__all__ = [
    "DEFAULT_LIBRARIES",
    "LIBRARIES",
    "Adapter",
    "Spec",
    "Translation",
    "UnsupportedError",
    "Watch",
    "choose_libraries",
    "configure",
    "get_adapter",
]
