"""A benchmark and reproducibility harness for gradient-boosted trees.

The names in `__all__` are the whole public interface. Each is imported on first use, so that the
command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boostbench.crosscheck.counterpart import reference_for as reference_for
    from boostbench.crosscheck.user_models import audit as audit
    from boostbench.libraries.adapter import Adapter as Adapter
    from boostbench.libraries.spec import Translation as Translation
    from boostbench.workflows.board import board as board
    from boostbench.workflows.check import check as check
    from boostbench.workflows.compare import compare as compare
    from boostbench.workflows.diff import diff as diff

# A public name → the module that defines it.
_PUBLIC = {
    "Adapter": "boostbench.libraries.adapter",
    "Translation": "boostbench.libraries.spec",
    "audit": "boostbench.crosscheck.user_models",
    "board": "boostbench.workflows.board",
    "check": "boostbench.workflows.check",
    "compare": "boostbench.workflows.compare",
    "diff": "boostbench.workflows.diff",
    "reference_for": "boostbench.crosscheck.counterpart",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)


def __dir__() -> list[str]:
    return __all__
